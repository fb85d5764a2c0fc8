// How tiles reach shared memory, and leave it.
// RUN: tirx-opt %s --tirx-place=arch=sm_90a | FileCheck %s
// RUN: tirx-opt %s --tirx-place=arch=sm_100a | FileCheck %s
// RUN: tirx-opt %s --tirx-place --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: tirx-opt %s --tirx-place=copy=sync | FileCheck %s --check-prefix=SYNC
// RUN: tirx-opt %s --tirx-place=arch=sm_90a | FileCheck %s --check-prefix=NARROW
// RUN: not tirx-opt %s --tirx-place=copy=tma 2>&1 | FileCheck %s --check-prefix=TMA
// RUN: not tirx-opt %s --tirx-place=copy=fast 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// TMA: error: TMA cannot do this load: its rows do not start at multiples of 16 bytes
// UNKNOWN: error: unknown copy 'fast'; use sync or tma

!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!tile = tensor<128x128xbf16>

// What relies on alignment is guarded, beside a variant that relies on nothing. The store leaves in
// chunks through one staging buffer.
// CHECK-LABEL: @guarded
// CHECK-DAG: tile.is_aligned %arg0, 16
// CHECK-DAG: tile.is_aligned %arg1, 16
// CHECK: scf.if
// CHECK-NEXT: tile.launch "k" stage placed
// CHECK: tile.copy_in tma %arg0
// CHECK: %[[STAGING:.*]] = tile.alloc "arg1" : memref<128x64xbf16,
// CHECK: tile.write %{{.*}}, %[[STAGING]]
// CHECK-NEXT: tile.copy_out tma %[[STAGING]] to %arg1[%c0, %c0] {{.*}}scope warp
// CHECK: tile.write %{{.*}}, %[[STAGING]]
// CHECK: tile.copy_out tma %[[STAGING]] to %arg1[%c0, %c64]
// CHECK: } else {
// CHECK-NEXT: tile.launch "k_unaligned" stage placed
// CHECK-NOT: {{ (tma|cp_async|align) }}
// CHECK: tile.copy_in plain %arg0[{{.*}}] to %{{[a-z_0-9]*}} threads(
// CHECK-NOT: {{ (tma|cp_async|align) }}
// CHECK: tile.copy_out plain
// SYNC-LABEL: @guarded
// SYNC-NOT: {{ (tma|cp_async) }}
// SYNC: tile.copy_in plain {{.*}} align 16
// SYNC-NOT: {{ (tma|cp_async) }}
// SYNC-LABEL: @stated_dispatch
// SYNC: tile.copy_in tma
func.func @guarded(%a: !matrix, %c: !matrix) {
  tile.launch "k" {
    %c0 = arith.constant 0 : index
    %zero = arith.constant dense<0.0> : !tile
    %x = tile.load %a[%c0, %c0] : !matrix -> !tile
    %y = tile.mma %x, %x, %zero : !tile, !tile -> !tile
    tile.store %y, %c[%c0, %c0] : !tile, !matrix
  }
  return
}

// Neighbouring lanes store neighbouring words.
// NARROW: #[[WORDS:.*]] = #layout.tile<(16, 8, 32, 2) : (2@reg, 1@warp, 1@lane, 1@reg)>
// NARROW-LABEL: @odd_rows
// NARROW: tile.copy_out plain {{.*}} align 4 threads(#[[WORDS]])
// CHECK-LABEL: @odd_rows
// CHECK-NOT: tile.is_aligned %arg0
// CHECK: tile.is_aligned %arg1, 4
// CHECK: tile.copy_in plain %arg0
// CHECK: tile.copy_in cp_async %arg1[{{.*}}] {{.*}} align 4
// CHECK: tile.copy_out plain
// REMARK: copies.mlir:[[#@LINE+9]]:{{.*}} remark: TMA cannot do this store: its rows do not start at multiples of 16 bytes
// REMARK: copies.mlir:[[#@LINE+4]]:{{.*}} remark: TMA cannot do this load: its rows do not start at multiples of 16 bytes
func.func @odd_rows(%a: memref<128x511xbf16>, %b: memref<128x510xbf16>, %c: memref<128x466xbf16>) {
  tile.launch "k" {
    %c0 = arith.constant 0 : index
    %x = tile.load %a[%c0, %c0] : memref<128x511xbf16> -> !tile
    %y = tile.load %b[%c0, %c0] : memref<128x510xbf16> -> !tile
    %zero = arith.constant dense<0.0> : !tile
    %z = tile.mma %x, %y, %zero : !tile, !tile -> !tile
    tile.store %z, %c[%c0, %c0] : !tile, memref<128x466xbf16>
  }
  return
}

// CHECK-LABEL: @gathered_and_padded
// CHECK: %[[ROWS:.*]] = tile.load %arg1
// CHECK: tile.copy_in cp_async %arg0[%[[ROWS]], %
// CHECK: tile.copy_in plain %arg0[{{.*}}] {{.*}} pad(1.000000e+00 : bf16)
// REMARK: remark: TMA cannot do this load: it gathers by index
// REMARK: remark: TMA cannot do this load: it pads with something other than zero
func.func @gathered_and_padded(%a: !matrix, %numbers: memref<?xi32>, %c: !matrix, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !tile
    %rows = tile.load %numbers[%i] : memref<?xi32> -> tensor<128xi32>
    %x = tile.gather %a[%rows, %i] align 16 : !matrix, tensor<128xi32>, index -> !tile
    %y = tile.load %a[%i, %i] pad(1.0 : bf16) align 16 : !matrix -> !tile
    %z = tile.mma %x, %y, %zero : !tile, !tile -> !tile
    tile.store plain %z, %c[%i, %i] : !tile, !matrix
  }
  return
}

// Nothing orders a TMA store with other accesses to its elements.
// CHECK-LABEL: @stores_that_need_order
// CHECK-NOT: tile.copy_out tma
// CHECK-COUNT-8: tile.copy_out plain
// REMARK: remark: TMA cannot do this store: the kernel has other accesses to its memref
// REMARK: remark: TMA cannot do this store: a loop around it may store the same elements again
// REMARK: remark: TMA cannot do this store: an index may be negative
func.func @stores_that_need_order(%twice: !matrix, %again: !matrix, %signed: !matrix, %i: index) {
  tile.launch "k" {
    %c0 = arith.constant 0 : index
    %x = arith.constant dense<1.0> : !tile
    %y = tile.mma %x, %x, %x : !tile, !tile -> !tile
    tile.store %y, %twice[%c0, %c0] align 16 : !tile, !matrix
    tile.store %y, %twice[%c0, %c0] align 16 : !tile, !matrix
    scf.for %p = %c0 to %i step %i {
      tile.store %y, %again[%c0, %c0] align 16 : !tile, !matrix
    }
    tile.store %y, %signed[%i, %c0] align 16 : !tile, !matrix
  }
  return
}

// CHECK-LABEL: @stated_dispatch
// CHECK: tile.copy_in tma %arg0[{{.*}}] to %[[IN:[a-z_0-9]*]]
// CHECK: %[[TILE:.*]] = tile.read %[[IN]]
// CHECK: tile.write %[[TILE]], %[[OUT:[a-z_0-9]*]]
// CHECK: tile.copy_out tma %[[OUT]] to %arg1
func.func @stated_dispatch(%a: !matrix, %c: !matrix) {
  tile.launch "k" {
    %c0 = arith.constant 0 : index
    %x = tile.load tma %a[%c0, %c0] align 16 : !matrix -> !tile
    tile.store tma %x, %c[%c0, %c0] align 16 : !tile, !matrix
  }
  return
}
