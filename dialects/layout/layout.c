#include "dialects/layout/layout.h"

#include "dialects/kinds.h"

#include <inttypes.h>
#include <stdio.h>

// These keep every position that a layout can name far inside 64 bits.
enum { POSITION_BITS = 30, MAX_POSITION = 1 << POSITION_BITS };
enum { TENSOR_MEMORY_LANES = 128 }; // PTX ISA 9.7.16.1

//===-- Payload: an array<i64> of the digits, the replicas, the offset and the swizzle -----===//

enum { MAX_WORDS = 2 + 3 * (TIRX_MAX_DIGITS + TIRX_MAX_REPLICAS) + TIRX_AXIS_COUNT + 3 };

static int64_t *encode_digits(int64_t *words, int count, const tirx_digit *digits) {
  *words++ = count;
  for (int i = 0; i < count; i++) {
    *words++ = digits[i].extent;
    *words++ = digits[i].stride;
    *words++ = digits[i].axis;
  }
  return words;
}

static MlirAttribute encode(MlirContext context, const tirx_layout *layout) {
  int64_t words[MAX_WORDS];
  int64_t *end = encode_digits(words, layout->digit_count, layout->digits);
  end = encode_digits(end, layout->replica_count, layout->replicas);
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    *end++ = layout->offset.along[axis];
  tirx_swizzle swizzle = layout->swizzle.bits ? layout->swizzle : (tirx_swizzle){0};
  *end++ = swizzle.bits;
  *end++ = swizzle.base;
  *end++ = swizzle.shift;
  return mlirDenseI64ArrayGet(context, end - words, words);
}

static int64_t next_word(MlirAttribute payload, intptr_t *position) {
  return mlirDenseI64ArrayGetElement(payload, (*position)++);
}

static int decode_digits(MlirAttribute payload, intptr_t *position, tirx_digit *out_digits) {
  int count = (int)next_word(payload, position);
  for (int i = 0; i < count; i++) {
    out_digits[i].extent = next_word(payload, position);
    out_digits[i].stride = next_word(payload, position);
    out_digits[i].axis = (tirx_axis)next_word(payload, position);
  }
  return count;
}

static tirx_layout decode(MlirAttribute payload) {
  tirx_layout layout = {0};
  intptr_t position = 0;
  layout.digit_count = decode_digits(payload, &position, layout.digits);
  layout.replica_count = decode_digits(payload, &position, layout.replicas);
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    layout.offset.along[axis] = next_word(payload, &position);
  layout.swizzle.bits = (int)next_word(payload, &position);
  layout.swizzle.base = (int)next_word(payload, &position);
  layout.swizzle.shift = (int)next_word(payload, &position);
  return layout;
}

//===-- Syntax -----------------------------------------------------------------------------===//

static int64_t parse_bounded(tirx_parser *parser, const char *what, int64_t least, int64_t most) {
  int64_t value = tirx_parse_integer(parser);
  if (value >= least && value <= most)
    return value;
  tirx_parser_error(parser, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, what, least,
                    most, value);
  return least;
}

static tirx_axis parse_axis(tirx_parser *parser) {
  MlirStringRef name;
  if (tirx_accept_symbol(parser, &name))
    for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
      if (text_is(name, tirx_axis_name((tirx_axis)axis)))
        return (tirx_axis)axis;
  tirx_parser_fail(parser, "expected an axis: @reg, @lane, @warp, @cta, @mem, @tlane or @tcol");
  return TIRX_AXIS_REGISTER;
}

// Steps through a parenthesized list: true while there is an entry after the `count` so far.
static bool next_entry(tirx_parser *parser, int count) {
  if (count == 0) {
    tirx_expect_token(parser, "(");
    return !tirx_accept_token(parser, ")") && tirx_parser_ok(parser);
  }
  if (tirx_accept_token(parser, ","))
    return true;
  tirx_expect_token(parser, ")");
  return false;
}

