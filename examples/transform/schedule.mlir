// Gives each product of mlp.mlir its own schedule, and runs tirx's passes as far as tiles:
//
//   tirx-opt mlp.mlir --transform-preload-library=transform-library-paths=schedule.mlir \
//     --transform-interpreter
//
// With --emit as well, the compiler goes on from where the script ends.
!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !op) {
    %products = transform.structured.match ops{["linalg.matmul"]} in %module : (!op) -> !op
    %up, %down = transform.split_handle %products : (!op) -> (!op, !op)

    %wide = transform.param.constant "tile=128x128x64,consumers=1,stages=2,cluster=1x1"
        -> !transform.any_param
    transform.annotate %up "tile.schedule" = %wide : !op, !transform.any_param

    %deep = transform.param.constant "tile=128x64x32,consumers=1,stages=5,cluster=1x1,split-k=2"
        -> !transform.any_param
    transform.annotate %down "tile.schedule" = %deep : !op, !transform.any_param

    %normal = transform.apply_registered_pass "tirx-normalize" to %module : (!op) -> !op
    %fused = transform.apply_registered_pass "tirx-fuse" to %normal : (!op) -> !op
    %tiled = transform.apply_registered_pass "tirx-tile" to %fused : (!op) -> !op
    transform.yield
  }
}
