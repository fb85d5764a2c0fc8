"""Reduced precision: 8-bit floats as elements, and products of 8-bit, 4-bit and tf32 operands."""

import re

import numpy as np
import pytest
from harness import PROGRAMS, ROOT, assert_close, kernel_text, normal
from quantized import draw, magnitudes, nearest, nibbles, unpack_e2m1

EXAMPLES = ROOT / "examples" / "precision"
E4M3, E5M2, E8M0 = "f8E4M3FN", "f8E5M2", "f8E8M0FNU"
# Hopper sums up to 128 fp8 products in about 14 bits.
FP8_SUMS = "f16"


def assert_uses(tirx, source, run, hopper, blackwell, schedule=""):
    """The kernel that ran has the target's instruction."""
    (name,) = run.kernels
    text = kernel_text(tirx.emit(source, "ptx", schedule).read_text(), name)
    wanted = rf"wgmma\S*{hopper}" if tirx.arch == "sm_90a" else rf"tcgen05\.mma\S*{blackwell}"
    assert re.search(wanted, text)


def elementwise(source, result, body, count):
    return f"""
    func.func @main(%x: tensor<{count}x{source}>) -> tensor<{count}x{result}> {{
      %empty = tensor.empty() : tensor<{count}x{result}>
      %y = linalg.map ins(%x : tensor<{count}x{source}>) outs(%empty : tensor<{count}x{result}>)
        (%in: {source}, %unused: {result}) {{
          {body}
          linalg.yield %out : {result}
        }}
      return %y : tensor<{count}x{result}>
    }}"""


@pytest.mark.parametrize("source", ["f32", "f64"])
@pytest.mark.parametrize("element", [E4M3, E5M2])
def test_truncation_rounds_to_even_and_overflows(tirx, element, source):
    table = magnitudes(element).astype({"f32": "f4", "f64": "f8"}[source])
    ties = (table[1:] + table[:-1]) / 2
    x = [table, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e30, np.inf, np.nan]]
    x = np.concatenate(x).astype(table.dtype)
    x = np.concatenate([x, -x])
    program = elementwise(
        source, element, f"%out = arith.truncf %in : {source} to {element}", len(x)
    )
    np.testing.assert_array_equal(tirx.run(program, [x]).output, nearest(x, element))


@pytest.mark.parametrize(("element", "wide"), [(E4M3, "bf16"), (E5M2, "f64"), (E8M0, "f32")])
def test_every_code_extends_exactly(tirx, element, wide):
    if element == E8M0:
        expected = np.append(np.ldexp(1.0, np.arange(-127, 128)), np.nan)
    else:
        expected = nearest(magnitudes(element), element)
        expected = np.pad(expected, (0, 128 - len(expected)), constant_values=np.nan)
        expected = np.concatenate([expected, -expected])
    body = f"""%small = arith.bitcast %in : i8 to {element}
               %out = arith.extf %small : {element} to {wide}"""
    codes = np.arange(256, dtype=np.uint8).view(np.int8)
    output = tirx.run(elementwise("i8", wide, body, 256), [codes]).output
    np.testing.assert_array_equal(output, expected)


def test_fp8_is_an_element_like_any_other(tirx):
    tile, row = f"tensor<8x4x{E4M3}>", f"tensor<8x{E4M3}>"
    program = f"""
    func.func @main(%x: memref<8x3x{E4M3}>, %factor: {E4M3}) -> memref<8x{E4M3}> {{
      %c0 = arith.constant 0 : index
      %out = memref.alloc() : memref<8x{E4M3}>
      %v = tile.load %x[%c0, %c0] pad (-0.5 : {E4M3}) : memref<8x3x{E4M3}> -> {tile}
      %table = arith.constant dense<[1.0, -2.0, 0.75, 1.5]> : tensor<4x{E4M3}>
      %steps = tile.broadcast %table : tensor<4x{E4M3}> -> {tile}
      %factors = tile.broadcast %factor : {E4M3} -> {tile}
      %product = arith.mulf %v, %factors : {tile}
      %less = arith.cmpf olt, %product, %steps : {tile}
      %chosen = arith.select %less, %product, %steps : tensor<8x4xi1>, {tile}
      %peak = tile.reduce max %chosen axis 1 : {tile} -> {row}
      tile.store %peak, %out[%c0] : {row}, memref<8x{E4M3}>
      return %out : memref<8x{E4M3}>
    }}"""
    x = draw(E4M3, (8, 3), 0)
    product = nearest(np.pad(x, ((0, 0), (0, 1)), constant_values=-0.5) * 1.25, E4M3)
    expected = np.minimum(product, [1, -2, 0.75, 1.5]).max(axis=1)
    np.testing.assert_array_equal(tirx.run(program, [x, 1.25]).output, expected)


