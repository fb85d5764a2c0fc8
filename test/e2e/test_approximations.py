"""The lagging maximum and the polynomial exp2 keep the bounds that docs/attention.md states."""

from dataclasses import replace

import numpy as np
import pytest
from attention import Attention
from harness import PROGRAMS, ROOT
from sharp_scores import POLYNOMIAL_ERROR, assert_within_bound, causal_scores, sloping

EXAMPLES = ROOT / "examples" / "attention"
BOTH = "lazy-rescale=1,polynomial-exp=1"


def assert_rewritten(tirx, source, schedule):
    text = tirx.emit(source, "explicit", schedule).read_text()
    assert "tile.skip_ones" in text
    assert "tile.polynomial" in text


@pytest.mark.parametrize(("op", "unit"), [("exp2", 1), ("exp", np.log(2))])
def test_polynomial(tirx, op, unit):
    source = f"""func.func @main(%x: memref<?x128xf32>) -> memref<?x128xf32> {{
      %c0 = arith.constant 0 : index
      %rows = memref.dim %x, %c0 : memref<?x128xf32>
      %y = tile.result(%rows) : memref<?x128xf32>
      scf.forall (%i) = (0) to (%rows) step (64) {{
        %a = tile.load %x[%i, %c0] : memref<?x128xf32> -> tensor<64x128xf32>
        %b = math.{op} %a {{tile.polynomial}} : tensor<64x128xf32>
        tile.store %b, %y[%i, %c0] : tensor<64x128xf32>, memref<?x128xf32>
      }}
      return %y : memref<?x128xf32>
    }}"""
    ends = {-np.inf: 0, -3e38: 0, -2e7: 0, -127.5: 0, -126.5: 0, -1e-40: 1, 0: 1}
    ends |= {128.01: np.inf, 300: np.inf, 2e7: np.inf, np.inf: np.inf, np.nan: np.nan}
    if op == "exp2":
        ends |= {-126: 2.0**-126, -3: 0.125, 8: 256, 127: 2.0**127, 128: np.inf}
    # A whole tile of each, so that both units meet it.
    tile = 64 * 128
    sweeps = [np.linspace(-125.9, 127.9, 8 * tile), np.linspace(-1, 1, 8 * tile)]
    x = np.float32(np.concatenate([*sweeps, np.repeat(list(ends), tile)]) * unit)
    y = tirx.run(source, [x.reshape(-1, 128)]).output.ravel()
    np.testing.assert_array_equal(y[16 * tile :], np.repeat(list(ends.values()), tile))
    error = np.abs(y[: 16 * tile] / np.exp2(np.float64(x[: 16 * tile]) / unit) - 1)
    # exp first rounds x * log2(e), as it does without the polynomial.
    assert error[: 8 * tile].max() <= POLYNOMIAL_ERROR + (op == "exp") * 2**-17
    assert error[8 * tile :].max() <= POLYNOMIAL_ERROR
    assert 0.23 < (error[8 * tile :] > 1e-6).mean() <= 0.25


def test_tile_program(tirx):
    source = EXAMPLES / "softmax_attention.mlir"
    q, k, v = sloping("bf16", 1, 600, 600, 128, 128**-0.5)
    assert_rewritten(tirx, source, BOTH)
    result = tirx.run(source, [q, k, v], schedule=BOTH).output
    assert_within_bound(result, causal_scores(q, k), v, "bf16")


def test_rows_that_see_no_key(tirx):
    source = PROGRAMS / "masked_rows.mlir"
    q, k, v = (x[0] for x in sloping("bf16", 1, 160, 400, 64, 1))
    first_keys = np.random.default_rng(0).integers(0, 400, 160, np.int32)
    first_keys[[0, 1, 2, *range(96, 128)]] = [400, 399, 128, *[400] * 32]
    assert_rewritten(tirx, source, BOTH)
    result = tirx.run(source, [q, k, v, first_keys], schedule=BOTH).output
    scores = np.where(np.arange(400) >= first_keys[:, None], q @ k.T, -np.inf)
    assert_within_bound(result, scores, v, "bf16", is_rounded=False)


