#include "dialects/tile/tile.h"

#include "dialects/tile/choices.h"
#include "dialects/tile/types.h"
#include "ir/pass.h"

static const char *const space_names[] = {[TIRX_SPACE_SHARED] = "shared",
                                          [TIRX_SPACE_TENSOR] = "tensor"};

static MlirAttribute space_payload(MlirContext context, tirx_space space) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), space);
}

static MlirAttribute parse_space(tirx_parser *parser) {
  tirx_space space = TIRX_SPACE_SHARED;
  tirx_expect_token(parser, "<");
  if (tirx_accept_token(parser, space_names[TIRX_SPACE_TENSOR]))
    space = TIRX_SPACE_TENSOR;
  else if (!tirx_accept_token(parser, space_names[TIRX_SPACE_SHARED]))
    tirx_parser_fail(parser, "expected a memory space: shared or tensor");
  tirx_expect_token(parser, ">");
  return space_payload(tirx_parser_context(parser), space);
}

static void print_space(tirx_printer *printer, MlirAttribute payload) {
  tirx_print_format(printer, "<%s>", space_names[mlirIntegerAttrGetValueInt(payload)]);
}

static const tirx_payload_def space_def = {
    .name = "tile.space",
    .summary = "The memory space of a buffer",
    .description = "`shared` is the CTA's shared memory and `tensor` is sm_100a's tensor memory.",
    .example = "#tile.space<shared>",
    .parse = parse_space,
    .print = print_space,
};

MlirAttribute tirx_space_attr_get(MlirContext context, tirx_space space) {
  return space == TIRX_SPACE_GLOBAL ? (MlirAttribute){NULL}
                                    : tirx_attribute_get(&space_def, space_payload(context, space));
}

tirx_space tirx_memref_space(MlirType type) {
  if (!mlirTypeIsAMemRef(type))
    return TIRX_SPACE_GLOBAL;
  MlirAttribute payload = tirx_attribute_payload(&space_def, mlirMemRefTypeGetMemorySpace(type));
  return payload.ptr ? (tirx_space)mlirIntegerAttrGetValueInt(payload) : TIRX_SPACE_GLOBAL;
}

// Attributes are verified before their op is.
static bool makes_f32_tile(MlirOperation op) {
  if (mlirOperationGetNumResults(op) != 1)
    return false;
  MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
  return mlirTypeIsARankedTensor(type) && mlirTypeIsAF32(mlirShapedTypeGetElementType(type));
}

static bool verify_hint(MlirOperation op, MlirNamedAttribute attribute) {
  MlirStringRef name = mlirIdentifierStr(attribute.name);
  if (text_is(name, TIRX_POLYNOMIAL_ATTRIBUTE) &&
      !((op_is_named(op, "math.exp") || op_is_named(op, "math.exp2")) && makes_f32_tile(op)))
    return tirx_emit_op_error(op, "cannot have '" TIRX_POLYNOMIAL_ATTRIBUTE
                                  "': put it on a math.exp or math.exp2 of an f32 tile");
  if (text_is(name, TIRX_SKIP_ONES_ATTRIBUTE) &&
      !(op_is_named(op, "arith.mulf") && makes_f32_tile(op)))
    return tirx_emit_op_error(op, "cannot have '" TIRX_SKIP_ONES_ATTRIBUTE
                                  "': put it on an arith.mulf of f32 tiles");
  return tirx_verify_annotation(op, attribute, TIRX_POLYNOMIAL_ATTRIBUTE, &tirx_kind_unit) &&
         tirx_verify_annotation(op, attribute, TIRX_SKIP_ONES_ATTRIBUTE, &tirx_kind_unit);
}

static bool verify_attribute(MlirOperation op, MlirNamedAttribute attribute) {
  if (!tirx_verify_annotation(op, attribute, "tile.target", &tirx_kind_string) ||
      !tirx_verify_annotation(op, attribute, "tile.version", &tirx_kind_positive) ||
      !tirx_verify_annotation(op, attribute, "tile.schedule", &tirx_kind_string))
    return false;
  if (text_is(mlirIdentifierStr(attribute.name), "tile.schedule"))
    return tirx_verify_schedule(op, attribute.attribute);
  if (text_is(mlirIdentifierStr(attribute.name), "tile.version") &&
      mlirIntegerAttrGetValueInt(attribute.attribute) != TIRX_IR_VERSION)
    return tirx_emit_op_error(op, "was written by a newer tirx: this one reads tile.version %d",
                              TIRX_IR_VERSION);
  return verify_hint(op, attribute);
}

const tirx_dialect_def tirx_tile_dialect = {
    .name = "tile",
    .description =
        "Kernels and operations on whole tiles. `arith`, `math` and `scf` apply to tiles "
        "unchanged.\n\n"
        "| Term | Meaning |\n|---|---|\n"
        "| tile | a tensor of static shape, of rank 0 to 5, with 1 to 2^30 elements of type i1, "
        "i8, "
        "i16, i32, i64, index, f16, bf16, f32, f64, f8E4M3FN, f8E5M2 or f8E8M0FNU; once placed, "
        "its encoding is a "
        "`#layout.tile` |\n"
        "| global | a ranked memref in the default memory space, with an identity or strided "
        "layout |\n"
        "| buffer | a static memref with a `#tile.space`; once placed, its layout is a "
        "`#layout.tile` |\n\n"
        "The first pass to run records `tile.target` and `tile.version` on the module. "
        "`tile.schedule`, on a linalg op or a `tile.launch`, is a string in the form of "
        "`--schedule` "
        "that applies to that kernel alone ([extending.md](extending.md)). `tile.unsigned`, on an "
        "argument or result of the entry function, makes it a buffer of unsigned integers to the "
        "caller.\n\n"
        "Two unit attributes go on ops of f32 tiles ([attention.md](attention.md#two-rewrites)). "
        "With `tile.polynomial`, a `math.exp` or `math.exp2` computes a quarter of its elements on "
        "the FMA units, to a relative error of 9e-5. With `tile.skip_ones`, an `arith.mulf` is "
        "left out by each warp in which its second operand is all ones.",
    .op_tables = (const tirx_op_def *const[]){tirx_tile_launch_ops, tirx_tile_access_ops,
                                              tirx_tile_compute_ops, tirx_tile_shape_ops,
                                              tirx_tile_buffer_ops, tirx_tile_thread_ops, NULL},
    .attributes = (const tirx_payload_def *const[]){&space_def, NULL},
    .verify_attribute = verify_attribute,
};
