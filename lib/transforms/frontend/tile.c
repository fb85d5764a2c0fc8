// tirx-tile: from whole arrays to kernels on tiles.
#include "analysis/choices.h"
#include "analysis/memory.h"
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/kernel.h"
#include "transforms/frontend/launches.h"
#include "transforms/frontend/realign.h"
#include "transforms/frontend/stream.h"
#include "transforms/passes.h"

enum { MAX_TILE_EXTENT = 1024, MAX_CONSUMERS = 4, MAX_PARTS = 1024, MAX_THREAD_ELEMENTS = 128 };

typedef struct {
  tirx_run *run;
  tirx_tile_request request;
  MlirOperation pending_fill; // A fill of a memref that the next kernel takes over.
  tirx_ops uniform;           // The ops whose tensors need no buffer, in program order.
} tiler;

static bool parse_extent(const char **text, char end, int64_t *out_extent) {
  *out_extent = 0;
  for (; **text >= '0' && **text <= '9' && *out_extent <= MAX_TILE_EXTENT; ++*text)
    *out_extent = *out_extent * 10 + (**text - '0');
  return *(*text)++ == end && *out_extent >= 1 && *out_extent <= MAX_TILE_EXTENT;
}

static tirx_tile_request read_request(tirx_run *run, MlirOperation op) {
  tirx_tile_request request = {.consumers = tirx_integer_choice(run, op, "consumers"),
                               .stages = tirx_integer_choice(run, op, "stages"),
                               .allows_tf32 = tirx_integer_choice(run, op, "tf32") > 0};
  if (request.consumers > MAX_CONSUMERS)
    tirx_fail(run, op, "consumers=%lld is too many; the limit is %d", (long long)request.consumers,
              MAX_CONSUMERS);
  request.parts = tirx_integer_choice(run, op, "split-k");
  if (request.parts > MAX_PARTS)
    tirx_fail(run, op, "split-k=%lld is too many parts; the limit is %d", (long long)request.parts,
              MAX_PARTS);
  const char *option = tirx_text_choice(run, op, "tile"), *text = option;
  if (*text && !(parse_extent(&text, 'x', &request.m) && parse_extent(&text, 'x', &request.n) &&
                 parse_extent(&text, '\0', &request.k)))
    tirx_fail(run, op, "tile=%s is not of the form MxNxK with sizes from 1 to %d, as in 128x256x64",
              option, MAX_TILE_EXTENT);
  text = option = tirx_text_choice(run, op, "vector");
  if (*text && !(parse_extent(&text, 'x', &request.warps) &&
                 parse_extent(&text, '\0', &request.thread_elements) &&
                 tirx_covering_power_of_two(request.warps, TIRX_MAX_WARPS) == request.warps &&
                 tirx_covering_power_of_two(request.thread_elements, MAX_THREAD_ELEMENTS) ==
                     request.thread_elements))
    tirx_fail(
        run, op,
        "vector=%s needs powers of two: up to %d warps, and up to %d elements for each thread",
        option, TIRX_MAX_WARPS, MAX_THREAD_ELEMENTS);
  return request;
}

// linalg leaves dynamic sizes that disagree undefined. Here they would be padded in silence.
static void assert_sizes_agree(tirx_builder *b, const tirx_kernel *kernel,
                               const tirx_member *member, const MlirValue *sizes) {
  tirx_arena *arena = b->run->arena;
  for (intptr_t i = 0; i < tirx_operand_count(member->op); ++i) {
    MlirValue operand = tirx_operand(member->op, i);
    for (int d = 0; d < tirx_rank(operand) && !tirx_kernel_producer(kernel, operand); ++d) {
      int loop = tirx_generic_loop_at(member->op, i, d);
      if (loop == TIRX_NO_LOOP)
        continue;
      int index = member->axes[loop];
      const char *expected = "1";
      if (index != TIRX_NO_AXIS)
        expected =
            tirx_describe_size(arena, kernel->axes[index].source, kernel->axes[index].dimension);
      MlirValue size = index == TIRX_NO_AXIS ? tirx_index(b, 1) : sizes[index];
      tirx_assert_size(b, operand, d, size, expected);
    }
  }
}

