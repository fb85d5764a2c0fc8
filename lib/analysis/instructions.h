// Whether the layouts at an op suit its instruction. Each function fails, at the op, if not.
#ifndef TIRX_ANALYSIS_INSTRUCTIONS_H
#define TIRX_ANALYSIS_INSTRUCTIONS_H

#include "ir/pass.h"
#include "target/atoms.h"

// The box in which TMA moves the buffer of a copy, with at most `max_rows` rows.
tirx_box tirx_require_box(tirx_run *run, MlirOperation copy, int64_t max_rows);
// That the target's tensor cores take the product's types and shape.
void tirx_require_tensor_cores(tirx_run *run, MlirOperation mma);
// Shared operand `position` of a product, of which an instruction reads `extent` rows or columns.
tirx_matrix tirx_require_matrix(tirx_run *run, MlirOperation mma, int position, int64_t extent);
// That the op's warps hold the tile as wgmma does.
void tirx_require_fragments(tirx_run *run, MlirOperation op, MlirValue tile);
// That row r of a tensor-memory buffer is on lane r % 128, in consecutive whole columns.
void tirx_require_tensor_buffer(tirx_run *run, MlirOperation op, MlirValue buffer);
// That the result of a tile.reuse stays within its storage.
void tirx_require_room(tirx_run *run, MlirOperation reuse);
// That each of the op's threads holds the rows of the tile whose lanes it can reach.
void tirx_require_tensor_rows(tirx_run *run, MlirOperation op, MlirValue tile);

#endif