def product_maps(order):
    maps = [*order.split(","), "mn"]
    return ", ".join(f"affine_map<(m, n, k) -> ({', '.join(each)})>" for each in maps)


def matmul(a, b, c, order="mk,nk"):
    left, right = order.split(",")
    return f"""
    func.func @main(%a: tensor<?x?x{a}>, %b: tensor<?x?x{b}>) -> tensor<?x?x{c}> {{
      %along_m = arith.constant {left.index("m")} : index
      %along_n = arith.constant {right.index("n")} : index
      %m = tensor.dim %a, %along_m : tensor<?x?x{a}>
      %n = tensor.dim %b, %along_n : tensor<?x?x{b}>
      %zero = arith.constant {"0" if c == "i32" else "0.0"} : {c}
      %empty = tensor.empty(%m, %n) : tensor<?x?x{c}>
      %zeros = linalg.fill ins(%zero : {c}) outs(%empty : tensor<?x?x{c}>) -> tensor<?x?x{c}>
      %c = linalg.matmul indexing_maps = [{product_maps(order)}]
        ins(%a, %b : tensor<?x?x{a}>, tensor<?x?x{b}>) outs(%zeros : tensor<?x?x{c}>)
        -> tensor<?x?x{c}>
      return %c : tensor<?x?x{c}>
    }}"""


def operand_shapes(order, m, n, k):
    return [[{"m": m, "n": n, "k": k}[axis] for axis in each] for each in order.split(",")]


