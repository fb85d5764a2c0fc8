// Attention in which query i sees the keys from first[i] on. One that sees none gives zeros.
!rows = memref<?x64xbf16>
!row = tensor<128xf32>
!wide = tensor<128x64xf32>
!numbers = tensor<128x64xi32>
!flags = tensor<128x64xi1>
!block = tensor<64x64xbf16>

func.func @masked_rows(%q: !rows, %k: !rows, %v: !rows, %first: memref<?xi32>) -> memref<?x64xf32> {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %masked = arith.constant dense<0xFF800000> : !wide
  %lowest = arith.constant dense<0xFF800000> : !row
  %nothing = arith.constant dense<0.0> : !row
  %zero = arith.constant dense<0.0> : !wide
  %queries = memref.dim %q, %c0 : !rows
  %keys = memref.dim %k, %c0 : !rows
  %key_count = arith.index_cast %keys : index to i32
  %ends = tile.broadcast %key_count : i32 -> !numbers
  %out = memref.alloc(%queries) : memref<?x64xf32>
  scf.forall (%i) = (0) to (%queries) step (128) {
    %query = tile.load %q[%i, %c0] : !rows -> tensor<128x64xbf16>
    %start = tile.load %first[%i] : memref<?xi32> -> tensor<128xi32>
    %starts = tile.broadcast %start dims [0] : tensor<128xi32> -> !numbers
    %last:3 = scf.for %j = %c0 to %keys step %c64
        iter_args(%peak = %lowest, %weight = %nothing, %sum = %zero) -> (!row, !row, !wide) {
      %key = tile.load %k[%j, %c0] : !rows -> !block
      %key_t = tile.transpose %key : !block -> !block
      %dots = tile.mma %query, %key_t, %zero : tensor<128x64xbf16>, !block -> !wide
      %origin = arith.index_cast %j : index to i32
      %origins = tile.broadcast %origin : i32 -> !numbers
      %columns = tile.iota axis 1 : !numbers
      %positions = arith.addi %origins, %columns : !numbers
      %begun = arith.cmpi sge, %positions, %starts : !numbers
      %not_ended = arith.cmpi slt, %positions, %ends : !numbers
      %seen = arith.andi %begun, %not_ended : !flags
      %s = arith.select %seen, %dots, %masked : !flags, !wide

      %block_peak = tile.reduce max %s axis 1 : !wide -> !row
      %next_peak = arith.maximumf %peak, %block_peak : !row
      %is_blind = arith.cmpf oeq, %next_peak, %lowest : !row
      %shift = arith.select %is_blind, %nothing, %next_peak : tensor<128xi1>, !row
      %shifts = tile.broadcast %shift dims [0] : !row -> !wide
      %shifted = arith.subf %s, %shifts : !wide
      %p = math.exp %shifted : !wide
      %drop = arith.subf %peak, %shift : !row
      %factor = math.exp %drop : !row
      %block_weight = tile.reduce add %p axis 1 : !wide -> !row
      %next_weight = math.fma %weight, %factor, %block_weight : !row
      %factors = tile.broadcast %factor dims [0] : !row -> !wide
      %rescaled = arith.mulf %sum, %factors : !wide

      %narrow = arith.truncf %p : !wide to tensor<128x64xbf16>
      %value = tile.load %v[%j, %c0] : !rows -> !block
      %next_sum = tile.mma %narrow, %value, %rescaled : tensor<128x64xbf16>, !block -> !wide
      scf.yield %next_peak, %next_weight, %next_sum : !row, !row, !wide
    }
    %weights = tile.broadcast %last#1 dims [0] : !row -> !wide
    %mean = arith.divf %last#2, %weights : !wide
    %saw_none = arith.cmpf oeq, %weights, %zero : !wide
    %result = arith.select %saw_none, %zero, %mean : !flags, !wide
    tile.store %result, %out[%i, %c0] : !wide, memref<?x64xf32>
  }
  return %out : memref<?x64xf32>
}
