// The values that a scalar takes over one tile of a kernel's axes, and the ops on them.
//
// A value spans only the axes along which it varies, in whichever order it came, so a bias stays a
// vector and a transposed operand stays in memory order until something needs it otherwise.
#ifndef TIRX_TRANSFORMS_FRONTEND_TILED_VALUE_H
#define TIRX_TRANSFORMS_FRONTEND_TILED_VALUE_H

#include "transforms/frontend/kernel.h"

typedef struct {
  int rank;
  int axes[TIRX_MAX_TILED_AXES];
} tirx_span;

typedef struct {
  MlirValue value; // A tile, or a scalar if it spans nothing.
  tirx_span span;
  MlirValue start;      // If set, the elements count up from this index.
  unsigned zero_padded; // A bit for each axis past whose end the elements are zero.
} tirx_tiled;

// A place in a kernel's loop nest.
typedef struct {
  tirx_builder b;
  const tirx_kernel *kernel;
  const MlirValue *sizes;            // Of each axis.
  MlirValue origins[TIRX_MAX_LOOPS]; // Where the current tile starts on each axis.
} tirx_nest;

static inline tirx_tiled tirx_tiled_scalar(MlirValue value) { return (tirx_tiled){.value = value}; }
// The tiled axes among the bits of `axes`, in the kernel's order.
tirx_span tirx_span_of(const tirx_kernel *kernel, unsigned axes);
MlirType tirx_span_type(const tirx_kernel *kernel, tirx_span span, MlirType element);

// The position along an axis, as an index.
tirx_tiled tirx_tiled_coordinate(tirx_nest *nest, int axis);
// A tile over exactly `span`, which must include the value's axes.
MlirValue tirx_tiled_arrange(tirx_nest *nest, tirx_tiled value, tirx_span span);
// Brings the operands of an elementwise op to one shape, which it returns.
tirx_span tirx_tiled_unify(tirx_nest *nest, intptr_t count, const tirx_tiled *operands,
                           MlirValue *out_values);
// An elementwise op without attributes.
tirx_tiled tirx_tiled_apply(tirx_nest *nest, const char *name, MlirType element, intptr_t count,
                            const tirx_tiled *operands);
tirx_tiled tirx_tiled_binary(tirx_nest *nest, const char *name, tirx_tiled left, tirx_tiled right);
// Rounds or extends to another type of the same class, or from a signed integer to a float.
tirx_tiled tirx_tiled_convert(tirx_nest *nest, tirx_tiled value, MlirType element);
// Replaces the elements past the end of `axis` by the scalar `padding`.
tirx_tiled tirx_tiled_mask(tirx_nest *nest, tirx_tiled value, int axis, MlirValue padding);
// Combines the elements along all the reduction axes that it spans, in the CTAs that share them.
tirx_tiled tirx_tiled_reduce(tirx_nest *nest, tirx_tiled value, const char *kind);

// `subscripts` has an index for each dimension. Unless the access is `in_bounds` for every tile,
// even a single element is read as a tile, which cannot fault.
tirx_tiled tirx_tiled_load(tirx_nest *nest, MlirValue memref, const tirx_tiled *subscripts,
                           bool in_bounds);
// The subscripts must span the value's axes, and no two elements may have the same.
void tirx_tiled_store(tirx_nest *nest, tirx_tiled value, MlirValue memref,
                      const tirx_tiled *subscripts);

#endif
