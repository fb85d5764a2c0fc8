"""Contractions of every type, orientation and size."""

import numpy as np
import pytest
from contractions import MATMUL, Contraction
from harness import assert_close, normal

ORIENTATIONS = ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->mn"]


def check(tirx, contraction, seed=0, **options):
    sizes = {name: options.pop(name) for name in list(options) if len(name) == 1}
    a, b = contraction.operands(seed, **sizes)
    run = tirx.run(contraction.on_tensors(), [a, b], seed=seed, **options)
    assert_close(run.output, contraction.reference(a, b), contraction.element)
    return run


@pytest.mark.parametrize("equation", ORIENTATIONS)
@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_dynamic_sizes(tirx, element, equation):
    contraction = Contraction(equation, element)
    check(tirx, contraction, 1, m=136, n=264, k=72)
    check(tirx, contraction, 2, m=131, n=67, k=65)
    check(tirx, contraction, 3, m=1, n=1, k=1)


@pytest.mark.parametrize(
    ("equation", "element", "m", "n", "k"),
    [
        ("mk,kn->mn", "bf16", 1, 1, 1),
        ("km,nk->mn", "f32", 1, 1, 1),
        ("mk,nk->mn", "f16", 1, 200, 136),
        ("km,kn->mn", "bf16", 200, 1, 136),
        ("mk,kn->mn", "f16", 72, 40, 1),
        ("km,nk->mn", "bf16", 256, 128, 192),
        ("km,kn->mn", "f16", 7, 9, 24),
        ("mk,nk->mn", "f32", 150, 90, 33),
        ("mk,kn->nm", "bf16", 136, 72, 128),
        ("mk,kn->mn", "f64", 40, 50, 30),
        ("mk,kn->mn", "bf16", 0, 16, 16),
        ("mk,kn->mn", "bf16", 16, 16, 0),
    ],
)
def test_static_sizes(tirx, equation, element, m, n, k):
    check(tirx, Contraction(equation, element, {"m": m, "n": n, "k": k}))


@pytest.mark.parametrize(
    "equation", ["bmk,bkn->bmn", "mbk,kbn->mbn", "mkb,nkb->mnb", "bmk,nk->bmn", "mbk,bkn->mn"]
)
def test_further_dimensions(tirx, equation):
    check(tirx, Contraction(equation, "f16"), b=3, m=72, n=40, k=80)


@pytest.mark.parametrize("equation", ["mk,k->m", "k,kn->n", "k,k->", "mk,mk->m"])
def test_products_with_vectors(tirx, equation):
    check(tirx, Contraction(equation, "bf16"), m=70, n=90, k=700)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 8, 8), (8, 0, 8), (8, 8, 0), (0, 0, 0)])
def test_empty_sizes(tirx, m, n, k):
    check(tirx, MATMUL, m=m, n=n, k=k)


@pytest.mark.parametrize(("element", "result"), [("bf16", None), ("bf16", "f32"), ("f32", None)])
def test_memrefs_accumulate(tirx, element, result):
    contraction = Contraction("mk,nk->mn", element, result=result)
    a, b, c = normal(element, (150, 72), (136, 72), (150, 136))
    assert_close(tirx.run(contraction.on_memrefs(), [a, b, c]).output, c + a @ b.T, element)


def test_an_addend_that_is_overwritten_before_the_sum_is_stored(tirx):
    """The load cannot wait for its chunks' turn, and is too large for shared memory as a whole."""
    source = """
    !in = memref<256x64xbf16>
    !out = memref<256x256xf32>
    !sums = tensor<256x256xf32>
    func.func @main(%a: !in, %b: memref<64x256xbf16>, %c: !out) -> !out {
      %i = arith.constant 0 : index
      %zero = arith.constant dense<0.0> : !sums
      %out = tile.result() : !out
      %x = tile.load %a[%i, %i] : !in -> tensor<256x64xbf16>
      %y = tile.load %b[%i, %i] : memref<64x256xbf16> -> tensor<64x256xbf16>
      %xy = tile.mma %x, %y, %zero : tensor<256x64xbf16>, tensor<64x256xbf16> -> !sums
      %old = tile.load %c[%i, %i] : !out -> !sums
      tile.store %zero, %c[%i, %i] : !sums, !out
      %sum = arith.addf %xy, %old : !sums
      tile.store %sum, %out[%i, %i] : !sums, !out
      return %out : !out
    }"""
    if tirx.arch == "sm_90a":
        pytest.skip("only tensor memory holds sums of this size")
    a, b, c = normal("bf16", (256, 64), (64, 256), (256, 256))
    total, cleared = tirx.run(source, [a, b, c], outputs=2).outputs
    assert_close(total, c + a @ b, "f32")
    assert not cleared.any()


