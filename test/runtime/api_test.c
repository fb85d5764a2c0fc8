// The public API alone, through the shared library: on the simulator, and on a Hopper GPU if there
// is one. Usage: api_test SCALE_PTX

#include "check.h"

#include <pthread.h>

enum { ROWS = 3, COLUMNS = 40, THREADS = 4 };

static void test_signature(const tirx_program *program) {
  CHECK(strcmp(tirx_program_arch(program), "sm_90a") == 0);
  CHECK(strcmp(tirx_program_entry(program), "scale") == 0);
  CHECK(tirx_program_argument_count(program) == 2 && tirx_program_result_count(program) == 1);
  const tirx_parameter *x = tirx_program_argument(program, 0);
  CHECK(strcmp(x->name, "x") == 0 && x->element == TIRX_ELEMENT_F32 && x->rank == 2);
  CHECK(x->sizes[0] == TIRX_DYNAMIC_EXTENT && x->strides[1] == TIRX_DYNAMIC_EXTENT);
  CHECK(!x->is_scalar && !x->is_written && tirx_program_argument(program, 1)->is_scalar);
  CHECK(tirx_program_result(program, 0)->is_written);
  CHECK(!tirx_program_argument(program, 2) && !tirx_program_result(program, 1));
}

typedef struct job {
  const tirx_program *program;
  const tirx_executable *executable;
  tirx_device *device;
  int first_column;
} job;

/// Scales the columns from `first_column` on, which are a strided view.
static void *scale_columns(void *argument) {
  const job *job = argument;
  float host[ROWS][COLUMNS];
  for (int row = 0; row < ROWS; ++row)
    for (int column = 0; column < COLUMNS; ++column)
      host[row][column] = (float)(100 * row + column);
  void *x = NULL;
  CHECK_OK(tirx_device_allocate(job->device, sizeof host, &x));
  CHECK_OK(tirx_device_write(job->device, x, host, sizeof host));

  float factor = 0.5F;
  int64_t x_sizes[] = {ROWS, COLUMNS - job->first_column};
  tirx_view arguments[] = {
      {(float *)x + job->first_column, TIRX_ELEMENT_F32, 2, x_sizes, (int64_t[]){COLUMNS, 1}},
      {&factor, TIRX_ELEMENT_F32},
  };
  int64_t y_sizes[2];
  size_t workspace_size = 1;
  CHECK_OK(tirx_program_result_sizes(job->program, arguments, 2, 0, y_sizes));
  CHECK_OK(tirx_executable_workspace_size(job->executable, arguments, 2, &workspace_size));
  CHECK(y_sizes[0] == ROWS && y_sizes[1] == x_sizes[1] && workspace_size == 0);

  float scaled[ROWS * COLUMNS];
  size_t y_bytes = (size_t)(y_sizes[0] * y_sizes[1]) * sizeof(float);
  tirx_view y = {NULL, TIRX_ELEMENT_F32, 2, y_sizes};
  tirx_call call = {.arguments = arguments, .argument_count = 2, .results = &y, .result_count = 1};
  CHECK_FAILS(tirx_executable_launch(job->executable, &call), "result 0 ('y'): its data is a null");
  CHECK_OK(tirx_device_allocate(job->device, y_bytes, &y.data));
  CHECK_OK(tirx_executable_launch(job->executable, &call));
  CHECK_OK(tirx_device_synchronize(job->device, NULL));
  CHECK_OK(tirx_device_read(job->device, y.data, y_bytes, scaled));
  for (int row = 0; row < ROWS; ++row)
    for (int column = 0; column < y_sizes[1]; ++column)
      CHECK(scaled[row * y_sizes[1] + column] == factor * host[row][job->first_column + column]);
  tirx_device_free(job->device, y.data);
  tirx_device_free(job->device, x);
  return NULL;
}

static void test_launches_from_several_threads(const tirx_program *program, tirx_device *device) {
  tirx_executable *executable = NULL;
  CHECK_OK(tirx_executable_create(program, device, &executable));
  pthread_t threads[THREADS];
  job jobs[THREADS];
  for (int index = 0; index < THREADS; ++index) {
    jobs[index] = (job){program, executable, device, .first_column = 2 * index};
    CHECK(pthread_create(&threads[index], NULL, scale_columns, &jobs[index]) == 0);
  }
  for (int index = 0; index < THREADS; ++index)
    CHECK(pthread_join(threads[index], NULL) == 0);
  tirx_executable_destroy(executable);
  printf("ran on: %s\n", tirx_device_name(device));
}

