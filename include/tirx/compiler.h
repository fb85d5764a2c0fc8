// Compiles MLIR to a cubin, to PTX, or to any stage on the way.
//
//   const char *flags[] = {"--arch=sm_90a", "--schedule=stages=4"};
//   tirx_compilation *compilation = tirx_compile("matmul.mlir", text, size, 2, flags);
//   fputs(tirx_compilation_diagnostics(compilation), stderr);
//   size_t cubin_size;
//   const void *cubin = tirx_compilation_output(compilation, &cubin_size); // NULL if it failed
//   ...
//   tirx_compilation_destroy(compilation);
//
// Every function may be called from several threads at once. None exits, aborts or prints.

#ifndef TIRX_COMPILER_H
#define TIRX_COMPILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TIRX_COMPILER_API __attribute__((visibility("default")))

/// The outcome of one compilation, successful or not.
typedef struct tirx_compilation tirx_compilation;

/// Compiles `source`, which is MLIR text or bytecode at any stage. `name` is the file name that
/// diagnostics and line information give it. Each flag is one of tirx-opt's:
///
///   --arch=sm_100a|sm_90a   default: what the source was compiled for so far, else sm_100a
///   --emit=STAGE            default: cubin
///   --schedule=KEY=VALUE,...
///   --entry=NAME
///   --assume=KEY=VALUE,...
///   --remarks
///   --default-arch=ARCH     replaces sm_100a as the default; not a flag of tirx-opt
///
/// The caller destroys the result. It is NULL only if memory ran out, which the functions below
/// report as a failed compilation.
TIRX_COMPILER_API __attribute__((warn_unused_result)) tirx_compilation *
tirx_compile(const char *name, const void *source, size_t source_size, size_t flag_count,
             const char *const *flags);

/// The output, or NULL if the compilation failed. It lives as long as `compilation`, and is
/// followed by a zero byte that `out_size` (which may be NULL) does not count.
TIRX_COMPILER_API const void *tirx_compilation_output(const tirx_compilation *compilation,
                                                      size_t *out_size);

/// Errors, warnings and remarks, each line ended by a newline. Empty if there were none.
TIRX_COMPILER_API const char *tirx_compilation_diagnostics(const tirx_compilation *compilation);

/// Accepts NULL.
TIRX_COMPILER_API void tirx_compilation_destroy(tirx_compilation *compilation);

#ifdef __cplusplus
}
#endif

#endif
