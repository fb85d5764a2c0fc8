"""One case on the GPU: its operands, its meaning, its contenders, and their contest."""

import functools
import math
from collections.abc import Callable, Sequence
from multiprocessing.synchronize import RLock
from typing import Generic, TypeVar

import torch
from contest import DEFAULT_SCHEDULE, Case, Settings
from measure import Launch, fastest, time_interleaved
from results import TIRX, Outcome, Result

import tirx

TORCH_TYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f8E4M3FN": torch.float8_e4m3fn,
}
TOLERANCES = {"bf16": 1.5e-2, "f16": 3e-3, "f32": 2e-5}

AnyCase = TypeVar("AnyCase", bound=Case)
# A contender's ways to compute the result from the operands, by name. The fastest stands for it.
Forms = dict[str, Callable[..., torch.Tensor]]


class WrongResultError(Exception):
    pass


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, tirx.Error | WrongResultError) else repr(error)[:1000]


def normal(element: str, shapes: Sequence[Sequence[int]]) -> list[torch.Tensor]:
    torch.manual_seed(0)
    return [torch.randn(shape, device="cuda", dtype=TORCH_TYPES[element]) for shape in shapes]


def relative_error(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float((result.double() - reference).norm() / reference.norm())


class Problem(Generic[AnyCase]):
    """A subclass gives the first group of methods."""

    unit = "TFLOP/s"
    to_beat: Sequence[str]

    def __init__(self, case: AnyCase, settings: Settings) -> None:
        self.case, self.settings = case, settings
        self.contenders: dict[str, Forms] = {}
        self.failures: dict[str, str] = {}

    def source(self) -> str:
        raise NotImplementedError

    def operands(self) -> list[torch.Tensor]:
        raise NotImplementedError

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        """Of operands in float64."""
        raise NotImplementedError

    def tolerance(self) -> float:
        return TOLERANCES["bf16"]

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        """A peer that tunes itself while it compiles holds `quiet` while it times."""
        raise NotImplementedError

    def amount(self, contender: str) -> float:
        """The rate of a launch that takes a microsecond."""
        raise NotImplementedError

    def error_of(
        self, contender: str, result: torch.Tensor, reference: torch.Tensor
    ) -> float | None:
        return relative_error(result, reference)

    def compile_tirx(self) -> None:
        for schedule in self.settings.schedules:
            is_default = schedule == DEFAULT_SCHEDULE
            name = TIRX if is_default else f"{TIRX}, {schedule}"
            try:
                program = tirx.compile(self.source(), schedule=None if is_default else schedule)
                self.contenders[name] = {"": program}
            except Exception as error:
                self.failures[name] = describe(error)

    def compile_peers(self, quiet: RLock) -> None:
        """Most compile at their first call."""
        for name, make_forms in self.peers(quiet).items():
            try:
                forms, operands = make_forms(), self.operands()
                for function in forms.values():
                    function(*operands)
                self.contenders[name] = forms
            except Exception as error:
                self.failures[name] = describe(error)

    def choose(self, contender: str, operands: list[torch.Tensor]) -> tuple[str, Launch]:
        forms = self.contenders[contender]
        launches = {name: functools.partial(each, *operands) for name, each in forms.items()}
        form = fastest(launches)
        return form, launches[form]

    def check(self, contender: str, launch: Launch, reference: torch.Tensor) -> float | None:
        # The allocator hands the same memory out again, so what a launch leaves unwritten shows.
        torch.fill_(launch(), math.nan)
        error = self.error_of(contender, launch(), reference)
        if error is not None and not error <= self.tolerance():
            raise WrongResultError(f"wrong result: the relative error is {error:.3g}")
        return error

    def contest(self) -> Result:
        """Each contender chooses its form and is checked. Then the right ones are timed afresh."""
        operands = self.operands()
        reference = self.meaning(*(operand.double() for operand in operands))
        outcomes, launches = {}, {}
        for name in sorted(self.contenders, key=lambda name: (name.startswith(TIRX), name)):
            try:
                form, launch = self.choose(name, operands)
                outcomes[name] = Outcome("", form, self.check(name, launch, reference))
                launches[name] = launch
            except Exception as error:
                outcomes[name] = Outcome(describe(error))
        outcomes |= {name: Outcome(failure) for name, failure in self.failures.items()}
        for name, timing in time_interleaved(launches, self.settings.rounds).items():
            outcomes[name].microseconds = timing
            outcomes[name].rate = self.amount(name) / timing.median
        return Result(self.case.work, str(self.case), self.unit, list(self.to_beat), outcomes)
