// 2^x on the FMA units, which takes work off the special-function unit.
//
// With n = floor(x), 2^x = 2^n * 2^(x - n). The first factor is n in an exponent field, and the
// second a cubic. Clamping x to [-127, 128] makes the first 0 or infinity at the ends.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

#include <math.h>

// One pair of registers in four. A polynomial takes about six instructions for the unit's one,
// which takes as long as eight.
enum { PAIR = 2, PERIOD = 8, EXPONENT_BIAS = 127, FRACTION_BITS = 23 };

// The least relative error on [0, 1], 8.56e-5, of any cubic that is exact at 0.
static const double cubic[] = {1, 0.6951168, 0.22764485, 0.077067174};

typedef struct {
  MlirValue at[PAIR];
} pair;

static pair both(tirx_builder *b, double number) {
  MlirValue value = tirx_number(b, mlirF32TypeGet(b->run->context), number);
  return (pair){{value, value}};
}

static MlirValue instruction(tirx_builder *b, const char *name, const char *type,
                             tirx_values inputs) {
  const char *text = tirx_arena_format(b->run->arena, "%s.%s $0, $1, $2%s;", name, type,
                                       inputs.count > PAIR ? ", $3" : "");
  return tirx_inline_ptx(b, (tirx_assembly){text, 1, tirx_type(inputs.items[0]), .inputs = inputs,
                                            .is_pure = true})
      .items[0];
}

static pair apply(tirx_builder *b, const char *name, intptr_t count, const pair *operands) {
  MlirValue inputs[3];
  pair result;
  if (b->run->target->has_float_pairs) {
    for (intptr_t i = 0; i < count; ++i)
      inputs[i] =
          tirx_bitcast(b, tirx_make_vector(b, PAIR, operands[i].at), tirx_integer_type(b, 64));
    MlirValue packed = instruction(b, name, "f32x2", (tirx_values){inputs, count});
    MlirType vector = tirx_vector_type(PAIR, tirx_type(operands[0].at[0]));
    tirx_split_vector(b, tirx_bitcast(b, packed, vector), PAIR, result.at);
    return result;
  }
  for (int half = 0; half < PAIR; ++half) {
    for (intptr_t i = 0; i < count; ++i)
      inputs[i] = operands[i].at[half];
    result.at[half] = instruction(b, name, "f32", (tirx_values){inputs, count});
  }
  return result;
}
#define APPLY(b, name, ...)                                                                        \
  apply(b, name, TIRX_COUNT(((pair[]){__VA_ARGS__})), (pair[]){__VA_ARGS__})

static pair power_of_two(tirx_builder *b, pair x) {
  pair least = both(b, -EXPONENT_BIAS), most = both(b, EXPONENT_BIAS + 1);
  for (int half = 0; half < PAIR; ++half) {
    x.at[half] = tirx_binary(b, "arith.maximumf", x.at[half], least.at[half]);
    x.at[half] = tirx_binary(b, "arith.minimumf", x.at[half], most.at[half]);
  }
  // A sum this large has no fraction, and the biased n in its lowest bits.
  pair rounder = both(b, ldexp(1.5, FRACTION_BITS) + EXPONENT_BIAS);
  pair rounded = APPLY(b, "add.rm.ftz", x, rounder);
  pair fraction = APPLY(b, "sub.rn.ftz", x, APPLY(b, "sub.rn.ftz", rounded, rounder));
  pair result = both(b, cubic[TIRX_COUNT(cubic) - 1]), power;
  for (intptr_t i = TIRX_COUNT(cubic) - 2; i >= 0; --i)
    result = APPLY(b, "fma.rz.ftz", result, fraction, both(b, cubic[i]));
  for (int half = 0; half < PAIR; ++half) {
    MlirValue bits = tirx_bitcast(b, rounded.at[half], tirx_integer_type(b, 32));
    bits = tirx_binary(b, "arith.shli", bits, tirx_i32(b, FRACTION_BITS));
    power.at[half] = tirx_bitcast(b, bits, tirx_type(x.at[half]));
  }
  // A product, unlike a sum of exponent fields, keeps a NaN.
  return APPLY(b, "mul.rz.ftz", result, power);
}

void tirx_lower_polynomial(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_lower_elementwise(k, b, op);
  tirx_values inputs = tirx_lowered(k, tirx_operand(op, 0));
  tirx_values results = tirx_lowered(k, tirx_result(op, 0));
  for (intptr_t r = PERIOD - PAIR; r + PAIR <= results.count; r += PERIOD) {
    pair x = {{inputs.items[r], inputs.items[r + 1]}};
    for (int half = 0; half < PAIR && tirx_is(op, "math.exp"); ++half)
      x.at[half] = tirx_binary(b, "arith.mulf", x.at[half], both(b, M_LOG2E).at[half]);
    x = power_of_two(b, x);
    for (int half = 0; half < PAIR; ++half) {
      mlirOperationDestroy(tirx_definition(results.items[r + half]));
      results.items[r + half] = x.at[half];
    }
  }
}
