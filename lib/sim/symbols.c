// Names and declarations. A register takes room only once an instruction names it.
#include "sim/parser.h"

enum {
  MAX_REGISTER_WORDS = 1 << 23,
  MAX_VARIABLE_BYTES = 1 << 28,
  MAX_LOCAL_BYTES = 1 << 19,
  MAX_ALIGNMENT = 1 << 16,
};

void sim_open_scope(sim_parser *parser, uint32_t parent) {
  parser->scope = parser->scope_count;
  *SIM_APPEND(parser->heap, parser->scope_parents, parser->scope_count) = parent;
}

static sim_symbol **bucket_of(sim_parser *parser, uint32_t scope, const char *name, size_t length) {
  uint32_t hash = 2166136261u ^ scope;
  for (size_t i = 0; i < length; ++i)
    hash = (hash ^ (uint8_t)name[i]) * 16777619u;
  return &parser->buckets[hash % parser->bucket_count];
}

static sim_symbol *find(sim_parser *parser, uint32_t scope, const char *name, size_t length,
                        bool family) {
  sim_symbol *symbol = *bucket_of(parser, scope, name, length);
  while (symbol && (symbol->scope != scope || symbol->length != length ||
                    (symbol->kind == SIM_REGISTER_FAMILY) != family ||
                    memcmp(symbol->name, name, length) != 0))
    symbol = symbol->next;
  return symbol;
}

sim_symbol *sim_declare(sim_parser *parser, uint32_t scope, const sim_token *name,
                        sim_symbol_kind kind) {
  sim_symbol *symbol = find(parser, scope, name->text, name->length, kind == SIM_REGISTER_FAMILY);
  if (symbol && kind == SIM_FUNCTION_SYMBOL && symbol->kind == kind && !symbol->body)
    return symbol;
  if (symbol)
    sim_parse_error(parser, name, TIRX_SIM_SYNTAX, "'%s' is declared twice",
                    sim_token_text(parser, name));
  sim_symbol **bucket = bucket_of(parser, scope, name->text, name->length);
  symbol = sim_allocate(parser->heap, sizeof *symbol);
  *symbol = (sim_symbol){*bucket, name->text, name->length, scope, kind};
  return *bucket = symbol;
}

sim_symbol *sim_look_up(sim_parser *parser, uint32_t scope, const sim_token *name) {
  uint32_t stem = name->length;
  uint64_t number = 0;
  for (uint64_t unit = 1; stem > 1 && unit < UINT32_MAX; unit *= 10, --stem) {
    char digit = name->text[stem - 1];
    if (digit < '0' || digit > '9')
      break;
    number += unit * (uint64_t)(digit - '0');
  }
  for (;; scope = parser->scope_parents[scope]) {
    sim_symbol *symbol = find(parser, scope, name->text, name->length, false);
    if (symbol)
      return symbol;
    sim_symbol *family = stem < name->length ? find(parser, scope, name->text, stem, true) : NULL;
    if (family && number < family->size) {
      symbol = sim_declare(parser, scope, name, SIM_VALUE_SYMBOL);
      symbol->type = family->type;
      return symbol;
    }
    if (!scope)
      return NULL;
  }
}

sim_operand sim_new_register(sim_parser *parser, sim_type type) {
  sim_kernel *kernel = parser->kernel;
  if (type == SIM_PRED)
    return (sim_operand){.kind = SIM_PREDICATE, .index = kernel->predicate_count++};
  unsigned bytes = (sim_bits(type) + 7) / 8;
  sim_operand result = {.kind = SIM_REGISTER, .bytes = bytes, .index = kernel->register_words};
  kernel->register_words += (bytes + 3) / 4 * SIM_LANES;
  if (kernel->register_words > MAX_REGISTER_WORDS)
    sim_parse_error(parser, parser->token, TIRX_SIM_LIMIT, "a kernel is limited to %d registers",
                    MAX_REGISTER_WORDS / SIM_LANES);
  return result;
}

static sim_operand new_preset(sim_parser *parser, sim_preset_kind kind, uint32_t argument) {
  sim_kernel *kernel = parser->kernel;
  if (kind == SIM_CLOCK) {
    if (kernel->clock.kind == SIM_SINK)
      kernel->clock = sim_new_register(parser, SIM_U64);
    return kernel->clock;
  }
  sim_operand target = sim_new_register(parser, SIM_U32);
  *SIM_APPEND(parser->heap, kernel->presets, kernel->preset_count) =
      (sim_preset){kind, argument, target};
  return target;
}

