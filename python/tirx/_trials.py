"""Runs programs on a call's arguments without changing them, and compares what they give."""

import contextlib
import ctypes
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tirx import _arrays, _launch, _runtime
from tirx._arrays import DTYPE_NAMES, Array
from tirx._runtime import ELEMENT_SIZES, Device, Executable, View

# Those of tirx-run's --expect.
_TOLERANCES = {"f64": 1e-12, "f32": 2e-5, "f16": 3e-3, "bf16": 1.5e-2}
_FP8_TOLERANCE = 0.125
_CHUNK = 1 << 16  # elements, which stay in the CPU's cache while they are decoded
_POISON = 0xFF  # a NaN in every float type


def tolerance_of(elements: Sequence[str]) -> float:
    floats = [element for element in elements if "f" in element]
    return max((_TOLERANCES.get(element, _FP8_TOLERANCE) for element in floats), default=0.0)


def _decode(bits: NDArray[Any], element: str) -> NDArray[Any]:
    """NumPy lacks bf16 and fp8."""
    if element == "bf16":
        return (bits.astype(np.uint32) << 16).view(np.float32)
    if element == "f8E5M2":
        return (bits.astype(np.uint16) << 8).view(np.float16)
    if element == "f8E4M3FN":  # as an f16, but for the exponent's bias
        wide = bits.astype(np.uint16)
        values = ((wide & 0x80) << 8 | (wide & 0x7F) << 7).view(np.float16) * np.float32(256)
        return np.where(bits & 0x7F == 0x7F, np.nan, values)
    if element == "f8E8M0FNU":
        return np.where(bits == 0xFF, np.nan, np.exp2(bits - 127.0))
    return bits.view(DTYPE_NAMES[element])


@dataclasses.dataclass
class Output:
    """An array as its bits. Right candidates have few that differ, and only those are decoded."""

    bits: NDArray[Any]
    element: str

    @classmethod
    def of(cls, memory: NDArray[np.uint8], view: View) -> "Output":
        size = ELEMENT_SIZES[view.element]
        strides = [stride * size for stride in view.strides]
        bits = np.lib.stride_tricks.as_strided(memory.view(f"u{size}"), view.shape, strides)
        return cls(np.require(bits, requirements="C"), view.element)

    def chunks(self) -> Iterator[NDArray[Any]]:
        flat = self.bits.reshape(-1)
        return (flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK))

    @functools.cached_property
    def norm(self) -> float:
        """Of the finite elements."""
        decoded = (_decode(chunk, self.element) for chunk in self.chunks())
        return math.sqrt(sum(_squares(values[np.isfinite(values)]) for values in decoded))


Outputs = list[Output]


def _squares(values: NDArray[Any]) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _download(array: Array) -> NDArray[np.uint8]:
    memory = np.empty(array.span, np.uint8)
    if array.gpu is None:
        ctypes.memmove(memory.ctypes.data, array.address, memory.size)
    else:
        _runtime.gpu(array.gpu).synchronize(array.framework.stream(array.gpu) or 0)
        _runtime.gpu(array.gpu).read(array.address, memory.ctypes.data, memory.size)
    return memory


def output_of(value: object) -> Output:
    """Of what a reference returned. NumPy gives scalars for full sums, and views for flips."""
    is_numpy = isinstance(value, np.ndarray | np.generic)
    array = _arrays.read(np.array(value, order="C") if is_numpy else value)
    if not isinstance(array, Array):
        raise TypeError(f"the reference must return arrays, not {type(value).__name__}")
    if min(array.strides, default=0) < 0:
        raise ValueError("the reference must return arrays without negative strides")
    return Output.of(_download(array), array.view)


def _relative_error(actual: Output, expected: Output) -> float:
    squares = 0.0
    for got, wanted in zip(actual.chunks(), expected.chunks(), strict=True):
        differing = np.flatnonzero(got != wanted) if actual.element == expected.element else ...
        got = _decode(got[differing], actual.element)
        wanted = _decode(wanted[differing], expected.element)
        exact = ~np.isfinite(got) | ~np.isfinite(wanted) | (got.dtype.kind != "f")
        if not np.array_equal(got[exact], wanted[exact], equal_nan=True):
            return math.inf
        squares += _squares(got[~exact] - wanted[~exact].astype(np.float64))
    if not squares:
        return 0.0
    return math.sqrt(squares) / expected.norm if expected.norm else math.inf


def difference(actual: Outputs, expected: Outputs) -> float:
    """The largest relative error of an output; infinite if integers, NaNs or shapes differ."""
    if [each.bits.shape for each in actual] != [each.bits.shape for each in expected]:
        return math.inf
    return max(map(_relative_error, actual, expected), default=0.0)


class Bench(contextlib.ExitStack):
    """Device memory for trials: the caller's GPU arrays where they are only read, else copies."""

    def __init__(self, device: Device, names: Sequence[str], values: Sequence[Any]) -> None:
        super().__init__()
        self._device, self._names, self._values = device, names, values
        self._blocks: dict[object, tuple[int, int]] = {}
        self._poison = functools.cache(lambda size: np.full(size, _POISON, np.uint8))
        for value in values:
            if isinstance(value, Array) and value.gpu is not None:
                device.synchronize(value.framework.stream(value.gpu) or 0)

    def _block(self, purpose: object, size: int) -> int:
        """Candidates share memory, which only grows."""
        if purpose not in self._blocks or self._blocks[purpose][1] < size:
            self._blocks[purpose] = self._device.allocate(size), size
            self.callback(self._device.free, self._blocks[purpose][0])
        return self._blocks[purpose][0]

    def _upload(self, purpose: object, memory: NDArray[np.uint8], offset: int = 0) -> int:
        address = self._block(purpose, offset + memory.size) + offset
        self._device.write(address, memory.ctypes.data, memory.size)
        return address

    def run(self, executable: Executable) -> tuple[Outputs, Callable[[], None]]:
        """The results and then the written arguments; and what enqueues the same launch again."""
        image = executable.image
        views, workspace_size, shapes = _launch.check(executable, self._names, self._values)
        written = []
        for index, (operand, value) in enumerate(zip(image.arguments, self._values, strict=True)):
            if isinstance(value, Array) and (operand.is_written or value.gpu is None):
                offset = value.address % _launch.KEPT_ALIGNMENT
                address = self._upload(index, _download(value), offset)
                views[index] = views[index]._replace(address=address)
                written += [(views[index], value.span)] if operand.is_written else []
        results = []
        for result, shape in zip(image.results, shapes, strict=True):
            size = math.prod(shape) * ELEMENT_SIZES[result.element]
            address = self._upload(result.name, self._poison(size))
            strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
            results.append((View(address, result.element, shape, strides), size))
        workspace = self._block("workspace", workspace_size)
        result_views = [view for view, _ in results]

        def launch() -> None:
            executable.launch(views, result_views, workspace, workspace_size, 0)

        with _launch.naming(self._names):
            launch()
        self._device.synchronize(0)
        outputs = []
        for view, size in results + written:
            memory = np.empty(size, np.uint8)
            self._device.read(view.address, memory.ctypes.data, size)
            outputs.append(Output.of(memory, view))
        return outputs, launch
