// RUN: tirx-opt %s --tirx-verify-barriers --split-input-file --verify-diagnostics -o /dev/null

func.func @cta_barrier_in_a_role() {
  tile.launch "k" {
    async_barrier.role "load" warps 1 {
      // expected-error @+1 {{of the cta would hang inside a role}}
      async_barrier.sync cta
    }
  }
  return
}

// -----

func.func @mbarriers_in_a_role() {
  tile.launch "k" {
    async_barrier.role "load" warps 1 {
      // expected-error @+1 {{the whole CTA waits for its initialization}}
      %full = async_barrier.mbarriers "full" size 1 arrivals 1
    }
  }
  return
}

// -----

func.func @never_committed() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      // expected-note @+1 {{acquired here}}
      %free = async_barrier.acquire %ring
    }
    async_barrier.role "use" warps 1 {
      // expected-error @+1 {{channel 'ring' is never committed}}
      %full = async_barrier.wait %ring
      async_barrier.release %ring[%full] by threads
    }
  }
  return
}

// -----

func.func @never_released(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      scf.for %i = %c0 to %n step %c1 {
        // expected-error @+1 {{channel 'ring' is never released}}
        %free = async_barrier.acquire %ring
        async_barrier.commit %ring[%free] by threads
      }
    }
    async_barrier.role "use" warps 1 {
      scf.for %i = %c0 to %n step %c1 {
        // expected-note @+1 {{awaited here}}
        %full = async_barrier.wait %ring
      }
    }
  }
  return
}

// -----

func.func @more_waits_than_commits() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      scf.for %i = %c0 to %c8 step %c1 {
        %free = async_barrier.acquire %ring
        // expected-note @+1 {{committed here}}
        async_barrier.commit %ring[%free] by threads
      }
    }
    async_barrier.role "use" warps 1 {
      scf.for %i = %c0 to %c9 step %c1 {
        // expected-error @+1 {{role 'use' waits for 9 slots of channel 'ring', and role 'load' commits 8}}
        %full = async_barrier.wait %ring
        async_barrier.release %ring[%full] by threads
      }
    }
  }
  return
}

// -----

func.func @more_acquires_than_slots_come_back(%flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      scf.for %i = %c0 to %c9 step %c1 {
        // expected-error @+1 {{role 'load' acquires 9 slots of channel 'ring', and role 'use' releases at most 1}}
        %free = async_barrier.acquire %ring
        async_barrier.commit %ring[%free] by threads
      }
    }
    async_barrier.role "use" warps 1 {
      scf.if %flag {
        %full = async_barrier.wait %ring
        // expected-note @+1 {{released here}}
        async_barrier.release %ring[%full] by threads
      }
    }
  }
  return
}

// -----

func.func @released_twice() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    %free = async_barrier.acquire %ring
    async_barrier.commit %ring[%free] by threads
    // expected-note @+1 {{awaited here}}
    %full = async_barrier.wait %ring
    // expected-error @+1 {{a slot is released that was not awaited}}
    async_barrier.release %ring[%full] by threads
    async_barrier.release %ring[%full] by threads
  }
  return
}

// -----

func.func @committed_twice() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    // expected-note @+1 {{acquired here}}
    %free = async_barrier.acquire %ring
    // expected-error @+1 {{a slot is committed that was not acquired}}
    async_barrier.commit %ring[%free] by threads
    async_barrier.commit %ring[%free] by threads
  }
  return
}

// -----

