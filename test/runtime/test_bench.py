"""The parts of the benchmark that need no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIRX_BUILD", ROOT / "build")).resolve()
sys.path.append(str(ROOT / "tools/bench"))

from programs import Matmul, compile_cubin  # noqa: E402
from tirx_runtime import TirxError  # noqa: E402


@pytest.mark.parametrize("transposed_b", [False, True])
def test_the_programs_are_matmuls(tmp_path, transposed_b):
    generator = np.random.default_rng(0)
    a, b = generator.standard_normal((24, 16)), generator.standard_normal((16, 40))
    for name, array in {"a": a, "b": b.T if transposed_b else b, "c": a @ b}.items():
        np.save(tmp_path / name, array)
    source = Matmul(24, 40, 16, transposed_b=transposed_b).source()
    command = [BUILD / "bin/tirx-run", "-", "--input=a.npy", "--input=b.npy", "--expect=c.npy"]
    process = subprocess.run(command, input=source, cwd=tmp_path, capture_output=True, text=True)
    assert "result0 matches" in process.stdout, process.stderr


def test_compiling_gives_a_cubin_or_the_reason():
    matmul = Matmul(256, 256, 256)
    assert compile_cubin(matmul.source(), BUILD, "sm_90a", "stages=3").startswith(b"\x7fELF")
    with pytest.raises(TirxError, match="colour"):
        compile_cubin(matmul.source(), BUILD, "sm_90a", "colour=red")


def test_it_says_that_it_needs_a_gpu():
    process = subprocess.run(
        [sys.executable, ROOT / "tools/bench/matmul.py", "--build", BUILD],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "needs a Hopper or Blackwell GPU" in process.stderr
