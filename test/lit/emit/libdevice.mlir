// RUN: tirx-opt %s --emit=ptx | FileCheck %s --implicit-check-not=__nv_ --implicit-check-not=.func
// RUN: tirx-opt %s --emit=cubin -o %t 2>&1 | count 0
// RUN: env TIRX_LIBDEVICE=%t.absent not tirx-opt %s --emit=ptx 2>&1 | FileCheck %s --check-prefix=ABSENT
// RUN: env TIRX_LIBDEVICE=%s not tirx-opt %s --emit=ptx 2>&1 | FileCheck %s --check-prefix=WRONG
// A module that calls none of it does not need it.
// RUN: env TIRX_LIBDEVICE=%t.absent tirx-opt %S/stages.mlir --emit=ptx -o %t

// CHECK: .entry error_function
// CHECK: ex2.approx
// ABSENT: error: TIRX_LIBDEVICE is '{{.*}}.absent', which is not a usable libdevice
// WRONG: error: {{.*}} this is not libdevice's bitcode
llvm.func @__nv_erff(f32) -> f32
llvm.func @error_function(%place: !llvm.ptr<1>) attributes {nvvm.kernel} {
  %x = llvm.load %place : !llvm.ptr<1> -> f32
  %y = llvm.call @__nv_erff(%x) : (f32) -> f32
  llvm.store %y, %place : f32, !llvm.ptr<1>
  llvm.return
}
