// Ops that make or rearrange tiles without arithmetic.
#include "dialects/tile/types.h"

#include <inttypes.h>

static bool is_tile_or_scalar(MlirType type) {
  return tirx_kind_tile.accepts(type) || tirx_kind_element.accepts(type);
}

static bool is_tile_or_buffer(MlirType type) {
  return tirx_kind_tile.accepts(type) || tirx_kind_buffer.accepts(type);
}

static const tirx_type_kind tile_or_scalar = {"a tile or a scalar", is_tile_or_scalar};
static const tirx_type_kind tile_or_buffer = {"a tile or a buffer", is_tile_or_buffer};

static bool verify_rearrangement(MlirOperation op) {
  return tirx_verify_same_element(op, operand_type(op, 0), result_type(op)) &&
         tirx_verify_layouts(op);
}

static bool verify_broadcast(MlirOperation op) {
  tirx_shape source = tirx_verified_shape(operand_type(op, 0));
  tirx_shape result = tirx_verified_shape(result_type(op));
  int64_t dims[TIRX_MAX_RANK];
  if (!tirx_verify_dims(op, source.rank, result.rank, dims))
    return false;
  for (int d = 0; d < source.rank; d++)
    if (source.extents[d] != 1 && source.extents[d] != result.extents[dims[d]])
      return tirx_emit_op_error(op,
                                "cannot stretch dimension %d from %" PRId64 " to %" PRId64
                                ": only an extent of 1 grows, and 'dims' says where each goes",
                                d, source.extents[d], result.extents[dims[d]]);
  return verify_rearrangement(op);
}

// The source dimension that becomes the result's `dimension`.
static int64_t transposed_from(MlirOperation op, int64_t dimension) {
  MlirAttribute permutation = attribute_named(op, "permutation");
  return permutation.ptr ? mlirDenseI64ArrayGetElement(permutation, dimension)
                         : mlirShapedTypeGetRank(result_type(op)) - 1 - dimension;
}

static bool verify_transposed_buffer(MlirOperation op, const int64_t *permutation) {
  if (!tirx_attr_is_layout(mlirMemRefTypeGetLayout(operand_type(op, 0))) ||
      !tirx_attr_is_layout(mlirMemRefTypeGetLayout(result_type(op))))
    return true;
  tirx_shape shape = tirx_verified_shape(operand_type(op, 0));
  tirx_layout expected = tirx_layout_attr_value(mlirMemRefTypeGetLayout(operand_type(op, 0)));
  tirx_layout given = tirx_layout_attr_value(mlirMemRefTypeGetLayout(result_type(op)));
  if (!tirx_layout_transpose(&expected, &shape, permutation, &expected) ||
      tirx_layout_equal(&expected, &given))
    return true;
  MlirAttribute wanted = tirx_layout_attr_get(mlirOperationGetContext(op), &expected);
  return tirx_emit_op_error(op, "of a buffer moves no data, so its result's layout must be %s",
                            tirx_attribute_text(wanted).text);
}

static bool verify_transpose(MlirOperation op) {
  tirx_space space = tirx_memref_space(operand_type(op, 0));
  if (space != tirx_memref_space(result_type(op)))
    return tirx_emit_op_error(op, "gives a tile from a tile, and a buffer from one in its space");
  tirx_shape source = tirx_verified_shape(operand_type(op, 0));
  tirx_shape result = tirx_verified_shape(result_type(op));
  MlirAttribute written = attribute_named(op, "permutation");
  if (source.rank != result.rank)
    return tirx_emit_op_error(op, "cannot change the rank");
  if (written.ptr && mlirDenseArrayGetNumElements(written) != source.rank)
    return tirx_emit_op_error(op, "needs %d entries in 'permutation'", source.rank);
  int64_t permutation[TIRX_MAX_RANK];
  bool is_taken[TIRX_MAX_RANK] = {false};
  for (int d = 0; d < source.rank; d++) {
    int64_t from = permutation[d] = transposed_from(op, d);
    if (from < 0 || from >= source.rank || is_taken[from])
      return tirx_emit_op_error(op, "needs 'permutation' to name each dimension once");
    is_taken[from] = true;
    if (result.extents[d] != source.extents[from])
      return tirx_emit_op_error(op, "must give extent %" PRId64 " in dimension %d",
                                source.extents[from], d);
  }
  return verify_rearrangement(op) &&
         (space == TIRX_SPACE_GLOBAL || verify_transposed_buffer(op, permutation));
}

