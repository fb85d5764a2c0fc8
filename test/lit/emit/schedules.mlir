// --emit=schedules lists the default, then schedules that compile and give other code.
// RUN: tirx-opt %s --entry=square --arch=sm_90a --emit=schedules > %t.square
// RUN: head -n 1 %t.square | not grep .
// RUN: tail -n +37 %t.square | count 0
// RUN: FileCheck %s --check-prefix=SQUARE --implicit-check-not=clc --implicit-check-not=split-k --implicit-check-not=rescale < %t.square
// RUN: tirx-opt %s --entry=square --arch=sm_100a --emit=schedules | FileCheck %s --check-prefix=BLACKWELL
// RUN: tirx-opt %s --entry=deep --arch=sm_90a --emit=schedules --schedule=stages=2 > %t.deep
// RUN: FileCheck %s --check-prefix=DEEP < %t.deep
// RUN: not grep -v stages=2 %t.deep
// RUN: tirx-opt %s --entry=negate --emit=schedules | FileCheck %s --check-prefix=VECTOR --implicit-check-not=tile=
// RUN: not tirx-opt %s --entry=square --emit=schedules --schedule=stages=31 2>&1 | FileCheck %s --check-prefix=REFUSED

// SQUARE: tile=128x256x64
// SQUARE: cluster=1x2
// SQUARE: scheduler=grid
// SQUARE: tile={{.*}},cluster=1x2
// BLACKWELL: scheduler=clc
// DEEP: tile={{.*}},split-k=
// VECTOR: vector=8x8
// REFUSED: error: {{.*}}shared memory

!square = tensor<8192x8192xbf16>
func.func @square(%a: !square, %b: !square, %c: !square) -> !square {
  %d = linalg.matmul ins(%a, %b : !square, !square) outs(%c : !square) -> !square
  return %d : !square
}

func.func @deep(%a: tensor<256x8192xbf16>, %b: tensor<8192x256xbf16>, %c: tensor<256x256xf32>)
    -> tensor<256x256xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<256x8192xbf16>, tensor<8192x256xbf16>)
                     outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %d : tensor<256x256xf32>
}

func.func @negate(%x: !square) -> !square {
  %y = arith.negf %x : !square
  return %y : !square
}
