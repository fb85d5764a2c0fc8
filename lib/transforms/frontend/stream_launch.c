// The host's side of a stream: its sizes, tiles, buffers and launches.
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/kernel_body.h"
#include "transforms/frontend/stream_body.h"

enum {
  KEY_BLOCK = 128,
  FMA_TILE = 64,
  NARROWEST_TILE = 16,
  LINE_COLUMNS = 64, // Wider tiles are whole swizzle atoms.
  WIDEST_HEAD = 128, // That leaves registers and shared memory for whole blocks.
  MIN_PART_BLOCKS = 4,
  MAX_KEY_PARTS = 128,
};

typedef struct {
  tirx_builder *host;
  const tirx_stream *stream;
  tirx_kernel kernel;
  MlirValue sizes[TIRX_MAX_LOOPS];
  MlirValue *buffers; // Of the stream's results.
  int64_t warpgroups; // Or 0, to leave them to placement.
} launcher;

// Of the dimension that an index covers.
static MlirValue covered_size(const launcher *l, const tirx_formula *index) {
  int axis = tirx_formula_outer_axis(index);
  return axis == TIRX_NO_AXIS ? tirx_index(l->host, 1)
                              : tirx_mul_by(l->host, l->sizes[axis], index->strides[axis]);
}

static void find_sizes(launcher *l) {
  const tirx_stream *s = l->stream;
  tirx_arena *arena = l->host->run->arena;
  const char *names[TIRX_MAX_LOOPS] = {0};
  for (int axis = 0, d = 0; axis < s->pool.axis_count; ++axis) {
    const tirx_formula *element = tirx_stream_measure(s, axis, &d);
    l->sizes[axis] = !mlirShapedTypeIsDynamicSize(s->pool.extents[axis])
                         ? tirx_index(l->host, s->pool.extents[axis])
                         : tirx_div_by(l->host, tirx_array_size(l->host, element->source, d),
                                       element->operands[d]->strides[axis]);
    names[axis] = element ? tirx_describe_size(arena, element->source, d) : "its loop's extent";
  }
  TIRX_EACH (formula, s->pool.all)
    for (int d = 0; (*formula)->kind == TIRX_FORMULA_ELEMENT && d < (*formula)->count; ++d) {
      MlirValue array = (*formula)->source;
      if ((*formula)->operands[d]->kind != TIRX_FORMULA_INDEX)
        continue;
      int axis = tirx_formula_outer_axis((*formula)->operands[d]);
      tirx_assert_size(l->host, array, d, covered_size(l, (*formula)->operands[d]),
                       axis == TIRX_NO_AXIS ? "1" : names[axis]);
    }
}

static int64_t head_tile(int64_t extent) {
  return extent > LINE_COLUMNS
             ? tirx_round_up(extent, LINE_COLUMNS)
             : tirx_max(tirx_covering_power_of_two(extent, LINE_COLUMNS), NARROWEST_TILE);
}

// Only few rows are split: many have tiles enough, and their partial sums would be large.
static int64_t choose_parts(const tirx_target *target, const launcher *l) {
  const tirx_kernel *kernel = &l->kernel;
  const tirx_kernel_axis *rows = &kernel->axes[l->stream->row],
                         *keys = &kernel->axes[TIRX_KEY_AXIS];
  if (l->warpgroups || tirx_extent_or(rows, INT64_MAX) > rows->tile)
    return 1;
  int64_t parts = target->sm_count;
  for (int axis = TIRX_FIRST_PARALLEL_AXIS; axis < kernel->axis_count; ++axis)
    if (axis != l->stream->row && axis != l->stream->column)
      parts /= tirx_extent_or(&kernel->axes[axis], TIRX_LIKELY_BATCH);
  int64_t blocks = (tirx_extent_or(keys, TIRX_LIKELY_KEYS) - 1) / tirx_max(keys->tile, 1) + 1;
  parts = tirx_max(tirx_min(tirx_min(parts, MAX_KEY_PARTS), blocks / MIN_PART_BLOCKS), 1);
  int64_t part_blocks = (blocks - 1) / parts + 1;
  return (blocks - 1) / part_blocks + 1;
}

