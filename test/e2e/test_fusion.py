"""How many kernels the rules of fusion leave, around reshapes, shared operands and long sums."""

import numpy as np
import pytest
from harness import assert_close, normal
from references import softmax
from test_linalg import function


def product(name, left, right, types):
    a, b, c = types
    return f"""
      %{name}_zero = arith.constant dense<0.0> : {c}
      %{name} = linalg.matmul ins(%{left}, %{right} : {a}, {b}) outs(%{name}_zero : {c}) -> {c}"""


def test_products_with_separate_users_share_an_operand(tirx):
    types = a, b, c = "tensor<136x72xf16>", "tensor<72x64xf16>", "tensor<136x64xf16>"
    flat = "tensor<8704xf16>"
    body = (
        product("first", "a", "b", types)
        + f"""
      %magnitude = math.absf %first : {c}
      %r0 = tensor.collapse_shape %magnitude [[0, 1]] : {c} into {flat}"""
    )
    source = function([a, b, b], [flat, c], body + product("r1", "a", "c", types))
    x, y, z = normal("f16", (136, 72), (72, 64), (72, 64))
    run = tirx.run(source, [x, y, z], outputs=2, views={"result0": "strides=3"})
    assert len(run.kernels) == 1
    assert tirx.emit(source, "tile").read_text().count("tile.load %arg0[") == 1
    assert_close(run.outputs[0], np.abs(x @ y).ravel(), "f16")
    assert_close(run.outputs[1], x @ z, "f16")


@pytest.mark.parametrize(
    "schedule", ["tile=128x128x64,cluster=1x1", "tile=128x32x32", "cluster=2x2", "copy=sync"]
)
def test_gated_pair_of_products(tirx, schedule):
    types = a, b, c = "tensor<200x136xf16>", "tensor<136x264xf16>", "tensor<200x264xf16>"
    body = product("gate", "a", "b", types) + product("up", "a", "c", types)
    source = function([a, b, b], [c], f"{body}\n%r0 = arith.subf %gate, %up : {c}")
    x, y, z = normal("f16", (200, 136), (136, 264), (136, 264))
    assert_close(tirx.run(source, [x, y, z], schedule=schedule, sms=4).output, x @ (y - z), "f16")


def test_halves_of_a_biased_product_are_gated_in_its_epilogue(tirx):
    types = a, b, c = "tensor<136x72xf16>", "tensor<72x272xf16>", "tensor<136x272xf16>"
    bias, half = "tensor<272xf16>", "tensor<136x136xf16>"
    body = f"""{product("both", "a", "b", types)}
      %empty = tensor.empty() : {c}
      %spread = linalg.broadcast ins(%c : {bias}) outs(%empty : {c}) dimensions = [0]
      %biased = arith.addf %both, %spread : {c}
      %gate = tensor.extract_slice %biased[0, 0] [136, 136] [1, 1] : {c} to {half}
      %up = tensor.extract_slice %biased[0, 136] [136, 136] [1, 1] : {c} to {half}
      %open = math.absf %gate : {half}
      %r0 = arith.mulf %open, %up : {half}"""
    x, w, offsets = normal("f16", (136, 72), (72, 272), (272,))
    run = tirx.run(function([a, b, bias], [half], body), [x, w, offsets])
    gate, up = np.split(x @ w + offsets, 2, axis=1)
    assert len(run.kernels) == 1
    assert_close(run.output, np.abs(gate) * up, "f16")


@pytest.mark.parametrize(("n", "k", "kernels"), [(128, 512, 2), (64, 512, 1), (128, 128, 1)])
def test_only_a_long_product_has_its_operand_written_first(tirx, n, k, kernels):
    a, b, c = (f"tensor<{shape}xf16>" for shape in (f"72x{k}", f"{k}x{n}", f"72x{n}"))
    body = f"%size = math.absf %a : {a}" + product("r0", "size", "b", (a, b, c))
    x, w = normal("f16", (72, k), (k, n))
    run = tirx.run(function([a, b], [c], body), [x, w], schedule="split-k=1")
    assert len(run.kernels) == kernels
    assert_close(run.output, np.abs(x) @ w, "f16")


