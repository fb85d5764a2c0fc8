// Finds room for the operands that threads hand to the tensor core in tensor memory.
#include "analysis/memory.h"
#include "analysis/products.h"
#include "analysis/schedule.h"
#include "target/atoms.h"

// Whether the hand-off's buffer is only ever written whole, and read as A.
static bool is_operand(tirx_arena *arena, const tirx_handoff *handoff) {
  MlirValue buffer = tirx_result(handoff->allocs.items[0], 0);
  if (tirx_space_of(buffer) != TIRX_SPACE_TENSOR || !handoff->is_transient ||
      tirx_has(handoff->allocs.items[0], "offset"))
    return false;
  tirx_ops users = tirx_users(arena, buffer);
  TIRX_EACH (user, users)
    if (!tirx_is(*user, "tile.write") &&
        !(tirx_is(*user, "tile.mma_into") && tirx_same(tirx_operand(*user, 0), buffer)))
      return false;
  return true;
}

static int64_t columns_of(const tirx_handoff *handoff) {
  return tirx_footprint(tirx_type(tirx_result(handoff->allocs.items[0], 0)));
}

// The two hand-offs need no order between them: the threads write the operand after they have read
// the result, and the next product is issued after the one that reads the operand.
static bool can_host(const tirx_schedule *schedule, const tirx_handoff *host,
                     const tirx_handoff *guest) {
  TIRX_EACH (other, *schedule)
    if (other->host == host)
      return false;
  // Further rows lie in further columns, where one warpgroup would overwrite another's result.
  MlirType result = tirx_type(tirx_result(host->allocs.items[0], 0));
  return host->is_transient && tirx_shape_of(result).extents[0] <= TIRX_TENSOR_LANES &&
         tirx_team_of(host->rounds.items[0].consumer.first).ptr ==
             tirx_team_of(guest->rounds.items[0].producer.first).ptr &&
         host->producer.agent == TIRX_AGENT_TENSOR && host->consumer.role == guest->producer.role &&
         columns_of(host) >= columns_of(guest) &&
         tirx_space_of(tirx_result(host->allocs.items[0], 0)) == TIRX_SPACE_TENSOR &&
         !tirx_lives_overlap(host, guest);
}

void tirx_lodge_operands(tirx_run *run, MlirOperation launch, tirx_schedule *schedule) {
  TIRX_EACH (guest, *schedule)
    TIRX_EACH (host, *schedule)
      if (!guest->host && is_operand(run->arena, guest) && can_host(schedule, host, guest) &&
          !tirx_schedule_fits(run, launch, schedule, TIRX_SPACE_TENSOR))
        guest->host = host;
}

void tirx_evict_operands(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule) {
  TIRX_EACH (handoff, *schedule) {
    if (handoff->host || !is_operand(run->arena, handoff) ||
        tirx_schedule_fits(run, launch, schedule, TIRX_SPACE_TENSOR))
      continue;
    MlirValue buffer = tirx_result(handoff->allocs.items[0], 0);
    MlirType type = tirx_type(buffer);
    tirx_shape shape = tirx_shape_of(type);
    tirx_layout layout = tirx_swizzled_layout(&shape, tirx_element_bytes(type));
    mlirValueSetType(buffer,
                     tirx_buffer_type(&shape, tirx_element(type), &layout, TIRX_SPACE_SHARED));
    tirx_emit_remark(tirx_remark_location(handoff->allocs.items[0]),
                     "this operand goes through shared memory, because tensor memory is full");
  }
}

static void start_at_last_read(tirx_arena *arena, tirx_span *turn) {
  for (MlirOperation op = turn->first; op.ptr && !tirx_holds_product(arena, op);
       op = tirx_op_previous(op))
    if (tirx_is(op, "tile.read") && tirx_agent_of(op) == TIRX_AGENT_THREADS &&
        tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_TENSOR) {
      turn->first = op;
      return;
    }
}

void tirx_take_operand_slots_early(tirx_run *run, MlirOperation launch, tirx_schedule *schedule) {
  bool is_interleaved = tirx_interleaved_loop(run->arena, launch).ptr;
  TIRX_EACH (handoff, *schedule) {
    // A single slot may still be in use, if its product follows the one that the threads wait for.
    if (!is_operand(run->arena, handoff) || handoff->producer.agent != TIRX_AGENT_THREADS ||
        (handoff->depth == 1 && !is_interleaved && !handoff->host))
      continue;
    TIRX_EACH (round, handoff->rounds)
      start_at_last_read(run->arena, &round->producer);
  }
}
