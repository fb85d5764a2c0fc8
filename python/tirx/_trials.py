"""Runs programs on a call's arguments without changing them, and compares what they give."""

import contextlib
import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tirx import _launch, _runtime
from tirx._arrays import DTYPE_NAMES, Array
from tirx._runtime import ELEMENT_SIZES, Device, Executable, View

Outputs = list[NDArray[Any]]

# Those of tirx-run's --expect.
_TOLERANCES = {"f64": 1e-12, "f32": 2e-5, "f16": 3e-3, "bf16": 1.5e-2}
_FP8_TOLERANCE = 0.125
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


def _elements(memory: NDArray[np.uint8], view: View) -> NDArray[Any]:
    size = ELEMENT_SIZES[view.element]
    strides = [stride * size for stride in view.strides]
    bits = np.lib.stride_tricks.as_strided(memory.view(f"u{size}"), view.shape, strides)
    return _decode(bits.copy(), view.element)


def _download(array: Array) -> NDArray[np.uint8]:
    memory = np.empty(array.span, np.uint8)
    if array.gpu is None:
        ctypes.memmove(memory.ctypes.data, array.address, memory.size)
    else:
        _runtime.gpu(array.gpu).synchronize(array.framework.stream(array.gpu) or 0)
        _runtime.gpu(array.gpu).read(array.address, memory.ctypes.data, memory.size)
    return memory


def to_numpy(array: Array) -> NDArray[Any]:
    if min(array.strides, default=0) < 0:
        raise ValueError("expected an array without negative strides")
    return _elements(_download(array), array.view)


def difference(actual: Outputs, expected: Outputs) -> float:
    """The largest relative error of an output; infinite if integers, NaNs or shapes differ."""
    if [each.shape for each in actual] != [each.shape for each in expected]:
        return math.inf
    errors = [0.0]
    for got, wanted in zip(actual, expected, strict=True):
        exact = ~np.isfinite(got) | ~np.isfinite(wanted) | (got.dtype.kind != "f")
        if not np.array_equal(got[exact], wanted[exact], equal_nan=True):
            return math.inf
        rest = wanted[~exact].astype(np.float64)
        error, norm = np.linalg.norm(got[~exact] - rest), np.linalg.norm(rest)
        errors.append(float(error / norm) if norm else math.inf if error else 0.0)
    return max(errors)


class Bench(contextlib.ExitStack):
    """Device memory for trials: the caller's GPU arrays where they are only read, else copies."""

    def __init__(self, device: Device, names: Sequence[str], values: Sequence[Any]) -> None:
        super().__init__()
        self._device, self._names, self._values = device, names, values
        self._blocks: dict[object, tuple[int, int]] = {}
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
            address = self._upload(result.name, np.full(size, _POISON, np.uint8))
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
            outputs.append(_elements(memory, view))
        return outputs, launch
