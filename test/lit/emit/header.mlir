// RUN: rm -rf %t && mkdir %t
// RUN: tirx-opt %s --entry=9.mixed --emit=header -o %t/mixed.h
// RUN: FileCheck %s < %t/mixed.h

// It is the same for every target and schedule, and needs no assembler.
// RUN: env TIRX_PTXAS=/absent tirx-opt %s --entry=9.mixed --emit=header --arch=sm_90a \
// RUN:   --schedule=scheduler=grid | diff - %t/mixed.h

// Both languages take it, and two headers at once.
// RUN: tirx-opt %s --entry=nothing --emit=header -o %t/nothing.h
// DEFINE: %{check} = %cc -fsyntax-only -Wall -Wextra -Wpedantic -Werror -I%root/include \
// DEFINE:   -include %t/mixed.h -include %t/nothing.h
// RUN: %{check} -xc -std=c99 /dev/null
// RUN: %{check} -xc++ -std=c++11 /dev/null

// A buffer of the wrong type does not compile.
// RUN: echo 'void f(entry_9_mixed_call *c, double *p) { c->arg0.data = p; }' > %t/wrong.c
// RUN: not %{check} %t/wrong.c 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: incompatible pointer types

// CHECK:      typedef struct entry_9_mixed_call {
// CHECK-NEXT:   struct {
// CHECK-NEXT:     const float *data;
// CHECK-NEXT:     int64_t size0;
// CHECK-NEXT:     const int64_t *strides;
// CHECK-NEXT:   } arg0; // ?x8xf32
// CHECK-NEXT:   uint16_t arg1; // the bits of bf16
// CHECK-NEXT:   struct {
// CHECK-NEXT:     const int32_t *data;
// CHECK-NEXT:   } arg2; // i32
// CHECK-NEXT:   struct {
// CHECK-NEXT:     void *data;
// CHECK:        } result0; // ?x8xbf16
// CHECK:      entry_9_mixed_measure(
// CHECK:        call->result0.size0 = result0_sizes[0];
// CHECK:      entry_9_mixed_launch(
func.func @"9.mixed"(%x: tensor<?x8xf32>, %scale: bf16, %unused: tensor<i32>) -> tensor<?x8xbf16> {
  %narrow = arith.truncf %x : tensor<?x8xf32> to tensor<?x8xbf16>
  %y = linalg.map ins(%narrow : tensor<?x8xbf16>) outs(%narrow : tensor<?x8xbf16>)
    (%element: bf16, %old: bf16) {
      %product = arith.mulf %element, %scale : bf16
      linalg.yield %product : bf16
    }
  return %y : tensor<?x8xbf16>
}

func.func @nothing() {
  return
}
