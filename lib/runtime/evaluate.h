// Runs a launch plan over a call's arguments. Running changes nothing on a device: it checks the
// call and fills the slots, after which the statements with effects can be listed in order.

#ifndef TIRX_RUNTIME_EVALUATE_H
#define TIRX_RUNTIME_EVALUATE_H

#include "runtime/plan.h"

/// What a plan can ask of the device.
typedef struct tirx_device_facts {
  int64_t sm_count;
  int64_t *resident_clusters; ///< for each kernel
  void *data;                 ///< the program's constants, in device memory
} tirx_device_facts;

enum { TIRX_EVALUATION_INLINE_SLOTS = 512 };

typedef struct tirx_evaluation {
  const tirx_plan *plan;
  const tirx_device_facts *facts;
  const tirx_call *call;
  bool is_query;
  int64_t workspace_size;
  tirx_plan_value *slots;
  tirx_plan_value inline_slots[TIRX_EVALUATION_INLINE_SLOTS]; ///< spares most launches a malloc
} tirx_evaluation;

/// Finds the results' sizes and, given `facts`, the workspace's. It looks at no address, result or
/// workspace of `call`, and allows for both sides of a branch that depends on them.
tirx_error *tirx_evaluation_query(tirx_evaluation *evaluation, const tirx_plan *plan,
                                  const tirx_device_facts *facts, const tirx_call *call);

/// Checks all of `call`, with every launch and tensor map that it leads to.
tirx_error *tirx_evaluation_run(tirx_evaluation *evaluation, const tirx_plan *plan,
                                const tirx_device_facts *facts, const tirx_call *call);

/// Needed after either of the above, also when it failed.
void tirx_evaluation_release(tirx_evaluation *evaluation);

/// After a run, gives the next launch or zeroing that is not empty, or NULL. `*position` starts
/// at 0.
const tirx_plan_statement *tirx_evaluation_next_effect(const tirx_evaluation *evaluation,
                                                       uint32_t *position);

#endif
