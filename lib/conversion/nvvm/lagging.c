// A maximum that lags seldom moves, and a warp can tell that it stays without computing it:
//
//   exact = max(previous, scale * row maximum)
//   next  = exact - previous <= slack ? previous : exact
//
// The comparison is monotonic in the row's maximum, so each thread tries it on a bound of its own
// elements. Floats from zero up are ordered like their bits, and Hopper takes the largest of three
// integers in one instruction. Only a warp in which some thread fails computes the maximum.
#include "analysis/distribution.h"
#include "analysis/memory.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { REDUCE, SCALE, EXACT, RISE, STAYS, NEXT, STEP_COUNT };

typedef struct {
  MlirOperation steps[STEP_COUNT]; // SCALE may be null.
} lagging_maximum;

static bool is_positive_constant(MlirValue tile) {
  MlirAttribute constant = tirx_value_constant(tile);
  return constant.ptr && mlirAttributeIsADenseElements(constant) &&
         mlirDenseElementsAttrIsSplat(constant) && tirx_float_constant(tile) > 0;
}

static bool is_row_maximum_in_warp(MlirOperation op) {
  if (!tirx_is(op, "tile.reduce") || tirx_integer(op, "axis", 0) != 1 ||
      !(tirx_text_is(op, "kind", "max") || tirx_text_is(op, "kind", "maxnum")))
    return false;
  tirx_layout layout = tirx_layout_of(tirx_type(tirx_operand(op, 0)));
  return tirx_shape_of(tirx_type(tirx_operand(op, 0))).rank == 2 &&
         tirx_partial_count(op, &layout) == 1;
}

// Whether the steps before the last stand in its block, and serve only each other.
static bool is_closed(tirx_arena *arena, const lagging_maximum *found) {
  for (int i = 0; i < NEXT; ++i) {
    MlirOperation step = found->steps[i];
    if (step.ptr &&
        (mlirOperationGetBlock(step).ptr != mlirOperationGetBlock(found->steps[NEXT]).ptr ||
         tirx_users(arena, tirx_result(step, 0)).count != 1 + (i == EXACT)))
      return false;
  }
  return true;
}

static bool match(tirx_arena *arena, MlirOperation next, lagging_maximum *out) {
  if (!tirx_is(next, "arith.select") || !tirx_is_tile(tirx_result(next, 0)) ||
      !mlirTypeIsAF32(tirx_element(tirx_type(tirx_result(next, 0)))))
    return false;
  MlirValue previous = tirx_operand(next, 1);
  MlirOperation stays = tirx_definition(tirx_operand(next, 0));
  MlirOperation exact = tirx_definition(tirx_operand(next, 2));
  // A maximum that starts from a constant is about to move. maxnumf would drop a bound that is NaN.
  if (!tirx_is(stays, "arith.cmpf") || tirx_integer(stays, "predicate", 0) != TIRX_FLOAT_OLE ||
      !is_positive_constant(tirx_operand(stays, 1)) || tirx_value_constant(previous).ptr ||
      !tirx_is(exact, "arith.maximumf"))
    return false;
  MlirOperation rise = tirx_definition(tirx_operand(stays, 0));
  bool is_previous_first = tirx_same(tirx_operand(exact, 0), previous);
  if (!tirx_is(rise, "arith.subf") || !tirx_same(tirx_operand(rise, 0), tirx_result(exact, 0)) ||
      !tirx_same(tirx_operand(rise, 1), previous) ||
      !tirx_same(tirx_operand(exact, !is_previous_first), previous))
    return false;
  MlirOperation reduce = tirx_definition(tirx_operand(exact, is_previous_first)), scale = {0};
  if (tirx_is(reduce, "arith.mulf") && is_positive_constant(tirx_operand(reduce, 1))) {
    scale = reduce;
    reduce = tirx_definition(tirx_operand(scale, 0));
  }
  *out = (lagging_maximum){{reduce, scale, exact, rise, stays, next}};
  return is_row_maximum_in_warp(reduce) && is_closed(arena, out);
}

