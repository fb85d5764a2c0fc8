// Loads and stores `in_vectors`, of rows that start anywhere. A thread's piece of 16 bytes is cut
// from the two aligned vectors around it, and is stored whole if it is aligned. Where a vector
// would reach past an end of the row, the thread branches off to move single elements.
#include "conversion/nvvm/global.h"
#include "conversion/nvvm/llvm.h"

#include <limits.h>
#include <string.h>

enum {
  WORDS = TIRX_VECTOR_BYTES / TIRX_WORD_BYTES,
  FAR = 2 * TIRX_MAX_REALIGNED_ROW, // A column from which no tile reaches into the row.
};

// Columns are i32, so that each bounds check is one instruction.
typedef struct {
  tirx_global vectors, elements;
  const tirx_spread *spread;
  int64_t length;            // Of the global's rows.
  MlirValue address, column; // Of the thread's first element.
  MlirValue misalignment;    // In bytes, of every piece.
} mover;

bool tirx_can_realign(const tirx_global *view, const tirx_spread *spread) {
  return view->access.width > view->access.alignment &&
         tirx_spread_run(spread, TIRX_VECTOR_BYTES) * view->access.element_bytes >=
             TIRX_VECTOR_BYTES;
}

static mover start(const tirx_global *view, tirx_builder *b, const tirx_spread *spread) {
  const tirx_access *access = &view->access;
  int last = access->rank - 1;
  mover m = {*view, *view, spread, mlirShapedTypeGetDimSize(tirx_type(access->global), last)};
  m.vectors.piece = TIRX_VECTOR_BYTES / access->element_bytes;
  m.elements.piece = 1;
  MlirValue indices[TIRX_MAX_RANK];
  for (int d = 0; d <= last; ++d)
    indices[d] = tirx_scalar(view->k, access->indices[d]);
  MlirValue origin = tirx_binary(b, "arith.minsi", indices[last], tirx_index(b, FAR));
  origin = tirx_binary(b, "arith.maxsi", origin, tirx_index(b, -FAR));
  indices[last] = tirx_index(b, 0);
  tirx_global_place row = tirx_locate_indices(view, b, indices, (int64_t[TIRX_MAX_RANK]){0});
  MlirType i32 = tirx_integer_type(b, 32), i64 = tirx_integer_type(b, 64);
  origin = tirx_select(b, row.is_inside, tirx_cast(b, origin, i32), tirx_i32(b, FAR));
  m.column = tirx_add(b, origin, tirx_thread_position(view->k, b, spread).at[0]);
  m.address =
      tirx_add(b, row.address, tirx_mul_by(b, tirx_cast(b, m.column, i64), access->element_bytes));
  MlirValue first =
      tirx_add(b, tirx_cast(b, row.address, i32), tirx_mul_by(b, origin, access->element_bytes));
  m.misalignment = tirx_rem_by(b, first, TIRX_VECTOR_BYTES);
  return m;
}

// Whether the column `distance` after register `r`'s is from 0 to below `limit`.
static MlirValue is_below(const mover *m, tirx_builder *b, intptr_t r, int64_t distance,
                          MlirValue limit) {
  return tirx_compare(b, TIRX_ULT,
                      tirx_add_by(b, m->column, m->spread->offsets[r].at[0] + distance), limit);
}

static tirx_global_place locate(const mover *m, tirx_builder *b, intptr_t r, int64_t distance,
                                MlirValue limit) {
  int64_t bytes = (m->spread->offsets[r].at[0] + distance) * m->vectors.access.element_bytes;
  return (tirx_global_place){tirx_add_by(b, m->address, bytes), is_below(m, b, r, distance, limit)};
}

// Whether the piece has elements in the row, and yet does not move in vectors.
static MlirValue is_left_over(const mover *m, tirx_builder *b, intptr_t r, MlirValue is_moved) {
  int64_t reach = m->vectors.piece - 1;
  MlirValue touches = is_below(m, b, r, reach, tirx_i32(b, m->length + reach));
  return tirx_select(b, is_moved, tirx_bool(b, false), touches);
}

// Puts first the vector that starts `bytes` into these two. Registers cannot be indexed, so the
// words move by selects, one round for each bit of their distance.
static void cut_vector(tirx_builder *b, MlirValue *words, MlirValue bytes, int64_t element_bytes) {
  for (int64_t step = WORDS / 2; step * TIRX_WORD_BYTES >= tirx_max(element_bytes, TIRX_WORD_BYTES);
       step /= 2) {
    MlirValue moves =
        tirx_compare_to(b, TIRX_NE, tirx_and(b, bytes, tirx_i32(b, step * TIRX_WORD_BYTES)), 0);
    for (intptr_t i = 0; i < WORDS + step; ++i)
      words[i] = tirx_select(b, moves, words[i + step], words[i]);
  }
  MlirValue bits = tirx_mul_by(b, bytes, CHAR_BIT);
  for (intptr_t i = 0; i < WORDS && element_bytes < TIRX_WORD_BYTES; ++i)
    words[i] =
        tirx_value(b, "llvm.intr.fshr", tirx_type(bits), TIRX_VALUES(words[i + 1], words[i], bits));
}

static tirx_values load_words(const mover *m, tirx_builder *b, tirx_global_place from) {
  MlirValue elements[TIRX_VECTOR_BYTES];
  tirx_load_piece(&m->vectors, b, from, elements);
  return tirx_pack(b, m->vectors.piece, elements);
}

