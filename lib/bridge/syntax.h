// MLIR's assembly parser and printer, for C.
//
// A parser's first error sticks: after it every call does nothing and returns false, zero or null,
// so a run of calls needs one check at its end. `accept` takes something if it comes next; `parse`
// and `expect` report an error if it does not.
#ifndef TIRX_BRIDGE_SYNTAX_H
#define TIRX_BRIDGE_SYNTAX_H

#include "bridge/bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tirx_parser tirx_parser;
typedef struct tirx_printer tirx_printer;

MlirContext tirx_parser_context(tirx_parser *parser);
bool tirx_parser_ok(const tirx_parser *parser);
void tirx_parser_fail(tirx_parser *parser, const char *message); // at the next token
void tirx_parser_error(tirx_parser *parser, const char *format, ...) TIRX_PRINTF(2);

// A token is a keyword or one of ( ) [ ] { } < > , : = + - * ? | ->
bool tirx_accept_token(tirx_parser *parser, const char *token);
void tirx_expect_token(tirx_parser *parser, const char *token);
bool tirx_accept_symbol(tirx_parser *parser, MlirStringRef *out_name); // @name
bool tirx_accept_string(tirx_parser *parser, MlirAttribute *out_string);
bool tirx_accept_integer(tirx_parser *parser, int64_t *out_value);
int64_t tirx_parse_integer(tirx_parser *parser);
MlirType tirx_parse_type(tirx_parser *parser);
MlirAttribute tirx_parse_attribute(tirx_parser *parser);

// The rest of the parser serves ops only. Operands are numbered from 0 as they are read.
bool tirx_accept_operand(tirx_parser *parser, intptr_t *out_number);
void tirx_parser_add_operand(tirx_parser *parser, intptr_t number, MlirType type);
void tirx_parser_add_result(tirx_parser *parser, MlirType type);
void tirx_parser_add_attribute(tirx_parser *parser, const char *name, MlirAttribute value);
void tirx_parse_attribute_dictionary(tirx_parser *parser, bool with_keyword);
// A region of one block, to which the op's implicit terminator is added if it lacks one.
void tirx_parse_region(tirx_parser *parser);

void tirx_print_text(tirx_printer *printer, const char *text);
void tirx_print_format(tirx_printer *printer, const char *format, ...) TIRX_PRINTF(2);
void tirx_print_type(tirx_printer *printer, MlirType type);
void tirx_print_attribute(tirx_printer *printer, MlirAttribute attribute);

// The rest of the printer serves ops only.
void tirx_print_value(tirx_printer *printer, MlirValue value);
void tirx_print_attribute_dictionary(tirx_printer *printer, MlirOperation op, bool with_keyword,
                                     intptr_t elided_count, const char *const *elided);
void tirx_print_region(tirx_printer *printer, MlirRegion region);

#ifdef __cplusplus
}
#endif

#endif
