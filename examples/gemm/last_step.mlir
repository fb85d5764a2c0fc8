// The last step by hand, for sm_100a. A pair of CTAs computes 512x256 of the result at a time.
// Each CTA holds two blocks of 128 rows, one for each consumer, and half of B's columns. A consumer
// is a warp that issues products and a warpgroup that stores them.
//
// Roles, buffers and channels are written out. Layouts, counts, parities, fences, offsets and
// register budgets are left to the compiler.
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!channel = !async_barrier.channel

!a_ring = memref<4x2x128x64xbf16, #tile.space<shared>> // By slot, then by consumer.
!b_ring = memref<4x64x128xbf16, #tile.space<shared>>
!a_tile = memref<128x64xbf16, #tile.space<shared>>
!b_tile = memref<64x128xbf16, #tile.space<shared>>
!sum_ring = memref<1x128x256xf32, #tile.space<tensor>> // Two of these fill tensor memory.
!sums = memref<128x256xf32, #tile.space<tensor>>
!some_sums = memref<128x64xf32, #tile.space<tensor>>
!staging = memref<128x64xbf16, #tile.space<shared>>

func.func @last_step(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %c512 = arith.constant 512 : index
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  %has_depth = arith.cmpi sgt, %k, %c0 : index
  cf.assert %has_depth, "a must have at least one column"
  %c = tile.result(%m, %n) : !matrix
  %down = arith.ceildivui %m, %c512 : index
  %across = arith.ceildivui %n, %c256 : index
  %tiles = arith.muli %down, %across : index

  tile.launch "last_step" grid %tiles persistent cluster [2, 1] paired {
    %a_ring = tile.alloc "a" : !a_ring
    %b_ring = tile.alloc "b" : !b_ring
    %upper_sums = tile.alloc "upper" : !sum_ring
    %lower_sums = tile.alloc "lower" : !sum_ring
    %upper_staging = tile.alloc "upper_staging" : !staging
    %lower_staging = tile.alloc "lower_staging" : !staging
    %operands = async_barrier.channel "operands" depth 4 [%a_ring, %b_ring] : !a_ring, !b_ring
    %upper = async_barrier.channel "upper" depth 1 [%upper_sums] : !sum_ring
    %lower = async_barrier.channel "lower" depth 1 [%lower_sums] : !sum_ring

    %first = tile.program_id
    %pairs = tile.program_count
    %rank = tile.cluster_rank axis 0
    %leads = arith.cmpi eq, %rank, %c0 : index

    async_barrier.role "load" warps 1 {
      scf.for %tile = %first to %tiles step %pairs {
        %row, %column = func.call @corner(%tile, %down, %rank, %c0) : (index, index, index, index) -> (index, index)
        %lower_row = arith.addi %row, %c128 : index
        %half = arith.muli %rank, %c128 : index
        %own_column = arith.addi %column, %half : index
        scf.for %p = %c0 to %k step %c64 {
          %slot = async_barrier.acquire %operands
          %x0 = tile.view %a_ring[%slot, %c0, %c0, %c0] : !a_ring -> !a_tile
          %x1 = tile.view %a_ring[%slot, %c1, %c0, %c0] : !a_ring -> !a_tile
          %y = tile.view %b_ring[%slot, %c0, %c0] : !b_ring -> !b_tile
          tile.copy_in tma %a[%row, %p] to %x0 : !matrix -> !a_tile
          tile.copy_in tma %a[%lower_row, %p] to %x1 : !matrix -> !a_tile
          tile.copy_in tma %b[%p, %own_column] to %y : !matrix -> !b_tile
          async_barrier.commit %operands[%slot] by tma
        }
      }
    }

    // The first CTA issues the products of both. A slot is free when both consumers are done.
    async_barrier.role "upper_mma" warps 1 {
      scf.if %leads {
        scf.for %tile = %first to %tiles step %pairs {
          func.call @multiply(%operands, %a_ring, %b_ring, %c0, %k, %upper, %upper_sums)
              : (!channel, !a_ring, !b_ring, index, index, !channel, !sum_ring) -> ()
        }
      }
    }
    async_barrier.role "lower_mma" warps 1 {
      scf.if %leads {
        scf.for %tile = %first to %tiles step %pairs {
          func.call @multiply(%operands, %a_ring, %b_ring, %c1, %k, %lower, %lower_sums)
              : (!channel, !a_ring, !b_ring, index, index, !channel, !sum_ring) -> ()
        }
      }
    }

    async_barrier.role "upper_store" warps 4 {
      scf.for %tile = %first to %tiles step %pairs {
        %row, %column = func.call @corner(%tile, %down, %rank, %c0) : (index, index, index, index) -> (index, index)
        func.call @store(%upper, %upper_sums, %upper_staging, %c, %row, %column)
            : (!channel, !sum_ring, !staging, !matrix, index, index) -> ()
      }
      async_barrier.wait_stores pending 0 scope role
    }
    async_barrier.role "lower_store" warps 4 {
      scf.for %tile = %first to %tiles step %pairs {
        %row, %column = func.call @corner(%tile, %down, %rank, %c1) : (index, index, index, index) -> (index, index)
        func.call @store(%lower, %lower_sums, %lower_staging, %c, %row, %column)
            : (!channel, !sum_ring, !staging, !matrix, index, index) -> ()
      }
      async_barrier.wait_stores pending 0 scope role
    }
  }
  return %c : !matrix
}

