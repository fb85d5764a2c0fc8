// RUN: tirx-opt %s --tirx-to-nvvm --split-input-file --verify-diagnostics -o /dev/null

func.func @not_allocated() {
  // expected-error @+1 {{run --tirx-allocate first}}
  tile.launch "k" stage synchronized warps 4 {
  }
  return
}

// -----

func.func @too_many_warps() {
  // expected-error @+1 {{at most 32 warps}}
  tile.launch "k" stage allocated warps 33 {
  }
  return
}

// -----

func.func @too_much_shared_memory() {
  // expected-error @+1 {{sm_100a has 232432 bytes of shared memory}}
  tile.launch "k" stage allocated warps 4 shared_bytes 232448 {
  }
  return
}

// -----

func.func @odd_tensor_columns() {
  // expected-error @+1 {{tensor_columns must be a power of two from 32}}
  tile.launch "k" stage allocated warps 4 tensor_columns 48 {
  }
  return
}

// -----

func.func @first() {
  return
}
// expected-error @+1 {{there must be one function left}}
func.func @second() {
  return
}

// -----

func.func @channel_left() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{'async_barrier.channel' cannot stand in a kernel at the explicit level}}
    %c = async_barrier.channel depth 1
  }
  return
}

// -----

!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @buffer_without_a_place() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{this buffer has no place}}
    %x = tile.alloc : !buffer
  }
  return
}

// -----

!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @buffer_past_the_end() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{this buffer has no place}}
    %x = tile.alloc offset 65472 : !buffer
  }
  return
}

// -----

func.func @misaligned_mbarriers() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{these mbarriers have no place}}
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 4
  }
  return
}

// -----

!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
func.func @view_with_another_layout(%i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !ring
    // expected-error @+1 {{this view's layout is not that of the part}}
    %y = tile.view %x[%i, %i, %i] : !ring -> memref<8x8xf16, #layout.tile<(8, 8) : (1@mem, 8@mem)>, #tile.space<shared>>
  }
  return
}

// -----

!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @carried_buffer(%i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !buffer
    // expected-error @+1 {{control flow can carry only scalars and tiles}}
    %y = scf.for %p = %i to %i step %i iter_args(%z = %x) -> !buffer {
      scf.yield %z : !buffer
    }
  }
  return
}

// -----

!buffer = memref<128x8xf32, #layout.tile<(128, 8) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @scalar_access_to_tensor_memory(%i: index) {
  tile.launch "k" stage allocated warps 4 tensor_columns 32 {
    %x = tile.alloc offset 0 : !buffer
    // expected-error @+1 {{use tile.read and tile.write on tensor memory}}
    %y = memref.load %x[%i, %i] : !buffer
  }
  return
}

// -----

#lanes = #layout.tile<(32) : (1@lane)>
func.func @tile_from_the_host(%x: tensor<32xf32, #lanes>) {
  // expected-error @+1 {{cannot be passed to a kernel}}
  tile.launch "k" stage allocated warps 4 {
    %y = arith.negf %x : tensor<32xf32, #lanes>
  }
  return
}

// -----

func.func @tile_without_a_layout() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{has no layout; run --tirx-place first}}
    %x = tile.iota axis 0 : tensor<32xi32>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!rows = tensor<128x16xf16, #rows>
func.func @layout_for_more_warps() {
  tile.launch "k" stage allocated warps 2 {
    // expected-error @+1 {{this layout needs 4 warps, and 2 run the op}}
    %x = arith.constant dense<1.0> : !rows
  }
  return
}

// -----

func.func @too_many_registers() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{each thread would hold 8192 elements}}
    %x = arith.constant dense<1.0> : tensor<8192xf32, #layout.tile<(8192) : (1@reg) replica (32) : (1@lane)>>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
#columns = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
!rows = tensor<128x16xf16, #rows>
func.func @operands_of_two_layouts() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    %n = tile.iota axis 0 : tensor<128x16xi32, #columns>
    // expected-error @+1 {{operand 1 has another layout than the result}}
    %y = math.fpowi %x, %n : !rows, tensor<128x16xi32, #columns>
  }
  return
}

// -----

func.func @unsupported_math(%i: i32) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.sitofp %i : i32 to f32
    // expected-error @+1 {{'math.sincos' is not supported in a kernel}}
    %y:2 = math.sincos %x : f32
  }
  return
}

// -----

