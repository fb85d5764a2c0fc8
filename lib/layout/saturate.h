// Arithmetic on sizes and positions that sticks at INT64_MAX, since layouts come from input files.
#ifndef TIRX_LAYOUT_SATURATE_H
#define TIRX_LAYOUT_SATURATE_H

#include <stdint.h>

static inline int64_t saturating_add(int64_t left, int64_t right) {
  int64_t sum;
  return __builtin_add_overflow(left, right, &sum) ? INT64_MAX : sum;
}

static inline int64_t saturating_multiply(int64_t left, int64_t right) {
  int64_t product;
  return __builtin_mul_overflow(left, right, &product) ? INT64_MAX : product;
}

#endif
