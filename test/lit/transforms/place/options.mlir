// RUN: tirx-opt %s --tirx-place="arch=sm_90a consumers=4" | FileCheck %s -DWARPS=16
// RUN: tirx-opt %s --tirx-place="arch=sm_90a" | FileCheck %s -DWARPS=8
// RUN: tirx-opt %s --tirx-place="arch=sm_100a consumers=2" | FileCheck %s -DWARPS=8
// CHECK: tile.launch "k" stage placed warps [[WARPS]] {

// RUN: not tirx-opt %s --tirx-place="arch=sm_100a consumers=4" 2>&1 | FileCheck %s --check-prefix=UNEVEN
// UNEVEN: error: 4 warpgroups cannot share this product: each needs a multiple of 128 rows

// A copy by threads is laid out for the load role, unless the compute role is to do it.
// RUN: tirx-opt %s --tirx-place="arch=sm_90a copy=sync" --mlir-print-local-scope | FileCheck %s --check-prefix=THREADS -DWARPS=4
// RUN: tirx-opt %s --tirx-place="arch=sm_100a copy=sync" --mlir-print-local-scope | FileCheck %s --check-prefix=THREADS -DWARPS=2
// RUN: tirx-opt %s --tirx-place="arch=sm_90a copy=sync warp-specialize=0" --mlir-print-local-scope | FileCheck %s --check-prefix=THREADS -DWARPS=8
// THREADS: tile.copy_in plain {{.*}} threads(#layout.tile<({{[0-9]+}}, [[WARPS]], 32, 8) : (8@reg, 1@warp, 1@lane, 1@reg)>)

func.func @product(%a: memref<?x?xf16>, %c: memref<?x?xf16>, %i: index) {
  tile.launch "k" {
    %zero = arith.constant dense<0.0> : tensor<256x64xf16>
    %x = tile.load %a[%i, %i] align 16 : memref<?x?xf16> -> tensor<256x64xf16>
    %y = tile.load %a[%i, %i] align 16 : memref<?x?xf16> -> tensor<64x64xf16>
    %z = tile.mma %x, %y, %zero : tensor<256x64xf16>, tensor<64x64xf16> -> tensor<256x64xf16>
    tile.store %z, %c[%i, %i] : tensor<256x64xf16>, memref<?x?xf16>
  }
  return
}
