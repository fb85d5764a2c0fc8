// mxfp8: 8-bit floats, scaled by powers of two.
// A is M x K and B is N x K, and each has a row-major array of scales, one for every 32 along K.
func.func @main(%a: memref<?x?xf8E4M3FN>, %a_scales: memref<?x?xf8E8M0FNU>,
                %b: memref<?x?xf8E4M3FN>, %b_scales: memref<?x?xf8E8M0FNU>) -> memref<?x?xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %step = arith.constant 128 : index
  %block_bytes = arith.constant 32 : index
  %m = memref.dim %a, %c0 : memref<?x?xf8E4M3FN>
  %row_bytes = memref.dim %a, %c1 : memref<?x?xf8E4M3FN>
  %n = memref.dim %b, %c0 : memref<?x?xf8E4M3FN>
  %c = memref.alloc(%m, %n) : memref<?x?xbf16>
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %sums = scf.for %p = %c0 to %row_bytes step %step iter_args(%sum = %zero) -> tensor<128x128xf32> {
      %q = arith.divui %p, %block_bytes : index
      %x = tile.load %a[%i, %p] : memref<?x?xf8E4M3FN> -> tensor<128x128xf8E4M3FN>
      %y = tile.load %b[%j, %p] : memref<?x?xf8E4M3FN> -> tensor<128x128xf8E4M3FN>
      %xs = tile.load %a_scales[%i, %q] : memref<?x?xf8E8M0FNU> -> tensor<128x4xf8E8M0FNU>
      %ys = tile.load %b_scales[%j, %q] : memref<?x?xf8E8M0FNU> -> tensor<128x4xf8E8M0FNU>
      %yt = tile.transpose %y : tensor<128x128xf8E4M3FN> -> tensor<128x128xf8E4M3FN>
      %yst = tile.transpose %ys : tensor<128x4xf8E8M0FNU> -> tensor<4x128xf8E8M0FNU>
      %next = tile.mma %x, %yt, %sum scales %xs, %yst
          : tensor<128x128xf8E4M3FN>, tensor<128x128xf8E4M3FN>,
            tensor<128x4xf8E8M0FNU>, tensor<4x128xf8E8M0FNU> -> tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    %out = arith.truncf %sums : tensor<128x128xf32> to tensor<128x128xbf16>
    tile.store %out, %c[%i, %j] : tensor<128x128xbf16>, memref<?x?xbf16>
  }
  return %c : memref<?x?xbf16>
}
