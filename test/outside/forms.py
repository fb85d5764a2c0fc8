"""Blackwell's instruction forms: those that tirx emits, and those that the manual lists."""

import re
import subprocess

from launches import ROOT, toolkit_program

# Modifiers that say what the instruction does anyway, or that only hint at a cache.
REDUNDANT = re.compile(r"\.(collector::a::discard|tile|L2::cache_hint)(?=\.|$)")


def form(mnemonic, mode=""):
    mnemonic = REDUNDANT.sub("", mnemonic).replace("warpx4.32x128b", "32x128b.warpx4")
    if mnemonic.startswith("cp.async"):
        # ptxas takes the group before the other modifiers as well as after them.
        return re.sub(r"(\.cta_group::\d)(.*)", r"\2\1", mnemonic)
    # Of the descriptors' fields, only M means something else for a pair of CTAs.
    if mnemonic.startswith("tcgen05.mma") and mode and not mode.startswith("M="):
        mnemonic = "tcgen05.mma"
    return f"{mnemonic} {mode}".strip()


def executed_forms(outcome, lines):
    return {form(*rest) for line, *rest in outcome.executed if line in lines}


def blackwell_lines(ptx, folder):
    """The mnemonics, by line, of the instructions that ptxas refuses for Hopper."""
    hopper = re.sub(r"\.version \S+", ".version 8.8", ptx.replace("sm_100a", "sm_90a"))
    (folder / "hopper.ptx").write_text(hopper)
    command = [toolkit_program("ptxas"), "-arch=sm_90a", "hopper.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    text = ["", *ptx.splitlines()]
    lines = map(int, re.findall(r"line (\d+); error", done.stderr))
    found = {line: re.match(r"[\s{]*(@\S+\s+)?([\w.:]+)", text[line]) for line in lines}
    return {line: match[2] for line, match in found.items() if match}


def manual_table(heading):
    """The rows of the table under a heading of docs/calibration.md, as each cell's `code`."""
    manual = (ROOT / "docs" / "calibration.md").read_text()
    section = manual.split(f"### {heading}\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall("`(.*?)`", cell) for cell in row] for row in rows]


def vouchers():
    """For each form in the manual, the outside kernel that executes it."""
    rows = manual_table("Instruction forms")
    return {name: kernel for names, (kernel,) in rows for name in names}
