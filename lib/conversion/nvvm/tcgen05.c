// Blackwell's tensor memory, and the products that accumulate in it.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

// An instruction's registers are consecutive, so packed words need room beside their sources.
enum { MAX_COLUMNS_AT_ONCE = 64, MAX_PACKED_COLUMNS = 16 };

void tirx_tensor_fence(tirx_builder *b, bool is_before) {
  tirx_set_parsed(tirx_op(b, "nvvm.tcgen05.fence", TIRX_NONE), "kind",
                  is_before ? "#nvvm.tcgen05_fence<before>" : "#nvvm.tcgen05_fence<after>");
}

void tirx_set_cta_group(tirx_kernel *k, MlirOperation op, const char *name) {
  tirx_set_parsed(op, name,
                  k->cluster.is_paired ? "#nvvm.cta_group<cta_2>" : "#nvvm.cta_group<cta_1>");
}

static void sync_tensor_users(tirx_kernel *k, tirx_builder *b) {
  tirx_tensor_fence(b, true);
  tirx_sync_team(k, b);
  tirx_tensor_fence(b, false);
}

void tirx_allocate_tensor_memory(tirx_kernel *k, tirx_builder *b) {
  int64_t mailbox = tirx_round_up(tirx_integer(k->launch, "shared_bytes", 0), TIRX_WORD_BYTES);
  MlirValue pointer = tirx_shared_pointer(k, b, tirx_i32(b, mailbox));
  MlirValue columns = tirx_i32(b, tirx_integer(k->launch, "tensor_columns", 0));
  // A pair allocates and frees together, so both CTAs must have come this far.
  if (k->cluster.is_paired)
    tirx_sync_cluster(b, true);
  tirx_builder warp = tirx_in_first_warp(k, b);
  tirx_set_cta_group(k, tirx_op(&warp, "nvvm.tcgen05.alloc", TIRX_VALUES(pointer, columns)),
                     "group");
  tirx_set_cta_group(k, tirx_op(&warp, "nvvm.tcgen05.relinquish_alloc_permit", TIRX_NONE), "group");
  sync_tensor_users(k, b);
  // The shuffle tells ptxas that the address is the same in every lane.
  k->tensor_memory =
      tirx_shuffle(b, "idx", tirx_load(b, pointer, tirx_integer_type(b, 32), TIRX_WORD_BYTES), 0);
}

void tirx_free_tensor_memory(tirx_kernel *k, tirx_builder *b) {
  if (k->cluster.is_paired) {
    tirx_tensor_fence(b, true);
    tirx_sync_cluster(b, false);
    tirx_tensor_fence(b, false);
  } else {
    sync_tensor_users(k, b);
  }
  MlirValue pointer = tirx_pointer_from(b, k->tensor_memory, TIRX_TENSOR_POINTER);
  MlirValue columns = tirx_i32(b, tirx_integer(k->launch, "tensor_columns", 0));
  tirx_builder warp = tirx_in_first_warp(k, b);
  tirx_set_cta_group(k, tirx_op(&warp, "nvvm.tcgen05.dealloc", TIRX_VALUES(pointer, columns)),
                     "group");
}

static tirx_buffer tensor_buffer(tirx_kernel *k, MlirOperation op, MlirValue value) {
  tirx_require_tensor_buffer(k->run, op, value);
  tirx_buffer buffer = tirx_buffer_of(k, value);
  if (buffer.element_bytes < TIRX_TENSOR_COLUMN_BYTES)
    tirx_require_aligned(k, op, &buffer, TIRX_TENSOR_COLUMN_BYTES);
  return buffer;
}

static MlirValue tensor_pointer(tirx_builder *b, const tirx_buffer *buffer,
                                tirx_position position) {
  return tirx_pointer_from(b, tirx_buffer_address(b, buffer, position), TIRX_TENSOR_POINTER);
}

// Tables 42 to 44 of the PTX ISA, with the first scales of a word.
static int64_t instruction_descriptor(MlirOperation op, const tirx_mma_kind *kind,
                                      const tirx_operand_matrix *a, const tirx_operand_matrix *b,
                                      int64_t rows, int64_t columns) {
  enum {
    F32_RESULT = 1 << 4,
    S32_RESULT = 2 << 4,
    SCALE_TYPE = 23,
    A_TYPE = 7,
    B_TYPE = 10,
    A_TRANSPOSE = 15,
    B_TRANSPOSE = 16,
    N = 17,
    M = 24
  };
  int result = kind->is_integer ? S32_RESULT : F32_RESULT;
  return (kind->scale ? tirx_format_facts_of(kind->scale).code << SCALE_TYPE : result) |
         tirx_format_facts_of(tirx_operand_format(op, 0)).code << A_TYPE |
         tirx_format_facts_of(tirx_operand_format(op, 1)).code << B_TYPE |
         !a->matrix.is_k_major << A_TRANSPOSE | !b->matrix.is_k_major << B_TRANSPOSE |
         columns / 8 << N | rows / 16 << M;
}

