#include "transforms/frontend/buffers.h"

#include "dialects/tile/tile.h"

void tirx_require_element_type(tirx_run *run, MlirOperation op, MlirType type) {
  if (!tirx_type_is_element(type))
    tirx_fail(run, op, "'%s' works on %s; the supported elements are " TIRX_ELEMENT_NAMES,
              tirx_op_name(op), tirx_type_text(type).text);
}

void tirx_require_array_type(tirx_run *run, MlirOperation op, MlirType type) {
  if (mlirTypeIsAShaped(type)) {
    bool is_plain = mlirTypeIsAMemRef(type) ||
                    (mlirTypeIsARankedTensor(type) && !mlirRankedTensorTypeGetEncoding(type).ptr);
    if (!is_plain)
      tirx_fail(run, op, "'%s' works on %s; use a ranked memref or tensor without an encoding",
                tirx_op_name(op), tirx_type_text(type).text);
    if (mlirShapedTypeGetRank(type) > TIRX_MAX_LOOPS)
      tirx_fail(run, op, "'%s' works on %s; merge some dimensions", tirx_op_name(op),
                tirx_type_text(type).text);
  }
  tirx_require_element_type(run, op, tirx_element(type));
}

void tirx_require_array_types(tirx_run *run, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    tirx_require_array_type(run, op, tirx_type(tirx_operand(op, i)));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    tirx_require_array_type(run, op, tirx_type(tirx_result(op, i)));
}

void tirx_require_buffer(tirx_run *run, MlirValue value) {
  if (tirx_is_memref(value))
    return;
  MlirOperation op = tirx_definition(value);
  tirx_fail(run, op, "the result of '%s' cannot be the operand of a linalg or tensor op",
            tirx_op_name(op));
}

static MlirType with_layout(MlirType shaped, MlirAttribute layout) {
  int64_t shape[TIRX_MAX_LOOPS];
  intptr_t rank = (intptr_t)mlirShapedTypeGetRank(shaped);
  for (intptr_t d = 0; d < rank; ++d)
    shape[d] = mlirShapedTypeGetDimSize(shaped, d);
  return mlirMemRefTypeGet(tirx_element(shaped), rank, shape, layout, mlirAttributeGetNull());
}

static MlirType dense_type(MlirType shaped) { return with_layout(shaped, mlirAttributeGetNull()); }

MlirType tirx_strided_type(MlirType shaped) {
  int64_t unknown = mlirShapedTypeGetDynamicStrideOrOffset(), strides[TIRX_MAX_LOOPS];
  for (int d = 0; d < TIRX_MAX_LOOPS; ++d)
    strides[d] = unknown;
  return with_layout(shaped,
                     mlirStridedLayoutAttrGet(mlirTypeGetContext(shaped), unknown,
                                              (intptr_t)mlirShapedTypeGetRank(shaped), strides));
}

static bool is_dense(MlirValue memref) {
  return mlirTypeEqual(tirx_type(memref), dense_type(tirx_type(memref)));
}

// Where the operands that give the result's dynamic sizes start, or -1.
static intptr_t first_size_operand(MlirOperation op) {
  if (tirx_is(op, "tensor.empty") || tirx_is(op, "tile.result") || tirx_is(op, "memref.alloc"))
    return 0;
  if (tirx_is(op, "memref.subview"))
    return 1 + mlirDenseI32ArrayGetElement(tirx_attr(op, "operandSegmentSizes"), 1);
  return tirx_is(op, "tensor.splat") ? 1 : -1;
}

static MlirValue collapsed_size(tirx_builder *b, MlirOperation reshape, MlirValue source,
                                int dimension) {
  MlirAttribute group = mlirArrayAttrGetElement(tirx_attr(reshape, "reassociation"), dimension);
  MlirValue size = tirx_index(b, 1);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); ++i)
    size = tirx_mul(
        b, size,
        tirx_array_size(b, source,
                        (int)mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i))));
  return size;
}

