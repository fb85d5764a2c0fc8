// The public compile API, used as a program that embeds tirx would use it.
#include "tirx/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  ((condition)                                                                                     \
       ? (void)0                                                                                   \
       : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

static const char kernel[] = "llvm.func @clear(%place: !llvm.ptr<1>) attributes {nvvm.kernel} {\n"
                             "  %zero = llvm.mlir.constant(0 : i32) : i32\n"
                             "  llvm.store %zero, %place : i32, !llvm.ptr<1>\n"
                             "  llvm.return\n"
                             "}\n";

// LLVM meets this with a fatal error on sm_90a.
static const char unselectable[] =
    "llvm.func @wait() attributes {nvvm.kernel} {\n"
    "  llvm.call_intrinsic \"llvm.nvvm.tcgen05.wait.ld\"() : () -> ()\n"
    "  llvm.return\n"
    "}\n";

static tirx_compilation *compile(const char *source, const char *first, const char *second) {
  const char *flags[] = {first, second};
  return tirx_compile("input.mlir", source, strlen(source), (size_t)!!first + !!second, flags);
}

// These three destroy the compilation.

static bool gives(tirx_compilation *compilation, const char *text) {
  size_t size;
  const char *output = tirx_compilation_output(compilation, &size);
  bool found = output && strlen(output) == size && strstr(output, text) &&
               !*tirx_compilation_diagnostics(compilation);
  tirx_compilation_destroy(compilation);
  return found;
}

static bool says(tirx_compilation *compilation, const char *text) {
  bool found = strstr(tirx_compilation_diagnostics(compilation), text);
  tirx_compilation_destroy(compilation);
  return found;
}

static bool fails_with(tirx_compilation *compilation, const char *text) {
  size_t size = 1;
  bool failed = !tirx_compilation_output(compilation, &size) && size == 0;
  return says(compilation, text) && failed;
}

static void test_stages(void) {
  tirx_compilation *cubin = compile(kernel, NULL, NULL);
  size_t size;
  const void *image = tirx_compilation_output(cubin, &size);
  CHECK(image && size > 4 && memcmp(image, "\177ELF", 4) == 0);
  tirx_compilation_destroy(cubin);
  CHECK(gives(compile(kernel, "--emit=ptx", NULL), ".target sm_100a"));
  CHECK(gives(compile(kernel, "--emit=ptx", NULL), "\"input.mlir\""));
  CHECK(says(compile(kernel, "--remarks", NULL), "input.mlir:1:1: remark: ptxas: Used"));
}

static void test_default_arch_yields_to_the_source(void) {
  CHECK(gives(compile(kernel, "--emit=ptx", "--default-arch=sm_90a"), ".target sm_90a"));
  tirx_compilation *nvvm = compile(kernel, "--emit=nvvm", "--arch=sm_100a");
  const char *text = tirx_compilation_output(nvvm, NULL);
  CHECK(text && gives(compile(text, "--emit=ptx", "--default-arch=sm_90a"), ".target sm_100a"));
  CHECK(fails_with(compile(text, "--arch=sm_90a", NULL), "lowered for sm_100a"));
  tirx_compilation_destroy(nvvm);
}

static void test_source_needs_no_terminator(void) {
  size_t size = strlen(kernel);
  char *exact = malloc(size);
  CHECK(exact);
  memcpy(exact, kernel, size); // NOLINT(bugprone-not-null-terminated-result)
  CHECK(gives(tirx_compile(NULL, exact, size, 1, (const char *[]){"--emit=llvm"}), "@clear"));
  free(exact);
}

static void test_failures(void) {
  CHECK(fails_with(compile("\n  tile.nothing", NULL, NULL), "input.mlir:2:3: error: "));
  CHECK(fails_with(compile("ML\xEFR", NULL, NULL), "error: "));
  CHECK(fails_with(compile(kernel, "--fast", NULL), "unknown flag --fast"));
  CHECK(fails_with(compile(kernel, "--default-arch=sm_1", NULL), "unknown arch 'sm_1'"));
  CHECK(fails_with(compile(kernel, "--schedule=stages=many", NULL), "bad entry in --schedule"));
  CHECK(fails_with(tirx_compile(NULL, kernel, strlen(kernel), 1, NULL), "unknown flag"));
  CHECK(fails_with(NULL, "out of memory"));
}

static void *compile_repeatedly(void *arch) {
  for (int round = 0; round < 4; round++) {
    CHECK(gives(compile(kernel, "--emit=ptx", arch), strchr(arch, '=') + 1));
    CHECK(fails_with(compile("tile.nothing", arch, NULL), "error: "));
  }
  return NULL;
}

static void *survive_fatal_errors(void *arch) {
  for (int round = 0; round < 2; round++)
    CHECK(fails_with(compile(unselectable, "--arch=sm_90a", NULL), "Cannot select"));
  return compile_repeatedly(arch);
}

// Runs first, so that the threads also race through start-up.
static void test_threads(void *(*work)(void *arch)) {
  enum { THREADS = 6 };
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    CHECK(!pthread_create(&threads[i], NULL, work, i % 2 ? "--arch=sm_90a" : "--arch=sm_100a"));
  for (int i = 0; i < THREADS; i++)
    CHECK(!pthread_join(threads[i], NULL));
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "fatal") == 0) {
    test_threads(survive_fatal_errors);
    return 0;
  }
  test_threads(compile_repeatedly);
  test_stages();
  test_default_arch_yields_to_the_source();
  test_source_needs_no_terminator();
  test_failures();
  return 0;
}
