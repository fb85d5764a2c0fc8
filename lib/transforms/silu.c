// The special-function unit limits the epilogue of a gated layer. A tanh takes it once for each
// element, and an exponential and a division twice.
#include "transforms/silu.h"

#include "analysis/narrowing.h"

// Fewer than the conversion allows, so that it takes tanh.approx after the ops that are added here.
enum { MAX_NARROWING_USES = 8 };

// The x of 1 + exp(-x), or null.
static MlirValue argument_of_divisor(MlirValue divisor) {
  MlirOperation sum = tirx_definition(divisor);
  for (int side = 0; side < 2 && tirx_is(sum, "arith.addf"); ++side) {
    MlirOperation power = tirx_definition(tirx_operand(sum, side));
    if (tirx_is(power, "math.exp") && tirx_float_constant(tirx_operand(sum, !side)) == 1 &&
        tirx_is(tirx_definition(tirx_operand(power, 0)), "arith.negf"))
      return tirx_operand(tirx_definition(tirx_operand(power, 0)), 0);
  }
  return (MlirValue){0};
}

// The x of x / (1 + exp(-x)) or of x * (1 / (1 + exp(-x))), or null.
static MlirValue argument_of_silu(MlirOperation op) {
  if (tirx_is(op, "arith.divf") &&
      tirx_same(argument_of_divisor(tirx_operand(op, 1)), tirx_operand(op, 0)))
    return tirx_operand(op, 0);
  for (int side = 0; side < 2 && tirx_is(op, "arith.mulf"); ++side) {
    MlirOperation sigmoid = tirx_definition(tirx_operand(op, !side));
    if (tirx_is(sigmoid, "arith.divf") && tirx_float_constant(tirx_operand(sigmoid, 0)) == 1 &&
        tirx_same(argument_of_divisor(tirx_operand(sigmoid, 1)), tirx_operand(op, side)))
      return tirx_operand(op, side);
  }
  return (MlirValue){0};
}

// In f32, since the sum cancels for a negative x.
static MlirValue build_silu(tirx_builder *b, MlirValue x) {
  MlirType own = tirx_type(x);
  tirx_shape shape = tirx_shape_of(own);
  MlirType wide =
      mlirRankedTensorTypeGet(shape.rank, shape.extents, mlirF32TypeGet(b->run->context),
                              mlirRankedTensorTypeGetEncoding(own));
  bool is_narrow = !mlirTypeEqual(own, wide);
  MlirValue half =
      tirx_binary(b, "arith.mulf", is_narrow ? tirx_value(b, "arith.extf", wide, 1, &x) : x,
                  tirx_number(b, wide, 0.5));
  MlirValue bent = tirx_binary(b, "arith.mulf", half, tirx_value(b, "math.tanh", wide, 1, &half));
  MlirValue silu = tirx_binary(b, "arith.addf", bent, half);
  return is_narrow ? tirx_value(b, "arith.truncf", own, 1, &silu) : silu;
}

void tirx_rewrite_silu(tirx_run *run, MlirOperation launch) {
  // Without products, memory sets the pace.
  if (!tirx_collect(run->arena, launch, "tile.mma").count)
    return;
  bool has_changed = false;
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    MlirValue x = argument_of_silu(*op);
    if (!x.ptr || !tirx_is_tile(x) || !tirx_ends_narrow(tirx_result(*op, 0), MAX_NARROWING_USES) ||
        tirx_element_bytes(tirx_type(x)) > (int64_t)sizeof(float))
      continue;
    tirx_emit_remark(mlirOperationGetLocation(*op), "this SiLU is computed by an approximate tanh");
    tirx_builder b = tirx_before(run, *op);
    tirx_replace(*op, build_silu(&b, x));
    has_changed = true;
  }
  if (has_changed)
    tirx_erase_dead(run->arena, launch);
}
