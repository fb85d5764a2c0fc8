// RUN: tirx-opt %s --canonicalize | FileCheck %s

#rows = #layout.tile<(2, 32) : (1@reg, 1@lane)>
#pairs = #layout.tile<(32, 2) : (1@lane, 1@reg)>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = tile.broadcast %x : tensor<4x4xf32> -> tensor<4x4xf32>
  %1 = tile.transpose %0 permutation [0, 1] : tensor<4x4xf32> -> tensor<4x4xf32>
  %2 = tile.slice %1 [0, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %3 = tile.convert_layout %2 : tensor<4x4xf32> -> tensor<4x4xf32>
  return %3 : tensor<4x4xf32>
}

// CHECK-LABEL: @square_transpose_stays
// CHECK-NEXT: tile.transpose %arg0
func.func @square_transpose_stays(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = tile.transpose %x : tensor<4x4xf32> -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @inverse_transposes
// CHECK-NEXT: return %arg0
func.func @inverse_transposes(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = tile.transpose %x permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  %1 = tile.transpose %0 permutation [2, 0, 1] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  return %1 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @two_rotations_stay
// CHECK-COUNT-2: tile.transpose
func.func @two_rotations_stay(%x: tensor<2x2x2xf32>) -> tensor<2x2x2xf32> {
  %0 = tile.transpose %x permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  %1 = tile.transpose %0 permutation [1, 2, 0] : tensor<2x2x2xf32> -> tensor<2x2x2xf32>
  return %1 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @splats
// CHECK-NEXT: %[[SPLAT:.*]] = arith.constant dense<1.500000e+00> : tensor<2x3x8xbf16>
// CHECK-NEXT: return %[[SPLAT]]
func.func @splats() -> tensor<2x3x8xbf16> {
  %scalar = arith.constant 1.5 : bf16
  %0 = tile.broadcast %scalar : bf16 -> tensor<8x4xbf16>
  %1 = tile.transpose %0 : tensor<8x4xbf16> -> tensor<4x8xbf16>
  %2 = tile.slice %1 [1, 0] : tensor<4x8xbf16> -> tensor<3x8xbf16>
  %3 = tile.broadcast %2 : tensor<3x8xbf16> -> tensor<2x3x8xbf16>
  return %3 : tensor<2x3x8xbf16>
}

// CHECK-LABEL: @splat_with_a_layout
// CHECK-NEXT: arith.constant dense<true> : tensor<64xi1, #registers{{.*}}>
func.func @splat_with_a_layout() -> tensor<64xi1, #rows> {
  %true = arith.constant true
  %0 = tile.broadcast %true : i1 -> tensor<64xi1, #rows>
  return %0 : tensor<64xi1, #rows>
}

// CHECK-LABEL: @other_constants_stay
// CHECK: tile.slice
// CHECK: tile.broadcast
func.func @other_constants_stay() -> (tensor<1xi32>, tensor<4xi32>) {
  %table = arith.constant dense<[1, 2]> : tensor<2xi32>
  %poison = ub.poison : i32
  %0 = tile.slice %table [1] : tensor<2xi32> -> tensor<1xi32>
  %1 = tile.broadcast %poison : i32 -> tensor<4xi32>
  return %0, %1 : tensor<1xi32>, tensor<4xi32>
}

// CHECK-LABEL: @layout_round_trip
// CHECK-NEXT: %[[PAIRS:.*]] = tile.convert_layout %arg0
// CHECK-NEXT: return %[[PAIRS]], %arg0
func.func @layout_round_trip(%x: tensor<64xf32, #rows>) -> (tensor<64xf32, #pairs>, tensor<64xf32, #rows>) {
  %0 = tile.convert_layout %x : tensor<64xf32, #rows> -> tensor<64xf32, #pairs>
  %1 = tile.convert_layout %0 : tensor<64xf32, #pairs> -> tensor<64xf32, #rows>
  return %0, %1 : tensor<64xf32, #pairs>, tensor<64xf32, #rows>
}

// CHECK-LABEL: @constants_stay_in_their_kernel
// CHECK-NEXT: tile.launch
// CHECK-NEXT: arith.constant
func.func @constants_stay_in_their_kernel(%out: memref<f32>) {
  tile.launch "main" {
    %one = arith.constant dense<1.0> : tensor<f32>
    tile.store %one, %out[] : tensor<f32>, memref<f32>
  }
  return
}