// `(extents) : (strides)`. `places` is multiplied by the extents.
static int parse_digits(tirx_parser *parser, int capacity, int64_t *places,
                        tirx_digit *out_digits) {
  int count = 0, strides = 0;
  for (; next_entry(parser, count); count++) {
    int64_t extent = parse_bounded(parser, "an extent", 1, MAX_POSITION);
    *places *= extent;
    if (count == capacity)
      tirx_parser_error(parser, "this list holds at most %d extents", capacity);
    else if (*places > MAX_POSITION)
      tirx_parser_error(parser, "a layout has at most 2^%d places", POSITION_BITS);
    else
      out_digits[count].extent = extent;
  }
  tirx_expect_token(parser, ":");
  for (; next_entry(parser, strides) && strides <= count; strides++) {
    int64_t stride = parse_bounded(parser, "a stride", 0, MAX_POSITION);
    tirx_axis axis = parse_axis(parser);
    if (strides < count) {
      out_digits[strides].stride = stride;
      out_digits[strides].axis = axis;
    }
  }
  if (strides != count)
    tirx_parser_error(parser, "expected one stride for each of the %d extents", count);
  return count;
}

static tirx_swizzle parse_swizzle(tirx_parser *parser) {
  tirx_swizzle swizzle;
  tirx_expect_token(parser, "(");
  swizzle.bits = (int)parse_bounded(parser, "a swizzle's width", 0, POSITION_BITS / 2);
  tirx_expect_token(parser, ",");
  swizzle.base =
      (int)parse_bounded(parser, "a swizzle's base", 0, POSITION_BITS - 2 * swizzle.bits);
  tirx_expect_token(parser, ",");
  swizzle.shift = (int)parse_bounded(parser, "a swizzle's shift", swizzle.bits,
                                     POSITION_BITS - swizzle.base - swizzle.bits);
  tirx_expect_token(parser, ")");
  return swizzle;
}

static MlirAttribute parse_layout(tirx_parser *parser) {
  tirx_layout layout = {0};
  int64_t places = 1;
  tirx_expect_token(parser, "<");
  layout.digit_count = parse_digits(parser, TIRX_MAX_DIGITS, &places, layout.digits);
  if (tirx_accept_token(parser, "replica"))
    layout.replica_count = parse_digits(parser, TIRX_MAX_REPLICAS, &places, layout.replicas);
  if (tirx_accept_token(parser, "offset")) {
    for (int count = 0; next_entry(parser, count); count++) {
      int64_t distance = parse_bounded(parser, "an offset", 0, MAX_POSITION);
      tirx_axis axis = parse_axis(parser);
      if (layout.offset.along[axis])
        tirx_parser_error(parser, "the offset names @%s twice", tirx_axis_name(axis));
      layout.offset.along[axis] = distance;
    }
  }
  if (tirx_accept_token(parser, "swizzle"))
    layout.swizzle = parse_swizzle(parser);
  tirx_expect_token(parser, ">");
  return tirx_parser_ok(parser) ? encode(tirx_parser_context(parser), &layout)
                                : (MlirAttribute){NULL};
}

static void print_digits(tirx_printer *printer, int count, const tirx_digit *digits) {
  tirx_print_text(printer, "(");
  for (int i = 0; i < count; i++)
    tirx_print_format(printer, "%s%" PRId64, i ? ", " : "", digits[i].extent);
  tirx_print_text(printer, ") : (");
  for (int i = 0; i < count; i++)
    tirx_print_format(printer, "%s%" PRId64 "@%s", i ? ", " : "", digits[i].stride,
                      tirx_axis_name(digits[i].axis));
  tirx_print_text(printer, ")");
}

