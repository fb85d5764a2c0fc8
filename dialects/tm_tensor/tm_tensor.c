#include "dialects/tm_tensor/tm_tensor.h"

#include "dialects/kinds.h"

static bool is_tensor_of_numbers(MlirType type) {
  if (!mlirTypeIsARankedTensor(type))
    return false;
  MlirType element = mlirShapedTypeGetElementType(type);
  return mlirTypeIsAInteger(element) || mlirTypeIsAIndex(element) || mlirTypeIsAFloat(element);
}

static const tirx_type_kind tensor = {"a ranked tensor of numbers", is_tensor_of_numbers};
static const tirx_attribute_kind boolean = {"true or false", mlirAttributeIsABool};
static const tirx_attribute_kind number = {"a float", mlirAttributeIsAFloat};

static int64_t rank_of(MlirOperation op, intptr_t operand) {
  return mlirShapedTypeGetRank(operand_type(op, operand));
}

static MlirType element_of(MlirOperation op, intptr_t operand) {
  return mlirShapedTypeGetElementType(operand_type(op, operand));
}

static bool sizes_may_agree(MlirType left, intptr_t in_left, MlirType right, intptr_t in_right) {
  return mlirShapedTypeIsDynamicDim(left, in_left) || mlirShapedTypeIsDynamicDim(right, in_right) ||
         mlirShapedTypeGetDimSize(left, in_left) == mlirShapedTypeGetDimSize(right, in_right);
}

// Whether the operand has the shape of the first, without the dimension `dropped` if that is one.
static bool is_shaped_like_first(MlirOperation op, intptr_t operand, int64_t dropped) {
  if (rank_of(op, operand) != rank_of(op, 0) - (dropped >= 0))
    return false;
  for (intptr_t d = 0; d < rank_of(op, operand); d++)
    if (!sizes_may_agree(operand_type(op, operand), d, operand_type(op, 0),
                         d + (dropped >= 0 && d >= dropped)))
      return false;
  return true;
}

static bool verify_counts(MlirOperation op, intptr_t inputs, intptr_t outputs) {
  if (tirx_op_operand_group(op, "inputs").count != inputs ||
      tirx_op_operand_group(op, "outputs").count != outputs)
    return tirx_emit_op_error(op, "takes %td inputs and %td outputs", inputs, outputs);
  bool is_match = mlirOperationGetNumResults(op) == outputs;
  for (intptr_t i = 0; is_match && i < outputs; i++)
    is_match = mlirTypeEqual(mlirValueGetType(mlirOperationGetResult(op, i)),
                             operand_type(op, inputs + i));
  return is_match || tirx_emit_op_error(op, "needs a result of each output's type");
}

static bool verify_dimension(MlirOperation op) {
  return integer_attribute_or(op, "dimension", 0) < rank_of(op, 0) ||
         tirx_emit_op_error(op, "names a dimension that its operand lacks");
}

// The body takes two elements of each of the first `count` operands.
static bool verify_body(MlirOperation op, intptr_t count, MlirType yielded) {
  MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0));
  MlirOperation yield = mlirBlockGetTerminator(body);
  bool is_match = mlirBlockGetNumArguments(body) == 2 * count &&
                  mlirOperationGetNumOperands(yield) == 1 &&
                  mlirTypeEqual(operand_type(yield, 0), yielded);
  for (intptr_t i = 0; is_match && i < 2 * count; i++)
    is_match =
        mlirTypeEqual(mlirValueGetType(mlirBlockGetArgument(body, i)), element_of(op, i / 2));
  return is_match ||
         tirx_emit_op_error(op, "needs a body that takes pairs of elements and yields %s",
                            tirx_type_text(yielded).text);
}

static bool verify_scan(MlirOperation op) {
  enum { INPUT, OUTPUT, ACCUMULATOR };
  if (!verify_counts(op, 1, 2) || !verify_dimension(op))
    return false;
  if (!is_shaped_like_first(op, OUTPUT, -1) ||
      !is_shaped_like_first(op, ACCUMULATOR, integer_attribute_or(op, "dimension", 0)) ||
      !mlirTypeEqual(element_of(op, OUTPUT), element_of(op, INPUT)) ||
      !mlirTypeEqual(element_of(op, ACCUMULATOR), element_of(op, INPUT)))
    return tirx_emit_op_error(op, "needs two outputs like its input, the second without the "
                                  "scanned dimension");
  return verify_body(op, 1, element_of(op, INPUT));
}

