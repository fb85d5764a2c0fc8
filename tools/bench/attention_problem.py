"""Attention against cuDNN."""

import math
from collections.abc import Callable
from multiprocessing.synchronize import RLock

import torch
from attention_program import Attention
from problem import TOLERANCES, Forms, Problem, WrongResultError, normal, relative_error
from results import CUDNN
from torch.nn.attention import SDPBackend, sdpa_kernel

EXACT_HEADS = [0, -1]


class AttentionProblem(Problem[Attention]):
    """The first and last head are checked against float64, and all heads against cuDNN."""

    to_beat = (CUDNN,)

    def source(self) -> str:
        return self.case.source()

    def operands(self) -> list[torch.Tensor]:
        case = self.case
        lengths = (case.queries, case.length, case.length)
        return normal(case.element, [(case.heads, each, case.head_size) for each in lengths])

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        return torch.stack([self._exact(*(x[head] for x in operands)) for head in EXACT_HEADS])

    def _exact(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        scores = q @ k.T / math.sqrt(q.shape[-1])
        if self.case.causal:
            scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
        return scores.softmax(-1) @ v

    def tolerance(self) -> float:
        return TOLERANCES[self.case.element]

    def amount(self, contender: str) -> float:
        return self.case.operations / 1e6

    def _cudnn(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(
                q[None], k[None], v[None], is_causal=self.case.causal
            )[0]

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        return {CUDNN: lambda: {"": self._cudnn}}

    def error_of(self, contender: str, result: torch.Tensor, reference: torch.Tensor) -> float:
        peer = self._cudnn(*self.operands()).float()
        worst = float(((result - peer).norm(dim=(1, 2)) / peer.norm(dim=(1, 2))).max())
        if not worst <= self.tolerance():
            raise WrongResultError(f"wrong result: a head differs from cuDNN's by {worst:.3g}")
        return relative_error(result[EXACT_HEADS], reference)