static void print_layout(tirx_printer *printer, MlirAttribute payload) {
  tirx_layout layout = decode(payload);
  tirx_print_text(printer, "<");
  print_digits(printer, layout.digit_count, layout.digits);
  if (layout.replica_count) {
    tirx_print_text(printer, " replica ");
    print_digits(printer, layout.replica_count, layout.replicas);
  }
  int offsets = 0;
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    if (layout.offset.along[axis])
      tirx_print_format(printer, "%s%" PRId64 "@%s", offsets++ ? ", " : " offset (",
                        layout.offset.along[axis], tirx_axis_name((tirx_axis)axis));
  if (offsets)
    tirx_print_text(printer, ")");
  if (layout.swizzle.bits)
    tirx_print_format(printer, " swizzle (%d, %d, %d)", layout.swizzle.bits, layout.swizzle.base,
                      layout.swizzle.shift);
  tirx_print_text(printer, ">");
}

//===-- Verification -----------------------------------------------------------------------===//

static const struct {
  const char *alias, *noun, *axis_names;
  unsigned axes;
} storages[] = {
    [TIRX_STORAGE_REGISTERS] = {"registers", "a tensor's layout", "@reg, @lane and @warp",
                                1U << TIRX_AXIS_REGISTER | 1U << TIRX_AXIS_LANE |
                                    1U << TIRX_AXIS_WARP},
    [TIRX_STORAGE_SHARED] = {"shared", "a layout in shared memory", "@mem", 1U << TIRX_AXIS_MEMORY},
    [TIRX_STORAGE_TENSOR] = {"tensor", "a layout in tensor memory", "@tlane and @tcol",
                             1U << TIRX_AXIS_TENSOR_LANE | 1U << TIRX_AXIS_TENSOR_COLUMN},
};

static unsigned axes_used(const tirx_layout *layout) {
  unsigned axes = 0;
  for (int i = 0; i < layout->digit_count; i++)
    axes |= 1U << layout->digits[i].axis;
  for (int i = 0; i < layout->replica_count; i++)
    axes |= 1U << layout->replicas[i].axis;
  for (int axis = 0; axis < TIRX_AXIS_COUNT; axis++)
    axes |= (unsigned)(layout->offset.along[axis] != 0) << axis;
  return axes;
}

static tirx_layout_storage likely_storage(const tirx_layout *layout) {
  unsigned axes = axes_used(layout);
  if (axes & storages[TIRX_STORAGE_REGISTERS].axes)
    return TIRX_STORAGE_REGISTERS;
  return axes & storages[TIRX_STORAGE_TENSOR].axes ? TIRX_STORAGE_TENSOR : TIRX_STORAGE_SHARED;
}

static const char *alias_of(MlirAttribute payload) {
  tirx_layout layout = decode(payload);
  return storages[likely_storage(&layout)].alias;
}

static bool has_size(const tirx_shape *shape, int64_t size) {
  int64_t product = 1;
  for (int d = 0; d < shape->rank; d++)
    if (__builtin_mul_overflow(product, shape->extents[d], &product))
      return false;
  return product == size;
}

// What is wrong with the layout, to follow the storage's noun; NULL if nothing is.
static const char *find_fault(const tirx_layout *layout, tirx_layout_storage storage,
                              const tirx_shape *shape) {
  tirx_grouping grouping;
  if (!has_size(shape, tirx_layout_size(layout)))
    return "must have as many elements as the shape";
  if (!tirx_layout_group(layout, shape, &grouping))
    return "must have extents that can be split where the shape's dimensions meet";
  if (layout->swizzle.bits && storage != TIRX_STORAGE_SHARED)
    return "cannot have a swizzle";
  if (storage == TIRX_STORAGE_REGISTERS && !tirx_layout_is_distribution(layout))
    return "must cover the registers, all 32 lanes and the warps without gaps or overlaps, with "
           "no offset and no register replica";
  if (storage != TIRX_STORAGE_REGISTERS && !tirx_layout_is_injective(layout))
    return "must give each element a place of its own";
  if (tirx_layout_span(layout, TIRX_AXIS_TENSOR_LANE) > TENSOR_MEMORY_LANES)
    return "has at most 128 lanes";
  return NULL;
}

