// Each kind of location that a frontend may write becomes its innermost position in a file.
// RUN: tirx-opt %s --emit=ptx | FileCheck %s
// RUN: tirx-opt %s --emit=cubin -o %t 2>&1 | count 0

llvm.func @marks(%x: i32) attributes {nvvm.kernel} {
  // CHECK: .loc [[#MODEL:]] 11 1
  // CHECK: pmevent 1;
  llvm.inline_asm has_side_effects "pmevent 1;", "" : () -> () loc("name"("model.py":11:1))
  // CHECK: .loc [[#LAYER:]] 12 2{{$}}
  // CHECK: pmevent 2;
  llvm.inline_asm has_side_effects "pmevent 2;", "" : () -> () loc(callsite("layer.py":12:2 at "model.py":1:1))
  // CHECK: .loc [[#MODEL]] 13 3{{$}}
  // CHECK: pmevent 3;
  llvm.inline_asm has_side_effects "pmevent 3;", "" : () -> () loc(callsite("helper" at "model.py":13:3))
  // CHECK: .loc [[#MODEL]] 14 4
  // CHECK: pmevent 4;
  llvm.inline_asm has_side_effects "pmevent 4;", "" : () -> () loc(fused["name", "model.py":14:4 to 15:1])
  // CHECK: pmevent 5;
  llvm.inline_asm has_side_effects "pmevent 5;", "" : () -> () loc(callsite(unknown at unknown))
  // CHECK: .loc [[#QUOTED:]] 16 6
  // CHECK: pmevent 6;
  llvm.inline_asm has_side_effects "pmevent 6;", "" : () -> () loc("a \"quoted\" name\\":16:6)
  llvm.return
}
// CHECK-DAG: .file [[#MODEL]] "model.py"
// CHECK-DAG: .file [[#LAYER]] "layer.py"
// CHECK-DAG: .file [[#QUOTED]] "a 'quoted' name
