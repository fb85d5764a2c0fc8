# What `cmake --install` gives. The installed tree can be moved.

add_library(tirx_plugin INTERFACE)
set_target_properties(tirx_plugin PROPERTIES EXPORT_NAME plugin)
set_target_properties(tirx_compiler PROPERTIES EXPORT_NAME compiler)
set_target_properties(tirx_runtime_shared PROPERTIES EXPORT_NAME runtime)
set_target_properties(tirx-opt PROPERTIES EXPORT_NAME opt)
set_target_properties(tirx-run PROPERTIES EXPORT_NAME run)

install(TARGETS tirx-opt tirx-run tirx_compiler tirx_runtime_shared tirx_plugin EXPORT tirx
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS tirx-layout)
if(NOT SKBUILD) # a wheel holds no links
  install(PROGRAMS $<TARGET_FILE_DIR:tirx-opt>/tirx-lsp-server TYPE BIN) # stays a link
endif()
if(TARGET tirx_mlir_plugin)
  install(TARGETS tirx_mlir_plugin DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/tirx TYPE INCLUDE)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tirx)
install(EXPORT tirx NAMESPACE tirx:: FILE tirxTargets.cmake DESTINATION ${package_folder})
configure_file(cmake/tirxConfig.cmake.in package/tirxConfig.cmake @ONLY)
write_basic_package_version_file(package/tirxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/tirxConfig.cmake
  ${PROJECT_BINARY_DIR}/package/tirxConfigVersion.cmake DESTINATION ${package_folder})

function(tirx_install_pkg_config name description more_cflags libs)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/tirx.pc.in package/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
tirx_install_pkg_config(tirx-runtime "Loads and launches tirx's kernels"
  "" "-L\${libdir} -ltirx_runtime")
tirx_install_pkg_config(tirx-compiler "Compiles MLIR to GPU kernels"
  "" "-L\${libdir} -ltirx_compiler")
tirx_install_pkg_config(tirx-plugin "Headers for passes that tirx-opt loads"
  "-I${TIRX_LLVM_INCLUDE_DIR}" "")
