// What wgmma, tcgen05.mma and mma share: operands in shared memory, and the product itself.
// Operands are unpacked to float, which holds every one exactly, as [k][row or column].
#ifndef TIRX_SIM_MATRIX_H
#define TIRX_SIM_MATRIX_H

#include "sim/tensor_map.h"

enum { SIM_MAX_N = 256, SIM_MAX_K = 64, SIM_K_BYTES = 32 };
enum { SIM_PITCH = SIM_MAX_N + 16 }; // keeps a column out of a single cache set

typedef float sim_panel[SIM_MAX_K][SIM_PITCH];

typedef struct sim_matrix_scratch {
  sim_panel a, b;
  float product[SIM_MAX_N][SIM_PITCH];
  float tables[SIM_TYPE_COUNT][256]; // the values of types of up to 8 bits
} sim_matrix_scratch;

sim_matrix_scratch *sim_scratch(sim_run *run);

// A decoded shared-memory descriptor, with what the instruction says of the operand.
typedef struct {
  uint32_t start, leading_offset, stride_offset, phase;
  sim_swizzle swizzle;
  sim_type type;
  unsigned container_bits; // the share of each element in a row: more than its own if padded
  bool transposed, negated;
} sim_shared_matrix;

// Decodes the fields that both generations of descriptor have.
sim_shared_matrix sim_decode_descriptor(uint64_t descriptor, sim_swizzle swizzle);
// 16 bytes of a K-major operand's row.
const uint8_t *sim_read_chunk(sim_access *access, sim_cta *cta, const sim_shared_matrix *matrix,
                              uint32_t row, uint32_t chunk);
// Unpacks `count` rows from `first` on into the panel, from its position `at` on.
void sim_read_matrix(sim_access *access, sim_cta *cta, const sim_shared_matrix *matrix,
                     uint32_t first, uint32_t count, sim_panel panel, uint32_t at);
// Element `index` of densely packed values.
float sim_packed_element(const sim_matrix_scratch *scratch, sim_type type, const void *bytes,
                         unsigned index);
// product[i][j] is the sum over k of left[k][i] × right[k][j]. The counts are multiples of 8.
void sim_multiply(sim_matrix_scratch *scratch, sim_panel left, uint32_t rows, sim_panel right,
                  uint32_t columns, uint32_t depth);

// Unpacks a warp's registers of A, for 16 rows, or of B, for 8 columns.
void sim_read_fragments(const sim_warp *warp, const sim_operand *registers, sim_type type,
                        bool is_a, sim_panel panel, uint32_t at);
// Adds 16 rows of the product to a warp's accumulators in the `kept` lanes, and stores them as
// they are in the others.
void sim_accumulate(sim_warp *warp, const sim_operand *results, const sim_operand *addends,
                    uint32_t kept, uint32_t first_row);
uint32_t sim_add_product(sim_type type, bool saturates, uint32_t addend, float product);

#endif
