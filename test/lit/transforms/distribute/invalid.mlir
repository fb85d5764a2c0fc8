// RUN: tirx-opt %s --tirx-distribute --split-input-file --verify-diagnostics -o /dev/null

func.func @bound_from_memory(%a: memref<index>) {
  tile.launch "k" {
    // expected-error @+1 {{must come from sizes and scalar arguments}}
    %n = memref.load %a[] : memref<index>
    scf.forall (%p) in (%n) {
    }
  }
  return
}

// -----

func.func @results(%i: index) {
  tile.launch "k" {
    %x = arith.constant dense<0> : tensor<8xi32>
    // expected-error @+1 {{an scf.forall cannot have results}}
    %y = scf.forall (%p) in (%i) shared_outs(%z = %x) -> tensor<8xi32> {
      scf.forall.in_parallel {
      }
    }
  }
  return
}

// -----

func.func @nine_dimensions() {
  tile.launch "k" {
    // expected-error @+1 {{at most 8 dimensions}}
    scf.forall (%0, %1, %2, %3, %4, %5, %6, %7, %8) in (1, 1, 1, 1, 1, 1, 1, 1, 1) {
    }
  }
  return
}

// -----

func.func @step_of_zero() {
  tile.launch "k" {
    // expected-error @+1 {{steps of an scf.forall must be positive}}
    scf.forall (%p) = (0) to (8) step (0) {
    }
  }
  return
}

// -----

func.func @too_many_tiles() {
  tile.launch "k" {
    // expected-error @+1 {{at most 2^31 - 1 tiles}}
    scf.forall (%p, %q) in (65536, 32768) {
    }
  }
  return
}

// -----

func.func @tile_count_wraps_around() {
  tile.launch "k" {
    // expected-error @+1 {{at most 2^31 - 1 tiles}}
    scf.forall (%p, %q) in (4294967296, 4294967296) {
    }
  }
  return
}

// -----

func.func @nested(%i: index) {
  tile.launch "k" {
    scf.forall (%p) in (%i) {
      // expected-error @+1 {{a kernel may have one scf.forall}}
      scf.forall (%q) in (%i) {
      }
    }
  }
  return
}

// -----

func.func @under_a_condition(%i: index, %flag: i1) {
  tile.launch "k" {
    scf.if %flag {
      // expected-error @+1 {{as its outermost loop}}
      scf.forall (%p) in (%i) {
      }
    }
  }
  return
}

// -----

func.func @beside_a_grid(%i: index) {
  tile.launch "k" grid %i {
    // expected-error @+1 {{in place of a grid}}
    scf.forall (%p) in (%i) {
    }
  }
  return
}

// -----

func.func @store_beside_the_loop(%a: memref<index>, %i: index) {
  tile.launch "k" {
    // expected-error @+1 {{every program would run this op}}
    memref.store %i, %a[] : memref<index>
    scf.forall (%p) in (%i) {
    }
  }
  return
}
