"""Writes the IR of the kernel that is being translated, as text."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tirx.language.source import Position, Source

MAX_STEPS = 200_000


class OutsideKernelError(RuntimeError):
    """A function of the language was called by ordinary Python."""


@dataclass
class Block:
    lines: list[str] = field(default_factory=list)
    scalars: dict[str, str] = field(default_factory=dict)  # The name of each pure scalar op's text.
    is_speculatable: bool = True  # Whether it is cheap and safe to run when it is not needed.


def quoted(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    escaped = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data)
    return f'"{"".join(escaped)}"'


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


class Builder:
    def __init__(self, name: str, source: Source, node: ast.AST) -> None:
        self.name = name
        self.helpers: dict[object, Any] = {}  # Each Python function is parsed once.
        self.blocks = [Block()]
        # What encloses the next op: "if", "loop", "grid", "launch", "role" or "per_thread".
        self.scopes: list[str] = []
        self.source, self.node = source, node
        self.last_return = node
        self.callers: list[Position] = []
        self.target = ""  # The variable being assigned, which names buffers and channels.
        self.grid: list[tuple[object, object, object]] = []  # Each axis's index, size and step.
        self._values = self._steps = self._launches = 0
        self._files: dict[str, str] = {}

    @property
    def position(self) -> Position:
        return Position(self.source, self.node)

    @property
    def is_on_host(self) -> bool:
        return all(scope == "if" for scope in self.scopes)

    def location(self) -> str:
        text = self._spelled(self.position)
        for caller in reversed(self.callers):
            text = f"callsite({text} at {self._spelled(caller)})"
        return f"loc({text})"

    def _spelled(self, position: Position) -> str:
        file = position.source.file
        if file not in self._files:
            self._files[file] = quoted(file)
        return f"{self._files[file]}:{position.line}:{position.column}"

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise ValueError(
                f"the kernel has more than {MAX_STEPS:,} steps once its helpers are inlined and "
                "its loops unrolled; use range instead of tl.static_range"
            )

    def new_name(self) -> str:
        self._values += 1
        return f"%{self._values}"

    def new_kernel_name(self) -> str:
        self._launches += 1
        stem = re.sub(r"[^A-Za-z0-9]", "_", self.name)
        return f"{stem if stem[0].isalpha() else 'k' + stem}_{self._launches - 1}"

    def op(self, text: str, results: int = 0) -> list[str]:
        """Appends an op, whose text may hold regions, and returns the names of its results."""
        self.count_step()
        names = [self.new_name() for _ in range(results)]
        block = self.blocks[-1]
        block.lines.append(f"{listed(names)}{' = ' if names else ''}{text} {self.location()}")
        block.is_speculatable = False
        return names

    def value(self, text: str) -> str:
        return self.op(text, 1)[0]

    def scalar(self, text: str, is_speculatable: bool = True) -> str:
        """A pure op on scalars. Equal ones get one name, so that equal indices can be told."""
        for block in self.blocks:
            if text in block.scalars:
                return block.scalars[text]
        block = self.blocks[-1]
        is_speculatable &= block.is_speculatable
        block.scalars[text] = self.value(text)
        block.is_speculatable = is_speculatable
        return block.scalars[text]

    @contextmanager
    def inside(self, block: Block, scope: str) -> Iterator[Block]:
        self.blocks.append(block)
        self.scopes.append(scope)
        yield block
        self.scopes.pop()
        self.blocks.pop()

    def splice(self, block: Block) -> None:
        """Appends the ops of a speculatable block."""
        self.blocks[-1].lines += block.lines
        self.blocks[-1].scalars.update(block.scalars)


def region(block: Block, header: str = "") -> str:
    lines = ("  " + line.replace("\n", "\n  ") for line in block.lines)
    return "\n".join(["{", *([header] if header else []), *lines, "}"])


_current: ContextVar[Builder | None] = ContextVar("builder", default=None)


def builder() -> Builder:
    current = _current.get()
    if current is None:
        raise OutsideKernelError("tirx.language works only inside a function under @tirx.kernel")
    return current


@contextmanager
def building(current: Builder | None) -> Iterator[None]:
    token = _current.set(current)
    try:
        yield
    finally:
        _current.reset(token)
