"""The explicit level in Python. The examples cover roles, channels and tensor memory."""

import numpy as np
import pytest

import tirx
import tirx.language as tl


def test_threads_and_inline_ptx():
    @tirx.kernel(sms=1)
    def reversed_sizes(x):
        out = tl.empty(128, tl.float32)
        lanes = tl.empty(128, tl.uint32)
        with tl.launch(warps=4):
            buffer = tl.alloc(128, tl.float32)
            buffer[:] = tl.inline_ptx("abs.f32 $0, $1;", x[:128], results=tl.float32, pure=True)
            with tl.per_thread():
                thread = tl.thread_id()
                out[thread] = buffer[tl.num_threads() - 1 - thread]
                lanes[thread] = tl.inline_ptx("mov.u32 $0, %laneid;", results=tl.uint32)
        return out, lanes

    x = np.linspace(-3, 1, 128, dtype=np.float32)
    sizes, lanes = reversed_sizes(x)
    np.testing.assert_array_equal(sizes, abs(x)[::-1])
    np.testing.assert_array_equal(lanes, np.arange(128, dtype=np.uint32) % 32, strict=True)


def test_threads_of_a_grid_count_atomically():
    increment = "{ .reg .b64 at; mad.lo.s64 at, $1, 4, $0; red.global.add.u32 [at], 1; }"

    @tirx.kernel(sms=2)
    def histogram(x, counts):
        for i in tl.grid(len(x), step=200):
            with tl.per_thread():
                for j in range(i + tl.thread_id(), min(i + 200, len(x)), tl.num_threads()):
                    tl.inline_ptx(increment, counts, x[j])

    x, counts = np.random.default_rng(0).integers(0, 8, 500), np.zeros(8, np.int32)
    histogram(x, counts)
    np.testing.assert_array_equal(counts, np.bincount(x))


def test_layouts_are_kept():
    in_registers = "(4, 32, 64) : (1@warp, 1@lane, 1@reg)"
    in_memory = "(128, 64) : (1@mem, 128@mem)"

    @tirx.kernel(sms=1)
    def doubled(x):
        with tl.launch(warps=4):
            buffer = tl.alloc((128, 64), x.dtype, layout=in_memory)
            buffer.write(
                2 * tl.load(x, (0, 0), (128, 64), dispatch="plain").with_layout(in_registers)
            )
            x[:128, :64] = buffer.read()

    x = np.arange(128 * 64, dtype=np.float32).reshape(128, 64)
    placed = doubled.specialize(x).emit("placed")
    assert in_registers in placed
    assert in_memory in placed
    doubled(x)
    np.testing.assert_array_equal(x.ravel(), 2 * np.arange(128 * 64))


@tirx.kernel(arch="sm_90a", sms=1)
def square_by_hand(x, waits: tl.constexpr = True):
    out = tl.empty((64, 64), tl.float32)
    with tl.launch(warps=4):
        operand = tl.alloc((64, 64), x.dtype)
        landed = tl.Barriers(1, arrivals=1)
        operand.copy_from(x, (0, 0), signal=(landed, 0))
        landed.arrive(0, by="tma", bytes=64 * 64 * 2)
        if waits:
            landed.wait(0, parity=0)
        product = tl.dot(operand, operand.T, dispatch="wgmma", wait=False)
        out[...] = tl.wait_mma(product)
        tl.fence("proxy_async")
        tl.sync("cta")
    return out


def test_raw_barriers_and_products_in_flight():
    x = np.random.default_rng(0).integers(-3, 4, (64, 64)).astype(np.float16)
    np.testing.assert_array_equal(square_by_hand(x), x @ x.T)


def line_of(text):
    with open(__file__) as file:
        return next(number for number, line in enumerate(file, 1) if text in line)


def test_a_finding_names_the_python_lines_and_variables():
    with pytest.raises(tirx.LaunchError) as raised:
        square_by_hand(np.ones((64, 64), np.float16), waits=False)
    for statement in ("operand.copy_from(", "product = tl.dot("):
        assert f"test_kernel_explicit.py:{line_of(statement)}" in str(raised.value)
    assert "operand" in str(raised.value)


def test_a_pair_of_ctas_shares_a_product():
    @tirx.kernel(arch="sm_100a", sms=2)
    def paired(a, b):
        out = tl.empty((256, 128), tl.float32)
        with tl.launch(1, cluster=(2, 1), paired=True):
            left, right = tl.alloc((1, 128, 64), a.dtype), tl.alloc((1, 64, 64), b.dtype)
            sums = tl.alloc((1, 128, 128), tl.float32, scope="tensor")
            operands, results = tl.Channel(left, right), tl.Channel(sums)
            rank = tl.cluster_rank()
            with tl.role("load", warps=1):
                slot = operands.acquire()
                left[slot].copy_from(a, (128 * rank, 0), dispatch="tma")
                right[slot].copy_from(b, (0, 64 * rank), dispatch="tma")
                operands.commit(slot, by="tma")
            with tl.role("multiply", warps=1):
                if rank == 0:
                    free, slot = results.acquire(), operands.wait()
                    sums[free].mma(left[slot], right[slot], accumulate=False, paired=True)
                    operands.release(slot, by="mma")
                    results.commit(free, by="mma")
            with tl.role("store", warps=4):
                full = results.wait()
                tl.store(out, (128 * rank, 0), sums[full].read())
                results.release(full)
        return out

    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape).astype(np.float16) for shape in [(256, 64), (64, 128)])
    np.testing.assert_array_equal(paired(a, b), a @ b)
