#include "conversion/nvvm/llvm.h"

#include <mlir-c/Dialect/LLVM.h>
#include <stdio.h>
#include <string.h>

MlirType tirx_pointer_type(tirx_builder *b, tirx_address_space space) {
  return mlirLLVMPointerTypeGet(b->run->context, space);
}

void tirx_set_parsed(MlirOperation op, const char *name, const char *attribute) {
  tirx_set(op, name, mlirAttributeParseGet(mlirOperationGetContext(op), tirx_string(attribute)));
}

void tirx_set_i32(MlirOperation op, const char *name, int32_t value) {
  tirx_set(op, name,
           mlirIntegerAttrGet(mlirIntegerTypeGet(mlirOperationGetContext(op), 32), value));
}

MlirValue tirx_special_register(tirx_builder *b, const char *name) {
  return tirx_value(b, tirx_arena_format(b->run->arena, "nvvm.read.ptx.sreg.%s", name),
                    tirx_integer_type(b, 32), TIRX_NONE);
}

MlirValue tirx_pointer_add(tirx_builder *b, MlirValue pointer, MlirValue bytes) {
  const int32_t dynamic_index = INT32_MIN;
  MlirValue sum =
      tirx_value(b, "llvm.getelementptr", tirx_type(pointer), TIRX_VALUES(pointer, bytes));
  MlirOperation op = tirx_definition(sum);
  tirx_set(op, "rawConstantIndices", mlirDenseI32ArrayGet(b->run->context, 1, &dynamic_index));
  tirx_set(op, "elem_type", mlirTypeAttrGet(tirx_integer_type(b, 8)));
  return sum;
}

MlirValue tirx_pointer_from(tirx_builder *b, MlirValue address, tirx_address_space space) {
  return tirx_value(b, "llvm.inttoptr", tirx_pointer_type(b, space), 1, &address);
}

MlirValue tirx_bitcast(tirx_builder *b, MlirValue value, MlirType type) {
  if (tirx_is(tirx_definition(value), "llvm.bitcast"))
    value = tirx_operand(tirx_definition(value), 0);
  return mlirTypeEqual(tirx_type(value), type) ? value
                                               : tirx_value(b, "llvm.bitcast", type, 1, &value);
}

MlirValue tirx_load(tirx_builder *b, MlirValue pointer, MlirType type, int64_t alignment) {
  MlirValue value = tirx_value(b, "llvm.load", type, 1, &pointer);
  tirx_set_integer(tirx_definition(value), "alignment", alignment);
  return value;
}

void tirx_store(tirx_builder *b, MlirValue value, MlirValue pointer, int64_t alignment) {
  tirx_set_integer(tirx_op(b, "llvm.store", TIRX_VALUES(value, pointer)), "alignment", alignment);
}

MlirType tirx_vector_type(intptr_t count, MlirType element) {
  return count == 1 ? element : mlirVectorTypeGet(1, (int64_t[]){count}, element);
}

// The vector that was split into just these elements, or null. LLVM would find it too, but later
// and at greater cost.
static MlirValue vector_behind(MlirType type, intptr_t count, const MlirValue *elements) {
  MlirValue vector = {0};
  for (intptr_t i = 0; i < count; ++i) {
    MlirOperation op = tirx_definition(elements[i]);
    int64_t position;
    if (!tirx_is(op, "llvm.extractelement") || (i && !tirx_same(tirx_operand(op, 0), vector)) ||
        !tirx_is_integer_constant(tirx_operand(op, 1), &position) || position != i)
      return (MlirValue){0};
    vector = tirx_operand(op, 0);
  }
  return vector.ptr && mlirTypeEqual(tirx_type(vector), type) ? vector : (MlirValue){0};
}

MlirValue tirx_make_vector(tirx_builder *b, intptr_t count, const MlirValue *elements) {
  if (count == 1)
    return elements[0];
  MlirType type = tirx_vector_type(count, tirx_type(elements[0]));
  MlirValue vector = vector_behind(type, count, elements);
  if (vector.ptr)
    return vector;
  vector = tirx_value(b, "llvm.mlir.poison", type, TIRX_NONE);
  for (intptr_t i = 0; i < count; ++i) {
    MlirValue position = tirx_i32(b, i);
    vector = tirx_value(b, "llvm.insertelement", type, TIRX_VALUES(vector, elements[i], position));
  }
  return vector;
}

void tirx_split_vector(tirx_builder *b, MlirValue vector, intptr_t count, MlirValue *out_elements) {
  out_elements[0] = vector;
  for (intptr_t i = 0; i < count && count > 1; ++i) {
    MlirValue position = tirx_i32(b, i);
    out_elements[i] = tirx_value(b, "llvm.extractelement", tirx_element(tirx_type(vector)),
                                 TIRX_VALUES(vector, position));
  }
}

static tirx_builder at_module_start(tirx_run *run) {
  tirx_builder b = {.run = run, .location = mlirOperationGetLocation(run->module)};
  return tirx_at_start(&b, tirx_body(run->module, 0));
}

MlirOperation tirx_create_global(tirx_run *run, const char *name, MlirType type,
                                 tirx_address_space space, MlirAttribute constant_value) {
  tirx_builder b = at_module_start(run);
  MlirOperation global = tirx_create(&b, "llvm.mlir.global", TIRX_NONE, TIRX_NONE, 1);
  tirx_set_text(global, "sym_name", name);
  tirx_set(global, "global_type", mlirTypeAttrGet(type));
  tirx_set(global, "linkage", mlirLLVMLinkageAttrGet(run->context, MlirLLVMLinkageExternal));
  tirx_set_i32(global, "addr_space", (int32_t)space);
  if (constant_value.ptr) {
    tirx_set(global, "value", constant_value);
    tirx_set_flag(global, "constant");
  }
  return global;
}

