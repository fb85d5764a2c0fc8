#include "sim/matrix.h"

#include "sim/finding.h"
#include "sim/registers.h"

enum { CHUNK = 16, CORE_ROWS = 8, ADDRESS_BITS = 18 };

sim_matrix_scratch *sim_scratch(sim_run *run) {
  if (run->scratch)
    return run->scratch;
  sim_matrix_scratch *scratch = run->scratch = sim_allocate(&run->heap, sizeof *scratch);
  for (unsigned code = 0; code < 256; ++code) {
    scratch->tables[SIM_U8][code] = (float)code;
    scratch->tables[SIM_S8][code] = (int8_t)code;
    for (sim_type type = SIM_E4M3; type <= SIM_UE4M3; ++type)
      scratch->tables[type][code] = (float)sim_float_value(type, code);
  }
  return scratch;
}

sim_shared_matrix sim_decode_descriptor(uint64_t descriptor, sim_swizzle swizzle) {
  return (sim_shared_matrix){sim_field(descriptor, 0, 14) << 4, sim_field(descriptor, 16, 14) << 4,
                             sim_field(descriptor, 32, 14) << 4, sim_field(descriptor, 49, 3),
                             swizzle};
}

SIM_INLINE const uint8_t *fetch(sim_access *access, sim_cta *cta, const sim_shared_matrix *matrix,
                                uint32_t offset) {
  uint32_t address = sim_swizzled(matrix->swizzle, matrix->start + offset, matrix->phase);
  address &= (uint32_t)sim_low_bits(ADDRESS_BITS);
  if (address < SIM_SHARED_BASE || address + CHUNK > cta->shared.size)
    sim_stop(
        access->warp, access->whole_warp ? 0 : 1u << access->lane, TIRX_SIM_OUT_OF_BOUNDS,
        "a matrix descriptor (start 0x%x, leading offset %u, stride offset %u) reaches address "
        "0x%x, but the CTA's shared memory is 0x%x to 0x%x",
        matrix->start, matrix->leading_offset, matrix->stride_offset, address, SIM_SHARED_BASE,
        (uint32_t)cta->shared.size);
  sim_shadow_touch(access, (sim_place){&cta->shared, address}, CHUNK);
  return cta->shared.data + address;
}

// The canonical layouts of PTX ISA 9.7.16.3.3, in chunks of 16 bytes.
const uint8_t *sim_read_chunk(sim_access *access, sim_cta *cta, const sim_shared_matrix *matrix,
                              uint32_t row, uint32_t chunk) {
  return fetch(access, cta, matrix,
               row % CORE_ROWS * sim_swizzle_span(matrix->swizzle) +
                   row / CORE_ROWS * matrix->stride_offset +
                   chunk * (matrix->swizzle ? CHUNK : matrix->leading_offset));
}

SIM_INLINE uint32_t transposed_offset(const sim_shared_matrix *matrix, uint32_t chunk, uint32_t k) {
  if (!matrix->swizzle)
    return chunk * matrix->stride_offset + k % CORE_ROWS * CHUNK +
           k / CORE_ROWS * matrix->leading_offset;
  uint32_t span = sim_swizzle_span(matrix->swizzle);
  uint32_t rows = matrix->swizzle == SIM_SWIZZLE_128B_ATOM_32B ? 4 : CORE_ROWS;
  return chunk * CHUNK % span + chunk * CHUNK / span * matrix->leading_offset + k % rows * span +
         k / rows * matrix->stride_offset;
}

float sim_packed_element(const sim_matrix_scratch *scratch, sim_type type, const void *bytes,
                         unsigned index) {
  unsigned bits = type == SIM_E2M3 || type == SIM_E3M2 ? 6 : sim_bits(type), first = index * bits;
  uint32_t word = 0;
  memcpy(&word, (const uint8_t *)bytes + first / 8, (first % 8 + bits + 7) / 8);
  if (bits > 8)
    return (float)sim_float_value(type, word);
  return scratch->tables[type][sim_field(word, first % 8, bits)];
}

