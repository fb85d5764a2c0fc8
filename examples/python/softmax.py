"""The softmax of each row of a matrix. A program holds whole rows, so it reads them once."""

import math

import numpy as np

import tirx
import tirx.language as tl


@tirx.kernel
def softmax(x: tl.StaticArray) -> tl.Array:
    rows, columns = x.shape  # Constants, because of the annotation.
    width = 1 << (columns - 1).bit_length()
    height = max(4096 // width, 1)
    out = tl.empty(x.shape, x.dtype)
    for i in tl.grid(rows, step=height):
        block = tl.load(x, (i, 0), (height, width), pad=-math.inf).astype(tl.float32)
        weights = tl.exp(block - block.max(axis=1, keepdims=True))
        tl.store(out, (i, 0), weights / weights.sum(axis=1, keepdims=True))
    return out


if __name__ == "__main__":
    print(softmax(np.log(np.array([[1, 1, 2], [1, 2, 7]], np.float32))))
