#include "transforms/frontend/limits.h"

#include "transforms/frontend/generic.h"

enum { MAX_CALL_DEPTH = 64, MAX_INLINED_OPS = 1000000, MAX_LINALG_OPERANDS = 100 };
enum { LOG_MAX_ELEMENTS = 48 };

//===-- Calls -------------------------------------------------------------------------------===//

typedef struct {
  MlirOperation op;
  bool is_visited; // A recursive call adds nothing here, and the inliner leaves it for an error.
  int depth;
  int64_t ops;
} callee;

static void measure(tirx_run *run, const tirx_map *functions, callee *function, int callers) {
  function->is_visited = true;
  tirx_ops ops = tirx_collect(run->arena, function->op, NULL);
  int64_t total = 0;
  int depth = 0;
  TIRX_EACH (op, ops) {
    callee *called =
        tirx_is(*op, "func.call")
            ? tirx_map_get(functions, mlirFlatSymbolRefAttrGetValue(tirx_attr(*op, "callee")).data)
            : NULL;
    if (called && callers < MAX_CALL_DEPTH && !called->is_visited)
      measure(run, functions, called, callers + 1);
    depth = called ? (int)tirx_max(depth, called->depth + 1) : depth;
    if (callers + depth > MAX_CALL_DEPTH)
      tirx_fail(run, *op, "calls may nest at most %d deep", MAX_CALL_DEPTH);
    total += called ? called->ops : 1;
    if (total > MAX_INLINED_OPS)
      tirx_fail(
          run, *op,
          "a function may have at most %d ops, with those of its callees; compile it in parts",
          MAX_INLINED_OPS);
  }
  function->ops = total;
  function->depth = depth;
}

void tirx_check_call_limits(tirx_run *run, MlirOperation entry) {
  tirx_map functions = {0}; // By the text of a name, which is unique in its context.
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (tirx_is(op, "func.func")) {
      callee *function = TIRX_NEW(run->arena, callee, 1);
      function->op = op;
      tirx_map_set(run->arena, &functions, tirx_text(op, "sym_name"), function);
    }
  measure(run, &functions, tirx_map_get(&functions, tirx_text(entry, "sym_name")), 0);
}

//===-- Arrays ------------------------------------------------------------------------------===//

static void check_array(tirx_run *run, MlirOperation op, MlirType type) {
  if (!mlirTypeIsAShaped(type) || !mlirShapedTypeHasRank(type))
    return;
  int64_t rank = mlirShapedTypeGetRank(type);
  if (rank > TIRX_MAX_RANK)
    tirx_fail(run, op, "'%s' has an array of rank %lld, and the limit is %d; merge some dimensions",
              tirx_op_name(op), (long long)rank, TIRX_MAX_RANK);
  double elements = 1;
  for (intptr_t d = 0; d < rank; ++d)
    elements *= (double)tirx_max(mlirShapedTypeGetDimSize(type, d), 1);
  if (elements > (double)(INT64_C(1) << LOG_MAX_ELEMENTS))
    tirx_fail(run, op, "%s is too large; an array may have at most 2^%d elements",
              tirx_type_text(type).text, LOG_MAX_ELEMENTS);
}

void tirx_check_array_limits(tirx_run *run, MlirOperation function) {
  MlirBlock body = tirx_body(function, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i)
    check_array(run, function, tirx_type(tirx_argument(body, i)));
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  TIRX_EACH (op, ops) {
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      check_array(run, *op, tirx_type(tirx_result(*op, i)));
    if (tirx_in_dialect(*op, "linalg") && tirx_operand_count(*op) > MAX_LINALG_OPERANDS)
      tirx_fail(run, *op, "'%s' has %td operands, and the limit is %d; split it into several ops",
                tirx_op_name(*op), tirx_operand_count(*op), MAX_LINALG_OPERANDS);
    if (tirx_is_generic(*op) && tirx_generic_loop_count(*op) > TIRX_MAX_LOOPS)
      tirx_fail(run, *op, "'%s' has %d loops, and the limit is %d; merge some dimensions",
                tirx_op_name(*op), tirx_generic_loop_count(*op), TIRX_MAX_LOOPS);
  }
}
