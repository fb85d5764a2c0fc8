// Interprets an op's syntax string (see dialect.h), both to parse the op and to print it.
#include "bridge/internal.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
  END,
  TOKEN,
  OPERANDS,
  TYPES,
  ATTRIBUTE,
  REGION,
  DICTIONARY,
  KEYWORD_DICTIONARY,
  OPEN,
  CLOSE,
} element_kind;

// Operand groups are numbered from 0 and result groups from FIRST_RESULT.
enum { FIRST_RESULT = TIRX_MAX_GROUPS, GROUP_COUNT = 2 * TIRX_MAX_GROUPS };

typedef struct {
  element_kind kind;
  int index; // of a group, an attribute or a region
  bool is_anchor;
  char token[32];
} element;

static bool is_name(const char *candidate, const char *name, size_t length) {
  return candidate && strncmp(candidate, name, length) == 0 && candidate[length] == '\0';
}

static int find_group(const tirx_op_def *def, const char *name, size_t length) {
  int operand = tirx_slots_find(def->operands, name, length);
  int result = tirx_slots_find(def->results, name, length);
  return operand >= 0 || result < 0 ? operand : FIRST_RESULT + result;
}

static const tirx_value_slot *slot_of(const tirx_op_def *def, int group) {
  return group < FIRST_RESULT ? &def->operands[group] : &def->results[group - FIRST_RESULT];
}

static bool skip(const char **cursor, const char *prefix) {
  bool matches = strncmp(*cursor, prefix, strlen(prefix)) == 0;
  *cursor += matches ? strlen(prefix) : 0;
  return matches;
}

static element read_variable(const tirx_op_def *def, const char **cursor, element_kind group_kind) {
  const char *name = *cursor;
  size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789");
  *cursor += length;
  int group = find_group(def, name, length);
  if (group >= 0)
    return (element){group_kind, group};
  for (int i = 0; i < TIRX_MAX_ATTRIBUTES; i++)
    if (is_name(def->attributes[i].name, name, length))
      return (element){ATTRIBUTE, i};
  for (int i = 0; i < TIRX_MAX_REGIONS; i++)
    if (is_name(def->regions[i], name, length))
      return (element){REGION, i};
  return (element){END};
}

static element next_element(const tirx_op_def *def, const char **cursor) {
  element next = {END};
  *cursor += strspn(*cursor, " ");
  if (skip(cursor, "`")) {
    size_t length = strcspn(*cursor, "`");
    next.kind = TOKEN;
    memcpy(next.token, *cursor, length < sizeof next.token ? length : sizeof next.token - 1);
    *cursor += length;
    skip(cursor, "`");
  } else if (skip(cursor, "$")) {
    next = read_variable(def, cursor, OPERANDS);
  } else if (skip(cursor, "type($")) {
    next = read_variable(def, cursor, TYPES);
    skip(cursor, ")");
  } else if (skip(cursor, "attr-dict")) {
    next.kind = skip(cursor, "-with-keyword") ? KEYWORD_DICTIONARY : DICTIONARY;
  } else if (skip(cursor, "(")) {
    next.kind = OPEN;
  } else if (skip(cursor, ")?")) {
    next.kind = CLOSE;
  }
  next.is_anchor = skip(cursor, "^");
  return next;
}

// Moves past the optional group that `cursor` is in, and returns its anchor.
static element skip_group(const tirx_op_def *def, const char **cursor) {
  element anchor = {END};
  for (element next; (next = next_element(def, cursor)).kind != CLOSE && next.kind != END;)
    if (next.is_anchor)
      anchor = next;
  return anchor;
}

//===-- Parsing ----------------------------------------------------------------------------===//

typedef struct {
  const tirx_op_def *def;
  tirx_parser *parser;
  tirx_range operands[GROUP_COUNT]; // of the parser's operand numbers
  tirx_range types[GROUP_COUNT];    // of `written_types`
  MlirType *written_types;
  intptr_t written_type_count;
} parse_state;