def joined_by_branch(left, right, half, whole):
    """A concatenation along the last of three dimensions, as StableHLO lowers it."""
    return f"""
      %c8 = arith.constant 8 : index
      %empty = tensor.empty() : {whole}
      %turned = linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>],
          iterator_types = ["parallel", "parallel", "parallel"]}} outs(%empty : {whole}) {{
      ^bb0(%out: f32):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %k = linalg.index 2 : index
        %is_left = arith.cmpi ult, %k, %c8 : index
        %element = scf.if %is_left -> f32 {{
          %first = tensor.extract {left}[%i, %j, %k] : {half}
          scf.yield %first : f32
        }} else {{
          %rest = arith.subi %k, %c8 : index
          %second = tensor.extract {right}[%i, %j, %rest] : {half}
          scf.yield %second : f32
        }}
        linalg.yield %element : f32
      }} -> {whole}"""


def joined_by_concat(left, right, half, whole):
    return f"%turned = tensor.concat dim(2) {left}, {right} : ({half}, {half}) -> {whole}"


@pytest.mark.parametrize("join", [joined_by_branch, joined_by_concat])
def test_rotary_embedding_is_one_kernel(tirx, join):
    whole, half = "tensor<37x3x16xf32>", "tensor<37x3x8xf32>"
    body = f"""
      %low = tensor.extract_slice %a[0, 0, 0] [37, 3, 8] [1, 1, 1] : {whole} to {half}
      %high = tensor.extract_slice %a[0, 0, 8] [37, 3, 8] [1, 1, 1] : {whole} to {half}
      %negated = arith.negf %high : {half}
      {join("%negated", "%low", half, whole)}
      %scaled = arith.mulf %turned, %b : {whole}
      %r0 = arith.addf %a, %scaled : {whole}"""
    x, sines = normal("f32", (37, 3, 16), (37, 3, 16))
    views = {"arg0": "transposed", "arg1": "pitch=19", "result0": "pitch=17"}
    run = tirx.run(function([whole, whole], [whole], body), [x, sines], views=views)
    assert len(run.kernels) == 1
    assert_close(run.output, x + np.concatenate([-x[..., 8:], x[..., :8]], -1) * sines, "f32")


def test_epilogue_behind_a_reshape_stays_with_its_product(tirx):
    flat, cube, w = "tensor<128x64xf16>", "tensor<2x64x64xf16>", "tensor<64x64xf16>"
    body = (
        product("first", "a", "b", (flat, w, flat))
        + f"""
      %split = tensor.expand_shape %first [[0, 1], [2]] output_shape [2, 64, 64]
          : {flat} into {cube}
      %wave = math.sin %split : {cube}
      %joined = tensor.collapse_shape %wave [[0, 1], [2]] : {cube} into {flat}"""
    )
    source = function([flat, w], [flat], body + product("r0", "joined", "b", (flat, w, flat)))
    x, y = normal("f16", (128, 64), (64, 64))
    run = tirx.run(source, [x, y / 8])
    assert_close(run.output, np.sin(x @ y / 8) @ y / 8, "f16")
    _, first, second = tirx.emit(source, "tile").read_text().split("tile.launch")
    assert ("math.sin" in first, "math.sin" in second) == (True, False)


