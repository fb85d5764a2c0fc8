"""Matrix products in Triton, fed by TMA: a CTA for each tile, persistent, or split along K."""

import functools
from dataclasses import dataclass
from typing import Literal

import torch
import triton
import triton.language as tl
from problem import Forms
from programs import Matmul
from triton.tools.tensor_descriptor import TensorDescriptor

SIZES = ["m", "n", "k"]  # One compilation serves all shapes.
SUM_BLOCK = 256


@triton.jit
def origin(
    tile: tl.tensor, m: tl.tensor, n: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Tiles go down bands of 8, so that a wave's operands fit L2."""
    per_band = 8 * tl.cdiv(n, COLUMNS)
    top, within = tile // per_band * 8, tile % per_band
    height = tl.minimum(tl.cdiv(m, ROWS) - top, 8)
    return (top + within % height) * ROWS, within // height * COLUMNS


@triton.jit
def add_step(
    total: tl.tensor,
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    i: tl.tensor,
    j: tl.tensor,
    p: tl.tensor,
    B_IS_NXK: tl.constexpr,
) -> tl.tensor:
    if B_IS_NXK:
        return tl.dot(a.load([i, p]), b.load([j, p]).T, total)
    else:
        return tl.dot(a.load([i, p]), b.load([p, j]), total)


@triton.jit(do_not_specialize=SIZES)
def tiled(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    B_IS_NXK: tl.constexpr,
) -> None:
    """The grid's second axis splits K, and `c` has a matrix for each part."""
    i, j = origin(tl.program_id(0), m, n, ROWS, COLUMNS)
    part, steps = tl.program_id(1), tl.cdiv(k, DEPTH)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(steps * part // tl.num_programs(1), steps * (part + 1) // tl.num_programs(1)):
        total = add_step(total, a, b, i, j, step * DEPTH, B_IS_NXK)
    c.store([part, i, j], total.to(c.dtype).reshape(1, ROWS, COLUMNS))


@triton.jit(do_not_specialize=SIZES)
def persistent(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    B_IS_NXK: tl.constexpr,
) -> None:
    """If the block of `c` is half a tile, its smaller buffer leaves room for another stage."""
    tiles, ctas = tl.cdiv(m, ROWS) * tl.cdiv(n, COLUMNS), tl.num_programs(0)
    stored = tl.program_id(0)  # The pipeliner loads ahead only if the stores count on their own.
    for tile in tl.range(tl.program_id(0), tiles, ctas, flatten=True):
        i, j = origin(tile, m, n, ROWS, COLUMNS)
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for step in range(tl.cdiv(k, DEPTH)):
            total = add_step(total, a, b, i, j, step * DEPTH, B_IS_NXK)
        row, column = origin(stored, m, n, ROWS, COLUMNS)
        stored += ctas
        if c.block_shape[1] == COLUMNS:
            c.store([row, column], total.to(c.dtype))
        else:
            left, right = total.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
            c.store([row, column], left.to(c.dtype))
            c.store([row, column + COLUMNS // 2], right.to(c.dtype))


@triton.jit
def add_parts(
    parts: tl.tensor, c: tl.tensor, size: tl.tensor, PARTS: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(parts + tl.arange(0, PARTS)[:, None] * size + at, at[None, :] < size)
    tl.store(c + at, tl.sum(values, 0), at < size)


@dataclass(frozen=True)
class Config:
    kind: Literal["tiled", "split", "persistent", "persistent, stored in halves"]
    tile: tuple[int, int, int]
    stages: int
    warps: int

    def __str__(self) -> str:
        tile = "x".join(map(str, self.tile))
        return f"{self.kind}, {tile}, {self.stages} stages, {self.warps} warps"

    def tiles(self, matmul: Matmul) -> int:
        return -(-matmul.m // self.tile[0]) * -(-matmul.n // self.tile[1])

    def parts(self, matmul: Matmul) -> int:
        """The greatest power of two that keeps the CTAs to one wave."""
        most = min(count_sms() // self.tiles(matmul), matmul.k // self.tile[2])
        return 1 << max(most.bit_length() - 1, 0) if self.kind == "split" else 1


CONFIGS = [
    Config("tiled", (128, 256, 64), 3, 8),
    Config("tiled", (128, 256, 64), 4, 8),
    Config("tiled", (256, 128, 64), 4, 8),
    Config("tiled", (128, 128, 64), 3, 4),
    Config("tiled", (128, 128, 64), 5, 8),
    Config("tiled", (128, 128, 64), 2, 4),
    Config("tiled", (128, 64, 128), 4, 4),
    Config("tiled", (64, 128, 64), 2, 4),
    Config("tiled", (64, 128, 64), 6, 4),
    Config("tiled", (64, 128, 128), 4, 4),
    Config("tiled", (64, 64, 128), 3, 4),
    Config("tiled", (16, 128, 128), 5, 4),
    Config("tiled", (16, 64, 128), 5, 4),
    Config("persistent", (128, 256, 64), 3, 8),
    Config("persistent", (256, 128, 64), 3, 8),
    Config("persistent", (128, 128, 64), 5, 4),
    Config("persistent", (128, 128, 64), 5, 8),
    Config("persistent, stored in halves", (128, 256, 64), 3, 8),
    Config("persistent, stored in halves", (128, 256, 64), 4, 8),
    Config("persistent, stored in halves", (256, 128, 64), 4, 8),
    Config("split", (128, 128, 64), 5, 8),
    Config("split", (64, 128, 64), 6, 4),
    Config("split", (64, 64, 128), 5, 4),
]


@functools.cache
def count_sms() -> int:
    return int(torch.cuda.get_device_properties().multi_processor_count)


def multiply(matmul: Matmul, config: Config, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    m, n, k, (rows, columns, depth) = matmul.m, matmul.n, matmul.k, config.tile
    describe = TensorDescriptor.from_tensor
    c, parts = a.new_empty((m, n)), config.parts(matmul)
    if config.kind.startswith("persistent"):
        kernel, grid = persistent, (min(config.tiles(matmul), count_sms()), 1)
        result = describe(c, [rows, columns if config.kind == "persistent" else columns // 2])
    else:
        kernel, grid = tiled, (config.tiles(matmul), parts)
        partial = a.new_empty((parts, m, n), dtype=torch.float32) if parts > 1 else c[None]
        result = describe(partial, [1, rows, columns])
    b_block = [columns, depth] if matmul.transposed_b else [depth, columns]
    operands = describe(a, [rows, depth]), describe(b, b_block), result
    options = {"num_stages": config.stages, "num_warps": config.warps}
    kernel[grid](*operands, m, n, k, *config.tile, matmul.transposed_b, **options)
    if parts > 1:
        add_parts[(triton.cdiv(m * n, SUM_BLOCK),)](partial, c, m * n, parts, SUM_BLOCK)
    return c


def forms(matmul: Matmul) -> Forms:
    """Without the configs that cannot win: splits of nothing, and thin tiles on many rows."""
    return {
        str(config): functools.partial(multiply, matmul, config)
        for config in CONFIGS
        if (config.kind != "split" or config.parts(matmul) > 1)
        and (config.tile[0] >= 64 or matmul.m <= 64)
    }