static bool verify_iota(MlirOperation op) {
  int64_t rank = mlirShapedTypeGetRank(result_type(op));
  if (mlirTypeIsAFloat(tirx_verified_element(result_type(op))))
    return tirx_emit_op_error(op, "gives integers or indices: convert them with arith.sitofp");
  if (integer_attribute_or(op, "axis", 0) >= rank)
    return tirx_emit_op_error(op, "needs an axis below the result's rank, %" PRId64, rank);
  return tirx_verify_layouts(op);
}

static bool verify_slice(MlirOperation op) {
  tirx_shape source = tirx_verified_shape(operand_type(op, 0));
  tirx_shape result = tirx_verified_shape(result_type(op));
  MlirAttribute offsets = attribute_named(op, "offsets");
  if (source.rank != result.rank)
    return tirx_emit_op_error(op, "cannot change the rank");
  if (mlirDenseArrayGetNumElements(offsets) != source.rank)
    return tirx_emit_op_error(op, "needs %d offsets", source.rank);
  for (int d = 0; d < source.rank; d++) {
    int64_t offset = mlirDenseI64ArrayGetElement(offsets, d);
    if (offset < 0 || offset > source.extents[d] - result.extents[d])
      return tirx_emit_op_error(op, "reaches outside the source in dimension %d", d);
  }
  return verify_rearrangement(op);
}

static bool verify_reshape(MlirOperation op) {
  tirx_shape source = tirx_verified_shape(operand_type(op, 0));
  tirx_shape result = tirx_verified_shape(result_type(op));
  if (tirx_shape_size(&source) != tirx_shape_size(&result))
    return tirx_emit_op_error(op, "cannot change the number of elements");
  return verify_rearrangement(op);
}

static bool verify_convert_layout(MlirOperation op) {
  return tirx_verify_same_tile(op, operand_type(op, 0), result_type(op));
}

static tirx_fold_result fold_to_same_type(MlirOperation op, MlirValue value) {
  bool fits = mlirTypeEqual(mlirValueGetType(value), result_type(op));
  return (tirx_fold_result){.value = fits ? value : (MlirValue){NULL}};
}

static tirx_fold_result fold_splat(MlirOperation op, MlirAttribute source) {
  if (source.ptr && mlirAttributeIsADenseElements(source) && mlirDenseElementsAttrIsSplat(source))
    source = mlirDenseElementsAttrGetSplatValue(source);
  if (!source.ptr || !(mlirAttributeIsAInteger(source) || mlirAttributeIsAFloat(source)))
    return (tirx_fold_result){0};
  return (tirx_fold_result){.constant = mlirDenseElementsAttrSplatGet(result_type(op), source)};
}

// A broadcast, a slice or a reshape that keeps the type changes nothing.
static tirx_fold_result fold_resize(MlirOperation op, const MlirAttribute *constants) {
  tirx_fold_result same = fold_to_same_type(op, mlirOperationGetOperand(op, 0));
  return same.value.ptr ? same : fold_splat(op, constants[0]);
}

// The op of the same name that gives this one its source, or null.
static MlirOperation previous_of_its_kind(MlirOperation op) {
  MlirValue source = mlirOperationGetOperand(op, 0);
  bool repeats = mlirValueIsAOpResult(source) &&
                 tirx_op_definition(mlirOpResultGetOwner(source)) == tirx_op_definition(op);
  return repeats ? mlirOpResultGetOwner(source) : (MlirOperation){NULL};
}

