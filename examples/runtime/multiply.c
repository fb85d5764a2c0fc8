// Runs matmul.mlir and checks its result. The arguments are that program, compiled for one or more
// architectures. It runs on the GPU if one of them suits it, and else the first runs in the
// simulator.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tirx/runtime.h>

enum { M = 200, N = 128, K = 256 };
static int8_t a[M][K], b[K][N];
static int32_t c[M][N];

static void require(tirx_error *error) {
  if (!error)
    return;
  fprintf(stderr, "multiply: %s\n", tirx_error_message(error));
  tirx_error_destroy(error);
  exit(EXIT_FAILURE);
}

static tirx_program *read_program(const char *path) {
  FILE *file = fopen(path, "rb");
  long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char *image = size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size + 1) : NULL;
  if (!image || fread(image, 1, (size_t)size, file) != (size_t)size) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  fclose(file);
  tirx_program *program = NULL;
  tirx_error *error = tirx_program_create(image, (size_t)size, &program);
  free(image);
  require(error);
  return program;
}

static tirx_program *choose_program(int count, char **paths, tirx_device **out_device) {
  tirx_device *gpu = NULL;
  tirx_error_destroy(tirx_device_create_cuda(0, &gpu)); // a machine may have none
  for (int i = 0; gpu && i < count; i++) {
    tirx_program *program = read_program(paths[i]);
    if (strcmp(tirx_program_arch(program), tirx_device_arch(gpu)) == 0) {
      *out_device = gpu;
      return program;
    }
    tirx_program_destroy(program);
  }
  tirx_device_destroy(gpu);
  tirx_program *program = read_program(paths[0]);
  require(tirx_device_create_simulator(/*seed=*/0, /*sm_count=*/0, out_device));
  return program;
}

static void multiply(const tirx_program *program, tirx_device *device) {
  tirx_view arguments[] = {{NULL, TIRX_ELEMENT_I8, 2, (const int64_t[]){M, K}, NULL},
                           {NULL, TIRX_ELEMENT_I8, 2, (const int64_t[]){K, N}, NULL}};
  tirx_view result = {NULL, TIRX_ELEMENT_I32, 2, (const int64_t[]){M, N}, NULL};
  require(tirx_device_allocate(device, sizeof a, &arguments[0].data));
  require(tirx_device_allocate(device, sizeof b, &arguments[1].data));
  require(tirx_device_allocate(device, sizeof c, &result.data));
  require(tirx_device_write(device, arguments[0].data, a, sizeof a));
  require(tirx_device_write(device, arguments[1].data, b, sizeof b));

  tirx_executable *executable = NULL;
  tirx_call call = {
      .arguments = arguments, .argument_count = 2, .results = &result, .result_count = 1};
  require(tirx_executable_create(program, device, &executable));
  require(tirx_executable_workspace_size(executable, arguments, 2, &call.workspace_size));
  if (call.workspace_size)
    require(tirx_device_allocate(device, call.workspace_size, &call.workspace));
  require(tirx_executable_launch(executable, &call));
  require(tirx_device_synchronize(device, NULL));
  require(tirx_device_read(device, result.data, sizeof c, c));

  tirx_executable_destroy(executable);
  tirx_device_free(device, call.workspace);
  tirx_device_free(device, result.data);
  tirx_device_free(device, arguments[1].data);
  tirx_device_free(device, arguments[0].data);
}

static int count_right_elements(void) {
  int right = 0;
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) {
      int32_t sum = 0;
      for (int p = 0; p < K; p++)
        sum += a[i][p] * b[p][j];
      right += sum == c[i][j];
    }
  return right;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: multiply PTX_OR_CUBIN...\n", stderr);
    return EXIT_FAILURE;
  }
  for (int p = 0; p < K; p++) {
    for (int i = 0; i < M; i++)
      a[i][p] = (int8_t)((i * 31 + p * p) % 251 - 125);
    for (int j = 0; j < N; j++)
      b[p][j] = (int8_t)((j * j + p * 17) % 241 - 120);
  }
  tirx_device *device = NULL;
  tirx_program *program = choose_program(argc - 1, argv + 1, &device);
  multiply(program, device);
  int right = count_right_elements();
  printf("%s on %s: %d of %d elements are right\n", tirx_program_arch(program),
         tirx_device_name(device), right, M * N);
  tirx_device_destroy(device);
  tirx_program_destroy(program);
  return right == M * N ? EXIT_SUCCESS : EXIT_FAILURE;
}
