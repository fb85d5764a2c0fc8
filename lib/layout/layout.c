// Questions about one layout, and its canonical form.
#include "layout/layout.h"

#include "layout/saturate.h"

enum { MAX_STEPS = TIRX_MAX_DIGITS + TIRX_MAX_REPLICAS, POSITION_BITS = 63 };

// The digits and replicas that move along one axis, largest stride first.
typedef struct {
  int count;
  tirx_digit digits[MAX_STEPS];
  int64_t weights[MAX_STEPS];   // What one step adds to the element number: 0 for a replica.
  int64_t reach[MAX_STEPS + 1]; // The highest position that digit i and the later ones add up to.
} axis_steps;

const char *tirx_axis_name(tirx_axis axis) {
  static const char *const names[TIRX_AXIS_COUNT] = {
      [TIRX_AXIS_REGISTER] = "reg",       [TIRX_AXIS_LANE] = "lane",
      [TIRX_AXIS_WARP] = "warp",          [TIRX_AXIS_CTA] = "cta",
      [TIRX_AXIS_MEMORY] = "mem",         [TIRX_AXIS_TENSOR_LANE] = "tlane",
      [TIRX_AXIS_TENSOR_COLUMN] = "tcol",
  };
  return names[axis];
}

int64_t tirx_shape_size(const tirx_shape *shape) {
  int64_t size = 1;
  for (int i = 0; i < shape->rank; i++)
    size = saturating_multiply(size, shape->extents[i]);
  return size;
}

// Whether the swizzle is a permutation of the positions. Any other is ignored and not injective.
static bool swizzle_is_valid(tirx_swizzle swizzle) {
  if (swizzle.bits == 0)
    return true;
  return swizzle.bits > 0 && swizzle.base >= 0 && swizzle.shift > 0 &&
         (int64_t)swizzle.bits + swizzle.base + swizzle.shift <= POSITION_BITS;
}

static int64_t swizzle_pattern(tirx_swizzle swizzle, int64_t offset) {
  if (swizzle.bits == 0 || !swizzle_is_valid(swizzle))
    return 0;
  int64_t mask = (((int64_t)1 << swizzle.bits) - 1) << swizzle.base;
  return (offset >> swizzle.shift) & mask;
}

int64_t tirx_swizzle_apply(tirx_swizzle swizzle, int64_t offset) {
  return offset ^ swizzle_pattern(swizzle, offset);
}

// Where the two bit fields overlap, each round settles `shift` more bits from the top.
static int64_t swizzle_undo(tirx_swizzle swizzle, int64_t swizzled) {
  int64_t offset = swizzled;
  for (int round = 0; round < swizzle.bits && round < POSITION_BITS; round++)
    offset = swizzled ^ swizzle_pattern(swizzle, offset);
  return offset;
}

static bool append_digit(tirx_digit *digits, int *count, int capacity, tirx_digit digit) {
  if (digit.extent == 1)
    return true;
  if (*count >= capacity)
    return false;
  digits[(*count)++] = digit;
  return true;
}

bool tirx_layout_append(tirx_layout *layout, int64_t extent, int64_t stride, tirx_axis axis) {
  return append_digit(layout->digits, &layout->digit_count, TIRX_MAX_DIGITS,
                      (tirx_digit){extent, stride, axis});
}

bool tirx_layout_replicate(tirx_layout *layout, int64_t extent, int64_t stride, tirx_axis axis) {
  return append_digit(layout->replicas, &layout->replica_count, TIRX_MAX_REPLICAS,
                      (tirx_digit){extent, stride, axis});
}

int64_t tirx_layout_size(const tirx_layout *layout) {
  int64_t size = 1;
  for (int i = 0; i < layout->digit_count; i++)
    size = saturating_multiply(size, layout->digits[i].extent);
  return size;
}

static void insert_step(axis_steps *steps, tirx_axis axis, tirx_digit digit, int64_t weight) {
  if (digit.axis != axis || digit.extent <= 1)
    return;
  int at = steps->count++;
  for (; at > 0 && steps->digits[at - 1].stride < digit.stride; at--) {
    steps->digits[at] = steps->digits[at - 1];
    steps->weights[at] = steps->weights[at - 1];
  }
  steps->digits[at] = digit;
  steps->weights[at] = weight;
}