static bool accept_operands(parse_state *state, int group) {
  const tirx_value_slot *slot = slot_of(state->def, group);
  tirx_range *range = &state->operands[group];
  if (!tirx_accept_operand(state->parser, &range->start))
    return false;
  range->count = 1;
  for (intptr_t number; slot->arity == TIRX_VARIADIC && tirx_accept_token(state->parser, ",");) {
    if (!tirx_accept_operand(state->parser, &number))
      tirx_parser_error(state->parser, "expected an operand for '%s'", slot->name);
    range->count++;
  }
  return true;
}

// Operands come before their types, and so say how many to read. A list of result types ends where
// the commas do.
static void parse_types(parse_state *state, int group) {
  bool is_open = group >= FIRST_RESULT && slot_of(state->def, group)->arity == TIRX_VARIADIC;
  intptr_t count = group < FIRST_RESULT ? state->operands[group].count : 1;
  state->types[group] = (tirx_range){state->written_type_count, 0};
  for (intptr_t i = 0; i < count || (is_open && tirx_accept_token(state->parser, ",")); i++) {
    if (i > 0 && !is_open)
      tirx_expect_token(state->parser, ",");
    size_t size = (size_t)(state->written_type_count + 1) * sizeof(MlirType);
    MlirType *grown = realloc(state->written_types, size);
    if (!grown) {
      tirx_parser_fail(state->parser, "out of memory");
      return;
    }
    state->written_types = grown;
    grown[state->written_type_count++] = tirx_parse_type(state->parser);
    state->types[group].count++;
  }
}

static bool accept_attribute(parse_state *state, const tirx_attribute_slot *slot) {
  tirx_parser *parser = state->parser;
  MlirAttribute value = {NULL};
  if (slot->kind && slot->kind->keywords) {
    for (const char *const *word = slot->kind->keywords; *word && !value.ptr; word++)
      if (tirx_accept_token(parser, *word))
        value =
            mlirStringAttrGet(tirx_parser_context(parser), mlirStringRefCreateFromCString(*word));
  } else if (slot->kind && slot->kind->parse) {
    value = slot->kind->parse(parser);
  } else {
    value = tirx_parse_attribute(parser);
  }
  if (value.ptr)
    tirx_parser_add_attribute(parser, slot->name, value);
  return value.ptr != NULL;
}

// Returns whether the element was there. If it was not, that is an error unless `may_be_absent`.
static bool parse_element(parse_state *state, const element *current, bool may_be_absent) {
  tirx_parser *parser = state->parser;
  switch (current->kind) {
  case TOKEN:
    if (current->token[0] == ' ')
      return true;
    if (may_be_absent)
      return tirx_accept_token(parser, current->token);
    tirx_expect_token(parser, current->token);
    return true;
  case OPERANDS: {
    const tirx_value_slot *slot = slot_of(state->def, current->index);
    bool found = accept_operands(state, current->index);
    if (!found && !may_be_absent && slot->arity != TIRX_VARIADIC)
      tirx_parser_error(parser, "expected an operand for '%s'", slot->name);
    return found;
  }
  case ATTRIBUTE: {
    const tirx_attribute_slot *slot = &state->def->attributes[current->index];
    bool found = accept_attribute(state, slot);
    if (!found && !may_be_absent && slot->kind)
      tirx_parser_error(parser, "expected '%s' to be %s", slot->name,
                        tirx_attribute_kind_text(slot->kind).text);
    return found;
  }
  case TYPES:
    parse_types(state, current->index);
    return true;
  case REGION:
    tirx_parse_region(parser);
    return true;
  case DICTIONARY:
  case KEYWORD_DICTIONARY:
    tirx_parse_attribute_dictionary(parser, current->kind == KEYWORD_DICTIONARY);
    return true;
  default:
    return true;
  }
}

static int source_group(const tirx_op_def *def, const tirx_value_slot *slot) {
  return slot->type_of ? find_group(def, slot->type_of, strlen(slot->type_of)) : -1;
}

static intptr_t parsed_count(const parse_state *state, int group) {
  const tirx_value_slot *slot = slot_of(state->def, group);
  if (group < FIRST_RESULT)
    return state->operands[group].count;
  if (slot->arity == TIRX_ONE)
    return 1;
  return slot->type_of ? parsed_count(state, source_group(state->def, slot))
                       : state->types[group].count;
}

