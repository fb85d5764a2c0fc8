"""Measures the host time of a launch from Python, and of a cache hit in a new process."""

import argparse
import functools
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BATCH = 200  # launches; few enough for the driver's queue
SIDE = 256

MATMUL_INTO = """
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!sum = tensor<128x128xf32>

func.func @matmul_into(%a: !matrix, %b: !matrix, %c: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] : !matrix -> tensor<128x64xbf16>
      %y = tile.load %b[%p, %j] : !matrix -> tensor<64x128xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next : !sum
    }
    %rounded = arith.truncf %total : !sum to tensor<128x128xbf16>
    tile.store %rounded, %c[%i, %j] : tensor<128x128xbf16>, !matrix
  }
  return
}
"""
MATMUL = Path(__file__).resolve().parents[2] / "examples/gemm/matmul.mlir"


def operands(count: int) -> list[Any]:
    import torch

    return [torch.randint(-1, 2, (SIDE, SIDE), device="cuda").bfloat16() for _ in range(count)]


def quartiles(values: list[float], unit: str) -> str:
    lower, median, upper = statistics.quantiles(values, n=4)
    return f"{median:7.2f} {unit}  ({lower:.2f} to {upper:.2f})"


def time_calls(call: Callable[..., object], arguments: list[Any], rounds: int) -> list[float]:
    import torch

    times = []
    for _ in range(rounds + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for each in arguments:
            call(*each)
        times.append((time.perf_counter() - start) / len(arguments) * 1e6)
    return times[1:]


def measure_launches(rounds: int) -> None:
    import torch

    import tirx

    into, returning = tirx.compile(MATMUL_INTO), tirx.compile(MATMUL)
    if "cp.async.bulk.tensor" not in into.emit("ptx"):
        sys.exit("the matmul uses no tensor maps")
    triples = [operands(3) for _ in range(BATCH)]
    a, b, c = triples[0]
    into(a, b, c)
    if not torch.equal(c, a @ b) or not torch.equal(returning(a, b), c):
        sys.exit("the matmul is wrong")
    pairs = [triple[:2] for triple in triples]
    print(f"Host time of a call on {torch.cuda.get_device_name()}: median (quartiles)")
    cases: dict[str, tuple[Callable[..., object], list[Any]]] = {
        "tirx matmul with 3 tensor maps, the same tensors": (into, [triples[0]] * BATCH),
        "tirx matmul with 3 tensor maps, other tensors each time": (into, triples),
        "tirx matmul that allocates its result": (returning, pairs),
        "tirx matmul as a torch.library op": (tirx.torch_op("bench::into", into), triples),
        "torch.mm": (torch.mm, pairs),
        "Tensor.zero_": (torch.Tensor.zero_, [[c]] * BATCH),
    }
    for name, (call, arguments) in cases.items():
        print(f"  {name:56}{quartiles(time_calls(call, arguments, rounds), 'us')}", flush=True)


def first_call(has_gpu: bool) -> None:
    """Prints the milliseconds from the imports to the first call's return, or to its program."""
    import tirx

    arguments = operands(3) if has_gpu else []
    if has_gpu:
        sys.modules["torch"].cuda.synchronize()
    start = time.perf_counter()
    program = tirx.compile(MATMUL_INTO)
    if has_gpu:
        program(*arguments)
    print((time.perf_counter() - start) * 1e3)


def measure_cache(processes: int, has_gpu: bool) -> None:
    command = [sys.executable, *sys.argv, f"--first-call={'gpu' if has_gpu else 'cpu'}"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TIRX_CACHE_DIR": folder, "TIRX_CACHE": "1"}
        run = functools.partial(subprocess.check_output, command, env=environment)
        miss, *hits = (float(run()) for _ in range(1 + processes))
    what = "compile, load and launch" if has_gpu else "compile (no GPU, so nothing is loaded)"
    print(f"In a new process, after imports: {what}")
    print(f"  cache miss {miss:7.2f} ms")
    print(f"  cache hit  {statistics.median(hits):7.2f} ms  (at most {max(hits):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--rounds", type=int, default=50, help=f"of {BATCH} launches")
    parser.add_argument("--processes", type=int, default=5, help="that hit the cache")
    parser.add_argument("--first-call", choices=["cpu", "gpu"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 2 or options.processes < 1:
        parser.error("it takes at least 2 rounds and 1 process")
    sys.path.insert(0, str(options.build / "python"))
    if options.first_call:
        return first_call(options.first_call == "gpu")
    try:
        has_gpu = importlib.import_module("torch").cuda.is_available()
    except ImportError:
        has_gpu = False
    if has_gpu:
        measure_launches(options.rounds)
    else:
        print("Launches are not timed: that needs a GPU and PyTorch.")
    measure_cache(options.processes, has_gpu)


if __name__ == "__main__":
    main()
