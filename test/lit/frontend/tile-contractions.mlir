// RUN: tirx-opt %s --split-input-file --tirx-normalize --tirx-fuse --tirx-tile=tile=128x64x32 | FileCheck %s

!t = tensor<?x?xbf16>
// CHECK-LABEL: func.func @dynamic
// CHECK-SAME:    %arg0: memref<?x?xbf16, strided<[?, ?], offset: ?>>
// CHECK:         cf.assert %{{.*}}, "dimension 0 of argument 1 must equal dimension 1 of argument 0"
// CHECK:         %[[C:.*]] = tile.result(%[[M:.*]], %[[N:.*]]) :
// CHECK:         tile.launch "dynamic_0"
// CHECK:           %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<128x64xf32>
// CHECK:           scf.forall (%[[I:.*]], %[[J:.*]]) = (0, 0) to (%[[M]], %[[N]]) step (128, 64)
// CHECK-NEXT:        %[[SUM:.*]] = scf.for %[[P:.*]] = {{.*}} iter_args(%[[ACC:.*]] = %[[ZERO]])
// CHECK-NEXT:          %[[X:.*]] = tile.load %arg0[%[[I]], %[[P]]] {{.*}} -> tensor<128x32xbf16>
// CHECK-NEXT:          %[[Y:.*]] = tile.load %arg1[%[[P]], %[[J]]] {{.*}} -> tensor<32x64xbf16>
// CHECK-NEXT:          tile.mma %[[X]], %[[Y]], %[[ACC]]
// CHECK:             %[[OUT:.*]] = arith.truncf %[[SUM]]
// CHECK-NEXT:        tile.store %[[OUT]], %[[C]][%[[I]], %[[J]]]
// CHECK:         return %[[C]]
func.func @dynamic(%a: !t, %b: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %a, %c0 : !t
  %n = tensor.dim %b, %c1 : !t
  %empty = tensor.empty(%m, %n) : !t
  %init = linalg.fill ins(%zero : bf16) outs(%empty : !t) -> !t
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%init : !t) -> !t
  return %c : !t
}

// -----

// The batch dimension is in the middle, A is transposed, and the result starts from an argument.
// CHECK-LABEL: func.func @odd_dimensions
// CHECK:         scf.forall (%[[H:.*]], %[[I:.*]], %[[J:.*]]) = (0, 0, 0) to (3, 256, 128) step (1, 128, 64)
// CHECK:           %[[SUM:.*]] = scf.for %[[P:[a-z0-9]+]] = %
// CHECK:             %[[X:.*]] = tile.load %arg0[%[[P]], %[[H]], %[[I]]] dims [0, 2] {{.*}} -> tensor<32x128xf16>
// CHECK:             %[[XT:.*]] = tile.transpose %[[X]]
// CHECK:             tile.mma %[[XT]]
// CHECK:           %[[INIT:.*]] = tile.load %arg2[%[[I]], %[[H]], %[[J]]] dims [0, 2]
// CHECK:           arith.addf %[[SUM]], %[[INIT]]
func.func @odd_dimensions(%a: tensor<96x3x256xf16>, %b: tensor<3x96x128xf16>, %c: tensor<256x3x128xf32>) -> tensor<256x3x128xf32> {
  %d = linalg.contract indexing_maps = [affine_map<(h, i, j, p) -> (p, h, i)>, affine_map<(h, i, j, p) -> (h, p, j)>, affine_map<(h, i, j, p) -> (i, h, j)>]
      ins(%a, %b : tensor<96x3x256xf16>, tensor<3x96x128xf16>) outs(%c : tensor<256x3x128xf32>) -> tensor<256x3x128xf32>
  return %d : tensor<256x3x128xf32>
}

// -----

!t = tensor<256x256xf16>
// A transposed result is the product of the transposed operands.
// CHECK-LABEL: func.func @transposed_result
// CHECK-DAG:     %[[A:.*]] = tile.load %arg0{{.*}} -> tensor<64x32xf16>
// CHECK-DAG:     %[[B:.*]] = tile.load %arg1{{.*}} -> tensor<32x128xf16>
// CHECK-DAG:     %[[AT:.*]] = tile.transpose %[[A]]
// CHECK-DAG:     %[[BT:.*]] = tile.transpose %[[B]]
// CHECK:         tile.mma %[[BT]], %[[AT]]
// CHECK-NOT:     tile.transpose
// CHECK:         tile.store
func.func @transposed_result(%a: !t, %b: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%zero : !t) -> !t
  %t = linalg.transpose ins(%p : !t) outs(%zero : !t) permutation = [1, 0]
  return %t : !t
}

// -----

// The padding of A is 0, and exp(0) is 1.
// CHECK-LABEL: func.func @ragged_producer
// CHECK:         %[[EXP:.*]] = math.exp
// CHECK:         tile.iota axis 1
// CHECK:         %[[MASKED:.*]] = arith.select %{{.*}}, %[[EXP]], %
// CHECK-NOT:     arith.select
// CHECK:         tile.mma %[[MASKED]]
func.func @ragged_producer(%a: tensor<128x100xf32>, %b: tensor<100x64xf32>, %c: tensor<128x64xf32>) -> tensor<128x64xf32> {
  %e = math.exp %a : tensor<128x100xf32>
  %p = linalg.matmul ins(%e, %b : tensor<128x100xf32>, tensor<100x64xf32>) outs(%c : tensor<128x64xf32>) -> tensor<128x64xf32>
  return %p : tensor<128x64xf32>
}

// -----

!t = memref<256x256xf16>
// CHECK-LABEL: func.func @filled_memref
// CHECK:         tile.launch
// CHECK-NOT:       tile.load %arg2
// CHECK:           tile.store %{{.*}}, %arg2
// CHECK-NOT:     tile.launch
func.func @filled_memref(%a: !t, %b: !t, %c: !t) {
  %zero = arith.constant 0.0 : f16
  linalg.fill ins(%zero : f16) outs(%c : !t)
  linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t)
  return
}

// -----

// CHECK-LABEL: func.func @empty_result
// CHECK-NOT:     tile.launch
// CHECK:         return
func.func @empty_result(%a: tensor<0x8xf32>, %b: tensor<8x8xf32>) -> tensor<0x8xf32> {
  %p = linalg.matmul ins(%a, %b : tensor<0x8xf32>, tensor<8x8xf32>) outs(%a : tensor<0x8xf32>) -> tensor<0x8xf32>
  return %p : tensor<0x8xf32>
}
