// RUN: tirx-opt %S/../../inputs/jax/attention.mlir --emit=tile | FileCheck %s --check-prefix=PLAIN --implicit-check-not=memref.alloc --implicit-check-not=tile.launch --implicit-check-not=arith.select
// RUN: tirx-opt %S/../../inputs/jax/attention_causal_gqa.mlir --emit=tile | FileCheck %s --check-prefix=CAUSAL --implicit-check-not=memref.alloc --implicit-check-not=tile.launch --implicit-check-not=arith.select
// RUN: tirx-opt %s --split-input-file --arch=sm_90a --tirx-normalize --tirx-fuse --tirx-tile | FileCheck %s
// RUN: tirx-opt %s --split-input-file --arch=sm_100a --tirx-normalize --tirx-fuse --tirx-tile | FileCheck %s --check-prefix=RUNS

// The scale and log2(e) are one factor, which the maximum comes before. A row is divided once.
// PLAIN:      tile.launch
// PLAIN:      %[[Q:.*]] = tile.load %arg0
// PLAIN:      %[[ALL:.*]]:3 = scf.for
// PLAIN:        %[[DOTS:.*]] = tile.mma %[[Q]], {{.*}} -> tensor<128x128xf32>
// PLAIN-NEXT:   tile.reduce max %[[DOTS]]
// PLAIN:        %[[SCALED:.*]] = arith.mulf %[[DOTS]]
// PLAIN:        %[[SHIFTED:.*]] = arith.subf %[[SCALED]]
// PLAIN-NEXT:   %[[P:.*]] = math.exp2 %[[SHIFTED]]
// PLAIN:        %[[RESCALED:.*]] = arith.mulf {{.*}} : tensor<128x128xf32>
// PLAIN-NEXT:   %[[NARROW:.*]] = arith.truncf %[[P]]
// PLAIN:        tile.mma %[[NARROW]], %{{.*}}, %[[RESCALED]]
// PLAIN:      arith.divf %{{.*}}, %[[ALL]]#1 : tensor<128xf32>

// The heads are split into those of the keys and their groups. Only the last block is masked.
// CAUSAL:      tile.launch
// CAUSAL:      scf.forall (%[[HEAD:[a-z0-9]*]], %{{.*}}, %{{.*}}) = (0, 0, 0) to (2, 2, 384)
// CAUSAL:      scf.for %[[J:.*]] = %c0 to %[[LAST:[0-9]*]] step %c128
// CAUSAL-NEXT:   tile.load %arg1[%c0, %[[HEAD]], %[[J]], %c0]
// CAUSAL:        scf.yield
// CAUSAL:      tile.load %arg1[%c0, %[[HEAD]], %[[LAST]], %c0]
// CAUSAL:      arith.select

// A window has three runs of keys, and only the outer ones are masked.
// RUNS-LABEL: func.func @window
// RUNS:         scf.for %{{.*}} = %{{[0-9]+}} to %[[FIRST:[0-9]+]] step %c64
// RUNS:           tile.mma {{.*}} -> tensor<128x64xf32>
// RUNS:           arith.select
// RUNS:         scf.for %{{.*}} = %[[FIRST]] to %[[LAST:[0-9]+]] step
// RUNS-NOT:       arith.select
// RUNS:         scf.for %{{.*}} = %[[LAST]] to %{{[0-9]+}} step
// RUNS:           arith.select

// On Hopper they share one loop, whose products overlap throughout.
// CHECK-LABEL: func.func @window
// CHECK:         scf.for
// CHECK:           %[[DOTS:.*]] = tile.mma {{.*}} -> tensor<128x64xf32>
// CHECK:           %[[SEEN:.*]] = scf.if
// CHECK-COUNT-2:     arith.select
// CHECK:           } else {
// CHECK-NEXT:        scf.yield %[[DOTS]]
// CHECK:           tile.reduce max %[[SEEN]]
// CHECK-NOT:     scf.for
// CHECK-NOT:     tile.launch
!t = tensor<4096x256xf16>
!mask = tensor<4096x4096xi1>
func.func @window(%q: !t, %k: !t, %v: !t) -> !t {
  %width = arith.constant 1000 : index
  %mask = tensor.generate {
  ^bb0(%i: index, %j: index):
    %reach = arith.addi %j, %width : index
    %near = arith.cmpi slt, %i, %reach : index
    %past = arith.cmpi sle, %j, %i : index
    %seen = arith.andi %near, %past : i1
    tensor.yield %seen : i1
  } : !mask
  %out = tm_tensor.attention ins(%q, %k, %v, %mask : !t, !t, !t, !mask) outs(%q : !t) -> !t
  return %out : !t
}

// -----

