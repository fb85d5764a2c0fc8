add_executable(tirx-opt main.c output.c reference.c)
target_compile_definitions(tirx-opt PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx-opt PRIVATE tirx_emit tirx_tool_common)
