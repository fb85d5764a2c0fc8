// RUN: tirx-opt %s --split-input-file --verify-diagnostics

func.func @nested_launch() {
  tile.launch "k" {
    // expected-error @+1 {{runs on the host}}
    tile.launch "inner" {
    }
  }
  return
}

// -----

func.func @launch_with_arguments() {
  // expected-error @+1 {{body takes no arguments}}
  tile.launch "k" {
  ^body(%i: index):
  }
  return
}

// -----

func.func @launch_of_no_warps() {
  // expected-error @+1 {{attribute 'warps' must be an i64 from 1}}
  tile.launch "k" warps 0 {
  }
  return
}

// -----

func.func @unknown_stage() {
  // expected-error @+1 {{expected 'stage' to be one of distributed, placed,}}
  tile.launch "k" stage done {
  }
  return
}

// -----

func.func @program_id_on_host() {
  // expected-error @+1 {{must be inside a 'tile.launch'}}
  %i = tile.program_id
  return
}

// -----

func.func @program_count_on_host() {
  // expected-error @+1 {{must be inside a 'tile.launch'}}
  %i = tile.program_count
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @alloc_on_host() {
  // expected-error @+1 {{must be inside a 'tile.launch'}}
  %b = tile.alloc : !shared
  return
}

// -----

func.func @sm_count_in_kernel() {
  tile.launch "k" {
    // expected-error @+1 {{runs on the host}}
    %n = tile.sm_count
  }
  return
}

// -----

func.func @is_aligned_in_kernel(%a: memref<?x?xf16>) {
  tile.launch "k" {
    // expected-error @+1 {{runs on the host}}
    %p = tile.is_aligned %a, 16 : memref<?x?xf16>
  }
  return
}

// -----

func.func @result_in_kernel() {
  tile.launch "k" {
    // expected-error @+1 {{runs on the host}}
    %r = tile.result() : memref<8xf16>
  }
  return
}

// -----

func.func @odd_alignment(%a: memref<?x?xf16>) {
  // expected-error @+1 {{'bytes' to be a power of two}}
  %p = tile.is_aligned %a, 12 : memref<?x?xf16>
  return
}

// -----

func.func @result_sizes(%i: index) {
  // expected-error @+1 {{one size for each of its 2 dynamic dimensions}}
  %r = tile.result(%i) : memref<?x?xf16>
  return
}

// -----

func.func @dynamic_tile(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{result 'result' must be a tile}}
  %x = tile.load %a[%i, %i] : memref<?x?xf16> -> tensor<?x8xf16>
  return
}

// -----

func.func @empty_tile(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{must be a tile}}
  %x = tile.load %a[%i, %i] : memref<?x?xf16> -> tensor<0x8xf16>
  return
}

// -----

func.func @huge_tile(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{must be a tile}}
  %x = tile.load %a[%i, %i] : memref<?x?xf16> -> tensor<4294967296x4294967296xf16>
  return
}

// -----

func.func @tile_of_rank_6() {
  // expected-error @+1 {{must be a tile}}
  %x = tile.iota axis 0 : tensor<1x1x1x1x1x1xi32>
  return
}

// -----

func.func @odd_element() {
  // expected-error @+1 {{must be a tile}}
  %x = tile.iota axis 0 : tensor<8xi7>
  return
}

// -----

func.func @foreign_encoding() {
  // expected-error @+1 {{must be a tile}}
  %x = tile.iota axis 0 : tensor<8xi32, "blocked">
  return
}

// -----

func.func @global_in_another_space(%a: memref<8x8xf16, 3>, %i: index) {
  // expected-error @+1 {{operand 'global' must be a global}}
  %x = tile.load %a[%i, %i] : memref<8x8xf16, 3> -> tensor<8x8xf16>
  return
}

// -----

func.func @global_with_a_map(%a: memref<8x8xf16, affine_map<(i, j) -> (j, i)>>, %i: index) {
  // expected-error @+1 {{must be a global}}
  %x = tile.load %a[%i, %i] : memref<8x8xf16, affine_map<(i, j) -> (j, i)>> -> tensor<8x8xf16>
  return
}

