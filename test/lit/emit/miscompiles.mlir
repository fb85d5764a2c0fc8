// Code that LLVM gets wrong in silence unless the back end is set up with care.
// RUN: tirx-opt %s --emit=ptx | FileCheck %s
// RUN: tirx-opt %s --emit=llvm | FileCheck %s --check-prefix=LLVM
// RUN: tirx-opt %s --emit=sass 2>&1 | FileCheck %s --check-prefix=SASS --implicit-check-not=warning

// Unless the assembly is convergent, it is copied into both arms of the repeated branch.
// CHECK-LABEL: .entry barrier_between_branches
// CHECK: bar.arrive
// CHECK-NOT: bar.arrive
// LLVM: call void asm sideeffect "bar.arrive 1, 64;", ""() #[[#MARKED:]]
// LLVM: attributes #[[#MARKED]] = { convergent
llvm.func @barrier_between_branches(%out: !llvm.ptr<1>, %limit: i32) attributes {nvvm.kernel} {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %inside = llvm.icmp "slt" %thread, %limit : i32
  llvm.cond_br %inside, ^before, ^middle
^before:
  llvm.store volatile %thread, %out : i32, !llvm.ptr<1>
  llvm.br ^middle
^middle:
  llvm.inline_asm has_side_effects "bar.arrive 1, 64;", "" : () -> ()
  llvm.cond_br %inside, ^after, ^end
^after:
  llvm.store volatile %limit, %out : i32, !llvm.ptr<1>
  llvm.br ^end
^end:
  llvm.return
}

// Dead-store elimination takes identical products for repeated writes.
// CHECK-LABEL: .entry identical_products
// CHECK-COUNT-4: tcgen05.mma.cta_group::1.kind::f16
// CHECK-NOT: tcgen05.mma
// SASS-COUNT-4: UTCHMMA
llvm.func @identical_products(%address: i32, %a: i64, %b: i64, %shape: i32) attributes {nvvm.kernel} {
  %sums = llvm.inttoptr %address : i32 to !llvm.ptr<6>
  %true = llvm.mlir.constant(true) : i1
  nvvm.tcgen05.mma %sums, %a, %b, %shape, %true {kind = #nvvm.tcgen05_mma_kind<f16>, ctaGroup = #nvvm.cta_group<cta_1>} : (!llvm.ptr<6>, i64, i64, i32, i1)
  nvvm.tcgen05.mma %sums, %a, %b, %shape, %true {kind = #nvvm.tcgen05_mma_kind<f16>, ctaGroup = #nvvm.cta_group<cta_1>} : (!llvm.ptr<6>, i64, i64, i32, i1)
  nvvm.tcgen05.mma %sums, %a, %b, %shape, %true {kind = #nvvm.tcgen05_mma_kind<f16>, ctaGroup = #nvvm.cta_group<cta_1>} : (!llvm.ptr<6>, i64, i64, i32, i1)
  nvvm.tcgen05.mma %sums, %a, %b, %shape, %true {kind = #nvvm.tcgen05_mma_kind<f16>, ctaGroup = #nvvm.cta_group<cta_1>} : (!llvm.ptr<6>, i64, i64, i32, i1)
  llvm.return
}

// A tensor map is used where it lies among the parameters, and a load keeps its CTA group.
// CHECK-LABEL: .entry tensor_map_in_place
// CHECK-NEXT: .param .align 64 .b8 tensor_map_in_place_param_0[128]
// CHECK-NOT: .local
// CHECK: cvta.param
// CHECK: cp.async.bulk.tensor.1d.shared::cluster.global.tile.mbarrier::complete_tx::bytes.cta_group::2
llvm.func @tensor_map_in_place(%map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant}, %address: i32) attributes {nvvm.kernel} {
  %buffer = llvm.inttoptr %address : i32 to !llvm.ptr<7>
  %barrier = llvm.inttoptr %address : i32 to !llvm.ptr<3>
  nvvm.cp.async.bulk.tensor.shared.cluster.global %buffer, %map, %barrier, box[%address] {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<7>, !llvm.ptr
  llvm.return
}

// Without leave to contract, a multiply and an add round separately.
// CHECK-LABEL: .entry separate_roundings
// CHECK: mul.rn.f32
// CHECK: add.rn.f32
llvm.func @separate_roundings(%out: !llvm.ptr<1>, %x: f32, %y: f32) attributes {nvvm.kernel} {
  %product = llvm.fmul %x, %y : f32
  %sum = llvm.fadd %product, %y : f32
  llvm.store %sum, %out : f32, !llvm.ptr<1>
  llvm.return
}

// Shared memory is addressed in 32 bits.
// CHECK-LABEL: .entry short_pointers
// CHECK: st.shared.b32 [%r{{[0-9]+}}]
llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
llvm.func @short_pointers() attributes {nvvm.kernel} {
  %thread = nvvm.read.ptx.sreg.tid.x : i32
  %base = llvm.mlir.addressof @shared : !llvm.ptr<3>
  %place = llvm.getelementptr %base[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %thread, %place : i32, !llvm.ptr<3>
  llvm.return
}
