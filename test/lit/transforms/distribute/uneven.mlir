// Tiles whose loops grow along the grid.
// RUN: tirx-opt %s --tirx-distribute=scheduler=persistent | FileCheck %s
// RUN: tirx-opt %s --tirx-distribute=scheduler=grid | FileCheck %s --check-prefix=GRID

// A program takes a tile and then its mirror image, but the longest of an odd number alone.
// CHECK-LABEL: @triangle
// CHECK: scf.for
// CHECK: %[[TURNS:.*]] = arith.select %{{.*}}, %c2{{[_0-9]*}}, %c1
// CHECK: scf.for %{{.*}} to %[[TURNS]]
// CHECK: scf.for
// CHECK: tile.store
// GRID-LABEL: @triangle
// GRID: scf.for
// GRID-NOT: scf.for
// GRID: tile.store
func.func @triangle(%out: memref<?x?xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  tile.launch "k" {
    scf.forall (%i) = (0) to (%n) step (128) {
      %x = tile.iota axis 0 : tensor<128xi32>
      scf.for %j = %c0 to %i step %c128 {
        tile.store %x, %out[%i, %j] : tensor<128xi32>, memref<?x?xi32>
      }
    }
  }
  return
}

// A window that slides keeps its length.
// CHECK-LABEL: @band
// CHECK-COUNT-2: scf.for
// CHECK-NOT: scf.for
// CHECK: tile.store
func.func @band(%out: memref<?x?xi32>, %n: index) {
  %c128 = arith.constant 128 : index
  %c512 = arith.constant 512 : index
  tile.launch "k" {
    scf.forall (%i) = (0) to (%n) step (128) {
      %x = tile.iota axis 0 : tensor<128xi32>
      %end = arith.addi %i, %c512 : index
      scf.for %j = %i to %end step %c128 {
        tile.store %x, %out[%i, %j] : tensor<128xi32>, memref<?x?xi32>
      }
    }
  }
  return
}
