// RUN: tirx-opt %s --tirx-allocate --split-input-file --verify-diagnostics -o /dev/null

func.func @not_synchronized() {
  // expected-error @+1 {{run --tirx-lower-channels first}}
  tile.launch "k" stage specialized warps 4 {
  }
  return
}

// -----

func.func @shared_memory_overflows() {
  // expected-error @+1 {{bytes of shared memory, and sm_100a has 232448}}
  tile.launch "k" stage synchronized warps 4 {
    // expected-note @+1 {{'a' takes 131072 bytes}}
    %x = tile.alloc "a" : memref<65536xf16, #layout.tile<(65536) : (1@mem)>, #tile.space<shared>>
    // expected-note @+1 {{'b' takes 131072 bytes}}
    %y = tile.alloc "b" : memref<65536xf16, #layout.tile<(65536) : (1@mem)>, #tile.space<shared>>
    // expected-note @+1 {{'full' takes 16 bytes}}
    %z = async_barrier.mbarriers "full" size 2 arrivals 1
  }
  return
}

// -----

!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @stated_offset_past_the_end() {
  // expected-error @+1 {{bytes of shared memory}}
  tile.launch "k" stage synchronized warps 4 {
    // expected-note @+1 {{'a' takes 128 bytes}}
    %x = tile.alloc "a" offset 232448 : !buffer
  }
  return
}

// -----

func.func @tensor_memory_overflows() {
  // expected-error @+1 {{needs 516 columns of tensor memory, and sm_100a has 512}}
  tile.launch "k" stage synchronized warps 4 {
    // expected-note @+1 {{'sums' takes 512 columns}}
    %x = tile.alloc "sums" : memref<128x512xf32, #layout.tile<(128, 512) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
    // expected-note @+1 {{'scales' takes 4 columns}}
    %y = tile.alloc "scales" : memref<128x4xf32, #layout.tile<(128, 4) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
  }
  return
}

// -----

!sums = memref<8x8xf32, #layout.tile<(64) : (1@tcol)>, #tile.space<tensor>>
module attributes {tile.target = "sm_90a"} {
func.func @has_no_tensor_memory() {
  // expected-error @+1 {{and sm_90a has 0; compile it for sm_100a}}
  tile.launch "k" stage synchronized warps 4 {
    // expected-note @+1 {{'sums' takes 64 columns}}
    %x = tile.alloc "sums" : !sums
  }
  return
}
}
