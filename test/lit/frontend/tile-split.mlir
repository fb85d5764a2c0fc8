// DEFINE: %{run} = tirx-opt %s --tirx-normalize --tirx-fuse --tirx-tile
// RUN: %{run}="tile=128x128x64 split-k=4" --entry=deep | FileCheck %s
// RUN: %{run} --entry=deep | FileCheck %s --check-prefix=CHOSEN
// RUN: %{run}=split-k=1 --entry=deep | FileCheck %s --check-prefix=WHOLE
// RUN: tirx-opt %root/test/inputs/jax/sum.mlir --emit=tile | FileCheck %s --check-prefix=CHOSEN
// RUN: not tirx-opt %root/examples/tile/gated_products.mlir --tirx-tile=split-k=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BY_HAND

// CHECK:      %[[PARTS:.*]] = memref.alloc() : memref<4x256x252xf32>
// CHECK:      scf.forall (%[[PART:.*]], %[[I:.*]], %[[J:.*]]) = (0, 0, 0) to (4, 256, 250) step (1, 128, 128)
// CHECK-NEXT:   %[[FIRST:.*]] = arith.muli %[[PART]], %c16384
// CHECK:        %[[SUM:.*]] = scf.for %{{[a-z0-9]+}} = %[[FIRST]] to
// CHECK:        tile.store %[[SUM]], %[[PARTS]][%[[PART]], %[[I]], %[[J]]]
// CHECK:      tile.launch
// CHECK:        tile.load %[[PARTS]]{{.*}} -> tensor<4x8x64xf32>
// CHECK:        tile.reduce add %{{.*}} axis 0
// CHECK:        arith.truncf
// CHECK:        math.exp

// CHOSEN-COUNT-2: tile.launch

// WHOLE:     tile.launch
// WHOLE-NOT: tile.launch

// BY_HAND: gated_products.mlir:{{.*}} error: split-k= applies to linalg contractions
!c = tensor<256x250xbf16>
func.func @deep(%a: tensor<256x65536xbf16>, %b: tensor<65536x250xbf16>) -> !c {
  %zero = arith.constant dense<0.0> : !c
  %p = linalg.matmul ins(%a, %b : tensor<256x65536xbf16>, tensor<65536x250xbf16>) outs(%zero : !c) -> !c
  %e = math.exp %p : !c
  return %e : !c
}
