// What happens when tensor memory is too small for an operand, or for two tiles.
// RUN: tirx-opt %s --tirx-place --tirx-pipeline --remarks 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t

!in = memref<1024x256xbf16>
!x = tensor<128x64xbf16>
!wide = tensor<64x256xbf16>
!sums = tensor<128x256xf32>
!narrow = tensor<128x256xbf16>
!tall = tensor<256x64xbf16>
!few = tensor<128x64xf32>

// The results fill it. The first operand can overwrite one of them, and the second finds both taken.
// CHECK-LABEL: @full
// CHECK: async_barrier.channel "accumulator" depth 1 [%[[FIRST:[a-z_0-9]*]]]
// CHECK: async_barrier.channel "operand" depth 1 [%[[FIRST]]]
// CHECK: async_barrier.channel "operand" depth 1 {{.*}} #tile.space<shared>>
// REMARK: remark: this operand goes through shared memory, because tensor memory is full
func.func @full(%in: !in, %out: memref<128x256xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "full" {
    %zero = arith.constant dense<0.0> : !sums
    %x = tile.load %in[%c0, %c0] align 16 : !in -> !x
    %y = tile.load %in[%c0, %c0] align 16 : !in -> !wide
    %first = tile.mma %x, %y, %zero : !x, !wide -> !sums
    %half = arith.truncf %first : !sums to !narrow
    %negative = arith.negf %half : !narrow
    %z = tile.load %in[%c0, %c0] align 16 : !in -> tensor<256x208xbf16>
    %none = arith.constant dense<0.0> : tensor<128x208xf32>
    %second = tile.mma %half, %z, %none : !narrow, tensor<256x208xbf16> -> tensor<128x208xf32>
    %third = tile.mma %negative, %z, %second : !narrow, tensor<256x208xbf16> -> tensor<128x208xf32>
    tile.store %third, %out[%c0, %c0] align 16 : tensor<128x208xf32>, memref<128x256xf32>
  }
  return
}

// CHECK-LABEL: @no_room_for_two
// CHECK-NOT: {{tile.interleaved|async_barrier.common}}
// REMARK: remark: only one tile is in flight: tensor memory cannot hold two
func.func @no_room_for_two(%in: !in, %out: memref<1024x256xf32>) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %c1024 = arith.constant 1024 : index
  tile.launch "no_room_for_two" {
    scf.for %i = %c0 to %c1024 step %c128 {
      %zero = arith.constant dense<0.0> : !sums
      %none = arith.constant dense<0.0> : !few
      %x = tile.load %in[%i, %c0] align 16 : !in -> !x
      %y = tile.load %in[%c0, %c0] align 16 : !in -> !wide
      %first = tile.mma %x, %y, %zero : !x, !wide -> !sums
      %half = arith.truncf %first : !sums to !narrow
      %z = tile.load %in[%c0, %c0] align 16 : !in -> !tall
      %second = tile.mma %half, %z, %none : !narrow, !tall -> !few
      tile.store %second, %out[%i, %c0] align 16 : !few, memref<1024x256xf32>
    } {tile.independent, tile.interleaved}
  }
  return
}

// Both compute roles would do the store that stands outside the loop.
// CHECK-LABEL: @work_outside
// CHECK-NOT: tile.interleaved
// REMARK: remark: only one tile is in flight: its iterations are not all that the kernel does
func.func @work_outside(%in: !in, %out: memref<1024x256xf32>, %flag: memref<i32>) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %c1024 = arith.constant 1024 : index
  %one = arith.constant 1 : i32
  tile.launch "work_outside" {
    scf.for %i = %c0 to %c1024 step %c128 {
      %zero = arith.constant dense<0.0> : !sums
      %x = tile.load %in[%i, %c0] align 16 : !in -> !x
      %y = tile.load %in[%c0, %c0] align 16 : !in -> !wide
      %product = tile.mma %x, %y, %zero : !x, !wide -> !sums
      tile.store %product, %out[%i, %c0] align 16 : !sums, memref<1024x256xf32>
    } {tile.independent, tile.interleaved}
    memref.store %one, %flag[] : memref<i32>
  }
  return
}
