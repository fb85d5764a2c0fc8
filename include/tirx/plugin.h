// Adds passes, written in C on MLIR's C API, to tirx-opt.
//
//   static bool run(MlirOperation module) { ... }
//   static const tirx_plugin_pass passes[] = {{"acme-tune", "Tunes kernels", run}};
//   const tirx_plugin tirx_this_plugin = {TIRX_PLUGIN_VERSION, 1, passes};
//
// Build that as a shared library that links neither tirx nor MLIR, and run
// `tirx-opt --load-pass-plugin=./libacme.so --acme-tune`. tirx-opt provides the functions of these
// headers in mlir-c/: AffineExpr.h, AffineMap.h, BuiltinAttributes.h, BuiltinTypes.h,
// Diagnostics.h, IR.h, IntegerSet.h, Interfaces.h, Pass.h, Rewrite.h and Support.h.

#ifndef TIRX_PLUGIN_H
#define TIRX_PLUGIN_H

#include <mlir-c/IR.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Version 1 is this header with the C API of MLIR 22.
#define TIRX_PLUGIN_VERSION 1

typedef struct tirx_plugin_pass {
  /// Its flag without the dashes, and its name in a pipeline or a Transform script: letters, digits
  /// and `-`. Begin it with a word of your own.
  const char *name;
  const char *summary; ///< one line, for --help
  /// Rewrites a `builtin.module`, which is verified before and after. Every dialect is loaded.
  /// Returns false after it has emitted an error. Calls on different modules may run at once.
  bool (*run)(MlirOperation module);
} tirx_plugin_pass;

typedef struct tirx_plugin {
  int version; ///< TIRX_PLUGIN_VERSION
  size_t pass_count;
  const tirx_plugin_pass *passes;
} tirx_plugin;

/// Each plugin defines this.
__attribute__((visibility("default"))) extern const tirx_plugin tirx_this_plugin;

#ifdef __cplusplus
}
#endif

#endif
