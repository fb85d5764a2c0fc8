add_library(tirx_evaluate STATIC
  access.c constants.c control.c elementwise.c evaluate.c memrefs.c tiles.c values.c)
target_link_libraries(tirx_evaluate PUBLIC tirx_ir m)
# The inner loop of a product should be vectorized.
set_source_files_properties(tiles.c PROPERTIES COMPILE_OPTIONS -O3)
