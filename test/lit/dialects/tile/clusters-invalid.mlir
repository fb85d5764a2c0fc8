// RUN: tirx-opt %s --split-input-file --verify-diagnostics

func.func @one_extent() {
  // expected-error @+1 {{needs 'cluster' to give rows and columns}}
  tile.launch "k" cluster [2] {
  }
  return
}

// -----

func.func @empty_cluster() {
  // expected-error @+1 {{needs a cluster of 1 to 8 CTAs}}
  tile.launch "k" cluster [2, 0] {
  }
  return
}

// -----

func.func @large_cluster() {
  // expected-error @+1 {{needs a cluster of 1 to 8 CTAs}}
  tile.launch "k" cluster [3, 3] {
  }
  return
}

// -----

func.func @pair_in_one_row() {
  // expected-error @+1 {{can be paired only in a cluster of two rows}}
  tile.launch "k" cluster [1, 2] paired {
  }
  return
}

// -----

func.func @third_axis() {
  tile.launch "k" cluster [2, 1] {
    // expected-error @+1 {{needs the axis 0, for the row, or 1, for the column}}
    %rank = tile.cluster_rank axis 2
  }
  return
}

// -----

!shared = memref<64x64xf16, #tile.space<shared>>
func.func @multicast_by_threads(%a: memref<?x?xf16>, %to: !shared, %i: index) {
  // expected-error @+1 {{can reach other CTAs only by tma}}
  tile.copy_in plain %a[%i, %i] to %to multicast [0] : memref<?x?xf16> -> !shared
  return
}

// -----

!shared = memref<64x64xf16, #tile.space<shared>>
func.func @multicast_along_one_axis_twice(%a: memref<?x?xf16>, %to: !shared, %i: index) {
  // expected-error @+1 {{needs 'multicast' to be [0], [1] or [0, 1]}}
  tile.copy_in tma %a[%i, %i] to %to multicast [1, 1] : memref<?x?xf16> -> !shared
  return
}
