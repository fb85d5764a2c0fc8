#include "operands.h"

#include "files.h"
#include "number.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_DYNAMIC_SIZE = 128 };

static const tirx_parameter *parameter_of(const tirx_run_operands *operands, size_t index) {
  return index < operands->argument_count
             ? tirx_program_argument(operands->program, index)
             : tirx_program_result(operands->program, index - operands->argument_count);
}

static tirx_error *about(const tirx_run_operands *operands, size_t index, tirx_error *error) {
  bool is_argument = index < operands->argument_count;
  return tirx_error_within(error, "%s %zu ('%s')", is_argument ? "argument" : "result",
                           is_argument ? index : index - operands->argument_count,
                           parameter_of(operands, index)->name);
}

//===-- --shape and --view ------------------------------------------------------------------===//

/// The VALUE of a "NAME=VALUE" that is about this parameter, or NULL.
static const char *setting_for(const char *setting, const tirx_parameter *parameter) {
  bool is_match = !parameter->is_scalar && tirx_run_scan(&setting, parameter->name) &&
                  tirx_run_scan(&setting, "=");
  return is_match ? setting : NULL;
}

static const char *find_setting(tirx_run_list settings, const tirx_parameter *parameter) {
  const char *value = NULL;
  for (size_t index = settings.count; !value && index-- > 0;)
    value = setting_for(settings.items[index], parameter);
  return value;
}

static tirx_error *check_setting_names(const tirx_run_operands *operands, const char *flag,
                                       tirx_run_list settings, size_t operand_count) {
  for (size_t index = 0; index < settings.count; ++index) {
    size_t operand = 0;
    while (operand < operand_count &&
           !setting_for(settings.items[index], parameter_of(operands, operand)))
      ++operand;
    if (operand == operand_count)
      return tirx_error_format("%s %s does not start with 'NAME=' for one of the program's "
                               "buffers; --print-plan shows their names",
                               flag, settings.items[index]);
  }
  return NULL;
}

typedef struct view_request {
  int64_t pitch;
  bool is_transposed;
} view_request;

static bool parse_view(const char *cursor, tirx_guarded_buffer *buffer, view_request *request) {
  int rank = buffer->array.rank;
  do {
    bool is_valid = false;
    if (tirx_run_scan(&cursor, "offset="))
      is_valid = tirx_run_scan_extents(&cursor, 1, &buffer->offset) == 1;
    else if (tirx_run_scan(&cursor, "strides="))
      is_valid = tirx_run_scan_extents(&cursor, rank, buffer->strides) == rank;
    else if (tirx_run_scan(&cursor, "pitch="))
      is_valid = rank >= 2 && tirx_run_scan_extents(&cursor, 1, &request->pitch) == 1;
    else if (tirx_run_scan(&cursor, "transposed"))
      is_valid = request->is_transposed = rank >= 2;
    if (!is_valid)
      return false;
  } while (tirx_run_scan(&cursor, ","));
  return !*cursor;
}

static int64_t saturated_product(int64_t left, int64_t right) {
  int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? INT64_MAX : product;
}

/// Strides that neither the program nor the flag fixes are as dense as the others allow.
static tirx_error *lay_out(tirx_guarded_buffer *buffer, const tirx_parameter *parameter,
                           const char *view) {
  const int64_t *sizes = buffer->array.sizes;
  int rank = buffer->array.rank;
  for (int axis = 0; axis < rank; ++axis)
    buffer->strides[axis] = parameter->strides ? parameter->strides[axis] : TIRX_DYNAMIC_EXTENT;
  view_request request = {0};
  if (view && !parse_view(view, buffer, &request))
    return tirx_error_format("--view takes offset=N, pitch=N, transposed (rank 2 and up) or "
                             "strides=AxB (one for each dimension), not '%s'",
                             view);

  if (request.is_transposed || request.pitch) {
    int inner = request.is_transposed ? rank - 2 : rank - 1;
    int outer = request.is_transposed ? rank - 1 : rank - 2;
    if (request.pitch && request.pitch < sizes[inner])
      return tirx_error_format("a pitch of %" PRId64 " is less than the %" PRId64 " elements it "
                               "has to span",
                               request.pitch, sizes[inner]);
    buffer->strides[inner] = 1;
    buffer->strides[outer] = request.pitch ? request.pitch : sizes[inner];
  }
  int64_t span = 1;
  for (int axis = 0; axis < rank; ++axis)
    if (saturated_product(buffer->strides[axis], sizes[axis]) > span)
      span = saturated_product(buffer->strides[axis], sizes[axis]);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (buffer->strides[axis] == TIRX_DYNAMIC_EXTENT) {
      buffer->strides[axis] = span;
      span = saturated_product(span, sizes[axis] ? sizes[axis] : 1);
    }
  }
  return NULL;
}