static bool suits(const tirx_layout *layout, tirx_layout_storage storage, const tirx_shape *shape,
                  tirx_short_text *out_reason) {
  if (axes_used(layout) & ~storages[storage].axes) {
    snprintf(out_reason->text, sizeof out_reason->text, "%s uses only %s", storages[storage].noun,
             storages[storage].axis_names);
    return false;
  }
  const char *fault = find_fault(layout, storage, shape);
  if (fault)
    snprintf(out_reason->text, sizeof out_reason->text, "%s %s", storages[storage].noun, fault);
  return !fault;
}

// A memref does not tell its layout which memory space it is in; the ops that use it check that.
static bool verify_shape(MlirAttribute payload, bool is_encoding, intptr_t rank,
                         const int64_t *extents, tirx_short_text *out_reason) {
  tirx_shape shape = {.rank = (int)rank};
  bool is_tile = rank <= TIRX_MAX_TILE_RANK + 1;
  for (intptr_t d = 0; is_tile && d < rank; d++) {
    shape.extents[d] = extents[d];
    is_tile = extents[d] > 0;
  }
  if (!is_tile) {
    snprintf(out_reason->text, sizeof out_reason->text,
             "a layout needs a static, non-empty shape of rank at most %d", TIRX_MAX_TILE_RANK + 1);
    return false;
  }
  tirx_layout layout = decode(payload);
  tirx_layout_storage memory =
      likely_storage(&layout) == TIRX_STORAGE_TENSOR ? TIRX_STORAGE_TENSOR : TIRX_STORAGE_SHARED;
  return suits(&layout, is_encoding ? TIRX_STORAGE_REGISTERS : memory, &shape, out_reason);
}

static const tirx_payload_def layout_def = {
    .name = "layout.tile",
    .summary = "Where each element of a tile lives",
    .description =
        "Number the elements in row-major order and write that number in the mixed radix of the "
        "extents. Each digit moves along one axis by its stride. The axes are `reg`, `lane` and "
        "`warp` for a tensor, `mem` (in elements) for shared memory, and `tlane` and `tcol` (in "
        "elements, so two of 16 bits share a column) for tensor memory; `cta` is reserved for "
        "clusters. An element lives at every value of the "
        "`replica` digits. The `offset` is added last. `swizzle (width, base, shift)` then XORs "
        "`width` bits of the `mem` position, from bit `base` up, with those `shift` bits "
        "higher.\n\n"
        "As a tensor's encoding it must cover the registers, all 32 lanes and the warps without "
        "gaps. As a memref's layout it must give each element a place of its own. It prints under "
        "the aliases `#registers`, `#shared` and `#tensor`.",
    .example =
        "#layout.tile<(2, 8, 4, 2) : (2@reg, 4@lane, 1@lane, 1@reg) replica (4) : (1@warp)>\n"
        "#layout.tile<(128, 64) : (64@mem, 1@mem) offset (8192@mem) swizzle (3, 3, 3)>",
    .parse = parse_layout,
    .print = print_layout,
    .alias = alias_of,
    .verify_shape = verify_shape,
};

const tirx_dialect_def tirx_layout_dialect = {
    .name = "layout",
    .description = "One attribute places a tile in registers, shared memory or tensor memory.",
    .attributes = (const tirx_payload_def *const[]){&layout_def, NULL},
};

MlirAttribute tirx_layout_attr_get(MlirContext context, const tirx_layout *layout) {
  return tirx_attribute_get(&layout_def, encode(context, layout));
}

bool tirx_attr_is_layout(MlirAttribute attribute) {
  return !mlirAttributeIsNull(tirx_attribute_payload(&layout_def, attribute));
}

tirx_layout tirx_layout_attr_value(MlirAttribute attribute) {
  return decode(tirx_attribute_payload(&layout_def, attribute));
}

bool tirx_layout_attr_suits(MlirAttribute attribute, tirx_layout_storage storage,
                            const tirx_shape *shape, tirx_short_text *out_reason) {
  tirx_layout layout = tirx_layout_attr_value(attribute);
  return suits(&layout, storage, shape, out_reason);
}
