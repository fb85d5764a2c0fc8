// a[rows] @ b + bias, with the bias loaded before the loop and used after it.
!rows = memref<?x128xbf16>
!sum = tensor<128x128xf32>

func.func @mixed_producers(%a: memref<?x?xbf16>, %rows: memref<?xi64>, %b: !rows, %bias: !rows) -> !rows {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %rows, %c0 : memref<?xi64>
  %k = memref.dim %b, %c0 : !rows
  %out = memref.alloc(%m) : !rows
  scf.forall (%i) = (0) to (%m) step (128) {
    %staged = tile.load %bias[%i, %c0] : !rows -> tensor<128x128xbf16>
    %chosen = tile.load %rows[%i] : memref<?xi64> -> tensor<128xi64>
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.gather %a[%chosen, %p] : memref<?x?xbf16>, tensor<128xi64>, index -> tensor<128x64xbf16>
      %y = tile.load %b[%p, %c0] : !rows -> tensor<64x128xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next : !sum
    }
    %wide = arith.extf %staged : tensor<128x128xbf16> to !sum
    %biased = arith.addf %total, %wide : !sum
    %rounded = arith.truncf %biased : !sum to tensor<128x128xbf16>
    tile.store %rounded, %out[%i, %c0] : tensor<128x128xbf16>, !rows
  }
  return %out : !rows
}
