// Runs matmul.mlir and checks its result. The arguments are that program, compiled for one or more
// architectures. It runs on the GPU if one of them suits it, and else the first, which must be PTX,
// runs in the simulator.
#include "matmul.h" // from tirx-opt --emit=header

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static void *allocate(tirx_device *device, size_t size) {
  void *memory = NULL;
  require(tirx_device_allocate(device, size, &memory));
  return memory;
}

static void multiply(const tirx_program *program, tirx_device *device) {
  tirx_executable *executable = NULL;
  require(tirx_executable_create(program, device, &executable));
  int8_t *device_a = allocate(device, sizeof a), *device_b = allocate(device, sizeof b);
  require(tirx_device_write(device, device_a, a, sizeof a));
  require(tirx_device_write(device, device_b, b, sizeof b));

  matmul_call call = {.arg0 = {.data = device_a, .size0 = M}, .arg1 = {.data = device_b}};
  require(matmul_measure(program, executable, &call));
  call.result0.data = allocate(device, (size_t)call.result0.size0 * sizeof c[0]);
  call.workspace = allocate(device, call.workspace_size);
  require(matmul_launch(executable, &call));
  require(tirx_device_synchronize(device, NULL));
  require(tirx_device_read(device, call.result0.data, sizeof c, c));

  tirx_executable_destroy(executable);
  tirx_device_free(device, call.workspace);
  tirx_device_free(device, call.result0.data);
  tirx_device_free(device, device_b);
  tirx_device_free(device, device_a);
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
