// RUN: %python %S/../Inputs/round_trip.py %s

#registers = #layout.tile<(4, 32) : (1@warp, 1@lane)>
#registers1 = #layout.tile<(4, 4, 8, 8, 8) : (1@warp, 8@lane, 8@reg, 1@lane, 1@reg)>
#shared = #layout.tile<(128, 64) : (64@mem, 1@mem) swizzle (3, 3, 3)>
#shared1 = #layout.tile<(64, 128) : (1@mem, 64@mem) swizzle (3, 3, 3)>
#shared2 = #layout.tile<(4, 128, 64) : (8192@mem, 64@mem, 1@mem) swizzle (3, 3, 3)>
#tensor = #layout.tile<(128, 128) : (1@tlane, 1@tcol)>
module {
  func.func @host(%a: memref<?x?xbf16>, %n: index) -> memref<?x64xbf16, strided<[?, ?], offset: ?>> {
    %sms = tile.sm_count
    %aligned = tile.is_aligned %a, 16 : memref<?x?xbf16>
    %out = tile.result(%n) : memref<?x64xbf16, strided<[?, ?], offset: ?>>
    %fixed = tile.result() : memref<f32>
    tile.launch "empty" {
    }
    tile.launch "main" grid %sms stage allocated warps 8 shared_bytes 1024 tensor_columns 0 attributes {note} {
      %id = tile.program_id
      %count = tile.program_count {async_barrier.role = "load"}
    }
    return %out : memref<?x64xbf16, strided<[?, ?], offset: ?>>
  }
  func.func @accesses(%a: memref<?x?xbf16>, %b: memref<4x?x?xf32, strided<[?, ?, 1], offset: 8>>, %s: memref<i8>, %i: index, %rows: tensor<128xi32>) {
    %0 = tile.load %a[%i, %i] : memref<?x?xbf16> -> tensor<128x64xbf16>
    %1 = tile.load cp_async %b[%i, %i, %i] dims [0, 2] pad(0xFF800000 : f32) align 16 {async_barrier.stage = 1 : i64} : memref<4x?x?xf32, strided<[?, ?, 1], offset: 8>> -> tensor<4x64xf32>
    %2 = tile.load %s[] dims [] pad(-1 : i8) : memref<i8> -> tensor<i8>
    %3 = tile.gather %a[%rows, %i] : memref<?x?xbf16>, tensor<128xi32>, index -> tensor<128x64xbf16>
    %4 = tile.gather plain %a[%i, %rows] dims [0] pad(1.000000e+00 : bf16) align 2 : memref<?x?xbf16>, index, tensor<128xi32> -> tensor<128x64xbf16>
    %5 = tile.gather %a[%rows, %rows] : memref<?x?xbf16>, tensor<128xi32>, tensor<128xi32> -> tensor<128xbf16>
    tile.store %0, %a[%i, %i] : tensor<128x64xbf16>, memref<?x?xbf16>
    tile.store tma %1, %b[%i, %i, %i] dims [0, 2] align 16 : tensor<4x64xf32>, memref<4x?x?xf32, strided<[?, ?, 1], offset: 8>>
    tile.scatter %3, %a[%rows, %i] dims [1] align 4 : tensor<128x64xbf16>, memref<?x?xbf16>, tensor<128xi32>, index
    return
  }
  func.func @values(%x: tensor<128x64xbf16>, %y: tensor<64x256xbf16>, %sum: tensor<128x256xf32>, %bytes: tensor<16x16xi8>, %words: tensor<16x16xi32>, %s: f32) {
    %0 = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x256xbf16> -> tensor<128x256xf32>
    %1 = tile.mma plain %bytes, %bytes, %words : tensor<16x16xi8>, tensor<16x16xi8> -> tensor<16x16xi32>
    %2 = tile.reduce max %sum axis 1 : tensor<128x256xf32> -> tensor<128xf32>
    %3 = tile.reduce add %2 axis 0 : tensor<128xf32> -> tensor<f32>
    %4 = tile.broadcast %2 dims [0] : tensor<128xf32> -> tensor<128x64xf32>
    %5 = tile.broadcast %s : f32 -> tensor<1x64xf32>
    %6 = tile.broadcast %5 : tensor<1x64xf32> -> tensor<2x8x64xf32>
    %7 = tile.transpose %x : tensor<128x64xbf16> -> tensor<64x128xbf16>
    %8 = tile.transpose %6 permutation [1, 2, 0] : tensor<2x8x64xf32> -> tensor<8x64x2xf32>
    %9 = tile.iota axis 1 : tensor<128x64xindex>
    %10 = tile.slice %sum [0, 192] : tensor<128x256xf32> -> tensor<128x64xf32>
    %11 = tile.convert_layout %2 : tensor<128xf32> -> tensor<128xf32, #registers>
    return
  }
  func.func @buffers(%a: memref<?x?xbf16>, %i: index, %rows: tensor<128xi32>, %flag: i1, %sum: tensor<128x128xf32>) {
    tile.launch "main" {
      %channel = async_barrier.channel depth 4
      %full = async_barrier.mbarriers size 4 arrivals 1
      %x = tile.alloc : memref<128x64xbf16, #shared, #tile.space<shared>>
      %y = tile.transpose %x : memref<128x64xbf16, #shared, #tile.space<shared>> -> memref<64x128xbf16, #shared1, #tile.space<shared>>
      %ring = tile.alloc "a" offset 1024 : memref<4x128x64xbf16, #shared2, #tile.space<shared>>
      %slot = tile.view %ring[%i, %i, %i] : memref<4x128x64xbf16, #shared2, #tile.space<shared>> -> memref<128x64xbf16, #shared, #tile.space<shared>>
      %sums = tile.alloc offset 0 : memref<128x128xf32, #tensor, #tile.space<tensor>>
      tile.copy_in tma %a[%i, %i] to %x signal %channel[%i] : memref<?x?xbf16> -> memref<128x64xbf16, #shared, #tile.space<shared>>
      tile.copy_in tma %a[%i, %i] to %x signal %full[%i] : memref<?x?xbf16> -> memref<128x64xbf16, #shared, #tile.space<shared>>, !async_barrier.mbarriers
      tile.copy_in cp_async %a[%rows, %i] to %x align 16 threads(#registers1) : memref<?x?xbf16>, tensor<128xi32>, index -> memref<128x64xbf16, #shared, #tile.space<shared>>
      tile.copy_in plain %a[%i, %i] to %x dims [0, 1] pad(1.000000e+00 : bf16) : memref<?x?xbf16> -> memref<128x64xbf16, #shared, #tile.space<shared>>
      tile.copy_out tma %x to %a[%i, %i] scope warp : memref<128x64xbf16, #shared, #tile.space<shared>> -> memref<?x?xbf16>
      tile.copy_out plain %x to %a[%i, %i] align 16 threads(#registers1) : memref<128x64xbf16, #shared, #tile.space<shared>> -> memref<?x?xbf16>
      tile.mma_into %x, %y, %sums accumulate %flag : memref<128x64xbf16, #shared, #tile.space<shared>>, memref<64x128xbf16, #shared1, #tile.space<shared>>, memref<128x128xf32, #tensor, #tile.space<tensor>>
      %0 = tile.mma wgmma async %x, %y, %sum : memref<128x64xbf16, #shared, #tile.space<shared>>, memref<64x128xbf16, #shared1, #tile.space<shared>> -> tensor<128x128xf32>
      %1 = tile.read %sums if %flag : memref<128x128xf32, #tensor, #tile.space<tensor>> -> tensor<128x128xf32>
      %2 = tile.read %x : memref<128x64xbf16, #shared, #tile.space<shared>> -> tensor<128x64xbf16, #registers1>
      tile.write %2, %slot : tensor<128x64xbf16, #registers1>, memref<128x64xbf16, #shared, #tile.space<shared>>
      %3 = tile.reduce add %1 axis 0 : tensor<128x128xf32> -> tensor<128xf32> scratch %x : memref<128x64xbf16, #shared, #tile.space<shared>>
    }
    return
  }
}
