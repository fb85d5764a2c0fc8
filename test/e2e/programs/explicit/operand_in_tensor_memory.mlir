// (a @ b) @ c, where the first product is rounded into the upper half of its own columns, and the
// second reads it there. The other result is the rounded product, read back a part at a time.
!a = memref<256x64xbf16, #tile.space<shared>>
!b = memref<64x64xbf16, #tile.space<shared>>
!sums = memref<256x64xf32, #tile.space<tensor>>
!half = memref<128x64xf32, #tile.space<tensor>>
!storage = memref<2x128x64xf32, #tile.space<tensor>>
!rounded = memref<256x64xbf16, #tile.space<tensor>>
!part = memref<256x16xbf16, #tile.space<tensor>>

func.func @twice(%a: memref<256x64xbf16>, %b: memref<64x64xbf16>, %c: memref<64x64xbf16>)
    -> (memref<256x64xf32>, memref<256x64xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %false = arith.constant false
  %y = tile.result() : memref<256x64xf32>
  %z = tile.result() : memref<256x64xbf16>
  tile.launch "twice" warps 4 {
    %left = tile.alloc "a" : !a
    %middle = tile.alloc "b" : !b
    %right = tile.alloc "c" : !b
    %storage = tile.alloc "first" : !storage
    %second = tile.alloc "second" : !sums
    %first = tile.reuse %storage : !storage -> !sums
    %upper = tile.view %storage[%c1, %c0, %c0] : !storage -> !half
    %rounded = tile.reuse %upper : !half -> !rounded
    tile.copy_in %a[%c0, %c0] to %left : memref<256x64xbf16> -> !a
    tile.copy_in %b[%c0, %c0] to %middle : memref<64x64xbf16> -> !b
    tile.copy_in %c[%c0, %c0] to %right : memref<64x64xbf16> -> !b
    tile.mma_into %left, %middle, %first accumulate %false : !a, !b, !sums
    %wide = tile.read %first : !sums -> tensor<256x64xf32>
    %narrow = arith.truncf %wide : tensor<256x64xf32> to tensor<256x64xbf16>
    tile.write %narrow, %rounded : tensor<256x64xbf16>, !rounded
    scf.for %j = %c0 to %c64 step %c16 {
      %part = tile.view %rounded[%c0, %j] : !rounded -> !part
      %again = tile.read %part : !part -> tensor<256x16xbf16>
      tile.store %again, %z[%c0, %j] : tensor<256x16xbf16>, memref<256x64xbf16>
    }
    tile.mma_into %rounded, %right, %second accumulate %false : !rounded, !b, !sums
    %result = tile.read %second : !sums -> tensor<256x64xf32>
    tile.store %result, %y[%c0, %c0] : tensor<256x64xf32>, memref<256x64xf32>
  }
  return %y, %z : memref<256x64xf32>, memref<256x64xbf16>
}
