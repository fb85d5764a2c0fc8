// Accesses to global memory by threads. Each is one predicated instruction, not a branch.
#include "analysis/distribution.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"
#include "dialects/layout/layout.h"

// The loads that a copying thread has in flight, and the cp.asyncs in one trip of its loop.
enum { PLAIN_BATCH = 16, ASYNC_BATCH = 8, MAX_RUN = TIRX_VECTOR_BYTES };

typedef struct {
  tirx_kernel *k;
  tirx_access access;
  MlirValue base, sizes[TIRX_MAX_RANK], strides[TIRX_MAX_RANK]; // index
  tirx_spread index_spreads[TIRX_MAX_RANK];
  int64_t piece; // The elements that one instruction moves.
} global_view;

typedef struct {
  MlirValue address; // i64
  MlirValue is_inside;
} location;

static void describe_global(global_view *view, MlirValue global, bool has_unit_stride) {
  tirx_kernel *k = view->k;
  int rank = view->access.rank;
  view->base = tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_ADDRESS, global});
  for (int d = 0; d < rank; ++d) {
    view->sizes[d] = tirx_global_size(k, global, d);
    view->strides[d] = has_unit_stride && d == rank - 1 ? tirx_index(&k->prologue, 1)
                                                        : tirx_global_stride(k, global, d);
  }
}

// `spread` says which threads move the tile, `run` elements at a time.
static global_view view_of(tirx_kernel *k, MlirOperation op, const tirx_spread *spread,
                           int64_t run) {
  global_view view = {k, tirx_access_of(op)};
  const tirx_access *access = &view.access;
  bool is_aligned =
      access->alignment > access->element_bytes && tirx_access_runs_along_rows(access);
  view.piece = is_aligned ? tirx_min(run, access->alignment / access->element_bytes) : 1;
  describe_global(&view, access->global, is_aligned);
  for (int d = 0; d < access->rank; ++d) {
    if (!tirx_is_tile(access->indices[d]))
      continue;
    view.index_spreads[d] = tirx_spread_of(k, op, access->indices[d]);
    tirx_layout wanted;
    if (!tirx_layout_of_indices(op, &spread->layout, &wanted) ||
        !tirx_same_threads(&wanted, &view.index_spreads[d].layout))
      tirx_fail(k->run, op, "index %d is not held by the threads that need it; convert its layout",
                d);
  }
  return view;
}

static location locate_indices(const global_view *view, tirx_builder *b, const MlirValue *indices) {
  MlirValue distance = tirx_index(b, 0), is_inside = tirx_bool(b, true);
  for (int d = 0; d < view->access.rank; ++d) {
    is_inside = tirx_and(b, is_inside, tirx_compare(b, TIRX_ULT, indices[d], view->sizes[d]));
    distance = tirx_add(b, distance, tirx_mul(b, indices[d], view->strides[d]));
  }
  MlirValue address = tirx_add(b, view->base, tirx_mul_by(b, distance, view->access.element_bytes));
  return (location){tirx_cast(b, address, tirx_integer_type(b, 64)), is_inside};
}

// The element at `position` plus `offset`. Index tiles are looked up by `offset` alone.
static location locate(const global_view *view, tirx_builder *b, tirx_position position,
                       tirx_offset offset) {
  const tirx_access *access = &view->access;
  MlirValue indices[TIRX_MAX_RANK];
  for (int d = 0; d < access->rank; ++d) {
    tirx_values lowered = tirx_lowered(view->k, access->indices[d]);
    bool is_tile = tirx_is_tile(access->indices[d]);
    indices[d] =
        tirx_cast(b, lowered.items[is_tile ? tirx_register_at(&view->index_spreads[d], offset) : 0],
                  tirx_index_type(b));
    int along = access->spanned_by[d];
    if (along >= 0)
      indices[d] = tirx_add_by(
          b, tirx_add(b, indices[d], tirx_cast(b, position.at[along], tirx_index_type(b))),
          offset.at[along]);
  }
  return locate_indices(view, b, indices);
}

