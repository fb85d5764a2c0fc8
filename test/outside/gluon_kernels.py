"""Gluon programs that ask for one operand layout each. Triton encodes the descriptors."""

import re

import numpy as np
from case import Case
from launches import Buffer, TensorMap
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.blackwell import clc
from triton_kernels import compiled


@gluon.jit
def offsets(rows: gl.constexpr, columns: gl.constexpr, layout: gl.constexpr):
    down = gl.arange(0, rows, gl.SliceLayout(1, layout))
    return down[:, None] * columns + gl.arange(0, columns, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def stage(
    pointer, rows: gl.constexpr, columns: gl.constexpr, layout: gl.constexpr, split: gl.constexpr
):
    """Threads store the operand, so the swizzle that the product meets is Triton's arithmetic."""
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [8, 4], [4, 1], [1, 0], split)
    values = gl.load(pointer + offsets(rows, columns, blocked))
    return gl.allocate_shared_memory(values.dtype, [rows, columns], layout, values)


@gluon.jit
def multiply_add(
    a,
    b,
    c,
    d,
    n: gl.constexpr,
    k: gl.constexpr,
    a_layout: gl.constexpr,
    b_layout: gl.constexpr,
    a_split: gl.constexpr,
    b_split: gl.constexpr,
):
    m: gl.constexpr = 128 * gl.num_ctas()
    left, right = stage(a, m, k, a_layout, a_split), stage(b, k, n, b_layout, b_split)
    layout: gl.constexpr = blackwell.TensorMemoryLayout([128, n], 1, a_split, two_ctas=m > 128)
    total = blackwell.allocate_tensor_memory(c.dtype.element_ty, [m, n], layout)
    at = offsets(m, n, total.get_reg_layout())
    total.store(gl.load(c + at))
    done = hopper.mbarrier.allocate_mbarrier()
    hopper.mbarrier.init(done, count=1)
    hopper.fence_async_shared()
    gl.barrier(cluster=m > 128)
    blackwell.tcgen05_mma(left, right, total)
    blackwell.tcgen05_commit(done)
    hopper.mbarrier.wait(done, 0)
    gl.store(d + at, total.load())


def operand_layout(shape, bits, inner, swizzle, split):
    """`inner` is the dimension that is contiguous in memory."""
    if swizzle:
        return gl.NVMMASharedLayout(swizzle, bits, transposed=inner == 0, cga_layout=split)

    def steps(axis, first, end):
        powers = [1 << bit for bit in range(first, end)]
        return [[power, 0] if axis == 0 else [0, power] for power in powers]

    # Blocks of 8 by 8 16-bit values, which follow one another first along the other dimension.
    outer, logs = 1 - inner, [size.bit_length() - 1 for size in shape]
    bases = steps(inner, 0, 3) + steps(outer, 0, logs[outer]) + steps(inner, 3, logs[inner])
    return gl.SharedLinearLayout(bases, alignment=128)


def product(element, n, major, swizzle, k=64, right=None, ctas=1):
    """Both operands are K-major, or both MN-major. Every type holds the values exactly."""
    random = np.random.default_rng(0)
    m = 128 * ctas
    a, b, c = (random.integers(-8, 9, shape) for shape in [(m, k), (k, n), (m, n)])
    total = "i32" if element == "i8" else "f32"
    buffers = [Buffer(element, a), Buffer(right or element, b), Buffer(total, c)]
    bits, inner = int(re.search(r"\d+", element)[0]), 1 if major == "K" else 0
    # A pair of CTAs divides the rows of A and the columns of B.
    splits = [((1, 0),), ((0, 1),)] if ctas == 2 else [(), ()]
    layouts = [
        operand_layout(a.shape, bits, inner, swizzle, splits[0]),
        operand_layout(b.shape, bits, 1 - inner, swizzle, splits[1]),
    ]
    launch = compiled(
        multiply_add, [*buffers, Buffer(total, c.shape), n, k, *layouts, *splits], num_ctas=ctas
    )
    return Case(launch, a @ b + c, "f32")


