"""What the JAX programs and the tile examples compute, in float64."""

import numpy as np


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def rmsnorm(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight


def layernorm(x, weight, bias):
    centered = x - x.mean(-1, keepdims=True)
    return centered / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias


def attention(q, k, v, causal=False):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    return softmax(scores) @ v


def swiglu(x, gate, up, down):
    return (silu(x @ gate.T / 16) * (x @ up.T) / 16) @ down.T


def decoder_block(x, weight, qkv, projection, gate, up, down):
    q, k, v = (rmsnorm(x, weight) @ qkv.T / 16).reshape(256, 3, 4, 64).transpose(1, 2, 0, 3)
    heads = attention(q, k, v, causal=True).transpose(1, 0, 2).reshape(256, 256)
    x = x + heads @ projection.T / 16
    return x + swiglu(rmsnorm(x, weight), gate, up, down) / 16


JAX_PROGRAMS = {
    "matmul": np.matmul,
    "matmul_nt_f32": lambda a, b: a @ b.T,
    "matmul_ragged": np.matmul,
    "matmul_narrow_outer": np.matmul,
    "batch_matmul": np.matmul,
    "matmul_exp": lambda a, b: np.exp(a @ b / 16),
    "matmul_narrow_inner": lambda a, b: a @ b.T,
    "linear_gelu": lambda x, weight, bias: gelu(x @ weight.T + bias),
    "swiglu_mlp": swiglu,
    "vector_add": np.add,
    "sum": lambda x: (x * x).sum(),
    "softmax": softmax,
    "rmsnorm": rmsnorm,
    "layernorm": layernorm,
    "embedding": lambda table, rows: table[rows] * 2,
    "attention": attention,
    "attention_causal_gqa": lambda q, k, v: attention(q, k.repeat(2, 1), v.repeat(2, 1), True),
    "decoder_block": decoder_block,
}


def gathered_rows(a, rows, b):
    inside = (rows >= 0) & (rows < len(a))
    return np.where(inside[:, None], a[np.where(inside, rows, 0)], 0) @ b


TILE_EXAMPLES = {
    "gated_products": lambda a, gate, up: silu(a @ gate) * (a @ up),
    "gathered_rows": gathered_rows,
    "chained_products": lambda x, first, second: np.maximum(x @ first, 0) @ second,
    "online_softmax": attention,
}
