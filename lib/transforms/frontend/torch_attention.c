// tm_tensor.attention as generics: two products, and a softmax in which a row without keys is zero.
#include "transforms/frontend/tensor_builder.h"
#include "transforms/frontend/torch_ops.h"

#include <float.h>
#include <math.h>

enum { QUERY, KEY, VALUE, MASK };

// The loops are the batch's, the queries', the keys' and, in the products, the head's.
typedef struct {
  tirx_builder *b;
  int rank;
  MlirType wide; // In which all is computed.
  unsigned rows, scores, queries, keys;
  MlirValue sizes[TIRX_MAX_LOOPS]; // Of the scores.
} attention;

static MlirValue convert(tirx_builder *b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(tirx_type(value), type))
    return value;
  bool widens = tirx_element_bytes(tirx_type(value)) < tirx_element_bytes(type);
  return tirx_value(b, widens ? "arith.extf" : "arith.truncf", type, 1, &value);
}

static MlirValue filled(const attention *a, int rank, const MlirValue *sizes, double value) {
  MlirValue element = tirx_number(a->b, a->wide, value);
  tirx_open_generic fill =
      tirx_generic_open_indexed(a->b, tirx_tensor_of_sizes(a->b, a->wide, rank, sizes));
  return tirx_generic_close(&fill, element);
}

static MlirValue multiply(const attention *a, tirx_subscripted left, tirx_subscripted right,
                          unsigned result, const MlirValue *sizes) {
  tirx_open_generic product =
      tirx_generic_open(a->b, a->rank + 1, 3,
                        (tirx_subscripted[]){left, right, {filled(a, a->rank, sizes, 0), result}});
  tirx_builder *body = &product.body;
  MlirValue x = convert(body, tirx_open_element(&product, 0), a->wide);
  MlirValue y = convert(body, tirx_open_element(&product, 1), a->wide);
  return tirx_generic_close(&product,
                            tirx_binary(body, "arith.addf", tirx_open_element(&product, 2),
                                        tirx_binary(body, "arith.mulf", x, y)));
}

static tirx_subscripted reduce_rows(const attention *a, MlirValue scores, const char *combiner,
                                    double start) {
  tirx_open_generic sum =
      tirx_generic_open(a->b, a->rank, 2,
                        (tirx_subscripted[]){{scores, a->scores},
                                             {filled(a, a->rank - 1, a->sizes, start), a->rows}});
  MlirValue next =
      tirx_binary(&sum.body, combiner, tirx_open_element(&sum, 1), tirx_open_element(&sum, 0));
  return (tirx_subscripted){tirx_generic_close(&sum, next), a->rows};
}

static tirx_open_generic open_pair(const attention *a, MlirValue scores, tirx_subscripted other,
                                   MlirType element) {
  MlirValue output = tirx_tensor_of_sizes(a->b, element, a->rank, a->sizes);
  return tirx_generic_open(a->b, a->rank, 3,
                           (tirx_subscripted[]){{scores, a->scores}, other, {output, a->scores}});
}

static MlirValue scale_of(const attention *a, MlirOperation op) {
  tirx_builder *b = a->b;
  if (tirx_has(op, "scale"))
    return tirx_number(b, a->wide, mlirFloatAttrGetValueDouble(tirx_attr(op, "scale")));
  MlirValue depth = tirx_tensor_size(b, tirx_operand(op, QUERY), a->rank - 1);
  MlirValue number = tirx_value(b, "arith.sitofp", a->wide,
                                TIRX_VALUES(tirx_cast(b, depth, tirx_integer_type(b, 64))));
  return tirx_binary(b, "arith.divf", tirx_number(b, a->wide, 1),
                     tirx_value(b, "math.sqrt", a->wide, 1, &number));
}

