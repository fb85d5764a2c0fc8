#include "runtime/recording.h"

#include "runtime/error.h"

#include <stdlib.h>

/// A launch if `kernel` is set, and otherwise a zeroing.
typedef struct step {
  const tirx_plan_kernel *kernel;
  tirx_kernel_launch launch;
  void *zeroed;
  size_t zeroed_size;
} step;

/// The tensor maps follow it in one block, then the layout's other parts.
struct tirx_recording {
  _Alignas(TIRX_TENSOR_MAP_BYTES) size_t step_count;
  step *steps;
};

tirx_recording_layout tirx_recording_layout_of(const tirx_plan *plan) {
  size_t step_count = 0, map_count = 0;
  for (uint32_t index = 0; index < plan->statements.count; ++index)
    step_count += plan->statements.items[index].opcode == TIRX_PLAN_LAUNCH ||
                  plan->statements.items[index].opcode == TIRX_PLAN_ZERO;
  for (uint32_t index = 0; index < plan->parameters.count; ++index)
    map_count += plan->parameters.items[index].bytes == TIRX_TENSOR_MAP_BYTES;
  tirx_recording_layout layout = {sizeof(tirx_recording) + map_count * TIRX_TENSOR_MAP_BYTES};
  layout.pointers = layout.steps + step_count * sizeof(step);
  layout.values = layout.pointers + plan->parameters.count * sizeof(void *);
  size_t end = layout.values + plan->parameters.count * sizeof(int64_t);
  layout.size = (end + TIRX_TENSOR_MAP_BYTES - 1) & -(size_t)TIRX_TENSOR_MAP_BYTES;
  return layout;
}

tirx_recording *tirx_recording_create(const tirx_recording_layout *layout) {
  return aligned_alloc(TIRX_TENSOR_MAP_BYTES, layout->size);
}

/// Where the next of each goes.
typedef struct cursor {
  char *map;
  void **pointer;
  int64_t *value;
} cursor;

static tirx_error *record_parameter(const tirx_evaluation *evaluation, tirx_device *device,
                                    tirx_plan_launch_parameter parameter, cursor *next) {
  if (parameter.bytes != TIRX_TENSOR_MAP_BYTES) {
    *next->value = evaluation->slots[parameter.value].value; // the low bytes come first
    *next->pointer++ = next->value++;
    return NULL;
  }
  tirx_tensor_map map;
  TIRX_RETURN_IF_ERROR(tirx_tensor_map_resolve(
      &evaluation->plan->tensor_maps.items[parameter.value], evaluation->slots, &map));
  TIRX_RETURN_IF_ERROR(device->methods->encode_tensor_map(device, &map, next->map));
  *next->pointer++ = next->map;
  next->map += TIRX_TENSOR_MAP_BYTES;
  return NULL;
}

tirx_error *tirx_recording_fill(tirx_recording *recording, const tirx_recording_layout *layout,
                                const tirx_evaluation *evaluation, tirx_device *device) {
  const tirx_plan *plan = evaluation->plan;
  const tirx_plan_value *slots = evaluation->slots;
  char *block = (char *)recording;
  *recording = (tirx_recording){.steps = (void *)(block + layout->steps)};
  cursor next = {block + sizeof *recording, (void *)(block + layout->pointers),
                 (void *)(block + layout->values)};
  const tirx_plan_statement *effect = NULL;
  for (uint32_t position = 0; (effect = tirx_evaluation_next_effect(evaluation, &position));) {
    step *current = &recording->steps[recording->step_count++];
    if (effect->opcode == TIRX_PLAN_ZERO) {
      *current = (step){.zeroed = (void *)(uintptr_t)slots[effect->operands[0]].value,
                        .zeroed_size = (size_t)slots[effect->operands[1]].value};
      continue;
    }
    *current = (step){&plan->kernels.items[effect->subject],
                      {.kernel = effect->subject, .parameters = next.pointer}};
    // Only kernels of one call overlap, so the call as a whole keeps its place in the stream.
    current->launch.is_dependent =
        current->kernel->waits && current != recording->steps && current[-1].kernel;
    for (int axis = 0; axis < 3; ++axis)
      current->launch.grid[axis] = (uint32_t)slots[effect->operands[axis]].value;
    for (uint32_t index = 0; index < effect->parameter_count; ++index)
      TIRX_RETURN_IF_ERROR(record_parameter(
          evaluation, device, plan->parameters.items[effect->first_parameter + index], &next));
  }
  return NULL;
}

tirx_error *tirx_recording_play(const tirx_recording *recording, tirx_device *device, void *module,
                                const tirx_call *call, tirx_launch_observer *observer,
                                void *user_data) {
  for (size_t index = 0; index < recording->step_count; ++index) {
    const step *current = &recording->steps[index];
    tirx_kernel_launch launch = current->launch;
    launch.call = call;
    if (current->kernel && observer)
      observer(current->kernel, launch.grid, launch.parameters, user_data);
    TIRX_RETURN_IF_ERROR(
        current->kernel
            ? device->methods->launch(device, module, &launch)
            : device->methods->zero(device, current->zeroed, current->zeroed_size, call->stream));
  }
  return NULL;
}
