#include "analysis/replication.h"
#include "transforms/place/place.h"

enum { MAX_OPS = 48 };

static bool is_cheap(tirx_run *run, MlirValue tile, bool may_load, int *budget) {
  MlirOperation op = tirx_definition(tile);
  if (--*budget < 0 || !tirx_is_recomputable(run, op) || tirx_has_layout(tirx_type(tile)) ||
      (!may_load && tirx_is_access(op)))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (tirx_is_tile(tirx_operand(op, i)) && !is_cheap(run, tirx_operand(op, i), may_load, budget))
      return false;
  return true;
}

// As a tree: an op with two users could be asked for two layouts.
static MlirValue clone_tree(tirx_builder *b, MlirValue tile) {
  MlirOperation copy = tirx_clone(b, tirx_definition(tile), NULL);
  tirx_builder before = tirx_before(b->run, copy);
  for (intptr_t i = 0; i < tirx_operand_count(copy); ++i)
    if (tirx_is_tile(tirx_operand(copy, i)))
      mlirOperationSetOperand(copy, i, clone_tree(&before, tirx_operand(copy, i)));
  return tirx_result(copy, 0);
}

MlirValue tirx_place_recompute(tirx_builder *b, MlirValue tile, bool may_load) {
  int budget = MAX_OPS;
  return is_cheap(b->run, tile, may_load, &budget) ? clone_tree(b, tile) : (MlirValue){0};
}
