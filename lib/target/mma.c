#include "target/mma.h"

#include <stddef.h>

tirx_format_facts tirx_format_facts_of(tirx_format format) {
  static const tirx_format_facts facts[] = {
      [TIRX_FORMAT_F16] = {"f16", 0},   [TIRX_FORMAT_BF16] = {"bf16", 1},
      [TIRX_FORMAT_TF32] = {"tf32", 2}, [TIRX_FORMAT_E4M3] = {"e4m3", 0},
      [TIRX_FORMAT_E5M2] = {"e5m2", 1}, [TIRX_FORMAT_S8] = {"s8", 1},
      [TIRX_FORMAT_E2M1] = {"e2m1", 1}, [TIRX_FORMAT_UE8M0] = {"ue8m0", 1}};
  return facts[format];
}

// 9.7.15.2 and 9.7.15.5.2.
static const tirx_mma_kind wgmma_kinds[] = {
    {"f16", {TIRX_FORMAT_F16}, .column_unit = 8, .transposes = true},
    {"f16", {TIRX_FORMAT_BF16}, .column_unit = 8, .transposes = true},
    {"tf32", {TIRX_FORMAT_TF32}, .column_unit = 8},
    {"f8", {TIRX_FORMAT_E4M3, TIRX_FORMAT_E5M2}, .column_unit = 8, .promotion_depth = 128},
    {"i8", {TIRX_FORMAT_S8}, .is_integer = true, .column_unit = 16},
    {0},
};

// 9.7.16.2.1 and 9.7.16.10. Transposed tf32 would take a swizzle that no other instruction has.
static const tirx_mma_kind tcgen05_kinds[] = {
    {"f16", {TIRX_FORMAT_F16}, .column_unit = 16, .transposes = true},
    {"f16", {TIRX_FORMAT_BF16}, .column_unit = 16, .transposes = true},
    {"tf32", {TIRX_FORMAT_TF32}, .column_unit = 16},
    {"f8f6f4", {TIRX_FORMAT_E4M3, TIRX_FORMAT_E5M2}, .column_unit = 16, .transposes = true},
    {"i8", {TIRX_FORMAT_S8}, .is_integer = true, .column_unit = 16, .transposes = true},
    // Scales reach tensor memory 128 rows at a time.
    {"mxf8f6f4",
     {TIRX_FORMAT_E4M3, TIRX_FORMAT_E5M2},
     .column_unit = 128,
     .transposes = true,
     .scale = TIRX_FORMAT_UE8M0,
     .block = 32},
    {"mxf4", {TIRX_FORMAT_E2M1}, .column_unit = 128, .scale = TIRX_FORMAT_UE8M0, .block = 32},
    {"mxf4nvf4", {TIRX_FORMAT_E2M1}, .column_unit = 128, .scale = TIRX_FORMAT_E4M3, .block = 16},
    {0},
};

static bool takes(const tirx_mma_kind *kind, tirx_format format) {
  return format && (kind->formats[0] == format || kind->formats[1] == format);
}

const tirx_mma_kind *tirx_find_mma_kind(const tirx_target *target, tirx_format a, tirx_format b,
                                        tirx_format scale) {
  const tirx_mma_kind *kind = target->mma == TIRX_MMA_WGMMA ? wgmma_kinds : tcgen05_kinds;
  for (; kind->name; ++kind)
    if (takes(kind, a) && takes(kind, b) && kind->scale == scale)
      return kind;
  return NULL;
}

int64_t tirx_promoted_columns(const tirx_mma_kind *kind, int64_t columns, int warps) {
  int64_t part = TIRX_MMA_MAX_COLUMNS / (warps > 2 * TIRX_WARPGROUP_WARPS ? 4 : 2);
  while (part > kind->column_unit && columns % part)
    part -= kind->column_unit;
  return part;
}
