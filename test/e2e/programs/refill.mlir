// Each step multiplies what is in the slot, and then puts the next block there.
!slot = memref<?x128x64xbf16>
!fresh = memref<?x128x?xbf16>
!block = tensor<128x64xbf16>
!sum = tensor<128x64xf32>

func.func @refill(%slot: !slot, %fresh: !fresh, %b: memref<?x64xbf16>) -> memref<?x128x64xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !sum
  %batch = memref.dim %slot, %c0 : !slot
  %k = memref.dim %fresh, %c2 : !fresh
  %out = memref.alloc(%batch) : memref<?x128x64xf32>
  scf.forall (%i) in (%batch) {
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %slot[%i, %c0, %c0] : !slot -> !block
      %y = tile.load %b[%p, %c0] : memref<?x64xbf16> -> tensor<64x64xbf16>
      %next = tile.mma %x, %y, %sum : !block, tensor<64x64xbf16> -> !sum
      %new = tile.load %fresh[%i, %c0, %p] : !fresh -> !block
      tile.store %new, %slot[%i, %c0, %c0] : !block, !slot
      scf.yield %next : !sum
    }
    tile.store %total, %out[%i, %c0, %c0] : !sum, memref<?x128x64xf32>
  }
  return %out : memref<?x128x64xf32>
}
