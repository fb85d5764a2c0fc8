#include "transforms/frontend/factors.h"

MlirType tirx_sum_operand_type(const tirx_sum *sum, int position) {
  MlirType own = tirx_type(sum->factors[position]), other = tirx_type(sum->factors[!position]);
  return tirx_element_bytes(other) > tirx_element_bytes(own) ? other : own;
}

const tirx_mma_kind *tirx_sum_mma_kind(const tirx_target *target, const tirx_sum *sum,
                                       bool allows_tf32) {
  tirx_format formats[2];
  for (int i = 0; i < 2; ++i) {
    MlirType type = tirx_sum_operand_type(sum, i);
    formats[i] = allows_tf32 && mlirTypeIsAF32(type) ? TIRX_FORMAT_TF32 : tirx_format_of(type);
  }
  return tirx_find_mma_kind(target, formats[0], formats[1], TIRX_FORMAT_NONE);
}

intptr_t tirx_factor_operand(const tirx_sum *sum, int position) {
  MlirValue factor = sum->factors[position];
  return mlirValueIsABlockArgument(factor) && tirx_is_defined_in(factor, sum->member->op)
             ? mlirBlockArgumentGetArgNumber(factor)
             : -1;
}

intptr_t tirx_factor_array(const tirx_kernel *kernel, const tirx_sum *sum, int position) {
  intptr_t number = tirx_factor_operand(sum, position);
  if (number < 0)
    return -1;
  MlirValue array = tirx_operand(sum->member->op, number);
  if (!tirx_rank(array) || tirx_is_uniform(array) || tirx_kernel_producer(kernel, array))
    return -1;
  for (int d = 0; d < tirx_rank(array); ++d)
    if (tirx_generic_loop_at(sum->member->op, number, d) == TIRX_NO_LOOP)
      return -1;
  return number;
}

bool tirx_copying_pays(int64_t uses, double multiply_adds) {
  enum { MIN_USES = 512, MIN_MULTIPLY_ADDS = 1 << 28 };
  return uses >= MIN_USES && multiply_adds >= MIN_MULTIPLY_ADDS;
}
