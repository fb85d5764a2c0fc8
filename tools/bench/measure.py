"""Checks and times matmuls on the GPU, with PyTorch for data and for cuBLAS."""

import math
import random
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from programs import Matmul
from tirx_runtime import Buffer, Executable, TirxError

TORCH_TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
TOLERANCES = {"bf16": 1.5e-2, "f16": 3e-3, "f32": 2e-5}
WARM_UP_ROUNDS = 3
# Several times any L2 cache, and slow enough to fill that the host stays ahead of the GPU.
EVICTION_BYTES = 512 << 20

Launch = Callable[[], object]


@dataclass(frozen=True)
class Timing:
    """In microseconds."""

    median: float
    lower_quartile: float
    upper_quartile: float


class Problem:
    """One matmul's normal random operands, its float64 product, and a result that all share."""

    def __init__(self, matmul: Matmul) -> None:
        torch.manual_seed(0)
        self._element = matmul.element
        options = {"device": "cuda", "dtype": TORCH_TYPES[matmul.element]}
        b_shape = (matmul.n, matmul.k) if matmul.transposed_b else (matmul.k, matmul.n)
        self._a = torch.randn((matmul.m, matmul.k), **options)
        self._stored_b = torch.randn(b_shape, **options)
        self._b = self._stored_b.T if matmul.transposed_b else self._stored_b
        self._c = torch.empty((matmul.m, matmul.n), **options)
        self._reference = self._a.double() @ self._b.double()
        self._workspaces: list[torch.Tensor] = []

    def cublas(self) -> Launch:
        return lambda: torch.mm(self._a, self._b, out=self._c)

    def tirx(self, executable: Executable) -> Launch:
        a, b, c = (
            Buffer(tensor.data_ptr(), self._element, tensor.shape, tensor.stride())
            for tensor in (self._a, self._stored_b, self._c)
        )
        scratch = torch.empty(executable.workspace_size([a, b]), device="cuda", dtype=torch.uint8)
        self._workspaces.append(scratch)
        workspace = Buffer(scratch.data_ptr(), "ui8", scratch.shape, scratch.stride())
        return executable.bind([a, b], [c], workspace, torch.cuda.current_stream().cuda_stream)

    def check(self, launch: Launch) -> float:
        """Gives the relative error of a launch into a poisoned result, or raises if it is wrong."""
        self._c.fill_(math.nan)
        launch()
        error = float((self._c.double() - self._reference).norm() / self._reference.norm())
        if not error <= TOLERANCES[self._element]:
            raise TirxError(f"wrong result: the relative error is {error:.3g}")
        return error


def time_interleaved(launches: Mapping[str, Launch], rounds: int) -> dict[str, Timing]:
    """Runs each launch once a round, in a new order, so that all see the same clocks and heat."""
    eviction = torch.empty(EVICTION_BYTES, device="cuda", dtype=torch.uint8)
    order = list(launches)
    shuffler = random.Random(0)
    events: dict[str, list[tuple[torch.cuda.Event, torch.cuda.Event]]] = {n: [] for n in order}
    for _ in range(WARM_UP_ROUNDS + rounds):
        shuffler.shuffle(order)
        for name in order:
            start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            eviction.zero_()
            start.record()
            launches[name]()
            stop.record()
            events[name].append((start, stop))
    torch.cuda.synchronize()

    timings = {}
    for name, pairs in events.items():
        samples = [1e3 * start.elapsed_time(stop) for start, stop in pairs[WARM_UP_ROUNDS:]]
        lower, median, upper = statistics.quantiles(samples, n=4)
        timings[name] = Timing(median, lower, upper)
    return timings
