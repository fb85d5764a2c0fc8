// An fp8 product with an f32 scale for each 1x128 block of A and each 128x128 block of B.
// The body dequantizes every element; the kernel multiplies in fp8 and scales each step's sums.
func.func @main(%a: tensor<200x512xf8E4M3FN>, %a_scales: tensor<200x4xf32>,
                %b: tensor<384x512xf8E4M3FN>, %b_scales: tensor<3x4xf32>) -> tensor<200x384xbf16> {
  %zeros = arith.constant dense<0.0> : tensor<200x384xf32>
  %sums = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (m, k floordiv 128)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %a_scales, %b, %b_scales
          : tensor<200x512xf8E4M3FN>, tensor<200x4xf32>, tensor<384x512xf8E4M3FN>, tensor<3x4xf32>)
      outs(%zeros : tensor<200x384xf32>) {
  ^bb0(%x: f8E4M3FN, %x_scale: f32, %y: f8E4M3FN, %y_scale: f32, %sum: f32):
    %x_wide = arith.extf %x : f8E4M3FN to f32
    %y_wide = arith.extf %y : f8E4M3FN to f32
    %left = arith.mulf %x_wide, %x_scale : f32
    %right = arith.mulf %y_wide, %y_scale : f32
    %term = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<200x384xf32>
  %c = arith.truncf %sums : tensor<200x384xf32> to tensor<200x384xbf16>
  return %c : tensor<200x384xbf16>
}
