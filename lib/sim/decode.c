#include "sim/decode.h"

void sim_refuse(sim_decoder *decoder, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = sim_format_list(decoder->parser->heap, format, arguments);
  va_end(arguments);
  sim_parse_error(decoder->parser, decoder->token, TIRX_SIM_SYNTAX, "'%s' %s",
                  decoder->instruction->mnemonic, text);
}

void sim_unsupported(sim_decoder *decoder, const char *what) {
  sim_parse_error(decoder->parser, decoder->token, TIRX_SIM_UNSUPPORTED,
                  "the simulator does not model %s in '%s'", what, decoder->instruction->mnemonic);
}

static _Noreturn void refuse_modifier(sim_decoder *decoder, const sim_token *modifier) {
  sim_unsupported(
      decoder, sim_format(decoder->parser->heap, "'.%.*s'", (int)modifier->length, modifier->text));
}

void sim_need_no_modifiers(sim_decoder *decoder) {
  if (decoder->modifier_count)
    refuse_modifier(decoder, decoder->modifiers);
}

static int position_in(const sim_token *word, const char *choices) {
  for (int position = 0;; ++position) {
    uint32_t length = 0;
    while (choices[length] && choices[length] != '|')
      ++length;
    if (length == word->length && length && !memcmp(choices, word->text, length))
      return position;
    if (!choices[length])
      return -1;
    choices += length + 1;
  }
}

static void remove_modifier(sim_decoder *decoder, uint32_t index) {
  memmove(&decoder->modifiers[index], &decoder->modifiers[index + 1],
          (--decoder->modifier_count - index) * sizeof *decoder->modifiers);
}

int sim_opcode_among(const sim_decoder *decoder, const char *choices) {
  return position_in(&decoder->opcode, choices);
}

int sim_take_choice(sim_decoder *decoder, const char *choices) {
  for (uint32_t i = 0; i < decoder->modifier_count; ++i) {
    int position = position_in(&decoder->modifiers[i], choices);
    if (position >= 0) {
      remove_modifier(decoder, i);
      return position;
    }
  }
  return -1;
}

int sim_need_choice(sim_decoder *decoder, const char *choices) {
  int position = sim_take_choice(decoder, choices);
  if (position < 0)
    sim_unsupported(decoder, sim_format(decoder->parser->heap, "a form without %s%s",
                                        strchr(choices, '|') ? "one of " : ".", choices));
  return position;
}

bool sim_take(sim_decoder *decoder, const char *choices) {
  return sim_take_choice(decoder, choices) >= 0;
}

bool sim_take_flag(sim_decoder *decoder, const char *choices, uint32_t flag) {
  bool taken = sim_take(decoder, choices);
  decoder->instruction->flags |= taken ? flag : 0;
  return taken;
}

static sim_type first_type(const sim_decoder *decoder, uint32_t *out_index) {
  for (*out_index = 0; *out_index < decoder->modifier_count; ++*out_index)
    for (sim_type type = SIM_PRED; type < SIM_TYPE_COUNT; ++type)
      if (*decoder->modifiers[*out_index].text == *sim_types[type].name &&
          sim_token_is(&decoder->modifiers[*out_index], sim_types[type].name))
        return type;
  return SIM_NO_TYPE;
}

sim_type sim_peek_type(const sim_decoder *decoder) {
  uint32_t index;
  return first_type(decoder, &index);
}

sim_type sim_need_type(sim_decoder *decoder, const char *allowed) {
  uint32_t index;
  sim_type type = first_type(decoder, &index);
  if (!type)
    sim_need_choice(decoder, allowed);
  if (position_in(&decoder->modifiers[index], allowed) < 0)
    refuse_modifier(decoder, &decoder->modifiers[index]);
  remove_modifier(decoder, index);
  return type;
}

