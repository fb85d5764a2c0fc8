"""The programs of test/inputs/jax, at any size. tirx and XLA both get these functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from programs import Model

Array = Any


def linear(x: Array, weight: Array) -> Array:
    return jnp.einsum("...k,nk->...n", x, weight, preferred_element_type=jnp.float32)


def linear_gelu(x: Array, weight: Array, bias: Array) -> Array:
    return jax.nn.gelu(linear(x, weight) + bias).astype(x.dtype)


def matmul_exp(a: Array, b: Array) -> Array:
    return jnp.exp(jnp.matmul(a, b, preferred_element_type=jnp.float32) / a.shape[1] ** 0.5)


def swiglu_mlp(x: Array, gate: Array, up: Array, down: Array) -> Array:
    scale = x.shape[1] ** -0.5
    gated = linear(x, gate) * scale
    hidden = gated / (1 + jnp.exp(-gated)) * linear(x, up) * scale
    return linear(hidden.astype(x.dtype), down).astype(x.dtype)


def rmsnorm(x: Array, weight: Array) -> Array:
    x = x.astype(jnp.float32)
    return (x / jnp.sqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * weight).astype(weight.dtype)


def attention(packed: Array) -> Array:
    """Causal, from tokens x 3 x heads x size to tokens x heads x size."""
    q, k, v = (packed[:, i].transpose(1, 0, 2)[None] for i in range(3))
    product = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)
    queries, keys = q.shape[2], k.shape[2]
    scores = product("bhqd,bhkd->bhqk", q, k) * q.shape[3] ** -0.5
    is_seen = (jnp.arange(queries) + keys - queries)[:, None] - jnp.arange(keys)[None, :] >= 0
    scores = jnp.where(is_seen, scores, -jnp.inf)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    weights = (weights / weights.sum(-1, keepdims=True)).astype(v.dtype)
    return product("bhqk,bhkd->bhqd", weights, v).astype(v.dtype)[0].transpose(1, 0, 2)


def cudnn_attention(packed: Array) -> Array:
    q, k, v = (packed[None, :, i] for i in range(3))
    return jax.nn.dot_product_attention(q, k, v, is_causal=True, implementation="cudnn")[0]


def decoder_block(
    head_size: int,
    attend: Callable[[Array], Array],
    x: Array,
    weight: Array,
    qkv: Array,
    projection: Array,
    *mlp: Array,
) -> Array:
    scale = x.shape[1] ** -0.5
    packed = (linear(rmsnorm(x, weight), qkv) * scale).astype(x.dtype)
    heads = attend(packed.reshape(len(x), 3, -1, head_size)).reshape(x.shape)
    x = x + (linear(heads, projection) * scale).astype(x.dtype)
    return x + swiglu_mlp(rmsnorm(x, weight), *mlp) * scale


def function_of(model: Model, attend: Callable[[Array], Array] = attention) -> Callable[..., Array]:
    functions: dict[str, Callable[..., Array]] = {
        "linear_gelu": linear_gelu,
        "matmul_exp": matmul_exp,
        "swiglu_mlp": swiglu_mlp,
        "decoder_block": functools.partial(decoder_block, model.head_size, attend),
    }
    return functions[model.name]


def examples_of(model: Model) -> list[Any]:
    return [jax.ShapeDtypeStruct(shape, jnp.bfloat16) for shape in model.shapes()]
