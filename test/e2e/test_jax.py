"""JAX's output, unedited, gives the results of the programs that it came from."""

import re

import numpy as np
import pytest
from harness import JAX, assert_close, normal
from references import JAX_PROGRAMS

KERNEL_COUNTS = {
    "attention": 1,
    "attention_causal_gqa": 1,
    "linear_gelu": 1,
    "matmul_exp": 1,
    "softmax": 1,
    "rmsnorm": 1,
    "layernorm": 1,
    "swiglu_mlp": 2,
    "sum": 2,
}


def arguments_of(path):
    """Random arguments for the entry, and the element type of the first."""
    signature = re.search(r"@main\((.*?)\) ->", path.read_text()).group(1)
    types = [text.split("x") for text in re.findall(r"tensor<(\w+)>", signature)]
    arguments = []
    for seed, (*sizes, element) in enumerate(types):
        shape = [int(size) for size in sizes]
        if element == "i32":
            arguments.append(np.random.default_rng(seed).integers(-1000, 1000, shape, np.int32))
        else:
            arguments += normal(element, shape, seed=seed)
    return arguments, types[0][-1]


def test_every_file_has_a_reference():
    assert {path.stem for path in JAX.glob("*.mlir")} == set(JAX_PROGRAMS)


@pytest.mark.parametrize("name", JAX_PROGRAMS)
def test_result(tirx, name):
    path = JAX / f"{name}.mlir"
    arguments, element = arguments_of(path)
    run = tirx.run(path, arguments, sms=5)
    assert_close(run.output, JAX_PROGRAMS[name](*arguments), element)
    if name in KERNEL_COUNTS:
        assert len(run.kernels) == KERNEL_COUNTS[name]


def test_gate_and_up_share_their_loads(tirx):
    assert tirx.emit(JAX / "swiglu_mlp.mlir", "tile").read_text().count("tile.load %arg0[") == 1


def test_results_repeat_bit_for_bit(tirx):
    path = JAX / "matmul_exp.mlir"
    arguments, _ = arguments_of(path)
    first, *others = (
        tirx.run(path, arguments, seed=seed, sms=2 * seed).output for seed in (1, 2, 3)
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
