// Reading tokens: expectations, errors and constant expressions.
#include "sim/parser.h"

#include <math.h>

void sim_parse_error(sim_parser *parser, const sim_token *token, tirx_sim_kind kind,
                     const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = sim_format_list(parser->heap, format, arguments);
  va_end(arguments);
  sim_fail(parser->heap, kind, "%s:%u:%u: %s", parser->module->name, token->line, token->column,
           text);
}

char *sim_token_text(sim_parser *parser, const sim_token *token) {
  return memcpy(sim_allocate(parser->heap, token->length + 1), token->text, token->length);
}

void sim_expected(sim_parser *parser, const char *what) {
  const sim_token *token = parser->token;
  if (token->kind == SIM_END)
    sim_parse_error(parser, token, TIRX_SIM_SYNTAX, "expected %s, but the text ends", what);
  sim_parse_error(parser, token, TIRX_SIM_SYNTAX, "expected %s, found '%.60s'", what,
                  sim_token_text(parser, token));
}

bool sim_accept(sim_parser *parser, const char *text) {
  if (!sim_token_is(parser->token, text))
    return false;
  ++parser->token;
  return true;
}

void sim_expect(sim_parser *parser, const char *text) {
  if (!sim_accept(parser, text))
    sim_expected(parser, sim_format(parser->heap, "'%s'", text));
}

const sim_token *sim_expect_kind(sim_parser *parser, sim_token_kind kind, const char *what) {
  if (parser->token->kind != kind)
    sim_expected(parser, what);
  return parser->token++;
}

void sim_skip_past(sim_parser *parser, const char *text) {
  while (parser->token->kind != SIM_END && !sim_token_is(parser->token, text))
    ++parser->token;
  sim_expect(parser, text);
}

void sim_skip_line(sim_parser *parser) {
  uint32_t line = parser->token[-1].line;
  while (parser->token->kind != SIM_END && parser->token->line == line)
    ++parser->token;
}

void sim_nest(sim_parser *parser) {
  if (++parser->nesting > SIM_MAX_NESTING)
    sim_parse_error(parser, parser->token, TIRX_SIM_LIMIT,
                    "blocks, calls and parentheses nest at most %d deep", SIM_MAX_NESTING);
}

static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *out_value) {
  *out_value = 0;
  if (at == end)
    return false;
  for (; at < end; ++at) {
    unsigned digit = *at <= '9' ? (unsigned)(*at - '0') : (unsigned)((*at | 32) - 'a' + 10);
    if (digit >= base || __builtin_mul_overflow(*out_value, base, out_value) ||
        __builtin_add_overflow(*out_value, digit, out_value))
      return false;
  }
  return true;
}