@gluon.jit
def cluster_multiply(
    a,
    b,
    d,
    origin: gl.constexpr,
    steps: gl.constexpr,
    split: gl.constexpr,
    is_paired: gl.constexpr,
):
    """One slot, which each step refills once all the CTAs that share it have committed."""
    m: gl.constexpr = a.block_shape[len(origin)]
    n: gl.constexpr = b.block_shape[0]
    left = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    right = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    x, y = left.reshape([m, 64]), right.permute([1, 0])
    layout: gl.constexpr = blackwell.TensorMemoryLayout([128, 64], 1, split, two_ctas=is_paired)
    total = blackwell.allocate_tensor_memory(gl.float32, [m, n], layout)
    full = hopper.mbarrier.allocate_mbarrier(two_ctas=is_paired)
    empty = hopper.mbarrier.allocate_mbarrier()
    hopper.mbarrier.init(full, count=1)
    sharers: gl.constexpr = blackwell.tcgen05_mma_barrier_count([left, right], True, is_paired)
    hopper.mbarrier.init(empty, count=sharers)
    for step in range(steps):
        hopper.mbarrier.expect(full, a.nbytes_per_cta + b.nbytes_per_cta)
        place = origin + (0, step * 64)  # noqa: RUF005, since Gluon cannot unpack into a tuple
        hopper.tma.async_load(a, place, full, left, multicast=True)
        hopper.tma.async_load(b, [0, step * 64], full, right, multicast=True)
        hopper.mbarrier.wait(full, step & 1)
        blackwell.tcgen05_mma(x, y, total, use_acc=step > 0)
        blackwell.tcgen05_commit(empty, descs=[left, right])
        hopper.mbarrier.wait(empty, step & 1)
    gl.store(d + offsets(m, n, total.get_reg_layout()), total.load())


def cluster_product(rank, is_paired, columns=1, steps=3):
    """Two rows of CTAs. A is the last matrix of an array of this rank, and TMA multicasts it along
    the rows; B is split between a pair, and otherwise multicast along the columns."""
    random, batch = np.random.default_rng(0), (2,) * (rank - 2)
    m, n = 256, 64 * columns
    a, b = (random.integers(-8, 9, (*rows, 64 * steps)) for rows in [(*batch, m), (n,)])
    origin, across = (1,) * len(batch), columns > 1

    def layout(rank, *row_steps):
        bases = [[0] * (rank - 2) + [step, 0] for step in row_steps]
        return gl.NVMMASharedLayout(128, 16, rank=rank, cga_layout=bases)

    layouts = {
        "a": layout(rank, 1, *[0] * across),
        "b": layout(2, int(is_paired), *[1 + is_paired] * across),
    }
    buffers = [
        TensorMap(Buffer("f16", a), (*origin, m, 64)),
        TensorMap(Buffer("f16", b), (n, 64)),
        Buffer("f32", (m, n)),
    ]
    split = ((1, 0), (0, 1))[: 1 + across]
    arguments = [*buffers, origin, steps, split, is_paired]
    launch = compiled(cluster_multiply, arguments, layouts=layouts, num_ctas=2 * columns)
    return Case(launch, a[origin] @ b.T, "f32")


@gluon.jit
def count_visits(visits):
    """Each CTA adds 1 for itself, and for every CTA that it cancels."""
    layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0])
    answer = gl.allocate_shared_memory(gl.int64, [2], layout)
    full = hopper.mbarrier.allocate_mbarrier()
    hopper.mbarrier.init(full, count=1)
    tile, phase, has_work = gl.program_id(0), 0, True
    while has_work:
        gl.atomic_add(visits + tile, 1)
        hopper.mbarrier.expect(full, 16)
        clc.try_cancel(answer, full)
        hopper.mbarrier.wait(full, phase)
        result = clc.load_result(answer)
        has_work, phase = result.is_canceled(), phase ^ 1
        if has_work:
            tile = result.program_id(0)


def launch_control(tiles=24):
    visits = Buffer("i32", np.zeros(tiles, np.int32), written=True)
    return Case(compiled(count_visits, [visits], grid=(tiles,)), np.ones(tiles), "f32")
