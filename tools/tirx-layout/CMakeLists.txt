add_library(tirx_layout_main OBJECT main.c named.c queries.c)
target_compile_definitions(tirx_layout_main PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx_layout_main PUBLIC tirx_emit tirx_tool_common)
