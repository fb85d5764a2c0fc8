// Creates ops at an insertion point. The integer helpers fold constants and identities.
#ifndef TIRX_IR_BUILDER_H
#define TIRX_IR_BUILDER_H

#include "ir/pass.h"

typedef struct {
  tirx_run *run;
  MlirBlock block;
  MlirOperation before; // Null: at the end of the block.
  MlirLocation location;
} tirx_builder;

// These take the location of `op`. Ops come out in the order in which they are built.
tirx_builder tirx_before(tirx_run *run, MlirOperation op);
tirx_builder tirx_after(tirx_run *run, MlirOperation op);
// These keep the location of `b`. The end of a block is before its terminator, if it has one.
tirx_builder tirx_at_start(const tirx_builder *b, MlirBlock block);
tirx_builder tirx_at_end(const tirx_builder *b, MlirBlock block);

// Expands to a count and an array, as the functions below take them.
#define TIRX_VALUES(...) TIRX_COUNT(((MlirValue[]){__VA_ARGS__})), ((MlirValue[]){__VA_ARGS__})
#define TIRX_TYPES(...) TIRX_COUNT(((MlirType[]){__VA_ARGS__})), ((MlirType[]){__VA_ARGS__})
#define TIRX_NONE 0, NULL

// Set the attributes afterwards, with tirx_set and its kin. Regions start without a block.
MlirOperation tirx_create(tirx_builder *b, const char *name, intptr_t operand_count,
                          const MlirValue *operands, intptr_t result_count, const MlirType *results,
                          int region_count);
// An op with no result, and an op with one.
MlirOperation tirx_op(tirx_builder *b, const char *name, intptr_t count, const MlirValue *operands);
MlirValue tirx_value(tirx_builder *b, const char *name, MlirType type, intptr_t count,
                     const MlirValue *operands);
MlirBlock tirx_add_block(MlirOperation op, intptr_t region, intptr_t count, const MlirType *types);
void tirx_move(tirx_builder *b, MlirOperation op);
// A deep copy whose operands go through `map`, which gains the results. `map` may be NULL.
MlirOperation tirx_clone(tirx_builder *b, MlirOperation op, tirx_map *map);
// An op of the same name and attributes, with other operands and results, and empty regions.
MlirOperation tirx_create_like(tirx_builder *b, MlirOperation op, intptr_t operand_count,
                               const MlirValue *operands, intptr_t result_count,
                               const MlirType *results);

MlirType tirx_index_type(const tirx_builder *b);
MlirType tirx_integer_type(const tirx_builder *b, unsigned width);

MlirValue tirx_constant(tirx_builder *b, MlirAttribute attribute);
// A scalar, or a splat tile, of an integer, index or float type.
MlirValue tirx_number(tirx_builder *b, MlirType type, double value);
MlirValue tirx_int(tirx_builder *b, MlirType type, int64_t value);
MlirValue tirx_index(tirx_builder *b, int64_t value);
MlirValue tirx_i32(tirx_builder *b, int64_t value);
MlirValue tirx_i64(tirx_builder *b, int64_t value);
MlirValue tirx_bool(tirx_builder *b, bool value);

// An arith op whose result has its operands' type: `tirx_binary(b, "arith.minsi", x, y)`.
MlirValue tirx_binary(tirx_builder *b, const char *name, MlirValue left, MlirValue right);
MlirValue tirx_add(tirx_builder *b, MlirValue left, MlirValue right);
MlirValue tirx_sub(tirx_builder *b, MlirValue left, MlirValue right);
MlirValue tirx_mul(tirx_builder *b, MlirValue left, MlirValue right);
MlirValue tirx_div(tirx_builder *b, MlirValue left, MlirValue right); // Unsigned.
MlirValue tirx_rem(tirx_builder *b, MlirValue left, MlirValue right); // Unsigned.
MlirValue tirx_and(tirx_builder *b, MlirValue left, MlirValue right);
MlirValue tirx_or(tirx_builder *b, MlirValue left, MlirValue right);
MlirValue tirx_add_by(tirx_builder *b, MlirValue left, int64_t right);
MlirValue tirx_mul_by(tirx_builder *b, MlirValue left, int64_t right);
MlirValue tirx_div_by(tirx_builder *b, MlirValue left, int64_t right);
MlirValue tirx_rem_by(tirx_builder *b, MlirValue left, int64_t right);

