// RUN: tirx-opt %s --tirx-allocate=arch=sm_90a | FileCheck %s
// RUN: tirx-opt %s --tirx-allocate=arch=sm_100a | FileCheck %s

!buffer = memref<64xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>

// Twelve warps start with 168 registers each. 8 x 232 + 4 x 40 uses them all.
// CHECK-LABEL: @issuing_warp
// CHECK: tile.launch "k" stage allocated warps 12
// CHECK: "compute" first_warp 0 warps 8 registers 232
// CHECK: "load" first_warp 8 warps 1 registers 40
func.func @issuing_warp(%a: memref<?xf32>, %i: index) {
  tile.launch "k" stage synchronized warps 9 {
    %x = tile.alloc : !buffer
    async_barrier.role "compute" first_warp 0 warps 8 {
      %0 = tile.read %x : !buffer -> tensor<64xf32>
    }
    async_barrier.role "load" first_warp 8 warps 1 {
      tile.copy_in tma %a[%i] to %x : memref<?xf32> -> !buffer
    }
  }
  return
}

// Threads that copy need more, and the roles of one warpgroup have one budget.
// CHECK-LABEL: @copying_threads
// CHECK: "compute" first_warp 0 warps 8 registers 208
// CHECK: "load" first_warp 8 warps 2 registers 88
// CHECK: "mma" first_warp 10 warps 1 registers 88
func.func @copying_threads(%a: memref<?xf32>, %i: index) {
  tile.launch "k" stage synchronized warps 11 {
    %x = tile.alloc : !buffer
    async_barrier.role "compute" first_warp 0 warps 8 {
      %0 = tile.read %x : !buffer -> tensor<64xf32>
    }
    async_barrier.role "load" first_warp 8 warps 2 {
      tile.copy_in plain %a[%i] to %x : memref<?xf32> -> !buffer
    }
    async_barrier.role "mma" first_warp 10 warps 1 {
    }
  }
  return
}

// CHECK-LABEL: @left_alone
// CHECK: tile.launch "nothing_to_gain" stage allocated warps 5
// CHECK-NOT: registers
// A stated budget is kept, and the others share what it leaves.
// CHECK: tile.launch "stated" stage allocated warps 12
// CHECK: "compute" first_warp 0 warps 8 registers 224 {
// CHECK: "load" first_warp 8 warps 4 registers 56 {
func.func @left_alone() {
  tile.launch "nothing_to_gain" stage synchronized warps 5 {
    %x = tile.alloc : !buffer
    async_barrier.role "compute" first_warp 0 warps 4 {
      %0 = tile.read %x : !buffer -> tensor<64xf32>
    }
    async_barrier.role "load" first_warp 4 warps 1 {
    }
  }
  tile.launch "stated" stage synchronized warps 12 {
    %x = tile.alloc : !buffer
    async_barrier.role "compute" first_warp 0 warps 8 {
      %0 = tile.read %x : !buffer -> tensor<64xf32>
    }
    async_barrier.role "load" first_warp 8 warps 4 registers 56 {
    }
  }
  return
}
