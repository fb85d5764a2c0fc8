#include "transforms/frontend/decompose.h"

#include "analysis/host.h"
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/tensor_builder.h"

#include <math.h>

static MlirType result_type(MlirOperation op) { return tirx_type(tirx_result(op, 0)); }

static MlirValue unary(tirx_builder *b, const char *name, MlirValue value) {
  return tirx_value(b, name, tirx_type(value), 1, &value);
}

static MlirValue allocate(tirx_builder *b, MlirType type, tirx_values dynamic_sizes) {
  MlirValue buffer = tirx_value(b, "memref.alloc", type, dynamic_sizes.count, dynamic_sizes.items);
  tirx_set_segments(tirx_definition(buffer), 2, (int32_t[]){(int32_t)dynamic_sizes.count, 0});
  return buffer;
}

// A tensor or a memref, as `like` is.
static MlirValue empty_with_element(tirx_builder *b, MlirValue like, unsigned dimensions,
                                    MlirType element) {
  int64_t shape[TIRX_MAX_LOOPS];
  tirx_values sizes = {0};
  int rank = 0;
  for (int d = 0; d < tirx_rank(like); ++d)
    if (dimensions >> d & 1) {
      shape[rank++] = mlirShapedTypeGetDimSize(tirx_type(like), d);
      if (mlirShapedTypeIsDynamicDim(tirx_type(like), d))
        TIRX_PUSH(b->run->arena, &sizes, tirx_tensor_size(b, like, d));
    }
  MlirAttribute none = mlirAttributeGetNull();
  if (tirx_is_memref(like))
    return allocate(b, mlirMemRefTypeContiguousGet(element, rank, shape, none), sizes);
  return tirx_value(b, "tensor.empty", mlirRankedTensorTypeGet(rank, shape, element, none),
                    sizes.count, sizes.items);
}

//===-- Temporaries -------------------------------------------------------------------------===//

static MlirValue decompose_alloca(tirx_builder *b, MlirOperation op) {
  if (mlirDenseI32ArrayGetElement(tirx_attr(op, "operandSegmentSizes"), 1))
    tirx_fail(b->run, op, "'memref.alloca' cannot have a layout with symbols");
  return allocate(b, result_type(op), tirx_operands(b->run->arena, op, 0));
}

static MlirValue decompose_alloc_tensor(tirx_builder *b, MlirOperation op) {
  enum { SIZES, COPY };
  MlirAttribute counts = tirx_attr(op, "operandSegmentSizes");
  if (mlirDenseI32ArrayGetElement(counts, COPY))
    return tirx_operand(op, 0);
  return tirx_value(b, "tensor.empty", result_type(op), mlirDenseI32ArrayGetElement(counts, SIZES),
                    tirx_operands(b->run->arena, op, 0).items);
}

//===-- Tensors from scalars ----------------------------------------------------------------===//

static MlirValue decompose_generate(tirx_builder *b, MlirOperation op) {
  tirx_values sizes = tirx_operands(b->run->arena, op, 0);
  tirx_open_generic generic = tirx_generic_open_indexed(
      b, tirx_value(b, "tensor.empty", result_type(op), sizes.count, sizes.items));
  return tirx_generic_close(&generic, tirx_inline_region(&generic.body, op, generic.indices));
}

static MlirValue decompose_from_elements(tirx_builder *b, MlirOperation op) {
  MlirValue empty = tirx_value(b, "tensor.empty", result_type(op), TIRX_NONE);
  if (tirx_operand_count(op) == 0)
    return empty;
  tirx_open_generic generic = tirx_generic_open_indexed(b, empty);
  tirx_builder *body = &generic.body;
  MlirValue position = tirx_index(body, 0), element = tirx_operand(op, 0);
  for (int d = 0; d < tirx_rank(empty); ++d)
    position =
        tirx_add(body, tirx_mul_by(body, position, mlirShapedTypeGetDimSize(result_type(op), d)),
                 generic.indices[d]);
  for (intptr_t i = 1; i < tirx_operand_count(op); ++i)
    element = tirx_select(body, tirx_compare_to(body, TIRX_EQ, position, i), tirx_operand(op, i),
                          element);
  return tirx_generic_close(&generic, element);
}

static MlirValue decompose_insert(tirx_builder *b, MlirOperation op) {
  enum { SCALAR, DESTINATION, FIRST_INDEX };
  tirx_open_generic generic =
      tirx_generic_open_map(b, tirx_operand(op, DESTINATION), tirx_element(result_type(op)));
  tirx_builder *body = &generic.body;
  MlirValue is_hit = tirx_bool(body, true);
  for (intptr_t i = FIRST_INDEX; i < tirx_operand_count(op); ++i)
    is_hit = tirx_and(
        body, is_hit,
        tirx_compare(body, TIRX_EQ, generic.indices[i - FIRST_INDEX], tirx_operand(op, i)));
  return tirx_generic_close(&generic, tirx_select(body, is_hit, tirx_operand(op, SCALAR),
                                                  tirx_open_element(&generic, 0)));
}

