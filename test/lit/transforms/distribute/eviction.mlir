// Which accesses L2 is told not to keep.
// RUN: tirx-opt %s --arch=sm_90a --emit=placed --entry=few_rows | FileCheck %s --check-prefix=FEW
// RUN: tirx-opt %s --arch=sm_90a --emit=ptx --entry=few_rows | FileCheck %s --check-prefix=TMA
// RUN: tirx-opt %s --arch=sm_100a --emit=ptx --entry=few_rows | FileCheck %s --check-prefix=TMA
// RUN: tirx-opt %s --arch=sm_90a --emit=placed --entry=large | FileCheck %s --check-prefix=LARGE
// RUN: tirx-opt %s --arch=sm_90a --emit=placed --entry=small | not grep evict_first
// RUN: tirx-opt %s --arch=sm_90a --emit=ptx --entry=row_sums | FileCheck %s --check-prefix=THREADS

// The tiles that share a part of B run at the same time. A is small enough to stay.
// FEW: tile.copy_in tma %arg0
// FEW-NOT: evict_first
// FEW: tile.copy_in tma %arg1{{.*}} {evict_first}
// TMA: createpolicy.fractional.L2::evict_first.b64
// TMA: cp.async.bulk.tensor{{.*}}L2::cache_hint
func.func @few_rows(%a: tensor<256x8192xbf16>, %b: tensor<8192x8192xbf16>) -> tensor<256x8192xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<256x8192xbf16>
  %c = linalg.matmul ins(%a, %b : tensor<256x8192xbf16>, tensor<8192x8192xbf16>) outs(%zeros : tensor<256x8192xbf16>) -> tensor<256x8192xbf16>
  return %c : tensor<256x8192xbf16>
}

// Later waves need the operands again, and nothing needs the result.
// LARGE-NOT: evict_first
// LARGE: tile.copy_out tma {{.*}} {evict_first}
func.func @large(%a: tensor<8192x8192xbf16>, %b: tensor<8192x8192xbf16>) -> tensor<8192x8192xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<8192x8192xbf16>
  %c = linalg.matmul ins(%a, %b : tensor<8192x8192xbf16>, tensor<8192x8192xbf16>) outs(%zeros : tensor<8192x8192xbf16>) -> tensor<8192x8192xbf16>
  return %c : tensor<8192x8192xbf16>
}

// All of this may be in L2 still when it is called again.
func.func @small(%a: tensor<256x1024xbf16>, %b: tensor<1024x1024xbf16>) -> tensor<256x1024xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<256x1024xbf16>
  %c = linalg.matmul ins(%a, %b : tensor<256x1024xbf16>, tensor<1024x1024xbf16>) outs(%zeros : tensor<256x1024xbf16>) -> tensor<256x1024xbf16>
  return %c : tensor<256x1024xbf16>
}

// THREADS: ld.global.cs.v4
func.func @row_sums(%x: tensor<16384x4096xf32>) -> tensor<16384xf32> {
  %zeros = arith.constant dense<0.0> : tensor<16384xf32>
  %sums = linalg.reduce {arith.addf} ins(%x : tensor<16384x4096xf32>)
      outs(%zeros : tensor<16384xf32>) dimensions = [1]
  return %sums : tensor<16384xf32>
}
