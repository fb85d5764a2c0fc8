"""The usual mistakes in a warp-specialized kernel each get their own diagnosis.

They are those of the debugging appendix of "Modern GPU Programming for MLSys".
"""

import re
import subprocess
from pathlib import Path

import pytest
from harness import assert_close, normal
from launches import Buffer, Launch, TensorMap, toolkit_program

GEMM = Path(__file__).with_name("gemm.ptx")
A, B, BIAS = normal("f16", (384, 192), (32, 192), (384, 1))
LABELS = (
    'role "writer" 0 4',
    'role "loader" 4 1',
    'role "multiplier" 5 1',
    'shared "a" 0 32768 slot 16384',
    'shared "b" 32768 8192 slot 4096',
    'shared "staging" 40960 16384',
    'shared "full" 57344 16 slot 8',
    'shared "empty" 57360 16 slot 8',
    'shared "product" 57376 8',
    'shared "drained" 57384 8',
    'tmem "sum" 0 32',
)

# The text to replace, its replacement, and what the finding must say, in that order.
FAULTS = {
    "one thread arrives where 128 should": (
        "mbarrier.arrive.shared.b64 _",
        "@%first_thread mbarrier.arrive.shared.b64 _",
        ["deadlock", "mbarrier drained of CTA .0, 0, 0., which has had 1 of 128 arrivals"],
    ),
    "no thread initializes the barriers": (
        "@!%first_thread bra init",
        "bra init",
        ["is no mbarrier: no mbarrier.init has run"],
    ),
    "a CTA-wide barrier inside a role": (
        "bar.sync 2, 128;",
        "bar.sync 2;",
        ["deadlock", "barrier 2, which 128 of 192 threads", "not there: loader"],
    ),
    "some threads do not advance to the next tile": (
        "add.u32 %tile, %tile, 1; // the writers'",
        "@%elected add.u32 %tile, %tile, 1;",
        [
            "deadlock",
            "writer .warp 0.",
            "lanes 1-31: 'mbarrier",
            "waits for phase 3 .* of mbarrier product",
        ],
    ),
    "the roles disagree on the number of steps": (
        "%step, 3;",
        "%step, 2;",
        ["deadlock", "not there: loader", "waits for phase 3 .* of mbarrier empty"],
    ),
    "the producer starts in the consumer's phase": (
        "%phase, 1; // the producer's",
        "%phase, 0;",
        [
            "deadlock",
            "waits for phase 0 .* of mbarrier empty",
            "waits for phase 0 .* of mbarrier full",
        ],
    ),
    "a phase starts anew with each tile": (
        "xor.b32 %tile_phase, %tile_phase, 1; // the writers'",
        "",
        ["(phase 1 of mbarrier drained|race at sum)", "writer"],
    ),
    "a barrier lies past the shared memory that was asked for": (
        "[shared + 57384], 128",
        "[shared + 57408], 128",
        ["out-of-bounds access of 8 bytes at shared address", "mbarrier.init"],
    ),
    "one lane allocates": (
        "@%first_warp tcgen05.alloc",
        "@%first_thread tcgen05.alloc",
        ["predicated off in lanes 1-31", "tcgen05.alloc"],
    ),
    "one lane deallocates": (
        "@%role tcgen05.dealloc",
        "@%first_thread tcgen05.dealloc",
        ["predicated off in lanes 1-31", "tcgen05.dealloc"],
    ),
    "no barrier before deallocation": (
        "bar.sync 0; // the last",
        "",
        ["(race at sum.*tcgen05.dealloc|has been freed)"],
    ),
    "no deallocation": (
        "@%role tcgen05.dealloc",
        "// ",
        ["exits without a tcgen05.dealloc of 32 columns"],
    ),
    "a read past a global buffer": (
        "%term, [%bias]",
        "%term, [%bias + 4]",
        ["out-of-bounds", "byte 1536 of buffer", "ld.global"],
    ),
    "a write past shared memory": (
        "[%at + 40960]",
        "[%at + 57408]",
        ["out-of-bounds access of 16 bytes at shared address", "st.shared"],
    ),
    "every lane commits": (
        "@!%elected bra finish;\n  setp.eq.u32 %role, %warp, 5;\n  @%role bra multiply;",
        "setp.eq.u32 %role, %warp, 5; @%role bra multiply; @!%elected bra finish;",
        ["(race at a.*the MMA may be in flight|phase 1 of mbarrier empty)", "tcgen05.commit"],
    ),
    "no proxy fence before the store": (
        "fence.proxy.async.shared::cta;",
        "",
        ["missing proxy fence at staging"],
    ),
    "the store is not committed": (
        "cp.async.bulk.commit_group;",
        "",
        ["race at staging", "cp.async.bulk.commit_group and wait_group"],
    ),
    "the store is not awaited": (
        "cp.async.bulk.wait_group 0;",
        "",
        ["race at staging", "cp.async.bulk.commit_group and wait_group"],
    ),
    "no fence between the wait and the load": (
        "tcgen05.fence::after_thread_sync; // the writers'",
        "",
        ["missing tcgen05 fence at sum", "no tcgen05.fence::after_thread_sync"],
    ),
    "the accumulator is not initialized": (
        "setp.ne.u32 %keeps",
        "setp.eq.u32 %keeps",
        ["uninitialized memory at sum", "tcgen05.mma"],
    ),
    "a descriptor is Hopper's": (
        "%a, {%at, 0x40004040}",
        "%a, {%at, 0x40000040}",
        ["shared memory descriptor", "bits 46-48 must be 1"],
    ),
    "two tiles go to the same rows": (
        "[%d, {0, %row}]",
        "[%d, {0, 0}]",
        ["element .128, 0. was never written"],
    ),
}


def run(ptx, seed):
    parameters = [
        TensorMap(Buffer("f16", A), (128, 64), 128),
        TensorMap(Buffer("f16", B), (32, 64), 128),
        TensorMap(Buffer("f32", (384, 32)), (128, 32)),
        Buffer("f32", BIAS),
    ]
    launch = Launch(ptx, parameters, block=(192,), shared=57396, labels=LABELS)
    return launch.run("--device=sim", f"--seed={seed}")


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_is_right(seed):
    outcome = run(GEMM.read_text(), seed)
    assert outcome.status == 0, outcome.messages
    assert_close(outcome.outputs[0], A @ B.T + BIAS, "f32")


def test_the_kernel_assembles(tmp_path):
    subprocess.run([toolkit_program("ptxas"), "-arch=sm_100a", GEMM], cwd=tmp_path, check=True)


@pytest.mark.parametrize("fault", FAULTS)
def test_fault(fault):
    old, new, phrases = FAULTS[fault]
    assert GEMM.read_text().count(old) == 1
    for seed in range(3):
        outcome = run(GEMM.read_text().replace(old, new), seed)
        assert outcome.status == 1
        assert re.search(".*".join(phrases), outcome.messages, re.DOTALL), outcome.messages
