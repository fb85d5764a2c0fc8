// What an author wrote for single threads: regions, scalar accesses to buffers, and inline PTX.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

void tirx_lower_per_thread(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_builder inside = tirx_has(op, "elected") ? tirx_in_leader(k, b) : *b;
  tirx_lower_block(k, &inside, tirx_body(op, 0));
  // The ops that follow may be for whole warps.
  tirx_sync_warp(k, b);
}

void tirx_lower_thread_query(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue number = tirx_is(op, "tile.thread_id")
                         ? tirx_add(b, tirx_mul_by(b, k->team.warp, TIRX_WARP_LANES), k->lane)
                         : tirx_i32(b, (int64_t)k->team.warps * TIRX_WARP_LANES);
  tirx_bind_scalar(k, tirx_result(op, 0), tirx_cast(b, number, tirx_index_type(b)));
}

MlirValue tirx_stores_scalar(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_enclosing(op, "tile.per_thread").ptr)
    return tirx_bool(b, true);
  return tirx_compare_to(b, TIRX_EQ, tirx_or(b, k->lane, k->team.warp), 0);
}

void tirx_lower_buffer_element(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  bool writes = tirx_is(op, "memref.store");
  if (tirx_space_of(tirx_operand(op, writes)) != TIRX_SPACE_SHARED)
    tirx_fail(k->run, op, "use tile.read and tile.write on tensor memory");
  tirx_buffer buffer = tirx_buffer_of(k, tirx_operand(op, writes));
  tirx_position position = {0};
  for (int d = 0; d < buffer.shape.rank; ++d)
    position.at[d] =
        tirx_cast(b, tirx_scalar(k, tirx_operand(op, writes + 1 + d)), tirx_integer_type(b, 32));
  MlirValue pointer =
      tirx_element_pointer(k, b, &buffer, tirx_buffer_address(b, &buffer, position), 0);
  MlirValue value = writes ? tirx_scalar(k, tirx_operand(op, 0)) : (MlirValue){0};
  if (writes) {
    tirx_builder writer = tirx_when(b, tirx_stores_scalar(k, b, op));
    tirx_store_elements(&writer, pointer, 1, &value);
  } else {
    tirx_load_elements(b, pointer, buffer.element, 1, &value);
    tirx_bind_scalar(k, tirx_result(op, 0), value);
  }
}

// Narrow floats travel in .b16 registers, and indices in .b64 ones.
static MlirType register_type(tirx_builder *b, MlirType element) {
  if (mlirTypeIsAIndex(element))
    return tirx_integer_type(b, 64);
  return mlirTypeIsAFloat(element) && tirx_element_bytes(element) == 2 ? tirx_integer_type(b, 16)
                                                                       : element;
}

static MlirValue retype(tirx_builder *b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(tirx_type(value), type))
    return value;
  bool is_float = mlirTypeIsAFloat(type) || mlirTypeIsAFloat(tirx_type(value));
  return is_float ? tirx_bitcast(b, value, type) : tirx_cast(b, value, type);
}

static MlirValue ptx_operand(tirx_kernel *k, tirx_builder *b, MlirValue operand, intptr_t element) {
  if (!tirx_is_memref(operand)) {
    MlirValue value = tirx_lowered(k, operand).items[tirx_is_tile(operand) ? element : 0];
    return retype(b, value, register_type(b, tirx_type(value)));
  }
  if (tirx_space_of(operand) == TIRX_SPACE_GLOBAL)
    return tirx_cast(b, tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_ADDRESS, operand}),
                     tirx_integer_type(b, 64));
  tirx_buffer buffer = tirx_buffer_of(k, operand);
  MlirValue base = tirx_value(b, "llvm.ptrtoint", tirx_integer_type(b, 32), 1, &k->shared);
  return tirx_add(b, base, tirx_buffer_address(b, &buffer, tirx_origin(b, buffer.shape.rank)));
}

void tirx_lower_inline_ptx(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_arena *arena = k->run->arena;
  intptr_t results = tirx_result_count(op), count = 1;
  if (results && tirx_is_tile(tirx_result(op, 0))) {
    count = tirx_spread_of(k, op, tirx_result(op, 0)).count;
    tirx_require_one_layout(k, op);
  }
  MlirType *types = TIRX_NEW(arena, MlirType, results);
  tirx_values *outputs = TIRX_NEW(arena, tirx_values, results);
  for (intptr_t i = 0; i < results; ++i) {
    types[i] = register_type(b, tirx_element(tirx_type(tirx_result(op, i))));
    outputs[i] = tirx_new_values(k, count);
    tirx_bind(k, tirx_result(op, i), outputs[i]);
  }
  for (intptr_t r = 0; r < count; ++r) {
    tirx_assembly assembly = {tirx_text(op, "text"), .output_count = results, .output_types = types,
                              .is_pure = tirx_has(op, "pure")};
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
      MlirValue input = ptx_operand(k, b, tirx_operand(op, i), r);
      TIRX_PUSH(arena, &assembly.inputs, input);
    }
    tirx_values values = tirx_inline_ptx(b, assembly);
    for (intptr_t i = 0; i < results; ++i)
      outputs[i].items[r] = retype(b, values.items[i], tirx_element(tirx_type(tirx_result(op, i))));
  }
}
