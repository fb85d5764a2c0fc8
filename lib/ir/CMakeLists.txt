add_library(tirx_ir STATIC arena.c arithmetic.c builder.c control_flow.c ir.c locations.c pass.c prune.c
  schedule_marks.c)
target_link_libraries(tirx_ir PUBLIC tirx_bridge tirx_layout tirx_target)
