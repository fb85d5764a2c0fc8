// How the result of each op would change if a peak lagged: the rules of analysis/peaks.h.
#ifndef TIRX_ANALYSIS_DRIFT_H
#define TIRX_ANALYSIS_DRIFT_H

#include "analysis/peaks.h"

typedef struct tirx_drift tirx_drift;

typedef struct {
  tirx_arena *arena;
  tirx_map of_value;
  tirx_lag_proof proof;
} tirx_drifts;

bool tirx_is_maximum(MlirOperation op);

// NULL for a value that stays as it is.
const tirx_drift *tirx_drift_of(const tirx_drifts *drifts, MlirValue value);
// Records the drift of the op's result. False if an operand drifts and no rule says how it does.
bool tirx_follow_drift(tirx_drifts *drifts, MlirOperation op);

// For what control flow carries. A *total* is a sum of all weights so far, which is never negative,
// and not zero where its peak lags. A null `peak` is one that does not lag.
void tirx_assume_peak(tirx_drifts *drifts, MlirValue peak);
void tirx_assume_sum(tirx_drifts *drifts, MlirValue sum, MlirValue peak, bool is_total);
bool tirx_is_peak(const tirx_drifts *drifts, MlirValue value);
bool tirx_is_sum_under(const tirx_drifts *drifts, MlirValue value, MlirValue peak, bool is_total);

#endif
