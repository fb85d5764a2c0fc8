"""The Python package with PyTorch, JAX and Triton, on CPU arrays."""

import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from built_package import ROOT, private_cache  # noqa: F401
from samples import TWO_RESULTS, make_axpy, matmul_source

import tirx
from tirx import _arrays, _trials


@pytest.fixture(scope="module")
def matmul():
    return tirx.compile(matmul_source("bf16"), sms=4)


def integers(*shape):
    return torch.randint(-1, 2, shape, generator=torch.manual_seed(0)).bfloat16()


def test_results_are_of_the_arguments_framework(matmul):
    a = torch.nn.Parameter(integers(40, 64))
    expected = a[1:] @ a.T
    assert torch.equal(matmul(a[1:], a.T), expected)
    host = a.detach().float().numpy().astype(jnp.bfloat16)
    for convert, kind in [(np.asarray, np.ndarray), (jnp.asarray, jax.Array)]:
        result = matmul(convert(host[1:]), convert(host.T))
        assert isinstance(result, kind)
        assert result.dtype == jnp.bfloat16
        np.testing.assert_array_equal(result.astype("f4"), expected.detach().float())


@pytest.mark.parametrize(("element", "name"), _arrays.DTYPE_NAMES.items())
def test_every_element_type(element, name):
    tensor = torch.zeros(3, 8, dtype=torch.uint8).view(getattr(torch, name))[1:]
    direct, exported = _arrays.read(tensor), _arrays.Framework().read(tensor)
    assert direct.view == exported.view
    assert direct.element == element
    bits = np.random.default_rng(0).integers(0, 2 if element == "i1" else 256, 8192, np.uint8)
    values = bits.view(_arrays.numpy_dtype(element))
    with np.errstate(invalid="ignore"):
        decoded = _trials._decode(_trials.output_of(values).bits, element)
        np.testing.assert_array_equal(decoded.astype("f8"), values.astype("f8"))


def test_what_is_no_plain_array_is_named(matmul):
    a = integers(8, 8)
    for wrong, message in [(a.to("meta"), "meta"), (a.to_sparse(), "strided"), (a.cfloat(), "com")]:
        with pytest.raises(tirx.ArgumentError, match=f"'arg1'.*{message}"):
            matmul(a, wrong)
    with pytest.raises(tirx.ArgumentError, match=r"'arg0'.*jax\.jit"):
        jax.jit(matmul)(jnp.ones((8, 8)), jnp.ones((8, 8)))
    with pytest.raises(tirx.ArgumentError, match=r"'y'.*read-only"):
        make_axpy()(1.0, jnp.ones(8), jnp.ones(8))


def test_dlpacks_declarations_are_pytorchs(tmp_path):
    pairs = {
        "dlpack_tensor DLTensor": "data=data device_type=device rank=ndim type_code=dtype "
        "sizes=shape strides=strides byte_offset=byte_offset",
        "dlpack_versioned_tensor DLManagedTensorVersioned": "flags=flags tensor=dl_tensor",
        "dlpack_exchange DLPackExchangeAPI": "older=header.prev_api "
        "borrow=dltensor_from_py_object_no_sync current_stream=current_work_stream",
    }
    lines = ["#include <ATen/dlpack.h>", '#include "python/native/dlpack.h"']
    for types, members in pairs.items():
        ours, theirs = types.split()
        for own, other in re.findall(r"(\w+)=(\S+)", members):
            lines.append(
                f'_Static_assert(offsetof({ours}, {own}) == offsetof({theirs}, {other}), "");'
            )
    (tmp_path / "check.c").write_text("\n".join(lines))
    includes = [f"-I{ROOT}", f"-I{Path(torch.__file__).parent}/include"]
    subprocess.run(["cc", "-fsyntax-only", *includes, tmp_path / "check.c"], check=True)


