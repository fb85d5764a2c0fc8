// a @ b in three accumulators of 128 columns, which fit tensor memory once but not twice.
!b = memref<?x384xbf16>
!out = memref<?x384xf32>
!rows = tensor<128x64xbf16>
!columns = tensor<64x128xbf16>
!sum = tensor<128x128xf32>

func.func @three_accumulators(%a: memref<?x?xbf16>, %b: !b) -> !out {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : memref<?x?xbf16>
  %k = memref.dim %b, %c0 : !b
  %out = memref.alloc(%m) : !out
  scf.forall (%i) = (0) to (%m) step (128) {
    %total:3 = scf.for %p = %c0 to %k step %c64
        iter_args(%left = %zero, %middle = %zero, %right = %zero) -> (!sum, !sum, !sum) {
      %x = tile.load %a[%i, %p] : memref<?x?xbf16> -> !rows
      %u = tile.load %b[%p, %c0] : !b -> !columns
      %v = tile.load %b[%p, %c128] : !b -> !columns
      %w = tile.load %b[%p, %c256] : !b -> !columns
      %next_left = tile.mma %x, %u, %left : !rows, !columns -> !sum
      %next_middle = tile.mma %x, %v, %middle : !rows, !columns -> !sum
      %next_right = tile.mma %x, %w, %right : !rows, !columns -> !sum
      scf.yield %next_left, %next_middle, %next_right : !sum, !sum, !sum
    }
    tile.store %total#0, %out[%i, %c0] : !sum, !out
    tile.store %total#1, %out[%i, %c128] : !sum, !out
    tile.store %total#2, %out[%i, %c256] : !sum, !out
  }
  return %out : !out
}
