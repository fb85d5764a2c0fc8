// mbarriers, cursors, barriers and fences.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static void require_tensor_memory(tirx_kernel *k, MlirOperation op) {
  if (!k->run->target->tensor_columns)
    tirx_fail(k->run, op, "%s has no tcgen05 instructions", k->run->target->name);
}

MlirValue tirx_mbarrier_pointer(tirx_kernel *k, tirx_builder *b, MlirValue mbarriers,
                                MlirValue slot) {
  MlirValue number = tirx_cast(b, tirx_scalar(k, slot), tirx_integer_type(b, 32));
  return tirx_shared_pointer(
      k, b, tirx_add(b, tirx_scalar(k, mbarriers), tirx_mul_by(b, number, TIRX_MBARRIER_BYTES)));
}

void tirx_lower_mbarriers(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  int64_t offset = tirx_integer(op, "offset", -1), size = tirx_integer(op, "size", 1);
  if (offset < 0 || offset % TIRX_MBARRIER_BYTES ||
      size > (tirx_integer(k->launch, "shared_bytes", 0) - offset) / TIRX_MBARRIER_BYTES)
    tirx_fail(k->run, op,
              "these mbarriers have no place within their launch's memory; run --tirx-allocate");
  tirx_bind_scalar(k, tirx_result(op, 0), tirx_i32(b, offset));
  tirx_builder leader = tirx_in_leader(k, b);
  MlirValue arrivals = tirx_i32(&leader, tirx_integer(op, "arrivals", 1));
  for (int64_t i = 0; i < size; ++i) {
    MlirValue pointer =
        tirx_shared_pointer(k, &leader, tirx_i32(&leader, offset + i * TIRX_MBARRIER_BYTES));
    tirx_op(&leader, "nvvm.mbarrier.init", TIRX_VALUES(pointer, arrivals));
  }
}

// The one CTA that an arrival goes to; null if it stays, or goes to several.
static MlirValue single_destination(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_text_is(op, "to", "top"))
    return tirx_top_rank(k, b);
  return tirx_text_is(op, "to", "first") ? tirx_i32(b, 0) : (MlirValue){0};
}

static MlirValue destination_mask(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue single = single_destination(k, b, op), mask = tirx_int(b, tirx_integer_type(b, 16), 0);
  if (single.ptr)
    return tirx_cast(b, tirx_binary(b, "arith.shli", tirx_i32(b, 1), single), tirx_type(mask));
  for (unsigned axes = TIRX_ALONG_COLUMN; axes <= TIRX_ALONG_BOTH; ++axes)
    if (tirx_destination_spans(tirx_text(op, "to")) >> axes & 1)
      mask = tirx_or(b, mask, tirx_mask_along(k, b, axes));
  return mask;
}

// A builder for one lane of the warp for each destination, if `condition` holds, with `pointer`
// moved there.
static tirx_builder in_sending_lanes(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                                     MlirValue condition, MlirValue *pointer) {
  MlirValue rank = single_destination(k, b, op);
  if (rank.ptr || !tirx_has(op, "to")) {
    *pointer = rank.ptr ? tirx_remote_pointer(b, *pointer, rank) : *pointer;
    return tirx_when(b, tirx_and(b, tirx_is_elected(k, b), condition));
  }
  MlirValue mask = tirx_cast(b, destination_mask(k, b, op), tirx_type(k->lane));
  MlirValue sends =
      tirx_cast(b, tirx_binary(b, "arith.shrui", mask, k->lane), tirx_type(condition));
  tirx_builder lanes = tirx_when(b, tirx_and(b, sends, condition));
  *pointer = tirx_remote_pointer(&lanes, *pointer, k->lane);
  return lanes;
}

static void expect_bytes(tirx_kernel *k, tirx_builder *b, MlirOperation op, MlirValue pointer) {
  MlirValue bytes = tirx_i32(b, tirx_integer(op, "bytes", 0));
  tirx_builder sender = tirx_in_first_warp(k, b);
  if (tirx_text_is(op, "to", "top")) {
    sender =
        tirx_when(&sender, tirx_compare_to(&sender, TIRX_EQ, tirx_rank_along(k, &sender, 0), 0));
    sender = tirx_in_elected_lane(k, &sender);
  } else {
    sender = in_sending_lanes(k, &sender, op, tirx_bool(&sender, true), &pointer);
  }
  tirx_op(&sender, "nvvm.mbarrier.arrive.expect_tx", TIRX_VALUES(pointer, bytes));
  // The lanes that told the other CTAs come before the one that starts the transfer.
  if (tirx_destination_spans(tirx_text(op, "to")))
    tirx_sync_warp(k, b);
}

static void arrive_by_threads(tirx_kernel *k, tirx_builder *b, MlirOperation op, MlirValue pointer,
                              MlirValue condition) {
  tirx_sync_warp(k, b);
  tirx_builder lanes = in_sending_lanes(k, b, op, condition, &pointer);
  tirx_op(&lanes, "nvvm.mbarrier.arrive", 1, &pointer);
}

