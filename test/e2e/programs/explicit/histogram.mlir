// Counts the values of a vector by their last four bits, with atomics on shared memory.
!counts = memref<16xi32, #tile.space<shared>>
!count = memref<i32, #tile.space<shared>>

func.func @histogram(%values: memref<?xi32>) -> (memref<16xi32>, memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %values, %c0 : memref<?xi32>
  %result = tile.result() : memref<16xi32>
  %total = tile.result() : memref<1xi32>
  tile.launch "histogram" {
    %counts = tile.alloc : !counts
    %zeros = arith.constant dense<0> : tensor<16xi32>
    tile.write %zeros, %counts : tensor<16xi32>, !counts
    tile.per_thread {
      %thread = tile.thread_id
      %threads = tile.thread_count
      scf.for %i = %thread to %n step %threads {
        %value = memref.load %values[%i] : memref<?xi32>
        %bits = tile.inline_ptx pure "bfe.u32 $0, $1, 0, 4;" (%value) : i32 -> i32
        %bin = arith.index_castui %bits : i32 to index
        %count = tile.view %counts[%bin] : !counts -> !count
        tile.inline_ptx "red.shared.add.u32 [$0], 1;" (%count) : !count
      }
    }
    %all = tile.read %counts : !counts -> tensor<16xi32>
    tile.store %all, %result[%c0] : tensor<16xi32>, memref<16xi32>
    tile.per_thread elected {
      %c1 = arith.constant 1 : index
      %c16 = arith.constant 16 : index
      %none = arith.constant 0 : i32
      %sum = scf.for %bin = %c0 to %c16 step %c1 iter_args(%partial = %none) -> i32 {
        %count = memref.load %counts[%bin] : !counts
        %next = arith.addi %partial, %count : i32
        scf.yield %next : i32
      }
      tile.inline_ptx "st.global.u32 [$0], $1;" (%total, %sum) : memref<1xi32>, i32
    }
  }
  return %result, %total : memref<16xi32>, memref<1xi32>
}