def test_unit_dimensions_and_arithmetic_on_sizes_take_no_kernel(tirx):
    x, sums, kept = "tensor<?x40xf32>", "tensor<?xf32>", "tensor<?x1xf32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %a, %c0 : {x}
      %whole = arith.index_cast %rows : index to i32
      %count = arith.sitofp %whole : i32 to f32
      %counts = tensor.splat %count[%rows] : {sums}
      %start = math.sqrt %counts : {sums}
      %total = linalg.reduce {{ arith.addf }} ins(%a : {x}) outs(%start : {sums}) dimensions = [1]
      %column = tensor.expand_shape %total [[0, 1]] output_shape [%rows, 1] : {sums} into {kept}
      %r0 = linalg.reduce {{ arith.addf }} ins(%column : {kept}) outs(%start : {sums})
          dimensions = [1]
      %empty = tensor.empty(%rows) : {x}
      %spread = linalg.broadcast ins(%r0 : {sums}) outs(%empty : {x}) dimensions = [1]
      %r1 = arith.subf %a, %spread : {x}"""
    (a,) = normal("f32", (9, 40))
    run = tirx.run(function([x], [sums, x], body), [a], outputs=2)
    assert len(run.kernels) == 1
    assert_close(run.outputs[0], a.sum(1) + 6, "f32")
    assert_close(run.outputs[1], a - a.sum(1, keepdims=True) - 6, "f32")


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ("90x7x300", (90, 7, 300)),
        ("50001x3", (50001, 3)),
        ("?", (9001,)),
        ("?x?", (5, 0)),
        ("?x0x9", (5, 0, 9)),
    ],
)
def test_sum_of_a_whole_array_is_a_tree(tirx, declared, shape):
    x, y = f"tensor<{declared}xi32>", "tensor<i32>"
    body = f"""%r0 = linalg.reduce {{ arith.muli }} ins(%a : {x}) outs(%b : {y})
        dimensions = {list(range(len(shape)))}"""
    # Every odd factor changes the wrapped product, and so would a zero from the padding.
    a = 2 * np.random.default_rng(0).integers(1, 999, shape, np.int32) + 1
    run = tirx.run(function([x, y], [y], body), [a, np.array(3, np.int32)], sms=8)
    assert len(run.kernels) == 2
    assert run.output == a.prod(dtype=np.int32, initial=3)


def test_rows_of_a_regrouped_argument_are_one_kernel(tirx):
    x, flat, rows = "tensor<3x10x6xf32>", "tensor<180xf32>", "tensor<6x30xf32>"
    body = f"""
      %flat = tensor.collapse_shape %a [[0, 1, 2]] : {x} into {flat}
      %rows = tensor.expand_shape %flat [[0, 1]] output_shape [6, 30] : {flat} into {rows}
      %empty = tensor.empty() : {rows}
      %r0 = linalg.softmax dimension(1) ins(%rows : {rows}) outs(%empty : {rows}) -> {rows}"""
    (a,) = normal("f32", (3, 10, 6))
    run = tirx.run(function([x], [rows], body), [a], views={"arg0": "transposed"})
    assert len(run.kernels) == 1
    assert_close(run.output, softmax(a.reshape(6, 30)), "f32")


def test_result_is_sized_by_a_view_of_a_later_one(tirx):
    x, y = "tensor<?x17xf32>", "tensor<?x1x17xf32>"
    body = f"""
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %a, %c0 : {x}
      %r1 = arith.negf %a : {x}
      %r0 = tensor.expand_shape %r1 [[0], [1, 2]] output_shape [%rows, 1, 17] : {x} into {y}"""
    (a,) = normal("f32", (5, 17))
    run = tirx.run(function([x], [y, x], body), [a], outputs=2)
    np.testing.assert_array_equal(run.outputs[0], -a[:, None])
    np.testing.assert_array_equal(run.outputs[1], -a)


def test_epilogue_drops_the_one_row_of_its_product(tirx):
    types = a, b, c = "tensor<1x72xf16>", "tensor<72x64xf16>", "tensor<1x64xf16>"
    y = "tensor<64xf16>"
    body = f" %r0 = linalg.reduce {{ arith.addf }} ins(%row : {c}) outs(%c : {y}) dimensions = [0]"
    x, w, bias = normal("f16", (1, 72), (72, 64), (64,))
    run = tirx.run(function([a, b, y], [y], product("row", "a", "b", types) + body), [x, w, bias])
    assert_close(run.output, x[0] @ w + bias, "f16")
