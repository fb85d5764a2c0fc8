// The default pipeline runs the check.
// RUN: not tirx-opt %s --emit=ptx 2>&1 | FileCheck %s

func.func @never_committed() {
  tile.launch "k" {
    %ring = async_barrier.channel "ring" depth 2
    // CHECK: pipeline.mlir:[[@LINE+1]]:{{.*}} channel 'ring' is never committed
    %full = async_barrier.wait %ring
  }
  return
}