static MlirValue make_logits(const attention *a, MlirOperation op, MlirValue scores) {
  MlirValue scale = scale_of(a, op);
  tirx_open_generic step = tirx_generic_open_map(a->b, scores, a->wide);
  scores = tirx_generic_close(
      &step, tirx_binary(&step.body, "arith.mulf", tirx_open_element(&step, 0), scale));
  if (tirx_operand_count(op) - 1 <= MASK)
    return scores;
  step = open_pair(a, scores, (tirx_subscripted){tirx_operand(op, MASK), a->scores}, a->wide);
  tirx_builder *body = &step.body;
  MlirValue score = tirx_open_element(&step, 0), mask = tirx_open_element(&step, 1);
  return tirx_generic_close(
      &step, mlirTypeIsAFloat(tirx_type(mask))
                 ? tirx_binary(body, "arith.addf", score, convert(body, mask, a->wide))
                 : tirx_select(body, mask, score, tirx_number(body, a->wide, -INFINITY)));
}

static MlirValue make_weights(const attention *a, MlirValue logits, MlirType element) {
  double lowest = mlirTypeIsAF64(a->wide) ? -DBL_MAX : -FLT_MAX;
  tirx_open_generic step =
      open_pair(a, logits, reduce_rows(a, logits, "arith.maximumf", lowest), a->wide);
  MlirValue gap = tirx_binary(&step.body, "arith.subf", tirx_open_element(&step, 0),
                              tirx_open_element(&step, 1));
  MlirValue powers =
      tirx_generic_close(&step, tirx_value(&step.body, "math.exp", a->wide, 1, &gap));

  step = open_pair(a, powers, reduce_rows(a, powers, "arith.addf", 0), element);
  tirx_builder *body = &step.body;
  MlirValue total = tirx_open_element(&step, 1), zero = tirx_number(body, a->wide, 0);
  MlirValue is_empty = tirx_compare_floats(body, TIRX_FLOAT_OEQ, total, zero);
  MlirValue share = tirx_binary(body, "arith.divf", tirx_open_element(&step, 0), total);
  return tirx_generic_close(&step,
                            convert(body, tirx_select(body, is_empty, zero, share), element));
}

void tirx_decompose_attention(tirx_builder *b, MlirOperation op) {
  MlirValue query = tirx_operand(op, QUERY), key = tirx_operand(op, KEY);
  MlirValue value = tirx_operand(op, VALUE);
  MlirType element = tirx_element(tirx_type(query));
  int rank = (int)tirx_max(tirx_rank(query), 2);
  unsigned batch = tirx_all_loops(rank - 2), head = 1U << rank;
  attention a = {
      .b = b,
      .rank = rank,
      .wide = mlirTypeIsAF64(element) ? element : mlirF32TypeGet(b->run->context),
      .rows = tirx_all_loops(rank - 1),
      .scores = tirx_all_loops(rank),
      .queries = tirx_all_loops(rank - 1) | head,
      .keys = batch | 1U << (rank - 1) | head,
  };
  MlirValue sizes[TIRX_MAX_LOOPS];
  tirx_tensor_sizes(b, query, sizes);
  tirx_tensor_sizes(b, query, a.sizes);
  sizes[rank - 1] = tirx_tensor_size(b, value, rank - 1);
  a.sizes[rank - 1] = tirx_tensor_size(b, key, rank - 2);
  MlirValue scores = multiply(&a, (tirx_subscripted){query, a.queries},
                              (tirx_subscripted){key, a.keys}, a.scores, a.sizes);
  MlirValue weights = make_weights(&a, make_logits(&a, op, scores), element);
  MlirValue sums = multiply(&a, (tirx_subscripted){weights, a.scores},
                            (tirx_subscripted){value, a.keys}, a.queries, sizes);
  tirx_open_generic step = tirx_generic_open_map(b, sums, element);
  MlirValue result =
      tirx_generic_close(&step, convert(&step.body, tirx_open_element(&step, 0), element));
  mlirValueReplaceAllUsesOfWith(
      tirx_result(op, 0), tirx_value(b, "tensor.cast", tirx_type(tirx_result(op, 0)), 1, &result));
}
