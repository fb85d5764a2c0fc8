"""Kinds of fault that pipelining, specializing compilers are known for."""

import numpy as np
import pytest
from contractions import MATMUL
from harness import PROGRAMS, assert_close, normal, rewritten, rounded
from references import softmax

SEEDS = [1, 2]
FOUR_STAGES = "tile=128x128x64,stages=4,scheduler=persistent"


def check_matmul(tirx, m, n, k, seed=0, **options):
    a, b = MATMUL.operands(seed, m=m, n=n, k=k)
    assert_close(tirx.run(MATMUL.on_tensors(), [a, b], seed=seed, **options).output, a @ b, "bf16")


def rows_for_three_tiles_each(tirx):
    """A real GPU has more SMs to keep busy than the two of the simulator."""
    return 128 * 3 * (2 if tirx.device == "sim" else 160)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("k", [5 * 64, 7 * 64 - 1])
def test_phase_carries_across_tiles(tirx, k, seed):
    check_matmul(tirx, rows_for_three_tiles_each(tirx), 128, k, seed, schedule=FOUR_STAGES)


@pytest.mark.parametrize("k", [0, 64, 128, 63, 127])
def test_loop_shorter_than_the_pipeline(tirx, k):
    check_matmul(tirx, rows_for_three_tiles_each(tirx), 128, k, schedule=FOUR_STAGES)


@pytest.mark.parametrize("seed", SEEDS)
def test_loop_loads_what_it_stored_a_step_before(tirx, seed):
    states, w = normal("bf16", (3, 6, 128, 64), (64, 64), seed=seed)
    w /= 8
    result = tirx.run(PROGRAMS / "recurrence.mlir", [states, w], seed=seed).output
    for step in range(5):
        states[:, step + 1] = rounded(states[:, step] @ w, "bf16")
    assert_close(result, states, "bf16")


@pytest.mark.parametrize("seed", SEEDS)
def test_loop_reads_a_buffer_and_then_refills_it(tirx, seed):
    slot, fresh, b = normal("bf16", (3, 128, 64), (3, 128, 320), (320, 64), seed=seed)
    run = tirx.run(PROGRAMS / "refill.mlir", [slot, fresh, b], outputs=2, seed=seed)
    assert_close(run.outputs[0], np.concatenate([slot, fresh[..., :-64]], -1) @ b, "bf16")
    np.testing.assert_array_equal(run.outputs[1], fresh[..., -64:])


@pytest.mark.parametrize("seed", SEEDS)
def test_gather_tma_and_a_bias_staged_before_the_loop(tirx, seed):
    m = rows_for_three_tiles_each(tirx) - 9
    a, b, bias = normal("bf16", (100, 200), (200, 128), (m, 128), seed=seed)
    rows = np.random.default_rng(seed).integers(0, 100, m, np.int64)
    result = tirx.run(PROGRAMS / "mixed_producers.mlir", [a, rows, b, bias], seed=seed).output
    assert_close(result, a[rows] @ b + bias, "bf16")


@pytest.mark.parametrize("seed", SEEDS)
def test_two_products_share_an_accumulator(tirx, seed):
    m = rows_for_three_tiles_each(tirx)
    a, b, c, d = normal("f16", (m, 200), (200, 128), (m, 200), (128, 200), seed=seed)
    result = tirx.run(PROGRAMS / "shared_accumulator.mlir", [a, b, c, d], seed=seed).output
    assert_close(result, a @ b + c @ d.T, "f16")


@pytest.mark.parametrize("name", ["arg0", "arg1", "result0"])
def test_one_pointer_is_off_by_two_bytes(tirx, name):
    check_matmul(tirx, 136, 136, 136, views={name: "offset=1"})


@pytest.mark.parametrize("columns", [466, 464, 1])
def test_ragged_store_leaves_its_neighbours(tirx, columns):
    # tirx-run fails if any byte between the rows changes.
    check_matmul(tirx, 130, columns, 64, views={"arg1": "pitch=512", "result0": "pitch=512"})


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_staging_buffers_drain_before_reuse_and_exit(tirx, seed):
    # With one step to a tile, each epilogue follows hard on the one before.
    check_matmul(tirx, rows_for_three_tiles_each(tirx), 256, 16, seed)


