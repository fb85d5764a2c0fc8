// What softmax_attention.mlir computes, with the schedule of FlashAttention 4 written by hand, for
// sm_100a. A CTA works on 256 queries at a time: an upper and a lower tile, which share their keys
// and values. While one tile's softmax runs, the tensor core has the other's products.
//
//   load -> mma -> scores -> softmax -> weights -> mma -> sums -> correction -> result
//                               `---------- a factor for each row ----^
//
// Each tile has 128 columns of tensor memory for its scores, whose second half the weights then
// overwrite, and 128 for its sums.
!heads = memref<?x?x128xbf16, strided<[?, ?, ?], offset: ?>>
!channel = !async_barrier.channel

!query_ring = memref<1x128x128xbf16, #tile.space<shared>>
!block_ring = memref<4x128x128xbf16, #tile.space<shared>> // Keys and values take turns.
!operand = memref<128x128xbf16, #tile.space<shared>>
!mail_ring = memref<2x128xf32, #tile.space<shared>>
!mail = memref<128xf32, #tile.space<shared>>
!staging = memref<128x128xbf16, #tile.space<shared>>
!staged = memref<128x32xbf16, #tile.space<shared>>
!tensor_ring = memref<1x128x128xf32, #tile.space<tensor>>
!whole = memref<128x128xf32, #tile.space<tensor>>
!half = memref<128x64xf32, #tile.space<tensor>>
!quarter = memref<128x32xf32, #tile.space<tensor>>
!weights = memref<128x128xbf16, #tile.space<tensor>>
!some_weights = memref<128x64xbf16, #tile.space<tensor>>

!row = tensor<128xf32>
!block = tensor<128x128xf32>
!half_block = tensor<128x64xf32>
!chunk = tensor<128x32xf32>
!places = tensor<128x128xi32>
!flags = tensor<128x128xi1>