SIM_INLINE void unpack_chunk(const sim_matrix_scratch *scratch, const sim_shared_matrix *matrix,
                             const uint8_t *bytes, float *out_values, size_t stride) {
  float sign = matrix->negated ? -1 : 1, values[8];
  uint16_t halves[8];
  memcpy(halves, bytes, sizeof halves);
  if (matrix->type == SIM_BF16 || matrix->type == SIM_F16) {
    if (matrix->type == SIM_BF16)
      for (size_t i = 0; i < 8; ++i)
        values[i] = sign * sim_f32((uint32_t)halves[i] << 16);
    else
      for (size_t i = 0; i < 8; ++i)
        values[i] = sign * sim_f16_value(halves[i]);
    for (size_t i = 0; i < 8; ++i)
      out_values[i * stride] = values[i];
  } else if (matrix->type == SIM_E4M3 || matrix->type == SIM_E5M2 || !sim_is_float(matrix->type)) {
    for (size_t i = 0; i < CHUNK; ++i)
      out_values[i * stride] = sign * scratch->tables[matrix->type][bytes[i]];
  } else {
    for (unsigned i = 0; i < 8 * CHUNK / matrix->container_bits; ++i)
      out_values[i * stride] = sign * sim_packed_element(scratch, matrix->type, bytes, i);
  }
}

SIM_VECTORIZED static void read_matrix(sim_access *access, sim_cta *cta,
                                       const sim_shared_matrix *matrix, uint32_t first,
                                       uint32_t count, sim_panel panel, uint32_t at) {
  const sim_matrix_scratch *scratch = access->warp->run->scratch;
  uint32_t per_chunk = 8 * CHUNK / matrix->container_bits;
  if (!matrix->transposed) {
    for (uint32_t row = 0; row < count; ++row)
      for (uint32_t chunk = 0; chunk < SIM_K_BYTES / CHUNK; ++chunk)
        unpack_chunk(scratch, matrix, sim_read_chunk(access, cta, matrix, first + row, chunk),
                     &panel[(size_t)chunk * per_chunk][0] + at + row, SIM_PITCH);
    return;
  }
  for (uint32_t k = 0; k < per_chunk * SIM_K_BYTES / CHUNK; ++k)
    for (uint32_t row = 0, chunk = first / per_chunk; row < count; row += per_chunk, ++chunk)
      unpack_chunk(scratch, matrix, fetch(access, cta, matrix, transposed_offset(matrix, chunk, k)),
                   &panel[k][at + row], 1);
}

void sim_read_matrix(sim_access *access, sim_cta *cta, const sim_shared_matrix *matrix,
                     uint32_t first, uint32_t count, sim_panel panel, uint32_t at) {
  read_matrix(access, cta, matrix, first, count, panel, at);
}

// Products of the narrow types are exact in float, so fusing them with the sum changes nothing.
SIM_VECTORIZED static void multiply_panels(sim_matrix_scratch *scratch, sim_panel left, uint32_t m,
                                           sim_panel right, uint32_t n, uint32_t depth) {
#pragma STDC FP_CONTRACT ON
  enum { ROWS = 4, WIDTH = 16 };
  typedef float vector __attribute__((vector_size(WIDTH * sizeof(float)), aligned(4)));
  for (uint32_t column = 0; column < n; column += WIDTH)
    for (uint32_t row = 0; row < m; row += ROWS) {
      vector sums[ROWS] = {0};
      for (uint32_t k = 0; k < depth; ++k) {
        vector b = *(const vector *)&right[k][column];
        for (uint32_t i = 0; i < ROWS; ++i)
          sums[i] += left[k][row + i] * b;
      }
      for (uint32_t i = 0; i < ROWS; ++i)
        *(vector *)&scratch->product[row + i][column] = sums[i];
    }
}

