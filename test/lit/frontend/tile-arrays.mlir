// RUN: tirx-opt %s --split-input-file --tirx-normalize --tirx-fuse --tirx-tile | FileCheck %s

// CHECK-LABEL: func.func @row_maximum
// CHECK:         %[[LOWEST:.*]] = arith.constant dense<0xFF800000> : tensor<4x1024xf32>
// CHECK:         %[[ROWS:.*]] = arith.select %{{.*}}, %{{.*}}, %[[LOWEST]]
// CHECK:         tile.reduce max %[[ROWS]] axis 1
func.func @row_maximum(%x: tensor<300x1000xf32>, %init: tensor<300xf32>) -> tensor<300xf32> {
  %m = linalg.reduce { arith.maximumf } ins(%x : tensor<300x1000xf32>) outs(%init : tensor<300xf32>) dimensions = [1]
  return %m : tensor<300xf32>
}

// -----

// CHECK-LABEL: func.func @narrow_sum
// CHECK:         scf.for {{.*}} -> (tensor<4096xf32>)
// CHECK:         tile.reduce add {{.*}} -> tensor<f32>
// CHECK:         arith.truncf
func.func @narrow_sum(%x: tensor<?xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %s = linalg.reduce { arith.addf } ins(%x : tensor<?xbf16>) outs(%init : tensor<bf16>) dimensions = [0]
  return %s : tensor<bf16>
}

// -----

// Both sides are read and written in whole lines.
// CHECK-LABEL: func.func @transpose
// CHECK:         %[[X:.*]] = tile.load {{.*}} -> tensor<64x64xf32>
// CHECK-NEXT:    tile.transpose %[[X]]
func.func @transpose(%x: tensor<500x700xf32>) -> tensor<700x500xf32> {
  %empty = tensor.empty() : tensor<700x500xf32>
  %t = linalg.transpose ins(%x : tensor<500x700xf32>) outs(%empty : tensor<700x500xf32>) permutation = [1, 0]
  return %t : tensor<700x500xf32>
}

// -----

// A slice is a view, and every result has a buffer of its own.
// CHECK-LABEL: func.func @views
// CHECK:         %[[VIEW:.*]] = memref.subview %arg0[2, 0] [4, 8] [1, 1]
// CHECK:         %[[FIRST:.*]] = tile.result
// CHECK:           tile.load %[[VIEW]]
// CHECK:         %[[SECOND:.*]] = tile.result
// CHECK:           tile.load %arg0
// CHECK:         return %[[FIRST]], %[[SECOND]]
func.func @views(%x: tensor<8x8xi32>) -> (tensor<4x8xi32>, tensor<8x8xi32>) {
  %rows = tensor.extract_slice %x[2, 0] [4, 8] [1, 1] : tensor<8x8xi32> to tensor<4x8xi32>
  return %rows, %x : tensor<4x8xi32>, tensor<8x8xi32>
}

// -----

// CHECK-LABEL: func.func @"9.lives"
// CHECK:         %[[BETWEEN:.*]] = memref.alloc() : memref<8x8xf32>
// CHECK:         tile.launch "k9_lives_0"
// CHECK:           tile.store %{{.*}}, %[[BETWEEN]]
// CHECK:         tile.launch "k9_lives_1"
// CHECK:           tile.load %[[BETWEEN]]
!t = tensor<8x8xf32>
func.func @"9.lives"(%a: !t) -> !t {
  %p = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %q = linalg.matmul ins(%p, %a : !t, !t) outs(%a : !t) -> !t
  return %q : !t
}
