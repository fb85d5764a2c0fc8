// tirx-fuse: decides which ops share a kernel.
#include "transforms/frontend/folds.h"
#include "transforms/frontend/groups.h"
#include "transforms/frontend/kernel.h"
#include "transforms/frontend/reshapes.h"
#include "transforms/frontend/selection.h"
#include "transforms/frontend/stream.h"
#include "transforms/passes.h"

enum { FEW_STEPS = 32 };
static const char HOLD[] = "bufferization.dealloc_tensor";

// Upstream fuses only values with one use. This adds a second, which nothing erases.
static void hold(tirx_run *run, MlirValue result, tirx_ops *holds) {
  tirx_builder b = tirx_after(run, tirx_definition(result));
  TIRX_PUSH(run->arena, holds, tirx_op(&b, HOLD, 1, &result));
}

static tirx_ops generics_on_tensors(tirx_run *run, MlirOperation function) {
  tirx_ops generics = {0};
  TIRX_EACH_OP (op, tirx_body(function, 0))
    if (tirx_is_generic(op) && tirx_result_count(op) > 0 && !tirx_is_uniform(tirx_result(op, 0)))
      TIRX_PUSH(run->arena, &generics, op);
  return generics;
}

static bool only_widens(MlirOperation op) {
  if (!tirx_is_generic(op) || tirx_result_count(op) != 1 || tirx_generic_reductions(op))
    return false;
  MlirOperation first = mlirBlockGetFirstOperation(tirx_body(op, 0));
  return tirx_is_widening(first) && tirx_op_is_terminator(tirx_next(first));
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
    if (tirx_generic_copied(op).ptr || only_widens(op))
      duplicate(run, op);
  }
}

typedef struct {
  MlirOperation op;
  MlirValue input; // The value that was asked about, or a reshape of it.
} reader;

typedef TIRX_LIST(reader) reader_list;

// The generics that use a value, also through the reshapes that upstream may fold away.
static reader_list readers_of(tirx_run *run, MlirValue value) {
  reader_list readers = {0};
  tirx_values inputs = {0};
  TIRX_PUSH(run->arena, &inputs, value);
  for (intptr_t i = 0; i < inputs.count; ++i) {
    tirx_ops users = tirx_users(run->arena, inputs.items[i]);
    TIRX_EACH (user, users)
      if (tirx_is_generic(*user))
        TIRX_PUSH(run->arena, &readers, ((reader){*user, inputs.items[i]}));
      else if (tirx_is_reshape(*user) || tirx_is(*user, "tensor.cast"))
        TIRX_PUSH(run->arena, &inputs, tirx_result(*user, 0));
  }
  return readers;
}

static bool widens_for_reduction(tirx_run *run, MlirOperation op) {
  if (!only_widens(op))
    return false;
  tirx_ops users = tirx_users(run->arena, tirx_result(op, 0));
  return users.count == 1 && tirx_is_generic(users.items[0]) &&
         tirx_generic_reductions(users.items[0]);
}

// An op that can run once, as the epilogue of a reduction, must not become the prologue of the
// next one, which would repeat it for every tile that reads it.
static void hold_epilogues(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  tirx_map epilogues = {0};
  TIRX_EACH (op, generics) {
    bool is_epilogue = tirx_map_get(&epilogues, op->ptr);
    if (!is_epilogue && !tirx_generic_reductions(*op))
      continue;
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i) {
      MlirValue result = tirx_result(*op, i);
      reader_list users = readers_of(run, result);
      TIRX_EACH (user, users) {
        if (tirx_maps_elementwise(user->op, user->input) && !widens_for_reduction(run, user->op))
          tirx_map_set(run->arena, &epilogues, user->op.ptr, user->op.ptr);
        else if (is_epilogue)
          hold(run, result, out_holds);
      }
    }
  }
}

// Whether each element of `input` is read in one iteration only.
static bool reads_once(MlirOperation op, MlirValue input) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (!tirx_same(tirx_operand(op, i), input))
      continue;
    for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
      bool is_used = tirx_generic_extent(op, loop) == 1;
      for (int d = 0; d < tirx_rank(input); ++d)
        is_used |= mlirAffineExprIsFunctionOfDim(tirx_generic_subscript(op, i, d), loop);
      if (!is_used)
        return false;
    }
  }
  return true;
}

