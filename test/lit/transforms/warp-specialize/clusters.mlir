// RUN: tirx-opt %s --tirx-warp-specialize | FileCheck %s --implicit-check-not=tile.stealing

// The load role asks for the next tile before it starts on this one. Every role reads the answer
// after its own work, and goes on while the answer is yes.
// CHECK-LABEL: @stealing
// CHECK: %[[ANSWERS:.*]] = async_barrier.channel "next_tile" depth
// CHECK: async_barrier.role "compute"
// CHECK: scf.while (%[[TILE:.*]] = %program)
// CHECK-NEXT: memref.store %[[TILE]]
// CHECK-NEXT: %[[SLOT:.*]] = async_barrier.wait %[[ANSWERS]]
// CHECK: %[[ANSWER:.*]]:2 = async_barrier.cancelled
// CHECK-NEXT: async_barrier.release %[[ANSWERS]][%[[SLOT]]] by threads
// CHECK-NEXT: scf.condition(%[[ANSWER]]#0) %[[ANSWER]]#1
// CHECK: async_barrier.role "load"
// CHECK: scf.while
// CHECK-NOT: scf.if
// CHECK: %[[FREE:.*]] = async_barrier.acquire %[[ANSWERS]]
// CHECK: async_barrier.try_cancel %{{.*}} signal %[[ANSWERS]][%[[FREE]]]
// CHECK-NEXT: async_barrier.commit %[[ANSWERS]][%[[FREE]]] by tma
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK: async_barrier.cancelled
func.func @stealing(%out: memref<index>, %n: index) {
  tile.launch "k" grid %n stage pipelined warps 4 {
    %first = tile.program_id
    %step = tile.program_count
    scf.for %tile = %first to %n step %step {
      async_barrier.fence proxy_async {async_barrier.role = "load"}
      memref.store %tile, %out[] : memref<index>
    } {tile.independent, tile.stealing}
  }
  return
}

// One CTA of a cluster asks for all. The second of a pair issues no products, yet reads each answer.
// CHECK-LABEL: @stealing_in_pairs
// CHECK: async_barrier.role "load"
// CHECK: tile.cluster_rank axis 0
// CHECK: tile.cluster_rank axis 1
// CHECK: scf.if
// CHECK: async_barrier.try_cancel
// CHECK: async_barrier.role "mma"
// CHECK: scf.while
// CHECK: %[[ROW:.*]] = tile.cluster_rank axis 0
// CHECK: %[[TOP:.*]] = arith.cmpi eq, %[[ROW]], %c0
// CHECK-NEXT: scf.if %[[TOP]]
// CHECK-NEXT: async_barrier.fence tensor_after
// CHECK-NEXT: }
// CHECK-NEXT: async_barrier.wait
func.func @stealing_in_pairs(%n: index) {
  tile.launch "k" grid %n cluster [2, 2] paired stage pipelined warps 4 {
    %first = tile.program_id
    %step = tile.program_count
    scf.for %tile = %first to %n step %step {
      async_barrier.fence proxy_async {async_barrier.role = "load"}
      async_barrier.fence tensor_after {async_barrier.role = "mma"}
      async_barrier.sync warp
    } {tile.independent, tile.stealing}
  }
  return
}

// CHECK-LABEL: @first_of_a_pair_multiplies
// CHECK: async_barrier.role "mma"
// CHECK: tile.cluster_rank axis 0
// CHECK: scf.if
// CHECK-NEXT: scf.for
func.func @first_of_a_pair_multiplies(%n: index) {
  tile.launch "k" cluster [2, 1] paired stage pipelined warps 4 {
    scf.for %p = %n to %n step %n {
      async_barrier.fence tensor_after {async_barrier.role = "mma"}
    }
  }
  return
}
