"""tirx/runtime.h, through ctypes."""

import ctypes
import functools
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from tirx import _native
from tirx.errors import LaunchError

PACKAGE = Path(_native.__file__).parent


class _View(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("element", c_int),
        ("rank", c_int),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
    )


class _Parameter(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *_View._fields_[1:],
        ("is_scalar", c_bool),
        ("is_written", c_bool),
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


def _check(error: int | None, *_: object) -> None:
    if error:
        message = _c.tirx_error_message(error).decode(errors="replace")
        _c.tirx_error_destroy(error)
        raise LaunchError(message)


def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PACKAGE / "lib" / "libtirx_runtime.so"))
    pointer, size, fallible = c_void_p, c_size_t, object()
    signatures: dict[str, tuple[Any, ...]] = {
        "error_message": (c_char_p, pointer),
        "error_destroy": (None, pointer),
        "element_name": (c_char_p, c_int),
        "element_size": (size, c_int),
        "program_create": (fallible, c_char_p, size, pointer),
        "program_destroy": (None, pointer),
        "program_arch": (c_char_p, pointer),
        "program_entry": (c_char_p, pointer),
        "program_argument_count": (size, pointer),
        "program_result_count": (size, pointer),
        "program_argument": (POINTER(_Parameter), pointer, size),
        "program_result": (POINTER(_Parameter), pointer, size),
        "program_result_sizes": (fallible, pointer, pointer, size, size, pointer),
        "device_create_cuda": (fallible, c_int, pointer),
        "device_create_simulator": (fallible, c_uint64, c_int, pointer),
        "device_destroy": (None, pointer),
        "device_name": (c_char_p, pointer),
        "device_arch": (c_char_p, pointer),
        "device_allocate": (fallible, pointer, size, pointer),
        "device_free": (None, pointer, pointer),
        "device_write": (fallible, pointer, pointer, pointer, size),
        "device_read": (fallible, pointer, pointer, size, pointer),
        "device_synchronize": (fallible, pointer, pointer),
        "executable_create": (fallible, pointer, pointer, pointer),
        "executable_destroy": (None, pointer),
        "executable_workspace_size": (fallible, pointer, pointer, size, pointer),
        "executable_launch": (fallible, pointer, pointer),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"tirx_{name}")
        function.argtypes = arguments
        function.restype = pointer if result is fallible else result
        if result is fallible:
            function.errcheck = _check
    return library


_c = _load()
_NAMES = [name.decode() for name in map(_c.tirx_element_name, range(64)) if name]
ELEMENT_NUMBERS = {name: number for number, name in enumerate(_NAMES)}
ELEMENT_SIZES = {name: int(_c.tirx_element_size(n)) for name, n in ELEMENT_NUMBERS.items()}


def _create(function: Any, *arguments: object) -> int:
    address = c_void_p()
    function(*arguments, byref(address))
    return address.value or 0


class View(NamedTuple):
    """A buffer; or a scalar, whose `address` is its bits and whose `shape` is None."""

    address: int
    element: str
    shape: tuple[int, ...] | None
    strides: tuple[int, ...] = ()


def _views(views: Sequence[View]) -> "ctypes.Array[_View]":
    array = (_View * len(views))()
    for view, out in zip(views, array, strict=True):
        out.element = ELEMENT_NUMBERS[view.element]
        if view.shape is None:
            out.sizes = (c_int64 * 1)(view.address)  # which keeps the bits alive
            out.data = ctypes.addressof(out.sizes.contents)
        else:
            extents = c_int64 * len(view.shape)
            out.data, out.rank = view.address, len(view.shape)
            out.sizes, out.strides = extents(*view.shape), extents(*view.strides)
    return array


class Operand(NamedTuple):
    """What a compiled program expects of an argument or a result."""

    name: str
    element: str
    shape: tuple[int | None, ...]
    is_scalar: bool
    is_written: bool


def _operands(program: int, kind: str) -> tuple[Operand, ...]:
    operands = []
    for index in range(getattr(_c, f"tirx_program_{kind}_count")(program)):
        given = getattr(_c, f"tirx_program_{kind}")(program, index).contents
        shape = tuple(None if size < 0 else size for size in given.sizes[: given.rank])
        name, element = given.name.decode(), _NAMES[given.element]
        operands.append(Operand(name, element, shape, given.is_scalar, given.is_written))
    return tuple(operands)


class Image:
    """A tirx_program."""

    def __init__(self, code: bytes) -> None:
        self.address = _create(_c.tirx_program_create, code, len(code))
        weakref.finalize(self, _c.tirx_program_destroy, self.address).atexit = False
        self.arch: str = _c.tirx_program_arch(self.address).decode()
        self.entry: str = _c.tirx_program_entry(self.address).decode()
        self.arguments = _operands(self.address, "argument")
        self.results = _operands(self.address, "result")

    def result_shapes(self, arguments: Sequence[View]) -> list[tuple[int, ...]]:
        views, shapes = _views(arguments), []
        for index, result in enumerate(self.results):
            sizes = (c_int64 * len(result.shape))()
            _c.tirx_program_result_sizes(self.address, views, len(views), index, sizes)
            shapes.append(tuple(sizes))
        return shapes


class Device:
    """A tirx_device."""

    def __init__(self, address: int) -> None:
        self.address = address
        weakref.finalize(self, _c.tirx_device_destroy, address).atexit = False
        self.name: str = _c.tirx_device_name(address).decode()
        self.arch: str = (_c.tirx_device_arch(address) or b"").decode()

    def allocate(self, size: int) -> int:
        return _create(_c.tirx_device_allocate, self.address, size)

    def free(self, memory: int) -> None:
        _c.tirx_device_free(self.address, memory)

    def write(self, memory: int, host: int, size: int) -> None:
        _c.tirx_device_write(self.address, memory, host, size)

    def read(self, memory: int, host: int, size: int) -> None:
        _c.tirx_device_read(self.address, memory, size, host)

    def synchronize(self, stream: int) -> None:
        _c.tirx_device_synchronize(self.address, stream)


def simulator(seed: int, sms: int) -> Device:
    return Device(_create(_c.tirx_device_create_simulator, seed, sms))


@functools.cache
def gpu(ordinal: int) -> Device:
    return Device(_create(_c.tirx_device_create_cuda, ordinal))


class Executable:
    """A tirx_executable."""

    def __init__(self, image: Image, device: Device) -> None:
        self.image, self.device = image, device
        self.address = _create(_c.tirx_executable_create, image.address, device.address)
        # The finalizer holds the image and the device, so they outlive the executable.
        weakref.finalize(self, self._destroy, self.address, image, device).atexit = False

    @staticmethod
    def _destroy(address: int, *_: object) -> None:
        _c.tirx_executable_destroy(address)

    def workspace_size(self, arguments: Sequence[View]) -> int:
        size = c_size_t()
        views = _views(arguments)
        _c.tirx_executable_workspace_size(self.address, views, len(views), byref(size))
        return size.value

    def launch(
        self,
        arguments: Sequence[View],
        results: Sequence[View],
        workspace: int,
        workspace_size: int,
        stream: int,
    ) -> None:
        inputs, outputs = _views(arguments), _views(results)
        call = _Call(inputs, len(inputs), outputs, len(outputs), workspace, workspace_size, stream)
        _c.tirx_executable_launch(self.address, byref(call))
