// Transposes 64x64 tiles through shared memory, slowly. docs/guide.md makes it fast.
#shared = #layout.tile<(64, 64) : (64@mem, 1@mem)>
#rows = #layout.tile<(16, 4, 2, 32) : (2@reg, 1@warp, 1@reg, 1@lane)>
#columns = #layout.tile<(2, 32, 16, 4) : (1@reg, 1@lane, 2@reg, 1@warp)>
!matrix = memref<8192x8192xf32>
!buffer = memref<64x64xf32, #shared, #tile.space<shared>>
!rows = tensor<64x64xf32, #rows>
!columns = tensor<64x64xf32, #columns>

func.func @transpose(%x: !matrix) -> !matrix {
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %tiles = arith.constant 16384 : index
  %y = tile.result() : !matrix
  tile.launch "transpose" grid %tiles warps 4 {
    %buffer = tile.alloc : !buffer
    %id = tile.program_id
    %i = arith.divui %id, %c128 : index
    %j = arith.remui %id, %c128 : index
    %row = arith.muli %i, %c64 : index
    %column = arith.muli %j, %c64 : index
    %loaded = tile.load %x[%row, %column] : !matrix -> !rows
    tile.write %loaded, %buffer : !rows, !buffer
    %read = tile.read %buffer : !buffer -> !columns
    %turned = tile.transpose %read : !columns -> !rows
    tile.store %turned, %y[%column, %row] : !rows, !matrix
  }
  return %y : !matrix
}
