"""The parts of the benchmark that need no GPU."""

import multiprocessing
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from built_package import BUILD, ROOT

sys.path.append(str(ROOT / "tools/bench"))

import plot
from contest import Group, Settings
from programs import Fp8Matmul, Matmul, Model
from results import AUTOTUNED, COPY, CUBLAS, CUBLASLT, TIRX, TRITON, Outcome, Result, Run, Timing
from targets import TARGETS, standings


def bench(*flags, script="table.py"):
    command = [sys.executable, ROOT / "tools/bench" / script, "--build", BUILD, *flags]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def assert_computes(folder, source, arguments, expected):
    for name, array in {**arguments, "expected": expected}.items():
        np.save(folder / name, array)
    flags = [*(f"--input={name}.npy" for name in arguments), "--expect=expected.npy"]
    command = [BUILD / "bin/tirx-run", "-", *flags]
    process = subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True)
    assert "result0 matches" in process.stdout, process.stderr


@pytest.mark.parametrize("transposed_b", [False, True])
def test_the_programs_are_matmuls(tmp_path, transposed_b):
    generator = np.random.default_rng(0)
    a, b = generator.standard_normal((24, 16)), generator.standard_normal((16, 40))
    source = Matmul(24, 40, 16, transposed_b=transposed_b).source()
    assert_computes(tmp_path, source, {"a": a, "b": b.T if transposed_b else b}, a @ b)


@pytest.mark.parametrize("result", ["bf16", "f32"])
def test_the_fp8_program_is_a_scaled_matmul(tmp_path, result):
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-4, 5, (rows, 64)).astype("f4") for rows in (24, 40))
    arguments = {"a": a, "b": b, "a_scale": np.float32(0.25), "b_scale": np.float32(3)}
    assert_computes(tmp_path, Fp8Matmul(24, 40, 64, result).source(), arguments, 0.75 * a @ b.T)


def test_every_target_can_be_measured():
    works = bench("--only", "none").stderr.partition("choose from")[2]
    assert all(target.work in works for target in TARGETS)


def test_a_model_counts_the_operations_of_its_products():
    assert Model("matmul_exp", 2, 3, 5).operations == 2 * 2 * 3 * 5
    assert Model("swiglu_mlp", 2, 3, 5).operations == 3 * 2 * 2 * 3 * 5
    assert Model("decoder_block", 2, 3, 5).operations == 180 + 4 * 2 * 2 * 3 * 3 + 2 * 2 * 2 * 3


def result_of(work, case, rates, errors=None):
    outcomes = {
        name: Outcome("", "", (errors or {}).get(name, 1e-3), Timing(10, 9, 11), rate)
        if rate
        else Outcome("it broke")
        for name, rate in rates.items()
    }
    return Result(work, case, "TFLOP/s", [], outcomes)


def run_of(*results):
    return Run({"gpu": "a card"}, list(results))


def matmuls(*rows):
    names = (TIRX, AUTOTUNED, CUBLAS, TRITON)
    return [
        result_of("matmul", f"{index}x1x1", dict(zip(names, rates, strict=True)))
        for index, rates in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("rows", "verdicts"),
    [
        ([(95, 104, 100, 90), (110, 104, 100, 90)], ["holds", "holds"]),
        # The geometric mean is under 1, though the arithmetic one is not.
        ([(94, 104, 100, 90), (106.2, 104, 100, 90)], ["falls short", "holds"]),
        ([(92, 104, 100, 90), (150, 104, 100, 90)], ["falls short", "holds"]),
        # The faster peer counts, case by case.
        ([(100, 104, 100, 90), (100, 104, 100, 104)], ["holds", "falls short"]),
        ([(100, 104, 100, None), (100, 104, 100, 90)], ["holds", "incomplete"]),
        ([(None, 104, 100, 90), (100, 104, 100, 90)], ["incomplete", "holds"]),
    ],
)
def test_a_target_bounds_the_mean_and_each_case(rows, verdicts):
    assert [each.verdict for each in standings(run_of(*matmuls(*rows)))] == verdicts


