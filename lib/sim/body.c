// Statements and operands. A call is expanded in place, so a running kernel has no stack.
#include "sim/decode.h"

enum { MAX_INSTRUCTIONS = 1 << 22, MAX_CALLS = 1 << 14, MAX_OPERANDS = 16, MAX_ITEMS = 1024 };

static void parse_block(sim_parser *parser);

static void use_label(sim_parser *parser, const sim_token *name, sim_operand *operand) {
  *operand = (sim_operand){.kind = SIM_LABEL};
  *SIM_APPEND(parser->heap, parser->label_uses, parser->label_use_count) =
      (sim_label_use){name, parser->scope, operand};
}

static _Noreturn void refuse_name(sim_parser *parser, const sim_token *name) {
  sim_parse_error(parser, name, TIRX_SIM_SYNTAX, "'%s' is not declared",
                  sim_token_text(parser, name));
}

static sim_operand parse_scalar(sim_parser *parser) {
  if (sim_accept(parser, "_"))
    return (sim_operand){.kind = SIM_SINK};
  if (parser->token->kind != SIM_WORD && !sim_token_is(parser->token, "!"))
    return sim_parse_constant(parser);
  if (sim_token_is(parser->token, "WARP_SZ"))
    return sim_parse_constant(parser);
  bool negated = sim_accept(parser, "!");
  const sim_token *name = sim_expect_kind(parser, SIM_WORD, "a predicate");
  sim_operand result;
  if (!sim_name_value(parser, name, &result))
    refuse_name(parser, name);
  if (negated && result.kind != SIM_PREDICATE)
    sim_parse_error(parser, name, TIRX_SIM_SYNTAX, "only a predicate can be negated");
  result.negated = negated;
  return result;
}

static sim_operand parse_list(sim_parser *parser, const char *separator) {
  sim_operand items[MAX_ITEMS];
  uint32_t count = 0;
  do {
    if (count == MAX_ITEMS)
      sim_parse_error(parser, parser->token, TIRX_SIM_SYNTAX, "this vector is too long");
    items[count++] = parse_scalar(parser);
  } while (sim_accept(parser, separator));
  size_t size = count * sizeof *items;
  return (sim_operand){.kind = SIM_VECTOR,
                       .count = count,
                       .items = memcpy(sim_allocate_raw(parser->heap, size), items, size)};
}

static sim_operand parse_vector(sim_parser *parser) {
  sim_expect(parser, "{");
  sim_operand result = parse_list(parser, ",");
  sim_expect(parser, "}");
  return result;
}

static sim_operand parse_sum(sim_parser *parser) {
  sim_operand result = {.kind = SIM_ADDRESS, .count = 1};
  result.items = sim_allocate(parser->heap, 2 * sizeof *result.items);
  result.items[0] = parse_scalar(parser);
  if (sim_token_is(parser->token, "+") || sim_token_is(parser->token, "-"))
    result.value = sim_parse_constant(parser).value;
  return result;
}

static sim_operand parse_operand(sim_parser *parser) {
  if (sim_token_is(parser->token, "{"))
    return parse_vector(parser);
  if (sim_accept(parser, "[")) {
    sim_operand result = parse_sum(parser);
    if (sim_accept(parser, ","))
      result.items[result.count++] = parse_vector(parser);
    sim_expect(parser, "]");
    return result;
  }
  if (parser->token->kind != SIM_WORD)
    return parse_scalar(parser);
  if (sim_token_is(parser->token + 1, "|"))
    return parse_list(parser, "|");
  return sim_token_is(parser->token + 1, "+") ? parse_sum(parser) : parse_scalar(parser);
}

static sim_instruction *append(sim_parser *parser, const sim_token *token, const char *mnemonic,
                               sim_operand guard) {
  sim_kernel *kernel = parser->kernel;
  if (kernel->code_size == MAX_INSTRUCTIONS)
    sim_parse_error(parser, token, TIRX_SIM_LIMIT, "a kernel is limited to %d instructions",
                    MAX_INSTRUCTIONS);
  sim_instruction *instruction = SIM_APPEND(parser->heap, kernel->code, kernel->code_size);
  *instruction = (sim_instruction){.guard = guard.index,
                                   .guard_flip = guard.negated ? SIM_ALL_LANES : 0,
                                   .line = token->line,
                                   .source_file = parser->source_file,
                                   .source_line = parser->source_line,
                                   .source_column = parser->source_column,
                                   .mnemonic = mnemonic};
  return instruction;
}

