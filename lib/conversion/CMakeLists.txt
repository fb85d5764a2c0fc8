add_library(tirx_conversion STATIC
  fingerprint.c host_constants.c host_lifetimes.c
  host_plan.c host_values.c host_views.c host_writer.c to_nvvm.c
  nvvm/barriers.c nvvm/buffers.c nvvm/cluster.c nvvm/control.c nvvm/descriptors.c nvvm/elementwise.c nvvm/global.c
  nvvm/dependence.c nvvm/float8.c nvvm/lagging.c nvvm/polynomial.c nvvm/scales.c nvvm/scaling.c
  nvvm/llvm.c nvvm/plain_mma.c nvvm/promotion.c nvvm/reduce.c nvvm/roles.c nvvm/shapes.c nvvm/shared.c nvvm/tcgen05.c
  nvvm/prefetch.c nvvm/realign.c nvvm/stamps.c nvvm/thread_code.c
  nvvm/thread_copy.c nvvm/threads.c nvvm/tma.c nvvm/turns.c nvvm/values.c nvvm/wgmma.c nvvm/words.c)
target_link_libraries(tirx_conversion PUBLIC tirx_analysis)
