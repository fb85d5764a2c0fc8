"""Values that exist when the kernel runs, and the syntax that they answer to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias, Union

from tirx.language.builder import builder
from tirx.language.dtypes import DType

Shape: TypeAlias = tuple[int, ...]
Operand: TypeAlias = Union["Tile", float]
Axes: TypeAlias = int | Sequence[int] | None


def type_text(dtype: DType, shape: Shape) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{dtype.mlir}>" if shape else dtype.mlir


def _operator(symbol: str, is_reflected: bool = False) -> Callable[[Tile, Operand], Tile]:
    def apply(self: Tile, other: Operand) -> Tile:
        left, right = (other, self) if is_reflected else (self, other)
        return arithmetic.binary(symbol, left, right)

    return apply


class Tile:
    """An immutable block of numbers of a static shape. A scalar is a tile of shape `()`."""

    __array_ufunc__ = None  # NumPy's scalars then leave their operators to this class.

    def __init__(self, name: str, dtype: DType, shape: Shape = ()) -> None:
        self._name, self.dtype, self.shape = name, dtype, shape
        # The tile that this one only adds axes to, and where that one's axes went.
        self._origin: tuple[Tile, Shape] | None = None
        # Repeats this product on top of an accumulator.
        self._accumulate: Callable[[Tile], Tile | None] | None = None
        # What is known of a Python int: its least value, and the multiple of each other value that
        # it is the sum of, with the constant term under "".
        self._least: int | None = None
        self._terms = {name: 1}

    @property
    def _type(self) -> str:
        return type_text(self.dtype, self.shape)

    def __str__(self) -> str:
        if self.shape:
            return f"{self.dtype} tile of shape {self.shape}"
        return f"run-time {self.dtype}"

    __repr__ = __str__

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tile:
        return shapes.transpose(self, ())

    def astype(self, dtype: object) -> Tile:
        return conversion.cast(self, dtypes.as_dtype(dtype))

    def view(self, dtype: object) -> Tile:
        """The same bits as another type of the same width."""
        return conversion.bitcast(self, dtypes.as_dtype(dtype))

    def reshape(self, *shape: int | Sequence[int]) -> Tile:
        return shapes.reshape(self, shapes.spread(shape))

    def transpose(self, *axes: int | Sequence[int]) -> Tile:
        return shapes.transpose(self, shapes.spread(axes))

    def with_layout(self, layout: str) -> Tile:
        """The same values in the registers that a layout names."""
        return shapes.with_layout(self, layout)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Tile:
        return reductions.sum(self, axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Tile:
        return reductions.max(self, axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Tile:
        return reductions.min(self, axis, keepdims)

    def any(self, axis: Axes = None, keepdims: bool = False) -> Tile:
        return reductions.any(self, axis, keepdims)

    def all(self, axis: Axes = None, keepdims: bool = False) -> Tile:
        return reductions.all(self, axis, keepdims)

    def __getitem__(self, key: object) -> Tile:
        return shapes.subscript(self, key)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError("a tile is immutable; make another with tl.where")

    def __iter__(self) -> NoReturn:
        raise TypeError(f"a {self} cannot be iterated over or unpacked")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __index__(self) -> int:
        builder()  # A helper that was tried as ordinary Python is translated instead.
        raise TypeError(
            f"a compile-time constant is needed here, not a {self}; annotate a parameter with "
            "tl.constexpr, or use the functions of tirx.language"
        )

    def __bool__(self) -> bool:
        return bool(self.__index__())

    def __matmul__(self, other: Any) -> Tile:
        return products.dot(self, other)

    def __neg__(self) -> Tile:
        return arithmetic.negative(self)

    def __pos__(self) -> Tile:
        return self + 0 if self.dtype == dtypes.PYTHON_BOOL else self

    def __invert__(self) -> Tile:
        return arithmetic.invert(self)

    def __abs__(self) -> Tile:
        return functions.abs(self)

    def __divmod__(self, other: Operand) -> tuple[Tile, Tile]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[Tile, Tile]:
        return other // self, other % self

    def __eq__(self, other: Operand) -> Tile:  # type: ignore[override]
        return arithmetic.binary("==", self, other)

    def __ne__(self, other: Operand) -> Tile:  # type: ignore[override]
        return arithmetic.binary("!=", self, other)

    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)


# These modules need the class first.
from tirx.language import (  # noqa: E402
    arithmetic,
    conversion,
    dtypes,
    functions,
    products,
    reductions,
    shapes,
)
