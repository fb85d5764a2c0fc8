// The first step by hand, for sm_100a: one warpgroup multiplies one pair of tiles, and every op
// ends before the next begins. Layouts, offsets, fences and barriers are all written out.

// Rows of 128 bytes, swizzled. B is two such blocks of 64 columns.
#a_layout = #layout.tile<(128, 64) : (64@mem, 1@mem) swizzle (3, 3, 3)>
#b_layout = #layout.tile<(64, 2, 64) : (64@mem, 4096@mem, 1@mem) swizzle (3, 3, 3)>
// Each thread moves runs of eight elements, and neighbouring lanes move neighbouring runs.
#a_threads = #layout.tile<(8, 4, 4, 8, 8) : (8@reg, 1@warp, 8@lane, 1@lane, 1@reg)>
#b_threads = #layout.tile<(8, 4, 2, 16, 8) : (8@reg, 1@warp, 16@lane, 1@lane, 1@reg)>
// Row r of the result is lane r of tensor memory, which thread r reads.
#lanes = #layout.tile<(128, 128) : (1@tlane, 1@tcol)>
#rows = #layout.tile<(4, 32, 128) : (1@warp, 1@lane, 1@reg)>

!a_buffer = memref<128x64xbf16, #a_layout, #tile.space<shared>>
!b_buffer = memref<64x128xbf16, #b_layout, #tile.space<shared>>
!sums = memref<128x128xf32, #lanes, #tile.space<tensor>>

func.func @first_step(%a: memref<128x64xbf16>, %b: memref<64x128xbf16>) -> memref<128x128xbf16> {
  %c0 = arith.constant 0 : index
  %false = arith.constant false
  %c = tile.result() : memref<128x128xbf16>

  // The copies below promise 16 bytes of alignment, so the host checks that.
  %a_aligned = tile.is_aligned %a, 16 : memref<128x64xbf16>
  %b_aligned = tile.is_aligned %b, 16 : memref<64x128xbf16>
  %c_aligned = tile.is_aligned %c, 16 : memref<128x128xbf16>
  cf.assert %a_aligned, "a must be aligned to 16 bytes"
  cf.assert %b_aligned, "b must be aligned to 16 bytes"
  cf.assert %c_aligned, "the result must be aligned to 16 bytes"

  // At the stage `allocated`, no pass adds anything.
  tile.launch "first_step" stage allocated warps 4 shared_bytes 32776 tensor_columns 128 {
    %x = tile.alloc "a" offset 0 : !a_buffer
    %y = tile.alloc "b" offset 16384 : !b_buffer
    %sums = tile.alloc "sums" offset 0 : !sums
    %done = async_barrier.mbarriers "done" size 1 arrivals 1 offset 32768
    async_barrier.fence mbarrier_init

    tile.copy_in plain %a[%c0, %c0] to %x align 16 threads(#a_threads) : memref<128x64xbf16> -> !a_buffer
    tile.copy_in plain %b[%c0, %c0] to %y align 16 threads(#b_threads) : memref<64x128xbf16> -> !b_buffer
    // The tensor core reads through another proxy than the one that the threads wrote through.
    async_barrier.fence proxy_async
    async_barrier.sync cta

    // One thread issues the product. Its arrival comes when the product is complete.
    async_barrier.fence tensor_after
    tile.mma_into %x, %y, %sums accumulate %false : !a_buffer, !b_buffer, !sums
    async_barrier.arrive %done[%c0] by mma
    async_barrier.wait_parity %done[%c0], %false
    async_barrier.fence tensor_after

    %wide = tile.read %sums : !sums -> tensor<128x128xf32, #rows>
    %narrow = arith.truncf %wide : tensor<128x128xf32, #rows> to tensor<128x128xbf16, #rows>
    tile.store %narrow, %c[%c0, %c0] align 16 : tensor<128x128xbf16, #rows>, memref<128x128xbf16>
  }
  return %c : memref<128x128xbf16>
}
