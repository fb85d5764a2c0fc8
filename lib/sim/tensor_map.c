// Encoding tensor maps under the limits of cuTensorMapEncodeTiled, and editing them on the device.
#include "sim/tensor_map.h"

#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

#include <stdio.h>

enum { PACKED_4 = 13, PADDED_4, PADDED_6, MAX_RANK = 5 };

// Counts are stored less one, as in the hardware's format, so a map can be built from zeros.
typedef struct {
  uint64_t address, strides[4];
  uint32_t sizes[5];
  uint8_t box[5], element_strides[5];
  uint8_t rank, data_type, interleave, swizzle, atomicity, fill;
} stored_map;
_Static_assert(sizeof(stored_map) <= TIRX_SIM_TENSOR_MAP_BYTES, "a tensor map is 128 bytes");

static const sim_tensor_element elements[] = {
    {SIM_U8, 8, 8},           {SIM_U16, 16, 16},   {SIM_U32, 32, 32},       {SIM_S32, 32, 32},
    {SIM_U64, 64, 64},        {SIM_S64, 64, 64},   {SIM_F16, 16, 16},       {SIM_F32, 32, 32},
    {SIM_F64, 64, 64},        {SIM_BF16, 16, 16},  {SIM_F32, 32, 32, true}, {SIM_TF32, 32, 32},
    {SIM_TF32, 32, 32, true}, {SIM_NO_TYPE, 4, 4}, {SIM_NO_TYPE, 4, 8},     {SIM_NO_TYPE, 6, 8}};

sim_tensor_element sim_tensor_element_of(const tirx_sim_tensor_map *map) {
  return elements[map->data_type];
}

static const char *dimension_problem(const tirx_sim_tensor_map *map, uint32_t axis, uint32_t unit) {
  if (!map->sizes[axis] || map->sizes[axis] > UINT64_C(1) << 32)
    return "each size must be from 1 to 2^32";
  if (axis && (map->strides[axis - 1] % unit || map->strides[axis - 1] >> 40))
    return unit == 16 ? "each stride must be a multiple of 16 bytes, and less than 2^40"
                      : "each stride must be a multiple of 32 bytes, and less than 2^40";
  if (!map->box[axis] || map->box[axis] > 256)
    return "each extent of the box must be from 1 to 256";
  if (!map->element_strides[axis] || map->element_strides[axis] > 8)
    return "each element stride must be from 1 to 8";
  return NULL;
}

static const char *problem_of(const tirx_sim_tensor_map *map) {
  if (map->data_type >= SIM_COUNT(elements) || map->interleave > 2 ||
      map->swizzle > SIM_SWIZZLE_128B_ATOM_64B || map->l2_promotion > 3 || map->fill > 1)
    return "the data type, interleave, swizzle, promotion or fill is none of the driver's";
  if (!map->rank || map->rank > MAX_RANK)
    return "the rank must be from 1 to 5";
  bool padded = map->data_type >= PADDED_4;
  uint32_t unit = padded ? 32 : 16;
  if (!map->address || map->address % unit)
    return padded ? "the address must be a nonzero multiple of 32"
                  : "the address must be a nonzero multiple of 16";
  for (uint32_t axis = 0; axis < map->rank; ++axis)
    if (dimension_problem(map, axis, unit))
      return dimension_problem(map, axis, unit);
  uint32_t row_bits = map->box[0] * elements[map->data_type].shared_bits;
  if (row_bits % 128)
    return "a row of the box must be a multiple of 16 bytes";
  if (map->swizzle && row_bits > 8 * sim_swizzle_span(map->swizzle))
    return "a row of the box must not be longer than the swizzle";
  if (padded ? map->sizes[0] % 128 || map->box[0] != 128
             : map->data_type == PACKED_4 && map->sizes[0] % 2)
    return "rows of sub-byte types must be even, or if padded, a multiple of a box of 128";
  if (map->fill && !sim_is_float(elements[map->data_type].type))
    return "only floating-point types can be filled with NaN";
  return NULL;
}

