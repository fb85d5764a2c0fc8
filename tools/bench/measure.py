"""Checks and times programs on the GPU, with PyTorch for data and for the peers."""

import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from layers import EPSILON, Layer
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
    """Normal random operands, the float64 answer, and a result that all contenders share."""

    def __init__(
        self,
        element: str,
        shapes: Sequence[Sequence[int]],
        meaning: Callable[..., torch.Tensor],
        result_shape: Sequence[int] | None = None,
    ) -> None:
        """`result_shape` is for a meaning that gives only a part of the result."""
        torch.manual_seed(0)
        self._element = element
        options = {"device": "cuda", "dtype": TORCH_TYPES[element]}
        self._operands = [torch.randn(shape, **options) for shape in shapes]
        self._reference = meaning(*(operand.double() for operand in self._operands))
        self._result = torch.empty(result_shape or self._reference.shape, **options)
        self._workspaces: list[torch.Tensor] = []

    def tirx(self, executable: Executable) -> Launch:
        *operands, result = (
            Buffer(tensor.data_ptr(), self._element, tensor.shape, tensor.stride())
            for tensor in (*self._operands, self._result)
        )
        scratch = torch.empty(executable.workspace_size(operands), device="cuda", dtype=torch.uint8)
        self._workspaces.append(scratch)
        workspace = Buffer(scratch.data_ptr(), "ui8", scratch.shape, scratch.stride())
        stream = torch.cuda.current_stream().cuda_stream
        return executable.bind(operands, [result], workspace, stream)

    def error_of(self, result: torch.Tensor) -> float:
        return float((result.double() - self._reference).norm() / self._reference.norm())

    def check(self, launch: Launch) -> float:
        """Gives the relative error of a launch into a poisoned result, or raises if it is wrong."""
        self._result.fill_(math.nan)
        launch()
        return self._accept(self.error_of(self._result))

    def _accept(self, error: float) -> float:
        if not error <= TOLERANCES[self._element]:
            raise TirxError(f"wrong result: the relative error is {error:.3g}")
        return error


class MatmulProblem(Problem):
    def __init__(self, matmul: Matmul) -> None:
        self._oriented = torch.t if matmul.transposed_b else lambda b: b
        b_shape = (matmul.n, matmul.k) if matmul.transposed_b else (matmul.k, matmul.n)
        shapes = [(matmul.m, matmul.k), b_shape]
        super().__init__(matmul.element, shapes, lambda a, b: a @ self._oriented(b))

    def cublas(self) -> Launch:
        a, b = self._operands[0], self._oriented(self._operands[1])
        return lambda: torch.mm(a, b, out=self._result)


TORCH_LAYERS: dict[str, Callable[..., torch.Tensor]] = {
    "softmax": lambda x: torch.softmax(x, 1),
    "rmsnorm": lambda x, scale: torch.nn.functional.rms_norm(x, scale.shape, scale, EPSILON),
    "layernorm": lambda x, scale, bias: torch.nn.functional.layer_norm(
        x, scale.shape, scale, bias, EPSILON
    ),
    "sum": torch.sum,
    "row_sum": lambda x: x.sum(1),
    "column_sum": lambda x: x.sum(0),
    "add": torch.add,
    "linear_gelu": lambda x, weight, bias: torch.nn.functional.gelu(
        torch.addmm(bias, x, weight.T), approximate="tanh"
    ),
}


class LayerProblem(Problem):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.element, layer.shapes()[:-1], TORCH_LAYERS[layer.name])
        self._name = layer.name
        self._copy = torch.empty_like(self._operands[0])
        self.copied_bytes: int = 2 * self._copy.nbytes
        self.moved_bytes: int = sum(tensor.nbytes for tensor in (*self._operands, self._result))

    def copy(self) -> torch.Tensor:
        return self._copy.copy_(self._operands[0])

    def pytorch(self) -> torch.Tensor:
        if self._name != "linear_gelu":
            return TORCH_LAYERS[self._name](*self._operands)
        x, weight, bias = self._operands
        return torch._addmm_activation(bias, x, weight.T, use_gelu=True)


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
