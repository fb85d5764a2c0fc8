// Overlap inside one role.
// RUN: tirx-opt %s --tirx-warp-specialize=arch=sm_90a | FileCheck %s
// RUN: tirx-opt %s --tirx-warp-specialize=arch=sm_90a --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK

!matrix = memref<?x?xf16>
!sum = tensor<64x64xf32>
!slot = memref<64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!ring = memref<3x64x64xf16, #layout.tile<(12288) : (1@mem)>, #tile.space<shared>>
!single = memref<1x64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>

// A slot is released an iteration late, and the last one only if the loop ran.
// CHECK-LABEL: @product_in_flight
// CHECK: %[[LOOP:.*]]:2 = scf.for %[[P:.*]] = %arg1 to %arg2 {{.*}} iter_args(%{{.*}} = %cst, %[[HELD:.*]] = %
// CHECK: %[[FULL:.*]] = async_barrier.wait
// CHECK: %[[NEXT:.*]] = tile.mma wgmma async
// CHECK-NEXT: async_barrier.wait_mma pending 1{{$}}
// CHECK-NEXT: %[[LATER:.*]] = arith.cmpi ne, %[[P]], %arg1
// CHECK-NEXT: scf.if %[[LATER]]
// CHECK-NEXT: async_barrier.release %{{.*}}[%[[HELD]]]
// CHECK: scf.yield %[[NEXT]], %[[FULL]]
// CHECK: %[[DONE:.*]] = async_barrier.wait_mma pending 0 [%[[LOOP]]#0]
// CHECK-NEXT: %[[RAN:.*]] = arith.cmpi slt, %arg1, %arg2
// CHECK-NEXT: scf.if %[[RAN]]
// CHECK-NEXT: async_barrier.release %{{.*}}[%[[LOOP]]#1]
// CHECK: tile.store %[[DONE]]
func.func @product_in_flight(%c: memref<?x?xf32>, %i: index, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %zero = arith.constant dense<0.0> : !sum
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel depth 3 [%ring] : !ring
    %total = scf.for %p = %i to %n step %i iter_args(%sum = %zero) -> !sum {
      %full = async_barrier.wait %channel
      %x = tile.view %ring[%full, %i, %i] : !ring -> !slot
      %next = tile.mma wgmma %x, %x, %sum : !slot, !slot -> !sum
      async_barrier.release %channel[%full] by threads
      scf.yield %next : !sum
    }
    tile.store %total, %c[%i, %i] : !sum, memref<?x?xf32>
  }
  return
}

// Holding the only slot while waiting for the next would never end.
// CHECK-LABEL: @one_slot
// CHECK-NOT: {{ async |wait_mma}}
func.func @one_slot(%c: memref<?x?xf32>, %i: index, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %zero = arith.constant dense<0.0> : !sum
    %ring = tile.alloc : !single
    %channel = async_barrier.channel depth 1 [%ring] : !single
    %total = scf.for %p = %i to %n step %i iter_args(%sum = %zero) -> !sum {
      %full = async_barrier.wait %channel
      %x = tile.view %ring[%full, %i, %i] : !single -> !slot
      %next = tile.mma wgmma %x, %x, %sum : !slot, !slot -> !sum
      async_barrier.release %channel[%full] by threads
      scf.yield %next : !sum
    }
    tile.store %total, %c[%i, %i] : !sum, memref<?x?xf32>
  }
  return
}

// CHECK-LABEL: @sum_is_rescaled
// CHECK-NOT: {{ async |wait_mma}}
func.func @sum_is_rescaled(%c: memref<?x?xf32>, %i: index, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %half = arith.constant dense<0.5> : !sum
    %x = tile.alloc : !slot
    %total = scf.for %p = %i to %n step %i iter_args(%sum = %half) -> !sum {
      %scaled = arith.mulf %sum, %half : !sum
      %next = tile.mma wgmma %x, %x, %scaled : !slot, !slot -> !sum
      scf.yield %next : !sum
    }
    tile.store %total, %c[%i, %i] : !sum, memref<?x?xf32>
  }
  return
}

// The prologue and the look-ahead both stop at the loop's end, so a short loop copies each tile once.
// CHECK-LABEL: @copies_start_early
// CHECK: %[[END:.*]] = arith.minsi %arg2,
// CHECK: scf.for %[[EARLY:.*]] = %arg1 to %[[END]]
// CHECK-NEXT: async_barrier.acquire %channel{{$}}
// CHECK: tile.copy_in tma %arg0[%[[EARLY]],
// CHECK-NEXT: async_barrier.commit
// CHECK: scf.for %[[P:.*]] = %arg1 to %arg2
// CHECK-NEXT: async_barrier.wait
// CHECK-NEXT: async_barrier.release
// CHECK-NEXT: %[[LATER:.*]] = arith.addi %[[P]],
// CHECK-NEXT: %[[INSIDE:.*]] = arith.cmpi slt, %[[LATER]], %arg2
// CHECK-NEXT: scf.if %[[INSIDE]]
// CHECK-NEXT: async_barrier.acquire
// CHECK: tile.copy_in tma %arg0[%[[LATER]],
func.func @copies_start_early(%a: !matrix, %i: index, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel depth 3 [%ring] : !ring
    scf.for %p = %i to %n step %i {
      %free = async_barrier.acquire %channel {async_barrier.ahead = 2}
      %x = tile.view %ring[%free, %i, %i] : !ring -> !slot
      tile.copy_in tma %a[%p, %i] to %x signal %channel[%free] : !matrix -> !slot
      async_barrier.commit %channel[%free] by tma
      %full = async_barrier.wait %channel
      async_barrier.release %channel[%full] by threads
    }
  }
  return
}

// CHECK-LABEL: @copy_follows_a_carried_value
// CHECK: scf.for
// CHECK-NEXT: async_barrier.acquire %channel{{$}}
// CHECK-NOT: scf.for
// REMARK: remark: this copy cannot start early: it depends on the iteration before
func.func @copy_follows_a_carried_value(%a: !matrix, %i: index, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel depth 3 [%ring] : !ring
    %last = scf.for %p = %i to %n step %i iter_args(%row = %i) -> index {
      %free = async_barrier.acquire %channel {async_barrier.ahead = 2}
      %x = tile.view %ring[%free, %i, %i] : !ring -> !slot
      tile.copy_in tma %a[%row, %i] to %x signal %channel[%free] : !matrix -> !slot
      async_barrier.commit %channel[%free] by tma
      %full = async_barrier.wait %channel
      async_barrier.release %channel[%full] by threads
      %next = arith.muli %row, %row : index
      scf.yield %next : index
    }
  }
  return
}
