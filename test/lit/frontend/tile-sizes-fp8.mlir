// RUN: tirx-opt %s --split-input-file --arch=sm_90a --emit=tile | FileCheck %s

// 132 tiles of 256x144 fill the SMs once.
// CHECK-LABEL: @along_k
// CHECK: tile.mma {{.*}} -> tensor<256x144xf32>
!a = memref<256x4096xf8E4M3FN>
!b = memref<19008x4096xf8E4M3FN>
!c = memref<256x19008xf32>
func.func @along_k(%a: !a, %b: !b, %c: !c) {
  linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !a, !b) outs(%c : !c)
  return
}

// -----

// They leave no registers to transpose an operand with.
// CHECK-LABEL: @along_n
// CHECK-NOT: 256x144
// CHECK: tile.store
!a = memref<256x4096xf8E4M3FN>
!b = memref<4096x19008xf8E4M3FN>
!c = memref<256x19008xf32>
func.func @along_n(%a: !a, %b: !b, %c: !c) {
  linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
  return
}
