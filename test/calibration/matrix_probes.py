"""ldmatrix, stmatrix and the MMAs. A wrong layout gives errors as large as the values."""

import itertools

import numpy as np
from launches import Buffer
from probe import SHARED_BYTES, Probe, Row, bits_of, encode, expand, random_bytes, vector

SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}
B_START = 16384


def matrix_moves():
    probe = Probe()
    source = probe.address(random_bytes(8192))
    probe.emit("mul.lo.u32 %r6, %own, 37; and.b32 %r6, %r6, 255; mad.lo.u32 %r6, %r6, 32, %base;")
    for count, transposed in itertools.product((1, 2, 4), ("", ".trans")):
        suffix, registers = (
            f"sync.aligned.m8n8.x{count}{transposed}.shared.b16",
            vector("%d", count),
        )
        probe.fill_shared(source, 8192)
        probe.emit(f"ldmatrix.{suffix} {registers}, [%r6];")
        for index in range(count):
            probe.keep(f"%d{index}", Row(f"ldmatrix.{suffix}"))
            probe.emit(f"mad.lo.u32 %d{index}, %thread, 0x20002, {0x10000 + 0x4000400 * index};")
        probe.emit(f"stmatrix.{suffix} [%r6 + 16], {registers};", "bar.sync 0;")
        probe.keep_shared(f"stmatrix.{suffix}", 8192)
    probe.emit("movmatrix.sync.aligned.m8n8.trans.b16 %r0, %d0;")
    probe.keep("%r0", Row("movmatrix"))
    return probe


