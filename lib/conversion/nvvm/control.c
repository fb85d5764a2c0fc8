// The walk over a kernel's ops, and structured control flow, which carries a tile as its scalars.
#include "analysis/launch.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"
#include "conversion/nvvm/wgmma.h"

// A tile of 16-bit elements is carried two to a register, as instructions make and take it.
static bool is_carried_in_pairs(tirx_kernel *k, MlirOperation op, MlirValue value) {
  return tirx_is_tile(value) && tirx_element_bytes(tirx_type(value)) == 2 &&
         tirx_spread_of(k, op, value).count % 2 == 0;
}

static tirx_values carried_form(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                                MlirValue value) {
  tirx_values lowered = tirx_lowered(k, value);
  return is_carried_in_pairs(k, op, value) ? tirx_pack(b, lowered.count, lowered.items) : lowered;
}

static void bind_carried(tirx_kernel *k, tirx_builder *b, MlirOperation op, MlirValue value,
                         tirx_values carried) {
  if (is_carried_in_pairs(k, op, value)) {
    tirx_values words = carried;
    carried = tirx_new_values(k, 2 * words.count);
    tirx_unpack(b, words.items, tirx_element(tirx_type(value)), carried.count, carried.items);
  }
  tirx_bind(k, value, carried);
}

static tirx_values flatten(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_values flat = {0};
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    tirx_values lowered = carried_form(k, b, op, tirx_operand(op, i));
    TIRX_EACH (value, lowered)
      TIRX_PUSH(k->run->arena, &flat, *value);
  }
  return flat;
}

typedef TIRX_LIST(MlirType) type_list;

static intptr_t add_types(tirx_kernel *k, MlirOperation op, MlirValue value, type_list *types) {
  MlirType type = tirx_element(tirx_type(value));
  if (tirx_is_memref(value) ||
      !(mlirTypeIsAFloat(type) || mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type)))
    tirx_fail(k->run, op, "control flow can carry only scalars and tiles");
  intptr_t count = tirx_is_tile(value) ? tirx_spread_of(k, op, value).count : 1;
  if (is_carried_in_pairs(k, op, value)) {
    count /= 2;
    type = mlirIntegerTypeGet(k->run->context, 32);
  }
  for (intptr_t i = 0; i < count; ++i)
    TIRX_PUSH(k->run->arena, types, type);
  return count;
}

// A loop with small constant bounds counts in 32 bits, which halves the work of its counter.
static bool narrow_bounds(tirx_builder *b, MlirOperation op, MlirValue *bounds) {
  enum { SMALL = 1 << 30 };
  int64_t constants[TIRX_FOR_FIRST_CARRIED];
  if (!bounds || !tirx_is(op, "scf.for") || !mlirTypeIsAIndex(tirx_type(bounds[0])))
    return false;
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    if (!tirx_is_integer_constant(bounds[i], &constants[i]) || constants[i] < 0 ||
        constants[i] >= SMALL)
      return false;
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    bounds[i] = tirx_i32(b, constants[i]);
  return true;
}

// An issuing loop that goes around its ring a whole number of times is unrolled by the ring's
// depth. Its own upkeep is otherwise a large share of its few instructions.
static void unroll_over_ring(tirx_kernel *k, MlirOperation loop, MlirOperation lowered) {
  int64_t bounds[TIRX_FOR_FIRST_CARRIED];
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    tirx_is_integer_constant(tirx_operand(lowered, i), &bounds[i]);
  tirx_ops steps = tirx_collect(k->run->arena, loop, "async_barrier.next");
  if (steps.count != 1 || tirx_parent(steps.items[0]).ptr != loop.ptr || bounds[TIRX_FOR_STEP] < 1)
    return;
  MlirOperation cursor = tirx_definition(tirx_operand(steps.items[0], 0));
  int64_t depth = cursor.ptr ? tirx_integer(cursor, "depth", 1) : 1;
  int64_t length = bounds[TIRX_FOR_UPPER] - bounds[TIRX_FOR_LOWER];
  int64_t trips = tirx_round_up(length, bounds[TIRX_FOR_STEP]) / bounds[TIRX_FOR_STEP];
  if (depth > 1 && trips > depth && trips % depth == 0)
    tirx_set_parsed(lowered, "loop_annotation",
                    tirx_arena_format(k->run->arena,
                                      "#llvm.loop_annotation<unroll = <count = %d : i32>>",
                                      (int)depth));
}

