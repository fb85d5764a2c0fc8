module attributes {tile.target = "sm_100a", tile.version = 1 : i64} {
  func.func @matmul(%arg0: memref<?x64xf16, strided<[?, ?], offset: ?>>, %arg1: memref<64x16xf16, strided<[?, ?], offset: ?>>) -> memref<?x16xf32, strided<[?, ?], offset: ?>> {
    %c64 = arith.constant 64 : index
    %c0 = arith.constant 0 : index
    %dim = memref.dim %arg0, %c0 : memref<?x64xf16, strided<[?, ?], offset: ?>>
    %result = tile.result(%dim) : memref<?x16xf32, strided<[?, ?], offset: ?>>
    tile.launch "matmul_0" {
      %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32>
      %c32 = arith.constant 32 : index
      scf.forall (%arg2) = (0) to (%dim) step (128) {
        %0 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst) -> (tensor<128x16xf32>) {
          %1 = tile.load %arg0[%arg2, %arg3] : memref<?x64xf16, strided<[?, ?], offset: ?>> -> tensor<128x32xf16>
          %2 = tile.load %arg1[%arg3, %c0] : memref<64x16xf16, strided<[?, ?], offset: ?>> -> tensor<32x16xf16>
          %3 = tile.mma %1, %2, %arg4 : tensor<128x32xf16>, tensor<32x16xf16> -> tensor<128x16xf32>
          scf.yield %3 : tensor<128x16xf32>
        }
        tile.store %0, %result[%arg2, %c0] : tensor<128x16xf32>, memref<?x16xf32, strided<[?, ?], offset: ?>>
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

