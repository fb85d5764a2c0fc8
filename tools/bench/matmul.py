"""Times matmuls that tirx compiles from linalg against cuBLAS, interleaved on one GPU."""

import argparse
import json
import re
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from programs import Matmul
from tirx_runtime import Device, Executable, TirxError

REPORT_VERSION = 1
CUBLAS = "cuBLAS"
DEFAULT_SCHEDULE = "default"
DEFAULT_SHAPES = (
    (1024, 1024, 1024),
    (2048, 2048, 2048),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (8192, 6144, 4096),
    (128, 8192, 8192),
    (16, 14336, 4096),
    (256, 256, 65536),
    (8192, 8192, 64),
    (4000, 3000, 5000),
)


@dataclass
class Row:
    """One contender on one shape: cuBLAS, or tirx with a schedule."""

    shape: str
    contender: str
    failure: str = ""
    relative_error: float | None = None
    microseconds: dict[str, float] = field(default_factory=dict)
    tflops: float | None = None
    versus_cublas: float | None = None

    def __str__(self) -> str:
        if self.failure:
            return f"{self.shape:>18}  {self.contender}: FAILED: {self.failure}"
        time = self.microseconds
        spread = (time["upper_quartile"] - time["lower_quartile"]) / time["median"]
        return (
            f"{self.shape:>18} {time['median']:10.1f} {spread:7.1%} {self.tflops:8.1f} "
            f"{self.versus_cublas:9.3f} {self.relative_error:8.1e}  {self.contender}"
        )


HEADING = f"{'MxNxK':>18}  median us  spread  TFLOP/s  / cuBLAS    error  contender"


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*x[1-9]\d*)?", text):
        raise argparse.ArgumentTypeError(f"expected MxNxK or one size for all, not '{text}'")
    sizes = tuple(map(int, text.split("x")))
    return sizes if len(sizes) == 3 else sizes * 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and lib/libtirx_runtime.so"
    )
    parser.add_argument(
        "--schedule", action="append", help=f"a schedule to compare, or '{DEFAULT_SCHEDULE}'"
    )
    parser.add_argument("--element", choices=("bf16", "f16", "f32"), default="bf16")
    parser.add_argument("--transposed-b", action="store_true", help="store B as NxK")
    parser.add_argument("--rounds", type=int, default=50, help="timed launches of each contender")
    parser.add_argument("--json", type=Path, help="where to write the results")
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    return arguments


def open_gpu(build: Path) -> tuple[Device, dict[str, str]]:
    """Gives the GPU that PyTorch uses, and a description of the setup."""
    try:
        device = Device(build / "lib/libtirx_runtime.so")
    except OSError as error:
        sys.exit(f"bench: {error}; run ./dev build")
    except TirxError as error:
        sys.exit(f"bench: the benchmark needs a Hopper or Blackwell GPU: {error}")
    try:
        import torch
    except ImportError:
        sys.exit(f"bench: the benchmark calls cuBLAS through PyTorch, which {sys.executable} lacks")
    if not torch.cuda.is_available():
        sys.exit("bench: this PyTorch is built without CUDA, or cannot use the GPU")
    return device, {
        "gpu": torch.cuda.get_device_name(),
        "arch": device.arch,
        "torch": torch.__version__,
    }


def compare(
    device: Device, matmul: Matmul, cubins: Mapping[str, Future[bytes]], rounds: int
) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from measure import MatmulProblem, time_interleaved

    problem = MatmulProblem(matmul)
    launches = {CUBLAS: problem.cublas()}
    rows = {name: Row(str(matmul), name) for name in (CUBLAS, *cubins)}
    rows[CUBLAS].relative_error = problem.check(launches[CUBLAS])
    for schedule, cubin in cubins.items():
        try:
            launch = problem.tirx(Executable(device, cubin.result()))
            rows[schedule].relative_error = problem.check(launch)
            launches[schedule] = launch
        except TirxError as error:
            rows[schedule].failure = str(error)

    timings = time_interleaved(launches, rounds)
    for name, timing in timings.items():
        rows[name].microseconds = asdict(timing)
        rows[name].tflops = matmul.operations / timing.median / 1e6
        rows[name].versus_cublas = timings[CUBLAS].median / timing.median
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    device, setup = open_gpu(build)
    setup["element"] = arguments.element
    setup["b"] = "NxK" if arguments.transposed_b else "KxN"
    matmuls = [
        Matmul(m, n, k, arguments.element, arguments.transposed_b)
        for m, n, k in arguments.shapes or DEFAULT_SHAPES
    ]
    # Leaving the block waits for the compilers, so that none runs during the timing.
    with ThreadPoolExecutor() as pool:
        cubins = {
            matmul: {
                schedule: pool.submit(
                    matmul.compile,
                    build,
                    device.arch,
                    "" if schedule == DEFAULT_SCHEDULE else schedule,
                )
                for schedule in arguments.schedule or [DEFAULT_SCHEDULE]
            }
            for matmul in matmuls
        }

    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    print(f"Medians of {arguments.rounds}, L2 flushed; the spread is between the quartiles.")
    print(HEADING, flush=True)
    rows: list[Row] = []
    for matmul in matmuls:
        for row in compare(device, matmul, cubins[matmul], arguments.rounds):
            print(row, flush=True)
            rows.append(row)
        if arguments.json:
            report = {"version": REPORT_VERSION, **setup, "rows": [asdict(row) for row in rows]}
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