// Recreates an scf op over scalars. Its regions are filled the same way, block for block.
static void lower_structured(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  type_list types = {0};
  intptr_t *counts = TIRX_NEW(k->run->arena, intptr_t, tirx_result_count(op));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    counts[i] = add_types(k, op, tirx_result(op, i), &types);
  tirx_values operands = flatten(k, b, op);
  if (tirx_is(op, "scf.for"))
    tirx_start_promotions(k, b, op);
  bool is_narrow = narrow_bounds(b, op, operands.items);
  MlirOperation copy =
      tirx_create_like(b, op, operands.count, operands.items, types.count, types.items);
  tirx_set(copy, TIRX_INDEPENDENT_ATTRIBUTE, mlirAttributeGetNull());
  if (is_narrow && k->team.is_solo)
    unroll_over_ring(k, op, copy);
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(op); ++region) {
    MlirBlock block = tirx_body(op, region);
    if (!block.ptr)
      continue;
    MlirBlock lowered = tirx_add_block(copy, region, TIRX_NONE);
    tirx_builder inside = tirx_at_end(b, lowered);
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); ++i) {
      type_list parts = {0};
      tirx_values arguments = tirx_new_values(k, add_types(k, op, tirx_argument(block, i), &parts));
      for (intptr_t part = 0; part < parts.count; ++part)
        arguments.items[part] = mlirBlockAddArgument(lowered, parts.items[part], b->location);
      bind_carried(k, &inside, op, tirx_argument(block, i), arguments);
    }
    if (is_narrow) {
      MlirValue counter = tirx_argument(lowered, 0);
      mlirValueSetType(counter, tirx_integer_type(b, 32));
      tirx_bind_scalar(k, tirx_for_variable(op), tirx_cast(&inside, counter, tirx_index_type(b)));
    }
    tirx_lower_block(k, &inside, block);
  }
  for (intptr_t i = 0, next = 0; i < tirx_result_count(op); ++i) {
    tirx_values results = tirx_new_values(k, counts[i]);
    TIRX_EACH (result, results)
      *result = tirx_result(copy, next++);
    bind_carried(k, b, op, tirx_result(op, i), results);
  }
}

static void lower_dim(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue memref = tirx_operand(op, 0), dimension = tirx_scalar(k, tirx_operand(op, 1));
  MlirValue size = tirx_index(b, 0);
  for (int d = 0; d < tirx_shape_of(tirx_type(memref)).rank; ++d) {
    MlirValue is_asked = tirx_compare_to(b, TIRX_EQ, dimension, d);
    if (!tirx_is_zero(is_asked))
      size = tirx_select(b, is_asked, tirx_global_size(k, memref, d), size);
  }
  tirx_bind_scalar(k, tirx_result(op, 0), size);
}

static void lower_copy(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  (tirx_text_is(op, "dispatch", "tma") ? tirx_lower_tma_copy : tirx_lower_thread_copy)(k, b, op);
}

static void lower_mma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if ((!tirx_text_is(op, "dispatch", "wgmma") && !tirx_text_is(op, "dispatch", "plain")) ||
      tirx_scales_of(op, 0).ptr)
    tirx_fail(k->run, op, "this product has not been placed; run --tirx-place first");
  (tirx_text_is(op, "dispatch", "wgmma") ? tirx_lower_wgmma : tirx_lower_plain_mma)(k, b, op);
}

static void lower_write(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  bool is_shared = tirx_space_of(tirx_operand(op, 1)) == TIRX_SPACE_SHARED;
  (is_shared ? tirx_lower_shared_write : tirx_lower_tensor_write)(k, b, op);
}

// A read with a flag gives zeros, and touches nothing, while the flag is false.
void tirx_lower_read(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue tile = tirx_result(op, 0);
  bool is_shared = tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_SHARED;
  tirx_lowering *read = is_shared ? tirx_lower_shared_read : tirx_lower_tensor_read;
  if (tirx_operand_count(op) == 1) {
    read(k, b, op);
    return;
  }
  type_list types = {0};
  tirx_values results = tirx_new_values(k, add_types(k, op, tile, &types));
  TIRX_EXPECT_ITEMS(types);
  MlirValue zero = tirx_number(b, types.items[0], 0);
  MlirOperation branch =
      tirx_if(b, tirx_scalar(k, tirx_operand(op, 1)), types.count, types.items, true);
  tirx_builder then = tirx_at_end(b, tirx_body(branch, 0));
  read(k, &then, op);
  tirx_yield(then.block, results.count, carried_form(k, &then, op, tile).items);
  TIRX_EACH (result, results)
    *result = zero;
  tirx_yield(tirx_body(branch, 1), results.count, results.items);
  for (intptr_t i = 0; i < results.count; ++i)
    results.items[i] = tirx_result(branch, i);
  bind_carried(k, b, op, tile, results);
}

