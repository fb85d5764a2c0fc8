// Kernels on rows: sums over the same axes, which make up a row, and the members between and after
// them, each of which has a value for every element or for every row.
//
//   forall (i) { peak = max_j x[i, j]  total = sum_j exp(x[i, j] - peak)  y[i, j] = ... / total }
//
// A row that fits the registers of a CTA, or of a cluster, is one tile. A longer one is read in
// passes: each gathers the sums whose terms are known by then, and the last one writes.
#ifndef TIRX_TRANSFORMS_FRONTEND_ROWS_H
#define TIRX_TRANSFORMS_FRONTEND_ROWS_H

#include "transforms/frontend/kernel.h"

// Gives every member its axes. False if the members do not work on the same rows.
bool tirx_rows_align(tirx_kernel *kernel);
// Whether the member has a value for each element of a row.
bool tirx_rows_is_wide(const tirx_kernel *kernel, const tirx_member *member);
// Whether any results of that kind leave the kernel.
bool tirx_rows_store_any(const tirx_kernel *kernel, bool are_wide);
// Gives each sum its pass and the form of its terms. Returns the number of passes.
int tirx_rows_plan_passes(tirx_arena *arena, const tirx_kernel *kernel);
void tirx_rows_choose_tile(const tirx_target *target, tirx_kernel *kernel);
// False if the rows are so few and long that split sums would be faster.
bool tirx_rows_suit_device(const tirx_target *target, const tirx_kernel *kernel);
// Builds the launches, of which the host picks one by the length of a dynamic row.
void tirx_rows_build(tirx_builder *host, const tirx_kernel *kernel, const MlirValue *sizes);
// One of them. With `is_short`, one step covers even a dynamic row.
MlirOperation tirx_rows_build_launch(tirx_builder *host, const tirx_kernel *kernel,
                                     const MlirValue *sizes, bool is_short);
// A CTA that holds its rows loads nothing while it sums and writes them. To keep memory busy, this
// has it first ask for the rows of a CTA that starts a little later.
void tirx_rows_prefetch(tirx_run *run, MlirOperation launch);

#endif
