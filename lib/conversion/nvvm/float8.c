// 8-bit floats, which LLVM knows only as bytes. Every op on them is done in f32.
#include "conversion/nvvm/llvm.h"

#include "analysis/products.h"

enum { MANTISSA_BITS = 23, BYTE_MASK = 0xFF };

static MlirValue convert(tirx_builder *b, const char *name, MlirType type, MlirValue value) {
  return tirx_value(b, name, type, 1, &value);
}

static MlirValue instruction(tirx_builder *b, const char *text, MlirType type, tirx_values inputs) {
  return tirx_inline_ptx(b, (tirx_assembly){text, 1, type, .inputs = inputs, .is_pure = true})
      .items[0];
}

// The byte is an f32's exponent, but 0 stands for 2^-127 and 255 for NaN. Both set the next bit.
static MlirValue widen_exponent(tirx_builder *b, MlirValue value) {
  MlirValue byte = tirx_pack(b, 1, &value).items[0];
  MlirValue bits = tirx_mul_by(b, byte, INT64_C(1) << MANTISSA_BITS);
  MlirValue is_special = tirx_compare_to(b, TIRX_UGE, tirx_add_by(b, byte, -1), BYTE_MASK - 1);
  bits = tirx_select(b, is_special, tirx_add_by(b, bits, INT64_C(1) << (MANTISSA_BITS - 1)), bits);
  return tirx_bitcast(b, bits, mlirF32TypeGet(b->run->context));
}

static void widen_pair(tirx_builder *b, tirx_format format, intptr_t count, MlirValue *values) {
  MlirContext context = b->run->context;
  MlirValue bits = tirx_cast(b, tirx_pack(b, count, values).items[0], tirx_integer_type(b, 16));
  const char *text = tirx_arena_format(b->run->arena, "cvt.rn.f16x2.%sx2 $0, $1;",
                                       tirx_format_facts_of(format).name);
  MlirValue word = instruction(b, text, tirx_integer_type(b, 32), TIRX_LISTED(bits));
  tirx_unpack(b, &word, mlirF16TypeGet(context), count, values);
  for (intptr_t i = 0; i < count; ++i)
    values[i] = convert(b, "arith.extf", mlirF32TypeGet(context), values[i]);
}

void tirx_widen_float8(tirx_builder *b, intptr_t count, MlirValue *values) {
  tirx_format format = tirx_format_of(tirx_type(values[0]));
  for (intptr_t i = 0; i < count; ++i)
    if (format == TIRX_FORMAT_UE8M0)
      values[i] = widen_exponent(b, values[i]);
    else if (i % 2 == 0)
      widen_pair(b, format, tirx_min(count - i, 2), &values[i]);
}

// An f64 is cut short and its last bit set if anything was lost, so that it is not rounded twice.
static MlirValue as_f32(tirx_builder *b, MlirValue value) {
  MlirType f32 = mlirF32TypeGet(b->run->context), type = tirx_type(value);
  if (!mlirTypeIsAF64(type))
    return mlirTypeIsAF32(type) ? value : convert(b, "arith.extf", f32, value);
  MlirType i32 = tirx_integer_type(b, 32);
  MlirValue cut = instruction(b, "cvt.rz.f32.f64 $0, $1;", f32, TIRX_LISTED(value));
  MlirValue is_inexact =
      tirx_compare_floats(b, TIRX_FLOAT_ONE, convert(b, "arith.extf", type, cut), value);
  return tirx_bitcast(b, tirx_or(b, tirx_bitcast(b, cut, i32), tirx_cast(b, is_inexact, i32)), f32);
}

// cvt saturates. The code after the largest number is what an overflow gives in MLIR: NaN in
// e4m3, and infinity in e5m2.
static void narrow_pair(tirx_builder *b, tirx_format format, intptr_t count, MlirValue *values) {
  // The largest f32 that rounds to a finite number.
  double limit = format == TIRX_FORMAT_E4M3 ? 464 : 0x1.dffffep15;
  MlirType i16 = tirx_integer_type(b, 16), f32 = tirx_type(values[0]);
  const char *text = tirx_arena_format(b->run->arena, "cvt.rn.satfinite.%sx2.f32 $0, $1, $2;",
                                       tirx_format_facts_of(format).name);
  MlirValue bits = instruction(b, text, i16, TIRX_LISTED(values[count - 1], values[0]));
  for (intptr_t i = 0; i < count; ++i) {
    MlirValue size = convert(b, "math.absf", f32, values[i]);
    MlirValue overflows = tirx_compare_floats(b, TIRX_FLOAT_OGT, size, tirx_number(b, f32, limit));
    bits = tirx_select(b, overflows, tirx_add_by(b, bits, 1 << 8 * i), bits);
  }
  tirx_unpack(b, &bits, tirx_integer_type(b, 8), count, values);
}

static MlirValue exponent_of(tirx_builder *b, MlirValue value) {
  MlirValue bits = tirx_bitcast(b, value, tirx_integer_type(b, 32));
  return tirx_cast(b, tirx_div_by(b, bits, INT64_C(1) << MANTISSA_BITS), tirx_integer_type(b, 8));
}

void tirx_narrow_float8(tirx_builder *b, MlirType type, intptr_t count, MlirValue *values) {
  tirx_format format = tirx_format_of(type);
  for (intptr_t i = 0; i < count; ++i)
    values[i] = as_f32(b, values[i]);
  for (intptr_t i = 0; i < count; ++i) {
    if (format == TIRX_FORMAT_UE8M0)
      values[i] = exponent_of(b, values[i]);
    else if (i % 2 == 0)
      narrow_pair(b, format, tirx_min(count - i, 2), &values[i]);
    values[i] = convert(b, "arith.bitcast", type, values[i]);
  }
}
