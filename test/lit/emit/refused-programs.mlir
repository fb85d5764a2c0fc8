// Programs that parse and verify, and that a whole compilation must refuse at the op to blame.
// RUN: tirx-opt %s --emit=ptx --split-input-file --verify-diagnostics

func.func @dimension_at_run_time(%x: tensor<?x?xf32>, %d: index) -> tensor<?xf32> {
  %zero = arith.constant 0.0 : f32
  // expected-error @+1 {{needs a constant dimension that its operand has}}
  %n = tensor.dim %x, %d : tensor<?x?xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %y = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @shared_outs(%x: tensor<8xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %z = scf.forall (%i) = (0) to (64) step (8) shared_outs(%out = %y) -> tensor<64xf32> {
    scf.forall.in_parallel {
      // expected-error @+1 {{cannot use an argument tensor}}
      tensor.parallel_insert_slice %x into %out[%i] [8] [1] : tensor<8xf32> into tensor<64xf32>
    }
  }
  return %z : tensor<64xf32>
}

// -----

!backwards = memref<64xf32, strided<[-1], offset: 63>>
// expected-error @+1 {{has a negative stride}}
func.func @negative_stride(%x: !backwards, %i: index) {
  %ones = arith.constant dense<1.0> : tensor<64xf32>
  tile.store %ones, %x[%i] : tensor<64xf32>, !backwards
  return
}

// -----

!wrapped = memref<64xf32, affine_map<(i) -> (i mod 8)>>
// expected-error @+1 {{has no strides}}
func.func @not_strided(%x: !wrapped) {
  return
}

// -----

// expected-error @+1 {{a buffer has at most}}
func.func @many_dimensions(%x: memref<2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2x2xf32>) {
  return
}

// -----

func.func @same_result_twice(%i: index) -> (memref<64xf32>, memref<64xf32>) {
  %ones = arith.constant dense<1.0> : tensor<64xf32>
  %y = tile.result() : memref<64xf32>
  tile.store %ones, %y[%i] : tensor<64xf32>, memref<64xf32>
  // expected-error @+1 {{is not a buffer of its own}}
  return %y, %y : memref<64xf32>, memref<64xf32>
}

// -----

!shifted = memref<64xf32, strided<[1], offset: 4>>
func.func @result_with_an_offset(%i: index) -> !shifted {
  %ones = arith.constant dense<1.0> : tensor<64xf32>
  // expected-error @+1 {{a result's offset must be 0 or dynamic}}
  %y = tile.result() : !shifted
  tile.store %ones, %y[%i] : tensor<64xf32>, !shifted
  return %y : !shifted
}

// -----

!padded = memref<8x8xf32, strided<[16, 1]>>
func.func @padded_workspace(%out: memref<8x8xf32>, %i: index) {
  %ones = arith.constant dense<1.0> : tensor<8x8xf32>
  // expected-error @+1 {{a workspace buffer is dense}}
  %between = memref.alloc() : !padded
  tile.launch "first" {
    tile.store %ones, %between[%i, %i] : tensor<8x8xf32>, !padded
  }
  tile.launch "second" {
    %x = tile.load %between[%i, %i] : !padded -> tensor<8x8xf32>
    tile.store %x, %out[%i, %i] : tensor<8x8xf32>, memref<8x8xf32>
  }
  return
}

// -----

func.func @grid_from_device_memory(%sizes: memref<1xindex>, %out: memref<?xf32>, %i: index) {
  %n = memref.load %sizes[%i] : memref<1xindex>
  // expected-error @+1 {{its operands cannot depend on}}
  tile.launch "k" grid %n {
    %ones = arith.constant dense<1.0> : tensor<1xf32>
    %program = tile.program_id
    tile.store %ones, %out[%program] : tensor<1xf32>, memref<?xf32>
  }
  return
}

// -----

func.func @rounding_mode(%x: memref<64xf32>, %y: memref<64xf8E4M3FN>, %i: index) {
  %wide = tile.load %x[%i] : memref<64xf32> -> tensor<64xf32>
  // expected-error @+1 {{a rounding mode is not supported with 8-bit floats}}
  %narrow = arith.truncf %wide toward_zero : tensor<64xf32> to tensor<64xf8E4M3FN>
  tile.store %narrow, %y[%i] : tensor<64xf8E4M3FN>, memref<64xf8E4M3FN>
  return
}
