#include "transforms/frontend/tensor_builder.h"

#include <mlir-c/AffineMap.h>

MlirValue tirx_tensor_size(tirx_builder *b, MlirValue tensor, int64_t dimension) {
  if (!mlirShapedTypeIsDynamicDim(tirx_type(tensor), dimension))
    return tirx_index(b, mlirShapedTypeGetDimSize(tirx_type(tensor), dimension));
  return tirx_value(b, tirx_is_memref(tensor) ? "memref.dim" : "tensor.dim", tirx_index_type(b),
                    TIRX_VALUES(tensor, tirx_index(b, dimension)));
}

MlirValue tirx_tensor_empty(tirx_builder *b, MlirType type, const MlirValue *sizes) {
  tirx_values dynamic = {0};
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(type); ++d)
    if (mlirShapedTypeIsDynamicDim(type, d))
      TIRX_PUSH(b->run->arena, &dynamic, sizes[d]);
  return tirx_value(b, "tensor.empty", type, dynamic.count, dynamic.items);
}

void tirx_tensor_sizes(tirx_builder *b, MlirValue tensor, MlirValue *out_sizes) {
  for (int d = 0; d < tirx_rank(tensor); ++d)
    out_sizes[d] = tirx_tensor_size(b, tensor, d);
}

MlirValue tirx_tensor_of_sizes(tirx_builder *b, MlirType element, int rank,
                               const MlirValue *sizes) {
  int64_t shape[TIRX_MAX_LOOPS];
  for (int d = 0; d < rank; ++d)
    if (!tirx_is_integer_constant(sizes[d], &shape[d]))
      shape[d] = mlirShapedTypeGetDynamicSize();
  return tirx_tensor_empty(b, mlirRankedTensorTypeGet(rank, shape, element, mlirAttributeGetNull()),
                           sizes);
}

MlirValue tirx_tensor_empty_like(tirx_builder *b, MlirValue tensor) {
  MlirValue sizes[TIRX_MAX_LOOPS] = {0};
  tirx_tensor_sizes(b, tensor, sizes);
  return tirx_tensor_empty(b, tirx_type(tensor), sizes);
}

MlirValue tirx_tensor_extract(tirx_builder *b, MlirValue tensor, const MlirValue *indices) {
  MlirValue operands[TIRX_MAX_LOOPS + 1] = {tensor};
  for (int d = 0; d < tirx_rank(tensor); ++d)
    operands[d + 1] = indices[d];
  return tirx_value(b, "tensor.extract", tirx_element(tirx_type(tensor)), tirx_rank(tensor) + 1,
                    operands);
}

MlirValue tirx_tensor_extract_if(tirx_builder *b, MlirValue condition, MlirValue tensor,
                                 const MlirValue *indices, MlirValue otherwise) {
  MlirOperation branch = tirx_if(b, condition, TIRX_TYPES(tirx_type(otherwise)), true);
  tirx_builder then = tirx_at_end(b, tirx_body(branch, 0));
  tirx_yield(tirx_body(branch, 0), TIRX_VALUES(tirx_tensor_extract(&then, tensor, indices)));
  tirx_yield(tirx_body(branch, 1), 1, &otherwise);
  return tirx_result(branch, 0);
}

static MlirAttribute subscripts_of(MlirContext context, int loop_count, unsigned loops) {
  MlirAffineExpr subscripts[TIRX_MAX_LOOPS];
  int rank = 0;
  for (int loop = 0; loop < loop_count; ++loop)
    if (loops >> loop & 1)
      subscripts[rank++] = mlirAffineDimExprGet(context, loop);
  return mlirAffineMapAttrGet(mlirAffineMapGet(context, loop_count, 0, rank, subscripts));
}

tirx_open_generic tirx_generic_open(tirx_builder *b, int loop_count, intptr_t count,
                                    const tirx_subscripted *operands) {
  MlirContext context = b->run->context;
  MlirValue *tensors = TIRX_NEW(b->run->arena, MlirValue, count);
  MlirType *elements = TIRX_NEW(b->run->arena, MlirType, count);
  MlirAttribute *maps = TIRX_NEW(b->run->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; ++i) {
    tensors[i] = operands[i].tensor;
    elements[i] = tirx_element(tirx_type(tensors[i]));
    maps[i] = subscripts_of(context, loop_count, operands[i].loops);
  }
  MlirType result = tirx_type(tensors[count - 1]);
  MlirOperation op =
      tirx_create(b, "linalg.generic", count, tensors, mlirTypeIsATensor(result), &result, 1);
  MlirAttribute iterators[TIRX_MAX_LOOPS];
  for (int loop = 0; loop < loop_count; ++loop)
    iterators[loop] = tirx_iterator_type(context, operands[count - 1].loops >> loop & 1);
  tirx_set(op, "iterator_types", mlirArrayAttrGet(context, loop_count, iterators));
  tirx_set(op, "indexing_maps", mlirArrayAttrGet(context, count, maps));
  tirx_set_segments(op, 2, (int32_t[]){(int32_t)count - 1, 1});
  tirx_open_generic generic = {op, tirx_at_end(b, tirx_add_block(op, 0, count, elements))};
  for (int loop = 0; loop < loop_count; ++loop) {
    generic.indices[loop] =
        tirx_value(&generic.body, "linalg.index", tirx_index_type(b), TIRX_NONE);
    tirx_set_integer(tirx_definition(generic.indices[loop]), "dim", loop);
  }
  return generic;
}

tirx_open_generic tirx_generic_open_indexed(tirx_builder *b, MlirValue output) {
  int rank = tirx_rank(output);
  return tirx_generic_open(b, rank, 1, &(tirx_subscripted){output, tirx_all_loops(rank)});
}

tirx_open_generic tirx_generic_open_map(tirx_builder *b, MlirValue input, MlirType element) {
  int rank = tirx_rank(input);
  MlirValue sizes[TIRX_MAX_LOOPS] = {0};
  tirx_tensor_sizes(b, input, sizes);
  MlirValue output = tirx_tensor_of_sizes(b, element, rank, sizes);
  return tirx_generic_open(
      b, rank, 2,
      (tirx_subscripted[]){{input, tirx_all_loops(rank)}, {output, tirx_all_loops(rank)}});
}

// An input that is never read tells the last loop's extent.
tirx_open_generic tirx_generic_open_fold(tirx_builder *b, MlirValue start, MlirValue steps) {
  int rank = tirx_rank(start);
  MlirValue extent = tirx_tensor_of_sizes(b, tirx_integer_type(b, 1), 1, &steps);
  return tirx_generic_open(
      b, rank + 1, 2, (tirx_subscripted[]){{extent, 1U << rank}, {start, tirx_all_loops(rank)}});
}

MlirValue tirx_generic_close(tirx_open_generic *generic, MlirValue element) {
  tirx_op(&generic->body, "linalg.yield", 1, &element);
  tirx_erase_dead(generic->body.run->arena, generic->op);
  return tirx_result_count(generic->op) ? tirx_result(generic->op, 0) : (MlirValue){0};
}

MlirValue tirx_inline_region(tirx_builder *b, MlirOperation op, const MlirValue *arguments) {
  MlirBlock block = tirx_body(op, 0);
  tirx_map copies = {0};
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); ++i)
    tirx_map_set(b->run->arena, &copies, tirx_argument(block, i).ptr, arguments[i].ptr);
  TIRX_EACH_OP (inner, block)
    if (!tirx_op_is_terminator(inner))
      tirx_clone(b, inner, &copies);
  return tirx_mapped(&copies, tirx_operand(mlirBlockGetTerminator(block), 0));
}
