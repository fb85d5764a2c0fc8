# A program that compiles its kernel when it is built, and links only tirx's runtime. With tirx
# installed in PREFIX:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   build/multiply build/matmul.*.cubin      # on a GPU
#   build/multiply build/matmul.sm_90a.ptx   # on a GPU, or in the simulator
cmake_minimum_required(VERSION 3.24)
project(multiply LANGUAGES C)
find_package(tirx REQUIRED)

function(emit output)
  add_custom_command(OUTPUT ${output} DEPENDS matmul.mlir
    COMMAND tirx::opt ${PROJECT_SOURCE_DIR}/matmul.mlir ${ARGN} -o ${output})
  target_sources(multiply PRIVATE ${PROJECT_BINARY_DIR}/${output})
endfunction()

add_executable(multiply multiply.c)
target_include_directories(multiply PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(multiply PRIVATE tirx::runtime)

emit(matmul.h --emit=header)
foreach(arch sm_100a sm_90a)
  emit(matmul.${arch}.cubin --arch=${arch} --emit=cubin)
  emit(matmul.${arch}.ptx --arch=${arch} --emit=ptx)
endforeach()
