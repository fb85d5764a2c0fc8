// A row of dynamic length gets variants of its kernel that hold it, each up to some length. The
// host takes the first that is long enough, and otherwise the one that loops.
#include "analysis/access.h"
#include "transforms/frontend/rows.h"

enum {
  SHORT_ROW = 1024,        // Up to here, rows may have any length and alignment.
  LONG_ROW_UNIT = 8,       // Longer ones are held if they move in whole vectors.
  ONE_CTA_ROW = 16384,     // A cluster must be fuller than a CTA to keep up with memory.
  MAX_COPIED_WEIGHT = 512, // Longer bodies would take too long to compile so many times.
};

// The row's axis, if it has only one and that is dynamic and tiled.
static int dynamic_row_axis(const tirx_kernel *kernel) {
  int row = tirx_kernel_reduced_axis(kernel);
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction &&
        (axis == row ? !mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent)
                     : kernel->axes[axis].extent != 1))
      return TIRX_NO_AXIS;
  return row;
}

// The kernel with the tiles of a static row of that length. False if they do not cover it.
static bool tile_for_length(const tirx_target *target, const tirx_kernel *kernel, int row,
                            int64_t length, tirx_kernel *out_kernel) {
  *out_kernel = *kernel;
  out_kernel->tiled_count = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    out_kernel->axes[axis].tile = 1;
  tirx_kernel_axis *along = &out_kernel->axes[row];
  along->extent = length;
  tirx_kernel_choose_vector_tiles(target, out_kernel);
  along->extent = kernel->axes[row].extent;
  return along->tile * along->ctas >= length;
}

// Whether the accesses are as aligned as can be expected, which they then state. That spares the
// variant a twin for other arguments, which go on to the one that loops.
static MlirValue insist_on_alignment(tirx_builder *host, MlirOperation launch) {
  MlirValue holds = tirx_bool(host, true);
  tirx_ops ops = tirx_collect(host->run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    if (!tirx_is_access(*op))
      continue;
    tirx_access access = tirx_access_of(*op);
    int64_t bytes = tirx_access_expected_alignment(&access);
    if (bytes <= access.element_bytes)
      continue;
    holds = tirx_and(host, holds, tirx_test_alignment(host, access.global, bytes));
    tirx_set_integer(*op, "align", bytes);
  }
  return holds;
}

// Moves `host` on to where the rows go that this variant does not take.
static void build_held_variant(tirx_builder *host, tirx_kernel *kernel, const MlirValue *sizes,
                               int row, int64_t length) {
  MlirValue suits = tirx_compare_to(host, TIRX_SLE, sizes[row], length);
  MlirOperation choice = tirx_if(host, suits, TIRX_NONE, true);
  tirx_builder then = tirx_at_end(host, tirx_body(choice, 0)),
               test = tirx_before(host->run, choice);
  kernel->axes[row].unit = length > SHORT_ROW ? LONG_ROW_UNIT : 1;
  MlirOperation launch = tirx_rows_build_launch(&then, kernel, sizes, true);
  if (length > SHORT_ROW) {
    MlirValue rest = tirx_rem_by(&test, sizes[row], LONG_ROW_UNIT);
    suits = tirx_and(&test, suits, tirx_compare_to(&test, TIRX_EQ, rest, 0));
    mlirOperationSetOperand(choice, 0, tirx_and(&test, suits, insist_on_alignment(&test, launch)));
  }
  *host = tirx_at_end(host, tirx_body(choice, 1));
}

// Powers of two, and for clusters the lengths halfway between them too.
static int64_t next_length(int64_t length) {
  if (length < ONE_CTA_ROW)
    return 2 * length;
  return length + tirx_covering_power_of_two(length + 1, 2 * length) / 4;
}

void tirx_rows_build(tirx_builder *host, const tirx_kernel *kernel, const MlirValue *sizes) {
  int row = dynamic_row_axis(kernel);
  int64_t weight = 0;
  TIRX_EACH (member, kernel->members)
    weight += tirx_generic_weight(member->op);
  tirx_builder b = *host;
  tirx_kernel held;
  bool has_variants = row != TIRX_NO_AXIS && kernel->axes[row].tile > SHORT_ROW;
  for (int64_t length = SHORT_ROW;
       has_variants && tile_for_length(host->run->target, kernel, row, length, &held);
       length = next_length(length)) {
    build_held_variant(&b, &held, sizes, row, length);
    has_variants =
        tirx_rows_store_any(kernel, true) && weight <= MAX_COPIED_WEIGHT && !kernel->request.warps;
  }
  tirx_rows_build_launch(&b, kernel, sizes, false);
}
