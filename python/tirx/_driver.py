"""The little that the package asks of the CUDA driver itself, and the runtime does not offer."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

from tirx import _runtime
from tirx.errors import LaunchError

_COMPUTE_CAPABILITY = (75, 76)  # CUdevice_attribute, major and minor
_L2_BYTES = 38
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


@contextlib.contextmanager
def stopwatch(gpu: int) -> Iterator[Callable[[Callable[[], None]], float]]:
    """Gives the microseconds of what a function enqueues on the default stream, with L2 cold."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(driver, name)(*arguments)
        if status:
            raise LaunchError(f"cannot time on the GPU: {name} gave CUDA error {status}")

    device, l2_bytes, context = c_int(), c_int(), c_void_p()
    start, stop = c_void_p(), c_void_p()
    with contextlib.ExitStack() as stack:
        call("cuDeviceGet", byref(device), gpu)
        call("cuDeviceGetAttribute", byref(l2_bytes), _L2_BYTES, device)
        call("cuDevicePrimaryCtxRetain", byref(context), device)
        stack.callback(driver.cuDevicePrimaryCtxRelease_v2, device)
        call("cuCtxPushCurrent_v2", context)
        stack.callback(driver.cuCtxPopCurrent_v2, byref(c_void_p()))
        for event in (start, stop):
            call("cuEventCreate", byref(event), 0)
            stack.callback(driver.cuEventDestroy_v2, event)
        eviction_bytes = 4 * l2_bytes.value
        eviction = _runtime.gpu(gpu).allocate(eviction_bytes)
        stack.callback(_runtime.gpu(gpu).free, eviction)

        def measure(enqueue: Callable[[], None]) -> float:
            # The GPU is still evicting while Python enqueues, so host time is left out.
            for _ in range(4):
                call("cuMemsetD8Async", c_void_p(eviction), 0, c_size_t(eviction_bytes), None)
            call("cuEventRecord", start, None)
            enqueue()
            call("cuEventRecord", stop, None)
            call("cuStreamSynchronize", None)
            milliseconds = c_float()
            call("cuEventElapsedTime", byref(milliseconds), start, stop)
            return 1000 * milliseconds.value

        yield measure
