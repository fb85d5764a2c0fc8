// What threads do for themselves, which is the same on both targets.
// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_90a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_100a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --emit=cubin --arch=sm_90a -o %t 2>&1 | count 0

#runs = #layout.tile<(4, 32, 4) : (1@warp, 1@lane, 1@reg)>
#single = #layout.tile<(32) : (1@lane)>
#everywhere = #layout.tile<() : () replica (4, 32) : (1@warp, 1@lane)>
!vector = memref<?xf32>
!runs = tensor<512xf32, #runs>
!single = tensor<32xf32, #single>
!buffer = memref<512xf32, #layout.tile<(512) : (1@mem)>, #tile.space<shared>>
!partials = memref<4xf32, #layout.tile<(4) : (1@mem)>, #tile.space<shared>>

// CHECK-NOT: func.func
// CHECK-DAG: llvm.mlir.global {{.*}}@tirx_plan(
// CHECK-DAG: llvm.mlir.global external @tirx_shared() {{.*}}alignment = 1024
func.func @main(%a: !vector, %c: !vector, %i: index, %scale: f32, %flag: i1) {
  // CHECK-LABEL: llvm.func @aligned(
  // CHECK-SAME: nvvm.kernel, nvvm.reqntid = array<i32: 128>
  // CHECK: llvm.icmp "ult" %{{.*}} : i64
  // CHECK: ld.global.v4.b32
  // CHECK-NOT: ld.global
  // CHECK-COUNT-4: llvm.fmul {{.*}}contract
  // CHECK: st.global.v4.b32
  // CHECK-NOT: st.global
  tile.launch "aligned" stage allocated warps 4 {
    %x = tile.load %a[%i] align 16 : !vector -> !runs
    %scales = tile.broadcast %scale : f32 -> !runs
    %y = arith.mulf %x, %scales : !runs
    tile.store %y, %c[%i] align 16 : !runs, !vector
  }

  // Each element has its own bounds check and starts as the padding.
  // CHECK-LABEL: llvm.func @unaligned(
  // CHECK: llvm.mlir.constant(7.000000e+00 : f32)
  // CHECK-COUNT-4: "@$2 ld.global.b32
  // CHECK-COUNT-4: "@$2 st.global.b32
  tile.launch "unaligned" stage allocated warps 4 {
    %x = tile.load %a[%i] pad(7.0 : f32) : !vector -> !runs
    tile.store %x, %c[%i] : !runs, !vector
  }

  // Host scalars become parameters of their own types, with a byte for a flag.
  // CHECK-LABEL: llvm.func @scalars(
  // CHECK-SAME: i8,
  // CHECK-SAME: f32
  // CHECK: nvvm.read.ptx.sreg.ctaid.x
  // CHECK: llvm.cond_br
  // CHECK: st.global.b32
  tile.launch "scalars" grid %i stage allocated warps 1 {
    %id = tile.program_id
    scf.if %flag {
      memref.store %scale, %c[%id] : !vector
    }
  }

  // CHECK-LABEL: llvm.func @functions(
  // CHECK: ex2.approx.ftz.f32
  // CHECK: llvm.call @__nv_tanhf
  // CHECK: llvm.intr.sqrt
  tile.launch "functions" stage allocated warps 1 {
    %x = tile.load %a[%i] : !vector -> !single
    %0 = math.exp %x : !single
    %1 = math.tanh %0 : !single
    %2 = math.sqrt %1 : !single
    tile.store %2, %c[%i] : !single, !vector
  }

  // CHECK-LABEL: llvm.func @loop(
  // CHECK: ^{{.*}}(%{{[0-9]+}}: i64, %{{[0-9]+}}: f32, %{{[0-9]+}}: f32, %{{[0-9]+}}: f32, %{{[0-9]+}}: f32):
  tile.launch "loop" stage allocated warps 4 {
    %c1 = arith.constant 1 : index
    %twos = arith.constant dense<2.0> : !runs
    %last = scf.for %p = %c1 to %i step %c1 iter_args(%power = %twos) -> !runs {
      %square = arith.mulf %power, %power : !runs
      scf.yield %square : !runs
    }
    tile.store %last, %c[%i] align 16 : !runs, !vector
  }

  // CHECK-LABEL: llvm.func @through_shared_memory(
  // CHECK: nvvm.cp.async.shared.global {{.*}}, 16, cache = cg
  // CHECK: nvvm.cp.async.mbarrier.arrive {{.*}}noinc = true
  // CHECK: mbarrier.try_wait.parity
  // CHECK: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<3> -> vector<4x
  tile.launch "through_shared_memory" stage allocated warps 4 shared_bytes 2056 {
    %c0 = arith.constant 0 : index
    %false = arith.constant false
    %buffer = tile.alloc offset 0 : !buffer
    %full = async_barrier.mbarriers size 1 arrivals 128 offset 2048
    async_barrier.sync cta
    tile.copy_in cp_async %a[%i] to %buffer align 16 threads(#runs) : !vector -> !buffer
    async_barrier.arrive %full[%c0] by cp_async
    async_barrier.wait_parity %full[%c0], %false
    %x = tile.read %buffer : !buffer -> !runs
    tile.store %x, %c[%i] align 16 : !runs, !vector
  }

  // In each thread, then over 32 lanes, then over the warps.
  // CHECK-LABEL: llvm.func @reduction(
  // CHECK-COUNT-3: llvm.intr.maximum
  // CHECK-COUNT-5: nvvm.shfl.sync bfly
  // CHECK-NOT: nvvm.shfl.sync bfly
  // CHECK: llvm.store {{.*}} !llvm.ptr<3>
  // CHECK: nvvm.barrier0
  // CHECK-COUNT-4: llvm.load {{.*}} !llvm.ptr<3>
  tile.launch "reduction" stage allocated warps 4 shared_bytes 16 {
    %partials = tile.alloc offset 0 : !partials
    %x = tile.load %a[%i] align 16 : !vector -> !runs
    %peak = tile.reduce max %x axis 0 : !runs -> tensor<f32, #everywhere> scratch %partials : !partials
    tile.store %peak, %c[%i] : tensor<f32, #everywhere>, !vector
  }

  // Names become distinct PTX identifiers.
  // CHECK-LABEL: llvm.func @kernel_1st_try(
  // CHECK-LABEL: llvm.func @kernel_1st_try_1(
  tile.launch "1st try" stage allocated warps 1 {
  }
  tile.launch "1st-try" stage allocated warps 2 {
  }
  // CHECK-LABEL: llvm.func @kernel_WARP_SZ(
  tile.launch "WARP_SZ" stage allocated warps 3 {
  }
  // A launch with the code of an earlier one gets no function.
  // CHECK-NOT: llvm.func @again
  tile.launch "again" stage allocated warps 2 {
  }
  return
}
