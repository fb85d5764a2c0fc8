add_executable(tirx-opt language_server.c main.c output.c plugins.c reference.c)
target_compile_definitions(tirx-opt PRIVATE _GNU_SOURCE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx-opt PRIVATE tirx_emit tirx_tool_common)
add_custom_command(TARGET tirx-opt POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink tirx-opt $<TARGET_FILE_DIR:tirx-opt>/tirx-lsp-server)

# Plugins call the part of MLIR's C API that include/tirx/plugin.h promises. Exporting the rest
# would keep every upstream dialect in the program.
file(GLOB hidden_archives RELATIVE ${TIRX_LLVM_LIBRARY_DIR} ${TIRX_LLVM_LIBRARY_DIR}/libMLIRCAPI*.a)
foreach(archive libMLIRCAPIIR.a libMLIRCAPIInterfaces.a libMLIRCAPITransforms.a)
  list(REMOVE_ITEM hidden_archives ${archive})
  target_link_options(tirx-opt PRIVATE
    -Wl,--whole-archive,${TIRX_LLVM_LIBRARY_DIR}/${archive},--no-whole-archive)
endforeach()
list(JOIN hidden_archives ":" hidden_archives)
target_link_options(tirx-opt PRIVATE
  -Wl,--export-dynamic-symbol=mlir* -Wl,--exclude-libs=${hidden_archives})
