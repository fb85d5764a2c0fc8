"""Attention from a frontend is one streaming kernel, or two where its keys are split."""

from dataclasses import replace

import numpy as np
import pytest
from attention import LOWEST, Attention, Writer
from harness import PROGRAMS, assert_close, normal, rounded

# The last query sees all keys, so with more queries than keys the first ones see none.
ANY_LENGTHS = Attention(d=128, e=128, dynamic="hqk", mask="aligned", is_safe=True, has_lse=True)


@pytest.mark.parametrize(
    ("heads", "queries", "keys"), [(2, 200, 333), (1, 300, 100), (1, 1, 1), (1, 130, 0), (1, 0, 5)]
)
def test_any_lengths(tirx, heads, queries, keys):
    assert len(replace(ANY_LENGTHS, h=heads, q=queries, k=keys).check(tirx)) == min(queries, 1)


@pytest.mark.parametrize("slope", [1, -1])
def test_scores_that_change_sharply_along_the_keys(tirx, slope):
    """Each block's logits are about 180 above or below the last one's: exp of that is no f32."""
    program = replace(ANY_LENGTHS, q=100, k=520)
    q, k, *others = program.arguments()
    q[..., 0], k[..., 0] = 16, rounded(slope * np.arange(program.k), "bf16")
    program.check(tirx, [q, k, *others])


def test_values_and_keys_must_be_as_many(tirx, tmp_path):
    q, k, v, lengths = ANY_LENGTHS.arguments()
    done = tirx.try_run(tmp_path, ANY_LENGTHS.source(), [q, k, v[:, 1:], lengths], outputs=2)
    assert done.returncode == 1
    assert "dimension 1 of argument 2 must equal dimension 1 of argument 1" in done.stderr


def test_a_finite_mask_gives_a_row_without_keys_the_mean_of_all(tirx):
    """Most rows see no key in their first blocks, and those from 449 on see none at all."""
    program = Attention(q=520, k=300, element="f16", mask="window", fill=LOWEST, has_cap=True)
    assert len(program.check(tirx)) == 1


def test_decoding_splits_the_keys_of_grouped_heads(tirx):
    """One head has no key, which is NaN as written, and another ends in its second part."""
    program = Attention(h=3, g=4, q=2, k=1100, d=80, e=192, mask="lengths", has_lse=True)
    q, k, v, _ = program.arguments()
    assert len(program.check(tirx, [q, k, v, np.array([0, 400, 1100], np.int32)])) == 2


def test_weights_do_not_overwrite_the_scores_of_another_warpgroup(tirx):
    """On sm_100a, these scores and sums leave no tensor memory for the weights."""
    Attention(q=256, k=128, d=16, e=192).check(tirx, schedule="consumers=2")


@pytest.mark.parametrize(
    ("queries", "keys", "mask", "warps"), [(190, 190, "causal", 12), (250, 200, "", 16)]
)
def test_narrow_heads_take_taller_tiles_to_save_a_wave(tirx, queries, keys, mask, warps):
    program = Attention(h=67, q=queries, k=keys, d=16, e=16, mask=mask, has_lse=True)
    is_taller = f"warps {warps}" in tirx.emit(program.source(), "tile").read_text()
    assert is_taller == (tirx.arch == "sm_90a")
    assert len(program.check(tirx)) == 1


@pytest.mark.parametrize("bounds", ["%c0 to %past", "%i to %n"])
@pytest.mark.parametrize("tiles", [1, 2, 5, 6])
def test_mirrored_tiles_each_run_once(tirx, bounds, tiles):
    source = f"""func.func @main(%sums: memref<?x128xi32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %sums, %c0 : memref<?x128xi32>
      scf.forall (%i) in (%n) {{
        %past = arith.addi %i, %c1 : index
        %ones = arith.constant dense<1> : tensor<128xi32>
        %first = tile.load %sums[%i, %c0] : memref<?x128xi32> -> tensor<128xi32>
        %last = scf.for %j = {bounds} step %c1 iter_args(%sum = %first) -> tensor<128xi32> {{
          %next = arith.addi %sum, %ones : tensor<128xi32>
          scf.yield %next : tensor<128xi32>
        }}
        tile.store %last, %sums[%i, %c0] : tensor<128xi32>, memref<?x128xi32>
      }}
      return
    }}"""
    run = tirx.run(source, [np.zeros((tiles, 128), np.int32)], schedule="scheduler=persistent")
    steps = np.arange(1, tiles + 1)
    np.testing.assert_array_equal(run.output[:, 0], steps if "%past" in bounds else steps[::-1])