sim_space sim_take_space(sim_decoder *decoder) {
  static const sim_space spaces[] = {SIM_GENERIC,        SIM_GLOBAL,   SIM_SHARED,   SIM_SHARED,
                                     SIM_CLUSTER_SHARED, SIM_LOCAL,    SIM_CONSTANT, SIM_PARAMETER,
                                     SIM_PARAMETER,      SIM_PARAMETER};
  return spaces[1 + sim_take_choice(decoder, "global|shared|shared::cta|shared::cluster|local|"
                                             "const|param|param::entry|param::func")];
}

void sim_take_scope(sim_decoder *decoder, sim_scope fallback) {
  int scope = sim_take_choice(decoder, "cta|cluster|gpu|sys|gl");
  decoder->instruction->scope = scope < 0 ? fallback : (sim_scope)SIM_MIN(scope, SIM_GPU_SCOPE);
}

void sim_take_cache_hints(sim_decoder *decoder) {
  while (sim_take(decoder, "ca|cg|cs|lu|cv|wb|wt|L2::cache_hint|L2::64B|L2::128B|L2::256B|"
                           "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|"
                           "L1::no_allocate|L2::evict_normal|L2::evict_unchanged|L2::evict_first|"
                           "L2::evict_last"))
    continue;
}

void sim_need_shape(sim_decoder *decoder, uint32_t out_shape[3]) {
  for (uint32_t i = 0; i < decoder->modifier_count; ++i) {
    const char *at = decoder->modifiers[i].text, *end = at + decoder->modifiers[i].length;
    int axis = 0;
    for (; axis < 3 && at < end && *at == "mnk"[axis]; ++axis)
      for (out_shape[axis] = 0, ++at; at < end && *at >= '0' && *at <= '9'; ++at)
        out_shape[axis] = SIM_MIN(out_shape[axis] * 10 + (uint32_t)(*at - '0'), 9999);
    if (axis == 3 && at == end) {
      remove_modifier(decoder, i);
      return;
    }
  }
  sim_refuse(decoder, "needs a shape");
}

void sim_need_architecture(sim_decoder *decoder, uint32_t lowest, uint32_t highest) {
  const tirx_sim_module *module = decoder->parser->module;
  if (module->architecture < lowest || module->architecture > highest)
    sim_refuse(decoder, "does not exist on %s", module->target);
}

static bool is_value(const sim_operand *operand) {
  return operand->kind == SIM_REGISTER || operand->kind == SIM_PREDICATE ||
         operand->kind == SIM_IMMEDIATE;
}

static bool match_scalar(sim_decoder *decoder, sim_operand *operand, bool written) {
  const sim_instruction *instruction = decoder->instruction;
  operand->written = written;
  if (written)
    return operand->kind == SIM_SINK || (is_value(operand) && operand->kind != SIM_IMMEDIATE);
  sim_retype_literal(operand,
                     instruction->source_type ? instruction->source_type : instruction->type);
  return is_value(operand);
}

static bool match_vector(sim_decoder *decoder, sim_operand *operand, bool written) {
  if (operand->kind != SIM_VECTOR) {
    sim_operand *item = sim_allocate_raw(decoder->parser->heap, sizeof *item);
    *item = *operand;
    *operand = (sim_operand){.kind = SIM_VECTOR, .count = 1, .items = item};
  }
  for (uint32_t i = 0; i < operand->count; ++i)
    if (!match_scalar(decoder, &operand->items[i], written))
      return false;
  return true;
}

// Returns what the operand should have been, or NULL if it is that.
static const char *match(sim_decoder *decoder, sim_operand *operand, char letter) {
  bool addressed = operand->kind == SIM_ADDRESS && is_value(operand->items);
  switch (letter) {
  case 'd':
  case 's':
    if (operand->kind == SIM_VECTOR && operand->count == 1)
      *operand = operand->items[0];
    if (match_scalar(decoder, operand, letter == 'd'))
      return NULL;
    return letter == 'd' ? "a register" : "a register or a constant";
  case 'D':
  case 'S':
    return match_vector(decoder, operand, letter == 'D') ? NULL : "a vector of registers";
  case 'a':
    return addressed && operand->count == 1 ? NULL : "an address";
  case 't':
    return addressed && operand->count == 2 && match_vector(decoder, operand->items + 1, false)
               ? NULL
               : "a tensor map with coordinates";
  case 'i':
    return operand->kind == SIM_IMMEDIATE ? NULL : "a constant";
  case 'l':
    return operand->kind == SIM_LABEL ? NULL : "a label";
  default:
    for (uint32_t i = 0; operand->kind == SIM_VECTOR && operand->items[i].kind == SIM_LABEL;)
      if (++i == operand->count)
        return NULL;
    return "a .branchtargets table";
  }
}

