// Once layouts are known: what has to cross threads goes through shared memory.
#include "analysis/channels.h"
#include "analysis/distribution.h"
#include "dialects/layout/layout.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

// `spilled` maps tiles to their buffers, so that the slices of one tile need only one trip.
static MlirValue spill(tirx_builder *b, tirx_map *spilled, MlirValue tile) {
  MlirValue earlier = {tirx_map_get(spilled, tile.ptr)};
  if (earlier.ptr && tirx_defining_block(earlier).ptr == b->block.ptr)
    return earlier;
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  int64_t element_bytes = tirx_element_bytes(tirx_type(tile));
  // Rows that are a multiple of the banks' width would put a whole column in one bank.
  bool collides =
      shape.rank > 1 && shape.extents[shape.rank - 1] * element_bytes % TIRX_MAX_SWIZZLE_BYTES == 0;
  tirx_layout layout =
      tirx_row_major_layout(&shape, collides ? TIRX_VECTOR_BYTES / element_bytes : 0);
  MlirValue buffer = tirx_allocate(b, tirx_type(tile), &layout, TIRX_SPACE_SHARED, "exchange");
  tirx_op(b, "tile.write", TIRX_VALUES(tile, buffer));
  tirx_map_set(b->run->arena, spilled, tile.ptr, buffer.ptr);
  return buffer;
}

static void read_instead(tirx_builder *b, MlirOperation op, MlirValue buffer) {
  tirx_replace(op, tirx_value(b, "tile.read", tirx_type(tirx_result(op, 0)), 1, &buffer));
}

static void add_reduction_scratch(tirx_builder *b, MlirOperation reduce) {
  MlirValue tile = tirx_operand(reduce, 0);
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  tirx_layout layout = tirx_layout_of(tirx_type(tile));
  int axis = (int)tirx_integer(reduce, "axis", 0);
  shape.extents[axis] = tirx_partial_count(reduce, &layout);
  if (shape.extents[axis] == 1 || tirx_operand_count(reduce) > 1)
    return;
  layout = tirx_row_major_layout(&shape, 0);
  MlirValue scratch = tirx_allocate(b, tirx_tile_type(&shape, tirx_element(tirx_type(tile))),
                                    &layout, TIRX_SPACE_SHARED, "partials");
  mlirOperationSetOperands(reduce, TIRX_VALUES(tile, scratch));
}

// Every thread needs the scalar, and only the ones that hold the element have it.
static void extract_through_memory(tirx_builder *b, tirx_map *spilled, MlirOperation extract,
                                   int warps) {
  MlirValue tile = tirx_operand(extract, 0);
  tirx_shape shape = tirx_shape_of(tirx_type(tile)), one = {0};
  if (tirx_shape_size(&shape) == 1)
    return;
  tirx_values operands = tirx_operands(b->run->arena, extract, 0);
  operands.items[0] = spill(b, spilled, tile);
  MlirType element = tirx_element(tirx_type(tile));
  tirx_layout place = {0}, everywhere = tirx_coalesced_layout(&one, 1, warps);
  MlirValue view =
      tirx_value(b, "tile.view", tirx_buffer_type(&one, element, &place, TIRX_SPACE_SHARED),
                 operands.count, operands.items);
  MlirType type = tirx_with_layout(tirx_tile_type(&one, element), &everywhere);
  mlirOperationSetOperands(extract, TIRX_VALUES(tirx_value(b, "tile.read", type, 1, &view)));
}

// If each warp wrote whole rows, it can store them without waiting for the others.
static void choose_store_scope(tirx_placement *placement, MlirOperation alloc) {
  MlirValue buffer = tirx_result(alloc, 0);
  tirx_ops accessors = tirx_accessors(placement->run->arena, placement->launch, buffer),
           stores = {0};
  MlirType written = {0};
  // The author's own waits and hand-offs expect one store by the whole role.
  if (tirx_has(alloc, TIRX_MANUAL_ATTRIBUTE) || tirx_channel_of(placement->run->arena, buffer).ptr)
    return;
  bool is_private = true;
  TIRX_EACH (op, accessors) {
    if (tirx_is(*op, "tile.copy_out") && tirx_text_is(*op, "dispatch", "tma")) {
      TIRX_PUSH(placement->run->arena, &stores, *op);
    } else if (tirx_is(*op, "tile.write")) {
      MlirType type = tirx_type(tirx_operand(*op, 0));
      is_private &= !written.ptr || mlirTypeEqual(written, type);
      written = type;
    } else {
      return;
    }
    is_private &= tirx_same(tirx_operand(*op, 1), buffer);
  }
  if (!written.ptr || !is_private)
    return;
  tirx_shape shape = tirx_shape_of(written);
  tirx_layout threads = tirx_layout_of(written), memory = tirx_layout_of(tirx_type(buffer));
  int64_t rows = tirx_rows_per_warp(&threads, &shape);
  tirx_box box;
  if (shape.rank < 2 || rows < TIRX_SWIZZLE_ROWS ||
      !tirx_match_box(&memory, &shape, tirx_element_bytes(written), rows, &box) ||
      box.shape.extents[0] != rows)
    return;
  TIRX_EACH (store, stores) {
    if (tirx_has(*store, "scope"))
      continue;
    tirx_set_text(*store, "scope", "warp");
    tirx_set(*store, "threads", tirx_layout_attr_get(placement->run->context, &threads));
  }
}

static void place_exchange(tirx_placement *placement, tirx_map *spilled, MlirOperation op) {
  tirx_builder b = tirx_before(placement->run, op);
  if (tirx_is(op, "tile.reduce")) {
    add_reduction_scratch(&b, op);
  } else if (tirx_is(op, "tensor.extract")) {
    extract_through_memory(&b, spilled, op, tirx_warps_at(op));
  } else if (tirx_is(op, "tile.convert_layout") || tirx_is(op, "tile.slice")) {
    MlirValue tile = tirx_operand(op, 0);
    tirx_layout from = tirx_layout_of(tirx_type(tile));
    tirx_layout to = tirx_layout_of(tirx_type(tirx_result(op, 0)));
    if (tirx_is(op, "tile.convert_layout") && !tirx_same_threads(&from, &to))
      read_instead(&b, op, spill(&b, spilled, tile));
    else if (tirx_is(op, "tile.slice") && !tirx_layout_after(op, &from, &from))
      read_instead(&b, op, tirx_view_slice(&b, spill(&b, spilled, tile), op));
  }
}

void tirx_place_exchanges(tirx_placement *placement) {
  tirx_ops ops = tirx_collect(placement->run->arena, placement->launch, NULL);
  tirx_map spilled = {0};
  TIRX_EACH (op, ops)
    place_exchange(placement, &spilled, *op);
  tirx_ops allocs = tirx_collect(placement->run->arena, placement->launch, "tile.alloc");
  TIRX_EACH (alloc, allocs)
    choose_store_scope(placement, *alloc);
}
