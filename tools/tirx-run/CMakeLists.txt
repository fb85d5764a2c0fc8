# Apart from the tool, so that tests can link the .npy reader without MLIR.
add_library(tirx_arrays STATIC array.c npy.c number.c)
target_link_libraries(tirx_arrays PUBLIC tirx_runtime m)

add_library(tirx_run_command STATIC
  accuracy.c compare.c files.c foreign.c guarded_buffer.c load.c operands.c options.c run.c trace.c)
target_compile_definitions(tirx_run_command PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx_run_command PUBLIC tirx_arrays tirx_emit tirx_tool_common)

add_library(tirx_run_main OBJECT main.c)
target_link_libraries(tirx_run_main PUBLIC tirx_run_command)
