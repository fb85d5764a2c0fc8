"""Python's operators on tiles and scalars, with NumPy's meaning."""

import operator

from tirx.language import conversion, dtypes, functions, integers
from tirx.language.builder import builder
from tirx.language.dtypes import PYTHON_BOOL, PYTHON_INT, DType
from tirx.language.tile import Operand, Tile

_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_BITWISE = {"&": "andi", "|": "ori", "^": "xori"}
_RING = {"+": "add", "-": "sub", "*": "mul"}
_MAX_UNROLLED_POWER = 4


def binary(symbol: str, left: Operand, right: Operand) -> Tile:
    if symbol in _COMPARISONS:
        return _compare(_COMPARISONS[symbol], left, right)
    dtype = conversion.common_dtype(left, right)
    if dtype.is_float and symbol in (*_BITWISE, "<<", ">>"):
        raise TypeError(f"'{symbol}' needs integers or booleans, not {dtype}")
    if symbol in _BITWISE:
        operands = conversion.aligned([left, right], dtype)
        return conversion.elementwise(f"arith.{_BITWISE[symbol]}", *operands)
    if symbol == "/":
        operands = conversion.aligned([left, right], dtypes.inexact(dtype))
        return conversion.elementwise("arith.divf", *operands)
    if dtype == dtypes.bool_ and symbol in _RING:
        if symbol == "-":
            raise TypeError("booleans cannot be subtracted; use ^, or convert them with astype")
        return binary("|" if symbol == "+" else "&", left, right)
    if dtype.kind == "bool":
        dtype = PYTHON_INT if dtype.is_weak else dtypes.int8
    if symbol == "**":
        return _power(left, right, dtype)
    a, b = conversion.aligned([left, right], dtype)
    known = None if isinstance(right, Tile) else right
    if symbol in _RING:
        result = conversion.elementwise(f"arith.{_RING[symbol]}{'fi'[dtype.is_integer]}", a, b)
    elif symbol in ("<<", ">>"):
        result = _shift(symbol, a, b, known)
    elif dtype.is_float:
        result = _divide_floats(symbol, a, b)
    else:
        result = _divide_integers(symbol, a, b, known)
    if dtype == PYTHON_INT:
        integers.learn(symbol, a, b, result)
    return result


def _compare(relation: str, left: Operand, right: Operand) -> Tile:
    """Integers are compared exactly, also where neither type holds the other side."""
    types = [conversion.dtype_of(left), conversion.dtype_of(right)]
    if not all(dtype.is_integer for dtype in types) or types[0] == types[1]:
        return _compare_as(conversion.common_dtype(left, right), relation, left, right)
    holds, shape = (
        getattr(operator, relation),
        conversion.shape_of(left) or conversion.shape_of(right),
    )
    for value, other, extremes in ((left, types[1], (left, 0)), (right, types[0], (0, right))):
        if type(value) is int:
            if other.holds(value):
                return _compare_as(other, relation, left, right)
            return conversion.constant(holds(*extremes), dtypes.bool_, shape)
    if dtypes.uint64 in types and any(dtype.kind == "int" for dtype in types):
        signed, extremes = (left, (-1, 0)) if types[0].kind == "int" else (right, (0, -1))
        as_unsigned = _compare_as(dtypes.uint64, relation, *map(conversion.as_tile, (left, right)))
        return functions.where(signed < 0, holds(*extremes), as_unsigned)
    return _compare_as(dtypes.promote(*map(dtypes.strong, types)), relation, left, right)


def _compare_as(dtype: DType, relation: str, left: Operand, right: Operand) -> Tile:
    a, b = conversion.aligned([left, right], dtype)
    if a.dtype.is_float:
        op = f"cmpf {'u' if relation == 'ne' else 'o'}{relation}"
    elif relation in ("eq", "ne"):
        op = f"cmpi {relation}"
    else:
        op = f"cmpi {'s' if a.dtype.kind == 'int' else 'u'}{relation}"
    truth = PYTHON_BOOL if a.dtype.is_weak else dtypes.bool_
    return conversion.emit(f"arith.{op}, {a._name}, {b._name} : {a._type}", truth, a.shape)


def _filled(value: float, like: Tile) -> Tile:
    return conversion.constant(value, like.dtype, like.shape)


