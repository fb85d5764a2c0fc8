// Turns the schedule's hand-offs into rings of buffers and the ops that pass their slots.
#include "analysis/choices.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "dialects/async_barrier/async_barrier.h"
#include "transforms/correction.h"
#include "transforms/late_loads.h"
#include "transforms/passes.h"
#include "transforms/share_storage.h"
#include "transforms/skew.h"

#include <string.h>

enum { MAX_STAGES = 32 };

typedef struct {
  tirx_run *run;
  const tirx_handoff *handoff;
  tirx_values rings; // One for each of the hand-off's buffers.
  MlirValue channel; // Or the cursor of a ring of stores.
} ring_set;

static MlirValue create_ring(tirx_builder *top, MlirOperation alloc, int64_t depth) {
  MlirType type = tirx_type(tirx_result(alloc, 0));
  tirx_shape slot_shape = tirx_shape_of(type), shape = {slot_shape.rank + 1, {depth}};
  if (shape.rank > TIRX_MAX_TILE_RANK + 1)
    tirx_fail(top->run, alloc, "a buffer that is handed over may have %d dimensions",
              TIRX_MAX_TILE_RANK);
  memcpy(&shape.extents[1], slot_shape.extents, sizeof(int64_t) * (size_t)slot_shape.rank);
  tirx_space space = tirx_memref_space(type);
  tirx_layout slot = tirx_layout_of(type), layout = slot;
  layout.digit_count = 0;
  if (space == TIRX_SPACE_SHARED)
    tirx_layout_append(&layout, depth, tirx_slot_pitch(type) / tirx_element_bytes(type),
                       TIRX_AXIS_MEMORY);
  else
    tirx_layout_append(&layout, depth,
                       tirx_slot_pitch(type) * TIRX_TENSOR_COLUMN_BYTES / tirx_element_bytes(type),
                       TIRX_AXIS_TENSOR_COLUMN);
  for (int i = 0; i < slot.digit_count; ++i)
    if (!tirx_layout_append(&layout, slot.digits[i].extent, slot.digits[i].stride,
                            slot.digits[i].axis))
      tirx_fail(top->run, alloc, "this buffer's layout has too many digits for a ring");
  top->location = mlirOperationGetLocation(alloc);
  MlirValue ring = tirx_allocate(top, tirx_tile_type(&shape, tirx_element(type)), &layout, space,
                                 tirx_text(alloc, "name"));
  tirx_set(tirx_definition(ring), "offset", tirx_attr(alloc, "offset"));
  return ring;
}

// The same view of `slot` that `view` is of its buffer.
static MlirValue view_of_slot(tirx_builder *b, const tirx_handoff *host, MlirValue view,
                              MlirValue ring, MlirValue slot) {
  MlirOperation op = tirx_definition(view);
  if (tirx_is(op, "tile.alloc") && host) {
    MlirValue storage = view_of_slot(b, NULL, tirx_result(host->allocs.items[0], 0), ring, slot);
    return tirx_value(b, "tile.reuse", tirx_type(view), 1, &storage);
  }
  if (tirx_is(op, "tile.alloc")) {
    MlirValue operands[TIRX_MAX_RANK + 1] = {ring, slot};
    int rank = tirx_shape_of(tirx_type(view)).rank;
    for (int d = 0; d < rank; ++d)
      operands[d + 2] = tirx_index(b, 0);
    return tirx_value(b, "tile.view", tirx_type(view), rank + 2, operands);
  }
  MlirValue source = view_of_slot(b, host, tirx_operand(op, 0), ring, slot);
  MlirOperation copy = tirx_clone(b, op, NULL);
  mlirOperationSetOperand(copy, 0, source);
  return tirx_result(copy, 0);
}

