// Lays the constants that the host function uses out as one block of bytes.

#include "conversion/host_constants.h"

#include <string.h>

// As workspace is aligned, so that TMA and the widest loads can read any constant.
enum { CONSTANT_ALIGNMENT = 256 };
// The length of an LLVM array type in the C API.
static const int64_t max_data_bytes = UINT32_MAX - 1;

typedef struct stored_constant {
  tirx_host_constant place;
  MlirOperation global;
} stored_constant;

static int64_t byte_count(tirx_run *run, MlirOperation use) {
  MlirType type = tirx_type(tirx_result(use, 0));
  int64_t bytes = tirx_element_bytes(type);
  for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); ++axis)
    if (__builtin_mul_overflow(bytes, mlirShapedTypeGetDimSize(type, axis), &bytes))
      return max_data_bytes + 1;
  MlirAttribute layout = mlirMemRefTypeGetLayout(type);
  if (!mlirAttributeIsAAffineMap(layout))
    tirx_fail(run, use, "a constant must have the identity layout");
  return tirx_min(bytes, max_data_bytes + 1);
}

static void write_constant(tirx_run *run, const stored_constant *constant, char *out_bytes) {
  MlirAttribute value = tirx_attr(constant->global, "initial_value");
  int64_t bytes = constant->place.bytes;
  if (!bytes)
    return;
  if (mlirAttributeIsADenseResourceElements(value)) {
    MlirStringRef blob = tirx_resource_bytes(value);
    if ((int64_t)blob.length != bytes)
      tirx_fail(run, constant->global,
                "this constant needs %lld bytes, and its resource has %zu; export the program "
                "with its weights, not with them elided",
                (long long)bytes, blob.length);
    memcpy(out_bytes, blob.data, blob.length);
    return;
  }
  if (!mlirAttributeIsADenseElements(value))
    tirx_fail(run, constant->global, "write this constant as dense<...> or dense_resource<...>");
  MlirType element = tirx_element(mlirAttributeGetType(value));
  if (mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == 1) {
    for (int64_t index = 0; index < bytes; ++index)
      out_bytes[index] = (char)mlirDenseElementsAttrGetBoolValue(value, index);
    return;
  }
  int64_t stored = mlirDenseElementsAttrIsSplat(value) ? tirx_element_bytes(element) : bytes;
  for (int64_t offset = 0; offset < bytes; offset += stored)
    memcpy(out_bytes + offset, mlirDenseElementsAttrGetRawData(value), (size_t)stored);
}

tirx_host_constants tirx_host_pack_constants(tirx_run *run, MlirOperation function) {
  tirx_map globals = {0}, by_value = {0};
  TIRX_EACH_OP (op, tirx_body(run->module, 0))
    if (tirx_is(op, "memref.global"))
      tirx_map_set(
          run->arena, &globals,
          mlirFlatSymbolRefAttrGet(run->context, tirx_string(tirx_text(op, "sym_name"))).ptr,
          op.ptr);

  tirx_host_constants constants = {0};
  TIRX_LIST(stored_constant *) stored = {0};
  int64_t size = 0;
  tirx_ops uses = tirx_collect(run->arena, function, "memref.get_global");
  TIRX_EACH (use, uses) {
    MlirOperation global = {tirx_map_get(&globals, tirx_attr(*use, "name").ptr)};
    if (!global.ptr || !tirx_has(global, "constant") || !tirx_has(global, "initial_value") ||
        mlirAttributeIsAUnit(tirx_attr(global, "initial_value")))
      tirx_fail(run, *use, "a global must be a constant with a value; pass state as an argument");
    const void *value = tirx_attr(global, "initial_value").ptr;
    stored_constant *constant = tirx_map_get(&by_value, value);
    if (!constant) {
      constant = TIRX_NEW(run->arena, stored_constant, 1);
      *constant = (stored_constant){
          {tirx_round_up(size, CONSTANT_ALIGNMENT), byte_count(run, *use)}, global};
      size = constant->place.offset + constant->place.bytes;
      if (size > max_data_bytes)
        tirx_fail(run, *use,
                  "a program holds less than 4 GiB of constants; pass some as arguments");
      tirx_map_set(run->arena, &by_value, value, constant);
      TIRX_PUSH(run->arena, &stored, constant);
    }
    tirx_map_set(run->arena, &constants.places, tirx_result(*use, 0).ptr, &constant->place);
  }
  if (!uses.count)
    return constants;

  char *bytes = TIRX_NEW(run->arena, char, size + 1);
  TIRX_EACH (constant, stored)
    write_constant(run, *constant, bytes + (*constant)->place.offset);
  bytes[size] = 1; // PTX leaves out an array's trailing zeros.
  constants.data = mlirStringAttrGet(run->context, mlirStringRefCreate(bytes, (size_t)size + 1));
  return constants;
}