// Whether the op is one of the steps of a lagging maximum.
static bool find_around(tirx_arena *arena, MlirOperation op, lagging_maximum *out) {
  MlirOperation user = op;
  for (int i = 0; i < STEP_COUNT && tirx_result_count(user) == 1; ++i) {
    if (match(arena, user, out))
      for (int step = 0; step < STEP_COUNT; ++step)
        if (out->steps[step].ptr == op.ptr)
          return true;
    MlirOpOperand use = mlirValueGetFirstUse(tirx_result(user, 0));
    if (!use.ptr)
      break;
    user = mlirOpOperandGetOwner(use);
  }
  return false;
}

// For each of a thread's rows, the largest of its elements and zero.
static tirx_values bound_rows(tirx_kernel *k, tirx_builder *b, MlirOperation reduce) {
  enum { CHAINS = 2 }; // That do not wait for each other.
  tirx_spread source = tirx_spread_of(k, reduce, tirx_operand(reduce, 0));
  tirx_spread result = tirx_spread_of(k, reduce, tirx_result(reduce, 0));
  tirx_values elements = tirx_lowered(k, tirx_operand(reduce, 0));
  tirx_values bounds = tirx_new_values(k, result.count);
  MlirValue zero = tirx_i32(b, 0);
  for (intptr_t row = 0; row < result.count; ++row) {
    MlirValue chains[CHAINS] = {zero, zero};
    for (intptr_t r = 0, taken = 0; r < source.count; ++r) {
      if (source.offsets[r].at[0] != result.offsets[row].at[0])
        continue;
      MlirValue *chain = &chains[taken++ % CHAINS];
      // As PTX, or LLVM regroups the chain.
      MlirValue bits = tirx_bitcast(b, elements.items[r], tirx_type(zero));
      *chain =
          tirx_inline_ptx(b, (tirx_assembly){"max.s32 $0, $1, $2;", 1, tirx_type(zero),
                                             .inputs = TIRX_LISTED(*chain, bits), .is_pure = true})
              .items[0];
    }
    bounds.items[row] = tirx_bitcast(b, tirx_binary(b, "arith.maxsi", chains[0], chains[1]),
                                     tirx_type(elements.items[0]));
  }
  return bounds;
}

static void lower_steps(tirx_kernel *k, tirx_builder *b, const lagging_maximum *self, int last) {
  for (int i = SCALE; i <= last; ++i)
    if (self->steps[i].ptr)
      tirx_lower_elementwise(k, b, self->steps[i]);
}

static void lower(tirx_kernel *k, tirx_builder *b, const lagging_maximum *self) {
  MlirOperation reduce = self->steps[REDUCE], next = self->steps[NEXT];
  tirx_bind(k, tirx_result(reduce, 0), bound_rows(k, b, reduce));
  lower_steps(k, b, self, STAYS);
  MlirValue may_move = tirx_bool(b, false);
  tirx_values stays = tirx_lowered(k, tirx_result(self->steps[STAYS], 0));
  TIRX_EACH (flag, stays)
    may_move = tirx_or(b, may_move, tirx_compare_to(b, TIRX_EQ, *flag, 0));
  MlirOperation branch = tirx_begin_update(k, b, may_move, tirx_operand(next, 1));
  tirx_builder moving = tirx_at_end(b, tirx_body(branch, 0));
  tirx_lower_reduce(k, &moving, reduce);
  lower_steps(k, &moving, self, NEXT);
  tirx_end_update(k, branch, tirx_result(next, 0));
}

bool tirx_lower_lagging(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  lagging_maximum found;
  // Blackwell takes the largest of three floats as quickly.
  if (k->run->target->mma != TIRX_MMA_WGMMA || !find_around(k->run->arena, op, &found))
    return false;
  if (op.ptr == found.steps[NEXT].ptr)
    lower(k, b, &found);
  return true;
}
