add_library(tirx_tool_common STATIC signals.c staged_file.c)
target_compile_definitions(tirx_tool_common PRIVATE _GNU_SOURCE)
