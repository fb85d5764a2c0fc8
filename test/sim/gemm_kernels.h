// Persistent, warp-specialized bf16 GEMMs in PTX, as CUTLASS would lay them out: C = A × Bᵀ with
// tiles of 128 × 256 × 64 in each CTA, a ring of three stages, and a TMA store.
#ifndef TIRX_TEST_SIM_GEMM_KERNELS_H
#define TIRX_TEST_SIM_GEMM_KERNELS_H

#include "harness.h"

typedef enum { HOPPER, HOPPER_MULTICAST, BLACKWELL, BLACKWELL_PAIR } gemm_variant;

char *gemm_text(gemm_variant variant);

typedef struct {
  gemm_variant variant;
  uint32_t m, n, k, ctas;
  uint16_t *a, *b, *c;
} gemm;

gemm gemm_create(gemm_variant variant, uint32_t m, uint32_t n, uint32_t k, uint32_t ctas);
bool gemm_run(const gemm *problem, const char *text, uint64_t seed, tirx_sim_report *out_report);
// Compares every `stride`-th element of C with the exact product.
bool gemm_is_right(const gemm *problem, size_t stride);

#endif
