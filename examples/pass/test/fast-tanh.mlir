// DEFINE: %{opt} = tirx-opt %s --load-pass-plugin=%plugin --tirx-normalize --tirx-fuse --tirx-tile

// RUN: %{opt} --example-fast-tanh | FileCheck %s
// CHECK-DAG: tile.inline_ptx pure "tanh.approx.f32 $0, $1;" (%{{.*}}) : tensor<{{.*}}xf32> -> tensor<{{.*}}xf32>
// CHECK-DAG: math.tanh %{{.*}} : tensor<{{.*}}xf64>

// The compiler goes on after the pass, and the result is close to that without it.
// RUN: %{opt} --example-fast-tanh --emit=ptx -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX < %t.ptx
// PTX: tanh.approx.f32
// RUN: tirx-run %s --device=sim --output %t.single.npy --output %t.double.npy
// RUN: tirx-run %t.ptx --device=sim --expect %t.single.npy --expect %t.double.npy --tolerance 1e-3

// RUN: not tirx-opt %s --load-pass-plugin=%plugin --example-fast-tanh 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EARLY
// EARLY: fast-tanh.mlir:[[#@LINE+3]]:8: error: this op is in no kernel yet

func.func @squash(%x: tensor<300xf32>, %y: tensor<70xf64>) -> (tensor<300xf32>, tensor<70xf64>) {
  %a = math.tanh %x : tensor<300xf32>
  %b = math.tanh %y : tensor<70xf64>
  return %a, %b : tensor<300xf32>, tensor<70xf64>
}