def static_matmul(element, order, m, n, k):
    a, b = (f"tensor<{x}x{y}x{element}>" for x, y in operand_shapes(order, m, n, k))
    c, zero = (f"tensor<{m}x{n}xi32>", "0") if element == "i8" else (f"tensor<{m}x{n}xf32>", "0.0")
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zeros = arith.constant dense<{zero}> : {c}
      %c = linalg.matmul indexing_maps = [{product_maps(order)}]
        ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      return %c : {c}
    }}"""


@pytest.mark.parametrize(
    ("a", "b", "order", "schedule"),
    [
        ("i8", "i8", "mk,nk", ""),
        ("i8", "i8", "km,kn", "tile=128x64x64"),
        (E4M3, E4M3, "mk,nk", ""),
        (E4M3, E5M2, "mk,kn", "tile=128x192x256,stages=1"),
        (E5M2, E4M3, "km,nk", "tile=128x32x32,warp-specialize=0"),
    ],
)
def test_8_bit_products(tirx, a, b, order, schedule):
    program = matmul(a, b, "i32" if a == "i8" else "f32", order)
    for sizes in [(272, 304, 400), (131, 67, 261)]:
        shapes = operand_shapes(order, *sizes)
        x, y = draw(a, shapes[0], 1), draw(b, shapes[1], 2)
        run = tirx.run(program, [x, y], schedule=schedule)
        expected = np.einsum(f"{order}->mn", x.astype("f8"), y.astype("f8"), optimize=True)
        if a == "i8":
            np.testing.assert_array_equal(run.output, expected)
            assert_uses(tirx, program, run, "s32.s8.s8", "kind::i8", schedule)
        else:
            assert_close(run.output, expected, FP8_SUMS)
            assert_uses(tirx, program, run, r"f32\.e\dm\d", "kind::f8f6f4", schedule)


@pytest.mark.parametrize(
    "schedule",
    ["tile=128x288x128", "tile=256x144x128,cluster=2x1", "tile=128x64x256,warp-specialize=0"],
)
def test_every_piece_of_an_fp8_sum_is_added_once(tirx, schedule):
    """The last piece of a step is added in the next, or after a loop that may be empty."""
    if tirx.arch != "sm_90a":
        pytest.skip("only Hopper sums in pieces")
    program = matmul(E4M3, E4M3, "f32")
    for depth in (0, 128, 656):
        x, y = np.random.default_rng(depth).integers(-2, 3, (2, 528, depth)).astype("f4")
        run = tirx.run(program, [x, y[:304]], schedule=schedule)
        np.testing.assert_array_equal(run.output, x @ y[:304].T)


def test_long_fp8_sums_keep_their_small_terms(tirx):
    """Unpromoted, Hopper would drop every 1 after the first product, 2^16."""
    x = np.ones((64, 4096))
    x[:, 0], x[:, 1:128] = 256, 0
    run = tirx.run(matmul(E4M3, E4M3, "f32"), [x, x])
    np.testing.assert_array_equal(run.output, x @ x.T)


@pytest.mark.parametrize(
    ("element", "order", "schedule", "copies"),
    [
        (E4M3, "mk,kn", "", {"sm_90a": 1, "sm_100a": 0}),
        ("i8", "km,kn", "", {"sm_90a": 2, "sm_100a": 0}),
        ("f32", "mk,kn", "tf32=1", {"sm_90a": 1, "sm_100a": 1}),
    ],
)
def test_a_large_product_has_its_operands_transposed_once(tirx, element, order, schedule, copies):
    shapes = operand_shapes(order, 528, 560, 912)
    x, y = (np.random.default_rng(0).integers(-2, 3, shape).astype("f4") for shape in shapes)
    if element == "i8":
        x, y = x.astype("i1"), y.astype("i1")
    program = static_matmul(element, order, 528, 560, 912)
    run = tirx.run(program, [x, y], schedule=f"split-k=1,{schedule}".strip(","))
    expected = np.einsum(f"{order}->mn", x.astype("f8"), y.astype("f8"), optimize=True)
    np.testing.assert_array_equal(run.output, expected)
    assert len(run.kernels) == 1 + copies[tirx.arch]


def test_the_fma_units_get_b_along_n(tirx):
    """Threads transpose the tiles of a small product, and a kernel those of a large one."""
    x, y = normal("f32", (136, 300), (264, 300))
    assert_close(
        tirx.run(static_matmul("f32", "mk,nk", 136, 264, 300), [x, y]).output, x @ y.T, "f32"
    )
    large = tirx.emit(static_matmul("f32", "mk,nk", 2048, 2048, 2048), "tile").read_text()
    assert large.count("tile.launch") == 2
    assert large.rindex("tile.transpose") < large.rindex("tile.launch")


@pytest.mark.parametrize("order", ["mk,nk", "km,kn"])
def test_tf32_only_on_request(tirx, order):
    program = matmul("f32", "f32", "f32", order)
    x, y = normal("f32", *operand_shapes(order, 136, 264, 100))
    expected = np.einsum(f"{order}->mn", x, y)
    assert_close(tirx.run(program, [x, y]).output, expected, "f32")
    run = tirx.run(program, [x, y], schedule="tf32=1")
    assert_close(run.output, expected, "f16")
    assert_uses(tirx, program, run, "tf32", "kind::tf32", "tf32=1")


@pytest.mark.parametrize("schedule", ["", "tile=256x144x128"])
def test_per_tensor_scales(tirx, schedule):
    source = EXAMPLES / "fp8_tensor_scales.mlir"
    a, b = draw(E4M3, (256, 512), 1), draw(E4M3, (384, 512), 2)
    run = tirx.run(source, [a, b, 0.3, 1.7], schedule=schedule)
    assert_close(run.output, 0.3 * 1.7 * a @ b.T, "bf16")
    assert_uses(tirx, source, run, "e4m3", "kind::f8f6f4", schedule)


@pytest.mark.parametrize("name", ["fp8_block_scales", "fp8_block_scales_tile"])
def test_per_block_scales(tirx, name):
    source = EXAMPLES / f"{name}.mlir"
    a, b = draw(E4M3, (200, 512), 1), draw(E4M3, (384, 512), 2)
    a_scales, b_scales = normal("f32", (200, 4), (3, 4))
    run = tirx.run(source, [a, a_scales, b, b_scales])
    expected = (a * a_scales.repeat(128, 1)) @ (b * b_scales.repeat(128, 0).repeat(128, 1)).T
    assert_close(run.output, expected, "bf16")
    assert_uses(tirx, source, run, "e4m3", "kind::f8f6f4")


@pytest.mark.parametrize("schedule", ["tile=256x128x128", "tile=256x128x64,stages=1"])
def test_block_scales_apply_to_each_piece(tirx, schedule):
    if tirx.arch != "sm_90a":
        pytest.skip("only Hopper sums in pieces")
    random = np.random.default_rng(0)
    a, b = (random.integers(-1, 2, (rows, 512)).astype("f4") for rows in (200, 384))
    a_scales, b_scales = (random.integers(1, 9, (rows, 4)).astype("f4") for rows in (200, 3))
    source = (EXAMPLES / "fp8_block_scales.mlir").read_text()
    source = re.sub(r"%c = arith.truncf.*\n.*", "return %sums : tensor<200x384xf32>", source)
    run = tirx.run(source.replace("bf16", "f32"), [a, a_scales, b, b_scales], schedule=schedule)
    expected = (a * a_scales.repeat(128, 1)) @ (b * b_scales.repeat(128, 0).repeat(128, 1)).T
    np.testing.assert_array_equal(run.output, expected)


def test_a_step_may_not_span_two_scales(tirx):
    message = tirx.refusal(EXAMPLES / "fp8_block_scales.mlir", "tile=128x64x256")
    assert "the tile's K must divide 128" in message


@pytest.mark.parametrize(("element", "widen"), [("i8", "sitofp"), (E5M2, "extf")])
def test_operands_dequantized_by_reshaping(tirx, element, widen):
    """As frameworks write it: reshape into blocks, scale, reshape back, multiply in bf16."""

    def dequantize(name, rows):
        blocks = f"{rows}x3x64"
        return f"""
        %{name}1 = tensor.expand_shape %{name} [[0], [1, 2]] output_shape [{rows}, 3, 64]
          : tensor<{rows}x192x{element}> into tensor<{blocks}x{element}>
        %{name}2 = tensor.empty() : tensor<{blocks}xbf16>
        %{name}3 = linalg.generic {{indexing_maps = [#all, #block, #all],
            iterator_types = ["parallel", "parallel", "parallel"]}}
            ins(%{name}1, %{name}s : tensor<{blocks}x{element}>, tensor<{rows}x3xf32>)
            outs(%{name}2 : tensor<{blocks}xbf16>) {{
          ^bb0(%x: {element}, %scale: f32, %unused: bf16):
            %wide = arith.{widen} %x : {element} to f32
            %scaled = arith.mulf %wide, %scale : f32
            %out = arith.truncf %scaled : f32 to bf16
            linalg.yield %out : bf16
        }} -> tensor<{blocks}xbf16>
        %{name}4 = tensor.collapse_shape %{name}3 [[0], [1, 2]]
          : tensor<{blocks}xbf16> into tensor<{rows}x192xbf16>"""

    program = f"""
    #all = affine_map<(r, b, k) -> (r, b, k)>
    #block = affine_map<(r, b, k) -> (r, b)>
    func.func @main(%a: tensor<136x192x{element}>, %as: tensor<136x3xf32>,
                    %b: tensor<72x192x{element}>, %bs: tensor<72x3xf32>) -> tensor<136x72xf32> {{
      {dequantize("a", 136)}
      {dequantize("b", 72)}
      %zeros = arith.constant dense<0.0> : tensor<136x72xf32>
      %c = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
        ins(%a4, %b4 : tensor<136x192xbf16>, tensor<72x192xbf16>)
        outs(%zeros : tensor<136x72xf32>) -> tensor<136x72xf32>
      return %c : tensor<136x72xf32>
    }}"""
    a, b = draw(element, (136, 192), 1), draw(element, (72, 192), 2)
    a_scales, b_scales = normal("f32", (136, 3), (72, 3))
    run = tirx.run(program, [a, a_scales, b, b_scales])
    assert_close(run.output, (a * a_scales.repeat(64, 1)) @ (b * b_scales.repeat(64, 1)).T, "bf16")
    assert_uses(tirx, program, run, "(s8|e5m2)", "kind::(i8|f8f6f4)")


BLOCK_FORMATS = {  # The stored element, the scale, the block and Blackwell's instruction.
    "mxfp8": (E4M3, E8M0, 32, "kind::mxf8f6f4.block_scale"),
    "mxfp4": ("i8", E8M0, 32, "kind::mxf4.block_scale"),
    "nvfp4": ("i8", E4M3, 16, "kind::mxf4nvf4.block_scale"),
}


def block_scaled(name, rows, k, seed):
    """The stored elements, their scales, and the values that they stand for."""
    element, scale, block, _ = BLOCK_FORMATS[name]
    stored = draw(element, (rows, k // 2 if element == "i8" else k), seed)
    scales = np.abs(draw(scale, (rows, k // block), seed + 10))
    values = unpack_e2m1(stored) if element == "i8" else stored
    return stored, scales, values * scales.repeat(block, 1)


@pytest.mark.parametrize("name", BLOCK_FORMATS)
def test_block_scaled_examples(tirx, name):
    source = EXAMPLES / f"{name}.mlir"
    for m, n, k in [(264, 392, 1152), (70, 129, 160)]:
        (*a, left), (*b, right) = block_scaled(name, m, k, 1), block_scaled(name, n, k, 2)
        run = tirx.run(source, [*a, *b])
        assert_close(run.output, left @ right.T, "bf16")
        assert_uses(tirx, source, run, "bf16", BLOCK_FORMATS[name][3])


@pytest.mark.parametrize(
    ("name", "m", "n", "k", "turns_a", "turns_b", "schedule"),
    [
        ("mxfp8", 256, 128, 128, True, False, ""),
        ("mxfp4", 128, 128, 256, False, False, "warp-specialize=0"),
        ("nvfp4", 128, 256, 128, True, True, "copy=sync"),
        ("nvfp4", 128, 48, 96, False, False, ""),
        ("mxfp8", 3, 5, 32, False, True, ""),
    ],
)
def test_block_scaled_shapes_and_orders(tirx, name, m, n, k, turns_a, turns_b, schedule):
    """Two products of one tile each, with operands and scales stored either way."""
    (*a, left), (*b, right) = block_scaled(name, m, k, 1), block_scaled(name, n, k, 2)
    arrays = [*a, b[0].T, b[1].T]
    elements, turns = BLOCK_FORMATS[name][:2] * 2, [turns_a, turns_a, turns_b, turns_b]
    tiles = [
        "{}x{}x{}".format(*x.shape, element) for x, element in zip(arrays, elements, strict=True)
    ]
    arrays = [
        np.ascontiguousarray(x.T if turn else x) for x, turn in zip(arrays, turns, strict=True)
    ]
    stored = [
        "{}x{}x{}".format(*x.shape, element) for x, element in zip(arrays, elements, strict=True)
    ]
    loads = "\n".join(
        f"""%s{i} = tile.load %g{i}[%c0, %c0] : memref<{stored[i]}> -> tensor<{stored[i]}>
            %t{i} = tile.transpose %s{i} permutation {[1, 0] if turns[i] else [0, 1]}
              : tensor<{stored[i]}> -> tensor<{tiles[i]}>"""
        for i in range(4)
    )
    sums = f"{m}x{n}xf32"
    types = ", ".join(f"tensor<{tiles[i]}>" for i in (0, 2, 1, 3))
    rest = f"{'' if name == 'mxfp8' else 'as e2m1'} scales %t1, %t3 : {types} -> tensor<{sums}>"
    program = f"""
    func.func @main({", ".join(f"%g{i}: memref<{stored[i]}>" for i in range(4))})
        -> memref<{sums}> {{
      %c0 = arith.constant 0 : index
      %c = memref.alloc() : memref<{sums}>
      {loads}
      %ones = arith.constant dense<1.0> : tensor<{sums}>
      %once = tile.mma %t0, %t2, %ones {rest}
      %twice = tile.mma %t0, %t2, %once {rest}
      tile.store %twice, %c[%c0, %c0] : tensor<{sums}>, memref<{sums}>
      return %c : memref<{sums}>
    }}"""
    run = tirx.run(program, arrays, schedule=schedule)
    assert_close(run.output, 1 + 2 * left @ right.T, "f32")


def test_384_columns_of_sums_leave_room_for_their_scales(tirx):
    """Rounded up to powers of two one by one, these would not fit tensor memory's 512 columns."""
    if (tirx.arch, tirx.device) == ("sm_90a", "cuda"):
        pytest.skip("these sums exceed Hopper's registers, and ptxas warns of that")
    (*a, left), (*b, right) = block_scaled("mxfp8", 300, 384, 1), block_scaled("mxfp8", 384, 384, 2)
    source = PROGRAMS / "three_scaled_accumulators.mlir"
    run = tirx.run(source, [*a, *(np.ascontiguousarray(x.T) for x in b)])
    assert_close(run.output, left @ right.T, "f32")
    assert_uses(tirx, source, run, "bf16", BLOCK_FORMATS["mxfp8"][3])


def signed_nibbles(packed):
    return (nibbles(packed) ^ 8) - 8


def test_int4_weights(tirx):
    source = EXAMPLES / "int4_weights.mlir"
    a, scales = normal("bf16", (136, 640), (264, 5))
    packed = draw("i8", (264, 320), 1)
    run = tirx.run(source, [a, packed, scales])
    assert_close(run.output, a @ (signed_nibbles(packed) * scales.repeat(128, 1)).T, "bf16")
    assert_uses(tirx, source, run, "bf16", "kind::f16")


def test_int4_weights_from_linalg(tirx):
    program = """
    func.func @main(%a: tensor<72x200xf16>, %w: tensor<136x100xi8>) -> tensor<72x136xf32> {
      %zeros = arith.constant dense<0.0> : tensor<72x136xf32>
      %c = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k floordiv 2)>, affine_map<(m, n, k) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction"]}
          ins(%a, %w : tensor<72x200xf16>, tensor<136x100xi8>) outs(%zeros : tensor<72x136xf32>) {
        ^bb0(%x: f16, %byte: i8, %sum: f32):
          %k = linalg.index 2 : index
          %odd = arith.index_cast %k : index to i1
          %four = arith.constant 4 : i8
          %raised = arith.shli %byte, %four : i8
          %top = arith.select %odd, %byte, %raised : i8
          %weight = arith.shrsi %top, %four : i8
          %y = arith.sitofp %weight : i8 to f16
          %term = arith.mulf %x, %y : f16
          %wide = arith.extf %term : f16 to f32
          %next = arith.addf %sum, %wide : f32
          linalg.yield %next : f32
      } -> tensor<72x136xf32>
      return %c : tensor<72x136xf32>
    }"""
    (a,), packed = normal("f16", (72, 200)), draw("i8", (136, 100), 1)
    run = tirx.run(program, [a, packed])
    assert_close(run.output, a @ signed_nibbles(packed).T, "f32")
    assert_uses(tirx, program, run, "f16", "kind::f16")


@pytest.mark.parametrize(
    ("before", "after"),
    [((64, 96), (64, 3, 32)), ((6, 10), (4, 15)), ((24, 40), (10, 96)), ((1, 1), (1,))],
)
def test_reshape_keeps_the_order(tirx, before, after):
    source, result = ("x".join(map(str, shape)) + "xf32" for shape in (before, after))
    program = f"""
    func.func @main(%x: memref<{source}>, %y: memref<{result}>) -> memref<{result}> {{
      %c0 = arith.constant 0 : index
      %out = memref.alloc() : memref<{result}>
      %v = tile.load %x[%c0, %c0] : memref<{source}> -> tensor<{source}>
      %w = tile.load %y[{", ".join(["%c0"] * len(after))}] : memref<{result}> -> tensor<{result}>
      %r = tile.reshape %v : tensor<{source}> -> tensor<{result}>
      %sum = arith.addf %r, %w : tensor<{result}>
      tile.store %sum, %out[{", ".join(["%c0"] * len(after))}] : tensor<{result}>, memref<{result}>
      return %out : memref<{result}>
    }}"""
    x, y = normal("f32", before, after)
    assert_close(tirx.run(program, [x, y]).output, x.reshape(after) + y, "f32")


@pytest.mark.parametrize(("a", "b"), [("bf16", "i8"), (E5M2, "f16")])
def test_8_bits_times_16_bits(tirx, a, b):
    program = matmul(a, b, "f32", "mk,kn")
    x, y = (
        draw(element, shape, 1) if "8" in element else normal(element, shape)[0]
        for element, shape in [(a, (136, 208)), (b, (208, 144))]
    )
    run = tirx.run(program, [x, y])
    assert_close(run.output, x @ y, "f32")
    assert_uses(tirx, program, run, "f16", "kind::f16")


def test_fp8_passes_from_product_to_product_and_out(tirx):
    small, sums = f"128x128x{E4M3}", "tensor<128x128xf32>"
    types = f"tensor<{small}>, tensor<{small}> -> {sums}"
    program = f"""
    func.func @main(%a: memref<{small}>, %b: memref<{small}>) -> memref<{small}> {{
      %c0 = arith.constant 0 : index
      %c = memref.alloc() : memref<{small}>
      %zero = arith.constant dense<0.0> : {sums}
      %x = tile.load %a[%c0, %c0] : memref<{small}> -> tensor<{small}>
      %y = tile.load %b[%c0, %c0] : memref<{small}> -> tensor<{small}>
      %first = tile.mma %x, %y, %zero : {types}
      %z = arith.truncf %first : {sums} to tensor<{small}>
      %second = tile.mma %z, %z, %zero : {types}
      %out = arith.truncf %second : {sums} to tensor<{small}>
      tile.store %out, %c[%c0, %c0] : tensor<{small}>, memref<{small}>
      return %c : memref<{small}>
    }}"""
    # Small integers, so that no sum is rounded.
    a, b = np.random.default_rng(0).choice([-1.0, 0, 0, 0, 1], (2, 128, 128))
    z = nearest(a @ b, E4M3)
    np.testing.assert_array_equal(tirx.run(program, [a, b]).output, nearest(z @ z, E4M3))


def test_quantizing_to_mxfp8(tirx):
    (x,) = normal("bf16", (70, 384))
    elements, scales = tirx.run(EXAMPLES / "mxfp8_quantize.mlir", [x], outputs=2).outputs
    peaks = np.abs(x).reshape(70, -1, 32).max(axis=2)
    np.testing.assert_array_equal(scales, 2 ** np.floor(np.log2(peaks / 128)))
    np.testing.assert_array_equal(elements, nearest(x / scales.repeat(32, 1), E4M3))


@pytest.mark.parametrize("schedule", ["", "split-k=2"])
@pytest.mark.parametrize(("block", "scale"), [(32, E8M0), (48, "f16"), (192, "bf16")])
def test_linalg_scales_of_any_block(tirx, block, scale, schedule):
    """One scale follows the rows of A and blocks of K, and another the rows of B alone."""
    types = f"tensor<72x384x{E4M3}>", f"tensor<72x{384 // block}x{scale}>", "tensor<72xf32>"
    program = f"""
    func.func @main(%a: {types[0]}, %as: {types[1]}, %b: {types[0]}, %bs: {types[2]})
        -> tensor<72x72xf32> {{
      %ones = arith.constant dense<1.0> : tensor<72x72xf32>
      %c = linalg.generic {{indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (m, k floordiv {block})>, affine_map<(m, n, k) -> (n, k)>,
          affine_map<(m, n, k) -> (n)>, affine_map<(m, n, k) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%a, %as, %b, %bs : {types[0]}, {types[1]}, {types[0]}, {types[2]})
          outs(%ones : tensor<72x72xf32>) {{
        ^bb0(%x: {E4M3}, %xs: {scale}, %y: {E4M3}, %ys: f32, %sum: f32):
          %0 = arith.extf %x : {E4M3} to f32
          %1 = arith.extf %xs : {scale} to f32
          %2 = arith.extf %y : {E4M3} to f32
          %3 = arith.mulf %0, %1 : f32
          %4 = arith.mulf %2, %ys : f32
          %5 = arith.mulf %3, %4 : f32
          %6 = arith.addf %sum, %5 : f32
          linalg.yield %6 : f32
      }} -> tensor<72x72xf32>
      return %c : tensor<72x72xf32>
    }}"""
    a, b = draw(E4M3, (72, 384), 1), draw(E4M3, (72, 384), 2)
    a_scales, (b_scales,) = draw(E8M0, (72, 384 // block), 3), normal("f32", 72)
    run = tirx.run(program, [a, a_scales, b, b_scales], schedule=schedule)
    assert_close(run.output, 1 + (a * a_scales.repeat(block, 1)) @ b.T * b_scales, FP8_SUMS)


def test_linalg_scales_that_leave_the_sum(tirx):
    source = (EXAMPLES / "fp8_block_scales.mlir").read_text().replace("k floordiv 128", "1")
    a, b = draw(E4M3, (200, 512), 1), draw(E4M3, (384, 512), 2)
    a_scales, b_scales = normal("f32", (200, 4), (3, 4))
    for schedule in ["", "split-k=2"]:
        run = tirx.run(source, [a, a_scales, b, b_scales], schedule=schedule)
        assert_close(run.output, a @ b.T * a_scales[:, 1:2] * b_scales[:, 1].repeat(128), "bf16")
