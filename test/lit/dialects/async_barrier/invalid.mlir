// RUN: tirx-opt %s --split-input-file --verify-diagnostics

func.func @role_outside_a_launch() {
  // expected-error @+1 {{must be directly inside 'tile.launch'}}
  async_barrier.role "a" first_warp 0 warps 1 {
  }
  return
}

// -----

func.func @role_in_a_role() {
  tile.launch "k" {
    async_barrier.role "a" first_warp 0 warps 4 {
      // expected-error @+1 {{must be directly inside 'tile.launch'}}
      async_barrier.role "b" first_warp 4 warps 1 {
      }
    }
  }
  return
}

// -----

func.func @role_without_warps() {
  tile.launch "k" {
    // expected-error @+1 {{'warps' must be an i64 from 1}}
    async_barrier.role "a" first_warp 0 warps 0 {
    }
  }
  return
}

// -----

func.func @role_past_the_cta() {
  tile.launch "k" {
    // expected-error @+1 {{past the 32 warps}}
    async_barrier.role "a" first_warp 30 warps 4 {
    }
  }
  return
}

// -----

func.func @roles_overlap() {
  tile.launch "k" {
    async_barrier.role "a" first_warp 4 warps 4 {
    }
    // expected-error @+1 {{shares warps with the role "a"}}
    async_barrier.role "b" first_warp 0 warps 5 {
    }
  }
  return
}

// -----

func.func @role_with_arguments() {
  tile.launch "k" {
    // expected-error @+1 {{body takes no arguments}}
    async_barrier.role "a" first_warp 0 warps 4 {
    ^body(%i: index):
    }
  }
  return
}

// -----

func.func @few_registers() {
  tile.launch "k" {
    // expected-error @+1 {{a multiple of 8 from 24 to 256}}
    async_barrier.role "a" first_warp 0 warps 4 registers 16 {
    }
  }
  return
}

// -----

func.func @many_registers() {
  tile.launch "k" {
    // expected-error @+1 {{a multiple of 8 from 24 to 256}}
    async_barrier.role "a" first_warp 0 warps 4 registers 264 {
    }
  }
  return
}

// -----

func.func @odd_registers() {
  tile.launch "k" {
    // expected-error @+1 {{a multiple of 8 from 24 to 256}}
    async_barrier.role "a" first_warp 0 warps 4 registers 44 {
    }
  }
  return
}

// -----

func.func @channel_without_slots() {
  // expected-error @+1 {{'depth' must be an i64 from 1}}
  %c = async_barrier.channel depth 0
  return
}

// -----

!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
func.func @ring_of_another_depth(%b: !ring) {
  // expected-error @+1 {{first extent to be its depth, 3}}
  %c = async_barrier.channel depth 3 [%b] : !ring
  return
}

// -----

func.func @channel_of_a_global(%a: memref<?x?xf16>) {
  // expected-error @+1 {{must be a buffer}}
  %c = async_barrier.channel depth 2 [%a] : memref<?x?xf16>
  return
}

// -----

!ring = memref<2x8x8xf16, #layout.tile<(128) : (1@mem)>, #tile.space<shared>>
func.func @channel_without_types(%b: !ring) {
  %c = async_barrier.channel depth 2 [%b]
  // expected-error @+1 {{the type of 'buffers' does not follow from those given}}
  async_barrier.sync cta
  return
}

// -----

func.func @release_by_tma(%c: !async_barrier.channel, %i: index) {
  // expected-error @+1 {{expected 'by' to be one of threads, mma}}
  async_barrier.release %c[%i] by tma
  return
}

// -----

func.func @cursor_without_slots() {
  // expected-error @+1 {{'depth' must be an i64 from 1}}
  %c = async_barrier.cursor depth 0
  return
}

// -----

func.func @no_arrivals() {
  // expected-error @+1 {{'arrivals' must be an i64 from 1}}
  %m = async_barrier.mbarriers size 1 arrivals 0
  return
}

// -----

func.func @too_many_arrivals() {
  // expected-error @+1 {{'arrivals' to be below 2^20}}
  %m = async_barrier.mbarriers size 1 arrivals 1048576
  return
}

// -----

func.func @tma_without_bytes(%m: !async_barrier.mbarriers, %i: index) {
  // expected-error @+1 {{takes 'bytes' when it is by tma}}
  async_barrier.arrive %m[%i] by tma
  return
}

// -----

func.func @bytes_without_tma(%m: !async_barrier.mbarriers, %i: index) {
  // expected-error @+1 {{and only then}}
  async_barrier.arrive %m[%i] by threads bytes 16
  return
}

// -----

func.func @too_many_bytes(%m: !async_barrier.mbarriers, %i: index) {
  // expected-error @+1 {{'bytes' to be below 2^20}}
  async_barrier.arrive %m[%i] by tma bytes 1048576
  return
}

// -----

func.func @cta_sync_in_a_role() {
  tile.launch "k" {
    async_barrier.role "a" first_warp 0 warps 4 {
      // expected-error @+1 {{would hang inside a role}}
      async_barrier.sync cta
    }
  }
  return
}

// -----

func.func @unknown_fence() {
  // expected-error @+1 {{expected 'kind' to be one of proxy_async,}}
  async_barrier.fence global
  return
}

// -----

func.func @negative_pending() {
  // expected-error @+1 {{'pending' must be an i64 from 0}}
  async_barrier.wait_mma pending -1
  return
}

// -----

func.func @stores_of_the_cta() {
  // expected-error @+1 {{expected 'scope' to be one of warp, role}}
  async_barrier.wait_stores pending 0 scope cta
  return
}

// -----

func.func @role_annotation() {
  // expected-error @+1 {{'async_barrier.role' must be a string}}
  %x = arith.constant {async_barrier.role = 1} 0 : index
  return
}

// -----

func.func @stage_annotation() {
  // expected-error @+1 {{'async_barrier.stage' must be an i64 from 0}}
  %x = arith.constant {async_barrier.stage = -1} 0 : index
  return
}

// -----

// expected-error @+1 {{no such name in the dialect async_barrier}}
func.func private @unknown_type(!async_barrier.queue)

// -----

func.func @remote_cp_async(%full: !async_barrier.mbarriers, %i: index) {
  // expected-error @+1 {{cannot reach another CTA by cp_async}}
  async_barrier.arrive %full[%i] by cp_async to column
  return
}

// -----

func.func @relaxed_within_a_cta() {
  // expected-error @+1 {{can be relaxed only across the cluster}}
  async_barrier.sync cta relaxed
  return
}
