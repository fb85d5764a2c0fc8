// RUN: tirx-opt %s --tirx-place --split-input-file --verify-diagnostics -o /dev/null

func.func @not_distributed(%i: index) {
  tile.launch "k" {
    // expected-error @+1 {{run --tirx-distribute first}}
    scf.forall (%p) in (%i) {
    }
  }
  return
}

// -----

func.func @foreign_op(%p: i1) {
  tile.launch "k" {
    // expected-error @+1 {{'cf.assert' cannot run in a kernel}}
    cf.assert %p, "no"
  }
  return
}

// -----

func.func @odd_integer() {
  tile.launch "k" {
    // expected-error @+1 {{a kernel cannot compute with i24}}
    %x = arith.constant 1 : i24
  }
  return
}

// -----

func.func @tile_of_rank_6() {
  tile.launch "k" {
    // expected-error @+1 {{has too many dimensions}}
    %x = arith.constant dense<1.0> : tensor<1x1x1x1x1x1xf32>
  }
  return
}

// -----

func.func @memref_of_rank_9(%a: memref<1x1x1x1x1x1x1x1x1xi32>, %i: index) {
  tile.launch "k" {
    // expected-error @+1 {{has too many dimensions}}
    %x = tile.load %a[%i, %i, %i, %i, %i, %i, %i, %i, %i] : memref<1x1x1x1x1x1x1x1x1xi32> -> tensor<i32>
  }
  return
}

// -----

func.func @huge_tile() {
  tile.launch "k" {
    // expected-error @+1 {{a tile must have a static shape of 1 to}}
    %x = arith.constant dense<1.0> : tensor<1024x1024xf32>
  }
  return
}

// -----

func.func @dynamic_tile(%i: index) {
  tile.launch "k" {
    // expected-error @+1 {{a tile must have a static shape}}
    %x = tensor.empty(%i) : tensor<?xf32>
  }
  return
}

// -----

func.func @foreign_encoding() {
  tile.launch "k" {
    // expected-error @+1 {{must be a #layout.tile}}
    %x = arith.constant dense<1.0> : tensor<8xf32, "blocked">
  }
  return
}

// -----

!matrix = memref<?x?xf16>
func.func @chosen_memref(%a: !matrix, %b: !matrix, %p: i1) {
  tile.launch "k" {
    // expected-error @+1 {{cannot choose among memrefs}}
    %c = arith.select %p, %a, %b : !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!tile = tensor<128x128xf16>
func.func @tile_from_the_host(%a: !matrix, %i: index, %x: !tile) {
  tile.launch "k" {
    // expected-error @+1 {{is a tile from outside the launch}}
    tile.store %x, %a[%i, %i] : !tile, !matrix
  }
  return
}

// -----

func.func @deep_nesting(%a: memref<index>, %i: index, %p: i1) {
  tile.launch "k" {
    scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { scf.if %p { 
    // expected-error @+1 {{may nest 32 deep}}
    memref.store %i, %a[] : memref<index>
    } } } } } } } } } } } } } } } } } } } } } } } } } } } } } } } }
  }
  return
}

// -----

func.func @wgmma_on_blackwell(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" {
    %x = arith.constant dense<1.0> : tensor<128x16xf16>
    %y = arith.constant dense<1.0> : tensor<16x16xf16>
    %z = arith.constant dense<1.0> : tensor<128x16xf32>
    // expected-error @+1 {{cannot use wgmma: sm_100a has no wgmma}}
    %sum = tile.mma wgmma %x, %y, %z : tensor<128x16xf16>, tensor<16x16xf16> -> tensor<128x16xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x16xf32>, memref<?x?xf32>
  }
  return
}

// -----

module attributes {tile.target = "sm_90a"} {
func.func @without_tcgen05(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" {
    %x = arith.constant dense<1.0> : tensor<128x16xf16>
    %y = arith.constant dense<1.0> : tensor<16x16xf16>
    %z = arith.constant dense<1.0> : tensor<128x16xf32>
    // expected-error @+1 {{cannot use tcgen05: sm_90a has no tcgen05}}
    %sum = tile.mma tcgen05 %x, %y, %z : tensor<128x16xf16>, tensor<16x16xf16> -> tensor<128x16xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x16xf32>, memref<?x?xf32>
  }
  return
}
}

// -----

func.func @tensor_cores_on_f32(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" {
    %x = arith.constant dense<1.0> : tensor<128x16xf32>
    %y = arith.constant dense<1.0> : tensor<16x16xf32>
    %z = arith.constant dense<1.0> : tensor<128x16xf32>
    // expected-error @+1 {{its operands are f32, and tf32 was not asked for}}
    %sum = tile.mma tcgen05 %x, %y, %z : tensor<128x16xf32>, tensor<16x16xf32> -> tensor<128x16xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x16xf32>, memref<?x?xf32>
  }
  return
}

