#include "queries.h"

#include <inttypes.h>
#include <string.h>

static void print_place(const tirx_layout_picture *picture, int64_t index, tirx_point place) {
  tirx_picture_write_element(picture, index, stdout);
  fputs(": ", stdout);
  tirx_picture_write_place(picture, place, stdout);
  putchar('\n');
}

void print_places(const tirx_layout_picture *picture, int64_t index) {
  for (int64_t copy = 0; copy < tirx_layout_copy_count(&picture->layout); ++copy)
    print_place(picture, index, tirx_layout_place_of_copy(&picture->layout, index, copy));
}

static bool matches(tirx_point place, tirx_point wanted) {
  for (int axis = 0; axis < TIRX_AXIS_COUNT; ++axis)
    if (wanted.along[axis] >= 0 && wanted.along[axis] != place.along[axis])
      return false;
  return true;
}

void print_residents(const tirx_layout_picture *picture, tirx_point wanted) {
  const tirx_layout *layout = &picture->layout;
  int64_t size = tirx_layout_size(layout), copies = tirx_layout_copy_count(layout), found = 0;
  for (int64_t index = 0; index < size; ++index)
    for (int64_t copy = 0; copy < copies; ++copy) {
      tirx_point place = tirx_layout_place_of_copy(layout, index, copy);
      if (matches(place, wanted)) {
        print_place(picture, index, place);
        ++found;
      }
    }
  if (!found)
    puts("no element lives there");
}

// Whether `from` has a copy of the element at each place where `to` has one, on the axes that are
// not in the mask `ignored`.
static bool covers(const tirx_layout *from, const tirx_layout *to, int64_t index,
                   unsigned ignored) {
  int64_t copies = tirx_layout_copy_count(from);
  for (int64_t needed = 0; needed < tirx_layout_copy_count(to); ++needed) {
    tirx_point wanted = tirx_layout_place_of_copy(to, index, needed);
    for (int axis = 0; axis < TIRX_AXIS_COUNT; ++axis)
      if (ignored >> axis & 1)
        wanted.along[axis] = -1;
    int64_t copy = 0;
    while (copy < copies && !matches(tirx_layout_place_of_copy(from, index, copy), wanted))
      ++copy;
    if (copy == copies)
      return false;
  }
  return true;
}

static bool covers_all(const tirx_layout *from, const tirx_layout *to, unsigned ignored) {
  for (int64_t index = tirx_layout_size(from); index--;)
    if (!covers(from, to, index, ignored))
      return false;
  return true;
}

void print_comparison(const tirx_layout_picture *left, const tirx_layout_picture *right) {
  const tirx_layout *from = &left->layout, *to = &right->layout;
  int64_t size = tirx_layout_size(from), first = 0, differing = 0;
  for (int64_t index = size; index--;)
    if (!covers(from, to, index, 0) || !covers(to, from, index, 0)) {
      first = index;
      ++differing;
    }
  if (!differing) {
    puts("the same: every element has the same places in both");
    return;
  }
  printf("different: %" PRId64 " of %" PRId64 " elements have other places\nin the first:\n",
         differing, size);
  print_places(left, first);
  puts("in the second:");
  print_places(right, first);
  if (!tirx_layout_is_distribution(from) || !tirx_layout_is_distribution(to))
    return;
  unsigned registers = 1U << TIRX_AXIS_REGISTER, lanes = 1U << TIRX_AXIS_LANE;
  printf("from the first to the second, elements move %s\n",
         covers_all(from, to, registers)           ? "only within each thread"
         : covers_all(from, to, registers | lanes) ? "between the lanes of a warp"
                                                   : "between warps");
}
