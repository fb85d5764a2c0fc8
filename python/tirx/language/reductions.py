"""Reductions of tiles, over one axis, several or all."""

import math

from tirx.language import conversion, dtypes, functions, shapes
from tirx.language.builder import builder
from tirx.language.tile import Axes, Operand, Tile


def _axes(x: Tile, axis: Axes) -> list[int]:
    given = range(x.ndim) if axis is None else shapes.as_tuple(axis)
    axes = sorted((shapes.as_axis(each, x.ndim) for each in given), reverse=True)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{axis} repeats an axis")
    return axes


def _reduce(kind: str, x: Tile, axis: Axes, keepdims: bool) -> Tile:
    axes, result = _axes(x, axis), x
    for d in axes:
        shape = result.shape[:d] + result.shape[d + 1 :]
        tensor = f"tensor<{''.join(f'{extent}x' for extent in shape)}{x.dtype.mlir}>"
        text = f"tile.reduce {kind} {result._name} axis {d} : {result._type} -> {tensor}"
        result = Tile(builder().value(text), x.dtype, shape)
        result = result if shape else shapes.to_scalar(result)
    if keepdims:
        return shapes.reshape(result, tuple(1 if d in axes else e for d, e in enumerate(x.shape)))
    return result


def _accumulate(kind: str, x: Operand, axis: Axes, keepdims: bool) -> Tile:
    tile = conversion.as_tile(x)
    if not tile.dtype.is_float:
        wide = dtypes.uint64 if tile.dtype.kind == "uint" else dtypes.int64
        return _reduce(kind, conversion.cast(tile, wide), axis, keepdims)
    # The compiler widens each step by itself, but would round between them.
    wide = dtypes.promote(tile.dtype, dtypes.float32) if tile.shape else tile.dtype
    return conversion.cast(_reduce(kind, conversion.cast(tile, wide), axis, keepdims), tile.dtype)


def sum(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """Integers and booleans are summed in 64 bits, and narrow floats in float32."""
    return _accumulate("add", x, axis, keepdims)


def prod(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    return _accumulate("mul", x, axis, keepdims)


def _extreme(kind: str, x: Operand, axis: Axes, keepdims: bool) -> Tile:
    tile = conversion.as_tile(x)
    return _reduce(
        kind if tile.dtype.kind in ("int", "float") else f"u{kind}", tile, axis, keepdims
    )


def max(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    return _extreme("max", x, axis, keepdims)


def min(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    return _extreme("min", x, axis, keepdims)


def any(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    return _reduce("or", conversion.as_tile(x).astype(bool), axis, keepdims)


def all(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    return _reduce("and", conversion.as_tile(x).astype(bool), axis, keepdims)


def _position(kind: str, x: Tile, axis: int | None, keepdims: bool) -> Tile:
    x = conversion.as_tile(x)
    if axis is None:
        flat = _position(kind, shapes.reshape(x, (math.prod(x.shape),)), 0, False)
        return shapes.reshape(flat, (1,) * x.ndim) if keepdims else flat
    axis = shapes.as_axis(axis, x.ndim)
    is_extreme = x == _extreme(kind, x, axis, keepdims=True)
    is_extreme = is_extreme | functions.isnan(x) if x.dtype.is_float else is_extreme
    places = functions.where(is_extreme, shapes.iota(x.shape, axis, dtypes.int32), x.shape[axis])
    return conversion.cast(min(places, axis, keepdims), dtypes.int64)


def argmax(x: Tile, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The first position of the largest element, or of a NaN."""
    return _position("max", x, axis, keepdims)


def argmin(x: Tile, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The first position of the smallest element, or of a NaN."""
    return _position("min", x, axis, keepdims)
