"""Layers against a device copy and PyTorch, and linear_gelu against cuBLASLt's fused call."""

import math
from collections.abc import Callable
from multiprocessing.synchronize import RLock

import torch
from contest import Settings
from layers import EPSILON, Layer
from problem import TOLERANCES, TORCH_TYPES, Forms, Problem, normal, relative_error
from results import COPY, CUBLASLT
from torch.nn import functional


def linear_gelu(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.gelu(functional.linear(x, weight, bias), approximate="tanh")


def fused_linear_gelu(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """One call of cuBLASLt."""
    return torch._addmm_activation(bias, x, weight.T, use_gelu=True)


MEANINGS: dict[str, Callable[..., torch.Tensor]] = {
    "softmax": lambda x: torch.softmax(x, 1),
    "rmsnorm": lambda x, scale: functional.rms_norm(x, scale.shape, scale, EPSILON),
    "layernorm": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias, EPSILON),
    "sum": torch.sum,
    "row_sum": lambda x: x.sum(1),
    "column_sum": lambda x: x.sum(0),
    "add": torch.add,
    "linear_gelu": linear_gelu,
}


class LayerProblem(Problem[Layer]):
    """A rate counts each operand once, and for the copy its source and its result."""

    unit = "GB/s"

    def __init__(self, case: Layer, settings: Settings) -> None:
        super().__init__(case, settings)
        self.to_beat = (CUBLASLT if case.name == "linear_gelu" else COPY,)

    def source(self) -> str:
        return self.case.source()

    def operands(self) -> list[torch.Tensor]:
        return normal(self.case.element, self.case.shapes()[:-1])

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        return MEANINGS[self.case.name](*operands)

    def tolerance(self) -> float:
        return TOLERANCES[self.case.element]

    def amount(self, contender: str) -> float:
        shapes = self.case.shapes()
        elements = sum(map(math.prod, [shapes[0]] * 2 if contender == COPY else shapes))
        return elements * int(TORCH_TYPES[self.case.element].itemsize) / 1e3

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        if self.case.name == "linear_gelu":
            return {CUBLASLT: lambda: {"": fused_linear_gelu}}
        return {COPY: lambda: {"": lambda x, *_: x.clone()}, "PyTorch": lambda: {"": self.meaning}}

    def error_of(
        self, contender: str, result: torch.Tensor, reference: torch.Tensor
    ) -> float | None:
        return None if contender == COPY else relative_error(result, reference)
