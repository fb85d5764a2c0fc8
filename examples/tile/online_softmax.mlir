// Attention as an online softmax: softmax(q @ k^T / sqrt(64)) @ v for each head, 128 keys at a
// time. Keys past the end are masked, and a query that sees no key gives zeros.
!heads = memref<?x?x64xbf16, strided<[?, ?, ?], offset: ?>>
!row = tensor<128xf32>
!scores = tensor<128x128xf32>
!sum = tensor<128x64xf32>

func.func @online_softmax(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %scale = arith.constant dense<0.125> : !scores
  %no_scores = arith.constant dense<0.0> : !scores
  %masked = arith.constant dense<0xFF800000> : !scores
  %lowest = arith.constant dense<0xFF800000> : !row
  %no_weight = arith.constant dense<0.0> : !row
  %one = arith.constant dense<1.0> : !row
  %zero = arith.constant dense<0.0> : !sum
  %heads = memref.dim %q, %c0 : !heads
  %queries = memref.dim %q, %c1 : !heads
  %keys = memref.dim %k, %c1 : !heads
  %out = tile.result(%heads, %queries) : !heads
  scf.forall (%h, %i) = (0, 0) to (%heads, %queries) step (1, 128) {
    %query = tile.load %q[%h, %i, %c0] : !heads -> tensor<128x64xbf16>
    %last:3 = scf.for %j = %c0 to %keys step %c128
        iter_args(%peak = %lowest, %weight = %no_weight, %sum = %zero) -> (!row, !row, !sum) {
      %key = tile.load %k[%h, %j, %c0] : !heads -> tensor<128x64xbf16>
      %key_t = tile.transpose %key : tensor<128x64xbf16> -> tensor<64x128xbf16>
      %dots = tile.mma %query, %key_t, %no_scores : tensor<128x64xbf16>, tensor<64x128xbf16> -> !scores
      %scaled = arith.mulf %dots, %scale : !scores

      %left = arith.subi %keys, %j : index
      %here = arith.minsi %left, %c128 : index
      %count = arith.index_cast %here : index to i32
      %limit = tile.broadcast %count : i32 -> tensor<128x128xi32>
      %column = tile.iota axis 1 : tensor<128x128xi32>
      %inside = arith.cmpi slt, %column, %limit : tensor<128x128xi32>
      %s = arith.select %inside, %scaled, %masked : tensor<128x128xi1>, !scores

      %block_peak = tile.reduce max %s axis 1 : !scores -> !row
      %next_peak = arith.maximumf %peak, %block_peak : !row
      %peaks = tile.broadcast %next_peak dims [0] : !row -> !scores
      %shifted = arith.subf %s, %peaks : !scores
      %p = math.exp %shifted : !scores

      // What was summed under the old peak shrinks to the new one.
      %drop = arith.subf %peak, %next_peak : !row
      %factor = math.exp %drop : !row
      %block_weight = tile.reduce add %p axis 1 : !scores -> !row
      %old_weight = arith.mulf %weight, %factor : !row
      %next_weight = arith.addf %old_weight, %block_weight : !row
      %factors = tile.broadcast %factor dims [0] : !row -> !sum
      %rescaled = arith.mulf %sum, %factors : !sum

      %narrow = arith.truncf %p : !scores to tensor<128x128xbf16>
      %value = tile.load %v[%h, %j, %c0] : !heads -> tensor<128x64xbf16>
      %next_sum = tile.mma %narrow, %value, %rescaled : tensor<128x128xbf16>, tensor<128x64xbf16> -> !sum
      scf.yield %next_peak, %next_weight, %next_sum : !row, !row, !sum
    }
    %unseen = arith.cmpf oeq, %last#1, %no_weight : !row
    %divisor = arith.select %unseen, %one, %last#1 : tensor<128xi1>, !row
    %divisors = tile.broadcast %divisor dims [0] : !row -> !sum
    %mean = arith.divf %last#2, %divisors : !sum
    %rounded = arith.truncf %mean : !sum to tensor<128x64xbf16>
    tile.store %rounded, %out[%h, %i, %c0] : tensor<128x64xbf16>, !heads
  }
  return %out : !heads
}