// The eight heads that share keys are the rows of one tile, and the keys are split.
// CHECK-LABEL: func.func @decode
// CHECK:         tile.launch
// CHECK:         scf.forall {{.*}} in (32, 2)
// CHECK:           tile.load %arg0{{.*}} -> tensor<64x128xbf16>
// CHECK:         tile.launch
// CHECK:           tile.load {{.*}} -> tensor<32x128xf32>
// CHECK-NOT:     tile.launch
!q = tensor<16x1x128xbf16>
!k = tensor<2x16384x128xbf16>
!repeated = tensor<2x8x16384x128xbf16>
!keys = tensor<16x16384x128xbf16>
func.func @decode(%q: !q, %k: !k) -> !q {
  %empty = tensor.empty() : !repeated
  %repeated = linalg.broadcast ins(%k : !k) outs(%empty : !repeated) dimensions = [1]
  %keys = tensor.collapse_shape %repeated [[0, 1], [2], [3]] : !repeated into !keys
  %out = tm_tensor.attention ins(%q, %keys, %keys : !q, !keys, !keys) outs(%q : !q) -> !q
  return %out : !q
}

// -----

// Reshapes of the scores and a broadcast to their own sizes, as torch-mlir writes for dynamic ones.
// CHECK-LABEL: func.func @dynamic_reshapes
// CHECK-NOT:     memref.alloc
// CHECK:         tile.launch
// CHECK-NOT:     tile.launch
!q = tensor<8x?x64xbf16>
!k = tensor<8x64x?xbf16>
!flat = tensor<8x?x?xbf16>
!scores = tensor<2x4x?x?xbf16>
func.func @dynamic_reshapes(%q: !q, %k: !k, %v: !q) -> !q {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %q, %c1 : !q
  %n = tensor.dim %k, %c2 : !k
  %zeros = tensor.splat %zero[%m, %n] : !flat
  %dots = linalg.batch_matmul ins(%q, %k : !q, !k) outs(%zeros : !flat) -> !flat
  %is_inferred = arith.cmpi slt, %m, %c0 : index
  %rows = arith.select %is_inferred, %n, %m : index
  %fine = tensor.from_elements %c2, %c4, %rows, %n : tensor<4xindex>
  %scores = tensor.reshape %dots(%fine) : (!flat, tensor<4xindex>) -> !scores
  %empty = tensor.empty(%m, %n) : !scores
  %weights = linalg.softmax dimension(3) ins(%scores : !scores) outs(%empty : !scores) -> !scores
  %same = tensor.generate %m, %n {
  ^bb0(%b: index, %h: index, %i: index, %j: index):
    %one_row = arith.cmpi eq, %m, %c1 : index
    %row = arith.select %one_row, %c0, %i : index
    %weight = tensor.extract %weights[%b, %h, %row, %j] : !scores
    tensor.yield %weight : bf16
  } : !scores
  %coarse = tensor.from_elements %c8, %m, %n : tensor<3xindex>
  %p = tensor.reshape %same(%coarse) : (!scores, tensor<3xindex>) -> !flat
  %start = tensor.splat %zero[%m] : !q
  %out = linalg.batch_matmul ins(%p, %v : !flat, !q) outs(%start : !q) -> !q
  return %out : !q
}

// -----

// Weights that are a result must be stored, and a softmax over the queries is no stream.
// CHECK-LABEL: func.func @not_streams
// CHECK-NOT:     math.exp2
!t = tensor<256x256xf16>
func.func @not_streams(%q: !t, %k: !t, %v: !t) -> (!t, !t, !t) {
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, !t) outs(%zeros : !t) -> !t
  %p = linalg.softmax dimension(1) ins(%s : !t) outs(%zeros : !t) -> !t
  %first = linalg.matmul ins(%p, %v : !t, !t) outs(%zeros : !t) -> !t
  %t = linalg.matmul ins(%k, %q : !t, !t) outs(%zeros : !t) -> !t
  %r = linalg.softmax dimension(0) ins(%t : !t) outs(%zeros : !t) -> !t
  %second = linalg.matmul ins(%r, %v : !t, !t) outs(%zeros : !t) -> !t
  return %p, %first, %second : !t, !t, !t
}

// -----

// Keys whose head is made of pairs are read through a view, as a matrix.
// CHECK-LABEL: func.func @pairs
// CHECK:         math.tanh
// CHECK:         %[[KEYS:.*]] = memref.collapse_shape
// CHECK:         tile.load %[[KEYS]][{{.*}} -> tensor<128x64xf16>
// CHECK:         math.exp2
!pairs = tensor<2x4x256x32x2xf16>
!heads = tensor<2x4x256x64xf16>
!t = tensor<8x256x64xf16>
func.func @pairs(%q: !t, %pairs: !pairs, %v: !t) -> !t {
  %heads = tensor.collapse_shape %pairs [[0], [1], [2], [3, 4]] : !pairs into !heads
  %bent = math.tanh %heads : !heads
  %k = tensor.collapse_shape %bent [[0, 1], [2], [3]] : !heads into !t
  %out = tm_tensor.attention ins(%q, %k, %v : !t, !t, !t) outs(%q : !t) -> !t
  return %out : !t
}