static void collect_steps(const tirx_layout *layout, tirx_axis axis, axis_steps *out_steps) {
  out_steps->count = 0;
  int64_t weight = 1;
  for (int i = layout->digit_count - 1; i >= 0; i--) {
    insert_step(out_steps, axis, layout->digits[i], weight);
    weight = saturating_multiply(weight, layout->digits[i].extent);
  }
  for (int i = 0; i < layout->replica_count; i++)
    insert_step(out_steps, axis, layout->replicas[i], 0);
  out_steps->reach[out_steps->count] = 0;
  for (int i = out_steps->count - 1; i >= 0; i--) {
    tirx_digit digit = out_steps->digits[i];
    out_steps->reach[i] = saturating_add(out_steps->reach[i + 1],
                                         saturating_multiply(digit.extent - 1, digit.stride));
  }
}

int64_t tirx_layout_span(const tirx_layout *layout, tirx_axis axis) {
  axis_steps steps;
  collect_steps(layout, axis, &steps);
  return saturating_add(saturating_add(steps.reach[0], layout->offset.along[axis]), 1);
}

tirx_point tirx_layout_apply(const tirx_layout *layout, int64_t index) {
  tirx_point point = layout->offset;
  for (int i = layout->digit_count - 1; i >= 0; i--) {
    tirx_digit digit = layout->digits[i];
    if (digit.extent <= 1)
      continue;
    point.along[digit.axis] = saturating_add(
        point.along[digit.axis], saturating_multiply(index % digit.extent, digit.stride));
    index /= digit.extent;
  }
  point.along[TIRX_AXIS_MEMORY] =
      tirx_swizzle_apply(layout->swizzle, point.along[TIRX_AXIS_MEMORY]);
  return point;
}

// Finds values for the digits from `first` on that add up to `position`, and adds their share of
// the element number to `index`. Where digits nest, each has one candidate.
static bool solve_steps(const axis_steps *steps, int first, int64_t position, int64_t *index) {
  if (first == steps->count || steps->digits[first].stride <= 0)
    return position == 0;
  tirx_digit digit = steps->digits[first];
  int64_t value = position / digit.stride;
  if (value >= digit.extent)
    value = digit.extent - 1;
  for (; value >= 0 && position - value * digit.stride <= steps->reach[first + 1]; value--) {
    if (solve_steps(steps, first + 1, position - value * digit.stride, index)) {
      *index = saturating_add(*index, saturating_multiply(value, steps->weights[first]));
      return true;
    }
  }
  return false;
}

bool tirx_layout_invert(const tirx_layout *layout, const tirx_point *point, int64_t *out_index) {
  int64_t index = 0;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++) {
    int64_t position = point->along[axis];
    if (axis == TIRX_AXIS_MEMORY)
      position = swizzle_undo(layout->swizzle, position);
    if (__builtin_sub_overflow(position, layout->offset.along[axis], &position) || position < 0)
      return false;
    axis_steps steps;
    collect_steps(layout, axis, &steps);
    if (!solve_steps(&steps, 0, position, &index))
      return false;
  }
  *out_index = index;
  return true;
}

// Appends `digit`, into the last one where it continues that.
static void append_merged(tirx_digit *digits, int *count, tirx_digit digit) {
  if (*count > 0) {
    tirx_digit *last = &digits[*count - 1];
    int64_t span = saturating_multiply(digit.extent, digit.stride);
    int64_t extent = saturating_multiply(last->extent, digit.extent);
    if (last->axis == digit.axis && last->stride == span && span < INT64_MAX &&
        extent < INT64_MAX) {
      *last = (tirx_digit){extent, digit.stride, digit.axis};
      return;
    }
  }
  digits[(*count)++] = digit;
}

static bool replica_precedes(tirx_digit left, tirx_digit right) {
  if (left.axis != right.axis)
    return left.axis < right.axis;
  return left.stride != right.stride ? left.stride > right.stride : left.extent > right.extent;
}