//===-- Arguments ---------------------------------------------------------------------------===//

static tirx_error *create_argument(const tirx_parameter *parameter, const char *shape,
                                   tirx_array *out_array) {
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  for (int axis = 0; axis < parameter->rank; ++axis)
    sizes[axis] = parameter->sizes[axis] < 0 ? DEFAULT_DYNAMIC_SIZE : parameter->sizes[axis];
  const char *cursor = shape;
  if (shape &&
      (tirx_run_scan_extents(&cursor, parameter->rank, sizes) != parameter->rank || *cursor))
    return tirx_error_format("--shape '%s' does not have the form of %s", shape,
                             tirx_shape_format(parameter->rank, parameter->sizes).text);
  return tirx_array_create(parameter->element, parameter->rank, sizes, out_array);
}

/// An argument with no `source` is only written.
static tirx_error *load_argument(const tirx_parameter *parameter, const char *source,
                                 const char *shape, uint64_t seed, tirx_guarded_buffer *buffer) {
  tirx_array *array = &buffer->array;
  if (!source || strcmp(source, "random") == 0) {
    TIRX_RETURN_IF_ERROR(create_argument(parameter, shape, array));
    buffer->is_poisoned = !source;
    if (source)
      tirx_array_randomize(array, seed);
    return NULL;
  }
  if (shape)
    return tirx_error_format("--shape is for random arguments, and this one is read from a file");

  double number = 0;
  if (parameter->rank == 0 && tirx_number_parse(source, TIRX_ELEMENT_F64, &number)) {
    TIRX_RETURN_IF_ERROR(create_argument(parameter, NULL, array));
    if (tirx_number_parse(source, parameter->element, array->data))
      return NULL;
    return tirx_error_format("%s is not a value of %s", source,
                             tirx_element_name(parameter->element));
  }
  TIRX_RETURN_IF_ERROR(tirx_file_read_array(source, parameter->element, array));
  if (array->rank != parameter->rank)
    return tirx_error_format("expected shape %s, but '%s' has shape %s",
                             tirx_shape_format(parameter->rank, parameter->sizes).text, source,
                             tirx_shape_format(array->rank, array->sizes).text);
  return tirx_error_within(tirx_array_convert(array, parameter->element), "'%s'", source);
}

/// Inputs cover all arguments, or all but the written ones, or none.
static tirx_error *load_arguments(tirx_run_operands *operands, const tirx_run_options *options,
                                  uint64_t seed) {
  size_t given = options->inputs.count;
  size_t read_only_count = 0;
  for (size_t index = 0; index < operands->argument_count; ++index)
    read_only_count += !parameter_of(operands, index)->is_written;
  if (given && given != operands->argument_count && given != read_only_count)
    return tirx_error_format("'%s' takes %zu arguments, but got %zu --input",
                             tirx_program_entry(operands->program), operands->argument_count,
                             given);

  size_t next_input = 0;
  for (size_t index = 0; index < operands->argument_count; ++index) {
    const tirx_parameter *parameter = parameter_of(operands, index);
    const char *source = given ? NULL : "random";
    if (given == operands->argument_count || (given && !parameter->is_written))
      source = options->inputs.items[next_input++];
    tirx_error *error = load_argument(parameter, source, find_setting(options->shapes, parameter),
                                      seed + ((uint64_t)index << 32), &operands->buffers[index]);
    TIRX_RETURN_IF_ERROR(about(operands, index, error));
  }
  return NULL;
}

//===-- The whole call ----------------------------------------------------------------------===//

static tirx_error *place(tirx_run_operands *operands, const tirx_run_options *options,
                         size_t index) {
  const tirx_parameter *parameter = parameter_of(operands, index);
  tirx_guarded_buffer *buffer = &operands->buffers[index];
  if (parameter->is_scalar) {
    operands->views[index] = (tirx_view){.data = buffer->array.data, .element = parameter->element};
    return NULL;
  }
  buffer->name = parameter->name;
  buffer->is_written = parameter->is_written;
  TIRX_RETURN_IF_ERROR(lay_out(buffer, parameter, find_setting(options->views, parameter)));
  TIRX_RETURN_IF_ERROR(tirx_guarded_buffer_upload(buffer, operands->device));
  operands->views[index] = tirx_guarded_buffer_view(buffer);
  if (options->verbose)
    printf("buffer %s: %s %s, strides %s, offset %" PRId64 "\n", buffer->name,
           tirx_shape_format(parameter->rank, buffer->array.sizes).text,
           tirx_element_name(parameter->element),
           tirx_shape_format(parameter->rank, buffer->strides).text, buffer->offset);
  return NULL;
}

