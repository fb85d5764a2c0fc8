"""Times the matmul and the attention of examples/python against their twins in MLIR."""

import argparse
import functools
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contest import at_least_two, require_torch

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 1.5e-2

LINALG_MATMUL = """
!matrix = tensor<?x?xbf16>
!sums = tensor<?x?xf32>
#each = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

func.func @matmul(%a: !matrix, %b: !matrix, %bias: tensor<?xbf16>) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %b, %c1 : !matrix
  %empty = tensor.empty(%m, %n) : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !sums) -> !sums
  %out = tensor.empty(%m, %n) : !matrix
  %c = linalg.generic {indexing_maps = [#each, #column, #each],
                       iterator_types = ["parallel", "parallel"]}
      ins(%sums, %bias : !sums, tensor<?xbf16>) outs(%out : !matrix) {
  ^bb0(%sum: f32, %narrow: bf16, %unused: bf16):
    %wide = arith.extf %narrow : bf16 to f32
    %biased = arith.addf %sum, %wide : f32
    %active = arith.maximumf %biased, %zero : f32
    %rounded = arith.truncf %active : f32 to bf16
    linalg.yield %rounded : bf16
  } -> !matrix
  return %c : !matrix
}
"""


@dataclass
class Case:
    name: str
    shapes: list[tuple[int, ...]]
    python: Callable[..., Any]
    mlir: Callable[..., Any]
    reference: Callable[..., Any]


def list_cases() -> list[Case]:
    import torch

    import tirx

    matmul = importlib.import_module("fused_matmul").matmul
    attention = importlib.import_module("causal_attention").attention
    linalg = tirx.compile(LINALG_MATMUL)
    tiles = tirx.compile(ROOT / "examples" / "attention" / "softmax_attention.mlir")
    causal = functools.partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True)
    cases = [
        Case(
            f"matmul {m}x{n}x{k}",
            [(m, k), (k, n), (n,)],
            matmul,
            linalg,
            lambda a, b, bias: torch.addmm(bias, a, b).relu(),
        )
        for m, n, k in [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096)]
    ]
    cases += [
        Case(
            f"attention {heads}x{length}",
            [(heads, length, 128)] * 3,
            attention,
            tiles,
            lambda q, k, v: causal(q[None], k[None], v[None])[0],
        )
        for heads, length in [(128, 2048), (64, 4096), (16, 16384)]
    ]
    return cases


def compare(case: Case, rounds: int) -> bool:
    """Prints a row, and says whether both results are right."""
    import torch
    from measure import time_interleaved

    torch.manual_seed(0)
    operands = [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in case.shapes]
    expected = case.reference(*operands).float()
    launches = {
        "python": functools.partial(case.python, *operands),
        "mlir": functools.partial(case.mlir, *operands),
    }
    errors = [float((run() - expected).norm() / expected.norm()) for run in launches.values()]
    if not all(error <= TOLERANCE for error in errors):
        print(f"{case.name:<26} FAILED: the relative errors are {errors}")
        return False
    times = time_interleaved(launches, rounds)
    python, mlir = times["python"].median, times["mlir"].median
    print(f"{case.name:<26} {python:9.1f} {mlir:9.1f} {python / mlir:7.3f} {max(errors):8.1e}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="holds python/tirx")
    parser.add_argument(
        "--rounds", type=at_least_two, default=50, help="timed launches of each contender"
    )
    arguments = parser.parse_args()
    require_torch()
    sys.path += [str(ROOT / "examples" / "python")]
    sys.path.insert(0, str(arguments.build.resolve() / "python"))
    import torch

    if not torch.cuda.is_available():
        parser.error("this benchmark needs a GPU")
    print(f"{torch.cuda.get_device_name()}, bf16, medians of {arguments.rounds}, L2 flushed")
    print(f"{'kernel':<26} Python us   MLIR us   ratio    error")
    verdicts = [compare(case, arguments.rounds) for case in list_cases()]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
