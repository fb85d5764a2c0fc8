// Rows pass through roles of 1, 3 and 2 warps, with work by the whole CTA before and after them:
// y = (x - max(x, along rows)) * weights, and the maximum of each column of x.
!matrix = memref<?x64xf32>
!ring = memref<2x24x64xf32, #tile.space<shared>>
!slot = memref<24x64xf32, #tile.space<shared>>
!vector = memref<64xf32, #tile.space<shared>>
!block = tensor<24x64xf32>

func.func @three_stages(%x: !matrix, %weights: memref<64xf32>) -> (!matrix, memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c24 = arith.constant 24 : index
  %rows = memref.dim %x, %c0 : !matrix
  %y = tile.result(%rows) : !matrix
  %peaks = tile.result() : memref<64xf32>
  tile.launch "three_stages" {
    %scales = tile.alloc "scales" : !vector
    %highest = tile.alloc "highest" : !vector
    %w = tile.load %weights[%c0] : memref<64xf32> -> tensor<64xf32>
    tile.write %w, %scales : tensor<64xf32>, !vector
    %lowest = arith.constant dense<0xFF800000> : tensor<64xf32>

    %inputs = tile.alloc "inputs" : !ring
    %loaded = async_barrier.channel "loaded" depth 2 [%inputs] : !ring
    async_barrier.role "load" warps 1 {
      scf.for %i = %c0 to %rows step %c24 {
        %slot = async_barrier.acquire %loaded
        %to = tile.view %inputs[%slot, %c0, %c0] : !ring -> !slot
        tile.copy_in %x[%i, %c0] to %to : !matrix -> !slot
        async_barrier.commit %loaded[%slot] by tma
      }
    }

    %outputs = tile.alloc "outputs" : !ring
    %scaled = async_barrier.channel "scaled" depth 2 [%outputs] : !ring
    async_barrier.role "scale" warps 3 {
      %scale = tile.read %scales : !vector -> tensor<64xf32>
      %all = scf.for %i = %c0 to %rows step %c24 iter_args(%so_far = %lowest) -> tensor<64xf32> {
        %full = async_barrier.wait %loaded
        %from = tile.view %inputs[%full, %c0, %c0] : !ring -> !slot
        %block = tile.read %from : !slot -> !block
        async_barrier.release %loaded[%full] by threads
        %peak = tile.reduce max %block axis 1 : !block -> tensor<24xf32>
        %peak_block = tile.broadcast %peak dims [0] : tensor<24xf32> -> !block
        %scale_block = tile.broadcast %scale : tensor<64xf32> -> !block
        %shifted = arith.subf %block, %peak_block : !block
        %product = arith.mulf %shifted, %scale_block : !block
        %free = async_barrier.acquire %scaled
        %to = tile.view %outputs[%free, %c0, %c0] : !ring -> !slot
        tile.write %product, %to : !block, !slot
        async_barrier.commit %scaled[%free] by threads
        %columns = tile.reduce max %block axis 0 : !block -> tensor<64xf32>
        %next = arith.maximumf %so_far, %columns : tensor<64xf32>
        scf.yield %next : tensor<64xf32>
      }
      tile.write %all, %highest : tensor<64xf32>, !vector
    }

    async_barrier.role "store" warps 2 {
      scf.for %i = %c0 to %rows step %c24 {
        %slot = async_barrier.wait %scaled
        %from = tile.view %outputs[%slot, %c0, %c0] : !ring -> !slot
        tile.copy_out tma %from to %y[%i, %c0] : !slot -> !matrix
        async_barrier.release %scaled[%slot] by threads
      }
    }

    %found = tile.read %highest : !vector -> tensor<64xf32>
    tile.store %found, %peaks[%c0] : tensor<64xf32>, memref<64xf32>
  }
  return %y, %peaks : !matrix, memref<64xf32>
}
