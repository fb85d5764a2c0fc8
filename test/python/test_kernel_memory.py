"""Loads, stores and the host side of kernels written in Python."""

import functools
import math
from typing import NamedTuple

import numpy as np
import pytest

import tirx
import tirx.language as tl

kernel = tirx.kernel(sms=2)


def numbered(*shape, dtype=np.float32):
    return np.arange(math.prod(shape), dtype=dtype).reshape(shape)


@kernel
def picked(x, rows, columns, n, pick: tl.constexpr):
    value = pick(x, rows[:4], columns[:8], n)
    out = tl.empty(value.shape, value.dtype)
    out[...] = value
    return out


@kernel
def replaced(x, rows, columns, n, key_of: tl.constexpr):
    key = key_of(rows[:4], columns[:8], n)
    x[key] = -x[key] - 1


KEYS = [
    lambda r, c, n: (n, slice(n * 2, (n + 2) * 2), slice(0, 8)),
    lambda r, c, n: (slice(n, n + 2), 3, slice(1, 6)),
    lambda r, c, n: (r, n, slice(0, 8)),
    lambda r, c, n: (slice(0, 2), r, slice(n, 4 + n)),
    lambda r, c, n: (slice(0, 2), r[:, None], c),
    lambda r, c, n: (n, slice(0, 3), c),
    lambda r, c, n: (r, slice(0, 2), r),
    lambda r, c, n: (n, n + 1, 5),
]


@pytest.mark.parametrize("key_of", KEYS)
def test_subscripts_agree_with_numpy(key_of):
    x, rows, columns = numbered(5, 7, 9), np.uint8([4, 0, 2, 1]), np.int32([8, 1, 0, 3, 5, 2, 7, 6])
    key = key_of(rows, columns, 1)
    loaded = picked(x, rows, columns, 1, lambda x, r, c, n: x[key_of(r, c, n)])
    np.testing.assert_array_equal(loaded, x[key], strict=True)
    expected = x.copy()
    expected[key] = -x[key] - 1
    replaced(x, rows, columns, 1, key_of)
    np.testing.assert_array_equal(x, expected)


def test_what_lies_outside_is_padding_or_dropped():
    @kernel
    def shift(x, out, n):
        for i in tl.grid(1):
            tl.store(out, (0, 0), tl.load(x, i - 2, 8, pad=-1))
            tl.store(out, (1, 6), x[0:4] + 10)
            out[2, 0], out[2, 1], out[2, 2] = x[n], x[i - n], tl.load(x, n, pad=7)
            out[2, n + 4] = 9

    out = np.full((4, 8), 5, np.float32)
    shift(numbered(4) + 1, out[:3], 4)
    assert out.tolist() == [
        [-1, -1, 1, 2, 3, 4, -1, -1],
        [5, 5, 5, 5, 5, 5, 11, 12],
        [0, 0, 7, 5, 5, 5, 5, 5],
        [5] * 8,
    ]


@pytest.mark.parametrize(
    "mask_of",
    [
        lambda r, c, n: r < n,
        lambda r, c, n: c < n,
        lambda r, c, n: r >= c,
        lambda r, c, n: n > 2,
        lambda r, c, n: n > 3,
    ],
)
def test_masked_stores(mask_of):
    @kernel
    def fill(out, n):
        mask = mask_of(tl.arange(4)[:, None], tl.arange(8), n)
        tl.store(out, (1, 2), tl.full((4, 8), 1), mask=mask)

    out, expected = np.zeros((2, 6, 12), np.int32)
    expected[1:5, 2:10] = mask_of(np.arange(4)[:, None], np.arange(8), 3)
    fill(out, 3)
    np.testing.assert_array_equal(out, expected)


def test_two_grids_share_scratch_memory():
    @kernel
    def total(x, scale=1.0, offset=None):
        parts, out = tl.empty(tl.cdiv(x.shape[0], 64), tl.float32), tl.empty((), tl.float32)
        for i in tl.grid(len(x), step=64):
            parts[tl.program_id()] = x[i : i + 64].sum() * tl.num_programs()
        running = 0.0
        for j in range(0, len(parts), 2):
            running += parts[j : j + 2]
        out[()] = running.sum() * scale if offset is None else running.sum() + offset[0]
        return out

    x = numbered(300)
    assert total(x, 0.5) == x.sum() * 5 / 2
    assert total(x, offset=x[7:]) == x.sum() * 5 + 7
    assert total(x[:0]) == 0


