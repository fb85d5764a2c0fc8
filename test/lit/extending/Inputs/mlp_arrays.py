"""Writes arguments for examples/transform/mlp.mlir, and NumPy's result for them."""

import numpy as np

random = np.random.default_rng(0)
x, up, down = (
    random.integers(-8, 9, shape).astype(np.float32) / 8
    for shape in [(256, 128), (128, 512), (512, 64)]
)
for name, array in {"x": x, "up": up, "down": down, "y": np.maximum(x @ up, 0) @ down}.items():
    np.save(name, array)