def test_from_jax_keeps_the_nesting():
    def function(weights, x, scale):
        y = jnp.tanh(x @ weights["w"] + weights["b"]) * scale
        return {"y": y, "more": [y.argmax(-1).astype(jnp.uint32)]}

    random = np.random.default_rng(0)
    weights = {"w": random.standard_normal((16, 8), "f4"), "b": jnp.ones(8)}
    x = jnp.asarray(random.standard_normal((5, 16), "f4")) / 8
    compiled = tirx.from_jax(function, weights, x, 1.0, sms=2)
    # JAX's own lowering, which it caches, is still whole.
    expected = jax.jit(function, keep_unused=True)(weights, x, 0.5)
    jax.tree.map(
        lambda got, wanted: np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True),
        compiled(weights, x, 0.5),
        expected,
    )
    assert "tile.launch" in compiled.emit("tile")
    with pytest.raises(tirx.ArgumentError, match="nested"):
        compiled([x, x], x, 0.5)
    with pytest.raises(tirx.ArgumentError, match="expected shape 5x16, got 4x16"):
        compiled(weights, x[1:], 0.5)


def test_from_jax_refuses_what_has_no_linalg():
    with pytest.raises(tirx.CompileError):
        tirx.from_jax(jnp.linalg.cholesky, jnp.eye(4))


def test_from_torch_takes_a_function_with_dynamic_shapes():
    def function(x, pair):
        return {"sum": x + pair[0], "p": pair[1].softmax(-1)}

    pair, rows = (torch.randn(8), torch.randn(3, 5)), torch.export.Dim("rows")
    shapes = [{0: rows}, (None, None)]
    compiled = tirx.from_torch(function, torch.randn(4, 8), pair, dynamic_shapes=shapes)
    x = torch.randn(33, 8)
    torch.testing.assert_close(compiled(x, pair), function(x, pair))


def test_from_torch_refuses_what_it_would_get_wrong():
    with pytest.raises(tirx.CompileError, match="in place"):
        tirx.from_torch(torch.nn.BatchNorm1d(4), torch.randn(3, 4))
    with pytest.raises(tirx.ArgumentError, match="'arg1': expected a tensor"):
        tirx.from_torch(torch.mul, torch.randn(3), 2)


def test_custom_ops_meet_pytorchs_rules_and_compile(matmul):
    x = torch.arange(100.0)
    tuned = tirx.autotune(make_axpy(), [{"block": 128}, {"block": 512}], progress=False)
    multiply = tirx.torch_op("test::matmul", matmul)
    both = tirx.torch_op("test::both", tirx.compile(TWO_RESULTS))
    axpy = tirx.torch_op("test::axpy", tuned, 1.0, x, x)
    subtract = tirx.torch_op("test::subtract", make_axpy(), 1.0, x, x, wrong=True)
    torch.library.opcheck(multiply, (integers(8, 16), integers(16, 24)))
    torch.library.opcheck(both, (x.int(), 3))
    torch.library.opcheck(axpy, (2.0, x, x.clone()))

    @torch.compile(fullgraph=True)
    def layer(a, b):
        c = multiply(a, b).float().flatten()
        y = c + 1
        axpy(3.0, c, y)
        subtract(2.0, c, y)
        return y

    for rows in (16, 24):
        a, b = integers(rows, 32), integers(32, 8)
        assert torch.equal(layer(a, b), -2 * (a @ b).float().flatten() - 1)


USES = {
    "tirx": f"""
import numpy, tirx
assert tirx.compile({TWO_RESULTS!r})(numpy.ones(4, "i4"), 2)[0].sum() == 12""",
    "others": """
import jax, torch, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def fill(p):
    tl.store(p, 1.0)
source = triton.compiler.ASTSource(fill, {"p": "*fp32"})
assert "st.global" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]
assert jax.jit(lambda x: x + 1)(1) == torch.ones(2).sum().item()""",
}


@pytest.mark.parametrize("order", [("tirx", "others", "tirx"), ("others", "tirx", "others")])
def test_it_shares_a_process_with_other_llvms(order, tmp_path, monkeypatch):
    monkeypatch.setenv("TIRX_CACHE", "0")
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    (tmp_path / "script.py").write_text("".join(USES[name] for name in order))
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)
