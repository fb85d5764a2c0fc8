"""Builds kernels that keep the results of many instructions, one named row for each."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
from launches import Buffer, Launch, TensorMap

SHARED_BYTES = 49152
MBARRIER = f"[shared + {SHARED_BYTES}]"


def expand(pattern):
    """The words of a text in which {a,b} stands for a choice, as in the shell."""
    for word in pattern.split():
        parts = [part.split(",") for part in re.split("[{}]", word)]
        yield from map("".join, itertools.product(*parts))


def bits_of(type_):
    return int(re.search(r"\d+", type_)[0]) * (2 if type_.endswith("x2") else 1)


def vector(prefix, count):
    return "{" + ", ".join(f"{prefix}{index}" for index in range(count)) + "}"


@dataclass
class Row:
    """What all threads had in one register. Without a tolerance it must agree bit for bit."""

    name: str
    type: str = "b32"
    relative: float = 0
    absolute: float = 0
    is_defined: np.ndarray | bool = True  # For each thread, whether the ISA specifies the result.


class Probe:
    """In the body, %thread counts through the grid, %own through the CTA, and %base is `shared`."""

    def __init__(self, blocks=1, threads=128, cluster=1):
        self.blocks, self.threads, self.cluster = blocks, threads, cluster
        self.size = blocks * threads
        self.parameters, self.lines, self.rows = [], [], []
        self.written = []  # Names, for the buffers that the kernel changes.
        self.phase = 0

    def emit(self, *lines):
        self.lines += lines

    def address(self, parameter, name=None):
        """The register that points to a buffer or a tensor map. `name` is for a written buffer."""
        self.parameters.append(parameter)
        self.written += [name] if name else []
        return f"%pointer{len(self.parameters) - 1}"

    def keep(self, register, row, bits=32):
        at = f"[%row + {8 * self.size * len(self.rows)}]"
        self.rows.append(row)
        # Not cvt for 32 bits: after set.f32, ptxas 13.0 makes that 1 instead of the bits of 1.0.
        widen = {
            16: "cvt.u64.u16 %kept, {};",
            32: "mov.b64 %kept, {{{}, 0}};",
            64: "mov.b64 %kept, {};",
        }
        self.emit(widen[bits].format(register))
        self.emit(f"st.global.b64 {at}, %kept;")

    def fill_shared(self, source, size):
        """Copies from a pointer to the start of shared memory, for either proxy to use."""
        self.emit("bar.sync 0;", f"mad.wide.u32 %x0, %own, 16, {source};")
        self.emit("mad.lo.u32 %r4, %own, 16, %base;")
        for offset in range(0, size, 16 * self.threads):
            self.emit(f"ld.global.v4.b32 {vector('%r', 4)}, [%x0 + {offset}];")
            self.emit(f"st.shared.v4.b32 [%r4 + {offset}], {vector('%r', 4)};")
        self.emit("fence.proxy.async;", "bar.sync 0;")

    def keep_shared(self, name, size):
        self.emit("mad.lo.u32 %r4, %own, 8, %base;")
        for offset in range(0, size, 8 * self.threads):
            self.emit(f"ld.shared.b64 %x1, [%r4 + {offset}];")
            self.keep("%x1", Row(name, "b64"), 64)

    def initialize_mbarrier(self, count=1):
        self.emit(f"@%leader mbarrier.init.shared.b64 {MBARRIER}, {count};")
        self.emit("fence.mbarrier_init.release.cluster;", "fence.proxy.async;")
        self.synchronize_cluster()

    def synchronize_cluster(self):
        self.emit("barrier.cluster.arrive;", "barrier.cluster.wait;")

    def expect(self, size):
        self.emit(f"@%leader mbarrier.arrive.expect_tx.shared.b64 _, {MBARRIER}, {size};")

    def wait(self):
        parity = self.phase % 2
        self.emit(
            f"wait{self.phase}:",
            f"mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p0, {MBARRIER}, {parity};",
            f"@!%p0 bra wait{self.phase};",
        )
        self.phase += 1

    def launch(self):
        declarations, loads = [], []
        for index, parameter in enumerate(self.parameters):
            pointer = f"%pointer{index}"
            if isinstance(parameter, TensorMap):
                declarations.append(f".param .align 64 .b8 p{index}[128]")
                loads += [f"mov.b64 {pointer}, p{index};", f"cvta.param.u64 {pointer}, {pointer};"]
            else:
                declarations.append(f".param .b64 p{index}")
                loads.append(f"ld.param.b64 {pointer}, [p{index}];")
        if not self.rows:
            self.keep("%thread", Row("%thread"))
        body = "\n".join([*loads, *self.lines])
        ptx = f""".version 8.8
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 shared[];
.visible .entry probe({", ".join([*declarations, ".param .b64 rows"])}) {{
.reg .pred %leader, %p<4>;
.reg .b16 %h<8>;
.reg .b32 %own, %thread, %base, %r<16>, %a<4>, %d<128>;
.reg .b64 %row, %kept, %x<8>, %pointer<{len(self.parameters) + 1}>;
mov.u32 %own, %tid.x;
mov.u32 %thread, %ctaid.x;
mad.lo.u32 %thread, %thread, {self.threads}, %own;
setp.eq.u32 %leader, %own, 0;
mov.u32 %base, shared;
ld.param.b64 %row, [rows];
mad.wide.u32 %row, %thread, 8, %row;
{body}
ret;
}}
"""
        return Launch(
            ptx,
            [*self.parameters, Buffer("ui64", (len(self.rows), self.size))],
            grid=(self.blocks,),
            block=(self.threads,),
            cluster=(self.cluster,),
            shared=SHARED_BYTES + 64,
        )


def random_bytes(size, seed=0):
    return Buffer("ui8", np.random.default_rng(seed).integers(0, 256, size, np.uint8))


def encode(values, type_):
    """The bits of floats, cut rather than rounded where NumPy lacks the type."""
    with np.errstate(over="ignore"):
        if type_ == "bf16":
            return encode(values, "f32") >> np.uint64(16)
        size = bits_of(type_) // 8
        return np.asarray(values).astype(f"f{size}").view(f"u{size}").astype(np.uint64)


def decode(words, type_):
    """Floats as float64. Of pairs, the lower ones come first along a new first axis."""
    if type_.endswith("x2"):
        return np.stack([decode(words >> np.uint64(shift), type_[:-2]) for shift in (0, 16)])
    if type_ == "bf16":
        return decode(words << np.uint64(16), "f32")
    size = bits_of(type_) // 8
    with np.errstate(invalid="ignore"):
        return words.astype(f"u{size}").view(f"f{size}").astype(np.float64)
