// tirx-normalize: leaves one function, whose structured ops are all linalg.generic.
#include "transforms/frontend/conventions.h"
#include "transforms/frontend/decompose.h"
#include "transforms/frontend/dynamic_shapes.h"
#include "transforms/frontend/generic.h"
#include "transforms/frontend/limits.h"
#include "transforms/frontend/narrow_products.h"
#include "transforms/frontend/sizes.h"
#include "transforms/frontend/torch_ops.h"
#include "transforms/passes.h"

static bool is_defined_function(MlirOperation op) {
  return tirx_is(op, "func.func") && tirx_body(op, 0).ptr;
}

static bool is_public(MlirOperation function) {
  return !tirx_has(function, "sym_visibility") ||
         tirx_text_is(function, "sym_visibility", "public");
}

static const char *list_names(tirx_arena *arena, tirx_ops functions) {
  enum { MAX_LISTED = 8 };
  const char *list = "";
  for (intptr_t i = 0; i < tirx_min(functions.count, MAX_LISTED); ++i)
    list = tirx_arena_format(arena, "%s%s@%s", list, i ? ", " : "",
                             tirx_text(functions.items[i], "sym_name"));
  return functions.count > MAX_LISTED ? tirx_arena_format(arena, "%s, ...", list) : list;
}

static MlirOperation choose_entry(tirx_run *run, tirx_ops functions) {
  const char *name = tirx_pass_string_option(run->pass, "entry");
  tirx_ops candidates = {0};
  TIRX_EACH (function, functions)
    if (*name ? tirx_text_is(*function, "sym_name", name) : is_public(*function))
      TIRX_PUSH(run->arena, &candidates, *function);
  if (candidates.count == 1)
    return candidates.items[0];
  if (*name)
    tirx_fail(run, run->module, "there is no function @%s to be the entry; the module defines %s",
              name, list_names(run->arena, functions));
  if (functions.count == 1)
    return functions.items[0];
  tirx_fail(run, candidates.count ? candidates.items[1] : run->module,
            "the module has %ld public functions; choose one of %s with --entry",
            (long)candidates.count, list_names(run->arena, functions));
}

// Everything else in the module is private from here on, so what the entry does not need goes.
static void isolate_entry(tirx_run *run, MlirOperation entry) {
  if (!is_public(entry))
    tirx_set(entry, "sym_visibility", mlirAttributeGetNull());
  bool is_alone = true;
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (op.ptr != entry.ptr && tirx_has(op, "sym_name")) {
      tirx_set_text(op, "sym_visibility", "private");
      is_alone = false;
    }
  if (!is_alone)
    tirx_run_upstream(run, "symbol-dce,inline{default-pipeline=},symbol-dce");
  tirx_ops calls = tirx_collect(run->arena, entry, "func.call");
  if (calls.count > 0)
    tirx_fail(run, calls.items[0],
              "'func.call' cannot be inlined; its callee must have a body and must not recurse");
  MlirBlock second = mlirBlockGetNextInRegion(tirx_body(entry, 0));
  if (second.ptr)
    tirx_fail(run, tirx_terminator(entry, 0), "'%s' is not supported; use scf.if and scf.for",
              tirx_op_name(tirx_terminator(entry, 0)));
}

static bool has_tile_ops(tirx_run *run, MlirOperation function) {
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  TIRX_EACH (op, ops)
    if (tirx_in_dialect(*op, "tile"))
      return true;
  return false;
}

static void normalize_module(tirx_run *run) {
  tirx_ops functions = {0};
  bool is_converted = false;
  TIRX_EACH_OP (op, tirx_body(run->module, 0)) {
    if (is_defined_function(op))
      TIRX_PUSH(run->arena, &functions, op);
    is_converted |= tirx_in_dialect(op, "llvm");
  }
  if (functions.count == 0 && is_converted)
    return;
  if (functions.count == 0)
    tirx_fail(run, run->module, "the module defines no func.func to compile");
  MlirOperation entry = choose_entry(run, functions);
  tirx_check_call_limits(run, entry);
  isolate_entry(run, entry);
  if (!tirx_is_array_program(entry))
    return;
  tirx_check_array_limits(run, entry);
  tirx_inline_globals(run, entry);
  tirx_drop_signs(run, entry);
  // Next to tile ops, arithmetic on tensors is arithmetic on tiles.
  if (!has_tile_ops(run, entry))
    tirx_run_upstream(run, "canonicalize,convert-elementwise-to-linalg");
  tirx_run_upstream(run, "convert-tensor-to-linalg,canonicalize");
  tirx_decompose(run, entry);
  tirx_decompose_torch_ops(run, entry);
  tirx_run_upstream(run, "linalg-generalize-named-ops");
  tirx_settle_assertions(run, entry);
  tirx_narrow_products(run, entry);
  tirx_resolve_sizes(run, entry);
  tirx_run_upstream(run, "canonicalize,cse,symbol-dce");
  tirx_simplify_dynamic_shapes(run, entry);
}

static bool run_normalize(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, normalize_module);
}

const tirx_pass_def tirx_normalize_pass = {
    .name = "tirx-normalize",
    .summary = "Keep only the entry function, and make its structured ops linalg.generic",
    .description =
        "Calls are inlined into the entry, and the other functions and unused globals are "
        "dropped. Named linalg ops, `tm_tensor` ops, arithmetic on whole tensors and the tensor "
        "ops that are not views become "
        "`linalg.generic`. Integers become signless, and assertions on sizes leave the bodies. A "
        "program on tiles is only inlined.",
    .options =
        {
            TIRX_ARCH_OPTION,
            {"entry", TIRX_OPTION_STRING, "The function to compile. Default: the one public one."},
        },
    .run = run_normalize,
};
