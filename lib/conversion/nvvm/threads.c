// Which elements a thread holds, and which threads act.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

// Far past what fits in registers, but small tiles of odd shapes are replicated whole.
enum { MAX_THREAD_ELEMENTS = 4096 };

tirx_spread tirx_spread_from(tirx_kernel *k, MlirOperation op, const tirx_layout *layout,
                             const tirx_shape *shape) {
  tirx_spread spread = {.layout = *layout, .shape = *shape};
  if (!tirx_layout_is_distribution(layout) || !tirx_layout_group(layout, shape, &spread.grouping))
    tirx_fail(k->run, op, "this layout does not spread its tile over whole warps");
  int64_t warps = tirx_layout_span(layout, TIRX_AXIS_WARP);
  if (warps > k->team.warps)
    tirx_fail(k->run, op, "this layout needs %lld warps, and %d run the op", (long long)warps,
              k->team.warps);
  spread.count = tirx_layout_span(layout, TIRX_AXIS_REGISTER);
  if (spread.count > MAX_THREAD_ELEMENTS)
    tirx_fail(k->run, op,
              "each thread would hold %lld elements of this tile, and may hold %d; use a smaller "
              "tile, or extents with more factors of 2",
              (long long)spread.count, MAX_THREAD_ELEMENTS);
  spread.offsets = TIRX_NEW(k->run->arena, tirx_offset, spread.count);
  for (int i = 0; i < spread.grouping.count; ++i) {
    tirx_digit digit = spread.grouping.digits[i];
    for (intptr_t r = 0; r < spread.count && digit.axis == TIRX_AXIS_REGISTER; ++r)
      spread.offsets[r].at[spread.grouping.dimensions[i]] +=
          r / digit.stride % digit.extent * spread.grouping.weights[i];
  }
  return spread;
}

tirx_spread tirx_spread_of(tirx_kernel *k, MlirOperation op, MlirValue tile) {
  if (!tirx_has_layout(tirx_type(tile)))
    tirx_fail(k->run, op, "%s has no layout; run --tirx-place first",
              tirx_type_text(tirx_type(tile)).text);
  tirx_layout layout = tirx_layout_of(tirx_type(tile));
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  return tirx_spread_from(k, op, &layout, &shape);
}

intptr_t tirx_register_at(const tirx_spread *spread, tirx_offset offset) {
  const tirx_grouping *grouping = &spread->grouping;
  intptr_t index = 0;
  for (int i = 0; i < grouping->count; ++i)
    if (grouping->digits[i].axis == TIRX_AXIS_REGISTER)
      index += offset.at[grouping->dimensions[i]] / grouping->weights[i] %
               grouping->digits[i].extent * grouping->digits[i].stride;
  return index;
}

int64_t tirx_spread_run(const tirx_spread *spread, int64_t limit) {
  const tirx_grouping *grouping = &spread->grouping;
  int last = grouping->count - 1;
  // Runs are also consecutive registers, so that their values stand side by side.
  if (last < 0 || grouping->dimensions[last] != spread->shape.rank - 1 ||
      grouping->digits[last].axis != TIRX_AXIS_REGISTER || grouping->digits[last].stride != 1)
    return 1;
  return tirx_power_of_two_in(grouping->digits[last].extent, limit);
}

MlirValue tirx_digit_value(tirx_builder *b, tirx_digit digit, MlirValue index) {
  return tirx_rem_by(b, tirx_div_by(b, index, digit.stride), digit.extent);
}

void tirx_add_digits(tirx_builder *b, const tirx_spread *spread, tirx_axis axis, MlirValue index,
                     tirx_position *position) {
  const tirx_grouping *grouping = &spread->grouping;
  for (int i = 0; i < grouping->count; ++i) {
    if (grouping->digits[i].axis != axis)
      continue;
    MlirValue *coordinate = &position->at[grouping->dimensions[i]];
    MlirValue value = tirx_digit_value(b, grouping->digits[i], index);
    *coordinate = tirx_add(b, *coordinate, tirx_mul_by(b, value, grouping->weights[i]));
  }
}

