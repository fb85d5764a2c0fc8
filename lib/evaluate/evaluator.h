// What the evaluator's files share.
#ifndef TIRX_EVALUATE_EVALUATOR_H
#define TIRX_EVALUATE_EVALUATOR_H

#include "evaluate/evaluate.h"
#include "ir/pass.h"

enum { TIRX_DATUM_MAX_RANK = 16 };

// What a value holds at present. A scalar or tile owns its cells, which are dense, and each run of
// its op overwrites them. A memref is a view that has been checked to lie within its storage.
typedef struct {
  int rank;
  int64_t sizes[TIRX_DATUM_MAX_RANK], strides[TIRX_DATUM_MAX_RANK];
  int64_t offset; // of a memref's first element in `cells`
  int64_t count;  // of `cells`
  tirx_cell *cells;
  int width; // in bits, of an element
  bool is_float, is_memref;
  bool is_repacked; // the storage is dense here, although its type says otherwise
} tirx_datum;

typedef struct {
  tirx_run *run;
  tirx_map data;  // of each value
  tirx_map rules; // of each op that has run
  int64_t program_id, program_count;
} tirx_evaluator;

typedef tirx_cell (*tirx_element_function)(tirx_cell a, tirx_cell b, int width);

// How to evaluate one kind of op: as a whole, or else by one of the functions of its elements.
typedef struct {
  const char *name;
  void (*whole)(tirx_evaluator *e, MlirOperation op);
  tirx_element_function element; // given the width of its first operand
  double (*unary)(double);
  double (*binary)(double, double);
} tirx_rule;

// Each ends with a rule that has no name.
extern const tirx_rule tirx_access_rules[], tirx_constant_rules[], tirx_control_rules[],
    tirx_elementwise_rules[], tirx_memref_rules[], tirx_tile_rules[];

// NULL if there is none.
const tirx_rule *tirx_rule_named(const char *name);
// Runs all but the terminator, and returns that.
MlirOperation tirx_evaluate_block(tirx_evaluator *e, MlirBlock block);
void tirx_evaluate_elements(tirx_evaluator *e, MlirOperation op, const tirx_rule *rule);
_Noreturn void tirx_cannot_evaluate(tirx_evaluator *e, MlirOperation op, const char *reason);

tirx_datum *tirx_datum_of(tirx_evaluator *e, MlirValue value);
static inline tirx_datum *tirx_input(tirx_evaluator *e, MlirOperation op, intptr_t position) {
  return tirx_datum_of(e, tirx_operand(op, position));
}
static inline tirx_datum *tirx_output(tirx_evaluator *e, MlirOperation op) {
  return tirx_datum_of(e, tirx_result(op, 0));
}
static inline int64_t tirx_input_integer(tirx_evaluator *e, MlirOperation op, intptr_t position) {
  return tirx_input(e, op, position)->cells->integer;
}
void tirx_datum_assign(tirx_datum *to, const tirx_datum *from);
void tirx_datum_fill(tirx_datum *tile, tirx_cell cell);
// Sets `strides` and `count` from `sizes`; false if they are negative or too large.
bool tirx_datum_pack(tirx_datum *datum);
// Gives a memref whose sizes are set dense storage: `cells`, or if that is NULL, new NaNs.
void tirx_datum_store_in(tirx_evaluator *e, MlirOperation op, MlirValue memref, tirx_cell *cells);

// Reads an attribute such as `static_sizes`, whose dynamic entries are operands. Gives its length.
int tirx_mixed_list(tirx_evaluator *e, MlirOperation op, const char *name, intptr_t *next_operand,
                    int64_t out_list[TIRX_DATUM_MAX_RANK]);
// Entry `d` of the op's `dims`, by default the last `count` of `rank` dimensions.
int tirx_spanned_axis(MlirOperation op, int d, int count, int rank);
void tirx_copy_cells(int rank, const int64_t *sizes, tirx_cell *to, const int64_t *to_strides,
                     const tirx_cell *from, const int64_t *from_strides);
// An integer or float attribute, as an element of `like`.
tirx_cell tirx_cell_of(MlirAttribute number, const tirx_datum *like);

static inline int64_t tirx_sign_extend(uint64_t bits, int width) {
  return (int64_t)(bits << (64 - width)) >> (64 - width);
}

#endif