// The generics of a kernel: the op itself, or those that tirx-fuse has put into its region.
static tirx_ops members_of(tirx_run *run, MlirOperation op) {
  tirx_ops members = {0};
  if (tirx_is_generic(op)) {
    TIRX_PUSH(run->arena, &members, op);
    return members;
  }
  TIRX_EACH_OP (member, tirx_body(op, 0)) {
    if (tirx_is(member, "scf.yield"))
      break;
    if (tirx_result_count(member) == 0)
      tirx_fail(run, member, "only linalg.generic ops on tensors can share a kernel");
    TIRX_PUSH(run->arena, &members, member);
  }
  return members;
}

// Returns the buffer of each of the op's results; null for one that is unused.
static MlirValue *allocate_results(tirx_builder *b, MlirOperation op, tirx_kernel *kernel) {
  tirx_arena *arena = b->run->arena;
  MlirValue *buffers = TIRX_NEW(arena, MlirValue, tirx_result_count(op) + 1);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    MlirValue result = tirx_result(op, i);
    MlirValue inner = tirx_is_generic(op) ? result : tirx_operand(tirx_terminator(op, 0), i);
    if (tirx_is_unused(result))
      continue;
    if (!tirx_kernel_producer(kernel, inner))
      tirx_fail(b->run, op, "'%s' must yield results of its own ops", tirx_op_name(op));
    buffers[i].ptr = tirx_map_get(&kernel->destinations, inner.ptr);
    if (!buffers[i].ptr)
      buffers[i] = tirx_allocate_for(b, result, inner);
    tirx_map_set(arena, &kernel->destinations, inner.ptr, buffers[i].ptr);
  }
  return buffers;
}

static void allow_tf32(tirx_run *run, MlirOperation root) {
  tirx_ops products = tirx_collect(run->arena, root, "tile.mma");
  TIRX_EACH (mma, products)
    if (mlirTypeIsAF32(tirx_element(tirx_type(tirx_operand(*mma, 0)))))
      tirx_set_text(*mma, "format", "tf32");
}

// Applies a kernel's schedule to the launches that were built for it, between `previous` and `end`.
static void schedule_launches(tirx_run *run, MlirOperation scheduled, MlirOperation previous,
                              MlirOperation end) {
  for (MlirOperation op = tirx_op_previous(end); op.ptr != previous.ptr;
       op = tirx_op_previous(op)) {
    tirx_ops launches = tirx_collect(run->arena, op, "tile.launch");
    if (tirx_is(op, "tile.launch"))
      TIRX_PUSH(run->arena, &launches, op);
    TIRX_EACH (launch, launches)
      tirx_hand_down_schedule(run, scheduled, *launch);
    if (tirx_integer_choice(run, scheduled, "tf32") > 0)
      allow_tf32(run, op);
  }
}

static void lower_stream(tirx_run *run, MlirOperation group, tirx_stream *stream) {
  MlirOperation scheduled = tirx_scheduled_member(run, stream->members);
  tirx_tile_request request = read_request(run, scheduled);
  MlirOperation previous = tirx_op_previous(group);
  tirx_builder b = tirx_before(run, group);
  b.location = stream->dot->location;
  MlirValue *buffers = tirx_stream_build(&b, stream, group, &request);
  schedule_launches(run, scheduled, previous, group);
  for (intptr_t i = 0; i < tirx_result_count(group); ++i)
    mlirValueReplaceAllUsesOfWith(tirx_result(group, i), buffers[i]);
  mlirOperationDestroy(group);
}

