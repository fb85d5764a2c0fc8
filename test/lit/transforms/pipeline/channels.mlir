// Which buffers become channels, how deep, and who works each side.
// RUN: tirx-opt %s --tirx-pipeline | FileCheck %s -DDEPTH=8
// RUN: tirx-opt %s --tirx-pipeline=stages=3 | FileCheck %s -DDEPTH=3
// RUN: tirx-opt %s --tirx-pipeline="stages=3 warp-specialize=0" | FileCheck %s --check-prefix=ALONE --implicit-check-not="async_barrier.role ="
// RUN: tirx-opt %s --tirx-pipeline --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: not tirx-opt %s --tirx-pipeline=stages=33 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: error: there may be at most 32 stages

#threads = #layout.tile<(32, 2, 32, 2) : (2@reg, 1@warp, 1@lane, 1@reg)>
!matrix = memref<?x?xf16>
!tile = tensor<64x64xf16>
!buffer = memref<64x64xf16, #layout.tile<(4096) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!sums = memref<64x64xf32, #layout.tile<(64, 64) : (1@tlane, 1@tcol)>, #tile.space<tensor>>

// Loads that are needed together share one channel.
// CHECK-LABEL: @loads_of_a_loop
// CHECK: %[[A:.*]] = tile.alloc "a" : memref<[[DEPTH]]x64x64xf16,
// CHECK: %[[B:.*]] = tile.alloc "b" : memref<[[DEPTH]]x64x64xf16,
// CHECK: %[[CHANNEL:.*]] = async_barrier.channel "a+b" depth [[DEPTH]] [%[[A]], %[[B]]]
// CHECK: scf.for
// CHECK: %[[FREE:.*]] = async_barrier.acquire %[[CHANNEL]] {async_barrier.role = "load"}
// CHECK: %[[INTO:.*]] = tile.view %[[A]][%[[FREE]],
// CHECK: tile.copy_in tma {{.*}} to %[[INTO]] signal %[[CHANNEL]][%[[FREE]]] {async_barrier.role = "load"}
// CHECK: tile.copy_in tma {{.*}} signal %[[CHANNEL]][%[[FREE]]]
// CHECK: async_barrier.commit %[[CHANNEL]][%[[FREE]]] by tma {async_barrier.role = "load"}
// CHECK: %[[FULL:.*]] = async_barrier.wait %[[CHANNEL]]{{$}}
// CHECK: %[[FROM:.*]] = tile.view %[[A]][%[[FULL]],
// CHECK: tile.mma plain %[[FROM]],
// CHECK: async_barrier.release %[[CHANNEL]][%[[FULL]]] by threads{{$}}
// ALONE-LABEL: @loads_of_a_loop
// ALONE: async_barrier.acquire %{{.*}} {async_barrier.ahead = 2 : i64}
// REMARK: remark: 'a+b' passes from the load role to the compute role through 8 slots
func.func @loads_of_a_loop(%a: !matrix, %c: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    %zero = arith.constant dense<0.0> : !tile
    %total = scf.for %p = %n to %n step %n iter_args(%sum = %zero) -> !tile {
      %x = tile.alloc "a" : !buffer
      %y = tile.alloc "b" : !buffer
      tile.copy_in tma %a[%n, %p] to %x : !matrix -> !buffer
      tile.copy_in tma %a[%p, %n] to %y : !matrix -> !buffer
      %next = tile.mma plain %x, %y, %sum : !buffer, !buffer -> !tile
      scf.yield %next : !tile
    }
    tile.store %total, %c[%n, %n] : !tile, !matrix
  }
  return
}

