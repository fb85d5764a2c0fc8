// Every stage after nvvm, on both targets.
// RUN: tirx-opt %s --emit=nvvm --arch=sm_90a -o %t.mlir
// RUN: mlir-opt %t.mlir | FileCheck %s --check-prefix=NVVM
// RUN: tirx-opt %s --emit=llvm | FileCheck %s --check-prefix=LLVM
// RUN: tirx-opt %s --emit=ptx | FileCheck %s --check-prefix=PTX -DARCH=sm_100a
// RUN: tirx-opt %t.mlir --emit=ptx | FileCheck %s --check-prefix=PTX -DARCH=sm_90a
// RUN: tirx-opt %s --emit=sass | FileCheck %s --check-prefix=SASS -DARCH=sm_100a
// RUN: tirx-opt %s --emit=sass --arch=sm_90a | FileCheck %s --check-prefix=SASS -DARCH=sm_90a

// A cubin is an ELF file that repeats from run to run, and is made in silence.
// RUN: tirx-opt %s --emit=cubin -o %t.first 2>&1 | count 0
// RUN: tirx-opt %s --emit=cubin > %t.second
// RUN: cmp %t.first %t.second
// RUN: head -c 4 %t.first | grep ELF
// RUN: tirx-opt %s --emit=cubin --remarks -o %t.first 2>&1 | FileCheck %s --check-prefix=REMARK

// Line information names the source, also after a trip through a stage printed with locations.
// RUN: tirx-opt %s --emit=nvvm --mlir-print-debuginfo | tirx-opt --emit=ptx | FileCheck %s --check-prefix=LINES

// RUN: not tirx-opt %t.mlir --emit=ptx --arch=sm_100a 2>&1 | FileCheck %s --check-prefix=CONFLICT
// RUN: not tirx-opt %s --emit=explicit 2>&1 | FileCheck %s --check-prefix=EARLIER

// NVVM: module attributes {tile.target = "sm_90a", tile.version = 1 : i64}
// LLVM: target triple = "nvptx64-nvidia-cuda"
// LLVM: define ptx_kernel void @twice
// LLVM: load i64, ptr addrspace(1) %{{.*}}, align 8
// PTX: .version 8.8
// PTX-NEXT: .target [[ARCH]]{{$}}
// PTX: .visible .entry twice
// SASS: .target [[ARCH]]
// SASS: STG.E.64
// CONFLICT: error: this IR was lowered for sm_90a, not sm_100a

// REMARK: stages.mlir:[[#@LINE+2]]:1: remark: ptxas: Used {{[0-9]+}} registers
// EARLIER: stages.mlir:[[#@LINE+1]]:1: error: this is already past the stage 'explicit'; emit 'nvvm'
llvm.func @twice(%values: !llvm.ptr<1>) attributes {nvvm.kernel} {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %place = llvm.getelementptr %values[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
  %value = llvm.load %place : !llvm.ptr<1> -> i64
  %sum = llvm.add %value, %value : i64
  // LINES: .loc [[#FILE:]] [[#@LINE+3]] 3
  // LINES-NEXT: st.global
  // LINES: .file [[#FILE]] "{{.*}}stages.mlir"
  llvm.store %sum, %place : i64, !llvm.ptr<1>
  llvm.return
}
