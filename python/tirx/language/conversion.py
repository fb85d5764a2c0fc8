"""Brings Python numbers and tiles to a given type and shape."""

import numbers
from collections.abc import Sequence

from tirx.language import dtypes
from tirx.language.builder import builder, listed
from tirx.language.dtypes import PYTHON_BOOL, PYTHON_FLOAT, PYTHON_INT, DType
from tirx.language.tile import Operand, Shape, Tile, type_text


def is_number(value: object) -> bool:
    """NumPy's scalars count too."""
    is_numpy = type(value).__module__ == "numpy" and type(value).__name__ == "bool"
    return is_numpy or isinstance(value, Tile | numbers.Real)


def described(value: object) -> str:
    if type(value).__module__.startswith("tirx."):
        return str(value)
    return "None" if value is None else f"Python {type(value).__name__}"


def dtype_of(value: object) -> DType:
    if isinstance(value, Tile):
        return value.dtype
    if not is_number(value):
        raise TypeError(f"a number or a tile is needed here, not: {described(value)}")
    if hasattr(value, "dtype"):
        return dtypes.as_dtype(value.dtype)
    if isinstance(value, bool):
        return PYTHON_BOOL
    return PYTHON_INT if isinstance(value, int) else PYTHON_FLOAT


def shape_of(value: object) -> Shape:
    return value.shape if isinstance(value, Tile) else ()


def common_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    common = tuple(max(extents) for extents in zip(*padded, strict=True))
    if any(e not in (1, c) for shape in padded for e, c in zip(shape, common, strict=True)):
        raise ValueError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast together")
    return common


def emit(text: str, dtype: DType, shape: Shape, is_speculatable: bool = True) -> Tile:
    """The result of an op without effects."""
    name = builder().value(text) if shape else builder().scalar(text, is_speculatable)
    return Tile(name, dtype, shape)


def names(tiles: Sequence[Tile]) -> str:
    return listed([tile._name for tile in tiles])


def types(tiles: Sequence[Tile]) -> str:
    return listed([tile._type for tile in tiles])


def elementwise(op: str, *operands: Tile, is_speculatable: bool = True) -> Tile:
    """An op whose operands and result have one type."""
    first = operands[0]
    text = f"{op} {names(operands)} : {first._type}"
    return emit(text, first.dtype, first.shape, is_speculatable)


def constant(value: float, dtype: DType, shape: Shape = ()) -> Tile:
    text = dtypes.literal(value, dtype)
    if shape:
        text = f"dense<{text}> : {type_text(dtype, shape)}"
    elif dtype.kind != "bool":
        text = f"{text} : {dtype.mlir}"
    result = emit(f"arith.constant {text}", dtype, shape)
    if dtype == PYTHON_INT:
        result._least, result._terms = int(value), {"": int(value)}
    return result


def _convert(op: str, x: Tile, dtype: DType) -> Tile:
    text = f"arith.{op} {x._name} : {x._type} to {type_text(dtype, x.shape)}"
    return emit(text, dtype, x.shape)


def cast(x: Tile, dtype: DType) -> Tile:
    source, is_signed = x.dtype, x.dtype.kind == "int"
    if source == dtype:
        return x
    if source.mlir == dtype.mlir:
        return Tile(x._name, dtype, x.shape)
    if dtype.kind == "bool":
        op = "arith.cmpf une," if source.is_float else "arith.cmpi ne,"
        if source == dtypes.float8_e8m0fnu:  # It has no zero.
            return constant(True, dtype, x.shape)
        return emit(f"{op} {names([x, constant(0, source, x.shape)])} : {x._type}", dtype, x.shape)
    if source.is_float and dtype.is_float:
        if source.bits == dtype.bits:
            return cast(cast(x, dtypes.float32), dtype)
        return _convert("extf" if dtype.bits > source.bits else "truncf", x, dtype)
    if PYTHON_INT in (source, dtype):
        if source.is_float or dtype.is_float:
            return cast(cast(x, dtypes.int64), dtype)
        return _convert("index_cast" if is_signed else "index_castui", x, dtype)
    if dtype.is_float:
        return _convert("sitofp" if is_signed else "uitofp", x, dtype)
    if source.is_float:
        return _convert("fptosi" if dtype.kind == "int" else "fptoui", x, dtype)
    if dtype.bits < source.bits:
        return _convert("trunci", x, dtype)
    return _convert("extsi" if is_signed else "extui", x, dtype)


def bitcast(x: Tile, dtype: DType) -> Tile:
    if x.dtype.bits != dtype.bits:
        raise TypeError(f"{x.dtype} has {x.dtype.bits} bits, and {dtype} has {dtype.bits}")
    x = cast(x, dtypes.int64) if x.dtype == PYTHON_INT else x
    return cast(x, dtype) if x.dtype.mlir == dtype.mlir else _convert("bitcast", x, dtype)


def repeat(x: Tile, shape: Shape, dims: Shape) -> Tile:
    """Axis `d` of `x` becomes the result's `dims[d]`."""
    if x._origin:
        x, inner = x._origin
        dims = tuple(dims[d] for d in inner)
    if x.shape == shape:
        return x
    places = f" dims [{listed(dims)}]" if dims else ""
    text = f"tile.broadcast {x._name}{places} : {x._type} -> {type_text(x.dtype, shape)}"
    return emit(text, x.dtype, shape)


def coerce(value: Operand, dtype: DType, shape: Shape = ()) -> Tile:
    """Converts, and broadcasts as NumPy does."""
    dtype_of(value)
    if not isinstance(value, Tile):
        return constant(value, dtype, shape)
    if value.shape == shape:
        return cast(value, dtype)
    if len(value.shape) > len(shape) or common_shape(value.shape, shape) != shape:
        raise ValueError(f"the shape {value.shape} does not broadcast to {shape}")
    dims = tuple(range(len(shape) - len(value.shape), len(shape)))
    if value._origin:
        value, inner = value._origin
        dims = tuple(dims[d] for d in inner)
    return repeat(cast(value, dtype), shape, dims)


def as_tile(value: Operand) -> Tile:
    return value if isinstance(value, Tile) else constant(value, dtype_of(value))


def as_index(value: Operand) -> Tile:
    if shape_of(value) or not is_number(value) or not dtype_of(value).is_integer:
        raise TypeError(f"an integer scalar is needed here, not: {described(value)}")
    return coerce(value, PYTHON_INT)


def common_dtype(*values: Operand) -> DType:
    dtype = dtype_of(values[0])
    for value in values[1:]:
        dtype = dtypes.promote(dtype, dtype_of(value))
    return dtype


def aligned(values: Sequence[Operand], dtype: DType) -> list[Tile]:
    """The values in one type and one shape."""
    shape = common_shape(*map(shape_of, values))
    return [coerce(value, dtypes.strong(dtype) if shape else dtype, shape) for value in values]


def select(condition: Tile, a: Tile, b: Tile) -> Tile:
    """`a` and `b` have one type, and the condition has their shape."""
    both = f"{condition._type}, {a._type}" if a.shape else a._type
    return emit(f"arith.select {names([condition, a, b])} : {both}", a.dtype, a.shape)
