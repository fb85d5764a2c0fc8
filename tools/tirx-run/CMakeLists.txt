# Apart from the tool, so that tests can link the .npy reader without MLIR.
add_library(tirx_arrays STATIC array.c npy.c number.c)
target_link_libraries(tirx_arrays PUBLIC tirx_runtime m)

add_executable(tirx-run compare.c files.c foreign.c guarded_buffer.c load.c main.c operands.c options.c)
target_compile_definitions(tirx-run PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx-run PRIVATE tirx_arrays tirx_emit tirx_tool_common)
