// RUN: tirx-opt %s --split-input-file --verify-diagnostics

func.func @no_operands() {
  // expected-error @+1 {{takes at least 1 operand, not 0}}
  %x = "tile.load"() : () -> tensor<8x8xf16>
  return
}

// -----

func.func @no_result(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{takes 1 result, not 0}}
  "tile.load"(%a, %i, %i) : (memref<?x?xf16>, index, index) -> ()
  return
}

// -----

func.func @extra_operand(%i: index) {
  // expected-error @+1 {{takes 0 operands, not 1}}
  %n = "tile.sm_count"(%i) : (index) -> index
  return
}

// -----

func.func @two_grids(%i: index) {
  // expected-error @+1 {{takes at most 1 operand, not 2}}
  "tile.launch"(%i, %i) ({
  ^body:
  }) {name = "k"} : (index, index) -> ()
  return
}

// -----

func.func @copy_without_operands() {
  // expected-error @+1 {{has 0 operands, but its groups need 2}}
  "tile.copy_in"() {dispatch = "tma"} : () -> ()
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @signal_among_indices(%a: memref<?x?xf16>, %i: index, %b: !shared, %c: !async_barrier.channel) {
  // expected-error @+1 {{operand 'indices' must be an index}}
  "tile.copy_in"(%a, %b, %i, %c) {dispatch = "tma"} : (memref<?x?xf16>, !shared, index, !async_barrier.channel) -> ()
  return
}

// -----

func.func @operand_of_another_kind(%i: index) {
  // expected-error @+1 {{operand 'channel' must be a channel, not index}}
  %s = "async_barrier.acquire"(%i) : (index) -> index
  return
}

// -----

func.func @result_of_another_kind() {
  // expected-error @+1 {{result 'result' must be an index, not i32}}
  %n = "tile.sm_count"() : () -> i32
  return
}

// -----

func.func @accumulator_of_another_type(%a: tensor<8x8xf16>) {
  // expected-error @+1 {{operand 'accumulator' must be tensor<8x8xf32> to suit 'result'}}
  %d = "tile.mma"(%a, %a, %a) : (tensor<8x8xf16>, tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf32>
  return
}

// -----

func.func @wait_drops_a_tile(%a: tensor<8x8xf16>) {
  // expected-error @+1 {{needs one 'results' for each 'tiles'}}
  "async_barrier.wait_mma"(%a) {pending = 0} : (tensor<8x8xf16>) -> ()
  return
}

// -----

func.func @wait_changes_a_type(%a: tensor<8x8xf16>) {
  // expected-error @+1 {{result 'results' must be tensor<8x8xf16>}}
  %b = "async_barrier.wait_mma"(%a) {pending = 0} : (tensor<8x8xf16>) -> tensor<8x8xf32>
  return
}

// -----

func.func @missing_attribute() {
  // expected-error @+1 {{needs the attribute 'axis'}}
  %x = "tile.iota"() : () -> tensor<8xi32>
  return
}

// -----

func.func @attribute_of_another_kind() {
  // expected-error @+1 {{attribute 'axis' must be an i64}}
  %x = "tile.iota"() {axis = "rows"} : () -> tensor<8xi32>
  return
}

// -----

func.func @integer_of_another_width() {
  // expected-error @+1 {{attribute 'axis' must be an i64}}
  %x = "tile.iota"() {axis = 0 : i128} : () -> tensor<8xi32>
  return
}

// -----

func.func @list_of_another_kind(%a: tensor<8x8xf16>) {
  // expected-error @+1 {{'offsets' must be an array<i64>}}
  %b = "tile.slice"(%a) {offsets = [0, 0]} : (tensor<8x8xf16>) -> tensor<8x8xf16>
  return
}

// -----

func.func @unknown_keyword() {
  // expected-error @+1 {{must be one of warp, role, cta}}
  "async_barrier.sync"() {scope = "grid"} : () -> ()
  return
}

// -----

func.func @keyword_not_a_string() {
  // expected-error @+1 {{must be one of warp, role, cta}}
  "async_barrier.sync"() {scope = 1} : () -> ()
  return
}

// -----

func.func @properties() {
  // expected-error @+1 {{this op has no properties}}
  "async_barrier.sync"() <{scope = "cta"}> : () -> ()
  return
}

// -----

func.func @attribute_twice() {
  // expected-error @+1 {{occurs more than once}}
  async_barrier.sync cta {scope = "warp"}
  return
}

// -----

func.func @missing_region() {
  // expected-error @+1 {{takes 1 region, not 0}}
  "tile.launch"() {name = "k"} : () -> ()
  return
}

// -----

func.func @extra_region() {
  // expected-error @+1 {{takes 0 regions, not 1}}
  "async_barrier.sync"() ({}) {scope = "cta"} : () -> ()
  return
}

// -----

func.func @region_without_a_block() {
  // expected-error @+1 {{must have exactly one block}}
  "tile.launch"() ({}) {name = "k"} : () -> ()
  return
}

// -----

func.func @two_blocks() {
  // expected-error @+1 {{must have exactly one block}}
  tile.launch "k" {
    cf.br ^next
  ^next:
    cf.br ^next
  }
  return
}

// -----

func.func @successor() {
  // expected-error @+1 {{successors in non-terminator}}
  "async_barrier.sync"()[^next] {scope = "cta"} : () -> ()
  ^next:
  return
}

// -----

func.func @unknown_op() {
  // expected-error @+1 {{unregistered operation 'tile.teleport'}}
  "tile.teleport"() : () -> ()
  return
}

// -----

func.func @hint_on_an_op_without_results() {
  // expected-error @+1 {{cannot have 'tile.polynomial'}}
  "math.exp"() {tile.polynomial} : () -> ()
  return
}

// -----

!deep = memref<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
func.func @inline_ptx_on_a_global_of_any_rank(%a: !deep) {
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{has 1 results and operands}}
      tile.inline_ptx "prefetch.global.L2 [$1];" (%a) : !deep
    }
  }
  return
}
