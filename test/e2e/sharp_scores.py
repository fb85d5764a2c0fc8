"""Scores that move a running maximum, and the error bound of docs/attention.md."""

import numpy as np
from harness import normal, rounded

POLYNOMIAL_ERROR = 9e-5
ROUNDING = {"bf16": 2**-8, "f16": 2**-11}
F32_NOISE = 4e-5  # Of scores up to a few hundred, in the weights.


def sloping(element, heads, queries, keys, depth, scale):
    """q, k and v whose scores go up or down along the keys, each row at its own pace.

    In log2 for every 128 keys, the first 32 rows stay within the slack, the next 32 but for one,
    and the rest go just past it, far past it, or down.
    """
    q, k, v = normal(element, (heads, queries, depth), *[(heads, keys, depth)] * 2)
    slopes = np.resize([7.5, 8.5, -40, 3, 40, -8, 15.9, 0], 128)
    slopes[:64] = np.linspace(-1, 1, 64)
    slopes[47] = 30
    q[..., 0] = np.resize(slopes, queries) * np.log(2) / scale
    q[..., 1:] /= 4
    k[..., 0] = np.arange(keys) / 128
    return [rounded(x, element).astype(np.float64) for x in (q, k, v)]


def assert_within_bound(actual, scores, v, element, is_rounded=True):
    peaks = scores.max(-1, keepdims=True, initial=-1e30)
    weights = np.exp(scores - peaks)
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1)
    expected, size = weights @ v, weights @ np.abs(v)
    bound = (ROUNDING[element] + 2 * POLYNOMIAL_ERROR + F32_NOISE) * size
    bound += is_rounded * ROUNDING[element] * (np.abs(expected) + bound)
    if element == "f16":  # Small weights and results are subnormal.
        bound += 2**-25 * (1 + np.abs(v).sum(-2, keepdims=True))
    assert (np.abs(actual - expected) <= bound).all()


def causal_scores(q, k):
    return np.where(np.tri(q.shape[1], dtype=bool), q @ k.swapaxes(1, 2) / np.sqrt(128), -np.inf)
