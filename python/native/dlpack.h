// The part of DLPack's ABI, version 1, that tirx reads. test/outside holds it against PyTorch.

#ifndef TIRX_PYTHON_DLPACK_H
#define TIRX_PYTHON_DLPACK_H

#include <stdint.h>

enum { DLPACK_KNOWN_MAJOR = 1, DLPACK_READ_ONLY = 1 };
enum { DLPACK_CUDA = 2, DLPACK_CUDA_MANAGED = 13 };

enum {
  DLPACK_INT = 0,
  DLPACK_UINT = 1,
  DLPACK_FLOAT = 2,
  DLPACK_BFLOAT = 4,
  DLPACK_BOOL = 6,
  DLPACK_F8E4M3FN = 10,
  DLPACK_F8E5M2 = 12,
  DLPACK_F8E8M0FNU = 14,
};

/// DLTensor, with which a DLManagedTensor begins.
typedef struct dlpack_tensor {
  char *data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  const int64_t *sizes;
  const int64_t *strides; ///< in elements; NULL for dense row-major
  uint64_t byte_offset;
} dlpack_tensor;

/// DLManagedTensorVersioned.
typedef struct dlpack_versioned_tensor {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  dlpack_tensor tensor;
} dlpack_versioned_tensor;

/// DLPackExchangeAPI. The functions return 0, or -1 with a Python exception.
typedef struct dlpack_exchange {
  uint32_t major, minor;
  const struct dlpack_exchange *older;
  void *allocate, *export_owned, *import_owned;
  int (*borrow)(void *object, dlpack_tensor *out_tensor); ///< may be NULL
  int (*current_stream)(int32_t device_type, int32_t device_id, void **out_stream);
} dlpack_exchange;

#endif
