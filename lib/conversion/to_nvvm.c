// Outlines each launch as a kernel, and leaves the host function behind as a launch plan.
#include "analysis/budget.h"
#include "analysis/launch.h"
#include "conversion/fingerprint.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"
#include "conversion/passes.h"
#include "runtime/attachment.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

// The widest swizzle repeats every 1024 bytes, and swizzles go by the address.
enum { SHARED_ALIGNMENT = TIRX_MAX_SWIZZLE_BYTES * TIRX_SWIZZLE_ROWS };
static const char shared_symbol[] = "tirx_shared";

static void check_launch(tirx_run *run, MlirOperation launch) {
  tirx_require_stage(run, launch, TIRX_LAUNCH_ALLOCATED);
  tirx_require_roles_fit(run, launch);
  int64_t columns = tirx_integer(launch, "tensor_columns", 0);
  if (tirx_integer(launch, "shared_bytes", 0) >
      run->target->shared_bytes - TIRX_TENSOR_ADDRESS_BYTES)
    tirx_fail(run, launch, "%s has %lld bytes of shared memory for a kernel's buffers",
              run->target->name,
              (long long)(run->target->shared_bytes - TIRX_TENSOR_ADDRESS_BYTES));
  if (columns && (columns > run->target->tensor_columns || columns < TIRX_MIN_TENSOR_COLUMNS ||
                  columns & (columns - 1)))
    tirx_fail(run, launch, "tensor_columns must be a power of two from %d, and %s has %d",
              TIRX_MIN_TENSOR_COLUMNS, run->target->name, run->target->tensor_columns);
}

typedef struct {
  tirx_run *run;
  tirx_map symbols; // The name attributes that are taken.
  tirx_map kernels; // The first tirx_host_kernel with each fingerprint.
  bool is_chain;    // A call may launch several kernels.
  bool may_repeat;  // A lone kernel and its variant are not worth their fingerprints.
} outliner;

