// Rewrites that trade a stated error for time. docs/attention.md derives the bounds of the two
// here.
#include "analysis/choices.h"
#include "analysis/launch.h"
#include "analysis/peaks.h"
#include "dialects/tile/tile.h"
#include "ir/builder.h"
#include "transforms/passes.h"
#include "transforms/silu.h"

// Weights then reach 2^8, which f16 holds with room to spare.
enum { MAX_LAG_BITS = 8, MIN_POLYNOMIAL_ELEMENTS = 4096, MAX_WEIGHT_USES = 16 };

// A comparison with NaN is false, so the peak still becomes NaN or infinite when it would have.
static void let_lag(tirx_run *run, tirx_peak_step step, double slack) {
  tirx_builder b = tirx_after(run, step.op);
  MlirValue exact = tirx_result(step.op, 0);
  MlirValue previous = tirx_operand(step.op, step.previous);
  MlirValue rise = tirx_binary(&b, "arith.subf", exact, previous);
  MlirType type = tirx_type(exact);
  tirx_shape shape = tirx_shape_of(type);
  MlirType flags = mlirRankedTensorTypeGet(shape.rank, shape.extents, tirx_integer_type(&b, 1),
                                           mlirRankedTensorTypeGetEncoding(type));
  MlirValue stays =
      tirx_value(&b, "arith.cmpf", flags, TIRX_VALUES(rise, tirx_number(&b, type, slack)));
  tirx_set_integer(tirx_definition(stays), "predicate", TIRX_FLOAT_OLE);
  MlirValue lagging = tirx_select(&b, stays, previous, exact);
  mlirValueReplaceAllUsesOfWith(exact, lagging);
  mlirOperationSetOperand(tirx_definition(rise), 0, exact);
  mlirOperationSetOperand(tirx_definition(lagging), 2, exact);
}

static void rescale_lazily(tirx_run *run, MlirOperation maximum) {
  tirx_lag_proof proof = tirx_prove_lag(run, maximum);
  if (proof.obstacle.ptr)
    tirx_emit_remark(
        mlirOperationGetLocation(proof.obstacle),
        "a running maximum is kept exact, because a lag might change this op's result");
  if (!proof.rescalings.count)
    return;
  tirx_emit_remark(mlirOperationGetLocation(maximum),
                   "this maximum may lag by a factor of %d in the weights", 1 << MAX_LAG_BITS);
  TIRX_EACH (rescaling, proof.rescalings) {
    mlirOperationSetOperand(rescaling->op, 0, rescaling->matrix);
    mlirOperationSetOperand(rescaling->op, 1, rescaling->factors);
    tirx_set_flag(rescaling->op, TIRX_SKIP_ONES_ATTRIBUTE);
  }
  TIRX_EACH (step, proof.steps)
    let_lag(run, *step, MAX_LAG_BITS / proof.unit);
}

typedef struct {
  int budget;
  bool feeds_product;
} weight_uses;

static bool is_multiplied(tirx_arena *arena, MlirValue tile) {
  tirx_ops users = tirx_users(arena, tile);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "tile.mma") ||
        (tirx_is(*user, "tile.transpose") && is_multiplied(arena, tirx_result(*user, 0))))
      return true;
  return false;
}

// Whether a small relative error in `tile` only meets a rounding to 16 bits or fewer, or stays that
// small in a sum. Terms of either sign could cancel.
static bool hides_error(tirx_arena *arena, MlirValue tile, bool is_positive, weight_uses *uses) {
  tirx_ops users = tirx_users(arena, tile);
  TIRX_EACH (user, users) {
    if (--uses->budget < 0)
      return false;
    if (tirx_is(*user, "arith.truncf")) {
      uses->feeds_product |= is_multiplied(arena, tirx_result(*user, 0));
    } else if (tirx_is(*user, "arith.select") || tirx_is(*user, "arith.mulf")) {
      bool masks = tirx_is(*user, "arith.select") &&
                   (tirx_is_zero(tirx_operand(*user, 1)) || tirx_is_zero(tirx_operand(*user, 2)));
      if (!hides_error(arena, tirx_result(*user, 0), is_positive && masks, uses))
        return false;
    } else if (!is_positive || !tirx_is(*user, "tile.reduce") ||
               !tirx_text_is(*user, "kind", "add")) {
      return false;
    }
  }
  return true;
}

