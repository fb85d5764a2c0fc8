// A reduction combines within each thread, then across lanes by shuffles, then across warps
// through its scratch buffer, which in a cluster each warp writes in every CTA. Every thread
// combines in the same order, so replicas agree exactly.
#include "analysis/distribution.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static const struct {
  const char *kind, *on_floats, *on_integers;
} combiners[] = {
    {"add", "arith.addf", "arith.addi"},
    {"mul", "arith.mulf", "arith.muli"},
    {"max", "arith.maximumf", "arith.maxsi"},
    {"min", "arith.minimumf", "arith.minsi"},
    {"maxnum", "arith.maxnumf", "arith.maxsi"},
    {"minnum", "arith.minnumf", "arith.minsi"},
    {"umax", NULL, "arith.maxui"},
    {"umin", NULL, "arith.minui"},
    {"and", NULL, "arith.andi"},
    {"or", NULL, "arith.ori"},
    {"xor", NULL, "arith.xori"},
};

static const char *combiner_of(tirx_kernel *k, MlirOperation op) {
  bool is_float = mlirTypeIsAFloat(tirx_element(tirx_type(tirx_result(op, 0))));
  if (tirx_is_float8(tirx_type(tirx_result(op, 0))))
    tirx_fail(k->run, op, "8-bit floats must be extended before they are reduced");
  for (intptr_t i = 0; i < TIRX_COUNT(combiners); ++i)
    if (tirx_text_is(op, "kind", combiners[i].kind) && (combiners[i].on_floats || !is_float))
      return is_float ? combiners[i].on_floats : combiners[i].on_integers;
  tirx_fail(k->run, op, "this kind of reduction does not apply to its element type");
}

// As a tree, which is more accurate than a chain and has more work in flight.
static MlirValue combine(tirx_builder *b, const char *combiner, const MlirValue *values,
                         intptr_t count) {
  if (count == 1)
    return values[0];
  MlirValue left = combine(b, combiner, values, count / 2);
  return tirx_binary(b, combiner, left,
                     combine(b, combiner, values + count / 2, count - count / 2));
}

static tirx_offset with_axis(tirx_offset offset, int rank, int axis) {
  for (int d = rank - 1; d > axis; --d)
    offset.at[d] = offset.at[d - 1];
  offset.at[axis] = 0;
  return offset;
}

static MlirValue reduce_in_warp(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                                const tirx_spread *source, tirx_offset line) {
  const char *combiner = combiner_of(k, op);
  int axis = (int)tirx_integer(op, "axis", 0);
  tirx_values all = tirx_lowered(k, tirx_operand(op, 0)), own = {0};
  for (; line.at[axis] < source->shape.extents[axis]; ++line.at[axis]) {
    intptr_t r = tirx_register_at(source, line);
    if (source->offsets[r].at[axis] == line.at[axis])
      TIRX_PUSH(k->run->arena, &own, all.items[r]);
  }
  MlirValue value = combine(b, combiner, own.items, own.count);
  for (int i = 0; i < source->grouping.count; ++i) {
    tirx_digit digit = source->grouping.digits[i];
    if (source->grouping.dimensions[i] != axis || digit.axis != TIRX_AXIS_LANE)
      continue;
    for (int64_t mask = digit.stride; mask < digit.stride * digit.extent; mask *= 2)
      value = tirx_binary(b, combiner, value, tirx_shuffle(b, "bfly", value, (int)mask));
  }
  return value;
}

static MlirValue partial_pointer(tirx_kernel *k, tirx_builder *b, const tirx_buffer *scratch,
                                 tirx_position position, tirx_offset offset) {
  position = tirx_moved(b, position, scratch->shape.rank, offset);
  return tirx_element_pointer(k, b, scratch, tirx_buffer_address(b, scratch, position), 0);
}

static tirx_buffer scratch_of(tirx_kernel *k, MlirOperation op, const tirx_spread *source) {
  int axis = (int)tirx_integer(op, "axis", 0), rank = source->shape.rank;
  int64_t count = tirx_partial_count(op, &source->layout);
  tirx_buffer scratch =
      tirx_operand_count(op) > 1 ? tirx_buffer_of(k, tirx_operand(op, 1)) : (tirx_buffer){0};
  bool fits = scratch.shape.rank == rank &&
              mlirTypeEqual(scratch.element, tirx_element(tirx_type(tirx_result(op, 0))));
  for (int d = 0; d < rank && fits; ++d)
    fits = scratch.shape.extents[d] == (d == axis ? count : source->shape.extents[d]);
  if (!fits)
    tirx_fail(k->run, op,
              "this reduction crosses %lld warps, and needs a scratch buffer of its "
              "operand's shape with that extent along the axis",
              (long long)count);
  return scratch;
}