// Looks through views, so that no result's size depends on where another result lies.
MlirValue tirx_array_size(tirx_builder *b, MlirValue array, int dimension) {
  MlirOperation op = tirx_definition(array);
  for (; tirx_is_generic(op); op = tirx_definition(array))
    array = tirx_operand(op, tirx_generic_input_count(op) + mlirOpResultGetResultNumber(array));
  MlirType type = tirx_type(array);
  if (!mlirShapedTypeIsDynamicDim(type, dimension))
    return tirx_index(b, mlirShapedTypeGetDimSize(type, dimension));
  intptr_t position = first_size_operand(op);
  if (position >= 0) {
    for (int d = 0; d < dimension; ++d)
      position += mlirShapedTypeIsDynamicDim(type, d);
    return tirx_operand(op, position);
  }
  if (tirx_is(op, "memref.cast"))
    return tirx_array_size(b, tirx_operand(op, 0), dimension);
  if (tirx_is(op, "memref.expand_shape") || tirx_is(op, "tensor.expand_shape")) {
    int64_t number;
    MlirValue size = tirx_expanded_size(op, dimension, &number);
    return size.ptr ? size : tirx_index(b, number);
  }
  if (tirx_is(op, "memref.collapse_shape") || tirx_is(op, "tensor.collapse_shape"))
    return collapsed_size(b, op, tirx_operand(op, 0), dimension);
  tirx_require_buffer(b->run, array);
  return tirx_size(b, array, dimension);
}

const char *tirx_describe_size(tirx_arena *arena, MlirValue array, int dimension) {
  while (tirx_is(tirx_definition(array), "memref.cast"))
    array = tirx_operand(tirx_definition(array), 0);
  if (mlirValueIsABlockArgument(array))
    return tirx_arena_format(arena, "dimension %d of argument %ld", dimension,
                             (long)mlirBlockArgumentGetArgNumber(array));
  return tirx_arena_format(arena, "dimension %d of an intermediate value", dimension);
}

void tirx_assert_size(tirx_builder *b, MlirValue array, int dimension, MlirValue expected,
                      const char *name) {
  tirx_arena *arena = b->run->arena;
  MlirValue agree = tirx_compare(b, TIRX_EQ, tirx_array_size(b, array, dimension), expected);
  tirx_set_text(tirx_op(b, "cf.assert", 1, &agree), "msg",
                tirx_arena_format(arena, "%s must equal %s",
                                  tirx_describe_size(arena, array, dimension), name));
}

MlirValue tirx_evaluate_dim(tirx_builder *b, MlirOperation dim) {
  int64_t dimension;
  if (!tirx_is_integer_constant(tirx_operand(dim, 1), &dimension) || dimension < 0 ||
      dimension >= tirx_rank(tirx_operand(dim, 0)))
    tirx_fail(b->run, dim, "'%s' needs a constant dimension that its operand has",
              tirx_op_name(dim));
  return tirx_array_size(b, tirx_operand(dim, 0), (int)dimension);
}

MlirValue tirx_allocate_array(tirx_builder *b, MlirType shaped, const MlirValue *sizes,
                              bool is_result) {
  MlirValue dynamic[TIRX_MAX_LOOPS];
  int32_t count = 0;
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(shaped); ++d)
    if (mlirShapedTypeIsDynamicDim(shaped, d))
      dynamic[count++] = sizes[d];
  if (is_result)
    return tirx_value(b, "tile.result", tirx_strided_type(shaped), count, dynamic);
  MlirValue buffer = tirx_value(b, "memref.alloc", dense_type(shaped), count, dynamic);
  tirx_set_segments(tirx_definition(buffer), 2, (int32_t[]){count, 0});
  return buffer;
}

static void find_sizes(tirx_builder *b, MlirValue array, MlirValue *out_sizes) {
  for (int d = 0; d < tirx_rank(array); ++d)
    out_sizes[d] = tirx_array_size(b, array, d);
}

MlirValue tirx_allocate_like(tirx_builder *b, MlirValue array, bool is_result) {
  MlirValue sizes[TIRX_MAX_LOOPS];
  find_sizes(b, array, sizes);
  return tirx_allocate_array(b, tirx_type(array), sizes, is_result);
}

bool tirx_is_returned(tirx_arena *arena, MlirValue tensor) {
  tirx_ops users = tirx_users(arena, tensor);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "func.return") ||
        (tirx_is(*user, "tensor.cast") && tirx_is_returned(arena, tirx_result(*user, 0))))
      return true;
  return false;
}