static void append_jump(sim_parser *parser, const sim_token *token, sim_operand guard,
                        sim_operand *label) {
  sim_instruction *instruction = append(parser, token, "bra", guard);
  instruction->operands = label;
  instruction->operand_count = 1;
  sim_decode(parser, token, instruction);
}

static sim_operand parse_call_list(sim_parser *parser) {
  sim_operand list = {.kind = SIM_VECTOR};
  if (sim_accept(parser, "(") && !sim_accept(parser, ")")) {
    list = parse_list(parser, ",");
    sim_expect(parser, ")");
  }
  return list;
}

// Makes each formal parameter another name for the caller's variable.
static void bind_formals(sim_parser *parser, const sim_token *call, sim_operand actuals) {
  uint32_t count = 0;
  if (sim_accept(parser, "(") && !sim_accept(parser, ")")) {
    do {
      if (!sim_accept(parser, ".param") || count >= actuals.count || !actuals.items ||
          !actuals.items[count].in_frame)
        sim_parse_error(parser, call, TIRX_SIM_UNSUPPORTED,
                        "a call must pass one .param variable for each .param of the function");
      sim_declare(parser, parser->scope, sim_parse_declarator(parser).name, SIM_VALUE_SYMBOL)
          ->operand = actuals.items[count++];
    } while (sim_accept(parser, ","));
    sim_expect(parser, ")");
  }
  if (count != actuals.count)
    sim_parse_error(parser, call, TIRX_SIM_SYNTAX, "this call has too many arguments");
}

static void parse_call(sim_parser *parser, const sim_token *call, sim_operand guard) {
  sim_operand results = parse_call_list(parser);
  sim_accept(parser, ",");
  const sim_token *name = sim_expect_kind(parser, SIM_WORD, "a function");
  const sim_symbol *function = sim_look_up(parser, 0, name);
  if (!function || function->kind != SIM_FUNCTION_SYMBOL)
    sim_parse_error(parser, name, TIRX_SIM_UNSUPPORTED,
                    "only direct calls of declared functions are modelled");
  sim_accept(parser, ",");
  sim_operand arguments = parse_call_list(parser);
  sim_expect(parser, ";");
  if (!function->body) {
    append(parser, call, sim_token_text(parser, name), guard)->execute = sim_call_external;
    return;
  }
  if (++parser->call_count > MAX_CALLS)
    sim_parse_error(parser, call, TIRX_SIM_LIMIT, "a module is limited to %d calls", MAX_CALLS);

  sim_operand *end = sim_allocate(parser->heap, sizeof *end), *outer_end = parser->return_label;
  end->kind = SIM_LABEL;
  guard.negated = !guard.negated;
  if (guard.index)
    append_jump(parser, call, guard, end);
  const sim_token *resume = parser->token;
  uint32_t caller = parser->scope;
  sim_open_scope(parser, 0);
  parser->token = function->signature;
  bind_formals(parser, call, results);
  ++parser->token;
  bind_formals(parser, call, arguments);
  parser->token = function->body;
  parser->return_label = end;
  parse_block(parser);
  end->value = parser->kernel->code_size;
  parser->return_label = outer_end;
  parser->scope = caller;
  parser->token = resume;
}

static bool has_opcode(const char *mnemonic, const char *opcode) {
  size_t length = strlen(opcode);
  return !strncmp(mnemonic, opcode, length) && (!mnemonic[length] || mnemonic[length] == '.');
}

