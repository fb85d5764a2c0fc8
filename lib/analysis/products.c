#include "analysis/products.h"

#include "bridge/dialect.h"

tirx_format tirx_format_of(MlirType type) {
  static const struct {
    bool (*accepts)(MlirType type);
    tirx_format format;
  } floats[] = {{mlirTypeIsAF16, TIRX_FORMAT_F16},
                {mlirTypeIsABF16, TIRX_FORMAT_BF16},
                {mlirTypeIsAFloat8E4M3FN, TIRX_FORMAT_E4M3},
                {mlirTypeIsAFloat8E5M2, TIRX_FORMAT_E5M2},
                {mlirTypeIsAFloat8E8M0FNU, TIRX_FORMAT_UE8M0}};
  type = tirx_element(type);
  for (intptr_t i = 0; i < TIRX_COUNT(floats); ++i)
    if (floats[i].accepts(type))
      return floats[i].format;
  return mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 8 ? TIRX_FORMAT_S8
                                                                        : TIRX_FORMAT_NONE;
}

tirx_format tirx_operand_format(MlirOperation mma, intptr_t position) {
  if (tirx_text_is(mma, "format", "tf32"))
    return TIRX_FORMAT_TF32;
  if (tirx_text_is(mma, "format", "e2m1"))
    return TIRX_FORMAT_E2M1;
  return tirx_format_of(tirx_type(tirx_operand(mma, position)));
}

MlirValue tirx_scales_of(MlirOperation mma, intptr_t position) {
  tirx_range scales = tirx_op_operand_group(mma, "scales");
  return scales.count > 1 ? tirx_operand(mma, scales.start + position) : (MlirValue){0};
}

MlirValue tirx_factors_of(MlirOperation mma) {
  tirx_range scales = tirx_op_operand_group(mma, "scales");
  return scales.count == 1 ? tirx_operand(mma, scales.start) : (MlirValue){0};
}

tirx_shape tirx_scale_staging_shape(MlirOperation mma) {
  tirx_shape left = tirx_shape_of(tirx_type(tirx_scales_of(mma, 0)));
  tirx_shape right = tirx_shape_of(tirx_type(tirx_scales_of(mma, 1)));
  int64_t words = (tirx_shape_size(&left) + tirx_shape_size(&right)) / TIRX_SCALE_GROUP;
  return (tirx_shape){2, {TIRX_TENSOR_LANES, words / TIRX_WARP_LANES}};
}

const tirx_mma_kind *tirx_mma_kind_of(const tirx_target *target, MlirOperation mma) {
  MlirValue scales = tirx_scales_of(mma, 0);
  return tirx_find_mma_kind(target, tirx_operand_format(mma, 0), tirx_operand_format(mma, 1),
                            scales.ptr ? tirx_format_of(tirx_type(scales)) : TIRX_FORMAT_NONE);
}

int64_t tirx_instruction_depth(MlirOperation mma) {
  return TIRX_MMA_DEPTH_BYTES / tirx_element_bytes(tirx_type(tirx_operand(mma, 0)));
}

bool tirx_is_promoted(const tirx_target *target, MlirOperation mma) {
  const tirx_mma_kind *kind = tirx_mma_kind_of(target, mma);
  if (!kind || !kind->promotion_depth)
    return false;
  if (tirx_has(mma, "promoted") || tirx_has(mma, "async"))
    return tirx_has(mma, "promoted");
  return !tirx_is_zero(tirx_operand(mma, 2)) ||
         tirx_shape_of(tirx_type(tirx_operand(mma, 0))).extents[1] > kind->promotion_depth;
}

bool tirx_holds_product(tirx_arena *arena, MlirOperation op) {
  return tirx_is(op, "tile.mma_into") || tirx_collect(arena, op, "tile.mma_into").count;
}

bool tirx_issues_many_products(tirx_arena *arena, MlirOperation role) {
  enum { FEW = 2 };
  return tirx_collect(arena, role, "tile.mma_into").count > FEW;
}