enum { INSTRUCTION_OPERAND = 3, UNSCALED_OPERANDS = 5, SCALED_OPERANDS = 7 };

static MlirOperation multiply(tirx_builder *b, const tirx_mma_kind *kind,
                              const MlirValue *operands) {
  MlirOperation mma = tirx_op(b, "nvvm.tcgen05.mma", UNSCALED_OPERANDS, operands);
  tirx_set_segments(mma, 7, (int32_t[]){1, 1, 1, 1, 1, 0, 0});
  tirx_set_parsed(mma, "kind",
                  tirx_arena_format(b->run->arena, "#nvvm.tcgen05_mma_kind<%s>", kind->name));
  return mma;
}

// Adds the scales of the block at `corner` and `depth` to the operands.
static MlirOperation multiply_scaled(tirx_kernel *k, tirx_builder *b, MlirOperation op,
                                     tirx_offset corner, int64_t depth, MlirValue *operands) {
  enum { B_SCALE_BYTE = 4, A_SCALE_BYTE = 29 };
  const tirx_mma_kind *kind = tirx_mma_kind_of(k->run->target, op);
  int64_t scale = depth * (tirx_operand_format(op, 0) == TIRX_FORMAT_E2M1 ? 2 : 1) / kind->block;
  int64_t byte = scale % TIRX_SCALE_GROUP;
  operands[INSTRUCTION_OPERAND] =
      tirx_add_by(b, operands[INSTRUCTION_OPERAND], byte << A_SCALE_BYTE | byte << B_SCALE_BYTE);
  for (int side = 0; side < 2; ++side)
    operands[UNSCALED_OPERANDS + side] = tirx_scale_address(k, b, op, side, corner.at[side], scale);
  MlirOperation mma = tirx_op(b, "nvvm.tcgen05.mma.block_scale", SCALED_OPERANDS, operands);
  tirx_set_parsed(mma, "kind",
                  tirx_arena_format(k->run->arena, "#nvvm.block_scale_kind<%s>", kind->name));
  tirx_set_parsed(
      mma, "blockScale",
      tirx_arena_format(k->run->arena, "#nvvm.tcgen05_mma_block_scale<block%d>", kind->block));
  return mma;
}

// Keeps LLVM from computing all the operands of many products ahead of their loops, in registers.
static MlirValue pinned(tirx_builder *b, MlirOperation mma, MlirValue word) {
  if (!word.ptr || !tirx_issues_many_products(b->run->arena, tirx_team_of(mma)))
    return word;
  return tirx_inline_ptx(
             b, (tirx_assembly){"mov.b32 $0, $1;", 1, tirx_type(word), .inputs = TIRX_LISTED(word)})
      .items[0];
}