// Not strtod, which follows the locale of whatever program the library is in.
static bool read_decimal_float(const char *at, const char *end, uint64_t *out_bits) {
  long double digits = 0;
  int64_t exponent = 0;
  for (bool fraction = false; at < end && (*at | 32) != 'e'; ++at) {
    if (*at == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (*at < '0' || *at > '9')
      return false;
    digits = digits * 10 + (*at - '0');
    exponent -= fraction;
  }
  if (at < end) {
    ++at;
    bool negative = at < end && *at == '-';
    uint64_t written;
    if (!read_digits(at + (at < end && (negative || *at == '+')), end, 10, &written))
      return false;
    exponent += (negative ? -1 : 1) * (int64_t)SIM_MIN(written, 4000);
  }
  long double scale = powl(10, fabsl((long double)exponent));
  *out_bits =
      sim_float_bits(SIM_F64, exponent < 0 ? digits / scale : digits * scale, SIM_NEAREST, false);
  return true;
}

static sim_operand parse_number(sim_parser *parser) {
  const sim_token *token = sim_expect_kind(parser, SIM_NUMBER, "a number");
  const char *at = token->text, *end = at + token->length;
  char prefix = token->length > 2 && *at == '0' ? (char)(at[1] | 32) : '\0';
  sim_operand result = {.kind = SIM_IMMEDIATE};
  bool valid;
  if (prefix == 'f' || prefix == 'd') {
    result.literal = prefix == 'f' ? SIM_F32 : SIM_F64;
    valid = token->length == 2 + sim_bits(result.literal) / 4 &&
            read_digits(at + 2, end, 16, &result.value);
  } else {
    const char *last = end - (end[-1] == 'U');
    if (prefix == 'x' || prefix == 'b') {
      valid = read_digits(at + 2, last, prefix == 'x' ? 16 : 2, &result.value);
    } else if (memchr(at, '.', token->length) || memchr(at, 'e', token->length) ||
               memchr(at, 'E', token->length)) {
      result.literal = SIM_F64;
      valid = read_decimal_float(at, end, &result.value);
    } else {
      valid = read_digits(at, last, *at == '0' ? 8 : 10, &result.value);
    }
    result.is_unsigned = last != end || result.value > INT64_MAX;
  }
  if (!valid)
    sim_parse_error(parser, token, TIRX_SIM_SYNTAX, "'%.60s' is not a number of at most 64 bits",
                    sim_token_text(parser, token));
  return result;
}

static sim_operand parse_unary(sim_parser *parser) {
  sim_nest(parser);
  sim_operand result;
  if (sim_accept(parser, "(")) {
    result = sim_parse_constant(parser);
    sim_expect(parser, ")");
  } else if (sim_accept(parser, "-")) {
    result = parse_unary(parser);
    result.value = result.literal ? result.value ^ UINT64_C(1) << (sim_bits(result.literal) - 1)
                                  : -result.value;
  } else if (sim_accept(parser, "~")) {
    result = parse_unary(parser);
    result.value = ~result.value;
    result.is_unsigned = true;
  } else if (sim_accept(parser, "+")) {
    result = parse_unary(parser);
  } else if (sim_accept(parser, "WARP_SZ")) {
    result = (sim_operand){.kind = SIM_IMMEDIATE, .value = SIM_LANES};
  } else {
    result = parse_number(parser);
  }
  --parser->nesting;
  return result;
}

static int precedence(const sim_token *token) {
  static const struct {
    const char *mark;
    int level;
  } operators[] = {{"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4},
                   {"+", 5}, {"-", 5}, {"*", 6}, {"/", 6}};
  for (size_t i = 0; token->kind == SIM_MARK && i < SIM_COUNT(operators); ++i)
    if (sim_token_is(token, operators[i].mark))
      return operators[i].level;
  return 0;
}

static uint64_t apply(char mark, uint64_t a, uint64_t b, bool is_unsigned) {
  switch (mark) {
  case '|':
    return a | b;
  case '^':
    return a ^ b;
  case '&':
    return a & b;
  case '<':
    return a << (b & 63);
  case '>':
    return is_unsigned ? a >> (b & 63) : (uint64_t)((int64_t)a >> (b & 63));
  case '+':
    return a + b;
  case '-':
    return a - b;
  case '*':
    return a * b;
  default:
    return is_unsigned ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
  }
}

static sim_operand parse_binary(sim_parser *parser, int lowest) {
  sim_operand left = parse_unary(parser);
  for (int level; (level = precedence(parser->token)) >= lowest;) {
    const sim_token *mark = parser->token++;
    sim_operand right = parse_binary(parser, level + 1);
    if (left.literal || right.literal)
      sim_parse_error(parser, mark, TIRX_SIM_UNSUPPORTED,
                      "arithmetic on floating-point constants is not modelled");
    if (*mark->text == '/' && !right.value)
      sim_parse_error(parser, mark, TIRX_SIM_SYNTAX, "division by zero");
    left.is_unsigned |= right.is_unsigned && !strchr("<>", *mark->text);
    left.value = apply(*mark->text, left.value, right.value, left.is_unsigned);
  }
  return left;
}

sim_operand sim_parse_constant(sim_parser *parser) { return parse_binary(parser, 1); }

uint32_t sim_parse_count(sim_parser *parser, uint32_t limit) {
  const sim_token *token = parser->token;
  sim_operand number = parse_number(parser);
  if (number.literal || number.value > limit)
    sim_parse_error(parser, token, TIRX_SIM_SYNTAX, "expected a whole number of at most %u", limit);
  return (uint32_t)number.value;
}

void sim_retype_literal(sim_operand *operand, sim_type type) {
  if (operand->kind != SIM_IMMEDIATE || !operand->literal || operand->literal == type)
    return;
  if (type == SIM_F32 || type == SIM_F64 || type == SIM_F16 || type == SIM_BF16) {
    double value = sim_float_value(operand->literal, operand->value);
    operand->value = sim_float_bits(type, value, SIM_NEAREST, false);
    operand->literal = type;
  }
}
