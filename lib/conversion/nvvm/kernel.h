// The state of one launch's conversion to an llvm.func.
//
// The conversion walks the launch and writes what one thread does. A tile becomes that thread's
// scalars, and a buffer its i32 address: bytes into shared memory, or tensor memory's lane and
// column. The scalar arith, math and scf ops that it writes are left to upstream's conversions.
#ifndef TIRX_CONVERSION_NVVM_KERNEL_H
#define TIRX_CONVERSION_NVVM_KERNEL_H

#include "analysis/access.h"
#include "analysis/cluster.h"
#include "analysis/instructions.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "conversion/host_plan.h"
#include "target/atoms.h"

// The warps that run the ops at hand.
typedef struct {
  int first_warp, warps;
  int barrier;    // The named barrier that they synchronize on.
  MlirValue warp; // i32, from 0.
  bool is_solo;   // One elected thread stands for the warp.
} tirx_team;

typedef struct {
  tirx_run *run;
  MlirOperation launch, function;
  tirx_builder prologue; // For what the whole kernel shares.
  tirx_map lowered;      // From values to tirx_values.
  TIRX_LIST(tirx_host_parameter) parameters;
  MlirValue lane, warp; // i32
  MlirValue shared;     // The pointer to dynamic shared memory.
  MlirValue tensor_memory;
  tirx_team team;
  tirx_cluster cluster;
  int roles, tables;    // How many there are so far.
  int64_t shared_end;   // Of the shared memory in use, which may grow past the launch's.
  tirx_map signals;     // From a reduction across the cluster to its mbarrier, if it has one.
  tirx_map last_pieces; // From the sums of an async promoted product to what they still lack.
  int turn_barriers;    // The last named barriers, which roles have claimed for their turns so far.
  MlirAttribute contract; // The fast-math flag that lets a product and a sum fuse.
  bool must_wait;         // For earlier kernels, and has not yet.
  MlirOperation end_of_setup;
  struct {
    MlirValue log;                  // This warp's address; null unless the kernel is traced.
    MlirValue warp_room, lane_room; // The stamps that fit: 0 in other CTAs, and in other lanes.
    MlirValue count;                // A variable.
    MlirValue begin;                // Of the event at hand.
  } stamps;
} tirx_kernel;

typedef void tirx_lowering(tirx_kernel *k, tirx_builder *b, MlirOperation op);

// values.c

// What a value became. Host values become parameters on first use.
tirx_values tirx_lowered(tirx_kernel *k, MlirValue value);
MlirValue tirx_scalar(tirx_kernel *k, MlirValue value);
void tirx_bind(tirx_kernel *k, MlirValue value, tirx_values lowered);
void tirx_bind_scalar(tirx_kernel *k, MlirValue value, MlirValue lowered);
tirx_values tirx_new_values(tirx_kernel *k, intptr_t count);
// The address of a word that starts as `initial` here, and that LLVM promotes to a register.
MlirValue tirx_variable(tirx_kernel *k, tirx_builder *b, MlirValue initial);
// The kernel parameter that carries this, as an index unless it is a scalar or a tensor map.
MlirValue tirx_parameter(tirx_kernel *k, tirx_host_parameter parameter);
// A global's size or stride: a constant if its type states it.
MlirValue tirx_global_size(tirx_kernel *k, MlirValue global, int dimension);
MlirValue tirx_global_stride(tirx_kernel *k, MlirValue global, int dimension);
// Gives the function the signature that its parameters now have.
void tirx_finish_signature(tirx_kernel *k);

// threads.c

// Coordinates within a tile.
typedef struct {
  int64_t at[TIRX_MAX_RANK];
} tirx_offset;
typedef struct {
  MlirValue at[TIRX_MAX_RANK]; // i32
} tirx_position;

// A register layout. An element's coordinates are its thread's position plus its register's offset.
typedef struct {
  tirx_layout layout;
  tirx_shape shape;
  tirx_grouping grouping;
  intptr_t count; // Of registers.
  tirx_offset *offsets;
} tirx_spread;

// Both fail, at `op`, if the layout is missing or needs more warps than the team has.
tirx_spread tirx_spread_of(tirx_kernel *k, MlirOperation op, MlirValue tile);
tirx_spread tirx_spread_from(tirx_kernel *k, MlirOperation op, const tirx_layout *layout,
                             const tirx_shape *shape);
intptr_t tirx_register_at(const tirx_spread *spread, tirx_offset offset);
// How many neighbours along the last dimension each thread holds, as a power of two up to `limit`.
int64_t tirx_spread_run(const tirx_spread *spread, int64_t limit);
// The digit's value for the thread or register numbered `index` on its axis.
MlirValue tirx_digit_value(tirx_builder *b, tirx_digit digit, MlirValue index);
// Adds the digits of one axis to a position.
void tirx_add_digits(tirx_builder *b, const tirx_spread *spread, tirx_axis axis, MlirValue index,
                     tirx_position *position);