// ptxas makes a predicate of one branch around an arrival, but not of two.
bool tirx_lower_guarded_arrival(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (!tirx_is(op, "scf.if") || tirx_body(op, 1).ptr || k->stamps.log.ptr)
    return false;
  MlirOperation arrive = mlirBlockGetFirstOperation(tirx_body(op, 0));
  if (!tirx_is(arrive, "async_barrier.arrive") || !tirx_text_is(arrive, "by", "threads") ||
      !tirx_op_is_terminator(tirx_next(arrive)))
    return false;
  b->location = mlirOperationGetLocation(arrive);
  MlirValue pointer = tirx_mbarrier_pointer(k, b, tirx_operand(arrive, 0), tirx_operand(arrive, 1));
  arrive_by_threads(k, b, arrive, pointer, tirx_scalar(k, tirx_operand(op, 0)));
  return true;
}

void tirx_lower_arrive(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue pointer = tirx_mbarrier_pointer(k, b, tirx_operand(op, 0), tirx_operand(op, 1));
  if (tirx_text_is(op, "by", "cp_async")) {
    tirx_set(tirx_op(b, "nvvm.cp.async.mbarrier.arrive", 1, &pointer), "noinc",
             mlirBoolAttrGet(k->run->context, true));
  } else if (tirx_text_is(op, "by", "threads")) {
    arrive_by_threads(k, b, op, pointer, tirx_bool(b, true));
  } else if (tirx_text_is(op, "by", "tma")) {
    expect_bytes(k, b, op, pointer);
  } else {
    require_tensor_memory(k, op);
    MlirValue operands[] = {pointer, destination_mask(k, b, op)};
    tirx_builder leader = tirx_in_leader(k, b);
    tirx_set_cta_group(k, tirx_op(&leader, "nvvm.tcgen05.commit", 1 + tirx_has(op, "to"), operands),
                       "group");
  }
}

// One statement, so that LLVM sees no loop to reshape.
void tirx_wait_for_phase(tirx_builder *b, MlirValue mbarrier, MlirValue parity) {
  tirx_inline_ptx(b, (tirx_assembly){"{\n\t.reg .pred done;\nretry:\n"
                                     "\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
                                     "\t@!done bra retry;\n\t}",
                                     .inputs = TIRX_LISTED(mbarrier, parity)});
}

void tirx_lower_wait_parity(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_builder waiter = tirx_has(op, "leader") ? tirx_in_first_warp(k, b) : *b;
  MlirValue pointer = tirx_mbarrier_pointer(k, &waiter, tirx_operand(op, 0), tirx_operand(op, 1));
  MlirValue parity =
      tirx_cast(&waiter, tirx_scalar(k, tirx_operand(op, 2)), tirx_integer_type(b, 32));
  tirx_wait_for_phase(&waiter, pointer, parity);
}

// A cursor is two variables, the slot and the parity.
void tirx_lower_cursor(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_values state = tirx_new_values(k, 3);
  for (int i = 0; i < 2; ++i)
    state.items[i] = tirx_variable(k, b, tirx_i32(b, 0));
  state.items[2] = tirx_i32(b, tirx_integer(op, "depth", 1));
  tirx_bind(k, tirx_result(op, 0), state);
}

void tirx_lower_next(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  const MlirValue *state = tirx_lowered(k, tirx_operand(op, 0)).items;
  MlirType word = tirx_integer_type(b, 32);
  MlirValue slot = tirx_load(b, state[0], word, TIRX_WORD_BYTES);
  MlirValue parity = tirx_load(b, state[1], word, TIRX_WORD_BYTES);
  MlirValue following = tirx_add_by(b, slot, 1);
  MlirValue wraps = tirx_compare(b, TIRX_EQ, following, state[2]);
  tirx_store(b, tirx_select(b, wraps, tirx_i32(b, 0), following), state[0], TIRX_WORD_BYTES);
  tirx_store(b, tirx_binary(b, "arith.xori", parity, tirx_cast(b, wraps, word)), state[1],
             TIRX_WORD_BYTES);
  tirx_bind_scalar(k, tirx_result(op, 0),
                   tirx_value(b, "arith.index_castui", tirx_index_type(b), 1, &slot));
  tirx_bind_scalar(k, tirx_result(op, 1), tirx_cast(b, parity, tirx_integer_type(b, 1)));
}

void tirx_lower_sync(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_text_is(op, "scope", "warp"))
    tirx_sync_warp(k, b);
  else if (tirx_text_is(op, "scope", "cluster"))
    tirx_sync_cluster(b, tirx_has(op, "relaxed"));
  else
    tirx_sync_team(k, b);
}

void tirx_lower_fence(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_text_is(op, "kind", "mbarrier_init")) {
    tirx_op(b, "nvvm.fence.mbarrier.init", TIRX_NONE);
  } else if (tirx_text_is(op, "kind", "proxy_async")) {
    MlirOperation fence = tirx_op(b, "nvvm.fence.proxy", TIRX_NONE);
    tirx_set_parsed(fence, "kind", "#nvvm.proxy_kind<async.shared>");
    tirx_set_parsed(fence, "space", "#nvvm.shared_space<cta>");
  } else {
    require_tensor_memory(k, op);
    tirx_tensor_fence(b, tirx_text_is(op, "kind", "tensor_before"));
  }
}

// A thread that has issued no stores has none to wait for, so all of them may as well ask.
void tirx_lower_wait_stores(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  (void)k;
  MlirOperation wait = tirx_op(b, "nvvm.cp.async.bulk.wait_group", TIRX_NONE);
  tirx_set_i32(wait, "group", (int32_t)tirx_min(tirx_integer(op, "pending", 0), INT16_MAX));
  tirx_set_flag(wait, "read");
}