// `words` are those of the vector at each piece's start, and become those of the pieces.
static void complete_pieces(const mover *m, tirx_builder *b, const tirx_global_place *places,
                            tirx_values words) {
  tirx_arena *arena = b->run->arena;
  MlirType *types = TIRX_NEW(arena, MlirType, words.count);
  for (intptr_t i = 0; i < words.count; ++i)
    types[i] = tirx_type(words.items[i]);
  MlirOperation choice =
      tirx_if(b, tirx_compare_to(b, TIRX_NE, m->misalignment, 0), words.count, types, true);
  tirx_yield(tirx_body(choice, 1), words.count, words.items);
  tirx_builder then = tirx_at_end(b, tirx_body(choice, 0));
  for (intptr_t first = 0; first < words.count; first += WORDS) {
    tirx_global_place next = places[first / WORDS];
    next.address = tirx_add_by(&then, next.address, TIRX_VECTOR_BYTES);
    MlirValue both[2 * WORDS];
    memcpy(both, &words.items[first], WORDS * sizeof *both);
    memcpy(both + WORDS, load_words(m, &then, next).items, WORDS * sizeof *both);
    cut_vector(&then, both, m->misalignment, m->vectors.access.element_bytes);
    memcpy(&words.items[first], both, WORDS * sizeof *both);
  }
  tirx_yield(then.block, words.count, words.items);
  for (intptr_t i = 0; i < words.count; ++i)
    words.items[i] = tirx_result(choice, i);
}

void tirx_load_realigned(const tirx_global *view, tirx_builder *b, const tirx_spread *spread,
                         MlirValue *out_registers) {
  mover m = start(view, b, spread), aligned = m;
  int64_t piece = m.vectors.piece;
  aligned.address = tirx_sub(b, m.address, tirx_cast(b, m.misalignment, tirx_type(m.address)));
  aligned.column =
      tirx_sub(b, m.column, tirx_div_by(b, m.misalignment, view->access.element_bytes));
  MlirValue limit =
      tirx_select(b, tirx_compare_to(b, TIRX_NE, m.misalignment, 0),
                  tirx_i32(b, m.length - 2 * piece + 1), tirx_i32(b, m.length - piece + 1));
  tirx_global_place *places = TIRX_NEW(b->run->arena, tirx_global_place, spread->count / piece);
  tirx_values words = tirx_new_values(view->k, spread->count / piece * WORDS);
  for (intptr_t p = 0; p < spread->count / piece; ++p) {
    places[p] = locate(&aligned, b, p * piece, 0, limit);
    memcpy(&words.items[p * WORDS], load_words(&m, b, places[p]).items, WORDS * sizeof(MlirValue));
  }
  tirx_prefetch(view, b);
  complete_pieces(&m, b, places, words);
  MlirType i32 = tirx_integer_type(b, 32), element = tirx_element(tirx_type(view->access.global));
  for (intptr_t r = 0; r < spread->count; r += piece) {
    MlirValue *own = &words.items[r / piece * WORDS];
    MlirOperation choice = tirx_if(b, is_left_over(&m, b, r, places[r / piece].is_inside),
                                   TIRX_TYPES(i32, i32, i32, i32), true);
    tirx_builder singly = tirx_at_end(b, tirx_body(choice, 0));
    MlirValue length = tirx_i32(&singly, m.length);
    for (int64_t i = 0; i < piece; ++i)
      tirx_load_piece(&m.elements, &singly, locate(&m, &singly, r, i, length),
                      &out_registers[r + i]);
    tirx_yield(singly.block, WORDS, tirx_pack(&singly, piece, &out_registers[r]).items);
    tirx_yield(tirx_body(choice, 1), WORDS, own);
    for (intptr_t i = 0; i < WORDS; ++i)
      own[i] = tirx_result(choice, i);
    tirx_unpack(b, own, element, piece, &out_registers[r]);
  }
}

void tirx_store_realigned(const tirx_global *view, tirx_builder *b, const tirx_spread *spread,
                          const MlirValue *registers) {
  mover m = start(view, b, spread);
  MlirValue is_owner = tirx_is_owner(view->k, b, &spread->layout);
  MlirValue is_aligned = tirx_compare_to(b, TIRX_EQ, m.misalignment, 0);
  int64_t piece = m.vectors.piece;
  MlirValue limit = tirx_select(b, is_aligned, tirx_i32(b, m.length - piece + 1), tirx_i32(b, 0));
  MlirValue has_more = tirx_bool(b, false);
  for (intptr_t r = 0; r < spread->count; r += piece) {
    tirx_global_place to = locate(&m, b, r, 0, limit);
    tirx_store_piece(&m.vectors, b, to, is_owner, &registers[r]);
    has_more = tirx_or(b, has_more, is_left_over(&m, b, r, to.is_inside));
  }
  // One branch for all pieces: ptxas would predicate small ones, which every warp then runs.
  tirx_builder singly = tirx_when(b, tirx_and(b, has_more, is_owner));
  for (intptr_t r = 0; r < spread->count; r += piece) {
    MlirValue is_left = is_left_over(&m, &singly, r, is_below(&m, &singly, r, 0, limit));
    for (int64_t i = 0; i < piece; ++i)
      tirx_store_piece(&m.elements, &singly, locate(&m, &singly, r, i, tirx_i32(&singly, m.length)),
                       is_left, &registers[r + i]);
  }
}