tirx_position tirx_origin(tirx_builder *b, int rank);
tirx_position tirx_warp_position(tirx_kernel *k, tirx_builder *b, const tirx_spread *spread);
tirx_position tirx_thread_position(tirx_kernel *k, tirx_builder *b, const tirx_spread *spread);
tirx_position tirx_moved(tirx_builder *b, tirx_position position, int rank, tirx_offset offset);
// Whether this thread holds the first replica of its elements, and so is the one to write them.
MlirValue tirx_is_owner(tirx_kernel *k, tirx_builder *b, const tirx_layout *layout);
MlirValue tirx_is_elected(tirx_kernel *k, tirx_builder *b); // In one lane of each warp.
// Builders for what only the team's first warp does, one lane of each warp, and one lane of all.
tirx_builder tirx_in_first_warp(tirx_kernel *k, tirx_builder *b);
tirx_builder tirx_in_elected_lane(tirx_kernel *k, tirx_builder *b);
tirx_builder tirx_in_leader(tirx_kernel *k, tirx_builder *b);
void tirx_sync_warp(tirx_kernel *k, tirx_builder *b);
void tirx_sync_team(tirx_kernel *k, tirx_builder *b);

// buffers.c

typedef struct {
  tirx_layout layout; // Without its swizzle.
  tirx_swizzle swizzle;
  tirx_shape shape;
  tirx_grouping grouping;
  MlirType element;
  int64_t element_bytes;
  int64_t address_bytes; // From one address to the next.
  MlirValue start;
  int64_t alignment; // Of `start`, in bytes.
} tirx_buffer;

tirx_buffer tirx_buffer_of(tirx_kernel *k, MlirValue value);
// The distance from the buffer's start, and an address, both before the swizzle.
int64_t tirx_buffer_distance(const tirx_buffer *buffer, tirx_offset offset);
MlirValue tirx_buffer_address(tirx_builder *b, const tirx_buffer *buffer, tirx_position position);
MlirValue tirx_shared_pointer(tirx_kernel *k, tirx_builder *b, MlirValue address);
// The pointer to the element `distance` bytes after `address`, swizzle applied.
MlirValue tirx_element_pointer(tirx_kernel *k, tirx_builder *b, const tirx_buffer *buffer,
                               MlirValue address, int64_t distance);
// How many neighbours along `dimension` one aligned access can move, up to `limit`.
int64_t tirx_buffer_run(const tirx_buffer *buffer, int dimension, int64_t limit);
// Fails unless the buffer starts where TMA and descriptors can take it.
void tirx_require_aligned(tirx_kernel *k, MlirOperation op, const tirx_buffer *buffer,
                          int64_t alignment);

// cluster.c

// This CTA's row or column in its cluster, and the number of the top CTA of its column; i32.
MlirValue tirx_rank_along(tirx_kernel *k, tirx_builder *b, int axis);
MlirValue tirx_top_rank(tirx_kernel *k, tirx_builder *b);
// The i16 mask of the CTAs that differ from this one only along the axes whose bits are set.
MlirValue tirx_mask_along(tirx_kernel *k, tirx_builder *b, unsigned axes);
// The same place in another CTA's shared memory.
MlirValue tirx_remote_pointer(tirx_builder *b, MlirValue pointer, MlirValue rank);
void tirx_sync_cluster(tirx_builder *b, bool is_relaxed);
tirx_lowering tirx_lower_program_query, tirx_lower_try_cancel, tirx_lower_cancelled;

// control.c

void tirx_lower_block(tirx_kernel *k, tirx_builder *b, MlirBlock block);
tirx_lowering tirx_lower_read;

// The lowerings, by file.

MlirOperation tirx_lower_roles(tirx_kernel *k, tirx_builder *b, MlirOperation first); // roles.c
tirx_lowering tirx_lower_elementwise, tirx_lower_constant;                          // elementwise.c
tirx_lowering tirx_lower_rearrangement, tirx_lower_iota, tirx_lower_extract;        // shapes.c
tirx_lowering tirx_lower_reduce;                                                    // reduce.c
tirx_lowering tirx_lower_load, tirx_lower_store, tirx_lower_scalar_access;          // global.c
tirx_lowering tirx_lower_thread_copy;                                               // thread_copy.c
tirx_lowering tirx_lower_alloc, tirx_lower_reuse, tirx_lower_view;                  // buffers.c
tirx_lowering tirx_lower_shared_read, tirx_lower_shared_write;                      // shared.c
tirx_lowering tirx_lower_tma_copy;                                                  // tma.c
tirx_lowering tirx_lower_plain_mma;                                                 // plain_mma.c
tirx_lowering tirx_lower_wgmma, tirx_lower_wait_mma;                                // wgmma.c
tirx_lowering tirx_lower_mma_into, tirx_lower_tensor_read, tirx_lower_tensor_write; // tcgen05.c
tirx_lowering tirx_lower_mbarriers, tirx_lower_arrive, tirx_lower_wait_parity;      // barriers.c
tirx_lowering tirx_lower_cursor, tirx_lower_next, tirx_lower_sync, tirx_lower_fence;
tirx_lowering tirx_lower_wait_stores;
// False unless `op` is an scf.if around nothing but an arrival by threads.
bool tirx_lower_guarded_arrival(tirx_kernel *k, tirx_builder *b, MlirOperation op);