// The type of one value: as written, or as the row derives it. Null after an error.
static MlirType parsed_type(const parse_state *state, int group, intptr_t position) {
  const tirx_value_slot *slot = slot_of(state->def, group);
  if (position < state->types[group].count)
    return state->written_types[state->types[group].start + position];
  if (slot->kind && slot->kind->build)
    return slot->kind->build(tirx_parser_context(state->parser));
  MlirType type = {NULL};
  int source = source_group(state->def, slot);
  if (source >= 0) {
    const tirx_value_slot *origin = slot_of(state->def, source);
    type = parsed_type(state, source, origin->arity == TIRX_ONE ? 0 : position);
    if (type.ptr && origin->kind && !origin->kind->accepts(type))
      tirx_parser_error(state->parser, "'%s' must be %s, not %s", origin->name,
                        origin->kind->summary, tirx_type_text(type).text);
    else if (type.ptr && slot->derive)
      type = slot->derive(type);
  }
  if (!type.ptr)
    tirx_parser_error(state->parser, "the type of '%s' does not follow from those given",
                      slot->name);
  return type;
}

static void resolve_groups(const parse_state *state) {
  tirx_parser *parser = state->parser;
  int32_t sizes[TIRX_MAX_GROUPS];
  intptr_t size_count = 0;
  for (int group = 0; group < GROUP_COUNT; group++) {
    if (!slot_of(state->def, group)->name)
      continue;
    intptr_t count = parsed_count(state, group);
    if (group < FIRST_RESULT)
      sizes[size_count++] = (int32_t)count;
    for (intptr_t i = 0; i < count && tirx_parser_ok(parser); i++) {
      MlirType type = parsed_type(state, group, i);
      if (group < FIRST_RESULT)
        tirx_parser_add_operand(parser, state->operands[group].start + i, type);
      else
        tirx_parser_add_result(parser, type);
    }
  }
  if (tirx_op_def_has_segments(state->def))
    tirx_parser_add_attribute(parser, TIRX_SEGMENT_SIZES,
                              mlirDenseI32ArrayGet(tirx_parser_context(parser), size_count, sizes));
}

void tirx_op_parse_syntax(const tirx_op_def *def, tirx_parser *parser) {
  parse_state state = {def, parser};
  const char *cursor = def->syntax;
  for (element next; tirx_parser_ok(parser) && (next = next_element(def, &cursor)).kind != END;) {
    bool opens_group = next.kind == OPEN;
    if (opens_group)
      next = next_element(def, &cursor);
    if (!parse_element(&state, &next, opens_group) && opens_group)
      skip_group(def, &cursor);
  }
  resolve_groups(&state);
  free(state.written_types);
}

//===-- Printing ---------------------------------------------------------------------------===//

typedef struct {
  const tirx_op_def *def;
  tirx_printer *printer;
  MlirOperation op;
  enum { AFTER_WORD, AFTER_OPENING, AFTER_PUNCTUATION } position;
} print_state;

static tirx_range range_of(const print_state *state, int group) {
  return group < FIRST_RESULT ? tirx_op_operand_range(state->def, state->op, group)
                              : tirx_op_result_range(state->def, state->op, group - FIRST_RESULT);
}

static MlirAttribute attribute_at(const print_state *state, int index) {
  MlirStringRef name = mlirStringRefCreateFromCString(state->def->attributes[index].name);
  return mlirOperationGetDiscardableAttributeByName(state->op, name);
}

static void start_word(print_state *state) {
  if (state->position != AFTER_OPENING)
    tirx_print_text(state->printer, " ");
  state->position = AFTER_WORD;
}

