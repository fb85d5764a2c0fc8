#include "sim/lexer.h"

enum { MAX_TOKEN_BYTES = 1 << 16 };

typedef struct {
  sim_heap *heap;
  const char *name, *at, *end, *line_start;
  uint32_t line;
} lexer;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }
static bool is_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }
static char peek(const lexer *l, size_t ahead) {
  return ahead < (size_t)(l->end - l->at) ? l->at[ahead] : '\0';
}

static _Noreturn void refuse(const lexer *l, const char *problem) {
  sim_fail(l->heap, TIRX_SIM_SYNTAX, "%s:%u:%td: %s", l->name, l->line, l->at - l->line_start + 1,
           problem);
}

static void advance(lexer *l) {
  if (*l->at++ == '\n') {
    ++l->line;
    l->line_start = l->at;
  }
}

static void skip_blanks(lexer *l) {
  while (l->at < l->end) {
    char c = *l->at;
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      advance(l);
    } else if (c == '/' && peek(l, 1) == '/') {
      while (l->at < l->end && *l->at != '\n')
        ++l->at;
    } else if (c == '/' && peek(l, 1) == '*') {
      lexer start = *l;
      for (l->at += 2; peek(l, 0) != '*' || peek(l, 1) != '/'; advance(l))
        if (l->at == l->end)
          refuse(&start, "this comment does not end");
      l->at += 2;
    } else if (c == '\0' && l->at + 1 == l->end) {
      ++l->at; // NVRTC counts the terminator in a program's size
    } else {
      return;
    }
  }
}

static void scan_number(lexer *l) {
  bool decimal = !(*l->at == '0' && is_letter(peek(l, 1)));
  while (is_name(peek(l, 0)) || peek(l, 0) == '.') {
    bool exponent = decimal && (*l->at | 32) == 'e';
    l->at += exponent && (peek(l, 1) == '+' || peek(l, 1) == '-') ? 2 : 1;
  }
}

static void scan_string(lexer *l) {
  for (++l->at; peek(l, 0) != '"'; ++l->at) {
    if (peek(l, 0) == '\\' && peek(l, 1))
      ++l->at;
    if (peek(l, 0) == '\0' || peek(l, 0) == '\n')
      refuse(l, "this string does not end");
  }
  ++l->at;
}

static sim_token_kind scan(lexer *l) {
  if (l->at == l->end)
    return SIM_END;
  char c = *l->at;
  if (is_digit(c)) {
    scan_number(l);
    return SIM_NUMBER;
  }
  if (c == '"') {
    scan_string(l);
    return SIM_STRING;
  }
  if (is_name(c) || ((c == '%' || c == '.') && is_name(peek(l, 1)))) {
    for (++l->at;;) {
      if (is_name(peek(l, 0)) || (peek(l, 0) == '.' && c != '.'))
        ++l->at;
      else if (peek(l, 0) == ':' && peek(l, 1) == ':')
        l->at += 2;
      else
        return c == '.' ? SIM_DIRECTIVE : SIM_WORD;
    }
  }
  if (!c || !strchr("{}[]()<>,;:@!|+-*/~&^=", c))
    refuse(l, sim_format(l->heap, "byte 0x%02x has no place in PTX", (unsigned char)c));
  l->at += (c == '<' || c == '>') && peek(l, 1) == c ? 2 : 1;
  return SIM_MARK;
}

sim_token *sim_tokenize(sim_heap *heap, const char *name, const char *text, size_t size) {
  size_t mark = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
  lexer l = {heap, name, text + mark, text + size, text + mark, 1};
  sim_token *tokens = NULL;
  for (size_t count = 0;;) {
    skip_blanks(&l);
    sim_token token = {l.at, 0, l.line, (uint32_t)(l.at - l.line_start) + 1};
    token.kind = scan(&l);
    if (l.at - token.text > MAX_TOKEN_BYTES)
      refuse(&l, "a token is limited to 65536 bytes");
    token.length = (uint32_t)(l.at - token.text);
    *SIM_APPEND(heap, tokens, count) = token;
    if (token.kind == SIM_END)
      return tokens;
  }
}