// In the order of arith.cmpi's predicates.
typedef enum {
  TIRX_EQ,
  TIRX_NE,
  TIRX_SLT,
  TIRX_SLE,
  TIRX_SGT,
  TIRX_SGE,
  TIRX_ULT,
  TIRX_ULE,
  TIRX_UGT,
  TIRX_UGE,
} tirx_predicate;

// Some of arith.cmpf's. The ordered ones, with an O, are false for NaN.
enum {
  TIRX_FLOAT_OEQ = 1,
  TIRX_FLOAT_OGT = 2,
  TIRX_FLOAT_OLE = 5,
  TIRX_FLOAT_ONE = 6,
  TIRX_FLOAT_UEQ = 8,
  TIRX_FLOAT_UGT = 9,
  TIRX_FLOAT_UNE = 13,
  TIRX_FLOAT_UNO = 14,
};

MlirValue tirx_compare(tirx_builder *b, tirx_predicate predicate, MlirValue left, MlirValue right);
MlirValue tirx_compare_to(tirx_builder *b, tirx_predicate predicate, MlirValue left, int64_t right);
// Of scalars. `predicate` is arith.cmpf's.
MlirValue tirx_compare_floats(tirx_builder *b, int64_t predicate, MlirValue left, MlirValue right);
MlirValue tirx_select(tirx_builder *b, MlirValue condition, MlirValue yes, MlirValue no);
// Between scalar integer and index types, extending the sign (i1 extends with zeros).
MlirValue tirx_cast(tirx_builder *b, MlirValue value, MlirType type);
// memref.dim, or the static size.
MlirValue tirx_size(tirx_builder *b, MlirValue memref, int64_t dimension);

// Structured control flow. Bodies start with an scf.yield of nothing; tirx_yield sets its operands.
MlirOperation tirx_for(tirx_builder *b, MlirValue lower, MlirValue upper, MlirValue step,
                       intptr_t count, const MlirValue *initial);
MlirOperation tirx_if(tirx_builder *b, MlirValue condition, intptr_t count, const MlirType *results,
                      bool has_else);
void tirx_yield(MlirBlock block, intptr_t count, const MlirValue *values);
// A builder for ops that run only if `condition` holds.
tirx_builder tirx_when(tirx_builder *b, MlirValue condition);

// The parts of an scf.for. Carried values are numbered as the loop's results.
enum { TIRX_FOR_LOWER, TIRX_FOR_UPPER, TIRX_FOR_STEP, TIRX_FOR_FIRST_CARRIED };
static inline MlirValue tirx_for_variable(MlirOperation loop) {
  return tirx_argument(tirx_body(loop, 0), 0);
}
static inline MlirValue tirx_for_carried(MlirOperation loop, intptr_t position) {
  return tirx_argument(tirx_body(loop, 0), position + 1);
}
static inline MlirOperation tirx_terminator(MlirOperation op, intptr_t region) {
  return mlirBlockGetTerminator(tirx_body(op, region));
}
// A copy of `op` before it, with other operands and results, which takes over its regions.
MlirOperation tirx_recreate(tirx_run *run, MlirOperation op, tirx_values operands, intptr_t count,
                            const MlirType *results);
// Replaces an scf.for by one that also carries `initial`, each yielded unchanged for now.
MlirOperation tirx_for_extend(tirx_run *run, MlirOperation loop, intptr_t count,
                              const MlirValue *initial);
// Removes the values that scf.for and scf.if ops in `root` carry in vain, and all dead ops.
void tirx_prune(tirx_run *run, MlirOperation root);
// Likewise, and ops with effects go too unless they are wanted, or a wanted op needs their results.
void tirx_prune_to(tirx_run *run, MlirOperation root,
                   bool (*is_wanted)(MlirOperation op, void *data), void *data);

#endif
