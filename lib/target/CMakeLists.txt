add_library(tirx_target STATIC target.c)
target_link_libraries(tirx_target PUBLIC tirx_layout)