void tirx_update_signature(tirx_run *run, MlirOperation function) {
  MlirBlock body = tirx_body(function, 0);
  MlirOperation terminator = mlirBlockGetTerminator(body);
  intptr_t inputs = mlirBlockGetNumArguments(body), results = tirx_operand_count(terminator);
  MlirType *types = TIRX_NEW(run->arena, MlirType, inputs + results + 1);
  for (intptr_t i = 0; i < inputs + results; ++i)
    types[i] =
        tirx_type(i < inputs ? tirx_argument(body, i) : tirx_operand(terminator, i - inputs));
  tirx_set(
      function, "function_type",
      mlirTypeAttrGet(mlirFunctionTypeGet(run->context, inputs, types, results, types + inputs)));
}

// The program order of a function's constants numbers them, after any names that are taken.
static MlirAttribute new_constant_name(tirx_run *run, const tirx_map *taken, long *next_number) {
  for (;;) {
    const char *text = tirx_arena_format(run->arena, "constant%ld", (*next_number)++);
    MlirAttribute name = mlirStringAttrGet(run->context, tirx_string(text));
    if (!tirx_map_get(taken, name.ptr))
      return name;
  }
}

static MlirValue store_constant(tirx_run *run, MlirOperation constant, MlirAttribute name) {
  MlirType tensor = tirx_type(tirx_result(constant, 0));
  tirx_require_array_type(run, constant, tensor);
  tirx_builder b = tirx_before(run, tirx_enclosing(constant, "func.func"));
  b.location = mlirOperationGetLocation(constant);
  MlirOperation global = tirx_op(&b, "memref.global", TIRX_NONE);
  tirx_set(global, "sym_name", name);
  tirx_set_text(global, "sym_visibility", "private");
  tirx_set_flag(global, "constant");
  tirx_set(global, "type", mlirTypeAttrGet(dense_type(tensor)));
  tirx_set(global, "initial_value", tirx_attr(constant, "value"));
  b = tirx_before(run, constant);
  MlirValue memref = tirx_value(&b, "memref.get_global", dense_type(tensor), TIRX_NONE);
  tirx_set(tirx_definition(memref), "name",
           mlirFlatSymbolRefAttrGet(run->context, mlirStringAttrGetValue(name)));
  return memref;
}

void tirx_store_constants(tirx_run *run, MlirOperation function) {
  tirx_map taken = {0};
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (tirx_has(op, "sym_name"))
      tirx_map_set(run->arena, &taken, tirx_attr(op, "sym_name").ptr, op.ptr);
  long number = 0;
  MlirBlock body = tirx_body(function, 0);
  TIRX_EACH_OP (op, body) {
    if (!tirx_is(op, "arith.constant") || !tirx_is_tile(tirx_result(op, 0)) ||
        tirx_is_uniform(tirx_result(op, 0)))
      continue;
    MlirValue memref = {0};
    tirx_ops users = tirx_users(run->arena, tirx_result(op, 0));
    TIRX_EACH (user, users) {
      MlirOperation outermost = tirx_ancestor_in(*user, body);
      if (!tirx_is_array_op(outermost) && !tirx_is(outermost, "func.return") &&
          !tirx_is(outermost, "scf.execute_region"))
        continue;
      if (!memref.ptr)
        memref = store_constant(run, op, new_constant_name(run, &taken, &number));
      for (intptr_t i = 0; i < tirx_operand_count(*user); ++i)
        if (tirx_same(tirx_operand(*user, i), tirx_result(op, 0)))
          mlirOperationSetOperand(*user, i, memref);
    }
  }
}

static MlirValue copy_of(tirx_builder *b, MlirValue array, bool is_result) {
  MlirValue buffer = tirx_allocate_like(b, array, is_result);
  tirx_generic_create_copy(b, array, buffer);
  return buffer;
}

static MlirValue buffer_of(tirx_builder *b, MlirValue array) {
  return tirx_is_memref(array) ? array : copy_of(b, array, false);
}

static MlirValue cast_to(tirx_builder *b, MlirValue memref, MlirType type) {
  return mlirTypeEqual(tirx_type(memref), type) ? memref
                                                : tirx_value(b, "memref.cast", type, 1, &memref);
}

