"""Blackwell kernels from other compilers must compute the right values in the simulator."""

import re
from functools import partial

import numpy as np
import pytest
from forms import blackwell_lines, executed_forms, manual_table, vouchers
from gluon_kernels import cluster_product, launch_control, product
from harness import assert_close
from triton_kernels import block_scaled_matmul, scalars, tma_matmul
from tvm_kernels import deep_gemm, flash_attention_4, two_cta_gemm

KERNELS = {
    "triton-matmul": partial(tma_matmul, "f16", 128, specialize=False),
    "triton-matmul-specialized": partial(tma_matmul, "bf16", 256, specialize=True),
    **{
        f"triton-{name}": partial(block_scaled_matmul, name) for name in ("mxfp8", "mxfp4", "nvfp4")
    },
    "triton-nvfp4-64": partial(block_scaled_matmul, "nvfp4", width=64),
    "triton-scalars-f16": partial(scalars, "f16"),
    "triton-scalars-bf16": partial(scalars, "bf16"),
    "gluon-16-k-none": partial(product, "f16", 32, "K", 0),
    "gluon-16-k-32": partial(product, "bf16", 16, "K", 32),
    "gluon-16-k-64": partial(product, "f16", 64, "K", 64),
    "gluon-16-k-128": partial(product, "bf16", 128, "K", 128, k=128),
    "gluon-16-mn-none": partial(product, "bf16", 16, "MN", 0),
    "gluon-16-mn-32": partial(product, "f16", 32, "MN", 32),
    "gluon-16-mn-64": partial(product, "bf16", 64, "MN", 64),
    "gluon-16-mn-128": partial(product, "f16", 128, "MN", 128),
    "gluon-32-k-32": partial(product, "f32", 32, "K", 32),
    "gluon-32-k-64": partial(product, "f32", 32, "K", 64),
    "gluon-32-k-128": partial(product, "f32", 64, "K", 128),
    "gluon-8-k-32": partial(product, "f8E4M3FN", 64, "K", 32),
    "gluon-8-k-64": partial(product, "i8", 64, "K", 64),
    "gluon-8-mn-32": partial(product, "f8E5M2", 64, "MN", 32),
    "gluon-8-mn-64": partial(product, "f8E4M3FN", 128, "MN", 64, right="f8E5M2"),
    "gluon-8-mn-128": partial(product, "f8E5M2", 128, "MN", 128, right="f8E4M3FN"),
    "gluon-pair-16-mn-128": partial(product, "bf16", 256, "MN", 128, ctas=2),
    "gluon-pair-32-k-128": partial(product, "f32", 64, "K", 128, ctas=2),
    "gluon-pair-8-k-64": partial(product, "i8", 64, "K", 64, ctas=2),
    "gluon-pair-8-mn-64": partial(product, "f8E4M3FN", 128, "MN", 64, ctas=2),
    "gluon-multicast": partial(cluster_product, 2, is_paired=False, columns=2),
    **{f"gluon-pair-{rank}d": partial(cluster_product, rank, is_paired=True) for rank in (4, 5)},
    **{
        f"gluon-pairs-{rank}d": partial(cluster_product, rank, is_paired=True, columns=2)
        for rank in (2, 3, 4, 5)
    },
    "launch-control": launch_control,
    "tvm-gemm": partial(two_cta_gemm, "f16", 1024, 512, 320),
    "tvm-gemm-overlapped": partial(two_cta_gemm, "bf16", 256, 1024, 768),
    "tvm-gemm-96": partial(two_cta_gemm, "bf16", 512, 192, 128, cta_n=96, wb_pipe_depth=6),
    "tvm-gemm-192": partial(two_cta_gemm, "f16", 512, 384, 128, cta_n=192, wb_pipe_depth=6),
    "tvm-deepgemm": deep_gemm,
    "tvm-attention": partial(flash_attention_4, causal=False),
    "tvm-attention-causal": partial(flash_attention_4, causal=True),
}

# How the checker words each rule that docs/calibration.md says outside code bends.
BENDS = {
    "thread-sync": r"tcgen05-fence: ",
    "mailbox": r"proxy-fence: .*\n  first: .*'tcgen05\.alloc.*\n  then: .*'cp\.async\.bulk",
    "lane": r"operand: .* can reach only lanes \S+ of tensor memory, not lane (0|16):",
    "load-wait": r"(race|in-flight): .*\n  first: .*'tcgen05\.ld.*\n.*\n  the load may be in",
    "pipeline-order": r"in-flight: (.*\n){3}  only a tcgen05\.cp, or an MMA of the same shape",
    "early-exit": r"lifetime: .* exits while .*\n.*'cp\.async\.bulk\.tensor\.2d\.global",
    "late-arrival": r"lifetime: .* exits while .*\n.*'mbarrier\.arrive\.shared::cluster",
}
TOLERATED = "--tolerate=tcgen05-fence,proxy-fence,operand,race,in-flight,lifetime"


def bends_in(messages):
    findings = re.split(r"\n(?=\S)", messages.removeprefix("tirx-run: tolerated: ").strip())
    names = set()
    for finding in filter(None, findings):
        matching = {name for name, pattern in BENDS.items() if re.match(pattern, finding)}
        assert matching, finding
        names |= matching
    return names


def recorded_bends(kernel):
    rows = manual_table("Rules that they bend")
    return {name for (name,), kernels, *_ in rows if any(map(kernel.startswith, kernels))}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, tmp_path):
    case = KERNELS[name]()
    bends, numbers = set(), ~np.isnan(case.expected)
    for seed in range(3):
        sms = max(2, np.prod(case.launch.cluster))
        outcome = case.launch.run(f"--seed={seed}", f"--sms={sms}", "--coverage", TOLERATED)
        assert outcome.status == 0, outcome.messages
        (output,) = outcome.outputs
        assert np.array_equal(~np.isnan(output), numbers)
        assert_close(output[numbers], case.expected[numbers], case.element)
        bends |= bends_in(outcome.messages)
    assert bends == recorded_bends(name)
    executed = executed_forms(outcome, blackwell_lines(case.launch.ptx, tmp_path))
    promised = {form for form, kernel in vouchers().items() if kernel == name}
    assert sorted(promised - executed) == []


def test_the_manual_names_only_these_kernels():
    assert set(vouchers().values()) <= KERNELS.keys()
