"""Scalar instructions on every pair of edge values, and on random ones."""

import functools
import re

import numpy as np
from launches import Buffer
from probe import Probe, Row, bits_of, decode, encode, expand

EDGES, THREADS = 32, 1536
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
REGISTERS = {16: "%h", 32: "%r", 64: "%x"}


def float_edges(type_):
    exponent, mantissa = FLOATS[type_]
    sign, normal = 1 << exponent + mantissa, 1 << mantissa
    infinity, one = sign - normal, (sign >> 1) - normal
    both_signs = [0, 1, normal - 1, normal, one, one + 1, infinity - 1, infinity]
    others = [0.5, 1.5, 2.5, -2.5, -0.75, 3, 127.5, 256, 464, 65520, 2**31, -(2**31), 2**63, 2**-25]
    nans = [infinity + normal // 2, sign + infinity + 1]
    return [*both_signs, *(sign + v for v in both_signs), *nans, *map(int, encode(others, type_))]


def integer_edges(bits):
    top = 1 << bits - 1
    small = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256, 257, 0x7FFF]
    large = [
        0x8000,
        2**24 + 1,
        2**53 + 1,
        top - 1,
        top,
        top + 1,
        -1,
        -2,
        -128,
        -129,
        -32769,
        top // 3,
    ]
    return [value % (1 << bits) for value in small + large]


