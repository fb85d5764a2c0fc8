"""The hand-written kernel of examples/attention."""

import pytest
from harness import ROOT, normal
from launches import run_program
from sharp_scores import assert_within_bound, causal_scores, sloping

SOURCE = ROOT / "examples" / "attention" / "flash_attention_4.mlir"


@pytest.fixture(autouse=True)
def needs_tensor_memory(tirx):
    if tirx.arch != "sm_100a":
        pytest.skip("it is written for tensor memory")


@pytest.mark.parametrize(("heads", "length", "seed"), [(1, 1, 0), (5, 129, 1), (2, 300, 2)])
def test_results(tirx, heads, length, seed):
    q, k, v = normal("bf16", *[(heads, length, 128)] * 3)
    result = tirx.run(SOURCE, [q, k, v], seed=seed).output
    assert_within_bound(result, causal_scores(q, k), v, "bf16")


@pytest.mark.parametrize("seed", [3, 4])
def test_scores_that_grow_and_shrink(tirx, seed):
    q, k, v = sloping("bf16", 1, 600, 600, 128, 128**-0.5)
    result = tirx.run(SOURCE, [q, k, v], seed=seed, sms=1).output
    assert_within_bound(result, causal_scores(q, k), v, "bf16")


def test_sums_are_rescaled_only_if_a_peak_moves_far(tirx):
    ptx = tirx.emit(SOURCE, "ptx").read_text()

    def stores_run(inputs):
        outcome = run_program(ptx, inputs, 1, "--coverage")
        assert outcome.status == 0, outcome.messages
        return {line for line, name, _ in outcome.executed if name.startswith("tcgen05.st")}

    calm = stores_run(normal("bf16", *[(1, 384, 128)] * 3))
    assert calm < stores_run(sloping("bf16", 1, 384, 384, 128, 128**-0.5))


def test_without_its_fence_it_has_a_finding(tirx, tmp_path):
    source = SOURCE.read_text().replace("async_barrier.fence tensor_after", "")
    done = tirx.try_run(tmp_path, source, normal("bf16", *[(1, 256, 128)] * 3))
    assert done.returncode == 1
    assert "takes a tcgen05.fence between them" in done.stderr


def test_no_spills(tirx, tmp_path):
    done = tirx.try_emit(SOURCE, "cubin", tmp_path / "kernel.cubin")
    assert (done.returncode, done.stderr) == (0, "")
