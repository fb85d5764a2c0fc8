#include "runtime/program.h"

#include "runtime/error.h"
#include "runtime/evaluate.h"
#include "runtime/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static tirx_error *read_constants(tirx_program *program, const void *image, size_t size) {
  if (!program->plan->data_size)
    return NULL;
  size_t data_size = 0;
  TIRX_RETURN_IF_ERROR(tirx_image_find_data(image, size, &program->data, &data_size));
  if (data_size < (uint64_t)program->plan->data_size)
    return tirx_error_format("the program needs %" PRId64 " bytes of constants and holds %zu; the "
                             "file is truncated, or was saved as text",
                             program->plan->data_size, data_size);
  return NULL;
}

tirx_error *tirx_program_create_with_plan(const void *file, size_t file_size, const char *plan_text,
                                          size_t plan_size, tirx_program **out_program) {
  const void *image = file;
  size_t size = 0;
  TIRX_RETURN_IF_ERROR(tirx_image_code_size(file, file_size, &size));
  bool is_cubin = tirx_image_is_cubin(image, size);
  if (is_cubin) {
    TIRX_RETURN_IF_ERROR(tirx_image_check_cubin(image, size));
  } else if (size >= 3 && memcmp(image, "\xEF\xBB\xBF", 3) == 0) {
    image = (const char *)image + 3; // the driver refuses a byte order mark
    size -= 3;
  }

  tirx_program *program = calloc(1, sizeof *program);
  if (!program || !(program->image = calloc(size + 1, 1))) {
    free(program);
    return tirx_error_out_of_memory();
  }
  memcpy(program->image, image, size);
  program->image_size = size;
  program->is_cubin = is_cubin;
  program->name = "ptx";
  tirx_error *error = tirx_plan_parse(plan_text, plan_size, &program->plan);
  if (!error)
    error = read_constants(program, file, file_size);
  if (error)
    tirx_program_destroy(program);
  else
    *out_program = program;
  return error;
}

tirx_error *tirx_program_create(const void *image, size_t size, tirx_program **out_program) {
  if (!image || !size)
    return tirx_error_format("the program is empty");
  char *plan_text = NULL;
  size_t plan_size = 0;
  TIRX_RETURN_IF_ERROR(tirx_image_find_plan(image, size, &plan_text, &plan_size));
  if (!plan_text)
    return tirx_error_format("found no launch plan (a global named '" TIRX_PLAN_SYMBOL
                             "'); expected PTX or a cubin that tirx compiled");
  tirx_error *error = tirx_program_create_with_plan(image, size, plan_text, plan_size, out_program);
  free(plan_text);
  return error;
}

void tirx_program_destroy(tirx_program *program) {
  if (!program)
    return;
  tirx_plan_destroy(program->plan);
  free(program->image);
  free(program->data);
  free(program);
}

const char *tirx_program_arch(const tirx_program *program) { return program->plan->target; }
const char *tirx_program_entry(const tirx_program *program) { return program->plan->entry; }

size_t tirx_program_argument_count(const tirx_program *program) {
  return program->plan->arguments.count;
}

size_t tirx_program_result_count(const tirx_program *program) {
  return program->plan->results.count;
}

const tirx_parameter *tirx_program_argument(const tirx_program *program, size_t index) {
  const tirx_plan *plan = program->plan;
  return index < plan->arguments.count ? &plan->arguments.items[index].parameter : NULL;
}

const tirx_parameter *tirx_program_result(const tirx_program *program, size_t index) {
  const tirx_plan *plan = program->plan;
  return index < plan->results.count ? &plan->results.items[index].parameter : NULL;
}

tirx_error *tirx_program_result_sizes(const tirx_program *program, const tirx_view *arguments,
                                      size_t argument_count, size_t index, int64_t *out_sizes) {
  const tirx_plan *plan = program->plan;
  if (index >= plan->results.count)
    return tirx_error_format("'%s' has %u results, so none has the index %zu", plan->entry,
                             plan->results.count, index);
  tirx_evaluation evaluation;
  tirx_call call = {.arguments = arguments, .argument_count = argument_count};
  tirx_error *error = tirx_evaluation_query(&evaluation, plan, NULL, &call);
  const tirx_plan_binding *result = &plan->results.items[index];
  for (int axis = 0; !error && axis < result->parameter.rank; ++axis)
    out_sizes[axis] = evaluation.slots[result->first_slot + 1 + axis].value;
  tirx_evaluation_release(&evaluation);
  return error;
}