static bool is_modelled(const tirx_sim_tensor_map *map) {
  return !map->interleave && map->swizzle != SIM_SWIZZLE_128B_ATOM_32B_FLIP_8B;
}

static const char UNMODELLED[] = "the simulator does not model interleaved layouts or 8-byte flips";

bool tirx_sim_tensor_map_encode(const tirx_sim_tensor_map *map,
                                uint8_t out_bytes[TIRX_SIM_TENSOR_MAP_BYTES],
                                tirx_sim_report *out_report) {
  tirx_sim_report_clear(out_report);
  const char *problem = problem_of(map);
  if (problem || !is_modelled(map)) {
    char text[160];
    snprintf(text, sizeof text, "in a tensor map, %s", problem ? problem : UNMODELLED);
    sim_report_set(out_report, problem ? TIRX_SIM_LAUNCH : TIRX_SIM_UNSUPPORTED, text);
    return false;
  }
  stored_map stored;
  memset(&stored, 0, sizeof stored);
  stored.address = map->address;
  stored.rank = (uint8_t)(map->rank - 1);
  stored.data_type = (uint8_t)map->data_type;
  stored.swizzle = (uint8_t)SIM_MIN(map->swizzle, SIM_SWIZZLE_128B);
  stored.atomicity = (uint8_t)(map->swizzle - stored.swizzle);
  stored.fill = (uint8_t)map->fill;
  for (uint32_t axis = 0; axis < map->rank; ++axis) {
    if (axis)
      stored.strides[axis - 1] = map->strides[axis - 1];
    stored.sizes[axis] = (uint32_t)(map->sizes[axis] - 1);
    stored.box[axis] = (uint8_t)(map->box[axis] - 1);
    stored.element_strides[axis] = (uint8_t)(map->element_strides[axis] - 1);
  }
  memset(out_bytes, 0, TIRX_SIM_TENSOR_MAP_BYTES);
  memcpy(out_bytes, &stored, sizeof stored);
  return true;
}

tirx_sim_tensor_map sim_load_tensor_map(sim_warp *warp, unsigned lane, uint64_t address) {
  sim_place place = sim_locate(warp, lane, SIM_GENERIC, address, TIRX_SIM_TENSOR_MAP_BYTES, 64);
  if (place.region->space != SIM_GLOBAL && place.region->space != SIM_PARAMETER)
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
             "a tensor map must be in parameter, constant or global memory, not at %s",
             sim_name_place(warp->run, place));
  sim_access access = sim_thread_access(warp, SIM_READS);
  sim_access_lane(&access, lane);
  stored_map stored;
  memcpy(&stored, sim_touch(&access, place, TIRX_SIM_TENSOR_MAP_BYTES), sizeof stored);
  tirx_sim_tensor_map map = {
      stored.data_type,
      stored.rank + 1u,
      stored.address,
      .interleave = stored.interleave,
      .swizzle = stored.swizzle > SIM_SWIZZLE_128B ? UINT32_MAX : stored.swizzle + stored.atomicity,
      .fill = stored.fill};
  memcpy(map.strides, stored.strides, sizeof map.strides);
  for (int axis = 0; axis < MAX_RANK; ++axis) {
    map.sizes[axis] = stored.sizes[axis] + UINT64_C(1);
    map.box[axis] = stored.box[axis] + 1u;
    map.element_strides[axis] = stored.element_strides[axis] + 1u;
  }
  if (problem_of(&map))
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "%s is no valid tensor map: %s",
             sim_name_place(warp->run, place), problem_of(&map));
  if (!is_modelled(&map))
    sim_stop(warp, 1u << lane, TIRX_SIM_UNSUPPORTED, "%s", UNMODELLED);
  return map;
}

#define FIELDS                                                                                     \
  "box_dim|global_dim|global_stride|element_stride|global_address|rank|elemtype|"                  \
  "interleave_layout|swizzle_mode|swizzle_atomicity|fill_mode"
enum {
  BOX,
  SIZE,
  STRIDE,
  ELEMENT_STRIDE,
  ADDRESS,
  RANK,
  TYPE,
  INTERLEAVE,
  SWIZZLE,
  ATOMICITY,
  FILL
};