def random_operands(type_):
    """Values of about 1, to fill shared memory with. tf32 keeps all the bits of f32."""
    random = np.random.default_rng(0)
    if type_ in ("s8", "u8"):
        return random_bytes(SHARED_BYTES)
    if type_[0] == "e":
        low, high = (0x20, 0x40) if type_ == "e4m3" else (0x30, 0x40)
        codes = random.integers(low, high, SHARED_BYTES) | random.integers(0, 2, SHARED_BYTES) << 7
        return Buffer("ui8", codes)
    bits = bits_of(type_)
    values = random.standard_normal(8 * SHARED_BYTES // bits)
    return Buffer(f"ui{bits}", encode(values, type_.replace("tf", "f")))


def operand_bits(type_):
    return 8 if type_[0] == "e" else bits_of(type_)


def sum_row(name, result, source):
    if result == "s32":
        return Row(name)
    if result == "f16":
        return Row(name, "f16x2", absolute=2.0**-5)
    # Hopper sums fp8 products with about 14 bits.
    return Row(name, "f32", absolute=2.0**-7 if source[0] == "e" else 2.0**-16)


def load_fragments(probe):
    probe.emit("mad.lo.u32 %r6, %own, 16, %base;", f"ld.shared.v4.b32 {vector('%a', 4)}, [%r6];")


def warp_products():
    probe = Probe()
    for source, mnemonics in {
        "f16": "m16n8k{8,16}.row.col.{f32.f16.f16.f32,f16.f16.f16.f16}",
        "bf16": "m16n8k{8,16}.row.col.f32.bf16.bf16.f32",
        "tf32": "m16n8k{4,8}.row.col.f32.tf32.tf32.f32",
        "e4m3": "m16n8k32.row.col.f32.e4m3.{e4m3,e5m2}.f32",
        "s8": "m16n8k{16,32}.row.col.s32.{s8,u8}.{s8,u8}.s32",
    }.items():
        probe.fill_shared(probe.address(random_operands(source)), 4096)
        load_fragments(probe)
        probe.emit("ld.shared.v2.b32 {%r0, %r1}, [%r6 + 2048];")
        for name in expand(mnemonics):
            shape, _, _, result, *_ = name.split(".")
            b_words = int(shape.split("k")[1]) * operand_bits(source) // 128
            count = 2 if result == "f16" else 4
            sums, a, b = vector("%d", count), vector("%a", 2 * b_words), vector("%r", b_words)
            probe.emit(*(f"mov.b32 %d{index}, 0;" for index in range(count)))
            probe.emit(*[f"mma.sync.aligned.{name} {sums}, {a}, {b}, {sums};"] * 2)
            for index in range(count):
                probe.keep(f"%d{index}", sum_row(f"mma.{name}", result, source))
    return probe


def describe(probe, register, start, swizzle, is_k_major, phase):
    """The offsets leave gaps and differ from each other, so that no two fields can be confused."""
    if swizzle:
        leading, stride = (16, 1024) if is_k_major else (2048, 1024)
    else:
        leading, stride = 128, 384
    fields = leading // 16 << 16 | stride // 16 << 32 | phase << 49 | SWIZZLES[swizzle] << 62
    probe.emit(f"add.u32 %r0, %base, {start}; and.b32 %r0, %r0, 0x3FFFF; shr.u32 %r0, %r0, 4;")
    probe.emit(f"cvt.u64.u32 {register}, %r0; or.b64 {register}, {register}, {fields:#x};")


def warpgroup_product(probe, types, n=16, swizzle=128, majors="KK", signs="1, 1", start=0, phase=0):
    """A's major may be R, for registers. The second instruction adds to the first."""
    result, source, _ = types.split(".")
    bits, count = operand_bits(source), n // (4 if result == "f16" else 2)
    describe(probe, "%x2", start, swizzle, majors[0] == "K", phase)
    describe(probe, "%x3", B_START + start, swizzle, majors[1] == "K", phase)
    tail = [] if result == "s32" else [signs]
    if bits == 16:
        tail += [str(int(major == "M")) for major in majors if major != "R"]
    mnemonic = f"wgmma.mma_async.sync.aligned.m64n{n}k{256 // bits}.{types}"
    operands = [vector("%d", count), vector("%a", 4) if majors[0] == "R" else "%x2", "%x3"]
    probe.emit("wgmma.fence.sync.aligned;")
    probe.emit(*(f"{mnemonic} {', '.join([*operands, keeps, *tail])};" for keeps in "01"))
    probe.emit("wgmma.commit_group.sync.aligned;", "wgmma.wait_group.sync.aligned 0;")
    name = f"{mnemonic} {majors} swizzle {swizzle} signs {signs} start {start} phase {phase}"
    for index in range(count):
        probe.keep(f"%d{index}", sum_row(name, result, source))


def warpgroup_products(source):
    probe = Probe()
    probe.fill_shared(probe.address(random_operands(source)), SHARED_BYTES)
    load_fragments(probe)
    types = f"{'s32' if source == 's8' else 'f32'}.{source}.{source}"
    has_majors = operand_bits(source) == 16
    for swizzle in SWIZZLES:
        for majors in expand("{K,M,R}{K,M}" if has_majors else "{K,R}K"):
            warpgroup_product(probe, types, 80 if majors[1] == "M" else 16, swizzle, majors)
    for n in (8, 24, 256):
        warpgroup_product(probe, types, n)
    for swizzle, start in [(64, 32), (128, 32), (128, 96), (128, 384)]:
        warpgroup_product(probe, types, swizzle=swizzle, start=start)
    for swizzle, phase in [(32, 1), (64, 3), (128, 3)]:
        warpgroup_product(probe, types, swizzle=swizzle, start=128 * phase, phase=phase)
    for majors, signs in itertools.product(("KK", "RK"), ("-1, 1", "1, -1", "-1, -1")):
        if source != "s8":
            warpgroup_product(probe, types, majors=majors, signs=signs)
    others = {"f16": "f16.f16.f16", "s8": "s32.{s8.u8,u8.s8,u8.u8}", "e4m3": "f{16,32}.e4m3.e5m2"}
    for other in expand(others.get(source, "")):
        warpgroup_product(probe, other)
    return probe
