// What each value has become, and the parameters that bring host values into the kernel.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64 };

MlirValue tirx_variable(tirx_kernel *k, tirx_builder *b, MlirValue initial) {
  tirx_builder entry = tirx_at_start(b, tirx_body(k->function, 0));
  MlirValue variable = tirx_value(&entry, "llvm.alloca", tirx_pointer_type(b, TIRX_GENERIC_POINTER),
                                  TIRX_VALUES(tirx_i32(&entry, 1)));
  tirx_set(tirx_definition(variable), "elem_type", mlirTypeAttrGet(tirx_type(initial)));
  tirx_store(b, initial, variable, TIRX_WORD_BYTES);
  return variable;
}

tirx_values tirx_new_values(tirx_kernel *k, intptr_t count) {
  return (tirx_values){TIRX_NEW(k->run->arena, MlirValue, count), count, count};
}

void tirx_bind(tirx_kernel *k, MlirValue value, tirx_values lowered) {
  tirx_values *kept = TIRX_NEW(k->run->arena, tirx_values, 1);
  *kept = lowered;
  tirx_map_set(k->run->arena, &k->lowered, value.ptr, kept);
}

void tirx_bind_scalar(tirx_kernel *k, MlirValue value, MlirValue lowered) {
  tirx_values one = tirx_new_values(k, 1);
  one.items[0] = lowered;
  tirx_bind(k, value, one);
}

static void capture(tirx_kernel *k, MlirValue value) {
  MlirOperation op = tirx_definition(value);
  if (tirx_is(op, "arith.constant")) {
    tirx_lower_constant(k, &k->prologue, op);
    return;
  }
  MlirType type = tirx_type(value);
  if (!mlirTypeIsAInteger(type) && !mlirTypeIsAIndex(type) && !mlirTypeIsAFloat(type))
    tirx_fail(k->run, op.ptr ? op : k->launch, "a value of type %s cannot be passed to a kernel",
              tirx_type_text(type).text);
  tirx_bind_scalar(k, value, tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_SCALAR, value}));
}

tirx_values tirx_lowered(tirx_kernel *k, MlirValue value) {
  if (!tirx_map_get(&k->lowered, value.ptr))
    capture(k, value);
  return *(tirx_values *)tirx_map_get(&k->lowered, value.ptr);
}

MlirValue tirx_scalar(tirx_kernel *k, MlirValue value) { return tirx_lowered(k, value).items[0]; }

static bool same_parameter(const tirx_host_parameter *left, const tirx_host_parameter *right) {
  return left->kind == right->kind && tirx_same(left->value, right->value) &&
         left->dimension == right->dimension && left->swizzle_bytes == right->swizzle_bytes &&
         !memcmp(left->box, right->box, sizeof left->box);
}

static MlirValue add_parameter(tirx_kernel *k, const tirx_host_parameter *parameter) {
  tirx_builder *b = &k->prologue;
  MlirType type = tirx_integer_type(b, 64), source = tirx_type(parameter->value);
  if (parameter->kind == TIRX_HOST_TENSOR_MAP)
    type = tirx_pointer_type(b, TIRX_GENERIC_POINTER);
  else if (parameter->kind == TIRX_HOST_SCALAR && !mlirTypeIsAIndex(source))
    type = tirx_element_bytes(source) == 1 ? tirx_integer_type(b, 8) : source;
  TIRX_PUSH(k->run->arena, &k->parameters, *parameter);
  MlirValue argument = mlirBlockAddArgument(tirx_body(k->function, 0), type, b->location);
  if (parameter->kind == TIRX_HOST_TENSOR_MAP) {
    MlirValue thread = tirx_special_register(b, "tid.x");
    tirx_builder first = tirx_when(b, tirx_compare_to(b, TIRX_EQ, thread, 0));
    tirx_set_flag(tirx_op(&first, "nvvm.prefetch", 1, &argument), "tensormap");
  }
  return argument;
}

MlirValue tirx_parameter(tirx_kernel *k, tirx_host_parameter parameter) {
  if (tirx_is_defined_in(parameter.value, k->launch))
    tirx_fail(k->run, k->launch, "this kernel uses a memref that does not come from the host");
  MlirValue argument = {0};
  for (intptr_t i = 0; i < k->parameters.count; ++i)
    if (same_parameter(&k->parameters.items[i], &parameter))
      argument = tirx_argument(tirx_body(k->function, 0), i);
  argument = argument.ptr ? argument : add_parameter(k, &parameter);
  if (parameter.kind == TIRX_HOST_TENSOR_MAP)
    return argument;
  MlirType type = parameter.kind == TIRX_HOST_SCALAR ? tirx_type(parameter.value)
                                                     : tirx_index_type(&k->prologue);
  if (tirx_is_float8(type))
    return tirx_value(&k->prologue, "arith.bitcast", type, 1, &argument);
  return mlirTypeIsAFloat(type) ? argument : tirx_cast(&k->prologue, argument, type);
}

MlirValue tirx_global_size(tirx_kernel *k, MlirValue global, int dimension) {
  int64_t size = mlirShapedTypeGetDimSize(tirx_type(global), dimension);
  if (!mlirShapedTypeIsDynamicSize(size))
    return tirx_index(&k->prologue, size);
  return tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_SIZE, global, dimension});
}

MlirValue tirx_global_stride(tirx_kernel *k, MlirValue global, int dimension) {
  int64_t strides[TIRX_MAX_RANK], offset;
  if (mlirLogicalResultIsSuccess(
          mlirMemRefTypeGetStridesAndOffset(tirx_type(global), strides, &offset)) &&
      !mlirShapedTypeIsDynamicStrideOrOffset(strides[dimension]))
    return tirx_index(&k->prologue, strides[dimension]);
  return tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_STRIDE, global, dimension});
}

static MlirNamedAttribute named(MlirContext context, const char *name, MlirAttribute attribute) {
  return mlirNamedAttributeGet(mlirIdentifierGet(context, tirx_string(name)), attribute);
}

void tirx_finish_signature(tirx_kernel *k) {
  MlirContext context = k->run->context;
  tirx_builder *b = &k->prologue;
  // Without all three, a tensor map is copied to local memory, where TMA cannot read it.
  MlirNamedAttribute by_value[] = {
      named(context, "llvm.align",
            mlirIntegerAttrGet(tirx_integer_type(b, 64), TENSOR_MAP_ALIGNMENT)),
      named(context, "llvm.byval",
            mlirTypeAttrGet(mlirLLVMArrayTypeGet(tirx_integer_type(b, 8), TENSOR_MAP_BYTES))),
      named(context, "nvvm.grid_constant", mlirUnitAttrGet(context))};
  intptr_t count = k->parameters.count;
  MlirType *types = TIRX_NEW(k->run->arena, MlirType, count);
  MlirAttribute *attributes = TIRX_NEW(k->run->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; ++i) {
    bool is_map = k->parameters.items[i].kind == TIRX_HOST_TENSOR_MAP;
    types[i] = tirx_type(tirx_argument(tirx_body(k->function, 0), i));
    attributes[i] = mlirDictionaryAttrGet(context, is_map ? TIRX_COUNT(by_value) : 0, by_value);
  }
  tirx_set(
      k->function, "function_type",
      mlirTypeAttrGet(mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(context), count, types, false)));
  tirx_set(k->function, "arg_attrs", mlirArrayAttrGet(context, count, attributes));
}