static sim_symbol *special_register(sim_parser *parser, const sim_token *name) {
  static const struct {
    const char *name;
    sim_preset_kind kind;
  } specials[] = {
      {"%tid", SIM_TID},
      {"%ntid", SIM_NTID},
      {"%ctaid", SIM_CTAID},
      {"%nctaid", SIM_NCTAID},
      {"%clusterid", SIM_CLUSTERID},
      {"%nclusterid", SIM_NCLUSTERID},
      {"%cluster_ctaid", SIM_CLUSTER_CTAID},
      {"%cluster_nctaid", SIM_CLUSTER_NCTAID},
      {"%cluster_ctarank", SIM_CLUSTER_CTARANK},
      {"%cluster_nctarank", SIM_CLUSTER_NCTARANK},
      {"%laneid", SIM_LANEID},
      {"%warpid", SIM_WARPID},
      {"%nwarpid", SIM_NWARPID},
      {"%smid", SIM_SMID},
      {"%nsmid", SIM_NSMID},
      {"%lanemask_eq", SIM_LANEMASK_EQ},
      {"%lanemask_lt", SIM_LANEMASK_LT},
      {"%lanemask_le", SIM_LANEMASK_LE},
      {"%lanemask_gt", SIM_LANEMASK_GT},
      {"%lanemask_ge", SIM_LANEMASK_GE},
      {"%dynamic_smem_size", SIM_DYNAMIC_SMEM_SIZE},
      {"%total_smem_size", SIM_TOTAL_SMEM_SIZE},
      {"%clock", SIM_CLOCK},
      {"%clock64", SIM_CLOCK},
      {"%globaltimer", SIM_CLOCK},
      {"%globaltimer_lo", SIM_CLOCK},
  };
  sim_token stem = *name;
  char last = name->text[name->length - 1];
  bool has_axis = name->length > 2 && name->text[name->length - 2] == '.' && strchr("xyz", last);
  stem.length -= has_axis ? 2 : 0;
  for (size_t i = 0; i < SIM_COUNT(specials); ++i) {
    if (!sim_token_is(&stem, specials[i].name) ||
        has_axis != (specials[i].kind <= SIM_CLUSTER_NCTAID))
      continue;
    sim_symbol *symbol = sim_declare(parser, parser->kernel_scope, name, SIM_VALUE_SYMBOL);
    symbol->operand = new_preset(parser, specials[i].kind, has_axis ? (uint32_t)(last - 'x') : 0);
    return symbol;
  }
  return NULL;
}

static void place_shared(sim_parser *parser, sim_symbol *symbol, const sim_token *name) {
  sim_kernel *kernel = parser->kernel;
  symbol->placed_in = kernel;
  if (symbol->external) {
    kernel->dynamic_shared_alignment = SIM_MAX(kernel->dynamic_shared_alignment, symbol->alignment);
    symbol->operand = new_preset(parser, SIM_DYNAMIC_SHARED_ADDRESS, 0);
    return;
  }
  uint64_t offset = sim_round_up(SIM_SHARED_BASE + kernel->static_shared_bytes, symbol->alignment);
  if (offset + symbol->size > SIM_SHARED_BASE + SIM_SHARED_BYTES)
    sim_parse_error(parser, name, TIRX_SIM_SYNTAX, "'%s' does not fit in shared memory",
                    sim_token_text(parser, name));
  kernel->static_shared_bytes = (uint32_t)offset + symbol->size - SIM_SHARED_BASE;
  *SIM_APPEND(parser->heap, kernel->shared_variables, kernel->shared_variable_count) =
      (sim_shared_variable){sim_token_text(parser, name), (uint32_t)offset, symbol->size};
  symbol->operand = new_preset(parser, SIM_STATIC_SHARED_ADDRESS, (uint32_t)offset);
}

