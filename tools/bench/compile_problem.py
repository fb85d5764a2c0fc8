"""The time from a matmul's source to its cubin, in a warm process with nothing cached."""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from multiprocessing.synchronize import RLock
from pathlib import Path
from unittest import mock

from compile_time import TIRX_FLAGS
from measure import summarize
from problem import Forms, Problem, normal
from programs import Compilation
from results import PTXAS, TIRX, TRITON, Outcome, Result

import tirx
from tirx import _native

ROUNDS = 15


class CompileProblem(Problem[Compilation]):
    """Triton compiles one config of its plainest kernel, and keeps its launcher, which is C."""

    def compile_tirx(self) -> None:
        pass

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        return {}

    def _triton(self) -> Callable[[], object]:
        import triton
        from triton_matmul import Config, multiply, tiled

        matmul, config = self.case.matmul, Config("tiled", (128, 256, 64), 4, 8)
        operands = normal(matmul.element, [(matmul.m, matmul.k), (matmul.k, matmul.n)])
        calls = []
        with mock.patch.object(tiled, "run", lambda *a, **k: calls.append((a, k))):
            multiply(matmul, config, *operands)
        arguments, keywords = calls[0]

        def compile_again() -> None:
            for kernels, *_ in tiled.device_caches.values():
                kernels.clear()
            with triton.knobs.compilation.scope():
                triton.knobs.compilation.always_compile = True
                tiled.run(*arguments, **keywords | {"warmup": True})

        return compile_again

    def contest(self) -> Result:
        source, ptxas = self.case.matmul.source(), _native.toolkit_files()["ptxas"]
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TIRX_CACHE="0"):
            program = tirx.compile(source)
            Path(folder, "kernel.ptx").write_text(program.emit("ptx"))

            def assemble(*flags: str) -> None:
                command = [ptxas, f"--gpu-name={program.arch}", *flags, "kernel.ptx", "-o", "cubin"]
                subprocess.run(command, cwd=folder, check=True, capture_output=True)

            compilers: dict[str, Callable[[], object]] = {
                PTXAS: lambda: assemble("--verbose", *TIRX_FLAGS),
                f"{PTXAS}, default flags": assemble,
                TRITON: self._triton(),
                TIRX: lambda: tirx.compile(source),
            }
            times: dict[str, list[float]] = {name: [] for name in compilers}
            shuffler = random.Random(0)
            for _ in range(1 + ROUNDS):
                for name in shuffler.sample(list(compilers), len(compilers)):
                    start = time.perf_counter()
                    compilers[name]()
                    times[name].append(1e6 * (time.perf_counter() - start))
        timings = {name: summarize(each[1:]) for name, each in times.items()}
        outcomes = {
            name: Outcome(microseconds=timing, rate=1e6 / timing.median)
            for name, timing in timings.items()
        }
        return Result(self.case.work, str(self.case), "per second", [TRITON], outcomes)