static tirx_fold_result fold_transpose(MlirOperation op, const MlirAttribute *constants) {
  MlirOperation previous = previous_of_its_kind(op);
  bool is_identity = true, is_inverse = previous.ptr != NULL;
  for (int64_t d = 0; d < mlirShapedTypeGetRank(result_type(op)); d++) {
    is_identity = is_identity && transposed_from(op, d) == d;
    is_inverse = is_inverse && transposed_from(previous, transposed_from(op, d)) == d;
  }
  tirx_fold_result folded = {0};
  if (is_identity || is_inverse)
    folded = fold_to_same_type(op, mlirOperationGetOperand(is_identity ? op : previous, 0));
  return folded.value.ptr ? folded : fold_splat(op, constants[0]);
}

static tirx_fold_result fold_convert_layout(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  tirx_fold_result same = fold_to_same_type(op, mlirOperationGetOperand(op, 0));
  MlirOperation previous = previous_of_its_kind(op);
  return same.value.ptr || !previous.ptr
             ? same
             : fold_to_same_type(op, mlirOperationGetOperand(previous, 0));
}

#define FROM_TO "attr-dict `:` type($source) `->` type($result)"

const tirx_op_def tirx_tile_shape_ops[] = {
    {.name = "tile.broadcast",
     .summary = "Repeats a tile or a scalar",
     .description = "Source dimension `d` becomes the result's dimension `dims[d]`; by default the "
                    "source's become the last ones. Each keeps its extent, or grows from 1.",
     .example = "%wide = tile.broadcast %rows dims [0] : tensor<128xi32> -> tensor<128x64xi32>",
     .syntax = "$source (`dims` $dims^)? " FROM_TO,
     .operands = {{"source", &tile_or_scalar}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"dims", &tirx_kind_integer_list, TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_broadcast,
     .fold = fold_resize},

    {.name = "tile.transpose",
     .summary = "Permutes the dimensions of a tile or a buffer",
     .description = "Result dimension `d` is the source's dimension `permutation[d]`; by default "
                    "they are reversed. Of a buffer it is a view, with the transposed layout.",
     .example = "%turned = tile.transpose %x : tensor<128x64xbf16> -> tensor<64x128xbf16>",
     .syntax = "$source (`permutation` $permutation^)? " FROM_TO,
     .operands = {{"source", &tile_or_buffer}},
     .results = {{"result", &tile_or_buffer}},
     .attributes = {{"permutation", &tirx_kind_integer_list, TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_transpose,
     .fold = fold_transpose},

    {.name = "tile.iota",
     .summary = "Each element's coordinate along one axis",
     .example = "%columns = tile.iota axis 1 : tensor<128x64xi32>",
     .syntax = "`axis` $axis attr-dict `:` type($result)",
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"axis", &tirx_kind_count}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_iota},

    {.name = "tile.slice",
     .summary = "A part of a tile, at static offsets",
     .description = "The part has the source's rank and lies inside it.",
     .example = "%part = tile.slice %sum [0, 64] : tensor<128x256xf32> -> tensor<128x64xf32>",
     .syntax = "$source $offsets " FROM_TO,
     .operands = {{"source", &tirx_kind_tile}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"offsets", &tirx_kind_integer_list}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_slice,
     .fold = fold_resize},

    {.name = "tile.reshape",
     .summary = "The same elements, in row-major order, in another shape",
     .description = "After a broadcast it repeats or interleaves elements; before a reduction it "
                    "forms blocks.",
     .example = "%blocks = tile.reshape %x : tensor<128x64xbf16> -> tensor<128x2x32xbf16>",
     .syntax = "$source " FROM_TO,
     .operands = {{"source", &tirx_kind_tile}},
     .results = {{"result", &tirx_kind_tile}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_reshape,
     .fold = fold_resize},

    {.name = "tile.convert_layout",
     .summary = "The same tile in other registers",
     .description = "Only the encoding changes.",
     .example = "%placed = tile.convert_layout %rows : tensor<128xi32> -> tensor<128xi32, "
                "#registers>",
     .syntax = "$source " FROM_TO,
     .operands = {{"source", &tirx_kind_tile}},
     .results = {{"result", &tirx_kind_tile}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_convert_layout,
     .fold = fold_convert_layout},
    {0},
};