def test_the_host_branches_and_checks():
    @kernel
    def scale(x, doubles):
        assert 0 < x.shape[0] <= 100, "x is too long"
        if doubles and x.shape[0] % 2 == 0:
            for i in tl.grid(x.shape[0], step=16):
                x[i : i + 16] *= 2
        else:
            for i in tl.grid(x.shape[0] // 2 if doubles else x.shape[0]):
                if i % 2:
                    continue
                x[i] += 1

    for size, doubles, expected in [(4, True, [0, 2, 4, 6]), (5, True, [1, 1, 2, 3, 4])]:
        scale(x := numbered(size), doubles)
        assert x.tolist() == expected
    with pytest.raises(tirx.Error, match=r"test_kernel_memory.py:\d+: assertion failed: x is too"):
        scale(numbered(101), False)


def test_asserted_shapes_become_constants():
    @kernel
    def add(x, y):
        assert x.shape == y.shape == (len(x), 3, 5)
        assert x.dtype == np.float32 != tl.int32
        for i in tl.grid(len(x)):
            x[i] += y[i] * (x.shape[:2] != (1, 3))

    add(x := numbered(2, 3, 5), numbered(2, 3, 5))
    np.testing.assert_array_equal(x, 2 * numbered(2, 3, 5))
    for shapes in [((2, 3, 4), (2, 3, 4)), ((2, 3, 5), (1, 3, 5))]:
        with pytest.raises(tirx.Error, match=r"assertion failed: x\.shape == y\.shape"):
            add(*(numbered(*shape) for shape in shapes))


def test_four_bit_floats_come_in_unsigned_bytes():
    @kernel
    def square(x):
        out = tl.empty((64, 64), tl.float32)
        scales = tl.full((64, 2), 1, tl.float8_e8m0fnu)
        out[:] = tl.dot(x[:64, :32], x[:64, :32].T, format="e2m1", scales=(scales, scales.T))
        return out

    assert (square(np.full((64, 32), 0xA4, np.uint8)) == 32 * (2**2 + (-1) ** 2)).all()


def test_the_autotuner_chooses_a_constant():
    @kernel
    def negate(x, BLOCK: tl.constexpr):
        out = tl.empty(x.shape, x.dtype)
        for i in tl.grid(len(x), step=BLOCK):
            out[i : i + BLOCK] = -x[i : i + BLOCK]
        return out

    tuned = tirx.autotune(negate, [{"BLOCK": 32}, {"BLOCK": 128}])
    np.testing.assert_array_equal(tuned(numbered(200)), -numbered(200))


class Moments(NamedTuple):
    count: object
    total: object


def next_power_of_two(n):
    power = 1
    while power < n:
        power *= 2
    return power


@tirx.kernel
def clamp(x, *, low=0, high=math.inf):
    return tl.minimum(tl.maximum(x, low), high)


def test_helpers_closures_and_constants():
    def halved_until(x, limit):
        while True:
            if x.max() <= limit:
                return x
            x = x / 2

    @kernel
    def mix(x: tl.StaticArray, options: tl.constexpr = (("high", 3),)):
        width = next_power_of_two(x.shape[1])
        out = tl.empty((3, width), x.dtype)

        def row(i, step=1):
            return x[i * step, :width]

        moments = Moments(0, 0.0)
        for i in range(x.shape[0]):
            moments = Moments(moments.count + 1, moments.total + row(i))
        first, *others = [row(i, step=2) for i in tl.static_range(2)]
        out[0, :] = moments.total / moments.count
        out[1, :] = functools.partial(clamp, **dict(options))(first) + sum(others)
        out[2, :] = halved_until(row(1), 2)
        return out

    x = numbered(4, 6)
    expected = [x.mean(0), x[0].clip(0, 3) + x[2], x[1] / 8]
    np.testing.assert_allclose(mix(x)[:, :6], expected, rtol=1e-6)


@pytest.mark.parametrize("arch", ["sm_90a", "sm_100a"])
def test_products_with_gathers_and_loaded_bounds(arch):
    @tirx.kernel(arch=arch, sms=2)
    def grouped(a, rows, b, depths):
        out = tl.empty((len(rows), 64), tl.float32)
        for i in tl.grid(len(rows), step=128):
            total, chosen = 0.0, rows[i : i + 128]
            for p in range(0, depths[i // 128], 64):
                total = a[chosen, p : p + 64] @ b[:64, p : p + 64].T + total
            out[i : i + 128, :] = total
        return out

    a, b = np.random.default_rng(0).integers(-3, 4, (2, 64, 192)).astype(np.float16)
    rows, depths = np.arange(300, dtype=np.int32) * 7 % 64, np.int32([192, 0, 64])
    expected = [
        a[row, : depths[i // 128]] @ b[:, : depths[i // 128]].T for i, row in enumerate(rows)
    ]
    np.testing.assert_array_equal(grouped(a, rows, b, depths), expected)
