add_library(tirx_dialects STATIC
  dialects.c
  kinds.c
  async_barrier/async_barrier.c
  layout/layout.c
  tile/access_ops.c
  tile/buffer_ops.c
  tile/choices.c
  tile/compute_ops.c
  tile/launch_ops.c
  tile/shape_ops.c
  tile/thread_ops.c
  tile/tile.c
  tile/types.c
  tm_tensor/tm_tensor.c)
target_link_libraries(tirx_dialects PUBLIC tirx_bridge tirx_layout)
