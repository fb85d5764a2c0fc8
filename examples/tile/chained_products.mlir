// Two chained products with an activation between them: relu(x @ first) @ second. The hidden
// values are made 64 columns at a time, and never reach global memory.
!rows = memref<?x128xbf16, strided<[?, ?], offset: ?>>
!columns = memref<128x?xbf16, strided<[?, ?], offset: ?>>
!hidden = tensor<128x64xf32>
!sum = tensor<128x128xf32>

func.func @chained_products(%x: !rows, %first: !columns, %second: !rows) -> !rows {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %hidden_zero = arith.constant dense<0.0> : !hidden
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %x, %c0 : !rows
  %width = memref.dim %first, %c1 : !columns
  %out = tile.result(%m) : !rows
  scf.forall (%i) = (0) to (%m) step (128) {
    %input = tile.load %x[%i, %c0] : !rows -> tensor<128x128xbf16>
    %total = scf.for %p = %c0 to %width step %c64 iter_args(%sum = %zero) -> !sum {
      %u = tile.load %first[%c0, %p] : !columns -> tensor<128x64xbf16>
      %h = tile.mma %input, %u, %hidden_zero : tensor<128x128xbf16>, tensor<128x64xbf16> -> !hidden
      %active = arith.maximumf %h, %hidden_zero : !hidden
      %narrow = arith.truncf %active : !hidden to tensor<128x64xbf16>
      %v = tile.load %second[%p, %c0] : !rows -> tensor<64x128xbf16>
      %next = tile.mma %narrow, %v, %sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next : !sum
    }
    %rounded = arith.truncf %total : !sum to tensor<128x128xbf16>
    tile.store %rounded, %out[%i, %c0] : tensor<128x128xbf16>, !rows
  }
  return %out : !rows
}
