"""Feeds tirx-opt mutated IR. It must end with status 0, or with status 1 and an error that is not a
crash; and whatever it prints, it must read back.

The seeds are the functions of the given .mlir files, in their own syntax and in the generic form.
The flags must leave MLIR as the output.
"""

import argparse
import random
import re
import subprocess
import sys
from pathlib import Path

TOKEN = re.compile(r'"[^"\n]*"|\d+|[%#!@^]?[A-Za-z_][\w.]*?(?=x[\d?bfi]|\b(?!\.))|%\w+|->|\s+|.')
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
SEPARATOR = "// -----"
BATCH = 50
CRASH = re.compile(r"tirx-opt: |Sanitizer|runtime error:")


def tirx_opt(sources, flags):
    return subprocess.run(
        ["tirx-opt", "--split-input-file", "--mlir-disable-threading", *flags],
        input=f"\n{SEPARATOR}\n".join(sources).encode(),
        capture_output=True,
        timeout=120,
        check=False,
    )


def read_seeds(path):
    """Each function that stands alone in the file, after the aliases that it may use."""
    seeds = []
    for part in path.read_text().split(SEPARATOR):
        aliases, *functions = re.split(r"(?m)^(?=func\.func)", re.sub("//.*", "", part))
        seeds += [aliases + function for function in functions] or [aliases]
    generic = tirx_opt(seeds, ["--mlir-print-op-generic"]).stdout.decode().split(SEPARATOR)
    return [seed for seed in seeds + generic if seed.strip()]


def kind_of(token):
    if token[0].isalpha():
        return "op" if "." in token else "type" if re.fullmatch(r"b?[fi]\d+|index", token) else "a"
    return "0" if token.isdigit() else token[0]


def mutate(text, chance):
    """Most changes swap a token for another of its kind, which often gets past the parser."""
    if chance.random() < 0.2:
        lines = text.splitlines(keepends=True)
        line = chance.randrange(len(lines))
        moved = lines[line] if chance.random() < 0.3 else lines.pop(line)
        lines.insert(chance.randint(0, len(lines)), moved if chance.random() < 0.6 else "\n")
        return "".join(lines)
    tokens = TOKEN.findall(text)
    places = [i for i, token in enumerate(tokens) if token[-1].isalnum() or token[0] == '"']
    if not places:
        return text
    place = chance.choice(places)
    kind, roll = kind_of(tokens[place]), chance.random()
    other = chance.choice([tokens[i] for i in places if kind_of(tokens[i]) == kind])
    if kind == "0" and roll < 0.5:
        other = chance.choice([*NUMBERS, "?"])
    elif kind == "type" and roll < 0.5:
        other = chance.choice(["i1", "i8", "i32", "i64", "index", "f16", "bf16", "f32", "f64"])
    if roll < 0.1:
        del tokens[place : place + chance.randint(1, 4)]
    elif roll < 0.7 and kind != "%":
        tokens = [other if token == tokens[place] else token for token in tokens]
    else:
        tokens[place] = other
    return "".join(tokens)


def find_fault(sources, flags):
    """Returns how many of the sources were accepted, and what went wrong, if anything."""
    try:
        result = tirx_opt(sources, flags)
    except subprocess.TimeoutExpired:
        return 0, "it hangs"
    messages = result.stderr.decode(errors="replace")
    if result.returncode not in (0, 1) or CRASH.search(messages):
        return 0, f"it crashes with status {result.returncode}\n{messages[-2000:]}"
    printed = [part for part in result.stdout.decode().split(SEPARATOR) if part.strip()]
    # Text that would crash MLIR's parser is refused as a whole, with one error.
    if result.stdout and messages.count("error") < len(sources) - len(printed):
        return 0, "it fails in silence"
    again = tirx_opt(printed, [])
    if again.returncode:
        return 0, f"its output does not parse\n{again.stderr.decode(errors='replace')}"
    return len(printed), None


def mutant(seeds, chance):
    text = chance.choice(chance.choice(seeds))
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        text = mutate(text, chance) or "\n"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--flags", action="append", help="one choice of tirx-opt's flags")
    parser.add_argument("--keep", type=Path, default=Path(), help="where to put failing inputs")
    options = parser.parse_args()

    chance = random.Random(options.seed)
    seeds = [read_seeds(path) for path in options.files]
    accepted = faults = 0
    for first in range(0, options.cases, BATCH):
        batch = [mutant(seeds, chance) for _ in range(min(BATCH, options.cases - first))]
        flags = chance.choice(options.flags or [""])
        count, batch_fault = find_fault(batch, flags.split())
        accepted += count
        if not batch_fault:
            continue
        faults += 1
        print(f"in the cases from {first}: {batch_fault}")
        for case, text in enumerate(batch, first):
            _, fault = find_fault([text], flags.split())
            if fault:
                kept = options.keep / f"fuzz-{options.seed}-{case}.mlir"
                kept.write_text(text)
                print(f"tirx-opt {kept} {flags}: {fault.splitlines()[0]}", flush=True)
    print(f"{options.cases} cases, {accepted} accepted, {faults} batches with faults")
    # A run in which all or none get through has tested only half of what it should.
    return 1 if faults or accepted in (0, options.cases) else 0


sys.exit(main())
