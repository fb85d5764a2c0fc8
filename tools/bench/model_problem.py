"""Programs that JAX lowers, against cuBLASLt, torch.compile and XLA."""

import contextlib
import functools
import importlib
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import RLock
from typing import Any

import torch
from contest import Settings
from layer_problem import fused_linear_gelu, linear_gelu
from problem import Forms, Problem, normal
from programs import Model
from results import COMPILED, CUBLASLT, MAX_AUTOTUNED, XLA
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import tirx


def matmul_exp(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    product = (a @ b).to(torch.promote_types(a.dtype, torch.float32))
    return torch.exp(product / a.shape[1] ** 0.5)


def cublaslt_matmul_exp(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """cuBLASLt has no epilogue for exp."""
    return torch.mm(a, b, out_dtype=torch.float32).div_(a.shape[1] ** 0.5).exp_()


def swiglu_mlp(
    x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    scale = x.shape[1] ** -0.5
    return (functional.silu(x @ gate.T * scale) * (x @ up.T) * scale) @ down.T


def decoder_block(
    head_size: int,
    x: torch.Tensor,
    weight: torch.Tensor,
    qkv: torch.Tensor,
    projection: torch.Tensor,
    *mlp: torch.Tensor,
) -> torch.Tensor:
    scale = x.shape[1] ** -0.5
    packed = functional.rms_norm(x, weight.shape, weight, 1e-6) @ qkv.T * scale
    q, k, v = packed.view(1, len(x), 3, -1, head_size).permute(2, 0, 3, 1, 4)
    heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + heads.transpose(1, 2).reshape(x.shape) @ projection.T * scale
    return x + swiglu_mlp(functional.rms_norm(x, weight.shape, weight, 1e-6), *mlp) * scale


@functools.cache
def hold_while_inductor_times(quiet: RLock) -> None:
    from torch._inductor.runtime.benchmarking import benchmarker

    unguarded = benchmarker.benchmark_gpu

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        with quiet:
            return unguarded(*arguments, **keywords)

    benchmarker.benchmark_gpu = guarded


def on_torch_stream(executable: Callable[..., Any]) -> Callable[..., torch.Tensor]:
    """XLA has its own stream. By DLPack's rules, that waits on the GPU for PyTorch's when it takes
    an operand, and PyTorch's waits for the result. So the same events time both."""
    import jax

    def call(*operands: torch.Tensor) -> torch.Tensor:
        return torch.from_dlpack(executable(*map(jax.dlpack.from_dlpack, operands)))

    return call


class ModelProblem(Problem[Model]):
    def __init__(self, case: Model, settings: Settings) -> None:
        super().__init__(case, settings)
        self._is_block = case.name == "decoder_block"
        self.to_beat = (XLA if self._is_block else CUBLASLT, COMPILED, MAX_AUTOTUNED)
        functions: dict[str, Callable[..., torch.Tensor]] = {
            "linear_gelu": linear_gelu,
            "matmul_exp": matmul_exp,
            "swiglu_mlp": swiglu_mlp,
            "decoder_block": functools.partial(decoder_block, case.head_size),
        }
        self._function = functions[case.name]
        with contextlib.suppress(ImportError):  # Two threads must not import it at once.
            importlib.import_module("jax_programs")

    def source(self) -> str:
        from jax_programs import examples_of, function_of

        return str(tirx.from_jax(function_of(self.case), *examples_of(self.case)).program.source)

    def operands(self) -> list[torch.Tensor]:
        return normal("bf16", self.case.shapes())

    def meaning(self, *operands: torch.Tensor) -> torch.Tensor:
        return self._function(*operands)

    def amount(self, contender: str) -> float:
        return self.case.operations / 1e6

    def _cublaslt(self) -> Forms:
        if self.case.name == "linear_gelu":
            return {"fused": fused_linear_gelu}
        return {"unfused": cublaslt_matmul_exp if self.case.name == "matmul_exp" else swiglu_mlp}

    def _inductor(self, quiet: RLock, mode: str) -> Forms:
        hold_while_inductor_times(quiet)
        # It logs a traceback for each template that does not fit shared memory.
        logging.getLogger("torch._inductor.select_algorithm").disabled = True
        options = torch._inductor.list_mode_options(mode)
        options |= {"triton.enable_persistent_tma_matmul": True} if options else {}
        compiled = torch.compile(self._function, fullgraph=True, dynamic=False, options=options)
        if not self._is_block:
            return {"": compiled}

        def with_cudnn(*operands: torch.Tensor) -> torch.Tensor:
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return compiled(*operands)

        return {"cuDNN's attention": with_cudnn}

    def _xla(self, quiet: RLock) -> Forms:
        import jax
        from jax_programs import attention, cudnn_attention, examples_of, function_of

        forms = {}
        for form, attend in {"plain": attention, "cuDNN's attention": cudnn_attention}.items():
            lowered = jax.jit(function_of(self.case, attend)).lower(*examples_of(self.case))
            with quiet:
                forms[form] = on_torch_stream(lowered.compile())
        return forms

    def peers(self, quiet: RLock) -> dict[str, Callable[[], Forms]]:
        peers: dict[str, Callable[[], Forms]] = {
            COMPILED: lambda: self._inductor(quiet, "default"),
            MAX_AUTOTUNED: lambda: self._inductor(quiet, "max-autotune-no-cudagraphs"),
        }
        if self._is_block:  # XLA compiles meanwhile.
            return peers | {XLA: ThreadPoolExecutor(1).submit(self._xla, quiet).result}
        return peers | {CUBLASLT: self._cublaslt}
