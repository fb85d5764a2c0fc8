// RUN: tirx-opt %s --split-input-file --tirx-normalize | FileCheck %s

// Calls are inlined, and what the entry does not need is dropped.
// CHECK-NOT:   ml_program.global
// CHECK-LABEL: func.func @calls
// CHECK-NOT:     call
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK-NOT:   @helper
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @calls(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = call @helper(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
func.func private @helper(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.exp %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// CHECK-LABEL: func.func @named_ops
// CHECK:         linalg.generic {{.*}} iterator_types = ["parallel", "parallel"]
// CHECK:         linalg.generic {{.*}} iterator_types = ["parallel", "parallel", "reduction"]
// CHECK:         linalg.generic {{.*}} iterator_types = ["parallel", "reduction"]
func.func @named_ops(%a: tensor<8x8xf32>, %c: tensor<8x8xf32>, %s: tensor<8xf32>) -> tensor<8xf32> {
  %t = linalg.transpose ins(%a : tensor<8x8xf32>) outs(%c : tensor<8x8xf32>) permutation = [1, 0]
  %p = linalg.matmul ins(%a, %t : tensor<8x8xf32>, tensor<8x8xf32>) outs(%c : tensor<8x8xf32>) -> tensor<8x8xf32>
  %r = linalg.reduce { arith.addf } ins(%p : tensor<8x8xf32>) outs(%s : tensor<8xf32>) dimensions = [1]
  return %r : tensor<8xf32>
}

// -----

// A program on tiles is left as it was written, dead constant and all.
// CHECK-LABEL: func.func @on_tiles
// CHECK:         arith.constant 7
// CHECK:         arith.addf {{.*}} : tensor<8xf32>
func.func @on_tiles(%x: memref<8xf32>, %i: index) {
  %dead = arith.constant 7 : index
  %v = tile.load %x[%i] : memref<8xf32> -> tensor<8xf32>
  %w = arith.addf %v, %v : tensor<8xf32>
  tile.store %w, %x[%i] : tensor<8xf32>, memref<8xf32>
  return
}
