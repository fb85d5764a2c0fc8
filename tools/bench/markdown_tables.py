"""A run as the tables of docs/performance.md."""

import itertools
from collections.abc import Sequence

from results import AUTOTUNED, COPY, TIRX, Outcome, Result, Run
from targets import TARGETS, Target, rounded_down, standings

CASE_HEADINGS = {"attention": "Heads × length × size", "decoder": "Program", "epilogues": "Program"}


def table(rows: Sequence[Sequence[str]], is_aligned: bool = False) -> str:
    """The first row is the heading."""
    widths = [max(map(len, column)) * is_aligned for column in zip(*rows, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    lines.insert(1, f"|{'|'.join('-' * max(width + 2, 3) for width in widths)}|")
    return "\n".join(lines)


def summary(run: Run, is_aligned: bool = False) -> str:
    heading = ["Work", "Against", "Target", "Measured", "Verdict"]
    return table([heading, *(standing.cells() for standing in standings(run))], is_aligned)


def ratio_cell(result: Result, target: Target) -> str:
    """In bold if it is under the target."""
    ratio = result.ratio(target.contender, target.peers)
    if not ratio:
        return "failed"
    return f"**{rounded_down(ratio)}**" if ratio < target.least else rounded_down(ratio)


def figure_cell(result: Result, outcome: Outcome | None) -> str:
    if not outcome or not outcome.microseconds:
        return "failed"
    timing = outcome.microseconds
    figure = f"{timing.median / 1e3:.0f} ms" if result.work == "compile" else f"{outcome.rate:.0f}"
    error = f", error {outcome.relative_error:.1e}" if result.work.startswith("fp8") else ""
    return f"{figure} ({timing.spread:.1%}){error}"


def by_case(results: Sequence[Result], targets: Sequence[Target]) -> str:
    contenders = list(dict.fromkeys(name for each in results for name in each.outcomes))
    heading = [CASE_HEADINGS.get(results[0].work, "M×N×K"), *contenders]
    heading += [
        f"Ratio{', autotuned,' * (each.contender == AUTOTUNED)} to {each.against}"
        for each in targets
    ]
    rows = [
        [
            result.case.replace("x", "×") if result.case[0].isdigit() else result.case,
            *(figure_cell(result, result.outcomes.get(name)) for name in contenders),
            *(ratio_cell(result, target) for target in targets),
        ]
        for result in results
    ]
    legend = "Time" if results[0].work == "compile" else results[0].unit or "Rate"
    return f"{legend}, with the spread in brackets.\n\n{table([heading, *rows])}"


def by_row_length(results: Sequence[Result], target: Target) -> str:
    cells: dict[tuple[str, str], dict[int, str]] = {}
    for result in results:
        name, shape, element = result.case.split()
        cells.setdefault((name, element), {})[int(shape.split("x")[1])] = ratio_cell(result, target)
    lengths = sorted({length for row in cells.values() for length in row})
    rows = [[*key, *(row.get(length, "") for length in lengths)] for key, row in cells.items()]
    copies = [rate for each in results if (rate := each.rate(COPY))] or [0]
    timings = [each.outcomes[TIRX].microseconds for each in results if each.rate(TIRX)]
    spread = max((timing.spread for timing in timings if timing), default=0)
    return (
        f"By the length of a row. The copy moves {min(copies):.0f} to {max(copies):.0f} GB/s, and "
        f"tirx's spread is at most {spread:.1%}.\n\n"
        + table([["Layer", "Type", *map(str, lengths)], *rows])
    )


def everything(run: Run) -> str:
    parts = [run.describe(), summary(run)]
    for work, group in itertools.groupby(run.results, lambda result: result.work):
        results, targets = list(group), [each for each in TARGETS if each.work == work]
        body = by_row_length(results, *targets) if work == "layers" else by_case(results, targets)
        parts += [f"## {targets[0].title if targets else work}", body]
    return "\n\n".join(parts) + "\n"