MlirValue tirx_address_of(tirx_builder *b, const char *name, tirx_address_space space) {
  MlirValue address = tirx_value(b, "llvm.mlir.addressof", tirx_pointer_type(b, space), TIRX_NONE);
  tirx_set(tirx_definition(address), "global_name",
           mlirFlatSymbolRefAttrGet(b->run->context, tirx_string(name)));
  return address;
}

MlirValue tirx_call(tirx_builder *b, const char *name, MlirType result, intptr_t count,
                    const MlirValue *operands) {
  tirx_run *run = b->run;
  MlirAttribute callee = mlirFlatSymbolRefAttrGet(run->context, tirx_string(name));
  if (!tirx_symbol_lookup(run->module, callee).ptr) {
    MlirType *types = TIRX_NEW(run->arena, MlirType, count);
    for (intptr_t i = 0; i < count; ++i)
      types[i] = tirx_type(operands[i]);
    tirx_builder top = at_module_start(run);
    MlirOperation declaration = tirx_create(&top, "llvm.func", TIRX_NONE, TIRX_NONE, 1);
    tirx_set_text(declaration, "sym_name", name);
    tirx_set(declaration, "function_type",
             mlirTypeAttrGet(mlirLLVMFunctionTypeGet(result, count, types, false)));
  }
  MlirValue value = tirx_value(b, "llvm.call", result, count, operands);
  MlirOperation call = tirx_definition(value);
  tirx_set(call, "callee", callee);
  tirx_set_segments(call, 2, (int32_t[]){(int32_t)count, 0});
  tirx_set(call, "op_bundle_sizes", mlirDenseI32ArrayGet(run->context, 0, NULL));
  return value;
}

// Room for an operand's number or constraint, with what stands around it.
enum { OPERAND_BYTES = sizeof ", $2147483647" };

const char *tirx_operand_list(tirx_arena *arena, intptr_t first, intptr_t count) {
  char *list = TIRX_NEW(arena, char, count *OPERAND_BYTES + sizeof "{}"), *end = list;
  *end++ = '{';
  for (intptr_t i = 0; i < count; ++i)
    end += snprintf(end, OPERAND_BYTES, "%s$%d", i ? ", " : "", (int)(first + i));
  *end = '}';
  return list;
}

static const char *constraint_of(MlirType type) {
  if (mlirTypeIsAF32(type))
    return "f";
  if (mlirTypeIsAF64(type))
    return "d";
  if (mlirTypeIsALLVMPointerType(type))
    return mlirLLVMPointerTypeGetAddressSpace(type) >= TIRX_SHARED_POINTER ? "r" : "l";
  unsigned width = mlirIntegerTypeGetWidth(type);
  return width == 1 ? "b" : width == 16 ? "h" : width == 32 ? "r" : "l";
}

static const char *constraints_of(tirx_arena *arena, const tirx_assembly *assembly) {
  intptr_t count = assembly->output_count + 2 * assembly->updated.count + assembly->inputs.count;
  char *text = TIRX_NEW(arena, char, (count + 1) * OPERAND_BYTES), *end = text;
  for (intptr_t i = 0; i < assembly->output_count; ++i)
    end = assembly->output_types
              ? stpcpy(stpcpy(end, ",=&"), constraint_of(assembly->output_types[i]))
              : stpcpy(stpcpy(end, ",="), constraint_of(assembly->output_type));
  TIRX_EACH (value, assembly->updated)
    end = stpcpy(stpcpy(end, ",="), constraint_of(tirx_type(*value)));
  TIRX_EACH (value, assembly->inputs)
    end = stpcpy(stpcpy(end, ","), constraint_of(tirx_type(*value)));
  for (intptr_t i = 0; i < assembly->updated.count; ++i)
    end += snprintf(end, OPERAND_BYTES, ",%d", (int)(assembly->output_count + i));
  if (!assembly->is_pure)
    stpcpy(end, ",~{memory}");
  return *text ? text + 1 : text;
}

tirx_values tirx_inline_ptx(tirx_builder *b, tirx_assembly assembly) {
  tirx_arena *arena = b->run->arena;
  intptr_t count = assembly.output_count + assembly.updated.count;
  MlirType *types = TIRX_NEW(arena, MlirType, count);
  for (intptr_t i = 0; i < assembly.output_count; ++i)
    types[i] = assembly.output_types ? assembly.output_types[i] : assembly.output_type;
  tirx_values operands = {0}, results = {0};
  TIRX_EACH (value, assembly.inputs)
    TIRX_PUSH(arena, &operands, *value);
  for (intptr_t i = 0; i < assembly.updated.count; ++i) {
    types[assembly.output_count + i] = tirx_type(assembly.updated.items[i]);
    TIRX_PUSH(arena, &operands, assembly.updated.items[i]);
  }
  MlirType type =
      count > 1 ? mlirLLVMStructTypeLiteralGet(b->run->context, count, types, false) : types[0];
  MlirOperation op =
      tirx_create(b, "llvm.inline_asm", operands.count, operands.items, count > 0, &type, 0);
  tirx_set_text(op, "asm_string", assembly.text);
  tirx_set_text(op, "constraints", constraints_of(arena, &assembly));
  if (!assembly.is_pure)
    tirx_set_flag(op, "has_side_effects");
  for (int64_t i = 0; i < count; ++i) {
    MlirValue result = tirx_result(op, 0);
    if (count > 1) {
      result = tirx_value(b, "llvm.extractvalue", types[i], 1, &result);
      tirx_set_array(tirx_definition(result), "position", 1, &i);
    }
    TIRX_PUSH(arena, &results, result);
  }
  return results;
}
