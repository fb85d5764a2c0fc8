// RUN: tirx-opt %s --tirx-distribute | FileCheck %s

// Only a kernel on tensor cores is persistent, and a product that nothing uses does not make one.
// CHECK: tile.launch "k" grid %{{[^ ]+}} stage distributed
// CHECK-NOT: tile.mma
func.func @copy(%x: memref<?x128xbf16>, %n: index) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    scf.forall (%i) = (0) to (%n) step (128) {
      %zero = arith.constant dense<0.0> : tensor<128x128xf32>
      %rows = tile.load %x[%i, %c0] : memref<?x128xbf16> -> tensor<128x128xbf16>
      %unused = tile.mma %rows, %rows, %zero : tensor<128x128xbf16>, tensor<128x128xbf16> -> tensor<128x128xf32>
      tile.store %rows, %x[%i, %c0] : tensor<128x128xbf16>, memref<?x128xbf16>
    }
  }
  return
}
