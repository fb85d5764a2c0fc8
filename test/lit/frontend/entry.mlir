// RUN: tirx-opt %s --tirx-normalize=entry=second | FileCheck %s --implicit-check-not=@first
// RUN: not tirx-opt %s --tirx-normalize 2>&1 | FileCheck %s --check-prefix=SEVERAL
// RUN: not tirx-opt %s --tirx-normalize=entry=third 2>&1 | FileCheck %s --check-prefix=MISSING

// CHECK: func.func @second
// MISSING: error: there is no function @third to be the entry; the module defines @first, @second
func.func @first() {
  return
}
// SEVERAL: entry.mlir:[[@LINE+1]]:1: error: the module has 2 public functions; choose one of @first, @second
func.func @second() {
  call @first() : () -> ()
  return
}
