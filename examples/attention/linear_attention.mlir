// Causal linear attention for each head, a chunk of 128 positions at a time: result i is the sum of
// (q[i] . k[j]) v[j] over j <= i. Earlier chunks count through one state, the sum of their k^T v.
!heads = memref<?x?x128xbf16, strided<[?, ?, ?], offset: ?>>
!narrow = tensor<128x128xbf16>
!block = tensor<128x128xf32>
!places = tensor<128x128xi32>

func.func @linear_attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant dense<0.0> : !block
  %heads = memref.dim %q, %c0 : !heads
  %length = memref.dim %q, %c1 : !heads
  %out = tile.result(%heads, %length) : !heads
  scf.forall (%h) in (%heads) {
    scf.for %i = %c0 to %length step %c128 iter_args(%state = %zero) -> !block {
      %query = tile.load %q[%h, %i, %c0] : !heads -> !narrow
      %key = tile.load %k[%h, %i, %c0] : !heads -> !narrow
      %value = tile.load %v[%h, %i, %c0] : !heads -> !narrow
      %past = arith.truncf %state : !block to !narrow
      %key_t = tile.transpose %key : !narrow -> !narrow
      %dots = tile.mma %query, %key_t, %zero : !narrow, !narrow -> !block
      %rows = tile.iota axis 0 : !places
      %columns = tile.iota axis 1 : !places
      %seen = arith.cmpi sle, %columns, %rows : !places
      %masked = arith.select %seen, %dots, %zero : tensor<128x128xi1>, !block
      %weights = arith.truncf %masked : !block to !narrow
      %within = tile.mma %weights, %value, %zero : !narrow, !narrow -> !block
      %sum = tile.mma %query, %past, %within : !narrow, !narrow -> !block
      %rounded = arith.truncf %sum : !block to !narrow
      tile.store %rounded, %out[%h, %i, %c0] : !narrow, !heads
      %next_state = tile.mma %key_t, %value, %state : !narrow, !narrow -> !block
      scf.yield %next_state : !block
    }
  }
  return %out : !heads
}
