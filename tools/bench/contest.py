"""Runs groups of cases on the GPU, each group in a process of its own.

All the processes compile at once. When the last is ready, they take turns to check and time their
cases, so nothing compiles during the timing, and a fault on the GPU loses only a group's rest.
"""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.synchronize import RLock
from pathlib import Path
from typing import Any, Protocol

from results import Result, Run

DEFAULT_SCHEDULE = "default"
SECONDS_TO_END = 3  # For the workers to clean up, before they are killed.
HEADING = f"""\
Medians with L2 flushed. The spread is between the quartiles; a rate is in TFLOP/s or GB/s.
{"":<36} median us  spread     rate   / peer    error  contender"""
ENVIRONMENT = {
    # The 32 MiB that cuBLAS's manual recommends for Hopper and Blackwell.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUBLASLT_WORKSPACE_SIZE": "32768",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


class Case(Protocol):
    """worker.py has a Problem for each class of these."""

    @property
    def work(self) -> str: ...


@dataclass(frozen=True)
class Settings:
    rounds: int
    schedules: Sequence[str] = (DEFAULT_SCHEDULE,)
    autotune: bool = False


def at_least_two(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"expected a number of at least 2, not '{text}'")
    return int(text)


def argument_parser(
    description: str | None, rounds: int, has_schedules: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=Path, required=True, help="holds python/tirx")
    if has_schedules:
        parser.add_argument(
            "--schedule", action="append", help=f"a schedule to compare, or '{DEFAULT_SCHEDULE}'"
        )
    parser.add_argument(
        "--rounds", type=at_least_two, default=rounds, help="timed launches of each contender"
    )
    parser.add_argument("--json", type=Path, help="where to write the results")
    parser.add_argument(
        "--timeout", type=at_least_two, default=900, help="seconds for compiling, and for each case"
    )
    return parser


def settings_of(arguments: argparse.Namespace, autotune: bool = False) -> Settings:
    return Settings(arguments.rounds, arguments.schedule or [DEFAULT_SCHEDULE], autotune)


def open_gpu(build: Path) -> dict[str, str]:
    """Makes the package importable, and describes the first GPU and the software."""
    sys.path.insert(0, str(build.resolve() / "python"))
    if not (build / "python/tirx").is_dir():
        sys.exit(f"bench: {build} has no python/tirx; run ./dev build")
    import tirx
    from tirx import _runtime

    try:
        device = _runtime.gpu(0)
    except tirx.Error as error:
        sys.exit(f"bench: the benchmark needs a Hopper or Blackwell GPU: {error}")
    setup = {"gpu": device.name, "arch": device.arch, "tirx": tirx.__version__}
    for package in ("torch", "triton", "jax"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            setup[package] = importlib.metadata.version(package)
    return setup


def require_torch() -> None:
    if not importlib.util.find_spec("torch"):
        sys.exit(f"bench: the benchmark needs PyTorch, which {sys.executable} lacks")


def serve(parent: Connection, environment: dict[str, str], cases: list[Case], *shared: Any) -> None:
    os.setpgrp()  # So that the compilers that it starts end with it.
    os.environ.update(environment)
    import worker

    worker.serve(parent, cases, *shared)


class Group:
    """The parent's side of a worker."""

    def __init__(
        self, cases: Sequence[Case], settings: Settings, environment: dict[str, str], quiet: RLock
    ) -> None:
        context = multiprocessing.get_context("forkserver")
        self._cases, self._failure = cases, ""
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(
            target=serve, args=(other_end, environment, cases, settings, quiet)
        )
        self._process.start()
        other_end.close()

    def dismiss(self) -> None:
        self._pipe.close()

    def wait(self, seconds: float) -> None:
        self._process.join(max(seconds, 0))

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid or 0, signal.SIGKILL)
        self._process.kill()
        self._process.join()

    def receive(self, seconds: float) -> Any:
        """The next message, or None once the worker has failed."""
        if self._failure:
            return None
        try:
            if self._pipe.poll(max(seconds, 0)):
                return self._pipe.recv()
            self._failure = "its process did not answer within --timeout"
        except (EOFError, ConnectionError):
            self._failure = "its process has ended"
        self.stop()
        return None

    def results(self, timeout: float) -> Iterator[Result]:
        for case in self._cases:
            with contextlib.suppress(ConnectionError):
                self._pipe.send(None)
            yield self.receive(timeout) or Result(case.work, str(case), failure=self._failure)


def show(result: Result) -> None:
    title = f"{result.work} {result.case}" if result.work != "layers" else result.case
    if result.failure:
        print(f"{title:<36} FAILED: {result.failure}")
    for name, outcome in result.outcomes.items():
        timing, error = outcome.microseconds, outcome.relative_error
        if not timing:
            print(f"{title:<36} {name}: FAILED: {outcome.failure}")
            continue
        ratio = result.ratio(name, result.peers)
        form = f" ({outcome.form})" if outcome.form else ""
        late = f"; {timing.late_share:.0%} enqueued late" if timing.late_share else ""
        print(
            f"{title:<36} {timing.median:9.1f} {timing.spread:7.1%} {outcome.rate:8.1f} "
            f"{f'{ratio:.3f}' if ratio else '':>8} {'' if error is None else f'{error:.2e}':>8}  "
            f"{name}{form}{late}"
        )
    sys.stdout.flush()


def run_groups(
    arguments: argparse.Namespace,
    groups: Sequence[Sequence[Case]],
    settings: Settings,
    options: dict[str, str],
) -> Run:
    """Prints each result as it comes, and keeps the JSON file up to date."""
    run = Run(open_gpu(arguments.build) | {"rounds": str(settings.rounds)} | options)
    require_torch()
    print(run.describe(), flush=True)
    if arguments.json:
        try:
            run.write(arguments.json)
        except OSError as error:
            sys.exit(f"bench: {error}")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    with contextlib.ExitStack() as stack:
        # A tuning record of an earlier run must not choose for this one.
        cache = {
            "TIRX_CACHE": "1",
            "TIRX_CACHE_DIR": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        start, quiet, workers = time.monotonic(), context.RLock(), []
        for cases in groups:
            workers.append(Group(cases, settings, ENVIRONMENT | cache, quiet))
            stack.callback(workers[-1].stop)
        for each in workers:
            each.receive(start + arguments.timeout - time.monotonic())
        print(HEADING)
        for each in workers:
            for result in each.results(arguments.timeout):
                show(result)
                run.results.append(result)
                if arguments.json:
                    run.write(arguments.json)
        for each in workers:
            each.dismiss()
        deadline = time.monotonic() + SECONDS_TO_END
        for each in workers:
            each.wait(deadline - time.monotonic())
    return run


def exit_status(run: Run) -> int:
    return int(any(result.has_failed for result in run.results))