static const char *width_suffix(int64_t bytes) {
  static const char *const suffixes[] = {"u8", "u16", "b32", "v2.b32", "v4.b32"};
  return suffixes[__builtin_ctzll((uint64_t)bytes)];
}

static const char *data_operands(tirx_arena *arena, intptr_t first, intptr_t count) {
  return count == 1 ? tirx_arena_format(arena, "$%d", (int)first)
                    : tirx_operand_list(arena, first, count);
}

static void load_piece(const global_view *view, tirx_builder *b, location from,
                       MlirValue *out_elements) {
  tirx_arena *arena = b->run->arena;
  MlirType element = tirx_element(tirx_type(view->access.global));
  MlirAttribute pad = tirx_attr(view->access.op, "pad");
  for (int64_t i = 0; i < view->piece; ++i)
    out_elements[i] = pad.ptr ? tirx_constant(b, pad) : tirx_number(b, element, 0);
  tirx_values words = tirx_pack(b, view->piece, out_elements);
  int count = (int)words.count;
  const char *text = tirx_arena_format(arena, "@$%d ld.global.%s %s, [$%d];", count + 1,
                                       width_suffix(view->piece * view->access.element_bytes),
                                       data_operands(arena, 0, count), count);
  words = tirx_inline_ptx(b, (tirx_assembly){text, .updated = words,
                                             .inputs = TIRX_LISTED(from.address, from.is_inside)});
  tirx_unpack(b, words.items, element, view->piece, out_elements);
}

static void store_piece(const global_view *view, tirx_builder *b, location to, MlirValue is_owner,
                        const MlirValue *elements) {
  tirx_arena *arena = b->run->arena;
  tirx_values inputs = tirx_pack(b, view->piece, elements);
  int count = (int)inputs.count;
  const char *text = tirx_arena_format(arena, "@$%d st.global.%s [$%d], %s;", count + 1,
                                       width_suffix(view->piece * view->access.element_bytes),
                                       count, data_operands(arena, 0, count));
  MlirValue is_stored = tirx_and(b, to.is_inside, is_owner);
  TIRX_PUSH(arena, &inputs, to.address);
  TIRX_PUSH(arena, &inputs, is_stored);
  tirx_inline_ptx(b, (tirx_assembly){text, .inputs = inputs});
}

void tirx_lower_load(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_spread spread = tirx_spread_of(k, op, tirx_result(op, 0));
  global_view view = view_of(k, op, &spread, tirx_spread_run(&spread, MAX_RUN));
  tirx_position position = tirx_thread_position(k, b, &spread);
  tirx_values registers = tirx_new_values(k, spread.count);
  for (intptr_t r = 0; r < spread.count; r += view.piece)
    load_piece(&view, b, locate(&view, b, position, spread.offsets[r]), &registers.items[r]);
  tirx_bind(k, tirx_result(op, 0), registers);
}

void tirx_lower_store(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_spread spread = tirx_spread_of(k, op, tirx_operand(op, 0));
  global_view view = view_of(k, op, &spread, tirx_spread_run(&spread, MAX_RUN));
  tirx_position position = tirx_thread_position(k, b, &spread);
  tirx_values registers = tirx_lowered(k, tirx_operand(op, 0));
  MlirValue is_owner = tirx_is_owner(k, b, &spread.layout);
  for (intptr_t r = 0; r < spread.count; r += view.piece)
    store_piece(&view, b, locate(&view, b, position, spread.offsets[r]), is_owner,
                &registers.items[r]);
}

