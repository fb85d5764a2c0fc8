// Cluster launch control. The grid has a program for every tile. While a program works on one
// tile, its load role cancels a program that has not started; every role then reads the answer
// from a channel, and goes on with that program's tile.
#include "analysis/cluster.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "dialects/async_barrier/async_barrier.h"
#include "target/atoms.h"
#include "transforms/specialize/specialize.h"

enum { ANSWER_WORDS = TIRX_CANCEL_ANSWER_BYTES / sizeof(int32_t) };

typedef struct {
  MlirValue ring, channel;
} answers;

static MlirValue answer_in(tirx_builder *b, const answers *from, MlirValue slot) {
  tirx_shape shape = {1, {ANSWER_WORDS}};
  tirx_layout layout = tirx_row_major_layout(&shape, 0);
  MlirType type = tirx_buffer_type(&shape, tirx_integer_type(b, 32), &layout, TIRX_SPACE_SHARED);
  MlirValue start = tirx_index(b, 0);
  return tirx_value(b, "tile.view", type, TIRX_VALUES(from->ring, slot, start));
}

static void ask(tirx_builder *b, const answers *into) {
  MlirValue slot = tirx_value(b, "async_barrier.acquire", tirx_index_type(b), 1, &into->channel);
  MlirValue answer = answer_in(b, into, slot);
  tirx_op(b, "async_barrier.try_cancel", TIRX_VALUES(answer, into->channel, slot));
  tirx_set_text(tirx_op(b, "async_barrier.commit", TIRX_VALUES(into->channel, slot)), "by", "tma");
}

static MlirValue is_first_cta(tirx_builder *b, tirx_cluster cluster) {
  MlirValue ranks = tirx_index(b, 0);
  for (int axis = 0; axis < TIRX_CLUSTER_AXES; ++axis)
    if (cluster.extents[axis] > 1)
      ranks = tirx_or(b, ranks, tirx_cluster_rank(b, axis));
  return tirx_compare_to(b, TIRX_EQ, ranks, 0);
}

static void rewrite_loop(tirx_run *run, MlirOperation loop, const answers *from, bool asks) {
  tirx_builder b = tirx_before(run, loop);
  MlirType index = tirx_index_type(&b);
  MlirOperation repeat =
      tirx_create(&b, "scf.while", TIRX_VALUES(tirx_operand(loop, TIRX_FOR_LOWER)), 1, &index, 2);
  tirx_set_flag(repeat, TIRX_INDEPENDENT_ATTRIBUTE);
  b = tirx_at_end(&b, tirx_add_block(repeat, 0, 1, &index));
  mlirValueReplaceAllUsesOfWith(tirx_for_variable(loop), tirx_argument(b.block, 0));
  if (asks) {
    tirx_builder first = tirx_when(&b, is_first_cta(&b, tirx_cluster_of(loop)));
    ask(&first, from);
  }
  while (!tirx_op_is_terminator(mlirBlockGetFirstOperation(tirx_body(loop, 0))))
    tirx_move(&b, mlirBlockGetFirstOperation(tirx_body(loop, 0)));
  MlirValue slot = tirx_value(&b, "async_barrier.wait", index, 1, &from->channel);
  MlirValue answer = answer_in(&b, from, slot);
  MlirOperation next = tirx_create(&b, "async_barrier.cancelled", 1, &answer,
                                   TIRX_TYPES(tirx_integer_type(&b, 1), index), 0);
  tirx_set_text(tirx_op(&b, "async_barrier.release", TIRX_VALUES(from->channel, slot)), "by",
                "threads");
  tirx_op(&b, "scf.condition", TIRX_VALUES(tirx_result(next, 0), tirx_result(next, 1)));
  b = tirx_at_end(&b, tirx_add_block(repeat, 1, 1, &index));
  tirx_op(&b, "scf.yield", TIRX_VALUES(tirx_argument(b.block, 0)));
  mlirOperationDestroy(loop);
}

void tirx_steal_tiles(tirx_run *run, MlirOperation launch) {
  tirx_ops all = tirx_collect(run->arena, launch, "scf.for"), loops = {0};
  MlirOperation asker = {0};
  TIRX_EACH (loop, all) {
    if (!tirx_has(*loop, TIRX_STEALING_ATTRIBUTE))
      continue;
    if (tirx_result_count(*loop))
      tirx_fail(run, *loop, "a loop that takes over other programs' tiles cannot carry values");
    TIRX_PUSH(run->arena, &loops, *loop);
    // The load role is the furthest ahead.
    if (!asker.ptr || tirx_text_is(tirx_parent(*loop), "name", tirx_role_name(TIRX_ROLE_LOAD)))
      asker = *loop;
  }
  if (!asker.ptr)
    return;
  tirx_builder top = tirx_before(run, asker);
  top = tirx_at_start(&top, tirx_body(launch, 0));
  tirx_shape shape = {2, {TIRX_CANCEL_DEPTH, ANSWER_WORDS}};
  tirx_layout layout = tirx_row_major_layout(&shape, 0);
  answers ring = {tirx_allocate(&top, tirx_tile_type(&shape, tirx_integer_type(&top, 32)), &layout,
                                TIRX_SPACE_SHARED, "next_tile")};
  ring.channel =
      tirx_value(&top, "async_barrier.channel", tirx_channel_type_get(run->context), 1, &ring.ring);
  tirx_set_integer(tirx_definition(ring.channel), "depth", TIRX_CANCEL_DEPTH);
  tirx_set_text(tirx_definition(ring.channel), "name", "next_tile");
  TIRX_EACH (loop, loops)
    rewrite_loop(run, *loop, &ring, loop->ptr == asker.ptr);
}
