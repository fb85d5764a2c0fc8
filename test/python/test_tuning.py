"""The autotuner in the simulator. on_mock_gpu.py and test_gpu.py cover its timing."""

import json
import threading

import numpy as np
import pytest
from samples import make_axpy, matmul_source

import tirx
from tirx import _compiler, _trials, tuning

X = np.arange(300, dtype=np.float32)
WRONG, REFUSED = {"wrong": True}, {"schedule": "colour=red"}


def tune(candidates, **options):
    return tirx.autotune(make_axpy(device="sim"), candidates, **options)


def problems(tuned):
    y = X.copy()
    tuned(2.0, X, y)
    np.testing.assert_array_equal(y, 3 * X)
    return [trial.problem for trial in tuned.trials(2.0, X, y)]


def test_wrong_and_refused_candidates_are_dropped_in_sight(capsys):
    wrong, refused, *right = problems(tune([WRONG, REFUSED, {"block": 128}, {}]))
    assert "differs" in wrong
    assert "colour" in refused
    assert right == [None, None]
    progress = capsys.readouterr().err
    for line in ("compiled 4/4", "wrong=True: dropped", "block=128: right, chosen"):
        assert line in progress


def test_a_reference_outvotes_the_candidates():
    tuned = tune([WRONG, WRONG | {"block": 128}, {}], reference=lambda scale, x, y: y + scale * x)
    assert [bool(problem) for problem in problems(tuned)] == [True, True, False]


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ([WRONG, {}], {}, "pass a reference"),
        ([REFUSED], {}, "colour"),
        ([{}], {"reference": lambda scale, x, y: y}, "differs from the reference"),
    ],
)
def test_no_right_candidate_is_an_error_that_changes_nothing(candidates, options, message):
    y = X.copy()
    with pytest.raises(tirx.Error, match=message):
        tune(candidates, **options)(2.0, X, y)
    np.testing.assert_array_equal(y, X)


def test_candidates_may_come_from_a_generator():
    trials = tune({"block": block} for block in (64, 128)).trials(2.0, X, X.copy())
    assert [trial.candidate for trial in trials] == ["block=64", "block=128"]


def test_a_reference_may_return_what_numpy_gives():
    assert problems(tune([{}], reference=lambda _, x, y: np.flip(3 * x[::-1]))) == [None]
    total = tirx.compile("""
        func.func @total(%x: tensor<300xf32>) -> tensor<f32> {
          %zero = arith.constant dense<0.0> : tensor<f32>
          %sum = linalg.reduce { arith.addf } ins(%x : tensor<300xf32>) outs(%zero : tensor<f32>)
              dimensions = [0]
          return %sum : tensor<f32>
        }""")
    assert tirx.autotune(total, [{}], reference=np.sum)(X) == 44850


def test_mistakes_are_named():
    for candidates in (["stages=2"], {"block": [64, 128]}):
        with pytest.raises(tirx.ArgumentError, match="expected candidates such as"):
            tune(candidates)
    with pytest.raises(tirx.ArgumentError, match="'blok' is not"):
        tune([{"blok": 1}])
    with pytest.raises(tirx.ArgumentError, match="'block'"):
        tune([{"block": 128}])(2.0, X, X.copy(), block=64)
    with pytest.raises(tirx.ArgumentError, match="'x': dimension 0 has the negative stride"):
        tune([{"block": 128}])(2.0, X[::-1], X.copy())


def test_the_choice_is_remembered_for_its_shapes_and_candidates(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TIRX_CACHE_DIR", str(tmp_path))

    def tunes(candidates, size=300):
        tune(candidates)(2.0, X[:size], X[:size].copy())
        return bool(capsys.readouterr().err)

    assert tunes([{}, {"block": 128}])
    (record,) = (p.read_bytes()[32:] for p in tmp_path.glob("v1/*") if b"trials" in p.read_bytes())
    assert json.loads(record)["version"] == 1
    assert not tunes([{}, {"block": 128}])
    assert tunes([{}, {"block": 128}], size=200)
    assert tunes([{"block": 128}, {}])
    monkeypatch.setattr(tuning, "RECORD_VERSION", 2)
    assert tunes([{}, {"block": 128}])


def test_each_reference_gives_its_own_verdict():
    assert problems(tune([{}], reference=lambda scale, x, y: scale * x + y)) == [None]
    with pytest.raises(tirx.Error, match="differs from the reference"):
        problems(tune([{}], reference=lambda scale, x, y: scale * x - y))


def test_another_build_keeps_the_choice_unless_it_refuses_it(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TIRX_CACHE_DIR", str(tmp_path))
    original = _compiler.compile_source

    def refuse_two_warps(name, source, flags):
        if "--schedule=vector=2x4" in flags:
            raise tirx.CompileError("error: no longer")
        return original(name, source, flags)

    def outcome():
        tuned = tune([{"schedule": "vector=2x4"}, {"schedule": "vector=4x4"}])
        return problems(tuned), "tuning" in capsys.readouterr().err

    assert outcome() == ([None, None], True)
    with monkeypatch.context() as later:
        later.setattr(_compiler, "identity", lambda: "a later build")
        assert outcome() == ([None, None], False)
        later.setattr(_compiler, "compile_source", refuse_two_warps)
        assert outcome() == (["error: no longer", None], True)
        assert outcome() == (["error: no longer", None], False)
    assert outcome() == ([None, None], False)


def test_candidates_compile_at_the_same_time(monkeypatch):
    meeting, original = threading.Barrier(2, timeout=60), _compiler.compile_source

    def compile_together(*arguments):
        if threading.current_thread() is not threading.main_thread():
            meeting.wait()
        return original(*arguments)

    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(_compiler, "compile_source", compile_together)
    assert problems(tune([{"block": 512}, {"block": 1024}])) == [None, None]


def test_differences():
    def between(actual, expected):
        outputs = ([_trials.output_of(np.array(each))] for each in (actual, expected))
        return _trials.difference(*outputs)

    assert between([3.0, 4.5, np.nan, np.inf], [3.0, 4.0, np.nan, np.inf]) == pytest.approx(0.1)
    assert between([0.0], [0.0]) == between(1, 1) == 0
    for actual, expected in [([np.nan], [1.0]), ([1e-9], [0.0]), ([10**9], [10**9 + 1]), ([1], 1)]:
        assert between(actual, expected) == np.inf
    many = np.ones(3 * _trials._CHUNK)
    assert between(np.append(many[1:], 3), many) == pytest.approx(2 / np.sqrt(many.size))
    assert between(np.float16([1, 2.5]), [1.0, 2.0]) == pytest.approx(0.5 / np.sqrt(5))


def test_the_compiler_proposes_schedules_that_are_right_and_keep_fixed_keys():
    matmul = tirx.compile(matmul_source(), arch="sm_90a", schedule="tile=64x64x64,copy=tma")
    tuned = tirx.autotune(matmul, reference=lambda a, b: a @ b, progress=False)
    a = np.random.default_rng(0).integers(-2, 3, (128, 128)).astype(np.float16)
    np.testing.assert_array_equal(tuned(a, a), a @ a)
    default, *others = trials = tuned.trials(a, a)
    assert default.candidate == "default"
    assert not any(trial.problem for trial in trials)
    assert all("tile=64x64x64,copy=tma" in trial.candidate for trial in others)
    assert any("cluster=2x1" in trial.candidate for trial in others)


def test_a_kernel_without_candidates_is_tuned_too():
    assert not any(problems(tune(None)))
    with pytest.raises(ValueError, match="at least one"):
        tune([])
