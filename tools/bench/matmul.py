"""Times matmuls that tirx compiles from linalg against cuBLAS, interleaved on one GPU."""

import argparse
import re
import sys
from dataclasses import dataclass, field

from contest import Cubins, Outcome, argument_parser, check_and_time, run_cases
from programs import Matmul
from tirx_runtime import Device

CUBLAS = "cuBLAS"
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
class Row(Outcome):
    """One contender on one shape: cuBLAS, or tirx with a schedule."""

    shape: str
    relative_error: float | None = field(default=None, kw_only=True)
    tflops: float | None = None
    versus_cublas: float | None = None

    def __str__(self) -> str:
        if self.failure:
            return f"{self.shape:>18}  {self.contender}: FAILED: {self.failure}"
        return (
            f"{self.shape:>18} {self.time_and_spread(10)} {self.tflops:8.1f} "
            f"{self.versus_cublas:9.3f} {self.relative_error:8.1e}  {self.contender}"
        )


HEADING = f"{'MxNxK':>18}  median us  spread  TFLOP/s  / cuBLAS    error  contender"


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*x[1-9]\d*)?", text):
        raise argparse.ArgumentTypeError(f"expected MxNxK or one size for all, not '{text}'")
    sizes = tuple(map(int, text.split("x")))
    return sizes if len(sizes) == 3 else sizes * 3


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, rounds=50)
    parser.add_argument("shapes", nargs="*", type=parse_shape, metavar="MxNxK")
    parser.add_argument("--element", choices=("bf16", "f16", "f32"), default="bf16")
    parser.add_argument("--transposed-b", action="store_true", help="store B as NxK")
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    return arguments


def compare(device: Device, matmul: Matmul, cubins: Cubins, rounds: int) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from measure import MatmulProblem

    problem = MatmulProblem(matmul)
    launches = {CUBLAS: problem.cublas()}
    rows = {name: Row(str(matmul), contender=name) for name in (CUBLAS, *cubins)}
    rows[CUBLAS].relative_error = problem.check(launches[CUBLAS])
    medians = check_and_time(device, problem, launches, cubins, rows, rounds)
    for name, median in medians.items():
        rows[name].tflops = matmul.operations / median / 1e6
        rows[name].versus_cublas = medians[CUBLAS] / median
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    matmuls = [
        Matmul(m, n, k, arguments.element, arguments.transposed_b)
        for m, n, k in arguments.shapes or DEFAULT_SHAPES
    ]
    settings = {"element": arguments.element, "b": "NxK" if arguments.transposed_b else "KxN"}
    legend = f"the spread is between the quartiles.\n{HEADING}"
    rows = run_cases(arguments, matmuls, compare, settings, legend)
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
