"""Chooses among schedules and constants by running them."""

import dataclasses
import functools
import inspect
import json
import os
import random
import statistics
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from tirx import _cache, _compiler, _driver
from tirx._arrays import Array
from tirx._runtime import Device, Executable
from tirx.errors import ArgumentError, CompileError, CompileWarning, Error
from tirx.function import REQUIRED, Launchable, Options, Program, key_of, schedule_text, type_of

if TYPE_CHECKING:
    from tirx._trials import Outputs

RECORD_VERSION = 1
_ROUNDS, _FINAL_ROUNDS, _FINALISTS = 9, 40, 4
_MARGIN = 0.005  # By which a candidate must beat the first, which is usually the default.

Candidate = Mapping[str, Any]


@dataclasses.dataclass
class Trial:
    """How a candidate fared. The simulator gives no times."""

    candidate: str
    problem: str | None = None
    microseconds: float | None = None
    is_chosen: bool = False


class Tuned(Launchable):
    """What `autotune` returns."""

    def __init__(
        self,
        target: Launchable,
        candidates: Sequence[Candidate] | None,
        reference: Callable[..., Any] | None,
        tolerance: float | None,
        progress: bool,
    ) -> None:
        tuned = {name for candidate in candidates or [] for name in candidate} - {"schedule"}
        constants = {p.name: p.default for p in target.parameters if p.kind == "constant"}
        for name in sorted(tuned):
            if name not in constants:
                raise ArgumentError(f"'{name}' is not 'schedule' or a constant of '{target.name}'")
            if constants[name] is REQUIRED and not all(name in each for each in candidates or []):
                raise ArgumentError(f"'{name}' has no default, so every candidate must give it")
        parameters = [
            parameter._replace(kind="shaped") if parameter.kind == "value" else parameter
            for parameter in target.parameters
            if parameter.name not in tuned
        ]
        super().__init__(target.name, parameters, target.options)
        self._target, self._candidates = target, candidates
        self._reference, self._tolerance, self._progress = reference, tolerance, progress
        self._choices: dict[object, tuple[Program, list[Trial]]] = {}
        self._variant = functools.cache(self._make_variant)

    def with_options(self, **options: Unpack[Options]) -> "Tuned":
        target = self._target.with_options(**options)
        return Tuned(target, self._candidates, self._reference, self._tolerance, self._progress)

    def trials(self, /, *arguments: Any, **keywords: Any) -> list[Trial]:
        """The record behind the choice for this call, in the candidates' order."""
        return self._choice(self._bind(arguments, keywords))[1]

    def _make_variant(self, schedule: str | None) -> Launchable:
        return self._target if schedule is None else self._target.with_options(schedule=schedule)

    def _complete(self, candidate: Candidate, values: Sequence[Any]) -> list[Any]:
        """The target's values under a candidate."""
        given = dict(zip((each.name for each in self.parameters), values, strict=True))
        given = {**candidate, **given}
        return [given.get(each.name, each.default) for each in self._target.parameters]

    def _program(self, candidate: Candidate, values: Sequence[Any]) -> Program:
        variant = self._variant(schedule_text(candidate.get("schedule")))
        return variant._choose(self._complete(candidate, values))

    def _propose(self, device: Device, values: Sequence[Any]) -> list[Candidate]:
        """The compiler's own candidates. The first is the target as it is."""
        program = self._program({}, values)
        with warnings.catch_warnings(action="ignore", category=CompileWarning):
            schedules = program.emit("schedules", program._image_for(device)[0].arch)
        return [{}, *({"schedule": each} for each in schedules.splitlines()[1:])]

    def _passed(self, values: Sequence[Any]) -> list[int]:
        is_fixed = isinstance(self._target, Program)
        return self._target._passed(values) if is_fixed else super()._passed(values)

    def _choose(self, values: Sequence[Any]) -> Program:
        return self._choice(values)[0]

    def _choose_without_running(self, values: Sequence[Any]) -> Program:
        *others, last = self._candidates or [{}]
        for candidate in others:
            try:
                return self._program(candidate, values)
            except CompileError:
                continue
        return self._program(last, values)

    def _choice(self, values: Sequence[Any]) -> tuple[Program, list[Trial]]:
        _, passed, gpu = self._operands(values)
        key = gpu, key_of(self.parameters, tuple(map(type_of, self.parameters, values)))
        if key not in self._choices:
            self._choices.setdefault(key, self._recall(gpu, values, passed))
        return self._choices[key]

    def _recall(
        self, gpu: int | None, values: Sequence[Any], passed: Sequence[Any]
    ) -> tuple[Program, list[Trial]]:
        """The stored choice, which is made now if there is none."""
        device = self._open(gpu)

        def record_under(key: str) -> bytes:
            return _cache.get(key, lambda: self._tune(device, gpu, values))

        key = self._record_key(device, values, passed)
        record = record_under(key)
        try:
            return self._follow(record, device, values)
        except CompileError:  # Another build chose it, and keeps its record.
            record = record_under(_cache.key_of(key, _compiler.identity()))
            return self._follow(record, device, values)

    def _follow(
        self, record: bytes, device: Device, values: Sequence[Any]
    ) -> tuple[Program, list[Trial]]:
        fields = json.loads(record)
        trials = [Trial(**each) for each in fields["trials"]]
        index = next(index for index, trial in enumerate(trials) if trial.is_chosen)
        chosen = self._candidates[index] if self._candidates else fields["proposal"]
        program = self._program(chosen, values)
        program._image_for(device)
        return program, trials

    def _record_key(self, device: Device, values: Sequence[Any], passed: Sequence[Any]) -> str:
        """A record outlives the release that wrote it, so nothing here is of the compiler."""
        parts: list[str | bytes] = [f"tuning {RECORD_VERSION}", device.name]
        parts += [repr((a.element, a.shape, a.unit_axis)) for a in passed if isinstance(a, Array)]
        reference = self._reference is not None and _identity_of(self._reference)
        is_proposed = not self._candidates
        parts.append(repr((sorted(self.options.items()), self._tolerance, reference, is_proposed)))
        for candidate in self._candidates or [{}]:
            parts.append(repr(candidate.get("schedule")))
            try:
                parts.append(self._target._source_for(self._complete(candidate, values)))
            except CompileError:
                parts.append("refused")
        return _cache.key_of(*parts)

    def _say(self, text: str) -> None:
        if self._progress:
            print(f"tirx: tuning {self.name}: {text}", file=sys.stderr, flush=True)

    def _tune(self, device: Device, gpu: int | None, values: Sequence[Any]) -> bytes:
        from tirx import _trials

        candidates = self._candidates or self._propose(device, values)
        trials = [
            Trial(" ".join(f"{name}={value}" for name, value in each.items()) or "default")
            for each in candidates
        ]
        programs = self._compile_all(candidates, device, values, trials)
        names, passed, _ = self._operands(values)
        with _trials.Bench(device, names, passed) as bench:
            # Each group of candidates that agree, with the outputs of its first.
            groups: list[tuple[Outputs, list[int]]] = []
            if self._reference:
                groups.append((self._expected(self._reference, passed), []))
            launches, failures = {}, []
            for index, program in programs.items():
                self._say(f"checking {index + 1}/{len(trials)}, {trials[index].candidate}")
                try:
                    executable = Executable(program._image_for(device)[0], device)
                    outputs, launches[index] = bench.run(executable)
                except Error as error:
                    trials[index].problem = str(error)
                    failures.append(error)
                    continue
                tolerance = self._tolerance
                if tolerance is None:
                    operands = program.arguments + program.results
                    tolerance = _trials.tolerance_of([each.element for each in operands])
                agreeing = (g for g in groups if _trials.difference(outputs, g[0]) <= tolerance)
                if group := next(agreeing, None):
                    group[1].append(index)
                else:
                    groups.append((outputs, [index]))
            if failures and not launches and all(isinstance(e, ArgumentError) for e in failures):
                raise failures[0]
            right = self._judge([members for _, members in groups], trials)
            chosen = (
                right[0] if gpu is None else _race(gpu, {i: launches[i] for i in right}, trials)
            )
        trials[chosen].is_chosen = True
        for trial in trials:
            self._say(_describe(trial))
        record = {"version": RECORD_VERSION, "trials": list(map(dataclasses.asdict, trials))}
        if not self._candidates:  # Another build may propose others.
            record["proposal"] = candidates[chosen]
        return json.dumps(record).encode()

    def _compile_all(
        self,
        candidates: Sequence[Candidate],
        device: Device,
        values: Sequence[Any],
        trials: list[Trial],
    ) -> dict[int, Program]:
        from concurrent.futures import ThreadPoolExecutor, as_completed

        def compile_one(index: int) -> Program:
            program = self._program(candidates[index], values)
            program._image_for(device)
            return program

        programs = {}
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            with warnings.catch_warnings(action="ignore", category=CompileWarning):
                futures = {pool.submit(compile_one, index): index for index in range(len(trials))}
                for done, future in enumerate(as_completed(futures), 1):
                    self._say(f"compiled {done}/{len(trials)}")
                    try:
                        programs[futures[future]] = future.result()
                    except CompileError as error:
                        trials[futures[future]].problem = str(error)
        finally:
            pool.shutdown(cancel_futures=True)
        return dict(sorted(programs.items()))

    def _expected(self, reference: Callable[..., Any], values: Sequence[Any]) -> "Outputs":
        from tirx import _trials

        returned = reference(*(v.value if isinstance(v, Array) else v for v in values))
        arrays = returned if isinstance(returned, tuple | list) else [returned]
        return list(map(_trials.output_of, arrays))

    def _judge(self, groups: list[list[int]], trials: list[Trial]) -> list[int]:
        """The candidates that agree with the reference, or else with the most others."""
        right = groups[0] if self._reference else max(groups, key=len, default=[])
        is_tie = not self._reference and [len(each) for each in groups].count(len(right)) > 1
        witness = "the reference" if self._reference else "that of other candidates"
        for group in groups:
            for index in group if is_tie or group is not right else []:
                trials[index].problem = f"its result differs from {witness}"
        if is_tie or not right:
            advice = "; pass a reference to tell which is" if is_tie else ""
            lines = (f"  {each.candidate}: {each.problem}" for each in trials)
            raise Error("\n".join([f"no candidate of '{self.name}' is right{advice}", *lines]))
        return right


