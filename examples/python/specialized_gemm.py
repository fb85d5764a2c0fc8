"""a @ b with the roles, buffers and channels written out, for each target.

Layouts, arrival counts, parities, fences and register budgets are left to the compiler.
"""

from collections.abc import Iterable

import numpy as np

import tirx
import tirx.language as tl

BM, BN, BK = 128, 256, 64
STAGES = 4


def own_tiles(c: tl.Array) -> Iterable[int]:
    """A persistent program takes every so-many-th tile."""
    return range(tl.program_id(), tile_count(c), tl.num_programs())


def tile_count(c: tl.Array) -> tl.Tile:
    count: tl.Tile = tl.cdiv(c.shape[0], BM) * tl.cdiv(c.shape[1], BN)
    return count


def corner(c: tl.Array, tile: int) -> tuple[int, int]:
    """Tiles go down the columns of the result."""
    j, i = divmod(tile, tl.cdiv(c.shape[0], BM))
    return i * BM, j * BN


def load_role(a: tl.Array, b: tl.Array, c: tl.Array) -> tuple[tl.Channel, tl.Buffer, tl.Buffer]:
    """Fills a ring of operands by TMA."""
    a_ring = tl.alloc((STAGES, BM, BK), a.dtype)
    b_ring = tl.alloc((STAGES, BK, BN), b.dtype)
    operands = tl.Channel(a_ring, b_ring)
    with tl.role("load", warps=1):
        for tile in own_tiles(c):
            row, column = corner(c, tile)
            for p in range(0, a.shape[1], BK):
                slot = operands.acquire()
                a_ring[slot].copy_from(a, (row, p), dispatch="tma")
                b_ring[slot].copy_from(b, (p, column), dispatch="tma")
                operands.commit(slot, by="tma")
    return operands, a_ring, b_ring


@tirx.kernel(arch="sm_90a")
def hopper_gemm(a: tl.Array, b: tl.Array) -> tl.Array:
    """Two warpgroups multiply by wgmma, with the sum in their registers."""
    assert a.shape[1] == b.shape[0]
    c = tl.empty((a.shape[0], b.shape[1]), a.dtype)
    with tl.launch(tile_count(c), persistent=True):
        operands, a_ring, b_ring = load_role(a, b, c)
        with tl.role("compute", warps=8):
            for tile in own_tiles(c):
                total = tl.zeros((BM, BN), tl.float32)
                for _ in range(0, a.shape[1], BK):
                    slot = operands.wait()
                    total += a_ring[slot] @ b_ring[slot]
                    operands.release(slot)
                tl.store(c, corner(c, tile), total)
    return c


@tirx.kernel(arch="sm_100a")
def blackwell_gemm(a: tl.Array, b: tl.Array) -> tl.Array:
    """One warp issues products into tensor memory, while a warpgroup stores the tile before."""
    assert a.shape[1] == b.shape[0] > 0
    c = tl.empty((a.shape[0], b.shape[1]), a.dtype)
    with tl.launch(tile_count(c), persistent=True):
        sums = tl.alloc((2, BM, BN), tl.float32, scope="tensor")
        results = tl.Channel(sums)
        staging = tl.alloc((BM, 64), c.dtype)
        operands, a_ring, b_ring = load_role(a, b, c)
        with tl.role("multiply", warps=1):
            for _ in own_tiles(c):
                free = results.acquire()
                for p in range(0, a.shape[1], BK):
                    slot = operands.wait()
                    sums[free].mma(a_ring[slot], b_ring[slot], accumulate=p > 0)
                    operands.release(slot, by="mma")
                results.commit(free, by="mma")
        with tl.role("store", warps=4):
            for tile in own_tiles(c):
                row, column = corner(c, tile)
                full = results.wait()
                for j in range(0, BN, 64):
                    part = sums[full, :, j : j + 64].read()
                    tl.wait_stores()  # The store before this one must have read the buffer.
                    staging.write(part)
                    staging.copy_to(c, (row, column + j), dispatch="tma")
                results.release(full)
            tl.wait_stores()
    return c


if __name__ == "__main__":
    ones = np.ones((8, 8), np.float16)
    print(hopper_gemm(ones, ones)[0], blackwell_gemm(ones, ones)[0])
