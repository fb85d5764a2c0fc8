#registers = #layout.tile<(2, 4, 2, 8, 2, 4, 2) : (8@reg, 1@warp, 4@reg, 4@lane, 2@reg, 1@lane, 1@reg)>
#registers1 = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
#registers2 = #layout.tile<(4, 4, 32, 8) : (8@reg, 1@warp, 1@lane, 1@reg)>
#registers3 = #layout.tile<(4, 32, 4) : (1@warp, 1@lane, 1@reg)>
#shared = #layout.tile<(8, 128, 32) : (4096@mem, 32@mem, 1@mem) swizzle (2, 3, 3)>
#shared1 = #layout.tile<(8, 32, 16) : (512@mem, 16@mem, 1@mem) swizzle (1, 3, 3)>
#shared2 = #layout.tile<(4, 128, 16) : (2048@mem, 16@mem, 1@mem) swizzle (2, 2, 3)>
#shared3 = #layout.tile<(128, 32) : (32@mem, 1@mem) swizzle (2, 3, 3)>
#shared4 = #layout.tile<(32, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>
#shared5 = #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (2, 2, 3)>
module attributes {tile.target = "sm_90a", tile.version = 1 : i64} {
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
      tile.launch "matmul_0" grid %3 persistent stage specialized warps 9 {
        %channel = async_barrier.channel "turn" depth 1
        %buffer = tile.alloc "arg0" : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_2 = tile.alloc "arg1" : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %channel_3 = async_barrier.channel "arg0+arg1" depth 8 [%buffer, %buffer_2] : memref<8x128x32xf16, #shared, #tile.space<shared>>, memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %buffer_4 = tile.alloc "result" : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %buffer_5 = tile.alloc "result_2" : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %cursor = async_barrier.cursor depth 4
        %cursor_6 = async_barrier.cursor depth 4
        async_barrier.role "compute" first_warp 0 warps 4 {
          %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32, #registers>
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          %c0_7 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %7 = arith.muli %programs, %c2 : index
          scf.for %arg2 = %program to %3 step %7 {
            %8 = arith.cmpi ne, %arg2, %program : index
            scf.if %8 {
              scf.for %arg3 = %c0 to %c64 step %c32 {
                async_barrier.skip %channel_3
              }
            }
            %9 = arith.index_cast %arg2 : index to i32
            %10 = arith.index_castui %9 : i32 to index
            %11 = arith.muli %10, %c128 : index
            %c0_8 = arith.constant 0 : index
            %slot = async_barrier.acquire %channel
            %12:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_8) -> (tensor<128x16xf32, #registers>, index) {
              %slot_9 = async_barrier.wait %channel_3
              %view_10 = tile.view %buffer[%slot_9, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_11 = tile.view %buffer_2[%slot_9, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %15 = tile.mma wgmma async %view_10, %view_11, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %16 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %16 {
                async_barrier.release %channel_3[%arg5] by threads
              }
              scf.yield %15, %slot_9 : tensor<128x16xf32, #registers>, index
            }
            async_barrier.commit %channel[%slot] by threads
            %13 = async_barrier.wait_mma pending 0 [%12#0] : tensor<128x16xf32, #registers>
            async_barrier.release %channel_3[%12#1] by threads
            %14:2 = async_barrier.next %cursor
            async_barrier.wait_stores pending 3 scope warp
            %view = tile.view %buffer_4[%14#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.write %13, %view : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.copy_out tma %view to %result[%11, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared5, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
          async_barrier.wait_stores pending 0 scope warp
        }
        async_barrier.role "compute_2" first_warp 4 warps 4 {
          %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32, #registers>
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          %7 = arith.addi %program, %programs : index
          %c2 = arith.constant 2 : index
          %8 = arith.muli %programs, %c2 : index
          scf.for %arg2 = %7 to %3 step %8 {
            %9 = arith.cmpi ne, %arg2, %program : index
            scf.if %9 {
              scf.for %arg3 = %c0 to %c64 step %c32 {
                async_barrier.skip %channel_3
              }
            }
            %10 = arith.index_cast %arg2 : index to i32
            %11 = arith.index_castui %10 : i32 to index
            %12 = arith.muli %11, %c128 : index
            %c0_7 = arith.constant 0 : index
            %slot = async_barrier.wait %channel
            %13:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_7) -> (tensor<128x16xf32, #registers>, index) {
              %slot_8 = async_barrier.wait %channel_3
              %view_9 = tile.view %buffer[%slot_8, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_10 = tile.view %buffer_2[%slot_8, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %16 = tile.mma wgmma async %view_9, %view_10, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %17 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %17 {
                async_barrier.release %channel_3[%arg5] by threads
              }
              scf.yield %16, %slot_8 : tensor<128x16xf32, #registers>, index
            }
            async_barrier.release %channel[%slot] by threads
            %14 = async_barrier.wait_mma pending 0 [%13#0] : tensor<128x16xf32, #registers>
            async_barrier.release %channel_3[%13#1] by threads
            %15:2 = async_barrier.next %cursor_6
            async_barrier.wait_stores pending 3 scope warp
            %view = tile.view %buffer_5[%15#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.write %14, %view : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.copy_out tma %view to %result[%12, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared5, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
          async_barrier.wait_stores pending 0 scope warp
        }
        async_barrier.role "load" first_warp 8 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            scf.for %arg3 = %c0 to %c64 step %c32 {
              %slot = async_barrier.acquire %channel_3
              %view = tile.view %buffer[%slot, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              tile.copy_in tma %arg0[%9, %arg3] to %view signal %channel_3[%slot] align 16 : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_7 = tile.view %buffer_2[%slot, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              tile.copy_in tma %arg1[%arg3, %c0] to %view_7 signal %channel_3[%slot] align 16 : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              async_barrier.commit %channel_3[%slot] by tma
            }
          } {tile.independent}
        }
      }
    } else {
      tile.launch "matmul_0_unaligned" grid %3 persistent stage specialized warps 8 {
        %buffer = tile.alloc "result" : memref<128x16xf32, #shared5, #tile.space<shared>>
        %buffer_2 = tile.alloc "arg0" : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_3 = tile.alloc "arg1" : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %channel = async_barrier.channel "arg0+arg1" depth 8 [%buffer_2, %buffer_3] : memref<8x128x32xf16, #shared, #tile.space<shared>>, memref<8x32x16xf16, #shared1, #tile.space<shared>>
        async_barrier.role "compute" first_warp 0 warps 4 {
          %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32, #registers>
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %c0_4 = arith.constant 0 : index
            %10:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_4) -> (tensor<128x16xf32, #registers>, index) {
              %slot = async_barrier.wait %channel
              %view = tile.view %buffer_2[%slot, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_5 = tile.view %buffer_3[%slot, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %12 = tile.mma wgmma async %view, %view_5, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %13 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %13 {
                async_barrier.release %channel[%arg5] by threads
              }
              scf.yield %12, %slot : tensor<128x16xf32, #registers>, index
            }
            %11 = async_barrier.wait_mma pending 0 [%10#0] : tensor<128x16xf32, #registers>
            async_barrier.release %channel[%10#1] by threads
            tile.write %11, %buffer : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.copy_out plain %buffer to %result[%9, %c0] threads(#registers1) : memref<128x16xf32, #shared5, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
        }
        async_barrier.role "load" first_warp 4 warps 4 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            scf.for %arg3 = %c0 to %c64 step %c32 {
              %slot = async_barrier.acquire %channel
              %view = tile.view %buffer_2[%slot, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              tile.copy_in plain %arg0[%9, %arg3] to %view threads(#registers2) : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_4 = tile.view %buffer_3[%slot, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              tile.copy_in plain %arg1[%arg3, %c0] to %view_4 threads(#registers3) : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              async_barrier.commit %channel[%slot] by threads
            }
          } {tile.independent}
        }
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

