"""Times checked bf16 GEMMs in the simulator, and fails if one misses its budget."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from programs import Matmul

REPEATS = 5
BASE = Matmul(1024, 1024, 1024)
LARGER = [Matmul(1024, 1024, 8192), Matmul(2048, 2048, 2048), Matmul(4096, 4096, 1024)]
BUDGET_SECONDS, BUDGET_MIB = 2, 1024
GROWTH_LIMIT = 1.25  # Of the CPU time for each operation, from BASE to a larger product.


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def run_once(command: list[str]) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def measure(build: Path, arch: str, matmul: Matmul) -> Cost:
    """All of tirx-run on the default schedule's PTX, from making random inputs to the guards."""
    with tempfile.TemporaryDirectory() as folder:
        ptx = f"{folder}/matmul.ptx"
        command = [str(build / "bin/tirx-opt"), "-", f"--arch={arch}", "--emit=ptx", "-o", ptx]
        subprocess.run(command, input=matmul.source(), text=True, check=True)
        command = [str(build / "bin/tirx-run"), ptx, "--device=sim"]
        costs = [run_once([*command, f"--seed={seed}"]) for seed in range(REPEATS)]
    return Cost(
        statistics.median(cost.wall_seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        max(cost.peak_mib for cost in costs),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    build = parser.parse_args().build
    misses = []
    print("target   MxNxK            wall s   CPU s   CPU ms/GFLOP   peak MiB")
    for arch in ("sm_100a", "sm_90a"):
        rates = {}
        for matmul in [BASE, *LARGER]:
            cost = measure(build, arch, matmul)
            rates[matmul] = 1e12 * cost.cpu_seconds / matmul.operations
            print(
                f"{arch:8} {matmul!s:15} {cost.wall_seconds:7.2f} {cost.cpu_seconds:7.2f} "
                f"{rates[matmul]:14.0f} {cost.peak_mib:10.0f}",
                flush=True,
            )
            is_over = cost.wall_seconds >= BUDGET_SECONDS or cost.peak_mib >= BUDGET_MIB
            if matmul == BASE and is_over:
                misses.append(
                    f"{arch} {matmul} is not under {BUDGET_SECONDS} s and {BUDGET_MIB} MiB"
                )
            if rates[matmul] > GROWTH_LIMIT * rates[BASE]:
                misses.append(f"{arch} {matmul} costs more than in proportion to its work")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
