// RUN: tirx-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{an extent must be from 1}}
func.func private @zero_extent() attributes {a = #layout.tile<(0) : (1@mem)>}

// -----

// expected-error @+1 {{a stride must be from 0}}
func.func private @negative_stride() attributes {a = #layout.tile<(2) : (-1@mem)>}

// -----

// expected-error @+1 {{a stride must be from 0 to 1073741824}}
func.func private @huge_stride() attributes {a = #layout.tile<(2) : (4294967296@mem)>}

// -----

// expected-error @+1 {{at most 2^30 places}}
func.func private @too_many_places() attributes {a = #layout.tile<(65536, 65536) : (1@mem, 1@mem)>}

// -----

// expected-error @+1 {{holds at most 24 extents}}
func.func private @too_many_extents() attributes {a = #layout.tile<(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1) : ()>}

// -----

// expected-error @+1 {{one stride for each of the 2 extents}}
func.func private @too_few_strides() attributes {a = #layout.tile<(2, 2) : (1@mem)>}

// -----

// expected-error @+1 {{one stride for each of the 1 extents}}
func.func private @too_many_strides() attributes {a = #layout.tile<(2) : (1@mem, 2@mem)>}

// -----

// expected-error @+1 {{expected an axis}}
func.func private @unknown_axis() attributes {a = #layout.tile<(2) : (1@thread)>}

// -----

// expected-error @+1 {{expected an axis}}
func.func private @no_axis() attributes {a = #layout.tile<(2) : (1)>}

// -----

// expected-error @+1 {{an offset must be from 0}}
func.func private @negative_offset() attributes {a = #layout.tile<(2) : (1@mem) offset (-1@mem)>}

// -----

// expected-error @+1 {{names @mem twice}}
func.func private @repeated_offset() attributes {a = #layout.tile<(2) : (1@mem) offset (1@mem, 2@mem)>}

// -----

// expected-error @+1 {{expected ','}}
func.func private @short_swizzle() attributes {a = #layout.tile<(2) : (1@mem) swizzle (3, 3)>}

// -----

// expected-error @+1 {{a swizzle's shift must be from 3}}
func.func private @swizzle_overlaps_itself() attributes {a = #layout.tile<(2) : (1@mem) swizzle (3, 3, 2)>}

// -----

// expected-error @+1 {{needs a static, non-empty shape}}
func.func private @dynamic_shape(tensor<?xf32, #layout.tile<(32) : (1@lane)>>)

// -----

// expected-error @+1 {{as many elements as the shape}}
func.func private @other_size(tensor<64xf32, #layout.tile<(32) : (1@lane)>>)

// -----

// expected-error @+1 {{can be split where the shape's dimensions meet}}
func.func private @straddles_dimensions(memref<3x2xf32, #layout.tile<(2, 3) : (1@mem, 2@mem)>>)

// -----

// expected-error @+1 {{a tensor's layout uses only @reg, @lane and @warp}}
func.func private @tensor_in_memory(tensor<32xf32, #layout.tile<(32) : (1@mem)>>)

// -----

// expected-error @+1 {{cannot have a swizzle}}
func.func private @swizzled_tensor(tensor<32xf32, #layout.tile<(32) : (1@lane) swizzle (1, 0, 1)>>)

// -----

// expected-error @+1 {{all 32 lanes}}
func.func private @idle_lanes(tensor<16xf32, #layout.tile<(16) : (1@lane)>>)

// -----

// expected-error @+1 {{without gaps}}
func.func private @gap_in_registers(tensor<64xf32, #layout.tile<(2, 32) : (2@reg, 1@lane)>>)

// -----

// expected-error @+1 {{uses only @mem}}
func.func private @memref_in_registers(memref<32xf32, #layout.tile<(32) : (1@lane)>>)

// -----

// expected-error @+1 {{each element a place of its own}}
func.func private @overlap(memref<4x4xf32, #layout.tile<(4, 4) : (2@mem, 1@mem)>>)

// -----

// expected-error @+1 {{at most 128 lanes}}
func.func private @too_many_lanes(memref<256xf32, #layout.tile<(256) : (1@tlane)>>)

// -----

// expected-error @+1 {{cannot have a swizzle}}
func.func private @swizzled_tensor_memory(memref<128xf32, #layout.tile<(128) : (1@tlane) swizzle (1, 0, 1)>>)
