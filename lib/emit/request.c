#include "emit/request.h"

#include "conversion/passes.h"
#include "target/target.h"
#include "transforms/passes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const tirx_emit_stage_names[TIRX_EMIT_COUNT] = {
    "tile", "placed", "pipelined", "specialized", "explicit",
    "nvvm", "llvm",   "ptx",       "cubin",       "sass"};

static const struct {
  const tirx_pass_def *pass;
  tirx_emit_stage stage;
} pipeline[TIRX_PASS_COUNT] = {
    {&tirx_normalize_pass, TIRX_EMIT_TILE},
    {&tirx_fuse_pass, TIRX_EMIT_TILE},
    {&tirx_tile_pass, TIRX_EMIT_TILE},
    {&tirx_distribute_pass, TIRX_EMIT_PLACED},
    {&tirx_place_pass, TIRX_EMIT_PLACED},
    {&tirx_pipeline_pass, TIRX_EMIT_PIPELINED},
    {&tirx_warp_specialize_pass, TIRX_EMIT_SPECIALIZED},
    {&tirx_verify_barriers_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_lower_channels_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_allocate_pass, TIRX_EMIT_EXPLICIT},
    {&tirx_to_nvvm_pass, TIRX_EMIT_NVVM},
};

// A key sets the option of the same name in every pass that has one.
typedef struct {
  const char *name;
  const char *form;  // for messages; without `most_numbers`, the choices, between bars
  int least_numbers; // how many positive numbers there are, joined by 'x'
  int most_numbers;
} schedule_key;

static const schedule_key schedule_keys[TIRX_SCHEDULE_KEY_COUNT] = {
    {"tile", "MxNxK", 1, 3},    {"consumers", "N", 1, 1},
    {"stages", "N", 1, 1},      {"copy", "sync|tma"},
    {"warp-specialize", "0|1"}, {"cluster", "MxN", 2, 2},
    {"cta-group", "1|2"},       {"scheduler", "grid|persistent|clc"},
    {"split-k", "N", 1, 1},     {"tf32", "0|1"},
};

enum { MAX_NUMBER_DIGITS = 6, MAX_QUOTED = 60 };

static bool refuse(tirx_short_text *out_problem, const char *format, ...) TIRX_PRINTF(2);
static bool refuse(tirx_short_text *out_problem, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(out_problem->text, sizeof out_problem->text, format, arguments);
  va_end(arguments);
  return false;
}

static bool is_word(const char *word, const char *text, size_t length) {
  return strlen(word) == length && strncmp(word, text, length) == 0;
}

static bool is_choice(const char *choices, const char *value) {
  for (;; choices++) {
    size_t length = strcspn(choices, "|");
    if (is_word(value, choices, length))
      return true;
    choices += length;
    if (!*choices)
      return false;
  }
}

static bool has_form(const schedule_key *key, const char *value) {
  if (!key->most_numbers)
    return is_choice(key->form, value);
  for (int count = 1; count <= key->most_numbers; count++) {
    size_t digits = strspn(value, "0123456789");
    if (digits == 0 || digits > MAX_NUMBER_DIGITS || *value == '0')
      return false;
    if (value[digits] != 'x')
      return !value[digits] && count >= key->least_numbers;
    value += digits + 1;
  }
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

static bool apply_schedule_entry(tirx_request *request, const char *entry, size_t length,
                                 tirx_short_text *out_problem) {
  size_t name_length = strcspn(entry, "=,");
  int quoted = length < MAX_QUOTED ? (int)length : MAX_QUOTED, index = 0;
  while (index < TIRX_SCHEDULE_KEY_COUNT && !is_word(schedule_keys[index].name, entry, name_length))
    index++;
  if (index == TIRX_SCHEDULE_KEY_COUNT)
    return refuse(out_problem,
                  "unknown key in --schedule: '%.*s'; use tile, consumers, stages, copy, "
                  "warp-specialize, cluster, cta-group, scheduler, split-k or tf32",
                  quoted, entry);
  const schedule_key *key = &schedule_keys[index];
  char *value = request->schedule_values[index];
  if (*value)
    return refuse(out_problem, "--schedule gives '%s' twice", key->name);
  if (name_length < length && length - name_length <= TIRX_SCHEDULE_VALUE_BYTES)
    memcpy(value, entry + name_length + 1, length - name_length - 1);
  if (!has_form(key, value))
    return refuse(out_problem, "bad entry in --schedule: '%.*s'; write %s=%s%s", quoted, entry,
                  key->name, key->form, key->most_numbers ? ", with numbers from 1 to 999999" : "");
  set_option(request, key->name, value);
  return true;
}

static bool apply_schedule(tirx_request *request, const char *text, tirx_short_text *out_problem) {
  while (text && *(text += strspn(text, ", "))) {
    size_t length = strcspn(text, ", ");
    if (!apply_schedule_entry(request, text, length, out_problem))
      return false;
    text += length;
  }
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
                "explicit, nvvm, llvm, ptx, cubin or sass",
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
         apply_schedule(request, flags->schedule, out_problem);
}