static void redirect_op(const ring_set *set, MlirOperation op, const tirx_side *side,
                        MlirValue slot) {
  tirx_touches touches = tirx_touches_of(op);
  if (!touches.count)
    return;
  tirx_builder b = tirx_before(set->run, op);
  for (intptr_t i = 0, count = tirx_operand_count(op); i < count; ++i)
    for (intptr_t ring = 0; ring < set->rings.count; ++ring) {
      MlirValue operand = tirx_operand(op, i);
      if (!tirx_is_memref(operand) ||
          !tirx_same(tirx_root(operand), tirx_result(set->handoff->allocs.items[ring], 0)))
        continue;
      mlirOperationSetOperand(
          op, i, view_of_slot(&b, set->handoff->host, operand, set->rings.items[ring], slot));
      tirx_assign_role(op, side->role);
      if (tirx_is(op, "tile.copy_in") && tirx_text_is(op, "dispatch", "tma")) {
        tirx_values operands = tirx_operands(set->run->arena, op, 0);
        TIRX_PUSH(set->run->arena, &operands, set->channel);
        TIRX_PUSH(set->run->arena, &operands, slot);
        mlirOperationSetOperands(op, operands.count, operands.items);
      }
    }
}

static void redirect_span(const ring_set *set, tirx_span span, const tirx_side *side,
                          MlirValue slot) {
  for (MlirOperation op = span.first; op.ptr; op = tirx_next(op)) {
    tirx_ops nested = tirx_collect(set->run->arena, op, NULL);
    TIRX_EACH (inner, nested)
      redirect_op(set, *inner, side, slot);
    redirect_op(set, op, side, slot);
    if (op.ptr == span.last.ptr)
      break;
  }
}

// Brackets a side's accesses, or puts an empty bracket at `b`. Leaves `b` after the bracket.
static MlirOperation bracket(const ring_set *set, tirx_builder *b, tirx_span span, bool produces) {
  const tirx_side *side = produces ? &set->handoff->producer : &set->handoff->consumer;
  if (span.first.ptr)
    *b = tirx_before(set->run, span.first);
  MlirValue slot = tirx_value(b, produces ? "async_barrier.acquire" : "async_barrier.wait",
                              tirx_index_type(b), 1, &set->channel);
  redirect_span(set, span, side, slot);
  if (span.last.ptr)
    *b = tirx_after(set->run, span.last);
  MlirOperation end = tirx_op(b, produces ? "async_barrier.commit" : "async_barrier.release",
                              TIRX_VALUES(set->channel, slot));
  tirx_set_text(end, "by", side->signal);
  tirx_assign_role(tirx_definition(slot), side->role);
  tirx_assign_role(end, side->role);
  return tirx_definition(slot);
}

static const char *channel_name(tirx_run *run, const tirx_handoff *handoff) {
  const char *name = "";
  TIRX_EACH (alloc, handoff->allocs)
    name =
        tirx_arena_format(run->arena, "%s%s%s", name, *name ? "+" : "", tirx_text(*alloc, "name"));
  return name;
}

static void declare_channel(ring_set *set, tirx_builder *top, const char *name) {
  set->channel = tirx_value(top, "async_barrier.channel", tirx_channel_type_get(set->run->context),
                            set->rings.count, set->rings.items);
  tirx_set_integer(tirx_definition(set->channel), "depth", set->handoff->depth);
  tirx_set_text(tirx_definition(set->channel), "name", name);
}

// The tensor core's next turn follows a commit of the first channel, and so this turn too.
static void build_last_turn(const ring_set *forward, tirx_builder *top, tirx_span turn) {
  tirx_handoff reversed = *forward->handoff;
  reversed.producer = forward->handoff->consumer;
  reversed.consumer = forward->handoff->producer;
  ring_set set = {forward->run, &reversed, forward->rings};
  declare_channel(&set, top,
                  tirx_arena_format(set.run->arena, "%s_done", channel_name(set.run, &reversed)));
  tirx_builder b = tirx_before(set.run, turn.first);
  bracket(&set, &b, (tirx_span){0}, true);
  bracket(&set, &b, turn, false);
}

static void build_channel(ring_set *set, tirx_builder *top) {
  const tirx_handoff *handoff = set->handoff;
  declare_channel(set, top, channel_name(set->run, handoff));
  TIRX_EACH (round, handoff->rounds) {
    if (tirx_is_last_turn(handoff, round)) {
      build_last_turn(set, top, round->producer);
      continue;
    }
    tirx_builder b = tirx_before(set->run, round->producer.first.ptr ? round->producer.first
                                                                     : round->consumer.first);
    MlirOperation acquire = bracket(set, &b, round->producer, true);
    bracket(set, &b, round->consumer, false);
    if (handoff->depth > 1 && handoff->producer.role == handoff->consumer.role)
      tirx_set_integer(acquire, TIRX_AHEAD_ATTRIBUTE, handoff->depth - 1);
  }
}

