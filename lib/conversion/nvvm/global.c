// Accesses to global memory by threads. Each is one predicated instruction, not a branch.
#include "conversion/nvvm/global.h"

#include "analysis/distribution.h"
#include "conversion/nvvm/llvm.h"

static void describe_global(tirx_global *view, MlirValue global, bool has_unit_stride) {
  tirx_kernel *k = view->k;
  int rank = view->access.rank;
  view->base = tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_ADDRESS, global});
  for (int d = 0; d < rank; ++d) {
    view->sizes[d] = tirx_global_size(k, global, d);
    view->strides[d] = has_unit_stride && d == rank - 1 ? tirx_index(&k->prologue, 1)
                                                        : tirx_global_stride(k, global, d);
  }
}

tirx_global tirx_global_of(tirx_kernel *k, MlirOperation op, const tirx_spread *spread,
                           int64_t run) {
  tirx_global view = {k, tirx_access_of(op)};
  const tirx_access *access = &view.access;
  bool is_aligned = tirx_access_is_contiguous(access);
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

// The offsets' share of an address is the same in all threads, so it takes none of their registers.
tirx_global_place tirx_locate_indices(const tirx_global *view, tirx_builder *b,
                                      const MlirValue *indices, const int64_t *offsets) {
  MlirValue distance = tirx_index(b, 0), shift = distance, is_inside = tirx_bool(b, true);
  for (int d = 0; d < view->access.rank; ++d) {
    MlirValue index = tirx_add_by(b, indices[d], offsets[d]);
    is_inside = tirx_and(b, is_inside, tirx_compare(b, TIRX_ULT, index, view->sizes[d]));
    distance = tirx_add(b, distance, tirx_mul(b, indices[d], view->strides[d]));
    shift = tirx_add(b, shift,
                     tirx_mul_by(b, view->strides[d], offsets[d] * view->access.element_bytes));
  }
  MlirValue address = tirx_add(b, view->base, tirx_mul_by(b, distance, view->access.element_bytes));
  address = tirx_add(b, address, shift);
  return (tirx_global_place){tirx_cast(b, address, tirx_integer_type(b, 64)), is_inside};
}

tirx_global_place tirx_locate(const tirx_global *view, tirx_builder *b, tirx_position position,
                              tirx_offset offset) {
  const tirx_access *access = &view->access;
  MlirValue indices[TIRX_MAX_RANK];
  int64_t offsets[TIRX_MAX_RANK] = {0};
  for (int d = 0; d < access->rank; ++d) {
    tirx_values lowered = tirx_lowered(view->k, access->indices[d]);
    bool is_tile = tirx_is_tile(access->indices[d]);
    indices[d] =
        tirx_cast(b, lowered.items[is_tile ? tirx_register_at(&view->index_spreads[d], offset) : 0],
                  tirx_index_type(b));
    int along = access->spanned_by[d];
    if (along < 0)
      continue;
    indices[d] = tirx_add(b, indices[d], tirx_cast(b, position.at[along], tirx_index_type(b)));
    offsets[d] = offset.at[along];
  }
  return tirx_locate_indices(view, b, indices, offsets);
}

static const char *width_suffix(int64_t bytes) {
  static const char *const suffixes[] = {"u8", "u16", "b32", "v2.b32", "v4.b32"};
  return suffixes[__builtin_ctzll((uint64_t)bytes)];
}

// 9.7.9.1
static const char *cache_operator(const tirx_global *view) {
  return tirx_has(view->access.op, "evict_first") ? ".cs" : "";
}

static const char *data_operands(tirx_arena *arena, intptr_t first, intptr_t count) {
  return count == 1 ? tirx_arena_format(arena, "$%d", (int)first)
                    : tirx_operand_list(arena, first, count);
}

void tirx_load_piece(const tirx_global *view, tirx_builder *b, tirx_global_place from,
                     MlirValue *out_elements) {
  tirx_arena *arena = b->run->arena;
  MlirType element = tirx_element(tirx_type(view->access.global));
  MlirAttribute pad = tirx_attr(view->access.op, "pad");
  for (int64_t i = 0; i < view->piece; ++i)
    out_elements[i] = pad.ptr ? tirx_constant(b, pad) : tirx_number(b, element, 0);
  tirx_values words = tirx_pack(b, view->piece, out_elements);
  int count = (int)words.count;
  const char *text =
      tirx_arena_format(arena, "@$%d ld.global%s.%s %s, [$%d];", count + 1, cache_operator(view),
                        width_suffix(view->piece * view->access.element_bytes),
                        data_operands(arena, 0, count), count);
  words = tirx_inline_ptx(b, (tirx_assembly){text, .updated = words,
                                             .inputs = TIRX_LISTED(from.address, from.is_inside)});
  tirx_unpack(b, words.items, element, view->piece, out_elements);
}

void tirx_store_piece(const tirx_global *view, tirx_builder *b, tirx_global_place to,
                      MlirValue is_owner, const MlirValue *elements) {
  tirx_arena *arena = b->run->arena;
  tirx_values inputs = tirx_pack(b, view->piece, elements);
  int count = (int)inputs.count;
  const char *text =
      tirx_arena_format(arena, "@$%d st.global%s.%s [$%d], %s;", count + 1, cache_operator(view),
                        width_suffix(view->piece * view->access.element_bytes), count,
                        data_operands(arena, 0, count));
  MlirValue is_stored = tirx_and(b, to.is_inside, is_owner);
  TIRX_PUSH(arena, &inputs, to.address);
  TIRX_PUSH(arena, &inputs, is_stored);
  tirx_inline_ptx(b, (tirx_assembly){text, .inputs = inputs});
}

void tirx_lower_load(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_spread spread = tirx_spread_of(k, op, tirx_result(op, 0));
  tirx_global view = tirx_global_of(k, op, &spread, tirx_spread_run(&spread, TIRX_VECTOR_BYTES));
  tirx_position position = tirx_thread_position(k, b, &spread);
  tirx_values registers = tirx_new_values(k, spread.count);
  if (tirx_can_realign(&view, &spread)) {
    tirx_load_realigned(&view, b, &spread, registers.items);
  } else {
    for (intptr_t r = 0; r < spread.count; r += view.piece)
      tirx_load_piece(&view, b, tirx_locate(&view, b, position, spread.offsets[r]),
                      &registers.items[r]);
    tirx_prefetch(&view, b);
  }
  tirx_bind(k, tirx_result(op, 0), registers);
}

void tirx_lower_store(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_spread spread = tirx_spread_of(k, op, tirx_operand(op, 0));
  tirx_global view = tirx_global_of(k, op, &spread, tirx_spread_run(&spread, TIRX_VECTOR_BYTES));
  tirx_position position = tirx_thread_position(k, b, &spread);
  tirx_values registers = tirx_lowered(k, tirx_operand(op, 0));
  if (tirx_can_realign(&view, &spread)) {
    tirx_store_realigned(&view, b, &spread, registers.items);
    return;
  }
  MlirValue is_owner = tirx_is_owner(k, b, &spread.layout);
  for (intptr_t r = 0; r < spread.count; r += view.piece)
    tirx_store_piece(&view, b, tirx_locate(&view, b, position, spread.offsets[r]), is_owner,
                     &registers.items[r]);
}

// memref.load and memref.store. Like a tile's, they give zero or do nothing out of bounds.
void tirx_lower_scalar_access(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  bool writes = tirx_is(op, "memref.store");
  MlirValue global = tirx_operand(op, writes), indices[TIRX_MAX_RANK];
  if (tirx_space_of(global) != TIRX_SPACE_GLOBAL) {
    tirx_lower_buffer_element(k, b, op);
    return;
  }
  tirx_global view = {.k = k,
                      .access = {.op = op,
                                 .global = global,
                                 .rank = tirx_shape_of(tirx_type(global)).rank,
                                 .element_bytes = tirx_element_bytes(tirx_type(global))},
                      .piece = 1};
  describe_global(&view, global, false);
  for (int d = 0; d < view.access.rank; ++d)
    indices[d] = tirx_scalar(k, tirx_operand(op, writes + 1 + d));
  tirx_global_place place = tirx_locate_indices(&view, b, indices, (int64_t[TIRX_MAX_RANK]){0});
  MlirValue value = writes ? tirx_scalar(k, tirx_operand(op, 0)) : (MlirValue){0};
  if (writes) {
    tirx_store_piece(&view, b, place, tirx_stores_scalar(k, b, op), &value);
  } else {
    tirx_load_piece(&view, b, place, &value);
    tirx_bind_scalar(k, tirx_result(op, 0), value);
  }
}