bool sim_name_value(sim_parser *parser, const sim_token *name, sim_operand *out_operand) {
  sim_symbol *symbol = sim_look_up(parser, parser->scope, name);
  if (!symbol && *name->text == '%') {
    symbol = sim_look_up(parser, parser->kernel_scope, name);
    if (!symbol && !(symbol = special_register(parser, name)))
      sim_parse_error(parser, name, TIRX_SIM_SYNTAX,
                      "'%s' is neither declared nor a special register that is modelled",
                      sim_token_text(parser, name));
  }
  if (!symbol || symbol->kind == SIM_LABEL_SYMBOL)
    return false;
  if (symbol->kind == SIM_FUNCTION_SYMBOL)
    sim_parse_error(parser, name, TIRX_SIM_UNSUPPORTED, "function addresses are not modelled");
  if (symbol->kind == SIM_SHARED_SYMBOL && symbol->placed_in != parser->kernel)
    place_shared(parser, symbol, name);
  if (symbol->operand.kind == SIM_SINK)
    symbol->operand = sim_new_register(parser, symbol->type);
  *out_operand = symbol->operand;
  return true;
}

static sim_type accept_type(sim_parser *parser) {
  const sim_token *token = parser->token;
  sim_token bare = {token->text + 1, token->length - 1};
  for (sim_type type = SIM_PRED; type < SIM_TYPE_COUNT; ++type)
    if (sim_token_is(&bare, sim_types[type].name)) {
      ++parser->token;
      return type;
    }
  return SIM_NO_TYPE;
}

static void parse_extents(sim_parser *parser, sim_declarator *declarator) {
  declarator->name = sim_expect_kind(parser, SIM_WORD, "a name");
  while (sim_accept(parser, "[")) {
    uint64_t extent = sim_token_is(parser->token, "]") ? 0 : sim_parse_count(parser, UINT32_MAX);
    if (extent * declarator->size > MAX_VARIABLE_BYTES)
      sim_parse_error(parser, declarator->name, TIRX_SIM_LIMIT, "a variable is limited to %d bytes",
                      MAX_VARIABLE_BYTES);
    declarator->size *= (uint32_t)extent;
    sim_expect(parser, "]");
  }
}

static sim_declarator parse_attributes(sim_parser *parser) {
  sim_declarator result = {0};
  uint32_t width = 1;
  for (bool pointee = false; parser->token->kind == SIM_DIRECTIVE;) {
    if (sim_accept(parser, ".align")) {
      uint32_t alignment = sim_parse_count(parser, MAX_ALIGNMENT);
      if (!alignment || alignment & (alignment - 1))
        sim_parse_error(parser, parser->token - 1, TIRX_SIM_SYNTAX,
                        "an alignment must be a power of two");
      result.alignment = pointee ? result.alignment : alignment;
    } else if (sim_accept(parser, ".ptr")) {
      pointee = true;
      (void)(sim_accept(parser, ".global") || sim_accept(parser, ".shared") ||
             sim_accept(parser, ".const") || sim_accept(parser, ".local"));
    } else if (sim_accept(parser, ".v2") || sim_accept(parser, ".v4")) {
      width = (uint32_t)(parser->token[-1].text[2] - '0');
    } else if (result.type || !(result.type = accept_type(parser))) {
      sim_parse_error(parser, parser->token, TIRX_SIM_UNSUPPORTED,
                      "'%s' in a declaration is not modelled",
                      sim_token_text(parser, parser->token));
    }
  }
  if (!result.type)
    sim_expected(parser, "a type");
  result.size = (sim_bits(result.type) + 7) / 8 * width;
  result.alignment = SIM_MAX(result.alignment, result.size);
  return result;
}

sim_declarator sim_parse_declarator(sim_parser *parser) {
  sim_declarator result = parse_attributes(parser);
  parse_extents(parser, &result);
  return result;
}

static void declare_register(sim_parser *parser, const sim_declarator *declarator) {
  if (declarator->size != (sim_bits(declarator->type) + 7) / 8)
    sim_parse_error(parser, declarator->name, TIRX_SIM_UNSUPPORTED,
                    "vector and array registers are not modelled");
  bool family = sim_accept(parser, "<");
  sim_symbol *symbol = sim_declare(parser, parser->scope, declarator->name,
                                   family ? SIM_REGISTER_FAMILY : SIM_VALUE_SYMBOL);
  symbol->type = declarator->type;
  if (family) {
    symbol->size = sim_parse_count(parser, UINT32_MAX);
    sim_expect(parser, ">");
  }
}

