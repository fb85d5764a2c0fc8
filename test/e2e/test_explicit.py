"""Kernels that state some of their own schedule, and leave the rest to the compiler."""

import itertools

import numpy as np
import pytest
from explicit_products import STORES, Product
from harness import PROGRAMS, ROOT, assert_close, normal

EXPLICIT = PROGRAMS / "explicit"
MIXES = list(
    itertools.product(
        ["channel", "mbarriers", "nothing"], ["tma", "cp_async", "threads"], [True, False]
    )
)
PRODUCTS = [
    Product(*mix, store=list(STORES)[(number + number // 4) % len(STORES)])
    for number, mix in enumerate(MIXES)
] + [
    Product("channel", "tma", True, "awaited", into=True),
    Product("channel", "threads", False, "store", into=True),
    Product("mbarriers", "tma", True, "tma", into=True),
    Product("mbarriers", "cp_async", True, "store", into=True),
    Product("mbarriers", "threads", False, "awaited", into=True),
    Product("nothing", "cp_async", True, "tma", into=True),
    Product("nothing", "tma", False, "plain", into=True),
]


@pytest.mark.parametrize("product", PRODUCTS, ids=str)
def test_product(tirx, product):
    if product.into and tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")
    a, b = normal("bf16", (130, 264), (264, 72))
    run = tirx.run(product.text(), [a, b], seed=len(str(product)))
    assert_close(run.output, a @ b, "bf16")


def test_stated_cp_async_refuses_a_misaligned_argument(tirx, tmp_path):
    source = Product("channel", "cp_async", True, "store").text()
    done = tirx.try_run(tmp_path, source, normal("bf16", (16, 65), (65, 64)))
    assert done.returncode == 1
    assert "cp.async needs the rows of arg0 to be aligned to 16 bytes" in done.stderr


@pytest.mark.parametrize("count", [0, 5, 1000])
def test_atomics_by_threads(tirx, count):
    values = np.random.default_rng(count).integers(0, 1 << 20, count, np.int32)
    counts, total = tirx.run(EXPLICIT / "histogram.mlir", [values], outputs=2).outputs
    assert counts.tolist() == np.bincount(values % 16, minlength=16).tolist()
    assert total.tolist() == [count]


@pytest.mark.parametrize("depth", [200, 77])
def test_threads_feed_a_product(tirx, depth):
    a, b = normal("bf16", (128, depth), (depth, 64))
    run = tirx.run(EXPLICIT / "threads_feed_product.mlir", [a, b, 0.5])
    product = a[::-1] @ b
    assert_close(run.output, np.where(product < 0, -1, product / 2), "f32")


@pytest.mark.parametrize(("element", "warps"), [("bf16", 4), ("f16", 8)])
def test_operand_in_tensor_memory(tirx, element, warps):
    if tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")
    source = rewritten(
        EXPLICIT / "operand_in_tensor_memory.mlir", ("bf16", element), ("warps 4", f"warps {warps}")
    )
    a, b, c = normal(element, (256, 64), (64, 64), (64, 64))
    y, rounded = tirx.run(source, [a, b, c], outputs=2).outputs
    assert_close(rounded, a @ b, element)
    assert_close(y, rounded.astype(np.float64) @ c, "f32")


def test_roles_of_different_sizes(tirx):
    x, weights = normal("f32", (120, 64), (64,))
    y, peaks = tirx.run(EXPLICIT / "three_stages.mlir", [x, weights], outputs=2).outputs
    assert_close(y, (x - x.max(1, keepdims=True)) * weights, "f32")
    assert_close(peaks, x.max(0), "f32")


def rewritten(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


TWO_ROLES = ROOT / "examples" / "gemm" / "two_roles.mlir"
MMA = "%next = tile.mma %x, %y, %partial : !a_tile, !b_tile -> !sum"
RELEASE = "async_barrier.release %operands[%slot] by threads"
VARIANTS = {
    "multicast": [
        ("grid %tiles", "grid %tiles cluster [1, 2]"),
        ("%n, %c128", "%n, %c256"),
        (
            "%column = arith.muli %j, %c128 : index",
            "%rank = tile.cluster_rank axis 1\n%half = arith.muli %rank, %c128 : index\n"
            "%pair = arith.muli %j, %c256 : index\n%column = arith.addi %pair, %half : index",
        ),
        ("tile.copy_in %a[%row, %p] to %x", "tile.copy_in tma %a[%row, %p] to %x multicast [1]"),
    ],
    "budget": [('"load" warps 1', '"load" warps 1 registers 56')],
    "offsets": [('tile.alloc "b"', 'tile.alloc "b" offset 2048')],
    "threads_read_a": [
        (
            MMA,
            "%held = tile.read %x : !a_tile -> tensor<256x64xbf16>\n"
            "%next = tile.mma %held, %y, %partial : tensor<256x64xbf16>, !b_tile -> !sum",
        ),
        ("4x256x64", "3x256x64"),
        ("4x64x128", "3x64x128"),
        ("depth 4", "depth 3"),
    ],
    "idle_consumer": [
        (
            'async_barrier.role "load"',
            'async_barrier.role "idle" warps 1 { scf.for %p = %c0 to %k step %c64 {\n'
            f'%slot = async_barrier.wait %operands\n{RELEASE} }} }}\nasync_barrier.role "load"',
        )
    ],
    "overwritten_copy": [
        ('"load" warps 1', '"load" warps 4'),
        ("by tma", "by threads"),
        (
            "tile.copy_in %b[",
            "%ones = arith.constant dense<1.0> : tensor<64x128xbf16>\n"
            "tile.write %ones, %y : tensor<64x128xbf16>, !b_tile\ntile.copy_in %b[",
        ),
    ],
    "wgmma_in_flight": [
        ("tile.mma %x", "tile.mma wgmma async %x"),
        (RELEASE, f"%done = async_barrier.wait_mma pending 0 [%next] : !sum\n{RELEASE}"),
        ("scf.yield %next", "scf.yield %done"),
    ],
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_two_roles_with_more_stated(tirx, variant):
    if variant == "wgmma_in_flight" and tirx.arch != "sm_90a":
        pytest.skip("only sm_90a has wgmma")
    a, b = normal("bf16", (260, 328), (328, 136))
    run = tirx.run(rewritten(TWO_ROLES, *VARIANTS[variant]), [a, b])
    assert_close(run.output, a @ b, "bf16")
