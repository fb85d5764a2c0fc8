add_library(tirx_sim STATIC
  heap.c number.c
  lexer.c syntax.c symbols.c body.c module.c decode.c
  launch.c cluster.c warp.c
  clock.c order.c memory.c shadow.c race.c flags.c watch.c finding.c deadlock.c coverage.c
  slice.c dry_run.c
  move.c integer.c float.c compare.c convert.c control.c collective.c
  load_store.c atomic.c barrier.c mbarrier.c fence.c copy.c bulk.c tensor_map.c
  matrix.c warp_matrix.c wgmma.c tensor_memory.c tcgen05_mma.c launch_control.c
  dependent_launch.c)
# A multiply and an add round twice unless the PTX says fma.
target_compile_options(tirx_sim PRIVATE -ffp-contract=off -fno-math-errno)
target_link_libraries(tirx_sim PUBLIC m)
