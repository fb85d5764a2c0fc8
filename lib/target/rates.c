#include "target/rates.h"

// "Published" is NVIDIA's figure. "Fitted" was chosen to match `./dev bench --report`.
static const tirx_rates hopper = {
    .card = "H100 SXM",
    .clock_hz = 1.755e9,               // Fitted: it falls from 1.98 GHz under load.
    .memory_bytes_per_second = 3.0e12, // Measured. An H200 gives 4.3e12.
    .l2_bytes = 50 << 20,              // Reported by the driver.
    .port_bytes = 52,                  // Fitted.
    .tensor_operations = 4096,         // Published: 989 TFLOP/s on 132 SMs at 1.83 GHz.
    .fma_lanes = 128,                  // These four are published, as instruction throughputs.
    .integer_lanes = 64,
    .special_lanes = 16,
    .f64_lanes = 64,
    .sustained_tensor_operations = 780e12, // Measured: cuBLAS on large bf16 products.
    .memory_latency = 1000,                // The rest is fitted.
    .cta_start_cycles = 600,
    .kernel_seconds = 3e-6,
    .call_seconds = 2.5e-6,
    .event_cycles = 20, // These three are estimates.
    .signal_latency = 40,
    .product_latency = 60,
};

// Nothing here is measured. What NVIDIA does not publish is Hopper's, or in Hopper's proportion.
static const tirx_rates blackwell = {
    .card = "B200",
    .clock_hz = 1.755e9,
    .memory_bytes_per_second = 7.2e12, // 0.9 of the published 8 TB/s.
    .l2_bytes = 126 << 20,             // Published.
    .port_bytes = 52,
    .tensor_operations = 8192, // Published: 2.25 PFLOP/s on 148 SMs.
    .fma_lanes = 128,
    .integer_lanes = 64,
    .special_lanes = 16,
    .f64_lanes = 64,
    .sustained_tensor_operations = 1770e12,
    .memory_latency = 1000,
    .cta_start_cycles = 600,
    .kernel_seconds = 3e-6,
    .call_seconds = 2.5e-6,
    .event_cycles = 20,
    .signal_latency = 40,
    .product_latency = 60,
};

const tirx_rates *tirx_rates_of(const tirx_target *target) {
  return target->mma == TIRX_MMA_WGMMA ? &hopper : &blackwell;
}
