add_subdirectory(frontend)

add_library(tirx_transforms STATIC
  allocate.c correction.c distribute/clusters.c distribute/distribute.c pipeline.c share_storage.c
  place/accumulators.c place/alignment.c place/copies.c place/decode.c place/exchanges.c place/held_rows.c place/layouts.c
  place/operands.c place/place.c place/prepare.c place/recompute.c place/sharing.c place/stores.c place/units.c
  place/buffers.c place/chunks.c place/joined_products.c place/protocols.c place/roles.c
  skew.c specialize/early_release.c specialize/in_flight.c
  specialize/issue_ahead.c specialize/overlap.c specialize/scaled_steps.c specialize/specialize.c specialize/stealing.c
  distribute/alternation.c distribute/eviction.c specialize/alternate.c
  distribute/neighbours.c late_loads.c specialize/interleave.c specialize/lag.c
  synchronize/lower_channels.c synchronize/order_threads.c
  verify/channels.c verify/mbarriers.c verify/verify.c approximate.c silu.c)
target_link_libraries(tirx_transforms PUBLIC tirx_analysis m)
