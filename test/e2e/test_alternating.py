"""Loops in which products and vector work alternate, and that are not attention.

On sm_100a they get a correction role and two tiles in flight, whatever steps each tile takes.
"""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from harness import assert_close, normal, rounded

ROWS, STEPS = 640, 512  # Five tiles, so that one has no neighbour.
SCALE = 1 / 16

# The steps of the tile that starts at row i, as IR and as a function.
BOUNDS = {
    "all": ("%c0 to %n", lambda _: (0, STEPS)),
    "growing": ("%c0 to %i", lambda i: (0, i)),
    "shrinking": ("%c0 to %rest", lambda i: (0, STEPS - i)),
    "from the diagonal": ("%i to %n", lambda i: (i, STEPS)),
    "window": ("%behind to %i", lambda i: (max(i - 384, 0), i)),
    "out of step": ("%half to %n", lambda i: (i // 4, STEPS)),
}


@dataclass(frozen=True)
class Decay:
    """For each block j: p = relu(x @ a[j]^T), and sum = sum / (1 + mean(p)) + p @ b[j]."""

    loops: tuple = ("all",)
    depth: int = 64
    block: int = 128
    width: int = 128
    loads_first: bool = False
    skips: bool = False  # After the first loop, a tile leaves out its own block.
    adds_weights: bool = False  # The update of the sum takes a whole tile of the other work.

    def step(self, n):
        x, a = f"tensor<128x{self.depth}xbf16>", f"tensor<{self.block}x{self.depth}xbf16>"
        turned, b = f"tensor<{self.depth}x{self.block}xbf16>", "!b"
        load = f"%right = tile.load %b[%j, %c0] align 16 : !matrix -> {b}"
        work = f"""
      %left = tile.load %a[%j, %c0] align 16 : !matrix -> {a}
      {load * self.loads_first}
      %turned = tile.transpose %left : {a} -> {turned}
      %dots = tile.mma %input, %turned, %nothing : {x}, {turned} -> !p
      %scaled = arith.mulf %dots, %scale : !p
      %p = arith.maximumf %scaled, %nothing : !p
      %added = tile.reduce add %p axis 1 : !p -> !row
      %mean = arith.mulf %added, %share : !row
      %growth = arith.addf %mean, %one : !row
      %factor = arith.divf %one, %growth : !row
      %factors = tile.broadcast %factor dims [0] : !row -> !sum
      %decayed = arith.mulf %sum, %factors : !sum
      {"%both = arith.addf %decayed, %p : !sum" * self.adds_weights}
      %narrow = arith.truncf %p : !p to !narrow
      {load * (not self.loads_first)}
      %next = tile.mma %narrow, %right, %{"both" if self.adds_weights else "decayed"}
        : !narrow, {b} -> !sum
      %more = arith.addf %total, %mean : !row
      scf.yield %next, %more : !sum, !row"""
        if self.skips and n:
            work = f"""
      %is_other = arith.cmpi ne, %i, %j : index
      %kept:2 = scf.if %is_other -> (!sum, !row) {{ {work}
      }} else {{
        scf.yield %sum, %total : !sum, !row
      }}
      scf.yield %kept#0, %kept#1 : !sum, !row"""
        first = (f"%loop{n - 1}#0", f"%loop{n - 1}#1") if n else ("%zero", "%one")
        return f"""
    %loop{n}:2 = scf.for %j = {BOUNDS[self.loops[n]][0]} step %block
        iter_args(%sum = {first[0]}, %total = {first[1]}) -> (!sum, !row) {{ {work}
    }}"""

    def source(self):
        last = f"%loop{len(self.loops) - 1}"
        return f"""
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!vector = memref<?xf32, strided<[?], offset: ?>>
!b = tensor<{self.block}x{self.width}xbf16>
!p = tensor<128x{self.block}xf32>
!narrow = tensor<128x{self.block}xbf16>
!sum = tensor<128x{self.width}xf32>
!row = tensor<128xf32>
func.func @decay(%x: !matrix, %a: !matrix, %b: !matrix) -> (!matrix, !vector) {{
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c384 = arith.constant 384 : index
  %block = arith.constant {self.block} : index
  %width = arith.constant {self.width} : index
  %zero = arith.constant dense<0.0> : !sum
  %nothing = arith.constant dense<0.0> : !p
  %scale = arith.constant dense<{SCALE}> : !p
  %one = arith.constant dense<1.0> : !row
  %share = arith.constant dense<{1 / self.block}> : !row
  %m = memref.dim %x, %c0 : !matrix
  %n = memref.dim %a, %c0 : !matrix
  %out = tile.result(%m, %width) : !matrix
  %totals = tile.result(%m) : !vector
  scf.forall (%i) = (0) to (%m) step (128) {{
    %rest = arith.subi %n, %i : index
    %back = arith.subi %i, %c384 : index
    %behind = arith.maxsi %back, %c0 : index
    %half = arith.divui %i, %c4 : index
    %input = tile.load %x[%i, %c0] align 16 : !matrix -> tensor<128x{self.depth}xbf16>
    {"".join(map(self.step, range(len(self.loops))))}
    %divisors = tile.broadcast {last}#1 dims [0] : !row -> !sum
    %quotient = arith.divf {last}#0, %divisors : !sum
    %result = arith.truncf %quotient : !sum to tensor<128x{self.width}xbf16>
    tile.store %result, %out[%i, %c0] align 16 : tensor<128x{self.width}xbf16>, !matrix
    tile.store {last}#1, %totals[%i] align 16 : !row, !vector
  }}
  return %out, %totals : !matrix, !vector
}}"""

    def tile(self, i, x, a, b):
        sums, total = np.zeros((len(x), self.width)), np.ones((len(x), 1))
        for n, loop in enumerate(self.loops):
            for j in range(*BOUNDS[loop][1](i), self.block):
                if self.skips and n and i == j:
                    continue
                p = np.maximum(x @ a[j : j + self.block].T * SCALE, 0)
                mean = p.sum(axis=1, keepdims=True) / self.block
                sums = sums / (1 + mean) + rounded(p, "bf16") @ b[j : j + self.block]
                sums, total = sums + (p if self.adds_weights else 0), total + mean
        return sums / total, total[:, 0]

    def check(self, tirx, schedule="", seeds=(0,)):
        x, a, b = normal("bf16", (ROWS, self.depth), (STEPS, self.depth), (STEPS, self.width))
        padded = [np.pad(matrix, [(0, ROWS), (0, 0)]) for matrix in (a, b)]
        tiles = [self.tile(i, x[i : i + 128], *padded) for i in range(0, ROWS, 128)]
        sums, totals = map(np.concatenate, zip(*tiles, strict=True))
        for seed in seeds:
            run = tirx.run(self.source(), [x, a, b], 2, schedule=schedule, seed=seed)
            assert_close(run.outputs[0], sums, "bf16")
            assert_close(run.outputs[1], totals, "f32")

    def roles(self, tirx, schedule=""):
        text = tirx.emit(self.source(), "specialized", schedule).read_text().split("_unaligned")[0]
        return " ".join(re.findall(r'async_barrier\.role "(\w+)"', text))


ALL_ROLES = "compute compute_2 correction load mma"
ONE_TILE = "compute correction load mma"
NO_CORRECTION = "compute compute_2 load mma"

PROGRAMS = {
    "the same steps": (Decay(), ALL_ROLES),
    "each has more steps once": (Decay(("growing", "shrinking"), block=64, width=64), ALL_ROLES),
    "starts apart": (Decay(("window", "from the diagonal"), loads_first=True), ALL_ROLES),
    "starts out of step": (Decay(("out of step",), block=64), ALL_ROLES),
    "a wide sum": (Decay(("growing",), width=256), ONE_TILE),
    "no room beside the results": (Decay(block=256, width=256), ONE_TILE),
    "a step under a condition": (
        Decay(("growing", "all"), block=64, width=64, skips=True),
        NO_CORRECTION,
    ),
    "a large update": (Decay(block=64, width=64, adds_weights=True), NO_CORRECTION),
}
SCHEDULES = {
    "scheduler=clc": ALL_ROLES,
    "scheduler=grid,stages=1": ALL_ROLES,
    "copy=sync": ALL_ROLES,
    "stages=8": ONE_TILE,
    "consumers=1": ONE_TILE,
    "cta-group=2": ONE_TILE,
    "warp-specialize=0": "",
}


@pytest.fixture(autouse=True)
def on_blackwell(tirx):
    if tirx.arch != "sm_100a":
        pytest.skip("only sm_100a has tensor memory")


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(tirx, name):
    program, roles = PROGRAMS[name]
    program.check(tirx, seeds=(0, 1))
    assert program.roles(tirx) == roles


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedules(tirx, schedule):
    program = Decay(block=64)
    program.check(tirx, schedule)
    assert program.roles(tirx, schedule) == SCHEDULES[schedule]