STREAM = Attention(q=256, k=640, element="f16", has_lse=True)


@pytest.mark.parametrize(
    "case", [STREAM, replace(STREAM, q=300, k=300, mask="strict", is_safe=True, element="bf16")]
)
def test_streaming_kernel(tirx, case):
    q, k, v = sloping(case.element, 1, case.q, case.k, 64, 1 / 8)
    arguments = [q[None], k, v, np.zeros(1, np.int32)]
    assert_rewritten(tirx, case.source(), BOTH)
    result, lse = tirx.run(case.source(), arguments, outputs=2, schedule=BOTH).outputs
    hidden = ~np.tri(case.q, case.k, -1, dtype=bool) & bool(case.mask)
    scores = np.where(hidden, -np.inf, q @ k.swapaxes(1, 2) / 8)
    assert_within_bound(result[0], scores, v, case.element)
    expected = case.reference(*arguments)[1]
    np.testing.assert_allclose(lse, expected, rtol=2**-21, atol=POLYNOMIAL_ERROR)


@pytest.mark.parametrize("offset", [0, -300])
def test_a_lagging_maximum_follows_scores_of_either_sign(tirx, offset):
    """Hopper compares the scores' bits, which order negative floats backwards."""
    q, k, v = sloping("bf16", 1, 512, 512, 128, 128**-0.5)
    q[..., 1], k[..., 1] = offset, 8
    result = tirx.run(EXAMPLES / "softmax_attention.mlir", [q, k, v]).output
    assert_within_bound(result, causal_scores(q, k), v, "bf16")


def test_nan_and_infinite_scores_spoil_only_their_rows(tirx):
    q, k, v = sloping("bf16", 1, 384, 384, 128, 128**-0.5)
    q[0, 5, 3], k[0, 300, 0] = np.nan, np.inf
    result = tirx.run(EXAMPLES / "softmax_attention.mlir", [q, k, v], schedule=BOTH).output
    with np.errstate(invalid="ignore"):
        scores = causal_scores(q, k)
    is_spoilt = ~(scores < np.inf).all(-1)
    assert np.isnan(result[is_spoilt]).all()
    assert_within_bound(result[~is_spoilt], scores[~is_spoilt], v[0], "bf16")


@pytest.mark.parametrize(
    "silu",
    [
        "%silu = arith.divf %x, %divisor : !sum",
        "%gate = arith.divf %one, %divisor : !sum\n%silu = arith.mulf %gate, %x : !sum",
    ],
    ids=["quotient", "product"],
)
@pytest.mark.parametrize(("own", "stored"), [("f32", "f16"), ("f16", "f16"), ("f32", "f32")])
def test_a_silu_is_a_tanh_only_if_it_is_rounded(tirx, silu, own, stored):
    rounding = "arith.truncf" if own != stored else "tensor.cast"
    source = f"""
      !in = tensor<64x64xf16>
      !sum = tensor<64x64x{own}>
      !out = tensor<64x64x{stored}>
      func.func @main(%a: !in, %b: !in) -> !out {{
        %zero = arith.constant dense<0.0> : !sum
        %one = arith.constant dense<1.0> : !sum
        %x = linalg.matmul ins(%a, %b : !in, !in) outs(%zero : !sum) -> !sum
        %negated = arith.negf %x : !sum
        %power = math.exp %negated : !sum
        %divisor = arith.addf %one, %power : !sum
        {silu}
        %y = {rounding} %silu : !sum to !out
        return %y : !out
      }}"""
    ptx = tirx.emit(source, "ptx").read_text()
    is_rounded = stored == "f16"
    assert ("tanh.approx" in ptx, "ex2.approx" in ptx) == (is_rounded, not is_rounded)
    x = np.linspace(-30, 30, 4096).astype("f2").astype("f8").reshape(64, 64)
    y, exact = tirx.run(source, [x, np.eye(64)]).output, x / (1 + np.exp(-x))
    bound = np.abs(x) * 2**-12 + np.abs(exact) * 2**-11 if is_rounded else np.abs(exact) * 1e-5
    assert (np.abs(y - exact) <= bound).all()
