// What the CTAs of a cluster share.
// RUN: tirx-opt %s --tirx-place=arch=sm_90a | FileCheck %s --check-prefixes=CHECK,APART
// RUN: tirx-opt %s --tirx-place="arch=sm_100a cta-group=1" | FileCheck %s --check-prefixes=CHECK,APART
// RUN: tirx-opt %s --tirx-place=arch=sm_100a | FileCheck %s --check-prefixes=CHECK,PAIRED
// RUN: tirx-opt %s --tirx-place --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: not tirx-opt %s --tirx-place="cta-group=2 warp-specialize=0" 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: error: this product cannot use cta-group=2: it needs warp specialization
// RUN: not tirx-opt %s --tirx-place="cta-group=2 arch=sm_90a" 2>&1 | FileCheck %s --check-prefix=HOPPER
// HOPPER: error: cta-group=2 needs every product to run on tcgen05

!matrix = memref<?x?xf16>
!a = tensor<128x64xf16>
!b = tensor<64x128xf16>
!sum = tensor<128x128xf16>

// A row of CTAs loads the same A, and a column the same B. A pair instead holds half of B each.
// CHECK-LABEL: @two_by_two
// APART: tile.launch "k" cluster [2, 2] stage
// PAIRED: tile.launch "k" cluster [2, 2] paired
// CHECK: tile.copy_in tma %arg0[{{.*}} multicast [1] {{.*}} -> memref<128x64xf16,
// APART: tile.copy_in tma %arg1[{{.*}} multicast [0] {{.*}} -> memref<64x128xf16,
// PAIRED: %[[HALF:.*]] = arith.muli %rank{{[_0-9]*}}, %c64
// PAIRED: %[[COLUMN:.*]] = arith.addi %rank{{[_0-9]*}}, %[[HALF]]
// PAIRED: tile.copy_in tma %arg1[%arg3, %[[COLUMN]]] to %{{[a-z_0-9]*}} align 16 {{.*}} -> memref<64x64xf16,
// PAIRED: tile.mma_into paired {{.*}} memref<128x128xf32,
func.func @two_by_two(%a: !matrix, %b: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [2, 2] {
    %i = tile.cluster_rank axis 0
    %j = tile.cluster_rank axis 1
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%i, %p] align 16 : !matrix -> !a
    %y = tile.load %b[%p, %j] align 16 : !matrix -> !b
    %z = tile.mma %x, %y, %zero : !a, !b -> !sum
    tile.store plain %z, %c[%i, %j] align 16 : !sum, !matrix
  }
  return
}

// CHECK-LABEL: @the_same_everywhere
// APART: tile.copy_in tma %arg0[{{.*}} multicast [0, 1]
// APART: tile.copy_in tma %arg1[{{.*}} multicast [0, 1]
// PAIRED: tile.copy_in tma %arg0[{{.*}} multicast [1]
// PAIRED: tile.transpose %{{.*}} : memref<64x64xf16, {{.*}} -> memref<64x64xf16,
// PAIRED: tile.mma_into paired
func.func @the_same_everywhere(%a: !matrix, %b: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [2, 2] {
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%p, %p] align 16 : !matrix -> !a
    %y = tile.load %b[%p, %p] align 16 : !matrix -> !a
    %turned = tile.transpose %y : !a -> !b
    %z = tile.mma %x, %turned, %zero : !a, !b -> !sum
    tile.store plain %z, %c[%p, %p] align 16 : !sum, !matrix
  }
  return
}

// CTAs that loop a different number of times can share nothing.
// CHECK-LABEL: @out_of_step
// CHECK-NOT: {{multicast|paired}}
// REMARK: remark: this product cannot use cta-group=2: the CTAs may not run it equally often
func.func @out_of_step(%a: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [2, 1] {
    %i = tile.cluster_rank axis 0
    scf.for %k = %p to %i step %p {
      %zero = arith.constant dense<0.0> : !sum
      %x = tile.load %a[%p, %k] align 16 : !matrix -> !a
      %y = tile.load %a[%k, %p] align 16 : !matrix -> !b
      %z = tile.mma %x, %y, %zero : !a, !b -> !sum
      tile.store plain %z, %c[%i, %k] align 16 : !sum, !matrix
    }
  }
  return
}

// CHECK-LABEL: @rows_differ_in_b
// CHECK-NOT: paired
// CHECK: tile.copy_in tma %arg0[{{.*}} multicast [0]
// CHECK-NOT: {{multicast|paired}}
// REMARK: remark: this product cannot use cta-group=2: TMA must load its B operand, the same in both CTAs
func.func @rows_differ_in_b(%a: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [2, 1] {
    %i = tile.cluster_rank axis 0
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%p, %p] align 16 : !matrix -> !a
    %y = tile.load %a[%p, %i] align 16 : !matrix -> !b
    %z = tile.mma %x, %y, %zero : !a, !b -> !sum
    tile.store plain %z, %c[%p, %i] align 16 : !sum, !matrix
  }
  return
}

// CHECK-LABEL: @gathered_a
// CHECK-NOT: paired
// CHECK: tile.copy_in cp_async
// CHECK: tile.copy_in tma {{.*}} multicast [0]
// REMARK: remark: this product cannot use cta-group=2: its A operand comes by cp.async
func.func @gathered_a(%a: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [2, 1] {
    %zero = arith.constant dense<0.0> : !sum
    %rows = tile.iota axis 0 : tensor<128xi32>
    %x = tile.gather %a[%rows, %p] align 16 : !matrix, tensor<128xi32>, index -> !a
    %y = tile.load %a[%p, %p] align 16 : !matrix -> !b
    %z = tile.mma %x, %y, %zero : !a, !b -> !sum
    tile.store plain %z, %c[%p, %p] align 16 : !sum, !matrix
  }
  return
}

// CHECK-LABEL: @three_do_not_divide_the_tile
// CHECK-NOT: multicast
// REMARK: remark: this load is not multicast: its tile does not split into 3 boxes
func.func @three_do_not_divide_the_tile(%a: !matrix, %c: !matrix, %p: index) {
  tile.launch "k" cluster [3, 1] {
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%p, %p] align 16 : !matrix -> !a
    %y = tile.load %a[%p, %p] align 16 : !matrix -> !b
    %z = tile.mma %x, %y, %zero : !a, !b -> !sum
    tile.store plain %z, %c[%p, %p] align 16 : !sum, !matrix
  }
  return
}
