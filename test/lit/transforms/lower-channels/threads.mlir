// Barriers between the accesses of one role's threads.
// RUN: tirx-opt %s --tirx-lower-channels | FileCheck %s --implicit-check-not=async_barrier.sync

!matrix = memref<?x?xf16>
!tile = tensor<64x64xf16>
!buffer = memref<64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>

// CHECK-LABEL: @write_then_reads
// CHECK: tile.write
// CHECK-NEXT: async_barrier.sync role
// CHECK-NEXT: tile.read
// CHECK-NEXT: tile.read
func.func @write_then_reads() {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    %x = tile.alloc : !buffer
    tile.write %ones, %x : !tile, !buffer
    %0 = tile.read %x : !buffer -> !tile
    %1 = tile.read %x : !buffer -> !tile
  }
  return
}

// The write must also wait for the reads of the iteration before.
// CHECK-LABEL: @exchange_in_a_loop
// CHECK: scf.for
// CHECK-NEXT: async_barrier.sync role
// CHECK-NEXT: tile.write
// CHECK-NEXT: async_barrier.sync role
// CHECK-NEXT: tile.read
func.func @exchange_in_a_loop(%n: index) {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    %x = tile.alloc : !buffer
    scf.for %p = %n to %n step %n {
      tile.write %ones, %x : !tile, !buffer
      %0 = tile.read %x : !buffer -> !tile
    }
  }
  return
}

// CHECK-LABEL: @write_under_a_condition
// CHECK: scf.if
// CHECK-NEXT: tile.store
// CHECK-NEXT: }
// CHECK-NEXT: tile.load %arg1
// CHECK-NEXT: async_barrier.sync role
// CHECK-NEXT: tile.load %arg0
func.func @write_under_a_condition(%a: !matrix, %other: !matrix, %n: index, %flag: i1) {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    scf.if %flag {
      tile.store %ones, %a[%n, %n] : !tile, !matrix
    }
    %0 = tile.load %other[%n, %n] : !matrix -> !tile
    %1 = tile.load %a[%n, %n] : !matrix -> !tile
  }
  return
}

// CHECK-LABEL: @independent_tiles
// CHECK: tile.store
func.func @independent_tiles(%a: !matrix, %n: index) {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    scf.for %p = %n to %n step %n {
      tile.store %ones, %a[%p, %n] : !tile, !matrix
    } {tile.independent}
  }
  return
}

// Stores that follow each other along the rows cannot overlap. The last one goes back.
// CHECK-LABEL: @stores_side_by_side
// CHECK-COUNT-3: tile.store
// CHECK-NEXT: async_barrier.sync role
func.func @stores_side_by_side(%a: !matrix, %n: index) {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %second = arith.addi %n, %c64 : index
    %third = arith.addi %n, %c128 : index
    tile.store %ones, %a[%n, %n] : !tile, !matrix
    tile.store %ones, %a[%n, %second] : !tile, !matrix
    tile.store %ones, %a[%n, %third] : !tile, !matrix
    tile.store %ones, %a[%n, %second] : !tile, !matrix
  }
  return
}

// CHECK-LABEL: @staged_store
// CHECK: async_barrier.wait_stores pending 1 scope warp
// CHECK-NEXT: async_barrier.sync warp
// CHECK-NEXT: tile.write
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK-NEXT: async_barrier.sync warp
// CHECK-NEXT: tile.copy_out tma
func.func @staged_store(%a: !matrix, %n: index) {
  tile.launch "k" stage specialized warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    %x = tile.alloc : !buffer
    async_barrier.wait_stores pending 1 scope warp
    tile.write %ones, %x : !tile, !buffer
    tile.copy_out tma %x to %a[%n, %n] scope warp : !buffer -> !matrix
    async_barrier.wait_stores pending 0 scope warp
  }
  return
}
