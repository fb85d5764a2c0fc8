"""The tile programs in examples/tile, none of which is a plain product."""

import re

import numpy as np
import pytest
from harness import EXAMPLES, assert_close, normal
from references import TILE_EXAMPLES


def check(tirx, name, arguments, **options):
    run = tirx.run(EXAMPLES / f"{name}.mlir", arguments, **options)
    assert_close(run.output, TILE_EXAMPLES[name](*arguments), "bf16")


@pytest.mark.parametrize(
    ("seed", "m", "n", "k"), [(1, 384, 256, 320), (2, 130, 136, 72), (3, 77, 45, 131)]
)
def test_gated_products(tirx, seed, m, n, k):
    check(tirx, "gated_products", normal("bf16", (m, k), (k, n), (k, n), seed=seed), seed=seed)


@pytest.mark.parametrize(
    ("seed", "m", "n", "k"), [(1, 384, 256, 320), (2, 130, 136, 72), (3, 77, 45, 131)]
)
def test_gathered_rows(tirx, seed, m, n, k):
    a, b = normal("bf16", (200, k), (k, n), seed=seed)
    rows = np.random.default_rng(seed).integers(-5, 205, m, np.int32)
    check(tirx, "gathered_rows", [a, rows, b], seed=seed)


@pytest.mark.parametrize(
    ("seed", "m", "width"), [(1, 640, 320), (2, 130, 72), (3, 77, 131), (4, 300, 0)]
)
def test_chained_products(tirx, seed, m, width):
    arguments = normal("bf16", (m, 128), (128, width), (width, 128), seed=seed)
    check(tirx, "chained_products", arguments, seed=seed)


@pytest.mark.parametrize(
    ("seed", "heads", "queries", "keys"),
    [(1, 3, 256, 384), (2, 2, 130, 700), (3, 1, 1, 1), (4, 3, 130, 0)],
)
def test_online_softmax(tirx, seed, heads, queries, keys):
    shapes = [(heads, length, 64) for length in (queries, keys, keys)]
    check(tirx, "online_softmax", normal("bf16", *shapes, seed=seed), seed=seed)


def test_online_softmax_rescales_when_the_peak_keeps_rising(tirx):
    q, k, v = normal("bf16", (1, 128, 64), (1, 512, 64), (1, 512, 64))
    k *= np.repeat([1, 2, 4, 8], 128)[:, None]
    check(tirx, "online_softmax", [q, k, v], views={"arg1": "offset=1"})


def roles_of(text):
    return re.findall(r"^( *)async_barrier\.role (.*?)^\1\}", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", TILE_EXAMPLES)
def test_comes_out_pipelined_and_specialized(tirx, name):
    text = tirx.emit(EXAMPLES / f"{name}.mlir", "specialized").read_text()
    depths = re.findall(r"async_barrier\.channel .*depth (\d+)", text)
    assert max(map(int, depths), default=0) >= 2
    roles = [body for _, body in roles_of(text)]
    assert any("tile.copy_in tma" in role and "tile.mma" not in role for role in roles)
    assert any("tile.mma" in role and "tile.copy_in" not in role for role in roles)


def test_softmax_and_its_products_are_different_roles_on_blackwell(tirx):
    if tirx.arch != "sm_100a":
        pytest.skip("wgmma accumulates in the registers of the warps that do the vector work")
    text = tirx.emit(EXAMPLES / "online_softmax.mlir", "specialized").read_text()
    roles = [body for _, body in roles_of(text)]
    assert any("tile.mma" in role for role in roles)
    assert any("math.exp" in role for role in roles)
    assert not any("tile.mma" in role and "math.exp" in role for role in roles)
