// PyTorch widens both operands of a 16-bit product to f32, in ops of their own.
#ifndef TIRX_TRANSFORMS_FRONTEND_NARROW_PRODUCTS_H
#define TIRX_TRANSFORMS_FRONTEND_NARROW_PRODUCTS_H

#include "ir/builder.h"

// Moves those widenings into the product's body, past any transposes, broadcasts and views, so that
// no fusion parts them from it and tensor cores can multiply the narrow values.
void tirx_narrow_products(tirx_run *run, MlirOperation function);

#endif
