// RUN: tirx-opt %S/../../inputs/jax/linear_gelu.mlir --tirx-normalize --tirx-fuse | FileCheck %s --check-prefix=EPILOGUE
// RUN: tirx-opt %S/../../inputs/jax/swiglu_mlp.mlir --tirx-normalize --tirx-fuse | FileCheck %s --check-prefix=GATE
// RUN: tirx-opt %S/../../inputs/jax/decoder_block.mlir --tirx-normalize --tirx-fuse | FileCheck %s --check-prefix=VIEWS
// RUN: tirx-opt %s --split-input-file --tirx-normalize --tirx-fuse | FileCheck %s

// The broadcast of the bias is indexing, and the whole activation is one op after the product.
// EPILOGUE:      scf.execute_region {{.*}} no_inline
// EPILOGUE-NEXT:   %[[SUM:.*]] = linalg.generic {{.*}} "reduction"
// EPILOGUE:        linalg.generic {{.*}} ins(%[[SUM]], %arg2 : tensor<2x128x768xf32>, tensor<768xbf16>)
// EPILOGUE:          math.tanh
// EPILOGUE-NOT:  linalg.generic

// The gate is the epilogue of two products, not the prologue of the third.
// GATE:      %[[HIDDEN:.*]] = scf.execute_region -> tensor<256x512xbf16>
// GATE-NEXT:   linalg.generic {{.*}} ins(%arg0, %arg1 :
// GATE:        linalg.generic {{.*}} ins(%arg0, %arg2 :
// GATE:          math.exp
// GATE:      scf.execute_region
// GATE-NEXT:   linalg.generic {{.*}} ins(%[[HIDDEN]], %arg3 :

// The products before and after attention keep their long axes, and the heads are views.
// VIEWS:      ins(%{{.*}}, %arg2 : tensor<256x256xbf16>, tensor<768x256xbf16>)
// VIEWS:      tensor.expand_shape {{.*}} tensor<256x768xbf16> into tensor<256x3x4x64xbf16>
// VIEWS:      %[[HEADS:.*]] = tensor.collapse_shape {{.*}} tensor<256x4x64xbf16> into tensor<256x256xbf16>
// VIEWS:      ins(%[[HEADS]], %arg3 :

!t = tensor<64x64xf32>
// CHECK-LABEL: func.func @shared_transpose
// CHECK-NOT:     scf.execute_region
// CHECK:         linalg.generic {{.*}} ins(%arg0, %arg1 :
// CHECK:         linalg.generic {{.*}} ins(%arg1, %arg0 :
// CHECK-NOT:     linalg.generic
func.func @shared_transpose(%a: !t, %b: !t, %c: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %t = linalg.transpose ins(%a : !t) outs(%empty : !t) permutation = [1, 0]
  %p = linalg.matmul ins(%t, %b : !t, !t) outs(%c : !t) -> !t
  %q = linalg.matmul ins(%b, %t : !t, !t) outs(%c : !t) -> !t
  return %p, %q : !t, !t
}

// -----

!t = tensor<64x64xf32>
// The second product needs all of the first, so only it shares a kernel with the sum.
// CHECK-LABEL: func.func @residual
// CHECK:         %[[FIRST:.*]] = linalg.generic
// CHECK:         scf.execute_region
// CHECK-NEXT:      linalg.generic {{.*}} ins(%[[FIRST]], %arg1 :
// CHECK:           linalg.generic {{.*}} ins(%[[FIRST]], %{{.*}} :
func.func @residual(%a: !t, %b: !t, %c: !t) -> !t {
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %q = linalg.matmul ins(%p, %b : !t, !t) outs(%c : !t) -> !t
  %r = arith.addf %p, %q : !t
  return %r : !t
}

// -----

!t = tensor<64x64xf32>
// Each tile of the sum needs two tiles of the product.
// CHECK-LABEL: func.func @symmetrized
// CHECK-NOT:     scf.execute_region
// CHECK:         return
func.func @symmetrized(%a: !t, %b: !t, %c: !t) -> !t {
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %t = linalg.transpose ins(%p : !t) outs(%c : !t) permutation = [1, 0]
  %r = arith.addf %p, %t : !t
  return %r : !t
}
