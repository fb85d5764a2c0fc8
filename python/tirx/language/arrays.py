"""Arrays in global memory: loads, stores, gathers and scatters."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tirx.language import conversion, dtypes, functions, integers, options, shapes
from tirx.language.builder import builder, listed
from tirx.language.dtypes import DType
from tirx.language.tile import Operand, Shape, Tile


class Array:
    """An argument of a kernel, or what `empty` made. Subscripts load and store its elements."""

    def __init__(self, name: str, dtype: DType, sizes: Sequence[int | None], layout: str = ""):
        self._name, self.dtype, self._sizes, self._layout = name, dtype, tuple(sizes), layout
        self._is_new = False
        self._axis_of: dict[str, int] = {}

    @property
    def _type(self) -> str:
        sizes = "".join("?x" if size is None else f"{size}x" for size in self._sizes)
        return f"memref<{sizes}{self.dtype.mlir}{self._layout}>"

    def __str__(self) -> str:
        return f"{self.dtype} array of {self.ndim} dimensions (load a tile with a subscript)"

    @property
    def ndim(self) -> int:
        return len(self._sizes)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Python ints, which are constants only where the size is known when compiling."""
        return tuple(self._size(d) if s is None else s for d, s in enumerate(self._sizes))

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def _size(self, axis: int) -> Tile:
        text = f"memref.dim {self._name}, {conversion.as_index(axis)._name} : {self._type}"
        size = conversion.emit(text, dtypes.PYTHON_INT, ())
        self._axis_of[size._name] = axis
        return integers.at_least(size, 0)

    def _axes_of_size(self, names: Collection[str]) -> list[int]:
        """The dimensions whose run-time size is one of these values."""
        axes = {axis for name, axis in self._axis_of.items() if name in names}
        return [axis for axis in sorted(axes) if self._sizes[axis] is None]

    def _fix_size(self, axis: int, size: int) -> None:
        """For a size that the host has checked."""
        old = self._type
        self._sizes = (*self._sizes[:axis], size, *self._sizes[axis + 1 :])
        self._name = builder().value(f"memref.cast {self._name} : {old} to {self._type}")

    def __len__(self) -> int:
        raise TypeError("the length of an array is its shape[0]")

    def __iter__(self) -> NoReturn:
        raise TypeError("an array cannot be iterated over; loop over range(its shape[0])")

    def __getitem__(self, key: object) -> Tile:
        window, order = _subscript(self, key)
        return shapes.transpose(_load(window, None, None), order)

    def __setitem__(self, key: object, value: Operand) -> None:
        window, order = _subscript(self, key)
        tile = conversion.coerce(value, self.dtype, tuple(window.shape[d] for d in order))
        _store(window, shapes.transpose(tile, tuple(map(order.index, range(len(order))))), None)


@dataclass
class Window:
    """The elements of one access: for each place in the index tiles, `extents` along `dims`."""

    array: Array
    indices: list[Tile]
    dims: Shape
    extents: Shape

    @property
    def places(self) -> Shape:
        return max((index.shape for index in self.indices), default=())

    @property
    def shape(self) -> Shape:
        return shapes.as_shape(self.places + self.extents)

    @property
    def subscript(self) -> str:
        return f"{self.array._name}[{conversion.names(self.indices)}]"

    @property
    def types(self) -> str:
        return self.array._type + (f", {conversion.types(self.indices)}" if self.places else "")


def _as_indices(index: Sequence[Operand]) -> list[Tile]:
    places = conversion.common_shape((), *map(conversion.shape_of, index))

    def converted(item: Operand) -> Tile:
        if not isinstance(item, Tile) or not item.shape:
            return conversion.as_index(item)
        if not item.dtype.is_integer:
            raise TypeError(f"a tile of indices must hold integers, not {item.dtype}")
        dtype = item.dtype if item.dtype.kind == "int" else dtypes.int64
        return conversion.coerce(item, dtype, places)

    return [converted(item) for item in index]


