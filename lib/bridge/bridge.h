// What MLIR's C API lacks: dialects and passes declared as C tables, and a few generic queries.
// Nothing here knows about tiles or GPUs. Every table must outlive the contexts that use it.
//
//   bridge/bridge.h   passes, diagnostics, effects, contexts   (what a pass needs)
//   bridge/dialect.h  op, attribute and type tables            (what a dialect needs)
//   bridge/syntax.h   parser and printer primitives
//   bridge/tool.h     mlir-opt's and the language server's main, reading a source
#ifndef TIRX_BRIDGE_BRIDGE_H
#define TIRX_BRIDGE_BRIDGE_H

#include <mlir-c/Diagnostics.h>
#include <mlir-c/IR.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TIRX_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

//===-- Passes -----------------------------------------------------------------------------===//

// One run of a pass. Valid only during the `run` callback.
typedef struct tirx_pass tirx_pass;

typedef enum { TIRX_OPTION_BOOL, TIRX_OPTION_INTEGER, TIRX_OPTION_STRING } tirx_option_kind;

typedef struct {
  const char *name; // "max-stages"
  tirx_option_kind kind;
  const char *description;
  int64_t default_value;      // of a bool or an integer
  const char *default_string; // NULL means ""
} tirx_option_def;

enum { TIRX_MAX_OPTIONS = 16 };

// A pass on builtin.module. Every registered dialect is loaded before it runs.
typedef struct {
  const char *name;        // the flag without its dashes: "tirx-pipeline"
  const char *summary;     // one line, for --help
  const char *description; // Markdown, for the reference
  tirx_option_def options[TIRX_MAX_OPTIONS];
  // Returns false after it has emitted an error.
  bool (*run)(tirx_pass *pass, MlirOperation module);
} tirx_pass_def;

// Adds the pass to MLIR's process-wide registry. Not thread-safe: call once, at start-up.
void tirx_pass_register(const tirx_pass_def *def);
bool tirx_pass_is_registered(const char *name);

const tirx_pass_def *tirx_pass_definition(const tirx_pass *pass);

// The value of a bool or integer option, and of a string option (valid during the run).
int64_t tirx_pass_integer_option(const tirx_pass *pass, const char *name);
const char *tirx_pass_string_option(const tirx_pass *pass, const char *name);

// Runs a textual pipeline ("canonicalize,cse" or "func.func(cse)") on `op`, which is the pass's
// module or an op inside it that is isolated from above. `op` must verify.
bool tirx_pass_run_pipeline(tirx_pass *pass, MlirOperation op, const char *pipeline);
// Likewise runs one pass, which need not be registered, with its options at their defaults.
bool tirx_pass_run_nested(tirx_pass *pass, MlirOperation op, const tirx_pass_def *def);

//===-- Diagnostics ------------------------------------------------------------------------===//

typedef struct {
  MlirLocation location;
  const char *message;
} tirx_note;

void tirx_diagnostic_emit(MlirDiagnosticSeverity severity, MlirLocation location,
                          const char *message, intptr_t note_count, const tirx_note *notes);

// printf-style. The error forms return false, so that a check can `return tirx_emit_error(...)`.
bool tirx_emit_error(MlirLocation location, const char *format, ...) TIRX_PRINTF(2);
void tirx_emit_warning(MlirLocation location, const char *format, ...) TIRX_PRINTF(2);
void tirx_emit_remark(MlirLocation location, const char *format, ...) TIRX_PRINTF(2);
// As tirx_emit_error at the op's location, after the prefix "'dialect.name' op ".
bool tirx_emit_op_error(MlirOperation op, const char *format, ...) TIRX_PRINTF(2);

// Printed IR for a message, cut short if it is long: `"%s", tirx_type_text(type).text`.
typedef struct {
  char text[256];
} tirx_short_text;
tirx_short_text tirx_type_text(MlirType type);
tirx_short_text tirx_attribute_text(MlirAttribute attribute);

//===-- Effects and other queries ----------------------------------------------------------===//

enum {
  TIRX_EFFECT_READ = 1,
  TIRX_EFFECT_WRITE = 2,
  TIRX_EFFECT_ALLOCATE = 4,
  TIRX_EFFECT_FREE = 8,
};

// `value` is null for an effect on memory that the op does not name.
typedef void (*tirx_effect_callback)(unsigned effect, MlirValue value, void *user_data);

// Reports each memory effect of `op` and of the ops nested in it. Returns false, having reported
// nothing, if some of them are unknown.
bool tirx_op_visit_effects(MlirOperation op, tirx_effect_callback callback, void *user_data);

bool tirx_op_is_effect_free(MlirOperation op);    // no memory effect, nested ops included
bool tirx_op_is_pure(MlirOperation op);           // effect-free and safe to speculate
bool tirx_op_is_trivially_dead(MlirOperation op); // unused, and erasing it changes nothing
bool tirx_op_is_terminator(MlirOperation op);
bool tirx_op_is_elementwise(MlirOperation op); // it maps over tensors, as arith and math ops do

// The value of a constant-like op that defines `value`, or null.
MlirAttribute tirx_value_constant(MlirValue value);

// The contents of a dense_resource attribute; empty if they were elided.
MlirStringRef tirx_resource_bytes(MlirAttribute attribute);

// Replaces the uses of `from` by `ancestor` and by the ops nested in it, whatever dominates what.
void tirx_value_replace_uses_inside(MlirValue from, MlirValue to, MlirOperation ancestor);

// The op before `op` in its block, and a block's last op; null if there is none.
MlirOperation tirx_op_previous(MlirOperation op);
MlirOperation tirx_block_last_op(MlirBlock block);

// The symbol that `reference` names in the nearest symbol table around `from`, or null.
MlirOperation tirx_symbol_lookup(MlirOperation from, MlirAttribute reference);

//===-- Upstream ---------------------------------------------------------------------------===//

// Adds the upstream dialects that tirx reads and writes, with their interface extensions.
void tirx_upstream_register_dialects(MlirDialectRegistry registry);

// Adds the Transform dialect's ops that match and rewrite linalg ops, and those that print.
void tirx_upstream_register_transform_ops(MlirDialectRegistry registry);

// Registers the upstream passes on those dialects. Not thread-safe: call once, at start-up.
void tirx_upstream_register_passes(void);

#ifdef __cplusplus
}
#endif

#endif
