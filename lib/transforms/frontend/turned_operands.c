// Tensor cores read some types only along K, and the FMA units read B best along N. Threads can
// transpose each tile on its way, but they do it again for every tile of the result, while the
// product waits. For a large product it is faster to write the transpose once.
#include "transforms/frontend/turned_operands.h"

#include "analysis/choices.h"
#include "transforms/frontend/factors.h"
#include "transforms/frontend/tensor_builder.h"

// Exchanges the input's last dimension with `dimension`.
static void turn(tirx_run *run, MlirOperation op, intptr_t input, int dimension) {
  MlirValue source = tirx_operand(op, input), sizes[TIRX_MAX_LOOPS];
  int rank = tirx_rank(source);
  MlirAffineExpr of_source[TIRX_MAX_LOOPS], of_copy[TIRX_MAX_LOOPS];
  tirx_builder b = tirx_before(run, op);
  for (int d = 0; d < rank; ++d) {
    int from = d == dimension ? rank - 1 : d == rank - 1 ? dimension : d;
    of_source[d] = mlirAffineDimExprGet(run->context, from);
    of_copy[d] = tirx_generic_subscript(op, input, from);
    sizes[d] = tirx_tensor_size(&b, source, from);
  }
  MlirValue room = tirx_tensor_of_sizes(&b, tirx_element(tirx_type(source)), rank, sizes);
  const tirx_subscripted operands[] = {{source, tirx_all_loops(rank)},
                                       {room, tirx_all_loops(rank)}};
  tirx_open_generic copy = tirx_generic_open(&b, rank, TIRX_COUNT(operands), operands);
  tirx_generic_set_subscripts(run, copy.op, 0, rank, of_source, false);
  mlirOperationSetOperand(op, input, tirx_generic_close(&copy, tirx_open_element(&copy, 0)));
  tirx_generic_set_subscripts(run, op, input, rank, of_copy, false);
}

// The dimension of an input that runs along `wanted`, if its last runs along `found` and a copy
// would pay; or -1. The input is read once for each element along `absent`.
static int misplaced_dimension(const tirx_kernel *kernel, intptr_t input, int wanted, int found,
                               int absent) {
  const tirx_member *member = kernel->anchor;
  MlirValue operand = tirx_operand(member->op, input);
  int dimension = -1, axis = TIRX_NO_AXIS;
  if (!mlirShapedTypeHasStaticShape(tirx_type(operand)))
    return -1;
  double terms = (double)kernel->axes[absent].extent;
  for (int d = 0; d < tirx_rank(operand); ++d) {
    axis = tirx_member_axis_at(member, input, d);
    dimension = axis == wanted ? d : dimension;
    terms *= (double)mlirShapedTypeGetDimSize(tirx_type(operand), d);
  }
  return axis == found && tirx_copying_pays(kernel->axes[absent].extent, terms) ? dimension : -1;
}

static void turn_factor(tirx_run *run, const tirx_kernel *kernel, int position) {
  MlirOperation op = kernel->anchor->op;
  intptr_t input = tirx_factor_array(kernel, kernel->sums.items, position);
  if (input < 0)
    return;
  const tirx_mma_kind *kind =
      tirx_sum_mma_kind(run->target, kernel->sums.items, tirx_integer_choice(run, op, "tf32") > 0);
  int own = position ? kernel->n : kernel->m, other = position ? kernel->m : kernel->n;
  int dimension = -1;
  if (kind && !kind->transposes)
    dimension = misplaced_dimension(kernel, input, kernel->k, own, other);
  else if (!kind && position == 1)
    dimension = misplaced_dimension(kernel, input, own, kernel->k, other);
  if (dimension >= 0)
    turn(run, op, input, dimension);
}

void tirx_turn_operands(tirx_run *run, tirx_ops generics) {
  TIRX_EACH (op, generics) {
    tirx_kernel kernel;
    if (!tirx_generic_reductions(*op) ||
        tirx_kernel_describe(run->arena, (tirx_ops){op, 1, 1}, &kernel) ||
        kernel.kind != TIRX_KERNEL_CONTRACTION)
      continue;
    turn_factor(run, &kernel, 0);
    turn_factor(run, &kernel, 1);
  }
}
