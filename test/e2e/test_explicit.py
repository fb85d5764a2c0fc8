"""Kernels that state some of their own schedule, and leave the rest to the compiler."""

import itertools

import numpy as np
import pytest
from explicit_products import STORES, Product
from harness import EXAMPLES, PROGRAMS, ROOT, assert_close, normal, rewritten

EXPLICIT = PROGRAMS / "explicit"
MIXES = list(
    itertools.product(
        ["channel", "mbarriers", "nothing"], ["tma", "cp_async", "threads"], [True, False]
    )
)
PRODUCTS = [
    Product(*mix, store=list(STORES)[(number + number // 4) % len(STORES)])
    for number, mix in enumerate(MIXES)
] + [
    Product("channel", "tma", True, "awaited", into=True),
    Product("channel", "threads", False, "store", into=True),
    Product("mbarriers", "tma", True, "tma", into=True),
    Product("mbarriers", "cp_async", True, "store", into=True),
    Product("mbarriers", "threads", False, "awaited", into=True),
    Product("nothing", "cp_async", True, "tma", into=True),
    Product("nothing", "tma", False, "plain", into=True),
]


@pytest.mark.parametrize("product", PRODUCTS, ids=str)
def test_product(tirx, product):
    if product.into and tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")
    a, b = normal("bf16", (130, 264), (264, 72))
    run = tirx.run(product.text(), [a, b], seed=len(str(product)))
    assert_close(run.output, a @ b, "bf16")


def test_stated_cp_async_refuses_a_misaligned_argument(tirx, tmp_path):
    source = Product("channel", "cp_async", True, "store").text()
    done = tirx.try_run(tmp_path, source, normal("bf16", (16, 65), (65, 64)))
    assert done.returncode == 1
    assert "cp.async needs the rows of arg0 to be aligned to 16 bytes" in done.stderr


@pytest.mark.parametrize("count", [0, 5, 1000])
def test_atomics_by_threads(tirx, count):
    values = np.random.default_rng(count).integers(0, 1 << 20, count, np.int32)
    counts, total = tirx.run(EXPLICIT / "histogram.mlir", [values], outputs=2).outputs
    assert counts.tolist() == np.bincount(values % 16, minlength=16).tolist()
    assert total.tolist() == [count]


@pytest.mark.parametrize("depth", [200, 77])
def test_threads_feed_a_product(tirx, depth):
    a, b = normal("bf16", (128, depth), (depth, 64))
    run = tirx.run(EXPLICIT / "threads_feed_product.mlir", [a, b, 0.5])
    product = a[::-1] @ b
    assert_close(run.output, np.where(product < 0, -1, product / 2), "f32")


@pytest.mark.parametrize(("element", "warps"), [("bf16", 4), ("f16", 8)])
def test_operand_in_tensor_memory(tirx, element, warps):
    if tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")
    source = rewritten(
        EXPLICIT / "operand_in_tensor_memory.mlir", ("bf16", element), ("warps 4", f"warps {warps}")
    )
    a, b, c = normal(element, (256, 64), (64, 64), (64, 64))
    y, rounded = tirx.run(source, [a, b, c], outputs=2).outputs
    assert_close(rounded, a @ b, element)
    assert_close(y, rounded.astype(np.float64) @ c, "f32")


def test_roles_of_different_sizes(tirx):
    x, weights = normal("f32", (120, 64), (64,))
    y, peaks = tirx.run(EXPLICIT / "three_stages.mlir", [x, weights], outputs=2).outputs
    assert_close(y, (x - x.max(1, keepdims=True)) * weights, "f32")
    assert_close(peaks, x.max(0), "f32")


TWO_ROLES = ROOT / "examples" / "gemm" / "two_roles.mlir"
MMA = "%next = tile.mma %x, %y, %partial : !a_tile, !b_tile -> !sum"
RELEASE = "async_barrier.release %operands[%slot] by threads"
VARIANTS = {
    "multicast": [
        ("grid %tiles", "grid %tiles cluster [1, 2]"),
        ("%n, %c128", "%n, %c256"),
        (
            "%column = arith.muli %j, %c128 : index",
            "%rank = tile.cluster_rank axis 1\n%half = arith.muli %rank, %c128 : index\n"
            "%pair = arith.muli %j, %c256 : index\n%column = arith.addi %pair, %half : index",
        ),
        ("tile.copy_in %a[%row, %p] to %x", "tile.copy_in tma %a[%row, %p] to %x multicast [1]"),
    ],
    "budget": [('"load" warps 1', '"load" warps 1 registers 56')],
    "offsets": [('tile.alloc "b"', 'tile.alloc "b" offset 2048')],
    "threads_read_a": [
        (
            MMA,
            "%held = tile.read %x : !a_tile -> tensor<256x64xbf16>\n"
            "%next = tile.mma %held, %y, %partial : tensor<256x64xbf16>, !b_tile -> !sum",
        ),
        ("4x256x64", "3x256x64"),
        ("4x64x128", "3x64x128"),
        ("depth 4", "depth 3"),
    ],
    "idle_consumer": [
        (
            'async_barrier.role "load"',
            'async_barrier.role "idle" warps 1 { scf.for %p = %c0 to %k step %c64 {\n'
            f'%slot = async_barrier.wait %operands\n{RELEASE} }} }}\nasync_barrier.role "load"',
        )
    ],
    "overwritten_copy": [
        ('"load" warps 1', '"load" warps 4'),
        ("by tma", "by threads"),
        (
            "tile.copy_in %b[",
            "%ones = arith.constant dense<1.0> : tensor<64x128xbf16>\n"
            "tile.write %ones, %y : tensor<64x128xbf16>, !b_tile\ntile.copy_in %b[",
        ),
    ],
    "wgmma_in_flight": [
        ("tile.mma %x", "tile.mma wgmma async %x"),
        (RELEASE, f"%done = async_barrier.wait_mma pending 0 [%next] : !sum\n{RELEASE}"),
        ("scf.yield %next", "scf.yield %done"),
    ],
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_two_roles_with_more_stated(tirx, variant):
    if variant == "wgmma_in_flight" and tirx.arch != "sm_90a":
        pytest.skip("only sm_90a has wgmma")
    a, b = normal("bf16", (260, 328), (328, 136))
    run = tirx.run(rewritten(TWO_ROLES, *VARIANTS[variant]), [a, b])
    assert_close(run.output, a @ b, "bf16")


GATED = EXAMPLES / "gated_products.mlir"
IN_A_LAUNCH = [("  scf.forall", 'tile.launch "k" {\nscf.forall'), ("  return", "}\nreturn")]


def check_gated(output, a, gate, up):
    sums = a @ gate
    assert_close(output, sums / (1 + np.exp(-sums)) * (a @ up), "bf16")


def test_a_transpose_that_keeps_the_order_of_a_buffer(tirx):
    buffer = "memref<64x64xbf16, #tile.space<shared>>"
    source = rewritten(GATED, *IN_A_LAUNCH).replace("128", "64")
    for name, matrix in [("%y", "%gate"), ("%z", "%up")]:
        source = source.replace(
            f"{name} = tile.load {matrix}[%p, %j] : !input -> tensor<64x64xbf16>",
            f"{name}_to = tile.alloc : {buffer}\n"
            f"tile.copy_in {matrix}[%p, %j] to {name}_to : !input -> {buffer}\n"
            f"{name} = tile.transpose {name}_to permutation [0, 1] : {buffer} -> {buffer}",
        )
    source = source.replace("tensor<64x64xbf16> -> !sum", f"{buffer} -> !sum")
    operands = normal("bf16", (64, 128), (128, 64), (128, 64))
    check_gated(tirx.run(source, operands).output, *operands)


def test_inline_ptx_with_a_result_in_a_cluster_that_overhangs(tirx):
    count = """tile.per_thread elected {
      %ticket = tile.inline_ptx "atom.global.add.u32 $0, [$1], 1;" (%tickets) : memref<5xi32> -> i32
      %before = arith.index_cast %ticket : i32 to index
      %place = arith.addi %before, %c1 : index
      memref.store %ticket, %tickets[%place] : memref<5xi32>
    }
    %negated ="""
    source = rewritten(
        GATED, *IN_A_LAUNCH, ("%up: !input", "%up: !input, %tickets: memref<5xi32>")
    ).replace("%negated =", count)
    operands = normal("bf16", (384, 64), (64, 128), (64, 128))
    run = tirx.run(source, [*operands, np.zeros(5, np.int32)], outputs=2, schedule="cluster=2x1")
    check_gated(run.outputs[0], *operands)
    assert run.outputs[1].tolist() == [3, 0, 1, 2, 0]


def test_copies_start_early_in_a_loop_that_ends_at_the_largest_i8(tirx):
    source = rewritten(
        GATED,
        (
            "%g, %u = scf.for %p = %c0 to %k step %c64",
            "%first = arith.constant 123 : i8\n%end = arith.constant 127 : i8\n"
            "%step = arith.constant 1 : i8\n%g, %u = scf.for %q = %first to %end step %step",
        ),
        (
            "-> (!sum, !sum) {",
            "-> (!sum, !sum) : i8 {\n%done = arith.subi %q, %first : i8\n"
            "%wide = arith.index_cast %done : i8 to index\n%p = arith.muli %wide, %c64 : index",
        ),
    )
    operands = normal("bf16", (128, 256), (256, 128), (256, 128))
    run = tirx.run(source, operands, schedule="warp-specialize=0,stages=4")
    check_gated(run.output, *operands)


def test_an_unsigned_loop_of_chained_products_that_never_runs(tirx):
    source = rewritten(
        EXAMPLES / "chained_products.mlir",
        ("%c1 = arith", "%largest = arith.constant -1 : index\n%c1 = arith"),
        ("scf.for %p = %c0 to %width step %c64", "scf.for unsigned %p = %largest to %c64 step %c1"),
    )
    assert not tirx.run(source, normal("bf16", *[(128, 128)] * 3)).output.any()


def test_a_hash_from_outside_its_role_is_computed_once_in_it(tirx):
    rounds = 40
    steps = "".join(
        f"%s{i} = arith.shrui %h{i}, %three : !t\n%h{i + 1} = arith.addi %h{i}, %s{i} : !t\n"
        for i in range(rounds)
    )
    source = f"""!t = tensor<128xi32>
    func.func @hash() -> memref<128xi32> {{
      %c0 = arith.constant 0 : index
      %y = tile.result() : memref<128xi32>
      tile.launch "k" {{
        %three = arith.constant dense<3> : !t
        %h0 = tile.iota axis 0 : !t
        {steps}
        async_barrier.role "store" warps 4 {{
          tile.store %h{rounds}, %y[%c0] : !t, memref<128xi32>
        }}
      }}
      return %y : memref<128xi32>
    }}"""
    expected = np.arange(128)
    for _ in range(rounds):
        expected += expected >> 3
    np.testing.assert_array_equal(tirx.run(source, []).output, expected)