static bool verify_scatter(MlirOperation op) {
  enum { UPDATES, INDICES, ORIGINAL };
  if (!verify_counts(op, 2, 1))
    return false;
  MlirAttribute map = attribute_named(op, "dimension_map");
  intptr_t depth = mlirDenseArrayGetNumElements(map);
  if (rank_of(op, UPDATES) < 1 || rank_of(op, UPDATES) > rank_of(op, ORIGINAL) + 1 ||
      !mlirTypeEqual(element_of(op, UPDATES), element_of(op, ORIGINAL)))
    return tirx_emit_op_error(op, "needs a list of windows of its output as its first input");
  if (rank_of(op, INDICES) != 2 || !mlirTypeIsAInteger(element_of(op, INDICES)) ||
      !sizes_may_agree(operand_type(op, INDICES), 0, operand_type(op, UPDATES), 0) ||
      mlirShapedTypeGetDimSize(operand_type(op, INDICES), 1) != depth)
    return tirx_emit_op_error(op, "needs a row of %td integers for each window", depth);
  for (intptr_t i = 0; i < depth; i++)
    if ((uint64_t)mlirDenseI64ArrayGetElement(map, i) >= (uint64_t)rank_of(op, ORIGINAL))
      return tirx_emit_op_error(op, "names a dimension that its output lacks");
  return verify_body(op, 1, element_of(op, UPDATES));
}

static bool verify_sort(MlirOperation op) {
  intptr_t count = mlirOperationGetNumOperands(op);
  if (!verify_counts(op, 0, count ? count : 1) || !verify_dimension(op))
    return false;
  for (intptr_t i = 1; i < count; i++)
    if (!is_shaped_like_first(op, i, -1))
      return tirx_emit_op_error(op, "needs outputs of one shape");
  return verify_body(op, count, mlirIntegerTypeGet(mlirOperationGetContext(op), 1));
}

static bool verify_attention(MlirOperation op) {
  enum { QUERY, KEY, VALUE, MASK, OUTPUT };
  // What each operand's last two dimensions count: queries, keys, and the two head sizes.
  static const char *const shapes[] = {"qd", "kd", "kv", "qk", "qv"};
  intptr_t inputs = tirx_op_operand_group(op, "inputs").count;
  if (inputs != MASK && inputs != OUTPUT)
    return tirx_emit_op_error(op, "takes a query, a key, a value and optionally a mask");
  if (!verify_counts(op, inputs, 1))
    return false;
  int64_t rank = rank_of(op, QUERY);
  for (intptr_t i = 0; i <= inputs; i++) {
    MlirType element = element_of(op, i);
    bool is_mask = i == MASK && i < inputs;
    if (rank < 2 || rank_of(op, i) != rank)
      return tirx_emit_op_error(op, "needs operands of one rank, which is at least 2");
    if (is_mask ? !mlirTypeIsAFloat(element) && !tirx_kind_bool.accepts(element)
                : !mlirTypeIsAFloat(element) || !mlirTypeEqual(element, element_of(op, QUERY)))
      return tirx_emit_op_error(op, "needs floats of one type, and a mask of floats or i1");
    for (intptr_t j = 0; j < i; j++)
      for (int64_t d = 0; d < rank; d++)
        for (int64_t e = 0; e < rank; e++) {
          bool is_same =
              d < rank - 2 || e < rank - 2
                  ? d == e
                  : shapes[i == inputs ? OUTPUT : i][d - rank + 2] == shapes[j][e - rank + 2];
          if (is_same && !sizes_may_agree(operand_type(op, i), d, operand_type(op, j), e))
            return tirx_emit_op_error(
                op, "needs dimension %lld of operand %td to equal dimension %lld of operand %td",
                (long long)d, i, (long long)e, j);
        }
  }
  return true;
}

#define OPERANDS_SYNTAX                                                                            \
  "(`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $outputs `:` type($outputs) `)` "
#define DESTINATION_STYLE                                                                          \
  .operands = {{"inputs", &tensor, TIRX_VARIADIC}, {"outputs", &tensor, TIRX_VARIADIC}},           \
  .results = {{"results", &tensor, TIRX_VARIADIC}}
#define WITH_BODY                                                                                  \
  .regions = {"body"}, .terminator = "tm_tensor.yield", .traits = TIRX_TRAIT_RECURSIVE_EFFECTS

