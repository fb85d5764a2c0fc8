#include "dialects/kinds.h"

#include <inttypes.h>

static MlirType build_bool(MlirContext context) { return mlirIntegerTypeGet(context, 1); }

static bool is_bool(MlirType type) {
  return mlirTypeEqual(type, build_bool(mlirTypeGetContext(type)));
}

const tirx_type_kind tirx_kind_index = {"an index", mlirTypeIsAIndex, mlirIndexTypeGet};
const tirx_type_kind tirx_kind_bool = {"i1", is_bool, build_bool};

static bool is_plain_string(MlirAttribute attribute) {
  return mlirAttributeIsAString(attribute) && mlirTypeIsANone(mlirAttributeGetType(attribute));
}

static MlirAttribute parse_string(tirx_parser *parser) {
  MlirAttribute string;
  tirx_accept_string(parser, &string);
  return string;
}

const tirx_attribute_kind tirx_kind_string = {"a string", is_plain_string, .parse = parse_string,
                                              .print = tirx_print_attribute};

static MlirAttribute parse_unit(tirx_parser *parser) {
  return mlirUnitAttrGet(tirx_parser_context(parser));
}

const tirx_attribute_kind tirx_kind_unit = {"a unit attribute", mlirAttributeIsAUnit,
                                            .parse = parse_unit};

static bool is_integer_from(MlirAttribute attribute, int64_t least) {
  MlirType i64 = mlirIntegerTypeGet(mlirAttributeGetContext(attribute), 64);
  if (!mlirAttributeIsAInteger(attribute) || !mlirTypeEqual(mlirAttributeGetType(attribute), i64))
    return false;
  int64_t value = mlirIntegerAttrGetValueInt(attribute);
  return value >= least && value <= INT32_MAX;
}

static bool is_count(MlirAttribute attribute) { return is_integer_from(attribute, 0); }

static bool is_positive(MlirAttribute attribute) { return is_integer_from(attribute, 1); }

static MlirAttribute parse_integer(tirx_parser *parser) {
  int64_t value;
  if (!tirx_accept_integer(parser, &value))
    return (MlirAttribute){NULL};
  return mlirIntegerAttrGet(mlirIntegerTypeGet(tirx_parser_context(parser), 64), value);
}

static void print_integer(tirx_printer *printer, MlirAttribute attribute) {
  tirx_print_format(printer, "%" PRId64, mlirIntegerAttrGetValueInt(attribute));
}

const tirx_attribute_kind tirx_kind_count = {"an i64 from 0 to 2^31 - 1", is_count,
                                             .parse = parse_integer, .print = print_integer};
const tirx_attribute_kind tirx_kind_positive = {"an i64 from 1 to 2^31 - 1", is_positive,
                                                .parse = parse_integer, .print = print_integer};

enum { MAX_LIST_LENGTH = 64 };

static MlirAttribute parse_integer_list(tirx_parser *parser) {
  if (!tirx_accept_token(parser, "["))
    return (MlirAttribute){NULL};
  int64_t values[MAX_LIST_LENGTH];
  intptr_t count = 0;
  if (!tirx_accept_token(parser, "]")) {
    do
      values[count++] = tirx_parse_integer(parser);
    while (count < MAX_LIST_LENGTH && tirx_accept_token(parser, ","));
    tirx_expect_token(parser, "]");
  }
  return mlirDenseI64ArrayGet(tirx_parser_context(parser), count, values);
}

static void print_integer_list(tirx_printer *printer, MlirAttribute list) {
  tirx_print_text(printer, "[");
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(list); i++)
    tirx_print_format(printer, "%s%" PRId64, i ? ", " : "", mlirDenseI64ArrayGetElement(list, i));
  tirx_print_text(printer, "]");
}

const tirx_attribute_kind tirx_kind_integer_list = {"an array<i64>", mlirAttributeIsADenseI64Array,
                                                    .parse = parse_integer_list,
                                                    .print = print_integer_list};

bool tirx_verify_annotation(MlirOperation op, MlirNamedAttribute attribute, const char *name,
                            const tirx_attribute_kind *kind) {
  if (!text_is(mlirIdentifierStr(attribute.name), name) || kind->accepts(attribute.attribute))
    return true;
  return tirx_emit_op_error(op, "attribute '%s' must be %s, not %s", name, kind->summary,
                            tirx_attribute_text(attribute.attribute).text);
}

bool tirx_verify_no_arguments(MlirOperation op) {
  MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0));
  return mlirBlockGetNumArguments(body) == 0 ||
         tirx_emit_op_error(op, "body takes no arguments: use the values around it directly");
}
