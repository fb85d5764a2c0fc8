"""tirx-run --accuracy, against the same figures from NumPy."""

import re
import subprocess

import numpy as np
import pytest
from contractions import Contraction
from harness import ROOT, normal


def accuracy(tirx, source, arrays, folder, *flags):
    for position, array in enumerate(arrays):
        np.save(folder / f"{position}.npy", array)
    inputs = [f"--input={folder}/{position}.npy" for position in range(len(arrays))]
    command = [tirx.binaries / "tirx-run", tirx.file(source), "--accuracy", *inputs, *flags]
    command += [f"--arch={tirx.arch}", f"--device={tirx.device}"]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


@pytest.mark.parametrize("on_memrefs", [False, True])
def test_figures(tirx, on_memrefs, tmp_path):
    a, b, c = normal("bf16", (24, 64), (64, 40), (24, 40))
    source = Contraction().on_memrefs() if on_memrefs else Contraction().on_tensors()
    arrays = [a, b, c][: 2 + on_memrefs]
    done = accuracy(tirx, source, arrays, tmp_path, f"--output={tmp_path}/out.npy")
    assert done.returncode == 0, done.stderr

    exact = a.astype(np.float64) @ b + c * on_memrefs
    errors = np.abs(np.load(tmp_path / "out.npy") - exact)
    ulps = errors / 2.0 ** (np.floor(np.log2(np.abs(exact))) - 7)
    pattern = r"relative error (\S+)\n  worst: (\S+) ULP at \[(\d+), (\d+)\]"
    relative, worst, row, column = map(float, re.search(pattern, done.stdout).groups())
    assert relative == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(exact), rel=0.01)
    assert worst == pytest.approx(ulps.max(), rel=0.01)
    assert ulps[int(row), int(column)] == pytest.approx(ulps.max())


def test_overflow_is_counted_apart(tirx, tmp_path):
    large = np.full((8, 16), 100.0)
    done = accuracy(tirx, Contraction(element="f16").on_tensors(), [large, large.T], tmp_path)
    assert "left out: 64 with a NaN or an infinity" in done.stdout
    assert "inf instead of 160000" in done.stdout


def test_integers(tirx, tmp_path):
    ones = np.ones((8, 8), np.int8)
    source = Contraction(element="i8", result="i32").on_tensors()
    assert "against float64: exact" in accuracy(tirx, source, [ones, ones], tmp_path).stdout


def test_a_kernel_for_the_hardware_is_refused(tirx, tmp_path):
    if tirx.arch != "sm_100a":
        pytest.skip("it is written for tensor memory")
    done = accuracy(tirx, ROOT / "examples/attention/flash_attention_4.mlir", [], tmp_path)
    assert done.returncode == 1
    assert re.search(
        r"flash_attention_4.mlir:\d+:\d+: error: .* no meaning in float64", done.stderr
    )
