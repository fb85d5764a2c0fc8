#include "emit/request.h"

#include "conversion/passes.h"
#include "target/target.h"
#include "transforms/passes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const tirx_emit_stage_names[TIRX_EMIT_COUNT] = {
    "tile",  "placed", "pipelined", "specialized", "explicit", "nvvm",        "llvm", "ptx",
    "cubin", "sass",   "header",    "schedules",   "report",   "report-json", "html"};

static const struct {
  const tirx_pass_def *pass;
  tirx_emit_stage stage;
} pipeline[TIRX_PASS_COUNT] = {
    {&tirx_normalize_pass, TIRX_EMIT_TILE},
    {&tirx_fuse_pass, TIRX_EMIT_TILE},
    {&tirx_tile_pass, TIRX_EMIT_TILE},
    {&tirx_approximate_pass, TIRX_EMIT_PLACED},
    {&tirx_distribute_pass, TIRX_EMIT_PLACED},
    {&tirx_place_pass, TIRX_EMIT_PLACED},
    {&tirx_pipeline_pass, TIRX_EMIT_PIPELINED},
    {&tirx_warp_specialize_pass, TIRX_EMIT_SPECIALIZED},
    {&tirx_verify_barriers_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_lower_channels_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_allocate_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_to_nvvm_pass, TIRX_EMIT_NVVM},
};

enum { MAX_QUOTED = 60 };

static bool refuse(tirx_short_text *out_problem, const char *format, ...) TIRX_PRINTF(2);
static bool refuse(tirx_short_text *out_problem, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(out_problem->text, sizeof out_problem->text, format, arguments);
  va_end(arguments);
  return false;
}

static void set_option(tirx_request *request, const char *name, const char *value) {
  for (int i = 0; value && i < TIRX_PASS_COUNT; i++) {
    for (int j = 0; j < TIRX_MAX_OPTIONS; j++) {
      tirx_option_def *option = &request->passes[i].options[j];
      if (!option->name || strcmp(option->name, name) != 0)
        continue;
      option->default_string = value;
      option->default_value = strtoll(value, NULL, 10);
    }
  }
}

static bool apply_schedule(tirx_request *request, const char *text, tirx_short_text *out_problem) {
  if (!tirx_choices_read(text ? text : "", "--schedule", &request->choices, out_problem))
    return false;
  for (int i = 0; i < TIRX_CHOICE_COUNT; i++)
    if (*request->choices.values[i])
      set_option(request, tirx_choice_keys[i].name, request->choices.values[i]);
  return true;
}

static bool check_arch(const char *arch, tirx_short_text *out_problem) {
  return !arch || tirx_target_find(arch) ||
         refuse(out_problem, "unknown arch '%.*s'; use sm_100a or sm_90a", MAX_QUOTED, arch);
}

static bool apply_stage(tirx_request *request, const char *name, tirx_short_text *out_problem) {
  for (int stage = 0; name && stage < TIRX_EMIT_COUNT; stage++) {
    if (strcmp(name, tirx_emit_stage_names[stage]) == 0) {
      request->stage = (tirx_emit_stage)stage;
      return true;
    }
  }
  return !name ||
         refuse(out_problem,
                "unknown stage '%.*s' in --emit; use tile, placed, pipelined, specialized, "
                "explicit, nvvm, llvm, ptx, cubin, sass, header, schedules, report, "
                "report-json or html",
                MAX_QUOTED, name);
}

void tirx_request_initialize(tirx_request *request) {
  *request = (tirx_request){.stage = TIRX_EMIT_CUBIN};
  for (int i = 0; i < TIRX_PASS_COUNT; i++) {
    request->passes[i] = *pipeline[i].pass;
    request->pass_stages[i] = pipeline[i].stage;
  }
}

bool tirx_request_apply(tirx_request *request, const tirx_request_flags *flags,
                        tirx_short_text *out_problem) {
  request->flags = *flags;
  set_option(request, "arch", flags->arch);
  set_option(request, "entry", flags->entry);
  return check_arch(flags->arch, out_problem) && check_arch(flags->default_arch, out_problem) &&
         apply_stage(request, flags->emit, out_problem) &&
         apply_schedule(request, flags->schedule, out_problem) &&
         (!flags->assume || request->stage >= TIRX_EMIT_REPORT ||
          refuse(out_problem, "--assume changes only reports; add --emit=report"));
}
