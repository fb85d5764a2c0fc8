"""Every scalar operation and kind of reduction, on every type, at its edge cases."""

import math

import numpy as np
import pytest
from harness import TOLERANCES, normal, rounded

LENGTH = 256
FLOATS = ["bf16", "f16", "f32", "f64"]
INTEGERS = ["i8", "i16", "i32", "i64"]


def check_table(tirx, element, x, y, table):
    """Runs each entry, which defines %r from the tiles %x and %y of type T, into a row."""
    tile, flags = f"tensor<{LENGTH}x{element}>", f"tensor<{LENGTH}xi1>"
    vector, rows = f"memref<{LENGTH}x{element}>", f"memref<{len(table)}x{LENGTH}x{element}>"
    lines = [f"func.func @main(%a: {vector}, %b: {vector}) -> {rows} {{"]
    lines += [f"%out = memref.alloc() : {rows}", "%c0 = arith.constant 0 : index"]
    lines += [f"%{v} = tile.load %{m}[%c0] : {vector} -> {tile}" for v, m in ["xa", "yb"]]
    for row, text in enumerate(table):
        text = text.replace("%r", f"%r{row}").replace("%t", f"%t{row}")
        lines.append(text.replace("T", tile).replace("B", flags))
        lines.append(f"%row{row} = arith.constant {row} : index")
        lines.append(f"tile.store %r{row}, %out[%row{row}, %c0] : {tile}, {rows}")
    source = "\n".join([*lines, f"return %out : {rows}", "}"])
    return zip(table.items(), tirx.run(source, [x, y]).output, strict=True)


def unary(name):
    return f"%r = {name} %x : T"


def binary(name):
    return f"%r = {name} %x, %y : T"


def chosen_by(test):
    return f"%t = {test} : T\n%r = arith.select %t, %x, %y : B, T"


def through(down, element, up):
    other = f"tensor<{LENGTH}x{element}>"
    return f"%t = arith.{down} %x : T to {other}\n%r = arith.{up} %t : {other} to T"


def float_table(x, y):
    same_name = "ceil floor trunc sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh"
    same_name += " tanh asin acos atan asinh acosh atanh cbrt"
    table = {unary(f"math.{name}"): getattr(np, name)(x) for name in same_name.split()}
    unordered = np.isnan(x) | np.isnan(y)
    return table | {
        unary("math.absf"): np.abs(x),
        unary("arith.negf"): -x,
        unary("math.rsqrt"): 1 / np.sqrt(x),
        unary("math.roundeven"): np.round(x),
        unary("math.round"): np.trunc(x + np.copysign(0.5, x)),
        unary("math.erf"): np.vectorize(math.erf)(x),
        unary("math.erfc"): np.vectorize(math.erfc)(x),
        binary("arith.addf"): x + y,
        binary("arith.subf"): x - y,
        binary("arith.mulf"): x * y,
        binary("arith.divf"): x / y,
        binary("arith.remf"): np.fmod(x, y),
        binary("arith.maximumf"): np.maximum(x, y),
        binary("arith.minimumf"): np.minimum(x, y),
        binary("arith.maxnumf"): np.fmax(x, y),
        binary("arith.minnumf"): np.fmin(x, y),
        binary("math.copysign"): np.copysign(x, y),
        binary("math.atan2"): np.arctan2(x, y),
        binary("math.powf"): np.power(x, y),
        "%r = math.fma %x, %y, %x : T": x * y + x,
        chosen_by("arith.cmpf olt, %x, %y"): np.where(x < y, x, y),
        chosen_by("arith.cmpf uge, %x, %y"): np.where(unordered | (x >= y), x, y),
        chosen_by("arith.cmpf one, %x, %y"): np.where(~unordered & (x != y), x, y),
        chosen_by("arith.cmpf uno, %x, %y"): np.where(unordered, x, y),
        chosen_by("math.isnan %y"): np.where(np.isnan(y), x, y),
        chosen_by("math.isinf %y"): np.where(np.isinf(y), x, y),
        chosen_by("math.isfinite %y"): np.where(np.isfinite(y), x, y),
    }


