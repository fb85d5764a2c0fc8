"""Makes messages about generated MLIR show the Python that it came from."""

import linecache
import os
import re

_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (error|warning|remark|note): ")
_LOCATION = re.compile(r' loc\((?:callsite\()*"((?:[^"\\]|\\..)*)":(\d+):(\d+)[^{]*$')
_FINDING_PLACE = re.compile(r" at (.+):(\d+):(\d+) \(ptx:\d+\)")


def quote(line: str, column: int) -> list[str]:
    """A line, and a caret under a column, which counts bytes from 1."""
    before = line.encode()[: column - 1].decode(errors="ignore")
    return [line.rstrip(), "".join(c if c == "\t" else " " for c in before) + "^"]


def _quote_place(file: str, line: str, column: str) -> list[str]:
    text = linecache.getline(file, int(line))
    return quote(text, int(column)) if text else []


def _origin(source: str, line: int) -> tuple[str, str, str] | None:
    """The first location that the MLIR gives at or after a line."""
    found = next(filter(None, map(_LOCATION.search, source.splitlines()[line - 1 :])), None)
    if not found:
        return None
    name = re.sub(rb"\\(..)", lambda code: bytes.fromhex(code[1].decode()), found[1].encode())
    return os.fsdecode(name), found[2], found[3]


def in_python(diagnostics: str, filename: str, source: str) -> str:
    """MLIR's parser reports places in `source`, and the compiler cannot quote a notebook's cell."""
    lines: list[str] = []
    is_quoting_mlir = False
    for line in diagnostics.splitlines():
        found = _DIAGNOSTIC.match(line)
        if not found:
            lines += [] if is_quoting_mlir else [line]
            continue
        origin = _origin(source, int(found[2])) if found[1] == filename else None
        is_quoting_mlir = origin is not None
        file, row, column = origin or (found[1], found[2], found[3])
        lines.append(f"{file}:{row}:{column}{line[found.end(3) :]}")
        if origin or not os.path.exists(file):
            lines += _quote_place(file, row, column)
    return "\n".join(lines)


def with_lines(finding: str) -> str:
    """A finding of the simulator, with the source line under each place."""
    lines = []
    for line in finding.splitlines():
        found = _FINDING_PLACE.search(line)
        lines += [line, *(_quote_place(*found.groups()) if found else [])]
    return "\n".join(lines)
