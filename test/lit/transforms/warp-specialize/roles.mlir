// RUN: tirx-opt %s --tirx-warp-specialize=arch=sm_90a | FileCheck %s --implicit-check-not="async_barrier.role ="
// RUN: tirx-opt %s --tirx-warp-specialize=arch=sm_100a | FileCheck %s

#threads = #layout.tile<(32, 2, 32, 2) : (2@reg, 1@warp, 1@lane, 1@reg)>
!matrix = memref<?x?xf16>
!tile = tensor<64x64xf16>
!slot = memref<64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!ring = memref<2x64x64xf16, #layout.tile<(8192) : (1@mem)>, #tile.space<shared>>

// Each role has its own loop, with only its ops and the scalar work that they need.
// CHECK-LABEL: @producer_and_consumer
// CHECK: tile.launch "k" stage specialized warps 6
// CHECK: %[[CHANNEL:.*]] = async_barrier.channel
// CHECK: async_barrier.role "compute" first_warp 0 warps 4 {
// CHECK: scf.for
// CHECK-NEXT: async_barrier.wait %[[CHANNEL]]
// CHECK-NEXT: tile.view
// CHECK-NEXT: tile.read
// CHECK-NEXT: async_barrier.release %[[CHANNEL]]
// CHECK-NEXT: tile.store
// CHECK-NEXT: }
// CHECK: async_barrier.role "load" first_warp 4 warps 2 {
// CHECK: scf.for
// CHECK-NEXT: %[[ROW:.*]] = arith.muli
// CHECK-NEXT: async_barrier.acquire %[[CHANNEL]]
// CHECK-NEXT: tile.view
// CHECK-NEXT: tile.copy_in plain %arg0[%[[ROW]],
// CHECK-NEXT: async_barrier.commit %[[CHANNEL]]
// CHECK-NEXT: }
func.func @producer_and_consumer(%a: !matrix, %c: !matrix, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %c0 = arith.constant 0 : index
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel depth 2 [%ring] : !ring
    scf.for %p = %c0 to %n step %n {
      %row = arith.muli %p, %n : index
      %free = async_barrier.acquire %channel {async_barrier.role = "load"}
      %into = tile.view %ring[%free, %c0, %c0] : !ring -> !slot
      tile.copy_in plain %a[%row, %c0] to %into threads(#threads) {async_barrier.role = "load"} : !matrix -> !slot
      async_barrier.commit %channel[%free] by threads {async_barrier.role = "load"}
      %full = async_barrier.wait %channel
      %from = tile.view %ring[%full, %c0, %c0] : !ring -> !slot
      %value = tile.read %from : !slot -> !tile
      async_barrier.release %channel[%full] by threads
      tile.store %value, %c[%p, %c0] : !tile, !matrix
    }
  }
  return
}

// A role keeps the conditions around its ops, and drops the carried values of others.
// CHECK-LABEL: @three_roles
// CHECK: tile.launch "k" stage specialized warps 10
// CHECK: async_barrier.role "compute" first_warp 0 warps 8
// CHECK: scf.for {{.*}} iter_args
// CHECK-NOT: scf.if
// CHECK: async_barrier.role "load" first_warp 8 warps 1
// CHECK-NOT: iter_args
// CHECK: scf.if %arg2
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK: async_barrier.role "mma" first_warp 9 warps 1
// CHECK-NEXT: async_barrier.fence tensor_after
// CHECK-NEXT: }
func.func @three_roles(%out: memref<index>, %n: index, %flag: i1) {
  tile.launch "k" stage pipelined warps 8 {
    async_barrier.fence tensor_after {async_barrier.role = "mma"}
    %total = scf.for %p = %n to %n step %n iter_args(%sum = %n) -> index {
      scf.if %flag {
        async_barrier.fence proxy_async {async_barrier.role = "load"}
      }
      %next = arith.addi %sum, %p : index
      scf.yield %next : index
    }
    memref.store %total, %out[] : memref<index>
  }
  return
}

// CHECK-LABEL: @left_alone
// CHECK-NEXT: tile.launch "one_role" stage specialized warps 4 {
// CHECK-NEXT: async_barrier.sync cta
// CHECK: tile.launch "stated" stage specialized warps 4 {
// CHECK-NEXT: async_barrier.role "mine" first_warp 1 warps 3
func.func @left_alone() {
  tile.launch "one_role" stage pipelined warps 4 {
    async_barrier.sync cta
  }
  tile.launch "stated" stage pipelined warps 4 {
    async_barrier.role "mine" first_warp 1 warps 3 {
    }
  }
  return
}
