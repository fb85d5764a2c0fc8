"""Checks that a program, stopped at every stage and fed back as text, ends in the same PTX as when
it is compiled in one go. Usage: resume.py FILE [tirx-opt's flags]"""

import difflib
import re
import subprocess
import sys
from pathlib import Path

STAGES = ["tile", "placed", "pipelined", "specialized", "explicit", "nvvm"]
LINE_INFORMATION = re.compile(r"\s*(\.loc|\.file|\$L__tmp\d+:|$)")


def emit(source, stage, *flags):
    command = ["tirx-opt", f"--emit={stage}", *sys.argv[2:], *flags]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, check=True).stdout


def instructions(source):
    lines = emit(source, "ptx").decode().splitlines()
    return [line for line in lines if not LINE_INFORMATION.match(line)]


def require_same(what, expected, actual):
    changes = list(difflib.unified_diff(expected, actual, lineterm="", n=2))
    if changes:
        sys.exit("\n".join([f"{what} differs:", *changes[:60]]))


source = Path(sys.argv[1]).read_bytes()
expected = instructions(source)
if not any(".entry" in line for line in expected):
    sys.exit("the program has no kernel")

# Each stage starts from the text of the one before, with locations and without them in turn.
text = source
for number, stage in enumerate(STAGES):
    text = emit(text, stage, *(["--mlir-print-debuginfo"] if number % 2 else []))
    direct, resumed = (emit(start, stage).decode().splitlines() for start in (source, text))
    require_same(f"the stage {stage}", direct, resumed)
require_same("the PTX", expected, instructions(text))