// -----

func.func @too_few_indices(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{one index for each of the global's 2 dimensions}}
  %x = tile.load %a[%i] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @load_converts(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{cannot change the element type from f16 to f32}}
  %x = tile.load %a[%i, %i] : memref<?x?xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @tile_above_global_rank(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{cannot map 3 dimensions onto 2}}
  %x = tile.load %a[%i, %i] : memref<?x?xf16> -> tensor<2x8x8xf16>
  return
}

// -----

func.func @too_few_dims(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{needs 2 entries in 'dims', not 1}}
  %x = tile.load %a[%i, %i] dims [0] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @dims_out_of_order(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'dims' to increase strictly, from 0 to 1}}
  %x = tile.load %a[%i, %i] dims [1, 0] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @dims_out_of_range(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'dims' to increase strictly}}
  %x = tile.load %a[%i, %i] dims [0, 2] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @negative_dims(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'dims' to increase strictly}}
  %x = tile.load %a[%i, %i] dims [-1, 0] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @pad_of_another_type(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'pad' to be of type f16}}
  %x = tile.load %a[%i, %i] pad(0.0 : f32) : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @pad_not_a_number(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'pad' must be an integer or a float}}
  %x = tile.load %a[%i, %i] pad("zero") : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @align_not_a_power(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'align' to be a power of two up to 16}}
  %x = tile.load %a[%i, %i] align 6 : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @align_too_large(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{'align' to be a power of two up to 16}}
  %x = tile.load %a[%i, %i] align 32 : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @store_converts(%a: memref<?x?xf16>, %i: index, %x: tensor<8x8xf32>) {
  // expected-error @+1 {{cannot change the element type}}
  tile.store %x, %a[%i, %i] : tensor<8x8xf32>, memref<?x?xf16>
  return
}

// -----

