// RUN: tirx-opt %s --tirx-warp-specialize --split-input-file --verify-diagnostics -o /dev/null

func.func @not_pipelined() {
  // expected-error @+1 {{run --tirx-pipeline first}}
  tile.launch "k" stage placed warps 4 {
  }
  return
}

// -----

func.func @slot_of_another_role() {
  tile.launch "k" stage pipelined warps 4 {
    %c = async_barrier.channel depth 1
    // expected-error @+1 {{the load role needs this op of the compute role}}
    %slot = async_barrier.acquire %c
    async_barrier.commit %c[%slot] by threads {async_barrier.role = "load"}
  }
  return
}

// -----

func.func @no_warp_left() {
  // expected-error @+1 {{the roles need 33 warps, and a kernel may have 32}}
  tile.launch "k" stage pipelined warps 32 {
    async_barrier.fence proxy_async {async_barrier.role = "load"}
  }
  return
}

// -----

func.func @early_slot_is_computed_with(%out: memref<index>, %n: index) {
  tile.launch "k" stage pipelined warps 4 {
    %c = async_barrier.channel depth 2
    scf.for %p = %n to %n step %n {
      %slot = async_barrier.acquire %c {async_barrier.ahead = 1}
      // expected-error @+1 {{only copies may use a slot that is acquired ahead of time}}
      %twice = arith.addi %slot, %slot : index
      memref.store %twice, %out[] : memref<index>
    }
  }
  return
}
