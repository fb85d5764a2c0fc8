"""The benchmark's JAX functions are the programs of test/inputs/jax, at other sizes."""

import sys

import jax.numpy as jnp
import numpy as np
import pytest
import references
from built_package import ROOT

sys.path.append(str(ROOT / "tools/bench"))

from jax_programs import function_of
from programs import Model


@pytest.mark.parametrize("name", ["linear_gelu", "matmul_exp", "swiglu_mlp", "decoder_block"])
def test_it_means_what_the_stored_program_does(name):
    model, generator = Model(name, 256, 256, 512, 64), np.random.default_rng(0)
    arguments = [generator.standard_normal(shape).astype("f4") for shape in model.shapes()]
    expected = references.JAX_PROGRAMS[name](*(each.astype("f8") for each in arguments))
    result = np.asarray(function_of(model)(*map(jnp.asarray, arguments)))
    assert np.linalg.norm(result - expected) < 2e-5 * np.linalg.norm(expected)