func.func @gather_without_a_tile(%a: memref<?x?xf16>, %i: index) {
  // expected-error @+1 {{otherwise use 'tile.load'}}
  %x = tile.gather %a[%i, %i] : memref<?x?xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @scatter_without_a_tile(%a: memref<?x?xf16>, %i: index, %x: tensor<8x8xf16>) {
  // expected-error @+1 {{otherwise use 'tile.store'}}
  tile.scatter %x, %a[%i, %i] : tensor<8x8xf16>, memref<?x?xf16>
  return
}

// -----

func.func @float_indices(%a: memref<?x?xf16>, %i: index, %r: tensor<8xf32>) {
  // expected-error @+1 {{operand 'indices' must be an index, or a tile of indices or integers}}
  %x = tile.gather %a[%r, %i] : memref<?x?xf16>, tensor<8xf32>, index -> tensor<8x8xf16>
  return
}

// -----

func.func @index_tiles_differ(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>, %s: tensor<4xi32>) {
  // expected-error @+1 {{needs index tiles of one shape}}
  %x = tile.gather %a[%r, %s] : memref<?x?xf16>, tensor<8xi32>, tensor<4xi32> -> tensor<8xf16>
  return
}

// -----

func.func @gathered_shape(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>) {
  // expected-error @+1 {{with which tensor<4x8xf16> begins}}
  %x = tile.gather %a[%r, %i] : memref<?x?xf16>, tensor<8xi32>, index -> tensor<4x8xf16>
  return
}

// -----

func.func @gathered_rank(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>) {
  // expected-error @+1 {{with which tensor<f16> begins}}
  %x = tile.gather %a[%r, %i] : memref<?x?xf16>, tensor<8xi32>, index -> tensor<f16>
  return
}

// -----

func.func @window_over_an_index_tile(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>) {
  // expected-error @+1 {{needs a scalar index in dimension 1}}
  %x = tile.gather %a[%i, %r] : memref<?x?xf16>, index, tensor<8xi32> -> tensor<8x8xf16>
  return
}

// -----

func.func @scattered_shape(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>, %x: tensor<4x8xf16>) {
  // expected-error @+1 {{needs index tiles of one shape}}
  tile.scatter %x, %a[%r, %i] : tensor<4x8xf16>, memref<?x?xf16>, tensor<8xi32>, index
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @gather_by_tma(%a: memref<?x?xf16>, %i: index, %r: tensor<8xi32>, %b: !shared) {
  // expected-error @+1 {{cannot gather by tma}}
  tile.copy_in tma %a[%r, %i] to %b : memref<?x?xf16>, tensor<8xi32>, index -> !shared
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @tma_pads_with_one(%a: memref<?x?xf16>, %i: index, %b: !shared) {
  // expected-error @+1 {{can pad only with zero}}
  tile.copy_in tma %a[%i, %i] to %b pad(1.0 : f16) : memref<?x?xf16> -> !shared
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @cp_async_pads_with_minus_zero(%a: memref<?x?xf16>, %i: index, %b: !shared) {
  // expected-error @+1 {{can pad only with zero}}
  tile.copy_in cp_async %a[%i, %i] to %b pad(-0.0 : f16) : memref<?x?xf16> -> !shared
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @copy_with_unknown_dispatch(%a: memref<?x?xf16>, %i: index, %b: !shared) {
  // expected-error @+1 {{one of plain, cp_async, tma}}
  "tile.copy_in"(%a, %b, %i, %i) {dispatch = "dma"} : (memref<?x?xf16>, !shared, index, index) -> ()
  return
}

// -----

!tensor_f16 = memref<8x8xf16, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @copy_into_tensor_memory(%a: memref<?x?xf16>, %i: index, %b: !tensor_f16) {
  // expected-error @+1 {{must be a buffer in shared memory}}
  tile.copy_in plain %a[%i, %i] to %b : memref<?x?xf16> -> !tensor_f16
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @signal_with_few_indices(%a: memref<?x?xf16>, %i: index, %b: !shared, %c: !async_barrier.channel) {
  // expected-error @+1 {{one index for each}}
  tile.copy_in tma %a[%i] to %b signal %c[%i] : memref<?x?xf16> -> !shared
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @threads_of_another_size(%a: memref<?x?xf16>, %i: index, %b: !shared) {
  // expected-error @+1 {{needs 'threads' to be a layout for a tensor of the buffer's shape}}
  tile.copy_out plain %b to %a[%i, %i] threads(#layout.tile<(32) : (1@lane)>) : !shared -> memref<?x?xf16>
  return
}

// -----

!shared_f32 = memref<8x8xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @copy_out_converts(%a: memref<?x?xf16>, %i: index, %b: !shared_f32) {
  // expected-error @+1 {{cannot change the element type}}
  tile.copy_out tma %b to %a[%i, %i] : !shared_f32 -> memref<?x?xf16>
  return
}

// -----

func.func @mma_rank(%a: tensor<8xf16>, %b: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{takes operands of rank 2}}
  %d = tile.mma %a, %b, %c : tensor<8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @mma_inner_extent(%a: tensor<8x4xf16>, %b: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{as many columns in 'a' as rows in 'b'}}
  %d = tile.mma %a, %b, %c : tensor<8x4xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @mma_outer_extent(%a: tensor<8x8xf16>, %b: tensor<8x8xf16>, %c: tensor<8x4xf32>) {
  // expected-error @+1 {{the rows of 'a' and the columns of 'b'}}
  %d = tile.mma %a, %b, %c : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x4xf32>
  return
}

// -----

func.func @mma_mixed_factors(%a: tensor<8x8xf16>, %b: tensor<8x8xbf16>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{to have one element type}}
  %d = tile.mma %a, %b, %c : tensor<8x8xf16>, tensor<8x8xbf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @mma_narrows(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>, %c: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot accumulate f32 in f16}}
  %d = tile.mma %a, %b, %c : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf16>
  return
}

// -----

func.func @mma_other_16_bits(%a: tensor<8x8xf16>, %b: tensor<8x8xf16>, %c: tensor<8x8xbf16>) {
  // expected-error @+1 {{cannot accumulate f16 in bf16}}
  %d = tile.mma %a, %b, %c : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xbf16>
  return
}

// -----

func.func @mma_changes_class(%a: tensor<8x8xi8>, %b: tensor<8x8xi8>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{cannot accumulate i8 in f32}}
  %d = tile.mma %a, %b, %c : tensor<8x8xi8>, tensor<8x8xi8> -> tensor<8x8xf32>
  return
}

// -----

!tensor_f16 = memref<8x8xf16, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @mma_from_tensor_memory(%a: !tensor_f16, %b: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{'a' must be a tile or a buffer in shared memory}}
  %d = tile.mma %a, %b, %c : !tensor_f16, tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @async_without_wgmma(%a: tensor<8x8xf16>, %b: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  // expected-error @+1 {{async only with the dispatch wgmma}}
  %d = tile.mma async %a, %b, %c : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @sum_used_in_flight(%a: tensor<8x8xf16>, %c: tensor<8x8xf32>) {
  %d = tile.mma wgmma async %a, %a, %c : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
  // expected-error @+1 {{pass it through 'async_barrier.wait_mma'}}
  %e = arith.negf %d : tensor<8x8xf32>
  return
}

// -----

func.func @sum_multiplied_in_flight(%c: tensor<8x8xf32>) {
  %d = tile.mma wgmma async %c, %c, %c : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
  // expected-error @+1 {{may be in flight}}
  %e = tile.mma wgmma async %d, %c, %c : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!shared_f32 = memref<8x8xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @mma_into_shared(%a: !shared, %b: !shared, %c: !shared_f32, %p: i1) {
  // expected-error @+1 {{must be a buffer in tensor memory}}
  tile.mma_into %a, %b, %c accumulate %p : !shared, !shared, !shared_f32
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!tensor_f16 = memref<8x8xf16, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @mma_into_f16(%a: !shared, %b: !shared, %c: !tensor_f16, %p: i1) {
  // expected-error @+1 {{needs an accumulator of f32}}
  tile.mma_into %a, %b, %c accumulate %p : !shared, !shared, !tensor_f16
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
!tensor = memref<8x8xf32, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @mma_into_rank(%a: !ring, %b: !shared, %c: !tensor, %p: i1) {
  // expected-error @+1 {{takes operands of rank 2}}
  tile.mma_into %a, %b, %c accumulate %p : !ring, !shared, !tensor
  return
}

// -----

func.func @reduce_axis(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{axis below the source's rank, 2}}
  %y = tile.reduce add %x axis 2 : tensor<8x8xf16> -> tensor<8xf16>
  return
}

// -----

func.func @reduce_keeps_axis(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{without the reduced axis}}
  %y = tile.reduce add %x axis 1 : tensor<8x8xf16> -> tensor<8x1xf16>
  return
}

// -----

func.func @reduce_converts(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.reduce add %x axis 1 : tensor<8x8xf16> -> tensor<8xf32>
  return
}

// -----

func.func @xor_of_floats(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{of kind "xor" does not apply to f16}}
  %y = tile.reduce xor %x axis 1 : tensor<8x8xf16> -> tensor<8xf16>
  return
}

// -----

func.func @maxnum_of_integers(%x: tensor<8xi32>) {
  // expected-error @+1 {{does not apply to i32}}
  %y = tile.reduce maxnum %x axis 0 : tensor<8xi32> -> tensor<i32>
  return
}

// -----

func.func @broadcast_drops_a_dimension(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot map 2 dimensions onto 1}}
  %y = tile.broadcast %x : tensor<8x8xf16> -> tensor<8xf16>
  return
}

// -----

func.func @broadcast_stretches(%x: tensor<8xf16>) {
  // expected-error @+1 {{cannot stretch dimension 0 from 8 to 4}}
  %y = tile.broadcast %x : tensor<8xf16> -> tensor<8x4xf16>
  return
}

// -----

func.func @broadcast_scalar_with_dims(%x: f16) {
  // expected-error @+1 {{needs 0 entries in 'dims'}}
  %y = tile.broadcast %x dims [0] : f16 -> tensor<8x8xf16>
  return
}

// -----

func.func @broadcast_converts(%x: f32) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.broadcast %x : f32 -> tensor<8x8xf16>
  return
}

// -----

func.func @transpose_rank(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the rank}}
  %y = tile.transpose %x : tensor<8x8xf16> -> tensor<64xf16>
  return
}

// -----

func.func @short_permutation(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{needs 2 entries in 'permutation'}}
  %y = tile.transpose %x permutation [0] : tensor<8x8xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @repeating_permutation(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{name each dimension once}}
  %y = tile.transpose %x permutation [1, 1] : tensor<8x8xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @permutation_out_of_range(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{name each dimension once}}
  %y = tile.transpose %x permutation [0, 2] : tensor<8x8xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @transposed_shape(%x: tensor<8x4xf16>) {
  // expected-error @+1 {{must give extent 4 in dimension 0}}
  %y = tile.transpose %x : tensor<8x4xf16> -> tensor<8x4xf16>
  return
}

// -----

func.func @transpose_converts(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.transpose %x : tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @transpose_reads_a_buffer(%x: !shared) {
  // expected-error @+1 {{gives a tile from a tile}}
  %y = tile.transpose %x : !shared -> tensor<8x8xf16>
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @transposed_buffer_keeps_its_layout(%x: !shared) {
  // expected-error @+1 {{layout must be #layout.tile<(8, 8) : (1@mem, 8@mem)>}}
  %y = tile.transpose %x : !shared -> !shared
  return
}

// -----

func.func @iota_of_floats() {
  // expected-error @+1 {{gives integers or indices}}
  %x = tile.iota axis 0 : tensor<8x8xf16>
  return
}

// -----

func.func @iota_axis() {
  // expected-error @+1 {{axis below the result's rank, 1}}
  %x = tile.iota axis 1 : tensor<8xi32>
  return
}

// -----

func.func @slice_rank(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the rank}}
  %y = tile.slice %x [0, 0] : tensor<8x8xf16> -> tensor<8xf16>
  return
}

// -----

func.func @slice_offsets(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{needs 2 offsets}}
  %y = tile.slice %x [0] : tensor<8x8xf16> -> tensor<8x8xf16>
  return
}

// -----

func.func @slice_past_the_end(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{outside the source in dimension 1}}
  %y = tile.slice %x [0, 5] : tensor<8x8xf16> -> tensor<8x4xf16>
  return
}

// -----

func.func @slice_before_the_start(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{outside the source in dimension 0}}
  %y = tile.slice %x [-1, 0] : tensor<8x8xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @slice_converts(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.slice %x [0, 0] : tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @convert_reshapes(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the shape}}
  %y = tile.convert_layout %x : tensor<8x8xf16> -> tensor<4x16xf16>
  return
}

