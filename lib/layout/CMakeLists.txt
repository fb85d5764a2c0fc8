add_library(tirx_layout STATIC algebra.c layout.c)