static void declare_local(sim_parser *parser, const sim_declarator *declarator, bool in_frame) {
  uint64_t offset = sim_round_up(parser->kernel->local_bytes, declarator->alignment);
  if (offset + declarator->size > MAX_LOCAL_BYTES)
    sim_parse_error(parser, declarator->name, TIRX_SIM_LIMIT,
                    "a thread is limited to %d bytes of local memory", MAX_LOCAL_BYTES);
  parser->kernel->local_bytes = (uint32_t)offset + declarator->size;
  sim_declare(parser, parser->scope, declarator->name, SIM_VALUE_SYMBOL)->operand =
      (sim_operand){.kind = SIM_IMMEDIATE, .in_frame = in_frame, .value = offset};
}

static void parse_initializer(sim_parser *parser, sim_type type, sim_variable *variable) {
  if (sim_accept(parser, "{")) {
    sim_nest(parser);
    do
      parse_initializer(parser, type, variable);
    while (sim_accept(parser, ","));
    sim_expect(parser, "}");
    --parser->nesting;
    return;
  }
  if (parser->token->kind == SIM_WORD || sim_bits(type) > 64)
    sim_parse_error(parser, parser->token, TIRX_SIM_UNSUPPORTED,
                    "only numbers of up to 64 bits are modelled as initializers");
  sim_operand value = sim_parse_constant(parser);
  sim_retype_literal(&value, type);
  uint32_t bytes = (sim_bits(type) + 7) / 8;
  variable->data = sim_reserve(parser->heap, variable->data, variable->size + bytes);
  memcpy(variable->data + variable->size, &value.value, bytes);
  variable->size += bytes;
}

static void declare_global(sim_parser *parser, const sim_declarator *declarator, bool constant) {
  sim_variable variable = {sim_token_text(parser, declarator->name), .constant = constant};
  if (sim_accept(parser, "="))
    parse_initializer(parser, declarator->type, &variable);
  uint32_t size = declarator->size ? declarator->size : variable.size;
  if (variable.size > size)
    sim_parse_error(parser, declarator->name, TIRX_SIM_SYNTAX, "'%s' has too many initial values",
                    variable.name);
  if ((parser->variable_bytes += size) > MAX_VARIABLE_BYTES)
    sim_parse_error(parser, declarator->name, TIRX_SIM_LIMIT,
                    "a module's variables are limited to %d bytes", MAX_VARIABLE_BYTES);
  variable.data = sim_reserve(parser->heap, variable.data, size);
  memset(variable.data + variable.size, 0, size - variable.size);
  variable.size = size;
  tirx_sim_module *module = parser->module;
  variable.address = (uint64_t)SIM_CONSTANT << SIM_WINDOW_SHIFT |
                     (uint64_t)module->variable_count * 2 * MAX_VARIABLE_BYTES;
  *SIM_APPEND(parser->heap, module->variables, module->variable_count) = variable;
  sim_declare(parser, parser->scope, declarator->name, SIM_VALUE_SYMBOL)->operand =
      (sim_operand){.kind = SIM_IMMEDIATE, .value = variable.address};
}

bool sim_parse_declaration(sim_parser *parser, bool external) {
  enum { GLOBAL, CONSTANT, SHARED, REGISTER, LOCAL, PARAMETER, NONE };
  static const char *const spaces[] = {".global", ".const", ".shared", ".reg", ".local", ".param"};
  int space = GLOBAL, limit = parser->kernel ? NONE : REGISTER;
  while (space < limit && !sim_accept(parser, spaces[space]))
    ++space;
  if (space == limit)
    return false;
  sim_declarator common = parse_attributes(parser);
  do {
    sim_declarator declarator = common;
    parse_extents(parser, &declarator);
    if (space == REGISTER) {
      declare_register(parser, &declarator);
    } else if (space == SHARED) {
      sim_symbol *symbol = sim_declare(parser, parser->scope, declarator.name, SIM_SHARED_SYMBOL);
      symbol->size = declarator.size;
      symbol->alignment = declarator.alignment;
      symbol->external = external;
    } else if (space == LOCAL || space == PARAMETER) {
      declare_local(parser, &declarator, space == PARAMETER);
    } else {
      declare_global(parser, &declarator, space == CONSTANT);
    }
  } while (sim_accept(parser, ","));
  sim_expect(parser, ";");
  return true;
}