// A cluster barrier that orders stores waits for all of global memory. A reduction that runs once,
// in a buffer of its own, can count the bytes that arrive at an mbarrier instead.
static bool can_signal(tirx_kernel *k, MlirOperation op) {
  if (!tirx_is(op, "tile.reduce") || !tirx_has(op, "cluster") || tirx_operand_count(op) < 2)
    return false;
  MlirValue scratch = tirx_operand(op, 1);
  return tirx_parent(op).ptr == k->launch.ptr && tirx_is(tirx_definition(scratch), "tile.alloc") &&
         tirx_users(k->run->arena, scratch).count == 1 &&
         tirx_element_bytes(tirx_type(scratch)) == TIRX_WORD_BYTES;
}

// Whether the kernel cannot have used the cluster's barrier before `op`.
static bool is_first_meeting(tirx_kernel *k, MlirOperation op) {
  bool is_first = !tirx_integer(k->launch, "tensor_columns", 0);
  for (op = tirx_op_previous(op); op.ptr && is_first; op = tirx_op_previous(op))
    is_first = mlirOperationGetNumRegions(op) == 0 && !tirx_has(op, "cluster") &&
               !tirx_text_is(op, "scope", "cluster") && !tirx_is(op, "tile.inline_ptx");
  return is_first;
}

// Sets up the mbarriers of this reduction and of those after it, as far as there is room. If it
// can, it does so as the kernel starts, and the CTAs meet while their rows load.
static void create_signals(tirx_kernel *k, tirx_builder *b, MlirOperation first) {
  tirx_builder early =
      is_first_meeting(k, first) ? tirx_after(k->run, tirx_definition(k->shared)) : *b;
  for (MlirOperation op = first; op.ptr; op = tirx_next(op)) {
    int64_t offset = tirx_round_up(k->shared_end, TIRX_MBARRIER_BYTES);
    if (!can_signal(k, op) || offset + TIRX_MBARRIER_BYTES > k->run->target->shared_bytes)
      continue;
    k->shared_end = offset + TIRX_MBARRIER_BYTES;
    MlirValue mbarrier = tirx_shared_pointer(k, &early, tirx_i32(&early, offset));
    tirx_map_set(k->run->arena, &k->signals, op.ptr, mbarrier.ptr);
    tirx_builder leader = tirx_in_leader(k, &early);
    tirx_op(&leader, "nvvm.mbarrier.init", TIRX_VALUES(mbarrier, tirx_i32(&leader, 1)));
  }
  tirx_op(&early, "nvvm.fence.mbarrier.init", TIRX_NONE);
  tirx_set_flag(tirx_op(&early, "nvvm.cluster.arrive.relaxed", TIRX_NONE), "aligned");
  tirx_set_flag(tirx_op(b, "nvvm.cluster.wait", TIRX_NONE), "aligned");
}

// Before a CTA writes to its peers they must have started, and be done with the buffer. Returns the
// mbarrier that the writes signal, if any.
static MlirValue wait_for_peers(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_enclosing(op, "async_barrier.role").ptr)
    tirx_fail(k->run, op, "a reduction across a cluster cannot stand in a role");
  if (can_signal(k, op) && !tirx_map_get(&k->signals, op.ptr))
    create_signals(k, b, op);
  MlirValue mbarrier = {tirx_map_get(&k->signals, op.ptr)};
  if (!mbarrier.ptr) {
    tirx_sync_cluster(b, false);
    return mbarrier;
  }
  tirx_shape shape = tirx_shape_of(tirx_type(tirx_operand(op, 1)));
  tirx_builder leader = tirx_in_leader(k, b);
  MlirValue bytes = tirx_i32(&leader, tirx_shape_size(&shape) * TIRX_WORD_BYTES);
  tirx_op(&leader, "nvvm.mbarrier.arrive.expect_tx", TIRX_VALUES(mbarrier, bytes));
  return mbarrier;
}

static void send(tirx_builder *b, MlirValue value, MlirValue pointer, MlirValue cta,
                 MlirValue mbarrier) {
  pointer = tirx_remote_pointer(b, pointer, cta);
  if (!mbarrier.ptr) {
    tirx_store_elements(b, pointer, 1, &value);
    return;
  }
  tirx_inline_ptx(
      b,
      (tirx_assembly){"st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [$0], $1, [$2];",
                      .inputs = TIRX_LISTED(pointer, tirx_pack(b, 1, &value).items[0],
                                            tirx_remote_pointer(b, mbarrier, cta))});
}

static int64_t lanes_along(const tirx_spread *source, int axis) {
  int64_t lanes = 1;
  for (int i = 0; i < source->grouping.count; ++i)
    if (source->grouping.dimensions[i] == axis && source->grouping.digits[i].axis == TIRX_AXIS_LANE)
      lanes *= source->grouping.digits[i].extent;
  return lanes;
}