// A view's type must be the one that its op infers. From unknown strides that is unknown strides,
// and canonicalization finds the static ones again.
static MlirValue forget_strides(tirx_builder *b, MlirValue memref) {
  return cast_to(b, memref, tirx_strided_type(tirx_type(memref)));
}

// The memref op `name` on `source`, with the attributes of `op` and its operands from `first` on.
static MlirValue view_like(tirx_builder *b, const char *name, MlirOperation op, MlirValue source,
                           intptr_t first, MlirType type) {
  tirx_values operands = tirx_operands(b->run->arena, op, first - 1);
  operands.items[0] = source;
  MlirValue view = tirx_value(b, name, type, operands.count, operands.items);
  static const char *const attributes[] = {"reassociation", "static_output_shape", "static_offsets",
                                           "static_sizes", "static_strides"};
  for (intptr_t i = 0; i < TIRX_COUNT(attributes); ++i)
    if (tirx_has(op, attributes[i]))
      tirx_set(tirx_definition(view), attributes[i], tirx_attr(op, attributes[i]));
  return view;
}

// The part of `memref` that an extract_slice or an insert_slice names.
static MlirValue slice_of(tirx_builder *b, MlirOperation op, MlirValue memref, MlirType shaped) {
  intptr_t arrays = tirx_is(op, "tensor.insert_slice") ? 2 : 1;
  MlirValue view = view_like(b, "memref.subview", op, forget_strides(b, memref), arrays,
                             tirx_strided_type(shaped));
  int32_t segments[] = {1, 0, 0, 0};
  for (intptr_t i = 1; i < TIRX_COUNT(segments); ++i)
    segments[i] = mlirDenseI32ArrayGetElement(tirx_attr(op, "operandSegmentSizes"), i + arrays - 1);
  tirx_set_segments(tirx_definition(view), TIRX_COUNT(segments), segments);
  return view;
}

static bool only_changes_unit_dimensions(MlirOperation reshape) {
  return tirx_long_dimension_count(tirx_operand(reshape, 0)) ==
         tirx_long_dimension_count(tirx_result(reshape, 0));
}

// Makes the reshape's value a result, and gives that in the shape of `array`, the reshape's source.
static MlirValue allocate_reshaped(tirx_builder *b, MlirOperation reshape, MlirValue array) {
  MlirValue reshaped = tirx_result(reshape, 0), own[TIRX_MAX_LOOPS], sizes[TIRX_MAX_LOOPS];
  bool collapses = tirx_is(reshape, "tensor.collapse_shape");
  find_sizes(b, array, own);
  for (int d = 0, next = 0; d < tirx_rank(reshaped); ++d)
    if (collapses) {
      sizes[d] = collapsed_size(b, reshape, array, d);
    } else if (mlirShapedTypeGetDimSize(tirx_type(reshaped), d) != 1) {
      while (mlirShapedTypeGetDimSize(tirx_type(array), next) == 1)
        ++next;
      sizes[d] = own[next++];
    }
  MlirValue result = tirx_allocate_array(b, tirx_type(reshaped), sizes, true);
  mlirValueReplaceAllUsesOfWith(reshaped, result);
  tirx_values operands = {0};
  TIRX_PUSH(b->run->arena, &operands, result);
  int64_t shape[TIRX_MAX_LOOPS];
  for (int d = 0; d < tirx_rank(array); ++d) {
    shape[d] = mlirShapedTypeGetDimSize(tirx_type(array), d);
    if (collapses && mlirShapedTypeIsDynamicSize(shape[d]))
      TIRX_PUSH(b->run->arena, &operands, own[d]);
  }
  MlirValue view = tirx_value(b, collapses ? "memref.expand_shape" : "memref.collapse_shape",
                              tirx_strided_type(tirx_type(array)), operands.count, operands.items);
  tirx_set(tirx_definition(view), "reassociation", tirx_attr(reshape, "reassociation"));
  if (collapses)
    tirx_set_array(tirx_definition(view), "static_output_shape", tirx_rank(array), shape);
  return view;
}

