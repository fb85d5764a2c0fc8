// Moves elements of any type as 32-bit words.
#include "conversion/nvvm/llvm.h"

enum { BITS_PER_BYTE = 8, MAX_GROUP = 16 };

// An i1 takes a byte in memory, and an index eight. LLVM has no 8-bit floats.
static MlirType stored_type(tirx_builder *b, MlirType element) {
  return mlirTypeIsAFloat(element) && !tirx_is_float8(element)
             ? element
             : tirx_integer_type(b, (unsigned)tirx_element_bytes(element) * BITS_PER_BYTE);
}

static MlirValue to_stored(tirx_builder *b, MlirValue element) {
  MlirType type = tirx_type(element);
  if (tirx_is_float8(type))
    return tirx_value(b, "arith.bitcast", stored_type(b, type), 1, &element);
  return mlirTypeIsAFloat(type) ? element : tirx_cast(b, element, stored_type(b, type));
}

static MlirValue from_stored(tirx_builder *b, MlirValue stored, MlirType element) {
  if (tirx_is_float8(element))
    return tirx_value(b, "arith.bitcast", element, 1, &stored);
  if (mlirTypeIsAInteger(element) && mlirIntegerTypeGetWidth(element) == 1)
    return tirx_compare_to(b, TIRX_NE, stored, 0);
  return mlirTypeIsAFloat(element) ? stored : tirx_cast(b, stored, element);
}

static MlirType bits_type(tirx_builder *b, int64_t bytes) {
  return bytes <= TIRX_WORD_BYTES
             ? tirx_integer_type(b, (unsigned)bytes * BITS_PER_BYTE)
             : tirx_vector_type(bytes / TIRX_WORD_BYTES, tirx_integer_type(b, 32));
}

// The elements that are converted together: a word's worth, or one that is larger.
static intptr_t group_size(MlirType element, intptr_t count) {
  return tirx_min(count, tirx_max(TIRX_WORD_BYTES / tirx_element_bytes(element), 1));
}

tirx_values tirx_pack(tirx_builder *b, intptr_t count, const MlirValue *elements) {
  MlirType element = tirx_type(elements[0]);
  intptr_t group = group_size(element, count);
  int64_t bytes = group * tirx_element_bytes(element);
  tirx_values words = {0};
  for (intptr_t first = 0; first < count; first += group) {
    MlirValue stored[MAX_GROUP], parts[2];
    for (intptr_t i = 0; i < group; ++i)
      stored[i] = to_stored(b, elements[first + i]);
    MlirValue bits = tirx_bitcast(b, tirx_make_vector(b, group, stored), bits_type(b, bytes));
    if (bytes < TIRX_WORD_BYTES)
      bits = tirx_value(b, "arith.extui", tirx_integer_type(b, 32), 1, &bits);
    intptr_t part_count = bytes > TIRX_WORD_BYTES ? 2 : 1;
    tirx_split_vector(b, bits, part_count, parts);
    for (intptr_t i = 0; i < part_count; ++i)
      TIRX_PUSH(b->run->arena, &words, parts[i]);
  }
  return words;
}

void tirx_unpack(tirx_builder *b, const MlirValue *words, MlirType element, intptr_t count,
                 MlirValue *out_elements) {
  intptr_t group = group_size(element, count);
  int64_t bytes = group * tirx_element_bytes(element);
  intptr_t part_count = bytes > TIRX_WORD_BYTES ? 2 : 1;
  for (intptr_t first = 0; first < count; first += group, words += part_count) {
    MlirValue bits = tirx_make_vector(b, part_count, words);
    if (bytes < TIRX_WORD_BYTES)
      bits = tirx_cast(b, bits, bits_type(b, bytes));
    tirx_split_vector(b, tirx_bitcast(b, bits, tirx_vector_type(group, stored_type(b, element))),
                      group, &out_elements[first]);
    for (intptr_t i = first; i < first + group; ++i)
      out_elements[i] = from_stored(b, out_elements[i], element);
  }
}

void tirx_load_elements(tirx_builder *b, MlirValue pointer, MlirType element, intptr_t count,
                        MlirValue *out_elements) {
  int64_t bytes = count * tirx_element_bytes(element);
  MlirValue bits = tirx_load(b, pointer, bits_type(b, bytes), bytes), words[MAX_GROUP];
  tirx_split_vector(b, bits, tirx_max(bytes / TIRX_WORD_BYTES, 1), words);
  tirx_unpack(b, words, element, count, out_elements);
}

void tirx_store_elements(tirx_builder *b, MlirValue pointer, intptr_t count,
                         const MlirValue *elements) {
  int64_t bytes = count * tirx_element_bytes(tirx_type(elements[0]));
  tirx_values words = tirx_pack(b, count, elements);
  MlirValue bits = tirx_make_vector(b, words.count, words.items);
  tirx_store(b, bytes < TIRX_WORD_BYTES ? tirx_cast(b, bits, bits_type(b, bytes)) : bits, pointer,
             bytes);
}

MlirValue tirx_shuffle(tirx_builder *b, const char *kind, MlirValue value, int operand) {
  tirx_values words = tirx_pack(b, 1, &value);
  MlirValue all_lanes = tirx_i32(b, -1), lanes = tirx_i32(b, operand);
  MlirValue last_lane = tirx_i32(b, TIRX_WARP_LANES - 1);
  TIRX_EACH (word, words) {
    *word = tirx_value(b, "nvvm.shfl.sync", tirx_type(*word),
                       TIRX_VALUES(all_lanes, *word, lanes, last_lane));
    tirx_set_parsed(tirx_definition(*word), "kind",
                    tirx_arena_format(b->run->arena, "#nvvm<shfl_kind %s>", kind));
  }
  tirx_unpack(b, words.items, tirx_type(value), 1, &value);
  return value;
}
