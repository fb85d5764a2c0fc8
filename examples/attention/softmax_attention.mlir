// Causal attention for each head: softmax(q @ k^T / sqrt(128)) @ v, where query i sees keys 0 to i.
// It is a sequential program. docs/attention.md shows the schedules that the compiler finds for it.
!heads = memref<?x?x128xbf16, strided<[?, ?, ?], offset: ?>>
!queries = tensor<128x128xbf16>
!keys = tensor<128x128xbf16>
!row = tensor<128xf32>
!block = tensor<128x128xf32>
!places = tensor<128x128xi32>

// Takes in the keys from j on. Scores are in units of log2, so each weight is one fma and one exp2.
func.func private @absorb(%query: !queries, %k: !heads, %v: !heads, %h: index, %j: index,
    %hidden: tensor<128x128xi1>, %peak: !row, %weight: !row, %sum: !block) -> (!row, !row, !block) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : !block
  %lowest = arith.constant dense<0xFF800000> : !block
  %scale = arith.constant dense<0.127517431> : !block
  %row_scale = arith.constant dense<0.127517431> : !row
  %key = tile.load %k[%h, %j, %c0] : !heads -> !keys
  %key_t = tile.transpose %key : !keys -> !keys
  %dots = tile.mma %query, %key_t, %zero : !queries, !keys -> !block
  %s = arith.select %hidden, %lowest, %dots : tensor<128x128xi1>, !block
  %largest = tile.reduce max %s axis 1 : !block -> !row
  %block_peak = arith.mulf %largest, %row_scale : !row
  %next_peak = arith.maximumf %peak, %block_peak : !row
  %peaks = tile.broadcast %next_peak dims [0] : !row -> !block
  %scaled = arith.mulf %s, %scale : !block
  %shifted = arith.subf %scaled, %peaks : !block
  %p = math.exp2 %shifted : !block
  // What was summed under the old peak shrinks to the new one.
  %drop = arith.subf %peak, %next_peak : !row
  %factor = math.exp2 %drop : !row
  %block_weight = tile.reduce add %p axis 1 : !block -> !row
  %old_weight = arith.mulf %weight, %factor : !row
  %next_weight = arith.addf %old_weight, %block_weight : !row
  %factors = tile.broadcast %factor dims [0] : !row -> !block
  %rescaled = arith.mulf %sum, %factors : !block
  %narrow = arith.truncf %p : !block to !queries
  %value = tile.load %v[%h, %j, %c0] : !heads -> !keys
  %next_sum = tile.mma %narrow, %value, %rescaled : !queries, !keys -> !block
  return %next_peak, %next_weight, %next_sum : !row, !row, !block
}

func.func @softmax_attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %none = arith.constant dense<false> : tensor<128x128xi1>
  %lowest = arith.constant dense<0xFF800000> : !row
  %no_weight = arith.constant dense<0.0> : !row
  %one = arith.constant dense<1.0> : !row
  %zero = arith.constant dense<0.0> : !block
  %heads = memref.dim %q, %c0 : !heads
  %length = memref.dim %q, %c1 : !heads
  %out = tile.result(%heads, %length) : !heads
  scf.forall (%h, %i) = (0, 0) to (%heads, %length) step (1, 128) {
    %query = tile.load %q[%h, %i, %c0] : !heads -> !queries
    %before:3 = scf.for %j = %c0 to %i step %c128
        iter_args(%peak = %lowest, %weight = %no_weight, %sum = %zero) -> (!row, !row, !block) {
      %next:3 = func.call @absorb(%query, %k, %v, %h, %j, %none, %peak, %weight, %sum)
        : (!queries, !heads, !heads, index, index, tensor<128x128xi1>, !row, !row, !block) -> (!row, !row, !block)
      scf.yield %next#0, %next#1, %next#2 : !row, !row, !block
    }
    // Only the block on the diagonal needs the mask.
    %rows = tile.iota axis 0 : !places
    %columns = tile.iota axis 1 : !places
    %later = arith.cmpi sgt, %columns, %rows : !places
    %all:3 = func.call @absorb(%query, %k, %v, %h, %i, %later, %before#0, %before#1, %before#2)
      : (!queries, !heads, !heads, index, index, tensor<128x128xi1>, !row, !row, !block) -> (!row, !row, !block)
    %share = arith.divf %one, %all#1 : !row
    %shares = tile.broadcast %share dims [0] : !row -> !block
    %mean = arith.mulf %all#2, %shares : !block
    %rounded = arith.truncf %mean : !block to !queries
    tile.store %rounded, %out[%h, %i, %c0] : !queries, !heads
  }
  return %out : !heads
}
