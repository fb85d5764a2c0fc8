#registers = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
#registers1 = #layout.tile<(8, 2, 32, 8) : (8@reg, 1@warp, 1@lane, 1@reg)>
#registers2 = #layout.tile<(2, 32, 8) : (1@warp, 1@lane, 1@reg)>
#registers3 = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
#shared = #layout.tile<(128, 32) : (32@mem, 1@mem) swizzle (2, 3, 3)>
#shared1 = #layout.tile<(32, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>
#shared2 = #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (2, 2, 3)>
#tensor = #layout.tile<(128, 16) : (1@tlane, 1@tcol)>
module attributes {tile.target = "sm_100a", tile.version = 1 : i64} {
  func.func @matmul(%arg0: memref<?x64xf16, strided<[?, ?], offset: ?>>, %arg1: memref<64x16xf16, strided<[?, ?], offset: ?>>) -> memref<?x16xf32, strided<[?, ?], offset: ?>> {
    %c64 = arith.constant 64 : index
    %c0 = arith.constant 0 : index
    %dim = memref.dim %arg0, %c0 : memref<?x64xf16, strided<[?, ?], offset: ?>>
    %result = tile.result(%dim) : memref<?x16xf32, strided<[?, ?], offset: ?>>
    %c128 = arith.constant 128 : index
    %0 = arith.cmpi sgt, %dim, %c0 : index
    %1 = arith.select %0, %dim, %c0 : index
    %c127 = arith.constant 127 : index
    %2 = arith.addi %1, %c127 : index
    %3 = arith.divui %2, %c128 : index
    %c2147483647 = arith.constant 2147483647 : index
    %4 = arith.cmpi ule, %3, %c2147483647 : index
    cf.assert %4, "a kernel may have at most 2^31 - 1 tiles"
    %aligned = tile.is_aligned %arg0, 16 : memref<?x64xf16, strided<[?, ?], offset: ?>>
    %aligned_0 = tile.is_aligned %arg1, 16 : memref<64x16xf16, strided<[?, ?], offset: ?>>
    %5 = arith.andi %aligned, %aligned_0 : i1
    %aligned_1 = tile.is_aligned %result, 16 : memref<?x16xf32, strided<[?, ?], offset: ?>>
    %6 = arith.andi %5, %aligned_1 : i1
    scf.if %6 {
      tile.launch "matmul_0" grid %3 persistent stage placed warps 4 {
        %c32 = arith.constant 32 : index
        %program = tile.program_id
        %programs = tile.program_count
        scf.for %arg2 = %program to %3 step %programs {
          %7 = arith.index_cast %arg2 : index to i32
          %8 = arith.index_castui %7 : i32 to index
          %9 = arith.muli %8, %c128 : index
          %buffer = tile.alloc "accumulator" : memref<128x16xf32, #tensor, #tile.space<tensor>>
          %false = arith.constant false
          %10 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
            %buffer_3 = tile.alloc "arg0" : memref<128x32xf16, #shared, #tile.space<shared>>
            tile.copy_in tma %arg0[%9, %arg3] to %buffer_3 align 16 : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared, #tile.space<shared>>
            %buffer_4 = tile.alloc "arg1" : memref<32x16xf16, #shared1, #tile.space<shared>>
            tile.copy_in tma %arg1[%arg3, %c0] to %buffer_4 align 16 : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared1, #tile.space<shared>>
            tile.mma_into %buffer_3, %buffer_4, %buffer accumulate %arg4 : memref<128x32xf16, #shared, #tile.space<shared>>, memref<32x16xf16, #shared1, #tile.space<shared>>, memref<128x16xf32, #tensor, #tile.space<tensor>>
            %true = arith.constant true
            scf.yield %true : i1
          }
          %buffer_2 = tile.alloc "result" : memref<128x16xf32, #shared2, #tile.space<shared>>
          %11 = tile.read %buffer : memref<128x16xf32, #tensor, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
          tile.write %11, %buffer_2 : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared2, #tile.space<shared>>
          tile.copy_out tma %buffer_2 to %result[%9, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared2, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
        } {tile.independent}
      }
    } else {
      tile.launch "matmul_0_unaligned" grid %3 persistent stage placed warps 4 {
        %c32 = arith.constant 32 : index
        %program = tile.program_id
        %programs = tile.program_count
        scf.for %arg2 = %program to %3 step %programs {
          %7 = arith.index_cast %arg2 : index to i32
          %8 = arith.index_castui %7 : i32 to index
          %9 = arith.muli %8, %c128 : index
          %buffer = tile.alloc "accumulator" : memref<128x16xf32, #tensor, #tile.space<tensor>>
          %false = arith.constant false
          %10 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
            %buffer_3 = tile.alloc "arg0" : memref<128x32xf16, #shared, #tile.space<shared>>
            tile.copy_in plain %arg0[%9, %arg3] to %buffer_3 threads(#registers1) : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared, #tile.space<shared>>
            %buffer_4 = tile.alloc "arg1" : memref<32x16xf16, #shared1, #tile.space<shared>>
            tile.copy_in plain %arg1[%arg3, %c0] to %buffer_4 threads(#registers2) : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared1, #tile.space<shared>>
            tile.mma_into %buffer_3, %buffer_4, %buffer accumulate %arg4 : memref<128x32xf16, #shared, #tile.space<shared>>, memref<32x16xf16, #shared1, #tile.space<shared>>, memref<128x16xf32, #tensor, #tile.space<tensor>>
            %true = arith.constant true
            scf.yield %true : i1
          }
          %buffer_2 = tile.alloc "result" : memref<128x16xf32, #shared2, #tile.space<shared>>
          %11 = tile.read %buffer : memref<128x16xf32, #tensor, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
          tile.write %11, %buffer_2 : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared2, #tile.space<shared>>
          tile.copy_out plain %buffer_2 to %result[%9, %c0] threads(#registers3) : memref<128x16xf32, #shared2, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
        } {tile.independent}
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

