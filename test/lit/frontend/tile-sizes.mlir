// DEFINE: %{run} = tirx-opt %s --tirx-normalize --tirx-tile
// RUN: %{run} --entry=even --arch=sm_90a | FileCheck %s --check-prefix=LARGE
// RUN: tirx-opt %s --entry=even --arch=sm_90a --schedule=stages=6 --emit=explicit | FileCheck %s --check-prefix=STAGES
// RUN: tirx-opt %s --entry=single --arch=sm_90a --schedule=stages=8 --emit=explicit | FileCheck %s --check-prefix=STAGES
// RUN: %{run} --entry=uneven --arch=sm_90a | FileCheck %s --check-prefix=UNEVEN
// RUN: %{run} --entry=few_rows --arch=sm_90a | FileCheck %s --check-prefix=FEW
// RUN: %{run} --entry=large --arch=sm_100a | FileCheck %s --check-prefix=TWO_CONSUMERS
// RUN: %{run} --entry=shallow --arch=sm_100a | FileCheck %s --check-prefix=LARGE
// RUN: %{run} --entry=small --arch=sm_90a | FileCheck %s --check-prefix=SMALL90
// RUN: %{run} --entry=small --arch=sm_100a | FileCheck %s --check-prefix=SMALL100
// RUN: %{run} --entry=single | FileCheck %s --check-prefix=SINGLE
// RUN: %{run}="tile=64x128x32 consumers=2" --entry=large | FileCheck %s --check-prefix=ASKED
// RUN: %{run}=consumers=2 --entry=small --arch=sm_90a | FileCheck %s --check-prefix=SMALL100
// RUN: not %{run}=tile=128x256 --entry=large 2>&1 | FileCheck %s --check-prefix=MALFORMED
// RUN: not %{run}=tile=0x256x64 --entry=large 2>&1 | FileCheck %s --check-prefix=MALFORMED

// LARGE: tile.mma {{.*}} : tensor<128x64xbf16>, tensor<64x256xbf16> -> tensor<128x256xf32>
// TWO_CONSUMERS: tile.mma {{.*}} -> tensor<256x256xf32>
// ASKED: tile.mma {{.*}} : tensor<128x32xbf16>, tensor<32x128xbf16> -> tensor<128x128xf32>
// STAGES: async_barrier.cursor depth {{6|8}}
// MALFORMED: error: {{.*}}MxNxK
!large = memref<8192x8192xbf16>
func.func @large(%a: !large, %b: !large, %c: !large) {
  linalg.matmul ins(%a, %b : !large, !large) outs(%c : !large)
  return
}

!even = memref<2048x2048xbf16>
func.func @even(%a: !even, %b: !even, %c: !even) {
  linalg.matmul ins(%a, %b : !even, !even) outs(%c : !even)
  return
}

// 128x256 would leave most SMs without a third tile.
// UNEVEN: tile.mma {{.*}} -> tensor<128x192xf32>
!uneven = memref<3072x3072xbf16>
func.func @uneven(%a: !uneven, %b: !uneven, %c: !uneven) {
  linalg.matmul ins(%a, %b : !uneven, !uneven) outs(%c : !uneven)
  return
}

// Few rows become the columns of a transposed tile.
// FEW: tile.mma {{.*}} tensor<64x16xbf16> -> tensor<{{64|128}}x16xf32>
func.func @few_rows(%a: memref<5x8192xbf16>, %b: !large, %c: memref<5x8192xbf16>) {
  linalg.matmul ins(%a, %b : memref<5x8192xbf16>, !large) outs(%c : memref<5x8192xbf16>)
  return
}

// A short loop would not make up for an epilogue that nothing hides.
func.func @shallow(%a: memref<8192x256xbf16>, %b: memref<256x8192xbf16>, %c: !large) {
  linalg.matmul ins(%a, %b : memref<8192x256xbf16>, memref<256x8192xbf16>) outs(%c : !large)
  return
}

// Small tiles fill more SMs.
// SMALL90: tile.mma {{.*}} -> tensor<64x32xf32>
// SMALL100: tile.mma {{.*}} -> tensor<128x64xf32>
!small = memref<512x512xbf16>
func.func @small(%a: !small, %b: !small, %c: !small) {
  linalg.matmul ins(%a, %b : !small, !small) outs(%c : !small)
  return
}

// SINGLE: tile.mma {{.*}} : tensor<128x32xf32>, tensor<32x128xf32> -> tensor<128x128xf32>
!single = memref<4096x4096xf32>
func.func @single(%a: !single, %b: !single, %c: !single) {
  linalg.matmul ins(%a, %b : !single, !single) outs(%c : !single)
  return
}