@pytest.mark.parametrize("element", FLOATS)
def test_float_operations(tirx, element):
    x, y = normal(element, LENGTH, LENGTH)
    special = [0, -1, 0.5, 2.5, -1.5, np.inf, -np.inf, np.nan]
    x[:64], y[:64] = np.repeat(special, 8), np.tile(special, 8)
    with np.errstate(all="ignore"):
        for (text, expected), actual in check_table(tirx, element, x, y, float_table(x, y)):
            wanted, tolerance = rounded(expected, element), TOLERANCES[element]
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance / 100, err_msg=text)


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_powers_with_exponents_past_32_bits(tirx, element):
    bases = [0.5, -0.5, 2, -2, 1, -1, 0, 1 + 2**-40 if element == "f64" else 1 + 2**-23]
    exponents = [0, 3, -2, 2**31, 2**32 + 1, -(2**32) - 1, -(2**40), 2**63 - 1]
    x, n = np.repeat(bases, 8), np.tile(exponents, 8)
    floats, integers = f"tensor<64x{element}>", "tensor<64xi64>"
    source = f"""func.func @main(%x: {floats}, %n: {integers}) -> {floats} {{
      %y = math.fpowi %x, %n : {floats}, {integers}
      return %y : {floats}
    }}"""
    with np.errstate(all="ignore"):
        expected = rounded(np.abs(x) ** n * np.where((x < 0) & (n % 2 == 1), -1, 1), element)
    np.testing.assert_allclose(tirx.run(source, [x, n]).output, expected, TOLERANCES[element])


