"""The sum of two vectors, a block for each program."""

import numpy as np

import tirx
import tirx.language as tl


@tirx.kernel
def add(x: tl.Array, y: tl.Array, BLOCK: tl.constexpr = 1024) -> tl.Array:
    assert x.shape == y.shape, "the vectors must have one length"
    out = tl.empty(x.shape, x.dtype)
    for i in tl.grid(x.shape[0], step=BLOCK):
        # The last block needs no mask: loads past the end give zeros, and stores are dropped.
        out[i : i + BLOCK] = x[i : i + BLOCK] + y[i : i + BLOCK]
    return out


if __name__ == "__main__":
    print(add(np.arange(5, dtype=np.float32), np.ones(5, np.float32)))
