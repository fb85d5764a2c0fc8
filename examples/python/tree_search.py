"""Looks up many keys in one binary search tree. A program descends until all its keys are done."""

import numpy as np

import tirx
import tirx.language as tl

NONE = -1


@tirx.kernel
def search(
    keys: tl.Array, children: tl.Array, root: int, queries: tl.Array, BLOCK: tl.constexpr = 128
) -> tl.Array:
    """The node with each query's key, or NONE. `children[node]` is its left and its right one."""
    count = queries.shape[0]
    out = tl.empty(count, children.dtype)
    for i in tl.grid(count, step=BLOCK):
        wanted = queries[i : i + BLOCK]
        node = tl.where(i + tl.arange(BLOCK) < count, root, NONE).astype(children.dtype)
        found = tl.full(BLOCK, NONE, children.dtype)
        while tl.any(node != NONE):
            key = keys[node]  # A gather. NONE is out of bounds, and reads nothing.
            is_match = (node != NONE) & (key == wanted)
            found = tl.where(is_match, node, found)
            child = tl.load(children, (node, (wanted > key).astype(tl.int32)), pad=NONE)
            node = tl.where(is_match, NONE, child)
        out[i : i + BLOCK] = found
    return out


if __name__ == "__main__":
    tree = np.array([[1, 2], [NONE, NONE], [NONE, NONE]], np.int32)
    print(search(np.array([20, 10, 30]), tree, 0, np.array([30, 15, 20, 10])))
