#registers = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
#registers1 = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
#registers2 = #layout.tile<(8, 2, 32, 8) : (8@reg, 1@warp, 1@lane, 1@reg)>
#registers3 = #layout.tile<(2, 32, 8) : (1@warp, 1@lane, 1@reg)>
#shared = #layout.tile<(8, 128, 32) : (4096@mem, 32@mem, 1@mem) swizzle (2, 3, 3)>
#shared1 = #layout.tile<(8, 32, 16) : (512@mem, 16@mem, 1@mem) swizzle (1, 3, 3)>
#shared2 = #layout.tile<(4, 128, 16) : (2048@mem, 16@mem, 1@mem) swizzle (2, 2, 3)>
#shared3 = #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (2, 2, 3)>
#shared4 = #layout.tile<(128, 32) : (32@mem, 1@mem) swizzle (2, 3, 3)>
#shared5 = #layout.tile<(32, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>
#tensor = #layout.tile<(2, 128, 16) : (16@tcol, 1@tlane, 1@tcol)>
#tensor1 = #layout.tile<(128, 16) : (1@tlane, 1@tcol)>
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
      tile.launch "matmul_0" grid %3 persistent stage specialized warps 6 {
        %buffer = tile.alloc "accumulator" : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %channel = async_barrier.channel "accumulator" depth 2 [%buffer] : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %buffer_2 = tile.alloc "arg0" : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_3 = tile.alloc "arg1" : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %channel_4 = async_barrier.channel "arg0+arg1" depth 8 [%buffer_2, %buffer_3] : memref<8x128x32xf16, #shared, #tile.space<shared>>, memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %buffer_5 = tile.alloc "result" : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %cursor = async_barrier.cursor depth 4
        async_barrier.role "compute" first_warp 0 warps 4 {
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %slot = async_barrier.wait %channel
            %view = tile.view %buffer[%slot, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
            %10 = tile.read %view : memref<128x16xf32, #tensor1, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
            async_barrier.release %channel[%slot] by threads
            %11:2 = async_barrier.next %cursor
            async_barrier.wait_stores pending 3 scope warp
            %view_6 = tile.view %buffer_5[%11#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared3, #tile.space<shared>>
            tile.write %10, %view_6 : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared3, #tile.space<shared>>
            tile.copy_out tma %view_6 to %result[%9, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared3, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
          async_barrier.wait_stores pending 0 scope warp
        }
        async_barrier.role "load" first_warp 4 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            scf.for %arg3 = %c0 to %c64 step %c32 {
              %slot = async_barrier.acquire %channel_4
              %view = tile.view %buffer_2[%slot, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              tile.copy_in tma %arg0[%9, %arg3] to %view signal %channel_4[%slot] align 16 : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_6 = tile.view %buffer_3[%slot, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.copy_in tma %arg1[%arg3, %c0] to %view_6 signal %channel_4[%slot] align 16 : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              async_barrier.commit %channel_4[%slot] by tma
            }
          } {tile.independent}
        }
        async_barrier.role "mma" first_warp 5 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %false = arith.constant false
            %slot = async_barrier.acquire %channel
            %7 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
              %view = tile.view %buffer[%slot, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
              %slot_6 = async_barrier.wait %channel_4
              %view_7 = tile.view %buffer_2[%slot_6, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_8 = tile.view %buffer_3[%slot_6, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.mma_into %view_7, %view_8, %view accumulate %arg4 : memref<128x32xf16, #shared4, #tile.space<shared>>, memref<32x16xf16, #shared5, #tile.space<shared>>, memref<128x16xf32, #tensor1, #tile.space<tensor>>
              async_barrier.release %channel_4[%slot_6] by mma
              %true = arith.constant true
              scf.yield %true : i1
            }
            async_barrier.commit %channel[%slot] by mma
          } {tile.independent}
        }
      }
    } else {
      tile.launch "matmul_0_unaligned" grid %3 persistent stage specialized warps 7 {
        %buffer = tile.alloc "result" : memref<128x16xf32, #shared3, #tile.space<shared>>
        %buffer_2 = tile.alloc "accumulator" : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %channel = async_barrier.channel "accumulator" depth 2 [%buffer_2] : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %buffer_3 = tile.alloc "arg0" : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_4 = tile.alloc "arg1" : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %channel_5 = async_barrier.channel "arg0+arg1" depth 8 [%buffer_3, %buffer_4] : memref<8x128x32xf16, #shared, #tile.space<shared>>, memref<8x32x16xf16, #shared1, #tile.space<shared>>
        async_barrier.role "compute" first_warp 0 warps 4 {
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %slot = async_barrier.wait %channel
            %view = tile.view %buffer_2[%slot, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
            %10 = tile.read %view : memref<128x16xf32, #tensor1, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
            async_barrier.release %channel[%slot] by threads
            tile.write %10, %buffer : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared3, #tile.space<shared>>
            tile.copy_out plain %buffer to %result[%9, %c0] threads(#registers1) : memref<128x16xf32, #shared3, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
        }
        async_barrier.role "load" first_warp 4 warps 2 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            scf.for %arg3 = %c0 to %c64 step %c32 {
              %slot = async_barrier.acquire %channel_5
              %view = tile.view %buffer_3[%slot, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              tile.copy_in plain %arg0[%9, %arg3] to %view threads(#registers2) : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_6 = tile.view %buffer_4[%slot, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.copy_in plain %arg1[%arg3, %c0] to %view_6 threads(#registers3) : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              async_barrier.commit %channel_5[%slot] by threads
            }
          } {tile.independent}
        }
        async_barrier.role "mma" first_warp 6 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %false = arith.constant false
            %slot = async_barrier.acquire %channel
            %7 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
              %view = tile.view %buffer_2[%slot, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
              %slot_6 = async_barrier.wait %channel_5
              %view_7 = tile.view %buffer_3[%slot_6, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_8 = tile.view %buffer_4[%slot_6, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.mma_into %view_7, %view_8, %view accumulate %arg4 : memref<128x32xf16, #shared4, #tile.space<shared>>, memref<32x16xf16, #shared5, #tile.space<shared>>, memref<128x16xf32, #tensor1, #tile.space<tensor>>
              async_barrier.release %channel_5[%slot_6] by mma
              %true = arith.constant true
              scf.yield %true : i1
            }
            async_barrier.commit %channel[%slot] by mma
          } {tile.independent}
        }
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

