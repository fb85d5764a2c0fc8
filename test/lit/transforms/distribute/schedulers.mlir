// RUN: tirx-opt %s --tirx-distribute | FileCheck %s --check-prefixes=CHECK,DEFAULT --implicit-check-not=scf.forall
// RUN: tirx-opt %s --tirx-distribute=arch=sm_90a | FileCheck %s --check-prefixes=CHECK,DEFAULT
// RUN: tirx-opt %s --tirx-distribute=scheduler=grid | FileCheck %s --check-prefixes=CHECK,GRID --implicit-check-not=persistent
// RUN: tirx-opt %s --tirx-distribute=scheduler=persistent | FileCheck %s --check-prefixes=CHECK,PERSISTENT
// RUN: not tirx-opt %s --tirx-distribute=scheduler=random 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown scheduler 'random'

// A ragged end gets a tile of its own: 1000 elements from 8 on make 8 tiles of 128.
// CHECK-LABEL: @vector_work
// DEFAULT: tile.launch "k" grid %c8{{[_0-9]*}} stage distributed
// DEFAULT: tile.program_id
// DEFAULT-NOT: scf.for
// PERSISTENT: tile.launch "k" grid %c8{{[_0-9]*}} persistent
// PERSISTENT: scf.for
// CHECK: tile.store
func.func @vector_work(%out: memref<1008xi32>) {
  tile.launch "k" {
    scf.forall (%i) = (8) to (1008) step (128) {
      %x = tile.iota axis 0 : tensor<128xi32>
      tile.store %x, %out[%i] : tensor<128xi32>, memref<1008xi32>
    }
  }
  return
}

// CHECK-LABEL: @tensor_cores
// DEFAULT: tile.launch "k" grid %c12{{[_0-9]*}} persistent stage distributed
// DEFAULT: tile.program_id
// DEFAULT: tile.program_count
// DEFAULT: scf.for
// DEFAULT: tile.mma
// DEFAULT: } {tile.independent}
// GRID: tile.launch "k" grid %c12{{[_0-9]*}} stage distributed
// GRID-NOT: scf.for
// GRID: tile.mma
func.func @tensor_cores(%a: memref<384x512xf16>) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (384, 512) step (128, 128) {
      %x = tile.load %a[%i, %j] : memref<384x512xf16> -> tensor<128x128xf16>
      %y = tile.mma %x, %x, %x : tensor<128x128xf16>, tensor<128x128xf16> -> tensor<128x128xf16>
      tile.store %y, %a[%i, %j] : tensor<128x128xf16>, memref<384x512xf16>
    }
  }
  return
}

// CHECK-LABEL: @product_without_tensor_cores
// DEFAULT-NOT: persistent
// CHECK: tile.mma
func.func @product_without_tensor_cores(%a: memref<384x512xf32>) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (384, 512) step (128, 128) {
      %x = tile.load %a[%i, %j] : memref<384x512xf32> -> tensor<128x128xf32>
      %y = tile.mma %x, %x, %x : tensor<128x128xf32>, tensor<128x128xf32> -> tensor<128x128xf32>
      tile.store %y, %a[%i, %j] : tensor<128x128xf32>, memref<384x512xf32>
    }
  }
  return
}

// The host computes the grid, and checks what is not known until then.
// CHECK-LABEL: @dynamic_bounds
// CHECK: memref.dim
// CHECK: cf.assert {{.*}} "the steps of an scf.forall must be positive"
// CHECK: cf.assert {{.*}} "a kernel may have at most 2^31 - 1 tiles"
// CHECK: tile.launch "k" grid
func.func @dynamic_bounds(%out: memref<?xindex>, %step: index) {
  tile.launch "k" {
    %c0 = arith.constant 0 : index
    %n = memref.dim %out, %c0 : memref<?xindex>
    scf.forall (%i) = (0) to (%n) step (%step) {
      memref.store %i, %out[%i] : memref<?xindex>
    }
  }
  return
}

// CHECK-LABEL: @no_iterations
// DEFAULT: tile.launch "k" grid %c0{{[_0-9]*}} stage
func.func @no_iterations(%out: memref<?xindex>) {
  tile.launch "k" {
    scf.forall (%i) = (64) to (0) step (8) {
      memref.store %i, %out[%i] : memref<?xindex>
    }
  }
  return
}

// CHECK-LABEL: @nothing_to_map
// CHECK-NEXT: tile.launch "single" stage distributed {
// CHECK: tile.launch "stated" grid %arg0 stage distributed {
// CHECK: tile.launch "later" stage placed warps 4 {
func.func @nothing_to_map(%n: index) {
  tile.launch "single" {
  }
  tile.launch "stated" grid %n {
  }
  tile.launch "later" stage placed warps 4 {
  }
  return
}
