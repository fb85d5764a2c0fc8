// A streaming kernel: a product, exponentials of it, and sums of those over the keys.
//
// The program's sums need a row's maximum before their first term. But for any `center`,
//
//   exp(x - center) = exp(x - peak) * exp(peak - center)
//
// so the kernel sums exp(x - peak) under the peak so far, and rescales the sums when it rises. The
// second factor, and every other one that is the same for all keys, is applied once at the end.
#ifndef TIRX_TRANSFORMS_FRONTEND_STREAM_H
#define TIRX_TRANSFORMS_FRONTEND_STREAM_H

#include "transforms/frontend/kernel.h"
#include "transforms/frontend/trace.h"

enum { TIRX_MAX_HEAD_SIZE = 256, TIRX_STREAM_ROWS = 128 };

// A comparison that hides the keys on one side of `slope * row + offset`.
typedef struct {
  const tirx_formula *comparison;
  bool hides_if;
  bool is_upper; // The keys from that limit on are hidden; otherwise those before it.
  int64_t slope;
  // The offset is `sign * (left - right) + adjustment` of the comparison, at row 0 and key 0.
  int64_t sign, adjustment;
  bool is_offset_known;
  int64_t offset;
} tirx_key_bound;

// A key that is hidden by a finite logit still counts in a row that sees no other.
typedef enum { TIRX_SKIP_ALWAYS, TIRX_SKIP_IF_ALL_ROWS_SEE, TIRX_SKIP_NEVER } tirx_skipping;

typedef struct {
  tirx_formulas pool;
  tirx_tracer tracer;
  tirx_ops members;               // In program order.
  TIRX_LIST(tirx_traced) results; // Their formulas have no reductions but those below.

  const tirx_formula *dot, *query, *key, *value;
  const tirx_formula *logit;
  double rate;                          // A weight is exp2(rate * (logit - peak)).
  const tirx_formula *weight;           // Stands for that.
  const tirx_formula *peak;             // The largest logit.
  const tirx_formula *own_gap;          // peak - peak, which is NaN in a row that sees no key.
  const tirx_formula *has_keys;         // Whether there is any.
  TIRX_LIST(const tirx_formula *) sums; // Of weights; the first is of the weights alone.
  const tirx_formula *product;          // The sum of `factor * value`.
  const tirx_formula *factor;

  int row, column;
  int group; // An axis whose rows share a tile and its keys with those of `row`, or TIRX_NO_AXIS.

  TIRX_LIST(tirx_key_bound) bounds;
  tirx_skipping skipping;
  bool all_rows_see; // A key, if there is any.
  // Where no bound hides a key, the logit is the product of these.
  const tirx_formula *visible_logit;
  double visible_scale;
} tirx_stream;

// Encloses the ops of each stream in an scf.execute_region.
void tirx_fuse_streams(tirx_run *run, MlirOperation function);
// Moves out the reshapes at a stream's start that upstream has made too fine to be followed.
void tirx_mend_streams(tirx_run *run, MlirOperation function);
// The stream that such a region is, or NULL.
tirx_stream *tirx_stream_of(tirx_run *run, MlirOperation group);
// Builds its launches, and gives the buffer of each of the region's results.
MlirValue *tirx_stream_build(tirx_builder *host, tirx_stream *stream, MlirOperation group,
                             const tirx_tile_request *request);

// Rewrites the formulas of the results, and finds the parts above. False if they are no stream.
bool tirx_stream_rewrite(tirx_stream *stream);
// The formula without a positive constant factor, which multiplies `*scale`.
const tirx_formula *tirx_logit_unscaled(tirx_formulas *pool, const tirx_formula *logit,
                                        double *scale);
// Whether the logit is a dot or a tanh, or minus infinity where `may_be_hidden`.
bool tirx_logit_is_moderate(const tirx_formula *logit, bool may_be_hidden);
void tirx_stream_find_bounds(tirx_stream *stream);
// The element that tells the size of an axis, and the dimension of it that the axis leads.
const tirx_formula *tirx_stream_measure(const tirx_stream *stream, int axis, int *out_dimension);

#endif