tirx_lowering tirx_lower_polynomial; // polynomial.c
// False if `op` has no part in a product with `tile.skip_ones`, and so is still to be lowered.
bool tirx_lower_scaling(tirx_kernel *k, tirx_builder *b, MlirOperation op); // scaling.c
// Likewise, for the ops of a maximum that lags.
bool tirx_lower_lagging(tirx_kernel *k, tirx_builder *b, MlirOperation op); // lagging.c
// A branch that a warp takes if any of its lanes `asks`, to compute `updated`. In the other warps
// that tile is `kept`.
MlirOperation tirx_begin_update(tirx_kernel *k, tirx_builder *b, MlirValue asks, MlirValue kept);
void tirx_end_update(tirx_kernel *k, MlirOperation branch, MlirValue updated); // scaling.c

tirx_lowering tirx_lower_per_thread, tirx_lower_thread_query; // thread_code.c
tirx_lowering tirx_lower_buffer_element, tirx_lower_inline_ptx;
// Whether this thread does a memref.store: each does in a tile.per_thread, and else the first.
MlirValue tirx_stores_scalar(tirx_kernel *k, tirx_builder *b, MlirOperation op);
// Fails unless the tiles of an elementwise op agree in their layout.
void tirx_require_one_layout(tirx_kernel *k, MlirOperation op); // elementwise.c

void tirx_allocate_tensor_memory(tirx_kernel *k, tirx_builder *b); // tcgen05.c
void tirx_free_tensor_memory(tirx_kernel *k, tirx_builder *b);
// Marks a tcgen05 op as working for the pair, if the launch is paired.
void tirx_set_cta_group(tirx_kernel *k, MlirOperation op, const char *name);
void tirx_tensor_fence(tirx_builder *b, bool is_before);
MlirValue tirx_mbarrier_pointer(tirx_kernel *k, tirx_builder *b, MlirValue mbarriers,
                                MlirValue slot);                                 // barriers.c
void tirx_wait_for_phase(tirx_builder *b, MlirValue mbarrier, MlirValue parity); // barriers.c

// dependence.c

// Whether another launch may follow this one in the same call.
bool tirx_precedes_launch(tirx_arena *arena, MlirOperation launch);
// The first op of the launch's own block that may touch global memory, or null.
MlirOperation tirx_end_of_setup(tirx_kernel *k);
void tirx_await_earlier_kernels(tirx_kernel *k, tirx_builder *b);

// turns.c

// At a role's start and end, if it takes turns: gives the first warpgroup one, and takes it back.
void tirx_open_turns(tirx_kernel *k, tirx_builder *b, MlirOperation role);
void tirx_close_turns(tirx_kernel *k, tirx_builder *b, MlirOperation role);
tirx_lowering tirx_lower_turn;

// stamps.c. These do nothing unless the kernel is traced.

void tirx_open_stamps(tirx_kernel *k, tirx_builder *b);
void tirx_close_stamps(tirx_kernel *k, tirx_builder *b);
// After one lane has stood for its warp.
void tirx_share_stamp_count(tirx_kernel *k, tirx_builder *b);
tirx_lowering tirx_stamp_before, tirx_stamp_after;

// descriptors.c

// A shared operand of a product, as its instructions address it.
typedef struct {
  tirx_buffer buffer;
  tirx_matrix matrix;
  int k_dimension;
} tirx_operand_matrix;

// Operand `position` (0 for A, 1 for B), of which an instruction reads `extent` rows or columns.
tirx_operand_matrix tirx_operand_matrix_of(tirx_kernel *k, MlirOperation mma, int position,
                                           int64_t extent);
// The low word of the descriptor of the block at row or column `outer` (i32) and depth 0, and from
// it the whole descriptor of a deeper block.
MlirValue tirx_descriptor_at(tirx_kernel *k, tirx_builder *b, const tirx_operand_matrix *operand,
                             MlirValue outer);
MlirValue tirx_descriptor_deeper(tirx_builder *b, const tirx_operand_matrix *operand,
                                 MlirValue low_word, int64_t depth);

// scales.c

// Copies the block scales of a tile.mma_into to tensor memory.
void tirx_stage_scales(tirx_kernel *k, tirx_builder *b, MlirOperation op);
// Where scale number `scale` of operand `position` is then, for the rows or columns from `row` on.
MlirValue tirx_scale_address(tirx_kernel *k, tirx_builder *b, MlirOperation op, int position,
                             int64_t row, int64_t scale);

#endif
