#include "dialects/tile/choices.h"

#include "dialects/kinds.h"

#include <stdio.h>
#include <string.h>

const tirx_choice_key tirx_choice_keys[TIRX_CHOICE_COUNT] = {
    {"tile", "MxNxK", 1, 3, .ends_with_tiling = true},
    {"vector", "WxE", 2, 2, .ends_with_tiling = true},
    {"consumers", "N", 1, 1},
    {"alternate", "0|1"},
    {"stages", "N", 1, 1},
    {"copy", "sync|tma"},
    {"warp-specialize", "0|1"},
    {"cluster", "MxN", 2, 2},
    {"cta-group", "1|2"},
    {"scheduler", "grid|persistent|clc"},
    {"lazy-rescale", "0|1"},
    {"polynomial-exp", "0|1"},
    {"split-k", "N", 1, 1, .ends_with_tiling = true},
    {"tf32", "0|1", .ends_with_tiling = true},
};

enum { MAX_NUMBER_DIGITS = 6, MAX_QUOTED = 60 };

#define REFUSE(problem, ...)                                                                       \
  ((void)snprintf((problem)->text, sizeof(problem)->text, __VA_ARGS__), false)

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

static bool has_form(const tirx_choice_key *key, const char *value) {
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

static tirx_short_text key_names(void) {
  tirx_short_text names = {""};
  for (int i = 0; i < TIRX_CHOICE_COUNT; i++) {
    const char *lead = i == 0 ? "" : i + 1 < TIRX_CHOICE_COUNT ? ", " : " or ";
    size_t used = strlen(names.text);
    (void)snprintf(names.text + used, sizeof names.text - used, "%s%s", lead,
                   tirx_choice_keys[i].name);
  }
  return names;
}

static bool read_entry(const char *entry, size_t length, const char *origin, tirx_choices *choices,
                       tirx_short_text *out_problem) {
  size_t name_length = strcspn(entry, "=, ");
  int quoted = length < MAX_QUOTED ? (int)length : MAX_QUOTED, index = 0;
  while (index < TIRX_CHOICE_COUNT && !is_word(tirx_choice_keys[index].name, entry, name_length))
    index++;
  if (index == TIRX_CHOICE_COUNT)
    return REFUSE(out_problem, "unknown key in %s: '%.*s'; use %s", origin, quoted, entry,
                  key_names().text);
  const tirx_choice_key *key = &tirx_choice_keys[index];
  char *value = choices->values[index];
  if (*value)
    return REFUSE(out_problem, "%s gives '%s' twice", origin, key->name);
  if (name_length < length && length - name_length <= TIRX_CHOICE_BYTES)
    memcpy(value, entry + name_length + 1, length - name_length - 1);
  return has_form(key, value) ||
         REFUSE(out_problem, "bad entry in %s: '%.*s'; write %s=%s%s", origin, quoted, entry,
                key->name, key->form, key->most_numbers ? ", with numbers from 1 to 999999" : "");
}

bool tirx_choices_read(const char *text, const char *origin, tirx_choices *out_choices,
                       tirx_short_text *out_problem) {
  *out_choices = (tirx_choices){0};
  while (*(text += strspn(text, ", "))) {
    size_t length = strcspn(text, ", ");
    if (!read_entry(text, length, origin, out_choices, out_problem))
      return false;
    text += length;
  }
  return true;
}

static bool is_structured_op(MlirOperation op) {
  const char *name = mlirIdentifierStr(mlirOperationGetName(op)).data;
  return !strncmp(name, "linalg.", strlen("linalg.")) && !op_is_named(op, "linalg.yield") &&
         !op_is_named(op, "linalg.index");
}

bool tirx_verify_schedule(MlirOperation op, MlirAttribute schedule) {
  bool is_launch = op_is_named(op, "tile.launch");
  if (!is_launch && !is_structured_op(op))
    return tirx_emit_op_error(op, "cannot have a 'tile.schedule': put it on a linalg op or on a "
                                  "'tile.launch'");
  tirx_choices choices;
  tirx_short_text problem;
  // MLIR ends a string attribute's text with a zero byte, unless it is empty.
  MlirStringRef text = mlirStringAttrGetValue(schedule);
  if (!tirx_choices_read(text.length ? text.data : "", "'tile.schedule'", &choices, &problem))
    return tirx_emit_error(mlirOperationGetLocation(op), "%s", problem.text);
  for (int i = 0; is_launch && i < TIRX_CHOICE_COUNT; i++)
    if (*choices.values[i] && tirx_choice_keys[i].ends_with_tiling)
      return tirx_emit_op_error(op,
                                "is on tiles already: '%s' belongs in the schedule of a linalg op",
                                tirx_choice_keys[i].name);
  return true;
}
