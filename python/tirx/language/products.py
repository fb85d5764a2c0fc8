"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tirx.language import conversion, dtypes, options
from tirx.language.builder import builder, listed
from tirx.language.tile import Tile

if TYPE_CHECKING:
    from tirx.language.buffers import Buffer

_MIXABLE = {dtypes.float8_e4m3fn, dtypes.float8_e5m2}


def check_operands(a: Any, b: Any, format: str | None) -> tuple[int, int]:
    """Returns the product's shape."""
    for operand in (a, b):
        if not hasattr(operand, "__matmul__") or not hasattr(operand, "_name") or operand.ndim != 2:
            raise TypeError(
                f"a product needs tiles of two axes, not: {conversion.described(operand)}"
            )
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} cannot be multiplied")
    if a.dtype != b.dtype and {a.dtype, b.dtype} != _MIXABLE:
        raise TypeError(f"a product needs one type, not {a.dtype} and {b.dtype}; use astype")
    if a.dtype.kind not in ("int", "float") and format != "e2m1":
        raise TypeError(f"a product needs floats or signed integers, not {a.dtype}")
    return a.shape[0], b.shape[1]


def format_and_scales(format: str | None, scales: Sequence[Tile | Buffer]) -> str:
    text = options.choice("format", format, ("tf32", "e2m1"), " as {}")
    return text + (f" scales {listed([scale._name for scale in scales])}" if scales else "")


def dot(
    a: Tile | Buffer,
    b: Tile | Buffer,
    acc: Tile | None = None,
    *,
    format: str | None = None,
    scales: Sequence[Tile] = (),
    dispatch: str | None = None,
    wait: bool = True,
) -> Tile:
    """`acc + a @ b`. Without `acc`, types of under 32 bits give float32 or int32."""
    shape = check_operands(a, b, format)
    is_float = a.dtype.is_float or format == "e2m1"
    dtype = a.dtype if a.dtype.bits >= 32 else dtypes.float32 if is_float else dtypes.int32
    head = "tile.mma" + options.choice("dispatch", dispatch, ("plain", "wgmma", "tcgen05"))
    head += f"{options.flag('async', not wait)} {a._name}, {b._name}"
    tail = format_and_scales(format, scales)
    tail += f" : {listed([operand._type for operand in (a, b, *scales)])}"

    def onto(start: Tile) -> Tile:
        text = f"{head}, {start._name}{tail} -> {start._type}"
        return Tile(builder().value(text), start.dtype, shape)

    if acc is not None:
        element = conversion.dtype_of(acc)
        return onto(conversion.coerce(acc, dtype if element.is_weak else element, shape))

    result = onto(conversion.constant(0, dtype, shape))
    block = builder().blocks[-1]
    length = len(block.lines)

    def accumulate(start: Tile) -> Tile | None:
        is_last_op = builder().blocks[-1] is block and len(block.lines) == length
        return onto(start) if is_last_op and (start.dtype, start.shape) == (dtype, shape) else None

    result._accumulate = accumulate
    return result
