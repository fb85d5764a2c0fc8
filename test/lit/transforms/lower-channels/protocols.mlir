// Counts, parities and fences follow from who signals and who reads.
// RUN: tirx-opt %s --tirx-lower-channels | FileCheck %s --implicit-check-not=async_barrier.channel

#threads = #layout.tile<(32, 2, 32, 2) : (2@reg, 1@warp, 1@lane, 1@reg)>
!matrix = memref<?x?xf16>
!slot = memref<64x64xf16, #layout.tile<(4096) : (1@mem)>, #tile.space<shared>>
!ring = memref<3x64x64xf16, #layout.tile<(12288) : (1@mem)>, #tile.space<shared>>
!sums = memref<64x64xf32, #layout.tile<(64, 64) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!sum_ring = memref<2x64x64xf32, #layout.tile<(2, 64, 64) : (64@tcol, 1@tlane, 1@tcol)>, #tile.space<tensor>>

// The cursors stand outside the loops, so slot and parity carry over from tile to tile.
// CHECK-LABEL: @tma_to_threads
// CHECK: %[[FULL:.*]] = async_barrier.mbarriers "a.full" size 3 arrivals 1
// CHECK: %[[FILLING:.*]] = async_barrier.cursor depth 3
// CHECK: %[[EMPTY:.*]] = async_barrier.mbarriers "a.empty" size 3 arrivals 8
// CHECK: %[[DRAINING:.*]] = async_barrier.cursor depth 3
// CHECK: async_barrier.fence mbarrier_init
// CHECK-NEXT: async_barrier.sync cta
// CHECK: async_barrier.role "compute"
// CHECK: %[[AT:.*]]:2 = async_barrier.next %[[DRAINING]]
// CHECK-NEXT: async_barrier.wait_parity %[[FULL]][%[[AT]]#0], %[[AT]]#1{{$}}
// CHECK: tile.read
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK-NEXT: async_barrier.arrive %[[EMPTY]][%[[AT]]#0] by threads
// CHECK: async_barrier.role "load"
// CHECK: %[[AT:.*]]:2 = async_barrier.next %[[FILLING]]
// CHECK: %[[FLIPPED:.*]] = arith.xori %[[AT]]#1, %true
// CHECK-NEXT: async_barrier.wait_parity %[[EMPTY]][%[[AT]]#0], %[[FLIPPED]] leader
// CHECK-NEXT: async_barrier.arrive %[[FULL]][%[[AT]]#0] by tma bytes 8192
// CHECK: tile.copy_in tma {{.*}} signal %[[FULL]][%[[AT]]#0]
// CHECK-NOT: async_barrier.arrive
func.func @tma_to_threads(%a: !matrix, %n: index) {
  tile.launch "k" stage specialized warps 9 {
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel "a" depth 3 [%ring] : !ring
    async_barrier.role "compute" first_warp 0 warps 8 {
      scf.for %p = %n to %n step %n {
        %slot = async_barrier.wait %channel
        %x = tile.view %ring[%slot, %n, %n] : !ring -> !slot
        %value = tile.read %x : !slot -> tensor<64x64xf16>
        async_barrier.release %channel[%slot] by threads
      }
    }
    async_barrier.role "load" first_warp 8 warps 1 {
      scf.for %p = %n to %n step %n {
        %slot = async_barrier.acquire %channel
        %x = tile.view %ring[%slot, %n, %n] : !ring -> !slot
        tile.copy_in tma %a[%p, %n] to %x signal %channel[%slot] : !matrix -> !slot
        async_barrier.commit %channel[%slot] by tma
      }
    }
  }
  return
}

// Each copying thread arrives. The tensor core reads through the other proxy, and its late
// arrivals are awaited before the CTA ends.
// CHECK-LABEL: @cp_async_to_tensor_core
// CHECK: %[[FULL:.*]] = async_barrier.mbarriers "a.full" size 3 arrivals 64
// CHECK: %[[EMPTY:.*]] = async_barrier.mbarriers "a.empty" size 3 arrivals 1
// CHECK: %[[SUMMED:.*]] = async_barrier.mbarriers "sums.full" size 2 arrivals 1
// CHECK: %[[READ:.*]] = async_barrier.mbarriers "sums.empty" size 2 arrivals 4
// CHECK: async_barrier.sync cta
// CHECK-NOT: async_barrier.sync
// CHECK: async_barrier.role "compute"
// CHECK: async_barrier.wait_parity %[[SUMMED]]
// CHECK-NEXT: async_barrier.fence tensor_after
// CHECK: tile.read
// CHECK-NEXT: async_barrier.fence tensor_before
// CHECK-NEXT: async_barrier.arrive %[[READ]]
// CHECK: async_barrier.role "load"
// CHECK: async_barrier.wait_parity %[[EMPTY]][{{.*}}], %{{[0-9]+$}}
// CHECK: async_barrier.arrive %[[FULL]][{{.*}}] by cp_async
// CHECK: scf.for %{{.*}} = %c0 to %c3
// CHECK: async_barrier.wait_parity %[[EMPTY]]
// CHECK: async_barrier.role "mma"
// CHECK: async_barrier.wait_parity %[[READ]][{{.*}} leader
// CHECK: async_barrier.wait_parity %[[FULL]][{{.*}} leader
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK-NEXT: async_barrier.fence tensor_after
// CHECK: tile.mma_into
// CHECK-NEXT: async_barrier.arrive %[[EMPTY]][{{.*}}] by mma
// CHECK-NEXT: async_barrier.arrive %[[SUMMED]][{{.*}}] by mma
func.func @cp_async_to_tensor_core(%a: !matrix, %n: index, %flag: i1) {
  tile.launch "k" stage specialized warps 7 {
    %ring = tile.alloc : !ring
    %operands = async_barrier.channel "a" depth 3 [%ring] : !ring
    %sum_ring = tile.alloc : !sum_ring
    %results = async_barrier.channel "sums" depth 2 [%sum_ring] : !sum_ring
    async_barrier.role "compute" first_warp 0 warps 4 {
      %slot = async_barrier.wait %results
      %sums = tile.view %sum_ring[%slot, %n, %n] : !sum_ring -> !sums
      %value = tile.read %sums : !sums -> tensor<64x64xf32>
      async_barrier.release %results[%slot] by threads
    }
    async_barrier.role "load" first_warp 4 warps 2 {
      %slot = async_barrier.acquire %operands
      %x = tile.view %ring[%slot, %n, %n] : !ring -> !slot
      tile.copy_in cp_async %a[%n, %n] to %x threads(#threads) : !matrix -> !slot
      async_barrier.commit %operands[%slot] by cp_async
    }
    async_barrier.role "mma" first_warp 6 warps 1 {
      %free = async_barrier.acquire %results
      %full = async_barrier.wait %operands
      %x = tile.view %ring[%full, %n, %n] : !ring -> !slot
      %sums = tile.view %sum_ring[%free, %n, %n] : !sum_ring -> !sums
      tile.mma_into %x, %x, %sums accumulate %flag : !slot, !slot, !sums
      async_barrier.release %operands[%full] by mma
      async_barrier.commit %results[%free] by mma
    }
  }
  return
}

// Two consumer roles both release. A plain copy is fenced for wgmma by the threads that made it.
// CHECK-LABEL: @two_consumers
// CHECK: async_barrier.mbarriers "a.full" size 3 arrivals 2
// CHECK: async_barrier.mbarriers "a.empty" size 3 arrivals 5
// CHECK: tile.copy_in plain
// CHECK-NEXT: async_barrier.fence proxy_async
// CHECK-NEXT: async_barrier.arrive {{.*}} by threads
func.func @two_consumers(%a: !matrix, %n: index) {
  tile.launch "k" stage specialized warps 7 {
    %ring = tile.alloc : !ring
    %channel = async_barrier.channel "a" depth 3 [%ring] : !ring
    async_barrier.role "first" first_warp 0 warps 4 {
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      %slot = async_barrier.wait %channel
      %x = tile.view %ring[%slot, %n, %n] : !ring -> !slot
      %sum = tile.mma wgmma %x, %x, %zero : !slot, !slot -> tensor<64x64xf32>
      async_barrier.release %channel[%slot] by threads
    }
    async_barrier.role "second" first_warp 4 warps 1 {
      %slot = async_barrier.wait %channel
      async_barrier.release %channel[%slot] by threads
    }
    async_barrier.role "load" first_warp 5 warps 2 {
      %slot = async_barrier.acquire %channel
      %x = tile.view %ring[%slot, %n, %n] : !ring -> !slot
      tile.copy_in plain %a[%n, %n] to %x threads(#threads) : !matrix -> !slot
      async_barrier.commit %channel[%slot] by threads
    }
  }
  return
}
