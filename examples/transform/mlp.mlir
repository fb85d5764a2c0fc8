// Two layers, which schedule.mlir schedules one by one. The first widens and the second narrows.
func.func @mlp(%x: tensor<256x128xbf16>, %up: tensor<128x512xbf16>, %down: tensor<512x64xbf16>)
    -> tensor<256x64xbf16> {
  %wide_zeros = arith.constant dense<0.0> : tensor<256x512xbf16>
  %narrow_zeros = arith.constant dense<0.0> : tensor<256x64xbf16>
  %wide = linalg.matmul ins(%x, %up : tensor<256x128xbf16>, tensor<128x512xbf16>)
      outs(%wide_zeros : tensor<256x512xbf16>) -> tensor<256x512xbf16>
  %active = arith.maximumf %wide, %wide_zeros : tensor<256x512xbf16>
  %y = linalg.matmul ins(%active, %down : tensor<256x512xbf16>, tensor<512x64xbf16>)
      outs(%narrow_zeros : tensor<256x64xbf16>) -> tensor<256x64xbf16>
  return %y : tensor<256x64xbf16>
}
