// 2^x on the FMA units, which takes work off the special-function unit.
//
// With n = floor(x), 2^x = 2^n * 2^(x - n). The first factor is n in an exponent field, and the
// second a cubic. Clamping x to [-127, 128] makes the first 0 or infinity at the ends.
//
// Blackwell's f32x2 forms would save instructions, but their aligned pairs make a thread that holds
// a row of 128 spill.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

#include <math.h>

// The last two registers of every eight, which are rounded as a pair. More would make instruction
// issue the limit, since a polynomial takes ten.
enum { SHARE = 2, PERIOD = 8, EXPONENT_BIAS = 127, FRACTION_BITS = 23 };

// The least relative error on [0, 1], 8.56e-5, of any cubic that is exact at 0.
static const double cubic[] = {1, 0.6951168, 0.22764485, 0.077067174};

static MlirValue power_of_two(tirx_builder *b, MlirValue x) {
  MlirType f32 = tirx_type(x);
  x = tirx_binary(b, "arith.maximumf", x, tirx_number(b, f32, -EXPONENT_BIAS));
  x = tirx_binary(b, "arith.minimumf", x, tirx_number(b, f32, EXPONENT_BIAS + 1));
  // A sum this large has no fraction, and the biased n in its lowest bits.
  MlirValue rounder = tirx_number(b, f32, ldexp(1.5, FRACTION_BITS) + EXPONENT_BIAS);
  tirx_assembly add_downwards = {"add.rm.ftz.f32 $0, $1, $2;", 1, f32,
                                 .inputs = TIRX_LISTED(x, rounder), .is_pure = true};
  MlirValue rounded = tirx_inline_ptx(b, add_downwards).items[0];
  MlirValue fraction =
      tirx_binary(b, "arith.subf", x, tirx_binary(b, "arith.subf", rounded, rounder));
  MlirValue result = tirx_number(b, f32, cubic[TIRX_COUNT(cubic) - 1]);
  for (intptr_t i = TIRX_COUNT(cubic) - 2; i >= 0; --i)
    result = tirx_value(b, "math.fma", f32,
                        TIRX_VALUES(result, fraction, tirx_number(b, f32, cubic[i])));
  MlirValue bits = tirx_bitcast(b, rounded, tirx_integer_type(b, 32));
  bits = tirx_binary(b, "arith.shli", bits, tirx_i32(b, FRACTION_BITS));
  // A product, unlike a sum of exponent fields, keeps a NaN.
  return tirx_binary(b, "arith.mulf", result, tirx_bitcast(b, bits, f32));
}

void tirx_lower_polynomial(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_lower_elementwise(k, b, op);
  tirx_values inputs = tirx_lowered(k, tirx_operand(op, 0));
  tirx_values results = tirx_lowered(k, tirx_result(op, 0));
  for (intptr_t r = 0; r < results.count; ++r) {
    if (r % PERIOD < PERIOD - SHARE)
      continue;
    MlirOperation replaced = tirx_definition(results.items[r]);
    tirx_builder in_place = tirx_after(k->run, replaced);
    MlirValue x = inputs.items[r];
    if (tirx_is(op, "math.exp"))
      x = tirx_binary(&in_place, "arith.mulf", x, tirx_number(&in_place, tirx_type(x), M_LOG2E));
    results.items[r] = power_of_two(&in_place, x);
    mlirOperationDestroy(replaced);
  }
}
