// Turns a plan's tensor map into the arguments of cuTensorMapEncodeTiled.

#ifndef TIRX_RUNTIME_TENSOR_MAP_H
#define TIRX_RUNTIME_TENSOR_MAP_H

#include "runtime/plan.h"

/// In the driver's terms: dimension 0 is the innermost, and the numbers are its enumerators.
typedef struct tirx_tensor_map {
  uint32_t data_type;    ///< CUtensorMapDataType
  uint32_t swizzle;      ///< CUtensorMapSwizzle
  uint32_t l2_promotion; ///< CUtensorMapL2promotion
  uint32_t rank;
  uint64_t address;
  uint64_t sizes[TIRX_TENSOR_MAP_MAX_RANK];
  uint64_t byte_strides[TIRX_TENSOR_MAP_MAX_RANK - 1]; ///< of dimensions 1 and up
  uint32_t box[TIRX_TENSOR_MAP_MAX_RANK];
} tirx_tensor_map;

/// Holds the map to the driver's limits, because the driver itself only says "invalid value".
tirx_error *tirx_tensor_map_resolve(const tirx_plan_tensor_map *map, const tirx_plan_value *slots,
                                    tirx_tensor_map *out_map);

#endif
