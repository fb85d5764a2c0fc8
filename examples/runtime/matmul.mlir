// One compilation serves any number of rows.
func.func @matmul(%a: tensor<?x256xi8>, %b: tensor<256x128xi8>) -> tensor<?x128xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %rows = tensor.dim %a, %c0 : tensor<?x256xi8>
  %empty = tensor.empty(%rows) : tensor<?x128xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x128xi32>) -> tensor<?x128xi32>
  %c = linalg.matmul ins(%a, %b : tensor<?x256xi8>, tensor<256x128xi8>)
      outs(%zeros : tensor<?x128xi32>) -> tensor<?x128xi32>
  return %c : tensor<?x128xi32>
}
