// A product whose A rows are gathered by index: a[rows] @ b. A row number out of range gives zeros.
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!sum = tensor<128x128xf32>

func.func @gathered_rows(%a: !matrix, %rows: memref<?xi32>, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %rows, %c0 : memref<?xi32>
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  %out = tile.result(%m, %n) : !matrix
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %chosen = tile.load %rows[%i] : memref<?xi32> -> tensor<128xi32>
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.gather %a[%chosen, %p] : !matrix, tensor<128xi32>, index -> tensor<128x64xbf16>
      %y = tile.load %b[%p, %j] : !matrix -> tensor<64x128xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next : !sum
    }
    %rounded = arith.truncf %total : !sum to tensor<128x128xbf16>
    tile.store %rounded, %out[%i, %j] : tensor<128x128xbf16>, !matrix
  }
  return %out : !matrix
}
