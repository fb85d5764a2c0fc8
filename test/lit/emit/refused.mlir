// RUN: tirx-opt %s --emit=ptx --split-input-file --verify-diagnostics

module attributes {tile.target = "sm_90a"} {
  llvm.func @blackwell_on_hopper() attributes {nvvm.kernel} {
    // expected-error @+1 {{needs --arch=sm_100a, not sm_90a}}
    nvvm.tcgen05.relinquish_alloc_permit
    llvm.return
  }
}

// -----

llvm.func @hopper_on_blackwell() attributes {nvvm.kernel} {
  // expected-error @+1 {{needs --arch=sm_90a, not sm_100a}}
  nvvm.wgmma.fence.aligned
  llvm.return
}

// -----

llvm.func @predicated_pair(%map: !llvm.ptr, %buffer: !llvm.ptr<7>, %barrier: !llvm.ptr<3>, %x: i32, %p: i1) {
  // expected-error @+1 {{would lose its CTA group under a predicate}}
  nvvm.cp.async.bulk.tensor.shared.cluster.global %buffer, %map, %barrier, box[%x] predicate = %p {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<7>, !llvm.ptr
  llvm.return
}

// -----

llvm.func @read_write(%x: i32) {
  // expected-error @+1 {{would lose its read-write results}}
  nvvm.inline_ptx "add.s32 {$rw0}, {$rw0}, 1;" rw(%x : i32)
  llvm.return
}

// -----

llvm.func @two_statements(%p: i1) {
  // expected-error @+1 {{would predicate only its first statement}}
  nvvm.inline_ptx "membar.cta; trap;", predicate = %p
  llvm.return
}

// -----

// expected-error @+1 {{LLVM}}
module {
  llvm.func @bad_constraint(%x: i32) attributes {nvvm.kernel} {
    llvm.inline_asm has_side_effects "", "z" %x : (i32) -> ()
    llvm.return
  }
}

// -----

// expected-error @+1 {{__nv_nothing: libdevice has no such function}}
module {
  llvm.func @__nv_nothing()
  llvm.func @unknown_function() attributes {nvvm.kernel} {
    llvm.call @__nv_nothing() : () -> ()
    llvm.return
  }
}

// -----

// expected-error @+1 {{only valid llvm and nvvm ops may be left}}
module {
  llvm.func @other_dialect(%x: i32) -> i32 {
    // expected-error @+1 {{cannot be converted to LLVM IR}}
    %sum = arith.addi %x, %x : i32
    llvm.return %sum : i32
  }
}
