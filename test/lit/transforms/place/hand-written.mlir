// What an author leaves out of roles, channels and buffers is filled in.
// RUN: tirx-opt %s --tirx-place=arch=sm_100a | FileCheck %s
// RUN: tirx-opt %s --tirx-place --tirx-pipeline --tirx-warp-specialize --tirx-lower-channels \
// RUN:   | FileCheck %s --check-prefix=LOWERED

!matrix = memref<?x64xf32>
!ring = memref<2x32x64xf32, #tile.space<shared>>
!slot = memref<32x64xf32, #tile.space<shared>>
!block = tensor<32x64xf32>

// CHECK-DAG: #[[RING:.*]] = #layout.tile<(2, 32, 2, 32) : (2048@mem, 32@mem, 1024@mem, 1@mem) swizzle (3, 2, 3)>
// CHECK-DAG: #[[TWO_WARPS:.*]] = #layout.tile<(8, 2, 32, 4) : (4@reg, 1@warp
// CHECK-LABEL: @roles_and_a_channel
// CHECK: tile.launch "k" stage placed warps 7
// CHECK: tile.alloc : memref<2x32x64xf32, #[[RING]],
// CHECK: role "load" first_warp 4 warps 1
// CHECK: %[[SLOT:.*]] = async_barrier.acquire %[[CHANNEL:[a-z_0-9]+]]
// CHECK: tile.copy_in tma {{.*}} signal %[[CHANNEL]][%[[SLOT]]]
// CHECK: role "store" first_warp 5 warps 2
// CHECK: tile.read {{.*}} -> tensor<32x64xf32, #[[TWO_WARPS]]>
// CHECK: role "idle" first_warp 0 warps 4
func.func @roles_and_a_channel(%x: !matrix, %y: !matrix, %i: index) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel depth 2 [%ring] : !ring
    async_barrier.role "load" warps 1 {
      %slot = async_barrier.acquire %channel
      %to = tile.view %ring[%slot, %c0, %c0] : !ring -> !slot
      tile.copy_in %x[%i, %c0] to %to : !matrix -> !slot
      async_barrier.commit %channel[%slot] by tma
    }
    async_barrier.role "store" warps 2 {
      %slot = async_barrier.wait %channel
      %from = tile.view %ring[%slot, %c0, %c0] : !ring -> !slot
      %block = tile.read %from : !slot -> !block
      async_barrier.release %channel[%slot] by threads
      tile.store %block, %y[%i, %c0] align 16 : !block, !matrix
    }
    async_barrier.role "idle" warps 4 {
    }
  }
  return
}

// The author's counts stay, and no channel is added. Fences and barriers are.
// LOWERED-LABEL: @raw_mbarrier
// LOWERED: async_barrier.mbarriers size 1 arrivals 1
// LOWERED-NEXT: async_barrier.fence mbarrier_init
// LOWERED-NEXT: async_barrier.sync cta
// LOWERED-NOT: async_barrier.mbarriers
// LOWERED: async_barrier.arrive {{.*}} by tma bytes 8192
// LOWERED-NEXT: async_barrier.sync role
// LOWERED-NEXT: tile.copy_in tma
// LOWERED: tile.read
// LOWERED-NEXT: async_barrier.fence proxy_async
func.func @raw_mbarrier(%x: !matrix, %y: !matrix, %n: index) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  tile.launch "k" warps 4 {
    %buffer = tile.alloc : !slot
    %cursor = async_barrier.cursor depth 1
    %full = async_barrier.mbarriers size 1 arrivals 1
    scf.for %i = %c0 to %n step %c32 {
      %slot, %parity = async_barrier.next %cursor
      async_barrier.arrive %full[%slot] by tma bytes 8192
      tile.copy_in %x[%i, %c0] to %buffer signal %full[%slot] : !matrix -> !slot, !async_barrier.mbarriers
      async_barrier.wait_parity %full[%slot], %parity
      %block = tile.read %buffer : !slot -> !block
      tile.store %block, %y[%i, %c0] align 16 : !block, !matrix
    }
  }
  return
}

// Barriers go around thread-level code, never into its branches.
// LOWERED-LABEL: @threads
// LOWERED: tile.write
// LOWERED-NEXT: async_barrier.sync role
// LOWERED-NEXT: tile.per_thread {
// LOWERED-NOT: async_barrier.sync
// LOWERED: memref.store
// LOWERED-NEXT: }
// LOWERED-NEXT: }
// LOWERED-NEXT: async_barrier.sync role
// LOWERED-NEXT: tile.read
func.func @threads(%y: !matrix) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  tile.launch "k" {
    %buffer = tile.alloc : !slot
    %ones = arith.constant dense<1.0> : !block
    tile.write %ones, %buffer : !block, !slot
    tile.per_thread {
      %thread = tile.thread_id
      %has_row = arith.cmpi ult, %thread, %c32 : index
      scf.if %has_row {
        %old = memref.load %buffer[%thread, %thread] : !slot
        %new = arith.negf %old : f32
        memref.store %new, %buffer[%thread, %thread] : !slot
      }
    }
    %block = tile.read %buffer : !slot -> !block
    tile.store %block, %y[%c0, %c0] align 16 : !block, !matrix
  }
  return
}
