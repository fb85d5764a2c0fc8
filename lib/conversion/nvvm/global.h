// Addresses and bounds in global memory, for loads, stores and copies by threads.
#ifndef TIRX_CONVERSION_NVVM_GLOBAL_H
#define TIRX_CONVERSION_NVVM_GLOBAL_H

#include "conversion/nvvm/kernel.h"

typedef struct {
  tirx_kernel *k;
  tirx_access access;
  MlirValue base, sizes[TIRX_MAX_RANK], strides[TIRX_MAX_RANK]; // index
  tirx_spread index_spreads[TIRX_MAX_RANK];
  int64_t piece; // The elements that one instruction moves.
} tirx_global;

typedef struct {
  MlirValue address; // i64
  MlirValue is_inside;
} tirx_global_place;

// `spread` says which threads move the tile, `run` elements at a time.
tirx_global tirx_global_of(tirx_kernel *k, MlirOperation op, const tirx_spread *spread,
                           int64_t run);
// The element at `position` plus `offset`. Index tiles are looked up by `offset` alone.
tirx_global_place tirx_locate(const tirx_global *view, tirx_builder *b, tirx_position position,
                              tirx_offset offset);
// The element at `indices` plus `offsets`, one of each for every dimension of the global.
tirx_global_place tirx_locate_indices(const tirx_global *view, tirx_builder *b,
                                      const MlirValue *indices, const int64_t *offsets);
void tirx_load_piece(const tirx_global *view, tirx_builder *b, tirx_global_place from,
                     MlirValue *out_elements);
void tirx_store_piece(const tirx_global *view, tirx_builder *b, tirx_global_place to,
                      MlirValue is_owner, const MlirValue *elements);
// Does what the load's `prefetch` asks for, if it has one.
void tirx_prefetch(const tirx_global *view, tirx_builder *b); // prefetch.c

// realign.c: whether an access `in_vectors` can move so, and how it does.
bool tirx_can_realign(const tirx_global *view, const tirx_spread *spread);
void tirx_load_realigned(const tirx_global *view, tirx_builder *b, const tirx_spread *spread,
                         MlirValue *out_registers);
void tirx_store_realigned(const tirx_global *view, tirx_builder *b, const tirx_spread *spread,
                          const MlirValue *registers);

#endif
