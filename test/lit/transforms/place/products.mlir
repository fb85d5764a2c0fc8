// Where the operands and accumulators of products go. Stated alignments spare each kernel its guard.
// RUN: tirx-opt %s --tirx-place=arch=sm_90a | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: tirx-opt %s --tirx-place=arch=sm_100a | FileCheck %s --check-prefixes=CHECK,BLACKWELL
// RUN: tirx-opt %s --tirx-place --remarks -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK

!in = memref<?x?xbf16>
!out = memref<?x?xf32>
!a = tensor<128x64xbf16>
!b = tensor<64x64xbf16>
!sum = tensor<128x64xf32>

// CHECK: #[[SWIZZLED:shared[0-9]*]] = #layout.tile<{{.*}} swizzle (3, 3, 3)>

// On sm_100a a flag stands for the zeros, which are never written.
// CHECK-LABEL: @accumulates_around_a_loop
// HOPPER: tile.launch "k" stage placed warps 8
// BLACKWELL: tile.launch "k" stage placed warps 4
// BLACKWELL: %[[SUMS:.*]] = tile.alloc "accumulator" : memref<128x64xf32, #tensor, #tile.space<tensor>>
// BLACKWELL-NOT: tile.write
// BLACKWELL: scf.for {{.*}} iter_args(%[[WRITTEN:.*]] = %false) -> (i1)
// HOPPER: scf.for {{.*}} iter_args(%[[SUM:.*]] = {{.*}}) -> (tensor<128x64xf32, #registers{{[0-9]*}}>)
// CHECK: %[[A:.*]] = tile.alloc "arg0" : memref<128x64xbf16, #[[SWIZZLED]], #tile.space<shared>>
// CHECK: tile.copy_in tma %arg0[{{.*}}] to %[[A]]
// CHECK: tile.copy_in tma %arg1[{{.*}}] to %[[B:[a-z_0-9]*]]
// HOPPER: tile.mma wgmma %[[A]], %[[B]], %[[SUM]]
// BLACKWELL: tile.mma_into %[[A]], %[[B]], %[[SUMS]] accumulate %[[WRITTEN]]
// BLACKWELL: scf.yield %true
// BLACKWELL: tile.read %{{.*}} if %{{.*}} : memref<{{.*}}#tile.space<tensor>>
func.func @accumulates_around_a_loop(%a: !in, %b: !in, %c: !out, %i: index, %k: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %total = scf.for %p = %i to %k step %i iter_args(%sum = %zero) -> !sum {
      %x = tile.load %a[%i, %p] align 16 : !in -> !a
      %y = tile.load %b[%p, %i] align 16 : !in -> !b
      %next = tile.mma %x, %y, %sum : !a, !b -> !sum
      scf.yield %next : !sum
    }
    tile.store plain %total, %c[%i, %i] : !sum, !out
  }
  return
}

// CHECK-LABEL: @joins_products_that_share_a
// CHECK: %[[B:.*]] = tile.alloc "arg1+arg2" : memref<64x128xbf16
// CHECK: %[[LEFT:.*]] = tile.view %[[B]][%c0{{.*}}, %c0{{.*}}]
// CHECK-NEXT: tile.copy_in tma %arg1[{{.*}}] to %[[LEFT]]
// CHECK: %[[RIGHT:.*]] = tile.view %[[B]][%c0{{.*}}, %c64{{.*}}]
// CHECK-NEXT: tile.copy_in tma %arg2[{{.*}}] to %[[RIGHT]]
// HOPPER-NEXT: tile.mma wgmma %{{.*}}, %[[B]], {{.*}} -> tensor<128x128xf32
// BLACKWELL-NEXT: tile.mma_into %{{.*}}, %[[B]],
// CHECK-NOT: tile.mma
// CHECK: return
func.func @joins_products_that_share_a(%a: !in, %b: !in, %d: !in, %c: !out, %i: index, %k: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %sums:2 = scf.for %p = %i to %k step %i iter_args(%g = %zero, %u = %zero) -> (!sum, !sum) {
      %x = tile.load %a[%i, %p] align 16 : !in -> !a
      %y = tile.load %b[%p, %i] align 16 : !in -> !b
      %gate = tile.mma %x, %y, %g : !a, !b -> !sum
      %z = tile.load %d[%p, %i] align 16 : !in -> !b
      %up = tile.mma %x, %z, %u : !a, !b -> !sum
      scf.yield %gate, %up : !sum, !sum
    }
    %gated = arith.mulf %sums#0, %sums#1 : !sum
    tile.store plain %gated, %c[%i, %i] : !sum, !out
  }
  return
}

// CHECK-LABEL: @shared_accumulator
// BLACKWELL: %[[SUMS:.*]] = tile.alloc "accumulator"
// BLACKWELL: tile.write %{{.*}}, %[[SUMS]]
// BLACKWELL: tile.mma_into %[[A:.*]], %[[B:.*]], %[[SUMS]] accumulate %true
// BLACKWELL-NEXT: tile.mma_into %[[A]], %[[B]], %[[SUMS]] accumulate %true
// HOPPER: %[[FIRST:.*]] = tile.mma wgmma %[[A:.*]], %[[B:.*]], %cst
// HOPPER-NEXT: tile.mma wgmma %[[A]], %[[B]], %[[FIRST]]
func.func @shared_accumulator(%a: !in, %c: !out, %i: index) {
  tile.launch "k" {
    %ones = arith.constant dense<1.0> : !sum
    %x = tile.load %a[%i, %i] align 16 : !in -> !a
    %y = tile.load %a[%i, %i] align 16 : !in -> !b
    %first = tile.mma %x, %y, %ones : !a, !b -> !sum
    %second = tile.mma %x, %y, %first : !a, !b -> !sum
    tile.store plain %second, %c[%i, %i] : !sum, !out
  }
  return
}