// -----

func.func @part_of_a_warpgroup(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" warps 6 {
    %x = arith.constant dense<1.0> : tensor<128x16xf16>
    %y = arith.constant dense<1.0> : tensor<16x16xf16>
    %z = arith.constant dense<1.0> : tensor<128x16xf32>
    // expected-error @+1 {{need 1 to 4 whole warpgroups, not 6 warps}}
    %sum = tile.mma %x, %y, %z : tensor<128x16xf16>, tensor<16x16xf16> -> tensor<128x16xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x16xf32>, memref<?x?xf32>
  }
  return
}

// -----

func.func @too_few_rows(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" warps 8 {
    %x = arith.constant dense<1.0> : tensor<128x16xf16>
    %y = arith.constant dense<1.0> : tensor<16x16xf16>
    %z = arith.constant dense<1.0> : tensor<128x16xf32>
    // expected-error @+1 {{2 warpgroups cannot share this product}}
    %sum = tile.mma %x, %y, %z : tensor<128x16xf16>, tensor<16x16xf16> -> tensor<128x16xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x16xf32>, memref<?x?xf32>
  }
  return
}

// -----

module attributes {tile.target = "sm_90a"} {
func.func @accumulator_too_large(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" warps 4 {
    %x = arith.constant dense<1.0> : tensor<128x16xf16>
    %y = arith.constant dense<1.0> : tensor<16x256xf16>
    %z = arith.constant dense<1.0> : tensor<128x256xf32>
    // expected-error @+1 {{needs 256 registers in each thread}}
    %sum = tile.mma %x, %y, %z : tensor<128x16xf16>, tensor<16x256xf16> -> tensor<128x256xf32>
    tile.store %sum, %c[%i, %i] : tensor<128x256xf32>, memref<?x?xf32>
  }
  return
}
}

// -----

func.func @too_many_warps() {
  // expected-error @+1 {{at most 32 warps}}
  tile.launch "k" warps 33 {
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!tile = tensor<128x128xf16>
func.func @tma_pads(%a: !matrix, %i: index, %c: !matrix) {
  tile.launch "k" {
    // expected-error @+1 {{TMA cannot do this load: it pads with something other than zero}}
    %x = tile.load tma %a[%i, %i] pad(1.0 : f16) : !matrix -> !tile
    tile.store %x, %c[%i, %i] : !tile, !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
func.func @tma_across_rows(%a: !matrix, %i: index, %c: !matrix) {
  tile.launch "k" {
    // expected-error @+1 {{does not span its memref's last dimension}}
    %x = tile.load tma %a[%i, %i] dims [0] : !matrix -> tensor<128xf16>
    tile.store %x, %c[%i, %i] : tensor<128xf16>, !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
func.func @tma_without_a_box(%a: !matrix, %i: index, %c: !matrix) {
  tile.launch "k" {
    // expected-error @+1 {{its shape makes no box}}
    %x = tile.load tma %a[%i, %i] : !matrix -> tensor<8x3xf16>
    tile.store %x, %c[%i, %i] : tensor<8x3xf16>, !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!tile = tensor<128x128xf16>
func.func @tma_on_six_dimensions(%a: memref<1x1x1x1x?x?xf16>, %c: !matrix, %i: index) {
  tile.launch "k" {
    // expected-error @+1 {{more than 5 dimensions}}
    %x = tile.load tma %a[%i, %i, %i, %i, %i, %i] : memref<1x1x1x1x?x?xf16> -> !tile
    tile.store %x, %c[%i, %i] : !tile, !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!tile = tensor<128x128xf16>
func.func @tma_loads_what_is_written(%c: !matrix, %i: index) {
  tile.launch "k" {
    // expected-error @+1 {{because the kernel also writes its memref}}
    %x = tile.load tma %c[%i, %i] : !matrix -> !tile
    tile.store %x, %c[%i, %i] : !tile, !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!tile = tensor<128x128xf16>
func.func @tma_store_at_any_index(%a: !matrix, %i: index) {
  tile.launch "k" {
    %x = arith.constant dense<1.0> : !tile
    // expected-error @+1 {{TMA cannot do this store: an index may be negative}}
    tile.store tma %x, %a[%i, %i] : !tile, !matrix
  }
  return
}

// -----

!sums = memref<8x8xf32, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
func.func @rows_of_tensor_memory(%c: memref<?x?xf32>, %i: index) {
  tile.launch "k" {
    %sums = tile.alloc : !sums
    // expected-error @+1 {{4 warps cannot share the rows of this tensor-memory buffer}}
    %x = tile.read %sums : !sums -> tensor<8x8xf32>
    tile.store %x, %c[%i, %i] : tensor<8x8xf32>, memref<?x?xf32>
  }
  return
}
