// Code for single threads. Outside a tile.per_thread, a scalar is the same in all of a role.
#include "dialects/tile/types.h"

#include <string.h>

enum { MAX_MEMREFS = 3 };

static bool verify_in_thread(MlirOperation op) {
  return is_inside(op, "tile.per_thread") ||
         tirx_emit_op_error(op, "may differ from thread to thread, so it must be inside a "
                                "'tile.per_thread'");
}

static bool has_prefix(MlirOperation op, const char *prefix) {
  MlirStringRef name = mlirIdentifierStr(mlirOperationGetName(op));
  return name.length >= strlen(prefix) && !strncmp(name.data, prefix, strlen(prefix));
}

static bool is_collective(MlirOperation op, bool is_elected) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (mlirTypeIsATensor(operand_type(op, i)))
      return true;
  if (mlirOperationGetNumResults(op) && mlirTypeIsATensor(result_type(op)))
    return true;
  if (op_is_named(op, "async_barrier.sync"))
    return is_elected;
  return (has_prefix(op, "async_barrier.") && !op_is_named(op, "async_barrier.fence")) ||
         has_prefix(op, "tile.copy_") || op_is_named(op, "tile.mma_into") ||
         op_is_named(op, "tile.alloc") || op_is_named(op, "tile.per_thread");
}

static MlirWalkResult check_nested(MlirOperation op, void *data) {
  MlirOperation *region = data;
  if (op.ptr == region->ptr || !is_collective(op, has_attribute(*region, "elected")))
    return MlirWalkResultAdvance;
  tirx_emit_op_error(op, "is for all of a role's threads together: move it out of the "
                         "'tile.per_thread'");
  region->ptr = NULL;
  return MlirWalkResultInterrupt;
}

static bool verify_per_thread(MlirOperation op) {
  MlirOperation region = op;
  mlirOperationWalk(op, check_nested, &region, MlirWalkPreOrder);
  return region.ptr && tirx_verify_in_launch(op) && tirx_verify_no_arguments(op);
}

static bool is_register(MlirType type) {
  return tirx_kind_tile.accepts(type) || tirx_kind_element.accepts(type);
}

static bool is_byte(MlirType element) {
  if (mlirTypeIsAFloat(element))
    return mlirFloatTypeGetWidth(element) <= 8;
  return mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == 8;
}

static bool is_ptx_operand(MlirType type) {
  return is_register(type) || tirx_kind_global.accepts(type) ||
         tirx_kind_shared_buffer.accepts(type);
}

static const tirx_type_kind ptx_result = {"a scalar or a tile", is_register};
static const tirx_type_kind ptx_operand = {"a scalar, a tile, a global or a shared buffer",
                                           is_ptx_operand};

// LLVM reads `$` as the start of an operand's number, and `$$` as a dollar.
static bool verify_references(MlirOperation op) {
  MlirStringRef text = mlirStringAttrGetValue(attribute_named(op, "text"));
  intptr_t count = mlirOperationGetNumResults(op) + mlirOperationGetNumOperands(op);
  for (size_t i = 0; i < text.length; i++) {
    if (!text.data[i] || (unsigned char)text.data[i] > '~')
      return tirx_emit_op_error(op, "needs its text to be ASCII");
    if (text.data[i] != '$')
      continue;
    if (i + 1 < text.length && text.data[i + 1] == '$') {
      ++i;
      continue;
    }
    intptr_t number = 0;
    size_t start = i + 1, end = start;
    for (; end < text.length && text.data[end] >= '0' && text.data[end] <= '9' && number < count;
         end++)
      number = number * 10 + text.data[end] - '0';
    if (end == start || number >= count)
      return tirx_emit_op_error(op,
                                "has %td results and operands, so each '$' must be followed by a "
                                "number below that, or by another '$'",
                                count);
  }
  return true;
}

