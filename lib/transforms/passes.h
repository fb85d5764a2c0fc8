// The passes from a frontend's linalg to the explicit level, in pipeline order.
#ifndef TIRX_TRANSFORMS_PASSES_H
#define TIRX_TRANSFORMS_PASSES_H

#include "bridge/bridge.h"

extern const tirx_pass_def tirx_normalize_pass;
extern const tirx_pass_def tirx_fuse_pass;
extern const tirx_pass_def tirx_tile_pass;
extern const tirx_pass_def tirx_approximate_pass;
extern const tirx_pass_def tirx_distribute_pass;
extern const tirx_pass_def tirx_place_pass;
extern const tirx_pass_def tirx_pipeline_pass;
extern const tirx_pass_def tirx_warp_specialize_pass;
extern const tirx_pass_def tirx_verify_barriers_pass;
extern const tirx_pass_def tirx_lower_channels_pass;
extern const tirx_pass_def tirx_allocate_pass;

#endif
