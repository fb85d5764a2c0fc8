// `tile.schedule` fixes the choices of one kernel, and wins over --schedule key by key.

// RUN: split-file %s %t

// RUN: tirx-opt %t/two.mlir --tirx-normalize --tirx-fuse --mlir-print-debuginfo \
// RUN:   | FileCheck %s --check-prefix=FUSED --implicit-check-not='fused<'
// FUSED: linalg.generic {{.*}}"reduction"{{.*}}tile.schedule = "tile=64x128x32,stages=2,scheduler=grid"

// RUN: tirx-opt %t/two.mlir --arch=sm_90a --emit=tile --schedule=tile=128x64x64,consumers=1 \
// RUN:   | FileCheck %s --check-prefix=TILE
// TILE:      tile.launch "two_0" attributes {tile.schedule = "stages=2,scheduler=grid"}
// TILE:        tile.mma {{.*}} tensor<64x32xbf16>, tensor<32x128xbf16>
// TILE:      tile.launch "two_1" {
// TILE:        tile.mma {{.*}} tensor<128x64xbf16>, tensor<64x64xbf16>

// RUN: tirx-opt %t/two.mlir --arch=sm_90a --emit=pipelined --schedule=stages=3,scheduler=persistent \
// RUN:   | FileCheck %s --check-prefix=PIPELINED
// PIPELINED:     tile.launch "two_0" grid %{{[a-z0-9_]+}} stage pipelined
// PIPELINED:       async_barrier.channel {{.*}} depth 2
// PIPELINED:     tile.launch "two_1" grid %{{[a-z0-9_]+}} persistent stage pipelined
// PIPELINED:       async_barrier.channel {{.*}} depth 3

// RUN: tirx-opt %t/precision.mlir --emit=tile | FileCheck %s --check-prefix=TF32
// RUN: tirx-opt %t/precision.mlir --emit=tile --schedule=tf32=1 | FileCheck %s --check-prefix=TF32
// TF32:     tile.mma {{.*}}tf32
// TF32:     tile.launch
// TF32-NOT: tf32
// TF32:     return

// RUN: tirx-opt %t/refused.mlir --split-input-file --verify-diagnostics --emit=placed --arch=sm_90a

//--- two.mlir
!m = tensor<1024x1024xbf16>

func.func private @layer(%a: !m, %b: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %c = linalg.matmul {tile.schedule = "tile=64x128x32,stages=2,scheduler=grid"}
      ins(%a, %b : !m, !m) outs(%zeros : !m) -> !m
  %e = math.exp %c : !m
  return %e : !m
}

func.func @two(%a: !m, %b: !m, %c: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %first = call @layer(%a, %b) : (!m, !m) -> !m
  %second = linalg.matmul ins(%first, %c : !m, !m) outs(%zeros : !m) -> !m
  return %second : !m
}

//--- precision.mlir
!m = tensor<256x256xf32>

func.func @precision(%a: !m, %b: !m, %c: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  %first = linalg.matmul {tile.schedule = "tf32=1"} ins(%a, %b : !m, !m) outs(%zeros : !m) -> !m
  %second = linalg.matmul {tile.schedule = "tf32=0"} ins(%first, %c : !m, !m) outs(%zeros : !m) -> !m
  return %second : !m
}

//--- refused.mlir
!m = memref<256x256xbf16>
func.func @unknown_key(%a: !m, %c: !m) {
  // expected-error @+1 {{unknown key in 'tile.schedule': 'depth=2'; use tile,}}
  linalg.matmul {tile.schedule = "depth=2"} ins(%a, %a : !m, !m) outs(%c : !m)
  return
}

// -----

!m = memref<256x256xbf16>
func.func @no_string(%a: !m, %c: !m) {
  // expected-error @+1 {{attribute 'tile.schedule' must be a string}}
  linalg.matmul {tile.schedule = {stages = 2}} ins(%a, %a : !m, !m) outs(%c : !m)
  return
}

// -----

!m = memref<256x256xbf16>
func.func @not_on_this_target(%a: !m, %c: !m) {
  // expected-error @+1 {{sm_90a has no cluster launch control}}
  linalg.matmul {tile.schedule = "scheduler=clc"} ins(%a, %a : !m, !m) outs(%c : !m)
  return
}

// -----

// expected-error @+1 {{cannot have a 'tile.schedule': put it on a linalg op or on a 'tile.launch'}}
func.func @on_a_function() attributes {tile.schedule = "stages=2"} {
  return
}

// -----

func.func @tiled_already() {
  // expected-error @+1 {{is on tiles already: 'split-k' belongs in the schedule of a linalg op}}
  tile.launch "k" attributes {tile.schedule = "stages=2,split-k=2"} {
  }
  return
}

// -----

!m = tensor<256x256xbf16>
func.func @one_kernel(%a: !m, %b: !m, %c: !m) -> !m {
  %zeros = arith.constant dense<0.0> : !m
  // expected-note @+1 {{the other op}}
  %x = linalg.matmul {tile.schedule = "stages=2"} ins(%a, %b : !m, !m) outs(%zeros : !m) -> !m
  // expected-error @+1 {{shares a kernel with one that has another 'tile.schedule'}}
  %y = linalg.matmul {tile.schedule = "stages=3"} ins(%a, %c : !m, !m) outs(%zeros : !m) -> !m
  %product = arith.mulf %x, %y : !m
  return %product : !m
}
