"""What a benchmark found, and its file."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

VERSION = 2

TIRX, AUTOTUNED = "tirx", "tirx, autotuned"
CUBLAS, CUBLASLT, CUDNN, TRITON = "cuBLAS", "cuBLASLt", "cuDNN", "Triton"
COPY, PTXAS, XLA = "copy", "ptxas", "XLA"
COMPILED, MAX_AUTOTUNED = "torch.compile", "torch.compile, max-autotune"

Parsed = TypeVar("Parsed")


def read_replay(path: Path, writer: str, version: int, parse: Callable[[Any], Parsed]) -> Parsed:
    """Parses the JSON that the flag `writer` wrote, or exits with the reason."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] == version:
            return parse(content)
        reason = f"it is of version {content['version']!r}, not {version}"
    except (OSError, ValueError) as error:
        reason = str(error)
    except KeyError as error:
        reason = f"it is not what {writer} writes: it lacks {error}"
    except (TypeError, AttributeError):
        reason = f"it is not what {writer} writes"
    sys.exit(f"bench: cannot replay {path}: {reason}")


@dataclass(frozen=True)
class Timing:
    """In microseconds. A launch is late if the GPU may have waited for the host to enqueue it."""

    median: float
    lower_quartile: float
    upper_quartile: float
    late_share: float = 0

    @property
    def spread(self) -> float:
        return (self.upper_quartile - self.lower_quartile) / self.median


@dataclass
class Outcome:
    """How one contender did on one case. `form` is what it chose before it was timed."""

    failure: str = ""
    form: str = ""
    relative_error: float | None = None
    microseconds: Timing | None = None
    rate: float | None = None


@dataclass
class Result:
    """One case. `peers` are the contenders to beat; `unit` is that of the rates."""

    work: str
    case: str
    unit: str = ""
    peers: list[str] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    failure: str = ""

    def rate(self, contender: str) -> float | None:
        return self.outcomes.get(contender, Outcome()).rate

    def fastest(self, contenders: Iterable[str]) -> str | None:
        timed = [name for name in contenders if self.rate(name)]
        return max(timed, key=lambda name: self.rate(name) or 0, default=None)

    def ratio(self, contender: str, peers: Iterable[str]) -> float | None:
        """Above 1 if the contender is faster than all of the peers that were timed."""
        ours, theirs = self.rate(contender), self.rate(self.fastest(peers) or "")
        return ours / theirs if ours and theirs else None

    @property
    def has_failed(self) -> bool:
        return bool(self.failure) or any(each.failure for each in self.outcomes.values())


@dataclass
class Run:
    """`setup` describes the card, the software and the options."""

    setup: dict[str, str]
    results: list[Result] = field(default_factory=list)

    def describe(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.setup.items())

    def write(self, path: Path) -> None:
        content = {"version": VERSION, **dataclasses.asdict(self)}
        path.write_text(json.dumps(content, indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Run":
        def result(fields: dict[str, Any]) -> Result:
            for outcome in fields["outcomes"].values():
                outcome["microseconds"] = outcome["microseconds"] and Timing(
                    **outcome["microseconds"]
                )
            fields["outcomes"] = {
                name: Outcome(**each) for name, each in fields["outcomes"].items()
            }
            return Result(**fields)

        def run(content: dict[str, Any]) -> "Run":
            setup = {"gpu": content["setup"]["gpu"], **content["setup"]}
            return cls(setup, list(map(result, content["results"])))

        return read_replay(path, "--json", VERSION, run)
