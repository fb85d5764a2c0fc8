# Run the suite with `lit build/test/lit`, or part of it with `lit build/test/lit/FOLDER`.
if(TARGET tirx_mlir_plugin)
  set(has_mlir_plugin ON)
endif()
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# The suite builds these itself. Here they meet the project's warnings, and clang-tidy finds them.
add_library(lit_sources OBJECT extending/Inputs/compile.c extending/Inputs/faulty_plugin.c
  ${PROJECT_SOURCE_DIR}/examples/pass/fast_tanh.c ${PROJECT_SOURCE_DIR}/examples/runtime/multiply.c)
target_link_libraries(lit_sources PRIVATE tirx_mlir)

set(matmul ${PROJECT_SOURCE_DIR}/examples/runtime/matmul.mlir)
add_custom_command(OUTPUT matmul.h DEPENDS ${matmul}
  COMMAND tirx-opt ${matmul} --emit=header -o matmul.h)
target_sources(lit_sources PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/matmul.h)
target_include_directories(lit_sources SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