void tirx_lower_mma_into(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer sums = tensor_buffer(k, op, tirx_operand(op, 2));
  const tirx_mma_kind *kind = tirx_mma_kind_of(k->run->target, op);
  int64_t columns = tirx_min(sums.shape.extents[1], TIRX_MMA_MAX_COLUMNS);
  int64_t depth = tirx_shape_of(tirx_type(tirx_operand(op, 0))).extents[1];
  tirx_require_tensor_cores(k->run, op);
  int64_t ctas = k->cluster.is_paired ? TIRX_PAIR : 1;
  if (tirx_has(op, "paired") != k->cluster.is_paired)
    tirx_fail(k->run, op, "a product must be paired if its launch is, and only then");
  if (k->cluster.is_paired && (columns % TIRX_PAIR_COLUMN_UNIT || columns < sums.shape.extents[1]))
    tirx_fail(k->run, op, "a paired product needs N to be a multiple of %d, up to %d",
              TIRX_PAIR_COLUMN_UNIT, TIRX_MMA_MAX_COLUMNS);
  if (k->cluster.is_paired && kind->scale)
    tirx_fail(k->run, op, "a product with scales cannot be paired");
  bool a_is_shared = tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_SHARED;
  tirx_operand_matrix left =
      a_is_shared
          ? tirx_operand_matrix_of(k, op, 0, TIRX_TENSOR_LANES)
          : (tirx_operand_matrix){tensor_buffer(k, op, tirx_operand(op, 0)), {.is_k_major = true}};
  tirx_operand_matrix right = tirx_operand_matrix_of(k, op, 1, columns / ctas);
  tirx_builder leader = tirx_in_leader(k, b);
  b = &leader;
  sums.start = pinned(b, op, sums.start);
  if (!a_is_shared)
    left.buffer.start = pinned(b, op, left.buffer.start);
  if (kind->scale)
    tirx_stage_scales(k, b, op);
  MlirValue instruction = tirx_i32(
      b, instruction_descriptor(op, kind, &left, &right, ctas * TIRX_TENSOR_LANES, columns));
  for (int64_t row = 0; row < sums.shape.extents[0]; row += TIRX_TENSOR_LANES)
    for (int64_t column = 0; column < sums.shape.extents[1]; column += columns) {
      tirx_position corner = tirx_moved(b, tirx_origin(b, 2), 2, (tirx_offset){{row, column}});
      MlirValue target = tensor_pointer(b, &sums, corner);
      MlirValue a = a_is_shared ? tirx_descriptor_at(k, b, &left, corner.at[0]) : (MlirValue){0};
      MlirValue c = pinned(b, op, tirx_descriptor_at(k, b, &right, corner.at[1]));
      a = pinned(b, op, a);
      for (int64_t step = 0; step < depth; step += tirx_instruction_depth(op)) {
        MlirValue operands[SCALED_OPERANDS] = {
            target, {0}, {0}, instruction, tirx_scalar(k, tirx_operand(op, 3))};
        operands[1] = a_is_shared
                          ? tirx_descriptor_deeper(b, &left, a, step)
                          : tensor_pointer(b, &left.buffer,
                                           (tirx_position){{corner.at[0], tirx_i32(b, step)}});
        operands[2] = tirx_descriptor_deeper(b, &right, c, step);
        if (step)
          operands[4] = tirx_bool(b, true);
        MlirOperation mma =
            kind->scale ? multiply_scaled(k, b, op, (tirx_offset){{row, column}}, step, operands)
                        : multiply(b, kind, operands);
        tirx_set_cta_group(k, mma, "ctaGroup");
      }
    }
}

static tirx_spread require_rows(tirx_kernel *k, MlirOperation op, MlirValue tile) {
  tirx_spread spread = tirx_spread_of(k, op, tile);
  tirx_require_tensor_rows(k->run, op, tile);
  return spread;
}

// Loads into `words`, or stores them, and waits for that.
static void transfer(tirx_kernel *k, tirx_builder *b, const tirx_buffer *buffer,
                     const tirx_spread *spread, tirx_values words, bool stores) {
  tirx_position first = tirx_warp_position(k, b, spread);
  int64_t per_word = TIRX_TENSOR_COLUMN_BYTES / buffer->element_bytes;
  int64_t width = tirx_power_of_two_in(spread->shape.extents[1] / per_word,
                                       per_word > 1 ? MAX_PACKED_COLUMNS : MAX_COLUMNS_AT_ONCE);
  for (intptr_t r = 0; r < spread->count / per_word; r += width) {
    MlirValue pointer =
        tensor_pointer(b, buffer, tirx_moved(b, first, 2, spread->offsets[r * per_word]));
    MlirOperation op;
    if (stores) {
      MlirValue vector = tirx_make_vector(b, width, &words.items[r]);
      op = tirx_op(b, "nvvm.tcgen05.st", TIRX_VALUES(pointer, vector));
    } else {
      MlirValue vector = tirx_value(b, "nvvm.tcgen05.ld",
                                    tirx_vector_type(width, tirx_integer_type(b, 32)), 1, &pointer);
      tirx_split_vector(b, vector, width, &words.items[r]);
      op = tirx_definition(vector);
    }
    tirx_set_parsed(op, "shape", "#nvvm.tcgen05_ldst_shape<shape_32x32b>");
  }
  tirx_set_parsed(tirx_op(b, "nvvm.tcgen05.wait", TIRX_NONE), "kind",
                  stores ? "#nvvm.tcgen05_wait<store>" : "#nvvm.tcgen05_wait<load>");
}

void tirx_lower_tensor_read(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer buffer = tensor_buffer(k, op, tirx_operand(op, 0));
  tirx_spread spread = require_rows(k, op, tirx_result(op, 0));
  tirx_values words = tirx_new_values(k, spread.count), elements = tirx_new_values(k, spread.count);
  transfer(k, b, &buffer, &spread, words, false);
  tirx_unpack(b, words.items, buffer.element, spread.count, elements.items);
  tirx_bind(k, tirx_result(op, 0), elements);
}

void tirx_lower_tensor_write(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer buffer = tensor_buffer(k, op, tirx_operand(op, 1));
  tirx_spread spread = require_rows(k, op, tirx_operand(op, 0));
  tirx_values elements = tirx_lowered(k, tirx_operand(op, 0));
  transfer(k, b, &buffer, &spread, tirx_pack(b, elements.count, elements.items), true);
}
