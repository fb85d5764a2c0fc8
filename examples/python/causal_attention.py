"""Causal attention for each head: softmax(q @ k.T / sqrt(D)) @ v, where query i sees keys 0 to i.

It is examples/attention/softmax_attention.mlir in Python.
"""

import math

import numpy as np

import tirx
import tirx.language as tl

State = tuple[tl.Tile, tl.Tile, tl.Tile]


def absorb(state: State, scores: tl.Tile, v: tl.Array, h: int, j: int) -> State:
    """Takes in the keys from j on. Peaks are in units of log2: a weight is an fma and an exp2."""
    peak, weight, total = state
    scale = math.log2(math.e) / math.sqrt(v.shape[2])
    next_peak = tl.maximum(peak, scores.max(axis=1) * scale)
    p = tl.exp2(scores * scale - next_peak[:, None])
    # What was summed under the old peak shrinks to the new one.
    factor = tl.exp2(peak - next_peak)
    weight = weight * factor + p.sum(axis=1)
    total = total * factor[:, None] + p.astype(v.dtype) @ v[h, j : j + p.shape[1], :]
    return next_peak, weight, total


@tirx.kernel
def attention(
    q: tl.Array, k: tl.Array, v: tl.Array, D: tl.constexpr = 128, BLOCK: tl.constexpr = 128
) -> tl.Array:
    heads, length, _ = q.shape
    assert q.shape == k.shape == v.shape == (heads, length, D)  # So the last sizes are constants.
    out = tl.empty(q.shape, q.dtype)
    for h, i in tl.grid(heads, length, step=(1, BLOCK)):
        query = q[h, i : i + BLOCK, :]
        state = tl.full(BLOCK, -math.inf), tl.zeros(BLOCK), tl.zeros((BLOCK, D))
        for j in range(0, i, BLOCK):
            state = absorb(state, query @ k[h, j : j + BLOCK, :].T, v, h, j)
        # Only the block on the diagonal needs the mask.
        places = tl.arange(BLOCK, dtype=tl.int32)
        scores = query @ k[h, i : i + BLOCK, :].T
        scores = tl.where(places[None, :] > places[:, None], -math.inf, scores)
        _, weight, total = absorb(state, scores, v, h, i)
        out[h, i : i + BLOCK, :] = total * (1 / weight)[:, None]
    return out


if __name__ == "__main__":
    same = np.zeros((1, 5, 64), np.float16)
    values = same + np.arange(5, dtype=np.float16)[:, None]
    print(attention(same, same, values, D=64)[0, :, 0])  # The running means.
