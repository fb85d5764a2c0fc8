// RUN: tirx-opt %s --tirx-lower-channels --split-input-file --verify-diagnostics -o /dev/null

func.func @not_specialized() {
  // expected-error @+1 {{run --tirx-warp-specialize first}}
  tile.launch "k" stage pipelined warps 4 {
  }
  return
}

// -----

func.func @two_agents_commit() {
  tile.launch "k" stage specialized warps 4 {
    %c = async_barrier.channel depth 1
    %slot = async_barrier.acquire %c
    async_barrier.commit %c[%slot] by threads
    // expected-error @+1 {{must be by the same agent}}
    async_barrier.commit %c[%slot] by cp_async
  }
  return
}

// -----

!matrix = memref<?x?xf16>
!buffer = memref<8x8xf16, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func @bytes_under_a_condition(%a: !matrix, %i: index, %p: i1) {
  tile.launch "k" stage specialized warps 4 {
    %x = tile.alloc : !buffer
    %c = async_barrier.channel depth 1
    %slot = async_barrier.acquire %c
    scf.if %p {
      // expected-error @+1 {{must be in the same block as the acquire of its slot}}
      tile.copy_in tma %a[%i, %i] to %x signal %c[%slot] : !matrix -> !buffer
    }
    async_barrier.commit %c[%slot] by tma
  }
  return
}

// -----

func.func @chosen_channel(%p: i1) {
  tile.launch "k" stage specialized warps 4 {
    %c = async_barrier.channel depth 1
    // expected-error @+1 {{a channel must be used directly}}
    %d = arith.select %p, %c, %c : !async_barrier.channel
  }
  return
}

// -----

func.func @channel_under_a_condition(%p: i1) {
  tile.launch "k" stage specialized warps 4 {
    scf.if %p {
      // expected-error @+1 {{must be declared directly in its launch}}
      %c = async_barrier.channel depth 1
    }
  }
  return
}