static void choose_tiles(launcher *l, const tirx_tile_request *request) {
  const tirx_stream *s = l->stream;
  const tirx_target *target = l->host->run->target;
  tirx_kernel *kernel = &l->kernel;
  *kernel = (tirx_kernel){.axis_count = s->pool.axis_count,
                          .tiled_count = 3,
                          .tiled = {s->row, TIRX_KEY_AXIS, TIRX_DEPTH_AXIS}};
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    kernel->axes[axis] = (tirx_kernel_axis){.extent = s->pool.extents[axis],
                                            .is_reduction = axis < TIRX_FIRST_PARALLEL_AXIS,
                                            .tile = 1,
                                            .ctas = 1};
  tirx_kernel_axis *rows = &kernel->axes[s->row], *keys = &kernel->axes[TIRX_KEY_AXIS];
  tirx_kernel_axis *depth = &kernel->axes[TIRX_DEPTH_AXIS], *columns = &kernel->axes[s->column];
  if (s->group != TIRX_NO_AXIS) {
    rows->extent *= kernel->axes[s->group].extent;
    kernel->axes[s->group].extent = 1;
    l->sizes[s->row] = tirx_index(l->host, rows->extent);
  }
  depth->tile = head_tile(depth->extent);
  columns->tile = head_tile(columns->extent);
  bool is_half = tirx_is_half(s->value->type) && tirx_is_half(s->key->type) &&
                 mlirTypeEqual(s->query->type, s->key->type);
  int64_t most_rows = is_half ? TIRX_STREAM_ROWS : FMA_TILE, block = is_half ? KEY_BLOCK : FMA_TILE;
  bool is_wide = tirx_max(depth->tile, columns->tile) > WIDEST_HEAD;
  bool uses_tensor_cores = is_half || (request->allows_tf32 && !is_wide);
  if (is_wide)
    block /= 2;
  rows->tile = tirx_max(tirx_covering_power_of_two(tirx_extent_or(rows, most_rows), most_rows),
                        uses_tensor_cores ? target->mma_rows : NARROWEST_TILE);
  keys->tile =
      tirx_max(tirx_covering_power_of_two(tirx_extent_or(keys, block), block), NARROWEST_TILE);
  if (is_half && !request->consumers && !request->m && request->parts <= 1)
    l->warpgroups = tirx_choose_stream_warpgroups(target, s, kernel);
  if (request->consumers)
    rows->tile = tirx_round_up(rows->tile, target->mma_rows * request->consumers);
  if (request->m) {
    rows->tile = request->m * tirx_max(request->consumers, 1);
    keys->tile = request->n;
  }
  kernel->parts = request->parts > 0 ? request->parts : choose_parts(target, l);
}

// Creates a launch, whose tiles have all the columns.
static MlirOperation enter_launch(launcher *l, tirx_formula_code *out_code, MlirValue *out_part) {
  *out_code =
      (tirx_formula_code){.nest = {.kernel = &l->kernel, .sizes = l->sizes}, .stream = l->stream};
  MlirOperation launch = tirx_nest_launch(l->host, &out_code->nest, out_part);
  out_code->nest.origins[l->stream->column] = tirx_index(&out_code->nest.b, 0);
  return launch;
}

static void store_results(launcher *l, tirx_formula_code *code, tirx_stream_state state,
                          MlirValue key_count) {
  tirx_stream_finish(code, state, key_count);
  for (intptr_t i = 0; i < l->stream->results.count; ++i)
    tirx_formula_store(code, &l->stream->results.items[i], l->buffers[i]);
}

//===-- Split keys --------------------------------------------------------------------------===//

// The dimensions of the parts' states. Only the product has the last.
enum { BATCH, ROW, PART, COLUMN, PARTIAL_RANK };

static bool is_batch_axis(const launcher *l, int axis) {
  return axis != l->stream->row && axis != l->stream->column && axis != l->stream->group;
}

static MlirValue allocate_partials(launcher *l, int rank) {
  MlirValue sizes[PARTIAL_RANK] = {tirx_index(l->host, 1), l->sizes[l->stream->row],
                                   tirx_index(l->host, l->kernel.parts),
                                   tirx_index(l->host, l->kernel.axes[l->stream->column].tile)};
  for (int axis = TIRX_FIRST_PARALLEL_AXIS; axis < l->kernel.axis_count; ++axis)
    if (is_batch_axis(l, axis))
      sizes[BATCH] = tirx_mul(l->host, sizes[BATCH], l->sizes[axis]);
  int64_t shape[PARTIAL_RANK];
  for (int d = 0; d < rank; ++d)
    if (!tirx_is_integer_constant(sizes[d], &shape[d]) || shape[d] < 0)
      shape[d] = mlirShapedTypeGetDynamicSize();
  MlirType f32 = mlirF32TypeGet(l->host->run->context);
  return tirx_allocate_array(
      l->host, mlirRankedTensorTypeGet(rank, shape, f32, mlirAttributeGetNull()), sizes, false);
}

static void locate_partials(const launcher *l, tirx_nest *nest, tirx_tiled part, tirx_tiled *out) {
  MlirValue batch = tirx_index(&nest->b, 0);
  for (int axis = TIRX_FIRST_PARALLEL_AXIS; axis < l->kernel.axis_count; ++axis)
    if (is_batch_axis(l, axis))
      batch = tirx_add(&nest->b, tirx_mul(&nest->b, batch, l->sizes[axis]), nest->origins[axis]);
  out[BATCH] = tirx_tiled_scalar(batch);
  out[ROW] = tirx_tiled_coordinate(nest, l->stream->row);
  out[PART] = part;
  out[COLUMN] = tirx_tiled_coordinate(nest, l->stream->column);
}

