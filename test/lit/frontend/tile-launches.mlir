// RUN: tirx-opt %s --split-input-file --tirx-tile | FileCheck %s

// Index arithmetic stays on the host. Floats, loads and tiles go to each launch that uses them.
// CHECK-LABEL: func.func @two_grids
// CHECK-NOT:     tile.broadcast
// CHECK:         arith.minsi
// CHECK:         tile.launch "two_grids_0"
// CHECK-NEXT:      scf.forall
// CHECK-NEXT:        memref.load
// CHECK-NEXT:        arith.mulf
// CHECK-NEXT:        tile.broadcast
// CHECK:         tile.launch "two_grids_1"
// CHECK-NEXT:      scf.forall
// CHECK-NEXT:        memref.load
func.func @two_grids(%scale: memref<f32>, %x: memref<?xf32>, %y: memref<?xf32>, %n: index, %f: f32) {
  %s = memref.load %scale[] : memref<f32>
  %p = arith.mulf %s, %f : f32
  %v = tile.broadcast %p : f32 -> tensor<64xf32>
  %end = affine.min affine_map<(n) -> (n, 4096)>(%n)
  scf.forall (%i) = (0) to (%end) step (64) {
    tile.store %v, %x[%i] : tensor<64xf32>, memref<?xf32>
  }
  scf.forall (%i) = (0) to (%end) step (64) {
    tile.store %v, %y[%i] : tensor<64xf32>, memref<?xf32>
  }
  return
}

// -----

// Straight-line code is one program, which keeps its loads and stores in order.
// CHECK-LABEL: func.func @swap
// CHECK:         tile.launch "swap_1"
// CHECK-NEXT:      tile.load %arg0
// CHECK-NEXT:      tile.load %arg1
// CHECK-NEXT:      tile.store
// CHECK-NEXT:      tile.store
// CHECK-NEXT:    }
// CHECK-NEXT:    tile.launch "swap_0"
func.func @swap(%x: memref<8xf32>, %y: memref<8xf32>, %i: index) {
  %a = tile.load %x[%i] : memref<8xf32> -> tensor<8xf32>
  %b = tile.load %y[%i] : memref<8xf32> -> tensor<8xf32>
  tile.store %b, %x[%i] : tensor<8xf32>, memref<8xf32>
  tile.store %a, %y[%i] : tensor<8xf32>, memref<8xf32>
  tile.launch "swap_0" {
  }
  return
}

// -----

// CHECK-LABEL: func.func @host_branch
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      tile.launch
// CHECK-NEXT:        scf.forall
// CHECK:               scf.for
func.func @host_branch(%x: memref<?x?xi32>, %enabled: i1, %n: index) {
  scf.if %enabled {
    scf.forall (%i) in (%n) {
      scf.forall (%j) = (0) to (%n) step (8) {
        %v = tile.iota axis 0 : tensor<8xi32>
        tile.store %v, %x[%i, %j] : tensor<8xi32>, memref<?x?xi32>
      }
    }
  }
  return
}

// -----

// The host cannot read the bound, so one program takes all the steps.
// CHECK-LABEL: func.func @bound_in_memory
// CHECK-NEXT:    tile.launch
// CHECK-NEXT:      %[[N:.*]] = memref.load
// CHECK:           scf.for %{{.*}} to %[[N]]
func.func @bound_in_memory(%x: memref<?xindex>, %count: memref<index>) {
  %n = memref.load %count[] : memref<index>
  scf.forall (%i) in (%n) {
    memref.store %i, %x[%i] : memref<?xindex>
  }
  return
}

// -----

// These tensor ops work on tiles too.
// CHECK-LABEL: func.func @splat
// CHECK-NEXT:    tile.launch
// CHECK-NEXT:      scf.forall
// CHECK-NEXT:        tensor.splat
// CHECK-NEXT:        tensor.extract
func.func @splat(%x: memref<?xf32>, %f: f32, %n: index) {
  %v = tensor.splat %f : tensor<8xf32>
  scf.forall (%i) in (%n) {
    %e = tensor.extract %v[%i] : tensor<8xf32>
    memref.store %e, %x[%i] : memref<?xf32>
  }
  return
}
