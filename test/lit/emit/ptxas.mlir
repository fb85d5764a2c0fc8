// RUN: split-file %s %t
// RUN: tirx-opt %t/lost.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: tirx-opt %t/spills.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=SPILLS
// RUN: sed s/too_many_values/k_unaligned/ %t/spills.mlir | tirx-opt - --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=VARIANT
// RUN: not tirx-opt %t/rejected.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=REJECTED
// RUN: env TIRX_PTXAS=%t/absent not tirx-opt %t/lost.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=ABSENT

// No shell reads the program's path, and no temporary file is left, even after a crash.
// RUN: rm -rf %t/scratch && mkdir %t/scratch
// RUN: cp %t/crashes.sh "%t/a; b" && chmod +x "%t/a; b"
// RUN: env "TIRX_PTXAS=%t/a; b" TMPDIR=%t/scratch not tirx-opt %t/lost.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=CRASHED
// RUN: env TMPDIR=%t/scratch tirx-opt %t/lost.mlir --emit=sass -o %t/out
// RUN: ls -A %t/scratch | count 0
// RUN: env TMPDIR=%t/absent not tirx-opt %t/lost.mlir --emit=cubin -o %t/out 2>&1 | FileCheck %s --check-prefix=TMPDIR

// LOST: lost.mlir:{{.*}} warning: ptxas: (C7508) {{.*}}setmaxnreg
// SPILLS: spills.mlir:1:1: warning: registers spill to local memory ({{.*}} bytes spill stores{{.*}}); try a smaller tile
// VARIANT: warning: registers spill to local memory ({{.*}}) in the variant for unaligned arguments; aligned ones do not run it
// REJECTED: error: {{.*}}ptxas failed
// REJECTED: frobnicate
// ABSENT: error: TIRX_PTXAS is '{{.*}}absent', which is not a usable ptxas
// CRASHED: error: {{.*}}a; b ended by signal 9
// TMPDIR: error: cannot make a folder in {{.*}}absent

//--- lost.mlir
llvm.func @no_register_budget() attributes {nvvm.kernel} {
  nvvm.setmaxregister increase 232
  llvm.return
}

//--- spills.mlir
llvm.func @too_many_values(%place: !llvm.ptr<1>) attributes {nvvm.kernel, nvvm.maxnreg = 24 : i32} {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %mine = llvm.getelementptr %place[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<64xf32>
  %values = llvm.load %mine : !llvm.ptr<1> -> vector<64xf32>
  llvm.br ^loop(%values, %thread : vector<64xf32>, i32)
^loop(%powers: vector<64xf32>, %steps: i32):
  %squares = llvm.fmul %powers, %powers : vector<64xf32>
  %next = llvm.mul %steps, %steps : i32
  %again = llvm.icmp "sgt" %next, %thread : i32
  llvm.cond_br %again, ^loop(%squares, %next : vector<64xf32>, i32), ^end
^end:
  llvm.store %squares, %mine : vector<64xf32>, !llvm.ptr<1>
  llvm.return
}

//--- rejected.mlir
llvm.func @not_ptx() attributes {nvvm.kernel} {
  llvm.inline_asm has_side_effects "frobnicate;", "" : () -> ()
  llvm.return
}

//--- crashes.sh
#!/bin/sh
kill -9 $$
