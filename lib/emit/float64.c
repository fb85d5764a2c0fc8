#include "emit/float64.h"

#include "ir/builder.h"
#include "ir/schedule_marks.h"

#include <string.h>

static bool is_narrow(MlirType type) {
  return mlirTypeIsAFloat(tirx_element(type)) && !mlirTypeIsAF64(tirx_element(type));
}

static MlirType widened(tirx_run *run, MlirType type) {
  MlirType f64 = mlirF64TypeGet(run->context);
  if (!is_narrow(type))
    return type;
  if (!mlirTypeIsAShaped(type))
    return f64;
  if (!mlirTypeIsARankedTensor(type) && !mlirTypeIsAMemRef(type))
    return type; // The compiler refuses it later, with its place.
  intptr_t rank = mlirShapedTypeGetRank(type);
  TIRX_LIST(int64_t) sizes = {0};
  for (intptr_t d = 0; d < rank; ++d)
    TIRX_PUSH(run->arena, &sizes, mlirShapedTypeGetDimSize(type, d));
  if (mlirTypeIsARankedTensor(type))
    return mlirRankedTensorTypeGet(rank, sizes.items, f64, mlirRankedTensorTypeGetEncoding(type));
  return mlirMemRefTypeGet(f64, rank, sizes.items, mlirMemRefTypeGetLayout(type),
                           mlirMemRefTypeGetMemorySpace(type));
}

static void widen_signature(tirx_run *run, MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(tirx_attr(function, "function_type"));
  TIRX_LIST(MlirType) inputs = {0}, results = {0};
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); ++i)
    TIRX_PUSH(run->arena, &inputs, widened(run, mlirFunctionTypeGetInput(type, i)));
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); ++i)
    TIRX_PUSH(run->arena, &results, widened(run, mlirFunctionTypeGetResult(type, i)));
  tirx_set(function, "function_type",
           mlirTypeAttrGet(mlirFunctionTypeGet(run->context, inputs.count, inputs.items,
                                               results.count, results.items)));
}

static void widen_value(tirx_run *run, MlirValue value) {
  mlirValueSetType(value, widened(run, tirx_type(value)));
}

static void widen_arguments(tirx_run *run, MlirOperation op) {
  for (intptr_t r = 0; r < mlirOperationGetNumRegions(op); ++r)
    for (MlirBlock block = tirx_body(op, r); block.ptr; block = mlirBlockGetNextInRegion(block))
      for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); ++i)
        widen_value(run, tirx_argument(block, i));
}

static void widen_attributes(tirx_run *run, MlirOperation op) {
  tirx_set(op, TIRX_SCHEDULE_ATTRIBUTE, mlirAttributeGetNull());
  if (tirx_is(op, "tile.mma"))
    tirx_set(op, "format", mlirAttributeGetNull());
  MlirAttribute pad = tirx_attr(op, "pad");
  if (pad.ptr && mlirAttributeIsAFloat(pad))
    tirx_set(op, "pad",
             mlirFloatAttrDoubleGet(run->context, mlirF64TypeGet(run->context),
                                    mlirFloatAttrGetValueDouble(pad)));
}

// A constant keeps the value that the program gives it.
static void extend_constant(tirx_run *run, MlirOperation constant) {
  MlirValue narrow = tirx_result(constant, 0);
  tirx_builder b = tirx_after(run, constant);
  MlirValue wide = tirx_value(&b, "arith.extf", widened(run, tirx_type(narrow)), 1, &narrow);
  mlirValueReplaceAllUsesOfWith(narrow, wide);
  mlirOperationSetOperand(tirx_definition(wide), 0, narrow);
}

static bool touches_narrow_floats(MlirOperation op) {
  bool found = false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    found |= is_narrow(tirx_type(tirx_operand(op, i)));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    found |= is_narrow(tirx_type(tirx_result(op, i)));
  return found;
}

static const char *obstacle_of(MlirOperation op) {
  if (tirx_in_dialect(op, "async_barrier") || tirx_in_dialect(op, "llvm") ||
      tirx_is(op, "tile.alloc") || tirx_has(op, "dispatch"))
    return "it is written for the hardware's own types";
  if (!touches_narrow_floats(op))
    return NULL;
  if (strstr(tirx_op_name(op), "bitcast") || strstr(tirx_op_name(op), "ptx"))
    return "it depends on the bits of a float";
  if (tirx_is(op, "memref.get_global"))
    return "its elements are stored in a narrower type";
  if (tirx_is(op, "tile.mma") && (tirx_operand_count(op) > 3 || tirx_text_is(op, "format", "e2m1")))
    return "its operands have a format of their own";
  return NULL;
}

static void widen(tirx_run *run) {
  tirx_ops ops = tirx_collect(run->arena, run->module, NULL);
  TIRX_EACH (op, ops)
    if (obstacle_of(*op))
      tirx_fail(run, *op, "'%s' has no meaning in float64: %s", tirx_op_name(*op),
                obstacle_of(*op));
  TIRX_EACH (op, ops) {
    widen_attributes(run, *op);
    widen_arguments(run, *op);
    if (tirx_is(*op, "func.func"))
      widen_signature(run, *op);
    else if (tirx_is(*op, "arith.extf") || tirx_is(*op, "arith.truncf"))
      tirx_replace(*op, tirx_operand(*op, 0));
    else if (tirx_is(*op, "arith.constant") && touches_narrow_floats(*op))
      extend_constant(run, *op);
    else
      for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
        widen_value(run, tirx_result(*op, i));
  }
  tirx_run_upstream(run, "canonicalize");
}

bool tirx_widen_to_float64(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, widen);
}
