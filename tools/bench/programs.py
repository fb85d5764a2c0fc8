"""Matmuls as a frontend writes them, and their compilation."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tirx_runtime import TirxError


def compile_to(
    stage: str, source: str, build: Path, arch: str, schedule: str, flags: Sequence[str] = ()
) -> bytes:
    """An empty schedule leaves every choice to the compiler."""
    command = [str(build / "bin/tirx-opt"), "-", f"--arch={arch}", f"--emit={stage}", *flags]
    if schedule:
        command.append(f"--schedule={schedule}")
    process = subprocess.run(command, input=source.encode(), capture_output=True)
    if process.returncode != 0:
        raise TirxError(process.stderr.decode(errors="replace").strip())
    return process.stdout


def compile_cubin(source: str, build: Path, arch: str, schedule: str) -> bytes:
    return compile_to("cubin", source, build, arch, schedule)


@dataclass(frozen=True)
class Matmul:
    m: int
    n: int
    k: int
    element: str = "bf16"
    transposed_b: bool = False

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    def source(self) -> str:
        a = f"tensor<{self.m}x{self.k}x{self.element}>"
        b_shape = f"{self.n}x{self.k}" if self.transposed_b else f"{self.k}x{self.n}"
        b = f"tensor<{b_shape}x{self.element}>"
        c = f"tensor<{self.m}x{self.n}x{self.element}>"
        maps = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("m, k", "n, k", "m, n"))
        indexing = f"indexing_maps = [{maps}] " if self.transposed_b else ""
        return f"""\
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant 0.0 : {self.element}
  %empty = tensor.empty() : {c}
  %zeros = linalg.fill ins(%zero : {self.element}) outs(%empty : {c}) -> {c}
  %c = linalg.matmul {indexing}ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
  return %c : {c}
}}
"""