static void wait_for_stores(tirx_builder *b, int64_t pending, const char *scope, tirx_role role) {
  MlirOperation wait = tirx_op(b, "async_barrier.wait_stores", TIRX_NONE);
  tirx_assign_role(wait, role);
  tirx_set_integer(wait, "pending", pending);
  tirx_set_text(wait, "scope", scope);
}

// TMA stores complete in order, so counting them replaces the barriers of a channel.
static void build_store_ring(ring_set *set, tirx_builder *top, MlirOperation launch) {
  tirx_run *run = set->run;
  const tirx_handoff *handoff = set->handoff;
  tirx_ops accessors = tirx_accessors(run->arena, launch, tirx_result(handoff->allocs.items[0], 0));
  const char *scope = "warp";
  TIRX_EACH (op, accessors)
    if (tirx_agent_of(*op) == TIRX_AGENT_STORER && !tirx_text_is(*op, "scope", "warp"))
      scope = "role";
  set->channel =
      tirx_value(top, "async_barrier.cursor", tirx_cursor_type_get(run->context), TIRX_NONE);
  tirx_set_integer(tirx_definition(set->channel), "depth", handoff->depth);
  TIRX_EACH (round, handoff->rounds) {
    tirx_builder b =
        tirx_before(run, round->producer.first.ptr ? round->producer.first : round->consumer.first);
    MlirOperation next = tirx_create(&b, "async_barrier.next", 1, &set->channel,
                                     TIRX_TYPES(tirx_index_type(&b), tirx_integer_type(&b, 1)), 0);
    tirx_assign_role(next, handoff->producer.role);
    if (round->producer.first.ptr)
      wait_for_stores(&b, handoff->depth - 1, scope, handoff->producer.role);
    redirect_span(set, round->producer, &handoff->producer, tirx_result(next, 0));
    redirect_span(set, round->consumer, &handoff->consumer, tirx_result(next, 0));
  }
  // The CTA's shared memory must outlive the stores that read it.
  tirx_builder end = tirx_at_end(top, tirx_body(tirx_team_of(accessors.items[0]), 0));
  wait_for_stores(&end, 0, scope, handoff->producer.role);
}

static void mark_common(const ring_set *set) {
  tirx_set_flag(tirx_definition(set->channel), TIRX_COMMON_ATTRIBUTE);
  TIRX_EACH (ring, set->rings)
    tirx_set_flag(tirx_definition(*ring), TIRX_COMMON_ATTRIBUTE);
}

