"""Matrix products against cuBLAS and Triton, and in fp8 against cuBLASLt."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import RLock

import torch
from measure import Launch
from problem import TOLERANCES, TORCH_TYPES, Forms, Problem, describe, normal
from programs import Fp8Matmul, Matmul
from results import AUTOTUNED, CUBLAS, CUBLASLT, TRITON

import tirx


class MatmulProblem(Problem[Matmul]):
    to_beat = (CUBLAS,)

    def source(self) -> str:
        return self.case.source()

    def operands(self) -> list[torch.Tensor]:
        m, n, k = self.case.m, self.case.n, self.case.k
        return normal(self.case.element, [(m, k), (n, k) if self.case.transposed_b else (k, n)])

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        a, b = operands
        return torch.mm(a, b.T if self.case.transposed_b else b)

    def tolerance(self) -> float:
        return TOLERANCES[self.case.element]

    def amount(self, contender: str) -> float:
        return self.case.operations / 1e6

    def _cublas(self) -> Forms:
        def multiply(library: str, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            torch.backends.cuda.preferred_blas_library(library)
            return self.meaning(a, b)

        return {each: functools.partial(multiply, each) for each in ("cublas", "cublaslt")}

    def _triton(self) -> Forms:
        import triton_matmul

        return triton_matmul.forms(self.case)

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        return {CUBLAS: self._cublas} | ({TRITON: self._triton} if self.settings.autotune else {})

    def compile_tirx(self) -> None:
        super().compile_tirx()
        if not self.settings.autotune:
            return
        try:
            self._program = program = tirx.compile(self.source())
            schedules = program.emit("schedules").splitlines()[1:]
        except tirx.Error as error:
            self.failures[AUTOTUNED] = describe(error)
            return
        self.contenders[AUTOTUNED] = {}
        # This only fills the cache. Tuning waits for its turn, and drops what does not compile.
        with ThreadPoolExecutor(2) as pool:
            for schedule in schedules:
                pool.submit(program.with_options, schedule=schedule)

    def choose(self, contender: str, operands: list[torch.Tensor]) -> tuple[str, Launch]:
        if contender != AUTOTUNED:
            return super().choose(contender, operands)
        tuned = tirx.autotune(self._program, progress=False)
        chosen = next(trial for trial in tuned.trials(*operands) if trial.is_chosen)
        return chosen.candidate.removeprefix("schedule="), functools.partial(tuned, *operands)


class Fp8Problem(Problem[Fp8Matmul]):
    """With fast accumulation, cuBLASLt keeps the whole sum in the tensor core's fewer bits."""

    to_beat = (CUBLASLT,)

    def source(self) -> str:
        return self.case.source()

    def operands(self) -> list[torch.Tensor]:
        element = TORCH_TYPES["f8E4M3FN"]
        matrices = normal("f32", [(self.case.m, self.case.k), (self.case.n, self.case.k)])
        scales = [each.abs().max() / torch.finfo(element).max for each in matrices]
        return [(x / scale).to(element) for x, scale in zip(matrices, scales, strict=True)] + scales

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        a, b, a_scale, b_scale = operands
        return a @ b.T * (a_scale * b_scale)

    def amount(self, contender: str) -> float:
        return self.case.operations / 1e6

    def _cublaslt(self, is_fast: bool) -> Forms:
        options = {"out_dtype": TORCH_TYPES[self.case.result], "use_fast_accum": is_fast}
        return {"": lambda a, b, *scales: torch._scaled_mm(a, b.T, *scales, **options)}

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        return {
            CUBLASLT: lambda: self._cublaslt(False),
            f"{CUBLASLT}, fast accumulation": lambda: self._cublaslt(True),
        }
