// states[b, t + 1] = states[b, t] @ w: each step loads what the one before has stored.
!states = memref<?x?x128x64xbf16>
!state = tensor<128x64xbf16>
!sum = tensor<128x64xf32>

func.func @recurrence(%states: !states, %w: memref<64x64xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant dense<0.0> : !sum
  %batch = memref.dim %states, %c0 : !states
  %steps = memref.dim %states, %c1 : !states
  scf.forall (%b) in (%batch) {
    scf.for %t = %c1 to %steps step %c1 {
      %before = arith.subi %t, %c1 : index
      %x = tile.load %states[%b, %before, %c0, %c0] : !states -> !state
      %y = tile.load %w[%c0, %c0] : memref<64x64xbf16> -> tensor<64x64xbf16>
      %sum = tile.mma %x, %y, %zero : !state, tensor<64x64xbf16> -> !sum
      %next = arith.truncf %sum : !sum to !state
      tile.store %next, %states[%b, %t, %c0, %c0] : !state, !states
    }
  }
  return
}
