"""The project's targets for speed, and how a run stands against them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from results import (
    AUTOTUNED,
    COMPILED,
    COPY,
    CUBLAS,
    CUBLASLT,
    CUDNN,
    MAX_AUTOTUNED,
    PTXAS,
    TIRX,
    TRITON,
    XLA,
    Result,
    Run,
)

# How much larger than cuBLASLt's an error may be and still count as equal.
EQUAL_ACCURACY = 1.1
HOLDS, FALLS_SHORT, INCOMPLETE = "holds", "falls short", "incomplete"


@dataclass(frozen=True)
class Target:
    """Bounds on the ratios of a contender's speed to that of the fastest peer."""

    title: str
    work: str
    against: str
    peers: Sequence[str]
    least: float
    mean: float | None = None
    contender: str = TIRX


INDUCTOR = (COMPILED, MAX_AUTOTUNED)
TARGETS = (
    Target("bf16 GEMM", "matmul", "cuBLAS", [CUBLAS], 0.93, 1.00),
    Target(
        "bf16 GEMM, autotuned",
        "matmul",
        "cuBLAS and Triton",
        [CUBLAS, TRITON],
        0.97,
        1.03,
        AUTOTUNED,
    ),
    Target("fp8 GEMM", "fp8", "cuBLASLt", [CUBLASLT], 1.00),
    Target(
        "GELU, exp and SwiGLU",
        "epilogues",
        "cuBLASLt and torch.compile",
        [CUBLASLT, *INDUCTOR],
        1.05,
    ),
    Target("Attention", "attention", "cuDNN", [CUDNN], 0.93, 1.03),
    Target("Softmax, norms, sums and add", "layers", "a copy", [COPY], 0.93),
    Target("Decoder block", "decoder", "XLA and torch.compile", [XLA, *INDUCTOR], 1.05),
    Target("Compiling a GEMM", "compile", "Triton", [TRITON], 1.00),
    Target("Compiling a GEMM", "compile", "ptxas alone", [PTXAS], 1 / 1.5),
)


@dataclass(frozen=True)
class Standing:
    """`ratios` are by case. `gaps` names the cases in which a contender was not timed."""

    target: Target
    ratios: dict[str, float]
    gaps: list[str]
    is_less_accurate: bool

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios.values())

    @property
    def short_cases(self) -> list[str]:
        return [case for case, ratio in self.ratios.items() if ratio < self.target.least]

    @property
    def is_mean_short(self) -> bool:
        return not self.gaps and self.mean < (self.target.mean or 0)

    @property
    def verdict(self) -> str:
        if self.short_cases or self.is_mean_short or self.is_less_accurate:
            return FALLS_SHORT
        return INCOMPLETE if self.gaps else HOLDS

    def cells(self) -> list[str]:
        target, count = self.target, len(self.ratios)
        wanted, figure = f"≥ {target.least:.2f}", rounded_down(min(self.ratios.values(), default=0))
        if count > 1:
            wanted, figure = f"each {wanted}", f"least {figure}"
        if count and target.mean:
            wanted = f"mean ≥ {target.mean:.2f}, {wanted}"
            figure = f"mean {rounded_down(self.mean)}, {figure}"
        reasons = {
            "the mean": self.is_mean_short,
            f"{len(self.short_cases)} of {count} cases": self.short_cases and count > 1,
            "accuracy": self.is_less_accurate,
            f"{len(self.gaps)} failed": self.gaps,
        }
        detail = ", ".join(reason for reason, applies in reasons.items() if applies)
        verdict = f"{self.verdict}: {detail}" if detail else self.verdict
        return [target.title, target.against, wanted, figure if count else "none", verdict]


def rounded_down(ratio: float) -> str:
    """So that a ratio just under its target does not read as the target."""
    return f"{math.floor(round(1000 * ratio, 6)) / 1000:.3f}"


def is_less_accurate(result: Result) -> bool:
    ours, theirs = (result.outcomes[name].relative_error or 0 for name in (TIRX, CUBLASLT))
    return ours > EQUAL_ACCURACY * theirs


def stand(target: Target, run: Run) -> Standing:
    def is_whole(result: Result) -> bool:
        return all(map(result.rate, (target.contender, *target.peers)))

    results = [each for each in run.results if each.work == target.work]
    ratios = {each.case: each.ratio(target.contender, target.peers) for each in results}
    # In fp8, speed can be bought with accuracy, so the errors count, also those of f32 results.
    judged = [each for each in run.results if each.work.startswith("fp8") and target.work == "fp8"]
    return Standing(
        target,
        {case: ratio for case, ratio in ratios.items() if ratio},
        [each.case for each in judged or results if not is_whole(each)],
        any(is_less_accurate(each) for each in judged if is_whole(each)),
    )


def standings(run: Run) -> list[Standing]:
    """For the targets that the run has cases for."""
    works = {result.work for result in run.results}
    return [stand(target, run) for target in TARGETS if target.work in works]
