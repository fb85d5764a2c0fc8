add_library(tirx_target STATIC memory_atoms.c mma.c rates.c register_atoms.c target.c)
target_link_libraries(tirx_target PUBLIC tirx_layout)
