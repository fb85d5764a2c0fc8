// Copies between global and shared memory by threads, plain or with cp.async. They are loops that
// keep nothing in registers from trip to trip, because the role that runs them has few.
#include "conversion/nvvm/global.h"
#include "conversion/nvvm/llvm.h"
#include "dialects/layout/layout.h"

// The loads that a copying thread has in flight, and the cp.asyncs in one trip of its loop.
enum { PLAIN_BATCH = 16, ASYNC_BATCH = 8 };

typedef struct {
  tirx_global global;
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
  // LLVM would hoist what follows from the position out of every loop, and make the role spill.
  for (int d = 0; d < copy->spread.shape.rank; ++d)
    place.position.at[d] =
        tirx_inline_ptx(b, (tirx_assembly){"", .updated = TIRX_LISTED(place.position.at[d])})
            .items[0];
  MlirValue first = tirx_mul_by(b, number, copy->run);
  int64_t constant;
  if (tirx_is_integer_constant(first, &constant))
    place.offset = copy->spread.offsets[constant];
  else
    tirx_add_digits(b, &copy->spread, TIRX_AXIS_REGISTER, first, &place.position);
  return place;
}

static tirx_global_place locate_piece(const thread_copy *copy, tirx_builder *b, copy_place place,
                                      int64_t element) {
  if (element)
    place.offset.at[copy->spread.shape.rank - 1] += element;
  return tirx_locate(&copy->global, b, place.position, place.offset);
}

static MlirValue run_pointer(const thread_copy *copy, tirx_builder *b, copy_place place) {
  tirx_position position = tirx_moved(b, place.position, copy->spread.shape.rank, place.offset);
  return tirx_element_pointer(copy->global.k, b, &copy->buffer,
                              tirx_buffer_address(b, &copy->buffer, position), 0);
}

static void copy_run_async(const thread_copy *copy, tirx_builder *b, copy_place place) {
  const tirx_global *view = &copy->global;
  int64_t bytes = view->piece * view->access.element_bytes;
  MlirValue pointer = run_pointer(copy, b, place);
  for (int64_t i = 0; i < copy->run; i += view->piece) {
    tirx_global_place from = locate_piece(copy, b, place, i);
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
  const tirx_global *view = &copy->global;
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
        tirx_load_piece(view, b, locate_piece(copy, b, places[r], i), &elements[r * copy->run + i]);
  }
  for (int64_t r = 0; r < batch && !copy->is_async; ++r)
    if (view->access.writes)
      for (int64_t i = 0; i < copy->run; i += view->piece)
        tirx_store_piece(view, b, locate_piece(copy, b, places[r], i), tirx_bool(b, true),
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
                             tirx_spread_run(&copy.spread, TIRX_VECTOR_BYTES));
  copy.global = tirx_global_of(k, op, &copy.spread, copy.run);
  if (copy.is_async && copy.global.piece * copy.buffer.element_bytes < TIRX_MIN_ASYNC_COPY_BYTES)
    tirx_fail(k->run, op,
              "cp.async needs aligned runs of at least %d bytes; use the plain dispatch",
              TIRX_MIN_ASYNC_COPY_BYTES);

  int64_t runs = copy.spread.count / copy.run;
  int64_t batch =
      tirx_max((copy.is_async ? ASYNC_BATCH : PLAIN_BATCH) * copy.global.piece / copy.run, 1);
  batch = tirx_min(batch, copy.is_async ? ASYNC_BATCH : PLAIN_BATCH / 2);
  // Nothing waits for a store, so a batch of narrow ones would only be more code.
  if (copy.global.access.writes &&
      copy.global.piece * copy.buffer.element_bytes < TIRX_VECTOR_BYTES)
    batch = 1;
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
  tirx_set_parsed(loop, "loop_annotation", "#llvm.loop_annotation<unroll = <disable = true>>");
  tirx_builder inside = tirx_at_end(b, tirx_body(loop, 0));
  copy_batch(&copy, &inside, tirx_for_variable(loop), batch);
}
