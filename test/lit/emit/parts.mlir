// Kernels go through LLVM apart. Their PTX has each declaration once, and one numbering of files.
// RUN: tirx-opt %s --emit=ptx | FileCheck %s --implicit-check-not=.version --implicit-check-not=.extern
// RUN: tirx-opt %s --emit=sass | FileCheck %s --check-prefix=SASS

// CHECK: .version
// CHECK: .b8 text[2]
// CHECK-NEXT: {{^$}}
// CHECK-NEXT: .extern .shared {{.*}} buffer[];
// CHECK-NOT: text[2]
// CHECK: .entry first
// CHECK: .loc 1 10 1
// CHECK: .entry second
// CHECK: .loc 2 20 1
// CHECK: .entry third
// CHECK: .loc 2 30 1
// CHECK: .loc 1 11 1
// CHECK: .file 1 "a.py"
// CHECK-NEXT: .file 2 "b.py"
// CHECK-NOT: .file
// SASS-DAG: a.py:11
// SASS-DAG: b.py:20

llvm.mlir.global constant @text("hi") {addr_space = 1 : i32}
llvm.mlir.global @buffer() {addr_space = 3 : i32} : !llvm.array<0 x i8>

llvm.func @first() attributes {nvvm.kernel} {
  llvm.return loc("a.py":10:1)
} loc("a.py":10:1)

llvm.func @second(%x: i32) attributes {nvvm.kernel} {
  %place = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  llvm.store %x, %place : i32, !llvm.ptr<3> loc("b.py":20:1)
  llvm.return loc("b.py":20:1)
} loc("b.py":20:1)

llvm.func @third(%x: i32) attributes {nvvm.kernel} {
  %place = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  llvm.store volatile %x, %place : i32, !llvm.ptr<3> loc("b.py":30:1)
  llvm.store volatile %x, %place : i32, !llvm.ptr<3> loc("a.py":11:1)
  llvm.return loc("b.py":30:1)
} loc("b.py":30:1)
