"""Buffers in shared and tensor memory, and the copies and products that work on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tirx.language import arrays, conversion, dtypes, options, products, shapes
from tirx.language.arrays import Array
from tirx.language.builder import builder, listed, quoted
from tirx.language.dtypes import DType
from tirx.language.tile import Operand, Shape, Tile

if TYPE_CHECKING:
    from tirx.language.barriers import Barriers, Channel


class Buffer:
    """What `alloc` made. A subscript gives a part of it, or with only integers an element."""

    def __init__(self, dtype: DType, shape: Shape, scope: str, layout: str = "") -> None:
        self.dtype, self.shape, self._scope, self._layout = dtype, shape, scope, layout
        self._name = ""

    @property
    def _type(self) -> str:
        extents = "".join(f"{extent}x" for extent in self.shape)
        return f"memref<{extents}{self.dtype.mlir}{self._layout}, #tile.space<{self._scope}>>"

    def __str__(self) -> str:
        return f"{self.dtype} buffer of shape {self.shape}"

    def __iter__(self) -> NoReturn:
        raise TypeError("a buffer cannot be iterated over or unpacked")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def _derived(self, op: str, shape: Shape) -> Buffer:
        part = Buffer(self.dtype, shape, self._scope)
        part._name = builder().value(f"{op} : {self._type} -> {part._type}")
        return part

    @property
    def T(self) -> Buffer:
        return self._derived(f"tile.transpose {self._name}", self.shape[::-1])

    def _locate(self, key: object) -> tuple[str, Shape]:
        offsets: list[Tile] = []
        shape: list[int] = []
        items = shapes.expand_key(key, self.ndim)
        if any(item is None for item in items):
            raise IndexError("a buffer cannot get new axes")
        for item, size in zip(items, self.shape, strict=True):
            start, extent = item, 1
            if isinstance(item, slice):
                start, extent = arrays.start_and_extent(item, size)
                shape.append(extent)
            elif shape:
                raise IndexError("in a buffer's subscript, integers come before slices")
            offsets.append(conversion.as_index(start))
            first = 0 if isinstance(start, Tile) else start
            if not 0 <= first < first + extent <= size:
                raise IndexError(f"the subscript reaches outside a {self}")
        return f"{self._name}[{conversion.names(offsets)}]", tuple(shape)

    def __getitem__(self, key: object) -> Any:
        place, shape = self._locate(key)
        if shape:
            return self if shape == self.shape else self._derived(f"tile.view {place}", shape)
        return Tile(builder().value(f"memref.load {place} : {self._type}"), self.dtype)

    def __setitem__(self, key: object, value: Operand) -> None:
        place, shape = self._locate(key)
        if shape:
            self[key].write(value)
        else:
            scalar = conversion.coerce(value, self.dtype)
            builder().op(f"memref.store {scalar._name}, {place} : {self._type}")

    def __matmul__(self, other: Tile | Buffer) -> Tile:
        return products.dot(self, other)

    def read(self) -> Tile:
        result = Tile("", self.dtype, shapes.as_shape(self.shape))
        text = f"tile.read {self._name} : {self._type} -> {result._type}"
        return Tile(builder().value(text), self.dtype, self.shape)

    def write(self, value: Operand) -> None:
        tile = conversion.coerce(value, self.dtype, shapes.as_shape(self.shape))
        builder().op(f"tile.write {tile._name}, {self._name} : {tile._type}, {self._type}")

    def _window(self, array: Array, index: Any, dims: Sequence[int] | None) -> arrays.Window:
        places = conversion.common_shape((), *map(conversion.shape_of, shapes.as_tuple(index)))
        window = arrays.window_at(array, index, self.shape[len(places) :], dims)
        if array.dtype != self.dtype:
            raise TypeError(f"a copy cannot convert between {array.dtype} and {self.dtype}")
        return window

    def copy_from(
        self,
        array: Array,
        index: Any,
        *,
        pad: float | None = None,
        dims: Sequence[int] | None = None,
        dispatch: str | None = None,
        signal: tuple[Channel | Barriers, Operand] | None = None,
        multicast: Sequence[int] = (),
    ) -> None:
        """Fills the buffer as `load` would a tile. `signal` is the slot that TMA completes on."""
        window = self._window(array, index, dims)
        text = "tile.copy_in" + options.choice("dispatch", dispatch, ("plain", "cp_async", "tma"))
        text += f" {window.subscript} to {self._name}"
        types = self._type
        if signal is not None:
            text += f" signal {signal[0]._slot(signal[1])}"
            types += signal[0]._signal_type
        text += options.numbers("multicast", multicast) + options.numbers("dims", window.dims)
        builder().op(f"{text}{arrays.padding(pad, self.dtype)} : {window.types} -> {types}")

    def copy_to(
        self,
        array: Array,
        index: Any,
        *,
        dims: Sequence[int] | None = None,
        dispatch: str | None = None,
        scope: str | None = None,
    ) -> None:
        """Writes the buffer as `store` would a tile. With `scope="warp"`, each warp copies."""
        window = self._window(array, index, dims)
        if window.places:
            raise TypeError("a copy to an array needs scalar indices")
        text = "tile.copy_out" + options.choice("dispatch", dispatch, ("plain", "tma"))
        text += f" {self._name} to {window.subscript}{options.numbers('dims', window.dims)}"
        text += options.choice("scope", scope, ("warp", "role"), " scope {}")
        builder().op(f"{text} : {self._type} -> {array._type}")

    def mma(
        self,
        a: Buffer,
        b: Buffer,
        *,
        accumulate: Operand,
        paired: bool = False,
        format: str | None = None,
        scales: Sequence[Buffer] = (),
    ) -> None:
        """Starts adding `a @ b` to this buffer in tensor memory, or replacing it."""
        products.check_operands(a, b, format)
        flag = conversion.coerce(accumulate, dtypes.bool_)
        text = f"tile.mma_into{options.flag('paired', paired)} {a._name}, {b._name}, {self._name}"
        text += f" accumulate {flag._name}{products.format_and_scales(format, scales)}"
        builder().op(f"{text} : {listed([operand._type for operand in (a, b, self, *scales)])}")


def label() -> str:
    """The variable being assigned names a buffer or barrier in diagnostics."""
    return f" {quoted(builder().target)}" if builder().target else ""


def alloc(
    shape: int | Sequence[int], dtype: object, scope: str = "shared", layout: str | None = None
) -> Buffer:
    """An uninitialized buffer in "shared" or "tensor" memory."""
    options.choice("scope", scope or "", ("shared", "tensor"))
    if builder().is_on_host:
        raise ValueError("tl.alloc needs a tl.grid or a tl.launch around it")
    extents = shapes.spread([shape])
    if not extents or min(extents) < 1 or math.prod(extents) >= 1 << 31:
        raise ValueError(f"a buffer cannot have the shape {extents}")
    placed = "" if layout is None else f", {shapes.as_layout(layout)}"
    buffer = Buffer(dtypes.as_dtype(dtype), extents, scope, placed)
    buffer._name = builder().value(f"tile.alloc{label()} : {buffer._type}")
    return buffer
