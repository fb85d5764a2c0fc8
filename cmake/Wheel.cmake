# Settings for a build by pip, which must come before project(). The wheel's folder tirx is what
# `cmake --install` gives, with the Python package in it.

if(DEFINED ENV{TIRX_LLVM_PREFIX})
  set(TIRX_LLVM_PREFIX $ENV{TIRX_LLVM_PREFIX})
endif()

# LLVM's own clang finds lld beside itself.
find_program(TIRX_CLANG NAMES clang-22 clang NAMES_PER_DIR HINTS ${TIRX_LLVM_PREFIX}/bin /usr/lib/llvm-22/bin
  ${CMAKE_SOURCE_DIR}/.deps/conda/bin)
if(NOT TIRX_CLANG)
  message(FATAL_ERROR "Building tirx needs LLVM 22 with MLIR, clang and lld. Run ./dev build in a "
    "checkout, which installs them, or set the environment variable TIRX_LLVM_PREFIX.")
endif()
file(REAL_PATH ${TIRX_CLANG} clang)
cmake_path(GET clang PARENT_PATH clang_folder)
cmake_path(GET clang_folder PARENT_PATH TIRX_LLVM_PREFIX)
set(CMAKE_C_COMPILER ${clang_folder}/clang)
set(CMAKE_CXX_COMPILER ${clang_folder}/clang++)

set(CMAKE_INSTALL_LIBDIR lib)
set(TIRX_ZSTD_ARCHIVE libzstd.a) # unlike zlib, not on every Linux
