// The state and helpers shared by the parts of the PTX parser.
#ifndef TIRX_SIM_PARSER_H
#define TIRX_SIM_PARSER_H

#include "sim/lexer.h"
#include "sim/program.h"

enum { SIM_MAX_NESTING = 128 };

typedef enum {
  SIM_VALUE_SYMBOL,    // a register, or an address known at parse time: `operand`
  SIM_REGISTER_FAMILY, // %r<count>
  SIM_SHARED_SYMBOL,   // placed in each kernel that uses it
  SIM_LABEL_SYMBOL,
  SIM_TARGETS_SYMBOL, // .branchtargets: `operand` is a vector of labels
  SIM_FUNCTION_SYMBOL,
} sim_symbol_kind;

typedef struct sim_symbol {
  struct sim_symbol *next;
  const char *name;
  uint32_t length, scope;
  sim_symbol_kind kind;
  sim_operand operand;
  sim_type type;
  uint32_t size, alignment;
  bool external;
  const sim_kernel *placed_in;
  const sim_token *signature, *body; // of a function
} sim_symbol;

// A use of a label, which may come before its definition.
typedef struct {
  const sim_token *name;
  uint32_t scope;
  sim_operand *operand;
} sim_label_use;

typedef struct {
  sim_heap *heap;
  tirx_sim_module *module;
  sim_kernel *kernel;
  const sim_token *token;
  sim_symbol **buckets;
  uint32_t bucket_count;
  uint32_t *scope_parents, scope_count, scope, kernel_scope;
  sim_label_use *label_uses;
  uint32_t label_use_count;
  uint32_t nesting, call_count;
  sim_operand *return_label; // inside a called function
  uint32_t source_file, source_line, source_column;
  uint64_t variable_bytes;
} sim_parser;

_Noreturn void sim_parse_error(sim_parser *parser, const sim_token *token, tirx_sim_kind kind,
                               const char *format, ...) SIM_PRINTF(4);
_Noreturn void sim_expected(sim_parser *parser, const char *what);
bool sim_accept(sim_parser *parser, const char *text);
void sim_expect(sim_parser *parser, const char *text);
const sim_token *sim_expect_kind(sim_parser *parser, sim_token_kind kind, const char *what);
void sim_skip_past(sim_parser *parser, const char *text);
void sim_skip_line(sim_parser *parser);
void sim_nest(sim_parser *parser);
char *sim_token_text(sim_parser *parser, const sim_token *token);

// A constant expression, as an immediate.
sim_operand sim_parse_constant(sim_parser *parser);
uint32_t sim_parse_count(sim_parser *parser, uint32_t limit);
// Gives an immediate that was written as a float the bits that it has in `type`.
void sim_retype_literal(sim_operand *operand, sim_type type);

void sim_open_scope(sim_parser *parser, uint32_t parent);
sim_symbol *sim_declare(sim_parser *parser, uint32_t scope, const sim_token *name,
                        sim_symbol_kind kind);
sim_symbol *sim_look_up(sim_parser *parser, uint32_t scope, const sim_token *name);
sim_operand sim_new_register(sim_parser *parser, sim_type type);
// The value of a name in an instruction. Returns false if nothing of that name is declared yet.
bool sim_name_value(sim_parser *parser, const sim_token *name, sim_operand *out_operand);

typedef struct {
  const sim_token *name;
  sim_type type;
  uint32_t size, alignment;
} sim_declarator;

// Parses what follows a state space: attributes, a type, a name and array extents.
sim_declarator sim_parse_declarator(sim_parser *parser);
// Parses a declaration statement, if one starts here.
bool sim_parse_declaration(sim_parser *parser, bool external);
void sim_parse_kernel_body(sim_parser *parser);

#endif
