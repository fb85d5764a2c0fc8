// Which tiles run together as a cluster.
// RUN: tirx-opt %s --tirx-distribute=arch=sm_100a | FileCheck %s --check-prefixes=CHECK,BLACKWELL
// RUN: tirx-opt %s --tirx-distribute=arch=sm_90a | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: tirx-opt %s --tirx-distribute="arch=sm_90a cluster=2x4" | FileCheck %s --check-prefixes=CHECK,ASKED
// RUN: tirx-opt %s --tirx-distribute=cta-group=2 | FileCheck %s --check-prefixes=CHECK,PAIRS
// RUN: tirx-opt %s --tirx-distribute=scheduler=clc | FileCheck %s --check-prefix=CLC --implicit-check-not=" persistent"

// These leave a default cluster nothing to gain.
// RUN: tirx-opt %s --tirx-distribute=cluster=1x1 | FileCheck %s --implicit-check-not=cluster
// RUN: tirx-opt %s --tirx-distribute=cta-group=1 | FileCheck %s --implicit-check-not=cluster
// RUN: tirx-opt %s --tirx-distribute=copy=sync | FileCheck %s --implicit-check-not=cluster
// RUN: tirx-opt %s --tirx-distribute=warp-specialize=0 | FileCheck %s --implicit-check-not=cluster

// RUN: not tirx-opt %s --tirx-distribute=cluster=4x4 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not tirx-opt %s --tirx-distribute=cluster=2 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: error: a cluster is MxN CTAs, at most 8 in all
// RUN: not tirx-opt %s --tirx-distribute="cta-group=2 cluster=1x2" 2>&1 | FileCheck %s --check-prefix=ROWS
// ROWS: error: cta-group=2 pairs two rows of tiles, so it needs a cluster of 2xN, not 1x2
// RUN: not tirx-opt %s --tirx-distribute="arch=sm_90a scheduler=clc" 2>&1 | FileCheck %s --check-prefix=NO_CONTROL
// NO_CONTROL: error: sm_90a has no cluster launch control; use scheduler=persistent

!tile = tensor<128x128xf16>
!square = memref<1024x1024xf16>
!odd_rows = memref<1024x1000xf16>

// The grid counts clusters. They cover the 8x8 tiles exactly, so no store needs a guard.
// CHECK-LABEL: @even
// BLACKWELL: tile.launch "k" grid %c32{{[_0-9]*}} persistent cluster [2, 1]
// HOPPER: tile.launch "k" grid %c64{{[_0-9]*}} persistent stage
// ASKED: tile.launch "k" grid %c8{{[_0-9]*}} persistent cluster [2, 4]
// ASKED-DAG: tile.cluster_rank axis 0
// ASKED-DAG: tile.cluster_rank axis 1
// CHECK-NOT: scf.if
// CLC: tile.launch "k" grid %c32{{[_0-9]*}} cluster [2, 1]
// CLC: } {tile.independent, tile.stealing}
func.func @even(%a: !square, %b: !square, %c: !square, %p: index) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (1024, 1024) step (128, 128) {
      %zero = arith.constant dense<0.0> : !tile
      %x = tile.load %a[%i, %p] : !square -> !tile
      %y = tile.load %b[%p, %j] : !square -> !tile
      %z = tile.mma %x, %y, %zero : !tile, !tile -> !tile
      tile.store %z, %c[%i, %j] : !tile, !square
    }
  }
  return
}

// Three rows of tiles are too few to waste a CTA on. If asked, the fourth loads and multiplies for
// its neighbour, and stores nothing, even where the memref goes on.
// CHECK-LABEL: @overhang
// BLACKWELL-NOT: cluster
// PAIRS: tile.launch "k" grid %c16{{[_0-9]*}} persistent cluster [2, 1]
// PAIRS: %[[EXISTS:.*]] = arith.cmpi ult, %{{.*}}, %c3{{[_0-9]*}} : index
// PAIRS-NOT: scf.if
// PAIRS: tile.mma
// PAIRS-NEXT: scf.if %[[EXISTS]]
// PAIRS-NEXT: tile.store
func.func @overhang(%a: !square, %b: !square, %c: !square, %p: index) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (384, 1024) step (128, 128) {
      %zero = arith.constant dense<0.0> : !tile
      %x = tile.load %a[%i, %p] : !square -> !tile
      %y = tile.load %b[%p, %j] : !square -> !tile
      %z = tile.mma %x, %y, %zero : !tile, !tile -> !tile
      tile.store %z, %c[%i, %j] : !tile, !square
    }
  }
  return
}

// On sm_90a, sharing pays where rows straddle the lines of L2.
// CHECK-LABEL: @rows_straddle_lines
// HOPPER: tile.launch "k" {{.*}} cluster [2, 1]
func.func @rows_straddle_lines(%a: !square, %b: !odd_rows, %c: !square, %p: index) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (1024, 1000) step (128, 128) {
      %zero = arith.constant dense<0.0> : !tile
      %x = tile.load %a[%i, %p] : !square -> !tile
      %y = tile.load %b[%p, %j] : !odd_rows -> !tile
      %z = tile.mma %x, %y, %zero : !tile, !tile -> !tile
      tile.store %z, %c[%i, %j] : !tile, !square
    }
  }
  return
}

// CHECK-LABEL: @no_product
// CHECK-NOT: cluster
func.func @no_product(%c: !square) {
  tile.launch "k" {
    scf.forall (%i, %j) = (0, 0) to (1024, 1024) step (128, 128) {
      %zero = arith.constant dense<0.0> : !tile
      tile.store %zero, %c[%i, %j] : !tile, !square
    }
  }
  return
}
