// Proves that a running maximum may fall behind without changing a kernel's results.
//
// A *peak* is a vector of running maxima, one for each row. Suppose that a peak is off by d. Then
// `s - peak` is *shifted* by -d, `exp2(s - peak)` is *scaled* by 2^-d, and so are its row sums and
// its products with other matrices. A factor `exp2(old - new)` moves such a sum from one peak's d
// to the next one's. A quotient of two sums, and `peak + log2(sum)`, no longer depend on d. The
// proof follows this through the kernel, and fails at any other use of what depends on d.
#ifndef TIRX_ANALYSIS_PEAKS_H
#define TIRX_ANALYSIS_PEAKS_H

#include "ir/pass.h"

typedef struct {
  MlirOperation op;
  int previous; // The operand that is the peak so far.
} tirx_peak_step;

typedef struct {
  MlirOperation op; // Their product.
  MlirValue matrix, factors;
} tirx_rescaling;

typedef struct {
  MlirOperation obstacle; // Where the proof fails. If there is one, the rest is void.
  TIRX_LIST(tirx_peak_step) steps;
  TIRX_LIST(tirx_rescaling) rescalings;
  double unit; // Weights are at most 2^(unit * lag), for a lag in the peak's own units.
} tirx_lag_proof;

// Whether `op` takes the maximum of a vector of f32 that a loop carries, and hands it on.
bool tirx_is_running_maximum(MlirOperation op);
// The proof for that maximum, and for all that go on from it.
tirx_lag_proof tirx_prove_lag(tirx_run *run, MlirOperation maximum);

#endif