@pytest.mark.parametrize(("error", "verdict"), [(1e-4, "holds"), (1e-3, "falls short")])
def test_fp8_holds_only_at_equal_accuracy(error, verdict):
    rounded = result_of("fp8", "1x1x1", {TIRX: 101, CUBLASLT: 100})
    wide = result_of(
        "fp8 to f32", "1x1x1", {TIRX: 50, CUBLASLT: 100}, {TIRX: error, CUBLASLT: 1e-4}
    )
    assert [each.verdict for each in standings(run_of(rounded, wide))] == [verdict]


def test_a_replay_gives_the_summary_the_tables_and_the_plot(tmp_path):
    run = run_of(
        *matmuls((90, 104, 100, 90), (120, 104, 100, None)),
        result_of("layers", "softmax 8x1024 bf16", {TIRX: 99, COPY: 100}),
        Result("layers", "softmax 4x2048 bf16", failure="its process has ended"),
        Result("decoder", "decoder_block", failure="its process has ended"),
    )
    saved, picture, tables = (tmp_path / name for name in ("run.json", "run.svg", "run.md"))
    run.write(saved)
    assert Run.read(saved) == run
    process = bench("--replay", saved, "--plot", picture, "--markdown", tables)
    assert process.returncode == 1, process.stderr
    assert "mean 1.039, least 0.900" in process.stdout
    assert "incomplete: 1 failed" in process.stdout
    assert "falls short: 1 of 2 cases" in process.stdout
    assert "| **0.900** | 1.040 |" in tables.read_text()
    assert "| softmax | bf16 | 0.990 | failed |" in tables.read_text()
    *dots, _, _ = ElementTree.parse(picture).findall("{*}circle")  # The legend has two.
    assert [dot.get("fill") for dot in dots] == [plot.SHORT, *[plot.MEETS] * 4]
    assert float(dots[0].get("cx")) < float(dots[2].get("cx")) < float(dots[1].get("cx"))


CARD = '"version": 1, "gpu": "a card", "arch": "sm_90a", "sms": 132, "gigabytes_per_second": 3000'


@pytest.mark.parametrize(
    ("script", "content", "reason"),
    [
        ("table.py", '{"version": 1}', "of version 1, not 2"),
        ("table.py", '{"version": "2"}', "of version '2', not 2"),
        ("table.py", '{"version": 2, "setup": {}, "results": []}', "lacks 'gpu'"),
        ("table.py", "[]", "not what --json writes"),
        ("table.py", "", "Expecting"),
        ("report.py", "", "Expecting"),
        ("report.py", "[]", "not what --out writes"),
        ("report.py", f'{{{CARD}, "microseconds": {{"add": null}}}}', "time of 'add' is None"),
        ("report.py", f'{{{CARD}, "microseconds": {{}}, "counters": [{{}}]}}', "lacks 'memory_l1"),
    ],
)
def test_a_replay_refuses_other_files(tmp_path, script, content, reason):
    (tmp_path / "run.json").write_text(content)
    process = bench("--replay", tmp_path / "run.json", script=script)
    assert process.returncode == 1
    assert process.stderr.startswith("bench: cannot replay")
    assert reason in process.stderr


@pytest.mark.parametrize(
    ("mishap", "failure"), [("os._exit(1)", "has ended"), ("time.sleep(600)", "did not answer")]
)
def test_a_process_that_fails_loses_only_its_remaining_cases(
    tmp_path, monkeypatch, mishap, failure
):
    (tmp_path / "worker.py").write_text(f"""
import os, time
from results import Result
def serve(parent, cases, settings, quiet):
    parent.send(True)
    parent.recv()
    parent.send(Result(cases[0].work, str(cases[0])))
    parent.recv()
    {mishap}
""")
    monkeypatch.syspath_prepend(tmp_path)
    cases = [Matmul(side, 1, 1) for side in (1, 2, 3)]
    quiet = multiprocessing.get_context("forkserver").RLock()
    group = Group(cases, Settings(2), {}, quiet)
    assert group.receive(60)
    results = list(group.results(timeout=3))
    assert [each.case for each in results] == ["1x1x1", "2x1x1", "3x1x1"]
    assert [failure in each.failure for each in results] == [False, True, True]


@pytest.mark.parametrize("flags", [[], ["64"], ["--schedule", "stages=2", "--rounds", "5"]])
def test_it_says_that_it_needs_a_gpu(flags):
    process = bench(*flags)
    assert process.returncode == 1
    assert "needs a Hopper or Blackwell GPU" in process.stderr