/// More calls than an executable remembers, each twice, and each unlike others in only one respect.
static void test_repeated_calls(const tirx_program *program, tirx_device *device) {
  enum { CALLS = 2 * 2 * 2 * 2 * 2 * 40, COUNT = 16 };
  tirx_executable *executable = NULL;
  CHECK_OK(tirx_executable_create(program, device, &executable));
  float host[COUNT], zeros[COUNT] = {0};
  for (int index = 0; index < COUNT; ++index)
    host[index] = (float)(index + 1);
  void *x = NULL, *y = NULL;
  CHECK_OK(tirx_device_allocate(device, sizeof host, &x));
  CHECK_OK(tirx_device_allocate(device, sizeof host, &y));
  CHECK_OK(tirx_device_write(device, x, host, sizeof host));

  for (int turn = 0; turn < 2 * CALLS; ++turn) {
    int from = turn & 1, to = turn >> 1 & 1, columns = 2 + (turn >> 2 & 1);
    int pitch = 4 << (turn >> 3 & 1), is_dense = turn >> 4 & 1, scale = turn % CALLS >> 5;
    float factor = (float)scale, got[COUNT], expected[COUNT] = {0};
    int64_t sizes[] = {2, columns}, strides[] = {pitch, 1};
    tirx_view arguments[] = {
        {(float *)x + from, TIRX_ELEMENT_F32, 2, sizes, is_dense ? NULL : strides},
        {&factor, TIRX_ELEMENT_F32}};
    tirx_view result = {(float *)y + to, TIRX_ELEMENT_F32, 2, sizes};
    tirx_call call = {arguments, 2, &result, 1};
    CHECK_OK(tirx_device_write(device, y, zeros, sizeof zeros));
    CHECK_OK(tirx_executable_launch(executable, &call));
    CHECK_OK(tirx_device_read(device, y, sizeof got, got));
    for (int index = 0; index < 2 * columns; ++index)
      expected[to + index] =
          factor * host[from + index / columns * (is_dense ? columns : pitch) + index % columns];
    for (int index = 0; index < COUNT; ++index)
      CHECK(got[index] == expected[index]);

    result.data = arguments[0].data; // and a refusal is repeated too
    for (int attempt = 0; attempt < 2; ++attempt)
      CHECK_FAILS(tirx_executable_launch(executable, &call), "must not overlap");
  }
  tirx_device_free(device, y);
  tirx_device_free(device, x);
  tirx_executable_destroy(executable);
}

static void test_simulated_memory_has_bounds(tirx_device *simulator) {
  char host[9] = {0};
  void *memory = NULL;
  CHECK_OK(tirx_device_allocate(simulator, 8, &memory));
  CHECK((uintptr_t)memory % 256 == 0);
  CHECK_FAILS(tirx_device_write(simulator, memory, host, 9), "do not lie within one allocation");
  CHECK_FAILS(tirx_device_read(simulator, host, 1, host), "do not lie within one allocation");
  CHECK_FAILS(tirx_device_allocate(simulator, SIZE_MAX, &memory), "cannot allocate");
  tirx_device_free(simulator, memory);
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  size_t size = 0;
  char *ptx = read_file(arguments[1], &size);
  tirx_program *program = NULL;
  CHECK_FAILS(tirx_program_create(ptx, 100, &program), "found no launch plan");
  CHECK_OK(tirx_program_create(ptx, size, &program));
  free(ptx);
  test_signature(program);

  tirx_device *device = NULL;
  CHECK_OK(tirx_device_create_simulator(1, 2, &device));
  test_launches_from_several_threads(program, device);
  test_repeated_calls(program, device);
  test_simulated_memory_has_bounds(device);
  tirx_device_destroy(device);

  device = NULL;
  tirx_error *error = tirx_device_create_cuda(TIRX_CURRENT_CUDA_DEVICE, &device);
  if (!error && strcmp(tirx_device_arch(device), "sm_90a") == 0)
    test_launches_from_several_threads(program, device);
  else
    printf("skipped the GPU: %s\n", error ? tirx_error_message(error) : "it is not a Hopper");
  tirx_error_destroy(error);
  tirx_device_destroy(device);
  tirx_program_destroy(program);
  return 0;
}