func.func @table_of_flags() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{a tile of different index or i1 constants}}
    %x = arith.constant dense<[true, false]> : tensor<2xi1, #layout.tile<(2) : (1@reg) replica (32) : (1@lane)>>
  }
  return
}

// -----

func.func @vector_constant() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{must be a scalar or a dense tile}}
    %x = arith.constant dense<1> : vector<2xi32>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
#columns = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
!rows = tensor<128x16xf16, #rows>
!columns = tensor<128x16xf16, #columns>
func.func @conversion_across_threads() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    // expected-error @+1 {{would move elements between threads}}
    %y = tile.convert_layout %x : !rows -> !columns
  }
  return
}

// -----

#lanes = #layout.tile<(32) : (1@lane)>
func.func @element_of_one_thread(%i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : tensor<32xf32, #lanes>
    // expected-error @+1 {{only a tile of one element is held by every thread}}
    %y = tensor.extract %x[%i] : tensor<32xf32, #lanes>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!rows = tensor<128x16xf16, #rows>
func.func @reduced_into_other_threads() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    // expected-error @+1 {{must be held by the threads that hold the lines}}
    %y = tile.reduce max %x axis 1 : !rows -> tensor<128xf16, #layout.tile<(4, 32) : (1@reg, 1@lane)>>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!rows = tensor<128x16xf16, #rows>
func.func @reduction_without_scratch() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    // expected-error @+1 {{this reduction crosses 4 warps, and needs a scratch buffer}}
    %y = tile.reduce max %x axis 0 : !rows -> tensor<16xf16, #layout.tile<(16) : (1@reg) replica (4, 32) : (1@warp, 1@lane)>>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!matrix = memref<?x?xf16>
!rows = tensor<128x16xf16, #rows>
func.func @indices_in_other_threads(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %r = tile.iota axis 0 : tensor<128xi32, #layout.tile<(4, 32) : (1@reg, 1@lane)>>
    // expected-error @+1 {{index 0 is not held by the threads that need it}}
    %x = tile.gather %a[%r, %i] : !matrix, tensor<128xi32, #layout.tile<(4, 32) : (1@reg, 1@lane)>>, index -> !rows
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @copy_without_threads(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !buffer
    // expected-error @+1 {{a copy by threads must say which threads}}
    tile.copy_in plain %a[%i, %i] to %x : !matrix -> !buffer
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!matrix = memref<?x?xf16>
!operand = memref<128x16xf16, #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @unaligned_cp_async(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !operand
    // expected-error @+1 {{cp.async needs aligned runs of at least 4 bytes}}
    tile.copy_in cp_async %a[%i, %i] to %x threads(#rows) : !matrix -> !operand
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @tma_without_a_signal(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !buffer
    // expected-error @+1 {{a TMA load needs an mbarrier to signal}}
    tile.copy_in tma %a[%i, %i] to %x : !matrix -> !buffer
  }
  return
}

// -----

!matrix = memref<?x?xf16>
func.func @tma_into_padded_rows(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : memref<128x16xf16, #layout.tile<(128, 16) : (17@mem, 1@mem)>, #tile.space<shared>>
    // expected-error @+1 {{TMA cannot move this buffer}}
    tile.copy_out tma %x to %a[%i, %i] : memref<128x16xf16, #layout.tile<(128, 16) : (17@mem, 1@mem)>, #tile.space<shared>> -> !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!operand = memref<128x16xf16, #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @misaligned_tma_buffer(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 64 : !operand
    // expected-error @+1 {{this buffer must start at a multiple of 256 bytes, not just of 64}}
    tile.copy_out tma %x to %a[%i, %i] : !operand -> !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!operand = memref<128x16xf16, #layout.tile<(128, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @warps_share_a_row(%a: !matrix, %i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !operand
    // expected-error @+1 {{a store by warps needs a threads layout}}
    tile.copy_out tma %x to %a[%i, %i] scope warp : !operand -> !matrix
  }
  return
}

// -----

#fragments = #layout.tile<(4, 2, 8, 2, 4, 2) : (1@warp, 2@reg, 4@lane, 4@reg, 1@lane, 1@reg)>
!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @product_not_placed() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !left
    %y = tile.alloc offset 8192 : !right
    %z = arith.constant dense<1.0> : tensor<64x16xf32, #fragments>
    // expected-error @+1 {{this product has not been placed}}
    %sum = tile.mma %x, %y, %z : !left, !right -> tensor<64x16xf32, #fragments>
  }
  return
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!rows = tensor<128x16xf16, #rows>
func.func @plain_product_of_registers() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    %y = tile.alloc offset 0 : !right
    // expected-error @+1 {{both operands must be in shared memory}}
    %sum = tile.mma plain %x, %y, %x : !rows, !right -> !rows
  }
  return
}

