// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_90a | mlir-opt | FileCheck %s
// RUN: tirx-opt %s --emit=sass --arch=sm_90a 2>&1 | FileCheck %s --check-prefix=SASS --implicit-check-not=warning
// SASS: HGMMA.64x64x16.F32.BF16

#fragments = #layout.tile<(4, 2, 8, 8, 4, 2) : (1@warp, 2@reg, 4@lane, 4@reg, 1@lane, 1@reg)>
!sum = tensor<64x64xf32, #fragments>
!narrow = tensor<64x64xbf16, #fragments>
!by_rows = memref<64x64xbf16, #layout.tile<(64, 64) : (64@mem, 1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!by_columns = memref<64x64xbf16, #layout.tile<(64, 64) : (1@mem, 64@mem) swizzle (3, 3, 3)>, #tile.space<shared>>

func.func @main(%c: memref<?x?xf32>, %i: index) {
  // The first step discards the accumulator in place of adding zeros. The last two numbers say that
  // both operands run along K.
  // CHECK-LABEL: llvm.func @from_zero(
  // CHECK: wgmma.fence.sync.aligned
  // CHECK: wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {{[^;]*}}, 0, 1, 1, 0, 0;
  // CHECK-COUNT-3: wgmma.mma_async{{[^;]*}}, 1, 1, 1, 0, 0;
  // CHECK-NOT: wgmma.mma_async
  // CHECK: nvvm.wgmma.commit.group.sync.aligned
  // CHECK: "wgmma.wait_group.sync.aligned 0;", "=f,=f,
  tile.launch "from_zero" stage allocated warps 4 shared_bytes 16384 {
    %zero = arith.constant dense<0.0> : !sum
    %a = tile.alloc offset 0 : !by_rows
    %b = tile.alloc offset 8192 : !by_columns
    %sum = tile.mma wgmma %a, %b, %zero : !by_rows, !by_columns -> !sum
    tile.store %sum, %c[%i, %i] : !sum, memref<?x?xf32>
  }

  // The accumulators pass through the wait, so that no use of them can move above it.
  // CHECK-LABEL: llvm.func @transposed_and_async(
  // CHECK-COUNT-4: wgmma.mma_async{{[^;]*}}, 1, 1, 1, 1, 1;
  // CHECK-NOT: wgmma.wait_group
  // CHECK: "wgmma.wait_group.sync.aligned 1;"
  // CHECK: "wgmma.wait_group.sync.aligned 0;", "=f,=f,
  tile.launch "transposed_and_async" stage allocated warps 4 shared_bytes 8192 {
    %start = tile.load %c[%i, %i] : memref<?x?xf32> -> !sum
    %b = tile.alloc offset 0 : !by_rows
    %a = tile.transpose %b : !by_rows -> !by_columns
    %sum = tile.mma wgmma async %a, %b, %start : !by_columns, !by_rows -> !sum
    async_barrier.wait_mma pending 1
    %done = async_barrier.wait_mma pending 0 [%sum] : !sum
    tile.store %done, %c[%i, %i] : !sum, memref<?x?xf32>
  }

  // CHECK-LABEL: llvm.func @a_in_registers(
  // CHECK: wgmma.mma_async{{[^;]*}}}, {$32, $33, $34, $35}, $36, 0, 1, 1, 0;
  // CHECK-COUNT-4: nvvm.stmatrix
  // CHECK-NOT: nvvm.stmatrix
  tile.launch "a_in_registers" stage allocated warps 4 shared_bytes 16384 {
    %zero = arith.constant dense<0.0> : !sum
    %wide = tile.load %c[%i, %i] : memref<?x?xf32> -> !sum
    %a = arith.truncf %wide : !sum to !narrow
    %b = tile.alloc offset 0 : !by_columns
    %sum = tile.mma wgmma %a, %b, %zero : !narrow, !by_columns -> !sum
    %rounded = arith.truncf %sum : !sum to !narrow
    %staging = tile.alloc offset 8192 : !by_rows
    tile.write %rounded, %staging : !narrow, !by_rows
  }

  // CHECK-LABEL: llvm.func @plain(
  // CHECK-NOT: wgmma
  // CHECK: llvm.intr.fma
  // CHECK-NOT: wgmma
  // CHECK: llvm.return
  tile.launch "plain" stage allocated warps 4 shared_bytes 8192 {
    %zero = arith.constant dense<0.0> : !sum
    %a = tile.alloc offset 0 : !by_rows
    %sum = tile.mma plain %a, %a, %zero : !by_rows, !by_rows -> !sum
    tile.store %sum, %c[%i, %i] : !sum, memref<?x?xf32>
  }
  return
}