// memref.load and memref.store. Like a tile's, they give zero or do nothing out of bounds.
void tirx_lower_scalar_access(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  bool writes = tirx_is(op, "memref.store");
  MlirValue global = tirx_operand(op, writes), indices[TIRX_MAX_RANK];
  if (tirx_space_of(global) != TIRX_SPACE_GLOBAL)
    tirx_fail(k->run, op, "use tile.read and tile.write on a buffer");
  global_view view = {.k = k,
                      .access = {.op = op,
                                 .global = global,
                                 .rank = tirx_shape_of(tirx_type(global)).rank,
                                 .element_bytes = tirx_element_bytes(tirx_type(global))},
                      .piece = 1};
  describe_global(&view, global, false);
  for (int d = 0; d < view.access.rank; ++d)
    indices[d] = tirx_scalar(k, tirx_operand(op, writes + 1 + d));
  location place = locate_indices(&view, b, indices);
  MlirValue value = writes ? tirx_scalar(k, tirx_operand(op, 0)) : (MlirValue){0};
  if (writes) {
    MlirValue is_first = tirx_compare_to(b, TIRX_EQ, tirx_or(b, k->lane, k->team.warp), 0);
    store_piece(&view, b, place, is_first, &value);
  } else {
    load_piece(&view, b, place, &value);
    tirx_bind_scalar(k, tirx_result(op, 0), value);
  }
}

typedef struct {
  global_view global;
  tirx_buffer buffer;
  tirx_spread spread;
  tirx_position thread;
  int64_t run; // The elements that a thread moves side by side in shared memory.
  bool is_async;
} thread_copy;

// With index tiles, `number` is a constant, and the register's part of the position is in `offset`.
typedef struct {
  tirx_position position;
  tirx_offset offset;
} copy_place;

static copy_place place_of(const thread_copy *copy, tirx_builder *b, MlirValue number) {
  copy_place place = {copy->thread};
  MlirValue first = tirx_mul_by(b, number, copy->run);
  int64_t constant;
  if (tirx_is_integer_constant(first, &constant))
    place.offset = copy->spread.offsets[constant];
  else
    tirx_add_digits(b, &copy->spread, TIRX_AXIS_REGISTER, first, &place.position);
  return place;
}

static location locate_piece(const thread_copy *copy, tirx_builder *b, copy_place place,
                             int64_t element) {
  if (element)
    place.offset.at[copy->spread.shape.rank - 1] += element;
  return locate(&copy->global, b, place.position, place.offset);
}

static MlirValue run_pointer(const thread_copy *copy, tirx_builder *b, copy_place place) {
  tirx_position position = tirx_moved(b, place.position, copy->spread.shape.rank, place.offset);
  return tirx_element_pointer(copy->global.k, b, &copy->buffer,
                              tirx_buffer_address(b, &copy->buffer, position), 0);
}

static void copy_run_async(const thread_copy *copy, tirx_builder *b, copy_place place) {
  const global_view *view = &copy->global;
  int64_t bytes = view->piece * view->access.element_bytes;
  MlirValue pointer = run_pointer(copy, b, place);
  for (int64_t i = 0; i < copy->run; i += view->piece) {
    location from = locate_piece(copy, b, place, i);
    // Outside, no byte is read and the rest is filled with zeros.
    MlirValue some = tirx_i32(b, bytes), none = tirx_i32(b, 0);
    MlirValue size = tirx_select(b, from.is_inside, some, none);
    MlirValue address = tirx_select(b, from.is_inside, from.address,
                                    tirx_cast(b, view->base, tirx_type(from.address)));
    MlirValue to = tirx_pointer_add(b, pointer, tirx_i32(b, i * view->access.element_bytes));
    MlirValue source = tirx_pointer_from(b, address, TIRX_GLOBAL_POINTER);
    MlirOperation op = tirx_op(b, "nvvm.cp.async.shared.global", TIRX_VALUES(to, source, size));
    tirx_set_i32(op, "size", (int32_t)bytes);
    tirx_set_parsed(op, "modifier",
                    bytes == TIRX_VECTOR_BYTES ? "#nvvm<load_cache_modifier cg>"
                                               : "#nvvm<load_cache_modifier ca>");
  }
}

