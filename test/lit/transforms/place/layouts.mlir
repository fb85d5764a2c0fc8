// Register layouts, and what must cross threads.
// RUN: tirx-opt %s --tirx-place=arch=sm_90a --mlir-print-local-scope | FileCheck %s
// RUN: tirx-opt %s --tirx-place=arch=sm_100a --mlir-print-local-scope | FileCheck %s

#rows = #layout.tile<(4, 32, 8) : (1@warp, 1@lane, 1@reg)>
#renamed = #layout.tile<(4, 32, 2, 4) : (1@warp, 1@lane, 1@reg, 2@reg)>
#columns = #layout.tile<(8, 4, 32) : (1@reg, 1@warp, 1@lane)>
!matrix = memref<?x?xf32>

// Each thread gets the 16 bytes that one access can move, and nothing is converted.
// CHECK-LABEL: @elementwise
// CHECK: tile.launch "k" stage placed warps 4
// CHECK: tile.load {{.*}} -> [[TYPE:tensor<512xf32, #layout.tile<\(4, 32, 4\) : \(1@warp, 1@lane, 1@reg\)>>]]
// CHECK-NEXT: math.exp %{{.*}} : [[TYPE]]
// CHECK-NEXT: tile.store {{.*}} : [[TYPE]]
func.func @elementwise(%a: memref<?xf32>, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i] align 16 : memref<?xf32> -> tensor<512xf32>
    %y = math.exp %x : tensor<512xf32>
    tile.store %y, %a[%i] align 16 : tensor<512xf32>, memref<?xf32>
  }
  return
}

// CHECK-LABEL: @stated_layout_spreads
// CHECK: tile.launch "k" stage placed warps 4
// CHECK: tile.load {{.*}} -> [[TYPE:tensor<128x8xf32, #layout.tile<\(4, 32, 8\) : \(1@warp, 1@lane, 1@reg\)>>]]
// CHECK-NOT: tile.alloc
// CHECK: tile.convert_layout %{{.*}} : [[TYPE]] -> tensor<128x8xf32, #layout.tile<(4, 32, 2, 4)
// CHECK-NOT: tile.alloc
// CHECK: tile.store
func.func @stated_layout_spreads(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i, %i] : !matrix -> tensor<128x8xf32, #rows>
    %y = tile.convert_layout %x : tensor<128x8xf32, #rows> -> tensor<128x8xf32, #renamed>
    tile.store %y, %a[%i, %i] : tensor<128x8xf32, #renamed>, !matrix
  }
  return
}

// CHECK-LABEL: @conversion_across_threads
// CHECK: %[[EXCHANGE:.*]] = tile.alloc "exchange"
// CHECK-NEXT: tile.write %{{.*}}, %[[EXCHANGE]]
// CHECK-NEXT: tile.read %[[EXCHANGE]] {{.*}} -> tensor<128x8xf32, #layout.tile<(8, 4, 32)
// CHECK-NOT: tile.convert_layout
func.func @conversion_across_threads(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i, %i] : !matrix -> tensor<128x8xf32, #rows>
    %y = tile.convert_layout %x : tensor<128x8xf32, #rows> -> tensor<128x8xf32, #columns>
    tile.store %y, %a[%i, %i] : tensor<128x8xf32, #columns>, !matrix
  }
  return
}

// CHECK-LABEL: @reductions
// CHECK: tile.reduce max %{{.*}} axis 1
// CHECK-NOT: scratch
// CHECK: %[[PARTIALS:.*]] = tile.alloc "partials" : memref<4x8xf32,
// CHECK-NEXT: tile.reduce max %{{.*}} axis 0 {{.*}} scratch %[[PARTIALS]]
func.func @reductions(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i, %i] : !matrix -> tensor<128x8xf32, #rows>
    %in_threads = tile.reduce max %x axis 1 : tensor<128x8xf32, #rows> -> tensor<128xf32>
    tile.store %in_threads, %a[%i, %i] : tensor<128xf32>, !matrix
    %across_warps = tile.reduce max %x axis 0 : tensor<128x8xf32, #rows> -> tensor<8xf32>
    tile.store %across_warps, %a[%i, %i] : tensor<8xf32>, !matrix
  }
  return
}

// CHECK-LABEL: @narrow_sum_rounds_once
// CHECK: arith.extf
// CHECK: tile.reduce add {{.*}} -> tensor<f32,
// CHECK: arith.truncf
func.func @narrow_sum_rounds_once(%a: memref<?xf16>, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i] : memref<?xf16> -> tensor<256xf16>
    %sum = tile.reduce add %x axis 0 : tensor<256xf16> -> tensor<f16>
    tile.store %sum, %a[%i] : tensor<f16>, memref<?xf16>
  }
  return
}

// CHECK-LABEL: @slices
// CHECK: tile.slice %{{.*}} [0, 4]
// CHECK: %[[EXCHANGE:.*]] = tile.alloc "exchange"
// CHECK: %[[PART:.*]] = tile.view %[[EXCHANGE]]
// CHECK: tile.read %[[PART]]
func.func @slices(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i, %i] : !matrix -> tensor<128x8xf32, #rows>
    %of_registers = tile.slice %x [0, 4] : tensor<128x8xf32, #rows> -> tensor<128x4xf32>
    tile.store %of_registers, %a[%i, %i] : tensor<128x4xf32>, !matrix
    %of_lanes = tile.slice %x [3, 0] : tensor<128x8xf32, #rows> -> tensor<50x8xf32>
    tile.store %of_lanes, %a[%i, %i] : tensor<50x8xf32>, !matrix
  }
  return
}

// CHECK-LABEL: @one_element_for_every_thread
// CHECK: %[[EXCHANGE:.*]] = tile.alloc "exchange"
// CHECK: %[[PLACE:.*]] = tile.view %[[EXCHANGE]][%arg1, %arg1]
// CHECK: %[[ONE:.*]] = tile.read %[[PLACE]]
// CHECK: tensor.extract %[[ONE]][]
func.func @one_element_for_every_thread(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = tile.load %a[%i, %i] : !matrix -> tensor<128x8xf32, #rows>
    %element = tensor.extract %x[%i, %i] : tensor<128x8xf32, #rows>
    memref.store %element, %a[%i, %i] : !matrix
  }
  return
}

// A host constant moves in, and takes the layout that the loop carries.
// CHECK-LABEL: @control_flow
// CHECK: tile.launch "k" stage placed warps 8
// CHECK: arith.constant dense<1.000000e+00> : [[TYPE:tensor<64x64xf32, #layout.tile<.*>>]]
// CHECK: scf.for {{.*}} -> ([[TYPE]])
// CHECK: scf.if {{.*}} -> ([[TYPE]])
// CHECK-NOT: {{tile.convert_layout|tile.alloc}}
func.func @control_flow(%a: !matrix, %i: index, %flag: i1) {
  %ones = arith.constant dense<1.0> : tensor<64x64xf32>
  tile.launch "k" {
    %last = scf.for %p = %i to %i step %i iter_args(%held = %ones) -> tensor<64x64xf32> {
      %next = scf.if %flag -> tensor<64x64xf32> {
        %x = tile.load %a[%p, %i] : !matrix -> tensor<64x64xf32>
        scf.yield %x : tensor<64x64xf32>
      } else {
        scf.yield %held : tensor<64x64xf32>
      }
      scf.yield %next : tensor<64x64xf32>
    }
    tile.store %last, %a[%i, %i] : tensor<64x64xf32>, !matrix
  }
  return
}