// The lanes of a line agree by now, so each can serve another CTA.
static void write_partials(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                           const tirx_spread *source, const tirx_spread *result,
                           tirx_values partials) {
  int axis = (int)tirx_integer(op, "axis", 0), rank = source->shape.rank;
  tirx_buffer scratch = scratch_of(k, op, source);
  int64_t ctas = tirx_has(op, "cluster") ? k->cluster.size : 1;
  MlirValue slot = ctas > 1 ? tirx_special_register(b, "cluster.ctarank") : tirx_i32(b, 0);
  MlirValue lane = tirx_i32(b, 0);
  for (int i = 0; i < source->grouping.count; ++i) {
    tirx_digit digit = source->grouping.digits[i];
    if (source->grouping.dimensions[i] == axis && digit.axis == TIRX_AXIS_WARP)
      slot =
          tirx_add(b, tirx_mul_by(b, slot, digit.extent), tirx_digit_value(b, digit, k->team.warp));
    else if (source->grouping.dimensions[i] == axis && digit.axis == TIRX_AXIS_LANE)
      lane = tirx_add(b, tirx_mul_by(b, lane, digit.extent), tirx_digit_value(b, digit, k->lane));
  }
  tirx_position position = tirx_thread_position(k, b, source);
  position.at[axis] = slot;
  MlirValue mbarrier = ctas > 1 ? wait_for_peers(k, b, op) : (MlirValue){0};
  for (int64_t first = 0; first < ctas; first += lanes_along(source, axis)) {
    MlirValue target = tirx_add_by(b, lane, first);
    tirx_builder writer = tirx_when(b, tirx_and(b, tirx_is_owner(k, b, &source->layout),
                                                tirx_compare_to(b, TIRX_ULT, target, ctas)));
    for (intptr_t r = 0; r < result->count; ++r) {
      MlirValue pointer = partial_pointer(k, &writer, &scratch, position,
                                          with_axis(result->offsets[r], rank, axis));
      if (ctas > 1)
        send(&writer, partials.items[r], pointer, target, mbarrier);
      else
        tirx_store_elements(&writer, pointer, 1, &partials.items[r]);
    }
  }
  if (mbarrier.ptr)
    tirx_wait_for_phase(b, mbarrier, tirx_i32(b, 0));
  else if (ctas > 1)
    tirx_sync_cluster(b, false);
  else
    tirx_sync_team(k, b);
}

// Where a whole warp holds one line, its lanes share the reading of many partial results.
static void combine_partials(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                             const tirx_spread *source, const tirx_spread *result,
                             tirx_values totals) {
  enum { FEW_PARTIALS = 8 };
  int axis = (int)tirx_integer(op, "axis", 0), rank = source->shape.rank;
  tirx_buffer scratch = scratch_of(k, op, source);
  int64_t count = scratch.shape.extents[axis];
  int64_t sharers = count > FEW_PARTIALS && lanes_along(source, axis) == TIRX_WARP_LANES
                        ? tirx_min(INT64_C(1) << (63 - __builtin_clzll(count)), TIRX_WARP_LANES)
                        : 1;
  tirx_position position = tirx_thread_position(k, b, source);
  position.at[axis] = sharers > 1 ? tirx_rem_by(b, k->lane, sharers) : tirx_i32(b, 0);
  const char *combiner = combiner_of(k, op);
  tirx_values others = tirx_new_values(k, count / sharers);
  for (intptr_t r = 0; r < result->count; ++r) {
    tirx_offset offset = with_axis(result->offsets[r], rank, axis);
    for (intptr_t i = 0; i < others.count; ++i, offset.at[axis] += sharers)
      tirx_load_elements(b, partial_pointer(k, b, &scratch, position, offset), scratch.element, 1,
                         &others.items[i]);
    MlirValue total = combine(b, combiner, others.items, others.count);
    if (count % sharers) {
      // Only the first lanes have one more. The others read the first lane's, and drop it.
      MlirValue has_more = tirx_compare_to(b, TIRX_ULT, position.at[axis], count % sharers);
      tirx_position last = position;
      last.at[axis] = tirx_select(b, has_more, position.at[axis], tirx_i32(b, 0));
      MlirValue more;
      tirx_load_elements(b, partial_pointer(k, b, &scratch, last, offset), scratch.element, 1,
                         &more);
      total = tirx_select(b, has_more, tirx_binary(b, combiner, total, more), total);
    }
    for (int mask = 1; mask < sharers; mask *= 2)
      total = tirx_binary(b, combiner, total, tirx_shuffle(b, "bfly", total, mask));
    totals.items[r] = total;
  }
}

void tirx_lower_reduce(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_spread source = tirx_spread_of(k, op, tirx_operand(op, 0));
  tirx_spread result = tirx_spread_of(k, op, tirx_result(op, 0));
  int axis = (int)tirx_integer(op, "axis", 0);
  tirx_layout expected;
  if (!tirx_layout_after(op, &source.layout, &expected) ||
      !tirx_same_threads(&expected, &result.layout))
    tirx_fail(k->run, op,
              "the result must be held by the threads that hold the lines which it combines");
  tirx_values values = tirx_new_values(k, result.count);
  for (intptr_t r = 0; r < result.count; ++r)
    values.items[r] =
        reduce_in_warp(k, b, op, &source, with_axis(result.offsets[r], source.shape.rank, axis));
  if (tirx_partial_count(op, &source.layout) > 1) {
    write_partials(k, b, op, &source, &result, values);
    combine_partials(k, b, op, &source, &result, values);
  }
  tirx_bind(k, tirx_result(op, 0), values);
}
