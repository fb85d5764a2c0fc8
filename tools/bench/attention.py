"""Times attention that tirx compiles from linalg against cuDNN, interleaved on one GPU."""

import argparse
import json
import statistics
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

from attention_program import Attention
from matmul import DEFAULT_SCHEDULE, REPORT_VERSION, open_gpu
from programs import compile_cubin
from tirx_runtime import Device, Executable, TirxError

CUDNN = "cuDNN"
# Every case has this many tokens, and heads that are this wide together.
TOKENS, MODEL_WIDTH = 16384, 2048
HEADING = f"{'heads x length x size':<22} median us  spread  TFLOP/s  / cuDNN    error  contender"


@dataclass
class Row:
    """One contender on one case: cuDNN, or tirx with a schedule."""

    case: str
    contender: str
    failure: str = ""
    relative_error: float = 0
    microseconds: dict[str, float] = field(default_factory=dict)
    tflops: float = 0
    versus_cudnn: float = 0

    def __str__(self) -> str:
        if self.failure:
            return f"{self.case:<22} {self.contender}: FAILED: {self.failure}"
        time = self.microseconds
        spread = (time["upper_quartile"] - time["lower_quartile"]) / time["median"]
        return (
            f"{self.case:<22} {time['median']:9.1f} {spread:7.1%} {self.tflops:8.1f} "
            f"{self.versus_cudnn:8.3f} {self.relative_error:8.2e}  {self.contender}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and lib/libtirx_runtime.so"
    )
    parser.add_argument(
        "--schedule", action="append", help=f"a schedule to compare, or '{DEFAULT_SCHEDULE}'"
    )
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
    parser.add_argument("--rounds", type=int, default=30, help="timed launches of each contender")
    parser.add_argument("--json", type=Path, help="where to write the results")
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


def compare(
    device: Device, case: Attention, cubins: Mapping[str, Future[bytes]], rounds: int
) -> list[Row]:
    """Checks every contender, and times the right ones together."""
    from attention_problem import AttentionProblem
    from measure import Launch, time_interleaved

    problem = AttentionProblem(case)
    launches: dict[str, Launch] = {CUDNN: problem.cudnn}
    rows = {name: Row(str(case), name) for name in (CUDNN, *cubins)}
    rows[CUDNN].relative_error = problem.error_of(problem.cudnn())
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
        rows[name].tflops = case.operations / timing.median / 1e6
        rows[name].versus_cudnn = timings[CUDNN].median / timing.median
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    device, setup = open_gpu(build)
    setup["element"] = arguments.element
    schedules = arguments.schedule or [DEFAULT_SCHEDULE]
    # Leaving the block waits for the compilers, so that none runs during the timing.
    with ThreadPoolExecutor() as pool:
        cubins = {
            case: {
                schedule: pool.submit(
                    compile_cubin,
                    case.source(),
                    build,
                    device.arch,
                    "" if schedule == DEFAULT_SCHEDULE else schedule,
                )
                for schedule in schedules
            }
            for case in list_cases(arguments)
        }

    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    print(f"Medians of {arguments.rounds}, L2 flushed; a causal case counts half the operations.")
    print(HEADING, flush=True)
    rows: list[Row] = []
    for case, compiled in cubins.items():
        for row in compare(device, case, compiled, arguments.rounds):
            print(row, flush=True)
            rows.append(row)
        if arguments.json:
            report = {"version": REPORT_VERSION, **setup, "rows": [asdict(row) for row in rows]}
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    for schedule in schedules:
        ratios = [row.versus_cudnn for row in rows if row.contender == schedule]
        if all(ratios):
            print(f"geometric mean {statistics.geometric_mean(ratios):.3f}  {schedule}")
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