tirx_values tirx_elementwise_sources(tirx_arena *arena, MlirValue tile) {
  tirx_values pending = {0}, sources = {0};
  tirx_map seen = {0};
  for (TIRX_PUSH(arena, &pending, tile); pending.count;) {
    tile = pending.items[--pending.count];
    if (!tirx_is_tile(tile) || tirx_map_get(&seen, tile.ptr))
      continue;
    tirx_map_set(arena, &seen, tile.ptr, tile.ptr);
    MlirOperation op = tirx_definition(tile);
    if (op.ptr && tirx_op_is_elementwise(op))
      for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
        TIRX_PUSH(arena, &pending, tirx_operand(op, i));
    else
      TIRX_PUSH(arena, &sources, tile);
  }
  return sources;
}

bool tirx_follows_product(tirx_arena *arena, MlirOperation mma) {
  tirx_values sources = tirx_elementwise_sources(arena, tirx_operand(mma, 0));
  TIRX_EACH (source, sources)
    if (tirx_is(tirx_definition(*source), "tile.mma") &&
        tirx_defining_block(*source).ptr == mlirOperationGetBlock(mma).ptr)
      return true;
  return false;
}

static const char *tensor_core_obstacle(tirx_run *run, MlirOperation mma) {
  const tirx_target *target = run->target;
  const tirx_mma_kind *kind = tirx_mma_kind_of(target, mma);
  MlirType left = tirx_type(tirx_operand(mma, 0)), sums = tirx_type(tirx_operand(mma, 2));
  tirx_shape a = tirx_shape_of(left);
  int64_t columns = tirx_shape_of(sums).extents[1], depth = tirx_instruction_depth(mma);
  if (tirx_text_is(mma, "dispatch", "plain"))
    return "its dispatch is plain";
  if (tirx_text_is(mma, "dispatch", target->mma == TIRX_MMA_WGMMA ? "tcgen05" : "wgmma"))
    return tirx_arena_format(run->arena, "%s has no %s", target->name, tirx_text(mma, "dispatch"));
  MlirValue scales = tirx_scales_of(mma, 0);
  if (!kind && scales.ptr)
    return tirx_arena_format(run->arena, "%s has no block scaling", target->name);
  if (scales.ptr && tirx_shape_of(tirx_type(scales)).extents[1] % TIRX_SCALE_GROUP)
    return "each row needs a multiple of 4 scales";
  if (!kind && mlirTypeIsAF32(tirx_element(left)))
    return "its operands are f32, and tf32 was not asked for";
  if (!kind)
    return "its operands are not f16, bf16, f8E4M3FN, f8E5M2 or i8";
  if (kind->is_integer && tirx_element_bytes(sums) != (int64_t)sizeof(int32_t))
    return "its accumulator is not i32";
  if (tirx_element_bytes(sums) > (int64_t)sizeof(float))
    return "its accumulator is wider than f32";
  bool takes_widest = columns > TIRX_MMA_MAX_COLUMNS && !tirx_is_promoted(target, mma);
  if (a.extents[0] % target->mma_rows || a.extents[1] % depth ||
      columns % (takes_widest ? TIRX_MMA_MAX_COLUMNS : kind->column_unit))
    return tirx_arena_format(
        run->arena, "%s needs M, N and K in multiples of %d, %d (%d for a larger N) and %d",
        target->name, target->mma_rows, kind->column_unit, TIRX_MMA_MAX_COLUMNS, (int)depth);
  return NULL;
}

bool tirx_suits_tensor_cores(tirx_run *run, MlirOperation mma, const char **out_reason) {
  const char *reason = tensor_core_obstacle(run, mma);
  if (out_reason)
    *out_reason = reason;
  return !reason;
}

MlirValue tirx_before_transposes(MlirValue value) {
  while (tirx_is(tirx_definition(value), "tile.transpose"))
    value = tirx_operand(tirx_definition(value), 0);
  return value;
}

MlirOperation tirx_load_of(MlirValue tile) {
  MlirOperation source = tirx_definition(tirx_before_transposes(tile));
  return tirx_is(source, "tile.load") ? source : (MlirOperation){0};
}
