#include "transforms/frontend/conventions.h"

#include "analysis/host.h"
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/tensor_builder.h"

#include <mlir-c/Dialect/Func.h>

//===-- Signs -------------------------------------------------------------------------------===//

static bool has_sign(MlirType type) {
  return mlirTypeIsAInteger(tirx_element(type)) && !mlirIntegerTypeIsSignless(tirx_element(type));
}

static MlirType without_sign(tirx_run *run, MlirOperation op, MlirType type) {
  if (!has_sign(type))
    return type;
  MlirType element = mlirIntegerTypeGet(run->context, mlirIntegerTypeGetWidth(tirx_element(type)));
  if (!mlirTypeIsAShaped(type))
    return element;
  if (!mlirTypeIsARankedTensor(type))
    tirx_require_array_type(run, op, type);
  intptr_t rank = (intptr_t)mlirShapedTypeGetRank(type);
  int64_t *shape = TIRX_NEW(run->arena, int64_t, rank + 1);
  for (intptr_t d = 0; d < rank; ++d)
    shape[d] = mlirShapedTypeGetDimSize(type, d);
  return mlirRankedTensorTypeGet(rank, shape, element, mlirRankedTensorTypeGetEncoding(type));
}

static void drop_sign(tirx_run *run, MlirOperation op, MlirValue value) {
  mlirValueSetType(value, without_sign(run, op, tirx_type(value)));
}

static bool is_unsigned(MlirType type) {
  return has_sign(type) && mlirIntegerTypeIsUnsigned(tirx_element(type));
}

void tirx_drop_signs(tirx_run *run, MlirOperation function) {
  MlirBlock body = tirx_body(function, 0);
  MlirOperation terminator = mlirBlockGetTerminator(body);
  MlirStringRef mark = tirx_string("tile.unsigned");
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i)
    if (is_unsigned(tirx_type(tirx_argument(body, i))))
      mlirFuncSetArgAttr(function, i, mark, mlirUnitAttrGet(run->context));
  for (intptr_t i = 0; i < tirx_operand_count(terminator); ++i)
    if (is_unsigned(tirx_type(tirx_operand(terminator, i))))
      mlirFuncSetResultAttr(function, i, mark, mlirUnitAttrGet(run->context));
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  TIRX_PUSH(run->arena, &ops, function);
  TIRX_EACH (op, ops) {
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      drop_sign(run, *op, tirx_result(*op, i));
    for (intptr_t region = 0; region < mlirOperationGetNumRegions(*op); ++region) {
      MlirBlock block = tirx_body(*op, region);
      for (intptr_t i = 0; block.ptr && i < mlirBlockGetNumArguments(block); ++i)
        drop_sign(run, *op, tirx_argument(block, i));
    }
  }
  tirx_update_signature(run, function);
}

//===-- Globals -----------------------------------------------------------------------------===//

// Without any store, a mutable global keeps its first value too.
void tirx_inline_globals(tirx_run *run, MlirOperation function) {
  tirx_map globals = {0};
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (tirx_is(op, "ml_program.global"))
      tirx_map_set(run->arena, &globals, mlirStringAttrGetValue(tirx_attr(op, "sym_name")).data,
                   op.ptr);
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  TIRX_EACH (op, ops) {
    if (!tirx_in_dialect(*op, "ml_program"))
      continue;
    if (!tirx_is(*op, "ml_program.global_load") && !tirx_is(*op, "ml_program.global_load_const"))
      tirx_fail(run, *op,
                "'%s' is not supported: a program keeps no state between calls, so pass seeds and "
                "other state as arguments and results",
                tirx_op_name(*op));
    MlirStringRef name = mlirSymbolRefAttrGetLeafReference(tirx_attr(*op, "global"));
    MlirOperation global = {tirx_map_get(&globals, name.data)};
    MlirAttribute value = global.ptr ? tirx_attr(global, "value") : mlirAttributeGetNull();
    if (!value.ptr ||
        !(mlirAttributeIsAElements(value) || mlirAttributeIsAInteger(value) ||
          mlirAttributeIsAFloat(value)) ||
        !mlirTypeEqual(mlirAttributeGetType(value), tirx_type(tirx_result(*op, 0))))
      tirx_fail(run, *op, "this global has no value of its type; give it one, or pass an argument");
    if (tirx_is_unused(tirx_result(*op, 0))) {
      mlirOperationDestroy(*op);
      continue;
    }
    if (has_sign(mlirAttributeGetType(value)))
      tirx_fail(run, *op, "a global's integers must be signless, such as i8, as a constant's are");
    tirx_builder b = tirx_before(run, *op);
    tirx_replace(*op, tirx_constant(&b, value));
  }
}

//===-- Assertions --------------------------------------------------------------------------===//

// The body of a generic without iterations never runs, and neither do its assertions.
static MlirValue is_empty(tirx_builder *b, MlirOperation generic) {
  MlirValue empty = tirx_bool(b, false), operand;
  for (int loop = 0, dimension; loop < tirx_generic_loop_count(generic); ++loop)
    if (tirx_generic_find_extent(generic, loop, &operand, &dimension))
      empty = tirx_or(b, empty,
                      tirx_compare_to(b, TIRX_EQ, tirx_tensor_size(b, operand, dimension), 0));
  return empty;
}

static void hoist(tirx_run *run, const tirx_map *host_scalars, MlirOperation assertion) {
  MlirOperation generic = tirx_parent(assertion);
  tirx_builder b = tirx_before(run, generic);
  for (MlirOperation op = mlirBlockGetFirstOperation(tirx_body(generic, 0)), next;
       op.ptr != assertion.ptr; op = next) {
    next = tirx_next(op);
    if (tirx_result_count(op) && tirx_map_get(host_scalars, tirx_result(op, 0).ptr))
      tirx_move(&b, op);
  }
  mlirOperationSetOperand(assertion, 0,
                          tirx_or(&b, tirx_operand(assertion, 0), is_empty(&b, generic)));
  tirx_move(&b, assertion);
}

void tirx_settle_assertions(tirx_run *run, MlirOperation function) {
  tirx_ops assertions = tirx_collect(run->arena, function, "cf.assert");
  if (!assertions.count)
    return;
  tirx_map host_scalars = tirx_find_host_scalars(run->arena, function);
  TIRX_EACH (assertion, assertions) {
    bool is_known = tirx_map_get(&host_scalars, tirx_operand(*assertion, 0).ptr);
    if (is_known && tirx_is_generic(tirx_parent(*assertion))) {
      hoist(run, &host_scalars, *assertion);
    } else if (tirx_enclosing(*assertion, "linalg.generic").ptr) {
      tirx_emit_remark(mlirOperationGetLocation(*assertion),
                       "this assertion is about elements, so it is not checked");
      mlirOperationDestroy(*assertion);
    }
  }
}
