#include "transforms/frontend/concatenations.h"

#include "dialects/tile/tile.h"
#include "transforms/frontend/groups.h"
#include "transforms/frontend/reshapes.h"
#include "transforms/frontend/tensor_builder.h"

enum { HALVES = 2 };

typedef struct {
  MlirValue parts[HALVES];
  int dimension;
} concatenation;

static bool is_loop_index(MlirValue value, int loop) {
  MlirOperation op = tirx_definition(value);
  return tirx_is(op, "linalg.index") && tirx_integer(op, "dim", 0) == loop;
}

// The tensor that a branch reads at the loops' indices, less `start` along `dimension`; or null.
static MlirValue part_read_by(MlirOperation branch, int side, int dimension, int64_t start) {
  MlirOperation read = tirx_definition(tirx_operand(tirx_terminator(branch, side), 0));
  if (!tirx_is(read, "tensor.extract") ||
      tirx_is_defined_in(tirx_operand(read, 0), tirx_parent(branch)))
    return (MlirValue){0};
  for (int d = 0; d < tirx_rank(tirx_operand(read, 0)); ++d) {
    MlirValue index = tirx_operand(read, d + 1);
    if (d == dimension && start) {
      MlirOperation difference = tirx_definition(index);
      if (!tirx_is(difference, "arith.subi") || !tirx_equals(tirx_operand(difference, 1), start))
        return (MlirValue){0};
      index = tirx_operand(difference, 0);
    }
    if (!is_loop_index(index, d))
      return (MlirValue){0};
  }
  return tirx_operand(read, 0);
}

// StableHLO lowers a concatenation to a generic that branches on an index.
static concatenation read_generic(MlirOperation op) {
  const concatenation none = {0};
  int rank = tirx_rank(tirx_result(op, 0));
  MlirOperation branch = tirx_definition(tirx_generic_yielded(op, 0));
  if (tirx_operand_count(op) != 1 || tirx_generic_loop_count(op) != rank ||
      !tirx_is(branch, "scf.if") || tirx_result_count(branch) != 1 ||
      tirx_parent(branch).ptr != op.ptr)
    return none;
  MlirOperation test = tirx_definition(tirx_operand(branch, 0));
  if (!tirx_is(test, "arith.cmpi") || tirx_integer(test, "predicate", 0) != TIRX_ULT)
    return none;
  concatenation found = none;
  for (int d = 0; d < rank; ++d) {
    int64_t half = mlirShapedTypeGetDimSize(tirx_type(tirx_result(op, 0)), d) / HALVES;
    if (tirx_generic_loop_at(op, 0, d) != d)
      return none;
    if (is_loop_index(tirx_operand(test, 0), d) && tirx_equals(tirx_operand(test, 1), half))
      found = (concatenation){{part_read_by(branch, 0, d, 0), part_read_by(branch, 1, d, half)}, d};
  }
  return found;
}

static bool joins_halves(MlirValue whole, concatenation join) {
  if (!join.parts[0].ptr || !join.parts[1].ptr ||
      !mlirTypeEqual(tirx_type(join.parts[0]), tirx_type(join.parts[1])) ||
      !mlirShapedTypeHasStaticShape(tirx_type(join.parts[0])) ||
      tirx_rank(join.parts[0]) != tirx_rank(whole))
    return false;
  for (int d = 0; d < tirx_rank(whole); ++d) {
    int64_t size = mlirShapedTypeGetDimSize(tirx_type(join.parts[0]), d);
    if (size * (d == join.dimension ? HALVES : 1) != mlirShapedTypeGetDimSize(tirx_type(whole), d))
      return false;
  }
  return mlirShapedTypeGetDimSize(tirx_type(whole), join.dimension) > HALVES;
}

static MlirValue build_selection(tirx_builder *b, MlirType type, concatenation join) {
  int rank = tirx_rank(join.parts[0]);
  MlirValue sizes[TIRX_MAX_LOOPS];
  sizes[join.dimension] = tirx_index(b, HALVES);
  for (int d = 0; d < rank; ++d)
    sizes[d + (d >= join.dimension)] = tirx_tensor_size(b, join.parts[0], d);
  unsigned all = tirx_all_loops(rank + 1), within = all & ~(1U << join.dimension);
  tirx_subscripted operands[] = {
      {join.parts[0], within},
      {join.parts[1], within},
      {tirx_tensor_of_sizes(b, tirx_element(type), rank + 1, sizes), all}};
  tirx_open_generic generic = tirx_generic_open(b, rank + 1, TIRX_COUNT(operands), operands);
  MlirValue is_first = tirx_compare_to(&generic.body, TIRX_EQ, generic.indices[join.dimension], 0);
  MlirValue stacked = tirx_generic_close(&generic, tirx_select(&generic.body, is_first,
                                                               tirx_open_element(&generic, 0),
                                                               tirx_open_element(&generic, 1)));
  return tirx_merge_with_next(b, stacked, join.dimension, type);
}

static bool is_only_mapped(tirx_run *run, MlirValue value) {
  tirx_ops users = tirx_users(run->arena, value);
  return users.count == 1 && tirx_result_count(users.items[0]) == 1 &&
         tirx_maps_elementwise(users.items[0], value) && !tirx_generic_copied(users.items[0]).ptr;
}

void tirx_select_between_halves(tirx_run *run, MlirOperation function) {
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    bool is_concat = tirx_is(op, "tensor.concat") && tirx_operand_count(op) == HALVES;
    if (!is_concat && !(tirx_is_generic(op) && tirx_result_count(op) == 1))
      continue;
    MlirValue whole = tirx_result(op, 0);
    if (tirx_rank(whole) >= TIRX_MAX_TILE_RANK)
      continue;
    concatenation join = is_concat ? (concatenation){{tirx_operand(op, 0), tirx_operand(op, 1)},
                                                     (int)tirx_integer(op, "dim", 0)}
                                   : read_generic(op);
    if (!joins_halves(whole, join) || !is_only_mapped(run, whole))
      continue;
    tirx_builder b = tirx_before(run, op);
    mlirValueReplaceAllUsesOfWith(whole, build_selection(&b, tirx_type(whole), join));
  }
}
