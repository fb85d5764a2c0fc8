// Gives a layout to each buffer that was declared without one, and to the views of all buffers.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "analysis/products.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

// What a buffer's users ask of it. Its last `rank` dimensions are a slot, and the others a ring.
typedef struct {
  int rank;
  bool feeds_tensor_cores, is_moved_by_tma, is_addressed, has_narrow_user;
} demands;

static demands demands_on(tirx_run *run, MlirOperation launch, MlirValue buffer) {
  demands found = {0};
  tirx_shape whole = tirx_shape_of(tirx_type(buffer));
  tirx_ops accessors = tirx_accessors(run->arena, launch, buffer);
  TIRX_EACH (op, accessors) {
    bool is_mma = tirx_is(*op, "tile.mma");
    found.feeds_tensor_cores |=
        tirx_is(*op, "tile.mma_into") || (is_mma && tirx_suits_tensor_cores(run, *op, NULL));
    found.is_moved_by_tma |= tirx_is_access(*op) && !tirx_text_is(*op, "dispatch", "plain");
    found.is_addressed |= is_mma || tirx_is(*op, "tile.inline_ptx");
    for (intptr_t i = 0; i < tirx_operand_count(*op); ++i) {
      MlirValue part = tirx_operand(*op, i);
      if (!tirx_is_memref(part) || !tirx_same(tirx_root(part), buffer))
        continue;
      if ((is_mma || tirx_is(*op, "tile.mma_into")) && i > 2)
        tirx_fail(run, *op, "a buffer of scales must state its layout");
      tirx_shape shape = tirx_shape_of(tirx_type(part));
      found.rank = (int)tirx_max(found.rank, shape.rank);
      found.has_narrow_user |= shape.rank != 2 || shape.extents[0] % TIRX_SWIZZLE_ROWS ||
                               shape.extents[1] != whole.extents[whole.rank - 1];
    }
  }
  if (found.feeds_tensor_cores || tirx_space_of(buffer) == TIRX_SPACE_TENSOR)
    found.rank = 2;
  return found;
}

static void set_buffer_layout(MlirValue buffer, const tirx_layout *layout) {
  MlirType type = tirx_type(buffer);
  tirx_shape shape = tirx_shape_of(type);
  mlirValueSetType(buffer,
                   tirx_buffer_type(&shape, tirx_element(type), layout, tirx_memref_space(type)));
}

static void lay_out_alloc(tirx_run *run, MlirOperation launch, MlirOperation alloc) {
  MlirValue buffer = tirx_result(alloc, 0);
  demands asked = demands_on(run, launch, buffer);
  tirx_shape whole = tirx_shape_of(tirx_type(buffer)), part = {asked.rank};
  int64_t element_bytes = tirx_element_bytes(tirx_type(buffer));
  bool is_shared = tirx_space_of(buffer) == TIRX_SPACE_SHARED;
  if (!is_shared && (whole.rank < 2 || whole.extents[whole.rank - 2] % TIRX_TENSOR_LANES))
    tirx_fail(run, alloc, "a tensor-memory buffer must be matrices with a multiple of %d rows",
              TIRX_TENSOR_LANES);
  for (int d = 0; d < part.rank; ++d)
    part.extents[d] = whole.extents[whole.rank - part.rank + d];
  // A swizzle also spares whole tiles their bank conflicts, but code that computes addresses
  // itself expects rows.
  bool swizzles =
      asked.feeds_tensor_cores || (part.rank == 2 && !asked.has_narrow_user && !asked.is_addressed);
  tirx_layout slot = !is_shared ? tirx_tensor_memory_layout(&part)
                     : swizzles ? tirx_swizzled_layout(&part, element_bytes)
                                : tirx_row_major_layout(&part, 0);
  tirx_axis axis = is_shared ? TIRX_AXIS_MEMORY : TIRX_AXIS_TENSOR_COLUMN;
  int64_t pitch = tirx_layout_span(&slot, axis);
  if (is_shared && (swizzles || asked.is_moved_by_tma))
    pitch = tirx_round_up(pitch, tirx_shared_alignment(&slot) / element_bytes);
  tirx_layout layout = {.swizzle = slot.swizzle};
  tirx_layout_append(&layout, tirx_shape_size(&whole) / tirx_shape_size(&part), pitch, axis);
  for (int i = 0; i < slot.digit_count; ++i)
    tirx_layout_append(&layout, slot.digits[i].extent, slot.digits[i].stride, slot.digits[i].axis);
  set_buffer_layout(buffer, &layout);
}

static void lay_out_view(tirx_run *run, MlirOperation op) {
  MlirType source = tirx_type(tirx_operand(op, 0));
  tirx_layout layout = tirx_layout_of(source);
  tirx_shape shape = tirx_shape_of(source);
  int64_t permutation[TIRX_MAX_RANK];
  if (tirx_is(op, "tile.transpose"))
    tirx_transpose_permutation(op, permutation);
  if (tirx_is(op, "tile.view") ? !tirx_layout_of_view(op, &layout)
                               : !tirx_layout_transpose(&layout, &shape, permutation, &layout))
    tirx_fail(run, op, "this part of %s has no layout; give the buffer one that it divides",
              tirx_type_text(source).text);
  set_buffer_layout(tirx_result(op, 0), &layout);
}

void tirx_place_buffers(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    if (!tirx_result_count(*op) || !tirx_lacks_buffer_layout(tirx_result(*op, 0)))
      continue;
    if (tirx_is(*op, "tile.alloc") || tirx_is(*op, "tile.reuse"))
      lay_out_alloc(run, launch, *op);
    else
      lay_out_view(run, *op);
  }
}
