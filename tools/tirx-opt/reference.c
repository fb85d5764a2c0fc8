#include "reference.h"

#include "dialects/dialects.h"

#include <string.h>

// Appends each of the strings in turn.
#define ADD(page, ...) add_all(page, (const char *const[]){__VA_ARGS__, NULL})

static void add_all(tirx_bytes *page, const char *const *pieces) {
  for (; *pieces; pieces++)
    tirx_bytes_append_text(page, *pieces);
}

static void add_cell(tirx_bytes *page, const char *text) {
  for (ADD(page, " "); *text; text++) {
    if (*text == '|')
      ADD(page, "\\");
    tirx_bytes_append(page, text, 1);
  }
  ADD(page, " |");
}

static void add_entry(tirx_bytes *page, const char *sigil, const char *name, const char *summary,
                      const char *description, const char *example) {
  size_t length = strlen(summary);
  ADD(page, "\n### `", sigil, name, "`\n\n", summary,
      length && summary[length - 1] == '.' ? "\n" : ".\n");
  if (description)
    ADD(page, "\n", description, "\n");
  if (example)
    ADD(page, "\n```mlir\n", example, "\n```\n");
}

static void add_row(tirx_bytes *page, const char *role, const char *name, tirx_arity arity,
                    const char *kind) {
  static const char *const counts[] = {
      [TIRX_ONE] = "", [TIRX_OPTIONAL] = ", optional", [TIRX_VARIADIC] = ", any number"};
  // A kind's summary may explain its term in parentheses, which the dialect's introduction does
  // too.
  tirx_short_text term;
  const char *aside = strstr(kind, " (");
  (void)snprintf(term.text, sizeof term.text, "%.*s",
                 (int)(aside ? (size_t)(aside - kind) : strlen(kind)), kind);
  ADD(page, "| `", name, "` | ", role, counts[arity], " |");
  add_cell(page, term.text);
  ADD(page, "\n");
}

static void add_values(tirx_bytes *page, const char *role, const tirx_value_slot *slots) {
  for (int i = 0; i < TIRX_MAX_GROUPS && slots[i].name; i++)
    add_row(page, role, slots[i].name, slots[i].arity,
            slots[i].kind ? slots[i].kind->summary : "any type");
}

static void add_op(tirx_bytes *page, const tirx_op_def *op) {
  add_entry(page, "", op->name, op->summary, op->description, op->example);
  ADD(page, "\nSyntax: `` ", op->syntax, " ``\n\n| Name | Role | Kind |\n|---|---|---|\n");
  add_values(page, "operand", op->operands);
  add_values(page, "result", op->results);
  for (int i = 0; i < TIRX_MAX_ATTRIBUTES && op->attributes[i].name; i++) {
    const tirx_attribute_slot *slot = &op->attributes[i];
    add_row(page, "attribute", slot->name, slot->arity,
            slot->kind ? tirx_attribute_kind_text(slot->kind).text : "any attribute");
  }
}

static void add_payloads(tirx_bytes *page, const char *sigil, const tirx_payload_def *const *defs) {
  for (; defs && *defs; defs++)
    add_entry(page, sigil, (*defs)->name, (*defs)->summary, (*defs)->description, (*defs)->example);
}

static void add_dialect(tirx_bytes *page, const tirx_dialect_def *dialect) {
  ADD(page, "\n## The ", dialect->name, " dialect\n\n", dialect->description, "\n");
  add_payloads(page, "#", dialect->attributes);
  add_payloads(page, "!", dialect->types);
  for (const tirx_op_def *const *table = dialect->op_tables; table && *table; table++)
    for (const tirx_op_def *op = *table; op->name; op++)
      add_op(page, op);
}

static void add_pass(tirx_bytes *page, const tirx_pass_def *pass, tirx_emit_stage stage) {
  static const char *const kinds[] = {[TIRX_OPTION_BOOL] = "true or false",
                                      [TIRX_OPTION_INTEGER] = "integer",
                                      [TIRX_OPTION_STRING] = "string"};
  add_entry(page, "--", pass->name, pass->summary, pass->description, NULL);
  ADD(page, "\nPart of `--emit=", tirx_emit_stage_names[stage],
      "`.\n\n| Option | Kind | Meaning |\n|---|---|---|\n");
  for (int i = 0; i < TIRX_MAX_OPTIONS && pass->options[i].name; i++) {
    ADD(page, "| `", pass->options[i].name, "` | ", kinds[pass->options[i].kind], " |");
    add_cell(page, pass->options[i].description);
    ADD(page, "\n");
  }
}

void write_reference(const tirx_request *request, tirx_bytes *page) {
  ADD(page,
      "# Reference of ops and passes\n\n"
      "Generated from the tables in the source by "
      "`tirx-opt --print-reference -o docs/reference.md`.\n\n"
      "In a syntax, `$name` stands for operands, an attribute or a region, `type($name)` for "
      "types, and `( )?` for an optional part, whose presence the element marked `^` decides. "
      "`attr-dict` is a dictionary of further attributes.\n");
  for (const tirx_dialect_def *const *dialect = tirx_dialects; *dialect; dialect++)
    add_dialect(page, *dialect);
  ADD(page, "\n## Passes\n\nIn the order in which `--emit` runs them. Each leaves alone what is "
            "already past it. Give options as `--tirx-pipeline=\"arch=sm_90a stages=3\"`.\n");
  for (int i = 0; i < TIRX_PASS_COUNT; i++)
    add_pass(page, &request->passes[i], request->pass_stages[i]);
}
