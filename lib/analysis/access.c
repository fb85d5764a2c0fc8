#include "analysis/access.h"

#include "target/target.h"

#include <math.h>

enum { IS_RESULT = -1 };

typedef struct {
  const char *name;
  int global, tile, first_index; // Operand positions.
  bool writes;
} access_kind;

static const access_kind kinds[] = {
    {"tile.load", 0, IS_RESULT, 1, false}, {"tile.gather", 0, IS_RESULT, 1, false},
    {"tile.store", 1, 0, 2, true},         {"tile.scatter", 1, 0, 2, true},
    {"tile.copy_in", 0, 1, 2, false},      {"tile.copy_out", 0, 1, 2, true},
};

static const access_kind *kind_of(MlirOperation op) {
  for (intptr_t i = 0; i < TIRX_COUNT(kinds); ++i)
    if (tirx_is(op, kinds[i].name))
      return &kinds[i];
  return NULL;
}

bool tirx_is_access(MlirOperation op) { return kind_of(op); }

bool tirx_is_copy(MlirOperation op) {
  return tirx_is(op, "tile.copy_in") || tirx_is(op, "tile.copy_out");
}

static bool is_realigned(const tirx_access *access) {
  if (!tirx_has(access->op, "in_vectors") || access->shape.rank != 1 || access->has_index_tiles ||
      !tirx_access_is_contiguous(access))
    return false;
  int64_t length = mlirShapedTypeGetDimSize(tirx_type(access->global), access->rank - 1);
  return length >= 2 * (int64_t)TIRX_VECTOR_BYTES && length <= TIRX_MAX_REALIGNED_ROW;
}

tirx_access tirx_access_of(MlirOperation op) {
  const access_kind *kind = kind_of(op);
  tirx_access access = {.op = op};
  if (!kind)
    return access;
  access.global = tirx_operand(op, kind->global);
  access.tile = kind->tile == IS_RESULT ? tirx_result(op, 0) : tirx_operand(op, kind->tile);
  access.first_index = kind->first_index;
  access.writes = kind->writes;
  access.rank = tirx_shape_of(tirx_type(access.global)).rank;
  access.shape = tirx_shape_of(tirx_type(access.tile));
  access.element_bytes = tirx_element_bytes(tirx_type(access.global));
  access.alignment = tirx_max(tirx_integer(op, "align", 1), access.element_bytes);
  for (int d = 0; d < access.rank; ++d) {
    access.indices[d] = tirx_operand(op, access.first_index + d);
    access.spanned_by[d] = -1;
    if (tirx_is_tile(access.indices[d])) {
      access.has_index_tiles = true;
      access.indexed_rank = tirx_shape_of(tirx_type(access.indices[d])).rank;
    }
  }
  MlirAttribute dims = tirx_attr(op, "dims");
  int window_rank = access.shape.rank - access.indexed_rank;
  for (int w = 0; w < window_rank; ++w) {
    int64_t d = dims.ptr ? mlirDenseI64ArrayGetElement(dims, w) : access.rank - window_rank + w;
    access.spanned_by[d] = access.indexed_rank + w;
  }
  access.width = is_realigned(&access) ? TIRX_VECTOR_BYTES : access.alignment;
  return access;
}

bool tirx_access_runs_along_rows(const tirx_access *access) {
  return access->rank && access->spanned_by[access->rank - 1] >= 0;
}

bool tirx_access_is_contiguous(const tirx_access *access) {
  return tirx_access_runs_along_rows(access) && (access->alignment > access->element_bytes ||
                                                 tirx_has(access->op, TIRX_UNIT_STRIDE_ATTRIBUTE));
}

bool tirx_access_pads_with_zero(const tirx_access *access) {
  MlirAttribute pad = tirx_attr(access->op, "pad");
  if (!pad.ptr)
    return true;
  if (!mlirAttributeIsAFloat(pad))
    return !mlirIntegerAttrGetValueInt(pad);
  double value = mlirFloatAttrGetValueDouble(pad);
  return value == 0 && !signbit(value);
}

// Dynamic sizes and strides are expected to be multiples of the widest access.
int64_t tirx_expected_alignment(MlirType global) {
  tirx_shape shape = tirx_shape_of(global);
  int64_t element_bytes = tirx_element_bytes(global), alignment = TIRX_VECTOR_BYTES;
  int64_t strides[TIRX_MAX_RANK], offset;
  if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(global, strides, &offset)))
    return element_bytes;
  int last = shape.rank - 1;
  for (int d = 0; d <= last; ++d) {
    if (!shape.extents[d] || shape.extents[d] > INT32_MAX)
      return element_bytes;
    int64_t length = d == last ? shape.extents[d] : strides[d];
    if (!mlirShapedTypeIsDynamicSize(length) && (d == last || shape.extents[d] != 1))
      alignment = tirx_min(alignment, tirx_power_of_two_in(length, alignment) * element_bytes);
  }
  bool has_gaps = strides[last] != 1 && !mlirShapedTypeIsDynamicStrideOrOffset(strides[last]);
  return has_gaps ? element_bytes : alignment;
}

