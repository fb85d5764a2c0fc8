// RUN: %python %S/../Inputs/round_trip.py %s

#shared = #layout.tile<(4, 64) : (64@mem, 1@mem)>
module {
  func.func @channels() {
    tile.launch "main" {
      %a = tile.alloc : memref<4x64xf32, #shared, #tile.space<shared>>
      %b = tile.alloc : memref<4x64xf16, #shared, #tile.space<shared>>
      %tiles = async_barrier.channel "a+b" depth 4 [%a, %b] : memref<4x64xf32, #shared, #tile.space<shared>>, memref<4x64xf16, #shared, #tile.space<shared>>
      %turns = async_barrier.channel depth 1 {note}
      async_barrier.role "load" first_warp 8 warps 4 registers 40 {
        %slot = async_barrier.acquire %tiles
        async_barrier.commit %tiles[%slot] by tma
      }
      async_barrier.role "compute" first_warp 0 warps 8 attributes {note} {
        %slot = async_barrier.wait %tiles {async_barrier.stage = 1 : i64}
        async_barrier.release %tiles[%slot] by mma
      }
    }
    return
  }
  func.func @barriers(%x: tensor<64x8xf32>, %y: tensor<64x16xf16>) {
    %cursor = async_barrier.cursor depth 4
    %full = async_barrier.mbarriers "a.full" size 4 arrivals 1 offset 0
    %empty = async_barrier.mbarriers size 1 arrivals 1048575
    %0:2 = async_barrier.next %cursor
    async_barrier.arrive %full[%0#0] by tma bytes 16384
    async_barrier.arrive %empty[%0#0] by cp_async
    async_barrier.wait_parity %full[%0#0], %0#1
    async_barrier.wait_parity %full[%0#0], %0#1 leader
    async_barrier.sync cta
    async_barrier.fence proxy_async
    async_barrier.wait_mma pending 1
    %1:2 = async_barrier.wait_mma pending 0 [%x, %y] : tensor<64x8xf32>, tensor<64x16xf16>
    async_barrier.wait_stores pending 1 scope warp
    return
  }
  func.func private @types(!async_barrier.channel, !async_barrier.cursor, !async_barrier.mbarriers)
}
