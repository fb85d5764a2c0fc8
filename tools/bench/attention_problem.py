"""Attention's operands on the GPU, cuDNN as the peer, and the check against float64."""

import math

import torch
from attention_program import Attention
from measure import TOLERANCES, TORCH_TYPES, Launch
from tirx_runtime import Buffer, Executable, TirxError
from torch.nn.attention import SDPBackend, sdpa_kernel


class AttentionProblem:
    """The first and last head are checked against float64, and all heads against cuDNN."""

    def __init__(self, attention: Attention) -> None:
        torch.manual_seed(0)
        self._attention = attention
        shape = (attention.heads, attention.queries, attention.head_size)
        keys = (attention.heads, attention.length, attention.head_size)
        options = {"device": "cuda", "dtype": TORCH_TYPES[attention.element]}
        self._operands = [torch.randn(sizes, **options) for sizes in (shape, keys, keys)]
        self._result = torch.empty(shape, **options)
        self._checked_heads = [0, attention.heads - 1]
        self._reference = torch.stack([self._exact_head(head) for head in self._checked_heads])
        self._workspaces: list[torch.Tensor] = []

    def _exact_head(self, head: int) -> torch.Tensor:
        q, k, v = (operand[head].double() for operand in self._operands)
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

    def tirx(self, executable: Executable) -> Launch:
        *operands, result = (
            Buffer(tensor.data_ptr(), self._attention.element, tensor.shape, tensor.stride())
            for tensor in (*self._operands, self._result)
        )
        scratch = torch.empty(executable.workspace_size(operands), device="cuda", dtype=torch.uint8)
        self._workspaces.append(scratch)
        workspace = Buffer(scratch.data_ptr(), "ui8", scratch.shape, scratch.stride())
        stream = torch.cuda.current_stream().cuda_stream
        return executable.bind(operands, [result], workspace, stream)

    def error_of(self, result: torch.Tensor) -> float:
        difference = result[self._checked_heads].double() - self._reference
        return float(difference.norm() / self._reference.norm())

    def check(self, launch: Launch) -> float:
        """Gives the relative error of a launch into a poisoned result, or raises if it is wrong."""
        self._result.fill_(math.nan)
        launch()
        peer = self.cudnn().float()
        worst_head = ((self._result - peer).norm(dim=(1, 2)) / peer.norm(dim=(1, 2))).max()
        error = self.error_of(self._result)
        for found in (error, float(worst_head)):
            if not found <= TOLERANCES[self._attention.element]:
                raise TirxError(f"wrong result: the relative error is {found:.3g}")
        return error
