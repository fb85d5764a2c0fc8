# A pass that lives outside tirx. With tirx installed in PREFIX:
#
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   tirx-opt IN --load-pass-plugin=build/libfast_tanh.so --example-fast-tanh
#   lit -v build    # needs FileCheck in PATH
cmake_minimum_required(VERSION 3.24)
project(fast_tanh LANGUAGES C)
find_package(tirx REQUIRED)

add_library(fast_tanh MODULE fast_tanh.c)
target_link_libraries(fast_tanh PRIVATE tirx::plugin)

file(GENERATE OUTPUT lit.site.cfg.py INPUT test/lit.site.cfg.py.in)
