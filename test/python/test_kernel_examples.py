"""The kernels of examples/python, in the simulator and on a GPU if there is one."""

import collections
import functools
import importlib
import importlib.util
import re
import sys
from dataclasses import dataclass

import manual
import numpy as np
import pytest
from built_package import ROOT
from harness import assert_close

import tirx

sys.path.append(str(ROOT / "examples" / "python"))


@functools.cache
def gpu_arch():
    if not importlib.util.find_spec("torch"):
        return None
    cuda = importlib.import_module("torch").cuda
    known = {(9, 0): "sm_90a", (10, 0): "sm_100a"}
    return known.get(cuda.get_device_capability()) if cuda.is_available() else None


@dataclass
class Place:
    arch: str
    is_gpu: bool

    def run(self, module, name, *arguments, **constants):
        kernel = getattr(importlib.import_module(module), name)
        if not self.is_gpu:
            return kernel.with_options(arch=self.arch, sms=2)(*arguments, **constants)
        torch = importlib.import_module("torch")
        moved = [torch.from_numpy(a).cuda() if isinstance(a, np.ndarray) else a for a in arguments]
        result = kernel(*moved, **constants)
        assert result.is_cuda
        return result.cpu().numpy()


@pytest.fixture(params=["sm_90a", "sm_100a", "gpu"])
def place(request):
    if request.param != "gpu":
        return Place(request.param, is_gpu=False)
    if not gpu_arch():
        pytest.skip("needs PyTorch and a Hopper or Blackwell GPU")
    return Place(gpu_arch(), is_gpu=True)


def normal(dtype, *shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_vector_add(place):
    x, y = normal(np.float32, 2500, 2500)
    np.testing.assert_array_equal(place.run("vector_add", "add", x, y), x + y)


def test_softmax(place):
    (x,) = normal(np.float32, (11, 781))
    assert_close(place.run("softmax", "softmax", 30 * x), softmax((30 * x).astype(float)), "f32")


def test_matmul_with_an_epilogue(place):
    a, b, bias = normal(np.float16, (200, 136), (136, 264), 264)
    expected = np.maximum(a.astype(float) @ b + bias, 0)
    assert_close(place.run("fused_matmul", "matmul", a, b, bias), expected, "f16")


def test_causal_attention(place):
    q, k, v = normal(np.float16, *[(2, 200, 64)] * 3)
    scores = q.astype(float) @ k.transpose(0, 2, 1) / 8
    expected = softmax(np.where(np.tri(200, dtype=bool), scores, -np.inf)) @ v
    assert_close(place.run("causal_attention", "attention", q, k, v, D=64), expected, "f16")


def test_tree_search(place):
    random = np.random.default_rng(0)
    keys = random.permutation(1000)[:300]
    children = np.full((len(keys), 2), -1, np.int32)
    for new in range(1, len(keys)):
        node = 0
        while children[node, side := int(keys[new] > keys[node])] >= 0:
            node = children[node, side]
        children[node, side] = new
    queries = random.integers(-5, 1005, 333)
    nodes = {key: node for node, key in enumerate(keys)}
    found = place.run("tree_search", "search", keys, children, 0, queries)
    assert found.tolist() == [nodes.get(query, -1) for query in queries]


def test_specialized_gemm(place):
    """Each program takes three tiles, whose steps are no multiple of the ring's depth."""
    a, b = normal(np.float16, (264, 136), (136, 264))
    name = {"sm_90a": "hopper_gemm", "sm_100a": "blackwell_gemm"}[place.arch]
    assert_close(place.run("specialized_gemm", name, a, b), a.astype(float) @ b, "f16")


def schedule_of(program):
    """The roles of the first kernel, and how often it has each op that moves or multiplies data."""
    kernel = program.emit("specialized").split("tile.launch ")[1]
    ops = r'async_barrier\.role "\w+"|async_barrier\.\w+|tile\.(?:mma|copy|reduce|read|write)\w*'
    return collections.Counter(re.findall(ops, kernel))


@pytest.mark.parametrize("arch", ["sm_90a", "sm_100a"])
def test_attention_gets_the_schedule_of_its_twin_in_mlir(arch):
    text = (ROOT / "examples" / "attention" / "softmax_attention.mlir").read_text()
    twin = tirx.compile(text.replace("bf16", "f16"), arch=arch)
    kernel = importlib.import_module("causal_attention").attention.with_options(arch=arch)
    schedule = schedule_of(kernel.specialize(*[np.zeros((1, 128, 128), np.float16)] * 3))
    assert schedule == schedule_of(twin)
    assert schedule['async_barrier.role "load"'] == 1


def test_the_manual(tmp_path):
    manual.run(manual.blocks_of(ROOT / "docs" / "kernels.md"), tmp_path)
