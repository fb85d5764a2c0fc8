// tirx-opt: mlir-opt with tirx's dialects and passes, and the compiler behind --emit.
#include "dialects/dialects.h"
#include "emit/driver.h"
#include "emit/guard.h"
#include "emit/source.h"
#include "language_server.h"
#include "output.h"
#include "plugins.h"
#include "reference.h"
#include "tools/common/signals.h"
#include "tools/library/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EMIT, ARCH, ENTRY, SCHEDULE, ASSUME, REMARKS, PRINT_REFERENCE, FLAG_COUNT };

typedef struct {
  MlirDialectRegistry registry;
  tirx_opt_arguments arguments;
  tirx_driver driver;
  tirx_bytes source, printed;
  bool succeeded;
} session;

static bool fail(const char *problem) {
  (void)fprintf(stderr, "tirx-opt: error: %s\n", problem);
  return false;
}

static bool fail_on_file(const char *verb, const char *path) {
  (void)fprintf(stderr, "tirx-opt: error: cannot %s '%s': %s\n", verb, path, strerror(errno));
  return false;
}

static void process(void *user_data) {
  session *run = user_data;
  tame_signals();
  const char *path = run->arguments.input_path, *name = strcmp(path, "-") ? path : "<stdin>";
  MlirStringRef source = tirx_bytes_view(&run->source);
  run->driver.input_name = name;
  run->driver.input = source;
  tirx_action action = tirx_driver_action(&run->driver);
  if (!run->driver.request.flags.emit)
    action.run = NULL;
  tirx_bytes refusal = {0};
  run->succeeded =
      tirx_source_admit(name, &source, &refusal) &&
      tirx_opt_run(run->registry, name, source, &action, tirx_bytes_collect, &run->printed);
  (void)fputs(tirx_bytes_text(&refusal), stderr);
  tirx_bytes_release(&refusal);
}

static bool read_source(session *run) {
  const char *path = run->arguments.input_path;
  bool is_stdin = strcmp(path, "-") == 0;
  if (!run->arguments.needs_input)
    return true;
  if (is_stdin && isatty(STDIN_FILENO))
    (void)fputs("(reading the standard input; end it with ctrl-d, or try --help)\n", stderr);
  return (is_stdin ? tirx_bytes_read_stream(&run->source, stdin)
                   : tirx_bytes_read_file(&run->source, path)) ||
         fail_on_file("read", path);
}

static bool write_result(const session *run, const tirx_bytes *result) {
  const char *path = run->arguments.output_path;
  if (result->is_incomplete)
    return fail("out of memory");
  return write_output(path, result) || fail_on_file("write", path);
}

static bool compile(session *run) {
  const tirx_request *request = &run->driver.request;
  bool emits_code = request->flags.emit && request->stage > TIRX_EMIT_NVVM;
  bool to_stdout = strcmp(run->arguments.output_path, "-") == 0;
  if (emits_code && request->stage == TIRX_EMIT_CUBIN && to_stdout && isatty(STDOUT_FILENO))
    return fail("a cubin is not text; name a file with -o");
  tirx_short_text reason;
  if (!read_source(run))
    return false;
  if (!tirx_guard_on_large_stack(process, run, &reason))
    return fail(reason.text);
  // Under --split-input-file, the parts that succeed are printed even if others fail.
  if (!run->succeeded && (emits_code || !to_stdout))
    return false;
  return write_result(run, emits_code ? &run->driver.output : &run->printed) && run->succeeded;
}

int tirx_opt_main(int argc, char **argv) {
  static session run; // MLIR's pass registry points into it until the process ends
  tame_signals();
  if (argc == 2 && strcmp(argv[1], "--version") == 0) {
    (void)puts("tirx " TIRX_VERSION); // LLVM's own version follows
    (void)fflush(stdout);
  }
  tirx_driver_start_up();
  run.registry = tirx_dialect_registry_create();
  tirx_upstream_register_transform_ops(run.registry);
  if (was_started_as_language_server())
    return run_language_server(argc, argv, run.registry) ? EXIT_SUCCESS : EXIT_FAILURE;
  tirx_request *request = &run.driver.request;
  tirx_request_initialize(request);
  for (int i = 0; i < TIRX_PASS_COUNT; i++)
    tirx_pass_register(&request->passes[i]);
  if (!load_plugins(&argc, argv))
    return EXIT_FAILURE;

  tirx_flag flags[FLAG_COUNT] = {
      [EMIT] =
          {"emit", "stage",
           "Compile to tile, placed, pipelined, specialized, explicit, nvvm, llvm, ptx, cubin, "
           "sass, header, schedules, report, report-json or html"},
      [ARCH] = {"arch", "name", "sm_100a (the default) or sm_90a"},
      [ENTRY] = {"entry", "name", "The function to compile, if more than one is public"},
      [SCHEDULE] =
          {"schedule", "key=value,...",
           "Fix choices of the cost model: tile=MxNxK, vector=WxE, consumers=N, alternate=0|1, "
           "stages=N, "
           "copy=sync|tma, warp-specialize=0|1, scheduler=grid|persistent|clc, "
           "cluster=MxN, cta-group=1|2, lazy-rescale=0|1, polynomial-exp=0|1, split-k=N, tf32=0|1"},
      [ASSUME] = {"assume", "key=value,...",
                  "What a report is about: argN=SHAPE, argN=INTEGER, gb-per-s=N, sms=N"},
      [REMARKS] = {"remarks", NULL, "Say what the passes chose, and what they passed over"},
      [PRINT_REFERENCE] = {"print-reference", NULL,
                           "Print the reference of tirx's ops and passes, as Markdown"},
  };
  run.arguments = tirx_opt_parse_flags(argc, argv, "tirx: tensor programs to GPU kernels\n",
                                       run.registry, FLAG_COUNT, flags);
  if (flags[PRINT_REFERENCE].value) {
    write_reference(request, &run.printed);
    return write_result(&run, &run.printed) ? EXIT_SUCCESS : EXIT_FAILURE;
  }

  // Passes are made from the request's copies after this, so a pass named by its own flag also
  // follows --arch and --schedule.
  tirx_request_flags given = {.emit = flags[EMIT].value,
                              .arch = flags[ARCH].value,
                              .entry = flags[ENTRY].value,
                              .schedule = flags[SCHEDULE].value,
                              .remarks = flags[REMARKS].value,
                              .assume = flags[ASSUME].value};
  tirx_short_text problem;
  bool succeeded =
      tirx_request_apply(request, &given, &problem) ? compile(&run) : fail(problem.text);
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
