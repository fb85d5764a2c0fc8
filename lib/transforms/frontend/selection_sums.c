// Writes a selection as plain sums.
#include "transforms/frontend/kernel.h"
#include "transforms/frontend/selection.h"
#include "transforms/frontend/tensor_builder.h"

typedef struct {
  tirx_builder b;
  const tirx_selection *selection;
  tirx_values known; // The sums so far, which later ones may read.
} expansion;

// A generic over the selection's loops and inputs, whose body has computed the terms.
typedef struct {
  tirx_open_generic generic;
  const char *combiner;
  MlirValue identity, terms[2];
  intptr_t first_known;
} open_sum;

static MlirValue is_nan(tirx_builder *b, MlirValue value) {
  return mlirTypeIsAFloat(tirx_type(value)) ? tirx_compare_floats(b, TIRX_FLOAT_UNO, value, value)
                                            : tirx_bool(b, false);
}

static MlirValue start_of(const tirx_selection *s, int role) {
  return tirx_operand(s->op, tirx_generic_input_count(s->op) + s->outputs[role]);
}

static open_sum open_sum_for(expansion *e, int role, const char *combiner) {
  const tirx_selection *s = e->selection;
  tirx_builder *b = &e->b;
  tirx_arena *arena = b->run->arena;
  intptr_t inputs = tirx_generic_input_count(s->op);
  tirx_sum described = {.combiner = tirx_combiner_named(combiner),
                        .type = tirx_type(s->terms[role])};
  open_sum sum = {
      .combiner = combiner, .identity = tirx_sum_identity(b, &described), .first_known = inputs};
  tirx_open_generic fill =
      tirx_generic_open_indexed(b, tirx_tensor_empty_like(b, start_of(s, role)));
  tirx_values operands = tirx_operands(arena, s->op, 0);
  operands.count = inputs;
  TIRX_EACH (known, e->known)
    TIRX_PUSH(arena, &operands, *known);
  TIRX_PUSH(arena, &operands, tirx_generic_close(&fill, sum.identity));

  MlirAttribute *maps = TIRX_NEW(arena, MlirAttribute, operands.count);
  MlirType *elements = TIRX_NEW(arena, MlirType, operands.count);
  for (intptr_t i = 0; i < operands.count; ++i) {
    maps[i] = mlirArrayAttrGetElement(tirx_attr(s->op, "indexing_maps"), tirx_min(i, inputs));
    elements[i] = tirx_element(tirx_type(operands.items[i]));
  }
  MlirOperation op = tirx_create_like(b, s->op, operands.count, operands.items,
                                      TIRX_TYPES(tirx_type(start_of(s, role))));
  tirx_set(op, "indexing_maps", mlirArrayAttrGet(b->run->context, operands.count, maps));
  tirx_set_segments(op, 2, (int32_t[]){(int32_t)operands.count - 1, 1});
  sum.generic =
      (tirx_open_generic){op, tirx_at_end(b, tirx_add_block(op, 0, operands.count, elements))};

  // What depends on the old outputs goes unused, and is erased with the rest.
  tirx_map copies = {0};
  for (intptr_t i = 0; i < inputs; ++i)
    tirx_map_set(arena, &copies, tirx_argument(tirx_body(s->op, 0), i).ptr,
                 tirx_open_element(&sum.generic, i).ptr);
  TIRX_EACH_OP (inner, tirx_body(s->op, 0))
    if (!tirx_op_is_terminator(inner))
      tirx_clone(&sum.generic.body, inner, &copies);
  for (int i = 0; i < s->count; ++i)
    sum.terms[i] = tirx_mapped(&copies, s->terms[i]);
  return sum;
}

static MlirValue known_element(const open_sum *sum, intptr_t known) {
  return tirx_open_element(&sum->generic, sum->first_known + known);
}

// Sums the role's terms where `counts` holds. Returns the sum's number among the known ones.
static intptr_t close_sum(expansion *e, open_sum *sum, int role, MlirValue counts) {
  tirx_builder *b = &sum->generic.body;
  MlirValue term = tirx_select(b, counts, sum->terms[role], sum->identity);
  MlirValue total = tirx_binary(b, sum->combiner, known_element(sum, e->known.count), term);
  TIRX_PUSH(b->run->arena, &e->known, tirx_generic_close(&sum->generic, total));
  return e->known.count - 1;
}

static const char *place_combiner(bool takes_last) {
  return takes_last ? "arith.maxsi" : "arith.minsi";
}

static const char *best_combiner(const tirx_selection *s, bool keeps_nan) {
  if (!mlirTypeIsAFloat(tirx_type(s->terms[TIRX_BEST])))
    return place_combiner(s->takes_largest);
  if (keeps_nan)
    return s->takes_largest ? "arith.maximumf" : "arith.minimumf";
  return s->takes_largest ? "arith.maxnumf" : "arith.minnumf";
}

// The numbers of the sums; -1 for those that are not needed.
typedef struct {
  intptr_t best, nan_place;
  intptr_t placed, place; // The best of the terms that may give the place, and its place.
} sums;

static MlirValue may_give_place(const expansion *e, open_sum *sum, sums known) {
  tirx_builder *b = &sum->generic.body;
  return e->selection->nan == TIRX_NAN_STOPS ? tirx_compare(b, TIRX_SLT, sum->terms[TIRX_PLACE],
                                                            known_element(sum, known.nan_place))
                                             : tirx_bool(b, true);
}

