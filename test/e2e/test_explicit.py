"""Kernels that state some of their own schedule, and leave the rest to the compiler."""

import itertools

import numpy as np
import pytest
from explicit_products import STORES, Product
from harness import PROGRAMS, assert_close, normal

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


def test_roles_of_different_sizes(tirx):
    x, weights = normal("f32", (120, 64), (64,))
    y, peaks = tirx.run(EXPLICIT / "three_stages.mlir", [x, weights], outputs=2).outputs
    assert_close(y, (x - x.max(1, keepdims=True)) * weights, "f32")
    assert_close(peaks, x.max(0), "f32")
