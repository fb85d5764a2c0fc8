// Rows that are held across their sums take half of the registers. What the work after the sums
// loads, such as a scale and a bias, has to pass through the rest a chunk at a time.
#include "analysis/budget.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

// Of a thread. Loads that fill the free ones exactly still fit, as the first are used up before the
// last arrive. Chunks leave room for their addresses and predicates.
enum { FREE_REGISTERS = TIRX_SHARING_REGISTERS / 2, CHUNK_REGISTERS = FREE_REGISTERS / 2 };

static bool is_row_access(MlirOperation op, MlirType row) {
  if (!tirx_is(op, "tile.load") && !tirx_is(op, "tile.store"))
    return false;
  tirx_access access = tirx_access_of(op);
  return access.shape.rank == 1 && access.shape.extents[0] == mlirShapedTypeGetDimSize(row, 0);
}

// The registers that a thread's load of so many neighbours fills.
static int64_t registers_for(const tirx_access *access, int64_t elements) {
  int64_t piece = tirx_min(access->width, elements * access->element_bytes);
  int64_t registers = elements * access->element_bytes / tirx_min(piece, sizeof(int32_t));
  return access->width > access->alignment ? 2 * registers : registers;
}

static void cut_store(tirx_run *run, MlirOperation store) {
  MlirValue row = tirx_operand(store, 0);
  if (!is_row_access(store, tirx_type(row)) || tirx_has_layout(tirx_type(row)) ||
      tirx_has(store, "dispatch"))
    return;
  tirx_ops held = {0}, late = {0};
  int64_t vector = 1, room = FREE_REGISTERS;
  for (MlirOperation op = mlirBlockGetFirstOperation(mlirOperationGetBlock(store));
       op.ptr != tirx_next(store).ptr; op = tirx_next(op)) {
    for (; tirx_is(op, "tile.reduce") && late.count; --late.count)
      TIRX_PUSH(run->arena, &held, late.items[late.count - 1]);
    if (!is_row_access(op, tirx_type(row)))
      continue;
    tirx_access access = tirx_access_of(op);
    vector = tirx_max(vector, access.width / access.element_bytes);
    if (access.width > access.alignment)
      room = CHUNK_REGISTERS;
    if (!access.writes)
      TIRX_PUSH(run->arena, &late, op);
  }
  int64_t registers = 0, warps = tirx_warps_at(store), unit = warps * TIRX_WARP_LANES * vector;
  TIRX_EACH (load, late) {
    tirx_access access = tirx_access_of(*load);
    registers += registers_for(&access, vector);
  }
  tirx_shape shape = tirx_shape_of(tirx_type(row));
  int64_t units = shape.extents[0] / unit;
  int64_t count = tirx_min(tirx_divide_up(units * registers, CHUNK_REGISTERS), units);
  if (units * registers <= room || count < 2 || shape.extents[0] % unit)
    return;

  // With a layout they are sliced, and not loaded again.
  tirx_layout layout = tirx_coalesced_layout(&shape, vector, (int)warps);
  TIRX_EACH (load, held)
    if (!tirx_has_layout(tirx_type(tirx_result(*load, 0))))
      mlirValueSetType(tirx_result(*load, 0),
                       tirx_with_layout(tirx_type(tirx_result(*load, 0)), &layout));
  tirx_map private = tirx_place_private_ops(run, store);
  tirx_builder b = tirx_before(run, store);
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = units * i / count * unit, width = units * (i + 1) / count * unit - offset;
    MlirValue chunk = tirx_place_chunk(&b, (MlirOperation){0}, &private, row, 0, offset, width);
    MlirOperation part = tirx_clone(&b, store, NULL);
    mlirOperationSetOperand(part, 0, chunk);
    tirx_place_shift_access(&b, part, 0, offset);
  }
  mlirOperationDestroy(store);
}

void tirx_place_held_rows(tirx_placement *placement) {
  if (tirx_sharing_ctas(placement->run, placement->launch) == 1)
    return;
  tirx_ops stores = tirx_collect(placement->run->arena, placement->launch, "tile.store");
  TIRX_EACH (store, stores)
    cut_store(placement->run, *store);
  tirx_erase_dead(placement->run->arena, placement->launch);
}