MlirValue tirx_allocate_for(tirx_builder *b, MlirValue tensor, MlirValue like) {
  if (tirx_is_returned(b->run->arena, tensor))
    return tirx_allocate_like(b, like, true);
  // With one user only: other reshapes would need the strides of workspace.
  tirx_ops users = tirx_users(b->run->arena, tensor);
  MlirOperation user = users.count == 1 ? users.items[0] : (MlirOperation){0};
  if (tirx_is_reshape(user) && tirx_rank(tensor) > 0 && tirx_rank(tirx_result(user, 0)) > 0 &&
      (tirx_is(user, "tensor.collapse_shape") || only_changes_unit_dimensions(user)) &&
      tirx_is_returned(b->run->arena, tirx_result(user, 0)))
    return allocate_reshaped(b, user, like);
  return tirx_allocate_like(b, like, false);
}

static MlirValue bufferize_cast(tirx_builder *b, MlirOperation op, MlirType type) {
  MlirValue source = buffer_of(b, tirx_operand(op, 0));
  return is_dense(source) ? cast_to(b, source, dense_type(type))
                          : cast_to(b, source, tirx_strided_type(type));
}

static MlirValue bufferize_expand(tirx_builder *b, MlirOperation op, MlirType type) {
  MlirValue source = buffer_of(b, tirx_operand(op, 0));
  if (is_dense(source))
    return view_like(b, "memref.expand_shape", op, source, 1, dense_type(type));
  if (tirx_rank(source) == 0)
    return view_like(b, "memref.expand_shape", op, copy_of(b, source, false), 1, dense_type(type));
  return view_like(b, "memref.expand_shape", op, forget_strides(b, source), 1,
                   tirx_strided_type(type));
}

static MlirValue bufferize_collapse(tirx_builder *b, MlirOperation op, MlirType type) {
  MlirValue source = buffer_of(b, tirx_operand(op, 0));
  if (!is_dense(source) && only_changes_unit_dimensions(op))
    return view_like(b, "memref.collapse_shape", op, forget_strides(b, source), 1,
                     tirx_strided_type(type));
  // Dimensions of unknown strides need not be contiguous.
  if (!is_dense(source))
    source = copy_of(b, source, false);
  return view_like(b, "memref.collapse_shape", op, source, 1, dense_type(type));
}

static MlirValue bufferize_extract_slice(tirx_builder *b, MlirOperation op, MlirType type) {
  return slice_of(b, op, buffer_of(b, tirx_operand(op, 0)), type);
}

static MlirValue bufferize_insert_slice(tirx_builder *b, MlirOperation op, MlirType type) {
  (void)type;
  MlirValue part = tirx_operand(op, 0);
  MlirValue whole =
      copy_of(b, tirx_operand(op, 1), tirx_is_returned(b->run->arena, tirx_result(op, 0)));
  tirx_generic_create_copy(b, part, slice_of(b, op, whole, tirx_type(part)));
  return whole;
}

// The part of `whole` that is shaped like `part` and starts at `offset` along one dimension.
static MlirValue section_of(tirx_builder *b, MlirValue whole, MlirValue part, int64_t dimension,
                            MlirValue offset) {
  int64_t offsets[TIRX_MAX_LOOPS] = {0}, sizes[TIRX_MAX_LOOPS], steps[TIRX_MAX_LOOPS];
  tirx_values operands = {0};
  TIRX_PUSH(b->run->arena, &operands, forget_strides(b, whole));
  TIRX_PUSH(b->run->arena, &operands, offset);
  offsets[dimension] = mlirShapedTypeGetDynamicStrideOrOffset();
  int rank = tirx_rank(part);
  for (int d = 0; d < rank; ++d) {
    sizes[d] = mlirShapedTypeGetDimSize(tirx_type(part), d);
    steps[d] = 1;
    if (mlirShapedTypeIsDynamicSize(sizes[d]))
      TIRX_PUSH(b->run->arena, &operands, tirx_array_size(b, part, d));
  }
  MlirValue view = tirx_value(b, "memref.subview", tirx_strided_type(tirx_type(part)),
                              operands.count, operands.items);
  tirx_set_array(tirx_definition(view), "static_offsets", rank, offsets);
  tirx_set_array(tirx_definition(view), "static_sizes", rank, sizes);
  tirx_set_array(tirx_definition(view), "static_strides", rank, steps);
  tirx_set_segments(tirx_definition(view), 4, (int32_t[]){1, 1, (int32_t)operands.count - 2, 0});
  return view;
}

