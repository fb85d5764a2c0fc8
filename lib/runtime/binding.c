#include "runtime/binding.h"

#include "runtime/element.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>

tirx_shape_text tirx_shape_format(int rank, const int64_t *sizes) {
  tirx_shape_text shape = {"()"};
  size_t length = 0;
  for (int axis = 0; axis < rank; ++axis) {
    const char *separator = axis ? "x" : "";
    char *end = shape.text + length;
    size_t room = sizeof shape.text - length;
    if (sizes[axis] == TIRX_DYNAMIC_EXTENT)
      length += (size_t)snprintf(end, room, "%s?", separator);
    else
      length += (size_t)snprintf(end, room, "%s%" PRId64, separator, sizes[axis]);
  }
  return shape;
}

static tirx_error *check_sizes(int rank, const int64_t *required, const tirx_view *view) {
  if (view->rank != rank)
    return tirx_error_format("expected rank %d (shape %s), got rank %d", rank,
                             tirx_shape_format(rank, required).text, view->rank);
  if (rank && !view->sizes)
    return tirx_error_format("its sizes are a null pointer");
  for (int axis = 0; axis < rank; ++axis) {
    if (view->sizes[axis] < 0)
      return tirx_error_format("dimension %d has the negative size %" PRId64, axis,
                               view->sizes[axis]);
    if (required[axis] != TIRX_DYNAMIC_EXTENT && required[axis] != view->sizes[axis])
      return tirx_error_format("expected shape %s, got %s", tirx_shape_format(rank, required).text,
                               tirx_shape_format(rank, view->sizes).text);
  }
  return NULL;
}

static tirx_error *too_large(void) {
  return tirx_error_format("it spans more bytes than an address can reach");
}

static tirx_error *bind_strides(const tirx_plan_binding *binding, const tirx_view *view,
                                bool is_empty, tirx_plan_value *out_strides) {
  int64_t dense_stride = 1;
  int64_t last_element = 0;
  for (int axis = view->rank - 1; axis >= 0; --axis) {
    int64_t size = view->sizes[axis];
    int64_t stride = view->strides ? view->strides[axis] : dense_stride;
    int64_t required = binding->is_strided ? binding->strides[axis] : dense_stride;
    if (is_empty || size == 1) {
      // No address depends on this stride, and frameworks leave anything in it.
      if (required != TIRX_DYNAMIC_EXTENT)
        stride = required;
      else if (stride < 0)
        stride = dense_stride;
    } else if (required != TIRX_DYNAMIC_EXTENT && stride != required) {
      return tirx_error_format("dimension %d has stride %" PRId64 ", but the program was compiled "
                               "for %" PRId64 "; copy the buffer, or compile for a strided memref",
                               axis, stride, required);
    } else if (stride < 0) {
      return tirx_error_format("dimension %d has the negative stride %" PRId64, axis, stride);
    } else if (stride == 0 && binding->parameter.is_written) {
      return tirx_error_format("it is written, so dimension %d cannot have stride 0", axis);
    }
    out_strides[axis] = (tirx_plan_value){stride, true};

    int64_t reach = 0;
    if (__builtin_mul_overflow(dense_stride, size ? size : 1, &dense_stride) ||
        __builtin_mul_overflow(stride, is_empty ? 0 : size - 1, &reach) ||
        __builtin_add_overflow(last_element, reach, &last_element))
      return too_large();
  }
  return last_element < INT64_MAX / (int64_t)tirx_element_size(view->element) ? NULL : too_large();
}

tirx_error *tirx_binding_bind(const tirx_plan_binding *binding, const int64_t *sizes,
                              const tirx_view *view, bool has_address, tirx_plan_value *slots) {
  const tirx_parameter *parameter = &binding->parameter;
  if (view->element != parameter->element) {
    const char *given = tirx_element_name(view->element);
    return tirx_error_format("expected element type %s, got %s",
                             tirx_element_name(parameter->element), given ? given : "no valid one");
  }
  TIRX_RETURN_IF_ERROR(check_sizes(parameter->rank, sizes, view));

  slots += binding->first_slot;
  if (parameter->is_scalar) {
    if (!view->data)
      return tirx_error_format("the pointer to its value is null");
    slots[0] = (tirx_plan_value){tirx_element_load_bits(view->element, view->data), true};
    return NULL;
  }

  bool is_empty = false;
  for (int axis = 0; axis < view->rank; ++axis) {
    slots[1 + axis] = (tirx_plan_value){view->sizes[axis], true};
    is_empty |= view->sizes[axis] == 0;
  }
  TIRX_RETURN_IF_ERROR(bind_strides(binding, view, is_empty, slots + 1 + view->rank));
  if (!has_address)
    return NULL;

  uintptr_t address = (uintptr_t)view->data;
  if (!is_empty && !address)
    return tirx_error_format("its data is a null pointer");
  if (!is_empty && address % tirx_element_size(view->element))
    return tirx_error_format("its address is not a multiple of the element's %zu bytes",
                             tirx_element_size(view->element));
  slots[0] = (tirx_plan_value){(int64_t)address, true};
  return NULL;
}

typedef struct footprint {
  uint64_t address;
  uint64_t span;  ///< from the first byte to just past the last; 0 if there is none
  uint64_t bytes; ///< of the elements, not counting repeats along a stride of 0
} footprint;

static footprint footprint_of(const tirx_plan_binding *binding, const tirx_plan_value *slots) {
  int rank = binding->parameter.rank;
  uint64_t element_size = tirx_element_size(binding->parameter.element);
  slots += binding->first_slot;
  footprint result = {(uint64_t)slots[0].value, element_size, element_size};
  for (int axis = 0; axis < rank; ++axis) {
    uint64_t size = (uint64_t)slots[1 + axis].value;
    uint64_t stride = (uint64_t)slots[1 + rank + axis].value;
    if (size == 0)
      return (footprint){0};
    result.span += (size - 1) * stride * element_size;
    result.bytes *= stride ? size : 1;
  }
  return binding->parameter.is_scalar ? (footprint){0} : result;
}

static bool certainly_overlap(footprint left, footprint right) {
  if (!left.span || !right.span)
    return false;
  // Not a tail call with the two swapped, which clang 22 lets overwrite the caller's structs.
  const footprint *first = left.address <= right.address ? &left : &right;
  const footprint *later = first == &left ? &right : &left;
  // The later one's first byte is its own, and so is every byte of a buffer without gaps.
  return first->address == later->address ||
         (first->span == first->bytes && later->address - first->address < first->span);
}

static const tirx_plan_binding *binding_at(const tirx_plan *plan, uint32_t index) {
  return index < plan->arguments.count ? &plan->arguments.items[index]
                                       : &plan->results.items[index - plan->arguments.count];
}

tirx_error *tirx_bindings_check_overlap(const tirx_plan *plan, const tirx_plan_value *slots) {
  uint32_t count = plan->arguments.count + plan->results.count;
  for (uint32_t index = 0; index < count; ++index) {
    const tirx_plan_binding *written = binding_at(plan, index);
    if (!written->parameter.is_written)
      continue;
    footprint own = footprint_of(written, slots);
    if (own.span < own.bytes)
      return tirx_error_format("'%s' is written, but its strides make elements share an address",
                               written->parameter.name);
    for (uint32_t other = 0; other < count; ++other)
      if (other != index && certainly_overlap(own, footprint_of(binding_at(plan, other), slots)))
        return tirx_error_format("'%s' is written, so it must not overlap '%s'",
                                 written->parameter.name, binding_at(plan, other)->parameter.name);
  }
  return NULL;
}
