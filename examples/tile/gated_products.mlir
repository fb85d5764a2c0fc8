// Two products that share their A tile, joined by a gate: silu(a @ gate) * (a @ up).
!input = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!sum = tensor<128x128xf32>

func.func @gated_products(%a: !input, %gate: !input, %up: !input) -> !input {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %one = arith.constant dense<1.0> : !sum
  %m = memref.dim %a, %c0 : !input
  %k = memref.dim %a, %c1 : !input
  %n = memref.dim %gate, %c1 : !input
  %out = tile.result(%m, %n) : !input
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %g, %u = scf.for %p = %c0 to %k step %c64 iter_args(%gate_sum = %zero, %up_sum = %zero) -> (!sum, !sum) {
      %x = tile.load %a[%i, %p] : !input -> tensor<128x64xbf16>
      %y = tile.load %gate[%p, %j] : !input -> tensor<64x128xbf16>
      %z = tile.load %up[%p, %j] : !input -> tensor<64x128xbf16>
      %next_gate = tile.mma %x, %y, %gate_sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      %next_up = tile.mma %x, %z, %up_sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next_gate, %next_up : !sum, !sum
    }
    %negated = arith.negf %g : !sum
    %decay = math.exp %negated : !sum
    %divisor = arith.addf %one, %decay : !sum
    %silu = arith.divf %g, %divisor : !sum
    %gated = arith.mulf %silu, %u : !sum
    %rounded = arith.truncf %gated : !sum to tensor<128x128xbf16>
    tile.store %rounded, %out[%i, %j] : tensor<128x128xbf16>, !input
  }
  return %out : !input
}
