// RUN: tirx-opt %s --tirx-approximate | FileCheck %s --implicit-check-not=tile.polynomial
// RUN: tirx-opt %s --tirx-approximate=arch=sm_90a --schedule=polynomial-exp=1 \
// RUN:   | FileCheck %s --implicit-check-not=tile.polynomial
// RUN: tirx-opt %s --tirx-approximate=arch=sm_90a | not grep tile.polynomial
// RUN: tirx-opt %s --tirx-approximate --schedule=polynomial-exp=0 | not grep tile.polynomial

!wide = tensor<64x64xf32>
!narrow = tensor<64x64xbf16>

func.func @main(%x: !wide, %w: !narrow, %mask: tensor<64x64xi1>, %small: tensor<16x64xf32>,
                %out: memref<64x64xf32>, %i: index) {
  %zero = arith.constant dense<0.0> : !wide
  // CHECK-LABEL: "masked_and_summed"
  // CHECK: math.exp2 %{{.*}} {tile.polynomial}
  tile.launch "masked_and_summed" {
    %p = math.exp2 %x : !wide
    %kept = arith.select %mask, %p, %zero : tensor<64x64xi1>, !wide
    %total = tile.reduce add %kept axis 1 : !wide -> tensor<64xf32>
    %narrow = arith.truncf %kept : !wide to !narrow
    %y = tile.mma %narrow, %w, %zero : !narrow, !narrow -> !wide
  }
  // CHECK-LABEL: "gate"
  // CHECK: math.exp %{{.*}} {tile.polynomial}
  tile.launch "gate" {
    %p = math.exp %x : !wide
    %gated = arith.mulf %p, %x : !wide
    %narrow = arith.truncf %gated : !wide to !narrow
    %turned = tile.transpose %narrow : !narrow -> !narrow
    %y = tile.mma %w, %turned, %zero : !narrow, !narrow -> !wide
  }
  // CHECK-LABEL: "also_stored"
  tile.launch "also_stored" {
    %p = math.exp2 %x : !wide
    tile.store %p, %out[%i, %i] : !wide, memref<64x64xf32>
    %narrow = arith.truncf %p : !wide to !narrow
    %y = tile.mma %narrow, %w, %zero : !narrow, !narrow -> !wide
  }
  tile.launch "sum_can_cancel" {
    %p = math.exp2 %x : !wide
    %signed = arith.mulf %p, %x : !wide
    %total = tile.reduce add %signed axis 1 : !wide -> tensor<64xf32>
    %narrow = arith.truncf %p : !wide to !narrow
    %y = tile.mma %narrow, %w, %zero : !narrow, !narrow -> !wide
  }
  tile.launch "difference_can_cancel" {
    %p = math.exp2 %x : !wide
    %less = arith.subf %p, %x : !wide
    %narrow = arith.truncf %less : !wide to !narrow
    %y = tile.mma %narrow, %w, %zero : !narrow, !narrow -> !wide
  }
  tile.launch "product_in_f32" {
    %p = math.exp2 %x : !wide
    %y = tile.mma %p, %x, %zero : !wide, !wide -> !wide
  }
  tile.launch "no_product" {
    %p = math.exp2 %x : !wide
    %narrow = arith.truncf %p : !wide to !narrow
  }
  tile.launch "small" {
    %p = math.exp2 %small : tensor<16x64xf32>
    %narrow = arith.truncf %p : tensor<16x64xf32> to tensor<16x64xbf16>
    %y = tile.mma %narrow, %w, %small : tensor<16x64xbf16>, !narrow -> tensor<16x64xf32>
  }
  tile.launch "switched_off" attributes {tile.schedule = "polynomial-exp=0"} {
    %p = math.exp2 %x : !wide
    %narrow = arith.truncf %p : !wide to !narrow
    %y = tile.mma %narrow, %w, %zero : !narrow, !narrow -> !wide
  }
  return
}
