// How the register layouts of an op's operand and result must relate for no data to cross
// threads. Placement solves these relations, and the conversion to NVVM checks them.
// Each function returns false if no such layout exists, and gives renumbered registers.
#ifndef TIRX_ANALYSIS_DISTRIBUTION_H
#define TIRX_ANALYSIS_DISTRIBUTION_H

#include "ir/ir.h"

// The result dimension that dimension `source` of a tile.broadcast's operand becomes.
int tirx_broadcast_dimension(MlirOperation broadcast, int source);
// The permutation of a tile.transpose, as its attribute defines it.
void tirx_transpose_permutation(MlirOperation transpose, int64_t *out_permutation);

// From the result of a tile.broadcast to its operand.
bool tirx_layout_before_broadcast(MlirOperation op, const tirx_layout *result, tirx_layout *out);
// From the result of a tile.transpose to its operand.
bool tirx_layout_before_transpose(MlirOperation op, const tirx_layout *result, tirx_layout *out);
// From the tile that a gather or scatter moves to its index tiles.
bool tirx_layout_of_indices(MlirOperation op, const tirx_layout *tile, tirx_layout *out);
// From the operand of a tile.transpose, tile.reduce, tile.reshape or tile.slice to its result.
bool tirx_layout_after(MlirOperation op, const tirx_layout *operand, tirx_layout *out);

// Whether the same threads hold the same elements, however their registers are numbered.
bool tirx_same_threads(const tirx_layout *left, const tirx_layout *right);
// How many warps, in all the CTAs that take part, hold different parts of each line that a
// tile.reduce combines: the partial results that its scratch buffer holds.
int64_t tirx_partial_count(MlirOperation reduce, const tirx_layout *layout);

#endif