func.func @flash_attention_4(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %heads = memref.dim %q, %c0 : !heads
  %length = memref.dim %q, %c1 : !heads
  %out = tile.result(%heads, %length) : !heads
  %down = arith.ceildivui %length, %c256 : index
  %tasks = arith.muli %heads, %down : index

  tile.launch "flash_attention_4" grid %tasks persistent {
    %block_ring = tile.alloc "blocks" : !block_ring
    %upper_q = tile.alloc "upper_queries" : !query_ring
    %lower_q = tile.alloc "lower_queries" : !query_ring
    %staging = tile.alloc "staging" : !staging
    %upper_m = tile.alloc "upper_mail" : !mail_ring
    %lower_m = tile.alloc "lower_mail" : !mail_ring
    %upper_s = tile.alloc "upper_scores" : !tensor_ring
    %lower_s = tile.alloc "lower_scores" : !tensor_ring
    %upper_o = tile.alloc "upper_sums" : !tensor_ring
    %lower_o = tile.alloc "lower_sums" : !tensor_ring
    %blocks = async_barrier.channel "blocks" depth 4 [%block_ring] : !block_ring
    %upper_queries = async_barrier.channel "upper_queries" depth 1 [%upper_q] : !query_ring
    %lower_queries = async_barrier.channel "lower_queries" depth 1 [%lower_q] : !query_ring
    %upper_mail = async_barrier.channel "upper_mail" depth 2 [%upper_m] : !mail_ring
    %lower_mail = async_barrier.channel "lower_mail" depth 2 [%lower_m] : !mail_ring
    %upper_scores = async_barrier.channel "upper_scores" depth 1 [%upper_s] : !tensor_ring
    %lower_scores = async_barrier.channel "lower_scores" depth 1 [%lower_s] : !tensor_ring
    %upper_sums = async_barrier.channel "upper_sums" depth 1 [%upper_o] : !tensor_ring
    %lower_sums = async_barrier.channel "lower_sums" depth 1 [%lower_o] : !tensor_ring

    %first = tile.program_id
    %ctas = tile.program_count

    async_barrier.role "upper_softmax" warps 4 registers 200 {
      scf.for %task = %first to %tasks step %ctas {
        %h, %upper, %lower = func.call @locate(%task, %heads, %down) : (index, index, index) -> (index, index, index)
        func.call @softmax(%upper, %upper_scores, %upper_s, %upper_mail, %upper_m)
            : (index, !channel, !tensor_ring, !channel, !mail_ring) -> ()
      }
    }
    async_barrier.role "lower_softmax" warps 4 registers 200 {
      scf.for %task = %first to %tasks step %ctas {
        %h, %upper, %lower = func.call @locate(%task, %heads, %down) : (index, index, index) -> (index, index, index)
        func.call @softmax(%lower, %lower_scores, %lower_s, %lower_mail, %lower_m)
            : (index, !channel, !tensor_ring, !channel, !mail_ring) -> ()
      }
    }

    // A tile's first block has nothing to correct, and the lower tile has one block more.
    async_barrier.role "correction" warps 4 registers 64 {
      scf.for %task = %first to %tasks step %ctas {
        %h, %upper, %lower = func.call @locate(%task, %heads, %down) : (index, index, index) -> (index, index, index)
        scf.for %j = %c0 to %lower step %c128 {
          %has_upper = arith.cmpi slt, %j, %upper : index
          scf.if %has_upper {
            func.call @correct(%upper_mail, %upper_m, %upper_sums, %upper_o)
                : (!channel, !mail_ring, !channel, !tensor_ring) -> ()
          }
          func.call @correct(%lower_mail, %lower_m, %lower_sums, %lower_o)
              : (!channel, !mail_ring, !channel, !tensor_ring) -> ()
        }
        func.call @finish(%upper_mail, %upper_m, %upper_sums, %upper_o, %staging, %out, %h, %upper)
            : (!channel, !mail_ring, !channel, !tensor_ring, !staging, !heads, index, index) -> ()
        func.call @finish(%lower_mail, %lower_m, %lower_sums, %lower_o, %staging, %out, %h, %lower)
            : (!channel, !mail_ring, !channel, !tensor_ring, !staging, !heads, index, index) -> ()
      }
      async_barrier.wait_stores pending 0 scope role
    }

    // The tiles take turns: one's weights are multiplied and its next scores made, then the other's.
    // This role owns the scores, except from a commit to the next acquire.
    async_barrier.role "mma" warps 1 registers 48 {
      %upper_slot = async_barrier.acquire %upper_scores
      %lower_slot = async_barrier.acquire %lower_scores
      scf.for %task = %first to %tasks step %ctas {
        %h, %upper, %lower = func.call @locate(%task, %heads, %down) : (index, index, index) -> (index, index, index)
        %upper_query = async_barrier.wait %upper_queries
        %first_key = async_barrier.wait %blocks
        func.call @score(%upper_q, %block_ring, %first_key, %upper_scores, %upper_s)
            : (!query_ring, !block_ring, index, !channel, !tensor_ring) -> ()
        %lower_query = async_barrier.wait %lower_queries
        func.call @score(%lower_q, %block_ring, %first_key, %lower_scores, %lower_s)
            : (!query_ring, !block_ring, index, !channel, !tensor_ring) -> ()
        async_barrier.release %blocks[%first_key] by mma
        scf.for %j = %c0 to %lower step %c128 {
          %value = async_barrier.wait %blocks
          func.call @accumulate(%j, %block_ring, %value, %upper_scores, %upper_s, %upper_sums, %upper_o)
              : (index, !block_ring, index, !channel, !tensor_ring, !channel, !tensor_ring) -> ()
          %key = async_barrier.wait %blocks
          %upper_goes_on = arith.cmpi slt, %j, %upper : index
          scf.if %upper_goes_on {
            func.call @score(%upper_q, %block_ring, %key, %upper_scores, %upper_s)
                : (!query_ring, !block_ring, index, !channel, !tensor_ring) -> ()
          } else {
            async_barrier.release %upper_queries[%upper_query] by mma
          }
          func.call @accumulate(%j, %block_ring, %value, %lower_scores, %lower_s, %lower_sums, %lower_o)
              : (index, !block_ring, index, !channel, !tensor_ring, !channel, !tensor_ring) -> ()
          async_barrier.release %blocks[%value] by mma
          func.call @score(%lower_q, %block_ring, %key, %lower_scores, %lower_s)
              : (!query_ring, !block_ring, index, !channel, !tensor_ring) -> ()
          async_barrier.release %blocks[%key] by mma
        }
        async_barrier.release %lower_queries[%lower_query] by mma
        %last_value = async_barrier.wait %blocks
        func.call @accumulate(%lower, %block_ring, %last_value, %lower_scores, %lower_s, %lower_sums, %lower_o)
            : (index, !block_ring, index, !channel, !tensor_ring, !channel, !tensor_ring) -> ()
        async_barrier.release %blocks[%last_value] by mma
      }
    }

    async_barrier.role "load" warps 1 registers 48 {
      scf.for %task = %first to %tasks step %ctas {
        %h, %upper, %lower = func.call @locate(%task, %heads, %down) : (index, index, index) -> (index, index, index)
        func.call @load_queries(%upper_queries, %upper_q, %q, %h, %upper) : (!channel, !query_ring, !heads, index, index) -> ()
        func.call @load_queries(%lower_queries, %lower_q, %q, %h, %lower) : (!channel, !query_ring, !heads, index, index) -> ()
        %end = arith.addi %lower, %c128 : index
        scf.for %j = %c0 to %end step %c128 {
          func.call @load_block(%blocks, %block_ring, %k, %h, %j) : (!channel, !block_ring, !heads, index, index) -> ()
          func.call @load_block(%blocks, %block_ring, %v, %h, %j) : (!channel, !block_ring, !heads, index, index) -> ()
        }
      }
    }
  }
  return %out : !heads
}

