"""Feeds tirx-opt mutated IR. It must end with status 0, or with status 1 and an error that is not a
crash; and whatever it prints, it must read back.

The seeds are the parts of the given .mlir files, in their own syntax and in the generic form.
"""

import argparse
import random
import re
import subprocess
import sys
from pathlib import Path

TOKEN = re.compile(
    r'"[^"\n]*"|\d+|[%#!@^]?[A-Za-z_][\w.]*?(?=x[\d?bfi]|\b(?!\.))|%\w+|->|\s+|.'
)
NUMBERS = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "16",
    "33",
    "64",
    "128",
    "-1",
    "1048576",
    str(2**31),
    str(2**63),
]
CRASH = re.compile(r"internal error|Sanitizer|runtime error:")


def tirx_opt(source, flags, seconds=60):
    return subprocess.run(
        ["tirx-opt", *flags],
        input=source,
        capture_output=True,
        timeout=seconds,
        check=False,
    )


def read_seeds(paths):
    seeds = []
    for path in paths:
        text = path.read_bytes()
        generic = tirx_opt(
            text, ["--split-input-file", "--mlir-print-op-generic"]
        ).stdout
        for form in (text, generic):
            parts = (
                re.sub("//.*", "", part) for part in form.decode().split("// -----")
            )
            seeds.append([part for part in parts if part.strip()])
    return [parts for parts in seeds if parts]


def kind_of(token):
    if token[0].isalpha():
        return (
            "op"
            if "." in token
            else "type"
            if re.fullmatch(r"b?[fi]\d+|index", token)
            else "a"
        )
    return "0" if token.isdigit() else token[0]


def mutate(text, chance):
    """Most changes swap a token for another of its kind, which often gets past the parser."""
    if chance.random() < 0.2:
        lines = text.splitlines(keepends=True)
        line = chance.randrange(len(lines))
        moved = lines[line] if chance.random() < 0.3 else lines.pop(line)
        lines.insert(
            chance.randint(0, len(lines)), moved if chance.random() < 0.6 else "\n"
        )
        return "".join(lines)
    tokens = TOKEN.findall(text)
    places = [
        i for i, token in enumerate(tokens) if token[-1].isalnum() or token[0] == '"'
    ]
    if not places:
        return text
    place = chance.choice(places)
    kind, roll = kind_of(tokens[place]), chance.random()
    other = chance.choice([tokens[i] for i in places if kind_of(tokens[i]) == kind])
    if kind == "0" and roll < 0.5:
        other = chance.choice([*NUMBERS, "?"])
    elif kind == "type" and roll < 0.5:
        other = chance.choice(
            ["i1", "i8", "i32", "i64", "index", "f16", "bf16", "f32", "f64"]
        )
    if roll < 0.15:
        del tokens[place : place + chance.randint(1, 4)]
    elif roll < 0.55 and kind != "%":
        tokens = [other if token == tokens[place] else token for token in tokens]
    else:
        tokens[place] = other
    return "".join(tokens)


def find_fault(source, flags):
    """Returns whether the source was accepted, and what went wrong, if anything."""
    try:
        result = tirx_opt(source, flags)
    except subprocess.TimeoutExpired:
        return False, "it hangs"
    messages = result.stderr.decode(errors="replace")
    if result.returncode not in (0, 1) or CRASH.search(messages):
        return False, f"it crashes with status {result.returncode}\n{messages}"
    if result.returncode == 1:
        return False, None if "error" in messages else "it fails in silence"
    if re.search(rb"^module", result.stdout, re.MULTILINE):
        again = tirx_opt(result.stdout, [])
        if again.returncode:
            return (
                True,
                f"its output does not parse\n{again.stderr.decode(errors='replace')}",
            )
    return True, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--flags", action="append", help="one choice of tirx-opt's flags"
    )
    parser.add_argument(
        "--keep", type=Path, default=Path(), help="where to put failing inputs"
    )
    options = parser.parse_args()

    chance = random.Random(options.seed)
    seeds = read_seeds(options.files)
    accepted = faults = 0
    for case in range(options.cases):
        text = chance.choice(chance.choice(seeds))
        for _ in range(chance.choice([1, 1, 1, 2, 3])):
            text = mutate(text, chance) or "\n"
        flags = chance.choice(options.flags or [""])
        was_accepted, fault = find_fault(text.encode(), flags.split())
        accepted += was_accepted
        if fault:
            faults += 1
            kept = options.keep / f"fuzz-{options.seed}-{case}.mlir"
            kept.write_text(text)
            print(f"tirx-opt {kept} {flags}: {fault}", flush=True)
    print(f"{options.cases} cases, {accepted} accepted, {faults} faults")
    # A run in which all or none get through has tested only half of what it should.
    return 1 if faults or accepted in (0, options.cases) else 0


sys.exit(main())
