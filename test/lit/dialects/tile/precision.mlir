// RUN: tirx-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @formats
// CHECK: tile.mma %arg0, %arg0, %arg0 as tf32 : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
// CHECK: tile.mma %arg1, %arg1, %arg0 as e2m1 scales %arg2, %arg3 : tensor<8x8xi8>, tensor<8x8xi8>, tensor<8x1xf8E4M3FN>, tensor<1x8xf8E4M3FN> -> tensor<8x8xf32>
// CHECK: tile.reshape %arg0 : tensor<8x8xf32> -> tensor<4x2x8xf32>
func.func @formats(%x: tensor<8x8xf32>, %packed: tensor<8x8xi8>, %rows: tensor<8x1xf8E4M3FN>,
                   %columns: tensor<1x8xf8E4M3FN>) {
  %0 = tile.mma %x, %x, %x as tf32 : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
  %1 = tile.mma %packed, %packed, %x as e2m1 scales %rows, %columns
      : tensor<8x8xi8>, tensor<8x8xi8>, tensor<8x1xf8E4M3FN>, tensor<1x8xf8E4M3FN> -> tensor<8x8xf32>
  %2 = tile.reshape %x : tensor<8x8xf32> -> tensor<4x2x8xf32>
  return
}

// -----

func.func @tf32_of_halves(%x: tensor<32x32xf16>, %sum: tensor<32x32xf32>) {
  // expected-error @+1 {{can read only f32 as tf32}}
  %0 = tile.mma %x, %x, %sum as tf32 : tensor<32x32xf16>, tensor<32x32xf16> -> tensor<32x32xf32>
  return
}

// -----

func.func @unscaled_e2m1(%x: tensor<32x32xi8>, %sum: tensor<32x32xf32>) {
  // expected-error @+1 {{needs scales for e2m1}}
  %0 = tile.mma %x, %x, %sum as e2m1 : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xf32>
  return
}

// -----

func.func @one_scale(%x: tensor<32x32xf8E4M3FN>, %sum: tensor<32x32xf32>, %s0: tensor<32x1xf8E8M0FNU>) {
  // expected-error @+1 {{needs 2 operands after 'scales'}}
  %0 = tile.mma %x, %x, %sum scales %s0 : tensor<32x32xf8E4M3FN>, tensor<32x32xf8E4M3FN>, tensor<32x1xf8E8M0FNU> -> tensor<32x32xf32>
  return
}

// -----

func.func @scaled_halves(%x: tensor<32x32xf16>, %sum: tensor<32x32xf32>, %s0: tensor<32x1xf8E8M0FNU>, %s1: tensor<1x32xf8E8M0FNU>) {
  // expected-error @+1 {{but not f16}}
  %0 = tile.mma %x, %x, %sum scales %s0, %s1 : tensor<32x32xf16>, tensor<32x32xf16>, tensor<32x1xf8E8M0FNU>, tensor<1x32xf8E8M0FNU> -> tensor<32x32xf32>
  return
}

// -----

func.func @narrow_sum(%x: tensor<32x32xf8E4M3FN>, %sum: tensor<32x32xf16>, %s0: tensor<32x1xf8E8M0FNU>, %s1: tensor<1x32xf8E8M0FNU>) {
  // expected-error @+1 {{needs an accumulator of f32 with scales}}
  %0 = tile.mma %x, %x, %sum scales %s0, %s1 : tensor<32x32xf8E4M3FN>, tensor<32x32xf8E4M3FN>, tensor<32x1xf8E8M0FNU>, tensor<1x32xf8E8M0FNU> -> tensor<32x32xf16>
  return
}

// -----

func.func @scale_type(%x: tensor<32x32xf8E4M3FN>, %sum: tensor<32x32xf32>, %s0: tensor<32x2xf8E4M3FN>, %s1: tensor<2x32xf8E4M3FN>) {
  // expected-error @+1 {{needs both scales to be f8E8M0FNU}}
  %0 = tile.mma %x, %x, %sum scales %s0, %s1 : tensor<32x32xf8E4M3FN>, tensor<32x32xf8E4M3FN>, tensor<32x2xf8E4M3FN>, tensor<2x32xf8E4M3FN> -> tensor<32x32xf32>
  return
}

// -----

func.func @too_few_scales(%x: tensor<32x32xi8>, %sum: tensor<32x32xf32>, %s0: tensor<32x1xf8E8M0FNU>, %s1: tensor<1x32xf8E8M0FNU>) {
  // expected-error @+1 {{needs a scale for every 32 elements in each row of 'a'}}
  %0 = tile.mma %x, %x, %sum as e2m1 scales %s0, %s1 : tensor<32x32xi8>, tensor<32x32xi8>, tensor<32x1xf8E8M0FNU>, tensor<1x32xf8E8M0FNU> -> tensor<32x32xf32>
  return
}

// -----

func.func @turned_scales(%x: tensor<32x32xf8E4M3FN>, %sum: tensor<32x32xf32>, %s0: tensor<32x1xf8E8M0FNU>, %s1: tensor<32x1xf8E8M0FNU>) {
  // expected-error @+1 {{in each column of 'b'}}
  %0 = tile.mma %x, %x, %sum scales %s0, %s1 : tensor<32x32xf8E4M3FN>, tensor<32x32xf8E4M3FN>, tensor<32x1xf8E8M0FNU>, tensor<32x1xf8E8M0FNU> -> tensor<32x32xf32>
  return
}

// -----

func.func @resized(%x: tensor<8x8xf32>) {
  // expected-error @+1 {{cannot change the number of elements}}
  %0 = tile.reshape %x : tensor<8x8xf32> -> tensor<8x4xf32>
  return
}

// -----

!x = memref<128x128xf8E4M3FN, #tile.space<shared>>
!sum = memref<128x128xf32, #tile.space<tensor>>
!rows = memref<128x4xf8E8M0FNU, #tile.space<shared>>
!columns = memref<4x128xf8E8M0FNU, #tile.space<shared>>
!passage = memref<128x8xi32, #tile.space<shared>>
func.func @scales_outside_tensor_memory(%x: !x, %sum: !sum, %rows: !rows, %columns: !columns,
                                        %passage: !passage, %flag: i1) {
  // expected-error @+1 {{needs two buffers of scales in shared memory, and one in tensor memory}}
  tile.mma_into %x, %x, %sum accumulate %flag scales %rows, %columns, %passage
      : !x, !x, !sum, !rows, !columns, !passage
  return
}
