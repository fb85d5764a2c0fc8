# Defines tirx_mlir: the headers and static archives of MLIR and LLVM 22.
#
# MLIR's own CMake targets would pull in libLLVM.so, so the archives are listed here. The linker
# takes only the members that are used. Set TIRX_LLVM_PREFIX to choose an installation.

find_program(TIRX_LLVM_CONFIG NAMES llvm-config-22 llvm-config
  NAMES_PER_DIR HINTS ${TIRX_LLVM_PREFIX}/bin /usr/lib/llvm-22/bin
  DOC "llvm-config of the LLVM and MLIR 22 to link" REQUIRED)

function(tirx_llvm_config variable)
  execute_process(COMMAND ${TIRX_LLVM_CONFIG} ${ARGN}
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

tirx_llvm_config(TIRX_LLVM_VERSION --version)
tirx_llvm_config(TIRX_LLVM_BIN_DIR --bindir)
tirx_llvm_config(TIRX_LLVM_INCLUDE_DIR --includedir)
tirx_llvm_config(TIRX_LLVM_LIBRARY_DIR --libdir)
tirx_llvm_config(llvm_has_rtti --has-rtti)
if(NOT TIRX_LLVM_VERSION MATCHES "^22\\." OR NOT EXISTS ${TIRX_LLVM_LIBRARY_DIR}/libMLIRCAPIIR.a)
  set(refused ${TIRX_LLVM_CONFIG})
  unset(TIRX_LLVM_CONFIG CACHE) # so that the next run looks again
  message(FATAL_ERROR "tirx needs LLVM 22 with MLIR's static libraries, but ${refused} is "
    "version ${TIRX_LLVM_VERSION} in ${TIRX_LLVM_LIBRARY_DIR}. "
    "Run ./dev build, or set TIRX_LLVM_PREFIX.")
endif()

file(GLOB mlir_archives ${TIRX_LLVM_LIBRARY_DIR}/libMLIR*.a)
list(FILTER mlir_archives EXCLUDE REGEX "Test|Register(All|Everything)|Tbl[gG]en|TableGen")
tirx_llvm_config(llvm_names --link-static --libnames nvptx passes linker irreader bitwriter
  frontendopenmp supportlsp)
separate_arguments(llvm_names UNIX_COMMAND "${llvm_names}")
list(TRANSFORM llvm_names PREPEND ${TIRX_LLVM_LIBRARY_DIR}/ OUTPUT_VARIABLE llvm_archives)

find_package(Threads REQUIRED)
find_library(TIRX_ZLIB NAMES z HINTS ${TIRX_LLVM_LIBRARY_DIR} REQUIRED)
find_library(TIRX_ZSTD NAMES ${TIRX_ZSTD_ARCHIVE} zstd HINTS ${TIRX_LLVM_LIBRARY_DIR} REQUIRED)

add_library(tirx_mlir INTERFACE)
target_include_directories(tirx_mlir SYSTEM INTERFACE ${TIRX_LLVM_INCLUDE_DIR})
target_link_libraries(tirx_mlir INTERFACE
  ${mlir_archives} ${llvm_archives} ${TIRX_ZLIB} ${TIRX_ZSTD} Threads::Threads ${CMAKE_DL_LIBS} m)
if(NOT llvm_has_rtti)
  target_compile_options(tirx_mlir INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()