static sums build_sums(expansion *e) {
  const tirx_selection *s = e->selection;
  open_sum sum = open_sum_for(e, TIRX_BEST, best_combiner(s, s->nan != TIRX_NAN_IGNORED));
  tirx_builder *b = &sum.generic.body;
  sums known = {close_sum(e, &sum, TIRX_BEST, tirx_bool(b, true)), .nan_place = -1, .place = -1};
  known.placed = known.best;
  if (s->count == 1)
    return known;
  if (s->nan != TIRX_NAN_IGNORED) {
    sum = open_sum_for(e, TIRX_PLACE, place_combiner(s->takes_last_nan));
    known.nan_place = close_sum(e, &sum, TIRX_PLACE, is_nan(b, sum.terms[TIRX_BEST]));
  }
  if (s->nan == TIRX_NAN_STOPS) {
    sum = open_sum_for(e, TIRX_BEST, best_combiner(s, false));
    known.placed = close_sum(e, &sum, TIRX_BEST, may_give_place(e, &sum, known));
  }
  sum = open_sum_for(e, TIRX_PLACE, place_combiner(s->takes_last));
  MlirValue term = sum.terms[TIRX_BEST], best = known_element(&sum, known.placed);
  MlirValue is_best = mlirTypeIsAFloat(tirx_type(term))
                          ? tirx_compare_floats(b, TIRX_FLOAT_OEQ, term, best)
                          : tirx_compare(b, TIRX_EQ, term, best);
  known.place =
      close_sum(e, &sum, TIRX_PLACE, tirx_and(b, is_best, may_give_place(e, &sum, known)));
  return known;
}

static MlirValue has_terms(tirx_builder *b, MlirOperation op) {
  MlirValue holds = tirx_bool(b, true), operand;
  for (int loop = 0, dimension; loop < tirx_generic_loop_count(op); ++loop)
    if ((tirx_generic_reductions(op) >> loop & 1) &&
        tirx_generic_find_extent(op, loop, &operand, &dimension))
      holds = tirx_and(b, holds,
                       tirx_compare_to(b, TIRX_NE, tirx_tensor_size(b, operand, dimension), 0));
  return holds;
}

static MlirValue copy_step(tirx_builder *b, MlirOperation op, MlirValue value, tirx_map *copies) {
  if (!tirx_map_get(copies, value.ptr) && tirx_is_defined_in(value, op)) {
    MlirOperation definition = tirx_definition(value);
    for (intptr_t i = 0; i < tirx_operand_count(definition); ++i)
      copy_step(b, op, tirx_operand(definition, i), copies);
    tirx_clone(b, definition, copies);
  }
  return tirx_mapped(copies, value);
}

// Takes one step of the original body, from its outputs to the best term.
static MlirValue build_result(expansion *e, sums known, int role) {
  const tirx_selection *s = e->selection;
  tirx_arena *arena = e->b.run->arena;
  int rank = tirx_rank(start_of(s, role));
  TIRX_LIST(tirx_subscripted) operands = {0};
  TIRX_EACH (sum, e->known)
    TIRX_PUSH(arena, &operands, ((tirx_subscripted){*sum, tirx_all_loops(rank)}));
  for (int i = 0; i <= s->count; ++i) {
    MlirValue tensor =
        i < s->count ? start_of(s, i) : tirx_tensor_empty_like(&e->b, start_of(s, role));
    TIRX_PUSH(arena, &operands, ((tirx_subscripted){tensor, tirx_all_loops(rank)}));
  }
  MlirValue is_taken = has_terms(&e->b, s->op);
  tirx_open_generic last = tirx_generic_open(&e->b, rank, operands.count, operands.items);
  tirx_builder *b = &last.body;
  // The best does not depend on the place, for which any number will do.
  MlirValue terms[2] = {tirx_open_element(&last, role == TIRX_BEST ? known.best : known.placed)};
  if (s->count > 1)
    terms[TIRX_PLACE] =
        tirx_open_element(&last, role == TIRX_BEST ? e->known.count + TIRX_PLACE : known.place);
  if (role == TIRX_PLACE && s->nan == TIRX_NAN_WINS)
    terms[TIRX_PLACE] = tirx_select(b, is_nan(b, terms[TIRX_BEST]),
                                    tirx_open_element(&last, known.nan_place), terms[TIRX_PLACE]);
  tirx_map copies = {0};
  MlirBlock body = tirx_body(s->op, 0);
  for (int i = 0; i < s->count; ++i) {
    tirx_map_set(arena, &copies, s->terms[i].ptr, terms[i].ptr);
    tirx_map_set(arena, &copies,
                 tirx_argument(body, tirx_generic_input_count(s->op) + s->outputs[i]).ptr,
                 tirx_open_element(&last, e->known.count + i).ptr);
  }
  MlirValue result = copy_step(b, s->op, tirx_generic_yielded(s->op, s->outputs[role]), &copies);
  return tirx_generic_close(
      &last, tirx_select(b, is_taken, result, tirx_open_element(&last, e->known.count + role)));
}

void tirx_selection_expand(tirx_run *run, const tirx_selection *selection) {
  expansion e = {tirx_before(run, selection->op), selection};
  sums known = build_sums(&e);
  for (int role = 0; role < selection->count; ++role)
    mlirValueReplaceAllUsesOfWith(tirx_result(selection->op, selection->outputs[role]),
                                  build_result(&e, known, role));
  mlirOperationDestroy(selection->op);
}
