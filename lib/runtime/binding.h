// Checks a caller's view against what the plan declares, and puts it in the plan's slots.

#ifndef TIRX_RUNTIME_BINDING_H
#define TIRX_RUNTIME_BINDING_H

#include "runtime/plan.h"

/// "128x64", with "?" for a dynamic extent. Returned by value, for use in a message.
typedef struct tirx_shape_text {
  char text[TIRX_MAX_BUFFER_RANK * 21 + 1];
} tirx_shape_text;

tirx_shape_text tirx_shape_format(int rank, const int64_t *sizes);

/// `sizes` are the required ones. Without `has_address`, a buffer's address stays unknown.
/// The error does not name the binding.
tirx_error *tirx_binding_bind(const tirx_plan_binding *binding, const int64_t *sizes,
                              const tirx_view *view, bool has_address, tirx_plan_value *slots);

/// Fails if a written buffer certainly shares bytes with itself or another. Views that interleave
/// get the benefit of the doubt. All of the plan's buffers must be bound.
tirx_error *tirx_bindings_check_overlap(const tirx_plan *plan, const tirx_plan_value *slots);

#endif