static bool reads_bytes(MlirOperation op) {
  for (intptr_t i = 0; tirx_is_generic(op) && i < tirx_generic_input_count(op); ++i) {
    MlirType element = tirx_element(tirx_type(tirx_operand(op, i)));
    if (tirx_element_bytes(element) == 1 &&
        !(mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == 1))
      return true;
  }
  return false;
}

// Such an op belongs with its product, which can then multiply the 8-bit numbers themselves.
static bool dequantizes(MlirOperation op) {
  for (intptr_t i = 0; i < tirx_generic_input_count(op); ++i)
    if (reads_bytes(tirx_definition(tirx_operand(op, i))))
      return true;
  return reads_bytes(op);
}

static bool is_repetition(MlirOperation op) {
  MlirValue copied = tirx_generic_copied(op);
  return copied.ptr && !reads_once(op, copied);
}

// Likewise for what can run with the sums over its rows, such as the scaling of a norm.
static void hold_row_epilogues(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  tirx_map epilogues = {0};
  TIRX_EACH (op, generics) {
    bool is_epilogue = tirx_map_get(&epilogues, op->ptr);
    if (!is_epilogue && !(tirx_generic_reductions(*op) &&
                          tirx_kernel_kind_of(run->arena, *op) == TIRX_KERNEL_REDUCTION))
      continue;
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i) {
      MlirValue result = tirx_result(*op, i);
      reader_list users = readers_of(run, result);
      TIRX_EACH (user, users) {
        bool repeats = !reads_once(user->op, user->input);
        if (widens_for_reduction(run, user->op))
          repeats |= !reads_once(tirx_users(run->arena, tirx_result(user->op, 0)).items[0],
                                 tirx_result(user->op, 0));
        else if (!tirx_generic_reductions(user->op) && !dequantizes(user->op))
          tirx_map_set(run->arena, &epilogues, user->op.ptr, user->op.ptr);
        else
          repeats |= dequantizes(user->op);
        if (is_epilogue && repeats && !is_repetition(*op))
          hold(run, result, out_holds);
      }
    }
  }
}

static bool reads_output(MlirOperation op, intptr_t output) {
  return !tirx_is_unused(tirx_argument(tirx_body(op, 0), tirx_generic_input_count(op) + output));
}

// Upstream would keep such an output on the fused op, where every step of a reduction updates it.
static void hold_updates(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  TIRX_EACH (op, generics)
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      if (reads_output(*op, i) && !tirx_generic_reductions(*op))
        hold(run, tirx_result(*op, i), out_holds);
}

