// Holds the runtime's own declarations of the driver API against NVIDIA's header.

#include "check.h"

#if __has_include(<cuda.h>)

#include "runtime/cuda_driver.h"
#include "runtime/tensor_map.h"

#include <cuda.h>

#define CHECK_CONSTANT(name) CHECK((int)TIRX_##name == (int)(name))
#define CHECK_CONFIG_FIELD(ours, theirs)                                                           \
  CHECK(offsetof(tirx_cuda_launch_config, ours) == offsetof(CUlaunchConfig, theirs))

static tirx_tensor_map resolve(tirx_element_type element, int swizzle_bytes) {
  tirx_plan_value slots[] = {
      {256, true}, {1, true}, {16 / (int64_t)tirx_element_size(element), true}};
  tirx_plan_tensor_map map = {"%map", element, 1, swizzle_bytes, 0, {1}, {1}, {2}};
  tirx_tensor_map resolved;
  CHECK_OK(tirx_tensor_map_resolve(&map, slots, &resolved));
  return resolved;
}

static void test_tensor_map_enumerators(void) {
  static const struct {
    tirx_element_type ours;
    CUtensorMapDataType theirs;
  } types[] = {
      {TIRX_ELEMENT_I8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
      {TIRX_ELEMENT_I16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
      {TIRX_ELEMENT_I32, CU_TENSOR_MAP_DATA_TYPE_INT32},
      {TIRX_ELEMENT_U32, CU_TENSOR_MAP_DATA_TYPE_UINT32},
      {TIRX_ELEMENT_I64, CU_TENSOR_MAP_DATA_TYPE_INT64},
      {TIRX_ELEMENT_U64, CU_TENSOR_MAP_DATA_TYPE_UINT64},
      {TIRX_ELEMENT_F16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16},
      {TIRX_ELEMENT_BF16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16},
      {TIRX_ELEMENT_F32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32},
      {TIRX_ELEMENT_F64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64},
  };
  for (size_t index = 0; index < sizeof types / sizeof *types; ++index)
    CHECK(resolve(types[index].ours, 0).data_type == types[index].theirs);
  CHECK(resolve(TIRX_ELEMENT_I8, 0).swizzle == CU_TENSOR_MAP_SWIZZLE_NONE);
  CHECK(resolve(TIRX_ELEMENT_I8, 32).swizzle == CU_TENSOR_MAP_SWIZZLE_32B);
  CHECK(resolve(TIRX_ELEMENT_I8, 64).swizzle == CU_TENSOR_MAP_SWIZZLE_64B);
  CHECK(resolve(TIRX_ELEMENT_I8, 128).swizzle == CU_TENSOR_MAP_SWIZZLE_128B);
  CHECK(resolve(TIRX_ELEMENT_I8, 0).l2_promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
}

int main(void) {
  CHECK_CONSTANT(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CHECK_CONSTANT(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  CHECK_CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK_CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK_CONSTANT(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  CHECK_CONSTANT(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  CHECK_CONSTANT(CU_JIT_ERROR_LOG_BUFFER);
  CHECK_CONSTANT(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  CHECK_CONSTANT(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  CHECK_CONSTANT(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  CHECK(offsetof(tirx_cuda_launch_attribute, may_overlap) ==
        offsetof(CUlaunchAttribute, value.programmaticStreamSerializationAllowed));
  CHECK(sizeof(CUtensorMap) == TIRX_TENSOR_MAP_BYTES && sizeof(CUdeviceptr) == sizeof(void *));
  CHECK(sizeof(tirx_cuda_launch_attribute) == sizeof(CUlaunchAttribute));
  CHECK(offsetof(tirx_cuda_launch_attribute, cluster) ==
        offsetof(CUlaunchAttribute, value.clusterDim.x));
  CHECK(sizeof(tirx_cuda_launch_config) == sizeof(CUlaunchConfig));
  CHECK_CONFIG_FIELD(block, blockDimX);
  CHECK_CONFIG_FIELD(shared_bytes, sharedMemBytes);
  CHECK_CONFIG_FIELD(stream, hStream);
  CHECK_CONFIG_FIELD(attributes, attrs);
  CHECK_CONFIG_FIELD(attribute_count, numAttrs);
  test_tensor_map_enumerators();
  return 0;
}

#else

int main(void) {
  puts("skipped: the CUDA toolkit's cuda.h is not installed");
  return SKIPPED;
}

#endif
