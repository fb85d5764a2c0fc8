"""Each framework's arrays, streams and allocator. A framework is imported only by its user."""

import dataclasses
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from tirx import _native
from tirx._runtime import ELEMENT_SIZES, View

Shape = tuple[int, ...]
Allocator = Callable[[Shape, str], Any]

# As NumPy, ml_dtypes and PyTorch all spell them.
DTYPE_NAMES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "f8E8M0FNU": "float8_e8m0fnu",
}
_ELEMENTS = {name: element for element, name in DTYPE_NAMES.items()}
_DLPACK_HOST, _DLPACK_CUDA = (1, 3), (2, 13)  # with pinned and with managed memory
_LEGACY_DEFAULT_STREAM = 1  # DLPack's name for stream 0


@dataclasses.dataclass(frozen=True)
class Array:
    value: Any
    framework: "Framework"
    gpu: int | None  # None on the CPU
    address: int
    element: str
    shape: Shape
    strides: Shape
    is_writable: bool = True
    capsule: object = None  # keeps the memory

    @property
    def view(self) -> View:
        return View(self.address, self.element, self.shape, self.strides)

    @property
    def place(self) -> str:
        return "the CPU" if self.gpu is None else f"GPU {self.gpu}"

    @property
    def span(self) -> int:
        """The bytes from the first element to just past the last."""
        if 0 in self.shape:
            return 0
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * ELEMENT_SIZES[self.element]

    @property
    def unit_axis(self) -> int | None:
        """The launcher's array_unit_axis."""
        last = len(self.shape) - 1
        if self.shape and (0 in self.shape or self.shape[last] == 1):
            return last
        return next((axis for axis in range(last, -1, -1) if self.strides[axis] == 1), None)