static void pipeline(tirx_run *run, MlirOperation launch, int64_t stages, bool specialize) {
  if (!mlirBlockGetFirstOperation(tirx_body(launch, 0)).ptr)
    return;
  if (specialize && !tirx_is_fallback(launch) && !tirx_is_hand_written(run->arena, launch)) {
    tirx_skew_loops(run, launch);
    tirx_delay_loads(run, launch);
    tirx_separate_corrections(run, launch);
  }
  // Lifetimes follow program order, which says nothing of roles.
  if (tirx_is_hand_written(run->arena, launch))
    specialize = false;
  else
    tirx_share_storage(run, launch);
  tirx_schedule schedule = tirx_find_handoffs(run, launch, specialize);
  tirx_join_successions(run, launch, &schedule);
  tirx_plan_interleaving(run, launch, &schedule, stages);
  tirx_lodge_operands(run, launch, &schedule);
  tirx_evict_operands(run, launch, &schedule);
  MlirOperation first = mlirBlockGetFirstOperation(tirx_body(launch, 0));
  // An author's buffers may overlap, which only --tirx-allocate takes into account.
  if (schedule.count || !tirx_is_hand_written(run->arena, launch))
    tirx_choose_depths(run, launch, &schedule, stages);
  tirx_take_operand_slots_early(run, launch, &schedule);
  tirx_ops allocs = tirx_collect(run->arena, launch, "tile.alloc");
  // Declarations go before this anchor, and everything else stays behind it.
  tirx_builder top = tirx_before(run, first);
  top = tirx_before(run, tirx_definition(tirx_index(&top, 0)));
  tirx_map rings = {0};
  TIRX_EACH (handoff, schedule) {
    ring_set set = {.run = run, .handoff = handoff};
    TIRX_EACH (alloc, (handoff->host ? handoff->host : handoff)->allocs) {
      if (!tirx_map_get(&rings, alloc->ptr))
        tirx_map_set(run->arena, &rings, alloc->ptr, create_ring(&top, *alloc, handoff->depth).ptr);
      TIRX_PUSH(run->arena, &set.rings, (MlirValue){tirx_map_get(&rings, alloc->ptr)});
    }
    if (handoff->consumer.agent == TIRX_AGENT_STORER)
      build_store_ring(&set, &top, launch);
    else
      build_channel(&set, &top);
    if (handoff->is_common)
      mark_common(&set);
    tirx_emit_remark(
        tirx_remark_location(handoff->allocs.items[0]),
        "'%s' passes from the %s role to %s through %lld slot%s", channel_name(run, handoff),
        tirx_role_name(handoff->producer.role),
        handoff->consumer.agent == TIRX_AGENT_STORER
            ? "TMA"
            : tirx_arena_format(run->arena, "the %s role", tirx_role_name(handoff->consumer.role)),
        (long long)handoff->depth, handoff->depth == 1 ? "" : "s");
  }
  top = tirx_at_start(&top, tirx_body(launch, 0));
  TIRX_EACH (alloc, allocs)
    tirx_move(&top, *alloc);
  tirx_prune(run, launch);
}

static void pipeline_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_PIPELINED);
  TIRX_EACH (launch, launches) {
    int64_t stages = tirx_max(tirx_integer_choice(run, *launch, "stages"), 0);
    if (stages > MAX_STAGES)
      tirx_fail(run, *launch, "there may be at most %d stages", MAX_STAGES);
    pipeline(run, *launch, stages, tirx_integer_choice(run, *launch, "warp-specialize") != 0);
  }
  if (launches.count)
    tirx_run_upstream(run, "cse");
}

static bool run_pipeline(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, pipeline_module);
}

const tirx_pass_def tirx_pipeline_pass = {
    .name = "tirx-pipeline",
    .summary = "Hand buffers from agent to agent through multi-buffered channels",
    .description =
        "A buffer that two of the copy engine, the tensor core and the threads touch becomes a "
        "ring of slots in a channel, as deep as memory allows and is of use. Ops that are to leave "
        "the "
        "compute role get an `async_barrier.role`. Staging buffers of TMA stores become rings with "
        "a cursor. Buffers that only threads touch share storage, through `tile.reuse`, where "
        "their lives do not overlap. Work on an accumulator that is updated in tensor memory is "
        "marked for the `correction` role. A `tile.interleaved` or `tile.alternating` loop keeps "
        "its mark if memory holds "
        "two iterations, and the rings that serve both are marked `async_barrier.common`. "
        "The result is still a correct sequential program.\n\n"
        "```mlir\n"
        "tile.copy_in tma %a[%i, %p] to %x\n"
        "%next = tile.mma %x, %y, %sum\n"
        "// becomes, with views of the ring left out\n"
        "%free = async_barrier.acquire %channel {async_barrier.role = \"load\"}\n"
        "tile.copy_in tma %a[%i, %p] to %x signal %channel[%free] {async_barrier.role = \"load\"}\n"
        "async_barrier.commit %channel[%free] by tma {async_barrier.role = \"load\"}\n"
        "%full = async_barrier.wait %channel\n"
        "%next = tile.mma %x, %y, %sum\n"
        "async_barrier.release %channel[%full] by threads\n"
        "```",
    .options = {TIRX_ARCH_OPTION,
                {"stages", TIRX_OPTION_INTEGER,
                 "Slots for the loads of innermost loops. Default: as many as fit, up to 8."},
                {"warp-specialize", TIRX_OPTION_INTEGER, "0 keeps every op in the compute role.",
                 -1}},
    .run = run_pipeline,
};
