"""An A in registers keeps its value around a loop with another such product.

ptxas has lost it, so these matter most with --device=cuda.
"""

import numpy as np
import pytest
from harness import kernel_text

# How the first product's A comes about, and what the loop carries on.
OPERANDS = {
    "invariant": "%a = arith.negf %rows : !rows\n%kept = arith.negf %carried : !rows",
    "carried": "%a = arith.negf %carried : !rows\n%kept = arith.negf %a : !rows",
    "selected": "%never = arith.cmpi eq, %j, %n : index\n"
    "%other = tile.load %x[%j, %c0] : !matrix -> !rows\n"
    "%kept = arith.select %never, %other, %rows : !rows\n%a = arith.negf %kept : !rows",
    "changing": "%a = arith.negf %carried : !rows\n%kept = arith.mulf %a, %rows : !rows",
}


def chain(operand, rows):
    return f"""
!matrix = memref<?x64xbf16, strided<[?, ?], offset: ?>>
!rows = tensor<{rows}x64xbf16>
!block = tensor<64x64xbf16>
!sum = tensor<{rows}x64xf32>
func.func @main(%x: !matrix, %first: !matrix, %second: !matrix) -> memref<?x64xf32> {{
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %x, %c0 : !matrix
  %n = memref.dim %first, %c0 : !matrix
  %out = tile.result(%m) : memref<?x64xf32>
  scf.forall (%i) = (0) to (%m) step ({rows}) {{
    %rows = tile.load %x[%i, %c0] : !matrix -> !rows
    %last:2 = scf.for %j = %c0 to %n step %c64
        iter_args(%sum = %zero, %carried = %rows) -> (!sum, !rows) {{
      {OPERANDS[operand]}
      %u = tile.load %first[%j, %c0] : !matrix -> !block
      %hidden = tile.mma %a, %u, %zero : !rows, !block -> !sum
      %narrow = arith.truncf %hidden : !sum to !rows
      %v = tile.load %second[%j, %c0] : !matrix -> !block
      %next = tile.mma %narrow, %v, %sum : !rows, !block -> !sum
      scf.yield %next, %kept : !sum, !rows
    }}
    tile.store %last#0, %out[%i, %c0] : !sum, memref<?x64xf32>
  }}
  return %out : memref<?x64xf32>
}}"""


def reference(operand, x, first, second):
    total, a = 0, -x
    for j in range(0, len(first), 64):
        total = total + a @ first[j : j + 64] @ second[j : j + 64]
        a = -a * x if operand == "changing" else a
    return total


@pytest.mark.parametrize("views", [{}, {"arg1": "offset=1"}], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("consumers", [1, 2])
@pytest.mark.parametrize("operand", OPERANDS)
def test_operand_survives_the_other_product(tirx, operand, consumers, views):
    source = chain(operand, consumers * (64 if tirx.arch == "sm_90a" else 128))
    schedule = f"consumers={consumers}"
    random = np.random.default_rng(0)
    inputs = [random.integers(-1, 2, (rows, 64)).astype(np.float32) for rows in (300, 256, 256)]
    run = tirx.run(source, inputs, schedule=schedule, views=views)
    np.testing.assert_array_equal(run.output, reference(operand, *inputs))
    # The simulator cannot show what ptxas does, but the copy that prevents it can be seen.
    (kernel,) = run.kernels
    ptx = kernel_text(tirx.emit(source, "ptx", schedule).read_text(), kernel)
    assert (", 0, 0x3210;" in ptx) == (tirx.arch == "sm_90a")
