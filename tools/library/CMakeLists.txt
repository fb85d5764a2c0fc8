# libtirx_compiler.so holds MLIR, the compiler and the tools, and exports only tirx's own names. It
# stays loaded, because LLVM's registries cannot be set up twice. Caches are keyed on its build id.
add_library(tirx_compiler SHARED ${PROJECT_SOURCE_DIR}/lib/emit/compiler.c)
target_link_libraries(tirx_compiler PRIVATE tirx_layout_main tirx_opt_main tirx_run_main)
target_link_options(tirx_compiler PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,-z,nodelete -Wl,--build-id=fast)
set_target_properties(tirx_compiler PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Plugins call the part of MLIR's C API that include/tirx/plugin.h promises. The library gives those
# functions private names, and tirx-opt alone exports them under their own.
set(archives IR Interfaces Transforms)
list(TRANSFORM archives REPLACE ".+" "${TIRX_LLVM_LIBRARY_DIR}/libMLIRCAPI\\0.a")
execute_process(COMMAND ${CMAKE_NM} --defined-only --extern-only ${archives}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T mlir[A-Za-z0-9_]+" functions "${symbols}")
string(REGEX REPLACE " T ([^;]+);?" "tirx_private_\\1 = \\1;\n" aliases "${functions}")
string(REGEX REPLACE " T ([^;]+);?" "TIRX_FORWARD(\\1)\n" forwards "${functions}")
file(CONFIGURE OUTPUT aliases.ld CONTENT "${aliases}")
file(CONFIGURE OUTPUT forwards.c CONTENT "#include \"tools/library/forward.h\"\n${forwards}")
target_link_options(tirx_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/aliases.ld)

add_executable(tirx-opt opt.c ${CMAKE_CURRENT_BINARY_DIR}/forwards.c)
target_link_options(tirx-opt PRIVATE -Wl,--export-dynamic-symbol=mlir*)
add_custom_command(TARGET tirx-opt POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink tirx-opt $<TARGET_FILE_DIR:tirx-opt>/tirx-lsp-server)
add_executable(tirx-run run.c)
add_executable(tirx-layout layout.c)

foreach(tool tirx-layout tirx-opt tirx-run)
  target_link_libraries(${tool} PRIVATE tirx_compiler)
  set_target_properties(${tool} PROPERTIES BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endforeach()