void sim_need_operands(sim_decoder *decoder, const char *signature) {
  sim_instruction *instruction = decoder->instruction;
  bool optional = false;
  for (unsigned i = 0;; ++i, ++signature) {
    if (*signature == '?') {
      optional = true;
      ++signature;
    }
    if (i == instruction->operand_count && (optional || !*signature))
      return;
    if (i == instruction->operand_count || !*signature)
      sim_refuse(decoder, "has too %s operands", *signature ? "few" : "many");
    const char *wanted = match(decoder, &instruction->operands[i], *signature);
    if (wanted)
      sim_refuse(decoder, "needs %s as operand %u", wanted, i + 1);
  }
}

void sim_need_items(sim_decoder *decoder, unsigned operand, uint32_t count) {
  uint32_t found = decoder->instruction->operands[operand].count;
  if (found != count)
    sim_refuse(decoder, "needs %u element%s in operand %u, not %u", count, count == 1 ? "" : "s",
               operand + 1, found);
}

void sim_need_width(sim_decoder *decoder, const sim_operand *operand, unsigned bits) {
  for (uint32_t i = 0; operand->kind == SIM_VECTOR && i < operand->count; ++i)
    sim_need_width(decoder, &operand->items[i], bits);
  if ((operand->kind == SIM_REGISTER && operand->bytes * 8u < bits) ||
      (operand->kind == SIM_PREDICATE && bits > 1) || (operand->kind == SIM_IMMEDIATE && bits > 64))
    sim_refuse(decoder, "needs a register of %u bits", bits);
}

static void split_mnemonic(sim_decoder *decoder) {
  const char *at = decoder->instruction->mnemonic;
  decoder->opcode = (sim_token){at, (uint32_t)strcspn(at, ".")};
  for (at += decoder->opcode.length; *at++;) {
    if (decoder->modifier_count == SIM_MAX_MODIFIERS)
      sim_refuse(decoder, "has too many modifiers");
    sim_token modifier = {at, (uint32_t)strcspn(at, ".")};
    decoder->modifiers[decoder->modifier_count++] = modifier;
    at += modifier.length;
  }
}

void sim_decode(sim_parser *parser, const sim_token *token, sim_instruction *instruction) {
  static sim_family *const families[] = {
      sim_decode_move,          sim_decode_integer,       sim_decode_float,
      sim_decode_load_store,    sim_decode_convert,       sim_decode_compare,
      sim_decode_control,       sim_decode_collective,    sim_decode_atomic,
      sim_decode_barrier,       sim_decode_mbarrier,      sim_decode_fence,
      sim_decode_bulk,          sim_decode_copy,          sim_decode_tensor_map,
      sim_decode_warp_matrix,   sim_decode_wgmma,         sim_decode_tcgen05_mma,
      sim_decode_tensor_memory, sim_decode_launch_control};
  sim_decoder decoder = {parser, token, instruction};
  split_mnemonic(&decoder);
  for (size_t i = 0; i < SIM_COUNT(families) && !instruction->execute; ++i)
    instruction->execute = families[i](&decoder);
  if (!instruction->execute)
    sim_parse_error(parser, token, TIRX_SIM_UNSUPPORTED,
                    "the simulator does not model the instruction '%s'", instruction->mnemonic);
  sim_need_no_modifiers(&decoder);
}
