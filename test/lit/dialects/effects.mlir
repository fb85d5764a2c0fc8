// Upstream passes see the ops' effects.
// RUN: tirx-opt %s --cse | FileCheck %s --check-prefix=CSE
// RUN: tirx-opt %s --canonicalize | FileCheck %s --check-prefix=DEAD
// RUN: tirx-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=HOIST
// RUN: tirx-opt %s --inline | FileCheck %s --check-prefix=INLINE

!tile = tensor<8x8xf32>
!global = memref<8x8xf32>
!buffer = memref<8x8xf32, #layout.tile<(64) : (1@mem)>, #tile.space<shared>>
func.func private @use(!tile, !tile)

// CSE-LABEL: @loads
// CSE-NEXT: %[[FIRST:.*]] = tile.load
// CSE-NEXT: tile.store %[[FIRST]]
// CSE-NEXT: %[[AGAIN:.*]] = tile.load
// CSE-NEXT: call @use(%[[FIRST]], %[[AGAIN]])
func.func @loads(%a: !global, %i: index) {
  %first = tile.load %a[%i, %i] : !global -> !tile
  %same = tile.load %a[%i, %i] : !global -> !tile
  tile.store %same, %a[%i, %i] : !tile, !global
  %again = tile.load %a[%i, %i] : !global -> !tile
  call @use(%first, %again) : (!tile, !tile) -> ()
  return
}

// CSE-LABEL: @attributes_tell_ops_apart
// CSE-COUNT-2: tile.iota
// CSE-NOT: tile.iota
func.func @attributes_tell_ops_apart() -> (tensor<8x8xi32>, tensor<8x8xi32>, tensor<8x8xi32>) {
  %0 = tile.iota axis 0 : tensor<8x8xi32>
  %1 = tile.iota axis 1 : tensor<8x8xi32>
  %2 = tile.iota axis 0 : tensor<8x8xi32>
  return %0, %1, %2 : tensor<8x8xi32>, tensor<8x8xi32>, tensor<8x8xi32>
}

// CSE-LABEL: @distinct_buffers_and_slots
// CSE-COUNT-2: tile.alloc
// CSE-COUNT-2: async_barrier.wait
func.func @distinct_buffers_and_slots(%x: !tile, %channel: !async_barrier.channel) {
  tile.launch "main" {
    %a = tile.alloc : !buffer
    %b = tile.alloc : !buffer
    tile.write %x, %a : !tile, !buffer
    tile.write %x, %b : !tile, !buffer
    %first = async_barrier.wait %channel
    %second = async_barrier.wait %channel
  }
  return
}

// CSE-LABEL: @read_across_a_wait
// CSE-COUNT-2: tile.read
func.func @read_across_a_wait(%buffer: !buffer, %channel: !async_barrier.channel) {
  %before = tile.read %buffer : !buffer -> !tile
  %slot = async_barrier.wait %channel
  %after = tile.read %buffer : !buffer -> !tile
  call @use(%before, %after) : (!tile, !tile) -> ()
  return
}

// DEAD-LABEL: @unused
// DEAD-NEXT: tile.launch
// DEAD-NEXT: tile.mma wgmma async
// DEAD-NEXT: async_barrier.acquire
// DEAD-NEXT: }
func.func @unused(%a: !global, %i: index, %x: !tile, %channel: !async_barrier.channel) {
  %result = tile.result() : !global
  tile.launch "main" {
    %buffer = tile.alloc : !buffer
    %ring = async_barrier.channel depth 8 [%buffer] : !buffer
    %loaded = tile.load %a[%i, %i] : !global -> !tile
    %product = tile.mma %buffer, %loaded, %x : !buffer, !tile -> !tile
    %counted = tile.mma wgmma async %x, %x, %x : !tile, !tile -> !tile
    %slot = async_barrier.acquire %channel
  }
  return
}

// HOIST-LABEL: @invariants
// HOIST-NEXT: tile.mma %arg2, %arg2
// HOIST-NEXT: scf.for
// HOIST-NEXT: tile.load
// HOIST-NEXT: tile.mma %arg3
// HOIST-NEXT: tile.reduce
func.func @invariants(%a: !global, %i: index, %x: !tile, %buffer: !buffer) {
  scf.for %k = %i to %i step %i {
    %loaded = tile.load %a[%i, %i] : !global -> !tile
    %of_values = tile.mma %x, %x, %x : !tile, !tile -> !tile
    %of_memory = tile.mma %buffer, %x, %x : !buffer, !tile -> !tile
    %sums = tile.reduce add %x axis 0 : !tile -> tensor<8xf32> scratch %buffer : !buffer
    func.call @use(%of_values, %of_memory) : (!tile, !tile) -> ()
  }
  return
}

func.func private @square(%x: !tile) -> !tile {
  %y = tile.mma %x, %x, %x : !tile, !tile -> !tile
  return %y : !tile
}

// INLINE-NOT: @square
// INLINE-LABEL: @calls_a_helper
// INLINE: async_barrier.role
// INLINE-NEXT: tile.mma
func.func @calls_a_helper(%a: !global, %i: index, %x: !tile) {
  tile.launch "main" {
    async_barrier.role "compute" first_warp 0 warps 4 {
      %y = func.call @square(%x) : (!tile) -> !tile
      tile.store %y, %a[%i, %i] : !tile, !global
    }
  }
  return
}
