# libtirx_mlir_plugin.so must share the MLIR of the mlir-opt that loads it. The shared libraries come
# first, so the archives behind them supply only what those lack, which is the C API.
find_library(TIRX_SHARED_MLIR libMLIR.so PATHS ${TIRX_LLVM_LIBRARY_DIR} NO_DEFAULT_PATH)
find_library(TIRX_SHARED_LLVM NAMES libLLVM.so libLLVM-22.so PATHS ${TIRX_LLVM_LIBRARY_DIR}
  NO_DEFAULT_PATH)
if(NOT TIRX_SHARED_MLIR OR NOT TIRX_SHARED_LLVM)
  message(STATUS "No plugin for mlir-opt: ${TIRX_LLVM_LIBRARY_DIR} lacks libMLIR.so or libLLVM.so")
  return()
endif()

# Across libraries, MLIR knows a trait by its name in __PRETTY_FUNCTION__, which g++ and clang spell
# differently. A plugin from the other compiler would take no op for a terminator.
file(STRINGS ${TIRX_LLVM_LIBRARY_DIR}/libMLIRCAPIIR.a gnu_spelling LIMIT_COUNT 1
  REGEX "with DesiredTypeName = ")
set(mlir_compiler Clang)
if(gnu_spelling)
  set(mlir_compiler GNU)
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL mlir_compiler)
  message(STATUS "No plugin for mlir-opt: it needs MLIR's own C++ compiler, which is ${mlir_compiler}")
  return()
endif()

add_library(tirx_mlir_plugin MODULE plugin.c)
target_compile_definitions(tirx_mlir_plugin PRIVATE TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx_mlir_plugin PRIVATE ${TIRX_SHARED_MLIR} ${TIRX_SHARED_LLVM} tirx_emit)
target_link_options(tirx_mlir_plugin PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tirx_mlir_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