// Where a consumer's block of a tile begins. Tiles go down the columns of the result.
func.func private @corner(%tile: index, %down: index, %rank: index, %consumer: index) -> (index, index) {
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %c512 = arith.constant 512 : index
  %i = arith.remui %tile, %down : index
  %j = arith.divui %tile, %down : index
  %of_pair = arith.muli %i, %c512 : index
  %of_cta = arith.muli %rank, %c256 : index
  %of_consumer = arith.muli %consumer, %c128 : index
  %top = arith.addi %of_pair, %of_cta : index
  %row = arith.addi %top, %of_consumer : index
  %column = arith.muli %j, %c256 : index
  return %row, %column : index, index
}

// One consumer's products for one tile.
func.func private @multiply(%operands: !channel, %a_ring: !a_ring, %b_ring: !b_ring, %consumer: index,
                            %k: index, %results: !channel, %sum_ring: !sum_ring) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %free = async_barrier.acquire %results
  %sums = tile.view %sum_ring[%free, %c0, %c0] : !sum_ring -> !sums
  scf.for %p = %c0 to %k step %c64 {
    %slot = async_barrier.wait %operands
    %x = tile.view %a_ring[%slot, %consumer, %c0, %c0] : !a_ring -> !a_tile
    %y = tile.view %b_ring[%slot, %c0, %c0] : !b_ring -> !b_tile
    %has_begun = arith.cmpi ne, %p, %c0 : index
    tile.mma_into paired %x, %y, %sums accumulate %has_begun : !a_tile, !b_tile, !sums
    async_barrier.release %operands[%slot] by mma
  }
  async_barrier.commit %results[%free] by mma
  return
}

// One consumer's block leaves 64 columns at a time: to registers, to shared memory, and by TMA.
func.func private @store(%results: !channel, %sum_ring: !sum_ring, %staging: !staging, %c: !matrix,
                         %row: index, %column: index) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %full = async_barrier.wait %results
  scf.for %j = %c0 to %c256 step %c64 {
    %part = tile.view %sum_ring[%full, %c0, %j] : !sum_ring -> !some_sums
    %wide = tile.read %part : !some_sums -> tensor<128x64xf32>
    %narrow = arith.truncf %wide : tensor<128x64xf32> to tensor<128x64xbf16>
    // The store before this one must have read the buffer.
    async_barrier.wait_stores pending 0 scope role
    tile.write %narrow, %staging : tensor<128x64xbf16>, !staging
    %at = arith.addi %column, %j : index
    tile.copy_out tma %staging to %c[%row, %at] : !staging -> !matrix
  }
  async_barrier.release %results[%full] by threads
  return
}
