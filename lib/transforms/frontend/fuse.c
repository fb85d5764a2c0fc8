// tirx-fuse: decides which ops share a kernel.
#include "transforms/frontend/concatenations.h"
#include "transforms/frontend/folds.h"
#include "transforms/frontend/groups.h"
#include "transforms/frontend/holds.h"
#include "transforms/frontend/kernel.h"
#include "transforms/frontend/reshapes.h"
#include "transforms/frontend/selection.h"
#include "transforms/frontend/slices.h"
#include "transforms/frontend/stream.h"
#include "transforms/frontend/turned_operands.h"
#include "transforms/passes.h"

enum { FEW_STEPS = 32 };

static tirx_ops generics_on_tensors(tirx_run *run, MlirOperation function) {
  tirx_ops generics = {0};
  TIRX_EACH_OP (op, tirx_body(function, 0))
    if (tirx_is_generic(op) && tirx_result_count(op) > 0 && !tirx_is_uniform(tirx_result(op, 0)))
      TIRX_PUSH(run->arena, &generics, op);
  return generics;
}

static void duplicate(tirx_run *run, MlirOperation op) {
  tirx_ops users = tirx_users(run->arena, tirx_result(op, 0));
  for (intptr_t j = 1; j < users.count; ++j) {
    tirx_builder b = tirx_after(run, op);
    tirx_value_replace_uses_inside(tirx_result(op, 0), tirx_result(tirx_clone(&b, op, NULL), 0),
                                   users.items[j]);
  }
}

// Broadcasts and transposes cost nothing once they are indexing, and widening is cheaper than
// loading the wide value, so each user gets its own.
static void duplicate_cheap_ops(tirx_run *run, tirx_ops generics) {
  for (intptr_t i = generics.count - 1; i >= 0; --i) {
    MlirOperation op = generics.items[i];
    if (tirx_generic_copied(op).ptr || tirx_generic_only_widens(op))
      duplicate(run, op);
  }
}

// Upstream may keep a producer's output, ahead of the consumer's, just to tell a loop's extent.
// An input does that as well, and is not written.
static void demote_idle_outputs(tirx_run *run, MlirOperation op) {
  intptr_t idle = 0, count = tirx_result_count(op);
  while (idle < count - 1 && tirx_is_unused(tirx_result(op, idle)) &&
         !tirx_generic_reads_output(op, idle))
    ++idle;
  if (idle == 0)
    return;
  MlirType *types = TIRX_NEW(run->arena, MlirType, count);
  for (intptr_t i = idle; i < count; ++i)
    types[i - idle] = tirx_type(tirx_result(op, i));
  tirx_values yielded = tirx_operands(run->arena, tirx_terminator(op, 0), idle);
  MlirOperation copy =
      tirx_recreate(run, op, tirx_operands(run->arena, op, 0), count - idle, types);
  tirx_yield(tirx_body(copy, 0), yielded.count, yielded.items);
  tirx_set_segments(copy, 2,
                    (int32_t[]){(int32_t)tirx_generic_input_count(copy), (int32_t)yielded.count});
  for (intptr_t i = idle; i < count; ++i)
    mlirValueReplaceAllUsesOfWith(tirx_result(op, i), tirx_result(copy, i - idle));
  mlirOperationDestroy(op);
}

static void fuse_producers(tirx_run *run, MlirOperation function) {
  tirx_fold_uniform_ops(run, function);
  tirx_fold_unit_dimensions(run, function, false);
  tirx_erase_dead(run->arena, function);
  duplicate_cheap_ops(run, generics_on_tensors(run, function));
  tirx_ops holds = tirx_hold_values(run, function, generics_on_tensors(run, function));
  tirx_run_upstream(run, "linalg-fuse-elementwise-ops");
  TIRX_EACH (op, holds)
    mlirOperationDestroy(*op);
  tirx_ops generics = generics_on_tensors(run, function);
  TIRX_EACH (op, generics)
    demote_idle_outputs(run, *op);
  tirx_fold_unit_dimensions(run, function, true);
  tirx_run_upstream(run, "resolve-ranked-shaped-type-result-dims,canonicalize,cse");
}

// A thread takes the steps of a short reduction sooner than several kernels would.
static bool has_few_steps(MlirOperation op) {
  double steps = 1;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
    int64_t extent = tirx_generic_extent(op, loop);
    if (tirx_generic_reductions(op) >> loop & 1)
      steps *= mlirShapedTypeIsDynamicSize(extent) ? FEW_STEPS + 1 : (double)extent;
  }
  return steps <= FEW_STEPS;
}

static void expand_selections(tirx_run *run, MlirOperation function) {
  bool has_changed = false;
  tirx_ops generics = generics_on_tensors(run, function);
  TIRX_EACH (op, generics) {
    tirx_kernel kernel;
    tirx_selection selection;
    if (tirx_kernel_describe(run->arena, (tirx_ops){op, 1, 1}, &kernel) ||
        kernel.kind != TIRX_KERNEL_RECURRENCE || has_few_steps(*op) ||
        !tirx_selection_find(run->arena, *op, &selection))
      continue;
    tirx_selection_expand(run, &selection);
    has_changed = true;
  }
  // This also drops the inputs that the new ops do not read.
  if (has_changed)
    fuse_producers(run, function);
}

static void fuse_module(tirx_run *run) {
  MlirOperation function = tirx_host_function(run);
  if (!function.ptr || generics_on_tensors(run, function).count == 0)
    return;
  tirx_fuse_streams(run, function);
  tirx_halve_products(run, function);
  tirx_select_between_halves(run, function);
  tirx_sink_reshapes(run, function);
  fuse_producers(run, function);
  expand_selections(run, function);
  tirx_mend_streams(run, function);
  tirx_turn_operands(run, generics_on_tensors(run, function));
  tirx_form_groups(run, function, generics_on_tensors(run, function));
}

static bool run_fuse(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, fuse_module);
}

const tirx_pass_def tirx_fuse_pass = {
    .name = "tirx-fuse",
    .summary = "Decide which linalg ops share a kernel",
    .description =
        "Broadcasts and transposes fold into the indexing of their users, and an elementwise "
        "producer with one user merges into it, unless it can be the epilogue of an earlier "
        "reduction. Then ops that use each other's results element by element form a group, "
        "which `tirx-tile` makes one kernel. A group has one reduction; or two products of the "
        "same shape, which share their loop and their loads; or sums over the same rows, with the "
        "ops that use them along those rows; or a product, a softmax of it and a product with "
        "that ([attention.md](attention.md)).\n\n"
        "```mlir\n"
        "%out = scf.execute_region -> tensor<256x256xf32> no_inline {\n"
        "  %sum = linalg.generic ... // the product\n"
        "  %exp = linalg.generic ... ins(%sum : tensor<256x256xf32>) ...\n"
        "  scf.yield %exp : tensor<256x256xf32>\n"
        "}\n"
        "```",
    .options = {TIRX_ARCH_OPTION,
                {"tf32", TIRX_OPTION_INTEGER, "1 if tensor cores will read f32 operands as tf32."}},
    .run = run_fuse,
};
