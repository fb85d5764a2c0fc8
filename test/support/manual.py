"""Runs the code blocks of the README and the manual.

A page's blocks run in order in a scratch copy of the checkout; its Python blocks are one script.
An `mlir` block must compile, and a `c` block is a whole program. A first line can say otherwise:

    // From examples/x.mlir    an excerpt: its lines are in that file, which other tests run
    # Needs a GPU.             it stands alone, and runs only on one
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from built_package import BUILD, ROOT

# test/lit/tirx-opt/reference.test checks the examples of reference.md.
PAGES = [ROOT / "README.md", *(p for p in sorted(ROOT.glob("docs/*.md")) if p.stem != "reference")]
OUTPUT_LANGUAGES = {"text", "diff"}  # test_gemm_ladder.py holds the diffs against the compiler

# These would run the tests from within, or download. CI runs them, and test_wheel.py installs.
STAND_INS = {
    "dev": f"""
[ "$1" = install ] && exec cmake --install '{BUILD}' --prefix "$2"
'{ROOT}/dev' help | grep -Eq "^  $1 ($2|\\[)"
""",
    "bin/pip": '[ "$1" = install ]',
}
COMMANDS = {
    "sh": "bash -euo pipefail {file}",
    "mlir": "tirx-opt {file} --emit=ptx",
    "c": "cc -Wall -Werror {file} -Iinclude -Lbuild/lib -Wl,-rpath,build/lib -ltirx_compiler "
    "-ltirx_runtime && ./a.out",
}


class Block(NamedTuple):
    language: str
    line: int  # of its text, from 0
    text: str

    @property
    def origin(self):
        found = re.match(r"(?://|#) From (\S+)\n", self.text)
        return found and ROOT / found[1]

    @property
    def needs_gpu(self):
        return self.text.startswith("# Needs a GPU.")

    @property
    def runs_anywhere(self):
        return not (self.language in OUTPUT_LANGUAGES or self.origin or self.needs_gpu)


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            found[2], text.count("\n", 0, found.start(3)), re.sub(f"(?m)^{found[1]}", "", found[3])
        )
        for found in re.finditer(r"(?ms)^( *)```(\w*)[^\n]*\n(.*?)^\1```$", text)
    ]


def check_excerpt(block):
    """Only spacing may differ, and a line of `...` skips."""
    rest = "".join(block.origin.read_text().split())
    for part in re.split(r"(?m)^\s*\.\.\.$", block.text.partition("\n")[2]):
        _, found, rest = rest.partition("".join(part.split()))
        assert found, f"{block.origin} lacks this, or has it earlier:\n{part}"


def make_checkout(folder):
    for name in ("examples", "include", "test", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "build").symlink_to(BUILD)
    (folder / "bin").mkdir()
    for name, script in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)


def llvm_folders():
    """Where the build's mlir-opt and FileCheck are."""
    cache = BUILD / "CMakeCache.txt"
    found = cache.exists() and re.search(r"TIRX_LLVM_CONFIG:\w+=(.*)", cache.read_text())
    prefix = found and Path(found[1]).resolve().parents[1]
    return [prefix / "bin", prefix / "libexec/llvm"] if prefix else []


def run(blocks, folder, python=sys.executable, environment=None):
    """As one script, in which each block has the line number that it has on its page."""
    make_checkout(folder)
    lines = []
    for block in blocks:
        lines += [""] * (block.line - len(lines))
        if block.language == "python":
            lines += block.text.splitlines()
            continue
        file = folder / f"line_{block.line}.{block.language}"
        file.write_text(block.text)
        command = COMMANDS[block.language].format(file=file.name)
        lines.append(f"__import__('subprocess').run({command!r}, shell=True, check=True)")
    (folder / "page.py").write_text("\n".join(lines))
    if environment is None:
        path = [
            folder / "bin",
            BUILD / "bin",
            Path(python).parent,
            *llvm_folders(),
            os.environ["PATH"],
        ]
        environment = os.environ | {"PATH": os.pathsep.join(map(str, path))}
    process = subprocess.run(
        [python, "page.py"], cwd=folder, env=environment, capture_output=True, timeout=900
    )
    printed = process.stdout[-1000:] + process.stderr[-4000:]
    assert process.returncode == 0, printed.decode(errors="replace")
