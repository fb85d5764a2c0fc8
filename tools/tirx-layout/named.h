// Reads a layout from the command line: its text in the IR, or the name of an instruction's atom.
#ifndef TIRX_TOOLS_LAYOUT_NAMED_H
#define TIRX_TOOLS_LAYOUT_NAMED_H

#include "report/layout_picture.h"

#include "mlir-c/IR.h"

// Fills in the picture's layout, and its shape if the rank is 0. Says why if it cannot.
bool read_layout(MlirContext context, const char *text, tirx_layout_picture *picture);
void list_atoms(FILE *out);

// Says what is wrong on the standard error, and gives false.
__attribute__((format(printf, 1, 2))) bool refuse(const char *format, ...);

#endif
