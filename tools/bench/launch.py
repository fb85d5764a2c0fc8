"""Measures the host time of a launch from Python, and of a cache hit in a new process."""

import argparse
import importlib.util
import itertools
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MATMUL, KERNEL = EXAMPLES / "gemm/matmul.mlir", EXAMPLES / "python/fused_matmul.py"
SOURCES = ("MLIR", "@tirx.kernel")


def operands(count: int) -> list[Any]:
    import torch

    return [torch.randint(-1, 2, (SIDE, SIDE), device="cuda").bfloat16() for _ in range(count)]


def quartiles(values: list[float], unit: str) -> str:
    lower, median, upper = statistics.quantiles(values, n=4)
    return f"{median:7.2f} {unit}  ({lower:.2f} to {upper:.2f})"


def time_calls(call: Callable[..., object], arguments: list[Any], rounds: int) -> list[float]:
    import torch

    times, endless = [], itertools.cycle(arguments)
    for _ in range(rounds + 1):
        batch = list(itertools.islice(endless, BATCH))
        torch.cuda.synchronize()
        start = time.perf_counter()
        for each in batch:
            call(*each)
        times.append((time.perf_counter() - start) / BATCH * 1e6)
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
    rows = a.repeat(2 + (rounds + 1) * BATCH // SIDE, 1)
    unseen = [(rows[first : first + SIDE], b, c) for first in range((rounds + 1) * BATCH)]
    pairs = [triple[:2] for triple in triples]
    print(f"Host time of a call on {torch.cuda.get_device_name()}: median (quartiles)")
    cases: dict[str, tuple[Callable[..., object], list[Any]]] = {
        "tirx matmul with 3 tensor maps, the same tensors": (into, triples[:1]),
        f"tirx matmul with 3 tensor maps, {BATCH} sets in turn": (into, triples),
        "tirx matmul with 3 tensor maps, never the same addresses": (into, unseen),
        "tirx matmul that allocates its result": (returning, pairs),
        "tirx matmul as a torch.library op": (tirx.torch_op("bench::into", into), triples),
        "torch.mm": (torch.mm, pairs),
        "Tensor.zero_": (torch.Tensor.zero_, [[c]]),
    }
    for name, (call, arguments) in cases.items():
        print(f"  {name:58}{quartiles(time_calls(call, arguments, rounds), 'us')}", flush=True)


def first_call(kind: str, has_gpu: bool) -> None:
    """Prints the milliseconds from the imports to the first call's return, or to its program."""
    import tirx

    importlib.import_module("pkgutil")  # which runpy would
    if has_gpu:
        a, b, c = operands(3)
        sys.modules["torch"].cuda.synchronize()
    else:
        a = b = c = importlib.import_module("numpy").ones((SIDE, SIDE), "f2")
    start = time.perf_counter()
    if kind == "MLIR":
        function, arguments = tirx.compile(MATMUL_INTO), (a, b, c)
    else:
        function, arguments = runpy.run_path(str(KERNEL))["matmul"], (a, b, c[0])
    (function if has_gpu else function.specialize)(*arguments)
    print((time.perf_counter() - start) * 1e3)


def measure_cache(processes: int, has_gpu: bool) -> None:
    what = "compile, load and launch" if has_gpu else "compile (no GPU, so nothing is loaded)"
    print(f"A matmul in a new process, after imports: {what}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TIRX_CACHE_DIR": folder, "TIRX_CACHE": "1"}

        def run(kind: str) -> float:
            command = [sys.executable, *sys.argv, "--first-call", kind, str(int(has_gpu))]
            return float(subprocess.check_output(command, env=environment))

        with ThreadPoolExecutor() as pool:
            misses = list(pool.map(run, SOURCES))
        for kind, miss in zip(SOURCES, misses, strict=True):
            hits = [run(kind) for _ in range(processes)]
            hit = f"{statistics.median(hits):6.2f} ms (at most {max(hits):.2f})"
            print(f"  {kind:14} cache hit {hit}, miss {miss:.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--rounds", type=int, default=50, help=f"of {BATCH} launches")
    parser.add_argument("--processes", type=int, default=5, help="that hit the cache")
    parser.add_argument("--first-call", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 2 or options.processes < 1:
        parser.error("it takes at least 2 rounds and 1 process")
    sys.path.insert(0, str(options.build / "python"))
    if options.first_call:
        return first_call(options.first_call[0], options.first_call[1] == "1")
    try:
        has_gpu = importlib.import_module("torch").cuda.is_available()
    except ImportError:
        has_gpu = False
    if not has_gpu and not importlib.util.find_spec("numpy"):
        sys.exit(f"bench: the benchmark needs NumPy, which {sys.executable} lacks")
    if has_gpu:
        measure_launches(options.rounds)
    else:
        print("Launches are not timed: that needs a GPU and PyTorch.")
    measure_cache(options.processes, has_gpu)


if __name__ == "__main__":
    main()