// -----

#fragments = #layout.tile<(4, 2, 8, 2, 4, 2) : (1@warp, 2@reg, 4@lane, 4@reg, 1@lane, 1@reg)>
!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @wgmma_on_blackwell() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !left
    %y = tile.alloc offset 8192 : !right
    %z = arith.constant dense<1.0> : tensor<64x16xf32, #fragments>
    // expected-error @+1 {{this product cannot use wgmma: sm_100a has no wgmma}}
    %sum = tile.mma wgmma %x, %y, %z : !left, !right -> tensor<64x16xf32, #fragments>
  }
  return
}

// -----

func.func @wait_on_blackwell() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{sm_100a has no wgmma to wait for}}
    async_barrier.wait_mma pending 0
  }
  return
}

// -----

#fragments = #layout.tile<(4, 2, 8, 2, 4, 2) : (1@warp, 2@reg, 4@lane, 4@reg, 1@lane, 1@reg)>
!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
module attributes {tile.target = "sm_90a"} {
func.func @narrow_accumulator() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !left
    %y = tile.alloc offset 8192 : !right
    %z = arith.constant dense<1.0> : tensor<64x16xf16, #fragments>
    // expected-error @+1 {{wgmma needs an f32 accumulator}}
    %sum = tile.mma wgmma %x, %y, %z : !left, !right -> tensor<64x16xf16, #fragments>
  }
  return
}
}

// -----

!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
module attributes {tile.target = "sm_90a"} {
func.func @accumulator_layout() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !left
    %y = tile.alloc offset 8192 : !right
    %z = arith.constant dense<1.0> : tensor<64x16xf32, #layout.tile<(4, 32, 8) : (1@warp, 1@lane, 1@reg)>>
    // expected-error @+1 {{is not laid out as wgmma on 4 warps from warp 0 needs it}}
    %sum = tile.mma wgmma %x, %y, %z : !left, !right -> tensor<64x16xf32, #layout.tile<(4, 32, 8) : (1@warp, 1@lane, 1@reg)>>
  }
  return
}
}

// -----

#fragments = #layout.tile<(4, 2, 8, 2, 4, 2) : (1@warp, 2@reg, 4@lane, 4@reg, 1@lane, 1@reg)>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
module attributes {tile.target = "sm_90a"} {
func.func @b_in_registers() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = tile.alloc offset 0 : !left
    %y = arith.constant dense<1.0> : tensor<16x16xf16, #layout.tile<(32, 8) : (1@lane, 1@reg)>>
    %z = arith.constant dense<1.0> : tensor<64x16xf32, #fragments>
    // expected-error @+1 {{operand 1 must be in shared memory}}
    %sum = tile.mma wgmma %x, %y, %z : !left, tensor<16x16xf16, #layout.tile<(32, 8) : (1@lane, 1@reg)>> -> tensor<64x16xf32, #fragments>
  }
  return
}
}

// -----

#rows = #layout.tile<(4, 32, 16) : (1@warp, 1@lane, 1@reg)>
!rows = tensor<128x16xf16, #rows>
module attributes {tile.target = "sm_90a"} {
func.func @wait_for_halves() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %x = arith.constant dense<1.0> : !rows
    // expected-error @+1 {{operand 0 is not an f32 or i32 accumulator}}
    %y = async_barrier.wait_mma pending 0 [%x] : !rows
  }
  return
}
}

// -----

module attributes {tile.target = "sm_90a"} {
func.func @tensor_fence() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{sm_90a has no tcgen05 instructions}}
    async_barrier.fence tensor_after
  }
  return
}
}

// -----

module attributes {tile.target = "sm_90a"} {
func.func @arrival_by_mma(%i: index) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    %full = async_barrier.mbarriers size 1 arrivals 1 offset 32768
    // expected-error @+1 {{sm_90a has no tcgen05 instructions}}
    async_barrier.arrive %full[%i] by mma
  }
  return
}
}

// -----

