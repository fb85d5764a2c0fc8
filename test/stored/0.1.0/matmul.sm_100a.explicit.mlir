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
      tile.launch "matmul_0" grid %3 persistent stage allocated warps 6 shared_bytes 106656 tensor_columns 32 {
        %buffer = tile.alloc "accumulator" offset 0 : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %barriers = async_barrier.mbarriers "accumulator.full" size 2 arrivals 1 offset 106496
        %cursor = async_barrier.cursor depth 2
        %barriers_2 = async_barrier.mbarriers "accumulator.empty" size 2 arrivals 4 offset 106512
        %cursor_3 = async_barrier.cursor depth 2
        %buffer_4 = tile.alloc "arg0" offset 0 : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_5 = tile.alloc "arg1" offset 98304 : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %barriers_6 = async_barrier.mbarriers "arg0+arg1.full" size 8 arrivals 1 offset 106528
        %cursor_7 = async_barrier.cursor depth 8
        %barriers_8 = async_barrier.mbarriers "arg0+arg1.empty" size 8 arrivals 1 offset 106592
        %cursor_9 = async_barrier.cursor depth 8
        %buffer_10 = tile.alloc "result" offset 65536 : memref<4x128x16xf32, #shared2, #tile.space<shared>>
        %cursor_11 = async_barrier.cursor depth 4
        async_barrier.fence mbarrier_init
        async_barrier.sync cta
        async_barrier.role "compute" first_warp 0 warps 4 {
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %10:2 = async_barrier.next %cursor_3
            async_barrier.wait_parity %barriers[%10#0], %10#1
            async_barrier.fence tensor_after
            %view = tile.view %buffer[%10#0, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
            %11 = tile.read %view : memref<128x16xf32, #tensor1, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
            async_barrier.fence tensor_before
            async_barrier.arrive %barriers_2[%10#0] by threads
            %12:2 = async_barrier.next %cursor_11
            async_barrier.wait_stores pending 3 scope warp
            async_barrier.sync warp
            %view_12 = tile.view %buffer_10[%12#0, %c0, %c0] : memref<4x128x16xf32, #shared2, #tile.space<shared>> -> memref<128x16xf32, #shared3, #tile.space<shared>>
            tile.write %11, %view_12 : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared3, #tile.space<shared>>
            async_barrier.fence proxy_async
            async_barrier.sync warp
            tile.copy_out tma %view_12 to %result[%9, %c0] align 16 threads(#registers) scope warp : memref<128x16xf32, #shared3, #tile.space<shared>> -> memref<?x16xf32, strided<[?, ?], offset: ?>>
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
              %10:2 = async_barrier.next %cursor_7
              %true = arith.constant true
              %11 = arith.xori %10#1, %true : i1
              async_barrier.wait_parity %barriers_8[%10#0], %11 leader
              async_barrier.arrive %barriers_6[%10#0] by tma bytes 9216
              %view = tile.view %buffer_4[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              tile.copy_in tma %arg0[%9, %arg3] to %view signal %barriers_6[%10#0] align 16 : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared4, #tile.space<shared>>, !async_barrier.mbarriers
              %view_13 = tile.view %buffer_5[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.copy_in tma %arg1[%arg3, %c0] to %view_13 signal %barriers_6[%10#0] align 16 : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared5, #tile.space<shared>>, !async_barrier.mbarriers
            }
          } {tile.independent}
          %c0_12 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          scf.for %arg2 = %c0_12 to %c8 step %c1 {
            %7:2 = async_barrier.next %cursor_7
            %true = arith.constant true
            %8 = arith.xori %7#1, %true : i1
            async_barrier.wait_parity %barriers_8[%7#0], %8 leader
          }
        }
        async_barrier.role "mma" first_warp 5 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %false = arith.constant false
            %7:2 = async_barrier.next %cursor
            %true = arith.constant true
            %8 = arith.xori %7#1, %true : i1
            async_barrier.wait_parity %barriers_2[%7#0], %8 leader
            async_barrier.fence tensor_after
            %9 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
              %view = tile.view %buffer[%7#0, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
              %10:2 = async_barrier.next %cursor_9
              async_barrier.wait_parity %barriers_6[%10#0], %10#1 leader
              async_barrier.fence tensor_after
              %view_12 = tile.view %buffer_4[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_13 = tile.view %buffer_5[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.mma_into %view_12, %view_13, %view accumulate %arg4 : memref<128x32xf16, #shared4, #tile.space<shared>>, memref<32x16xf16, #shared5, #tile.space<shared>>, memref<128x16xf32, #tensor1, #tile.space<tensor>>
              async_barrier.arrive %barriers_8[%10#0] by mma
              %true_14 = arith.constant true
              scf.yield %true_14 : i1
            }
            async_barrier.arrive %barriers[%7#0] by mma
          } {tile.independent}
        }
      }
    } else {
      tile.launch "matmul_0_unaligned" grid %3 persistent stage allocated warps 7 shared_bytes 82080 tensor_columns 32 {
        %buffer = tile.alloc "result" offset 0 : memref<128x16xf32, #shared3, #tile.space<shared>>
        %buffer_2 = tile.alloc "accumulator" offset 0 : memref<2x128x16xf32, #tensor, #tile.space<tensor>>
        %barriers = async_barrier.mbarriers "accumulator.full" size 2 arrivals 1 offset 81920
        %cursor = async_barrier.cursor depth 2
        %barriers_3 = async_barrier.mbarriers "accumulator.empty" size 2 arrivals 4 offset 81936
        %cursor_4 = async_barrier.cursor depth 2
        %buffer_5 = tile.alloc "arg0" offset 8192 : memref<8x128x32xf16, #shared, #tile.space<shared>>
        %buffer_6 = tile.alloc "arg1" offset 73728 : memref<8x32x16xf16, #shared1, #tile.space<shared>>
        %barriers_7 = async_barrier.mbarriers "arg0+arg1.full" size 8 arrivals 2 offset 81952
        %cursor_8 = async_barrier.cursor depth 8
        %barriers_9 = async_barrier.mbarriers "arg0+arg1.empty" size 8 arrivals 1 offset 82016
        %cursor_10 = async_barrier.cursor depth 8
        async_barrier.fence mbarrier_init
        async_barrier.sync cta
        async_barrier.role "compute" first_warp 0 warps 4 {
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %7 = arith.index_cast %arg2 : index to i32
            %8 = arith.index_castui %7 : i32 to index
            %9 = arith.muli %8, %c128 : index
            %10:2 = async_barrier.next %cursor_4
            async_barrier.wait_parity %barriers[%10#0], %10#1
            async_barrier.fence tensor_after
            %view = tile.view %buffer_2[%10#0, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
            %11 = tile.read %view : memref<128x16xf32, #tensor1, #tile.space<tensor>> -> tensor<128x16xf32, #registers>
            async_barrier.fence tensor_before
            async_barrier.arrive %barriers_3[%10#0] by threads
            async_barrier.sync role
            tile.write %11, %buffer : tensor<128x16xf32, #registers>, memref<128x16xf32, #shared3, #tile.space<shared>>
            async_barrier.sync role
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
              %10:2 = async_barrier.next %cursor_8
              %true = arith.constant true
              %11 = arith.xori %10#1, %true : i1
              async_barrier.wait_parity %barriers_9[%10#0], %11
              %view = tile.view %buffer_5[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              tile.copy_in plain %arg0[%9, %arg3] to %view threads(#registers2) : memref<?x64xf16, strided<[?, ?], offset: ?>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_12 = tile.view %buffer_6[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.copy_in plain %arg1[%arg3, %c0] to %view_12 threads(#registers3) : memref<64x16xf16, strided<[?, ?], offset: ?>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              async_barrier.fence proxy_async
              async_barrier.arrive %barriers_7[%10#0] by threads
            }
          } {tile.independent}
          %c0_11 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          scf.for %arg2 = %c0_11 to %c8 step %c1 {
            %7:2 = async_barrier.next %cursor_8
            %true = arith.constant true
            %8 = arith.xori %7#1, %true : i1
            async_barrier.wait_parity %barriers_9[%7#0], %8
          }
        }
        async_barrier.role "mma" first_warp 6 warps 1 {
          %c32 = arith.constant 32 : index
          %program = tile.program_id
          %programs = tile.program_count
          scf.for %arg2 = %program to %3 step %programs {
            %false = arith.constant false
            %7:2 = async_barrier.next %cursor
            %true = arith.constant true
            %8 = arith.xori %7#1, %true : i1
            async_barrier.wait_parity %barriers_3[%7#0], %8 leader
            async_barrier.fence tensor_after
            %9 = scf.for %arg3 = %c0 to %c64 step %c32 iter_args(%arg4 = %false) -> (i1) {
              %view = tile.view %buffer_2[%7#0, %c0, %c0] : memref<2x128x16xf32, #tensor, #tile.space<tensor>> -> memref<128x16xf32, #tensor1, #tile.space<tensor>>
              %10:2 = async_barrier.next %cursor_10
              async_barrier.wait_parity %barriers_7[%10#0], %10#1 leader
              async_barrier.fence tensor_after
              %view_11 = tile.view %buffer_5[%10#0, %c0, %c0] : memref<8x128x32xf16, #shared, #tile.space<shared>> -> memref<128x32xf16, #shared4, #tile.space<shared>>
              %view_12 = tile.view %buffer_6[%10#0, %c0, %c0] : memref<8x32x16xf16, #shared1, #tile.space<shared>> -> memref<32x16xf16, #shared5, #tile.space<shared>>
              tile.mma_into %view_11, %view_12, %view accumulate %arg4 : memref<128x32xf16, #shared4, #tile.space<shared>>, memref<32x16xf16, #shared5, #tile.space<shared>>, memref<128x16xf32, #tensor1, #tile.space<tensor>>
              async_barrier.arrive %barriers_9[%10#0] by mma
              %true_13 = arith.constant true
              scf.yield %true_13 : i1
            }
            async_barrier.arrive %barriers[%7#0] by mma
          } {tile.independent}
        }
      }
    }
    return %result : memref<?x16xf32, strided<[?, ?], offset: ?>>
  }
}

