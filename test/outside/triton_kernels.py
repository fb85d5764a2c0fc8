"""Programs for Triton, which chooses their instructions, layouts, descriptors and barriers."""

import numpy as np
import triton
import triton.language as tl
from case import Case
from harness import normal
from launches import Buffer, Launch, TensorMap, dense_strides
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

ELEMENTS = {"f16": "fp16", "bf16": "bf16", "f32": "fp32", "f8E4M3FN": "fp8e4nv", "f8E5M2": "fp8e5"}
ELEMENTS |= {"i8": "i8", "ui8": "u8", "i32": "i32"}
NULL = np.int64(0)


def compiled(function, arguments, grid=(1,), layouts=None, **options):
    """An argument is a Buffer, a TensorMap whose swizzle Triton chooses, or a constant."""
    signature, constants, attributes = {}, {}, {}
    for position, (name, value) in enumerate(zip(function.arg_names, arguments, strict=True)):
        if isinstance(value, Buffer):
            signature[name] = f"*{ELEMENTS[value.element]}"
            attributes[(position,)] = [["tt.divisibility", 16]]
        elif isinstance(value, TensorMap):
            layout = f",{layouts[name]!r}" if layouts else ""
            signature[name] = f"tensordesc<{ELEMENTS[value.buffer.element]}{[*value.box]}{layout}>"
        else:
            signature[name], constants[name] = "constexpr", value
    source = GluonASTSource if function.is_gluon() else ASTSource
    kernel = triton.compile(
        source(function, signature, constants, attributes), GPUTarget("cuda", 100, 32), options
    )
    facts = kernel.metadata
    parameters, descriptors = [], iter(facts.tensordesc_meta or [])
    for value in arguments:
        if isinstance(value, Buffer):
            parameters.append(value)
        elif isinstance(value, TensorMap):
            descriptor, shape = next(descriptors), value.buffer.shape
            swizzle = (0, 32, 64, 128)[descriptor["swizzle"]]
            parameters.append(TensorMap(value.buffer, tuple(descriptor["block_size"]), swizzle))
            parameters += [*map(np.int32, shape), *map(np.int64, dense_strides(shape))]
    assert facts.global_scratch_size == 0
    return Launch(
        kernel.asm["ptx"],
        [*parameters, NULL, NULL],  # Triton's two scratch buffers
        grid=(grid[0] * facts.num_ctas, *grid[1:]),
        block=(32 * facts.num_warps,),
        cluster=(facts.num_ctas,),
        shared=facts.shared,
    )


@triton.jit
def persistent_matmul(
    a, b, c, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr, specialize: tl.constexpr
):
    rows: tl.constexpr = c.block_shape[0]
    columns: tl.constexpr = c.block_shape[1]
    depth: tl.constexpr = a.block_shape[1]
    across = tl.cdiv(n, columns)
    tiles = tl.cdiv(m, rows) * across
    for tile in tl.range(
        tl.program_id(0), tiles, tl.num_programs(0), flatten=True, warp_specialize=specialize
    ):
        row, column = tile // across * rows, tile % across * columns
        total = tl.zeros((rows, columns), tl.float32)
        for step in range(tl.cdiv(k, depth)):
            total = tl.dot(a.load([row, step * depth]), b.load([step * depth, column]), total)
        c.store([row, column], total.to(c.dtype))


def tma_matmul(element, columns, specialize, m=328, n=400, k=296):
    """Two CTAs take several ragged tiles each."""
    a, b = normal(element, (m, k), (k, n))
    maps = [
        TensorMap(Buffer(element, a), (128, 64)),
        TensorMap(Buffer(element, b), (64, columns)),
        TensorMap(Buffer(element, (m, n)), (128, columns)),
    ]
    launch = compiled(persistent_matmul, [*maps, m, n, k, specialize], grid=(2,), num_stages=3)
    assert ("setmaxnreg" in launch.ptx) == specialize
    return Case(launch, a @ b, element)