!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!accumulator = memref<128x16xf32, #layout.tile<(128, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @operand_without_core_matrices(%p: i1) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 tensor_columns 32 {
    %x = tile.alloc offset 0 : memref<128x16xf16, #layout.tile<(2048) : (1@mem)>, #tile.space<shared>>
    %y = tile.alloc offset 8192 : !right
    %z = tile.alloc offset 0 : !accumulator
    // expected-error @+1 {{tensor cores cannot read the layout of operand 0}}
    tile.mma_into %x, %y, %z accumulate %p : memref<128x16xf16, #layout.tile<(2048) : (1@mem)>, #tile.space<shared>>, !right, !accumulator
  }
  return
}

// -----

!accumulator = memref<128x16xf32, #layout.tile<(128, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @tcgen05_on_f32(%p: i1) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 tensor_columns 32 {
    %x = tile.alloc offset 0 : memref<128x16xf32, #layout.tile<(2048) : (1@mem)>, #tile.space<shared>>
    %y = tile.alloc offset 8192 : memref<16x16xf32, #layout.tile<(256) : (1@mem)>, #tile.space<shared>>
    %z = tile.alloc offset 0 : !accumulator
    // expected-error @+1 {{cannot use tcgen05: its operands are f32, and tf32 was not asked for}}
    tile.mma_into %x, %y, %z accumulate %p : memref<128x16xf32, #layout.tile<(2048) : (1@mem)>, #tile.space<shared>>, memref<16x16xf32, #layout.tile<(256) : (1@mem)>, #tile.space<shared>>, !accumulator
  }
  return
}

// -----

!right = memref<16x16xf16, #layout.tile<(16, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
!left = memref<64x16xf16, #layout.tile<(64, 16) : (16@mem, 1@mem) swizzle (1, 3, 3)>, #tile.space<shared>>
func.func @accumulator_of_64_rows(%p: i1) {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 tensor_columns 32 {
    %x = tile.alloc offset 0 : !left
    %y = tile.alloc offset 8192 : !right
    %z = tile.alloc offset 0 : memref<64x16xf32, #layout.tile<(64, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
    // expected-error @+1 {{must hold 32-bit elements, or pairs of 16-bit ones, in blocks of 128 rows}}
    tile.mma_into %x, %y, %z accumulate %p : !left, !right, memref<64x16xf32, #layout.tile<(64, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
  }
  return
}

// -----

#columns = #layout.tile<(16, 4, 32) : (1@reg, 1@warp, 1@lane)>
!accumulator = memref<128x16xf32, #layout.tile<(128, 16) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @tensor_memory_read_by_columns() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 tensor_columns 32 {
    %x = tile.alloc offset 0 : !accumulator
    // expected-error @+1 {{must give each thread of whole warpgroups a row}}
    %y = tile.read %x : !accumulator -> tensor<128x16xf32, #columns>
  }
  return
}

// -----

func.func @role_past_the_launch() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    // expected-error @+1 {{this role ends at warp 6, and its launch has 4}}
    async_barrier.role "r" first_warp 2 warps 4 {
    }
  }
  return
}

// -----

func.func @sixteen_roles() {
  tile.launch "k" stage allocated warps 16 {
    async_barrier.role "r" first_warp 0 warps 1 {}
    async_barrier.role "r" first_warp 1 warps 1 {}
    async_barrier.role "r" first_warp 2 warps 1 {}
    async_barrier.role "r" first_warp 3 warps 1 {}
    async_barrier.role "r" first_warp 4 warps 1 {}
    async_barrier.role "r" first_warp 5 warps 1 {}
    async_barrier.role "r" first_warp 6 warps 1 {}
    async_barrier.role "r" first_warp 7 warps 1 {}
    async_barrier.role "r" first_warp 8 warps 1 {}
    async_barrier.role "r" first_warp 9 warps 1 {}
    async_barrier.role "r" first_warp 10 warps 1 {}
    async_barrier.role "r" first_warp 11 warps 1 {}
    async_barrier.role "r" first_warp 12 warps 1 {}
    async_barrier.role "r" first_warp 13 warps 1 {}
    async_barrier.role "r" first_warp 14 warps 1 {}
    // expected-error @+1 {{a kernel may have 15 roles}}
    async_barrier.role "r" first_warp 15 warps 1 {}
  }
  return
}

// -----

