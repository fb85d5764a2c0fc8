#ifndef TIRX_SIM_LEXER_H
#define TIRX_SIM_LEXER_H

#include "sim/heap.h"

typedef enum { SIM_END, SIM_WORD, SIM_DIRECTIVE, SIM_NUMBER, SIM_STRING, SIM_MARK } sim_token_kind;

// A word includes its modifiers ("ld.shared::cta.b32"); a directive is one ".name".
typedef struct {
  const char *text;
  uint32_t length, line, column;
  sim_token_kind kind;
} sim_token;

// The array ends with a SIM_END token, and points into `text`.
sim_token *sim_tokenize(sim_heap *heap, const char *name, const char *text, size_t size);

static inline bool sim_token_is(const sim_token *token, const char *text) {
  return token->length == strlen(text) && !memcmp(token->text, text, token->length);
}

#endif
