#include "conversion/fingerprint.h"

// Names, types and attributes are unique in their context, so their addresses stand for them.
typedef struct {
  tirx_arena *arena;
  TIRX_LIST(uintptr_t) words;
  tirx_map numbers; // Of values and blocks, in the order in which they are first met.
} description;

static void add(description *d, uintptr_t word) { TIRX_PUSH(d->arena, &d->words, word); }

static void add_number_of(description *d, const void *entity) {
  if (!tirx_map_get(&d->numbers, entity))
    tirx_map_set(d->arena, &d->numbers, entity, (void *)(d->numbers.count + 1));
  add(d, (uintptr_t)tirx_map_get(&d->numbers, entity));
}

static void add_definition(description *d, MlirValue value) {
  add_number_of(d, value.ptr);
  add(d, (uintptr_t)tirx_type(value).ptr);
}

static void add_op(description *d, MlirOperation op);

static void add_block(description *d, MlirBlock block) {
  add_number_of(d, block.ptr);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); ++i)
    add_definition(d, tirx_argument(block, i));
  add(d, 0);
  TIRX_EACH_OP (op, block)
    add_op(d, op);
  add(d, 0);
}

// A zero ends each list.
static void add_op(description *d, MlirOperation op) {
  add(d, (uintptr_t)mlirOperationGetName(op).ptr);
  for (intptr_t i = 0, count = mlirOperationGetNumAttributes(op); i < count; ++i) {
    MlirNamedAttribute named = mlirOperationGetAttribute(op, i);
    add(d, (uintptr_t)named.name.ptr);
    add(d, (uintptr_t)named.attribute.ptr);
  }
  add(d, 0);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    add_number_of(d, tirx_operand(op, i).ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); ++i)
    add_number_of(d, mlirOperationGetSuccessor(op, i).ptr);
  add(d, 0);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    add_definition(d, tirx_result(op, i));
  add(d, 0);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i) {
    for (MlirBlock block = tirx_body(op, i); block.ptr; block = mlirBlockGetNextInRegion(block))
      add_block(d, block);
    add(d, 0);
  }
}

const void *tirx_fingerprint(tirx_run *run, MlirOperation function) {
  MlirAttribute name = tirx_attr(function, "sym_name");
  tirx_set_text(function, "sym_name", "");
  description d = {run->arena};
  add_op(&d, function);
  tirx_set(function, "sym_name", name);
  return mlirStringAttrGet(run->context, mlirStringRefCreate((const char *)d.words.items,
                                                             d.words.count * sizeof(uintptr_t)))
      .ptr;
}
