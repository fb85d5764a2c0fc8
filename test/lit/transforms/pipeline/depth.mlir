// Four slots of 48 KiB fit in 227 KiB, and five do not.
// RUN: tirx-opt %s --tirx-pipeline=arch=sm_90a | FileCheck %s
// RUN: tirx-opt %s --tirx-pipeline=arch=sm_100a | FileCheck %s
// RUN: tirx-opt %s --tirx-pipeline=stages=5 --verify-diagnostics
// CHECK: async_barrier.channel "a+b" depth 4

!a = memref<128x64xf16, #layout.tile<(8192) : (1@mem)>, #tile.space<shared>>
!b = memref<64x256xf16, #layout.tile<(16384) : (1@mem)>, #tile.space<shared>>
!sum = tensor<128x256xf16>

func.func @large_tiles(%a: memref<?x?xf16>, %c: memref<?x?xf16>, %n: index) {
  // expected-error-re @+1 {{this kernel needs {{[0-9]+}} bytes of shared memory, and sm_100a has 232448; use smaller tiles or fewer stages}}
  tile.launch "k" stage placed warps 8 {
    %zero = arith.constant dense<0.0> : !sum
    scf.for %p = %n to %n step %n {
      // expected-note @+1 {{'a' takes 81920 bytes in 5 slots}}
      %x = tile.alloc "a" : !a
      // expected-note @+1 {{'b' takes 163840 bytes in 5 slots}}
      %y = tile.alloc "b" : !b
      tile.copy_in tma %a[%n, %p] to %x : memref<?x?xf16> -> !a
      tile.copy_in tma %a[%p, %n] to %y : memref<?x?xf16> -> !b
      %sum = tile.mma plain %x, %y, %zero : !a, !b -> !sum
      tile.store %sum, %c[%p, %n] : !sum, memref<?x?xf16>
    }
  }
  return
}
