"""Measures compile time against that of ptxas alone, and how it and memory grow with a function's
ops. It fails if tirx adds too much to ptxas, or grows faster than linearly."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from programs import Matmul
from simulator import Cost, run_once

SIZES = (100, 1000, 10000)
GROWTH_LIMIT = 2.0  # Of the cost of each further op, from the first interval to the last.
PTXAS_LIMIT = 1.5  # Of the time to a cubin over that of ptxas alone.
ROUNDS = 15
# Those of lib/emit/assembler.c, so that ptxas alone works as it does under tirx.
TIRX_FLAGS = ("--generate-line-info", "--split-compile=8")


def _function(kind: str, lines: list[str], arguments: str = "") -> str:
    """Of `%v0`; it returns what the last line defines."""
    result = lines[-1].split()[0]
    head = f"func.func @main(%v0: {kind}{arguments}) -> {kind} {{"
    return "\n".join([head, *lines, f"return {result} : {kind}", "}"])


def chain(ops: int) -> str:
    """Elementwise ops, each of which uses the one before. No two kernels are the same."""
    kind, lines = "tensor<64x64xf32>", []
    for i in range(ops // 4):
        lines += [
            f"%c{i} = arith.constant dense<{i}.5> : {kind}",
            f"%m{i} = arith.mulf %v{i}, %c{i} : {kind}",
            f"%e{i} = math.exp %m{i} : {kind}",
            f"%v{i + 1} = arith.negf %e{i} : {kind}",
        ]
    return _function(kind, lines)


def braid(ops: int) -> str:
    """Elementwise ops, each of whose results has two users."""
    kind, names = "tensor<?x64xf32>", ("arith.addf", "arith.mulf", "arith.subf")
    return _function(
        kind, [f"%v{i + 1} = {names[i % 3]} %v{i}, %v{max(i - 2, 0)} : {kind}" for i in range(ops)]
    )


def fan(ops: int) -> str:
    """Row sums of slices of one argument, all of them live until they are added at the end."""
    kind, part, count = "tensor<64xf32>", "tensor<64x8xf32>", ops // 3
    whole = f"tensor<64x{count + 8}xf32>"
    lines = []
    for i in range(count):
        lines += [
            f"%p{i} = tensor.extract_slice %x[0, {i}] [64, 8] [1, 1] : {whole} to {part}",
            f"%s{i} = linalg.reduce {{ arith.addf }} ins(%p{i} : {part}) outs(%v0 : {kind}) "
            "dimensions = [1]",
        ]
    lines += [f"%v{i + 1} = arith.mulf %v{i}, %s{i} : {kind}" for i in range(count)]
    return _function(kind, lines, f", %x: {whole}")


def layers(ops: int) -> str:
    """Residual layers with a softmax, on a dynamic batch, each with weights as arguments."""
    kind, square, count = "tensor<?x64xbf16>", "tensor<64x64xbf16>", ops // 10
    lines = ["%c0 = arith.constant 0 : index", "%zero = arith.constant 0.0 : bf16"]
    for i in range(count):
        lines += [
            f"%n{i} = tensor.dim %v{i}, %c0 : {kind}",
            f"%e{i} = tensor.empty(%n{i}) : {kind}",
            f"%z{i} = linalg.fill ins(%zero : bf16) outs(%e{i} : {kind}) -> {kind}",
            f"%m{i} = linalg.matmul ins(%v{i}, %w{i} : {kind}, {square}) outs(%z{i} : {kind}) "
            f"-> {kind}",
            f"%b{i} = linalg.broadcast ins(%bias{i} : tensor<64xbf16>) outs(%e{i} : {kind}) "
            "dimensions = [0]",
            f"%a{i} = arith.addf %m{i}, %b{i} : {kind}",
            f"%t{i} = math.tanh %a{i} : {kind}",
            f"%s{i} = linalg.softmax dimension(1) ins(%t{i} : {kind}) outs(%e{i} : {kind}) "
            f"-> {kind}",
            f"%g{i} = arith.mulf %s{i}, %t{i} : {kind}",
            f"%v{i + 1} = arith.addf %g{i}, %v{i} : {kind}",
        ]
    weights = "".join(f", %w{i}: {square}, %bias{i}: tensor<64xbf16>" for i in range(count))
    return _function(kind, lines, weights)


PROGRAMS: dict[str, Callable[[int], str]] = {f.__name__: f for f in (chain, braid, fan, layers)}


def measure(build: Path, source: str, arch: str, stage: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "program.mlir"
        path.write_text(source)
        flags = [f"--arch={arch}", f"--emit={stage}", "-o", f"{folder}/out"]
        return run_once([str(build / "bin/tirx-opt"), str(path), *flags])


@dataclass(frozen=True)
class AgainstPtxas:
    """Medians, in seconds."""

    tirx: float
    ptxas: float

    @property
    def ratio(self) -> float:
        return self.tirx / self.ptxas


def against_ptxas(build: Path, source: str, arch: str) -> dict[str, AgainstPtxas]:
    """tirx-opt from `source` to a cubin, and ptxas on its PTX, by "wall" and "CPU" time."""
    ptxas = os.environ.get("TIRX_PTXAS") or shutil.which("ptxas")
    if not ptxas:
        sys.exit("ptxas is not in PATH; name it in TIRX_PTXAS")
    with tempfile.TemporaryDirectory() as folder:
        path, ptx, cubin = (f"{folder}/program.{suffix}" for suffix in ("mlir", "ptx", "cubin"))
        Path(path).write_text(source)
        tirx = ["env", f"TIRX_PTXAS={ptxas}", str(build / "bin/tirx-opt"), path, f"--arch={arch}"]
        run_once([*tirx, "--emit=ptx", "-o", ptx])
        commands = [*tirx, "--emit=cubin"], [ptxas, f"--gpu-name={arch}", *TIRX_FLAGS, ptx]
        rounds = [[run_once([*each, "-o", cubin]) for each in commands] for _ in range(ROUNDS)]
    columns = list(zip(*rounds, strict=True))
    return {
        "wall": AgainstPtxas(
            *(statistics.median(c.wall_seconds for c in each) for each in columns)
        ),
        "CPU": AgainstPtxas(*(statistics.median(c.cpu_seconds for c in each) for each in columns)),
    }


def grows_linearly(costs: list[float], noise: float) -> bool:
    early = (costs[1] - costs[0] + noise) / (SIZES[1] - SIZES[0])
    return (costs[2] - costs[1]) / (SIZES[2] - SIZES[1]) <= GROWTH_LIMIT * early


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--arch", default="sm_100a")
    parser.add_argument("--emit", default="cubin")
    parser.add_argument(
        "--program", action="append", choices=["gemm", *PROGRAMS], help="default: all"
    )
    options = parser.parse_args()
    misses = []
    names = options.program or ["gemm", *PROGRAMS]
    if "gemm" in names:
        gemm = Matmul(4096, 4096, 4096)
        for clock, times in against_ptxas(options.build, gemm.source(), options.arch).items():
            print(
                f"gemm {gemm}, {clock} time: tirx {1e3 * times.tirx:.0f} ms, "
                f"ptxas alone {1e3 * times.ptxas:.0f} ms, ratio {times.ratio:.2f}"
            )
            if clock == "wall" and times.ratio > PTXAS_LIMIT:
                misses.append(f"a GEMM takes more than {PTXAS_LIMIT} times as long as ptxas alone")
    names = [name for name in names if name in PROGRAMS]
    if names:
        print("program      ops   CPU s   CPU ms/op   peak MiB")
    for name in names:
        costs = []
        for ops in SIZES:
            cost = measure(options.build, PROGRAMS[name](ops), options.arch, options.emit)
            costs.append(cost)
            print(
                f"{name:8} {ops:7} {cost.cpu_seconds:7.2f} {1e3 * cost.cpu_seconds / ops:11.2f} "
                f"{cost.peak_mib:10.0f}",
                flush=True,
            )
        if not grows_linearly([cost.cpu_seconds for cost in costs], noise=0.05):
            misses.append(f"the time for {name} grows faster than its ops")
        if not grows_linearly([cost.peak_mib for cost in costs], noise=5):
            misses.append(f"the memory for {name} grows faster than its ops")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
