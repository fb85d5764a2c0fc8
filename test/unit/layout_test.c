// Seeded property tests of the layout algebra. Each compares an answer with what enumerating every
// element and replica gives, and must see enough representable cases to mean something.
#include "layout/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CASES = 1500, MAX_PLACES = 1024, RANK = 3 };

static uint64_t random_state;

static void fail(const char *condition, int line) {
  fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, line, condition);
  exit(1);
}

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static int64_t below(int64_t limit) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(random_state >> 33) % limit;
}

static void shuffle(int64_t *order, int count) {
  for (int i = 0; i < count; i++) {
    order[i] = i;
    int64_t other = below(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
}

// The reference: every place of an element, by the definition in layout.h.

typedef struct {
  int count;
  tirx_point points[MAX_PLACES];
} places;

static int64_t swizzled(tirx_swizzle swizzle, int64_t offset) {
  int64_t result = offset;
  for (int bit = swizzle.base; bit < swizzle.base + swizzle.bits; bit++)
    result ^= ((offset >> (bit + swizzle.shift)) & 1) << bit;
  return result;
}

static int64_t product_of_extents(const tirx_digit *digits, int count) {
  return count == 0 ? 1 : digits->extent * product_of_extents(digits + 1, count - 1);
}

static void walk(const tirx_digit *digits, int count, int64_t number, tirx_point *point) {
  for (int i = 0; i < count; i++)
    point->along[digits[i].axis] += number / product_of_extents(digits + i + 1, count - i - 1) %
                                    digits[i].extent * digits[i].stride;
}

static bool same_point(tirx_point left, tirx_point right) {
  return memcmp(&left, &right, sizeof left) == 0;
}

static bool contains(const places *set, tirx_point point) {
  for (int i = 0; i < set->count; i++)
    if (same_point(set->points[i], point))
      return true;
  return false;
}

// Adds the places of an element, moved by `origin` before the swizzle.
static void add_places(const tirx_layout *layout, int64_t index, tirx_point origin, places *set) {
  for (int64_t i = 0; i < product_of_extents(layout->replicas, layout->replica_count); i++) {
    tirx_point point = origin;
    for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
      point.along[axis] += layout->offset.along[axis];
    walk(layout->digits, layout->digit_count, index, &point);
    walk(layout->replicas, layout->replica_count, i, &point);
    point.along[TIRX_AXIS_MEMORY] = swizzled(layout->swizzle, point.along[TIRX_AXIS_MEMORY]);
    CHECK(set->count < MAX_PLACES);
    set->points[set->count++] = point;
  }
}

static void places_of(const tirx_layout *layout, int64_t index, places *out_set) {
  out_set->count = 0;
  add_places(layout, index, (tirx_point){0}, out_set);
}

static void check_places(const tirx_layout *layout, int64_t index, const places *expected) {
  places actual;
  places_of(layout, index, &actual);
  for (int i = 0; i < actual.count; i++)
    CHECK(contains(expected, actual.points[i]));
  for (int i = 0; i < expected->count; i++)
    CHECK(contains(&actual, expected->points[i]));
}

static void check_same_element(const tirx_layout *layout, int64_t index,
                               const tirx_layout *original, int64_t original_index) {
  places expected;
  places_of(original, original_index, &expected);
  check_places(layout, index, &expected);
}

static void split_index(const tirx_shape *shape, int64_t index, int64_t *out_coordinates) {
  for (int d = shape->rank - 1; d >= 0; index /= shape->extents[d--])
    out_coordinates[d] = index % shape->extents[d];
}

static int64_t join_index(const tirx_shape *shape, const int64_t *coordinates) {
  int64_t index = 0;
  for (int d = 0; d < shape->rank; d++)
    index = index * shape->extents[d] + coordinates[d];
  return index;
}

// Random layouts.

typedef struct {
  tirx_layout layout;
  tirx_shape shape;
  int64_t size;
} sample;

// Digits that nest in a random order, sometimes with gaps; if `overlap`, with any strides.
static sample random_sample(int digit_count, bool overlap) {
  static const tirx_axis axes[] = {TIRX_AXIS_MEMORY, TIRX_AXIS_MEMORY, TIRX_AXIS_REGISTER,
                                   TIRX_AXIS_LANE};
  sample result = {.shape = {RANK, {1, 1, 1}}, .size = 1};
  tirx_layout *layout = &result.layout;
  layout->digit_count = (int)below(digit_count + 1);
  layout->replica_count = (int)below(2) * (int)below(3);
  int64_t order[TIRX_MAX_DIGITS], spans[TIRX_AXIS_COUNT] = {0};
  shuffle(order, layout->digit_count + layout->replica_count);
  for (int i = 0; i < layout->digit_count + layout->replica_count; i++) {
    tirx_axis axis = axes[below(4)];
    tirx_digit digit = {1 + below(4), overlap ? below(7) : spans[axis] + 1 + below(5) / 4, axis};
    spans[axis] += (digit.extent - 1) * digit.stride;
    if (order[i] < layout->digit_count)
      layout->digits[order[i]] = digit;
    else
      layout->replicas[order[i] - layout->digit_count] = digit;
  }
  for (int i = 0, dimension = 0; i < layout->digit_count; i++) {
    dimension += dimension < RANK - 1 && below(2);
    result.shape.extents[dimension] *= layout->digits[i].extent;
    result.size *= layout->digits[i].extent;
  }
  if (below(3) == 0)
    layout->offset.along[axes[below(4)]] = below(9);
  if (below(3) == 0)
    layout->swizzle = (tirx_swizzle){1 + (int)below(3), (int)below(2), 1 + (int)below(3)};
  return result;
}

static sample any_sample(void) { return random_sample(4, below(3) == 0); }

// Properties. Each returns whether its case was representable.

static bool apply_size_and_span_agree(void) {
  sample s = any_sample();
  CHECK(tirx_layout_size(&s.layout) == s.size && tirx_shape_size(&s.shape) == s.size);
  tirx_layout plain = s.layout;
  plain.swizzle.bits = 0;
  tirx_point highest = {0};
  for (int64_t index = 0; index < s.size; index++) {
    places set;
    places_of(&s.layout, index, &set);
    CHECK(same_point(tirx_layout_apply(&s.layout, index), set.points[0]));
    places_of(&plain, index, &set);
    highest = set.points[set.count - 1];
  }
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    CHECK(tirx_layout_span(&s.layout, axis) == highest.along[axis] + 1);
  return true;
}

static bool invert_finds_exactly_the_occupied_places(void) {
  sample s = any_sample();
  places set;
  places_of(&s.layout, below(s.size), &set);
  tirx_point point = set.points[below(set.count)];
  point.along[below(TIRX_AXIS_COUNT)] += below(5) - 2;
  bool occupied = false;
  for (int64_t index = 0; index < s.size; index++) {
    places_of(&s.layout, index, &set);
    occupied |= contains(&set, point);
  }
  int64_t found;
  CHECK(tirx_layout_invert(&s.layout, &point, &found) == occupied);
  if (occupied) {
    places_of(&s.layout, found, &set);
    CHECK(found < s.size && contains(&set, point));
  }
  return occupied;
}

static bool injective_layouts_never_collide(void) {
  bool overlap = below(2);
  sample s = random_sample(3, overlap);
  if (!tirx_layout_is_injective(&s.layout)) {
    CHECK(overlap);
    return false;
  }
  places all = {0};
  for (int64_t index = 0; index < s.size; index++)
    add_places(&s.layout, index, (tirx_point){0}, &all);
  while (all.count > 0) {
    tirx_point last = all.points[--all.count];
    CHECK(!contains(&all, last));
  }
  return true;
}

static bool canonical_forms_keep_the_meaning(void) {
  sample s = any_sample();
  tirx_layout canonical = tirx_layout_canonicalize(&s.layout);
  CHECK(tirx_layout_equal(&canonical, &s.layout));
  for (int64_t index = 0; index < s.size; index++)
    check_same_element(&canonical, index, &s.layout, index);
  return canonical.digit_count < s.layout.digit_count;
}

static bool equality_is_equality_of_places(void) {
  sample a = random_sample(2, true), b = random_sample(2, true);
  tirx_layout left = {.digit_count = a.layout.digit_count};
  tirx_layout right = {.digit_count = b.layout.digit_count};
  memcpy(left.digits, a.layout.digits, sizeof left.digits);
  memcpy(right.digits, b.layout.digits, sizeof right.digits);
  bool same = a.size == b.size;
  for (int64_t index = 0; same && index < a.size; index++)
    same = same_point(tirx_layout_apply(&left, index), tirx_layout_apply(&right, index));
  CHECK(tirx_layout_equal(&left, &right) == same);
  return same;
}

static bool groups_address_by_coordinates(void) {
  sample s = any_sample();
  tirx_grouping grouping;
  CHECK(tirx_layout_group(&s.layout, &s.shape, &grouping));
  int64_t rows = 1 + below(6);
  tirx_shape shape = {2, {rows, s.size / rows}};
  if (!tirx_layout_group(&s.layout, &shape, &grouping))
    return false;
  CHECK(tirx_shape_size(&shape) == s.size);
  for (int64_t index = 0; index < s.size; index++) {
    int64_t at[RANK];
    split_index(&shape, index, at);
    tirx_point point = s.layout.offset;
    for (int i = 0; i < grouping.count; i++)
      walk(&grouping.digits[i], 1, at[grouping.dimensions[i]] / grouping.weights[i], &point);
    point.along[TIRX_AXIS_MEMORY] = swizzled(s.layout.swizzle, point.along[TIRX_AXIS_MEMORY]);
    CHECK(same_point(point, tirx_layout_apply(&s.layout, index)));
  }
  return true;
}

static bool transposes_keep_each_element_in_place(void) {
  sample s = any_sample();
  int64_t permutation[RANK], at[RANK], moved[RANK];
  shuffle(permutation, RANK);
  tirx_shape shape = {RANK};
  for (int d = 0; d < RANK; d++)
    shape.extents[d] = s.shape.extents[permutation[d]];
  tirx_layout result;
  CHECK(tirx_layout_transpose(&s.layout, &s.shape, permutation, &result));
  for (int64_t index = 0; index < s.size; index++) {
    split_index(&s.shape, index, at);
    for (int d = 0; d < RANK; d++)
      moved[d] = at[permutation[d]];
    check_same_element(&result, join_index(&shape, moved), &s.layout, index);
  }
  return true;
}

static bool slices_keep_each_element_in_place(void) {
  sample s = any_sample();
  tirx_shape part = {RANK};
  int64_t offsets[RANK], at[RANK];
  for (int d = 0; d < RANK; d++) {
    part.extents[d] = 1 + below(s.shape.extents[d]);
    offsets[d] = below(s.shape.extents[d] - part.extents[d] + 1);
  }
  tirx_layout result;
  if (!tirx_layout_slice(&s.layout, &s.shape, offsets, &part, &result))
    return false;
  CHECK(tirx_layout_size(&result) == tirx_shape_size(&part));
  for (int64_t index = 0; index < tirx_shape_size(&part); index++) {
    split_index(&part, index, at);
    for (int d = 0; d < RANK; d++)
      at[d] += offsets[d];
    check_same_element(&result, index, &s.layout, join_index(&s.shape, at));
  }
  return tirx_shape_size(&part) < s.size;
}

static bool collapsed_elements_live_wherever_their_row_did(void) {
  sample s = random_sample(3, false);
  int dimension = (int)below(RANK);
  tirx_layout result;
  CHECK(tirx_layout_collapse(&s.layout, &s.shape, dimension, &result));
  tirx_shape rest = s.shape;
  rest.extents[dimension] = 1;
  CHECK(tirx_layout_size(&result) == tirx_shape_size(&rest));
  for (int64_t index = 0; index < tirx_shape_size(&rest); index++) {
    int64_t at[RANK];
    split_index(&rest, index, at);
    tirx_point first = tirx_layout_apply(&s.layout, join_index(&s.shape, at));
    places expected = {0};
    for (; at[dimension] < s.shape.extents[dimension]; at[dimension]++) {
      int64_t element = join_index(&s.shape, at);
      if (tirx_layout_apply(&s.layout, element).along[TIRX_AXIS_REGISTER] ==
          first.along[TIRX_AXIS_REGISTER])
        add_places(&s.layout, element, (tirx_point){0}, &expected);
    }
    check_places(&result, index, &expected);
  }
  return true;
}

// Each sub-tile of `layout` must be the atom, moved to every place that `origins` gives it.
static void check_atoms(const tirx_layout *layout, const tirx_shape *shape, const sample *atom,
                        const tirx_layout *origins, const tirx_point *scale) {
  tirx_shape grid = {RANK};
  for (int d = 0; d < RANK; d++)
    grid.extents[d] = shape->extents[d] / atom->shape.extents[d];
  for (int64_t index = 0; index < tirx_shape_size(shape); index++) {
    int64_t at[RANK] = {0}, outer[RANK], inner[RANK];
    split_index(shape, index, at);
    for (int d = 0; d < RANK; d++) {
      outer[d] = at[d] / atom->shape.extents[d];
      inner[d] = at[d] % atom->shape.extents[d];
    }
    places moves, expected;
    expected.count = 0;
    places_of(origins, join_index(&grid, outer), &moves);
    for (int i = 0; i < moves.count; i++) {
      for (int axis = 0; scale && axis < TIRX_AXIS_COUNT; axis++)
        moves.points[i].along[axis] *= scale->along[axis];
      add_places(&atom->layout, join_index(&atom->shape, inner), moves.points[i], &expected);
    }
    check_places(layout, index, &expected);
  }
}

static bool tiles_are_grids_of_atoms_that_match(void) {
  sample outer = random_sample(2, false), atom = random_sample(2, false);
  outer.layout.swizzle.bits = 0;
  tirx_layout result, origins;
  CHECK(tirx_layout_tile(&outer.layout, &outer.shape, &atom.layout, &atom.shape, &result));
  tirx_shape shape = {RANK};
  for (int d = 0; d < RANK; d++)
    shape.extents[d] = outer.shape.extents[d] * atom.shape.extents[d];
  tirx_point spans;
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    spans.along[axis] = tirx_layout_span(&atom.layout, axis);
  check_atoms(&result, &shape, &atom, &outer.layout, &spans);
  CHECK(tirx_layout_match(&result, &shape, &atom.layout, &atom.shape, &origins));
  check_atoms(&result, &shape, &atom, &origins, NULL);
  return true;
}

static bool unrelated_atoms_match_only_if_they_fit(void) {
  sample s = any_sample(), atom = random_sample(1, true);
  tirx_layout origins;
  if (!tirx_layout_match(&s.layout, &s.shape, &atom.layout, &atom.shape, &origins))
    return false;
  check_atoms(&s.layout, &s.shape, &atom, &origins, NULL);
  return true;
}

static bool compositions_apply_one_after_the_other(void) {
  sample outer = any_sample(), inner = random_sample(2, below(2));
  inner.layout.swizzle.bits = 0;
  tirx_layout result;
  if (!tirx_layout_compose(&outer.layout, &inner.layout, &result))
    return false;
  CHECK(tirx_layout_size(&result) == inner.size);
  for (int64_t index = 0; index < inner.size; index++) {
    places middle, expected;
    expected.count = 0;
    places_of(&inner.layout, index, &middle);
    for (int i = 0; i < middle.count; i++) {
      int64_t element = middle.points[i].along[TIRX_AXIS_MEMORY];
      CHECK(element < outer.size);
      middle.points[i].along[TIRX_AXIS_MEMORY] = 0;
      add_places(&outer.layout, element, middle.points[i], &expected);
    }
    check_places(&result, index, &expected);
  }
  return tirx_layout_span(&inner.layout, TIRX_AXIS_MEMORY) > 1;
}

static bool distributions_fill_every_register_of_every_thread(void) {
  enum { DIGITS = 6 };
  tirx_digit digits[DIGITS] = {{4, 1, TIRX_AXIS_LANE},     {8, 4, TIRX_AXIS_LANE},
                               {3, 1, TIRX_AXIS_REGISTER}, {2, 3, TIRX_AXIS_REGISTER},
                               {2, 1, TIRX_AXIS_WARP},     {1, 5, TIRX_AXIS_WARP}};
  digits[below(DIGITS)].stride += below(2);
  int64_t order[DIGITS];
  shuffle(order, DIGITS);
  tirx_layout layout = {0};
  for (int i = 0; i < DIGITS; i++) {
    tirx_digit digit = digits[order[i]];
    bool replica = digit.axis != TIRX_AXIS_REGISTER && below(4) == 0;
    CHECK((replica ? tirx_layout_replicate : tirx_layout_append)(&layout, digit.extent,
                                                                 digit.stride, digit.axis));
  }
  places all = {0};
  for (int64_t index = 0; index < tirx_layout_size(&layout); index++)
    add_places(&layout, index, (tirx_point){0}, &all);
  bool full = true;
  for (int i = 0; i < all.count; i++)
    full = full && contains(&all, (tirx_point){{i % 6, i / 6 % 32, i / 6 / 32}});
  CHECK(tirx_layout_is_distribution(&layout) == full);
  return full;
}

static bool renumbering_counts_registers_in_row_major_order(void) {
  sample s = random_sample(4, false);
  tirx_layout result = tirx_layout_renumber_registers(&s.layout);
  int64_t old_names[MAX_PLACES], count = 0;
  for (int64_t index = 0; index < s.size; index++) {
    tirx_point point = tirx_layout_apply(&s.layout, index);
    int64_t number = 0;
    while (number < count && old_names[number] != point.along[TIRX_AXIS_REGISTER])
      number++;
    if (number == count)
      old_names[count++] = point.along[TIRX_AXIS_REGISTER];
    point.along[TIRX_AXIS_REGISTER] = number;
    CHECK(same_point(point, tirx_layout_apply(&result, index)));
  }
  return count > 1;
}

// A sanitized build also proves that nothing here overflows.
static bool extreme_numbers_saturate_or_are_refused(void) {
  static const int64_t extremes[] = {INT64_MIN, -1, 0, 1, 2, 3, 1LL << 31, 1LL << 62, INT64_MAX};
  static const int bits[] = {INT32_MIN, -1, 0, 1, 62, 64, INT32_MAX};
  sample s = any_sample();
  tirx_layout *layout = &s.layout, result;
  tirx_layout_append(layout, extremes[below(9)], extremes[below(9)], TIRX_AXIS_MEMORY);
  tirx_layout_replicate(layout, extremes[below(9)], extremes[below(9)], TIRX_AXIS_LANE);
  layout->offset.along[TIRX_AXIS_MEMORY] = extremes[below(9)];
  layout->swizzle = (tirx_swizzle){bits[below(7)], bits[below(7)], bits[below(7)]};
  tirx_shape flat = {1, {tirx_layout_size(layout)}};
  int64_t zero = 0;
  tirx_layout_apply(layout, INT64_MAX);
  CHECK(tirx_layout_equal(layout, layout));
  CHECK(!tirx_layout_is_distribution(layout) || tirx_layout_is_injective(layout));
  if (tirx_layout_tile(layout, &flat, layout, &flat, &result) ||
      tirx_layout_compose(layout, layout, &result) ||
      tirx_layout_slice(layout, &flat, &zero, &flat, &result)) {
    CHECK(tirx_layout_size(&result) < INT64_MAX);
    CHECK(tirx_layout_span(&result, TIRX_AXIS_MEMORY) < INT64_MAX);
    return false;
  }
  return true;
}

#define PROPERTY(function) {#function, function}

int main(void) {
  static const struct {
    const char *name;
    bool (*holds)(void);
  } properties[] = {
      PROPERTY(apply_size_and_span_agree),
      PROPERTY(invert_finds_exactly_the_occupied_places),
      PROPERTY(injective_layouts_never_collide),
      PROPERTY(canonical_forms_keep_the_meaning),
      PROPERTY(equality_is_equality_of_places),
      PROPERTY(groups_address_by_coordinates),
      PROPERTY(transposes_keep_each_element_in_place),
      PROPERTY(slices_keep_each_element_in_place),
      PROPERTY(collapsed_elements_live_wherever_their_row_did),
      PROPERTY(tiles_are_grids_of_atoms_that_match),
      PROPERTY(unrelated_atoms_match_only_if_they_fit),
      PROPERTY(compositions_apply_one_after_the_other),
      PROPERTY(distributions_fill_every_register_of_every_thread),
      PROPERTY(renumbering_counts_registers_in_row_major_order),
      PROPERTY(extreme_numbers_saturate_or_are_refused),
  };
  for (size_t i = 0; i < sizeof properties / sizeof *properties; i++) {
    random_state = i;
    int representable = 0;
    for (int attempt = 0; attempt < CASES; attempt++)
      representable += properties[i].holds();
    printf("%s: %d of %d cases\n", properties[i].name, representable, CASES);
    CHECK(representable >= CASES / 25);
  }
  return 0;
}
