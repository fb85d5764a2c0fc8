"""The two-CTA GEMM and FlashAttention 4 of tirx-kernels, compiled by TVM and NVRTC."""

import ctypes
import functools
import importlib
import re
import sys
from importlib.metadata import distribution
from unittest import mock

import numpy as np
import tvm
from case import Case
from harness import normal
from launches import Buffer, Launch, TensorMap

TOOLKIT = distribution("nvidia-cuda-nvrtc").locate_file("nvidia/cu13")

# What the generated code takes from host headers, which NVRTC does not have.
PRELUDE = """
#include <cuda/std/cstdint>
using namespace cuda::std;
struct alignas(64) CUtensorMap_st { char bytes[128]; };
using CUtensorMap = CUtensorMap_st;
#define INFINITY __int_as_float(0x7f800000)
#define __asm__ asm
#define __volatile__ volatile
"""


@functools.cache
def library_module(name):
    """The modules import PyTorch only for their own tests, so it need not be installed."""
    sys.modules["torch"] = mock.MagicMock()
    try:
        return importlib.import_module(f"tirx_kernels.{name}")
    finally:
        del sys.modules["torch"]


def cuda_to_ptx(source):
    ctypes.CDLL(str(next((TOOLKIT / "lib").glob("libnvrtc-builtins.so*"))))
    nvrtc = ctypes.CDLL(str(TOOLKIT / "lib" / "libnvrtc.so.13"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), (PRELUDE + source).encode(), None, 0, None, None
    )
    flags = ["-arch=compute_100a", "--use_fast_math", "-default-device", "--device-int128"]
    flags += [f"-I{TOOLKIT}/include", f"-I{TOOLKIT}/include/cccl"]
    encoded = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
    status = nvrtc.nvrtcCompileProgram(program, len(flags), encoded)
    product = "ProgramLog" if status else "PTX"
    getattr(nvrtc, f"nvrtcGet{product}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{product}")(program, text)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, text.value.decode()
    return text.value.decode()


def cuda_source(function):
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_100a"})
    with target:
        built = tvm.compile(tvm.IRModule({"main": function}), target=target, tir_pipeline="tirx")
    return built.mod.imports[0].inspect_source("cuda")


def compiled(function, arguments):
    """`arguments` go by name, since TVM sorts the parameters and drops unused ones."""
    source, script = cuda_source(function), str(function)
    names = re.findall(r"(\w+?)(?:_ptr)?[,)]", re.search(r"__global__ .*_kernel(.*)", source)[1])
    cluster = re.search(r"cta_id_in_cluster\(\[(\d+)", script)
    return Launch(
        cuda_to_ptx(source),
        [arguments[name] for name in names],
        grid=(int(re.search(r"cta_id\(\[(\d+)", script)[1]),),
        block=(int(re.search(r"thread_id\(\[(\d+)", script)[1]),),
        cluster=(int(cluster[1]) if cluster else 1,),
        shared=int(re.search(r'dyn_smem_bytes"\W+(?:T.int64\()?(\d+)', script)[1]),
    )


def two_cta_gemm(element, m, n, k, **tuning):
    """The library picks its tiles by N; `tuning` changes that choice."""
    module = library_module("gemm.fp16_bf16_gemm")
    config = module._cfg_for(n) | tuning
    a, b = normal(element, (m, k), (n, k))

    def operand(values, rows):
        buffer = Buffer(element, values)
        if config["cta_k"] == 64:
            return TensorMap(buffer, (rows, 64), 128)
        return TensorMap(buffer, (2, rows, 64), 128, (k // 64, len(values), 64), (64, k, 1))

    columns = config["cta_n"] // config["wb_pipe_depth"]
    maps = {
        "v": operand(a, 128),
        "v_1": operand(b, config["cta_n"] // 2),
        "v_2": TensorMap(Buffer(element, (m, n)), (128, columns), 2 * columns),
    }
    with mock.patch.dict(module.GEMM_CONFIGS, {n: config}):
        function = module.get_kernel({"f16": "fp16"}.get(element, element), m, n, k)
    return Case(compiled(function, maps), a @ b.T, element)


def flash_attention_4(causal, length=512, heads=2, depth=128):
    shape = (length, heads, depth)
    q, k, v = normal("f16", shape, shape, shape)
    # Later keys score higher, which makes the kernel rescale what it has summed.
    k *= 2.0 ** (np.arange(length) // 128)[:, None, None]
    maps = {}
    for name, values in {"Q": q, "K": k, "V": v, "O": shape}.items():
        halves = {"sizes": (2 * heads, length, 64), "strides": (64, heads * depth, 1)}
        tensor_map = TensorMap(Buffer("f16", values), (2, 128, 64), 128, **halves)
        maps |= {f"{name}_tensor_map": tensor_map, f"{name}_tensor_map_1": tensor_map}
    module = library_module("ported.flashattention.flash_attention4")
    function = module.get_kernel(1, length, heads, heads, depth, is_causal=causal)

    scores = np.einsum("qhd,khd->hqk", q, k) / np.sqrt(depth)
    if causal:
        scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return Case(compiled(function, maps), np.einsum("hqk,khd->qhd", weights, v), "f16")


def deep_gemm(m=128, n=1024, k=640):
    """The library's port of DeepGEMM: fp8 with a power of two for every 128 values of a row."""
    module = library_module("ported.deepgemm.fp8_gemm_1d1d")
    config = {"M": m, "N": n, "K": k, "num_sms": 2}
    spec, random = module._spec_for(config), np.random.default_rng(0)
    arguments = {"grouped_layout": np.int64(0), "grouped_len": np.int32(0)}
    arguments |= {"shape_m": np.int32(m), "shape_n": np.int32(n), "shape_k": np.int32(k)}

    def operand(name, rows, loaded_rows, block_rows):
        values = random.integers(-15, 16, (rows, k))
        powers = random.integers(124, 131, (rows, 4 * -(-k // 512)), np.uint8)
        data, words = Buffer("f8E4M3FN", values), Buffer("i32", powers.view(np.int32).T)
        arguments[f"tensor_map_{name}"] = TensorMap(data, (loaded_rows, 128), 128)
        arguments[f"tensor_map_sf{name}"] = TensorMap(words, (1, block_rows))
        return values * (2.0 ** (powers - 127.0)).repeat(128, axis=1)[:, :k]

    a = operand("a", m, spec.load_block_m, spec.block_m)
    b = operand("b", n, spec.load_block_n, spec.block_n)
    box = (spec.store_block_m, spec.swizzle_cd_mode // 2)
    arguments["tensor_map_cd"] = TensorMap(Buffer("bf16", (m, n)), box, spec.swizzle_cd_mode)
    return Case(compiled(module.get_kernel(**config), arguments), a @ b.T, "bf16")
