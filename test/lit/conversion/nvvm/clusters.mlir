// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_100a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --emit=sass 2>&1 | FileCheck %s --check-prefix=SASS --implicit-check-not=warning
// SASS-DAG: UTMALDG.2D.MULTICAST
// SASS-DAG: UTMALDG.2D.2CTA
// SASS-DAG: UTCHMMA.2CTA
// SASS-DAG: UGETNEXTWORKID

!matrix = memref<?x?xbf16>
!a = memref<128x64xbf16, #layout.tile<(8192) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!half = memref<64x64xbf16, #layout.tile<(4096) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!sums = memref<128x128xf32, #layout.tile<(128, 128) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!answer = memref<4xi32, #layout.tile<(4) : (1@mem)>, #tile.space<shared>>

func.func @main(%a: !matrix, %out: memref<?xindex>, %i: index, %flag: i1) {
  // CTAs are numbered down the columns, so the first row of a 2x2 cluster is the mask 0b101. Each
  // CTA fetches one box for both.
  // CHECK-LABEL: llvm.func @multicast(
  // CHECK-SAME: nvvm.cluster_dim = array<i32: 4, 1, 1>
  // CHECK: nvvm.cluster.arrive.relaxed
  // CHECK-NEXT: nvvm.cluster.wait
  // CHECK: nvvm.read.ptx.sreg.cluster.ctarank
  // CHECK: %[[ROW:.*]] = llvm.mlir.constant(5 : i32)
  // CHECK: llvm.shl %[[ROW]],
  // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} multicast_mask =
  // CHECK-NOT: nvvm.cp.async.bulk
  // CHECK: nvvm.mapa
  // CHECK-NEXT: nvvm.mbarrier.arrive %{{.*}} : !llvm.ptr<7>
  // CHECK: nvvm.cluster.arrive {
  tile.launch "multicast" cluster [2, 2] stage allocated warps 4 shared_bytes 16392 {
    %buffer = tile.alloc offset 0 : !a
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 16384
    async_barrier.sync cluster relaxed
    tile.copy_in tma %a[%i, %i] to %buffer signal %full[%i] multicast [1] : !matrix -> !a, !async_barrier.mbarriers
    async_barrier.arrive %full[%i] by threads to cross
    async_barrier.sync cluster
  }

  // The instruction descriptor, 0x10210490, has the M = 256 and N = 128 of the pair. The load is
  // not predicated, which would lose its CTA group.
  // CHECK-LABEL: llvm.func @pair(
  // CHECK: nvvm.cluster.wait
  // CHECK: nvvm.tcgen05.alloc {{.*}}cta_2
  // CHECK: nvvm.mapa
  // CHECK: "cp.async.bulk.tensor.2d.{{.*}}.cta_group::2 [$0]
  // CHECK: %[[SHAPE:.*]] = llvm.mlir.constant(270599312 : i32)
  // CHECK-COUNT-4: nvvm.tcgen05.mma {{.*}}, %[[SHAPE]], {{.*}}cta_2
  // CHECK: nvvm.tcgen05.commit {{.*}} multicast_mask = {{.*}}cta_2
  // CHECK: nvvm.cluster.wait
  // CHECK: nvvm.tcgen05.dealloc {{.*}}cta_2
  tile.launch "pair" cluster [2, 1] paired stage allocated warps 4 shared_bytes 24584 tensor_columns 128 {
    %x = tile.alloc offset 0 : !a
    %y = tile.alloc offset 16384 : !half
    %sums = tile.alloc offset 0 : !sums
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 24576
    tile.copy_in tma %a[%i, %i] to %x signal %full[%i] paired : !matrix -> !a, !async_barrier.mbarriers
    tile.mma_into paired %x, %y, %sums accumulate %flag : !a, !half, !sums
    async_barrier.arrive %full[%i] by mma to column
  }

  // A program is a whole cluster, both in the grid and in the answer.
  // CHECK-LABEL: llvm.func @stealing(
  // CHECK: nvvm.clusterlaunchcontrol.try.cancel multicast
  // CHECK: @cancelled clusterlaunchcontrol.query_cancel.get_first_ctaid::x
  // CHECK: %[[FIRST:.*]] = nvvm.shfl.sync idx
  // CHECK: llvm.udiv %[[FIRST]], %[[SIZE:[0-9]+]]
  // CHECK: %[[CTA:.*]] = nvvm.read.ptx.sreg.ctaid.x
  // CHECK: llvm.udiv %[[CTA]], %[[SIZE]]
  tile.launch "stealing" grid %i cluster [2, 1] stage allocated warps 4 shared_bytes 24 {
    %answer = tile.alloc offset 0 : !answer
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 16
    async_barrier.try_cancel %answer signal %full[%i] : !answer, !async_barrier.mbarriers
    %taken, %next = async_barrier.cancelled %answer : !answer
    %own = tile.program_id
    memref.store %next, %out[%own] : memref<?xindex>
  }

  // A warp that only issues work elects its thread once.
  // CHECK-LABEL: llvm.func @solo(
  // CHECK: nvvm.mbarrier.init
  // CHECK: nvvm.elect.sync
  // CHECK-NOT: nvvm.elect.sync
  // CHECK: mbarrier.try_wait.parity
  // CHECK-NOT: nvvm.elect.sync
  // CHECK: nvvm.cp.async.bulk.tensor
  // CHECK: nvvm.bar.warp.sync
  tile.launch "solo" stage allocated warps 2 shared_bytes 16392 {
    %buffer = tile.alloc offset 0 : !a
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 16384
    async_barrier.role "load" first_warp 1 warps 1 {
      async_barrier.wait_parity %full[%i], %flag leader
      async_barrier.arrive %full[%i] by tma bytes 16384
      tile.copy_in tma %a[%i, %i] to %buffer signal %full[%i] : !matrix -> !a, !async_barrier.mbarriers
    }
  }
  return
}