static MlirValue decompose_bitcast(tirx_builder *b, MlirOperation op) {
  MlirType element = tirx_element(result_type(op));
  tirx_open_generic generic = tirx_generic_open_map(b, tirx_operand(op, 0), element);
  MlirValue cast =
      tirx_generic_close(&generic, tirx_value(&generic.body, "arith.bitcast", element,
                                              TIRX_VALUES(tirx_open_element(&generic, 0))));
  return tirx_value(b, "tensor.cast", result_type(op), 1, &cast);
}

//===-- Reshapes ----------------------------------------------------------------------------===//

static void set_one_group(MlirOperation reshape, int rank) {
  MlirContext context = mlirOperationGetContext(reshape);
  MlirAttribute dimensions[TIRX_MAX_LOOPS];
  for (int d = 0; d < rank; ++d)
    dimensions[d] = mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), d);
  MlirAttribute group = mlirArrayAttrGet(context, rank, dimensions);
  tirx_set(reshape, "reassociation", mlirArrayAttrGet(context, rank > 0, &group));
}

static MlirType flat_type(MlirType shaped) {
  int64_t count = mlirShapedTypeHasStaticShape(shaped) ? 1 : mlirShapedTypeGetDynamicSize();
  for (intptr_t d = 0; mlirShapedTypeHasStaticShape(shaped) && d < mlirShapedTypeGetRank(shaped);
       ++d)
    count *= mlirShapedTypeGetDimSize(shaped, d);
  return mlirRankedTensorTypeGet(1, &count, tirx_element(shaped), mlirAttributeGetNull());
}

static MlirValue expand(tirx_builder *b, MlirType type, tirx_values operands) {
  int64_t shape[TIRX_MAX_LOOPS];
  int rank = (int)mlirShapedTypeGetRank(type);
  for (int d = 0; d < rank; ++d)
    shape[d] = mlirShapedTypeGetDimSize(type, d);
  MlirValue expanded = tirx_value(b, "tensor.expand_shape", type, operands.count, operands.items);
  set_one_group(tirx_definition(expanded), tirx_rank(operands.items[0]) ? rank : 0);
  tirx_set_array(tirx_definition(expanded), "static_output_shape", rank, shape);
  return expanded;
}

static MlirValue flatten(tirx_builder *b, MlirValue tensor) {
  MlirType type = flat_type(tirx_type(tensor));
  if (tirx_rank(tensor) == 0)
    return expand(b, type, (tirx_values){&tensor, 1});
  if (tirx_rank(tensor) == 1)
    return tensor;
  MlirValue flat = tirx_value(b, "tensor.collapse_shape", type, 1, &tensor);
  set_one_group(tirx_definition(flat), tirx_rank(tensor));
  return flat;
}

static MlirValue decompose_reshape(tirx_builder *b, MlirOperation op) {
  MlirType type = result_type(op);
  MlirValue shape = tirx_operand(op, 1);
  MlirValue flat = flatten(b, tirx_operand(op, 0));
  if (flat_type(type).ptr != tirx_type(flat).ptr)
    flat = tirx_value(b, "tensor.cast", flat_type(type), 1, &flat);
  if (mlirShapedTypeGetRank(type) == 1)
    return flat;
  if (mlirShapedTypeGetRank(type) == 0) {
    MlirValue scalar = tirx_value(b, "tensor.collapse_shape", type, 1, &flat);
    set_one_group(tirx_definition(scalar), 0);
    return scalar;
  }
  tirx_values operands = {0};
  TIRX_PUSH(b->run->arena, &operands, flat);
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(type); ++d) {
    if (!mlirShapedTypeIsDynamicDim(type, d))
      continue;
    MlirValue size = tirx_is(tirx_definition(shape), "tensor.from_elements")
                         ? tirx_operand(tirx_definition(shape), d)
                         : tirx_tensor_extract(b, shape, (MlirValue[]){tirx_index(b, d)});
    TIRX_PUSH(b->run->arena, &operands, tirx_cast(b, size, tirx_index_type(b)));
  }
  return expand(b, type, operands);
}

//===-- Slices whose place is read from memory ----------------------------------------------===//

