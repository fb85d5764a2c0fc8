"""Element types, and the type that two of them make together."""

import math
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["bool", "uint", "int", "float"]


@dataclass(frozen=True, repr=False, eq=False)
class DType:
    """The type of a scalar, or of the elements of a tile, an array or a buffer."""

    name: str
    kind: Kind
    bits: int
    mlir: str
    is_weak: bool = False  # Python's own numbers, which take the type of what they meet.

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """A type is equal to NumPy's and PyTorch's of its name."""
        return self.name == (other.name if isinstance(other, DType) else _name_of(other))

    def __hash__(self) -> int:
        return hash(self.name)

    def __call__(self, value: Any) -> Any:
        """A number or a tile in this type."""
        from tirx.language import conversion  # It needs this module first.

        return conversion.coerce(value, self, conversion.shape_of(value))

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    def holds(self, value: int) -> bool:
        lowest = -(1 << self.bits - 1) if self.kind == "int" else 0
        return lowest <= value < lowest + (1 << self.bits)


bool_ = DType("bool", "bool", 1, "i1")
int8 = DType("int8", "int", 8, "i8")
int16 = DType("int16", "int", 16, "i16")
int32 = DType("int32", "int", 32, "i32")
int64 = DType("int64", "int", 64, "i64")
uint8 = DType("uint8", "uint", 8, "i8")
uint16 = DType("uint16", "uint", 16, "i16")
uint32 = DType("uint32", "uint", 32, "i32")
uint64 = DType("uint64", "uint", 64, "i64")
float8_e4m3fn = DType("float8_e4m3fn", "float", 8, "f8E4M3FN")
float8_e5m2 = DType("float8_e5m2", "float", 8, "f8E5M2")
float8_e8m0fnu = DType("float8_e8m0fnu", "float", 8, "f8E8M0FNU")
float16 = DType("float16", "float", 16, "f16")
bfloat16 = DType("bfloat16", "float", 16, "bf16")
float32 = DType("float32", "float", 32, "f32")
float64 = DType("float64", "float", 64, "f64")

PYTHON_BOOL = DType("Python bool", "bool", 1, "i1", is_weak=True)
PYTHON_INT = DType("Python int", "int", 64, "index", is_weak=True)
PYTHON_FLOAT = DType("Python float", "float", 64, "f64", is_weak=True)

_BY_NAME = {d.name: d for d in list(globals().values()) if isinstance(d, DType) and not d.is_weak}
BY_ELEMENT = {("u" if d.kind == "uint" else "") + d.mlir: d for d in _BY_NAME.values()}
_DEFAULTS = {"bool": bool_, "int": int64, "float": float32}
_RANKS = {"bool": 0, "uint": 1, "int": 1, "float": 2}

# MLIR spells these as bits: infinity, if the type has it, and NaN.
_SPECIAL_BITS = {
    "f8E4M3FN": (None, 0x7F),
    "f8E5M2": (0x7C, 0x7E),
    "f8E8M0FNU": (None, 0xFF),
    "f16": (0x7C00, 0x7E00),
    "bf16": (0x7F80, 0x7FC0),
    "f32": (0x7F800000, 0x7FC00000),
    "f64": (0x7FF << 52, 0xFFF << 51),
}


def _name_of(given: object) -> str:
    return getattr(given, "__name__", str(given)).removeprefix("torch.")


def as_dtype(given: object) -> DType:
    """Also takes the types of NumPy, JAX and PyTorch, and Python's `bool`, `int` and `float`."""
    if isinstance(given, DType):
        return strong(given)
    name = _name_of(given)
    if found := _BY_NAME.get(name) or _DEFAULTS.get(name):
        return found
    raise TypeError(f"{given!r} is not an element type such as tl.float32")


def strong(dtype: DType) -> DType:
    """The type that a Python number gets in a tile."""
    return _DEFAULTS[dtype.kind] if dtype.is_weak else dtype


def inexact(dtype: DType) -> DType:
    """The type of a quotient or a function of `dtype`."""
    if dtype.is_float:
        return dtype
    return PYTHON_FLOAT if dtype.is_weak else float32


def promote(a: DType, b: DType) -> DType:
    """NumPy's rule, except that an integer never widens a float."""
    if a == b:
        return a
    if _RANKS[a.kind] != _RANKS[b.kind]:
        low, high = sorted((a, b), key=lambda dtype: _RANKS[dtype.kind])
        return high if low.is_weak else strong(high)
    if a.is_weak or b.is_weak:
        return b if a.is_weak else a
    if a.kind == b.kind:
        if a.bits == b.bits:
            return float32
        return a if a.bits > b.bits else b
    signed, unsigned = (a, b) if a.kind == "int" else (b, a)
    if unsigned.bits == 64:
        raise TypeError(f"no integer type holds both {a} and {b}; convert one with astype")
    return _BY_NAME[f"int{max(signed.bits, 2 * unsigned.bits)}"]


def literal(value: float, dtype: DType) -> str:
    """A Python number as MLIR spells it in that type."""
    if dtype.kind == "bool":
        return "true" if value else "false"
    if dtype.is_integer:
        if not dtype.holds(int(value)):
            raise OverflowError(f"{value} is out of range for {dtype}")
        return str(int(value))
    if math.isfinite(value):
        return f"{float(value):.17e}"
    infinity, nan = _SPECIAL_BITS[dtype.mlir]
    if math.isnan(value):
        return f"0x{nan:X}"
    if infinity is None:
        raise OverflowError(f"{dtype} has no infinity")
    return f"0x{infinity | (value < 0) << dtype.bits - 1:X}"
