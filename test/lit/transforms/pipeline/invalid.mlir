// RUN: tirx-opt %s --tirx-pipeline --split-input-file --verify-diagnostics -o /dev/null

func.func @not_placed() {
  // expected-error @+1 {{has not reached the stage 'placed'; run --tirx-place first}}
  tile.launch "k" stage distributed {
  }
  return
}

// -----

func.func @no_warps() {
  // expected-error @+1 {{a placed launch must state its warps}}
  tile.launch "k" stage placed {
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @two_dispatches(%a: !matrix, %i: index) {
  tile.launch "k" stage placed warps 4 {
    %x = tile.alloc : !buffer
    tile.copy_in tma %a[%i, %i] to %x : !matrix -> !buffer
    // expected-error @+1 {{the copies into one buffer must have one dispatch}}
    tile.copy_in plain %a[%i, %i] to %x : !matrix -> !buffer
    %y = tile.read %x : !buffer -> tensor<8x8xf16>
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @three_agents(%a: !matrix, %i: index, %c: !matrix) {
  tile.launch "k" stage placed warps 4 {
    %x = tile.alloc : !buffer
    tile.copy_in tma %a[%i, %i] to %x : !matrix -> !buffer
    %y = tile.read %x : !buffer -> tensor<8x8xf16>
    // expected-error @+1 {{a third kind of agent touches this buffer}}
    tile.copy_out tma %x to %c[%i, %i] : !buffer -> !matrix
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @copied_straight_through(%a: !matrix, %i: index, %c: !matrix) {
  tile.launch "k" stage placed warps 4 {
    // expected-error @+1 {{a buffer that TMA stores must be written by threads}}
    %x = tile.alloc : !buffer
    tile.copy_in tma %a[%i, %i] to %x : !matrix -> !buffer
    tile.copy_out tma %x to %c[%i, %i] : !buffer -> !matrix
  }
  return
}

// -----

func.func @no_room_for_a_ring_dimension(%a: memref<1x1x1x1x1x8xf16>, %i: index) {
  tile.launch "k" stage placed warps 4 {
    // expected-error @+1 {{a buffer that is handed over may have 5 dimensions}}
    %x = tile.alloc : memref<1x1x1x1x1x8xf16, #layout.tile<(8) : (1@mem)>, #tile.space<shared>>
    tile.copy_in plain %a[%i, %i, %i, %i, %i, %i] to %x : memref<1x1x1x1x1x8xf16> -> memref<1x1x1x1x1x8xf16, #layout.tile<(8) : (1@mem)>, #tile.space<shared>>
  }
  return
}

// -----

func.func @tensor_memory_overflows() {
  // expected-error @+1 {{needs 640 columns of tensor memory, and sm_100a has 512}}
  tile.launch "k" stage placed warps 4 {
    // expected-note @+1 {{'s' takes 384 columns}}
    %x = tile.alloc "s" : memref<128x384xf32, #layout.tile<(128, 384) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
    // expected-note @+1 {{'o' takes 256 columns}}
    %y = tile.alloc "o" : memref<128x256xf32, #layout.tile<(128, 256) : (1@tlane, 1@tcol)>, #tile.space<tensor>>
  }
  return
}
