// New layouts from old ones.
#include "layout/layout.h"

#include "layout/saturate.h"

static bool append(tirx_layout *layout, tirx_digit digit) {
  return tirx_layout_append(layout, digit.extent, digit.stride, digit.axis);
}

static bool replicate(tirx_layout *layout, tirx_digit digit) {
  return tirx_layout_replicate(layout, digit.extent, digit.stride, digit.axis);
}

static tirx_layout without_digits(const tirx_layout *layout) {
  tirx_layout result = tirx_layout_canonicalize(layout);
  result.digit_count = 0;
  return result;
}

static void add_offset(tirx_layout *layout, tirx_axis axis, int64_t steps, int64_t stride) {
  layout->offset.along[axis] =
      saturating_add(layout->offset.along[axis], saturating_multiply(steps, stride));
}

static bool digits_are_valid(const tirx_digit *digits, int count) {
  for (int i = 0; i < count; i++)
    if (digits[i].extent < 1 || digits[i].stride < 0)
      return false;
  return true;
}

// Whether every element number and position is a non-negative 64-bit integer.
static bool is_representable(const tirx_layout *layout) {
  if (!digits_are_valid(layout->digits, layout->digit_count) ||
      !digits_are_valid(layout->replicas, layout->replica_count))
    return false;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    if (layout->offset.along[axis] < 0 || tirx_layout_span(layout, axis) == INT64_MAX)
      return false;
  return tirx_layout_size(layout) < INT64_MAX;
}

static bool finish(const tirx_layout *result, tirx_layout *out_layout) {
  if (!is_representable(result))
    return false;
  *out_layout = tirx_layout_canonicalize(result);
  return true;
}

// tirx_layout_group for a rank that a tirx_shape may not hold.
static bool group_by_extents(const tirx_layout *layout, const int64_t *extents, int rank,
                             tirx_grouping *out_grouping) {
  if (!is_representable(layout))
    return false;
  tirx_layout rest = tirx_layout_canonicalize(layout);
  tirx_grouping grouping = {0};
  int next = 0;
  for (int dimension = 0; dimension < rank; dimension++) {
    if (extents[dimension] < 1)
      return false;
    for (int64_t weight = extents[dimension]; weight > 1;) {
      if (next == rest.digit_count || grouping.count == TIRX_MAX_DIGITS)
        return false;
      tirx_digit digit = rest.digits[next];
      if (weight % digit.extent == 0) {
        next++;
      } else if (digit.extent % weight == 0) {
        rest.digits[next].extent /= weight;
        digit.extent = weight;
        digit.stride *= rest.digits[next].extent;
      } else {
        return false;
      }
      weight /= digit.extent;
      grouping.digits[grouping.count] = digit;
      grouping.dimensions[grouping.count] = dimension;
      grouping.weights[grouping.count++] = weight;
    }
  }
  *out_grouping = grouping;
  return next == rest.digit_count;
}

bool tirx_layout_group(const tirx_layout *layout, const tirx_shape *shape,
                       tirx_grouping *out_grouping) {
  return shape->rank <= TIRX_MAX_RANK &&
         group_by_extents(layout, shape->extents, shape->rank, out_grouping);
}

static bool append_dimension(tirx_layout *layout, const tirx_grouping *grouping, int dimension) {
  for (int i = 0; i < grouping->count; i++)
    if (grouping->dimensions[i] == dimension && !append(layout, grouping->digits[i]))
      return false;
  return true;
}

bool tirx_layout_transpose(const tirx_layout *layout, const tirx_shape *shape,
                           const int64_t *permutation, tirx_layout *out_layout) {
  tirx_grouping grouping;
  if (!tirx_layout_group(layout, shape, &grouping))
    return false;
  tirx_layout result = without_digits(layout);
  bool taken[TIRX_MAX_RANK] = {false};
  for (int dimension = 0; dimension < shape->rank; dimension++) {
    int64_t source = permutation[dimension];
    if (source < 0 || source >= shape->rank || taken[source] ||
        !append_dimension(&result, &grouping, (int)source))
      return false;
    taken[source] = true;
  }
  return finish(&result, out_layout);
}

