"""Copies, and the traffic between the CTAs of a cluster."""

import numpy as np
from harness import rounded
from launches import Buffer, TensorMap
from probe import MBARRIER, Probe, Row, bits_of, encode, expand, random_bytes, vector

WINDOW = 4096
LOAD = "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes"


def tensor(element, shape, written=False):
    random = np.random.default_rng(sum(shape))
    if "f" in element:
        return Buffer(element, rounded(random.standard_normal(shape), element), written)
    dtype = np.dtype(f"{element[0]}{bits_of(element) // 8}")
    values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return Buffer(element, values, written)


def at_corner(pointer, corner):
    return f"[{pointer}, {{{', '.join(map(str, reversed(corner)))}}}]"


def load_boxes(cases):
    """A case is an element, a tensor's shape, a box, a swizzle, corners and an offset."""
    probe = Probe()
    background = probe.address(random_bytes(WINDOW))
    probe.initialize_mbarrier()
    for element, shape, box, swizzle, corners, offset in cases:
        pointer = probe.address(TensorMap(tensor(element, shape), box, swizzle))
        for corner in corners:
            probe.fill_shared(background, WINDOW)
            probe.expect(np.prod(box) * bits_of(element) // 8)
            source = at_corner(pointer, corner)
            probe.emit(
                f"@%leader {LOAD.format(len(box))} [shared + {offset}], {source}, {MBARRIER};"
            )
            probe.wait()
            probe.keep_shared(f"{element} {box} swizzle {swizzle} at {corner} to {offset}", WINDOW)
    return probe


def tensor_loads():
    corners = [(3, 16), (-5, -16), (33, 128), (64, 256)]
    cases = [
        (element, (40, 144), (24, (swizzle or 48) * 8 // bits_of(element)), swizzle, corners, 0)
        for element in ("ui8", "bf16", "f32")
        for swizzle in (0, 32, 64, 128)
    ]
    return load_boxes(
        [
            *cases,
            ("ui16", (200,), (64,), 0, [(8,), (168,)], 0),
            ("f16", (3, 10, 80), (2, 8, 64), 128, [(2, 5, 32)], 0),
            ("ui32", (3, 3, 5, 20), (2, 2, 4, 16), 64, [(-1, 1, 3, 8)], 0),
            ("f64", (3, 2, 3, 5, 6), (2, 2, 2, 4, 4), 32, [(2, 0, -1, 3, 4)], 0),
        ]
    )


def tensor_loads_off_the_pattern():
    """Boxes that start inside a swizzle's period, or are narrower than the swizzle."""
    shifted = [("ui16", (40, 144), (16, s // 2), s, [(3, 16)], 384) for s in (32, 64, 128)]
    narrow = [("ui16", (40, 144), (16, s // 4), s, [(3, 16)], 0) for s in (32, 64, 128)]
    return load_boxes(shifted + narrow)


def store_box(probe, mnemonic, tensor_map, corner, name):
    target = at_corner(probe.address(tensor_map, name), corner)
    probe.emit(f"@%leader {mnemonic} {target}, [shared];")
    probe.emit("cp.async.bulk.commit_group;", "cp.async.bulk.wait_group 0;")


def tensor_stores():
    probe = Probe()
    probe.fill_shared(probe.address(random_bytes(WINDOW)), WINDOW)
    store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
    for swizzle in (0, 32, 64, 128):
        # The last tensor's rows end inside a unit of 16 bytes.
        for corner, sizes in [((3, 16), None), ((30, 72), None), ((0, 72), (40, 75))]:
            buffer, box = tensor("ui16", (40, 80), written=True), (24, (swizzle or 48) // 2)
            name = f"swizzle {swizzle} at {corner} of {sizes}"
            store_box(probe, store, TensorMap(buffer, box, swizzle, sizes), corner, name)
    return probe


def tensor_reductions():
    probe = Probe()
    for element, operations in {
        "ui32": "add min max inc dec and or xor",
        "i32": "add min max",
        "ui64": "add min",
        "f32": "add",
        "f16": "add min max",
        "bf16": "add min max",
    }.items():
        bits = bits_of(element)
        terms = tensor(element, (8 * WINDOW // bits,))
        if "f" in element:
            terms = Buffer(f"ui{bits}", encode(terms.values, element))
        probe.fill_shared(probe.address(terms), WINDOW)
        for operation in operations.split():
            tensor_map = TensorMap(tensor(element, (20, 48), written=True), (16, 512 // bits), 64)
            mnemonic = f"cp.reduce.async.bulk.tensor.2d.global.shared::cta.{operation}.bulk_group"
            store_box(probe, mnemonic, tensor_map, (8, 24), f"{operation} {element}")
    return probe


def plain_copies():
    probe = Probe()
    background, source = (probe.address(random_bytes(WINDOW, seed)) for seed in (0, 1))
    probe.initialize_mbarrier()
    for copy, size in [("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)]:
        for last in ("", ", %r7", ", %p1"):  # Nothing; a size to fill up from; whether to ignore.
            probe.fill_shared(background, WINDOW)
            probe.emit(
                f"rem.u32 %r7, %own, {size + 1}; setp.lt.u32 %p1, %r7, 2;",
                f"mad.wide.u32 %x2, %own, 32, {source}; mad.lo.u32 %r6, %own, 16, %base;",
                f"cp.async.{copy}.shared.global [%r6], [%x2], {size}{last};",
                "cp.async.commit_group; cp.async.wait_group 0; bar.sync 0;",
            )
            probe.keep_shared(f"cp.async.{copy} {size}{last}", WINDOW // 2)
    probe.emit(
        "bar.sync 0; cp.async.cg.shared.global [%r6], [%x2 + 16], 16;",
        f"cp.async.mbarrier.arrive.shared.b64 {MBARRIER}; bar.sync 0;",
        f"@%leader mbarrier.arrive.shared.b64 _, {MBARRIER};",
    )
    probe.wait()
    probe.keep_shared("cp.async.mbarrier.arrive", WINDOW // 2)

    probe.fill_shared(background, WINDOW)
    probe.expect(1040)
    load = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
    probe.emit(f"@%leader {load} [shared + 48], [{source} + 16], 1040, {MBARRIER};")
    probe.wait()
    probe.keep_shared("cp.async.bulk", WINDOW // 2)
    stores = "cp.async.bulk.global.shared::cta.bulk_group "
    stores += "cp.reduce.async.bulk.global.shared::cta.bulk_group.{add.u32,min.s64,xor.b32,inc.u32}"
    for store in expand(stores):
        target = probe.address(tensor("ui32", (128,), written=True), store)
        probe.emit(f"@%leader {store} [{target} + 32], [shared + 16], 400;")
    probe.emit("cp.async.bulk.commit_group;", "cp.async.bulk.wait_group 0;")
    return probe


def clusters():
    """Two clusters of four CTAs. %r9 is the next CTA's shared memory, and %r10 its mbarrier."""
    probe = Probe(blocks=8, cluster=4)
    background = probe.address(random_bytes(8 * WINDOW))
    for name in expand("%cluster_{ctarank,nctarank,ctaid.x,nctaid.x} %{,n}clusterid.x %nctaid.x"):
        probe.emit(f"mov.u32 %r0, {name};")
        probe.keep("%r0", Row(name))
    probe.emit(
        f"mov.u32 %r0, %ctaid.x; mad.wide.u32 %x5, %r0, {WINDOW}, {background};",
        "mov.u32 %r11, %cluster_ctarank; add.u32 %r8, %r11, 1; and.b32 %r8, %r8, 3;",
        "mapa.shared::cluster.u32 %r9, %base, %r8; mad.lo.u32 %r12, %own, 16, %r9;",
        f"add.u32 %r10, %r9, {MBARRIER.split()[-1][:-1]};",
        "getctarank.shared::cluster.u32 %r0, %r9;",
    )
    probe.keep("%r0", Row("getctarank"))
    # Two-CTA kernels clear bit 24 of an address to reach the first CTA of their pair.
    probe.emit("sub.u32 %r0, %r9, %base;")
    probe.keep("%r0", Row("the distance to the next CTA's shared memory"))
    probe.initialize_mbarrier()

    def step(name, *lines, size=None):
        probe.fill_shared("%x5", WINDOW)
        probe.synchronize_cluster()
        if size:
            probe.expect(size)
        probe.emit(*lines)
        if size is not None:
            probe.wait()
        probe.synchronize_cluster()
        probe.keep_shared(name, WINDOW)

    done = "mbarrier::complete_tx::bytes"
    step("ld", "ld.shared::cluster.b32 %r0, [%r12]; st.shared.b32 [%r4 + 4], %r0;")
    step("atom", "atom.cluster.shared::cluster.add.u32 %r0, [%r9], %thread;")
    step(
        "st, and a remote arrival",
        "st.shared::cluster.b32 [%r12], %thread; bar.sync 0;",
        "@%leader mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r10];",
        size=0,
    )
    store = f"st.async.weak.shared::cluster.{done}.v4.b32"
    step("st.async", f"{store} [%r12], {vector('%r', 4)}, [%r10];", size=2048)
    copy = f"cp.async.bulk.shared::cluster.shared::cta.{done}"
    step(copy, f"@%leader {copy} [%r9 + 2048], [shared + 16], 1024, [%r10];", size=1024)
    source = probe.address(TensorMap(tensor("ui16", (40, 64)), (8, 64), 128))
    step(
        "each CTA multicasts a quarter of a tile",
        "mad.lo.u32 %r6, %r11, 1024, %base; mul.lo.u32 %r7, %r11, 11; mov.b16 %h0, 15;",
        f"@%leader {LOAD.format(2)}.multicast::cluster "
        f"[%r6], [{source}, {{0, %r7}}], {MBARRIER}, %h0;",
        size=4096,
    )
    step(
        "two CTAs multicast to every other one",
        "setp.lt.and.u32 %p1, %r11, 2, %leader; shl.b32 %r6, 5, %r11; cvt.u16.u32 %h0, %r6;",
        f"@%p1 cp.async.bulk.shared::cluster.global.{done}.multicast::cluster "
        f"[shared + 512], [%x5], 256, {MBARRIER}, %h0;",
        size=256,
    )
    return probe
