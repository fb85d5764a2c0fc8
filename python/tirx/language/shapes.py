"""Makes tiles, and rearranges their elements."""

import math
import operator
import re
from collections.abc import Sequence
from typing import Any

from tirx.language import conversion, dtypes
from tirx.language.builder import builder, listed
from tirx.language.dtypes import DType
from tirx.language.tile import Operand, Shape, Tile, type_text

MAX_RANK = 5
MAX_ELEMENTS = 1 << 18

_NUMBERS, _STRIDES = r"\((\d+(,\d+)*)?\)", r"\((-?\d+@[a-z]+(,-?\d+@[a-z]+)*)?\)"
_DIGITS = f"{_NUMBERS}:{_STRIDES}"
_LAYOUT = f"{_DIGITS}(replica{_DIGITS})?(offset{_STRIDES})?(swizzle{_NUMBERS})?"


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def spread(arguments: Sequence[int | Sequence[int]]) -> Shape:
    """Takes both `f(1, 2)` and `f((1, 2))`."""
    return tuple(map(operator.index, as_tuple(arguments[0] if len(arguments) == 1 else arguments)))


def as_shape(given: int | Sequence[int]) -> Shape:
    shape = spread([given])
    if len(shape) > MAX_RANK or min(shape, default=1) < 1 or math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(
            f"a tile has at most {MAX_RANK} axes and 1 to {MAX_ELEMENTS:,} elements, unlike {shape}"
        )
    return shape


def as_axis(axis: int, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise ValueError(f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank


def as_layout(text: str) -> str:
    if not isinstance(text, str) or not re.fullmatch(_LAYOUT, "".join(text.split())):
        raise ValueError(f"{text!r} is not a layout such as '(4, 32) : (1@warp, 1@lane)'")
    return f"#layout.tile<{' '.join(text.split())}>"


def full(shape: int | Sequence[int], value: Operand, dtype: object = None) -> Tile:
    """A tile with `value` everywhere."""
    element = dtypes.as_dtype(conversion.dtype_of(value) if dtype is None else dtype)
    return conversion.coerce(value, element, as_shape(shape))


def zeros(shape: int | Sequence[int], dtype: object = dtypes.float32) -> Tile:
    return full(shape, 0, dtype)


def iota(shape: Shape, axis: int, dtype: DType) -> Tile:
    return conversion.emit(f"tile.iota axis {axis} : {type_text(dtype, shape)}", dtype, shape)


def arange(start: int, stop: int | None = None, step: int = 1, dtype: object = int) -> Tile:
    """The numbers of a constant `range`."""
    numbers = range(start) if stop is None else range(start, stop)
    numbers = range(numbers.start, numbers.stop, step)
    element = dtypes.as_dtype(dtype)
    counter = element if element.is_integer and element.bits >= 32 else dtypes.int64
    result = iota(as_shape(len(numbers)), 0, counter)
    result = result * step if step != 1 else result
    return conversion.cast(result + numbers.start if numbers.start else result, element)


def broadcast_to(x: Operand, shape: int | Sequence[int]) -> Tile:
    return full(shape, x)


def _rearranged(op: str, x: Tile, detail: str, shape: Shape) -> Tile:
    text = f"tile.{op} {x._name}{detail} : {x._type} -> {type_text(x.dtype, shape)}"
    return Tile(builder().value(text), x.dtype, shape)


def to_scalar(x: Tile) -> Tile:
    """`x` names a tensor of one element, also if its shape is `()`."""
    zeros = conversion.names([conversion.as_index(0)] * x.ndim)
    tensor = x._type if x.shape else f"tensor<{x._type}>"
    return Tile(builder().value(f"tensor.extract {x._name}[{zeros}] : {tensor}"), x.dtype)


def reshape(x: Tile, shape: Shape) -> Tile:
    size = math.prod(x.shape)
    if shape.count(-1) == 1 and (rest := -math.prod(shape)) > 0 and size % rest == 0:
        shape = tuple(size // rest if extent == -1 else extent for extent in shape)
    if math.prod(shape) != size:
        raise ValueError(f"a tile of shape {x.shape} cannot be reshaped to {shape}")
    if as_shape(shape) == x.shape:
        return x
    if not shape:
        return to_scalar(x)
    dims = _embedding(x.shape, shape)
    if dims is None:
        return _rearranged("reshape", x, "", shape)
    # New axes are mostly there to be broadcast along, which is then one op on the original.
    x = x if x.shape else conversion.cast(x, dtypes.strong(x.dtype))
    result = conversion.repeat(x, shape, dims)
    result._origin = (
        (x._origin[0], tuple(dims[d] for d in x._origin[1])) if x._origin else (x, dims)
    )
    return result


def _embedding(old: Shape, new: Shape) -> Shape | None:
    """Where the old axes are among the new, if these only add axes of 1."""
    dims: list[int] = []
    for d, extent in enumerate(new):
        if len(dims) < len(old) and extent == old[len(dims)]:
            dims.append(d)
    return tuple(dims) if len(dims) == len(old) else None


def permutation(axes: Shape, rank: int) -> Shape:
    order = tuple(as_axis(axis, rank) for axis in axes) or tuple(reversed(range(rank)))
    if sorted(order) != list(range(rank)):
        raise ValueError(f"{axes} is not a permutation of {rank} axes")
    return order


def transpose(x: Tile, axes: Shape) -> Tile:
    order = permutation(axes, x.ndim)
    if list(order) == sorted(order):
        return x
    shape = tuple(x.shape[d] for d in order)
    return _rearranged("transpose", x, f" permutation [{listed(order)}]", shape)


def with_layout(x: Tile, layout: str) -> Tile:
    if not x.shape:
        raise TypeError("a scalar has no layout")
    # Placement spreads the layout to both sides, so other tiles' types need not carry one.
    placed = f"{x._type[:-1]}, {as_layout(layout)}>"
    there = builder().value(f"tile.convert_layout {x._name} : {x._type} -> {placed}")
    return conversion.emit(f"tile.convert_layout {there} : {placed} -> {x._type}", x.dtype, x.shape)


def expand_key(key: object, rank: int) -> list[Any]:
    """The items of a subscript, with `:` in place of `...` and of those left out."""
    items = list(key) if isinstance(key, tuple) else [key]
    dots = [i for i, item in enumerate(items) if item is Ellipsis]
    missing = rank - sum(item is not None and item is not Ellipsis for item in items)
    if missing < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for {rank} dimensions")
    at = dots[0] if dots else len(items)
    return items[:at] + [slice(None)] * missing + items[at + 1 :]


def subscript(x: Tile, key: object) -> Tile:
    offsets: list[int] = []
    extents: list[int] = []
    shape: list[int] = []
    for item in expand_key(key, x.ndim):
        if item is None:
            shape.append(1)
            continue
        if isinstance(item, Tile):
            raise TypeError("a tile's indices are constants; select with tl.where and a reduction")
        extent = x.shape[len(offsets)]
        if isinstance(item, slice):
            part = range(extent)[item]
            if part.step != 1 or not part:
                raise ValueError("a slice of a tile cannot be empty or have a step")
            shape.append(len(part))
        elif -extent <= operator.index(item) < extent:
            part = range(item % extent, item % extent + 1)
        else:
            raise IndexError(f"index {item} is out of range for an axis of {extent}")
        offsets.append(part.start)
        extents.append(len(part))
    if tuple(extents) != x.shape:
        x = _rearranged("slice", x, f" [{listed(offsets)}]", tuple(extents))
    return reshape(x, tuple(shape))
