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
      tile.launch "matmul_0" grid %3 persistent stage allocated warps 12 shared_bytes 139408 {
        %barriers = async_barrier.mbarriers "turn.full" size 1 arrivals 4 offset 139264
        %cursor = async_barrier.cursor depth 1
        %barriers_2 = async_barrier.mbarriers "turn.empty" size 1 arrivals 4 offset 139272
        %cursor_3 = async_barrier.cursor depth 1
        %buffer = tile.alloc "arg0" offset 0 : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_4 = tile.alloc "arg1" offset 131072 : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %barriers_5 = async_barrier.mbarriers "arg0+arg1.full" size 8 arrivals 1 offset 139280
        %cursor_6 = async_barrier.cursor depth 8
        %barriers_7 = async_barrier.mbarriers "arg0+arg1.empty" size 8 arrivals 4 offset 139344
        %cursor_8 = async_barrier.cursor depth 8
        %buffer_9 = tile.alloc "result" offset 65536 : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %buffer_10 = tile.alloc "result_2" offset 98304 : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %cursor_11 = async_barrier.cursor depth 4
        %cursor_12 = async_barrier.cursor depth 4
        async_barrier.fence mbarrier_init
        async_barrier.sync cta
        async_barrier.role "compute" first_warp 0 warps 4 registers 232 {
          %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32, #registers>
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          %c0_13 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %7 = arith.muli %programs, %c2 : index
          scf.for %arg2 = %program to %3 step %7 {
            %8 = arith.cmpi ne, %arg2, %program : index
            scf.if %8 {
              scf.for %arg3 = %c0 to %c64 step %c32 {
                %17:2 = async_barrier.next %cursor_8
              }
            }
            %9 = arith.index_cast %arg2 : index to i32
            %10 = arith.index_castui %9 : i32 to index
            %11 = arith.muli %10, %c128 : index
            %c0_14 = arith.constant 0 : index
            %12:2 = async_barrier.next %cursor
            %true = arith.constant true
            %13 = arith.xori %12#1, %true : i1
            async_barrier.wait_parity %barriers_2[%12#0], %13
            %14:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_14) -> (tensor<128x16xf32, #registers>, index) {
              %17:2 = async_barrier.next %cursor_8
              async_barrier.wait_parity %barriers_5[%17#0], %17#1
              %view_15 = tile.view %buffer[%17#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_16 = tile.view %buffer_4[%17#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %18 = tile.mma wgmma async %view_15, %view_16, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %19 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %19 {
                async_barrier.arrive %barriers_7[%arg5] by threads
              }
              scf.yield %18, %17#0 : tensor<128x16xf32, #registers>, index
            }
            async_barrier.arrive %barriers[%12#0] by threads
            %15 = async_barrier.wait_mma pending 0 [%14#0] : tensor<128x16xf32, #registers>
            async_barrier.arrive %barriers_7[%14#1] by threads
            %16:2 = async_barrier.next %cursor_11
            async_barrier.wait_stores pending 3 scope warp
            async_barrier.sync warp
            %view = tile.view %buffer_9[%16#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.write %15, %view : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            async_barrier.fence proxy_async
            async_barrier.sync warp
            tile.copy_out tma %view to %result[%11, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared5, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
          async_barrier.wait_stores pending 0 scope warp
        }
        async_barrier.role "compute_2" first_warp 4 warps 4 registers 232 {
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
                %17:2 = async_barrier.next %cursor_8
              }
            }
            %10 = arith.index_cast %arg2 : index to i32
            %11 = arith.index_castui %10 : i32 to index
            %12 = arith.muli %11, %c128 : index
            %c0_13 = arith.constant 0 : index
            %13:2 = async_barrier.next %cursor_3
            async_barrier.wait_parity %barriers[%13#0], %13#1
            %14:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_13) -> (tensor<128x16xf32, #registers>, index) {
              %17:2 = async_barrier.next %cursor_8
              async_barrier.wait_parity %barriers_5[%17#0], %17#1
              %view_14 = tile.view %buffer[%17#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_15 = tile.view %buffer_4[%17#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %18 = tile.mma wgmma async %view_14, %view_15, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %19 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %19 {
                async_barrier.arrive %barriers_7[%arg5] by threads
              }
              scf.yield %18, %17#0 : tensor<128x16xf32, #registers>, index
            }
            async_barrier.arrive %barriers_2[%13#0] by threads
            %15 = async_barrier.wait_mma pending 0 [%14#0] : tensor<128x16xf32, #registers>
            async_barrier.arrive %barriers_7[%14#1] by threads
            %16:2 = async_barrier.next %cursor_12
            async_barrier.wait_stores pending 3 scope warp
            async_barrier.sync warp
            %view = tile.view %buffer_10[%16#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared5, #tile.space<shared>>
            tile.write %15, %view : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            async_barrier.fence proxy_async
            async_barrier.sync warp
            tile.copy_out tma %view to %result[%12, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared5, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
          } {tile.independent}
          async_barrier.wait_stores pending 0 scope warp
        }
        async_barrier.role "load" first_warp 8 warps 1 registers 40 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            scf.for %arg3 = %c0 to %c64 step %c32 {
              %10:2 = async_barrier.next %cursor_6
              %true = arith.constant true
              %11 = arith.xori %10#1, %true : i1
              async_barrier.wait_parity %barriers_7[%10#0], %11 leader
              async_barrier.arrive %barriers_5[%10#0] by tma bytes 9216
              %view = tile.view %buffer[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              tile.copy_in tma %arg0[%9, %arg3] to %view signal %barriers_5[%10#0] align 16 : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared3, #tile.space<shared>>, !async_barrier.mbarriers
              %view_13 = tile.view %buffer_4[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              tile.copy_in tma %arg1[%arg3, %c0] to %view_13 signal %barriers_5[%10#0] align 16 : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared4, #tile.space<shared>>, !async_barrier.mbarriers
            }
          } {tile.independent}
        }
      }
    } else {
      tile.launch "matmul_0_unaligned" grid %3 persistent stage allocated warps 8 shared_bytes 82048 {
        %buffer = tile.alloc "result" offset 0 : memref<128x16xf32, #shared5, #tile.space<shared>>
        %buffer_2 = tile.alloc "arg0" offset 8192 : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_3 = tile.alloc "arg1" offset 73728 : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %barriers = async_barrier.mbarriers "arg0+arg1.full" size 8 arrivals 4 offset 81920
        %cursor = async_barrier.cursor depth 8
        %barriers_4 = async_barrier.mbarriers "arg0+arg1.empty" size 8 arrivals 4 offset 81984
        %cursor_5 = async_barrier.cursor depth 8
        async_barrier.fence mbarrier_init
        async_barrier.sync cta
        async_barrier.role "compute" first_warp 0 warps 4 {
          %cst = arith.constant dense<0.000000e+00> : tensor<128x16xf32, #registers>
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %c0_6 = arith.constant 0 : index
            %10:2 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %cst, %arg5 = %c0_6) -> (tensor<128x16xf32, #registers>, index) {
              %12:2 = async_barrier.next %cursor_5
              async_barrier.wait_parity %barriers[%12#0], %12#1
              %view = tile.view %buffer_2[%12#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_7 = tile.view %buffer_3[%12#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              %13 = tile.mma wgmma async %view, %view_7, %arg4 : memref<128x32xf16, #shared3, #tile.space<shared>>, memref<32x16xf16, #shared4, #tile.space<shared>> -> tensor<128x16xf32, #registers>
              async_barrier.wait_mma pending 1
              %14 = arith.cmpi ne, %arg3, %c0 : index
              scf.if %14 {
                async_barrier.arrive %barriers_4[%arg5] by threads
              }
              scf.yield %13, %12#0 : tensor<128x16xf32, #registers>, index
            }
            %11 = async_barrier.wait_mma pending 0 [%10#0] : tensor<128x16xf32, #registers>
            async_barrier.arrive %barriers_4[%10#1] by threads
            async_barrier.sync role
            tile.write %11, %buffer : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared5, #tile.space<shared>>
            async_barrier.sync role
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
              %10:2 = async_barrier.next %cursor
              %true = arith.constant true
              %11 = arith.xori %10#1, %true : i1
              async_barrier.wait_parity %barriers_4[%10#0], %11
              %view = tile.view %buffer_2[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              tile.copy_in plain %arg0[%9, %arg3] to %view threads(#registers2) : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared3, #tile.space<shared>>
              %view_6 = tile.view %buffer_3[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              tile.copy_in plain %arg1[%arg3, %c0] to %view_6 threads(#registers3) : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared4, #tile.space<shared>>
              async_barrier.fence proxy_async
              async_barrier.arrive %barriers[%10#0] by threads
            }
          } {tile.independent}
        }
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

