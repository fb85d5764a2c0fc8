#include "report/model.h"

#include <math.h>
#include <string.h>

const char *const tirx_unit_names[TIRX_UNIT_COUNT] = {
    "issue", "fma", "integer", "special", "f64", "l1", "tensor", "l2", "memory"};

// The plan has the launches' order, but launches with the same code share the first one's kernel.
// A kernel has the name of its launch unless that had to be changed.
static tirx_kernel_report outline_of(const tirx_report_inputs *inputs, uint32_t index) {
  const tirx_plan *plan = inputs->code->program->plan;
  if (inputs->outlines.count == plan->kernels.count)
    return inputs->outlines.items[index];
  TIRX_EACH (outline, inputs->outlines)
    if (!strcmp(outline->name, plan->kernels.items[index].name))
      return *outline;
  return (tirx_kernel_report){0};
}

static tirx_kernel_reports list_kernels(tirx_arena *arena, const tirx_report_inputs *inputs,
                                        const tirx_target *target) {
  tirx_kernel_reports kernels = {0};
  uint32_t count = inputs->code->program->plan->kernels.count;
  for (uint32_t i = 0; i < count; ++i) {
    tirx_kernel_report kernel = outline_of(inputs, i);
    kernel.index = i;
    tirx_find_resources(arena, inputs, target, &kernel);
    TIRX_PUSH(arena, &kernels, kernel);
  }
  return kernels;
}

static void add_launch(tirx_arena *arena, const tirx_report_inputs *inputs, tirx_assumed_call *call,
                       const tirx_plan_statement *launch, tirx_kernel_report kernel,
                       tirx_report *report) {
  // Each launch of a kernel counts its own rounds.
  const tirx_kernel_report shared = kernel;
  memset(&kernel.handoffs, 0, sizeof kernel.handoffs);
  TIRX_EACH (handoff, shared.handoffs)
    TIRX_PUSH(arena, &kernel.handoffs, *handoff);
  kernel.ctas = 1;
  for (int axis = 0; axis < 3; ++axis)
    kernel.ctas *= call->slots[launch->operands[axis]].value;
  kernel.waves = (double)kernel.ctas / report->sm_count / kernel.resident_ctas;
  tirx_model model = {arena, inputs, report, call, &kernel};
  if (tirx_count_traffic(&model, launch)) {
    tirx_count_pipes(&model);
    tirx_predict(&model, !report->kernels.count);
  }
  report->seconds += kernel.obstacle ? NAN : kernel.seconds;
  TIRX_PUSH(arena, &report->kernels, kernel);
}

const char *tirx_report_make(tirx_arena *arena, const tirx_report_inputs *inputs,
                             tirx_report *out_report) {
  const tirx_program *program = inputs->code->program;
  const tirx_target *target = tirx_target_find(program->plan->target);
  if (!target)
    return "the launch plan is for an unknown target";
  *out_report =
      (tirx_report){program->plan->entry, target, *tirx_rates_of(target), target->sm_count};
  tirx_assumed_call call = {0};
  const char *problem = tirx_assume(arena, program, inputs->assumptions, out_report, &call);
  if (problem)
    return problem;
  tirx_kernel_reports kernels = list_kernels(arena, inputs, target);
  problem = tirx_run_plan(arena, program, out_report, kernels, &call);
  // Guessed sizes that the program refuses leave a report without costs. Given ones are an error.
  if (problem && inputs->assumptions && strstr(inputs->assumptions, "arg"))
    return problem;
  out_report->obstacle = problem;
  out_report->seconds = problem ? NAN : 0;
  bool *is_launched = TIRX_NEW(arena, bool, kernels.count);
  TIRX_EACH (launch, call.launches)
    TIRX_EACH (kernel, kernels)
      if (kernel->index == (*launch)->subject) {
        add_launch(arena, inputs, &call, *launch, *kernel, out_report);
        is_launched[kernel->index] = true;
      }
  TIRX_EACH (kernel, kernels)
    if (!is_launched[kernel->index])
      TIRX_PUSH(arena, &out_report->kernels, *kernel);
  return NULL;
}
