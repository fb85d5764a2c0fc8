"""The part of include/tirx/runtime.h that the benchmark needs, through ctypes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

CURRENT_CUDA_DEVICE = -1
ELEMENT_TYPES = {"f16": 9, "bf16": 10, "f32": 11}


class TirxError(Exception):
    """A message from the compiler or the runtime."""


class _View(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("element", c_int),
        ("rank", c_int32),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("arguments", POINTER(_View)),
        ("argument_count", c_size_t),
        ("results", POINTER(_View)),
        ("result_count", c_size_t),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("stream", c_void_p),
    )


@dataclass(frozen=True)
class Buffer:
    """A strided view of device memory; strides are in elements."""

    address: int
    element: str
    sizes: Sequence[int]
    strides: Sequence[int]


def _views(buffers: Sequence[Buffer]) -> ctypes.Array[_View]:
    def extents(numbers: Sequence[int]) -> ctypes.Array[c_int64]:
        return (c_int64 * len(numbers))(*numbers)

    views = [
        _View(
            buffer.address,
            ELEMENT_TYPES[buffer.element],
            len(buffer.sizes),
            extents(buffer.sizes),
            extents(buffer.strides),
        )
        for buffer in buffers
    ]
    return (_View * len(views))(*views)


class Device:
    """The thread's current GPU, or a simulator. With its executables, it is never destroyed."""

    def __init__(self, library: Path, simulator_seed: int | None = None) -> None:
        self._library = ctypes.CDLL(str(library))
        self._library.tirx_error_message.restype = c_char_p
        self._library.tirx_device_arch.restype = c_char_p
        self.handle = c_void_p()
        if simulator_seed is None:
            self.call("tirx_device_create_cuda", c_int(CURRENT_CUDA_DEVICE), byref(self.handle))
        else:
            seed = ctypes.c_uint64(simulator_seed)
            self.call("tirx_device_create_simulator", seed, c_int(0), byref(self.handle))
        self.arch: str = (self._library.tirx_device_arch(self.handle) or b"").decode()

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function that returns a tirx_error, and raises that."""
        function = getattr(self._library, name)
        function.restype = c_void_p
        if error := function(*arguments):
            message = self._library.tirx_error_message(c_void_p(error)).decode(errors="replace")
            self._library.tirx_error_destroy(c_void_p(error))
            raise TirxError(message)


class Executable:
    """A cubin or PTX file, loaded onto a device."""

    def __init__(self, device: Device, image: bytes) -> None:
        self._device = device
        self._handle = c_void_p()
        program = c_void_p()
        device.call("tirx_program_create", image, c_size_t(len(image)), byref(program))
        device.call("tirx_executable_create", program, device.handle, byref(self._handle))

    def workspace_size(self, arguments: Sequence[Buffer]) -> int:
        size = c_size_t()
        count = c_size_t(len(arguments))
        self._device.call(
            "tirx_executable_workspace_size", self._handle, _views(arguments), count, byref(size)
        )
        return size.value

    def bind(
        self, arguments: Sequence[Buffer], results: Sequence[Buffer], workspace: Buffer, stream: int
    ) -> Callable[[], None]:
        """Gives a function that launches this call. `workspace` is a row of bytes."""
        call = _Call(
            _views(arguments),
            len(arguments),
            _views(results),
            len(results),
            workspace.address,
            workspace.sizes[0],
            stream,
        )
        return lambda: self._device.call("tirx_executable_launch", self._handle, byref(call))
