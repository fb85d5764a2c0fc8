// RUN: tirx-opt %s --split-input-file --tirx-pipeline | FileCheck %s

!floats = memref<64x64xf32, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!halves = memref<64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!wide = tensor<64x64xf32>
!narrow = tensor<64x64xf16>

// CHECK-LABEL: func.func @one_after_the_other
// CHECK:         %[[STORAGE:.*]] = tile.alloc "large"
// CHECK-NOT:     tile.alloc
// CHECK:         %[[SMALL:.*]] = tile.reuse %[[STORAGE]]
// CHECK:         tile.write %{{.*}}, %[[SMALL]]
// CHECK:         tile.write %{{.*}}, %[[STORAGE]]
func.func @one_after_the_other(%out: memref<64x64xf32>, %i: index) {
  tile.launch "k" stage placed warps 4 {
    %ones = arith.constant dense<1.0> : !narrow
    %small = tile.alloc "small" : !halves
    tile.write %ones, %small : !narrow, !halves
    %x = tile.read %small : !halves -> !narrow
    %y = arith.extf %x : !narrow to !wide
    %large = tile.alloc "large" : !floats
    tile.write %y, %large : !wide, !floats
    %z = tile.read %large : !floats -> !wide
    tile.store %z, %out[%i, %i] : !wide, memref<64x64xf32>
  }
  return
}

// -----

!floats = memref<64x64xf32, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!wide = tensor<64x64xf32>

// The next iteration reads the outer buffer again, after the inner one has been written.
// CHECK-LABEL: func.func @live_around_a_loop
// CHECK-NOT:     tile.reuse
// CHECK:         return
func.func @live_around_a_loop(%out: memref<64x64xf32>, %i: index) {
  tile.launch "k" stage placed warps 4 {
    %ones = arith.constant dense<1.0> : !wide
    %outer = tile.alloc "outer" : !floats
    tile.write %ones, %outer : !wide, !floats
    scf.for %j = %i to %i step %i {
      %x = tile.read %outer : !floats -> !wide
      %inner = tile.alloc "inner" : !floats
      tile.write %x, %inner : !wide, !floats
      %y = tile.read %inner : !floats -> !wide
      tile.store %y, %out[%j, %j] : !wide, memref<64x64xf32>
    }
  }
  return
}
