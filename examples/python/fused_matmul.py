"""activation(a @ b + bias), as a sequential program. The compiler adds pipeline and roles."""

import numpy as np

import tirx
import tirx.language as tl


def relu(x: tl.Tile) -> tl.Tile:
    return tl.maximum(x, 0)


@tirx.kernel
def matmul(
    a: tl.Array,
    b: tl.Array,
    bias: tl.Array,
    activation: tl.constexpr = relu,
    BM: tl.constexpr = 128,
    BN: tl.constexpr = 256,
    BK: tl.constexpr = 64,
) -> tl.Array:
    m, k = a.shape
    n = b.shape[1]
    assert b.shape[0] == k, "b needs a row for each column of a"
    assert bias.shape[0] == n, "bias needs an element for each column of b"
    c = tl.empty((m, n), a.dtype)
    for i, j in tl.grid(m, n, step=(BM, BN)):
        total = tl.zeros((BM, BN), tl.float32)
        for p in range(0, k, BK):
            total += a[i : i + BM, p : p + BK] @ b[p : p + BK, j : j + BN]
        c[i : i + BM, j : j + BN] = activation(total + bias[j : j + BN])
    return c


if __name__ == "__main__":
    ones = np.ones((8, 8), np.float16)
    print(matmul(ones, ones, -2 * np.arange(8, dtype=np.float16)))
