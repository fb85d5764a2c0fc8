module attributes {transform.with_named_sequence} {
  module {
    func.func @main(%out: memref<8xi32>) {
      tile.launch "main" {
        %c0 = arith.constant 0 : index
        %numbers = tile.iota axis 0 : tensor<8xi32>
        tile.store %numbers, %out[%c0] : tensor<8xi32>, memref<8xi32>
      }
      return
    }
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %launch = transform.collect_matching @is_launch in %root : (!transform.any_op) -> !transform.any_op
    %module = transform.get_parent_op %launch {op_name = "builtin.module"} : (!transform.any_op) -> !transform.any_op
    %done = transform.apply_registered_pass "tirx-distribute" to %module : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
  transform.named_sequence @is_launch(%op: !transform.any_op {transform.readonly}) -> !transform.any_op {
    transform.match.operation_name %op ["tile.launch"] : !transform.any_op
    transform.yield %op : !transform.any_op
  }
}
