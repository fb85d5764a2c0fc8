add_library(tirx_frontend STATIC
  alternatives.c conventions.c decompose.c limits.c narrow_products.c sizes.c tensor_builder.c torch_ops.c
  formula.c formula_code.c stream.c stream_body.c stream_bounds.c stream_keys.c stream_launch.c
  constant_masks.c dynamic_shapes.c stream_sums.c stream_tiles.c subscripts.c torch_attention.c trace.c turned_operands.c
  concatenations.c holds.c slices.c
  buffers.c folds.c fuse.c generic.c groups.c kernel.c kernel_body.c launches.c normalize.c scalar_code.c tile.c
  reshapes.c rows.c rows_body.c rows_prefetch.c rows_tiles.c rows_variants.c scales.c selection.c selection_sums.c split.c realign.c tile_sizes.c wgmma_tiles.c tiled_value.c vector_tiles.c)
target_link_libraries(tirx_frontend PUBLIC tirx_analysis)