// All of a batch's loads come before its stores, so that their latencies overlap.
static void copy_batch(const thread_copy *copy, tirx_builder *b, MlirValue first, int64_t batch) {
  const global_view *view = &copy->global;
  MlirValue *elements = TIRX_NEW(b->run->arena, MlirValue, batch * copy->run);
  copy_place *places = TIRX_NEW(b->run->arena, copy_place, batch);
  for (int64_t r = 0; r < batch; ++r) {
    places[r] = place_of(copy, b, tirx_add_by(b, first, r));
    if (copy->is_async)
      copy_run_async(copy, b, places[r]);
    else if (view->access.writes)
      tirx_load_elements(b, run_pointer(copy, b, places[r]), copy->buffer.element, copy->run,
                         &elements[r * copy->run]);
    else
      for (int64_t i = 0; i < copy->run; i += view->piece)
        load_piece(view, b, locate_piece(copy, b, places[r], i), &elements[r * copy->run + i]);
  }
  for (int64_t r = 0; r < batch && !copy->is_async; ++r)
    if (view->access.writes)
      for (int64_t i = 0; i < copy->run; i += view->piece)
        store_piece(view, b, locate_piece(copy, b, places[r], i), tirx_bool(b, true),
                    &elements[r * copy->run + i]);
    else
      tirx_store_elements(b, run_pointer(copy, b, places[r]), copy->run, &elements[r * copy->run]);
}

void tirx_lower_thread_copy(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (!tirx_has(op, "threads"))
    tirx_fail(k->run, op, "a copy by threads must say which threads; run --tirx-place first");
  tirx_layout threads = tirx_layout_attr_value(tirx_attr(op, "threads"));
  threads = tirx_layout_renumber_registers(&threads);
  thread_copy copy = {.buffer = tirx_buffer_of(k, tirx_operand(op, 1)),
                      .is_async = tirx_text_is(op, "dispatch", "cp_async")};
  copy.spread = tirx_spread_from(k, op, &threads, &copy.buffer.shape);
  copy.run = tirx_buffer_run(&copy.buffer, copy.buffer.shape.rank - 1,
                             tirx_spread_run(&copy.spread, MAX_RUN));
  copy.global = view_of(k, op, &copy.spread, copy.run);
  if (copy.is_async && copy.global.piece * copy.buffer.element_bytes < TIRX_MIN_ASYNC_COPY_BYTES)
    tirx_fail(k->run, op,
              "cp.async needs aligned runs of at least %d bytes; use the plain dispatch",
              TIRX_MIN_ASYNC_COPY_BYTES);

  int64_t runs = copy.spread.count / copy.run;
  int64_t batch =
      tirx_max((copy.is_async ? ASYNC_BATCH : PLAIN_BATCH) * copy.global.piece / copy.run, 1);
  batch = tirx_min(batch, copy.is_async ? ASYNC_BATCH : PLAIN_BATCH / 2);
  while (runs % batch)
    --batch;
  tirx_builder owner = tirx_when(b, tirx_is_owner(k, b, &threads));
  copy.thread = tirx_thread_position(k, &owner, &copy.spread);
  // Index tiles are in registers, which a loop cannot index.
  if (copy.global.access.has_index_tiles || batch == runs) {
    for (int64_t first = 0; first < runs; first += batch)
      copy_batch(&copy, &owner, tirx_i32(&owner, first), batch);
    return;
  }
  MlirValue lower = tirx_i32(&owner, 0), upper = tirx_i32(&owner, runs),
            step = tirx_i32(&owner, batch);
  MlirOperation loop = tirx_for(&owner, lower, upper, step, TIRX_NONE);
  tirx_builder inside = tirx_at_end(b, tirx_body(loop, 0));
  copy_batch(&copy, &inside, tirx_for_variable(loop), batch);
}