// Loads by different agents cannot. One that is made once has one slot, held past the loop.
// CHECK-LABEL: @mixed_producers
// CHECK-DAG: %[[BIAS:.*]] = async_barrier.channel "bias" depth 1
// CHECK-DAG: %[[A:.*]] = async_barrier.channel "a" depth [[DEPTH]]
// CHECK-DAG: %[[B:.*]] = async_barrier.channel "b" depth [[DEPTH]]
// CHECK: async_barrier.commit %[[BIAS]][{{.*}}] by threads {async_barrier.role = "load"}
// CHECK: scf.for
// CHECK: async_barrier.commit %[[A]][{{.*}}] by cp_async
// CHECK: async_barrier.commit %[[B]][{{.*}}] by tma
// CHECK: scf.yield
// CHECK: async_barrier.wait %[[BIAS]]
// CHECK: tile.read
// CHECK: async_barrier.release %[[BIAS]]
func.func @mixed_producers(%a: !matrix, %c: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    %zero = arith.constant dense<0.0> : !tile
    %bias = tile.alloc "bias" : !buffer
    tile.copy_in plain %a[%n, %n] to %bias threads(#threads) : !matrix -> !buffer
    %total = scf.for %p = %n to %n step %n iter_args(%sum = %zero) -> !tile {
      %x = tile.alloc "a" : !buffer
      %y = tile.alloc "b" : !buffer
      tile.copy_in cp_async %a[%n, %p] to %x align 4 threads(#threads) : !matrix -> !buffer
      tile.copy_in tma %a[%p, %n] to %y : !matrix -> !buffer
      %next = tile.mma plain %x, %y, %sum : !buffer, !buffer -> !tile
      scf.yield %next : !tile
    }
    %added = tile.read %bias : !buffer -> !tile
    %result = arith.addf %total, %added : !tile
    tile.store %result, %c[%n, %n] : !tile, !matrix
  }
  return
}

// The accumulator is double-buffered across tiles, so that the next product overlaps the epilogue.
// CHECK-LABEL: @tensor_memory
// CHECK-DAG: %[[SUMS:.*]] = async_barrier.channel "sums" depth 2
// CHECK-DAG: %[[A:.*]] = async_barrier.channel "a" depth [[DEPTH]]
// CHECK: scf.for
// CHECK: async_barrier.acquire %[[SUMS]] {async_barrier.role = "mma"}
// CHECK: scf.for
// CHECK: async_barrier.wait %[[A]] {async_barrier.role = "mma"}
// CHECK: tile.mma_into {{.*}} {async_barrier.role = "mma"}
// CHECK: async_barrier.release %[[A]][{{.*}}] by mma {async_barrier.role = "mma"}
// CHECK: async_barrier.commit %[[SUMS]][{{.*}}] by mma {async_barrier.role = "mma"}
// CHECK: async_barrier.wait %[[SUMS]]{{$}}
// CHECK: tile.read
// CHECK: async_barrier.release %[[SUMS]][{{.*}}] by threads{{$}}
func.func @tensor_memory(%a: !matrix, %c: memref<?x?xf32>, %n: index, %flag: i1) {
  tile.launch "k" stage placed warps 4 {
    scf.for %i = %n to %n step %n {
      %sums = tile.alloc "sums" : !sums
      scf.for %p = %n to %n step %n {
        %x = tile.alloc "a" : !buffer
        tile.copy_in tma %a[%i, %p] to %x : !matrix -> !buffer
        tile.mma_into %x, %x, %sums accumulate %flag : !buffer, !buffer, !sums
      }
      %result = tile.read %sums : !sums -> tensor<64x64xf32>
      tile.store %result, %c[%i, %n] : tensor<64x64xf32>, memref<?x?xf32>
    }
  }
  return
}

// A staging buffer is reused once the store that read it is done, and drained at the end.
// CHECK-LABEL: @ring_of_stores
// CHECK: %[[RING:.*]] = tile.alloc "out" : memref<[[#SLOTS:]]x64x64xf16,
// CHECK: %[[CURSOR:.*]] = async_barrier.cursor depth [[#SLOTS]]
// CHECK: scf.for
// CHECK: %[[NEXT:.*]]:2 = async_barrier.next %[[CURSOR]]
// CHECK: async_barrier.wait_stores pending [[#SLOTS-1]] scope role
// CHECK: %[[SLOT:.*]] = tile.view %[[RING]][%[[NEXT]]#0,
// CHECK: tile.write %{{.*}}, %[[SLOT]]
// CHECK: tile.copy_out tma %[[SLOT]]
// CHECK: async_barrier.wait_stores pending 0 scope role
// CHECK-NEXT: }
// REMARK: remark: 'out' passes from the compute role to TMA through
func.func @ring_of_stores(%c: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    scf.for %i = %n to %n step %n {
      %staging = tile.alloc "out" : !buffer
      tile.write %ones, %staging : !tile, !buffer
      tile.copy_out tma %staging to %c[%i, %n] : !buffer -> !matrix
    }
  }
  return
}

// A buffer that is read and then refilled carries a value from one iteration to the next.
// CHECK-LABEL: @read_then_refilled
// CHECK: async_barrier.channel "a" depth 1
func.func @read_then_refilled(%a: !matrix, %c: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    %x = tile.alloc "a" : !buffer
    tile.copy_in tma %a[%n, %n] to %x : !matrix -> !buffer
    scf.for %p = %n to %n step %n {
      %value = tile.read %x : !buffer -> !tile
      tile.copy_in tma %a[%p, %n] to %x : !matrix -> !buffer
      tile.store %value, %c[%p, %n] : !tile, !matrix
    }
  }
  return
}

// A load of what the loop stored a step before can neither leave its role nor start early.
// CHECK-LABEL: @loads_what_it_stored
// CHECK: async_barrier.channel "a" depth 1
// CHECK-NOT: {{async_barrier.role|async_barrier.ahead}}
// REMARK: remark: this copy stays in the compute role
func.func @loads_what_it_stored(%a: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    scf.for %p = %n to %n step %n {
      %x = tile.alloc "a" : !buffer
      tile.copy_in cp_async %a[%p, %n] to %x align 4 threads(#threads) : !matrix -> !buffer
      %value = tile.read %x : !buffer -> !tile
      tile.store %value, %a[%n, %p] : !tile, !matrix
    }
  }
  return
}

// CHECK-LABEL: @threads_alone
// CHECK-NOT: async_barrier
// CHECK: return
func.func @threads_alone(%c: !matrix, %n: index) {
  tile.launch "k" stage placed warps 4 {
    %ones = arith.constant dense<1.0> : !tile
    %x = tile.alloc "exchange" : !buffer
    tile.write %ones, %x : !tile, !buffer
    %value = tile.read %x : !buffer -> !tile
    tile.store %value, %c[%n, %n] : !tile, !matrix
  }
  return
}
