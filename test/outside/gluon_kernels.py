"""Gluon programs that ask for one operand layout each. Triton encodes the descriptors."""

import re

import numpy as np
from case import Case
from launches import Buffer
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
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
