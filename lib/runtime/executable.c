#include "runtime/executable.h"

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/program.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>

struct tirx_executable {
  const tirx_plan *plan;
  tirx_device *device;
  void *module;
  tirx_device_facts facts;
  int64_t resident_clusters[];
};

/// The driver reads as many parameters as the kernel declares, whatever it is given.
static tirx_error *check_launch_matches_kernel(const tirx_executable *executable,
                                               const tirx_plan_statement *launch) {
  const tirx_plan *plan = executable->plan;
  tirx_device *device = executable->device;
  for (uint32_t index = 0; index <= launch->parameter_count; ++index) {
    size_t declared =
        device->methods->parameter_size(device, executable->module, launch->subject, index);
    size_t passed = index < launch->parameter_count
                        ? plan->parameters.items[launch->first_parameter + index].bytes
                        : 0;
    const char *name = plan->kernels.items[launch->subject].name;
    if (!declared != !passed)
      return tirx_error_format("kernel '%s' takes %s than the %" PRIu32 " parameters passed to it",
                               name, declared ? "more" : "fewer", launch->parameter_count);
    if (declared != passed)
      return tirx_error_format("kernel '%s' takes %zu bytes as parameter %" PRIu32
                               ", but %zu are passed",
                               name, declared, index, passed);
  }
  return NULL;
}

static tirx_error *upload_constants(tirx_executable *executable, const tirx_program *program) {
  size_t size = (size_t)program->plan->data_size;
  if (!size)
    return NULL;
  TIRX_RETURN_IF_ERROR(tirx_device_allocate(executable->device, size, &executable->facts.data));
  TIRX_RETURN_IF_ERROR(
      tirx_device_write(executable->device, executable->facts.data, program->data, size));
  // A copy from pageable memory may still be under way, and launches may use any stream.
  return tirx_device_synchronize(executable->device, NULL);
}

tirx_error *tirx_executable_create(const tirx_program *program, tirx_device *device,
                                   tirx_executable **out_executable) {
  const tirx_plan *plan = program->plan;
  tirx_executable *executable =
      calloc(1, sizeof *executable + plan->kernels.count * sizeof *executable->resident_clusters);
  if (!executable)
    return tirx_error_out_of_memory();
  executable->plan = plan;
  executable->device = device;
  executable->facts.resident_clusters = executable->resident_clusters;

  tirx_error *error =
      device->methods->load(device, program, &executable->facts, &executable->module);
  for (uint32_t index = 0; !error && index < plan->statements.count; ++index)
    if (plan->statements.items[index].opcode == TIRX_PLAN_LAUNCH)
      error = check_launch_matches_kernel(executable, &plan->statements.items[index]);
  if (!error)
    error = tirx_error_within(upload_constants(executable, program), "the program's constants");
  if (error)
    tirx_executable_destroy(executable);
  else
    *out_executable = executable;
  return error;
}

void tirx_executable_destroy(tirx_executable *executable) {
  if (executable && executable->module)
    executable->device->methods->unload(executable->device, executable->module);
  if (executable)
    tirx_device_free(executable->device, executable->facts.data);
  free(executable);
}

tirx_error *tirx_executable_workspace_size(const tirx_executable *executable,
                                           const tirx_view *arguments, size_t argument_count,
                                           size_t *out_size) {
  tirx_evaluation evaluation;
  tirx_call call = {.arguments = arguments, .argument_count = argument_count};
  tirx_error *error =
      tirx_evaluation_query(&evaluation, executable->plan, &executable->facts, &call);
  if (!error)
    *out_size = (size_t)evaluation.workspace_size;
  tirx_evaluation_release(&evaluation);
  return error;
}

static tirx_error *launch_kernel(const tirx_executable *executable, tirx_evaluation *evaluation,
                                 const tirx_plan_statement *statement,
                                 tirx_launch_observer *observer, void *user_data) {
  const tirx_plan *plan = executable->plan;
  tirx_device *device = executable->device;
  void *parameters[TIRX_PLAN_MAX_LAUNCH_PARAMETERS];
  alignas(TIRX_TENSOR_MAP_BYTES) char maps[TIRX_PLAN_MAX_LAUNCH_TENSOR_MAPS][TIRX_TENSOR_MAP_BYTES];
  size_t map_count = 0;
  for (uint32_t index = 0; index < statement->parameter_count; ++index) {
    tirx_plan_launch_parameter parameter =
        plan->parameters.items[statement->first_parameter + index];
    if (parameter.bytes != TIRX_TENSOR_MAP_BYTES) {
      parameters[index] = &evaluation->slots[parameter.value].value; // the low bytes come first
      continue;
    }
    tirx_tensor_map map;
    parameters[index] = maps[map_count++];
    TIRX_RETURN_IF_ERROR(tirx_tensor_map_resolve(&plan->tensor_maps.items[parameter.value],
                                                 evaluation->slots, &map));
    TIRX_RETURN_IF_ERROR(device->methods->encode_tensor_map(device, &map, parameters[index]));
  }

  tirx_kernel_launch launch = {
      .kernel = statement->subject, .parameters = parameters, .stream = evaluation->call->stream};
  for (int axis = 0; axis < 3; ++axis)
    launch.grid[axis] = (uint32_t)evaluation->slots[statement->operands[axis]].value;
  if (observer)
    observer(&plan->kernels.items[launch.kernel], launch.grid, user_data);
  return device->methods->launch(device, executable->module, &launch);
}

static tirx_error *zero_memory(tirx_device *device, const tirx_evaluation *evaluation,
                               const tirx_plan_statement *statement) {
  uintptr_t address = (uintptr_t)evaluation->slots[statement->operands[0]].value;
  size_t size = (size_t)evaluation->slots[statement->operands[1]].value;
  return device->methods->zero(device, (void *)address, size, evaluation->call->stream);
}

tirx_error *tirx_executable_launch_observed(const tirx_executable *executable,
                                            const tirx_call *call, tirx_launch_observer *observer,
                                            void *user_data) {
  tirx_evaluation evaluation;
  tirx_error *error = tirx_evaluation_run(&evaluation, executable->plan, &executable->facts, call);
  uint32_t position = 0;
  while (!error) {
    const tirx_plan_statement *effect = tirx_evaluation_next_effect(&evaluation, &position);
    if (!effect)
      break;
    error = effect->opcode == TIRX_PLAN_LAUNCH
                ? launch_kernel(executable, &evaluation, effect, observer, user_data)
                : zero_memory(executable->device, &evaluation, effect);
  }
  tirx_evaluation_release(&evaluation);
  return error;
}

tirx_error *tirx_executable_launch(const tirx_executable *executable, const tirx_call *call) {
  return tirx_executable_launch_observed(executable, call, NULL, NULL);
}
