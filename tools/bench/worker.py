"""The process that compiles a group of cases, and in its turn checks and times them."""

import contextlib
import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.synchronize import RLock
from typing import Any

import torch
from attention_problem import AttentionProblem
from attention_program import Attention
from compile_problem import CompileProblem
from contest import Case, Settings
from layer_problem import LayerProblem
from layers import Layer
from matmul_problem import Fp8Problem, MatmulProblem
from model_problem import ModelProblem
from problem import Problem, describe
from programs import Compilation, Fp8Matmul, Matmul, Model
from results import Result

import tirx

PROBLEMS: dict[type, Callable[[Any, Settings], Problem[Any]]] = {
    Attention: AttentionProblem,
    Compilation: CompileProblem,
    Fp8Matmul: Fp8Problem,
    Layer: LayerProblem,
    Matmul: MatmulProblem,
    Model: ModelProblem,
}


def serve(parent: Connection, cases: Sequence[Case], settings: Settings, quiet: RLock) -> None:
    """Says when it is ready, and then answers each message with the next case's result."""
    if not torch.cuda.is_available():
        sys.exit("bench: this PyTorch is built without CUDA, or cannot use the GPU")
    warnings.simplefilter("ignore", tirx.CompileWarning)
    start = time.monotonic()
    problems = [PROBLEMS[type(case)](case, settings) for case in cases]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        compiling = [pool.submit(each.compile_tirx) for each in problems]
        for each in problems:
            each.compile_peers(quiet)
            release_memory()
        for future in compiling:
            future.result()
    others = f" and {len(cases) - 1} more" * (len(cases) > 1)
    seconds = time.monotonic() - start
    print(f"Compiled {cases[0].work} {cases[0]}{others} in {seconds:.0f} s", flush=True)
    parent.send(True)

    for case, problem in zip(cases, problems, strict=True):
        parent.recv()
        try:
            result = problem.contest()
        except Exception as error:
            result = Result(case.work, str(case), failure=describe(error))
        if problem is problems[-1]:
            release_memory()
        parent.send(result)
    parent.poll(None)  # Ending now would disturb the next group's timing.


def release_memory() -> None:
    with contextlib.suppress(RuntimeError):  # After a fault, which the cases report.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
