#include "array.h"

#include "number.h"
#include "runtime/element.h"
#include "runtime/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tirx_error *tirx_array_create(tirx_element_type element, int rank, const int64_t *sizes,
                              tirx_array *out_array) {
  tirx_array array = {.element = element, .rank = rank, .count = 1};
  double bytes = (double)tirx_element_size(element);
  for (int axis = 0; axis < rank; ++axis) {
    array.sizes[axis] = sizes[axis];
    array.count *= (size_t)sizes[axis];
    bytes = sizes[axis] && bytes ? bytes * (double)sizes[axis] : 0;
  }
  // The system may grant more than it has, and kill the process when the pages are touched.
  if (bytes <= (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE))
    array.data = calloc(array.count + 1, tirx_element_size(element));
  if (!array.data)
    return tirx_error_format("an array of %s %s does not fit in this machine's memory",
                             tirx_shape_format(rank, sizes).text, tirx_element_name(element));
  *out_array = array;
  return NULL;
}

void tirx_array_clear(tirx_array *array) {
  free(array->data);
  *array = (tirx_array){0};
}

size_t tirx_array_bytes(const tirx_array *array) {
  return array->count * tirx_element_size(array->element);
}

char *tirx_array_at(const tirx_array *array, size_t index) {
  return array->data + index * tirx_element_size(array->element);
}

double tirx_array_number(const tirx_array *array, size_t index) {
  return tirx_number_load(array->element, tirx_array_at(array, index));
}

tirx_shape_text tirx_array_position(const tirx_array *array, size_t index) {
  tirx_shape_text position = {""};
  size_t length = 0;
  size_t inner_count = array->count;
  for (int axis = 0; axis < array->rank; ++axis) {
    inner_count /= (size_t)array->sizes[axis];
    length += (size_t)snprintf(position.text + length, sizeof position.text - length, "%s%zu",
                               axis ? ", " : "", index / inner_count);
    index %= inner_count;
  }
  return position;
}

tirx_error *tirx_array_convert(tirx_array *array, tirx_element_type element) {
  if (array->element == element)
    return NULL;
  tirx_array converted;
  TIRX_RETURN_IF_ERROR(tirx_array_create(element, array->rank, array->sizes, &converted));
  for (size_t index = 0; index < array->count; ++index) {
    if (tirx_number_convert(array->element, tirx_array_at(array, index), element,
                            tirx_array_at(&converted, index)))
      continue;
    tirx_array_clear(&converted);
    return tirx_error_format("element [%s] is %.17g, which is not a value of %s",
                             tirx_array_position(array, index).text,
                             tirx_array_number(array, index), tirx_element_name(element));
  }
  tirx_array_clear(array);
  *array = converted;
  return NULL;
}

static uint64_t next_random(uint64_t *state) { // SplitMix64
  uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

static double next_normal(uint64_t *state) { // Box and Muller
  uint64_t bits = next_random(state);
  float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24F));
  return radius * cosf((float)(uint32_t)bits * (float)(0x1p-31 * M_PI));
}

void tirx_array_randomize(tirx_array *array, uint64_t seed) {
  uint64_t state = next_random(&seed);
  tirx_element_type element = array->element;
  for (size_t index = 0; index < array->count; ++index) {
    char *data = tirx_array_at(array, index);
    if (element == TIRX_ELEMENT_F8E8M0FNU)
      tirx_number_store_float(element, exp2(next_normal(&state)), data);
    else if (tirx_element_is_float(element))
      tirx_number_store_float(element, next_normal(&state), data);
    else
      *data = (char)(next_random(&state) % (element == TIRX_ELEMENT_I1 ? 2 : 100));
  }
}

/// Visits the runs of bytes that are contiguous both in the array and in strided memory.
typedef struct run_walker {
  const tirx_array *array;
  const int64_t *strides;
  int outer_rank;
  size_t run_bytes;
  size_t next_run;
  size_t dense;
  size_t strided;
} run_walker;

static run_walker start_walk(const tirx_array *array, const int64_t *strides) {
  run_walker walker = {.array = array, .strides = strides, .outer_rank = array->rank};
  int64_t run = 1;
  while (array->count && walker.outer_rank > 0 && strides[walker.outer_rank - 1] == run)
    run *= array->sizes[--walker.outer_rank];
  walker.run_bytes = (size_t)run * tirx_element_size(array->element);
  return walker;
}

static bool walk(run_walker *walker) {
  size_t run = walker->next_run++;
  walker->dense = run * walker->run_bytes;
  if (walker->dense >= tirx_array_bytes(walker->array))
    return false;
  size_t offset = 0;
  for (int axis = walker->outer_rank - 1; axis >= 0; --axis) {
    offset += run % (size_t)walker->array->sizes[axis] * (size_t)walker->strides[axis];
    run /= (size_t)walker->array->sizes[axis];
  }
  walker->strided = offset * tirx_element_size(walker->array->element);
  return true;
}

void tirx_array_gather(tirx_array *array, const char *memory, const int64_t *strides) {
  for (run_walker walker = start_walk(array, strides); walk(&walker);)
    memcpy(array->data + walker.dense, memory + walker.strided, walker.run_bytes);
}

void tirx_array_scatter(const tirx_array *array, char *memory, const int64_t *strides) {
  for (run_walker walker = start_walk(array, strides); walk(&walker);)
    memcpy(memory + walker.strided, array->data + walker.dense, walker.run_bytes);
}

void tirx_array_mark(const tirx_array *array, char *memory, const int64_t *strides, int byte) {
  for (run_walker walker = start_walk(array, strides); walk(&walker);)
    memset(memory + walker.strided, byte, walker.run_bytes);
}