@pytest.mark.parametrize("pitch", [2**24, 2**24 + 1], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("name", ["arg0", "result0"])
def test_offsets_past_32_bits(tirx, name, pitch):
    check_matmul(tirx, 130, 64, 64, views={name: f"pitch={pitch}"})


def test_shared_memory_overflow_is_an_error(tirx):
    message = tirx.refusal(MATMUL.on_tensors(), schedule="tile=128x256x64,stages=16")
    assert "error" in message
    assert "shared memory" in message


def test_accumulators_of_384_columns_fit(tirx):
    a, b = normal("bf16", (300, 136), (136, 384))
    assert_close(tirx.run(PROGRAMS / "three_accumulators.mlir", [a, b]).output, a @ b, "bf16")


def test_queries_that_see_no_key(tirx):
    q, k, v = normal("bf16", (130, 64), (300, 64), (300, 64))
    first_keys = np.random.default_rng(0).integers(0, 300, 130, np.int32)
    first_keys[:3] = [300, 299, 128]  # None, the very last only, and none of the first two blocks.
    result = tirx.run(PROGRAMS / "masked_rows.mlir", [q, k, v, first_keys]).output
    scores = np.where(np.arange(300) >= first_keys[1:, None], q[1:] @ k.T, -np.inf)
    np.testing.assert_array_equal(result[0], 0)
    assert_close(result[1:], softmax(scores) @ v, "bf16")


def test_attribute_with_too_few_entries_is_a_located_error(tirx):
    message = tirx.refusal("""func.func @main(%a: memref<4x8x8xf32>, %i: index) {
      %x = tile.load %a[%i, %i, %i] dims [1] : memref<4x8x8xf32> -> tensor<8x8xf32>
      return
    }""")
    assert ".mlir:2:12: error: 'tile.load' op" in message


def refill_through(choices, read, written):
    """refill.mlir, with other names for its slot."""
    return rewritten(
        PROGRAMS / "refill.mlir",
        ("xbf16>) ->", "xbf16>, %other: !slot, %yes: i1, %no: i1) ->"),
        ("  %out =", "".join(f"  {each} : !slot\n" for each in choices) + "  %out ="),
        ("%x = tile.load %slot", f"%x = tile.load {read}"),
        ("%new, %slot", f"%new, {written}"),
    )


CHOSEN = "%chosen = arith.select %yes, %slot, %other"
NESTED = [
    CHOSEN.replace("chosen", "n0"),
    "%m0 = arith.select %yes, %other, %slot",
    *(
        f"%{new}{i + 1} = arith.select %{'no' if i % 2 else 'yes'}, %{new}{i}, %{old}{i}"
        for i in range(24)
        for new, old in ("nm", "mn")
    ),
]


@pytest.mark.parametrize(
    ("choices", "read", "written"),
    [
        ([CHOSEN], "%chosen", "%slot"),
        ([CHOSEN], "%slot", "%chosen"),
        ([CHOSEN, "%same = arith.select %no, %other, %slot"], "%chosen", "%same"),
        (NESTED, "%n24", "%slot"),
    ],
    ids=["read", "written", "both", "nested"],
)
def test_loop_refills_a_buffer_under_a_name_that_the_host_chose(tirx, choices, read, written):
    slot, fresh, b = normal("bf16", (3, 128, 64), (3, 128, 320), (320, 64))
    inputs = [slot, fresh, b, 0 * slot, np.array(True), np.array(False)]
    source = refill_through(choices, read, written)
    run = tirx.run(source, inputs, outputs=2 if written == "%slot" else 3)
    assert_close(run.outputs[0], np.concatenate([slot, fresh[..., :-64]], -1) @ b, "bf16")
    np.testing.assert_array_equal(run.outputs[1], fresh[..., -64:])


def test_buffers_that_the_host_swaps_are_still_apart(tirx):
    def copies(*choices):
        return (
            tirx.emit(refill_through(choices, "%chosen", "%rest"), "placed")
            .read_text()
            .count("copy_in tma")
        )

    swapped = "%rest = arith.select %yes, %other, %slot"
    assert copies(CHOSEN, swapped) == copies(CHOSEN, swapped.replace("%yes", "%no")) + 1


def test_a_fill_reaches_a_product_that_reads_it_under_a_chosen_name(tirx):
    source = """!m = memref<4x4xf32>
    func.func @main(%a: !m, %b: !m, %w: !m, %yes: i1) {
      %one = arith.constant 1.0 : f32
      %chosen = arith.select %yes, %a, %b : !m
      linalg.fill ins(%one : f32) outs(%a : !m)
      linalg.matmul ins(%chosen, %w : !m, !m) outs(%a : !m)
      return
    }"""
    zeros = np.zeros((4, 4))
    run = tirx.run(source, [zeros, zeros, np.eye(4), np.array(True)])
    np.testing.assert_array_equal(run.output, zeros + 2)


def test_a_load_under_a_chosen_name_is_not_repeated_after_a_write(tirx):
    source = """!m = memref<4xi32>
    func.func @main(%a: !m, %b: !m, %yes: i1) -> !m {
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7 : i32
      %chosen = arith.select %yes, %a, %b : !m
      %first = memref.load %chosen[%c0] : !m
      linalg.fill ins(%seven : i32) outs(%a : !m)
      %out = memref.alloc() : !m
      linalg.fill ins(%first : i32) outs(%out : !m)
      return %out : !m
    }"""
    assert "its memory is written meanwhile" in tirx.refusal(source)