def _element_of(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    if name not in _ELEMENTS:
        raise ValueError(f"tirx has no element type for {name}")
    return _ELEMENTS[name]


def numpy_dtype(element: str) -> Any:
    name = DTYPE_NAMES[element]
    if name.startswith(("bfloat", "float8")):
        name = getattr(importlib.import_module("ml_dtypes"), name)
    return importlib.import_module("numpy").dtype(name)


class Framework:
    """Any producer of DLPack. Its `read` raises ValueError for an array that tirx cannot take."""

    def read(self, value: Any) -> Array:
        kind, ordinal = value.__dlpack_device__()
        if kind not in _DLPACK_HOST + _DLPACK_CUDA:
            raise ValueError(f"it is on a device of DLPack's type {int(kind)}, not a CPU or CUDA")
        gpu = int(ordinal) if kind in _DLPACK_CUDA else None
        capsule = self.export(value, gpu)
        address, element, shape, strides, is_read_only = _native.read_capsule(capsule)
        return Array(value, self, gpu, address, element, shape, strides, not is_read_only, capsule)

    def export(self, value: Any, gpu: int | None) -> object:
        stream = None if gpu is None else self.stream(gpu) or _LEGACY_DEFAULT_STREAM
        try:
            return value.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            return value.__dlpack__(stream=stream)

    def stream(self, gpu: int) -> int | None:
        """The current one. None if there is no such thing, so that a call must wait for its end."""
        return None

    def allocator(self, like: Array) -> Allocator:
        """Makes dense arrays beside `like`."""
        if like.gpu is None:
            return allocate_numpy

        def allocate(shape: Shape, element: str) -> Any:
            namespace = like.value.__array_namespace__()
            dtype = getattr(namespace, DTYPE_NAMES[element])
            return namespace.empty(shape, dtype=dtype, device=like.value.device)

        return allocate

    def finish(self, result: Any, like: Array) -> Any:
        """What a call returns for an array of the allocator's."""
        return result


def allocate_numpy(shape: Shape, element: str) -> Any:
    return importlib.import_module("numpy").empty(shape, numpy_dtype(element))


class _NumPy(Framework):
    """Its DLPack lacks the types of ml_dtypes."""

    def read(self, value: Any) -> Array:
        element = _element_of(value.dtype)
        if any(stride % value.itemsize for stride in value.strides):
            raise ValueError("its strides are not whole elements")
        strides = tuple(stride // value.itemsize for stride in value.strides)
        address, is_writable = value.ctypes.data, value.flags.writeable
        return Array(value, self, None, address, element, value.shape, strides, is_writable)


class _Torch(Framework):
    """Its __dlpack__ refuses parameters, and tensors on another GPU than the current one."""

    def read(self, value: Any) -> Array:
        if value.device.type not in ("cpu", "cuda"):
            raise ValueError(f"it is on the device '{value.device}', not a CPU or CUDA")
        if value.layout is not sys.modules["torch"].strided or value.is_neg():
            raise ValueError("it is not a plain strided tensor")
        return self.describe(value, value.data_ptr())

    def describe(self, value: Any, address: int = 0) -> Array:
        gpu = value.device.index if value.is_cuda else None
        shape, strides = tuple(map(int, value.shape)), tuple(map(int, value.stride()))
        return Array(value, self, gpu, address, _element_of(value.dtype), shape, strides)

    def stream(self, gpu: int) -> int:
        return int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream)

    def allocator(self, like: Array) -> Allocator:
        torch, device = sys.modules["torch"], like.value.device
        dtypes = {element: getattr(torch, name, None) for element, name in DTYPE_NAMES.items()}

        def allocate(shape: Shape, element: str) -> Any:
            # PyTorch parses separate sizes twice as fast as a tuple.
            return torch.empty(*shape or [()], dtype=dtypes[element], device=device)

        return allocate


class _CuPy(Framework):
    def stream(self, gpu: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(gpu).ptr)

    def allocator(self, like: Array) -> Allocator:
        cupy, device = sys.modules["cupy"], like.value.device

        def allocate(shape: Shape, element: str) -> Any:
            with device:
                return cupy.empty(shape, numpy_dtype(element))

        return allocate


class _Jax(Framework):
    """Its arrays are immutable and its streams private, so a call fills new arrays and waits."""

    def read(self, value: Any) -> Array:
        if isinstance(value, sys.modules["jax"].core.Tracer):
            raise ValueError("it is being traced; call tirx outside jax.jit and jax.grad")
        return dataclasses.replace(super().read(value), is_writable=False)

    def export(self, value: Any, gpu: int | None) -> object:
        return value.block_until_ready().__dlpack__()

    def allocator(self, like: Array) -> Allocator:
        if like.gpu is None:
            return allocate_numpy
        zeros = functools.partial(sys.modules["jax"].numpy.zeros, device=like.value.device)
        # A scalar could be a constant that JAX shares.
        return lambda shape, element: zeros(shape or 1, numpy_dtype(element))[() if shape else 0]

    def finish(self, result: Any, like: Array) -> Any:
        if like.gpu is not None:
            return result
        return sys.modules["jax"].device_put(result, like.value.device)


TORCH = _Torch()
_OTHER = Framework()
_FRAMEWORKS = (
    ("torch", "Tensor", TORCH),
    ("numpy", "ndarray", _NumPy()),
    ("cupy", "ndarray", _CuPy()),
    ("jax", "Array", _Jax()),
)


def read(value: object) -> Array | bool | int | float | None:
    """Raises ValueError for anything else."""
    if value is None or type(value) in (bool, int, float):
        return value  # type: ignore[return-value]
    for module, name, framework in _FRAMEWORKS:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return framework.read(value)
    if isinstance(value, getattr(sys.modules.get("numpy"), "generic", ())):
        value = value.item()  # type: ignore[attr-defined]
    if hasattr(value, "__dlpack__"):
        return _OTHER.read(value)
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return kind(value)
    raise ValueError(f"expected an array or a number, got {type(value).__name__}")