static const tirx_op_def ops[] = {
    {.name = "tm_tensor.attention",
     .summary = "softmax(query · keyᵀ · scale + mask) · value",
     .description = "The inputs are the query, the key, the value and optionally a mask, each a "
                    "batch of matrices. A mask of i1 is true where a key is seen. `scale` is by "
                    "default one over the root of the head size. A row that sees no key gives "
                    "zeros. The output only tells the result's type.",
     .example = "%y = tm_tensor.attention ins(%heads, %heads, %heads : tensor<2x8x16xf32>, "
                "tensor<2x8x16xf32>, tensor<2x8x16xf32>) outs(%heads : tensor<2x8x16xf32>) -> "
                "tensor<2x8x16xf32>",
     .syntax = "attr-dict " OPERANDS_SYNTAX "`->` type($results)",
     DESTINATION_STYLE,
     .attributes = {{"scale", &number, TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_attention},

    {.name = "tm_tensor.scan",
     .summary = "Running combinations along a dimension",
     .description = "The body, which must be associative, combines what came before with the next "
                    "element. An exclusive scan starts from the second output. The second result "
                    "holds the first's last elements.",
     .example =
         "%scan, %last = tm_tensor.scan dimension(0) inclusive(true) ins(%list : tensor<8xf32>) "
         "outs(%list, %start : tensor<8xf32>, tensor<f32>) {\n"
         "^bb0(%before: f32, %next: f32):\n"
         "  %both = arith.addf %before, %next : f32\n"
         "  tm_tensor.yield %both : f32\n"
         "} -> tensor<8xf32>, tensor<f32>",
     .syntax = "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` "
               "attr-dict " OPERANDS_SYNTAX "$body `->` type($results)",
     DESTINATION_STYLE,
     .attributes = {{"dimension", &tirx_kind_count}, {"inclusive", &boolean}},
     WITH_BODY,
     .verify = verify_scan},

    {.name = "tm_tensor.scatter",
     .summary = "Combines windows into a tensor, at listed positions",
     .description = "The inputs are the windows and a row of indices for each, which count along "
                    "the dimensions of `dimension_map`. The body takes a window's element and then "
                    "the current one. Windows apply in order, and what lies outside is dropped.",
     .example =
         "%y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) "
         "ins(%values, %places : tensor<3xf32>, tensor<3x1xi32>) outs(%list : tensor<8xf32>) {\n"
         "^bb0(%new: f32, %old: f32):\n"
         "  tm_tensor.yield %new : f32\n"
         "} -> tensor<8xf32>",
     .syntax = "attr-dict `unique_indices` `(` $unique_indices `)` " OPERANDS_SYNTAX
               "$body `->` type($results)",
     DESTINATION_STYLE,
     .attributes = {{"dimension_map", &tirx_kind_integer_list}, {"unique_indices", &boolean}},
     WITH_BODY,
     .verify = verify_scatter},

    {.name = "tm_tensor.sort",
     .summary = "Sorts tensors together along a dimension",
     .description = "The body takes two elements of each output, and says whether they are in "
                    "order. The sort is stable, and NaN counts as the largest value.",
     .example = "%y = tm_tensor.sort dimension(0) outs(%list : tensor<8xf32>) {\n"
                "^bb0(%first: f32, %second: f32):\n"
                "  %in_order = arith.cmpf ole, %first, %second : f32\n"
                "  tm_tensor.yield %in_order : i1\n"
                "} -> tensor<8xf32>",
     .syntax =
         "attr-dict `dimension` `(` $dimension `)` " OPERANDS_SYNTAX "$body `->` type($results)",
     DESTINATION_STYLE,
     .attributes = {{"dimension", &tirx_kind_count}},
     WITH_BODY,
     .verify = verify_sort},

    {.name = "tm_tensor.yield",
     .summary = "Ends the body of a tm_tensor op",
     .example = "%y = tm_tensor.sort dimension(0) outs(%list : tensor<8xf32>) {\n"
                "^bb0(%first: f32, %second: f32):\n"
                "  tm_tensor.yield %flag : i1\n"
                "} -> tensor<8xf32>",
     .syntax = "attr-dict ($values^ `:` type($values))?",
     .operands = {{"values", NULL, TIRX_VARIADIC}},
     .traits = TIRX_TRAIT_PURE | TIRX_TRAIT_TERMINATOR},
    {0},
};

const tirx_dialect_def tirx_tm_tensor_dialect = {
    .name = "tm_tensor",
    .description = "The ops that torch-mlir leaves beside linalg, on tensors. They are only input: "
                   "`--tirx-normalize` turns them into `linalg.generic`.",
    .op_tables = (const tirx_op_def *const[]){ops, NULL},
};
