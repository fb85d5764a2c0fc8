#include "named.h"

#include "dialects/layout/layout.h"
#include "target/atoms.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef tirx_layout atom_builder(const tirx_shape *shape, int64_t element_bytes);

static tirx_layout wgmma(const tirx_shape *shape, int64_t element_bytes) {
  (void)element_bytes;
  return tirx_wgmma_layout(shape, (int)(shape->extents[0] / 16));
}

static tirx_layout row_per_thread(const tirx_shape *shape, int64_t element_bytes) {
  (void)element_bytes;
  return tirx_row_per_thread_layout(shape, (int)(shape->extents[0] / TIRX_WARP_LANES));
}

static tirx_layout tensor_memory(const tirx_shape *shape, int64_t element_bytes) {
  (void)element_bytes;
  return tirx_tensor_memory_layout(shape);
}

static tirx_layout shared_scales(const tirx_shape *shape, int64_t element_bytes) {
  (void)element_bytes;
  return tirx_scale_layout(shape, 1);
}

static tirx_layout row_major(const tirx_shape *shape, int64_t element_bytes) {
  (void)element_bytes;
  return tirx_row_major_layout(shape, 0);
}

// An atom has a text and one shape, or a builder and any multiple of `unit`.
static const struct {
  const char *name, *summary;
  int64_t shape[2], unit[2];
  const char *text;
  atom_builder *build;
} atoms[] = {
    // PTX ISA 9.7.14.5.8 and 9.7.14.5.15
    {"mma-a",
     "A of mma.m16n8k16, in 16 bits",
     {16, 16},
     .text = "(2, 8, 2, 4, 2) : (2@reg, 4@lane, 4@reg, 1@lane, 1@reg)"},
    {"mma-b",
     "B of mma.m16n8k16, in 16 bits",
     {16, 8},
     .text = "(2, 4, 2, 8) : (2@reg, 1@lane, 1@reg, 4@lane)"},
    {"mma-c",
     "the sums of mma.m16n8k16",
     {16, 8},
     .text = "(2, 8, 4, 2) : (2@reg, 4@lane, 1@lane, 1@reg)"},
    {"ldmatrix",
     "one matrix of ldmatrix or stmatrix",
     {8, 8},
     .text = "(8, 4, 2) : (4@lane, 1@lane, 1@reg)"},
    {"wgmma", "the sums of wgmma, and its A in 16 bits", {64, 16}, {64, 8}, .build = wgmma},
    {"tcgen05-ld", "tcgen05.ld and st, 32x32b", {128, 8}, {128, 1}, .build = row_per_thread},
    {"tcgen05-mma", "the sums of tcgen05.mma", {128, 8}, {128, 1}, .build = tensor_memory},
    {"tcgen05-cp",
     "block scales after tcgen05.cp.32x128b.warpx4",
     {128, 4},
     .text = "(4, 32, 4) : (4@tcol, 1@tlane, 1@tcol) replica (4) : (32@tlane)"},
    {"scales", "block scales in shared memory", {128, 4}, {128, 4}, .build = shared_scales},
    {"swizzled",
     "what TMA writes and MMAs read, in the widest swizzle that fits",
     {8, 64},
     {8, 1},
     .build = tirx_swizzled_layout},
    {"row-major", "shared memory with no swizzle", {8, 64}, {1, 1}, .build = row_major},
};
enum { ATOM_COUNT = sizeof atoms / sizeof *atoms };

bool refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("tirx-layout: error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  return false;
}

void list_atoms(FILE *out) {
  for (int i = 0; i < ATOM_COUNT; ++i)
    fprintf(out, "  %-12s %3" PRId64 "x%-3" PRId64 " %s\n", atoms[i].name, atoms[i].shape[0],
            atoms[i].shape[1], atoms[i].summary);
}

// MLIR reports a syntax error itself, with its column.
static bool parse(MlirContext context, const char *text, tirx_layout *out_layout) {
  char *whole = NULL;
  if (asprintf(&whole, *text == '#' ? "%s" : "#layout.tile<%s>", text) < 0)
    return refuse("out of memory");
  MlirAttribute attribute = mlirAttributeParseGet(context, mlirStringRefCreateFromCString(whole));
  free(whole);
  if (!tirx_attr_is_layout(attribute))
    return refuse("'%s' is not a layout; see --help", text);
  *out_layout = tirx_layout_attr_value(attribute);
  return true;
}

static bool build_atom(MlirContext context, int index, tirx_layout_picture *picture) {
  tirx_shape *shape = &picture->shape;
  const int64_t *unit = atoms[index].unit;
  if (!shape->rank)
    *shape = (tirx_shape){2, {atoms[index].shape[0], atoms[index].shape[1]}};
  if (atoms[index].text)
    return parse(context, atoms[index].text, &picture->layout);
  if (shape->rank != 2 || shape->extents[0] % unit[0] || shape->extents[1] % unit[1])
    return refuse("%s needs a --shape that is a multiple of %" PRId64 "x%" PRId64,
                  atoms[index].name, unit[0], unit[1]);
  picture->layout = atoms[index].build(shape, picture->element_bytes);
  return true;
}

// The squarest matrix whose rows and columns each have whole digits.
static tirx_shape guess_shape(const tirx_layout *layout) {
  int64_t size = tirx_layout_size(layout), rows = 1, best = 1;
  for (int i = 0; i + 1 < layout->digit_count; ++i) {
    rows *= layout->digits[i].extent;
    if (i == 0 || rows + size / rows < best + size / best)
      best = rows;
  }
  return (tirx_shape){2, {best, size / best}};
}

bool read_layout(MlirContext context, const char *text, tirx_layout_picture *picture) {
  int index = 0;
  while (index < ATOM_COUNT && strcmp(text, atoms[index].name) != 0)
    ++index;
  if (index == ATOM_COUNT && isalpha((unsigned char)*text))
    return refuse("there is no atom '%s'; --help lists them", text);
  if (!(index < ATOM_COUNT ? build_atom(context, index, picture)
                           : parse(context, text, &picture->layout)))
    return false;
  if (!picture->shape.rank)
    picture->shape = guess_shape(&picture->layout);
  int64_t size = tirx_layout_size(&picture->layout);
  return size == tirx_shape_size(&picture->shape) ||
         refuse("'%s' has %" PRId64 " elements, and the shape %" PRId64, text, size,
                tirx_shape_size(&picture->shape));
}