bool tirx_layout_slice(const tirx_layout *layout, const tirx_shape *shape, const int64_t *offsets,
                       const tirx_shape *part, tirx_layout *out_layout) {
  tirx_grouping grouping;
  if (part->rank != shape->rank || !tirx_layout_group(layout, shape, &grouping))
    return false;
  for (int dimension = 0; dimension < shape->rank; dimension++)
    if (offsets[dimension] < 0 || part->extents[dimension] < 1 ||
        part->extents[dimension] > shape->extents[dimension] - offsets[dimension])
      return false;
  tirx_layout result = without_digits(layout);
  for (int i = 0; i < grouping.count; i++) {
    tirx_digit digit = grouping.digits[i];
    int64_t weight = grouping.weights[i];
    int64_t first = offsets[grouping.dimensions[i]], extent = part->extents[grouping.dimensions[i]];
    int64_t steps = (first + extent - 1) / weight - first / weight + 1;
    // A digit that changes within the part needs all the lower ones to run through every value.
    if (steps > 1 && (first % weight != 0 || extent % weight != 0))
      return false;
    add_offset(&result, digit.axis, first / weight % digit.extent, digit.stride);
    if (steps < digit.extent)
      digit.extent = steps;
    append(&result, digit);
  }
  return finish(&result, out_layout);
}

bool tirx_layout_collapse(const tirx_layout *layout, const tirx_shape *shape, int dimension,
                          tirx_layout *out_layout) {
  tirx_grouping grouping;
  if (dimension < 0 || dimension >= shape->rank || !tirx_layout_group(layout, shape, &grouping))
    return false;
  tirx_layout result = without_digits(layout);
  for (int i = 0; i < grouping.count; i++) {
    tirx_digit digit = grouping.digits[i];
    if (grouping.dimensions[i] != dimension)
      append(&result, digit);
    else if (digit.axis != TIRX_AXIS_REGISTER && !replicate(&result, digit))
      return false;
  }
  return finish(&result, out_layout);
}

static tirx_digit in_units_of(const tirx_layout *atom, tirx_digit digit) {
  digit.stride = saturating_multiply(digit.stride, tirx_layout_span(atom, digit.axis));
  return digit;
}

bool tirx_layout_tile(const tirx_layout *outer, const tirx_shape *outer_shape,
                      const tirx_layout *atom, const tirx_shape *atom_shape,
                      tirx_layout *out_layout) {
  tirx_grouping grid, inside;
  if (outer_shape->rank != atom_shape->rank || outer->swizzle.bits != 0 ||
      !tirx_layout_group(outer, outer_shape, &grid) ||
      !tirx_layout_group(atom, atom_shape, &inside))
    return false;
  tirx_layout result = without_digits(atom);
  for (int i = 0; i < grid.count; i++)
    grid.digits[i] = in_units_of(atom, grid.digits[i]);
  for (int dimension = 0; dimension < atom_shape->rank; dimension++)
    if (!append_dimension(&result, &grid, dimension) ||
        !append_dimension(&result, &inside, dimension))
      return false;
  for (int i = 0; i < outer->replica_count; i++)
    if (!replicate(&result, in_units_of(atom, outer->replicas[i])))
      return false;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    add_offset(&result, axis, outer->offset.along[axis], tirx_layout_span(atom, axis));
  return finish(&result, out_layout);
}

// Takes `factor` out of the replica that contains it, which leaves the steps above and below it.
static bool remove_replica(tirx_layout *layout, tirx_digit factor) {
  for (int i = 0; i < layout->replica_count; i++) {
    tirx_digit whole = layout->replicas[i];
    if (whole.axis != factor.axis || factor.stride % whole.stride != 0)
      continue;
    int64_t below = factor.stride / whole.stride;
    int64_t through = saturating_multiply(below, factor.extent);
    if (whole.extent % through != 0)
      continue;
    layout->replicas[i].extent = below;
    return tirx_layout_replicate(layout, whole.extent / through,
                                 saturating_multiply(through, whole.stride), whole.axis);
  }
  return false;
}

