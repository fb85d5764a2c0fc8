// Which instruction of the tensor cores a product can use.
#ifndef TIRX_ANALYSIS_PRODUCTS_H
#define TIRX_ANALYSIS_PRODUCTS_H

#include "ir/pass.h"
#include "target/mma.h"

// The format in which tensor cores read elements of this type, unless an op states another.
tirx_format tirx_format_of(MlirType type);
// Of operand 0 or 1 of a tile.mma or a tile.mma_into, as are the following.
tirx_format tirx_operand_format(MlirOperation mma, intptr_t position);
// The block scales of that operand; null if it has none.
MlirValue tirx_scales_of(MlirOperation mma, intptr_t position);
// What a promoted product is multiplied by before it is added, or null.
MlirValue tirx_factors_of(MlirOperation mma);
// The words of tensor memory that both operands' scales take, once for each warp's lanes.
tirx_shape tirx_scale_staging_shape(MlirOperation mma);
// NULL if the target has none for its types.
const tirx_mma_kind *tirx_mma_kind_of(const tirx_target *target, MlirOperation mma);
// The elements along K that one instruction takes from each operand.
int64_t tirx_instruction_depth(MlirOperation mma);
// Whether its sums move from the tensor core to f32 registers as it goes, and so cannot stay in
// flight.
bool tirx_is_promoted(const tirx_target *target, MlirOperation mma);

// The tile or buffer that this is a transpose of, or else itself.
MlirValue tirx_before_transposes(MlirValue value);
// The tile.load that an operand is, or is a transpose of; else null.
MlirOperation tirx_load_of(MlirValue tile);
// Whether the op is a tile.mma_into, or has one inside.
bool tirx_holds_product(tirx_arena *arena, MlirOperation op);
// Whether a role has so many that their addresses and cursors strain its registers.
bool tirx_issues_many_products(tirx_arena *arena, MlirOperation role);
// The tiles, each once, that `tile` is an elementwise function of; itself, if no such op makes it.
tirx_values tirx_elementwise_sources(tirx_arena *arena, MlirValue tile);
// Whether its A operand is an elementwise function of the result of another product in its block.
bool tirx_follows_product(tirx_arena *arena, MlirOperation mma);

// Whether tensor cores can run it, on the target and with the dispatch that it names.
// If not, `out_reason` (which may be NULL) says why.
bool tirx_suits_tensor_cores(tirx_run *run, MlirOperation mma, const char **out_reason);

#endif
