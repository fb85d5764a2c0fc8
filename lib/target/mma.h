// The kinds of product that each target's tensor cores have.
#ifndef TIRX_TARGET_MMA_H
#define TIRX_TARGET_MMA_H

#include "target/target.h"

// The scales of a row that share a word of tensor memory (9.7.16.10.7).
enum { TIRX_SCALE_GROUP = 4 };

typedef enum {
  TIRX_FORMAT_NONE,
  TIRX_FORMAT_F16,
  TIRX_FORMAT_BF16,
  TIRX_FORMAT_TF32,
  TIRX_FORMAT_E4M3,
  TIRX_FORMAT_E5M2,
  TIRX_FORMAT_S8,
  TIRX_FORMAT_E2M1, // Two in a byte.
  TIRX_FORMAT_UE8M0,
} tirx_format;

typedef struct {
  const char *name; // In PTX.
  int code;         // In tcgen05's instruction descriptor (9.7.16.4.2).
} tirx_format_facts;

tirx_format_facts tirx_format_facts_of(tirx_format format);

typedef struct {
  const char *name;       // tcgen05's `kind`.
  tirx_format formats[2]; // A and B each have one of these.
  bool is_integer;        // Sums in s32, and otherwise in f32.
  int column_unit;        // N is a multiple of this.
  bool transposes;        // Reads operands that are not K-major.
  int promotion_depth;    // Unless 0: its sums lose bits, and move to f32 after this much of K.
  tirx_format scale;      // Of block scales.
  int block;              // The elements along K that share a scale.
} tirx_mma_kind;

// NULL if the target has no such product.
const tirx_mma_kind *tirx_find_mma_kind(const tirx_target *target, tirx_format a, tirx_format b,
                                        tirx_format scale);

// The N of each instruction of a product that is promoted: its partial sums take registers too.
int64_t tirx_promoted_columns(const tirx_mma_kind *kind, int64_t columns, int warps);

#endif
