// An fp8 product with one scale for each operand. The scales are part of the epilogue.
func.func @main(%a: tensor<256x512xf8E4M3FN>, %b: tensor<384x512xf8E4M3FN>, %a_scale: f32,
                %b_scale: f32) -> tensor<256x384xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<256x384xf32>
  %sums = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : tensor<256x512xf8E4M3FN>, tensor<384x512xf8E4M3FN>)
      outs(%zeros : tensor<256x384xf32>) -> tensor<256x384xf32>
  %scale = arith.mulf %a_scale, %b_scale : f32
  %scales = tensor.splat %scale : tensor<256x384xf32>
  %scaled = arith.mulf %sums, %scales : tensor<256x384xf32>
  %c = arith.truncf %scaled : tensor<256x384xf32> to tensor<256x384xbf16>
  return %c : tensor<256x384xbf16>
}