// A bracket clings to the word before it, as in `%buffer[%i]`; a comma clings to anything.
static void print_token(print_state *state, const char *token) {
  bool opens = strchr("([<", token[0]), closes = strchr(")]>,", token[0]);
  if (token[0] == ' ') {
    state->position = AFTER_PUNCTUATION;
    return;
  }
  if (!closes && !(opens && state->position == AFTER_WORD))
    start_word(state);
  tirx_print_text(state->printer, token);
  state->position = opens ? AFTER_OPENING : AFTER_WORD;
  if (strchr(",:=-+*", token[0]))
    state->position = AFTER_PUNCTUATION;
}

static MlirValue value_at(const print_state *state, int group, intptr_t position) {
  return group < FIRST_RESULT ? mlirOperationGetOperand(state->op, position)
                              : mlirOperationGetResult(state->op, position);
}

static void print_group(print_state *state, int group, bool as_types) {
  tirx_range range = range_of(state, group);
  for (intptr_t i = range.start; i < range.start + range.count; i++) {
    MlirValue value = value_at(state, group, i);
    if (i > range.start)
      print_token(state, ",");
    start_word(state);
    if (as_types)
      tirx_print_type(state->printer, mlirValueGetType(value));
    else
      tirx_print_value(state->printer, value);
  }
}

static void print_attribute(print_state *state, int index) {
  const tirx_attribute_kind *kind = state->def->attributes[index].kind;
  MlirAttribute value = attribute_at(state, index);
  if (kind && kind->parse && !kind->print)
    return; // the keyword before it says all
  start_word(state);
  if (kind && kind->keywords) {
    MlirStringRef word = mlirStringAttrGetValue(value);
    tirx_print_format(state->printer, "%.*s", (int)word.length, word.data);
  } else if (kind && kind->print) {
    kind->print(state->printer, value);
  } else {
    tirx_print_attribute(state->printer, value);
  }
}

static bool is_present(const print_state *state, element anchor) {
  if (anchor.kind == ATTRIBUTE)
    return !mlirAttributeIsNull(attribute_at(state, anchor.index));
  const tirx_type_kind *kind = slot_of(state->def, anchor.index)->kind;
  tirx_range range = range_of(state, anchor.index);
  if (anchor.kind != TYPES || !kind || !kind->build)
    return range.count > 0;
  MlirType usual = kind->build(mlirOperationGetContext(state->op));
  for (intptr_t i = range.start; i < range.start + range.count; i++)
    if (!mlirTypeEqual(mlirValueGetType(value_at(state, anchor.index, i)), usual))
      return true;
  return false;
}

// Moves to the next element that is printed for this op.
static element next_printed(const print_state *state, const char **cursor) {
  element next = next_element(state->def, cursor);
  for (; next.kind == OPEN; next = next_element(state->def, cursor)) {
    const char *after = *cursor;
    if (!is_present(state, skip_group(state->def, &after)))
      *cursor = after;
  }
  return next;
}

static void print_dictionary(print_state *state, bool with_keyword) {
  const char *elided[TIRX_MAX_ATTRIBUTES + 1] = {TIRX_SEGMENT_SIZES};
  intptr_t count = 1;
  const char *cursor = state->def->syntax;
  for (element next; (next = next_printed(state, &cursor)).kind != END;)
    if (next.kind == ATTRIBUTE)
      elided[count++] = state->def->attributes[next.index].name;
  tirx_print_attribute_dictionary(state->printer, state->op, with_keyword, count, elided);
}

void tirx_op_print_syntax(const tirx_op_def *def, tirx_printer *printer, MlirOperation op) {
  print_state state = {def, printer, op, AFTER_WORD};
  const char *cursor = def->syntax;
  for (element next; (next = next_printed(&state, &cursor)).kind != END;) {
    if (next.kind == TOKEN) {
      print_token(&state, next.token);
    } else if (next.kind == OPERANDS || next.kind == TYPES) {
      print_group(&state, next.index, next.kind == TYPES);
    } else if (next.kind == ATTRIBUTE) {
      print_attribute(&state, next.index);
    } else if (next.kind == REGION) {
      start_word(&state);
      tirx_print_region(printer, mlirOperationGetRegion(op, next.index));
    } else if (next.kind != CLOSE) {
      print_dictionary(&state, next.kind == KEYWORD_DICTIONARY);
    }
  }
}
