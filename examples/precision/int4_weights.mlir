// bf16 activations (M x K) times signed 4-bit weights (N x K, two in a byte, the low half first),
// with a scale for every 128 weights along K. The packed bytes are what is loaded.
func.func @main(%a: memref<?x?xbf16>, %w: memref<?x?xi8>, %w_scales: memref<?x?xbf16>)
    -> memref<?x?xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c128 = arith.constant 128 : index
  %m = memref.dim %a, %c0 : memref<?x?xbf16>
  %k = memref.dim %a, %c1 : memref<?x?xbf16>
  %n = memref.dim %w, %c0 : memref<?x?xi8>
  %c = memref.alloc(%m, %n) : memref<?x?xbf16>
  scf.forall (%i, %j) = (0, 0) to (%m, %n) step (128, 128) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32>
    %sums = scf.for %p = %c0 to %k step %c128 iter_args(%sum = %zero) -> tensor<128x128xf32> {
      %byte = arith.divui %p, %c2 : index
      %group = arith.divui %p, %c128 : index
      %x = tile.load %a[%i, %p] : memref<?x?xbf16> -> tensor<128x128xbf16>
      %packed = tile.load %w[%j, %byte] : memref<?x?xi8> -> tensor<128x64xi8>
      %scale = tile.load %w_scales[%j, %group] dims [0] : memref<?x?xbf16> -> tensor<128xbf16>

      // Each byte twice; the wanted half goes to the top, and comes down with its sign.
      %twice = tile.broadcast %packed dims [0, 1] : tensor<128x64xi8> -> tensor<128x64x2xi8>
      %half = tile.iota axis 2 : tensor<128x64x2xi8>
      %four = arith.constant dense<4> : tensor<128x64x2xi8>
      %start = arith.muli %half, %four : tensor<128x64x2xi8>
      %up = arith.subi %four, %start : tensor<128x64x2xi8>
      %top = arith.shli %twice, %up : tensor<128x64x2xi8>
      %pairs = arith.shrsi %top, %four : tensor<128x64x2xi8>
      %integers = tile.reshape %pairs : tensor<128x64x2xi8> -> tensor<128x128xi8>

      %floats = arith.sitofp %integers : tensor<128x128xi8> to tensor<128x128xbf16>
      %scales = tile.broadcast %scale dims [0] : tensor<128xbf16> -> tensor<128x128xbf16>
      %weights = arith.mulf %floats, %scales : tensor<128x128xbf16>
      %y = tile.transpose %weights : tensor<128x128xbf16> -> tensor<128x128xbf16>
      %next = tile.mma %x, %y, %sum : tensor<128x128xbf16>, tensor<128x128xbf16> -> tensor<128x128xf32>
      scf.yield %next : tensor<128x128xf32>
    }
    %out = arith.truncf %sums : tensor<128x128xf32> to tensor<128x128xbf16>
    tile.store %out, %c[%i, %j] : tensor<128x128xbf16>, memref<?x?xbf16>
  }
  return %c : memref<?x?xbf16>
}
