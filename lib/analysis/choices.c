#include "analysis/choices.h"

#include "dialects/tile/choices.h"
#include "ir/schedule_marks.h"

#include <stdlib.h>
#include <string.h>

static tirx_choices choices_around(tirx_run *run, MlirOperation op) {
  while (op.ptr && !tirx_schedule_of(op).ptr)
    op = tirx_parent(op);
  MlirStringRef text = op.ptr ? mlirStringAttrGetValue(tirx_schedule_of(op)) : tirx_string("");
  tirx_choices choices;
  tirx_short_text problem;
  if (!tirx_choices_read(text.length ? text.data : "", "'tile.schedule'", &choices, &problem))
    tirx_fail(run, op, "%s", problem.text);
  return choices;
}

// NULL if no attribute gives the key.
static const char *stated_choice(tirx_run *run, MlirOperation op, const char *key) {
  tirx_choices choices = choices_around(run, op);
  for (int i = 0; i < TIRX_CHOICE_COUNT; ++i)
    if (*choices.values[i] && !strcmp(tirx_choice_keys[i].name, key))
      return tirx_arena_format(run->arena, "%s", choices.values[i]);
  return NULL;
}

const char *tirx_text_choice(tirx_run *run, MlirOperation op, const char *key) {
  const char *stated = stated_choice(run, op, key);
  return stated ? stated : tirx_pass_string_option(run->pass, key);
}

int64_t tirx_integer_choice(tirx_run *run, MlirOperation op, const char *key) {
  const char *stated = stated_choice(run, op, key);
  return stated ? strtoll(stated, NULL, 10) : tirx_pass_integer_option(run->pass, key);
}

static bool choose_alike(tirx_run *run, MlirOperation left, MlirOperation right) {
  tirx_choices choices[] = {choices_around(run, left), choices_around(run, right)};
  return !memcmp(choices[0].values, choices[1].values, sizeof choices[0].values);
}

MlirOperation tirx_scheduled_member(tirx_run *run, tirx_ops members) {
  MlirOperation scheduled = {0};
  TIRX_EACH (member, members) {
    if (!tirx_schedule_of(*member).ptr)
      continue;
    if (scheduled.ptr && !choose_alike(run, scheduled, *member)) {
      tirx_note other = {mlirOperationGetLocation(scheduled), "the other op"};
      tirx_diagnostic_emit(MlirDiagnosticError, mlirOperationGetLocation(*member),
                           "this op shares a kernel with one that has another 'tile.schedule'; "
                           "give both the same, or only one of them any",
                           1, &other);
      tirx_abandon(run);
    }
    scheduled = *member;
  }
  return scheduled.ptr ? scheduled : run->module;
}

void tirx_hand_down_schedule(tirx_run *run, MlirOperation member, MlirOperation launch) {
  tirx_choices choices = choices_around(run, member);
  const char *text = "";
  for (int i = 0; i < TIRX_CHOICE_COUNT; ++i)
    if (*choices.values[i] && !tirx_choice_keys[i].ends_with_tiling)
      text = tirx_arena_format(run->arena, "%s%s%s=%s", text, *text ? "," : "",
                               tirx_choice_keys[i].name, choices.values[i]);
  if (*text)
    tirx_set_text(launch, TIRX_SCHEDULE_ATTRIBUTE, text);
}