typedef struct {
  MlirValue offsets[TIRX_MAX_LOOPS], sizes[TIRX_MAX_LOOPS], steps[TIRX_MAX_LOOPS];
  bool is_kept[TIRX_MAX_LOOPS]; // Whether the part has this dimension of the whole.
} slice;

static void read_list(tirx_builder *b, MlirOperation op, const char *name, intptr_t *next_operand,
                      MlirValue *out_values) {
  MlirAttribute list = tirx_attr(op, name);
  for (intptr_t d = 0; d < mlirDenseArrayGetNumElements(list); ++d) {
    int64_t entry = mlirDenseI64ArrayGetElement(list, d);
    out_values[d] = mlirShapedTypeIsDynamicSize(entry) ? tirx_operand(op, (*next_operand)++)
                                                       : tirx_index(b, entry);
  }
}

static slice read_slice(tirx_builder *b, MlirOperation op, intptr_t first_operand, MlirValue part) {
  slice s = {0};
  read_list(b, op, "static_offsets", &first_operand, s.offsets);
  read_list(b, op, "static_sizes", &first_operand, s.sizes);
  read_list(b, op, "static_strides", &first_operand, s.steps);
  MlirAttribute sizes = tirx_attr(op, "static_sizes");
  for (int d = 0, kept = 0; d < mlirDenseArrayGetNumElements(sizes) && kept < tirx_rank(part);
       ++d) {
    s.is_kept[d] =
        mlirDenseI64ArrayGetElement(sizes, d) == mlirShapedTypeGetDimSize(tirx_type(part), kept);
    kept += s.is_kept[d];
  }
  return s;
}

static MlirValue decompose_extract_slice(tirx_builder *b, MlirOperation op) {
  MlirValue whole = tirx_operand(op, 0), sizes[TIRX_MAX_LOOPS], indices[TIRX_MAX_LOOPS];
  slice s = read_slice(b, op, 1, tirx_result(op, 0));
  for (int d = 0, kept = 0; d < tirx_rank(whole); ++d)
    if (s.is_kept[d])
      sizes[kept++] = s.sizes[d];
  tirx_open_generic generic =
      tirx_generic_open_indexed(b, tirx_tensor_empty(b, result_type(op), sizes));
  tirx_builder *body = &generic.body;
  for (int d = 0, kept = 0; d < tirx_rank(whole); ++d)
    indices[d] = s.is_kept[d] ? tirx_add(body, tirx_mul(body, generic.indices[kept++], s.steps[d]),
                                         s.offsets[d])
                              : s.offsets[d];
  return tirx_generic_close(&generic, tirx_tensor_extract(body, whole, indices));
}

static MlirValue decompose_insert_slice(tirx_builder *b, MlirOperation op) {
  MlirValue part = tirx_operand(op, 0), whole = tirx_operand(op, 1), indices[TIRX_MAX_LOOPS];
  slice s = read_slice(b, op, 2, part);
  tirx_open_generic generic = tirx_generic_open_map(b, whole, tirx_element(result_type(op)));
  tirx_builder *body = &generic.body;
  MlirValue is_inside = tirx_bool(body, true);
  for (int d = 0, kept = 0; d < tirx_rank(whole); ++d) {
    MlirValue distance = tirx_sub(body, generic.indices[d], s.offsets[d]);
    MlirValue index = tirx_binary(body, "arith.divsi", distance, s.steps[d]);
    is_inside = tirx_and(body, is_inside, tirx_compare(body, TIRX_ULT, index, s.sizes[d]));
    is_inside = tirx_and(body, is_inside,
                         tirx_compare(body, TIRX_EQ, tirx_mul(body, index, s.steps[d]), distance));
    if (s.is_kept[d])
      indices[kept++] = index;
  }
  return tirx_generic_close(&generic, tirx_tensor_extract_if(body, is_inside, part, indices,
                                                             tirx_open_element(&generic, 0)));
}

