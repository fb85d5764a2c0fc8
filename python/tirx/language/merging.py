"""What becomes of variables where paths of control meet.

A variable's *form* is its value with a `Slot` in place of each number that differs between the
paths. Slots become the results of an `scf` op, and all else stays known at compile time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tirx.language import conversion, dtypes
from tirx.language.arrays import Array
from tirx.language.dtypes import DType
from tirx.language.tile import Shape, Tile, type_text

Variables = dict[str, Any]


@dataclass(frozen=True)
class Undefined:
    """The value of a variable that cannot be read. Only reading it is an error."""

    reason: str


@dataclass(frozen=True)
class Slot:
    dtype: DType
    shape: Shape

    @property
    def type(self) -> str:
        return type_text(self.dtype, self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} tile of shape {self.shape}" if self.shape else str(self.dtype)


class _MismatchError(Exception):
    pass


def _slot(value: Any) -> Slot | None:
    if isinstance(value, Slot):
        return value
    if conversion.is_number(value):
        return Slot(conversion.dtype_of(value), conversion.shape_of(value))
    return None


def _like(sequence: Any, items: list[Any]) -> Any:
    return sequence._make(items) if hasattr(sequence, "_make") else type(sequence)(items)


def opened(value: Any) -> Any:
    """The form of a value all of whose numbers may change."""
    if isinstance(value, tuple | list):
        return _like(value, [opened(item) for item in value])
    return _slot(value) or value


def alone(value: Any, reason: str) -> Any:
    """The form of a value that only one path has, which cannot refer to that path's ops."""

    def can_leave(form: Any) -> bool:
        if isinstance(form, tuple | list):
            return all(map(can_leave, form))
        return isinstance(form, Slot | Undefined | Array | DType | str | None)

    form = opened(value)
    return form if can_leave(form) else Undefined(reason)


def _join_slots(a: Slot, b: Slot) -> Slot:
    dtype = dtypes.promote(a.dtype, b.dtype) if a.dtype.is_weak or b.dtype.is_weak else a.dtype
    if any(not slot.dtype.is_weak and slot.dtype != dtype for slot in (a, b)):
        raise _MismatchError(a, b)
    if a.shape and b.shape and a.shape != b.shape:
        raise _MismatchError(a, b)
    return Slot(dtype, a.shape or b.shape)


def _join(a: Any, b: Any) -> Any:
    if a is b:
        return a
    if isinstance(a, tuple | list) and type(a) is type(b) and len(a) == len(b):
        return _like(a, [_join(x, y) for x, y in zip(a, b, strict=True)])
    is_plain = isinstance(a, int | float | str | DType) and type(a) is type(b)
    if is_plain and repr(a) == repr(b):
        return a
    first, second = _slot(a), _slot(b)
    if first and second:
        return _join_slots(first, second)
    raise _MismatchError(first or conversion.described(a), second or conversion.described(b))


def join(a: Any, b: Any, conflict: str) -> Any:
    """The form that holds both. `conflict` explains why there is none, given the two types."""
    for value in (a, b):
        if isinstance(value, Undefined):
            return value
    try:
        return _join(a, b)
    except _MismatchError as error:
        first, second = map(str, error.args)
        return Undefined(conflict.format(first, f"another {second}" if first == second else second))


def slots(form: Any) -> list[Slot]:
    if isinstance(form, tuple | list):
        return [slot for item in form for slot in slots(item)]
    return [form] if isinstance(form, Slot) else []


def contents(form: Any, value: Any) -> list[Tile]:
    """What `value` puts in each slot. None stands for a value that nothing will read."""
    if isinstance(form, tuple | list):
        items = [None] * len(form) if value is None else value
        return [tile for pair in zip(form, items, strict=True) for tile in contents(*pair)]
    if not isinstance(form, Slot):
        return []
    return [conversion.coerce(0 if value is None else value, form.dtype, form.shape)]


def filled(form: Any, names: Iterator[str]) -> Any:
    """The value with the next names in its slots."""
    if isinstance(form, tuple | list) and slots(form):
        return _like(form, [filled(item, names) for item in form])
    return Tile(next(names), form.dtype, form.shape) if isinstance(form, Slot) else form
