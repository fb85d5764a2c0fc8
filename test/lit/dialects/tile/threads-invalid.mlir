// RUN: tirx-opt %s --split-input-file --verify-diagnostics -o /dev/null

func.func @thread_id_outside() {
  tile.launch "k" {
    // expected-error @+1 {{must be inside a 'tile.per_thread'}}
    %thread = tile.thread_id
  }
  return
}

// -----

func.func @scalar_ptx_outside() {
  tile.launch "k" {
    // expected-error @+1 {{must be inside a 'tile.per_thread'}}
    %lane = tile.inline_ptx "mov.u32 $0, %laneid;" () -> i32
  }
  return
}

// -----

func.func @tile_in_a_thread(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{is for all of a role's threads together}}
      %x = tile.load %a[%c0] : memref<?xf32> -> tensor<64xf32>
    }
  }
  return
}

// -----

func.func @channel_in_a_thread() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    tile.per_thread {
      // expected-error @+1 {{is for all of a role's threads together}}
      %full = async_barrier.wait %ring
    }
  }
  return
}

// -----

func.func @barrier_for_one_thread() {
  tile.launch "k" {
    tile.per_thread elected {
      // expected-error @+1 {{is for all of a role's threads together}}
      async_barrier.sync role
    }
  }
  return
}

// -----

func.func @effects_on_tiles() {
  tile.launch "k" {
    // expected-error @+1 {{on tiles must be 'pure'}}
    %x = tile.inline_ptx "mov.u32 $0, %clock;" () -> tensor<64xi32>
  }
  return
}

// -----

func.func @tiles_of_two_shapes() {
  tile.launch "k" {
    %x = tile.iota axis 0 : tensor<32xi32>
    // expected-error @+1 {{all of its operands' shape}}
    %y = tile.inline_ptx pure "mov.u32 $0, $1;" (%x) : tensor<32xi32> -> tensor<64xi32>
  }
  return
}

// -----

func.func @operand_that_is_not_there() {
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{each '$' must be followed by a number below that}}
      %x = tile.inline_ptx "mov.u32 $0, $1;" () -> i32
    }
  }
  return
}

// -----

func.func @byte_register() {
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{cannot keep 8 bits in a register}}
      %x = tile.inline_ptx "" () -> i8
    }
  }
  return
}

// -----

func.func @pure_with_memory(%a: memref<?xf32>) {
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{none if it is 'pure'}}
      %x = tile.inline_ptx pure "ld.global.f32 $0, [$1];" (%a) : memref<?xf32> -> f32
    }
  }
  return
}

// -----

func.func @zero_byte_in_the_text() {
  tile.launch "k" {
    tile.per_thread {
      // expected-error @+1 {{needs its text to be ASCII}}
      tile.inline_ptx "trap;\00" ()
    }
  }
  return
}