static bool verify_inline_ptx(MlirOperation op) {
  intptr_t results = mlirOperationGetNumResults(op), memrefs = 0;
  bool is_elementwise = results && mlirTypeIsATensor(result_type(op));
  tirx_shape shape = is_elementwise ? tirx_verified_shape(result_type(op)) : (tirx_shape){0};
  for (intptr_t i = 0; i < results + mlirOperationGetNumOperands(op); i++) {
    MlirType type = i < results ? mlirValueGetType(mlirOperationGetResult(op, i))
                                : operand_type(op, i - results);
    memrefs += mlirTypeIsAMemRef(type);
    tirx_shape own = mlirTypeIsATensor(type) ? tirx_verified_shape(type) : (tirx_shape){0};
    if (mlirTypeIsATensor(type) ? !is_elementwise || !tirx_shapes_agree(&own, &shape)
                                : is_elementwise && i < results)
      return tirx_emit_op_error(op, "on tiles must give only tiles, all of its operands' shape");
    MlirType element = tirx_verified_element(type);
    if (!mlirTypeIsAMemRef(type) && is_byte(element))
      return tirx_emit_op_error(op, "cannot keep 8 bits in a register: extend them to 16");
  }
  if (is_elementwise && !has_attribute(op, "pure"))
    return tirx_emit_op_error(op, "on tiles must be 'pure', as an element may be computed twice");
  if (memrefs > (has_attribute(op, "pure") ? 0 : MAX_MEMREFS))
    return tirx_emit_op_error(op, "may take %d memrefs, and none if it is 'pure'", MAX_MEMREFS);
  return (is_elementwise || verify_in_thread(op)) && verify_references(op) &&
         tirx_verify_layouts(op);
}

static void inline_ptx_effects(MlirOperation op, tirx_effect_callback callback, void *user_data) {
  if (has_attribute(op, "pure"))
    return;
  for (intptr_t i = -1; i < mlirOperationGetNumOperands(op); i++) {
    if (i >= 0 && !mlirTypeIsAMemRef(operand_type(op, i)))
      continue;
    MlirValue memory = i < 0 ? (MlirValue){NULL} : mlirOperationGetOperand(op, i);
    callback(TIRX_EFFECT_READ, memory, user_data);
    callback(TIRX_EFFECT_WRITE, memory, user_data);
  }
}

const tirx_op_def tirx_tile_thread_ops[] = {
    {.name = "tile.per_thread",
     .summary = "Scalar code that each thread of the role runs for itself",
     .description =
         "With `elected`, one thread runs it. Only here can scalars differ between threads. The "
         "body has no tiles; it reaches globals and shared buffers by `memref.load`, "
         "`memref.store` and `tile.inline_ptx`. The region as a whole is ordered with the ops "
         "around it. Inside it, threads wait for each other only at an `async_barrier.sync`, which "
         "all of them must reach.",
     .example = "tile.per_thread elected {\n}",
     .syntax = "(`elected` $elected^)? attr-dict-with-keyword $body",
     .attributes = {{"elected", &tirx_kind_unit, TIRX_OPTIONAL}},
     .regions = {"body"},
     .traits = TIRX_TRAIT_NO_TERMINATOR | TIRX_TRAIT_RECURSIVE_EFFECTS,
     .verify = verify_per_thread},

    {.name = "tile.thread_id",
     .summary = "This thread's number in its role, inside a `tile.per_thread`",
     .description = "Outside roles, the role is the whole CTA. Lane `l` of warp `w` is `32w + l`.",
     .example = "tile.per_thread {\n  %thread = tile.thread_id\n}",
     .syntax = "attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "thread",
     .verify = verify_in_thread},

    {.name = "tile.thread_count",
     .summary = "The number of the role's threads, inside a `tile.per_thread`",
     .example = "tile.per_thread {\n  %threads = tile.thread_count\n}",
     .syntax = "attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "threads",
     .verify = verify_in_thread},

    {.name = "tile.inline_ptx",
     .summary = "PTX instructions, on scalars or on each element of tiles",
     .description =
         "`$0`, `$1`... are the results and then the operands, in registers of their types (i1 is "
         "a predicate); `$$` is a dollar. A result never shares a register with an operand. A "
         "global stands for the 64-bit address of its first element and a shared buffer for its "
         "32-bit one, before any swizzle; the text may read and write those, up to three, and no "
         "other memory of the program. `pure` promises results that depend only on the operands, "
         "and no effect. On tiles the op must be `pure`, and scalar operands serve every element. "
         "On scalars it stands in a `tile.per_thread`.",
     .example = "%fast = tile.inline_ptx pure \"ex2.approx.f32 $0, $1;\" (%sum) : "
                "tensor<128x256xf32> -> tensor<128x256xf32>",
     .syntax = "(`pure` $pure^)? $text ` ` `(` $operands `)` attr-dict (`:` type($operands)^)? "
               "(`->` type($results)^)?",
     .operands = {{"operands", &ptx_operand, TIRX_VARIADIC}},
     .results = {{"results", &ptx_result, TIRX_VARIADIC}},
     .attributes = {{"text", &tirx_kind_string}, {"pure", &tirx_kind_unit, TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_ELEMENTWISE,
     .verify = verify_inline_ptx,
     .more_effects = inline_ptx_effects},
    {0},
};
