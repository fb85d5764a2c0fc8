// tirx-run: compiles a program if need be, runs it once under guard, and checks what it wrote.

#include "run.h"

#include "accuracy.h"
#include "compare.h"
#include "files.h"
#include "load.h"
#include "operands.h"
#include "runtime/cuda_device.h"
#include "runtime/error.h"
#include "runtime/executable.h"
#include "runtime/simulated_device.h"
#include "trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef struct run {
  tirx_run_options options;
  tirx_loaded loaded;
  tirx_executable *executable;
  tirx_run_operands operands;
  tirx_reference reference;
  tirx_run_trace trace;
} run;

static void print_launch(const tirx_plan_kernel *kernel, const uint32_t grid[3]) {
  printf("launch %s: grid %ux%ux%u, block %ux%ux%u, cluster %ux%ux%u, %u shared bytes\n",
         kernel->name, grid[0], grid[1], grid[2], kernel->block[0], kernel->block[1],
         kernel->block[2], kernel->cluster[0], kernel->cluster[1], kernel->cluster[2],
         kernel->shared_bytes);
}

/// Of the last kernel, whose findings the next one replaces.
static void print_tolerated(const run *run) {
  const tirx_device *device = run->loaded.device;
  if (run->options.tolerate && tirx_simulator_tolerated_findings(device))
    fprintf(stderr, "tirx-run: tolerated: %s\n", tirx_simulator_tolerated_findings(device));
}

static void observe_launch(const tirx_plan_kernel *kernel, const uint32_t grid[3],
                           void **parameters, void *user_data) {
  run *run = user_data;
  print_tolerated(run);
  if (run->options.verbose)
    print_launch(kernel, grid);
  if (run->options.trace)
    tirx_run_trace_prepare(&run->trace, run->loaded.device, kernel, grid, parameters);
}

static void print_output(const tirx_guarded_buffer *output) {
  enum { MAX_SHOWN = 6 };
  const tirx_array *array = &output->array;
  printf("%s: %s %s [", output->name, tirx_shape_format(array->rank, array->sizes).text,
         tirx_element_name(array->element));
  for (size_t index = 0; index < array->count && index < MAX_SHOWN; ++index)
    printf("%s%g", index ? ", " : "", tirx_array_number(array, index));
  puts(array->count > MAX_SHOWN ? ", ...]" : "]");
}

static tirx_error *check_output_count(const run *run, const char *flag, tirx_run_list files) {
  if (!files.count || files.count == run->operands.output_count)
    return NULL;
  return tirx_error_format("'%s' has %zu outputs (its results, then the arguments that it writes), "
                           "but got %zu %s",
                           tirx_program_entry(run->loaded.program), run->operands.output_count,
                           files.count, flag);
}

static tirx_error *parse_tolerance(const run *run, double *out_tolerance) {
  const char *text = run->options.tolerance;
  char *end = NULL;
  *out_tolerance = text ? strtod(text, &end) : tirx_compare_default_tolerance(run->loaded.program);
  if (!text || (end != text && !*end && *out_tolerance >= 0))
    return NULL;
  return tirx_error_format("--tolerance takes a number of at least 0, not '%s'", text);
}

static tirx_error *check_expectation(const tirx_guarded_buffer *output, const char *path,
                                     double tolerance) {
  tirx_array expected = {0};
  TIRX_RETURN_IF_ERROR(tirx_file_read_array(path, output->array.element, &expected));
  double relative_error = 0;
  tirx_error *error = tirx_compare_arrays(&output->array, &expected, tolerance, &relative_error);
  tirx_array_clear(&expected);
  if (!error)
    printf("%s matches %s: relative error %.3g, within %.3g\n", output->name, path, relative_error,
           tolerance);
  return tirx_error_within(error, "'%s' does not match '%s'", output->name, path);
}

static tirx_error *write_outputs(const run *run) {
  size_t count = run->options.outputs.count;
  const tirx_array **arrays = (const tirx_array **)calloc(count + 1, sizeof *arrays);
  if (!arrays)
    return tirx_error_out_of_memory();
  for (size_t index = 0; index < count; ++index)
    arrays[index] = &run->operands.outputs[index]->array;
  tirx_error *error = tirx_file_write_arrays(run->options.outputs.items, arrays, count);
  free((void *)arrays);
  return error;
}

static int order_floats(const void *left, const void *right) {
  return (*(const float *)left > *(const float *)right) -
         (*(const float *)left < *(const float *)right);
}

