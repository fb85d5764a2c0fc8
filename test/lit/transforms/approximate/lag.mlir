// RUN: tirx-opt %s --tirx-approximate --remarks 2>&1 | FileCheck %s
// RUN: tirx-opt %s --tirx-approximate -o %t && tirx-opt %t --tirx-approximate | diff %t -

// DEFINE: %{off} = FileCheck %s --check-prefix=OFF --implicit-check-not=arith.cmpf --implicit-check-not=skip_ones
// RUN: tirx-opt %s --tirx-approximate --schedule=lazy-rescale=0 | %{off}
// RUN: tirx-opt %s --tirx-approximate=arch=sm_90a --remarks 2>&1 | FileCheck %s
// OFF: arith.maximumf

// Each of these edits makes a result depend on the lag, or a weight overflow f16.
// DEFINE: %{kept} = tirx-opt --tirx-approximate --remarks 2>&1 | FileCheck %s --implicit-check-not=skip_ones --check-prefix=KEPT
// KEPT: remark: a running maximum is kept exact
// KEPT-NEXT: [[AT]]
// RUN: sed 's/store %%lse/store %%last#0/' %s | %{kept} -DAT=tile.store
// RUN: sed 's/store %%lse/store %%last#1/' %s | %{kept} -DAT=tile.store
// RUN: sed 's/store %%mean/store %%last#2/' %s | %{kept} -DAT=tile.store
// RUN: sed 's/math.log %%/math.log2 %%/' %s | %{kept} -DAT=tile.store
// RUN: sed 's/addf %%top/subf %%top/' %s | %{kept} -DAT=tile.store
// RUN: sed 's/%%last#1 dims \[0\]/%%last#1 dims [1]/' %s | %{kept} -DAT=%%totals
// RUN: sed 's/add %%p axis 1/add %%p axis 0/' %s | %{kept} -DAT=%%added
// RUN: sed 's/max %%s axis 1/max %%s axis 0/' %s | %{kept} -DAT='%%p ='
// RUN: sed 's/max %%s axis/min %%s axis/' %s | %{kept} -DAT='%%p ='
// RUN: sed 's/subf %%s, /subf %%scaled, /' %s | %{kept} -DAT='%%p ='
// RUN: sed 's/%%factor = math.exp/%%factor = math.exp2/' %s | %{kept} -DAT='%%factor ='
// RUN: sed 's/subf %%peak, %%next/subf %%next, %%peak/' %s | %{kept} -DAT='%%factor ='
// RUN: sed 's/fma %%total, %%factor/fma %%total, %%total/' %s | %{kept} -DAT=math.fma
// RUN: sed 's/%%value, %%rescaled/%%value, %%sum/' %s | %{kept} -DAT=tile.mma
// RUN: sed 's/mma %%narrow, %%value/mma %%value, %%narrow/' %s | %{kept} -DAT=tile.mma
// RUN: sed 's/truncf %%p /truncf %%boosted /' %s | %{kept} -DAT=arith.truncf
// RUN: sed 's/yield %%next, %%next_total/yield %%next, %%factor/' %s | %{kept} -DAT=scf.yield

// bf16 has the range of f32.
// RUN: sed 's/truncf %%p /truncf %%boosted /; s/xf16/xbf16/' %s | tirx-opt --tirx-approximate --remarks 2>&1 | FileCheck %s

!row = tensor<64xf32>
!block = tensor<64x64xf32>
!narrow = tensor<64x64xf16>

// Weights are exp((s - peak) / 4), so a factor of 256 is a lag of 32 ln 2.
// CHECK: remark: this maximum may lag
// CHECK: scf.for {{.*}} iter_args(%[[PEAK:[a-z0-9]+]] =
// CHECK: %[[EXACT:.*]] = arith.maximumf %[[PEAK]],
// CHECK-NEXT: %[[RISE:.*]] = arith.subf %[[EXACT]], %[[PEAK]]
// CHECK-NEXT: %[[SLACK:.*]] = arith.constant dense<22.1807
// CHECK-NEXT: %[[STAYS:.*]] = arith.cmpf ole, %[[RISE]], %[[SLACK]]
// CHECK-NEXT: %[[NEXT:.*]] = arith.select %[[STAYS]], %[[PEAK]], %[[EXACT]]
// CHECK-NEXT: tile.broadcast %[[NEXT]]
// CHECK: arith.subf %[[PEAK]], %[[NEXT]]
// CHECK: %[[FACTORS:.*]] = tile.broadcast
// CHECK-NEXT: arith.mulf %{{.*}}, %[[FACTORS]] {tile.skip_ones}
// CHECK: scf.yield %[[NEXT]],
func.func @main(%scores: memref<64x?xf32>, %values: memref<?x64xf16>, %n: index,
                %means: memref<64x64xf32>, %logs: memref<64xf32>) {
  tile.launch "weighted_mean" {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %lowest = arith.constant dense<0xFF800000> : !row
    %none = arith.constant dense<0.0> : !row
    %zero = arith.constant dense<0.0> : !block
    %quarter = arith.constant dense<0.25> : !row
    %four = arith.constant dense<4.0> : !block
    %large = arith.constant dense<1024.0> : !block
    %last:3 = scf.for %j = %c0 to %n step %c64
        iter_args(%peak = %lowest, %total = %none, %sum = %zero) -> (!row, !row, !block) {
      %s = tile.load %scores[%c0, %j] : memref<64x?xf32> -> !block
      %scaled = arith.mulf %s, %four : !block
      %largest = tile.reduce max %s axis 1 : !block -> !row
      %next = arith.maximumf %peak, %largest : !row
      %peaks = tile.broadcast %next dims [0] : !row -> !block
      %shifted = arith.subf %s, %peaks : !block
      %exponent = arith.divf %shifted, %four : !block
      %p = math.exp %exponent : !block
      %drop = arith.subf %peak, %next : !row
      %small_drop = arith.mulf %quarter, %drop : !row
      %factor = math.exp %small_drop : !row
      %added = tile.reduce add %p axis 1 : !block -> !row
      %next_total = math.fma %total, %factor, %added : !row
      %factors = tile.broadcast %factor dims [0] : !row -> !block
      %rescaled = arith.mulf %factors, %sum : !block
      %boosted = arith.mulf %p, %large : !block
      %narrow = arith.truncf %p : !block to !narrow
      %value = tile.load %values[%j, %c0] : memref<?x64xf16> -> !narrow
      %next_sum = tile.mma %narrow, %value, %rescaled : !narrow, !narrow -> !block
      scf.yield %next, %next_total, %next_sum : !row, !row, !block
    }
    %totals = tile.broadcast %last#1 dims [0] : !row -> !block
    %mean = arith.divf %last#2, %totals : !block
    tile.store %mean, %means[%c0, %c0] : !block, memref<64x64xf32>
    %top = arith.mulf %last#0, %quarter : !row
    %log = math.log %last#1 : !row
    %lse = arith.addf %top, %log : !row
    tile.store %lse, %logs[%c0] : !row, memref<64xf32>
  }
  return
}