static void lower_kernel(tiler *t, MlirOperation op) {
  tirx_run *run = t->run;
  tirx_stream *stream = tirx_stream_of(run, op);
  if (stream) {
    lower_stream(run, op, stream);
    return;
  }
  tirx_kernel kernel;
  const char *problem = tirx_kernel_describe(run->arena, members_of(run, op), &kernel);
  if (problem)
    tirx_fail(run, op, "'%s' cannot become a kernel: %s", tirx_op_name(op), problem);
  MlirOperation scheduled = tirx_scheduled_member(run, members_of(run, op));
  tirx_tile_request request = read_request(run, scheduled);
  tirx_kernel_choose_tiles(run, &request, &kernel);
  if (t->pending_fill.ptr) {
    kernel.filled = tirx_operand(t->pending_fill, tirx_generic_input_count(t->pending_fill));
    kernel.fill = tirx_generic_copied(t->pending_fill);
    mlirOperationDestroy(t->pending_fill);
    t->pending_fill.ptr = NULL;
  }

  MlirOperation previous = tirx_op_previous(op);
  tirx_builder b = tirx_before(run, op);
  b.location = mlirOperationGetLocation(kernel.anchor->op);
  MlirValue sizes[TIRX_MAX_LOOPS];
  for (int axis = 0; axis < kernel.axis_count; ++axis)
    sizes[axis] = tirx_array_size(&b, kernel.axes[axis].source, kernel.axes[axis].dimension);
  TIRX_EACH (member, kernel.members)
    assert_sizes_agree(&b, &kernel, member, sizes);
  MlirValue *buffers = allocate_results(&b, op, &kernel);
  tirx_realign_factors(&b, &kernel);
  if (kernel.parts > 1)
    tirx_kernel_build_split(&b, &kernel, sizes);
  else
    tirx_kernel_build(&b, &kernel, sizes);
  schedule_launches(run, scheduled, previous, op);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    if (buffers[i].ptr)
      mlirValueReplaceAllUsesOfWith(tirx_result(op, i), buffers[i]);
  mlirOperationDestroy(op);
}

// Whether `op` fills a memref that the next op to touch memory has as an output and nowhere else.
static bool is_fill_for_next(tirx_arena *arena, MlirOperation op) {
  MlirValue fill = tirx_generic_copied(op);
  intptr_t output = tirx_generic_input_count(op);
  if (!fill.ptr || tirx_result_count(op) > 0 || !tirx_is_uniform(fill))
    return false;
  MlirValue buffer = tirx_operand(op, output);
  MlirOperation next = tirx_next(op);
  while (next.ptr && mlirOperationGetNumRegions(next) == 0 && !tirx_is_array_op(next) &&
         tirx_op_is_effect_free(next))
    next = tirx_next(next);
  if (!tirx_is_generic(next) || !tirx_generic_reductions(next) ||
      tirx_collect(arena, next, "memref.load").count > 0)
    return false;
  bool is_output = false;
  for (intptr_t i = 0; i < tirx_operand_count(next); ++i) {
    MlirValue operand = tirx_operand(next, i);
    if (i >= tirx_generic_input_count(next) && tirx_same(operand, buffer))
      is_output = true;
    else if (tirx_may_overlap(tirx_root(operand), tirx_root(buffer)))
      return false;
  }
  return is_output;
}

static void reject_array_op(tirx_run *run, MlirOperation op) {
  MlirOperation parent = tirx_parent(op);
  if (!tirx_is(parent, "func.func"))
    tirx_fail(run, op, "'%s' is not supported inside '%s'; there, use the ops of the tile dialect",
              tirx_op_name(op), tirx_op_name(parent));
  tirx_fail(run, op, "'%s' is not supported; express it with linalg.generic", tirx_op_name(op));
}

