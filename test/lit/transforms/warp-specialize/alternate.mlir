// Two warpgroups take tiles in turn, from one ring.
// RUN: tirx-opt %s --arch=sm_90a --emit=specialized | FileCheck %s
// RUN: tirx-opt %s --arch=sm_90a --emit=explicit | FileCheck %s --check-prefix=EXPLICIT
// RUN: tirx-opt %s --arch=sm_90a --emit=specialized --schedule=alternate=0 | FileCheck %s --check-prefix=SHARED

// CHECK: %[[TURN:.*]] = async_barrier.channel "turn" depth 1
// CHECK: %[[RING:.*]] = async_barrier.channel "arg0+arg1"
// CHECK: async_barrier.role "compute" first_warp 0 warps 4
// CHECK:   async_barrier.skip %[[RING]]
// CHECK:   async_barrier.acquire %[[TURN]]
// CHECK:     async_barrier.wait %[[RING]]
// CHECK:     tile.mma wgmma async
// CHECK:   async_barrier.commit %[[TURN]]
// CHECK-NEXT: async_barrier.wait_mma pending 0
// CHECK: async_barrier.role "compute_2" first_warp 4 warps 4
// CHECK:   async_barrier.skip %[[RING]]
// CHECK:   async_barrier.wait %[[TURN]]
// CHECK:     async_barrier.wait %[[RING]]
// CHECK:   async_barrier.release %[[TURN]]
// CHECK: async_barrier.role "load" first_warp 8
// CHECK-NOT: async_barrier.skip

// A slot is released by one of the two, in each CTA of a cluster that shares B.
// EXPLICIT: async_barrier.mbarriers "arg0+arg1.empty" size {{[0-9]+}} arrivals 8

// Beside a load role, too, a step's products stay in flight during the next.
// SHARED: async_barrier.role "compute" first_warp 0 warps 8
// SHARED: tile.mma wgmma async
// SHARED-NEXT: async_barrier.wait_mma pending 1
// SHARED-NOT: async_barrier.role "compute_2"

!matrix = memref<4096x4096xbf16>
!sum = tensor<128x128xf32>
func.func @main(%a: !matrix, %b: !matrix, %c: memref<4096x4096xf32>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %k = arith.constant 4096 : index
  %zero = arith.constant dense<0.0> : !sum
  scf.forall (%i, %j) = (0, 0) to (4096, 4096) step (128, 128) {
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] : !matrix -> tensor<128x64xbf16>
      %y = tile.load %b[%p, %j] : !matrix -> tensor<64x128xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x128xbf16> -> !sum
      scf.yield %next : !sum
    }
    tile.store %total, %c[%i, %j] : !sum, memref<4096x4096xf32>
  }
  return
}
