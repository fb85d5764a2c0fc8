"""What the benchmarks share that time tirx's schedules against a library, case by case."""

import argparse
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from programs import compile_cubin
from tirx_runtime import Device, Executable, TirxError

if TYPE_CHECKING:  # It imports PyTorch, which open_gpu looks for first.
    from measure import Launch, Problem

REPORT_VERSION = 1
DEFAULT_SCHEDULE = "default"

Cubins = Mapping[str, Future[bytes]]


class Case(Protocol):
    def source(self) -> str: ...


@dataclass(kw_only=True)
class Outcome:
    """How one contender did on one case."""

    contender: str
    failure: str = ""
    relative_error: float | None = 0
    microseconds: dict[str, float] = field(default_factory=dict)

    def time_and_spread(self, width: int) -> str:
        time = self.microseconds
        spread = (time["upper_quartile"] - time["lower_quartile"]) / time["median"]
        return f"{time['median']:{width}.1f} {spread:7.1%}"


AnyCase = TypeVar("AnyCase", bound=Case)
AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)


def argument_parser(description: str | None, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--build", type=Path, required=True, help="holds bin/tirx-opt and lib/libtirx_runtime.so"
    )
    parser.add_argument(
        "--schedule", action="append", help=f"a schedule to compare, or '{DEFAULT_SCHEDULE}'"
    )
    parser.add_argument(
        "--rounds", type=int, default=rounds, help="timed launches of each contender"
    )
    parser.add_argument("--json", type=Path, help="where to write the results")
    return parser


def schedules_of(arguments: argparse.Namespace) -> list[str]:
    return arguments.schedule or [DEFAULT_SCHEDULE]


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


def check_and_time(
    device: Device,
    problem: "Problem",
    peers: Mapping[str, "Launch"],
    cubins: Cubins,
    outcomes: Mapping[str, AnyOutcome],
    rounds: int,
) -> dict[str, float]:
    """Checks every schedule, and times the right ones with the peers. Gives their medians."""
    from measure import time_interleaved

    launches = dict(peers)
    for schedule, cubin in cubins.items():
        try:
            launch = problem.tirx(Executable(device, cubin.result()))
            outcomes[schedule].relative_error = problem.check(launch)
            launches[schedule] = launch
        except TirxError as error:
            outcomes[schedule].failure = str(error)

    timings = time_interleaved(launches, rounds)
    for name, timing in timings.items():
        outcomes[name].microseconds = asdict(timing)
    return {name: timing.median for name, timing in timings.items()}


def run_cases(
    arguments: argparse.Namespace,
    cases: Sequence[AnyCase],
    compare: Callable[[Device, AnyCase, Cubins, int], list[AnyOutcome]],
    settings: Mapping[str, str],
    legend: str,
) -> list[AnyOutcome]:
    """Prints each outcome as it comes, and keeps the JSON report up to date."""
    build = arguments.build.resolve()
    device, setup = open_gpu(build)
    setup |= settings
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
                for schedule in schedules_of(arguments)
            }
            for case in cases
        }

    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    print(f"Medians of {arguments.rounds}, L2 flushed; {legend}", flush=True)
    outcomes: list[AnyOutcome] = []
    for case in cases:
        for outcome in compare(device, case, cubins[case], arguments.rounds):
            print(outcome, flush=True)
            outcomes.append(outcome)
        if arguments.json:
            report = {"version": REPORT_VERSION, **setup, "rows": list(map(asdict, outcomes))}
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return outcomes
