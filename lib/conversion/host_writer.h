// The parts of the host plan's writer. A value is written where the plan first needs it, so ops
// that nothing on the host uses cost nothing and may be of any kind.

#ifndef TIRX_CONVERSION_HOST_WRITER_H
#define TIRX_CONVERSION_HOST_WRITER_H

#include "ir/pass.h"

/// A 64-bit integer of the plan. Narrower integers are held sign-extended, an i1 as 0 or 1, and a
/// float as its bits.
typedef struct tirx_term {
  const char *name; ///< NULL for a constant
  int64_t constant;
} tirx_term;

/// A memref. Its first element lies `offset` elements past `base`.
typedef struct tirx_host_view {
  tirx_term base, offset;
  intptr_t rank;
  tirx_term *sizes, *strides;
  int64_t element_bytes;
} tirx_host_view;

/// A branch of the plan. What it computes is gone once it has ended.
typedef struct tirx_host_scope {
  struct tirx_host_scope *parent;
  bool has_ended;
} tirx_host_scope;

typedef struct tirx_host_writer {
  tirx_run *run;
  MlirOperation function;
  TIRX_LIST(char) text;
  tirx_host_scope *scope;
  int indentation;
  int value_depth;
  int name_count;
  bool has_floats;
  tirx_map remembered;
  tirx_map names;      ///< of the arguments and the returned allocations
  tirx_map workspaces; ///< the names of the other allocations, and of constants
} tirx_host_writer;

// host_writer.c: text and arithmetic.

/// Appends to the current line, which a final newline in `format` ends.
void tirx_host_print(tirx_host_writer *writer, const char *format, ...) TIRX_PRINTF(2);
const char *tirx_host_quote(tirx_host_writer *writer, MlirStringRef text);
const char *tirx_host_new_name(tirx_host_writer *writer, const char *stem);

void tirx_host_begin_scope(tirx_host_writer *writer);
void tirx_host_end_scope(tirx_host_writer *writer);
/// Keeps a pointer under `key` until the current scope ends.
void tirx_host_remember(tirx_host_writer *writer, const void *key, const void *item);
const void *tirx_host_recall(const tirx_host_writer *writer, const void *key);

static inline tirx_term tirx_term_constant(int64_t value) { return (tirx_term){.constant = value}; }
const char *tirx_term_text(tirx_host_writer *writer, tirx_term term);
/// `operation` is one of the plan's binary operations. Folds, and reuses an equal expression.
tirx_term tirx_term_apply(tirx_host_writer *writer, const char *operation, tirx_term left,
                          tirx_term right);
tirx_term tirx_term_apply_constant(tirx_host_writer *writer, const char *operation, tirx_term left,
                                   int64_t right);
tirx_term tirx_term_apply_unary(tirx_host_writer *writer, const char *operation, tirx_term operand);
/// Of conditions, which are 0 or 1.
tirx_term tirx_term_both(tirx_host_writer *writer, tirx_term left, tirx_term right);
tirx_term tirx_term_either(tirx_host_writer *writer, tirx_term left, tirx_term right);
tirx_term tirx_term_select(tirx_host_writer *writer, tirx_term condition, tirx_term if_true,
                           tirx_term if_false);
void tirx_host_check(tirx_host_writer *writer, tirx_term condition, MlirStringRef message);

// host_values.c: scalars.

tirx_term tirx_host_scalar(tirx_host_writer *writer, MlirValue value);
/// Bounds the recursion through definitions; pair with tirx_host_leave_value. Gives the defining
/// op.
MlirOperation tirx_host_enter_value(tirx_host_writer *writer, MlirValue value);
void tirx_host_leave_value(tirx_host_writer *writer);
_Noreturn void tirx_host_refuse(tirx_host_writer *writer, MlirOperation op);

// host_views.c: memrefs.

const tirx_host_view *tirx_host_view_of(tirx_host_writer *writer, MlirValue memref);
tirx_term tirx_host_address(tirx_host_writer *writer, const tirx_host_view *view);
/// The strides that a memref's type fixes, followed by its offset; the others are dynamic.
int64_t *tirx_host_static_strides(tirx_host_writer *writer, MlirValue memref);
/// Writes the checks that `op` needs at run time, if it makes a view.
void tirx_host_check_view(tirx_host_writer *writer, MlirOperation op);

#endif