def window_at(array: Array, index: Any, extents: Shape, dims: Sequence[int] | None) -> Window:
    if not isinstance(array, Array):
        raise TypeError(f"an array is needed here, not: {conversion.described(array)}")
    indices = _as_indices(shapes.as_tuple(index))
    if len(indices) != array.ndim:
        raise IndexError(f"the array has {array.ndim} dimensions, and the index {len(indices)}")
    if len(extents) > array.ndim:
        raise ValueError(f"a tile of shape {extents} has more axes than the array's {array.ndim}")
    dims = range(array.ndim - len(extents), array.ndim) if dims is None else dims
    axes = tuple(shapes.as_axis(d, array.ndim) for d in dims)
    if len(axes) != len(extents) or len(set(axes)) != len(axes):
        raise ValueError(f"dims must name {len(extents)} different dimensions, unlike {dims}")
    if any(indices[d].shape for d in axes):
        raise TypeError("a dimension that the window spans needs a scalar index, not a tile")
    return Window(array, indices, axes, extents)


def _refuse_negative(bound: object) -> None:
    if isinstance(bound, int) and bound < 0:
        raise IndexError("a negative index does not count from the end here; add the size to it")


def start_and_extent(item: slice, size: int | None) -> tuple[Operand, int]:
    if item.step is not None and (isinstance(item.step, Tile) or item.step != 1):
        raise ValueError("a slice cannot have a step; index with a tile such as tl.arange(0, 8, 2)")
    start, stop = 0 if item.start is None else item.start, size if item.stop is None else item.stop
    if stop is None:
        raise ValueError(
            "the size of this dimension is not a constant; give the slice an end, assert the "
            "size, or annotate the parameter with tl.StaticArray"
        )
    _refuse_negative(start)
    _refuse_negative(stop)
    extent = integers.distance(conversion.as_index(start), conversion.as_index(stop))
    if extent is None:
        raise ValueError("the length of a slice must be a constant, as in i : i + BLOCK")
    return start, extent


def _subscript(array: Array, key: object) -> tuple[Window, Shape]:
    """Also returns the order in which NumPy would give the window's axes."""
    index: list[Operand] = []
    dims, extents = [], []
    for d, item in enumerate(shapes.expand_key(key, array.ndim)):
        if item is None:
            raise IndexError("add axes to the loaded tile, not in an array's subscript")
        _refuse_negative(item)
        if isinstance(item, slice):
            item, extent = start_and_extent(item, array._sizes[len(index)])
            dims.append(d)
            extents.append(extent)
        index.append(item)
    window = window_at(array, index, tuple(extents), dims)
    order, count = tuple(range(len(window.shape))), len(window.places)
    picked = [d for d in range(array.ndim) if d not in dims]
    if count and picked[-1] - picked[0] == len(picked) - 1:
        before = count + picked[0]
        order = order[count:before] + order[:count] + order[before:]
    return window, order


def padding(pad: float | None, dtype: DType) -> str:
    if pad is None:
        return ""
    if isinstance(pad, Tile):
        raise TypeError("pad must be a constant")
    suffix = "" if dtype.kind == "bool" else f" : {dtype.mlir}"
    return f" pad({dtypes.literal(pad, dtype)}{suffix})"


def _is_inside(window: Window) -> Operand:
    inside: Any = True
    for index, size in zip(window.indices, window.array.shape, strict=True):
        inside &= (index >= 0) & (index < size)
    return conversion.as_tile(inside)


def _load(window: Window, pad: float | None, dispatch: str | None) -> Tile:
    result = Tile("", window.array.dtype, window.shape)
    if not window.shape:
        name = builder().value(f"memref.load {window.subscript} : {window.types}")
        result = Tile(name, result.dtype)
        if pad is None:
            return result
        return functions.where(_is_inside(window), result, conversion.coerce(pad, result.dtype))
    op = "tile.gather" if window.places else "tile.load"
    op += options.choice(
        "dispatch", dispatch, ("plain", "cp_async", "tma")[: 2 if window.places else 3]
    )
    details = options.numbers("dims", window.dims) + padding(pad, result.dtype)
    text = f"{op} {window.subscript}{details} : {window.types} -> {result._type}"
    return Tile(builder().value(text), result.dtype, result.shape)


