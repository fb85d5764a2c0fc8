// Finds the scales in a product of dequantized 8-bit numbers. Taking them out of the sum, or out of
// each step of it, leaves a product that tensor cores can do.
#include "analysis/products.h"
#include "transforms/frontend/kernel.h"

enum { MAX_VISITS = 64, VARIES = 1 };

static bool is_quantized(MlirValue value) {
  tirx_format format = tirx_format_of(tirx_type(value));
  return format == TIRX_FORMAT_E4M3 || format == TIRX_FORMAT_E5M2 || format == TIRX_FORMAT_S8;
}

typedef struct {
  tirx_arena *arena;
  MlirOperation member;
  tirx_values quantized, others;
  int visits;
} factoring;

// Roundings to 16 bits or more are passed over: a value may be kept wider than written.
static void collect_factors(factoring *state, MlirValue value) {
  MlirOperation op = tirx_definition(value);
  bool is_open = tirx_is_defined_in(value, state->member) && ++state->visits < MAX_VISITS &&
                 tirx_element_bytes(tirx_type(value)) > 1;
  if (is_open &&
      (tirx_is(op, "arith.mulf") || tirx_is(op, "arith.extf") || tirx_is(op, "arith.truncf") ||
       (tirx_is(op, "arith.sitofp") && is_quantized(tirx_operand(op, 0))))) {
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      collect_factors(state, tirx_operand(op, i));
    return;
  }
  tirx_values *list = is_quantized(value) ? &state->quantized : &state->others;
  TIRX_PUSH(state->arena, list, value);
}

// A period is 0 if a value is the same all along an axis, and otherwise a power of two: it is the
// same within each aligned run of that length.
static int64_t common_period(int64_t left, int64_t right) {
  return left && right ? tirx_min(left, right) : left + right;
}

static int64_t subscript_period(MlirAffineExpr subscript, int loop) {
  if (!mlirAffineExprIsFunctionOfDim(subscript, loop))
    return 0;
  int64_t period = tirx_power_of_two_in(tirx_subscript_divisor(subscript), TIRX_MAX_SWIZZLE_BYTES);
  return period < TIRX_MMA_DEPTH_BYTES ? VARIES : period;
}

static int64_t period_of(MlirOperation member, MlirValue value, int loop, int *visits) {
  if (!tirx_is_defined_in(value, member))
    return 0;
  MlirOperation op = tirx_definition(value);
  int64_t period = 0;
  if (!op.ptr) {
    intptr_t operand = mlirBlockArgumentGetArgNumber(value);
    for (int d = 0; d < tirx_rank(tirx_operand(member, operand)); ++d)
      period =
          common_period(period, subscript_period(tirx_generic_subscript(member, operand, d), loop));
    return period;
  }
  if (++*visits > MAX_VISITS || mlirOperationGetNumRegions(op) ||
      (tirx_is(op, "linalg.index") && tirx_integer(op, "dim", 0) == loop))
    return VARIES;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    period = common_period(period, period_of(member, tirx_operand(op, i), loop, visits));
  return period;
}

static unsigned reductions_varying(const tirx_member *member, MlirValue value) {
  unsigned loops = 0;
  for (int loop = 0; loop < tirx_generic_loop_count(member->op); ++loop)
    loops |= (unsigned)(period_of(member->op, value, loop, &(int){0}) == VARIES) << loop;
  return loops & member->reductions;
}

// f16 and bf16 hold every 8-bit number, so one of them may be the other factor.
static void pair_with_16_bits(const tirx_member *member, factoring *state) {
  unsigned loops = reductions_varying(member, state->quantized.items[0]);
  TIRX_EACH (other, state->others)
    if (tirx_element_bytes(tirx_type(*other)) == 2 && reductions_varying(member, *other) == loops) {
      TIRX_PUSH(state->arena, &state->quantized, *other);
      *other = state->others.items[--state->others.count];
      return;
    }
}

bool tirx_sum_find_scales(tirx_arena *arena, tirx_sum *sum) {
  const tirx_member *member = sum->member;
  factoring state = {arena, member->op};
  if (!sum->factors[0].ptr || !mlirTypeIsAF32(sum->type))
    return false;
  collect_factors(&state, sum->term);
  // Factors that are dequantized to 16 bits suit tensor cores as they are.
  if (state.quantized.count == 1 && mlirTypeIsAF32(tirx_type(sum->factors[0])))
    pair_with_16_bits(member, &state);
  if (state.quantized.count != 2)
    return false;
  bool is_integer = mlirTypeIsAInteger(tirx_type(state.quantized.items[1]));
  if (is_quantized(state.quantized.items[1]) &&
      is_integer != mlirTypeIsAInteger(tirx_type(state.quantized.items[0])))
    return false;
  sum->factors[0] = state.quantized.items[0];
  sum->factors[1] = state.quantized.items[1];
  sum->scales = state.others;
  // A whole sum of integers could overflow where its floats do not.
  sum->is_scaled_by_step = is_integer;
  TIRX_EACH (scale, sum->scales) {
    // What the body computes is known only inside the loops.
    sum->is_scaled_by_step |= tirx_definition(*scale).ptr && tirx_is_defined_in(*scale, member->op);
    for (int loop = 0; loop < tirx_generic_loop_count(member->op); ++loop) {
      int axis = member->axes[loop];
      if (axis == TIRX_NO_AXIS)
        continue;
      int64_t period = period_of(member->op, *scale, loop, &(int){0});
      sum->scale_periods[axis] = common_period(sum->scale_periods[axis], period);
      sum->is_scaled_by_step |= period != 0 && member->reductions >> loop & 1;
    }
  }
  return true;
}