def _identity_of(reference: Callable[..., Any]) -> str:
    """Its source if it has any, since all lambdas have one name."""
    try:
        return inspect.getsource(reference)
    except (OSError, TypeError):
        return str(getattr(reference, "__qualname__", type(reference).__qualname__))


def _race(gpu: int, launches: Mapping[int, Callable[[], None]], trials: list[Trial]) -> int:
    """Gives the trials their times, and returns the winner."""
    medians: dict[int, float] = {}
    shuffler, first = random.Random(0), min(launches)
    with _driver.stopwatch(gpu) as measure:

        def run(entrants: list[int], rounds: int) -> None:
            # In changing order, so that neither a drifting clock nor a hot predecessor favours any.
            times: dict[int, list[float]] = {index: [] for index in entrants}
            for _ in range(rounds):
                for index in shuffler.sample(entrants, len(entrants)):
                    times[index].append(measure(launches[index]))
            medians.update({index: statistics.median(each) for index, each in times.items()})

        run(list(launches), _ROUNDS)
        # The best of many short timings is partly luck, so the final starts afresh.
        finalists = sorted({first, *sorted(medians, key=medians.__getitem__)[:_FINALISTS]})
        if len(finalists) > 1:
            run(finalists, _FINAL_ROUNDS)
    for index, median in medians.items():
        trials[index].microseconds = median
    return min(finalists, key=lambda index: medians[index] * (1 + _MARGIN * (index != first)))


