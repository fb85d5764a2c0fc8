// Grouped heads and a shared mask, in the form that torch-mlir gives them.
!q = tensor<2x4x70x32xf16>
!k = tensor<2x2x150x32xf16>
!repeated = tensor<2x2x2x150x32xf16>
!queries = tensor<8x70x32xf16>
!keys = tensor<8x150x32xf16>
!masks = tensor<8x70x150xi1>

func.func private @repeat(%k: !k) -> !keys {
  %empty = tensor.empty() : !repeated
  %repeated = linalg.broadcast ins(%k : !k) outs(%empty : !repeated) dimensions = [2]
  %keys = tensor.collapse_shape %repeated [[0, 1, 2], [3], [4]] : !repeated into !keys
  return %keys : !keys
}

func.func @main(%q: !q, %k: !k, %v: !k, %mask: tensor<70x150xi1>) -> !q {
  %queries = tensor.collapse_shape %q [[0, 1], [2], [3]] : !q into !queries
  %keys = func.call @repeat(%k) : (!k) -> !keys
  %values = func.call @repeat(%v) : (!k) -> !keys
  %empty = tensor.empty() : !masks
  %masks = linalg.broadcast ins(%mask : tensor<70x150xi1>) outs(%empty : !masks) dimensions = [0]
  %init = tensor.empty() : !queries
  %out = tm_tensor.attention {scale = 0.3 : f64}
    ins(%queries, %keys, %values, %masks : !queries, !keys, !keys, !masks)
    outs(%init : !queries) -> !queries
  %heads = tensor.expand_shape %out [[0, 1], [2], [3]] output_shape [2, 4, 70, 32] : !queries into !q
  return %heads : !q
}