// The result has the dimensions of the indices but their last, and then those of the source.
static MlirValue decompose_gather(tirx_builder *b, MlirOperation op) {
  MlirValue source = tirx_operand(op, 0), coordinates = tirx_operand(op, 1);
  MlirAttribute gathered = tirx_attr(op, "gather_dims");
  intptr_t count = mlirDenseArrayGetNumElements(gathered);
  int outer = tirx_rank(coordinates) - 1, rank = tirx_rank(tirx_result(op, 0));
  bool keeps_ones = rank == outer + tirx_rank(source);
  MlirValue sizes[TIRX_MAX_LOOPS], at[TIRX_MAX_LOOPS], indices[TIRX_MAX_LOOPS];
  int coordinate_of[TIRX_MAX_LOOPS] = {0}, loop_of[TIRX_MAX_LOOPS] = {0};
  for (int i = 0; i < count; ++i)
    coordinate_of[mlirDenseI64ArrayGetElement(gathered, i)] = i + 1;
  for (int d = 0; d < outer; ++d)
    sizes[d] = tirx_tensor_size(b, coordinates, d);
  for (int d = 0, loop = outer; d < tirx_rank(source); ++d)
    if (!coordinate_of[d] || keeps_ones) {
      loop_of[d] = loop;
      sizes[loop++] = tirx_tensor_size(b, source, d);
    }
  tirx_open_generic generic =
      tirx_generic_open_indexed(b, tirx_tensor_empty(b, result_type(op), sizes));
  tirx_builder *body = &generic.body;
  for (int d = 0; d < outer; ++d)
    at[d] = generic.indices[d];
  for (int d = 0; d < tirx_rank(source); ++d) {
    at[outer] = tirx_index(body, coordinate_of[d] - 1);
    indices[d] = coordinate_of[d] ? tirx_cast(body, tirx_tensor_extract(body, coordinates, at),
                                              tirx_index_type(body))
                                  : generic.indices[loop_of[d]];
  }
  return tirx_generic_close(&generic, tirx_tensor_extract(body, source, indices));
}

//===-- Blocked layouts ---------------------------------------------------------------------===//

// Which dimension of the plain tensor a dimension of the packed one is a part of.
static int64_t plain_dimension(MlirOperation op, int plain_rank, int dimension) {
  if (dimension >= plain_rank)
    return mlirDenseI64ArrayGetElement(tirx_attr(op, "inner_dims_pos"), dimension - plain_rank);
  MlirAttribute order = tirx_attr(op, "outer_dims_perm");
  return order.ptr && mlirDenseArrayGetNumElements(order)
             ? mlirDenseI64ArrayGetElement(order, dimension)
             : dimension;
}

static MlirValue decompose_pack(tirx_builder *b, MlirOperation op) {
  enum { PADDING = 2 };
  MlirValue plain = tirx_operand(op, 0), packed = tirx_operand(op, 1), indices[TIRX_MAX_LOOPS];
  int rank = tirx_rank(plain);
  tirx_open_generic generic = tirx_generic_open_indexed(b, packed);
  tirx_builder *body = &generic.body;
  MlirValue is_inside = tirx_bool(body, true);
  for (int d = 0; d < rank; ++d)
    indices[plain_dimension(op, rank, d)] = generic.indices[d];
  for (int d = rank; d < tirx_rank(packed); ++d) {
    int64_t axis = plain_dimension(op, rank, d);
    indices[axis] = tirx_add(body, tirx_mul(body, indices[axis], tirx_tensor_size(body, packed, d)),
                             generic.indices[d]);
    is_inside =
        tirx_and(body, is_inside,
                 tirx_compare(body, TIRX_ULT, indices[axis], tirx_tensor_size(body, plain, axis)));
  }
  bool is_padded = mlirDenseI32ArrayGetElement(tirx_attr(op, "operandSegmentSizes"), PADDING);
  return tirx_generic_close(&generic, is_padded
                                          ? tirx_tensor_extract_if(body, is_inside, plain, indices,
                                                                   tirx_operand(op, PADDING))
                                          : tirx_tensor_extract(body, plain, indices));
}

static MlirValue decompose_unpack(tirx_builder *b, MlirOperation op) {
  MlirValue packed = tirx_operand(op, 0), plain = tirx_operand(op, 1), indices[TIRX_MAX_LOOPS];
  int rank = tirx_rank(plain);
  tirx_open_generic generic = tirx_generic_open_indexed(b, plain);
  tirx_builder *body = &generic.body;
  for (int d = tirx_rank(packed) - 1; d >= 0; --d) {
    MlirValue *rest = &generic.indices[plain_dimension(op, rank, d)];
    indices[d] = *rest;
    if (d < rank)
      continue;
    MlirValue tile = tirx_tensor_size(body, packed, d);
    indices[d] = tirx_rem(body, *rest, tile);
    *rest = tirx_div(body, *rest, tile);
  }
  return tirx_generic_close(&generic, tirx_tensor_extract(body, packed, indices));
}

//===-- Softmax -----------------------------------------------------------------------------===//

// Yields `element`, and gives the array that then holds the generic's output.
static MlirValue close_to_array(tirx_open_generic *generic, MlirValue element) {
  MlirValue result = tirx_generic_close(generic, element);
  return result.ptr ? result : tirx_operand(generic->op, tirx_operand_count(generic->op) - 1);
}

