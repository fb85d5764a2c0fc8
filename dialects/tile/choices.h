// The text of a schedule, such as "tile=128x256x64,stages=3". `--schedule` gives one for the whole
// program, and the attribute `tile.schedule` one for a linalg op or a launch.
#ifndef TIRX_DIALECTS_TILE_CHOICES_H
#define TIRX_DIALECTS_TILE_CHOICES_H

#include "bridge/bridge.h"

enum { TIRX_CHOICE_COUNT = 14, TIRX_CHOICE_BYTES = 48 };

// A key stands for the option of the same name in every pass that has one.
typedef struct {
  const char *name;
  const char *form;  // for messages; without `most_numbers`, the choices, between bars
  int least_numbers; // how many positive numbers there are, joined by 'x'
  int most_numbers;
  bool ends_with_tiling; // it means nothing to a launch
} tirx_choice_key;

extern const tirx_choice_key tirx_choice_keys[TIRX_CHOICE_COUNT];

// The value of each key; empty where the schedule leaves it open.
typedef struct {
  char values[TIRX_CHOICE_COUNT][TIRX_CHOICE_BYTES];
} tirx_choices;

// Returns false, with a message that calls the text `origin`, if it is no schedule.
bool tirx_choices_read(const char *text, const char *origin, tirx_choices *out_choices,
                       tirx_short_text *out_problem);

// Checks the attribute `tile.schedule`, which is a string, on `op`.
bool tirx_verify_schedule(MlirOperation op, MlirAttribute schedule);

#endif