static void share_exponential(tirx_run *run, MlirOperation op) {
  if (!tirx_is(op, "math.exp") && !tirx_is(op, "math.exp2"))
    return;
  MlirType type = tirx_type(tirx_result(op, 0));
  if (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) != 2 ||
      !mlirShapedTypeHasStaticShape(type) || !mlirTypeIsAF32(tirx_element(type)))
    return;
  tirx_shape shape = tirx_shape_of(type);
  weight_uses uses = {MAX_WEIGHT_USES};
  if (tirx_shape_size(&shape) < MIN_POLYNOMIAL_ELEMENTS ||
      !hides_error(run->arena, tirx_result(op, 0), true, &uses) || !uses.feeds_product)
    return;
  tirx_set_flag(op, TIRX_POLYNOMIAL_ATTRIBUTE);
  tirx_emit_remark(mlirOperationGetLocation(op), "a polynomial computes a quarter of these");
}

static bool is_on(tirx_run *run, MlirOperation launch, const char *key, bool by_default) {
  int64_t choice = tirx_integer_choice(run, launch, key);
  return choice < 0 ? by_default : choice != 0;
}

static void approximate_module(tirx_run *run) {
  tirx_ops launches = tirx_collect(run->arena, run->module, "tile.launch");
  TIRX_EACH (launch, launches) {
    if (tirx_has_reached(*launch, TIRX_LAUNCH_DISTRIBUTED))
      continue;
    tirx_ops ops = tirx_collect(run->arena, *launch, NULL);
    if (is_on(run, *launch, "lazy-rescale", true))
      TIRX_EACH (op, ops)
        if (tirx_is_running_maximum(*op))
          rescale_lazily(run, *op);
    // With wgmma, threads run out of issue slots before the special-function unit is full.
    if (is_on(run, *launch, "polynomial-exp", run->target->mma == TIRX_MMA_TCGEN05))
      TIRX_EACH (op, ops)
        share_exponential(run, *op);
    tirx_rewrite_silu(run, *launch);
  }
}

static bool run_approximate(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, approximate_module);
}

const tirx_pass_def tirx_approximate_pass = {
    .name = "tirx-approximate",
    .summary = "Let running maxima lag, and spare the special-function unit",
    .description =
        "A running maximum whose shift provably cancels moves only when weights would pass 256. "
        "The products that rescale a matrix to it get `tile.skip_ones`. A large `exp` or `exp2` "
        "that is rounded for a product, and otherwise only summed, gets `tile.polynomial`. "
        "[attention.md](attention.md#two-rewrites) has the conditions and the error bounds. Beside "
        "a product, a SiLU that is rounded to 16 bits becomes a `tanh`.\n\n"
        "```mlir\n"
        "%next = arith.maximumf %peak, %largest\n"
        "// becomes\n"
        "%exact = arith.maximumf %peak, %largest\n"
        "%rise = arith.subf %exact, %peak\n"
        "%stays = arith.cmpf ole, %rise, %eight\n"
        "%next = arith.select %stays, %peak, %exact\n"
        "```",
    .options = {TIRX_ARCH_OPTION,
                {"lazy-rescale", TIRX_OPTION_INTEGER,
                 "1 lets maxima lag, and 0 does not. Default: 1.", -1},
                {"polynomial-exp", TIRX_OPTION_INTEGER,
                 "1 shares exponentials, and 0 does not. Default: 1 on sm_100a only.", -1}},
    .run = run_approximate,
};
