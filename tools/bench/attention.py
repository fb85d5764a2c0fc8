"""Times attention that tirx compiles from linalg against cuDNN, interleaved on one GPU."""

import argparse
import statistics
import sys
from dataclasses import dataclass

from attention_program import Attention
from contest import Cubins, Outcome, argument_parser, check_and_time, run_cases, schedules_of
from tirx_runtime import Device

CUDNN = "cuDNN"
# Every case has this many tokens, and heads that are this wide together.
TOKENS, MODEL_WIDTH = 16384, 2048
HEADING = f"{'heads x length x size':<22} median us  spread  TFLOP/s  / cuDNN    error  contender"


@dataclass
class Row(Outcome):
    """One contender on one case: cuDNN, or tirx with a schedule."""

    case: str
    tflops: float = 0
    versus_cudnn: float = 0

    def __str__(self) -> str:
        if self.failure:
            return f"{self.case:<22} {self.contender}: FAILED: {self.failure}"
        return (
            f"{self.case:<22} {self.time_and_spread(9)} {self.tflops:8.1f} "
            f"{self.versus_cudnn:8.3f} {self.relative_error:8.2e}  {self.contender}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser(__doc__, rounds=30)
    parser.add_argument("--length", type=int, nargs="+", default=[1024, 4096, 16384])
    parser.add_argument("--head-size", type=int, nargs="+", choices=(64, 128, 256), default=[128])
    parser.add_argument(
        "--decode",
        type=int,
        nargs="+",
        metavar="QUERIES",
        help="time decoding, with so many queries for each head of keys",
    )
    parser.add_argument("--element", choices=("bf16", "f16"), default="bf16")
    arguments = parser.parse_args()
    if arguments.rounds < 2 or min(arguments.length + (arguments.decode or [])) < 1:
        parser.error("--rounds must be at least 2, and lengths and queries at least 1")
    return arguments


def list_cases(arguments: argparse.Namespace) -> list[Attention]:
    kinds = [(False, few) for few in arguments.decode or []] or [(False, 0), (True, 0)]
    return [
        Attention(
            max(TOKENS // length, 1) * MODEL_WIDTH // size,
            length,
            size,
            causal,
            arguments.element,
            few,
        )
        for size in arguments.head_size
        for causal, few in kinds
        for length in arguments.length
    ]


def compare(device: Device, case: Attention, cubins: Cubins, rounds: int) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from attention_problem import AttentionProblem
    from measure import Launch

    problem = AttentionProblem(case)
    launches: dict[str, Launch] = {CUDNN: problem.cudnn}
    rows = {name: Row(str(case), contender=name) for name in (CUDNN, *cubins)}
    rows[CUDNN].relative_error = problem.error_of(problem.cudnn())
    medians = check_and_time(device, problem, launches, cubins, rows, rounds)
    for name, median in medians.items():
        rows[name].tflops = case.operations / median / 1e6
        rows[name].versus_cudnn = medians[CUDNN] / median
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    legend = f"a causal case counts half the operations.\n{HEADING}"
    settings = {"element": arguments.element}
    rows = run_cases(arguments, list_cases(arguments), compare, settings, legend)
    for schedule in schedules_of(arguments):
        ratios = [row.versus_cudnn for row in rows if row.contender == schedule]
        if all(ratios):
            print(f"geometric mean {statistics.geometric_mean(ratios):.3f}  {schedule}")
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