def integer_table(x, y, bits):
    """`x` and `y` hold Python integers, and the results are wrapped afterwards."""
    ux, uy, mask = x % 2**bits, y % 2**bits, bits - 1
    quotient = np.abs(x) // np.abs(y) * np.where((x < 0) == (y < 0), 1, -1)

    def shift(name):
        prologue = f"%t = arith.constant dense<{mask}> : T\n%t_by = arith.andi %y, %t : T"
        return f"{prologue}\n%r = arith.{name} %x, %t_by : T"

    def each(function):
        return np.array([function(value) for value in ux], object)

    table = {
        binary("arith.addi"): x + y,
        binary("arith.subi"): x - y,
        binary("arith.muli"): x * y,
        binary("arith.divsi"): quotient,
        binary("arith.remsi"): x - quotient * y,
        binary("arith.divui"): ux // uy,
        binary("arith.remui"): ux % uy,
        binary("arith.floordivsi"): x // y,
        binary("arith.ceildivsi"): -(-x // y),
        binary("arith.ceildivui"): -(-ux // uy),
        binary("arith.andi"): x & y,
        binary("arith.ori"): x | y,
        binary("arith.xori"): x ^ y,
        binary("arith.maxsi"): np.maximum(x, y),
        binary("arith.minui"): np.minimum(ux, uy),
        shift("shli"): x << (y & mask),
        shift("shrsi"): x >> (y & mask),
        shift("shrui"): ux >> (y & mask),
        unary("math.absi"): np.abs(x),
        unary("math.ctpop"): each(int.bit_count),
        unary("math.ctlz"): bits - each(int.bit_length),
        unary("math.cttz"): each(lambda v: (v & -v).bit_length() - 1 if v else bits),
        "%t, %r = arith.mulsi_extended %x, %y : T": x * y >> bits,
        "%t, %r = arith.mului_extended %x, %y : T": ux * uy >> bits,
        chosen_by("arith.cmpi sle, %x, %y"): np.where(x <= y, x, y),
        chosen_by("arith.cmpi ugt, %x, %y"): np.where(ux > uy, x, y),
        through("trunci", "i1", "extsi"): -(x & 1),
        through("trunci", "i1", "extui"): x & 1,
        through("index_cast", "index", "index_cast"): x,
    }
    if bits < 64:
        table[through("sitofp", "f64", "fptosi")] = table[through("uitofp", "f64", "fptoui")] = x
    if bits == 8:
        table[through("sitofp", "bf16", "fptosi")] = table[through("uitofp", "f16", "fptoui")] = x
    return table


@pytest.mark.parametrize("element", INTEGERS)
def test_integer_operations(tirx, element):
    bits = int(element[1:])
    highest, dtype, random = 2 ** (bits - 1) - 1, f"i{bits // 8}", np.random.default_rng(0)
    x, y = random.integers(-highest, highest, (2, LENGTH), dtype, endpoint=True)
    y[128:] >>= bits - 4
    x[:16], y[:16] = np.repeat([0, -1, highest, -highest], 4), np.tile([1, -1, 7, highest], 4)
    y[y == 0] = 3
    table = integer_table(x.astype(object), y.astype(object), bits)
    for (text, expected), actual in check_table(tirx, element, x, y, table):
        wrapped = (expected.astype(object) % 2**bits).astype(f"u{bits // 8}").view(dtype)
        np.testing.assert_array_equal(actual, wrapped, err_msg=text)


def on_unsigned(function):
    return lambda x, axis: function.reduce(x.view(f"u{x.itemsize}"), axis).view(x.dtype)


REDUCTIONS = {"add": np.add.reduce, "mul": np.multiply.reduce, "max": np.max, "min": np.min}
FLOAT_REDUCTIONS = REDUCTIONS | {"maxnum": np.fmax.reduce, "minnum": np.fmin.reduce}
INTEGER_REDUCTIONS = REDUCTIONS | {
    "umax": on_unsigned(np.maximum),
    "umin": on_unsigned(np.minimum),
    "and": np.bitwise_and.reduce,
    "or": np.bitwise_or.reduce,
    "xor": np.bitwise_xor.reduce,
}
FLAG_REDUCTIONS = {"and": np.all, "or": np.any, "xor": np.logical_xor.reduce}


@pytest.mark.parametrize("element", [*FLOATS, *INTEGERS, "i1"])
def test_reductions(tirx, element):
    random = np.random.default_rng(0)
    if element in FLOATS:
        kinds, x = FLOAT_REDUCTIONS, random.choice([-1, 1, 1, 1, 1, 2, -0.5], (32, 32))
        x[3, 5] = np.nan
    elif element == "i1":
        kinds, x = FLAG_REDUCTIONS, random.random((32, 32)) < 0.5
        x[3, :], x[:, 7], x[4, :7], x[4, 8:] = True, True, False, False
    else:
        kinds = INTEGER_REDUCTIONS
        x = random.integers(-128, 128, (32, 32)).astype(f"i{int(element[1:]) // 8}") | 17
    cases = [(kind, axis) for kind in kinds for axis in (0, 1)]
    tile, line = f"tensor<32x32x{element}>", f"tensor<32x{element}>"
    square, rows = f"memref<32x32x{element}>", f"memref<{len(cases)}x32x{element}>"
    steps = "".join(
        f"""
        %r{row} = tile.reduce {kind} %x axis {axis} : {tile} -> {line}
        %row{row} = arith.constant {row} : index
        tile.store %r{row}, %out[%row{row}, %c0] : {line}, {rows}"""
        for row, (kind, axis) in enumerate(cases)
    )
    source = f"""func.func @main(%a: {square}) -> {rows} {{
        %c0 = arith.constant 0 : index
        %out = memref.alloc() : {rows}
        %x = tile.load %a[%c0, %c0] : {square} -> {tile}{steps}
        return %out : {rows}
    }}"""
    for (kind, axis), actual in zip(cases, tirx.run(source, [x]).output, strict=True):
        expected = kinds[kind](x, axis).astype(x.dtype)
        np.testing.assert_array_equal(actual, expected, err_msg=f"{kind} along {axis}")


@pytest.mark.parametrize("origin", [-(2**32), 2**32, 2**32 + 64, 2**62, -64, 64])
def test_far_indices_do_not_wrap_into_bounds(tirx, origin):
    source = """
    !matrix = memref<128x64xbf16>
    func.func @main(%a: !matrix, %b: memref<64x64xbf16>, %i: index, %c: memref<128x64xf32>,
                    %d: memref<128x64xf32>) {
      %c0 = arith.constant 0 : index
      %one = arith.constant dense<1.0> : tensor<128x64xf32>
      %x = tile.load %a[%i, %c0] : !matrix -> tensor<128x64xbf16>
      %y = tile.load %b[%c0, %c0] : memref<64x64xbf16> -> tensor<64x64xbf16>
      %z = tile.mma %x, %y, %one : tensor<128x64xbf16>, tensor<64x64xbf16> -> tensor<128x64xf32>
      tile.store %z, %c[%c0, %c0] : tensor<128x64xf32>, memref<128x64xf32>
      %ahead = arith.maxsi %i, %c0 : index
      tile.store %z, %d[%ahead, %c0] : tensor<128x64xf32>, memref<128x64xf32>
      return
    }"""
    ones, zeros = np.ones((128, 64)), np.zeros((128, 64))
    whole, shifted = tirx.run(source, [ones, ones[:64], origin, zeros, zeros], outputs=2).outputs
    rows = np.arange(128)[:, None]
    expected = 1 + 64 * ones * ((rows + origin >= 0) & (rows + origin < 128))
    np.testing.assert_array_equal(whole, expected)
    ahead = min(max(origin, 0), 128)
    np.testing.assert_array_equal(shifted, np.vstack([zeros[:ahead], expected[: 128 - ahead]]))


@pytest.mark.parametrize(
    ("element", "value"),
    [("i1", 1), ("i8", -7), ("i16", -300), ("i64", -(2**40)), ("f16", 1.5), ("bf16", -3.25)],
)
def test_scalar_arguments(tirx, element, value):
    vector = f"memref<3x{element}>"
    source = f"""func.func @main(%x: {element}) -> {vector} {{
      %c0 = arith.constant 0 : index
      %out = memref.alloc() : {vector}
      %v = tile.broadcast %x : {element} -> tensor<3x{element}>
      tile.store %v, %out[%c0] : tensor<3x{element}>, {vector}
      return %out : {vector}
    }}"""
    np.testing.assert_array_equal(tirx.run(source, [value]).output, [value] * 3)