// A task's head, and the first query of each tile. The tasks with the most keys come first.
func.func private @locate(%task: index, %heads: index, %down: index) -> (index, index, index) {
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %h = arith.remui %task, %heads : index
  %from_end = arith.divui %task, %heads : index
  %through = arith.subi %down, %from_end : index
  %end = arith.muli %through, %c256 : index
  %upper = arith.subi %end, %c256 : index
  %lower = arith.subi %end, %c128 : index
  return %h, %upper, %lower : index, index, index
}

func.func private @load_queries(%queries: !channel, %ring: !query_ring, %q: !heads, %h: index, %i: index) {
  %c0 = arith.constant 0 : index
  %slot = async_barrier.acquire %queries
  %to = tile.view %ring[%slot, %c0, %c0] : !query_ring -> !operand
  tile.copy_in tma %q[%h, %i, %c0] to %to : !heads -> !operand
  async_barrier.commit %queries[%slot] by tma
  return
}

func.func private @load_block(%blocks: !channel, %ring: !block_ring, %from: !heads, %h: index, %j: index) {
  %c0 = arith.constant 0 : index
  %slot = async_barrier.acquire %blocks
  %to = tile.view %ring[%slot, %c0, %c0] : !block_ring -> !operand
  tile.copy_in tma %from[%h, %j, %c0] to %to : !heads -> !operand
  async_barrier.commit %blocks[%slot] by tma
  return
}

func.func private @weights_over(%score_ring: !tensor_ring) -> !weights {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %storage = tile.view %score_ring[%c0, %c0, %c64] : !tensor_ring -> !half
  %weights = tile.reuse %storage : !half -> !weights
  return %weights : !weights
}

func.func private @score(%query_ring: !query_ring, %block_ring: !block_ring, %slot: index,
    %scores: !channel, %score_ring: !tensor_ring) {
  %c0 = arith.constant 0 : index
  %false = arith.constant false
  %query = tile.view %query_ring[%c0, %c0, %c0] : !query_ring -> !operand
  %key = tile.view %block_ring[%slot, %c0, %c0] : !block_ring -> !operand
  %key_t = tile.transpose %key : !operand -> !operand
  %s = tile.view %score_ring[%c0, %c0, %c0] : !tensor_ring -> !whole
  tile.mma_into %query, %key_t, %s accumulate %false : !operand, !operand, !whole
  async_barrier.commit %scores[%c0] by mma
  return
}