tirx_position tirx_origin(tirx_builder *b, int rank) {
  tirx_position position = {0};
  for (int d = 0; d < rank; ++d)
    position.at[d] = tirx_i32(b, 0);
  return position;
}

tirx_position tirx_warp_position(tirx_kernel *k, tirx_builder *b, const tirx_spread *spread) {
  tirx_position position = tirx_origin(b, spread->shape.rank);
  tirx_add_digits(b, spread, TIRX_AXIS_WARP, k->team.warp, &position);
  return position;
}

tirx_position tirx_thread_position(tirx_kernel *k, tirx_builder *b, const tirx_spread *spread) {
  tirx_position position = tirx_warp_position(k, b, spread);
  tirx_add_digits(b, spread, TIRX_AXIS_LANE, k->lane, &position);
  return position;
}

tirx_position tirx_moved(tirx_builder *b, tirx_position position, int rank, tirx_offset offset) {
  for (int d = 0; d < rank; ++d)
    position.at[d] = tirx_add_by(b, position.at[d], offset.at[d]);
  return position;
}

MlirValue tirx_is_owner(tirx_kernel *k, tirx_builder *b, const tirx_layout *layout) {
  // Warps beyond the layout's repeat it.
  int64_t warps = tirx_layout_span(layout, TIRX_AXIS_WARP);
  MlirValue is_owner = warps < k->team.warps ? tirx_compare_to(b, TIRX_ULT, k->team.warp, warps)
                                             : tirx_bool(b, true);
  for (int i = 0; i < layout->replica_count; ++i) {
    tirx_digit replica = layout->replicas[i];
    if (replica.extent == 1)
      continue;
    MlirValue index = replica.axis == TIRX_AXIS_LANE ? k->lane : k->team.warp;
    is_owner =
        tirx_and(b, is_owner, tirx_compare_to(b, TIRX_EQ, tirx_digit_value(b, replica, index), 0));
  }
  return is_owner;
}

tirx_builder tirx_in_first_warp(tirx_kernel *k, tirx_builder *b) {
  return k->team.warps == 1 ? *b : tirx_when(b, tirx_compare_to(b, TIRX_EQ, k->team.warp, 0));
}

// ptxas knows that a branch on elect.sync has one thread, and needs no retry loop in it.
MlirValue tirx_is_elected(tirx_kernel *k, tirx_builder *b) {
  return k->team.is_solo ? tirx_bool(b, true)
                         : tirx_value(b, "nvvm.elect.sync", tirx_integer_type(b, 1), TIRX_NONE);
}

tirx_builder tirx_in_elected_lane(tirx_kernel *k, tirx_builder *b) {
  return tirx_when(b, tirx_is_elected(k, b));
}

tirx_builder tirx_in_leader(tirx_kernel *k, tirx_builder *b) {
  tirx_builder warp = tirx_in_first_warp(k, b);
  return tirx_in_elected_lane(k, &warp);
}

void tirx_sync_warp(tirx_kernel *k, tirx_builder *b) {
  if (k->team.is_solo)
    return;
  MlirValue all_lanes = tirx_i32(b, -1);
  tirx_op(b, "nvvm.bar.warp.sync", 1, &all_lanes);
}

void tirx_sync_team(tirx_kernel *k, tirx_builder *b) {
  if (k->team.warps == 1)
    tirx_sync_warp(k, b);
  else if (!k->team.barrier)
    tirx_op(b, "nvvm.barrier0", TIRX_NONE);
  else // nvvm.barrier does not parse back when printed with a location.
    tirx_inline_ptx(
        b, (tirx_assembly){tirx_arena_format(k->run->arena, "bar.sync %d, %d;", k->team.barrier,
                                             k->team.warps * TIRX_WARP_LANES)});
}
