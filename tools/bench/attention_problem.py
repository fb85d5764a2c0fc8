"""Attention's operands on the GPU, cuDNN as the peer, and the check against float64."""

import math

import torch
from attention_program import Attention
from measure import Launch, Problem
from torch.nn.attention import SDPBackend, sdpa_kernel


class AttentionProblem(Problem):
    """The first and last head are checked against float64, and all heads against cuDNN."""

    def __init__(self, attention: Attention) -> None:
        self._attention = attention
        shape = (attention.heads, attention.queries, attention.head_size)
        keys = (attention.heads, attention.length, attention.head_size)
        self._checked_heads = [0, attention.heads - 1]
        super().__init__(attention.element, (shape, keys, keys), self._exact_heads, shape)

    def _exact_heads(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return torch.stack([self._exact_head(q[h], k[h], v[h]) for h in self._checked_heads])

    def _exact_head(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        scores = q @ k.T / math.sqrt(q.shape[-1])
        if self._attention.causal:
            scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
        return scores.softmax(-1) @ v

    def cudnn(self) -> torch.Tensor:
        q, k, v = (operand[None] for operand in self._operands)
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=self._attention.causal
            )[0]

    def error_of(self, result: torch.Tensor) -> float:
        return super().error_of(result[self._checked_heads])

    def check(self, launch: Launch) -> float:
        error = super().check(launch)
        peer = self.cudnn().float()
        self._accept(float(((self._result - peer).norm(dim=(1, 2)) / peer.norm(dim=(1, 2))).max()))
        return error
