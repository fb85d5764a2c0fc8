"""A kernel means what the same Python means, with NumPy's arrays for tiles."""

import os
import runpy

import numpy as np
import pytest
from random_kernels import ScalarProgram, TileProgram

import tirx
import tirx.language as tl

SEEDS = range(*map(int, os.environ.get("TIRX_KERNEL_SEEDS", "0:12").split(":")))
ARCHS = ["sm_90a", "sm_100a"]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@tirx.kernel(sms=2)
def each_row(rows, function: tl.constexpr):
    out = tl.empty(rows.shape, rows.dtype)
    for i in tl.grid(rows.shape[0]):
        out[i, 0], out[i, 1], out[i, 2] = function(*[int(rows[i, j]) for j in range(3)])
    return out


@pytest.mark.parametrize("seed", SEEDS)
def test_random_control_flow_agrees_with_python(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(ScalarProgram(seed).source("program"))
    program = runpy.run_path(str(path))["program"]
    rows = np.random.default_rng(seed).integers(-20, 20, (24, 3))
    expected = [list(program(*row)) for row in rows.tolist()]
    assert each_row(rows, program).tolist() == expected, path.read_text()


@tirx.kernel(sms=2)
def evaluate(x: tl.StaticArray, y: tl.StaticArray, n, function: tl.constexpr):
    values = function(tl, x[...], y[...], n)
    arrays = [tl.empty(value.shape, value.dtype) for value in values]
    for array, value in zip(arrays, values, strict=True):
        array[...] = value
    return tuple(arrays)


def assert_as_numpy(function, x, y, n=0, rtol=0, arch=None):
    """`function` takes the module, `tl` or `np`, then two tiles and a run-time Python number."""
    with np.errstate(all="ignore"):
        expected = function(np, x, y, n)
    results = evaluate.with_options(arch=arch)(x, y, n, function)
    for position, pair in enumerate(zip(results, expected, strict=True)):
        actual, wanted = map(np.asarray, pair)
        where = f"result {position}"
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), where
        if rtol:
            np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=rtol, err_msg=where)
        else:
            np.testing.assert_array_equal(actual, wanted, err_msg=where)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_tile_programs_agree_with_numpy(seed, tmp_path):
    generator, path = TileProgram(seed), tmp_path / "program.py"
    path.write_text(generator.source("program"))
    x, y = np.random.default_rng(seed).integers(-8, 9, (2, *generator.shape), np.int32)
    assert_as_numpy(runpy.run_path(str(path))["program"], x, y, 2, arch=ARCHS[seed // 2 % 2])


def integers(random, dtype, shape):
    """The extremes, small numbers and any others."""
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    small = random.integers(max(limits.min, -9), 70, shape).astype(dtype)
    values = np.where(random.random(shape) < 0.5, small, values)
    values.flat[:2] = limits.min, limits.max
    return values


def integer_operators(m, x, y, n):
    d = m.where((y == 0) | (y == -1), 3, y)
    return (
        *(x + y, x - y, x * y, x // d, x % d, x & y, x | y, x ^ y, x << y, x >> y),
        *(x < y, x >= y, x == y, m.maximum(x, y), m.minimum(x, y), -x, ~x, abs(x), x**3),
        *(x // 8, x % 8, x // 7, 100 % d, x >> 3, x + n, x // n, x < n * 2**33, x > -1, x < 300),
        *(
            x.astype(y.dtype),
            x.astype(np.uint64) <= y,
            -n < x,
            x.astype(bool),
            (x > 0) + (y > 0),
            (x > 0) * 3,
        ),
    )


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_integer_operators_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    left, right = INTEGERS[3 * (seed // 2) % 8], INTEGERS[random.integers(8)]
    if np.result_type(left, right).kind == "f":
        right = left
    x, y = integers(random, left, (8, 16)), integers(random, right, 16)
    assert_as_numpy(integer_operators, x, y, 5)


def float_operators(m, x, y, n):
    return (
        *(x + y, x * y, x // y, x % y, x // 0.75, -2 % y, x * n, x**2, -x, abs(x)),
        *(x < y, x != y, x == y, x >= n, m.maximum(x, y), m.minimum(x, 0), m.isnan(x)),
        *(m.floor(x), m.ceil(x), m.rint(x), m.where(x > 0, x, -np.inf), x.astype(bool)),
        *(x.astype(np.float16), m.where(abs(x) < 99, x, 0).astype(np.int32)),
    )


@pytest.mark.parametrize(
    ("left", "right"), [(np.float16, np.float16), (np.float32, np.float16), (np.float64, np.int8)]
)
def test_float_operators_agree_with_numpy(left, right):
    random = np.random.default_rng(0)
    x, y = random.integers(-80, 80, (16, 8)) / 8, random.integers(-24, 24, (16, 1)) / 4
    x[:5, 0] = np.nan, np.inf, -np.inf, -0.0, 2.5
    y[5] = 0
    assert_as_numpy(float_operators, x.astype(left), y.astype(right), 0.25)


def test_functions_agree_with_numpy():
    def functions(m, x, y, n):
        return (
            *(m.exp(x), m.exp2(x), m.expm1(x), m.log(y), m.log2(y), m.log1p(y), m.sqrt(y)),
            *(m.sin(x), m.cos(x), m.tanh(x), x / y, y**x, 2**x, y**-1.5),
        )

    x, y = np.random.default_rng(0).random((2, 32), np.float32)
    assert_as_numpy(functions, 4 * x - 2, y + 0.1, rtol=1e-5)


def test_shapes_and_reductions_agree_with_numpy():
    def rearranged(m, x, y, n):
        return (
            *(x.sum(), x.sum(1), x.max((0, 2), keepdims=True), x.min(-1), m.prod(y % 3 + 1, 0)),
            *((x > 90).any(0), (x > -90).all(), (x > 0).sum(2), (y > 0).max(1)),
            *(m.argmax(x // 20, 1), m.argmin(x), m.argmax(y.astype(np.float32), 0, keepdims=True)),
            *(x.T, x.transpose(1, 0, 2), x.reshape(-1, 6), x[1], x[:, -1, 2:5], x[2, 3, 4]),
            *(x[..., None, 0] + y[:, 0], y[:, None, :][None].astype(np.int64) * x[:, 0]),
            *(
                m.arange(3, 40, 5) + n,
                m.broadcast_to(y[0], (3, 6)),
                y.view(np.float32).view(y.dtype),
            ),
            *(m.full((2, 3), n), y @ y.T),
        )

    random = np.random.default_rng(0)
    x, y = random.integers(-99, 99, (3, 4, 6), np.int16), random.integers(0, 99, (4, 6), np.int32)
    assert_as_numpy(rearranged, x, y, 11)