static const struct {
  const char *name;
  tirx_lowering *lower;
} lowerings[] = {
    {"arith.constant", tirx_lower_constant},
    {"scf.for", lower_structured},
    {"scf.if", lower_structured},
    {"scf.while", lower_structured},
    {"scf.yield", lower_structured},
    {"scf.condition", lower_structured},
    {"memref.dim", lower_dim},
    {"memref.load", tirx_lower_scalar_access},
    {"memref.store", tirx_lower_scalar_access},
    {"tensor.extract", tirx_lower_extract},
    {"tile.program_id", tirx_lower_program_query},
    {"tile.program_count", tirx_lower_program_query},
    {"tile.cluster_rank", tirx_lower_program_query},
    {"tile.per_thread", tirx_lower_per_thread},
    {"tile.thread_id", tirx_lower_thread_query},
    {"tile.thread_count", tirx_lower_thread_query},
    {"tile.inline_ptx", tirx_lower_inline_ptx},
    {"tile.load", tirx_lower_load},
    {"tile.gather", tirx_lower_load},
    {"tile.store", tirx_lower_store},
    {"tile.scatter", tirx_lower_store},
    {"tile.copy_in", lower_copy},
    {"tile.copy_out", lower_copy},
    {"tile.alloc", tirx_lower_alloc},
    {"tile.reuse", tirx_lower_reuse},
    {"tile.view", tirx_lower_view},
    {"tile.read", tirx_lower_read},
    {"tile.write", lower_write},
    {"tile.mma", lower_mma},
    {"tile.mma_into", tirx_lower_mma_into},
    {"tile.reduce", tirx_lower_reduce},
    {"tile.iota", tirx_lower_iota},
    {"tile.broadcast", tirx_lower_rearrangement},
    {"tile.transpose", tirx_lower_rearrangement},
    {"tile.slice", tirx_lower_rearrangement},
    {"tile.reshape", tirx_lower_rearrangement},
    {"tile.convert_layout", tirx_lower_rearrangement},
    {"async_barrier.mbarriers", tirx_lower_mbarriers},
    {"async_barrier.arrive", tirx_lower_arrive},
    {"async_barrier.wait_parity", tirx_lower_wait_parity},
    {"async_barrier.cursor", tirx_lower_cursor},
    {"async_barrier.next", tirx_lower_next},
    {"async_barrier.try_cancel", tirx_lower_try_cancel},
    {"async_barrier.cancelled", tirx_lower_cancelled},
    {"async_barrier.sync", tirx_lower_sync},
    {"async_barrier.turn", tirx_lower_turn},
    {"async_barrier.fence", tirx_lower_fence},
    {"async_barrier.wait_mma", tirx_lower_wait_mma},
    {"async_barrier.wait_stores", tirx_lower_wait_stores},
};

static tirx_lowering *lowering_of(tirx_kernel *k, MlirOperation op) {
  for (intptr_t i = 0; i < TIRX_COUNT(lowerings); ++i)
    if (tirx_is(op, lowerings[i].name))
      return lowerings[i].lower;
  if (!tirx_in_dialect(op, "arith") && !tirx_in_dialect(op, "math"))
    tirx_fail(k->run, op, "'%s' cannot stand in a kernel at the explicit level", tirx_op_name(op));
  return tirx_has(op, TIRX_POLYNOMIAL_ATTRIBUTE) ? tirx_lower_polynomial : tirx_lower_elementwise;
}

void tirx_lower_block(tirx_kernel *k, tirx_builder *b, MlirBlock block) {
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr;) {
    b->location = mlirOperationGetLocation(op);
    if (k->must_wait && op.ptr == k->end_of_setup.ptr)
      tirx_await_earlier_kernels(k, b);
    if (tirx_is(op, "async_barrier.role")) {
      op = tirx_lower_roles(k, b, op);
      continue;
    }
    tirx_stamp_before(k, b, op);
    if (!tirx_lower_scaling(k, b, op) && !tirx_lower_guarded_arrival(k, b, op) &&
        !tirx_lower_lagging(k, b, op))
      lowering_of(k, op)(k, b, op);
    tirx_stamp_after(k, b, op);
    op = tirx_next(op);
  }
}
