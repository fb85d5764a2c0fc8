# A program that compiles its kernel when it is built, and links only tirx's runtime. With tirx
# installed in PREFIX:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   build/multiply build/matmul.*.ptx
cmake_minimum_required(VERSION 3.24)
project(multiply LANGUAGES C)
find_package(tirx REQUIRED)

# PTX runs on a GPU and in the simulator. A cubin loads faster, but only on a GPU.
foreach(arch sm_100a sm_90a)
  add_custom_command(OUTPUT matmul.${arch}.ptx DEPENDS matmul.mlir
    COMMAND tirx::opt ${PROJECT_SOURCE_DIR}/matmul.mlir --arch=${arch} --emit=ptx
      -o matmul.${arch}.ptx)
  list(APPEND kernels matmul.${arch}.ptx)
endforeach()

add_executable(multiply multiply.c ${kernels})
target_link_libraries(multiply PRIVATE tirx::runtime)