// In the second kernel a program has one row, and the parts take the place of the keys.
static void build_split(launcher *l) {
  tirx_arena *arena = l->host->run->arena;
  tirx_kernel *kernel = &l->kernel;
  intptr_t count = l->stream->sums.count + 2;
  MlirValue *partials = TIRX_NEW(arena, MlirValue, count), part;
  for (intptr_t i = 0; i < count; ++i)
    partials[i] = allocate_partials(l, i == count - 1 ? PARTIAL_RANK : COLUMN);
  tirx_formula_code code;
  tirx_tiled subscripts[PARTIAL_RANK];
  MlirOperation launch = enter_launch(l, &code, &part);
  tirx_stream_state state = tirx_stream_sweep(&code, kernel, part);
  locate_partials(l, &code.nest, tirx_tiled_scalar(part), subscripts);
  for (intptr_t i = 0; i < count; ++i)
    tirx_tiled_store(&code.nest, state.values[i], partials[i], subscripts);
  tirx_erase_dead(arena, launch);

  MlirValue key_count = l->sizes[TIRX_KEY_AXIS];
  kernel->kind = TIRX_KERNEL_TOTAL;
  kernel->tiled_count = 2;
  kernel->tiled[0] = TIRX_KEY_AXIS;
  kernel->tiled[1] = l->stream->column;
  kernel->axes[l->stream->row].tile = 1;
  kernel->axes[TIRX_KEY_AXIS].extent = kernel->parts;
  kernel->axes[TIRX_KEY_AXIS].tile = tirx_covering_power_of_two(kernel->parts, MAX_KEY_PARTS);
  l->sizes[TIRX_KEY_AXIS] = tirx_index(l->host, kernel->parts);
  launch = enter_launch(l, &code, NULL);
  locate_partials(l, &code.nest, tirx_tiled_coordinate(&code.nest, TIRX_KEY_AXIS), subscripts);
  for (intptr_t i = 0; i < count; ++i)
    state.values[i] = tirx_tiled_load(&code.nest, partials[i], subscripts, true);
  tirx_stream_merge(&code, state);
  store_results(l, &code, state, key_count);
  tirx_erase_dead(arena, launch);
}

//===-- The stream --------------------------------------------------------------------------===//

static MlirValue *allocate_results(launcher *l, MlirOperation group) {
  const tirx_stream *s = l->stream;
  tirx_run *run = l->host->run;
  MlirValue *yielded = TIRX_NEW(run->arena, MlirValue, tirx_result_count(group) + 1);
  l->buffers = TIRX_NEW(run->arena, MlirValue, s->results.count);
  for (intptr_t i = 0; i < tirx_result_count(group); ++i) {
    intptr_t r = 0;
    MlirValue inner = tirx_operand(tirx_terminator(group, 0), i);
    while (r < s->results.count && !tirx_same(s->results.items[r].tensor, inner))
      ++r;
    if (r == s->results.count)
      tirx_fail(run, group, "result %ld of '%s' does not come from its products", (long)i,
                tirx_op_name(group));
    MlirValue sizes[TIRX_MAX_LOOPS];
    for (int d = 0; d < tirx_rank(inner); ++d)
      sizes[d] = covered_size(l, s->results.items[r].subscripts[d]);
    if (!l->buffers[r].ptr)
      l->buffers[r] = tirx_allocate_array(l->host, tirx_type(inner), sizes,
                                          tirx_is_returned(run->arena, tirx_result(group, i)));
    yielded[i] = l->buffers[r];
  }
  TIRX_EACH (result, s->results)
    if (!l->buffers[result - s->results.items].ptr)
      tirx_fail(run, group, "'%s' has ops that cannot share a kernel with its products",
                tirx_op_name(group));
  return yielded;
}

MlirValue *tirx_stream_build(tirx_builder *host, tirx_stream *stream, MlirOperation group,
                             const tirx_tile_request *request) {
  if (request->parts > MAX_KEY_PARTS)
    tirx_fail(host->run, group, "split-k=%lld is too many parts for a softmax; the limit is %d",
              (long long)request->parts, MAX_KEY_PARTS);
  tirx_stream_find_bounds(stream);
  launcher l = {.host = host, .stream = stream};
  find_sizes(&l);
  MlirValue *yielded = allocate_results(&l, group);
  choose_tiles(&l, request);
  if (l.kernel.parts > 1) {
    build_split(&l);
    return yielded;
  }
  tirx_formula_code code;
  MlirOperation launch = enter_launch(&l, &code, NULL);
  if (l.warpgroups)
    tirx_set_integer(launch, "warps", l.warpgroups * TIRX_WARPGROUP_WARPS);
  tirx_stream_state state = tirx_stream_sweep(&code, &l.kernel, (MlirValue){0});
  store_results(&l, &code, state, l.sizes[TIRX_KEY_AXIS]);
  tirx_erase_dead(host->run->arena, launch);
  return yielded;
}