static MlirValue reduce_to(tirx_builder *b, MlirValue source, unsigned kept, const char *combiner,
                           double identity) {
  MlirType element = tirx_element(tirx_type(source));
  MlirValue start = tirx_number(b, element, identity);
  tirx_open_generic fill =
      tirx_generic_open_indexed(b, empty_with_element(b, source, kept, element));
  int rank = tirx_rank(source);
  tirx_open_generic generic = tirx_generic_open(
      b, rank, 2,
      (tirx_subscripted[]){{source, tirx_all_loops(rank)}, {close_to_array(&fill, start), kept}});
  return close_to_array(&generic,
                        tirx_binary(&generic.body, combiner, tirx_open_element(&generic, 0),
                                    tirx_open_element(&generic, 1)));
}

static MlirValue combine_rows(tirx_builder *b, MlirValue source, tirx_subscripted rows,
                              MlirValue output, const char *name, const char *then) {
  unsigned all = tirx_all_loops(tirx_rank(source));
  tirx_open_generic generic = tirx_generic_open(
      b, tirx_rank(source), 3, (tirx_subscripted[]){{source, all}, rows, {output, all}});
  MlirValue element = tirx_binary(&generic.body, name, tirx_open_element(&generic, 0),
                                  tirx_open_element(&generic, 1));
  return close_to_array(&generic, then ? unary(&generic.body, then, element) : element);
}

static MlirValue decompose_softmax(tirx_builder *b, MlirOperation op) {
  MlirValue x = tirx_operand(op, 0), output = tirx_operand(op, 1);
  MlirType element = tirx_element(tirx_type(x));
  if (!mlirTypeIsAFloat(element) || element.ptr != tirx_element(tirx_type(output)).ptr)
    tirx_fail(b->run, op, "'linalg.softmax' needs the same float type for its input and output");
  if (tirx_is_memref(x) != tirx_is_memref(output))
    tirx_fail(b->run, op, "'linalg.softmax' needs two tensors or two memrefs");
  unsigned all = tirx_all_loops(tirx_rank(x));
  unsigned kept = all & ~(1U << tirx_integer(op, "dimension", 0));
  tirx_subscripted largest = {reduce_to(b, x, kept, "arith.maximumf", -INFINITY), kept};
  MlirValue powers =
      combine_rows(b, x, largest, empty_with_element(b, x, all, element), "arith.subf", "math.exp");
  tirx_subscripted sums = {reduce_to(b, powers, kept, "arith.addf", 0), kept};
  return combine_rows(b, powers, sums, output, "arith.divf", NULL);
}

//===-- The function ------------------------------------------------------------------------===//

static const struct {
  const char *name;
  MlirValue (*replacement)(tirx_builder *b, MlirOperation op);
  bool is_only_for_device_places; // Otherwise it becomes a view, which the host computes.
} rules[] = {
    {"bufferization.alloc_tensor", decompose_alloc_tensor},
    {"linalg.pack", decompose_pack},
    {"linalg.softmax", decompose_softmax},
    {"linalg.unpack", decompose_unpack},
    {"memref.alloca", decompose_alloca},
    {"tensor.bitcast", decompose_bitcast},
    {"tensor.extract_slice", decompose_extract_slice, true},
    {"tensor.from_elements", decompose_from_elements},
    {"tensor.gather", decompose_gather},
    {"tensor.generate", decompose_generate},
    {"tensor.insert", decompose_insert},
    {"tensor.insert_slice", decompose_insert_slice, true},
    {"tensor.reshape", decompose_reshape},
};

static bool has_device_scalar(const tirx_map *host_scalars, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!mlirTypeIsAShaped(tirx_type(tirx_operand(op, i))) &&
        !tirx_map_get(host_scalars, tirx_operand(op, i).ptr))
      return true;
  return false;
}

// Backwards, so that an op still sees how its operands were written.
void tirx_decompose(tirx_run *run, MlirOperation function) {
  tirx_map host_scalars = tirx_find_host_scalars(run->arena, function);
  for (MlirOperation op = tirx_block_last_op(tirx_body(function, 0)), previous; op.ptr;
       op = previous) {
    previous = tirx_op_previous(op);
    for (intptr_t i = 0; i < TIRX_COUNT(rules); ++i) {
      if (!tirx_is(op, rules[i].name) ||
          (rules[i].is_only_for_device_places && !has_device_scalar(&host_scalars, op)))
        continue;
      tirx_require_array_types(run, op);
      tirx_builder b = tirx_before(run, op);
      MlirValue replacement = rules[i].replacement(&b, op);
      if (tirx_result_count(op))
        tirx_replace(op, replacement);
      else
        mlirOperationDestroy(op);
      break;
    }
  }
}
