// Moves slices of a product's result to its operands.
#ifndef TIRX_TRANSFORMS_FRONTEND_SLICES_H
#define TIRX_TRANSFORMS_FRONTEND_SLICES_H

#include "transforms/frontend/generic.h"

// A product whose halves are combined element by element, as in a gated layer with packed weights,
// becomes two products, which share a kernel with that epilogue.
void tirx_halve_products(tirx_run *run, MlirOperation function);

#endif
