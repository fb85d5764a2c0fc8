cmake_minimum_required(VERSION 3.24)
if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()
project(tirx VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT SKBUILD)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # zlib and zstd may be LLVM's own
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(TIRX_WERROR "Treat warnings as errors" OFF)
option(TIRX_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld -Wl,--gc-sections)
if(TIRX_WERROR)
  add_compile_options(-Werror)
endif()
if(TIRX_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=address,undefined)
endif()

include_directories(include lib ${PROJECT_SOURCE_DIR})
include(GNUInstallDirs)
include(cmake/StaticMLIR.cmake)
enable_testing()

foreach(folder
    lib/sim lib/runtime lib/layout lib/target lib/bridge lib/ir dialects lib/analysis
    lib/transforms lib/conversion lib/report lib/page lib/trace lib/evaluate lib/emit tools/common
    tools/tirx-opt tools/tirx-run tools/tirx-layout tools/library)
  add_subdirectory(${folder})
endforeach()
if(NOT SKBUILD)
  foreach(folder tools/mlir-plugin test/e2e test/lit test/python test/runtime test/sim test/unit)
    add_subdirectory(${folder})
  endforeach()
endif()
if(NOT TIRX_SANITIZE) # an interpreter cannot load a sanitized extension
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)
