// Which memory an op touches. Different arguments and allocations are taken not to overlap.
#ifndef TIRX_ANALYSIS_MEMORY_H
#define TIRX_ANALYSIS_MEMORY_H

#include "dialects/tile/tile.h"
#include "ir/builder.h"

// The argument or allocation that a memref is a view of. A choice between memrefs is its own root.
MlirValue tirx_root(MlirValue memref);
// Whether two roots are one, or the host may choose them to be.
bool tirx_may_overlap(MlirValue root, MlirValue other);
static inline tirx_space tirx_space_of(MlirValue memref) {
  return tirx_memref_space(tirx_type(memref));
}

typedef struct {
  MlirValue root;
  bool writes;
} tirx_touch;

typedef struct {
  int count;
  // Of the first six operands. The seventh of a tile.mma_into is the tensor core's own.
  tirx_touch items[6];
} tirx_touches;

// What the op itself reads and writes, leaving out its regions.
tirx_touches tirx_touches_of(MlirOperation op);
// The ops in `scope` that may touch `root`, in program order.
tirx_ops tirx_accessors(tirx_arena *arena, MlirOperation scope, MlirValue root);
bool tirx_writes_to(MlirOperation op, MlirValue root);
bool tirx_is_written_in(tirx_arena *arena, MlirOperation scope, MlirValue root);
// Whether the op's launch never writes the memref that is its first operand.
bool tirx_reads_constant_memory(tirx_arena *arena, MlirOperation read);

// The layout of a buffer or of a tile that has one.
bool tirx_has_layout(MlirType type);
tirx_layout tirx_layout_of(MlirType type);
bool tirx_lacks_buffer_layout(MlirValue value); // False for all but buffers.
// The layout of the part of its source that a tile.view names. False if it is not representable.
bool tirx_layout_of_view(MlirOperation view, tirx_layout *out_layout);
MlirType tirx_with_layout(MlirType tile, const tirx_layout *layout);
MlirType tirx_buffer_type(const tirx_shape *shape, MlirType element, const tirx_layout *layout,
                          tirx_space space);
// The room that a buffer takes: bytes of shared memory, or columns of tensor memory.
int64_t tirx_footprint(MlirType buffer);
// The bytes at a multiple of which a shared buffer must start, for its elements to be aligned and
// its swizzle to keep them within that room.
int64_t tirx_least_alignment(MlirType buffer);

// A tile.alloc that holds a tile of that type.
MlirValue tirx_allocate(tirx_builder *b, MlirType tile, const tirx_layout *layout, tirx_space space,
                        const char *name);
// A tile.reuse of `storage` that holds a tile of that type.
MlirValue tirx_overlay(tirx_builder *b, MlirValue storage, MlirType tile,
                       const tirx_layout *layout);
// The view of a buffer that corresponds to a tile.slice. Null if its layout is not representable.
MlirValue tirx_view_slice(tirx_builder *b, MlirValue buffer, MlirOperation slice);
MlirValue tirx_view_part(tirx_builder *b, MlirValue buffer, const int64_t *offsets,
                         const tirx_shape *part);

#endif