static void set_field(stored_map *map, unsigned field, unsigned axis, uint64_t value) {
  uint8_t *bytes[] = {[RANK] = &map->rank,
                      [INTERLEAVE] = &map->interleave,
                      [SWIZZLE] = &map->swizzle,
                      [ATOMICITY] = &map->atomicity,
                      [FILL] = &map->fill};
  if (field == BOX)
    map->box[axis] = (uint8_t)(value - 1);
  else if (field == SIZE)
    map->sizes[axis] = (uint32_t)(value - 1);
  else if (field == STRIDE)
    map->strides[axis] = value;
  else if (field == ELEMENT_STRIDE)
    map->element_strides[axis] = (uint8_t)(value - 1);
  else if (field == ADDRESS)
    map->address = value;
  else if (field == TYPE) // PTX numbers f32.ftz, f64 and bf16 in another order than the driver
    map->data_type = (uint8_t)(value == 8 ? 10 : value == 9 || value == 10 ? value - 1 : value);
  else
    *bytes[field] = (uint8_t)value;
}

static void replace_field(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_access access = sim_thread_access(warp, SIM_READS | SIM_WRITES);
  SIM_EACH_LANE (lane, lanes) {
    sim_place place =
        sim_locate(warp, lane, instruction->space, sim_address(warp, instruction->operands, lane),
                   TIRX_SIM_TENSOR_MAP_BYTES, TIRX_SIM_TENSOR_MAP_BYTES);
    sim_access_lane(&access, lane);
    uint8_t *bytes = sim_touch(&access, place, TIRX_SIM_TENSOR_MAP_BYTES);
    stored_map map;
    memcpy(&map, bytes, sizeof map);
    set_field(&map, instruction->operation, instruction->count,
              sim_value(warp, &instruction->operands[instruction->operand_count - 1], lane));
    memcpy(bytes, &map, sizeof map);
  }
}

static void publish_map(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  enum { SIZE_IN_BYTES = TIRX_SIM_TENSOR_MAP_BYTES };
  if (!sim_converge_warp(warp, lanes))
    return;
  sim_synchronize(warp, lanes);
  sim_place to = sim_locate(warp, 0, SIM_GLOBAL, sim_address(warp, &instruction->operands[0], 0),
                            SIZE_IN_BYTES, SIZE_IN_BYTES);
  sim_place from = sim_locate(warp, 0, SIM_SHARED, sim_address(warp, &instruction->operands[1], 0),
                              SIZE_IN_BYTES, SIZE_IN_BYTES);
  sim_access read = sim_thread_access(warp, SIM_READS), write = sim_thread_access(warp, SIM_WRITES);
  memcpy(sim_touch(&write, to, SIZE_IN_BYTES), sim_touch(&read, from, SIZE_IN_BYTES),
         SIZE_IN_BYTES);
  sim_synchronize(warp, lanes);
}

sim_handler *sim_decode_tensor_map(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "tensormap") < 0)
    return NULL;
  if (sim_need_choice(decoder, "replace|cp_fenceproxy")) {
    while (sim_take(decoder, "global|shared::cta|tensormap::generic|release|sync|aligned"))
      continue;
    sim_take_scope(decoder, SIM_GPU_SCOPE);
    sim_need_operands(decoder, "aai");
    return publish_map;
  }
  sim_need_choice(decoder, "tile");
  sim_need_choice(decoder, "b1024");
  sim_need_type(decoder, "b32|b64");
  instruction->space = sim_take_space(decoder);
  instruction->operation = (uint8_t)sim_need_choice(decoder, FIELDS);
  bool has_axis = instruction->operation < ADDRESS;
  sim_need_operands(decoder, has_axis ? "ais" : "as");
  uint64_t axis = has_axis ? instruction->operands[1].value : 0;
  if (axis >= MAX_RANK - (instruction->operation == STRIDE))
    sim_refuse(decoder, "names a dimension that no tensor map has");
  instruction->count = (uint16_t)axis;
  return replace_field;
}
