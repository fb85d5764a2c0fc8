add_library(tirx_opt_main OBJECT language_server.c main.c output.c plugins.c reference.c)
target_compile_definitions(tirx_opt_main PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx_opt_main PUBLIC tirx_emit tirx_tool_common)
