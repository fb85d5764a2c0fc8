// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_100a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --emit=sass 2>&1 | FileCheck %s --check-prefix=SASS --implicit-check-not=warning
// SASS-DAG: UTCHMMA
// SASS-DAG: UTCBAR
// SASS-DAG: LDTM
// SASS-DAG: STTM

!rows = tensor<128x64xf32, #layout.tile<(4, 32, 64) : (1@warp, 1@lane, 1@reg)>>
!a = memref<128x64xbf16, #layout.tile<(8192) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!b = memref<64x64xbf16, #layout.tile<(4096) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!sums = memref<128x64xf32, #layout.tile<(128, 64) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!narrow_rows = tensor<128x64xbf16, #layout.tile<(4, 32, 64) : (1@warp, 1@lane, 1@reg)>>
!narrow = memref<128x64xbf16, #layout.tile<(128, 64) : (1@tlane, 1@tcol)>, #tile.space<tensor>>

func.func @main(%c: memref<?x?xf32>, %i: index, %flag: i1) {
  // The instruction descriptor, 0x08110490, says: M = 128 (bits 24 on), N = 64 (17 on), B runs along
  // N (16), both operands are bf16 (7, 10), and the result is f32 (4). Only the first of the four
  // steps may discard the accumulator.
  // CHECK-LABEL: llvm.func @product(
  // CHECK: nvvm.tcgen05.alloc
  // CHECK-NEXT: nvvm.tcgen05.relinquish_alloc_permit
  // CHECK: nvvm.barrier0
  // CHECK: nvvm.elect.sync
  // CHECK: %[[SHAPE:.*]] = llvm.mlir.constant(135333008 : i32)
  // CHECK: nvvm.tcgen05.mma {{.*}}, %[[SHAPE]], %[[FLAG:[0-9]+]] {
  // CHECK-NOT: %[[FLAG]] {
  // CHECK-COUNT-3: nvvm.tcgen05.mma {{.*}}, %[[SHAPE]],
  // CHECK-NOT: nvvm.tcgen05.mma
  // CHECK: nvvm.elect.sync
  // CHECK: nvvm.tcgen05.commit
  // CHECK: nvvm.tcgen05.fence <before>
  // CHECK-NEXT: nvvm.barrier0
  // CHECK: nvvm.tcgen05.dealloc
  tile.launch "product" stage allocated warps 4 shared_bytes 24584 tensor_columns 64 {
    %c0 = arith.constant 0 : index
    %a = tile.alloc offset 0 : !a
    %b = tile.alloc offset 16384 : !b
    %sums = tile.alloc offset 0 : !sums
    %done = async_barrier.mbarriers size 1 arrivals 1 offset 24576
    tile.mma_into %a, %b, %sums accumulate %flag : !a, !b, !sums
    async_barrier.arrive %done[%c0] by mma
  }

  // CHECK-LABEL: llvm.func @in_place(
  // CHECK: nvvm.tcgen05.ld {{.*}}shape_32x32b{{.*}} : vector<64xi32>
  // CHECK: nvvm.tcgen05.wait <load>
  // CHECK-COUNT-64: llvm.fneg
  // CHECK: nvvm.tcgen05.st {{.*}}shape_32x32b{{.*}} : vector<64xi32>
  // CHECK-NEXT: nvvm.tcgen05.wait <store>
  tile.launch "in_place" stage allocated warps 4 tensor_columns 64 {
    %sums = tile.alloc offset 0 : !sums
    %x = tile.read %sums if %flag : !sums -> !rows
    %y = arith.negf %x : !rows
    tile.write %y, %sums : !rows, !sums
  }

  // 64 halves take 32 columns, and each step of the product reads 8 of them.
  // CHECK-LABEL: llvm.func @operand_in_tensor_memory(
  // CHECK-COUNT-2: nvvm.tcgen05.st {{.*}} : vector<16xi32>
  // CHECK-COUNT-4: nvvm.tcgen05.mma {{.*}} : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1)
  tile.launch "operand_in_tensor_memory" stage allocated warps 4 shared_bytes 8200 tensor_columns 128 {
    %b = tile.alloc offset 0 : !b
    %scores = tile.alloc offset 0 : !sums
    %sums = tile.alloc offset 64 : !sums
    %x = tile.read %scores : !sums -> !rows
    %y = arith.truncf %x : !rows to !narrow_rows
    %a = tile.reuse %scores : !sums -> !narrow
    tile.write %y, %a : !narrow_rows, !narrow
    tile.mma_into %a, %b, %sums accumulate %flag : !narrow, !b, !sums
    %done = async_barrier.mbarriers size 1 arrivals 1 offset 8192
    %c0 = arith.constant 0 : index
    async_barrier.arrive %done[%c0] by mma
  }
  return
}
