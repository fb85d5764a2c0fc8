#include "runtime/device.h"

void tirx_device_destroy(tirx_device *device) {
  if (device)
    device->methods->destroy(device);
}

const char *tirx_device_name(const tirx_device *device) { return device->name; }
const char *tirx_device_arch(const tirx_device *device) { return device->arch; }

tirx_error *tirx_device_allocate(tirx_device *device, size_t size, void **out_memory) {
  return device->methods->allocate(device, size ? size : 1, out_memory);
}

void tirx_device_free(tirx_device *device, void *memory) {
  if (memory)
    device->methods->free(device, memory);
}

tirx_error *tirx_device_write(tirx_device *device, void *memory, const void *host, size_t size) {
  return size ? device->methods->write(device, memory, host, size) : NULL;
}

tirx_error *tirx_device_read(tirx_device *device, const void *memory, size_t size, void *out_host) {
  return size ? device->methods->read(device, memory, size, out_host) : NULL;
}

tirx_error *tirx_device_synchronize(tirx_device *device, void *stream) {
  return device->methods->synchronize(device, stream);
}
