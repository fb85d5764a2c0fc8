// Roles, mbarriers and TMA, which are the same on both targets.
// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_90a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_100a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --emit=ptx | FileCheck %s --check-prefix=PTX --implicit-check-not=.local
// RUN: tirx-opt %s --emit=sass --arch=sm_90a 2>&1 | FileCheck %s --check-prefix=SASS --implicit-check-not=warning

!matrix = memref<?x?xf16>
// Two blocks of 64 columns, each as wide as the swizzle.
!wide = memref<64x128xf16, #layout.tile<(64, 2, 64) : (64@mem, 4096@mem, 1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!tall = memref<128x64xf16, #layout.tile<(8192) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>

func.func @main(%a: !matrix, %c: !matrix, %i: index) {
  // CHECK-LABEL: llvm.func @load(
  // CHECK-SAME: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}
  // CHECK: nvvm.prefetch tensormap
  // CHECK: nvvm.elect.sync
  // CHECK-COUNT-2: nvvm.mbarrier.init
  // CHECK: nvvm.fence.mbarrier.init
  // CHECK: nvvm.barrier0
  // CHECK: nvvm.elect.sync
  // CHECK: nvvm.mbarrier.arrive.expect_tx
  // CHECK: nvvm.elect.sync
  // CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
  // CHECK-NOT: {{predicate|nvvm.cp.async.bulk}}
  // CHECK: mbarrier.try_wait.parity
  // PTX: .param .align 64 .b8 load_param_{{[0-9]}}[128]
  // SASS-DAG: UTMALDG.2D
  tile.launch "load" stage allocated warps 4 shared_bytes 16400 {
    %buffer = tile.alloc offset 0 : !wide
    %full = async_barrier.mbarriers size 2 arrivals 1 offset 16384
    %cursor = async_barrier.cursor depth 2
    async_barrier.fence mbarrier_init
    async_barrier.sync cta
    %slot, %parity = async_barrier.next %cursor
    async_barrier.arrive %full[%slot] by tma bytes 16384
    tile.copy_in tma %a[%i, %i] to %buffer signal %full[%slot] : !matrix -> !wide, !async_barrier.mbarriers
    async_barrier.wait_parity %full[%slot], %parity
  }

  // CHECK-LABEL: llvm.func @store(
  // CHECK: nvvm.fence.proxy {{.*}}async.shared
  // CHECK: nvvm.bar.warp.sync
  // CHECK: nvvm.elect.sync
  // CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
  // CHECK-NEXT: nvvm.cp.async.bulk.commit.group
  // CHECK: nvvm.cp.async.bulk.wait_group 0 {read}
  // SASS-DAG: UTMASTG.2D
  tile.launch "store" stage allocated warps 4 shared_bytes 16384 {
    %buffer = tile.alloc offset 0 : !tall
    async_barrier.fence proxy_async
    async_barrier.sync warp
    tile.copy_out tma %buffer to %c[%i, %i] threads(#layout.tile<(4, 32, 64) : (1@warp, 1@lane, 1@reg)>) scope warp : !tall -> !matrix
    async_barrier.wait_stores pending 0 scope warp
  }

  // A warpgroup sets its registers once, for all of its roles. Each role has its own named barrier.
  // CHECK-LABEL: llvm.func @roles(
  // CHECK-SAME: nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 384>
  // CHECK: nvvm.setmaxregister increase 232
  // CHECK: "bar.sync 1, 256;"
  // CHECK: nvvm.setmaxregister decrease 40
  // CHECK: "bar.sync 2, 64;"
  // CHECK-NOT: nvvm.setmaxregister
  // CHECK: nvvm.bar.warp.sync
  // SASS-DAG: USETMAXREG
  tile.launch "roles" stage allocated warps 12 {
    async_barrier.role "mma" first_warp 10 warps 1 registers 40 {
      async_barrier.sync role
    }
    async_barrier.role "compute" first_warp 0 warps 8 registers 232 {
      async_barrier.sync role
    }
    async_barrier.role "load" first_warp 8 warps 2 registers 40 {
      async_barrier.sync role
    }
  }
  return
}
