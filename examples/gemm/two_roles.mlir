// The least that states a pipeline, for either target: one role fills a ring and one drains it.
// The compiler chooses all layouts, the product's instructions, and how the result leaves.
!matrix = memref<?x?xbf16, strided<[?, ?], offset: ?>>
!a_ring = memref<4x256x64xbf16, #tile.space<shared>>
!b_ring = memref<4x64x128xbf16, #tile.space<shared>>
!a_tile = memref<256x64xbf16, #tile.space<shared>>
!b_tile = memref<64x128xbf16, #tile.space<shared>>
!sum = tensor<256x128xf32>

func.func @two_roles(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  %c = tile.result(%m, %n) : !matrix
  %down = arith.ceildivui %m, %c256 : index
  %across = arith.ceildivui %n, %c128 : index
  %tiles = arith.muli %down, %across : index

  tile.launch "two_roles" grid %tiles {
    %a_ring = tile.alloc "a" : !a_ring
    %b_ring = tile.alloc "b" : !b_ring
    %operands = async_barrier.channel "operands" depth 4 [%a_ring, %b_ring] : !a_ring, !b_ring
    %tile = tile.program_id
    %i = arith.remui %tile, %down : index
    %j = arith.divui %tile, %down : index
    %row = arith.muli %i, %c256 : index
    %column = arith.muli %j, %c128 : index

    async_barrier.role "load" warps 1 {
      scf.for %p = %c0 to %k step %c64 {
        %slot = async_barrier.acquire %operands
        %x = tile.view %a_ring[%slot, %c0, %c0] : !a_ring -> !a_tile
        %y = tile.view %b_ring[%slot, %c0, %c0] : !b_ring -> !b_tile
        tile.copy_in %a[%row, %p] to %x : !matrix -> !a_tile
        tile.copy_in %b[%p, %column] to %y : !matrix -> !b_tile
        async_barrier.commit %operands[%slot] by tma
      }
    }

    async_barrier.role "compute" warps 8 {
      %zero = arith.constant dense<0.0> : !sum
      %sum = scf.for %p = %c0 to %k step %c64 iter_args(%partial = %zero) -> !sum {
        %slot = async_barrier.wait %operands
        %x = tile.view %a_ring[%slot, %c0, %c0] : !a_ring -> !a_tile
        %y = tile.view %b_ring[%slot, %c0, %c0] : !b_ring -> !b_tile
        %next = tile.mma %x, %y, %partial : !a_tile, !b_tile -> !sum
        async_barrier.release %operands[%slot] by threads
        scf.yield %next : !sum
      }
      %narrow = arith.truncf %sum : !sum to tensor<256x128xbf16>
      tile.store %narrow, %c[%row, %column] : tensor<256x128xbf16>, !matrix
    }
  }
  return %c : !matrix
}
