#include "runtime/cuda_driver.h"

#include "runtime/error.h"

#include <dlfcn.h>
#include <string.h>

tirx_error *tirx_cuda_driver_open(tirx_cuda_driver *out_driver) {
  static const struct {
    const char *name;
    size_t offset;
  } functions[] = {
#define DESCRIBE(name, ...) {#name, offsetof(tirx_cuda_driver, name)},
      TIRX_CUDA_FUNCTIONS(DESCRIBE)
#undef DESCRIBE
  };

  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return tirx_error_format("found no CUDA driver (%s)", dlerror());
  for (size_t index = 0; index < sizeof functions / sizeof *functions; ++index) {
    void *function = dlsym(library, functions[index].name);
    if (!function)
      return tirx_error_format("the CUDA driver lacks %s; update it to CUDA 12.4 or later",
                               functions[index].name);
    memcpy((char *)out_driver + functions[index].offset, (const void *)&function, sizeof function);
  }
  return tirx_cuda_check(out_driver, out_driver->cuInit(0), "cannot start the CUDA driver");
}

tirx_error *tirx_cuda_check(const tirx_cuda_driver *driver, int result, const char *action) {
  if (result == 0)
    return NULL;
  const char *name = NULL;
  const char *description = NULL;
  if (driver->cuGetErrorName(result, &name) || driver->cuGetErrorString(result, &description))
    return tirx_error_format("%s: CUDA error %d", action, result);
  return tirx_error_format("%s: %s (%s)", action, description, name);
}
