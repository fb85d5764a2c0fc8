// The CTAs that run one program together.
//
// A cluster is a grid of `rows` by `columns` CTAs, numbered down its columns. In a paired launch
// there are two rows, and the CTA in row 0 issues the products of its column.
#ifndef TIRX_ANALYSIS_CLUSTER_H
#define TIRX_ANALYSIS_CLUSTER_H

#include "ir/builder.h"

enum {
  TIRX_CLUSTER_AXES = 2,
  TIRX_PAIR = 2,
  TIRX_CANCEL_DEPTH = 4, // The tiles by which the role that asks for them may lead the slowest.
};

// On the loop over a program's tiles: programs take over the tiles of those that have not started.
#define TIRX_STEALING_ATTRIBUTE "tile.stealing"

typedef struct {
  int64_t extents[TIRX_CLUSTER_AXES];
  int64_t size;
  bool is_paired;
} tirx_cluster;

// Of a launch, or of the launch around an op.
tirx_cluster tirx_cluster_of(MlirOperation op);
MlirValue tirx_cluster_rank(tirx_builder *b, int axis);

// Sets of axes, as bits.
enum { TIRX_ALONG_COLUMN = 1, TIRX_ALONG_ROW = 2, TIRX_ALONG_BOTH = 3 };
unsigned tirx_multicast_axes(MlirOperation copy);
// The `to` of an arrival in several CTAs. `spans` has a bit for each set of axes that it covers,
// and none for the destinations that are one CTA.
const char *tirx_destination_name(unsigned spans);
unsigned tirx_destination_spans(const char *name);
int64_t tirx_destination_size(const tirx_cluster *cluster, const char *name);

// Whether sm_90a gains if two of `rows` tiles that share their B operands multicast them. Each row
// has `others` tiles. `straddles` says that operands' rows start within lines of L2.
bool tirx_multicast_pays(const tirx_target *target, double rows, double others, bool straddles);
// From this many tiles on, a CTA that overhangs an odd count wastes little.
enum { TIRX_MANY_TILES = 8 };

// The values that may change when one of `sources` does, memory aside.
tirx_map tirx_dependents(tirx_arena *arena, tirx_values sources);
// The values that may differ between CTAs along an axis of the launch's cluster.
tirx_map tirx_varying_along(tirx_arena *arena, MlirOperation launch, int axis);
// Whether one of the `varying` values decides if, or how often, the op runs.
bool tirx_control_varies(const tirx_map *varying, MlirOperation op);

#endif
