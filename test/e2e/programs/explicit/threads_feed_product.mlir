// Threads reverse the rows of a loaded tile element by element, in a loop that the compiler
// pipelines and specializes around them. Inline PTX then clamps and scales the product.
!buffer = memref<128x64xbf16, #tile.space<shared>>
!sum = tensor<128x64xf32>

func.func @reversed(%a: memref<128x?xbf16>, %b: memref<?x64xbf16>, %scale: f32) -> memref<128x64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c127 = arith.constant 127 : index
  %k = memref.dim %a, %c1 : memref<128x?xbf16>
  %c = tile.result() : memref<128x64xf32>
  tile.launch "reversed" warps 4 {
    %zero = arith.constant dense<0.0> : !sum
    %sum = scf.for %p = %c0 to %k step %c64 iter_args(%partial = %zero) -> !sum {
      %loaded = tile.alloc "loaded" : !buffer
      %reversed = tile.alloc "reversed" : !buffer
      tile.copy_in %a[%c0, %p] to %loaded : memref<128x?xbf16> -> !buffer
      tile.per_thread {
        %row = tile.thread_id
        %mirror = arith.subi %c127, %row : index
        scf.for %column = %c0 to %c64 step %c1 {
          %element = memref.load %loaded[%row, %column] : !buffer
          memref.store %element, %reversed[%mirror, %column] : !buffer
        }
      }
      %y = tile.load %b[%p, %c0] : memref<?x64xbf16> -> tensor<64x64xbf16>
      %next = tile.mma %reversed, %y, %partial : !buffer, tensor<64x64xbf16> -> !sum
      scf.yield %next : !sum
    }
    // The first result is written before the operands are read for the last time.
    %clamped, %is_negative = tile.inline_ptx pure
        "max.f32 $0, $2, 0f00000000; setp.lt.f32 $1, $2, 0f00000000; mul.f32 $0, $0, $3;"
        (%sum, %scale) : !sum, f32 -> !sum, tensor<128x64xi1>
    %minus_one = arith.constant dense<-1.0> : !sum
    %out = arith.select %is_negative, %minus_one, %clamped : tensor<128x64xi1>, !sum
    tile.store %out, %c[%c0, %c0] : !sum, memref<128x64xf32>
  }
  return %c : memref<128x64xf32>
}