// The first sum is still needed after the second product, which must not overwrite it.
// CHECK-LABEL: @live_sum_is_not_overwritten
// BLACKWELL: %[[FIRST:.*]] = tile.alloc "accumulator"
// BLACKWELL: tile.mma_into %{{.*}}, %{{.*}}, %[[FIRST]] accumulate %false
// BLACKWELL: %[[SECOND:.*]] = tile.alloc "accumulator"
// BLACKWELL: tile.mma_into %{{.*}}, %{{.*}}, %[[SECOND]] accumulate %true
func.func @live_sum_is_not_overwritten(%a: !in, %c: !out, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%i, %i] align 16 : !in -> !a
    %y = tile.load %a[%i, %i] align 16 : !in -> !b
    %first = tile.mma %x, %y, %zero : !a, !b -> !sum
    %second = tile.mma %x, %y, %first : !a, !b -> !sum
    %both = arith.mulf %first, %second : !sum
    tile.store plain %both, %c[%i, %i] : !sum, !out
  }
  return
}

// CHECK-LABEL: @transposed_operand_is_a_view
// CHECK: tile.copy_in tma %arg1[{{.*}}] to %[[B:[a-z_0-9]*]]
// CHECK: %[[TURNED:.*]] = tile.transpose %[[B]] : memref
// CHECK: tile.mma{{.*}}, %[[TURNED]], %
func.func @transposed_operand_is_a_view(%a: !in, %b: !in, %c: !out, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%i, %i] align 16 : !in -> !a
    %y = tile.load %b[%i, %i] align 16 : !in -> !b
    %turned = tile.transpose %y : !b -> !b
    %sum = tile.mma %x, %turned, %zero : !a, !b -> !sum
    tile.store plain %sum, %c[%i, %i] : !sum, !out
  }
  return
}

// CHECK-LABEL: @computed_operand
// CHECK: %[[A:.*]] = arith.negf
// HOPPER: tile.mma wgmma %[[A]], %{{.*}} : tensor<128x64xbf16, #registers{{[0-9]*}}>, memref
// BLACKWELL: %[[BUFFER:.*]] = tile.alloc "operand"
// BLACKWELL: tile.write %[[A]], %[[BUFFER]]
// BLACKWELL: tile.mma_into %[[BUFFER]],
func.func @computed_operand(%a: !in, %c: !out, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %x = tile.load %a[%i, %i] align 16 : !in -> !a
    %negated = arith.negf %x : !a
    %y = tile.load %a[%i, %i] align 16 : !in -> !b
    %sum = tile.mma %negated, %y, %zero : !a, !b -> !sum
    tile.store plain %sum, %c[%i, %i] : !sum, !out
  }
  return
}

// Memory that the kernel writes is read in program order, by its threads.
// CHECK-LABEL: @operand_that_the_kernel_writes
// CHECK-NOT: tile.copy_in
// CHECK: tile.load %arg0
// CHECK-NOT: tile.copy_in
// CHECK: %[[ROUNDED:.*]] = arith.truncf {{.*}} : tensor<128x64xf32, {{.*}}> to tensor<128x64xbf16,
// CHECK: tile.write %[[ROUNDED]]
// CHECK: tile.copy_out plain
func.func @operand_that_the_kernel_writes(%a: !in, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !a
    %x = tile.load %a[%i, %i] align 16 : !in -> !a
    %y = tile.load %a[%i, %i] align 16 : !in -> !b
    %narrow_sum = tile.mma %x, %y, %zero : !a, !b -> !a
    tile.store plain %narrow_sum, %a[%i, %i] : !a, !in
  }
  return
}

// CHECK-LABEL: @without_tensor_cores
// CHECK-COUNT-3: tile.mma plain
// REMARK: remark: this product runs without tensor cores: its operands are f32, and tf32 was not asked for
// REMARK: remark: this product runs without tensor cores: sm_100a needs M, N and K in multiples of
// REMARK: remark: this product runs without tensor cores: its dispatch is plain
func.func @without_tensor_cores(%c: !out, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : !sum
    %wide_a = arith.constant dense<1.0> : tensor<128x16xf32>
    %wide_b = arith.constant dense<1.0> : tensor<16x64xf32>
    %shallow_a = arith.constant dense<1.0> : tensor<128x8xf16>
    %shallow_b = arith.constant dense<1.0> : tensor<8x64xf16>
    %x = arith.constant dense<1.0> : !a
    %y = arith.constant dense<1.0> : !b
    %0 = tile.mma %wide_a, %wide_b, %zero : tensor<128x16xf32>, tensor<16x64xf32> -> !sum
    %1 = tile.mma %shallow_a, %shallow_b, %0 : tensor<128x8xf16>, tensor<8x64xf16> -> !sum
    %2 = tile.mma plain %x, %y, %1 : !a, !b -> !sum
    tile.store %2, %c[%i, %i] : !sum, !out
  }
  return
}