def test_narrow_results_are_rounded_once(tirx):
    # In bf16, adding 1 to 256 changes nothing.
    ones = np.ones((8, 1024))
    np.testing.assert_array_equal(tirx.run(MATMUL.on_tensors(), [ones, ones.T]).output, 1024)


def test_integers_are_exact(tirx):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 70, 70), np.int8)
    source = Contraction(element="i8", result="i32").on_tensors()
    np.testing.assert_array_equal(tirx.run(source, [a, b]).output, a.astype(np.int32) @ b)


def test_sizes_that_disagree_are_refused(tirx, tmp_path):
    done = tirx.try_run(tmp_path, MATMUL.on_tensors(), normal("bf16", (8, 16), (24, 8)))
    assert done.returncode == 1
    assert "dimension 0 of argument 1 must equal dimension 1 of argument 0" in done.stderr


@pytest.mark.parametrize(
    ("k", "views", "by_tma"),
    [
        (512, {}, True),
        (511, {}, False),
        (512, {"arg0": "offset=1", "arg1": "offset=1"}, False),
        (512, {"arg0": "pitch=520,offset=8"}, True),
        (512, {"arg0": "transposed", "arg1": "transposed"}, False),
    ],
    ids=["aligned", "odd_depth", "offset_pointer", "aligned_view", "column_major"],
)
def test_one_binary_picks_its_copies(tirx, k, views, by_tma):
    # Both operands have K innermost, so that K = 511 leaves neither aligned.
    contraction = Contraction("mk,nk->mn")
    run = check(tirx, contraction, m=136, n=72, k=k, views=views)
    assert tirx.loads_by_tma(contraction.on_tensors(), run) == by_tma


@pytest.mark.parametrize(("parts", "k"), [(3, 700), (2, 0), (40, 130)])
def test_split_depth(tirx, parts, k):
    contraction = Contraction("bmk,bnk->bnm", "f16")
    run = check(tirx, contraction, b=2, m=70, n=45, k=k, schedule=f"split-k={parts}")
    assert len(run.kernels) == 2


def test_split_sums_repeat_bit_for_bit(tirx):
    contraction = Contraction(sizes={"m": 24, "n": 24, "k": 4096}, result="f32")
    source, operands = contraction.on_tensors(), contraction.operands()
    first, second = (tirx.run(source, operands, seed=seed, sms=seed) for seed in (2, 7))
    assert len(first.kernels) == 2
    np.testing.assert_array_equal(first.output, second.output)


@pytest.mark.parametrize(
    "schedule",
    [
        "tile=128x128x64,stages=2",
        "tile=128x16x16",
        "tile=128x48x32,stages=5",
        "tile=128x192x128",
        "tile=128x64x64,consumers=2",
        "copy=sync",
        "warp-specialize=0",
        "warp-specialize=0,stages=1,copy=sync",
        "scheduler=grid",
        "scheduler=persistent",
    ],
)
def test_schedules_change_only_speed(tirx, schedule):
    check(tirx, Contraction(sizes={"m": 392, "n": 264, "k": 328}), schedule=schedule)


@pytest.mark.parametrize(("equation", "copies"), [("mk,kn->mn", 2), ("km,nk->mn", 1)])
def test_large_operands_with_odd_rows_are_copied_for_tma(tirx, equation, copies):
    contraction = Contraction(equation, sizes={"m": 520, "n": 515, "k": 1027})
    a, b = contraction.operands()
    run = tirx.run(contraction.on_tensors(), [a, b])
    assert_close(run.output, contraction.reference(a, b), "bf16")
    placed = tirx.emit(contraction.on_tensors(), "placed", "split-k=1").read_text()
    assert placed.count("tile.copy_in tma") == 2
    assert placed.count("memref.alloc") == copies