func.func @copy_left_in_flight() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      scf.for %i = %c0 to %c9 step %c1 {
        %free = async_barrier.acquire %ring
        // expected-error @+1 {{the kernel could end with work in flight}}
        async_barrier.commit %ring[%free] by tma
      }
    }
    async_barrier.role "use" warps 1 {
      scf.for %i = %c0 to %c8 step %c1 {
        // expected-note @+1 {{awaited here}}
        %full = async_barrier.wait %ring
        async_barrier.release %ring[%full] by threads
      }
    }
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
!rows = memref<2x64xf32, #tile.space<shared>>
func.func @tma_committed_by_threads(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %rows = tile.alloc : !rows
    %ring = async_barrier.channel "ring" depth 2 [%rows] : !rows
    %free = async_barrier.acquire %ring
    %row = tile.view %rows[%free, %c0] : !rows -> !row
    // expected-error @+1 {{committed by threads, which does not wait for this TMA copy}}
    tile.copy_in tma %a[%c0] to %row : memref<?xf32> -> !row
    // expected-note @+1 {{committed here}}
    async_barrier.commit %ring[%free] by threads
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
!rows = memref<2x64xf32, #tile.space<shared>>
func.func @write_committed_by_tma() {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %rows = tile.alloc : !rows
    %ring = async_barrier.channel "ring" depth 2 [%rows] : !rows
    %zeros = arith.constant dense<0.0> : tensor<64xf32>
    %free = async_barrier.acquire %ring
    %row = tile.view %rows[%free, %c0] : !rows -> !row
    // expected-error @+1 {{committed by tma, which does not wait for this write}}
    tile.write %zeros, %row : tensor<64xf32>, !row
    // expected-note @+1 {{committed here}}
    async_barrier.commit %ring[%free] by tma
  }
  return
}

// -----

func.func @fewer_arrivals_than_warps() {
  %c0 = arith.constant 0 : index
  tile.launch "k" warps 4 {
    // expected-error @+1 {{a phase of mbarrier 'full' takes 1 arrivals, but they come 4 at a time}}
    %full = async_barrier.mbarriers "full" size 1 arrivals 1
    // expected-note @+1 {{once for each warp by threads}}
    async_barrier.arrive %full[%c0] by threads
  }
  return
}

// -----

func.func @arrivals_count_threads(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %false = arith.constant false
  tile.launch "k" warps 4 {
    %full = async_barrier.mbarriers "full" size 1 arrivals 128
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%parity = %false) -> i1 {
      // expected-note @+1 {{once for each warp by threads}}
      async_barrier.arrive %full[%c0] by threads
      // expected-error @+1 {{takes 128 arrivals, and at most 4 come}}
      async_barrier.wait_parity %full[%c0], %parity
      %true = arith.constant true
      %next = arith.xori %parity, %true : i1
      scf.yield %next : i1
    }
  }
  return
}

// -----

func.func @arrival_at_another_slot() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %false = arith.constant false
  tile.launch "k" {
    %full = async_barrier.mbarriers "full" size 2 arrivals 1
    // expected-note @+1 {{and else once}}
    async_barrier.arrive %full[%c1] by mma
    // expected-error @+1 {{takes 1 arrivals, and at most 0 come}}
    async_barrier.wait_parity %full[%c0], %false
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
func.func @elements_for_bytes(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %row = tile.alloc : !row
    %full = async_barrier.mbarriers "full" size 1 arrivals 1
    // expected-error @+1 {{64 bytes are expected on mbarrier 'full', and the copies bring 256}}
    async_barrier.arrive %full[%c0] by tma bytes 64
    // expected-note @+1 {{copied here}}
    tile.copy_in tma %a[%c0] to %row signal %full[%c0] : memref<?xf32> -> !row, !async_barrier.mbarriers
  }
  return
}

// -----

