// nvfp4: 4-bit floats, two in a byte, scaled by 8-bit floats.
// A is M x K and B is N x K, and each has a row-major array of scales, one for every 16 along K.
func.func @main(%a: memref<?x?xi8>, %a_scales: memref<?x?xf8E4M3FN>,
                %b: memref<?x?xi8>, %b_scales: memref<?x?xf8E4M3FN>) -> memref<?x?xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %step = arith.constant 64 : index
  %block_bytes = arith.constant 8 : index
  %m = memref.dim %a, %c0 : memref<?x?xi8>
  %row_bytes = memref.dim %a, %c1 : memref<?x?xi8>
  %n = memref.dim %b, %c0 : memref<?x?xi8>
  %c = memref.alloc(%m, %n) : memref<?x?xbf16>
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %sums = scf.for %p = %c0 to %row_bytes step %step iter_args(%sum = %zero) -> tensor<128x128xf32> {
      %q = arith.divui %p, %block_bytes : index
      %x = tile.load %a[%i, %p] : memref<?x?xi8> -> tensor<128x64xi8>
      %y = tile.load %b[%j, %p] : memref<?x?xi8> -> tensor<128x64xi8>
      %xs = tile.load %a_scales[%i, %q] : memref<?x?xf8E4M3FN> -> tensor<128x8xf8E4M3FN>
      %ys = tile.load %b_scales[%j, %q] : memref<?x?xf8E4M3FN> -> tensor<128x8xf8E4M3FN>
      %yt = tile.transpose %y : tensor<128x64xi8> -> tensor<64x128xi8>
      %yst = tile.transpose %ys : tensor<128x8xf8E4M3FN> -> tensor<8x128xf8E4M3FN>
      %next = tile.mma %x, %yt, %sum as e2m1 scales %xs, %yst
          : tensor<128x64xi8>, tensor<64x128xi8>,
            tensor<128x8xf8E4M3FN>, tensor<8x128xf8E4M3FN> -> tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    %out = arith.truncf %sums : tensor<128x128xf32> to tensor<128x128xbf16>
    tile.store %out, %c[%i, %j] : tensor<128x128xbf16>, memref<?x?xbf16>
  }
  return %c : memref<?x?xbf16>
}
