#include "runtime/executable.h"

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/memo.h"
#include "runtime/program.h"

#include <inttypes.h>
#include <stdlib.h>

struct tirx_executable {
  const tirx_plan *plan;
  tirx_device *device;
  void *module;
  tirx_recording_layout layout;
  tirx_memo *memo;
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
  executable->layout = tirx_recording_layout_of(plan);
  executable->memo = tirx_memo_create(plan, executable->layout.size);

  tirx_error *error = executable->memo ? NULL : tirx_error_out_of_memory();
  if (!error)
    error = device->methods->load(device, program, &executable->facts, &executable->module);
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
  if (!executable)
    return;
  if (executable->module)
    executable->device->methods->unload(executable->device, executable->module);
  tirx_device_free(executable->device, executable->facts.data);
  tirx_memo_destroy(executable->memo);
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

static tirx_error *record(const tirx_executable *executable, const tirx_call *call,
                          tirx_memo_entry *entry) {
  if (!entry->recording)
    entry->recording = tirx_recording_create(&executable->layout);
  if (!entry->recording)
    return tirx_error_out_of_memory();
  tirx_evaluation evaluation;
  tirx_error *error = tirx_evaluation_run(&evaluation, executable->plan, &executable->facts, call);
  if (!error)
    error =
        tirx_recording_fill(entry->recording, &executable->layout, &evaluation, executable->device);
  tirx_evaluation_release(&evaluation);
  entry->is_recorded = !error;
  return error;
}

tirx_error *tirx_executable_launch_observed(const tirx_executable *executable,
                                            const tirx_call *call, tirx_launch_observer *observer,
                                            void *user_data) {
  tirx_memo_entry temporary = {0};
  tirx_memo_entry *remembered = tirx_memo_take(executable->memo, call);
  tirx_memo_entry *entry = remembered ? remembered : &temporary;
  tirx_error *error = entry->is_recorded ? NULL : record(executable, call, entry);
  if (!error)
    error = tirx_recording_play(entry->recording, executable->device, executable->module, call,
                                observer, user_data);
  if (remembered)
    tirx_memo_give_back(remembered);
  free(temporary.recording);
  return error;
}

tirx_error *tirx_executable_launch(const tirx_executable *executable, const tirx_call *call) {
  return tirx_executable_launch_observed(executable, call, NULL, NULL);
}