func.func @slot_past_the_end() {
  %c8 = arith.constant 8 : index
  tile.launch "k" {
    %full = async_barrier.mbarriers "full" size 8 arrivals 1
    // expected-error @+1 {{mbarrier 'full' has slots 0 to 7, not 8}}
    async_barrier.arrive %full[%c8] by mma
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
!rows = memref<2x64xf32, #tile.space<shared>>
func.func @copy_never_awaited(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %rows = tile.alloc : !rows
    %ring = async_barrier.channel "ring" depth 2 [%rows] : !rows
    %free = async_barrier.acquire %ring
    %row = tile.view %rows[%free, %c0] : !rows -> !row
    // expected-error @+1 {{the launch never signals by cp_async}}
    tile.copy_in cp_async %a[%c0] to %row : memref<?xf32> -> !row
    async_barrier.commit %ring[%free] by threads
  }
  return
}

// -----

!columns = memref<64x64xf32, #layout.tile<(64, 64) : (1@mem, 64@mem)>, #tile.space<shared>>
func.func @layout_that_tma_cannot_write(%m: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %x = tile.alloc : !columns
    // expected-error @+1 {{TMA cannot move this buffer}}
    tile.copy_in tma %m[%c0, %c0] to %x : memref<?x?xf32> -> !columns
  }
  return
}

// -----

!sums = memref<128x128xf32, #tile.space<tensor>>
!plain = memref<128x128xbf16, #layout.tile<(16384) : (1@mem)>, #tile.space<shared>>
func.func @layout_that_tensor_cores_cannot_read() {
  %false = arith.constant false
  tile.launch "k" {
    %x = tile.alloc : !plain
    %sums = tile.alloc : !sums
    // expected-error @+1 {{tensor cores cannot read the layout of operand 0}}
    tile.mma_into %x, %x, %sums accumulate %false : !plain, !plain, !sums
  }
  return
}

// -----

!square = memref<128x128xbf16, #tile.space<shared>>
!spread = tensor<128x128xf32, #layout.tile<(128, 4, 32) : (1@reg, 1@warp, 1@lane)>>
module attributes {tile.target = "sm_90a"} {
  func.func @layout_that_wgmma_cannot_give() {
    tile.launch "k" warps 4 {
      %x = tile.alloc : !square
      %zero = arith.constant dense<0.0> : !spread
      // expected-error @+1 {{is not laid out as wgmma on 4 warps}}
      %sum = tile.mma wgmma %x, %x, %zero : !square, !square -> !spread
    }
    return
  }
}

// -----

!sums = memref<128x128xf32, #tile.space<tensor>>
!spread = tensor<128x128xf32, #layout.tile<(128, 4, 32) : (1@reg, 1@warp, 1@lane)>>
func.func @layout_that_tensor_memory_cannot_give() {
  tile.launch "k" warps 4 {
    %sums = tile.alloc : !sums
    // expected-error @+1 {{must give each thread of whole warpgroups a row}}
    %sum = tile.read %sums : !sums -> !spread
  }
  return
}

// -----

func.func @shared_memory() {
  // expected-error @+1 {{needs 262192 bytes of shared memory}}
  tile.launch "k" {
    // expected-note @+1 {{'a' takes 131072 bytes}}
    %x = tile.alloc "a" : memref<4x128x128xbf16, #tile.space<shared>>
    // expected-note @+1 {{'b' takes 131072 bytes}}
    %y = tile.alloc "b" : memref<4x128x128xbf16, #tile.space<shared>>
    // expected-note @+1 {{'ring' takes 32 bytes}}
    %ring = async_barrier.channel "ring" depth 2
  }
  return
}

// -----

func.func @tensor_memory() {
  // expected-error @+1 {{needs 768 columns of tensor memory}}
  tile.launch "k" {
    // expected-note @+1 {{'sums' takes 768 columns}}
    %x = tile.alloc "sums" : memref<3x128x256xf32, #tile.space<tensor>>
    %ring = async_barrier.channel "ring" depth 2
  }
  return
}

// -----

func.func @registers() {
  tile.launch "k" {
    // expected-error @+2 {{the roles ask for 2048 registers more than the 168 a thread}}
    // expected-note @+1 {{'compute' takes 240 registers}}
    async_barrier.role "compute" first_warp 0 warps 8 registers 240 {
    }
    // expected-note @+1 {{'load' takes 40 registers}}
    async_barrier.role "load" first_warp 8 warps 4 registers 40 {
    }
  }
  return
}
