#include "emit/reference.h"

#include "emit/driver.h"
#include "emit/float64.h"
#include "emit/guard.h"
#include "emit/source.h"
#include "ir/pass.h"

typedef struct {
  const tirx_evaluation *evaluation;
  tirx_driver driver;
  tirx_bytes *diagnostics;
  bool succeeded;
} reference_job;

static void prepare(MlirContext context, void *user_data) {
  reference_job *job = user_data;
  tirx_driver_action(&job->driver).prepare(context, &job->driver);
}

static bool widen_and_evaluate(tirx_pass *pass, MlirOperation module, void *user_data) {
  reference_job *job = user_data;
  tirx_pass_def widen = {"tirx-widen", "", .options = {TIRX_ARCH_OPTION},
                         .run = tirx_widen_to_float64};
  widen.options[0].default_string = job->driver.request.flags.arch;
  return tirx_pass_run_nested(pass, module, &widen) &&
         tirx_driver_action(&job->driver).run(pass, module, &job->driver) &&
         tirx_evaluate_module(module, job->evaluation);
}

static void process(void *user_data) {
  reference_job *job = user_data;
  MlirContext context = tirx_driver_create_context();
  tirx_action action = {"tirx-evaluate", prepare, widen_and_evaluate, job};
  job->succeeded = tirx_source_process(context, job->driver.input_name, job->driver.input, &action,
                                       tirx_bytes_collect, job->diagnostics);
  mlirContextDestroy(context);
}

bool tirx_evaluate_source(const char *name, MlirStringRef source, const char *arch,
                          const tirx_evaluation *evaluation, tirx_bytes *diagnostics) {
  if (!tirx_source_admit(name, &source, diagnostics))
    return false;
  reference_job job = {evaluation, {.input_name = name, .input = source}, diagnostics};
  // Without splitting, no row is shared among the CTAs of a cluster.
  tirx_request_flags flags = {
      .emit = "tile", .arch = arch, .entry = evaluation->entry, .schedule = "split-k=1"};
  tirx_short_text problem;
  tirx_request_initialize(&job.driver.request);
  if (tirx_request_apply(&job.driver.request, &flags, &problem) &&
      tirx_guard_on_large_stack(process, &job, &problem))
    return job.succeeded;
  tirx_bytes_append_text(diagnostics, "error: ");
  tirx_bytes_append_text(diagnostics, problem.text);
  tirx_bytes_append_text(diagnostics, "\n");
  return false;
}