tirx_layout tirx_layout_canonicalize(const tirx_layout *layout) {
  tirx_layout result = {.offset = layout->offset};
  if (layout->swizzle.bits != 0)
    result.swizzle = layout->swizzle;
  for (int i = 0; i < layout->digit_count; i++) {
    tirx_digit digit = layout->digits[i];
    if (digit.stride == 0)
      digit.axis = TIRX_AXIS_MEMORY; // It moves along no axis, so any one name will do.
    if (digit.extent != 1)
      append_merged(result.digits, &result.digit_count, digit);
  }
  tirx_digit sorted[TIRX_MAX_REPLICAS];
  int count = 0;
  for (int i = 0; i < layout->replica_count; i++) {
    tirx_digit replica = layout->replicas[i];
    if (replica.extent == 1 || replica.stride == 0)
      continue;
    int at = count++;
    for (; at > 0 && replica_precedes(replica, sorted[at - 1]); at--)
      sorted[at] = sorted[at - 1];
    sorted[at] = replica;
  }
  for (int i = 0; i < count; i++)
    append_merged(result.replicas, &result.replica_count, sorted[i]);
  return result;
}

static bool digits_equal(const tirx_digit *left, const tirx_digit *right, int count) {
  for (int i = 0; i < count; i++)
    if (left[i].extent != right[i].extent || left[i].stride != right[i].stride ||
        left[i].axis != right[i].axis)
      return false;
  return true;
}

bool tirx_layout_equal(const tirx_layout *left, const tirx_layout *right) {
  tirx_layout a = tirx_layout_canonicalize(left), b = tirx_layout_canonicalize(right);
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    if (a.offset.along[axis] != b.offset.along[axis])
      return false;
  return a.digit_count == b.digit_count && digits_equal(a.digits, b.digits, a.digit_count) &&
         a.replica_count == b.replica_count &&
         digits_equal(a.replicas, b.replicas, a.replica_count) &&
         a.swizzle.bits == b.swizzle.bits && a.swizzle.base == b.swizzle.base &&
         a.swizzle.shift == b.swizzle.shift;
}

bool tirx_layout_is_injective(const tirx_layout *layout) {
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++) {
    axis_steps steps;
    collect_steps(layout, axis, &steps);
    for (int i = 0; i < steps.count; i++)
      if (steps.digits[i].stride <= steps.reach[i + 1])
        return false;
    if (saturating_add(steps.reach[0], layout->offset.along[axis]) == INT64_MAX)
      return false;
  }
  return swizzle_is_valid(layout->swizzle);
}

bool tirx_layout_is_distribution(const tirx_layout *layout) {
  for (int i = 0; i < layout->replica_count; i++)
    if (layout->replicas[i].axis == TIRX_AXIS_REGISTER && layout->replicas[i].extent != 1)
      return false;
  for (tirx_axis axis = 0; axis < TIRX_AXIS_COUNT; axis++) {
    axis_steps steps;
    collect_steps(layout, axis, &steps);
    bool of_threads =
        axis == TIRX_AXIS_REGISTER || axis == TIRX_AXIS_LANE || axis == TIRX_AXIS_WARP;
    if (layout->offset.along[axis] != 0 || (!of_threads && steps.count > 0) ||
        steps.reach[0] == INT64_MAX)
      return false;
    for (int i = 0; i < steps.count; i++)
      if (steps.digits[i].stride != saturating_add(steps.reach[i + 1], 1))
        return false;
  }
  return layout->swizzle.bits == 0 && tirx_layout_span(layout, TIRX_AXIS_LANE) == TIRX_WARP_LANES;
}

tirx_layout tirx_layout_renumber_registers(const tirx_layout *layout) {
  tirx_layout result = tirx_layout_canonicalize(layout);
  result.offset.along[TIRX_AXIS_REGISTER] = 0;
  int64_t stride = 1;
  for (int i = result.digit_count - 1; i >= -result.replica_count; i--) {
    tirx_digit *digit = i >= 0 ? &result.digits[i] : &result.replicas[result.replica_count + i];
    if (digit->axis == TIRX_AXIS_REGISTER) {
      digit->stride = stride;
      stride = saturating_multiply(stride, digit->extent);
    }
  }
  return tirx_layout_canonicalize(&result);
}