enum { MAX_DIVISOR = 1 << 20, MAX_DEPTH = 12 };

static tirx_index_facts facts_of(MlirValue value, int depth);

static tirx_index_facts either(tirx_index_facts left, tirx_index_facts right) {
  return (tirx_index_facts){tirx_min(left.divisor, right.divisor),
                            left.is_non_negative && right.is_non_negative};
}

// Sums and products are taken not to wrap around only in 64 bits.
static tirx_index_facts facts_of_binary(MlirOperation op, int depth) {
  tirx_index_facts left = facts_of(tirx_operand(op, 0), depth);
  tirx_index_facts right = facts_of(tirx_operand(op, 1), depth);
  tirx_index_facts facts = either(left, right);
  int64_t constant;
  bool is_wide = tirx_element_bytes(tirx_type(tirx_result(op, 0))) == sizeof(int64_t);
  if (tirx_is(op, "arith.addi"))
    facts.is_non_negative &= is_wide;
  else if (tirx_is(op, "arith.subi"))
    facts.is_non_negative = false;
  else if (tirx_is(op, "arith.muli"))
    facts = (tirx_index_facts){tirx_min(left.divisor * right.divisor, MAX_DIVISOR),
                               facts.is_non_negative && is_wide};
  else if (tirx_is(op, "arith.maxsi"))
    facts.is_non_negative = left.is_non_negative || right.is_non_negative;
  else if (tirx_is(op, "arith.divui") || tirx_is(op, "arith.divsi"))
    facts.divisor = tirx_is_integer_constant(tirx_operand(op, 1), &constant) && constant > 0 &&
                            left.divisor % constant == 0
                        ? left.divisor / constant
                        : 1;
  else if (!tirx_is(op, "arith.minsi") && !tirx_is(op, "arith.minui") &&
           !tirx_is(op, "arith.remui") && !tirx_is(op, "arith.remsi"))
    facts = (tirx_index_facts){1, false};
  return facts;
}

static tirx_index_facts facts_of(MlirValue value, int depth) {
  tirx_index_facts unknown = {1, false};
  int64_t constant;
  if (tirx_is_integer_constant(value, &constant))
    return (tirx_index_facts){tirx_power_of_two_in(constant, MAX_DIVISOR), constant >= 0};
  if (depth++ > MAX_DEPTH)
    return unknown;
  MlirOperation op = tirx_definition(value);
  if (!op.ptr) {
    MlirOperation loop = mlirBlockGetParentOperation(tirx_defining_block(value));
    if (!tirx_is(loop, "scf.for") || mlirBlockArgumentGetArgNumber(value))
      return unknown;
    tirx_index_facts lower = facts_of(tirx_operand(loop, 0), depth);
    lower.divisor = tirx_min(lower.divisor, facts_of(tirx_operand(loop, 2), depth).divisor);
    return lower;
  }
  if (tirx_is(op, "tile.program_id") || tirx_is(op, "tile.cluster_rank") ||
      tirx_is(op, "tile.program_count") || tirx_is(op, "memref.dim"))
    return (tirx_index_facts){1, true};
  if (tirx_is(op, "arith.select"))
    return either(facts_of(tirx_operand(op, 1), depth), facts_of(tirx_operand(op, 2), depth));
  bool adds_zeros = tirx_is(op, "arith.index_castui") || tirx_is(op, "arith.extui");
  if (adds_zeros || tirx_is(op, "arith.index_cast") || tirx_is(op, "arith.extsi")) {
    tirx_index_facts facts = facts_of(tirx_operand(op, 0), depth);
    int64_t growth =
        tirx_element_bytes(tirx_type(value)) - tirx_element_bytes(tirx_type(tirx_operand(op, 0)));
    facts.is_non_negative = growth >= 0 && (facts.is_non_negative || (adds_zeros && growth > 0));
    return facts;
  }
  if (tirx_in_dialect(op, "arith") && tirx_operand_count(op) == 2 && tirx_result_count(op) == 1)
    return facts_of_binary(op, depth);
  return unknown;
}

tirx_index_facts tirx_index_facts_of(MlirValue value) { return facts_of(value, 0); }

int64_t tirx_access_expected_alignment(const tirx_access *access) {
  if (!tirx_access_runs_along_rows(access))
    return access->element_bytes;
  int64_t start = tirx_index_facts_of(access->indices[access->rank - 1]).divisor;
  int64_t width = tirx_power_of_two_in(access->shape.extents[access->shape.rank - 1], start);
  return tirx_min(width * access->element_bytes,
                  tirx_expected_alignment(tirx_type(access->global)));
}

MlirValue tirx_test_alignment(tirx_builder *host, MlirValue global, int64_t bytes) {
  MlirValue test = tirx_value(host, "tile.is_aligned", tirx_integer_type(host, 1), 1, &global);
  tirx_set_integer(tirx_definition(test), "bytes", bytes);
  return test;
}