@functools.cache
def operands(kind):
    """Three rows of bits for a float type, a pair of them, or b16, b32 or b64."""
    if kind.endswith("x2"):
        halves = operands(kind[:-2])
        return halves | halves[:, ::-1] << np.uint64(16)
    random = np.random.default_rng(bits_of(kind))
    if kind in FLOATS:
        edges = np.array(float_edges(kind), np.uint64)
        scales = 2.0 ** random.choice([-16, -8, -2, 0, 0, 1, 4, 7, 14], (3, THREADS))
        words = encode(random.standard_normal((3, THREADS)) * scales, kind)
    else:
        edges = np.array(integer_edges(bits_of(kind)), np.uint64)
        words = random.integers(0, 1 << bits_of(kind), (3, THREADS), np.uint64)
    pair = np.arange(EDGES * EDGES)
    words[:, pair] = edges[[pair % EDGES, pair // EDGES, random.integers(0, EDGES, len(pair))]]
    return words


def kind_of(type_):
    if type_.removesuffix("x2") in FLOATS:
        return type_
    return "b16" if type_[0] == "e" else f"b{max(bits_of(type_), 16)}"


class ScalarProbe(Probe):
    def __init__(self):
        super().__init__(blocks=THREADS // 128)
        self.pointers = {}

    def load(self, *types):
        """Registers 1 to 3 of each width take the operands."""
        registers = []
        for position, kind in enumerate(map(kind_of, types)):
            if kind not in self.pointers:
                self.pointers[kind] = self.address(Buffer("ui64", operands(kind)))
            registers.append(f"{REGISTERS[bits_of(kind)]}{position + 1}")
            at = f"[%x7 + {8 * THREADS * position}]"
            self.emit(f"mad.wide.u32 %x7, %thread, 8, {self.pointers[kind]};")
            self.emit(f"ld.global.b{bits_of(kind)} {registers[-1]}, {at};")
        return registers

    def add(self, pattern, sources, result="T", **comparison):
        """In `sources` and `result`, T is the last type of the mnemonic, and D the one before."""
        for mnemonic in expand(pattern):
            types = re.findall(r"\.((?:[usbf]|[bt]f|e\dm)\d+(?:x2)?)(?=\.|$)", mnemonic)
            named = {"T": types[-1], "D": types[0], "W": f"b{2 * bits_of(types[-1])}"}
            registers = ", ".join(self.load(*(named.get(name, name) for name in sources.split())))
            if result == "pred":
                self.emit(f"{mnemonic} %p0, {registers};", "selp.b32 %r0, 1, 0, %p0;")
                self.keep("%r0", Row(mnemonic))
                continue
            kind = kind_of(named.get(result, result))
            target = f"{REGISTERS[bits_of(kind)]}0"
            self.emit(f"{mnemonic} {target}, {registers};")
            self.keep(target, Row(mnemonic, kind, **comparison), bits_of(kind))


def integers():
    probe = ScalarProbe()
    probe.add("{add,sub,min,max,mul.lo,mul.hi}.{u,s}{16,32,64} {add,sub}.sat.s32", "T T")
    probe.add("{add,min,max}.{u,s}16x2 {min,max}.relu.{s32,s16x2} mul24.{lo,hi}.{u,s}32", "T T")
    probe.add("{mad.lo,mad.hi,sad}.{u,s}{16,32,64} mad.hi.sat.s32 mad24.{lo,hi}.{u,s}32", "T T T")
    probe.add("mul.wide.{u,s}{16,32}", "T T", "W")
    probe.add("mad.wide.{u,s}{16,32}", "T T W", "W")
    probe.add("{abs,neg}.s{16,32,64} {not,cnot}.b{16,32,64} brev.b{32,64}", "T")
    for bits in REGISTERS:
        a, b, _ = operands(f"b{bits}")
        overflows = (a == 1 << bits - 1) & (b == (1 << bits) - 1)
        probe.add(f"{{div,rem}}.{{u,s}}{bits}", "T T", is_defined=(b != 0) & ~overflows)
    probe.add("{and,or,xor}.b{16,32,64} bmsk.{clamp,wrap}.b32 szext.{clamp,wrap}.{u,s}32", "T T")
    probe.add("{shl.b,shr.u,shr.s}{16,32,64}", "T u32")
    probe.add("shf.{l,r}.{clamp,wrap}.b32 prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "T T T")
    probe.add("{popc,clz}.b{32,64} bfind{,.shiftamt}.{u,s}{32,64}", "T", "u32")
    probe.add("bfe.{u,s}{32,64}", "T u32 u32", is_defined=(operands("b32")[1:] < 256).all(0))
    probe.add("{dp4a,dp2a.lo,dp2a.hi}.{u,s}32.{u,s}32", "T T T")
    probe.add("setp.{eq,ne,lt,le,gt,ge}.{u,s}{16,32,64} setp.{lo,ls,hi,hs}.u32", "T T", "pred")
    probe.load("b32", "b32", "b32")
    for table in (0x96, 0xE8, 0xCA, 0x1B):
        probe.emit(f"lop3.b32 %r0, %r1, %r2, %r3, {table};")
        probe.keep("%r0", Row(f"lop3 {table:#x}"))
    for first, second in [
        ("add.cc.u32 %r0, %r1, %r2;", "addc.u32 %r4, %r3, 0;"),
        ("sub.cc.u32 %r0, %r1, %r2;", "subc.u32 %r4, %r3, 0;"),
        ("mad.lo.cc.u32 %r0, %r1, %r2, %r3;", "madc.hi.u32 %r4, %r1, %r2, 0;"),
        ("and.b32 %r0, %r3, 63;", "bfi.b32 %r4, %r1, %r2, %r0, 9;"),
    ]:
        probe.emit(first, second)
        probe.keep("%r4", Row(second))
    return probe


def floats():
    probe = ScalarProbe()
    modes = "{rn,rz,rm,rp}"
    probe.add(f"{{add,sub,mul}}.{modes}{{,.ftz}}{{,.sat}}.f32 div.{modes}{{,.ftz}}.f32", "T T")
    probe.add(f"{{add,sub,mul,div}}.{modes}.f64 {{min,max}}.f64 copysign.f{{32,64}}", "T T")
    probe.add(f"fma.{modes}{{.f32,.ftz.f32,.sat.f32,.f64}}", "T T T")
    probe.add(f"{{rcp,sqrt}}.{modes}{{.f32,.ftz.f32,.f64}} {{abs,neg}}{{.f32,.ftz.f32,.f64}}", "T")
    probe.add("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f32", "T T")
    comparisons = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
    probe.add(f"setp.{comparisons}{{.f16,.bf16,.f32,.ftz.f32,.f64}}", "T T", "pred")
    probe.add("testp.{finite,infinite,number,notanumber,normal,subnormal}.f{32,64}", "T", "pred")
    probe.add("set.{lt,ge}.{u32,f32}.{f32,s32}", "T T", "D")
    return probe


def halves():
    probe = ScalarProbe()
    probe.add("{add,sub,mul}.rn{,.ftz}{,.sat}.f16{,x2}", "T T")
    probe.add("{add,sub,mul}.rn.bf16{,x2}", "T T")
    probe.add("fma.rn{,.ftz}{,.sat,.relu}.f16{,x2} fma.rn{,.relu}.bf16{,x2}", "T T T")
    probe.add("{min,max}{,.NaN}{,.xorsign.abs}.{f16,bf16}{,x2} {min,max}.ftz.f16{,x2}", "T T")
    probe.add("{abs,neg}.{f16,bf16}{,x2} {abs,neg}.ftz.f16{,x2}", "T")
    return probe


def conversions():
    probe = ScalarProbe()
    modes, whole, types = "{rn,rz,rm,rp}", "{rni,rzi,rmi,rpi}", "{f16,bf16,f32,f64}"
    probe.add("cvt.{u,s}{8,16,32,64}.{u,s}{8,16,32,64}", "T", "D")
    probe.add(
        "cvt.sat.{u,s}{8,16}.{u,s}{32,64} cvt.sat.{u32.s32,s32.u32,u64.s64,s32.s64}", "T", "D"
    )
    probe.add(f"cvt.{whole}.{{u,s}}{{16,32,64}}.{types} cvt.{whole}.{{u,s}}8.f32", "T", "D")
    probe.add(
        f"cvt.{whole}.{{f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,f64.f64,ftz.s32.f32}}", "T", "D"
    )
    probe.add(f"cvt.{modes}.{types}.{{u,s}}{{16,32,64}}", "T", "D")
    probe.add(f"cvt.{modes}.{{f16,bf16}}.{{f32,f64}} cvt.{modes}{{,.ftz}}.f32.f64", "T", "D")
    probe.add("cvt.{f32,f64}.{f16,bf16} cvt{,.ftz}.f64.f32 cvt{.sat,.ftz}.f32.f32", "T", "D")
    probe.add("cvt.rn.{f16.bf16,bf16.f16,sat.f16.f32,ftz.f16.f32}", "T", "D")
    probe.add("cvt.{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32", "T", "D")
    probe.add("cvt.{rn,rz}{,.relu}{,.satfinite}.{f16,bf16}x2.f32", "T T", "D")
    probe.add("cvt.{rna,rna.satfinite,rn,rz,rn.relu}.tf32.f32", "T", "f32")
    probe.add("cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f32", "T T", "D")
    probe.add("cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f16x2", "T", "D")
    probe.add("cvt.rn{,.relu}.f16x2.{e4m3,e5m2}x2", "T", "D")
    probe.add("cvt.pack.sat.{u,s}16.s32", "T T", "b32")
    probe.add("cvt.pack.sat.{u,s}8.s32.b32", "T T T", "b32")
    return probe


def approximations():
    """The bounds are those of PTX ISA 9.7.3 and 9.7.4, and a last place for the simulator's own."""
    probe, place, tiniest = ScalarProbe(), 2.0**-23, 2.0**-148
    a, b, _ = np.abs(decode(operands("f32"), "f32"))
    close = {"relative": 3 * place, "absolute": tiniest}
    probe.add("{rcp,sqrt,rsqrt,ex2}.approx{,.ftz}.f32", "T", **close)
    probe.add("div.full{,.ftz}.f32", "T T", **close)
    probe.add(
        "div.approx{,.ftz}.f32", "T T", **close, is_defined=(b >= 2.0**-126) & (b <= 2.0**126)
    )
    probe.add("{sin,cos}.approx{,.ftz}.f32", "T", absolute=2.0**-20, is_defined=~(a > 2 * np.pi))
    probe.add("lg2.approx{,.ftz}.f32", "T", relative=3 * place, absolute=2.0**-22)
    probe.add("tanh.approx.f32", "T", relative=2.0**-11)
    probe.add("ex2.approx.f16{,x2}", "T", relative=2.0**-9, absolute=2.0**-24)
    probe.add("tanh.approx.f16{,x2}", "T", absolute=2.0**-10)
    probe.add("ex2.approx.ftz.bf16{,x2}", "T", relative=2.0**-6)
    probe.add("tanh.approx.bf16{,x2}", "T", absolute=2.0**-7)
    probe.add("rsqrt.approx.f64", "T", relative=2.0**-50)
    return probe


def warp_collectives():
    probe = ScalarProbe()
    probe.load("b32", "b32", "b32")
    probe.emit("and.b32 %r5, %r2, 31;", "xor.b32 %r1, %r1, %thread;")
    for mnemonic in expand("shfl.sync.{up,down,bfly,idx}.b32"):
        for lane, clamp in [(1, 0), (5, 31), ("%r5", 31), ("%r5", 0x181F), (3, 0x1C00), (37, 15)]:
            probe.emit(f"{mnemonic} %r0|%p0, %r1, {lane}, {clamp}, -1;", "selp.b32 %r4, 1, 0, %p0;")
            for register in ("%r0", "%r4"):
                probe.keep(register, Row(f"{mnemonic} {lane}, {clamp:#x}"))
    probe.emit("setp.lt.s32 %p1, %r2, 8;", "and.b32 %r6, %r3, 3;")
    for text in [
        *(f"{name} %r0, %r1, -1;" for name in expand("redux.sync.{add,min,max}.{u,s}32")),
        *(f"{name} %r0, %r3, -1;" for name in expand("redux.sync.{and,or,xor}.b32")),
        *(
            f"vote.sync.{how}.pred %p0, %p1, -1; selp.b32 %r0, 1, 0, %p0;"
            for how in ("all", "any", "uni")
        ),
        *(f"mov.u32 %r0, {name};" for name in expand("%laneid %lanemask_{eq,lt,le,gt,ge}")),
        "vote.sync.ballot.b32 %r0, !%p1, -1;",
        "match.any.sync.b32 %r0, %r6, -1;",
        "match.all.sync.b32 %r0, %r2, -1;",
        "elect.sync %r4|%p0, -1; selp.b32 %r0, 100, %r4, %p0;",
        "bar.red.popc.u32 %r0, 0, %p1;",
        "bar.red.or.pred %p0, 1, %p1; selp.b32 %r0, 1, 0, %p0;",
    ]:
        probe.emit(text)
        probe.keep("%r0", Row(text))
    return probe


def atomics():
    """Each thread has a word of its own; then all threads of a CTA share one."""
    probe = ScalarProbe()
    scratch = probe.address(Buffer("ui64", np.zeros(THREADS, np.uint64), written=True), "scratch")
    probe.emit(f"mad.wide.u32 %x6, %thread, 8, {scratch};", "mad.lo.u32 %r6, %own, 8, %base;")
    operations = "{and,or,xor,exch,cas}.b{32,64} {min,max}.{u,s}{32,64} {inc,dec}.u32 "
    operations += "add.{u32,s32,u64,f32,f64} add.noftz.{f16,bf16}{,x2}"
    for space, at in {"global": "[%x6]", "shared": "[%r6]"}.items():
        for operation in expand(operations):
            type_ = operation.split(".")[-1]
            old, *others = probe.load(*[type_] * (3 if "cas" in operation else 2))
            bits, name = bits_of(type_), f"atom.{space}.{operation}"
            probe.emit(f"st.{space}.b{bits} {at}, {old};")
            probe.emit(f"{name} {old}, {at}, {', '.join(others)};")
            probe.keep(old, Row(f"{name}, before"), bits)
            probe.emit(f"ld.{space}.b{bits} {old}, {at};")
            probe.keep(old, Row(f"{name}, after", kind_of(type_)), bits)
    probe.emit("st.global.b64 [%x6], 0;")
    probe.load("b32")
    for name in expand("red.shared.{add.u32,min.s32,max.u32,xor.b32}"):
        probe.emit("bar.sync 0;", "@%leader st.shared.b32 [shared], 5;", "bar.sync 0;")
        probe.emit(f"{name} [shared], %r1;", "bar.sync 0;", "ld.shared.b32 %r0, [shared];")
        probe.keep("%r0", Row(name))
    return probe
