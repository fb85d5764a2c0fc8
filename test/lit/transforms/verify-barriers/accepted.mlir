// Each of these is close to a rule, and can be right.
// RUN: tirx-opt %s --tirx-verify-barriers --split-input-file --verify-diagnostics -o /dev/null

// Two slots need no release.
func.func @one_pass_around_the_ring() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    %free = async_barrier.acquire %ring
    async_barrier.commit %ring[%free] by threads
    %second = async_barrier.acquire %ring
    async_barrier.commit %ring[%second] by threads
    %full = async_barrier.wait %ring
  }
  return
}

// -----

// A prologue and a guarded refill add up to what the consumer takes.
func.func @counts_decided_at_run_time(%flag: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    async_barrier.role "load" warps 1 {
      %first = async_barrier.acquire %ring
      async_barrier.commit %ring[%first] by tma
      scf.for %i = %c0 to %c8 step %c1 {
        scf.if %flag {
          %free = async_barrier.acquire %ring
          async_barrier.commit %ring[%free] by tma
        }
      }
    }
    async_barrier.role "use" warps 1 {
      scf.for %i = %c0 to %c8 step %c1 {
        %full = async_barrier.wait %ring
        async_barrier.release %ring[%full] by threads
      }
    }
  }
  return
}

// -----

// What the whole CTA commits, it commits for each role.
func.func @filled_before_the_roles() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    %free = async_barrier.acquire %ring
    async_barrier.commit %ring[%free] by threads
    async_barrier.role "one" warps 1 {
      %full = async_barrier.wait %ring
      async_barrier.release %ring[%full] by threads
    }
    async_barrier.role "other" warps 1 {
      %full = async_barrier.wait %ring
      async_barrier.release %ring[%full] by threads
    }
  }
  return
}

// -----

// One phase gathers eight trips of four warps.
func.func @arrivals_add_up_over_a_loop() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %false = arith.constant false
  tile.launch "k" warps 4 {
    %full = async_barrier.mbarriers "full" size 1 arrivals 32
    scf.for %i = %c0 to %c8 step %c1 {
      async_barrier.arrive %full[%c0] by threads
    }
    async_barrier.wait_parity %full[%c0], %false
  }
  return
}

// -----

// One expectation covers the copies of a loop.
!row = memref<64xf32, #tile.space<shared>>
func.func @bytes_add_up_over_a_loop(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  tile.launch "k" {
    %row = tile.alloc : !row
    %full = async_barrier.mbarriers "full" size 1 arrivals 1
    async_barrier.arrive %full[%c0] by tma bytes 2048
    scf.for %i = %c0 to %c8 step %c1 {
      tile.copy_in tma %a[%c0] to %row signal %full[%c0] : memref<?xf32> -> !row, !async_barrier.mbarriers
    }
  }
  return
}

// -----

// A fresh mbarrier has ended the phase of parity 1.
func.func @wait_that_passes_at_once() {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %full = async_barrier.mbarriers "full" size 1 arrivals 1
    %true = arith.constant true
    async_barrier.wait_parity %full[%c0], %true
  }
  return
}

// -----

// Buffers at one offset count once.
func.func @overlapping_buffers() {
  tile.launch "k" {
    %x = tile.alloc offset 0 : memref<4x128x128xbf16, #tile.space<shared>>
    %y = tile.alloc offset 0 : memref<4x128x128xbf16, #tile.space<shared>>
    %ring = async_barrier.channel "ring" depth 2
  }
  return
}

// -----

// The load role may yet be given few enough.
func.func @budget_left_open() {
  tile.launch "k" {
    async_barrier.role "compute" first_warp 0 warps 8 registers 240 {
    }
    async_barrier.role "load" first_warp 8 warps 4 {
    }
  }
  return
}
