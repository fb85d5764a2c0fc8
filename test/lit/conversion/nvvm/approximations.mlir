// RUN: tirx-opt %s --tirx-to-nvvm=arch=sm_100a | mlir-opt | FileCheck %s --implicit-check-not=skip_ones

!rows = tensor<128x16xf32, #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>>
!row = tensor<128xf32, #layout.tile<(4, 32) : (1@warp, 1@lane)>>
!sums = memref<128x16xf32, #layout.tile<(128, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>

func.func @main(%factors: memref<128xf32>, %i: index, %flag: i1) {
  // Of a thread's 16 elements, two pairs go to the polynomial.
  // CHECK-LABEL: llvm.func @polynomial(
  // CHECK-COUNT-6: ex2.approx
  // CHECK-NOT: ex2.approx
  // CHECK-COUNT-6: llvm.intr.fma
  // CHECK-COUNT-6: ex2.approx
  // CHECK-NOT: ex2.approx
  // CHECK-COUNT-6: llvm.intr.fma
  // CHECK-NOT: {{ex2.approx|llvm.intr.fma}}
  tile.launch "polynomial" stage allocated warps 4 tensor_columns 32 {
    %sums = tile.alloc offset 0 : !sums
    %x = tile.read %sums : !sums -> !rows
    %y = math.exp2 %x {tile.polynomial} : !rows
    tile.write %y, %sums : !rows, !sums
  }

  // CHECK-LABEL: llvm.func @in_place(
  // CHECK-NOT: nvvm.tcgen05.ld
  // CHECK: llvm.fcmp "une"
  // CHECK-NOT: llvm.fcmp
  // CHECK: nvvm.vote.sync any
  // CHECK: llvm.cond_br
  // CHECK: nvvm.tcgen05.ld
  // CHECK-COUNT-16: llvm.fmul
  // CHECK: nvvm.tcgen05.st
  // CHECK-NEXT: nvvm.tcgen05.wait <store>
  // CHECK-NEXT: llvm.br
  tile.launch "in_place" stage allocated warps 4 tensor_columns 32 {
    %sums = tile.alloc offset 0 : !sums
    %factor = tile.load %factors[%i] : memref<128xf32> -> !row
    %x = tile.read %sums if %flag : !sums -> !rows
    %wide = tile.broadcast %factor dims [0] : !row -> !rows
    %y = arith.mulf %x, %wide {tile.skip_ones} : !rows
    tile.write %y, %sums : !rows, !sums
  }

  // A copy must be made whatever the factors are.
  // CHECK-LABEL: llvm.func @elsewhere(
  // CHECK: nvvm.tcgen05.ld
  // CHECK: nvvm.vote.sync any
  // CHECK-COUNT-16: llvm.fmul
  // CHECK-NEXT: llvm.br
  // CHECK: nvvm.tcgen05.st
  tile.launch "elsewhere" stage allocated warps 4 tensor_columns 32 {
    %from = tile.alloc offset 0 : !sums
    %to = tile.alloc offset 16 : !sums
    %factor = tile.load %factors[%i] : memref<128xf32> -> !row
    %x = tile.read %from : !sums -> !rows
    %wide = tile.broadcast %factor dims [0] : !row -> !rows
    %y = arith.mulf %x, %wide {tile.skip_ones} : !rows
    tile.write %y, %to : !rows, !sums
  }

  // CHECK-LABEL: llvm.func @overwritten_meanwhile(
  // CHECK: nvvm.tcgen05.ld
  // CHECK: nvvm.tcgen05.st
  // CHECK: nvvm.vote.sync any
  // CHECK-COUNT-16: llvm.fmul
  // CHECK-NEXT: llvm.br
  // CHECK: nvvm.tcgen05.st
  tile.launch "overwritten_meanwhile" stage allocated warps 4 tensor_columns 32 {
    %sums = tile.alloc offset 0 : !sums
    %factor = tile.load %factors[%i] : memref<128xf32> -> !row
    %x = tile.read %sums : !sums -> !rows
    %wide = tile.broadcast %factor dims [0] : !row -> !rows
    tile.write %wide, %sums : !rows, !sums
    %y = arith.mulf %x, %wide {tile.skip_ones} : !rows
    tile.write %y, %sums : !rows, !sums
  }
  return
}