static MlirValue bufferize_concat(tirx_builder *b, MlirOperation op, MlirType type) {
  int dimension = (int)tirx_integer(op, "dim", 0);
  MlirValue sizes[TIRX_MAX_LOOPS];
  find_sizes(b, tirx_operand(op, 0), sizes);
  for (intptr_t i = 1; i < tirx_operand_count(op); ++i)
    for (int d = 0; d < tirx_rank(tirx_operand(op, i)); ++d)
      if (d == dimension)
        sizes[d] = tirx_add(b, sizes[d], tirx_array_size(b, tirx_operand(op, i), d));
      else
        tirx_assert_size(b, tirx_operand(op, i), d, sizes[d],
                         tirx_describe_size(b->run->arena, tirx_operand(op, 0), d));
  MlirValue whole =
      tirx_allocate_array(b, type, sizes, tirx_is_returned(b->run->arena, tirx_result(op, 0)));
  for (int d = 0; d < tirx_rank(whole); ++d)
    if (!mlirShapedTypeIsDynamicDim(type, d))
      tirx_assert_size(b, whole, d, sizes[d], "that of the parts that it concatenates");
  MlirValue offset = tirx_index(b, 0);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue part = tirx_operand(op, i);
    tirx_generic_create_copy(b, part, section_of(b, whole, part, dimension, offset));
    offset = tirx_add(b, offset, tirx_array_size(b, part, dimension));
  }
  return whole;
}

static MlirValue bufferize_extract(tirx_builder *b, MlirOperation op, MlirType type) {
  MlirValue source = tirx_operand(op, 0);
  return tirx_is_uniform(source) ? tirx_uniform_element(b, source)
                                 : view_like(b, "memref.load", op, buffer_of(b, source), 1, type);
}

static MlirValue bufferize_dim(tirx_builder *b, MlirOperation op, MlirType type) {
  (void)type;
  return tirx_evaluate_dim(b, op);
}

static const struct {
  const char *name;
  MlirValue (*replacement)(tirx_builder *b, MlirOperation op, MlirType result_type);
} rules[] = {
    {"tensor.cast", bufferize_cast},
    {"tensor.collapse_shape", bufferize_collapse},
    {"tensor.concat", bufferize_concat},
    {"tensor.dim", bufferize_dim},
    {"tensor.expand_shape", bufferize_expand},
    {"tensor.extract", bufferize_extract},
    {"tensor.extract_slice", bufferize_extract_slice},
    {"tensor.insert_slice", bufferize_insert_slice},
};

// Each result needs a buffer of its own, so an argument, a view or a repeated value is copied.
// A scalar is returned in a buffer of rank 0.
static void bufferize_return(tirx_builder *b, MlirOperation op) {
  tirx_map returned = {0};
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue value = tirx_operand(op, i);
    if (!mlirTypeIsAShaped(tirx_type(value))) {
      MlirValue buffer = tirx_allocate_array(b, tirx_tile_type(&(tirx_shape){0}, tirx_type(value)),
                                             (MlirValue[TIRX_MAX_LOOPS]){0}, true);
      tirx_generic_create_copy(b, value, buffer);
      value = buffer;
    }
    while (tirx_is(tirx_definition(value), "memref.cast"))
      value = tirx_operand(tirx_definition(value), 0);
    MlirOperation source = tirx_definition(value);
    if (!(tirx_is(source, "tile.result") || tirx_is(source, "memref.alloc")) ||
        tirx_map_get(&returned, value.ptr))
      value = copy_of(b, value, true);
    tirx_map_set(b->run->arena, &returned, value.ptr, value.ptr);
    mlirOperationSetOperand(op, i, value);
  }
}

bool tirx_bufferize(tirx_run *run, MlirOperation op) {
  tirx_builder b = tirx_before(run, op);
  if (tirx_is(op, "func.return")) {
    bufferize_return(&b, op);
    return true;
  }
  if (tirx_is(op, "memref.copy")) {
    tirx_generic_create_copy(&b, tirx_operand(op, 0), tirx_operand(op, 1));
    mlirOperationDestroy(op);
    return true;
  }
  for (intptr_t i = 0; i < TIRX_COUNT(rules); ++i)
    if (tirx_is(op, rules[i].name)) {
      tirx_replace(op, rules[i].replacement(&b, op, tirx_type(tirx_result(op, 0))));
      return true;
    }
  return false;
}
