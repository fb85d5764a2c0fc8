"""Finds the syntax tree of a function, and quotes places in it."""

import ast
import linecache
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import NamedTuple

from tirx._diagnostics import quote
from tirx.errors import CompileError

Definition = ast.FunctionDef | ast.Lambda


@dataclass(frozen=True)
class Source:
    file: str
    lines: list[str]


class Position(NamedTuple):
    source: Source
    node: ast.AST

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def column(self) -> int:
        return getattr(self.node, "col_offset", 0) + 1

    def report(self, severity: str, message: str) -> str:
        """In the form of the compiler's own diagnostics."""
        place = f"{self.source.file}:{self.line}:{self.column}"
        quoted = quote(self.source.lines[self.line - 1], self.column)
        return "\n".join([f"{place}: {severity}: {message}", *quoted])


def read_source(function: FunctionType) -> Source:
    """Notebooks and doctests leave their cells in `linecache` too."""
    file = function.__code__.co_filename
    lines = linecache.getlines(file, function.__globals__)
    if not lines:
        raise CompileError(
            f"{file}:{function.__code__.co_firstlineno}: error: the source of "
            f"'{function.__name__}' is not available; define it in a file or a notebook cell, "
            "not with exec or at the plain Python prompt"
        )
    return Source(file, lines)


def parse(code: CodeType, source: Source) -> Definition:
    try:
        found = (_find_lambda if code.co_name == "<lambda>" else _find_def)(code, source)
    except (SyntaxError, IndexError):
        found = None
    place = f"{source.file}:{code.co_firstlineno}"
    if isinstance(found, ast.AsyncFunctionDef):
        raise CompileError(f"{place}: error: a kernel cannot use an async function")
    if found is None:
        raise CompileError(
            f"{place}: error: '{code.co_name}' is not here; if the file has changed, load it again"
        )
    return found


def _header_line(source: Source, first: int) -> int:
    """The line of the `def`, behind any decorators."""
    lines = enumerate(source.lines[first - 1 :], first)
    return next((n for n, line in lines if line.split()[:1] in (["def"], ["async"])), first)


def _continues(line: str, head: str) -> bool:
    rest = line.lstrip()
    return rest[:1] in ("", "#", ")", "]") or len(line) - len(rest) > len(head) - len(head.lstrip())


def _find_def(code: CodeType, source: Source) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    # Only its own lines are parsed, since the file may be long. A header keeps their columns.
    first = code.co_firstlineno
    last = max(end or start or first for start, end, _, _ in code.co_positions())
    last = max(last, _header_line(source, first))
    while last < len(source.lines) and _continues(source.lines[last], source.lines[first - 1]):
        last += 1  # Statements such as a dead branch leave no code.
    text = "".join(source.lines[first - 1 : last])
    is_indented = text[0].isspace()
    header = "\n" * (first - 2) + "if 1:\n" if is_indented else "\n" * (first - 1)
    node = ast.parse(header + text).body[0]
    node = node.body[0] if isinstance(node, ast.If) else node
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == code.co_name:
        return node
    return None


def _find_lambda(code: CodeType, source: Source) -> ast.Lambda | None:
    # A line may hold several. The right one is the innermost whose body holds all the code.
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    found = None
    for node in ast.walk(ast.parse("".join(source.lines))):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            start = node.body.lineno, node.body.col_offset
            end = node.body.end_lineno or 0, node.body.end_col_offset or 0
            if all(start <= first and last <= end for first, last in spans):
                found = node
    return found
