"""The little that the package asks of the CUDA driver itself, and the runtime does not offer."""

import ctypes
import functools
from ctypes import byref, c_int

_COMPUTE_CAPABILITY = (75, 76)  # CUdevice_attribute, major and minor
_TARGETS = {(9, 0): "sm_90a", (10, 0): "sm_100a"}


@functools.cache
def gpu_arch() -> str | None:
    """Of the first GPU, if tirx compiles for it.

    This makes no context, which every rank of a job would leave on GPU 0.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, major, minor = c_int(), c_int(), c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(byref(device), 0):
        return None
    for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY, strict=True):
        driver.cuDeviceGetAttribute(byref(value), attribute, device)
    return _TARGETS.get((major.value, minor.value))
