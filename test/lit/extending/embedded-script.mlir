// A script may share the program's file. It then only annotates, and the compiler drops it.

// RUN: tirx-opt %s --transform-interpreter --emit=pipelined \
// RUN:   | FileCheck %s --implicit-check-not=transform.named_sequence
// CHECK: async_barrier.channel "arg0{{.*}}" depth 3

// RUN: not tirx-opt %s --transform-interpreter=entry-point=mistaken --emit=tile 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISTAKEN
// MISTAKEN: embedded-script.mlir:[[#@LINE+11]]:5: error: bad entry in 'tile.schedule': 'stages=many'

// RUN: not tirx-opt %s --transform-interpreter=entry-point=erases_itself 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ITSELF
// ITSELF: error: cannot apply transform to itself

!op = !transform.any_op
!matrix = memref<512x512xf16>

module attributes {transform.with_named_sequence} {
  func.func @product(%a: !matrix, %b: !matrix, %c: !matrix) {
    linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
    return
  }

  transform.named_sequence @__transform_main(%module: !op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.matmul"]} in %module : (!op) -> !op
    %schedule = transform.param.constant "stages=3" -> !transform.any_param
    transform.annotate %product "tile.schedule" = %schedule : !op, !transform.any_param
    transform.yield
  }

  transform.named_sequence @mistaken(%module: !op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.matmul"]} in %module : (!op) -> !op
    %schedule = transform.param.constant "stages=many" -> !transform.any_param
    transform.annotate %product "tile.schedule" = %schedule : !op, !transform.any_param
    transform.yield
  }

  transform.named_sequence @erases_itself(%module: !op) {
    %normal = transform.apply_registered_pass "tirx-normalize" to %module : (!op) -> !op
    transform.yield
  }
}