@triton.jit
def load_scales(scales, block, step, count: tl.constexpr):
    """Undoes `interleave_scales`, which lets Triton copy them by tcgen05.cp."""
    tile = scales.load([0, block, step * (count // 4), 0, 0])
    return tile.reshape(1, count // 4, 32, 4, 4).trans(0, 3, 2, 1, 4).reshape(128, count)


@triton.jit
def scaled_matmul(
    a, a_scales, b, b_scales, c, steps: tl.constexpr, kind: tl.constexpr, count: tl.constexpr
):
    i, j = tl.program_id(0), tl.program_id(1)
    width: tl.constexpr = a.block_shape[1]
    total = tl.zeros((128, 128), tl.float32)
    for step in range(steps):
        left, right = a.load([i * 128, step * width]), b.load([j * 128, step * width])
        left_scales = load_scales(a_scales, i, step, count)
        right_scales = load_scales(b_scales, j, step, count)
        total = tl.dot_scaled(left, left_scales, kind, right.T, right_scales, kind, total)
    c.store([i * 128, j * 128], total)


def interleave_scales(scales):
    """Blocks of 128 rows and 4 scales, each stored as 32 lines of 4 rows that are 32 apart."""
    rows, count = scales.shape
    blocks = scales.reshape(rows // 128, 4, 32, count // 4, 4).transpose(0, 3, 2, 1, 4)
    return blocks.reshape(1, rows // 128, count // 4, 2, 256)


def block_scaled_matmul(name, m=256, n=256, steps=5, width=128):
    """mxfp8, mxfp4 or nvfp4. A step takes `width` bytes of each row."""
    random = np.random.default_rng(0)
    depth, block = width if name == "mxfp8" else 2 * width, 16 if name == "nvfp4" else 32
    count = depth // block

    def operand(rows):
        shape = (rows, steps * depth)
        if name == "mxfp8":
            values = random.integers(-15, 16, shape) * 2.0 ** random.integers(-4, 3, shape)
            data = Buffer("f8E4M3FN", values)
        else:
            codes = random.integers(0, 16, shape, np.uint8)
            values = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * np.where(codes & 8, -1, 1)
            data = Buffer("ui8", codes[:, ::2] | codes[:, 1::2] << 4)
        powers = random.integers(-3, 4, (rows, steps * count))
        if name == "nvfp4":
            factors = random.integers(8, 16, powers.shape) * 2.0**powers
            scales = Buffer("f8E4M3FN", interleave_scales(factors))
        else:
            factors, scales = 2.0**powers, Buffer("ui8", interleave_scales(powers + 127))
        maps = [TensorMap(data, (128, width)), TensorMap(scales, (1, 1, count // 4, 2, 256))]
        return maps, values * factors.repeat(block, axis=1)

    (left, a), (right, b) = operand(m), operand(n)
    result = TensorMap(Buffer("f32", (m, n)), (128, 128))
    arguments = [*left, *right, result, steps, "e4m3" if name == "mxfp8" else "e2m1", count]
    launch = compiled(scaled_matmul, arguments, grid=(m // 128, n // 128), num_stages=3)
    assert "block_scale" in launch.ptx
    return Case(launch, a @ b.T, "f32")


@triton.jit
def scalar_arithmetic(narrow, wide, out, size: tl.constexpr):
    at = tl.arange(0, size)
    a, b = tl.load(narrow + at).to(tl.float32), tl.load(narrow + size + at).to(tl.float32)
    x, y, z = tl.load(wide + at), tl.load(wide + size + at), tl.load(wide + 2 * size + at)
    every: tl.constexpr = tl.PropagateNan.ALL
    tl.store(out + at, a + x)
    tl.store(out + size + at, b - y)
    tl.store(out + 2 * size + at, tl.maximum(tl.maximum(x, y, every), z, every))
    tl.store(out + 3 * size + at, tl.minimum(tl.minimum(x, y, every), z, every))
    tl.store(out + 4 * size + at, tl.maximum(tl.maximum(x, y), z))
    tl.store(out + 5 * size + at, tl.minimum(tl.minimum(x, y), z))


def scalars(element, size=128):
    """Sums of mixed precision and extrema of three. One element a thread keeps them unpacked."""
    (narrow,), (wide,) = normal(element, (2, size)), normal("f32", (3, size), seed=1)
    for row in range(3):
        wide[row, row] = np.nan
    sums = [narrow[0] + wide[0], narrow[1] - wide[1]]
    expected = np.stack([*sums, wide.max(0), wide.min(0), np.nanmax(wide, 0), np.nanmin(wide, 0)])
    buffers = [Buffer(element, narrow), Buffer("f32", wide), Buffer("f32", expected.shape)]
    return Case(
        compiled(scalar_arithmetic, [*buffers, size], enable_fp_fusion=False), expected, "f32"
    )