static void lower_op(tiler *t, MlirOperation op) {
  if (tirx_result_count(op) == 1 && tirx_is_tile(tirx_result(op, 0)) &&
      tirx_is_uniform(tirx_result(op, 0))) {
    TIRX_PUSH(t->run->arena, &t->uniform, op); // Its users take the element instead.
    return;
  }
  if (tirx_is_reshape(op) && tirx_is_unused(tirx_result(op, 0)))
    return;
  if (tirx_is_generic(op) && is_fill_for_next(t->run->arena, op)) {
    t->pending_fill = op;
  } else if (tirx_is_generic(op) || tirx_is(op, "scf.execute_region")) {
    lower_kernel(t, op);
  } else if (tirx_is_array_op(op) || tirx_is(op, "func.return")) {
    MlirOperation previous = tirx_op_previous(op), next = tirx_next(op);
    MlirBlock block = mlirOperationGetBlock(op);
    if (!tirx_bufferize(t->run, op))
      reject_array_op(t->run, op);
    MlirOperation added = previous.ptr ? tirx_next(previous) : mlirBlockGetFirstOperation(block);
    while (added.ptr != next.ptr) {
      MlirOperation following = tirx_next(added);
      if (tirx_is_generic(added))
        lower_kernel(t, added);
      added = following;
    }
  }
}

// Tensors that become memrefs may only reach the ops that this pass replaces.
static void check_array_uses(tirx_run *run, MlirValue value) {
  if (!mlirTypeIsATensor(tirx_type(value)))
    return;
  tirx_ops users = tirx_users(run->arena, value);
  TIRX_EACH (user, users) {
    MlirOperation outermost = tirx_ancestor_in(*user, tirx_defining_block(value));
    if (!tirx_is_array_op(outermost) && !tirx_is(outermost, "func.return") &&
        !tirx_is(outermost, "scf.execute_region"))
      tirx_fail(run, *user,
                "'%s' cannot use an argument tensor or the result of a linalg or tensor op here; "
                "whole tensors go to linalg ops outside any loop, and tiles come from tile ops",
                tirx_op_name(*user));
  }
}

static void check_array_program(tirx_run *run, MlirOperation function) {
  MlirBlock body = tirx_body(function, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i) {
    tirx_require_array_type(run, function, tirx_type(tirx_argument(body, i)));
    check_array_uses(run, tirx_argument(body, i));
  }
  TIRX_EACH_OP (op, body) {
    bool is_group = tirx_is(op, "scf.execute_region");
    if (is_group && mlirBlockGetNextInRegion(tirx_body(op, 0)).ptr)
      tirx_fail(run, op, "'scf.execute_region' with several blocks is not supported");
    if (is_group) {
      TIRX_EACH_OP (member, tirx_body(op, 0))
        tirx_require_array_types(run, member);
    } else if (tirx_is_array_op(op) || tirx_is(op, "func.return")) {
      tirx_require_array_types(run, op);
    } else {
      tirx_ops nested = tirx_collect(run->arena, op, NULL);
      TIRX_EACH (inner, nested)
        if (tirx_is_only_for_arrays(*inner))
          reject_array_op(run, *inner);
      continue;
    }
    for (intptr_t i = 0; i < tirx_result_count(op); ++i)
      check_array_uses(run, tirx_result(op, i));
  }
}

static void lower_arrays(tiler *t, MlirOperation function) {
  tirx_run *run = t->run;
  MlirBlock body = tirx_body(function, 0);
  check_array_program(run, function);
  tirx_store_constants(run, function);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i) {
    MlirValue argument = tirx_argument(body, i);
    if (tirx_is_tile(argument))
      mlirValueSetType(argument, tirx_strided_type(tirx_type(argument)));
  }
  for (MlirOperation op = mlirBlockGetFirstOperation(body), next; op.ptr; op = next) {
    next = tirx_next(op);
    lower_op(t, op);
  }
  // A fill whose output has become a memref seems to write it, and so would not count as dead.
  for (intptr_t i = t->uniform.count - 1; i >= 0; --i)
    if (tirx_is_unused(tirx_result(t->uniform.items[i], 0)))
      mlirOperationDestroy(t->uniform.items[i]);
  tirx_erase_dead(run->arena, function);
  tirx_update_signature(run, function);
  tirx_name_launches(run, function);
  tirx_run_upstream(run, "cse,canonicalize,cse");
}

