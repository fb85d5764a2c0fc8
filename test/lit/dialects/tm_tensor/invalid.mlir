// RUN: tirx-opt %s --split-input-file --verify-diagnostics

func.func @scan_without_accumulator(%x: tensor<8xf32>) {
  // expected-error @+1 {{takes 1 inputs and 2 outputs}}
  %y = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) {
  } -> tensor<8xf32>
  return
}

// -----

func.func @scan_keeps_its_dimension(%x: tensor<8xf32>) {
  // expected-error @+1 {{the second without the scanned dimension}}
  %y:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<8xf32>) outs(%x, %x : tensor<8xf32>, tensor<8xf32>) {
  } -> tensor<8xf32>, tensor<8xf32>
  return
}

// -----

func.func @other_result(%x: tensor<8xf32>) {
  // expected-error @+1 {{needs a result of each output's type}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<8xf32>) {
  } -> tensor<9xf32>
  return
}

// -----

func.func @no_such_dimension(%x: tensor<8xf32>) {
  // expected-error @+1 {{names a dimension that its operand lacks}}
  %y = tm_tensor.sort dimension(1) outs(%x : tensor<8xf32>) {
  } -> tensor<8xf32>
  return
}

// -----

func.func @two_shapes(%x: tensor<8xf32>, %i: tensor<9xi32>) {
  // expected-error @+1 {{needs outputs of one shape}}
  %y:2 = tm_tensor.sort dimension(0) outs(%x, %i : tensor<8xf32>, tensor<9xi32>) {
  } -> tensor<8xf32>, tensor<9xi32>
  return
}

// -----

func.func @no_comparison(%x: tensor<8xf32>) {
  // expected-error @+1 {{needs a body that takes pairs of elements and yields i1}}
  %y = tm_tensor.sort dimension(0) outs(%x : tensor<8xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @windows_too_deep(%x: tensor<8xf32>, %u: tensor<3x1x1xf32>, %i: tensor<3x1xi32>) {
  // expected-error @+1 {{needs a list of windows of its output}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(true) ins(%u, %i : tensor<3x1x1xf32>, tensor<3x1xi32>) outs(%x : tensor<8xf32>) {
  } -> tensor<8xf32>
  return
}

// -----

func.func @too_few_rows(%x: tensor<8xf32>, %i: tensor<3x1xi32>) {
  // expected-error @+1 {{needs a row of 1 integers for each window}}
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(true) ins(%x, %i : tensor<8xf32>, tensor<3x1xi32>) outs(%x : tensor<8xf32>) {
  } -> tensor<8xf32>
  return
}

// -----

func.func @map_outside(%x: tensor<8xf32>, %i: tensor<8x1xi32>) {
  // expected-error @+1 {{names a dimension that its output lacks}}
  %y = tm_tensor.scatter {dimension_map = array<i64: -1>} unique_indices(true) ins(%x, %i : tensor<8xf32>, tensor<8x1xi32>) outs(%x : tensor<8xf32>) {
  } -> tensor<8xf32>
  return
}

// -----

!t = tensor<2x8x16xf32>
func.func @attention_without_values(%x: !t) {
  // expected-error @+1 {{takes a query, a key, a value and optionally a mask}}
  %y = tm_tensor.attention ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<2x8x16xf32>
func.func @attention_of_two_ranks(%x: !t, %k: tensor<8x16xf32>) {
  // expected-error @+1 {{needs operands of one rank}}
  %y = tm_tensor.attention ins(%x, %k, %x : !t, tensor<8x16xf32>, !t) outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<2x8x16xf32>
func.func @mask_of_integers(%x: !t, %m: tensor<2x8x8xi8>) {
  // expected-error @+1 {{a mask of floats or i1}}
  %y = tm_tensor.attention ins(%x, %x, %x, %m : !t, !t, !t, tensor<2x8x8xi8>) outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<2x8x16xf32>
func.func @more_values_than_keys(%x: !t, %v: tensor<2x9x16xf32>) {
  // expected-error @+1 {{needs dimension 1 of operand 2 to equal dimension 1 of operand 1}}
  %y = tm_tensor.attention ins(%x, %x, %v : !t, !t, tensor<2x9x16xf32>) outs(%x : !t) -> !t
  return
}
