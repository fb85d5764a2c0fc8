// Feeds mutations of good files to the readers of plans, PTX, cubins and .npy files, and checks
// that whatever they accept is consistent. Usage: fuzz_test ROUNDS SAMPLE...
//
// With -DTIRX_LIBFUZZER and -fsanitize=fuzzer, libFuzzer drives the same entry point.

#include "check.h"
#include "runtime/evaluate.h"
#include "runtime/image.h"
#include "runtime/program.h"
#include "tools/tirx-run/npy.h"

enum { MAX_OPERANDS = 8 };

static tirx_view view_for(const tirx_parameter *parameter, int64_t *sizes) {
  static const int64_t scalar = 3;
  for (int axis = 0; axis < parameter->rank; ++axis)
    sizes[axis] = parameter->sizes[axis] == TIRX_DYNAMIC_EXTENT ? 8 : parameter->sizes[axis];
  uintptr_t unique_address = (uintptr_t)sizes << 8;
  void *data = parameter->is_scalar ? (void *)&scalar : (void *)unique_address;
  return (tirx_view){data, parameter->element, parameter->rank, sizes};
}

static void evaluate(const tirx_plan *plan) {
  if (plan->arguments.count > MAX_OPERANDS || plan->results.count > MAX_OPERANDS ||
      plan->kernels.count > MAX_OPERANDS)
    return;
  int64_t sizes[2][MAX_OPERANDS][TIRX_MAX_BUFFER_RANK];
  tirx_view arguments[MAX_OPERANDS];
  tirx_view results[MAX_OPERANDS];
  for (uint32_t index = 0; index < plan->arguments.count; ++index)
    arguments[index] = view_for(&plan->arguments.items[index].parameter, sizes[0][index]);
  for (uint32_t index = 0; index < plan->results.count; ++index)
    results[index] = view_for(&plan->results.items[index].parameter, sizes[1][index]);
  tirx_call call = {arguments,           plan->arguments.count, results,
                    plan->results.count, (void *)256,           SIZE_MAX};
  tirx_device_facts facts = {132, (int64_t[MAX_OPERANDS]){132}};

  tirx_evaluation evaluation;
  tirx_error *error = tirx_evaluation_query(&evaluation, plan, &facts, &call);
  int64_t promised_workspace = error ? INT64_MAX : evaluation.workspace_size;
  tirx_error_destroy(error);
  tirx_evaluation_release(&evaluation);

  error = tirx_evaluation_run(&evaluation, plan, &facts, &call);
  CHECK(error || evaluation.workspace_size <= promised_workspace);
  uint32_t position = 0;
  const tirx_plan_statement *effect = NULL;
  while (!error && (effect = tirx_evaluation_next_effect(&evaluation, &position)))
    CHECK(evaluation.slots[effect->operands[0]].is_known);
  tirx_error_destroy(error);
  tirx_evaluation_release(&evaluation);
}

static void check_round_trip(tirx_array *array) {
  char *bytes = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&bytes, &size);
  CHECK(stream);
  tirx_npy_write(array, stream);
  fclose(stream);
  tirx_array copy = {0};
  CHECK_OK(tirx_npy_parse(bytes, size, array->element, &copy));
  CHECK(copy.rank == array->rank && memcmp(copy.sizes, array->sizes, sizeof copy.sizes) == 0);
  CHECK_OK(tirx_array_convert(array, copy.element));
  CHECK(memcmp(copy.data, array->data, tirx_array_bytes(&copy)) == 0);
  tirx_error_destroy(tirx_array_convert(&copy, (tirx_element_type)(size % 16)));
  tirx_array_clear(&copy);
  free(bytes);
}

/// Gives whether any reader accepted the bytes.
static bool read_every_way(const char *bytes, size_t size) {
  tirx_plan *plan = NULL;
  tirx_program *program = NULL;
  tirx_array array = {0};
  tirx_error_destroy(tirx_plan_parse(bytes, size, &plan));
  tirx_error_destroy(tirx_program_create(bytes, size, &program));
  tirx_error_destroy(tirx_npy_parse(bytes, size, TIRX_ELEMENT_BF16, &array));
  bool is_accepted = plan || program || array.data;
  if (plan || program)
    evaluate(plan ? plan : program->plan);
  if (program && program->is_cubin)
    CHECK(tirx_image_count_cubin_parameters(program->image, program->image_size, "dump_box") <
          size);
  if (array.data)
    check_round_trip(&array);
  tirx_plan_destroy(plan);
  tirx_program_destroy(program);
  tirx_array_clear(&array);
  return is_accepted;
}

#ifdef TIRX_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  read_every_way((const char *)bytes, size);
  return 0;
}

#else

static size_t random_below(uint64_t *state, size_t limit) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (size_t)(*state >> 33) % limit;
}

static size_t mutate(uint64_t *state, char *bytes, size_t size) {
  static const char alphabet[] = "0123456789999 \n[](){}%.,?-\"'\xFF";
  size_t at = random_below(state, size);
  size_t length = 1 + random_below(state, size - at < 24 ? size - at : 24);
  switch (random_below(state, 8)) {
  case 0:
    return at + 1;
  case 1:
    memmove(bytes + at, bytes + at + length, size - at - length);
    return size - length;
  case 2:
  case 3:
    memmove(bytes + random_below(state, size - length + 1), bytes + at, length);
    return size;
  default:
    bytes[at] = alphabet[random_below(state, sizeof alphabet)];
    return size;
  }
}

static void fuzz(const char *name, const char *sample, size_t sample_size, long rounds) {
  CHECK(read_every_way(sample, sample_size));
  if (tirx_image_is_cubin(sample, sample_size)) {
    CHECK(tirx_image_count_cubin_parameters(sample, sample_size, "scale_strided") == 8);
    CHECK(tirx_image_count_cubin_parameters(sample, sample_size, "dump_box") == 2);
    CHECK(tirx_image_count_cubin_parameters(sample, sample_size, "dump") == 0);
  }
  uint64_t state = 1;
  long accepted = 0;
  for (long round = 0; round < rounds; ++round) {
    char *bytes = malloc(sample_size);
    CHECK(bytes);
    memcpy(bytes, sample, sample_size);
    size_t size = sample_size;
    for (size_t count = 1 + random_below(&state, 3); count && size; --count)
      size = mutate(&state, bytes, size);
    // At the end of its allocation, so that a sanitizer sees any read past it.
    memmove(bytes + sample_size - size, bytes, size);
    accepted += read_every_way(bytes + sample_size - size, size);
    free(bytes);
  }
  printf("%s: %ld of %ld mutants accepted\n", name, accepted, rounds);
  CHECK(accepted > 0 && accepted < rounds);
}

int main(int count, char **arguments) {
  static const char npy[] = "\x93NUMPY\x01\x00\x3B\x00"
                            "{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }\n"
                            "twelve bytes, and more for a mutant with another shape or type";
  CHECK(count >= 2);
  long rounds = strtol(arguments[1], NULL, 10);
  fuzz(".npy", npy, sizeof npy - 1, 10 * rounds);
  for (int index = 2; index < count; ++index) {
    size_t size = 0;
    char *sample = read_file(arguments[index], &size);
    fuzz(arguments[index], sample, size, rounds);
    free(sample);
  }
  return 0;
}

#endif
