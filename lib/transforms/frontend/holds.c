#include "transforms/frontend/holds.h"

#include "transforms/frontend/groups.h"
#include "transforms/frontend/kernel.h"

enum { MAX_SEARCH = 64 };

// The least uses of each element, and the least depth, of a product that is faster without
// prologue.
enum { MANY_READINGS = 128, MANY_TERMS = 512 };

static const char HOLD[] = "bufferization.dealloc_tensor";

// Upstream fuses only values with one use. This adds a second, which nothing erases.
static void hold(tirx_run *run, MlirValue result, tirx_ops *holds) {
  tirx_builder b = tirx_after(run, tirx_definition(result));
  TIRX_PUSH(run->arena, holds, tirx_op(&b, HOLD, 1, &result));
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
  if (!tirx_generic_only_widens(op))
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

// A bit for each loop that subscripts the operand.
static unsigned loops_of(MlirOperation op, intptr_t operand) {
  unsigned loops = 0;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop)
    for (int d = 0; d < tirx_rank(tirx_operand(op, operand)); ++d)
      if (mlirAffineExprIsFunctionOfDim(tirx_generic_subscript(op, operand, d), loop))
        loops |= 1U << loop;
  return loops;
}

// Whether each element of `input` is read in one iteration only.
static bool reads_once(MlirOperation op, MlirValue input) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (!tirx_same(tirx_operand(op, i), input))
      continue;
    unsigned loops = loops_of(op, i);
    for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop)
      if (!(loops >> loop & 1) && tirx_generic_extent(op, loop) != 1)
        return false;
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

// Upstream would keep such an output on the fused op, where every step of a reduction updates it.
static void hold_updates(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  TIRX_EACH (op, generics)
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      if (tirx_generic_reads_output(*op, i) && !tirx_generic_reductions(*op))
        hold(run, tirx_result(*op, i), out_holds);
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

// Whether 8-bit numbers may be among what the value is computed from.
static bool may_be_dequantized(MlirValue value, int *budget) {
  MlirOperation op = tirx_definition(value);
  if (tirx_is_reshape(op))
    return may_be_dequantized(tirx_operand(op, 0), budget);
  if (!tirx_is_generic(op) || tirx_generic_reductions(op))
    return false;
  bool is_found = --*budget < 0 || reads_bytes(op);
  for (intptr_t i = 0; !is_found && i < tirx_generic_input_count(op); ++i)
    is_found = may_be_dequantized(tirx_operand(op, i), budget);
  return is_found;
}

// Whether the loops whose bits are set have at least so many iterations, or a dynamic number.
static bool iterates_often(MlirOperation op, unsigned loops, double least) {
  double iterations = 1;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
    int64_t extent = tirx_generic_extent(op, loop);
    if (loops >> loop & 1)
      iterations *= mlirShapedTypeIsDynamicSize(extent) ? least : (double)extent;
  }
  return iterations >= least;
}

// What a value is a reshaped, widened or rearranged form of.
static MlirValue origin_of(MlirValue value) {
  for (;;) {
    MlirOperation op = tirx_definition(value);
    if (tirx_is_reshape(op) || tirx_generic_only_widens(op))
      value = tirx_operand(op, 0);
    else if (tirx_generic_copied(op).ptr)
      value = tirx_generic_copied(op);
    else
      return value;
  }
}

// A prologue is redone for each tile of its product, and the tensor cores wait for its loads. So a
// long product is faster if a kernel of its own writes the operand, and TMA fetches it.
static void hold_prologues(tirx_run *run, tirx_ops generics, tirx_ops *out_holds) {
  TIRX_EACH (op, generics) {
    if (!iterates_often(*op, tirx_generic_reductions(*op), MANY_TERMS) ||
        tirx_kernel_kind_of(run->arena, *op) != TIRX_KERNEL_CONTRACTION)
      continue;
    for (intptr_t i = 0; i < tirx_generic_input_count(*op); ++i) {
      MlirValue operand = origin_of(tirx_operand(*op, i));
      MlirType element = tirx_element(tirx_type(operand));
      if (tirx_is_generic(tirx_definition(operand)) && mlirTypeIsAFloat(element) &&
          tirx_element_bytes(element) < (int64_t)sizeof(float) &&
          iterates_often(*op, ~loops_of(*op, i), MANY_READINGS) &&
          !may_be_dequantized(operand, &(int){MAX_SEARCH}))
        hold(run, operand, out_holds);
    }
  }
}

// Slices and streams read a value from memory, so no epilogue goes on through it.
static bool is_read_from_memory(tirx_run *run, MlirValue value) {
  tirx_ops users = tirx_users(run->arena, value);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "tensor.extract_slice") || tirx_is(tirx_parent(*user), "scf.execute_region"))
      return true;
  return false;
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
               !tirx_generic_copied(tirx_definition(source)).ptr &&
               is_read_from_memory(run, view)) {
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

tirx_ops tirx_hold_values(tirx_run *run, MlirOperation function, tirx_ops generics) {
  tirx_ops holds = {0};
  hold_epilogues(run, generics, &holds);
  hold_row_epilogues(run, generics, &holds);
  hold_updates(run, generics, &holds);
  hold_streams(run, function, &holds);
  hold_heavy_producers(run, generics, &holds);
  hold_prologues(run, generics, &holds);
  hold_views(run, function, &holds);
  return holds;
}
