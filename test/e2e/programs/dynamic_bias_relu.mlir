!m = tensor<?x?xbf16>
#id = affine_map<(i,j)->(i,j)>
func.func @main(%a: !m, %b: !m, %bias: tensor<?xbf16>) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %a, %c0 : !m
  %n = tensor.dim %b, %c1 : !m
  %e = tensor.empty(%m, %n) : !m
  %z = linalg.fill ins(%zero : bf16) outs(%e : !m) -> !m
  %c = linalg.matmul ins(%a, %b : !m, !m) outs(%z : !m) -> !m
  %r = linalg.generic {indexing_maps=[#id, affine_map<(i,j)->(j)>, #id], iterator_types=["parallel","parallel"]} ins(%c, %bias : !m, tensor<?xbf16>) outs(%e : !m) {
  ^bb0(%x: bf16, %y: bf16, %o: bf16):
    %s = arith.addf %x, %y : bf16
    %t = arith.maximumf %s, %zero : bf16
    linalg.yield %t : bf16
  } -> !m
  return %r : !m
}