bool tirx_layout_match(const tirx_layout *layout, const tirx_shape *shape, const tirx_layout *atom,
                       const tirx_shape *atom_shape, tirx_layout *out_origins) {
  if (shape->rank != atom_shape->rank || shape->rank > TIRX_MAX_RANK || !is_representable(atom))
    return false;
  // Even dimensions count the sub-tiles, and odd ones the elements of each.
  int64_t extents[2 * TIRX_MAX_RANK];
  int rank = 0;
  for (int dimension = 0; dimension < shape->rank; dimension++) {
    int64_t extent = atom_shape->extents[dimension];
    if (extent < 1 || shape->extents[dimension] % extent != 0)
      return false;
    extents[rank++] = shape->extents[dimension] / extent;
    extents[rank++] = extent;
  }
  tirx_grouping grouping;
  if (!group_by_extents(layout, extents, rank, &grouping))
    return false;
  tirx_layout origins = without_digits(layout), inside = without_digits(atom);
  inside.swizzle = origins.swizzle;
  origins.swizzle = (tirx_swizzle){0};
  for (int i = 0; i < grouping.count; i++)
    append(grouping.dimensions[i] % 2 ? &inside : &origins, grouping.digits[i]);
  if (!tirx_layout_equal(&inside, atom))
    return false;
  for (int i = 0; i < inside.replica_count; i++)
    if (!remove_replica(&origins, inside.replicas[i]))
      return false;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    origins.offset.along[axis] -= atom->offset.along[axis];
  return finish(&origins, out_origins);
}

// The outer layout of a composition, and the highest value that the inner one gives each of its
// digits. The composition is a layout as long as no digit carries into the next.
typedef struct {
  tirx_layout outer;
  int64_t highest[TIRX_MAX_DIGITS];
} composition;

// Adds, with `add`, the digits of the outer layout that the inner `digit` steps through.
static bool compose_digit(composition *state, tirx_digit digit,
                          bool (*add)(tirx_layout *, tirx_digit), tirx_layout *result) {
  if (digit.axis != TIRX_AXIS_MEMORY || digit.stride == 0)
    return add(result, digit);
  tirx_digit pieces[TIRX_MAX_DIGITS];
  int count = 0;
  for (int i = state->outer.digit_count - 1; i >= 0 && digit.extent > 1; i--) {
    tirx_digit target = state->outer.digits[i];
    if (digit.stride % target.extent == 0) {
      digit.stride /= target.extent;
      continue;
    }
    int64_t extent = digit.extent;
    if (digit.stride * (extent - 1) >= target.extent) {
      if (target.extent % digit.stride != 0 || extent % (target.extent / digit.stride) != 0)
        return false;
      extent = target.extent / digit.stride;
    }
    pieces[count++] = (tirx_digit){extent, digit.stride * target.stride, target.axis};
    state->highest[i] = saturating_add(state->highest[i], digit.stride * (extent - 1));
    digit.extent /= extent;
    digit.stride = 1;
  }
  while (count > 0)
    if (!add(result, pieces[--count]))
      return false;
  return digit.extent == 1;
}

bool tirx_layout_compose(const tirx_layout *outer, const tirx_layout *inner,
                         tirx_layout *out_layout) {
  if (inner->swizzle.bits != 0 || !is_representable(outer) || !is_representable(inner) ||
      tirx_layout_span(inner, TIRX_AXIS_MEMORY) > tirx_layout_size(outer))
    return false;
  composition state = {.outer = tirx_layout_canonicalize(outer)};
  tirx_layout source = tirx_layout_canonicalize(inner), result = without_digits(outer);
  for (int i = 0; i < source.digit_count; i++)
    if (!compose_digit(&state, source.digits[i], append, &result))
      return false;
  for (int i = 0; i < source.replica_count; i++)
    if (!compose_digit(&state, source.replicas[i], replicate, &result))
      return false;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    if (axis != TIRX_AXIS_MEMORY)
      add_offset(&result, axis, source.offset.along[axis], 1);
  int64_t first = source.offset.along[TIRX_AXIS_MEMORY];
  for (int i = state.outer.digit_count - 1; i >= 0; i--) {
    tirx_digit digit = state.outer.digits[i];
    if (state.highest[i] >= digit.extent - first % digit.extent)
      return false;
    add_offset(&result, digit.axis, first % digit.extent, digit.stride);
    first /= digit.extent;
  }
  return finish(&result, out_layout);
}