static void parse_instruction(sim_parser *parser) {
  sim_operand guard = {.kind = SIM_PREDICATE};
  if (sim_accept(parser, "@") && (guard = parse_scalar(parser)).kind != SIM_PREDICATE)
    sim_parse_error(parser, parser->token - 1, TIRX_SIM_SYNTAX, "a guard must be a predicate");
  const sim_token *token = sim_expect_kind(parser, SIM_WORD, "an instruction");
  const char *mnemonic = sim_token_text(parser, token);
  for (int parts = 0; parser->token->kind == SIM_DIRECTIVE && parts < SIM_MAX_MODIFIERS; ++parts)
    mnemonic = sim_format(parser->heap, "%s%s", mnemonic, sim_token_text(parser, parser->token++));
  if (has_opcode(mnemonic, "call")) {
    parse_call(parser, token, guard);
    return;
  }
  if (has_opcode(mnemonic, "ret") && parser->return_label) {
    sim_expect(parser, ";");
    append_jump(parser, token, guard, parser->return_label);
    return;
  }
  sim_operand operands[MAX_OPERANDS];
  uint32_t count = 0;
  const sim_token *label = NULL;
  if (has_opcode(mnemonic, "bra")) {
    label = sim_expect_kind(parser, SIM_WORD, "a label");
    operands[count++] = (sim_operand){.kind = SIM_LABEL};
  } else if (!sim_token_is(parser->token, ";")) {
    do
      operands[count++] = parse_operand(parser);
    while (count < MAX_OPERANDS && sim_accept(parser, ","));
  }
  sim_expect(parser, ";");
  sim_instruction *instruction = append(parser, token, mnemonic, guard);
  size_t size = count * sizeof *operands;
  instruction->operands = memcpy(sim_allocate_raw(parser->heap, size), operands, size);
  instruction->operand_count = (uint8_t)count;
  if (label)
    use_label(parser, label, instruction->operands);
  sim_decode(parser, token, instruction);
}

static void parse_label(sim_parser *parser) {
  const sim_token *name = parser->token;
  parser->token += 2;
  if (!sim_accept(parser, ".branchtargets")) {
    sim_declare(parser, parser->scope, name, SIM_LABEL_SYMBOL)->operand =
        (sim_operand){.kind = SIM_LABEL, .value = parser->kernel->code_size};
    return;
  }
  const sim_token *first = parser->token;
  sim_operand targets = {.kind = SIM_VECTOR};
  do
    sim_expect_kind(parser, SIM_WORD, "a label");
  while (++targets.count, sim_accept(parser, ","));
  sim_expect(parser, ";");
  targets.items = sim_allocate(parser->heap, targets.count * sizeof *targets.items);
  for (size_t i = 0; i < targets.count; ++i)
    use_label(parser, first + 2 * i, &targets.items[i]);
  sim_declare(parser, parser->scope, name, SIM_TARGETS_SYMBOL)->operand = targets;
}

static void parse_location(sim_parser *parser) {
  parser->source_file = sim_parse_count(parser, UINT32_MAX);
  parser->source_line = sim_parse_count(parser, UINT32_MAX);
  parser->source_column = sim_parse_count(parser, UINT32_MAX);
  if (sim_accept(parser, ","))
    sim_skip_line(parser);
}

static void parse_block(sim_parser *parser) {
  sim_expect(parser, "{");
  sim_nest(parser);
  uint32_t outer = parser->scope;
  sim_open_scope(parser, outer);
  while (!sim_accept(parser, "}")) {
    const sim_token *token = parser->token;
    if (sim_token_is(token, "{"))
      parse_block(parser);
    else if (token->kind == SIM_WORD && sim_token_is(token + 1, ":"))
      parse_label(parser);
    else if (sim_accept(parser, ";"))
      continue;
    else if (token->kind != SIM_DIRECTIVE)
      parse_instruction(parser);
    else if (sim_accept(parser, ".loc"))
      parse_location(parser);
    else if (sim_accept(parser, ".pragma"))
      sim_skip_past(parser, ";");
    else if (!sim_parse_declaration(parser, sim_accept(parser, ".extern")))
      sim_expected(parser, "a declaration or an instruction");
  }
  parser->scope = outer;
  --parser->nesting;
}

void sim_parse_kernel_body(sim_parser *parser) {
  parser->label_use_count = 0;
  parse_block(parser);
  const sim_token *end = parser->token - 1;
  sim_decode(parser, end, append(parser, end, "exit", (sim_operand){.kind = SIM_PREDICATE}));
  for (uint32_t i = 0; i < parser->label_use_count; ++i) {
    const sim_label_use *use = &parser->label_uses[i];
    const sim_symbol *symbol = sim_look_up(parser, use->scope, use->name);
    if (!symbol || symbol->kind != SIM_LABEL_SYMBOL)
      refuse_name(parser, use->name);
    use->operand->value = symbol->operand.value;
  }
}