static tirx_error *benchmark(const run *run) {
  enum { WARM_UPS = 5, SAMPLES = 41 };
  float milliseconds[WARM_UPS + SAMPLES];
  TIRX_RETURN_IF_ERROR(tirx_cuda_time_call(run->loaded.device, run->executable, &run->operands.call,
                                           WARM_UPS + SAMPLES, milliseconds));
  float *samples = milliseconds + WARM_UPS;
  qsort(samples, SAMPLES, sizeof *samples, order_floats);
  printf("time: %.2f us (median of %d with L2 flushed; quartiles %.2f and %.2f)\n",
         1e3 * samples[SAMPLES / 2], SAMPLES, 1e3 * samples[SAMPLES / 4],
         1e3 * samples[3 * SAMPLES / 4]);
  return NULL;
}

static tirx_error *launch(run *run) {
  tirx_device *device = run->loaded.device;
  TIRX_RETURN_IF_ERROR(
      tirx_executable_launch_observed(run->executable, &run->operands.call, observe_launch, run));
  TIRX_RETURN_IF_ERROR(tirx_device_synchronize(device, NULL));
  print_tolerated(run);
  if (run->options.trace)
    TIRX_RETURN_IF_ERROR(tirx_run_trace_write(&run->trace, device, run->options.trace));
  return tirx_run_operands_download(&run->operands);
}

static tirx_error *run_program(run *run) {
  const tirx_run_options *options = &run->options;
  uint64_t seed = 0;
  double tolerance = 0;
  TIRX_RETURN_IF_ERROR(tirx_run_parse_count("--seed", options->seed, UINT64_MAX, &seed));
  run->loaded.traced_sites = options->trace ? &run->trace.sites : NULL;
  TIRX_RETURN_IF_ERROR(tirx_run_load(options, seed, &run->loaded));
  TIRX_RETURN_IF_ERROR(parse_tolerance(run, &tolerance));
  const tirx_program *program = run->loaded.program;
  tirx_device *device = run->loaded.device;
  printf("device: %s (%s)\n", tirx_device_name(device), tirx_program_arch(program));

  TIRX_RETURN_IF_ERROR(tirx_executable_create(program, device, &run->executable));
  TIRX_RETURN_IF_ERROR(
      tirx_run_operands_upload(&run->operands, options, seed, program, run->executable, device));
  TIRX_RETURN_IF_ERROR(check_output_count(run, "--output", options->outputs));
  TIRX_RETURN_IF_ERROR(check_output_count(run, "--expect", options->expectations));
  if (options->accuracy)
    TIRX_RETURN_IF_ERROR(tirx_reference_evaluate(&run->reference, options, &run->operands));
  TIRX_RETURN_IF_ERROR(launch(run));

  if (options->accuracy)
    tirx_print_accuracy(&run->operands, &run->reference);
  for (size_t index = 0; index < run->operands.output_count; ++index) {
    const tirx_guarded_buffer *output = run->operands.outputs[index];
    if (options->expectations.count)
      TIRX_RETURN_IF_ERROR(
          check_expectation(output, options->expectations.items[index], tolerance));
    else if (!options->outputs.count)
      print_output(output);
  }
  if (options->bench)
    TIRX_RETURN_IF_ERROR(benchmark(run));
  return write_outputs(run);
}

static tirx_error *dispatch(run *run) {
  if (run->options.help)
    fputs(tirx_run_usage, stdout);
  else if (run->options.version)
    puts("tirx-run " TIRX_VERSION);
  else
    return run->options.print_plan ? tirx_run_print_plan(&run->options) : run_program(run);
  return NULL;
}

/// A pipe fails only when its reader has seen enough, as `head` does.
static bool is_printout_lost(void) {
  struct stat status;
  return (fflush(stdout) != 0 || ferror(stdout)) &&
         !(fstat(fileno(stdout), &status) == 0 && S_ISFIFO(status.st_mode));
}

int tirx_run_command(int count, char **arguments) {
  run run = {0};
  tirx_error *error = tirx_run_options_parse(count, arguments, &run.options);
  if (!error)
    error = dispatch(&run);
  // Without --output, what is printed is the whole answer.
  if (!error && !run.options.outputs.count && is_printout_lost())
    error = tirx_error_format("cannot write the standard output");
  int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
  if (error)
    fprintf(stderr, "tirx-run: error: %s\n", tirx_error_message(error));

  tirx_error_destroy(error);
  tirx_reference_clear(&run.reference);
  tirx_run_operands_clear(&run.operands);
  tirx_run_trace_clear(&run.trace, run.loaded.device);
  tirx_executable_destroy(run.executable);
  tirx_device_destroy(run.loaded.device);
  tirx_program_destroy(run.loaded.program);
  tirx_run_options_clear(&run.options);
  return status;
}
