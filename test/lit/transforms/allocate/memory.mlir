// RUN: tirx-opt %s --tirx-allocate | FileCheck %s

!odd = memref<5xi8, #layout.tile<(5) : (1@mem)>, #tile.space<shared>>
!swizzled = memref<8x64xf16, #layout.tile<(512) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
!sums = memref<128x384xf32, #layout.tile<(128, 384) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!scales = memref<128x4xf32, #layout.tile<(128, 4) : (1@tlane, 1@tcol)>, #tile.space<tensor>>

// The strictest alignment goes first.
// CHECK-LABEL: @shared_memory
// CHECK: tile.launch "k" stage allocated warps 4 shared_bytes 2080 {
// CHECK-NEXT: async_barrier.mbarriers size 3 arrivals 1 offset 2056
// CHECK-NEXT: tile.alloc "first" offset 0
// CHECK-NEXT: tile.alloc "odd" offset 2048
// CHECK-NEXT: tile.alloc "second" offset 1024
func.func @shared_memory() {
  tile.launch "k" stage synchronized warps 4 {
    %full = async_barrier.mbarriers size 3 arrivals 1
    %0 = tile.alloc "first" : !swizzled
    %1 = tile.alloc "odd" : !odd
    %2 = tile.alloc "second" : !swizzled
  }
  return
}

// CHECK-LABEL: @stated_offsets
// CHECK: shared_bytes 6144
// CHECK-NEXT: tile.alloc "free" offset 5120
// CHECK-NEXT: tile.alloc "stated" offset 4096
func.func @stated_offsets() {
  tile.launch "k" stage synchronized warps 4 {
    %0 = tile.alloc "free" : !swizzled
    %1 = tile.alloc "stated" offset 4096 : !swizzled
  }
  return
}

// Columns are packed first and rounded up once, so 384 + 3 x 4 fit.
// CHECK-LABEL: @tensor_memory
// CHECK: tile.launch "packed" {{.*}} tensor_columns 512 {
// CHECK-NEXT: offset 0
// CHECK-NEXT: offset 384
// CHECK-NEXT: offset 388
// CHECK-NEXT: offset 392
// CHECK: tile.launch "least" {{.*}} tensor_columns 32 {
func.func @tensor_memory() {
  tile.launch "packed" stage synchronized warps 4 {
    %0 = tile.alloc : !sums
    %1 = tile.alloc : !scales
    %2 = tile.alloc : !scales
    %3 = tile.alloc : !scales
  }
  tile.launch "least" stage synchronized warps 4 {
    %0 = tile.alloc : !scales
  }
  return
}

// This swizzle moves elements within blocks of 2048 bytes.
// CHECK-LABEL: @wide_swizzle
// CHECK: tile.alloc "wide" offset 2048
func.func @wide_swizzle() {
  tile.launch "k" stage synchronized warps 4 {
    %odd = tile.alloc "odd" offset 0 : !odd
    %wide = tile.alloc "wide" : memref<512xf32, #layout.tile<(512) : (1@mem) swizzle (1, 8, 1)>, #tile.space<shared>>
  }
  return
}