// Products outside any launch are the author's, whose loops this pass does not rewrite.
static void refuse_to_retile(const tiler *t, MlirOperation function) {
  tirx_ops products = tirx_collect(t->run->arena, function, "tile.mma");
  TIRX_EACH (mma, products)
    if ((t->request.m || t->request.parts > 1) && !tirx_enclosing(*mma, "tile.launch").ptr)
      tirx_fail(t->run, *mma,
                "%s applies to linalg contractions; this product is written on tiles, so change "
                "its loops instead",
                t->request.m ? "tile=" : "split-k=");
}

static void tile_module(tirx_run *run) {
  tiler t = {.run = run, .request = read_request(run, run->module)};
  MlirOperation function = tirx_host_function(run);
  if (!function.ptr)
    return;
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  bool has_affine = false;
  TIRX_EACH (op, ops)
    has_affine |= tirx_in_dialect(*op, "affine");
  if (has_affine)
    tirx_run_upstream(run, "lower-affine");
  if (t.request.allows_tf32)
    allow_tf32(run, function);
  if (tirx_is_array_program(function))
    lower_arrays(&t, function);
  refuse_to_retile(&t, function);
  ops = tirx_collect(run->arena, function, NULL);
  TIRX_EACH (op, ops)
    if (tirx_is_only_for_arrays(*op))
      reject_array_op(run, *op);
  tirx_form_launches(run, function);
}

static bool run_tile(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, tile_module);
}

const tirx_pass_def tirx_tile_pass = {
    .name = "tirx-tile",
    .summary = "Turn linalg ops into kernels on tiles, and give every kernel a launch",
    .description =
        "Each `linalg.generic`, or group of them from `tirx-fuse`, becomes a `tile.launch` with "
        "one `scf.forall` over tiles of its result. Tensors become memrefs: arguments with any "
        "strides, results from `tile.result`, and values between kernels from `memref.alloc`. "
        "Dynamic sizes that must agree get a `cf.assert`.\n\n"
        "```mlir\n"
        "%c = linalg.matmul ins(%a, %b : ...) outs(%zeros : ...)\n"
        "```\n"
        "becomes\n"
        "```mlir\n"
        "tile.launch \"main_0\" {\n"
        "  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 256) {\n"
        "    %sum = scf.for %p = %c0 to %k step %c64 iter_args(%acc = %zero) -> ... {\n"
        "      %x = tile.load %a[%i, %p] : ...\n"
        "      %y = tile.load %b[%p, %j] : ...\n"
        "      %next = tile.mma %x, %y, %acc : ...\n"
        "      scf.yield %next : ...\n"
        "    }\n"
        "    tile.store %sum, %c[%i, %j] : ...\n"
        "  }\n"
        "}\n"
        "```\n\n"
        "Narrow floats are summed in f32 and rounded once. What a fused producer makes of the "
        "padding is masked before it is summed. A sum with few tiles and many steps is split: its "
        "parts go to workspace, and a second kernel adds them in a fixed order.\n\n"
        "In a program that is written on tiles already, each outermost `scf.forall` gets a "
        "launch, and so does each run of other ops that write memory. Tiles, floats and loads "
        "from outside are repeated in the launches that use them.",
    .options =
        {
            TIRX_ARCH_OPTION,
            {"tile", TIRX_OPTION_STRING,
             "MxNxK of one consumer's share of a contraction. Default: from the cost model."},
            {"vector", TIRX_OPTION_STRING,
             "WxE: the warps of a kernel without products, and the elements that a thread holds."},
            {"consumers", TIRX_OPTION_INTEGER,
             "How many consumers share a tile, which has that many times M rows."},
            {"stages", TIRX_OPTION_INTEGER, "If given, tiles with room for so many come first."},
            {"split-k", TIRX_OPTION_INTEGER,
             "How many programs share the K of a contraction's tile. Default: several if most SMs "
             "would idle."},
            {"tf32", TIRX_OPTION_INTEGER,
             "1 lets tensor cores read the operands of f32 products as tf32."},
        },
    .run = run_tile,
};