// Adds the weighted values from key j on, once the sums are corrected and the weights are there.
func.func private @accumulate(%j: index, %block_ring: !block_ring, %slot: index, %scores: !channel,
    %score_ring: !tensor_ring, %sums: !channel, %sum_ring: !tensor_ring) {
  %c0 = arith.constant 0 : index
  %corrected = async_barrier.acquire %sums
  %weighted = async_barrier.acquire %scores
  %p = func.call @weights_over(%score_ring) : (!tensor_ring) -> !weights
  %value = tile.view %block_ring[%slot, %c0, %c0] : !block_ring -> !operand
  %o = tile.view %sum_ring[%corrected, %c0, %c0] : !tensor_ring -> !whole
  %has_begun = arith.cmpi ne, %j, %c0 : index
  tile.mma_into %p, %value, %o accumulate %has_begun : !weights, !operand, !whole
  async_barrier.commit %sums[%corrected] by mma
  // The next scores overwrite the weights, and products into different accumulators keep no order.
  async_barrier.fence tensor_after
  return
}

// The weights of the tile whose first query is i. The correction role gets a factor for each block
// but the first, and at the end the reciprocal of the total weight.
func.func private @softmax(%i: index, %scores: !channel, %score_ring: !tensor_ring, %mail: !channel, %mail_ring: !mail_ring) {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %none = arith.constant dense<false> : !flags
  %lowest = arith.constant dense<0xFF800000> : !row
  %no_weight = arith.constant dense<0.0> : !row
  %one = arith.constant dense<1.0> : !row
  %before:2 = scf.for %j = %c0 to %i step %c128 iter_args(%peak = %lowest, %weight = %no_weight) -> (!row, !row) {
    %next:2 = func.call @weigh(%j, %none, %peak, %weight, %scores, %score_ring, %mail, %mail_ring)
        : (index, !flags, !row, !row, !channel, !tensor_ring, !channel, !mail_ring) -> (!row, !row)
    scf.yield %next#0, %next#1 : !row, !row
  }
  %rows = tile.iota axis 0 : !places
  %columns = tile.iota axis 1 : !places
  %later = arith.cmpi sgt, %columns, %rows : !places
  %all:2 = func.call @weigh(%i, %later, %before#0, %before#1, %scores, %score_ring, %mail, %mail_ring)
      : (index, !flags, !row, !row, !channel, !tensor_ring, !channel, !mail_ring) -> (!row, !row)
  %share = arith.divf %one, %all#1 : !row
  func.call @send(%share, %mail, %mail_ring) : (!row, !channel, !mail_ring) -> ()
  return
}

// Turns one block of scores into weights. A row's peak, in units of log2, moves only when it is
// passed by more than 8. So weights reach 256, and most factors are exactly 1.
func.func private @weigh(%j: index, %hidden: !flags, %peak: !row, %weight: !row, %scores: !channel,
    %score_ring: !tensor_ring, %mail: !channel, %mail_ring: !mail_ring) -> (!row, !row) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %lowest = arith.constant dense<0xFF800000> : !block
  %scale = arith.constant dense<0.127517431> : !block
  %row_scale = arith.constant dense<0.127517431> : !row
  %slack = arith.constant dense<8.0> : !row
  %slot = async_barrier.wait %scores
  %from = tile.view %score_ring[%slot, %c0, %c0] : !tensor_ring -> !whole
  %dots = tile.read %from : !whole -> !block
  %s = arith.select %hidden, %lowest, %dots : !flags, !block
  %largest = tile.reduce max %s axis 1 : !block -> !row
  %block_peak = arith.mulf %largest, %row_scale : !row
  %rise = arith.subf %block_peak, %peak : !row
  %stays = arith.cmpf ole, %rise, %slack : !row
  %next_peak = arith.select %stays, %peak, %block_peak : tensor<128xi1>, !row
  %drop = arith.subf %peak, %next_peak : !row
  %factor = math.exp2 %drop : !row
  %has_begun = arith.cmpi ne, %j, %c0 : index
  scf.if %has_begun {
    func.call @send(%factor, %mail, %mail_ring) : (!row, !channel, !mail_ring) -> ()
  }

  %peaks = tile.broadcast %next_peak dims [0] : !row -> !block
  %scaled = arith.mulf %s, %scale : !block
  %shifted = arith.subf %scaled, %peaks : !block
  %p = math.exp2 %shifted {tile.polynomial} : !block
  // Half at a time: the budget has no room for all the weights in both precisions.
  %left = tile.slice %p [0, 0] : !block -> !half_block
  func.call @hand_on(%left, %score_ring, %c0) : (!half_block, !tensor_ring, index) -> ()
  %right = tile.slice %p [0, 64] : !block -> !half_block
  func.call @hand_on(%right, %score_ring, %c64) : (!half_block, !tensor_ring, index) -> ()
  async_barrier.release %scores[%slot] by threads
  %block_weight = tile.reduce add %p axis 1 : !block -> !row
  %next_weight = math.fma %weight, %factor, %block_weight : !row
  return %next_peak, %next_weight : !row, !row
}