def _store(window: Window, tile: Tile, dispatch: str | None) -> None:
    if not window.shape:
        builder().op(f"memref.store {tile._name}, {window.subscript} : {window.types}")
        return
    if window.places and dispatch is not None:
        raise ValueError("a store with a mask or index tiles has no dispatch")
    op = "tile.scatter" if window.places else "tile.store"
    op += options.choice("dispatch", dispatch, ("plain", "tma"))
    dims = options.numbers("dims", window.dims)
    builder().op(f"{op} {tile._name}, {window.subscript}{dims} : {tile._type}, {window.types}")


def _masked(window: Window, mask: Operand) -> Window:
    """The axes along which the mask varies become index tiles, out of bounds where it is false."""
    shape, old = window.shape, len(window.places)
    mask = conversion.as_tile(mask)
    if not window.indices or conversion.common_shape(mask.shape, shape) != shape:
        raise ValueError(f"a mask of shape {mask.shape} does not suit a tile of shape {shape}")
    varies = (1,) * (len(shape) - mask.ndim) + mask.shape
    count = max([old, *(d + 1 for d, extent in enumerate(varies) if extent > 1)])
    indices = [
        shapes.reshape(index, index.shape + (1,) * (count - old)) if index.shape else index
        for index in window.indices
    ]
    for axis, d in enumerate(window.dims[: count - old], old):
        indices[d] = indices[d] + shapes.iota(shape[:count], axis, dtypes.int64)
    d = max(range(len(indices)), key=lambda d: indices[d].ndim)
    nowhere = -shape[old + window.dims.index(d)] if d in window.dims else -1
    indices[d] = functions.where(shapes.reshape(mask, varies[:count]), indices[d], nowhere)
    rest = slice(count - old, None)
    return Window(window.array, _as_indices(indices), window.dims[rest], window.extents[rest])


def load(
    array: Array,
    index: Any,
    shape: int | Sequence[int] = (),
    *,
    pad: float | None = None,
    dims: Sequence[int] | None = None,
    dispatch: str | None = None,
) -> Tile:
    """The tile of `shape` that begins at `index` and spans `dims`, by default the last ones.

    Tiles in `index` gather one such window for each of their elements. What lies outside the array
    is `pad`, by default zero.
    """
    return _load(window_at(array, index, shapes.as_shape(shape), dims), pad, dispatch)


def store(
    array: Array,
    index: Any,
    value: Operand,
    *,
    mask: Operand | None = None,
    dims: Sequence[int] | None = None,
    dispatch: str | None = None,
) -> None:
    """The inverse of `load`. It drops what lies outside the array, or where `mask` is false."""
    places = conversion.common_shape((), *map(conversion.shape_of, shapes.as_tuple(index)))
    window = window_at(array, index, conversion.shape_of(value)[len(places) :], dims)
    tile = conversion.coerce(value, array.dtype, window.shape)
    _store(window if mask is None else _masked(window, mask), tile, dispatch)


def empty(shape: Any, dtype: object) -> Array:
    """A new array: a result if the kernel returns it, and otherwise scratch memory."""
    if builder().scopes:
        raise ValueError("tl.empty cannot stand in a grid, a launch, a loop or a run-time branch")
    extents = shapes.as_tuple(shape)
    operands = [conversion.as_index(extent) for extent in extents]
    sizes = [None if isinstance(extent, Tile) else int(extent) for extent in extents]
    if any(size is not None and size < 0 for size in sizes):
        raise ValueError(f"an array cannot have the shape {extents}")
    dynamic = [tile._name for tile, size in zip(operands, sizes, strict=True) if size is None]
    array = Array("", dtypes.as_dtype(dtype), sizes)
    array._name = builder().value(f"memref.alloc({listed(dynamic)}) : {array._type}")
    array._is_new = True
    return array
