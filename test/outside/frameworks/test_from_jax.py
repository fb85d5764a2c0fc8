"""What JAX lowers to linalg, unedited, gives JAX's own results."""

import functools

import jax
import jax.numpy as jnp
import jax_models
import numpy as np
import pytest
from exported import Exported
from jax import lax
from jaxlib.mlir.dialects import stablehlo
from jaxlib.mlir.passmanager import PassManager

stablehlo.register_stablehlo_passes()


def to_linalg(function, *arguments):
    module = jax.jit(function, keep_unused=True).lower(*arguments).compiler_ir()
    with module.context:
        passes = "func.func(chlo-legalize-to-stablehlo),stablehlo-legalize-to-linalg"
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
    return str(module)


def arrays(tree):
    leaves = map(np.asarray, jax.tree.leaves(tree))
    return [leaf.astype("f4") if leaf.dtype == jnp.bfloat16 else leaf for leaf in leaves]


def export(function, *arguments, element="f32"):
    call = arrays(arguments), arrays(jax.jit(function)(*arguments))
    return Exported(to_linalg(function, *arguments), [call], element)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def integers(end, *shape):
    return np.random.default_rng(shape).integers(0, end, shape, np.int32)


def with_constant_weights(make, x):
    weights, apply = make(np.random.default_rng(0))
    return export(functools.partial(apply, jax.tree.map(jnp.asarray, weights)), x)


def with_weights_as_arguments(make, x, dtype=jnp.float32, element="f32"):
    weights, apply = make(np.random.default_rng(0))
    arguments = jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, (weights, x))
    return export(apply, *arguments, element=element)


def gradient_of(make, x):
    weights, apply = make(np.random.default_rng(0))

    def loss(weights, x):
        return jnp.square(jax.tree.leaves(apply(weights, x))[0] - 1).mean()

    return export(jax.value_and_grad(loss), weights, x)


def indexing(x, rows, start):
    window = lax.dynamic_slice(x, (start, 2), (4, 9))
    return (
        x[rows],
        jnp.take_along_axis(x, rows[:, :1].repeat(2, 0), 1),
        window,
        lax.dynamic_update_slice(x, 2 * window, (1, start)),
        x[::-1, 1::3],
        jnp.roll(x, 5, 1),
        jax.nn.one_hot(rows, 7),
    )


def shapes(x):
    return (
        x.transpose(2, 0, 1).reshape(10, -1),
        jnp.stack([x, -x], 1),
        jnp.tile(x[0], (2, 3)),
        lax.pad(x, 1.5, [(1, 0, 0), (-1, 2, 1), (0, 0, 2)]),
        jnp.pad(x[1], 2, mode="reflect"),
        jnp.tril(x),
        jnp.eye(5),
    )


def reductions(x):
    return (
        x.argmax(1),
        x.argmin(),
        x.std((0, 2)),
        (x > 1).any(0),
        (x > 0).sum(),
        jnp.cumsum(x, 1),
        jax.nn.logsumexp(x, 0),
        lax.reduce_window(x, 0.0, lax.add, (1, 3, 3), (1, 2, 2), "SAME"),
    )


def functions(x, n):
    return (
        jax.nn.softplus(x) + jax.nn.elu(x) + jax.nn.sigmoid(x) + jnp.sign(x),
        jnp.arctan2(x, 1 + x * x) + jnp.sin(x) * jnp.cos(x) + jnp.cbrt(x) + jnp.abs(x) ** 1.3,
        jnp.round(3 * x) + jnp.floor(x) + jnp.clip(x, -1, 0.5) + x % 0.75,
        (n // 7) ^ (n % 5) << 2 | lax.population_count(n) + lax.clz(n),
        lax.bitcast_convert_type(x, jnp.int32) >> 23,
        (20 * x).astype(jnp.int8),
    )


def convolutions(x, kernel):
    convolve = functools.partial(lax.conv_general_dilated, padding=[(1, 2), (2, 1)])
    return (
        convolve(x, kernel, (1, 2), rhs_dilation=(2, 1)),
        convolve(x, kernel, (1, 1), lhs_dilation=(2, 2)),
        convolve(x, kernel[:, :2], (1, 1), feature_group_count=2),
        convolve(x, kernel[:4, :1], (2, 1), feature_group_count=4),
    )


def attention(queries, **options):
    def attend(q, k, v, lengths):
        return jax.nn.dot_product_attention(
            q, k, v, key_value_seq_lengths=lengths, return_residual=True, **options
        )

    k = normal(2, 600, 2, 32)
    return export(attend, normal(2, queries, 4, 32), k, k[:, ::-1], np.array([590, 70], np.int32))


PROGRAMS = {
    "attention_window": lambda: attention(300, is_causal=True, local_window_size=(100, 0)),
    "attention_decode": lambda: attention(1),
    "mlp": lambda: with_constant_weights(jax_models.mlp, normal(37, 48)),
    "mlp_bf16": lambda: with_weights_as_arguments(
        jax_models.mlp, normal(37, 48), jnp.bfloat16, "bf16"
    ),
    "mlp_gradient": lambda: gradient_of(jax_models.mlp, normal(37, 48)),
    "residual_block": lambda: with_constant_weights(
        jax_models.residual_block, normal(2, 12, 12, 8)
    ),
    "residual_block_gradient": lambda: gradient_of(jax_models.residual_block, normal(2, 12, 12, 8)),
    "unsigned": lambda: export(
        lambda x: (3 * x + 1, x >> 2, x.astype("f4")), integers(256, 4, 5).astype("u1")
    ),
    "gpt2": lambda: with_constant_weights(jax_models.gpt2, integers(211, 2, 24)),
    "gpt2_f16": lambda: with_weights_as_arguments(
        jax_models.gpt2, integers(211, 2, 24), jnp.float16, "f16"
    ),
    "indexing": lambda: export(indexing, normal(12, 20), integers(12, 6, 3), np.int32(3)),
    "shapes": lambda: export(shapes, normal(3, 6, 10)),
    "reductions": lambda: export(reductions, normal(3, 9, 21)),
    "functions": lambda: export(functions, normal(5, 33), integers(1000, 5, 33) - 500),
    "convolutions": lambda: export(convolutions, normal(2, 4, 7, 9), normal(6, 4, 3, 3)),
}


@pytest.fixture(scope="module", params=PROGRAMS)
def program(request):
    return PROGRAMS[request.param]()


def test_results_equal_those_of_jax(tirx, program):
    program.check(tirx)
