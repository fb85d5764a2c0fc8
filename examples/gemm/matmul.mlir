// The one input of every step in ladder.txt.
!matrix = tensor<?x?xbf16>

func.func @matmul(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %a, %c0 : !matrix
  %n = tensor.dim %b, %c1 : !matrix
  %empty = tensor.empty(%m, %n) : !matrix
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  return %c : !matrix
}
