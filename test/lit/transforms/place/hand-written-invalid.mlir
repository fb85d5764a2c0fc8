// RUN: tirx-opt %s --tirx-place --tirx-pipeline --split-input-file --verify-diagnostics -o /dev/null

func.func @tile_crosses_into_a_role(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %x = tile.load %a[%c0] : memref<?xf32> -> tensor<64xf32>
    async_barrier.role "store" warps 1 {
      // expected-error @+1 {{is a tile from outside the role}}
      tile.store %x, %a[%c0] : tensor<64xf32>, memref<?xf32>
    }
  }
  return
}

// -----

func.func @work_between_roles() {
  tile.launch "k" {
    async_barrier.role "one" warps 1 {
    }
    // expected-error @+1 {{roles run side by side}}
    async_barrier.sync cta
    async_barrier.role "other" warps 1 {
    }
  }
  return
}

// -----

func.func @too_many_warps() {
  tile.launch "k" {
    async_barrier.role "one" warps 28 {
    }
    // expected-error @+1 {{there is no room for this role}}
    async_barrier.role "other" warps 8 {
    }
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
!rows = memref<2x64xf32, #tile.space<shared>>
func.func @copy_without_a_slot(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %rows = tile.alloc : !rows
    %ring = async_barrier.channel "ring" depth 2 [%rows] : !rows
    %full = async_barrier.wait %ring
    %row = tile.view %rows[%c0, %c0] : !rows -> !row
    // expected-error @+1 {{must follow the acquire of its slot}}
    tile.copy_in tma %a[%c0] to %row : memref<?xf32> -> !row
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
func.func @copy_without_a_signal(%a: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch "k" {
    %row = tile.alloc : !row
    async_barrier.role "load" warps 1 {
      // expected-error @+1 {{must say which mbarrier it signals}}
      tile.copy_in tma %a[%c0] to %row : memref<?xf32> -> !row
    }
    async_barrier.role "store" warps 1 {
      %x = tile.read %row : !row -> tensor<64xf32>
      tile.store %x, %a[%c0] : tensor<64xf32>, memref<?xf32>
    }
  }
  return
}

// -----

func.func @short_tensor_buffer() {
  tile.launch "k" {
    // expected-error @+1 {{a multiple of 128 rows}}
    %sums = tile.alloc : memref<1x64x64xf32, #tile.space<tensor>>
    %ring = async_barrier.channel depth 1 [%sums] : memref<1x64x64xf32, #tile.space<tensor>>
    %full = async_barrier.wait %ring
  }
  return
}

// -----

!row = memref<64xf32, #tile.space<shared>>
func.func @staged_without_a_layout() {
  tile.launch "k" stage placed warps 4 {
    // expected-error @+1 {{must state the layout of its buffer}}
    %row = tile.alloc : !row
  }
  return
}
