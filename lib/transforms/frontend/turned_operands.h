#ifndef TIRX_TRANSFORMS_FRONTEND_TURNED_OPERANDS_H
#define TIRX_TRANSFORMS_FRONTEND_TURNED_OPERANDS_H

#include "ir/pass.h"

// Gives each large product a transposed copy of the operands that its unit cannot read as they are.
void tirx_turn_operands(tirx_run *run, tirx_ops generics);

#endif