// A PTX identifier that no other symbol has.
static const char *kernel_name(const outliner *o, MlirOperation launch) {
  tirx_run *run = o->run;
  const char *stated = tirx_text(launch, "name");
  bool is_plain = (*stated >= 'a' && *stated <= 'z') || (*stated >= 'A' && *stated <= 'Z');
  is_plain &= strcmp(stated, "WARP_SZ") != 0; // PTX's one predefined name without a %.
  char *base = tirx_arena_format(
      run->arena, "%s%s", is_plain && strncmp(stated, "tirx_", 5) != 0 ? "" : "kernel_", stated);
  for (char *letter = base; *letter; ++letter)
    if (!strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", *letter))
      *letter = '_';
  const char *name = base;
  for (int suffix = 1;; ++suffix) {
    if (!tirx_map_get(&o->symbols, mlirStringAttrGet(run->context, tirx_string(name)).ptr))
      return name;
    name = tirx_arena_format(run->arena, "%s_%d", base, suffix);
  }
}

static void start_kernel(tirx_kernel *k, const char *name) {
  tirx_run *run = k->run;
  int warps = (int)tirx_integer(k->launch, "warps", 0);
  tirx_builder b = tirx_before(run, k->launch);
  b = tirx_at_end(&b, tirx_body(run->module, 0));
  k->function = tirx_create(&b, "llvm.func", TIRX_NONE, TIRX_NONE, 1);
  tirx_set_text(k->function, "sym_name", name);
  tirx_set_flag(k->function, "nvvm.kernel");
  if (k->cluster.size > 1)
    tirx_set(k->function, "nvvm.cluster_dim",
             mlirDenseI32ArrayGet(run->context, 3, (int32_t[]){(int32_t)k->cluster.size, 1, 1}));
  // ptxas ignores setmaxnreg unless it knows both.
  tirx_set(k->function, "nvvm.reqntid",
           mlirDenseI32ArrayGet(run->context, 1, (int32_t[]){warps * TIRX_WARP_LANES}));
  int sharing_ctas = tirx_sharing_ctas(run, k->launch);
  if (tirx_collect(run->arena, k->launch, "async_barrier.role").count)
    tirx_set_i32(k->function, "nvvm.minctasm", 1);
  else if (sharing_ctas > 1)
    tirx_set_i32(k->function, "nvvm.minctasm", sharing_ctas);

  b = tirx_at_end(&b, tirx_add_block(k->function, 0, TIRX_NONE));
  MlirValue thread = tirx_special_register(&b, "tid.x");
  k->lane = tirx_rem_by(&b, thread, TIRX_WARP_LANES);
  // The shuffle tells ptxas that the number is the same in every lane.
  k->warp = tirx_shuffle(&b, "idx", tirx_div_by(&b, thread, TIRX_WARP_LANES), 0);
  k->team = (tirx_team){.warps = warps, .warp = k->warp};
  k->shared = tirx_address_of(&b, shared_symbol, TIRX_SHARED_POINTER);
  k->prologue = tirx_before(run, tirx_definition(k->shared));
  k->contract = mlirAttributeParseGet(run->context, tirx_string("#arith.fastmath<contract>"));
}

typedef TIRX_LIST(tirx_host_label) label_list;

static tirx_host_label label_of(MlirOperation op) {
  tirx_host_label label = {TIRX_HOST_SHARED, tirx_string(tirx_text(op, "name")),
                           tirx_integer(op, "offset", 0)};
  if (tirx_is(op, "async_barrier.role")) {
    label = (tirx_host_label){TIRX_HOST_ROLE, label.name, tirx_integer(op, "first_warp", 0),
                              tirx_integer(op, "warps", 0)};
  } else if (tirx_is(op, "async_barrier.mbarriers")) {
    label.slot_size = TIRX_MBARRIER_BYTES;
    label.count = tirx_integer(op, "size", 1) * TIRX_MBARRIER_BYTES;
  } else if (tirx_is(op, "tile.alloc")) {
    MlirType type = tirx_type(tirx_result(op, 0));
    tirx_shape shape = tirx_shape_of(type);
    label.kind = tirx_memref_space(type) == TIRX_SPACE_SHARED ? TIRX_HOST_SHARED : TIRX_HOST_TMEM;
    label.count = tirx_footprint(type);
    // A ring is only ever viewed one slot at a time.
    MlirOpOperand use = mlirValueGetFirstUse(tirx_result(op, 0));
    if (use.ptr && tirx_is(mlirOpOperandGetOwner(use), "tile.view") &&
        tirx_shape_of(tirx_type(tirx_result(mlirOpOperandGetOwner(use), 0))).rank ==
            shape.rank - 1 &&
        label.count % shape.extents[0] == 0)
      label.slot_size = label.count / shape.extents[0];
  }
  return label;
}

static MlirOperation convert_launch(tirx_run *run, MlirOperation launch, const char *name,
                                    bool is_chained, tirx_host_kernel *out_kernel) {
  check_launch(run, launch);
  tirx_kernel k = {.run = run, .launch = launch, .cluster = tirx_cluster_of(launch)};
  k.must_wait = is_chained;
  k.end_of_setup = tirx_end_of_setup(&k);
  start_kernel(&k, name);
  tirx_builder b = tirx_at_end(&k.prologue, tirx_body(k.function, 0));
  tirx_open_stamps(&k, &b);
  bool has_tensor_memory = tirx_integer(launch, "tensor_columns", 0);
  k.shared_end =
      tirx_integer(launch, "shared_bytes", 0) + (has_tensor_memory ? TIRX_TENSOR_ADDRESS_BYTES : 0);
  if (has_tensor_memory)
    tirx_allocate_tensor_memory(&k, &b);
  tirx_lower_block(&k, &b, tirx_body(launch, 0));
  b.location = mlirOperationGetLocation(launch);
  if (k.must_wait)
    tirx_await_earlier_kernels(&k, &b);
  if (has_tensor_memory)
    tirx_free_tensor_memory(&k, &b);
  tirx_close_stamps(&k, &b);
  tirx_op(&b, "llvm.return", TIRX_NONE);
  tirx_finish_signature(&k);

  label_list labels = {0};
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    if (*tirx_text(*op, "name") && label_of(*op).count)
      TIRX_PUSH(run->arena, &labels, label_of(*op));
  *out_kernel = (tirx_host_kernel){.launch = launch,
                                   .name = tirx_string(tirx_text(k.function, "sym_name")),
                                   .waits = is_chained,
                                   .threads = (int64_t)k.team.warps * TIRX_WARP_LANES,
                                   .shared_bytes = k.shared_end,
                                   .parameters = k.parameters.items,
                                   .parameter_count = (size_t)k.parameters.count,
                                   .labels = labels.items,
                                   .label_count = (size_t)labels.count};
  return k.function;
}

static void *copy_items(tirx_arena *arena, const void *items, size_t count, size_t item_size) {
  void *copy = tirx_arena_allocate(arena, count, item_size);
  return count ? memcpy(copy, items, count * item_size) : copy;
}

typedef struct {
  outliner *outliner;
  tirx_host_kernel *kernel;
} outlining;

// A launch whose code an earlier one has already gets that kernel, with its own parameters.
static void outline(tirx_run *scratch, void *user_data) {
  outliner *o = ((outlining *)user_data)->outliner;
  tirx_host_kernel *kernel = ((outlining *)user_data)->kernel;
  tirx_arena *arena = o->run->arena;
  MlirOperation function =
      convert_launch(scratch, kernel->launch, kernel_name(o, kernel->launch), o->is_chain, kernel);
  kernel->parameters =
      copy_items(arena, kernel->parameters, kernel->parameter_count, sizeof *kernel->parameters);
  kernel->labels = copy_items(arena, kernel->labels, kernel->label_count, sizeof *kernel->labels);
  const void *fingerprint = o->may_repeat ? tirx_fingerprint(scratch, function) : function.ptr;
  const tirx_host_kernel *first = tirx_map_get(&o->kernels, fingerprint);
  if (first && first->shared_bytes == kernel->shared_bytes) {
    kernel->name = first->name;
    kernel->is_repeat = true;
    mlirOperationDestroy(function);
    return;
  }
  tirx_map_set(arena, &o->kernels, fingerprint, kernel);
  tirx_map_set(arena, &o->symbols, tirx_attr(function, "sym_name").ptr, kernel);
}

static void create_byte_array(tirx_run *run, const char *name, MlirAttribute string) {
  MlirType byte = mlirIntegerTypeGet(run->context, 8);
  tirx_create_global(run, name,
                     mlirLLVMArrayTypeGet(byte, (unsigned)mlirStringAttrGetValue(string).length),
                     TIRX_GLOBAL_POINTER, string);
}

static void convert_module(tirx_run *run) {
  tirx_ops functions = tirx_collect(run->arena, run->module, "func.func");
  if (!functions.count)
    return;
  if (functions.count > 1)
    tirx_fail(run, functions.items[1],
              "there must be one function left; run --tirx-normalize first");
  MlirOperation host = functions.items[0];
  tirx_host_constants constants = tirx_host_pack_constants(run, host);
  tirx_ops globals = tirx_collect(run->arena, run->module, "memref.global");
  TIRX_EACH (global, globals)
    mlirOperationDestroy(*global);
  outliner o = {run};
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (op.ptr != host.ptr && tirx_has(op, "sym_name"))
      tirx_map_set(run->arena, &o.symbols, tirx_attr(op, "sym_name").ptr, op.ptr);
  MlirType byte = mlirIntegerTypeGet(run->context, 8);
  tirx_set_integer(tirx_create_global(run, shared_symbol, mlirLLVMArrayTypeGet(byte, 0),
                                      TIRX_SHARED_POINTER, mlirAttributeGetNull()),
                   "alignment", SHARED_ALIGNMENT);
  tirx_ops launches = tirx_collect(run->arena, host, "tile.launch");
  TIRX_EACH (launch, launches)
    o.is_chain = o.is_chain || tirx_precedes_launch(run->arena, *launch);
  o.may_repeat =
      launches.count > 2 || (launches.count == 2 && !tirx_is_fallback(launches.items[1]));
  tirx_host_kernel *kernels = TIRX_NEW(run->arena, tirx_host_kernel, launches.count);
  for (intptr_t i = 0; i < launches.count; ++i) {
    kernels[i].launch = launches.items[i];
    tirx_with_scratch(run, outline, &(outlining){&o, &kernels[i]});
  }
  MlirAttribute plan = tirx_host_plan(run, host, kernels, (size_t)launches.count, &constants);
  mlirOperationDestroy(host);
  if (constants.data.ptr)
    create_byte_array(run, TIRX_DATA_SYMBOL, constants.data);
  create_byte_array(run, "tirx_plan", plan);
  tirx_run_upstream(run, "cse");
  if (!tirx_run_conversions(run->module,
                            "convert-scf-to-cf,convert-math-to-llvm,convert-arith-to-llvm,"
                            "convert-cf-to-llvm,reconcile-unrealized-casts"))
    tirx_abandon(run);
}

static bool run_to_nvvm(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, convert_module);
}

const tirx_pass_def tirx_to_nvvm_pass = {
    .name = "tirx-to-nvvm",
    .summary = "Convert the explicit level to upstream's nvvm and llvm dialects",
    .description =
        "Each launch becomes an `llvm.func` that says what one thread does. Addresses, vector "
        "widths, TMA boxes, matrix descriptors and the use of `stmatrix` follow from the layouts; "
        "a "
        "layout that its instruction cannot use is an error. The host function becomes the launch "
        "plan, in the global `tirx_plan`, and its constants the global `tirx_data`. Launches with "
        "the same code share one function. Stock `mlir-opt` reads the result.",
    .options = {TIRX_ARCH_OPTION},
    .run = run_to_nvvm,
};
