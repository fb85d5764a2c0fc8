"""examples/gemm, and the documents that quote it."""

import re

import numpy as np
import pytest
from harness import ROOT, assert_close, normal

GEMM = ROOT / "examples" / "gemm"
STEPS = {
    (int(step), arch): (tuple(map(int, shape.split("x"))), schedule)
    for step, archs, shape, schedule in (
        line.split() for line in (GEMM / "ladder.txt").read_text().splitlines() if line[0] != "#"
    )
    for arch in archs.split(",")
}
EXCERPTS = re.findall(
    r"^```diff step=(\d) emit=(\w+)(?: arch=(\w+))?\n(.*?)^```",
    (ROOT / "docs" / "gemm.md").read_text(),
    re.MULTILINE | re.DOTALL,
)
MANUAL = (ROOT / "docs" / "explicit.md").read_text()
DOUBLED, REVERSED = re.findall(r"^```mlir\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def multiply(tirx, name, m, n, k, **options):
    a, b = normal("bf16", (m, k), (k, n))
    run = tirx.run(GEMM / f"{name}.mlir", [a, b], **options)
    assert_close(run.output, a @ b, "bf16")
    return run


@pytest.mark.parametrize("step", range(1, 10))
def test_step(tirx, step):
    shape, schedule = STEPS[step, tirx.arch]
    run = multiply(tirx, "matmul", *shape, schedule=schedule, seed=step)
    assert run.kernels == ["matmul_0"]


def test_last_step_takes_unaligned_operands(tirx):
    run = multiply(tirx, "matmul", 70, 45, 331, schedule=STEPS[9, tirx.arch][1])
    assert run.kernels == ["matmul_0_unaligned"]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("first_step", (128, 128, 64)),
        ("last_step", (600, 264, 328)),
        ("two_roles", (300, 136, 328)),
    ],
)
def test_by_hand(tirx, name, shape):
    if name != "two_roles" and tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")
    multiply(tirx, name, *shape)


def first_kernel(tirx, step, stage):
    text = tirx.emit(GEMM / "matmul.mlir", stage, STEPS[step, tirx.arch][1]).read_text()
    return text.split('"matmul_0_unaligned"')[0]


def pattern_of(line):
    """Matches an op that begins as the line does, whatever its values and layouts are called."""
    parts = re.split(r"[%#]\w+", line[1:].strip())
    return re.compile(r"^ *" + r"[%#][\w#]+".join(map(re.escape, parts)), re.MULTILINE)


def test_the_walk_quotes_the_compiler(tirx):
    assert {int(step) for step, *_ in EXCERPTS} == set(range(1, 10))
    for number, stage, arch, excerpt in EXCERPTS:
        if (arch or "sm_100a") != tirx.arch:
            continue
        step, position = int(number), 0
        now = first_kernel(tirx, step, stage)
        for line in excerpt.splitlines():
            found = pattern_of(line).search(now, 0 if line[0] == "-" else position)
            assert bool(found) == (line[0] != "-"), f"step {step}: {line}"
            position = found.end() if found else position
            if line[0] != " ":
                was_there = pattern_of(line).search(first_kernel(tirx, step - 1, stage))
                assert bool(was_there) == (line[0] == "-"), f"before step {step}: {line}"


def test_the_manual_s_kernels(tirx):
    rows, vector = normal("f32", (256, 64), (128,))
    assert np.array_equal(tirx.run(DOUBLED, [rows]).output, 2 * rows)
    assert np.array_equal(tirx.run(REVERSED, [vector]).output, np.abs(vector[::-1]))


def test_the_manual_s_error(tirx):
    (message,) = re.findall(r"^error: .*", MANUAL, re.MULTILINE)
    assert message in tirx.refusal(DOUBLED.replace("%i = %c0", "%i = %c32", 1))
