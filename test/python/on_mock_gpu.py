"""The GPU's paths. test_mock_gpu.py runs this file in a process that has the mock driver."""

import gc
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from mock_gpu import Array, FastArray, current_streams, state
from samples import TWO_RESULTS, make_axpy, matmul_source

import tirx
from tirx.tuning import Trial, Tuned

both_paths = pytest.mark.parametrize("kind", [Array, FastArray])
X = np.arange(1000, dtype=np.float32)


def integers(*shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(np.float16)


def test_only_the_gpu_that_is_used_gets_a_context():
    program = tirx.compile(TWO_RESULTS)
    assert (program.arch, state.retained_contexts) == ("sm_90a", 0)
    program(FastArray.of(np.arange(9, dtype=np.int32), device=1), 1)
    assert (state.retained_contexts, state.context) == (0b10, 2)


@both_paths
def test_results_and_workspace_follow_the_shapes(kind):
    matmul = tirx.compile(matmul_source(), schedule={"split_k": 2})
    for m, n, k in [(64, 64, 128), (64, 64, 128), (130, 72, 256), (0, 8, 8), (5, 7, 3)]:
        a, b = integers(m, k), integers(k, n)
        c = matmul(kind.of(a), kind.of(b))
        assert type(c) is kind
        np.testing.assert_array_equal(c.host, a @ b)


@both_paths
def test_several_results_and_scalars(kind):
    program, x = tirx.compile(TWO_RESULTS), np.arange(40, dtype=np.int32)
    for k in (3, -7, np.int8(2), True):
        total, converted = program(kind.of(x)[::2], k)
        np.testing.assert_array_equal(total.host, x[::2] + k)
        np.testing.assert_array_equal(converted.host, x[::2])


def test_a_repeated_call_stays_in_c_on_the_current_stream(monkeypatch):
    axpy = make_axpy()
    axpy(2.0, FastArray.of(X), FastArray.of(X))
    monkeypatch.setattr(axpy, "_run", None)
    monkeypatch.setattr(axpy, "_prepare", None)
    monkeypatch.setitem(current_streams, 0, 0x5700)
    x, y = FastArray.of(X[:77]), FastArray.of(X[:77])
    before = state.synchronizations, state.loads, state.allocations
    assert axpy(0.5, y=y, x=x, block=256) is None
    np.testing.assert_array_equal(y.host, 1.5 * X[:77])
    assert state.stream == 0x5700
    assert (state.synchronizations, state.loads, state.allocations) == before


def test_without_a_current_stream_a_call_waits():
    before = state.synchronizations
    make_axpy()(2.0, Array.of(X), Array.of(X))
    assert state.synchronizations > before


def test_each_type_layout_constant_and_gpu_has_its_own_program():
    axpy = make_axpy()
    calls = [
        (X, slice(None), 0, {}, 3),
        (X.astype(np.float64), slice(None), 0, {}, 3),
        (X, slice(None, None, 2), 0, {}, 3),
        (X, slice(None), 1, {}, 3),
        (X, slice(None), 0, {"wrong": True}, 1),
        (X, slice(None), 0, {"wrong": 1}, 1),
    ]
    for values, part, device, constants, factor in 2 * calls:
        x, y = (FastArray.of(values, device)[part] for _ in "xy")
        axpy(2.0, x, y, **constants)
        np.testing.assert_array_equal(y.host, factor * values[part])
        assert state.context == device + 1
    assert len(axpy.generated) == len(calls) - 1  # two GPUs share one


@both_paths
def test_wrong_arguments_are_named_and_launch_nothing(kind):
    axpy, both, matmul = make_axpy(), tirx.compile(TWO_RESULTS), tirx.compile(matmul_source())
    x, y, whole = kind.of(X), kind.of(X), kind.of(X.astype(np.int32))
    axpy(1.0, x, y), both(whole, 1)
    before = state.launches
    for call, message in [
        (lambda: axpy(1.0, x, kind.of(X, device=1)), "'y': it is on GPU 1, but 'x' is on GPU 0"),
        (lambda: axpy(1.0, x, X), "'y': it is on the CPU"),
        (lambda: axpy(1.0, x, x), "'y' is written, so it must not overlap 'x'"),
        (lambda: axpy(1.0, x), "'y': missing"),
        (lambda: axpy(1.0, x, y, x=x), "'x': given twice"),
        (lambda: axpy(1.0, x, y, colour=1), "'colour'"),
        (lambda: axpy(1.0, x, y, block=[1]), "'block': a constant must be hashable"),
        (lambda: axpy.with_options(device="sim")(1.0, x, y), "'x': it is on GPU 0, but the sim"),
        (lambda: both(whole, 1 << 32), "'arg1': expected a number that i32 can hold"),
        (lambda: both(whole, 1.5), "'arg1': expected a number"),
        (lambda: both(whole, whole), "'arg1': expected a number"),
        (lambda: both(x, 1), "'arg0': expected element type i32, got f32"),
        (lambda: both(whole[::-1], 1), "'arg0': dimension 0 has the negative stride"),
        (lambda: matmul(kind.of(integers(8, 8)), kind.of(integers(8))), "'arg1': expected rank 2"),
    ]:
        with pytest.raises(tirx.ArgumentError, match=message):
            call()
    assert state.launches == before


def test_the_drivers_failure_is_a_launch_error():
    outside_the_gpu = FastArray(X.copy(), 0)
    with pytest.raises(tirx.LaunchError, match="cannot launch"):
        make_axpy()(1.0, FastArray.of(X), outside_the_gpu)


def test_calls_leak_nothing():
    matmul = tirx.compile(matmul_source(), schedule="split-k=2")
    a, b = FastArray.of(integers(8, 128)), FastArray.of(integers(128, 8))

    def holdings():
        matmul(a, b)
        gc.collect()
        return state.allocations, sys.getrefcount(a), sys.getrefcount(matmul)

    assert holdings() == holdings()


def test_cpu_arrays_are_copied_when_a_gpu_is_asked_for():
    y, before = X.copy(), (state.launches, state.allocations)
    make_axpy(device="cuda")(2.0, X, y)
    np.testing.assert_array_equal(y, 3 * X)
    assert (state.launches, state.allocations) == (before[0] + 1, before[1])


def test_the_same_code_is_loaded_once():
    x = FastArray.of(np.arange(4, dtype=np.int32))
    tirx.compile(TWO_RESULTS)(x, 1)
    before = state.loads
    tirx.compile(TWO_RESULTS)(x, 1)
    assert state.loads == before


def test_the_tuner_takes_the_fastest_and_writes_once():
    # The mock's time counts instructions, which a block far larger than the array wastes.
    candidates = [{"block": 16384}, {"block": 1024}, {"block": 8192}, {"block": 1024, "wrong": 1}]
    tuned = tirx.autotune(make_axpy(), candidates, progress=False)
    x, y = FastArray.of(X), FastArray.of(X)
    tuned(2.0, x, y)
    np.testing.assert_array_equal(y.host, 3 * X)
    trials = tuned.trials(2.0, x, y)
    assert [trial.is_chosen for trial in trials] == [False, True, False, False]
    assert trials[1].microseconds < trials[2].microseconds < trials[0].microseconds
    assert trials[3].microseconds is None

    before = state.launches
    tirx.autotune(make_axpy(), candidates, progress=False)(2.0, x, y)
    assert state.launches == before + 1


def stored_tuner(monkeypatch, folder, candidates):
    """Release 0.1.0 wrote the records. Never write them again."""
    stored = shutil.copytree(Path(__file__).with_name("stored_tuning"), folder / "stored")
    monkeypatch.setenv("TIRX_CACHE_DIR", str(stored))
    tuned = tirx.autotune(tirx.compile(stored / "doubled.mlir"), candidates)
    x, before = FastArray.of(X[:300]), state.launches
    np.testing.assert_array_equal(tuned(x).host, 2 * X[:300])
    assert state.launches == before + 1
    return tuned.specialize(x).options.get("schedule"), tuned.trials(x)


def test_a_stored_choice_among_candidates_opens_whole(monkeypatch, tmp_path):
    candidates = [{"schedule": each} for each in ("vector=8x16", "colour=red", {"vector": (2, 4)})]
    schedule, (slow, refused, fast) = stored_tuner(monkeypatch, tmp_path, candidates)
    assert schedule == "vector=2x4"
    assert slow == Trial("schedule=vector=8x16", None, pytest.approx(616), False)
    assert "unknown key in --schedule: 'colour=red'" in refused.problem
    assert fast == Trial("schedule={'vector': (2, 4)}", None, pytest.approx(128), True)


def test_a_stored_choice_among_proposals_opens_whole(monkeypatch, tmp_path):
    monkeypatch.delattr(Tuned, "_propose")
    schedule, trials = stored_tuner(monkeypatch, tmp_path, None)
    assert (schedule, len(trials)) == ("vector=4x8", 8)