// Upstream may keep a producer's output, ahead of the consumer's, just to tell a loop's extent.
// An input does that as well, and is not written.
static void demote_idle_outputs(tirx_run *run, MlirOperation op) {
  intptr_t idle = 0, count = tirx_result_count(op);
  while (idle < count - 1 && tirx_is_unused(tirx_result(op, idle)) && !reads_output(op, idle))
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

// Nothing is merged into or within a stream, whose kernel is settled.
static void hold_streams(tirx_run *run, MlirOperation function, tirx_ops *out_holds) {
  tirx_ops streams = tirx_collect(run->arena, function, "scf.execute_region");
  TIRX_EACH (stream, streams) {
    tirx_ops ops = tirx_collect(run->arena, *stream, NULL);
    TIRX_EACH (op, ops)
      for (intptr_t i = 0; i < tirx_operand_count(*op); ++i) {
        MlirValue operand = tirx_operand(*op, i);
        if (tirx_is_tile(operand) && tirx_definition(operand).ptr && !tirx_is_uniform(operand))
          hold(run, operand, out_holds);
      }
  }
}

static bool is_only_sliced(tirx_run *run, MlirValue value) {
  tirx_ops users = tirx_users(run->arena, value);
  TIRX_EACH (user, users)
    if (!tirx_is(*user, "tensor.extract_slice"))
      return false;
  return true;
}

// Whether a kernel will write the value to the workspace, where any reshape of it is a view.
static bool goes_to_workspace(tirx_run *run, MlirValue value) {
  MlirOperation source = tirx_definition(value);
  bool is_written = tirx_is(source, "scf.execute_region") ||
                    (tirx_is_generic(source) && tirx_generic_reductions(source));
  tirx_ops users = tirx_users(run->arena, value);
  TIRX_EACH (user, users) {
    if (tirx_is(*user, "func.return"))
      return false;
    is_written |= tirx_is_generic(source) && tirx_is(*user, HOLD);
  }
  return is_written;
}

static bool feeds_product(tirx_run *run, MlirValue value) {
  tirx_ops users = tirx_users(run->arena, value);
  return users.count == 1 && tirx_is_generic(users.items[0]) &&
         tirx_kernel_kind_of(run->arena, users.items[0]) == TIRX_KERNEL_CONTRACTION;
}

// Upstream gets rid of a reshape by splitting the loops on its other side. That narrows a product's
// tiles or shortens its inner loop, and gains nothing where the reshape can be a view.
static void hold_views(tirx_run *run, MlirOperation function, tirx_ops *out_holds) {
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    if (!tirx_is_reshape(op) || !mlirShapedTypeHasStaticShape(tirx_type(tirx_operand(op, 0))))
      continue;
    MlirValue source = tirx_operand(op, 0), view = tirx_result(op, 0);
    if (tirx_is(op, "tensor.collapse_shape")) {
      if (goes_to_workspace(run, source) && feeds_product(run, view))
        hold(run, view, out_holds);
    } else if (tirx_is_generic(tirx_definition(source)) && !tirx_is_uniform(source) &&
               !tirx_generic_copied(tirx_definition(source)).ptr && is_only_sliced(run, view)) {
      hold(run, source, out_holds);
    }
  }
}

// A producer merges only into an op that has taken in all its users, and so its last one. Those
// trees are cut into pieces that are light enough.
static void hold_heavy_producers(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  tirx_map last_users = {0};
  TIRX_EACH (op, generics)
    for (intptr_t i = 0; i < tirx_generic_input_count(*op); ++i)
      tirx_map_set(run->arena, &last_users, tirx_operand(*op, i).ptr, op->ptr);
  tirx_map weights = {0}; // Of an op, with all that may merge into it.
  TIRX_EACH (op, generics) {
    int64_t *weight = TIRX_NEW(run->arena, int64_t, 1);
    *weight = tirx_generic_weight(*op);
    for (intptr_t i = 0; i < tirx_generic_input_count(*op); ++i) {
      MlirValue input = tirx_operand(*op, i);
      const int64_t *merged = tirx_map_get(&weights, input.ptr);
      if (!merged || tirx_map_get(&last_users, input.ptr) != op->ptr)
        continue;
      if (*weight + *merged > TIRX_MAX_FUSED_WEIGHT)
        hold(run, input, out_holds);
      else
        *weight += *merged;
      tirx_map_set(run->arena, &weights, input.ptr, NULL);
    }
    for (intptr_t i = 0; !tirx_generic_reductions(*op) && i < tirx_result_count(*op); ++i)
      tirx_map_set(run->arena, &weights, tirx_result(*op, i).ptr, weight);
  }
}

static void fuse_producers(tirx_run *run, MlirOperation function) {
  tirx_fold_uniform_ops(run, function);
  tirx_fold_unit_dimensions(run, function, false);
  tirx_erase_dead(run->arena, function);
  duplicate_cheap_ops(run, generics_on_tensors(run, function));
  tirx_ops holds = {0};
  tirx_ops generics = generics_on_tensors(run, function);
  hold_epilogues(run, generics, &holds);
  hold_row_epilogues(run, generics, &holds);
  hold_updates(run, generics, &holds);
  hold_streams(run, function, &holds);
  hold_heavy_producers(run, generics, &holds);
  hold_views(run, function, &holds);
  tirx_run_upstream(run, "linalg-fuse-elementwise-ops");
  TIRX_EACH (op, holds)
    mlirOperationDestroy(*op);
  generics = generics_on_tensors(run, function);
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
  tirx_sink_reshapes(run, function);
  fuse_producers(run, function);
  expand_selections(run, function);
  tirx_mend_streams(run, function);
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
    .options = {TIRX_ARCH_OPTION},
    .run = run_fuse,
};
