#include "bridge/internal.h"

#include <llvm/ADT/StringSwitch.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/Builders.h>

using namespace mlir;

MlirContext tirx_parser_context(tirx_parser *parser) { return wrap(parser->base.getContext()); }

bool tirx_parser_ok(const tirx_parser *parser) { return parser->ok; }

void tirx_parser_fail(tirx_parser *parser, const char *message) {
  if (parser->ok)
    parser->check(ParseResult(parser->base.emitError(parser->base.getCurrentLocation(), message)));
}

bool tirx_accept_token(tirx_parser *parser, const char *token) {
  using P = AsmParser;
  auto punctuation = llvm::StringSwitch<ParseResult (P::*)()>(token)
                         .Case("(", &P::parseOptionalLParen)
                         .Case(")", &P::parseOptionalRParen)
                         .Case("[", &P::parseOptionalLSquare)
                         .Case("]", &P::parseOptionalRSquare)
                         .Case("{", &P::parseOptionalLBrace)
                         .Case("}", &P::parseOptionalRBrace)
                         .Case("<", &P::parseOptionalLess)
                         .Case(">", &P::parseOptionalGreater)
                         .Case(",", &P::parseOptionalComma)
                         .Case(":", &P::parseOptionalColon)
                         .Case("=", &P::parseOptionalEqual)
                         .Case("+", &P::parseOptionalPlus)
                         .Case("-", &P::parseOptionalMinus)
                         .Case("*", &P::parseOptionalStar)
                         .Case("?", &P::parseOptionalQuestion)
                         .Case("|", &P::parseOptionalVerticalBar)
                         .Case("->", &P::parseOptionalArrow)
                         .Default(nullptr);
  return parser->ok && succeeded(punctuation ? (parser->base.*punctuation)()
                                             : parser->base.parseOptionalKeyword(token));
}

bool tirx_accept_symbol(tirx_parser *parser, MlirStringRef *out_name) {
  StringAttr name;
  bool found = parser->ok && succeeded(parser->base.parseOptionalSymbolName(name));
  *out_name = wrap(found ? name.getValue() : StringRef());
  return found;
}

bool tirx_accept_string(tirx_parser *parser, MlirAttribute *out_string) {
  std::string text;
  bool found = parser->ok && succeeded(parser->base.parseOptionalString(&text));
  *out_string = wrap(found ? Attribute(parser->base.getBuilder().getStringAttr(text)) : nullptr);
  return found;
}

bool tirx_accept_integer(tirx_parser *parser, int64_t *out_value) {
  return parser->ok && parser->check(parser->base.parseOptionalInteger(*out_value));
}

MlirType tirx_parse_type(tirx_parser *parser) {
  Type type;
  return wrap(parser->ok && parser->check(parser->base.parseType(type)) ? type : Type());
}

MlirAttribute tirx_parse_attribute(tirx_parser *parser) {
  Attribute value;
  bool parsed = parser->ok && parser->check(parser->base.parseAttribute(value));
  return wrap(parsed ? value : Attribute());
}

bool tirx_accept_operand(tirx_parser *parser, intptr_t *out_number) {
  OpAsmParser::UnresolvedOperand operand;
  if (!parser->ok || !parser->check(parser->ops().parseOptionalOperand(operand)))
    return false;
  *out_number = (intptr_t)parser->operands.size();
  parser->operands.push_back(operand);
  return true;
}

void tirx_parser_add_operand(tirx_parser *parser, intptr_t number, MlirType type) {
  if (parser->ok)
    parser->check(parser->ops().resolveOperand(parser->operands[number], unwrap(type),
                                               parser->state->operands));
}

void tirx_parser_add_result(tirx_parser *parser, MlirType type) {
  if (parser->ok)
    parser->state->addTypes(unwrap(type));
}

void tirx_parser_add_attribute(tirx_parser *parser, const char *name, MlirAttribute value) {
  if (parser->ok)
    parser->state->addAttribute(name, unwrap(value));
}

void tirx_parse_attribute_dictionary(tirx_parser *parser, bool with_keyword) {
  NamedAttrList &attributes = parser->state->attributes;
  if (parser->ok)
    parser->check(with_keyword ? parser->base.parseOptionalAttrDictWithKeyword(attributes)
                               : parser->base.parseOptionalAttrDict(attributes));
}

void tirx_parse_region(tirx_parser *parser) {
  Region &region = *parser->state->addRegion();
  if (!parser->ok || !parser->check(parser->ops().parseRegion(region)))
    return;
  Block &block = region.empty() ? region.emplaceBlock() : region.back();
  if (parser->def->terminator && (block.empty() || !block.back().hasTrait<OpTrait::IsTerminator>()))
    block.push_back(
        Operation::create(OperationState(parser->state->location, parser->def->terminator)));
}

void tirx_print_text(tirx_printer *printer, const char *text) { printer->base << text; }

void tirx_print_type(tirx_printer *printer, MlirType type) { printer->base << unwrap(type); }

void tirx_print_attribute(tirx_printer *printer, MlirAttribute attribute) {
  printer->base.printAttribute(unwrap(attribute));
}

void tirx_print_value(tirx_printer *printer, MlirValue value) { printer->ops() << unwrap(value); }

void tirx_print_attribute_dictionary(tirx_printer *printer, MlirOperation op, bool with_keyword,
                                     intptr_t elided_count, const char *const *elided) {
  SmallVector<StringRef> names(elided, elided + elided_count);
  with_keyword ? printer->ops().printOptionalAttrDictWithKeyword(unwrap(op)->getAttrs(), names)
               : printer->ops().printOptionalAttrDict(unwrap(op)->getAttrs(), names);
}

void tirx_print_region(tirx_printer *printer, MlirRegion region) {
  Operation *last = printer->def->terminator ? &unwrap(region)->front().back() : nullptr;
  bool implicit = last && !last->getNumOperands() && last->getAttrs().empty();
  printer->ops().printRegion(*unwrap(region), true, !implicit);
}
