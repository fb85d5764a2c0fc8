// An mxfp8 product in three accumulators of 128 columns, each with scales of its own.
!a = memref<?x?xf8E4M3FN>
!a_scales = memref<?x?xf8E8M0FNU>
!b = memref<?x384xf8E4M3FN>
!b_scales = memref<?x384xf8E8M0FNU>
!out = memref<?x384xf32>
!x = tensor<128x128xf8E4M3FN>
!rows = tensor<128x4xf8E8M0FNU>
!columns = tensor<4x128xf8E8M0FNU>
!sum = tensor<128x128xf32>

func.func @main(%a: !a, %a_scales: !a_scales, %b: !b, %b_scales: !b_scales) -> !out {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : !a
  %k = memref.dim %b, %c0 : !b
  %out = memref.alloc(%m) : !out
  scf.forall (%i) = (0) to (%m) step (128) {
    %total:3 = scf.for %p = %c0 to %k step %c128
        iter_args(%left = %zero, %middle = %zero, %right = %zero) -> (!sum, !sum, !sum) {
      %q = arith.divui %p, %c32 : index
      %x = tile.load %a[%i, %p] : !a -> !x
      %u = tile.load %b[%p, %c0] : !b -> !x
      %v = tile.load %b[%p, %c128] : !b -> !x
      %w = tile.load %b[%p, %c256] : !b -> !x
      %xs = tile.load %a_scales[%i, %q] : !a_scales -> !rows
      %us = tile.load %b_scales[%q, %c0] : !b_scales -> !columns
      %vs = tile.load %b_scales[%q, %c128] : !b_scales -> !columns
      %ws = tile.load %b_scales[%q, %c256] : !b_scales -> !columns
      %next_left = tile.mma %x, %u, %left scales %xs, %us : !x, !x, !rows, !columns -> !sum
      %next_middle = tile.mma %x, %v, %middle scales %xs, %vs : !x, !x, !rows, !columns -> !sum
      %next_right = tile.mma %x, %w, %right scales %xs, %ws : !x, !x, !rows, !columns -> !sum
      scf.yield %next_left, %next_middle, %next_right : !sum, !sum, !sum
    }
    tile.store %total#0, %out[%i, %c0] : !sum, !out
    tile.store %total#1, %out[%i, %c128] : !sum, !out
    tile.store %total#2, %out[%i, %c256] : !sum, !out
  }
  return %out : !out
}
