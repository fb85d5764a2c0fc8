// What wgmma.c and promotion.c share.
#ifndef TIRX_CONVERSION_NVVM_WGMMA_H
#define TIRX_CONVERSION_NVVM_WGMMA_H

#include "conversion/nvvm/kernel.h"

enum { TIRX_WGMMA_ROWS = 64 };

typedef struct {
  tirx_kernel *k;
  tirx_spread spread; // Of the accumulator.
  tirx_values sums;
  MlirOperation op;
  const tirx_mma_kind *kind;
  int64_t columns, depth, step; // N of an instruction, K of the product and K of an instruction.
  MlirValue first_row;          // Of this warpgroup.
  tirx_values a_words;
  bool a_is_in_registers;
  tirx_spread a_spread;
  tirx_operand_matrix a, b;
  MlirValue a_anchor;         // Zero, which is added to A's descriptors.
  const char *before, *after; // If set, PTX that shares a statement with the instructions.
} tirx_wgmma;

// wgmma.c

// The instruction's order: for each 8 columns, a pair in the upper rows and one in the lower.
intptr_t tirx_fragment_register(const tirx_spread *spread, int64_t row, int64_t column,
                                intptr_t number);
// The instructions from `start` to `end` along K. The first adds to `sums` or overwrites them; they
// are in its own order, if there are any.
tirx_values tirx_wgmma_issue(const tirx_wgmma *self, tirx_builder *b, tirx_offset corner,
                             int64_t start, int64_t end, tirx_values sums, bool accumulates);
tirx_values tirx_wgmma_wait(tirx_builder *b, int64_t pending, tirx_values sums);

// promotion.c

// The N of each instruction of a promoted product.
int64_t tirx_piece_columns(tirx_kernel *k, MlirOperation mma);
void tirx_promote(tirx_wgmma *self, tirx_builder *b);
// False unless this async_barrier.wait_mma is for a promoted product.
bool tirx_finish_promotion(tirx_kernel *k, tirx_builder *b, MlirOperation wait);
// Ahead of any scf.for.
void tirx_start_promotions(tirx_kernel *k, tirx_builder *b, MlirOperation loop);

#endif
