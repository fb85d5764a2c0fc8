"""Checks that a file prints as it is written, but for the names of its values, and that it comes
back the same through the generic form and through bytecode."""

import difflib
import re
import subprocess
import sys
from pathlib import Path


def tirx_opt(source, *flags):
    return subprocess.run(
        ["tirx-opt", *flags], input=source, stdout=subprocess.PIPE, check=True
    ).stdout


def essence(text):
    """The lines that are not comments, with each function's values numbered as they appear."""
    lines, numbers = [], {}
    for line in text.decode().splitlines():
        if "func.func" in line:
            numbers.clear()
        if line and not line.startswith("//"):
            lines.append(
                re.sub(
                    r"%\w+",
                    lambda name: numbers.setdefault(name[0], f"%{len(numbers)}"),
                    line,
                )
            )
    return lines


source = Path(sys.argv[1]).read_bytes()
for form in (
    [],
    ["--mlir-print-op-generic"],
    ["--mlir-print-debuginfo"],
    ["--emit-bytecode"],
):
    returned = tirx_opt(tirx_opt(source, *form))
    changes = list(difflib.unified_diff(essence(source), essence(returned), lineterm=""))
    if changes:
        sys.exit("\n".join([f"changed through {form}:", *changes]))
