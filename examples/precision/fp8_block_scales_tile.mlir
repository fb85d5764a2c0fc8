// fp8_block_scales.mlir as a tile program: each step's product starts from zero and is scaled.
func.func @main(%a: memref<?x?xf8E4M3FN>, %a_scales: memref<?x?xf32>, %b: memref<?x?xf8E4M3FN>,
                %b_scales: memref<?x?xf32>) -> memref<?x?xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %m = memref.dim %a, %c0 : memref<?x?xf8E4M3FN>
  %k = memref.dim %a, %c1 : memref<?x?xf8E4M3FN>
  %n = memref.dim %b, %c0 : memref<?x?xf8E4M3FN>
  %c = memref.alloc(%m, %n) : memref<?x?xbf16>
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 64) {
    %zero = arith.constant dense<0.0> : tensor<128x64xf32>
    %j_block = arith.divui %j, %c128 : index
    %sums = scf.for %p = %c0 to %k step %c128 iter_args(%sum = %zero) -> tensor<128x64xf32> {
      %block = arith.divui %p, %c128 : index
      %rows = tile.load %a_scales[%i, %block] dims [0] : memref<?x?xf32> -> tensor<128xf32>
      %one = memref.load %b_scales[%j_block, %block] : memref<?x?xf32>
      %x = tile.load %a[%i, %p] : memref<?x?xf8E4M3FN> -> tensor<128x128xf8E4M3FN>
      %y = tile.load %b[%j, %p] : memref<?x?xf8E4M3FN> -> tensor<64x128xf8E4M3FN>
      %turned = tile.transpose %y : tensor<64x128xf8E4M3FN> -> tensor<128x64xf8E4M3FN>
      %product = tile.mma %x, %turned, %zero
          : tensor<128x128xf8E4M3FN>, tensor<128x64xf8E4M3FN> -> tensor<128x64xf32>
      %ones = tile.broadcast %one : f32 -> tensor<128xf32>
      %both = arith.mulf %rows, %ones : tensor<128xf32>
      %scales = tile.broadcast %both dims [0] : tensor<128xf32> -> tensor<128x64xf32>
      %scaled = arith.mulf %product, %scales : tensor<128x64xf32>
      %next = arith.addf %sum, %scaled : tensor<128x64xf32>
      scf.yield %next : tensor<128x64xf32>
    }
    %out = arith.truncf %sums : tensor<128x64xf32> to tensor<128x64xbf16>
    tile.store %out, %c[%i, %j] : tensor<128x64xbf16>, memref<?x?xbf16>
  }
  return %c : memref<?x?xbf16>
}
