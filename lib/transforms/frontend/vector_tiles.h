// What the choices of tiles for kernels without products share.
#ifndef TIRX_TRANSFORMS_FRONTEND_VECTOR_TILES_H
#define TIRX_TRANSFORMS_FRONTEND_VECTOR_TILES_H

#include "transforms/frontend/kernel.h"

// Axes in the order in which they deserve a share of the tile.
typedef struct {
  int count;
  int axes[TIRX_MAX_LOOPS];
} tirx_ranking;

// The axes of more than one element, innermost in the main operand first.
tirx_ranking tirx_order_in_memory(const tirx_kernel *kernel);
// The bytes of an element of the widest operand, as a power of two.
int64_t tirx_widest_element(const tirx_kernel *kernel);
bool tirx_has_dynamic_sum(const tirx_kernel *kernel);

#endif
