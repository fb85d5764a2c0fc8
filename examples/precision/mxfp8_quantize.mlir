// Makes the operands of mxfp8.mlir: each 32 elements of a row share a power of two.
func.func @main(%x: memref<?x?xbf16>) -> (memref<?x?xf8E4M3FN>, memref<?x?xf8E8M0FNU>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %m = memref.dim %x, %c0 : memref<?x?xbf16>
  %k = memref.dim %x, %c1 : memref<?x?xbf16>
  %blocks = arith.ceildivui %k, %c32 : index
  %elements = memref.alloc(%m, %k) : memref<?x?xf8E4M3FN>
  %scales = memref.alloc(%m, %blocks) : memref<?x?xf8E8M0FNU>
  scf.forall (%i, %p) = (0, 0) to (%m, %k) step (32, 128) {
    %narrow = tile.load %x[%i, %p] : memref<?x?xbf16> -> tensor<32x128xbf16>
    %wide = arith.extf %narrow : tensor<32x128xbf16> to tensor<32x128xf32>
    %values = tile.reshape %wide : tensor<32x128xf32> -> tensor<32x4x32xf32>
    %sizes = math.absf %values : tensor<32x4x32xf32>
    %peak = tile.reduce max %sizes axis 2 : tensor<32x4x32xf32> -> tensor<32x4xf32>

    // Truncation keeps the exponent, which puts the peak from 128 to below 256.
    %headroom = arith.constant dense<128.0> : tensor<32x4xf32>
    %ratio = arith.divf %peak, %headroom : tensor<32x4xf32>
    %scale = arith.truncf %ratio : tensor<32x4xf32> to tensor<32x4xf8E8M0FNU>
    %power = arith.extf %scale : tensor<32x4xf8E8M0FNU> to tensor<32x4xf32>
    %powers = tile.broadcast %power dims [0, 1] : tensor<32x4xf32> -> tensor<32x4x32xf32>
    %scaled = arith.divf %values, %powers : tensor<32x4x32xf32>
    %rows = tile.reshape %scaled : tensor<32x4x32xf32> -> tensor<32x128xf32>
    %rounded = arith.truncf %rows : tensor<32x128xf32> to tensor<32x128xf8E4M3FN>

    %block = arith.divui %p, %c32 : index
    tile.store %rounded, %elements[%i, %p] : tensor<32x128xf8E4M3FN>, memref<?x?xf8E4M3FN>
    tile.store %scale, %scales[%i, %block] : tensor<32x4xf8E8M0FNU>, memref<?x?xf8E8M0FNU>
  }
  return %elements, %scales : memref<?x?xf8E4M3FN>, memref<?x?xf8E8M0FNU>
}
