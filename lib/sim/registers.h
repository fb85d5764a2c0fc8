// Reading and writing operands, for one lane or for all 32. A register of up to 32 bits is 32
// words, one of 64 bits is 32 double words, and one of 128 bits is two of those. A predicate is a
// mask. Bits above a value's type are unspecified.
#ifndef TIRX_SIM_REGISTERS_H
#define TIRX_SIM_REGISTERS_H

#include "sim/machine.h"

typedef uint64_t sim_values[SIM_LANES];
typedef uint64_t sim_double_word __attribute__((may_alias));

SIM_INLINE uint32_t *sim_words(const sim_warp *warp, const sim_operand *operand) {
  return warp->registers + operand->index;
}

SIM_INLINE sim_double_word *sim_double_words(const sim_warp *warp, const sim_operand *operand) {
  return (sim_double_word *)sim_words(warp, operand);
}

SIM_INLINE uint32_t sim_predicate(const sim_warp *warp, const sim_operand *operand) {
  return warp->predicates[operand->index] ^ (operand->negated ? SIM_ALL_LANES : 0);
}

SIM_INLINE uint64_t sim_value(const sim_warp *warp, const sim_operand *operand, unsigned lane) {
  if (operand->kind == SIM_REGISTER)
    return operand->bytes > 4 ? sim_double_words(warp, operand)[lane]
                              : sim_words(warp, operand)[lane];
  return operand->kind == SIM_PREDICATE ? sim_predicate(warp, operand) >> lane & 1 : operand->value;
}

SIM_INLINE uint32_t sim_word(const sim_warp *warp, const sim_operand *operand, unsigned lane) {
  return (uint32_t)sim_value(warp, operand, lane);
}

SIM_INLINE uint64_t sim_address(const sim_warp *warp, const sim_operand *operand, unsigned lane) {
  return sim_value(warp, operand->items, lane) + operand->value;
}

SIM_INLINE void sim_set_value(sim_warp *warp, const sim_operand *operand, unsigned lane,
                              uint64_t value) {
  if (operand->kind == SIM_REGISTER && operand->bytes > 4) {
    sim_double_words(warp, operand)[lane] = value;
  } else if (operand->kind == SIM_REGISTER) {
    sim_words(warp, operand)[lane] = (uint32_t)value;
  } else if (operand->kind == SIM_PREDICATE) {
    uint32_t *mask = &warp->predicates[operand->index];
    *mask = (*mask & ~(1u << lane)) | (uint32_t)(value & 1) << lane;
  }
}

SIM_INLINE void sim_read(const sim_warp *warp, const sim_operand *operand,
                         uint64_t *restrict out_values) {
  if (operand->kind == SIM_REGISTER && operand->bytes > 4) {
    memcpy(out_values, sim_words(warp, operand), sizeof(sim_values));
  } else if (operand->kind == SIM_REGISTER) {
    const uint32_t *words = sim_words(warp, operand);
    SIM_ALL (lane)
      out_values[lane] = words[lane];
  } else if (operand->kind == SIM_PREDICATE) {
    uint64_t mask = sim_predicate(warp, operand);
    SIM_ALL (lane)
      out_values[lane] = mask >> lane & 1;
  } else {
    uint64_t value = operand->value;
    SIM_ALL (lane)
      out_values[lane] = value;
  }
}

// Reads values of `type`, extended to 64 bits.
SIM_INLINE void sim_read_extended(const sim_warp *warp, const sim_operand *operand, sim_type type,
                                  uint64_t *restrict out_values) {
  sim_read(warp, operand, out_values);
  uint64_t mask = sim_low_bits(sim_bits(type)), sign = sim_is_signed(type) ? mask / 2 + 1 : 0;
  SIM_ALL (lane)
    out_values[lane] = ((out_values[lane] & mask) ^ sign) - sign;
}

SIM_INLINE uint32_t sim_mask_of(const uint64_t *values) {
  uint32_t mask = 0;
  SIM_ALL (lane)
    mask |= (uint32_t)(values[lane] & 1) << lane;
  return mask;
}

// The lanes in which an operand is true.
SIM_INLINE uint32_t sim_read_mask(const sim_warp *warp, const sim_operand *operand) {
  if (operand->kind == SIM_PREDICATE)
    return sim_predicate(warp, operand);
  uint32_t mask = 0;
  SIM_ALL (lane)
    mask |= (uint32_t)(sim_word(warp, operand, lane) != 0) << lane;
  return mask;
}

SIM_INLINE void sim_write(sim_warp *warp, const sim_operand *operand,
                          const uint64_t *restrict values, uint32_t lanes) {
  if (operand->kind == SIM_REGISTER && operand->bytes > 4) {
    sim_double_word *words = sim_double_words(warp, operand);
    if (lanes == SIM_ALL_LANES)
      memcpy(words, values, sizeof(sim_values));
    else
      SIM_EACH_LANE (lane, lanes)
        words[lane] = values[lane];
  } else if (operand->kind == SIM_REGISTER) {
    uint32_t *words = sim_words(warp, operand);
    if (lanes == SIM_ALL_LANES)
      SIM_ALL (lane)
        words[lane] = (uint32_t)values[lane];
    else
      SIM_EACH_LANE (lane, lanes)
        words[lane] = (uint32_t)values[lane];
  } else if (operand->kind == SIM_PREDICATE) {
    uint32_t *mask = &warp->predicates[operand->index];
    *mask = (*mask & ~lanes) | (sim_mask_of(values) & lanes);
  }
}

SIM_INLINE void sim_write_mask(sim_warp *warp, const sim_operand *operand, uint32_t mask,
                               uint32_t lanes) {
  if (operand->kind == SIM_PREDICATE)
    warp->predicates[operand->index] = (warp->predicates[operand->index] & ~lanes) | (mask & lanes);
  else if (operand->kind == SIM_REGISTER)
    SIM_EACH_LANE (lane, lanes)
      sim_set_value(warp, operand, lane, mask >> lane & 1);
}

// Lays the items of a vector operand out as memory holds them, `size` bytes each.
SIM_INLINE void sim_gather_bytes(const sim_warp *warp, const sim_operand *vector, unsigned size,
                                 unsigned lane, uint8_t *out_bytes) {
  for (uint32_t i = 0; i < vector->count; ++i, out_bytes += size) {
    const sim_operand *item = &vector->items[i];
    uint64_t value[2] = {sim_value(warp, item, lane)};
    if (item->bytes == 16)
      value[1] = sim_double_words(warp, item)[SIM_LANES + lane];
    if (size == 4)
      memcpy(out_bytes, value, 4);
    else
      memcpy(out_bytes, value, size);
  }
}

SIM_INLINE void sim_scatter_bytes(sim_warp *warp, const sim_operand *vector, unsigned size,
                                  bool is_signed, unsigned lane, const uint8_t *bytes) {
  for (uint32_t i = 0; i < vector->count; ++i, bytes += size) {
    const sim_operand *item = &vector->items[i];
    uint64_t value[2] = {0};
    if (size == 4)
      memcpy(value, bytes, 4);
    else if (size == 2)
      memcpy(value, bytes, 2);
    else
      memcpy(value, bytes, size);
    sim_set_value(warp, item, lane, is_signed ? sim_extend(*value, 8 * size, true) : *value);
    if (item->bytes == 16)
      sim_double_words(warp, item)[SIM_LANES + lane] = value[1];
  }
}

#endif
