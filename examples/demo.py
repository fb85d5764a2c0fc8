"""Compiles JAX's matmul to a Blackwell cubin, runs it, and checks the product against NumPy.

Usage: demo.py BUILD_FOLDER
"""

import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import numpy.typing as npt

PROGRAM = Path(__file__).resolve().parent.parent / "test/inputs/jax/matmul.mlir"
ROWS, INNER, COLUMNS = 512, 1024, 768
LANDMARKS = {
    "UTMALDG": "TMA loads",
    "UTCHMMA": "tcgen05 MMAs",
    "LDTM": "tensor memory reads",
    "UTMASTG": "TMA stores",
    "SYNCS": "mbarrier operations",
}


def run(*command: str | Path) -> None:
    words = [os.path.relpath(word) if isinstance(word, Path) else word for word in command]
    print(f"\n$ {shlex.join(words)}", flush=True)
    if subprocess.run(words).returncode != 0:
        sys.exit("The demo failed.")


def random_bf16(generator: np.random.Generator, *shape: int) -> npt.NDArray[np.float32]:
    """Normal values that bfloat16 holds exactly, as float32."""
    bits = generator.standard_normal(shape, dtype=np.float32).view(np.uint32)
    return (bits & np.uint32(0xFFFF0000)).view(np.float32)


def main(build: Path) -> None:
    compiler, runner = build / "bin/tirx-opt", build / "bin/tirx-run"
    folder = build / "demo"
    folder.mkdir(exist_ok=True)

    cubin, sass = folder / "matmul.cubin", folder / "matmul.sass"
    run(compiler, PROGRAM, "--arch=sm_100a", "--emit=cubin", "-o", cubin)
    print(f"The cubin has {cubin.stat().st_size} bytes.")
    run(compiler, PROGRAM, "--arch=sm_100a", "--emit=sass", "-o", sass)
    counts = Counter(re.findall(r"\b[A-Z]+\b", sass.read_text()))
    for opcode, meaning in LANDMARKS.items():
        print(f"{counts[opcode]:5} {opcode:8} {meaning}")

    generator = np.random.default_rng(0)
    left, right = random_bf16(generator, ROWS, INNER), random_bf16(generator, INNER, COLUMNS)
    np.save(folder / "a.npy", left)
    np.save(folder / "b.npy", right)
    np.save(folder / "c.npy", left.astype(np.float64) @ right.astype(np.float64))
    inputs = ("--input", folder / "a.npy", "--input", folder / "b.npy")
    run(runner, PROGRAM, "--arch=sm_100a", *inputs, "--expect", folder / "c.npy")
    print("\nThe product matches NumPy's float64 result.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