// -----

func.func @convert_converts(%x: tensor<8x8xf16>) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.convert_layout %x : tensor<8x8xf16> -> tensor<8x8xf32>
  return
}

// -----

func.func @buffer_with_strides() {
  tile.launch "k" {
    // expected-error @+1 {{must be a buffer}}
    %b = tile.alloc : memref<8xf16, strided<[2]>, #tile.space<shared>>
  }
  return
}

// -----

func.func @shared_buffer_on_tensor_axes() {
  tile.launch "k" {
    // expected-error @+1 {{a layout in shared memory uses only @mem}}
    %b = tile.alloc : memref<8xf16, #layout.tile<(8) : (1@tcol)>, #tile.space<shared>>
  }
  return
}

// -----

func.func @tensor_buffer_on_memory_axis() {
  tile.launch "k" {
    // expected-error @+1 {{a layout in tensor memory uses only @tlane and @tcol}}
    %b = tile.alloc : memref<8xf16, #layout.tile<(8) : (1@mem)>, #tile.space<tensor>>
  }
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
func.func @view_offsets(%x: !ring, %i: index) {
  // expected-error @+1 {{one offset for each of the source's 3 dimensions}}
  %y = tile.view %x[%i] : !ring -> !shared
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!tensor_f16 = memref<8x8xf16, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @view_space(%x: !shared, %i: index) {
  // expected-error @+1 {{cannot change the memory space}}
  %y = tile.view %x[%i, %i] : !shared -> !tensor_f16
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @view_grows(%x: !shared, %i: index) {
  // expected-error @+1 {{must fit inside the source's last dimensions}}
  %y = tile.view %x[%i, %i] : !shared -> memref<4x16xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
func.func @view_gains_a_dimension(%x: !shared, %i: index) {
  // expected-error @+1 {{must fit inside}}
  %y = tile.view %x[%i, %i] : !shared -> !ring
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
!shared_f32 = memref<8x8xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @view_converts(%x: !shared, %i: index) {
  // expected-error @+1 {{cannot change the element type}}
  %y = tile.view %x[%i, %i] : !shared -> !shared_f32
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @read_part(%x: !shared) {
  // expected-error @+1 {{cannot change the shape}}
  %y = tile.read %x : !shared -> tensor<4x8xf16>
  return
}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @write_converts(%x: tensor<8x8xf32>, %b: !shared) {
  // expected-error @+1 {{cannot change the element type}}
  tile.write %x, %b : tensor<8x8xf32>, !shared
  return
}

// -----

// expected-error @+1 {{expected a memory space: shared or tensor}}
func.func private @unknown_space(memref<8xf16, #tile.space<local>>)

// -----

// expected-error @+1 {{no such name in the dialect tile}}
func.func private @unknown_attribute() attributes {a = #tile.color<red>}

// -----

// expected-error @+1 {{was written by a newer tirx}}
module attributes {tile.version = 2} {}

// -----

// expected-error @+1 {{'tile.target' must be a string}}
module attributes {tile.target = 90} {}

// -----

!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @reuse_of_a_view(%x: !shared) {
  // expected-error @+1 {{must take the result of a tile.alloc}}
  %y = tile.reuse %x : !shared -> !shared
  return
}

// -----

!tensor_f32 = memref<8x8xf32, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
!shared = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @reuse_in_another_space() {
  tile.launch "kernel" {
    %x = tile.alloc : !tensor_f32
    // expected-error @+1 {{cannot change the memory space}}
    %y = tile.reuse %x : !tensor_f32 -> !shared
  }
  return
}

// -----

!shared = memref<8x8xf16, #tile.space<shared>>
func.func @reuse_without_layouts() {
  tile.launch "kernel" {
    %x = tile.alloc : !shared
    // expected-error @+1 {{needs both buffers to state their layouts}}
    %y = tile.reuse %x : !shared -> !shared
  }
  return
}

// -----

!shared = memref<8x8xf32, #tile.space<shared>>
!tensor = memref<8x8xf32, #tile.space<tensor>>
func.func @wide_operand_in_tensor_memory(%a: !tensor, %b: !shared, %c: !tensor, %p: i1) {
  // expected-error @+1 {{can take 'a' from tensor memory only if it is f16 or bf16}}
  tile.mma_into %a, %b, %c accumulate %p as tf32 : !tensor, !shared, !tensor
  return
}

// -----

func.func @polynomial_in_f64(%x: tensor<8xf64>) {
  // expected-error @+1 {{put it on a math.exp or math.exp2 of an f32 tile}}
  %y = math.exp2 %x {tile.polynomial} : tensor<8xf64>
  return
}

// -----

func.func @skipped_sum(%x: tensor<8xf32>) {
  // expected-error @+1 {{put it on an arith.mulf of f32 tiles}}
  %y = arith.addf %x, %x {tile.skip_ones} : tensor<8xf32>
  return
}
