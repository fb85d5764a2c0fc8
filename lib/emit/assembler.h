// From PTX to a cubin, and from a cubin to SASS. `module` gives the diagnostics their locations.
#ifndef TIRX_EMIT_ASSEMBLER_H
#define TIRX_EMIT_ASSEMBLER_H

#include "emit/bytes.h"

// Spills and ptxas's notices of lost performance become warnings, and register counts remarks.
// `log`, unless NULL, gets all that ptxas has said.
bool tirx_assemble(MlirOperation module, const char *arch, bool is_traced, const tirx_bytes *ptx,
                   tirx_bytes *cubin, tirx_bytes *log);

// With notes of the PTX line that each instruction comes from.
bool tirx_disassemble(MlirOperation module, const tirx_bytes *cubin, tirx_bytes *sass);

#endif
