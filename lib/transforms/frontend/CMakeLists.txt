add_library(tirx_frontend STATIC
  alternatives.c buffers.c concatenations.c constant_masks.c conventions.c decompose.c
  dynamic_shapes.c factors.c folds.c formula.c formula_code.c fuse.c generic.c groups.c holds.c
  kernel.c kernel_body.c launches.c limits.c narrow_products.c normalize.c realign.c reshapes.c
  rows.c rows_body.c rows_prefetch.c rows_tiles.c rows_variants.c scalar_code.c scales.c
  selection.c selection_sums.c sizes.c slices.c split.c stream.c stream_body.c stream_bounds.c
  stream_keys.c stream_launch.c stream_sums.c stream_tiles.c subscripts.c tensor_builder.c tile.c
  tile_sizes.c tiled_value.c torch_attention.c torch_ops.c trace.c turned_operands.c vector_tiles.c
  wgmma_tiles.c)
target_link_libraries(tirx_frontend PUBLIC tirx_analysis)