void sim_multiply(sim_matrix_scratch *scratch, sim_panel left, uint32_t rows, sim_panel right,
                  uint32_t columns, uint32_t depth) {
  multiply_panels(scratch, left, rows, right, columns, depth);
}

void sim_read_fragments(const sim_warp *warp, const sim_operand *registers, sim_type type,
                        bool is_a, sim_panel panel, uint32_t at) {
  unsigned per_word = 32 / sim_bits(type), halves = is_a ? 2 : 1;
  for (unsigned index = 0; index < registers->count; ++index)
    SIM_ALL (lane) {
      uint32_t word = sim_word(warp, &registers->items[index], lane);
      unsigned k = (index / halves * 4 + lane % 4) * per_word, row = index % halves * 8 + lane / 4;
      if (type == SIM_BF16) {
        panel[k][at + row] = sim_f32(word << 16);
        panel[k + 1][at + row] = sim_f32(word >> 16 << 16);
        continue;
      }
      for (unsigned i = 0; i < per_word; ++i)
        panel[k + i][at + row] = sim_packed_element(warp->run->scratch, type, &word, i);
    }
}

uint32_t sim_add_product(sim_type type, bool saturates, uint32_t addend, float product) {
  if (type == SIM_F16)
    return sim_f16_nearest(sim_f32_bits(sim_f16_value(addend) + product));
  if (type == SIM_F32)
    return sim_f32_bits(sim_f32(addend) + product);
  int64_t sum = (int64_t)(int32_t)addend + (int64_t)product;
  return (uint32_t)(saturates ? SIM_MAX(SIM_MIN(sum, INT32_MAX), INT32_MIN) : sum);
}

// Four registers hold 16 rows of 8 columns; a lane has two neighbours in each half of the rows.
SIM_VECTORIZED static void accumulate_f32(sim_warp *warp, const sim_operand *results, bool keeps,
                                          const float (*product)[SIM_PITCH]) {
  for (size_t index = 0; index < results->count; index += 2) {
    const float (*rows)[SIM_PITCH] = product + index % 4 * 4;
    float tile[2 * SIM_LANES];
    for (size_t row = 0; row < 8; ++row)
      memcpy(tile + 8 * row, &rows[row][index / 4 * 8], 8 * sizeof(float));
    for (size_t odd = 0; odd < 2; ++odd) {
      uint32_t *words = sim_words(warp, &results->items[index + odd]);
      SIM_ALL (lane)
        words[lane] = sim_f32_bits(tile[2 * lane + odd] + (keeps ? sim_f32(words[lane]) : 0));
    }
  }
}

void sim_accumulate(sim_warp *warp, const sim_operand *results, const sim_operand *addends,
                    uint32_t kept, uint32_t first_row) {
  const float (*product)[SIM_PITCH] = warp->run->scratch->product + first_row;
  sim_type type = warp->instruction->type;
  bool saturates = warp->instruction->flags & SIM_FINITE;
  if (type == SIM_F32 && results == addends && (!kept || kept == SIM_ALL_LANES)) {
    accumulate_f32(warp, results, kept, product);
    return;
  }
  unsigned per_word = type == SIM_F16 ? 2 : 1;
  SIM_ALL (lane) {
    uint32_t words[SIM_MAX_N / 2];
    for (unsigned index = 0; index < results->count; ++index) {
      uint32_t addend = kept >> lane & 1 ? sim_word(warp, &addends->items[index], lane) : 0;
      words[index] = 0;
      for (unsigned part = 0; part < per_word; ++part) {
        unsigned element = index * per_word + part;
        float term =
            product[element / 2 % 2 * 8 + lane / 4][element / 4 * 8 + lane % 4 * 2 + element % 2];
        words[index] |= sim_add_product(type, saturates, addend >> 16 * part, term) << 16 * part;
      }
    }
    for (unsigned index = 0; index < results->count; ++index)
      sim_set_value(warp, &results->items[index], lane, words[index]);
  }
}