func.func private @hand_on(%p: !half_block, %score_ring: !tensor_ring, %column: index) {
  %c0 = arith.constant 0 : index
  %weights = func.call @weights_over(%score_ring) : (!tensor_ring) -> !weights
  %to = tile.view %weights[%c0, %column] : !weights -> !some_weights
  %narrow = arith.truncf %p : !half_block to tensor<128x64xbf16>
  tile.write %narrow, %to : tensor<128x64xbf16>, !some_weights
  return
}

func.func private @send(%factor: !row, %mail: !channel, %mail_ring: !mail_ring) {
  %c0 = arith.constant 0 : index
  %slot = async_barrier.acquire %mail
  %to = tile.view %mail_ring[%slot, %c0] : !mail_ring -> !mail
  tile.write %factor, %to : !row, !mail
  async_barrier.commit %mail[%slot] by threads
  return
}

func.func private @receive(%mail: !channel, %mail_ring: !mail_ring) -> !chunk {
  %c0 = arith.constant 0 : index
  %slot = async_barrier.wait %mail
  %from = tile.view %mail_ring[%slot, %c0] : !mail_ring -> !mail
  %factor = tile.read %from : !mail -> !row
  async_barrier.release %mail[%slot] by threads
  %factors = tile.broadcast %factor dims [0] : !row -> !chunk
  return %factors : !chunk
}

// Shrinks the sums to a new peak. A warp whose 32 peaks all stayed does not touch them.
func.func private @correct(%mail: !channel, %mail_ring: !mail_ring, %sums: !channel, %sum_ring: !tensor_ring) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %factors = func.call @receive(%mail, %mail_ring) : (!channel, !mail_ring) -> !chunk
  %slot = async_barrier.wait %sums
  scf.for %column = %c0 to %c128 step %c32 {
    %part = tile.view %sum_ring[%slot, %c0, %column] : !tensor_ring -> !quarter
    %old = tile.read %part : !quarter -> !chunk
    %new = arith.mulf %old, %factors {tile.skip_ones} : !chunk
    tile.write %new, %part : !chunk, !quarter
  }
  async_barrier.release %sums[%slot] by threads
  return
}

// Divides the sums by the total weight, and stores them.
func.func private @finish(%mail: !channel, %mail_ring: !mail_ring, %sums: !channel, %sum_ring: !tensor_ring,
    %staging: !staging, %out: !heads, %h: index, %i: index) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %shares = func.call @receive(%mail, %mail_ring) : (!channel, !mail_ring) -> !chunk
  // The store before this one must have read the buffer.
  async_barrier.wait_stores pending 0 scope role
  %slot = async_barrier.wait %sums
  scf.for %column = %c0 to %c128 step %c32 {
    %part = tile.view %sum_ring[%slot, %c0, %column] : !tensor_ring -> !quarter
    %sum = tile.read %part : !quarter -> !chunk
    %mean = arith.mulf %sum, %shares : !chunk
    %rounded = arith.truncf %mean : !chunk to tensor<128x32xbf16>
    %to = tile.view %staging[%c0, %column] : !staging -> !staged
    tile.write %rounded, %to : tensor<128x32xbf16>, !staged
  }
  async_barrier.release %sums[%slot] by threads
  tile.copy_out tma %staging to %out[%h, %i, %c0] : !staging -> !heads
  return
}
