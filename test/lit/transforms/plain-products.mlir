// RUN: tirx-opt %s --arch=sm_90a --emit=sass -o %t.sass
// RUN: FileCheck %s --check-prefix=COPY < %t.sass
// RUN: FileCheck %s < %t.sass

// The copy that transposes B writes whole vectors.
// COPY-LABEL:   {{^}}.text.main_0:
// COPY-COUNT-4: STG{{.*}}.128

// A thread's 8x8 sums take 16 operands for each of a step's 32 terms, all in vectors and unrolled.
// CHECK-LABEL:     {{^}}.text.main_1:
// CHECK-COUNT-128: LDS.128
// CHECK-NOT:       LDS
// CHECK:           STG
!square = tensor<4096x4096xf32>
func.func @main(%a: !square, %b: !square) -> !square {
  %zeros = arith.constant dense<0.0> : !square
  %c = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : !square, !square) outs(%zeros : !square) -> !square
  return %c : !square
}
