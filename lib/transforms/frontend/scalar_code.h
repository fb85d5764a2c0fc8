// Runs the scalar body of a generic on whole tiles.
#ifndef TIRX_TRANSFORMS_FRONTEND_SCALAR_CODE_H
#define TIRX_TRANSFORMS_FRONTEND_SCALAR_CODE_H

#include "transforms/frontend/tiled_value.h"

// One member at one place in the nest.
typedef struct {
  tirx_nest *nest;
  const tirx_member *member;
  const tirx_map *results; // The tirx_tiled of each earlier member's result.
  tirx_map values;         // The tirx_tiled of each scalar so far.
} tirx_scalar_code;

void tirx_tiled_bind(tirx_arena *arena, tirx_map *map, MlirValue key, tirx_tiled value);

// Runs every op of the body; the caller erases what turns out to be unused.
void tirx_scalar_code_run(tirx_scalar_code *code);
// The value of a scalar of the body. An argument's operand is read when it is first asked for.
tirx_tiled tirx_scalar_code_value(tirx_scalar_code *code, MlirValue scalar);
// The current tile of an operand.
tirx_tiled tirx_scalar_code_read(tirx_scalar_code *code, intptr_t operand);
// Stores the current tile of an output operand into `memref`.
void tirx_scalar_code_write(tirx_scalar_code *code, intptr_t operand, tirx_tiled value,
                            MlirValue memref);

#endif
