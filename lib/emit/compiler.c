#include "tirx/compiler.h"

#include "emit/driver.h"
#include "emit/guard.h"
#include "emit/source.h"

#include <stdlib.h>
#include <string.h>

struct tirx_compilation {
  bool succeeded;
  tirx_bytes output, diagnostics;
};

typedef struct {
  const char *name;
  MlirStringRef source;
  tirx_driver driver;
  tirx_compilation *result;
} compile_job;

static bool report(tirx_compilation *compilation, const char *lead, const char *problem) {
  tirx_bytes_append_text(&compilation->diagnostics, lead);
  tirx_bytes_append_text(&compilation->diagnostics, problem);
  tirx_bytes_append_text(&compilation->diagnostics, "\n");
  return false;
}

static bool read_flag(const char *flag, tirx_request_flags *flags) {
  const struct {
    const char *prefix, **value;
  } valued[] = {{"--emit=", &flags->emit},
                {"--arch=", &flags->arch},
                {"--default-arch=", &flags->default_arch},
                {"--entry=", &flags->entry},
                {"--schedule=", &flags->schedule},
                {"--assume=", &flags->assume}};
  for (size_t i = 0; i < sizeof valued / sizeof *valued; i++) {
    if (strncmp(flag, valued[i].prefix, strlen(valued[i].prefix)) == 0) {
      *valued[i].value = flag + strlen(valued[i].prefix);
      return true;
    }
  }
  if (strcmp(flag, "--remarks") != 0)
    return false;
  flags->remarks = flag;
  return true;
}

static bool read_flags(compile_job *job, size_t count, const char *const *words) {
  tirx_request_flags flags = {0};
  for (size_t i = 0; i < count; i++) {
    const char *word = words && words[i] ? words[i] : "(null)";
    if (!read_flag(word, &flags))
      return report(job->result, "error: unknown flag ", word);
  }
  tirx_short_text problem;
  tirx_request_initialize(&job->driver.request);
  return tirx_request_apply(&job->driver.request, &flags, &problem) ||
         report(job->result, "error: ", problem.text);
}

static void compile(void *user_data) {
  compile_job *job = user_data;
  MlirContext context = tirx_driver_create_context();
  job->driver.input_name = job->name;
  job->driver.input = job->source;
  tirx_action action = tirx_driver_action(&job->driver);
  job->result->succeeded = tirx_source_process(context, job->name, job->source, &action,
                                               tirx_bytes_collect, &job->result->diagnostics);
  mlirContextDestroy(context);
}

tirx_compilation *tirx_compile(const char *name, const void *source, size_t source_size,
                               size_t flag_count, const char *const *flags) {
  return tirx_compile_traced(name, source, source_size, flag_count, flags, NULL);
}

tirx_compilation *tirx_compile_traced(const char *name, const void *source, size_t source_size,
                                      size_t flag_count, const char *const *flags,
                                      tirx_sites *traced_sites) {
  tirx_compilation *result = calloc(1, sizeof *result);
  if (!result)
    return NULL;
  compile_job job = {
      name ? name : "<source>", mlirStringRefCreate(source ? source : "", source ? source_size : 0),
      .driver = {.prints_mlir = true, .traced_sites = traced_sites}, .result = result};
  tirx_short_text reason;
  if (read_flags(&job, flag_count, flags) &&
      tirx_source_admit(job.name, &job.source, &result->diagnostics) &&
      !tirx_guard_on_large_stack(compile, &job, &reason))
    result->succeeded = report(result, "error: ", reason.text);
  result->output = job.driver.output;
  return result;
}

const void *tirx_compilation_output(const tirx_compilation *compilation, size_t *out_size) {
  bool succeeded = compilation && compilation->succeeded;
  if (out_size)
    *out_size = succeeded ? compilation->output.size : 0;
  return succeeded ? tirx_bytes_text(&compilation->output) : NULL;
}

const char *tirx_compilation_diagnostics(const tirx_compilation *compilation) {
  return compilation ? tirx_bytes_text(&compilation->diagnostics) : "error: out of memory\n";
}

void tirx_compilation_destroy(tirx_compilation *compilation) {
  if (!compilation)
    return;
  tirx_bytes_release(&compilation->output);
  tirx_bytes_release(&compilation->diagnostics);
  free(compilation);
}