func.func @two_budgets_in_a_warpgroup() {
  tile.launch "k" stage allocated warps 4 shared_bytes 65536 {
    async_barrier.role "r" first_warp 0 warps 2 registers 40 {
    }
    // expected-error @+1 {{roles that share a warpgroup must have the same registers}}
    async_barrier.role "r" first_warp 2 warps 2 registers 48 {
    }
  }
  return
}

// -----

func.func @budget_for_part_of_a_warpgroup() {
  tile.launch "k" stage allocated warps 5 {
    // expected-error @+1 {{needs a launch of whole warpgroups}}
    async_barrier.role "r" first_warp 4 warps 1 registers 40 {
    }
  }
  return
}

// -----

func.func @budgets_above_the_launch() {
  tile.launch "k" stage allocated warps 12 {
    // expected-error @+2 {{the roles ask for 2048 registers more than the 168 a thread}}
    // expected-note @+1 {{'r' takes 240 registers}}
    async_barrier.role "r" first_warp 0 warps 8 registers 240 {
    }
    // expected-note @+1 {{'r' takes 40 registers}}
    async_barrier.role "r" first_warp 8 warps 4 registers 40 {
    }
  }
  return
}

// -----

!halves = memref<64xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!floats = memref<64xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @reuse_grows() {
  tile.launch "k" stage allocated warps 4 shared_bytes 256 {
    %x = tile.alloc offset 0 : !halves
    // expected-error @+1 {{takes 256 bytes, and the storage that it reuses has 128}}
    %y = tile.reuse %x : !halves -> !floats
  }
  return
}

// -----

!whole = memref<128x8xf16, #layout.tile<(128, 8) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!part = memref<128x2xf16, #layout.tile<(128, 2) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @view_splits_a_column() {
  tile.launch "k" stage allocated warps 4 tensor_columns 32 {
    %c0 = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %x = tile.alloc offset 0 : !whole
    %y = tile.view %x[%c0, %c3] : !whole -> !part
    // expected-error @+1 {{must start at a multiple of 4 bytes, not just of 2}}
    %z = tile.read %y : !part -> tensor<128x2xf16, #layout.tile<(4, 32, 2) : (1@warp, 1@lane, 1@reg)>>
  }
  return
}

// -----

!floats = memref<128x8xf32, #layout.tile<(128, 8) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
!halves = memref<128x18xf16, #layout.tile<(128, 18) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @reuse_of_too_few_columns() {
  tile.launch "k" stage allocated warps 4 tensor_columns 32 {
    %x = tile.alloc offset 0 : !floats
    // expected-error @+1 {{takes 9 columns, and the storage that it reuses has 8}}
    %y = tile.reuse %x : !floats -> !halves
  }
  return
}

// -----

!gapped = memref<256x8xf32, #layout.tile<(2, 128, 8) : (16@tcol, 1@tlane, 1@tcol)>, #tile.space<tensor>>
!halves = memref<128x32xf16, #layout.tile<(128, 32) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
func.func @reuse_across_a_gap() {
  tile.launch "k" stage allocated warps 4 tensor_columns 32 {
    %x = tile.alloc offset 0 : !gapped
    // expected-error @+1 {{must be whole columns, with no gaps}}
    %y = tile.reuse %x : !gapped -> !halves
  }
  return
}

// -----

func.func @turn_without_a_role() {
  tile.launch "k" stage allocated warps 8 {
    // expected-error @+1 {{turns are taken in a role of two or more whole warpgroups}}
    async_barrier.turn take
  }
  return
}

// -----

!swizzled = memref<8x64xf16, #layout.tile<(512) : (1@mem) swizzle (3, 3, 3)>, #tile.space<shared>>
func.func @swizzle_would_leave_its_buffer() {
  tile.launch "k" stage allocated warps 4 shared_bytes 2048 {
    // expected-error @+1 {{this buffer must start at a multiple of 128 bytes, not just of 16}}
    %x = tile.alloc offset 144 : !swizzled
  }
  return
}

// -----

!bytes = memref<16xi8, #layout.tile<(16) : (1@mem)>, #tile.space<shared>>
!floats = memref<4xf32, #layout.tile<(4) : (1@mem)>, #tile.space<shared>>
func.func @misaligned_elements() {
  tile.launch "k" stage allocated warps 4 shared_bytes 32 {
    %x = tile.alloc offset 2 : !bytes
    // expected-error @+1 {{this buffer must start at a multiple of 4 bytes, not just of 2}}
    %y = tile.reuse %x : !bytes -> !floats
  }
  return
}
