"""The tile programs of examples/attention, against NumPy."""

import numpy as np
import pytest
from harness import ROOT, assert_close, normal

EXAMPLES = ROOT / "examples" / "attention"


def causal_attention(q, k, v):
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[-1])
    scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True) @ v


@pytest.mark.parametrize(("heads", "length"), [(1, 1), (1, 200), (3, 300), (2, 512), (1, 600)])
def test_softmax_attention(tirx, heads, length):
    q, k, v = normal("bf16", *[(heads, length, 128)] * 3)
    run = tirx.run(EXAMPLES / "softmax_attention.mlir", [q, k, v], seed=length)
    assert_close(run.output, causal_attention(q, k, v), "bf16")


@pytest.mark.parametrize(("seed", "sms"), [(1, 1), (2, 3), (3, 5)])
def test_softmax_attention_in_any_order(tirx, seed, sms):
    """On sm_100a, five tiles go in twos unless each has an SM."""
    q, k, v = normal("bf16", *[(1, 520, 128)] * 3, seed=seed)
    run = tirx.run(EXAMPLES / "softmax_attention.mlir", [q, k, v], seed=seed, sms=sms)
    assert_close(run.output, causal_attention(q, k, v), "bf16")


@pytest.mark.parametrize(("heads", "length"), [(1, 1), (3, 400)])
def test_linear_attention(tirx, heads, length):
    q, k, v = normal("bf16", *[(heads, length, 128)] * 3)
    run = tirx.run(EXAMPLES / "linear_attention.mlir", [q, k, v], seed=length)
    assert_close(run.output, np.tril(q @ k.swapaxes(1, 2)) @ v, "bf16")
