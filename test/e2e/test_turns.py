"""On sm_90a two warpgroups may take tiles in turn, and a tile may be computed transposed."""

import numpy as np
import pytest
from contractions import Contraction
from harness import rounded

# Each block of rows sums as many terms as `lengths` says, and loses its rows' maxima.
RAGGED = """
!matrix = memref<?x?xbf16>
!sum = tensor<128x64xf32>
func.func @main(%a: !matrix, %b: !matrix, %lengths: memref<?xi32>) -> memref<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : !matrix
  %out = tile.result(%m, %c64) : memref<?x?xf32>
  scf.forall (%i) = (0) to (%m) step (128) {
    %block = arith.divui %i, %c128 : index
    %length = memref.load %lengths[%block] : memref<?xi32>
    %k = arith.index_cast %length : i32 to index
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] : !matrix -> tensor<128x64xbf16>
      %y = tile.load %b[%p, %c0] : !matrix -> tensor<64x64xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x64xbf16> -> !sum
      scf.yield %next : !sum
    }
    %peak = tile.reduce max %total axis 1 : !sum -> tensor<128xf32>
    %peaks = tile.broadcast %peak dims [0] : tensor<128xf32> -> !sum
    %shifted = arith.subf %total, %peaks : !sum
    tile.store %shifted, %out[%i, %c0] : !sum, memref<?x?xf32>
  }
  return %out : memref<?x?xf32>
}"""


def whole_numbers(seed, *shape):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def compute_roles(tirx, source, schedule=""):
    aligned = tirx.emit(source, "specialized", schedule).read_text().split("_unaligned")[0]
    return aligned.count('async_barrier.role "compute')


@pytest.mark.parametrize("cluster", ["1x1", "2x1"])
@pytest.mark.parametrize(("m", "k"), [(100, 64), (384, 0), (384, 704), (640, 200), (900, 64)])
def test_any_number_of_tiles_and_steps(tirx, cluster, m, k):
    source, schedule = Contraction("mk,nk->mn").on_tensors(), f"tile=128x176x64,cluster={cluster}"
    if tirx.arch == "sm_100a":
        schedule += ",cta-group=1"
    assert compute_roles(tirx, source, schedule) == (2 if tirx.arch == "sm_90a" else 1)
    a, b = whole_numbers(0, m, k), whole_numbers(1, 200, k)
    run = tirx.run(source, [a, b], schedule=schedule, seed=m)
    np.testing.assert_array_equal(run.output, rounded(a @ b.T, "bf16"))


def test_tiles_of_different_lengths(tirx):
    assert compute_roles(tirx, RAGGED) == (2 if tirx.arch == "sm_90a" else 1)
    lengths = np.array([64, 0, 640, 0, 0, 128, 1280, 64, 192], np.int32)
    a, b = whole_numbers(0, 128 * len(lengths), 1280), whole_numbers(1, 1280, 64)
    sums = (a * (np.arange(1280) < lengths.repeat(128)[:, None])) @ b
    run = tirx.run(RAGGED, [a, b, lengths])
    np.testing.assert_array_equal(run.output, sums - sums.max(1, keepdims=True))


@pytest.mark.parametrize("result", [None, "f32"])
@pytest.mark.parametrize(
    "schedule", ["tile=16x128x64", "tile=176x128x64", "tile=48x128x64,split-k=2"]
)
def test_transposed_tiles_use_tensor_cores(tirx, schedule, result):
    source = Contraction(result=result).on_tensors()
    placed = tirx.emit(source, "placed", schedule).read_text()
    assert ("tile.mma wgmma" if tirx.arch == "sm_90a" else "tile.mma_into") in placed
    a, b = whole_numbers(0, 210, 200), whole_numbers(1, 200, 328)
    run = tirx.run(source, [a, b], schedule=schedule)
    np.testing.assert_array_equal(run.output, rounded(a @ b, result or "bf16"))


@pytest.mark.parametrize("tile", ["16x64x64", "48x128x32"])
def test_tiles_that_consumers_cannot_share_transposed(tirx, tile):
    a, b = whole_numbers(0, 100, 72), whole_numbers(1, 72, 136)
    run = tirx.run(Contraction().on_tensors(), [a, b], schedule=f"tile={tile},consumers=2")
    np.testing.assert_array_equal(run.output, rounded(a @ b, "bf16"))


def test_transposed_tiles_add_in_place(tirx):
    a, b, c = whole_numbers(0, 400, 136), whole_numbers(1, 136, 264), whole_numbers(2, 400, 264)
    run = tirx.run(Contraction().on_memrefs(), [a, b, c], schedule="tile=144x128x64")
    np.testing.assert_array_equal(run.output, rounded(a @ b + c, "bf16"))


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ("tile=128x256x64", "do not fit the registers"),
        ("tile=128x128x64,scheduler=grid", "one tile each"),
        ("tile=64x128x64,consumers=2", "share each tile"),
        ("tile=128x128x64,copy=sync", "loads by TMA"),
    ],
)
def test_refusals(tirx, schedule, reason):
    message = tirx.refusal(Contraction().on_tensors(), f"{schedule},alternate=1")
    assert "cannot alternate" in message
    assert (reason if tirx.arch == "sm_90a" else "tensor memory") in message
