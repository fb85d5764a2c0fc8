// a @ b + c @ d^T, both products into one accumulator in each step.
!matrix = memref<?x?xf16>
!rows = tensor<128x64xf16>
!columns = tensor<64x128xf16>
!sum = tensor<128x128xf32>

func.func @shared_accumulator(%a: !matrix, %b: !matrix, %c: !matrix, %d: !matrix) -> memref<?x128xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %out = memref.alloc(%m) : memref<?x128xf32>
  scf.forall (%i) = (0) to (%m) step (128) {
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] : !matrix -> !rows
      %y = tile.load %b[%p, %c0] : !matrix -> !columns
      %half = tile.mma %x, %y, %sum : !rows, !columns -> !sum
      %u = tile.load %c[%i, %p] : !matrix -> !rows
      %v = tile.load %d[%c0, %p] : !matrix -> !rows
      %v_t = tile.transpose %v : !rows -> !columns
      %next = tile.mma %u, %v_t, %half : !rows, !columns -> !sum
      scf.yield %next : !sum
    }
    tile.store %total, %out[%i, %c0] : !sum, memref<?x128xf32>
  }
  return %out : memref<?x128xf32>
}
