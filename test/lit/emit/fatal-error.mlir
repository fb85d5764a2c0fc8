// What LLVM holds at a fatal error is abandoned, so this test does not look for leaks.
// RUN: env ASAN_OPTIONS=detect_leaks=0 tirx-opt %s --emit=ptx --split-input-file --verify-diagnostics | FileCheck %s

// expected-error @+1 {{LLVM cannot compile this for sm_90a: Cannot select}}
module attributes {tile.target = "sm_90a"} {
  llvm.func @no_such_instruction() attributes {nvvm.kernel} {
    llvm.call_intrinsic "llvm.nvvm.tcgen05.wait.ld"() : () -> ()
    llvm.return
  }
}

// -----

// CHECK: .entry compiled_afterwards
llvm.func @compiled_afterwards() attributes {nvvm.kernel} {
  llvm.return
}
