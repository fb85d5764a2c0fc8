// By default, warpgroups take tiles in turn only if one alone can do all of a tile's work well.
// RUN: sed 's/DEPTH/4096/g; s/WIDTH/160/g; s/COLUMNS/3840/g' %s | tirx-opt --arch=sm_90a --emit=placed | FileCheck %s --check-prefix=TURNS
// TURNS: tile.alternating

// The sums leave no registers for what is added to them.
// RUN: sed 's/DEPTH/4096/g; s/WIDTH/192/g; s/COLUMNS/3840/g' %s | tirx-opt --arch=sm_90a --emit=placed | FileCheck %s
// Nor for a matrix that is read an element at a time.
// RUN: sed 's/DEPTH/4096/g; s/WIDTH/160/g; s/COLUMNS/3841/g' %s | tirx-opt --arch=sm_90a --emit=placed | FileCheck %s
// TMA cannot load these operands, so one warpgroup would be left with every tile.
// RUN: sed 's/DEPTH/4094/g; s/WIDTH/160/g; s/COLUMNS/3840/g' %s | tirx-opt --arch=sm_90a --emit=placed | FileCheck %s
// A program that loops over tiles of its own would store them while it has the turn.
// RUN: sed 's/DEPTH/4096/g; s/WIDTH/160/g; s/COLUMNS/3840/g; s|// LOOP||' %s | tirx-opt --arch=sm_90a --emit=placed | FileCheck %s
// CHECK: tile.launch {{.*}} warps 8
// CHECK-NOT: tile.alternating

!operand = memref<4096xDEPTHxbf16>
!result = memref<4096xCOLUMNSxf32>
!sum = tensor<128xWIDTHxf32>
func.func @main(%a: !operand, %b: !operand, %c: !result) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %k = arith.constant DEPTH : index
  %zero = arith.constant dense<0.0> : !sum
  scf.forall (%i, %j) = (0, 0) to (4096, COLUMNS) step (128, WIDTH) {
    // LOOP scf.for %again = %c0 to %k step %c64 {
    %total = scf.for %p = %c0 to %k step %c64 iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] : !operand -> tensor<128x64xbf16>
      %rows = tile.load %b[%j, %p] : !operand -> tensor<WIDTHx64xbf16>
      %y = tile.transpose %rows : tensor<WIDTHx64xbf16> -> tensor<64xWIDTHxbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64xWIDTHxbf16> -> !sum
      scf.yield %next : !sum
    }
    %before = tile.load %c[%i, %j] : !result -> !sum
    %after = arith.addf %before, %total : !sum
    tile.store %after, %c[%i, %j] : !sum, !result
    // LOOP }
  }
  return
}
