"""Sums over rows and their consumers are one kernel, however long the rows are."""

import re
import sys

import numpy as np
import pytest
from harness import ROOT, assert_close, kernel_text, normal
from references import gelu, layernorm, softmax

sys.path.append(str(ROOT / "tools/bench"))

from layers import EPSILON, Layer

MEANINGS = {
    "softmax": softmax,
    "rmsnorm": lambda x, scale: x / np.sqrt((x * x).mean(1, keepdims=True) + EPSILON) * scale,
    "layernorm": layernorm,
    "sum": np.sum,
    "row_sum": lambda x: x.sum(1),
    "column_sum": lambda x: x.sum(0),
    "add": np.add,
    "linear_gelu": lambda x, weight, bias: gelu(x @ weight.T + bias),
}


def check(tirx, layer, **options):
    arguments = normal(layer.element, *layer.shapes()[:-1])
    run = tirx.run(layer.source(), arguments, sms=8, **options)
    assert_close(run.output, MEANINGS[layer.name](*arguments), layer.element)
    return run.kernels


def readings(tirx, layer, kernel, schedule=""):
    """How many times that kernel loads the first argument."""
    text = tirx.emit(layer.source(), "tile", schedule).read_text()
    (body,) = (part for part in text.split("tile.launch ") if part.startswith(f'"{kernel}"'))
    return body.count("tile.load %arg0[")


@pytest.mark.parametrize(
    ("name", "sizes", "element"),
    [
        ("softmax", (70, 5), "f32"),
        ("rmsnorm", (3, 4099), "f16"),
        ("layernorm", (2, 40_000), "bf16"),  # In a cluster.
        ("softmax", (1, 17_001), "f32"),
        ("softmax", (2, 66_000), "bf16"),  # Neither its CTAs nor its warps are a power of two.
        ("layernorm", (2, 11_000), "f32"),
        ("rmsnorm", (3, 20_477), "bf16"),  # Its later rows start early, and so take more tiles.
    ],
)
def test_row_that_fits_is_read_once(tirx, name, sizes, element):
    layer = Layer(name, sizes, element)
    (kernel,) = check(tirx, layer)
    assert readings(tirx, layer, kernel) == 1


@pytest.mark.parametrize("name", ["softmax", "layernorm"])
def test_longer_row_is_read_twice(tirx, name):
    # A cluster of such small CTAs takes three steps.
    layer, schedule = Layer(name, (3, 2600), "f32"), "vector=2x2"
    (kernel,) = check(tirx, layer, schedule=schedule)
    assert readings(tirx, layer, kernel, schedule) == 2


@pytest.mark.parametrize("name", ["softmax", "layernorm"])
def test_dynamic_row_is_read_at_most_twice(tirx, name):
    # Long rows are held if they are aligned: by a CTA, or by a cluster whose last CTA may idle.
    for length, count in [(1024, 1), (1032, 1), (9001, 2), (16_392, 1), (66_000, 1), (131_080, 2)]:
        layer = Layer(name, (3, length), "f32", dynamic=True)
        (kernel,) = check(tirx, layer)
        assert readings(tirx, layer, kernel.removesuffix("_unaligned")) == count


@pytest.mark.parametrize("view", ["offset=1", "pitch=2050"])
def test_long_dynamic_row_in_an_unaligned_view(tirx, view):
    check(tirx, Layer("softmax", (3, 2048), "f32", dynamic=True), views={"arg0": view})


def test_long_softmax_with_masked_steps(tirx):
    (x,) = normal("f32", (3, 2600))
    x[0, :2599], x[1, 5:], x[2] = -np.inf, -np.inf, x[2] + np.arange(2600)
    x = x.astype(np.float32).astype(np.float64)
    result = tirx.run(Layer("softmax", x.shape, "f32").source(), [x], schedule="vector=2x2", sms=8)
    assert_close(result.output, softmax(x), "f32")


def test_long_variance_does_not_cancel(tirx):
    x, scale, bias = normal("f32", (3, 2600), (2600,), (2600,))
    x = np.round(x * 4) + 4096
    source = Layer("layernorm", x.shape, "f32").source()
    result = tirx.run(source, [x, scale, bias], schedule="vector=2x2", sms=8).output
    assert_close(result, layernorm(x, scale, bias), "f16")


@pytest.mark.parametrize("name", ["sum", "row_sum", "column_sum", "add", "linear_gelu"])
def test_other_layers_of_the_benchmark(tirx, name):
    check(tirx, Layer(name, (40, 136, 16), "bf16"))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("sum", (8135, 1032)), ("row_sum", (8135, 1032)), ("row_sum", (167, 50_257))],
)
def test_large_sum_takes_one_step_in_each_program(tirx, name, sizes):
    layer = Layer(name, sizes, "f32")
    check(tirx, layer)
    (first, *_) = tirx.emit(layer.source(), "tile").read_text().split("tile.launch ")[1:]
    assert "scf.for " not in first