def _shift(symbol: str, a: Tile, b: Tile, known: float | None) -> Tile:
    """MLIR leaves a shift by the width or more undefined. Here all bits are shifted out."""
    bits, is_arithmetic = a.dtype.bits, symbol == ">>" and a.dtype.kind == "int"
    op = "arith.shli" if symbol == "<<" else "arith.shrsi" if is_arithmetic else "arith.shrui"
    if known is not None and 0 <= known < bits:
        return conversion.elementwise(op, a, b)
    count = conversion.elementwise("arith.minui", b, _filled(bits - 1, b))
    shifted = conversion.elementwise(op, a, count)
    return shifted if is_arithmetic else conversion.select(count == b, shifted, _filled(0, a))


def _divide_integers(symbol: str, a: Tile, b: Tile, known: float | None) -> Tile:
    if known == 0:
        raise ZeroDivisionError("integer division by zero")
    if known == -1:  # The least integer would overflow.
        return negative(a) if symbol == "//" else _filled(0, a)
    is_natural = a.dtype.kind == "uint" or (integers.is_natural(a) and integers.is_natural(b))
    # The host refuses a call that divides by zero, but a kernel's optimizer would assume it away.
    is_safe = known is not None or not builder().is_on_host
    if known is None and is_safe and not a.shape and (b._least or 0) < 1:
        b = conversion.select(b == 0, _filled(1, b), b)

    def divide(op: str) -> Tile:
        return conversion.elementwise(f"arith.{op}", a, b, is_speculatable=is_safe)

    if is_natural:
        return divide("divui" if symbol == "//" else "remui")
    if known is not None and known > 0 and int(known).bit_count() == 1:
        return a >> (int(known).bit_length() - 1) if symbol == "//" else a & (int(known) - 1)
    remainder = divide("remsi")
    overshoots = (remainder != 0) & ((remainder ^ b) < 0)
    if symbol == "%":
        return conversion.select(overshoots, remainder + b, remainder)
    quotient = divide("divsi")
    return conversion.select(overshoots, quotient - 1, quotient)


def _divide_floats(symbol: str, a: Tile, b: Tile) -> Tile:
    """Python's algorithm, which starts from the exact remainder."""
    if a.dtype.bits < 32:
        wide = (conversion.cast(x, dtypes.float32) for x in (a, b))
        return conversion.cast(_divide_floats(symbol, *wide), a.dtype)
    remainder, zero = conversion.elementwise("arith.remf", a, b), _filled(0, a)
    overshoots = (remainder != 0) & ((remainder < 0) != (b < 0))
    if symbol == "%":
        signed_zero = conversion.elementwise("math.copysign", zero, b)
        remainder = conversion.select(remainder == 0, signed_zero, remainder)
        return conversion.select(overshoots, remainder + b, remainder)
    whole = conversion.elementwise("math.roundeven", (a - remainder) / b)
    whole = conversion.select(overshoots, whole - 1, whole)
    whole = conversion.select(
        whole == 0, conversion.elementwise("math.copysign", zero, a * b), whole
    )
    return conversion.select(b == 0, a / b, whole)


def _power(base: Operand, exponent: Operand, dtype: DType) -> Tile:
    if dtype.is_float and (
        isinstance(exponent, Tile) or exponent not in range(_MAX_UNROLLED_POWER + 1)
    ):
        return conversion.elementwise("math.powf", *conversion.aligned([base, exponent], dtype))
    if isinstance(exponent, Tile) or exponent < 0:
        raise TypeError("an integer's exponent must be a constant that is not negative")
    (x,) = conversion.aligned([base], dtype)
    if exponent == 0:
        return _filled(1, x)
    result = x
    for digit in bin(int(exponent))[3:]:
        result = result * result * x if digit == "1" else result * result
    return result


def negative(x: Tile) -> Tile:
    if x.dtype == dtypes.bool_:
        raise TypeError("booleans have no negative; use ~")
    return conversion.elementwise("arith.negf", x) if x.dtype.is_float else 0 - x


def invert(x: Tile) -> Tile:
    if x.dtype.is_float or x.dtype == PYTHON_BOOL:
        hint = "; use 'not'" if x.dtype == PYTHON_BOOL else ""
        raise TypeError(f"'~' does not apply to a {x}{hint}")
    return x ^ _filled(-1 if x.dtype.kind == "int" else (1 << x.dtype.bits) - 1, x)