def test_torch_mlirs_op_gives_zeros_for_a_masked_row(tirx):
    q, k, v = normal("f16", (2, 4, 70, 32), (2, 2, 150, 32), (2, 2, 150, 32))
    mask = np.random.default_rng(0).random((70, 150)) < 0.5
    mask[3], mask[4, :128], mask[4, 140] = False, False, True
    run = tirx.run(PROGRAMS / "torch_attention.mlir", [q, k, v, mask])
    weights = np.exp(0.3 * q @ k.repeat(2, 1).swapaxes(2, 3)) * mask
    expected = weights @ v.repeat(2, 1) / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    assert_close(run.output, expected, "f16")
    assert not run.output[:, :, 3].any()
    assert len(run.kernels) == 1


def test_a_constant_mask_is_computed_from_indices(tirx):
    q, k, v = normal("f16", (20, 16), (24, 16), (24, 16))
    rows, columns = np.indices((30, 40))
    band = np.where((columns <= rows) & (columns > rows - 9), 0, -np.inf).astype("f2")
    source = f"""
    !q = tensor<20x16xf16>
    !k = tensor<24x16xf16>
    !mask = tensor<20x24xf16>
    func.func @main(%q: !q, %k: !k, %v: !k) -> !q {{
      %all = arith.constant dense<"0x{band.tobytes().hex()}"> : tensor<30x40xf16>
      %mask = tensor.extract_slice %all[5, 2] [20, 24] [1, 1] : tensor<30x40xf16> to !mask
      %out = tm_tensor.attention ins(%q, %k, %v, %mask : !q, !k, !k, !mask) outs(%q : !q) -> !q
      return %out : !q
    }}"""
    weights = np.exp(q @ k.T / 4 + band[5:25, 2:26])
    assert_close(tirx.run(source, [q, k, v]).output, weights @ v / weights.sum(1)[:, None], "f16")
    assert "memref.global" not in tirx.emit(source, "tile").read_text()


def test_a_sink_dropout_and_a_mean_score_come_along(tirx):
    """The center is not the row's maximum, and the sums have more in them than weights."""
    w = Writer({"q": 70, "k": 150, "d": 16, "e": 16}, dynamic="")
    arguments = [(f"%{axes}", axes, "bf16") for axes in ("qd", "kd", "ke", "qk")]
    q, k, v, keep, sinks = *arguments, ("%sinks", "q", "f32")
    logits = w.by_constant("arith.mulf", w.product(q, k, "qk"), -0.5)
    center = w.apply("arith.maximumf", w.reduce("arith.maximumf", logits, -np.inf), sinks)
    weights, sunk = (w.apply("math.exp", w.apply("arith.subf", x, center)) for x in (logits, sinks))
    totals = w.apply("arith.addf", w.reduce("arith.addf", weights, 0), sunk)
    weights = w.apply("arith.divf", weights, totals)
    out = w.product(w.apply("arith.mulf", weights, w.convert(keep, "f32")), v, "qe")
    mean = w.reduce("arith.addf", w.apply("arith.mulf", weights, logits), 0)
    source = w.function([*arguments, sinks], [out, mean])

    q, k, v, noise = normal("bf16", (70, 16), (150, 16), (150, 16), (70, 150))
    keep, sinks = 2.0 * (noise > 0), np.linspace(0, 9, 70, dtype="f4")
    run = tirx.run(source, [q, k, v, keep, sinks], outputs=2)
    logits = -0.5 * q @ k.T
    weights = np.exp(logits) / (np.exp(logits).sum(1) + np.exp(sinks))[:, None]
    assert_close(run.outputs[0], weights * keep @ v, "bf16")
    assert_close(run.outputs[1], (weights * logits).sum(1), "f32")
    assert len(run.kernels) == 1


def test_drawn_program(tirx, attention_seed):
    program = Attention.drawn(attention_seed)
    assert len(program.check(tirx, program.arguments(attention_seed))) <= 2, program
