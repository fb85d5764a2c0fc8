// Products, reductions, and the ops that rearrange a tile.

#include "evaluate/evaluator.h"

static void add_real_row(int64_t count, tirx_cell *restrict sums, tirx_cell factor,
                         const tirx_cell *restrict row) {
  for (int64_t j = 0; j < count; ++j)
    sums[j].real += factor.real * row[j].real;
}

static void add_integer_row(int64_t count, tirx_cell *sums, tirx_cell factor, const tirx_cell *row,
                            int width) {
  for (int64_t j = 0; j < count; ++j)
    sums[j].integer = tirx_sign_extend(
        (uint64_t)sums[j].integer + (uint64_t)factor.integer * (uint64_t)row[j].integer, width);
}

static void multiply(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *a = tirx_input(e, op, 0), *b = tirx_input(e, op, 1);
  tirx_datum *sum = tirx_output(e, op);
  if (tirx_operand_count(op) > 3 || tirx_has(op, "format") || a->is_memref || b->is_memref)
    tirx_cannot_evaluate(e, op, "its operands are not plain tiles");
  tirx_datum_assign(sum, tirx_input(e, op, 2));
  int64_t m = a->sizes[0], k = a->sizes[1], n = b->sizes[1];
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      if (sum->is_float)
        add_real_row(n, sum->cells + i * n, a->cells[i * k + p], b->cells + p * n);
      else
        add_integer_row(n, sum->cells + i * n, a->cells[i * k + p], b->cells + p * n, sum->width);
    }
  }
}

static tirx_element_function combiner_of(tirx_evaluator *e, MlirOperation op, bool is_float) {
  static const struct {
    const char *kind, *of_floats, *of_integers;
  } combiners[] = {
      {"add", "arith.addf", "arith.addi"},
      {"mul", "arith.mulf", "arith.muli"},
      {"max", "arith.maximumf", "arith.maxsi"},
      {"min", "arith.minimumf", "arith.minsi"},
      {"maxnum", "arith.maxnumf"},
      {"minnum", "arith.minnumf"},
      {"umax", NULL, "arith.maxui"},
      {"umin", NULL, "arith.minui"},
      {"and", NULL, "arith.andi"},
      {"or", NULL, "arith.ori"},
      {"xor", NULL, "arith.xori"},
  };
  for (intptr_t i = 0; i < TIRX_COUNT(combiners); ++i) {
    const char *name = is_float ? combiners[i].of_floats : combiners[i].of_integers;
    if (name && tirx_text_is(op, "kind", combiners[i].kind))
      return tirx_rule_named(name)->element;
  }
  tirx_cannot_evaluate(e, op, "its kind does not suit its elements");
}

static void reduce(tirx_evaluator *e, MlirOperation op) {
  if (tirx_has(op, "cluster"))
    tirx_cannot_evaluate(e, op, "it spans a cluster");
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *out = tirx_output(e, op);
  tirx_element_function combine = combiner_of(e, op, out->is_float);
  int64_t axis = tirx_integer(op, "axis", 0);
  int64_t length = source->sizes[axis], stride = source->strides[axis];
  for (int64_t i = 0; i < out->count; ++i) {
    const tirx_cell *line = source->cells + i / stride * length * stride + i % stride;
    tirx_cell total = *line;
    for (int64_t p = 1; p < length; ++p)
      total = combine(total, line[p * stride], out->width);
    if (!out->is_float)
      total.integer = tirx_sign_extend((uint64_t)total.integer, out->width);
    out->cells[i] = total;
  }
}

static void read_strided(tirx_datum *out, const tirx_cell *first, const int64_t *strides) {
  tirx_copy_cells(out->rank, out->sizes, out->cells, out->strides, first, strides);
}

static void broadcast(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *out = tirx_output(e, op);
  int64_t strides[TIRX_DATUM_MAX_RANK] = {0};
  for (int d = 0; d < source->rank; ++d)
    if (source->sizes[d] > 1)
      strides[tirx_spanned_axis(op, d, source->rank, out->rank)] = source->strides[d];
  read_strided(out, source->cells, strides);
}

static void transpose(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  if (source->is_memref)
    tirx_cannot_evaluate(e, op, "its operand is not a tile");
  MlirAttribute order = tirx_attr(op, "permutation");
  int64_t strides[TIRX_DATUM_MAX_RANK];
  for (int d = 0; d < source->rank; ++d)
    strides[d] =
        source->strides[order.ptr ? mlirDenseI64ArrayGetElement(order, d) : source->rank - 1 - d];
  read_strided(tirx_output(e, op), source->cells, strides);
}

static void slice(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  const tirx_cell *first = source->cells;
  for (int d = 0; d < source->rank; ++d)
    first += mlirDenseI64ArrayGetElement(tirx_attr(op, "offsets"), d) * source->strides[d];
  read_strided(tirx_output(e, op), first, source->strides);
}

static void iota(tirx_evaluator *e, MlirOperation op) {
  tirx_datum *out = tirx_output(e, op);
  int64_t axis = tirx_integer(op, "axis", 0);
  for (int64_t i = 0; i < out->count; ++i) {
    int64_t place = i / out->strides[axis] % out->sizes[axis];
    out->cells[i] = out->is_float
                        ? (tirx_cell){.real = (double)place}
                        : (tirx_cell){.integer = tirx_sign_extend((uint64_t)place, out->width)};
  }
}

static void same_cells(tirx_evaluator *e, MlirOperation op) {
  tirx_datum_assign(tirx_output(e, op), tirx_input(e, op, 0));
}

const tirx_rule tirx_tile_rules[] = {
    {"tensor.splat", broadcast},
    {"tile.broadcast", broadcast},
    {"tile.convert_layout", same_cells},
    {"tile.iota", iota},
    {"tile.mma", multiply},
    {"tile.reduce", reduce},
    {"tile.reshape", same_cells},
    {"tile.slice", slice},
    {"tile.transpose", transpose},
    {0},
};