def _describe(trial: Trial) -> str:
    if trial.problem:
        return f"{trial.candidate}: dropped: {trial.problem.splitlines()[0]}"
    outcome = "right" if trial.microseconds is None else f"{trial.microseconds:.1f} us"
    return f"{trial.candidate}: {outcome}{', chosen' if trial.is_chosen else ''}"


def _copied(candidates: Iterable[Candidate]) -> list[Candidate]:
    """They may come from a generator, which can be read only once."""
    given = list(candidates)
    if not given:
        raise ValueError("autotune needs at least one candidate")
    if not all(isinstance(each, Mapping) for each in given):
        example = [{"schedule": "stages=2"}, {"BLOCK": 64}]
        raise ArgumentError(f"expected candidates such as {example}, got {candidates!r}")
    return [dict(each) for each in given]


def autotune(
    function: Launchable,
    candidates: Iterable[Candidate] | None = None,
    *,
    reference: Callable[..., Any] | None = None,
    tolerance: float | None = None,
    progress: bool = True,
) -> Tuned:
    """Runs the fastest right candidate, which it finds at the first call with each set of shapes.

    A candidate gives a "schedule", constants of `function`, or both. Without candidates, the
    compiler proposes schedules. `reference` takes a call's arrays and scalars, and returns the
    results and then what the written arguments should hold.
    """
    if not isinstance(function, Launchable) or isinstance(function, Tuned):
        raise TypeError(f"expected a kernel or a compiled program, got {function!r}")
    copies = None if candidates is None else _copied(candidates)
    return Tuned(function, copies, reference, tolerance, progress)