def test_scale_and_bias_pass_in_chunks_without_barriers(tirx):
    layer = Layer("layernorm", (2, 20_000), "f32")
    check(tirx, layer)
    text = tirx.emit(layer.source(), "explicit").read_text().split("tile.launch ")[1]
    assert text.count("tile.load %arg0[") == 1
    assert text.count("tile.store") > 1
    assert "async_barrier.sync" not in text[text.index("tile.store") :]


def test_odd_rows_have_a_variant_for_a_stride_of_one(tirx):
    layer = Layer("layernorm", (2, 9001), "bf16")
    assert check(tirx, layer) == ["main_0"]
    assert check(tirx, layer, views={"arg0": "transposed"}) == ["main_0_unaligned"]


@pytest.mark.parametrize("name", ["softmax", "layernorm"])
@pytest.mark.parametrize(
    "views",
    [{}, {"arg0": "offset=3"}, {"result0": "pitch=4200"}],
    ids=["dense", "shifted_input", "padded_result"],
)
def test_odd_rows_of_narrow_elements_move_in_vectors(tirx, name, views):
    # These rows start at every distance from an aligned address.
    layer = Layer(name, (17, 4101), "bf16")
    assert check(tirx, layer, views=views) == ["main_0"]
    text = kernel_text(tirx.emit(layer.source(), "ptx").read_text(), "main_0")
    assert "ld.global.v4.b32" in text
    assert "st.global.v4.b32" in text


def test_long_rows_move_in_vectors_without_spills(tirx):
    source = Layer("layernorm", (512, 131072), "bf16").source()
    ptx = tirx.emit(source, "ptx")
    text = kernel_text(ptx.read_text(), "main_0")
    assert set(re.findall(r"(?:ld|st)\.global\.(\S+)", text)) == {"v4.b32"}
    assert ".minnctapersm 2" in text
    assert tirx.try_emit(source, "cubin", ptx.with_suffix(".cubin")).stderr == ""


@pytest.mark.parametrize("length", [4104, 16_392, 20_000, 33_000, 66_000, 82_000, 115_000])
def test_held_row_has_little_padding(tirx, length):
    text = tirx.emit(Layer("softmax", (4096, length), "bf16").source(), "tile").read_text()
    ctas = int(found[1]) if (found := re.search(r"cluster \[1, (\d)\]", text)) else 1
    assert length <= ctas * int(re.search(r"-> tensor<(\d+)xbf16>", text)[1]) < 1.25 * length


@pytest.mark.parametrize(("rows", "count"), [(16, 0), (4096, 1)])
def test_later_rows_are_prefetched_if_there_are_any(tirx, rows, count):
    ptx = tirx.emit(Layer("layernorm", (rows, 8192), "bf16").source(), "ptx").read_text()
    assert kernel_text(ptx, "main_0").count("cp.async.bulk.prefetch.L2") == count


def test_vector_needs_powers_of_two(tirx):
    assert "powers of two" in tirx.refusal(Layer("add", (8, 8), "f32").source(), "vector=3x8")


@pytest.mark.parametrize(
    "views",
    [
        {"arg0": "offset=1"},
        {"arg0": "pitch=512", "result0": "pitch=512"},  # tirx-run checks the bytes between rows.
        {"arg0": f"pitch={2**30}", "result0": f"pitch={2**30}"},
    ],
    ids=["unaligned", "ragged_view", "past_32_bits"],
)
def test_rows_in_views(tirx, views):
    check(tirx, Layer("layernorm", (3, 466), "bf16"), views=views)


@pytest.mark.parametrize("sizes", [(0, 9), (9, 0), (1, 1)])
def test_empty_and_single_rows(tirx, sizes):
    check(tirx, Layer("softmax", sizes, "f32", dynamic=True))


def test_row_that_starts_early_takes_the_scale_of_each_block(tirx):
    x, peaks, scales = "tensor<2x32001xf16>", "tensor<2xf16>", "tensor<2xf16>"
    source = f"""
      #all = affine_map<(i, j) -> (i, j)>
      func.func @main(%x: {x}, %scales: {scales}) -> {x} {{
        %zeros = arith.constant dense<0.0> : {peaks}
        %peaks = linalg.reduce {{arith.maximumf}} ins(%x : {x}) outs(%zeros : {peaks})
          dimensions = [1]
        %y = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [#all,
            affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j floordiv 16384)>, #all]}}
            ins(%x, %peaks, %scales : {x}, {peaks}, {scales}) outs(%x : {x}) {{
        ^bb0(%in: f16, %peak: f16, %scale: f16, %out: f16):
          %gap = arith.subf %in, %peak : f16
          %scaled = arith.mulf %gap, %scale : f16
          linalg.yield %scaled : f16
        }} -> {x}
        return %y : {x}
      }}"""
    (values,) = normal("f16", (2, 32001))
    factors = np.array([1, -2], np.float32)
    run = tirx.run(source, [values, factors])
    assert len(run.kernels) == 1
    expected = (values - values.max(1, keepdims=True)) * factors[np.arange(32001) // 16384]
    assert_close(run.output, expected, "f16")