static tirx_error *create_result(tirx_run_operands *operands, size_t index) {
  const tirx_parameter *parameter = parameter_of(operands, index);
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  TIRX_RETURN_IF_ERROR(tirx_program_result_sizes(operands->program, operands->views,
                                                 operands->argument_count,
                                                 index - operands->argument_count, sizes));
  tirx_guarded_buffer *buffer = &operands->buffers[index];
  buffer->is_poisoned = true;
  operands->outputs[operands->output_count++] = buffer;
  return about(operands, index,
               tirx_array_create(parameter->element, parameter->rank, sizes, &buffer->array));
}

static tirx_error *create_workspace(tirx_run_operands *operands,
                                    const tirx_executable *executable) {
  size_t size = 0;
  TIRX_RETURN_IF_ERROR(
      tirx_executable_workspace_size(executable, operands->views, operands->argument_count, &size));
  tirx_guarded_buffer *workspace = &operands->workspace;
  *workspace = (tirx_guarded_buffer){
      .name = "workspace", .strides = {1}, .is_written = true, .is_poisoned = true};
  TIRX_RETURN_IF_ERROR(
      tirx_array_create(TIRX_ELEMENT_U8, 1, &(int64_t){(int64_t)size}, &workspace->array));
  return tirx_guarded_buffer_upload(workspace, operands->device);
}

tirx_error *tirx_run_operands_upload(tirx_run_operands *operands, const tirx_run_options *options,
                                     uint64_t seed, const tirx_program *program,
                                     const tirx_executable *executable, tirx_device *device) {
  size_t argument_count = tirx_program_argument_count(program);
  size_t count = argument_count + tirx_program_result_count(program);
  *operands = (tirx_run_operands){
      .program = program,
      .device = device,
      .argument_count = argument_count,
      .buffers = calloc(count + 1, sizeof *operands->buffers),
      .views = calloc(count + 1, sizeof *operands->views),
      .outputs = (const tirx_guarded_buffer **)calloc(count + 1, sizeof *operands->outputs),
  };
  if (!operands->buffers || !operands->views || !operands->outputs)
    return tirx_error_out_of_memory();
  operands->count = count;

  TIRX_RETURN_IF_ERROR(check_setting_names(operands, "--shape", options->shapes, argument_count));
  TIRX_RETURN_IF_ERROR(check_setting_names(operands, "--view", options->views, count));
  TIRX_RETURN_IF_ERROR(load_arguments(operands, options, seed));
  for (size_t index = 0; index < count; ++index) {
    if (index >= argument_count)
      TIRX_RETURN_IF_ERROR(create_result(operands, index));
    TIRX_RETURN_IF_ERROR(about(operands, index, place(operands, options, index)));
  }
  for (size_t index = 0; index < argument_count; ++index)
    if (operands->buffers[index].is_written)
      operands->outputs[operands->output_count++] = &operands->buffers[index];
  TIRX_RETURN_IF_ERROR(create_workspace(operands, executable));

  operands->call = (tirx_call){.arguments = operands->views,
                               .argument_count = argument_count,
                               .results = operands->views + argument_count,
                               .result_count = count - argument_count,
                               .workspace = tirx_guarded_buffer_view(&operands->workspace).data,
                               .workspace_size = operands->workspace.array.count};
  return NULL;
}

tirx_error *tirx_run_operands_download(tirx_run_operands *operands) {
  bool inputs_hold_poison = false;
  for (size_t index = 0; index < operands->count; ++index) {
    tirx_guarded_buffer *buffer = &operands->buffers[index];
    bool is_argument = index < operands->argument_count;
    inputs_hold_poison |= is_argument && tirx_guarded_buffer_holds_poison(buffer);
    tirx_error *error =
        buffer->memory ? tirx_guarded_buffer_download(buffer, operands->device) : NULL;
    if (!error && !is_argument)
      error = tirx_guarded_buffer_check_filled(buffer, inputs_hold_poison);
    TIRX_RETURN_IF_ERROR(about(operands, index, error));
  }
  return tirx_error_within(tirx_guarded_buffer_download(&operands->workspace, operands->device),
                           "the workspace");
}

void tirx_run_operands_clear(tirx_run_operands *operands) {
  for (size_t index = 0; index < operands->count; ++index)
    tirx_guarded_buffer_clear(&operands->buffers[index], operands->device);
  tirx_guarded_buffer_clear(&operands->workspace, operands->device);
  free(operands->buffers);
  free(operands->views);
  free((void *)operands->outputs);
}
