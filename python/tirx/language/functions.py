"""Elementwise functions."""

import builtins
from collections.abc import Callable
from typing import Any

from tirx.language import conversion, dtypes, integers
from tirx.language.tile import Operand, Tile


def _of_floats(name: str) -> Callable[[Operand], Tile]:
    def function(x: Operand, /) -> Tile:
        operands = conversion.aligned([x], dtypes.inexact(conversion.dtype_of(x)))
        return conversion.elementwise(f"math.{name}", *operands)

    function.__name__ = function.__qualname__ = name
    return function


exp, exp2, expm1 = _of_floats("exp"), _of_floats("exp2"), _of_floats("expm1")
log, log2, log1p = _of_floats("log"), _of_floats("log2"), _of_floats("log1p")
sqrt, rsqrt = _of_floats("sqrt"), _of_floats("rsqrt")
sin, cos, tanh, erf = _of_floats("sin"), _of_floats("cos"), _of_floats("tanh"), _of_floats("erf")


def _rounded(op: str, x: Operand) -> Tile:
    tile = conversion.as_tile(x)
    return conversion.elementwise(op, tile) if tile.dtype.is_float else tile


def floor(x: Operand, /) -> Tile:
    return _rounded("math.floor", x)


def ceil(x: Operand, /) -> Tile:
    return _rounded("math.ceil", x)


def rint(x: Operand, /) -> Tile:
    """Rounds to the nearest whole number, and halves to the even one."""
    return _rounded("math.roundeven", x)


def abs(x: Operand, /) -> Tile:
    tile = +conversion.as_tile(x)
    if tile.dtype.is_float:
        return conversion.elementwise("math.absf", tile)
    return maximum(tile, -tile) if tile.dtype.kind == "int" else tile


def isnan(x: Operand, /) -> Tile:
    tile = conversion.as_tile(x)
    return tile != tile


def _extreme(name: str, x: Operand, y: Operand) -> Tile:
    a, b = conversion.aligned([x, y], conversion.common_dtype(x, y))
    suffix = "imumf" if a.dtype.is_float else "si" if a.dtype.kind == "int" else "ui"
    result = conversion.elementwise(f"arith.{name}{suffix}", a, b)
    known = [tile._least for tile in (a, b) if tile._least is not None]
    if name == "max" and known:
        return integers.at_least(result, builtins.max(known))
    return integers.at_least(result, builtins.min(known) if len(known) == 2 else None)


def maximum(x: Operand, y: Operand, /) -> Tile:
    """The larger of each pair, or NaN if either is."""
    return _extreme("max", x, y)


def minimum(x: Operand, y: Operand, /) -> Tile:
    """The smaller of each pair, or NaN if either is."""
    return _extreme("min", x, y)


def where(condition: Operand, x: Operand, y: Operand, /) -> Tile:
    """`x` where the condition holds, and `y` elsewhere."""
    shape = conversion.common_shape(*map(conversion.shape_of, (condition, x, y)))
    dtype = conversion.common_dtype(x, y)
    dtype = dtypes.strong(dtype) if shape else dtype
    return conversion.select(
        conversion.coerce(condition, dtypes.bool_, shape),
        conversion.coerce(x, dtype, shape),
        conversion.coerce(y, dtype, shape),
    )


def cdiv(x: Any, y: Any, /) -> Any:
    """`x / y` rounded up, for a positive `y`. It also works outside kernels."""
    return (x + (y - 1)) // y
