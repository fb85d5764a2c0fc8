// RUN: %python %S/../Inputs/round_trip.py %s

#registers = #layout.tile<(2, 8, 4, 2) : (2@reg, 4@lane, 1@lane, 1@reg) replica (4) : (1@warp)>
#registers1 = #layout.tile<() : () replica (32) : (1@lane)>
#registers2 = #layout.tile<(3, 1, 32) : (1@reg, 0@warp, 1@lane)>
#shared = #layout.tile<(8, 64) : (64@mem, 1@mem) offset (512@mem) swizzle (3, 3, 3)>
#shared1 = #layout.tile<() : ()>
#shared2 = #layout.tile<(2, 4) : (1@cta, 1@mem)>
#tensor = #layout.tile<(64, 24) : (1@tlane, 1@tcol) offset (64@tlane, 8@tcol)>
module {
  func.func private @replicated(tensor<16x8xf32, #registers>)
  func.func private @scalar(tensor<f32, #registers1>)
  func.func private @kept_as_written(tensor<96xi1, #registers2>)
  func.func private @swizzled(memref<8x64xf16, #shared, #tile.space<shared>>)
  func.func private @one_element(memref<f32, #shared1, #tile.space<shared>>)
  func.func private @across_ctas() attributes {spread = #shared2}
  func.func private @tensor_memory(memref<64x24xf32, #tensor, #tile.space<tensor>>)
}
