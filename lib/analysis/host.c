#include "analysis/host.h"

static bool is_host_float_op(MlirOperation op) {
  static const char *const names[] = {
      "arith.addf",   "arith.cmpf",   "arith.constant", "arith.divf", "arith.fptosi", "arith.mulf",
      "arith.select", "arith.sitofp", "arith.subf",     "math.ceil",  "math.floor"};
  for (intptr_t i = 0; i < TIRX_COUNT(names); ++i)
    if (tirx_is(op, names[i]))
      return true;
  return false;
}

static bool is_host_type(MlirOperation op, MlirType type) {
  return mlirTypeIsAF64(type)
             ? is_host_float_op(op)
             : mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type) || mlirTypeIsAMemRef(type);
}

bool tirx_host_can_compute(MlirOperation op) {
  if (mlirOperationGetNumRegions(op) > 0 || !tirx_op_is_effect_free(op) ||
      (tirx_in_dialect(op, "math") && !is_host_float_op(op)))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!is_host_type(op, tirx_type(tirx_operand(op, i))))
      return false;
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    if (!is_host_type(op, tirx_type(tirx_result(op, i))))
      return false;
  return true;
}

static bool has_only_operands_in(const tirx_map *values, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!tirx_map_get(values, tirx_operand(op, i).ptr))
      return false;
  return true;
}

static bool reads_size(MlirOperation op) {
  return tirx_is(op, "tensor.dim") || tirx_is(op, "memref.dim");
}

tirx_map tirx_find_host_scalars(tirx_arena *arena, MlirOperation function) {
  tirx_map known = {0};
  MlirBlock body = tirx_body(function, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i)
    if (!mlirTypeIsAShaped(tirx_type(tirx_argument(body, i))))
      tirx_map_set(arena, &known, tirx_argument(body, i).ptr, body.ptr);
  tirx_ops ops = tirx_collect(arena, function, NULL);
  TIRX_EACH (op, ops) {
    bool is_known = reads_size(*op) ? tirx_map_get(&known, tirx_operand(*op, 1).ptr) != NULL
                                    : !tirx_is(*op, "linalg.index") && tirx_host_can_compute(*op) &&
                                          has_only_operands_in(&known, *op);
    for (intptr_t i = 0; is_known && i < tirx_result_count(*op); ++i)
      tirx_map_set(arena, &known, tirx_result(*op, i).ptr, op->ptr);
  }
  return known;
}

bool tirx_host_is_choice(MlirValue value, MlirValue *out_condition, MlirValue *out_if_true,
                         MlirValue *out_if_false) {
  MlirOperation op = tirx_definition(value);
  if (tirx_is(op, "arith.select")) {
    *out_if_true = tirx_operand(op, 1);
    *out_if_false = tirx_operand(op, 2);
  } else if (tirx_is(op, "scf.if")) {
    intptr_t position = mlirOpResultGetResultNumber(value);
    *out_if_true = tirx_operand(mlirBlockGetTerminator(tirx_body(op, 0)), position);
    *out_if_false = tirx_operand(mlirBlockGetTerminator(tirx_body(op, 1)), position);
  } else {
    return false;
  }
  *out_condition = tirx_operand(op, 0);
  return true;
}
