// RUN: tirx-opt %s --split-input-file --verify-diagnostics --tirx-normalize --tirx-fuse --tirx-tile

// expected-error @+1 {{the module defines no func.func}}
module {
}

// -----

func.func private @outside()
func.func @call() {
  // expected-error @+1 {{'func.call' cannot be inlined}}
  call @outside() : () -> ()
  return
}

// -----

func.func @branches(%flag: i1) {
  // expected-error @+1 {{'cf.cond_br' is not supported}}
  cf.cond_br %flag, ^a, ^b
^a:
  return
^b:
  return
}

// -----

func.func @unknown_op(%x: tensor<1x6x6x2xf32>, %y: tensor<6x6x1x1x1x2xf32>) -> tensor<6x6x1x1x1x2xf32> {
  // expected-error @+1 {{'linalg.winograd_input_transform' is not supported}}
  %z = linalg.winograd_input_transform fmr(F_4_3) ins(%x : tensor<1x6x6x2xf32>)
      outs(%y : tensor<6x6x1x1x1x2xf32>) -> tensor<6x6x1x1x1x2xf32>
  return %z : tensor<6x6x1x1x1x2xf32>
}

// -----

// expected-error @+1 {{the supported elements are}}
func.func @complex(%x: tensor<8xcomplex<f32>>) -> tensor<8xcomplex<f32>> {
  return %x : tensor<8xcomplex<f32>>
}

// -----

// expected-error @+1 {{use a ranked memref or tensor without an encoding}}
func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

// -----

func.func @diagonal(%x: memref<8xf32>, %y: memref<8x8xf32>) {
  // expected-error @+1 {{each output must be indexed by a permutation of the parallel loops}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : memref<8xf32>) outs(%y : memref<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return
}

// -----

func.func @store_in_body(%x: memref<8xf32>, %y: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : memref<8xf32>) {
  ^bb0(%out: f32):
    // expected-error @+1 {{'memref.store' is not supported in the body of a linalg op}}
    memref.store %out, %y[] : memref<f32>
    linalg.yield %out : f32
  }
  return
}

// -----

func.func @linalg_in_loop(%x: memref<8x8xf32>, %y: memref<8x8xf32>, %n: index) {
  scf.forall (%i) in (%n) {
    // expected-error @+1 {{'linalg.matmul' is not supported inside 'scf.forall'}}
    linalg.matmul ins(%x, %x : memref<8x8xf32>, memref<8x8xf32>) outs(%y : memref<8x8xf32>)
  }
  return
}

// -----

func.func @stale_load(%x: memref<?xf32>, %n: index) {
  // expected-error @+1 {{cannot repeat it because its memory is written meanwhile}}
  %v = tile.load %x[%n] : memref<?xf32> -> tensor<8xf32>
  scf.forall (%i) = (0) to (%n) step (8) {
    tile.store %v, %x[%i] : tensor<8xf32>, memref<?xf32>
  }
  return
}

// -----

func.func @size_from_memory(%count: memref<index>) -> memref<?xf32> {
  %n = memref.load %count[] : memref<index>
  // expected-error @+1 {{'tile.result' runs on the host}}
  %out = tile.result(%n) : memref<?xf32>
  return %out : memref<?xf32>
}

// -----

func.func @launch_in_loop(%n: index, %step: index) {
  // expected-error @+1 {{a launch cannot stand in this 'scf.for'}}
  scf.for %i = %step to %n step %step {
    tile.launch "k" {
    }
  }
  return
}

// -----

func.func @tensor_as_tile(%x: tensor<8xf32>, %y: memref<8xf32>, %i: index) {
  // expected-error @+1 {{'tile.store' cannot use an argument tensor}}
  tile.store %x, %y[%i] : tensor<8xf32>, memref<8xf32>
  return
}

// -----

ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @state(%x: tensor<i64>) {
  // expected-error @+1 {{a program keeps no state between calls}}
  ml_program.global_store @seed = %x : tensor<i64>
  return
}

// -----

ml_program.global private @weights(#ml_program.extern : tensor<4xf32>) : tensor<4xf32>
func.func @external() -> tensor<4xf32> {
  // expected-error @+1 {{this global has no value}}
  %w = ml_program.global_load_const @weights : tensor<4xf32>
  return %w : tensor<4xf32>
}

// -----

func.func @ones_on_the_diagonal() -> tensor<4x4xf32> {
  %one = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<4x4xf32>
  // expected-error @+1 {{each output must be indexed by a permutation of the parallel loops}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      outs(%zeros : tensor<4x4xf32>) {
  ^bb0(%out: f32):
    linalg.yield %one : f32
  } -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

#x = affine_map<(a, b, c, d, e, f, g, h, i, j, k, l, m) -> (g, h, i, j, k, l, m)>
#y = affine_map<(a, b, c, d, e, f, g, h, i, j, k, l, m) -> (a, b, c, d, e, f)>
func.func @thirteen_loops(%x: tensor<1x1x1x1x1x1x5xf32>) -> tensor<1x1x1x1x1x1xf32> {
  %one = arith.constant 1.0 : f32
  %zeros = arith.constant dense<0.0> : tensor<1x1x1x1x1x1xf32>
  // expected-error @+1 {{has 13 loops, and the limit is 12}}
  %y = linalg.generic {indexing_maps = [#x, #y], iterator_types = ["parallel", "parallel",
      "parallel", "parallel", "parallel", "parallel", "parallel", "parallel", "parallel",
      "parallel", "parallel", "parallel", "reduction"]}
      ins(%x : tensor<1x1x1x1x1x1x5xf32>) outs(%zeros : tensor<1x1x1x1x1x1xf32>) {
  ^bb0(%in: f32, %count: f32):
    %next = arith.addf %count, %one : f32
    linalg.yield %next : f32
  } -> tensor<1x1x1x1x1x1xf32>
  return %y : tensor<1x1x1x1x1x1xf32>
}

// -----

ml_program.global private @table(dense<[1, 200]> : tensor<2xui8>) : tensor<2xui8>
func.func @unsigned_global() -> tensor<2xui8> {
  // expected-error @+1 {{a global's integers must be signless}}
  %table = ml_program.global_load @table : tensor<2xui8>
  return %table : tensor<2xui8>
}
