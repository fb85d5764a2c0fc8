// Loads and stores. A tile.load is a gather of one window, and a tile.store a scatter of one.

#include "evaluate/evaluator.h"

typedef struct {
  const tirx_datum *memory, *tile;
  const tirx_datum *indices[TIRX_DATUM_MAX_RANK];
  int outer_rank; // the tile's dimensions that come before a window's
  int64_t window_count;
  int64_t extents[TIRX_DATUM_MAX_RANK]; // of a window, along each axis of the memory
  int64_t strides[TIRX_DATUM_MAX_RANK]; // in the tile, likewise
} access;

static access access_of(tirx_evaluator *e, MlirOperation op, bool is_store) {
  access a = {tirx_input(e, op, is_store), is_store ? tirx_input(e, op, 0) : tirx_output(e, op),
              .window_count = 1};
  for (int axis = 0; axis < a.memory->rank; ++axis) {
    a.indices[axis] = tirx_input(e, op, is_store + 1 + axis);
    a.extents[axis] = 1;
    a.outer_rank = (int)tirx_max(a.outer_rank, a.indices[axis]->rank);
    a.window_count = tirx_max(a.window_count, a.indices[axis]->count);
  }
  int window_rank = a.tile->rank - a.outer_rank;
  for (int d = 0; d < window_rank; ++d) {
    int axis = tirx_spanned_axis(op, d, window_rank, a.memory->rank);
    a.extents[axis] = a.tile->sizes[a.outer_rank + d];
    a.strides[axis] = a.tile->strides[a.outer_rank + d];
  }
  return a;
}

// Copies the part of a window that is in bounds.
static void move_window(const access *a, int64_t window, bool is_store) {
  const tirx_datum *memory = a->memory;
  int64_t sizes[TIRX_DATUM_MAX_RANK];
  int64_t in_memory = memory->offset, in_tile = window * (a->tile->count / a->window_count);
  for (int axis = 0; axis < memory->rank; ++axis) {
    int64_t start = a->indices[axis]->cells[a->indices[axis]->rank ? window : 0].integer;
    if (start >= memory->sizes[axis] || start <= -a->extents[axis] || !memory->sizes[axis])
      return;
    int64_t first = tirx_max(start, 0);
    sizes[axis] = tirx_min(start + a->extents[axis], memory->sizes[axis]) - first;
    in_memory += first * memory->strides[axis];
    in_tile += (first - start) * a->strides[axis];
  }
  tirx_cell *global = memory->cells + in_memory, *local = a->tile->cells + in_tile;
  if (is_store)
    tirx_copy_cells(memory->rank, sizes, global, memory->strides, local, a->strides);
  else
    tirx_copy_cells(memory->rank, sizes, local, a->strides, global, memory->strides);
}

static void move_windows(tirx_evaluator *e, MlirOperation op, bool is_store) {
  access a = access_of(e, op, is_store);
  for (int64_t window = 0; window < a.window_count; ++window)
    move_window(&a, window, is_store);
}

static void load_tile(tirx_evaluator *e, MlirOperation op) {
  tirx_datum *tile = tirx_output(e, op);
  MlirAttribute pad = tirx_attr(op, "pad");
  tirx_datum_fill(tile, pad.ptr ? tirx_cell_of(pad, tile) : (tirx_cell){0});
  move_windows(e, op, false);
}

static void store_tile(tirx_evaluator *e, MlirOperation op) { move_windows(e, op, true); }

// The element that the operands from `first` on name.
static tirx_cell *element_at(tirx_evaluator *e, MlirOperation op, intptr_t first) {
  const tirx_datum *memory = tirx_input(e, op, first);
  int64_t offset = memory->offset;
  for (int axis = 0; axis < memory->rank; ++axis) {
    int64_t index = tirx_input_integer(e, op, first + 1 + axis);
    if (index < 0 || index >= memory->sizes[axis])
      tirx_fail(e->run, op, "index %lld is out of bounds: dimension %d has size %lld",
                (long long)index, axis, (long long)memory->sizes[axis]);
    offset += index * memory->strides[axis];
  }
  return memory->cells + offset;
}

static void load_scalar(tirx_evaluator *e, MlirOperation op) {
  *tirx_output(e, op)->cells = *element_at(e, op, 0);
}

static void store_scalar(tirx_evaluator *e, MlirOperation op) {
  *element_at(e, op, 1) = *tirx_input(e, op, 0)->cells;
}

const tirx_rule tirx_access_rules[] = {
    {"memref.load", load_scalar},    {"memref.store", store_scalar},
    {"tensor.extract", load_scalar}, {"tile.gather", load_tile},
    {"tile.load", load_tile},        {"tile.scatter", store_tile},
    {"tile.store", store_tile},      {0},
};
