// An element of a tensor, as an expression in the axes of a kernel.
//
// A formula says what is computed, and no longer by which ops: broadcasts, transposes and reshapes
// have become subscripts. Equal formulas are the same pointer. A softmax of scaled scores is
//
//   x = dot(q[i, d], k[j, d]) * 0.125
//   exp(x - reduce max(x)) / reduce add(exp(x - reduce max(x)))
//
// What is computed from a `dot` stays in f32, where the program rounds it to 16 bits.
#ifndef TIRX_TRANSFORMS_FRONTEND_FORMULA_H
#define TIRX_TRANSFORMS_FRONTEND_FORMULA_H

#include "transforms/frontend/generic.h"

#include <string.h>

// The two axes that formulas sum over. All later ones are parallel.
enum { TIRX_KEY_AXIS, TIRX_DEPTH_AXIS, TIRX_FIRST_PARALLEL_AXIS };

typedef enum {
  TIRX_FORMULA_CONSTANT,
  TIRX_FORMULA_SCALAR,  // `source`, which is the same in the whole kernel.
  TIRX_FORMULA_INDEX,   // The sum of each axis times its stride.
  TIRX_FORMULA_ELEMENT, // Of `source`. A subscript that is an index covers its dimension.
  TIRX_FORMULA_LOOKUP,  // Of `source`, at any subscripts.
  TIRX_FORMULA_APPLY,   // The arith or math op `name`.
  TIRX_FORMULA_DOT,     // The sum of the two operands' product over the depth axis.
  TIRX_FORMULA_REDUCE,  // The operand, combined by `name` over the key axis.
} tirx_formula_kind;

typedef struct tirx_formula tirx_formula;
struct tirx_formula {
  tirx_formula_kind kind;
  MlirType type;
  const char *name;
  MlirAttribute attribute; // A constant's value, or a comparison's predicate.
  MlirValue source;
  int64_t strides[TIRX_MAX_LOOPS];
  int count;
  const tirx_formula *operands[TIRX_MAX_LOOPS];

  // These follow from the above.
  unsigned axes; // A bit for each along which it varies.
  bool has_dot, has_reduce;
  int64_t size; // Written out as a tree. It is limited, so that a walk needs no memory.
  MlirLocation location;
};

typedef struct {
  tirx_run *run;
  MlirLocation location;         // Of the formulas that are made next.
  TIRX_LIST(tirx_formula *) all; // Operands first.
  int axis_count;
  int64_t extents[TIRX_MAX_LOOPS]; // May be dynamic.
} tirx_formulas;

// These simplify what they make. They give NULL if an operand is NULL or a limit is reached.
const tirx_formula *tirx_formula_make(tirx_formulas *pool, tirx_formula formula);
const tirx_formula *tirx_formula_number(tirx_formulas *pool, MlirType type, double value);
const tirx_formula *tirx_formula_unary(tirx_formulas *pool, const char *name, MlirType type,
                                       const tirx_formula *operand);
const tirx_formula *tirx_formula_binary(tirx_formulas *pool, const char *name,
                                        const tirx_formula *left, const tirx_formula *right);
const tirx_formula *tirx_formula_select(tirx_formulas *pool, const tirx_formula *condition,
                                        const tirx_formula *yes, const tirx_formula *no);
// The index that is that axis; zero for TIRX_NO_LOOP.
const tirx_formula *tirx_formula_axis(tirx_formulas *pool, int axis);
const tirx_formula *tirx_formula_replace(tirx_formulas *pool, const tirx_formula *formula,
                                         const tirx_formula *from, const tirx_formula *to);

// A new axis, or TIRX_NO_LOOP if there are too many.
int tirx_formulas_add_axis(tirx_formulas *pool, int64_t extent);
// Writes a parallel axis as `axis * factor + new axis` in every formula, if it can.
bool tirx_formulas_split_axis(tirx_formulas *pool, int axis, int64_t factor);

static inline bool tirx_formula_is(const tirx_formula *formula, const char *name) {
  return formula->kind == TIRX_FORMULA_APPLY && !strcmp(formula->name, name);
}
static inline bool tirx_formula_varies(const tirx_formula *formula, int axis) {
  return formula->axes >> axis & 1;
}
static inline bool tirx_is_half(MlirType type) {
  return mlirTypeIsAF16(type) || mlirTypeIsABF16(type);
}
// A constant's value, with true as 1; NaN for any other formula.
double tirx_formula_constant(const tirx_formula *formula);
// The operand of a product or quotient with a finite constant, which multiplies `*scale`; or NULL.
const tirx_formula *tirx_formula_scaled(const tirx_formula *formula, double *scale);
// The narrowest number that a factor of a product is a widening of, times `*scale`.
const tirx_formula *tirx_formula_narrowed(const tirx_formula *formula, double *scale);
// The axis with the largest stride in an index, or TIRX_NO_LOOP.
int tirx_formula_outer_axis(const tirx_formula *index);

#endif
