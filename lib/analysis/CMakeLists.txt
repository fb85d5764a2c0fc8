add_library(tirx_analysis STATIC
  host.c
  access.c budget.c channels.c choices.c cluster.c depths.c distribution.c handoffs.c launch.c memory.c
  instructions.c interleaving.c products.c replication.c successions.c tensor_operands.c
  drift.c freshness.c narrowing.c peaks.c)
target_link_libraries(tirx_analysis PUBLIC tirx_dialects tirx_ir)
