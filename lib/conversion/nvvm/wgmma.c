// Products on Hopper's tensor cores. They are inline PTX: nvvm.wgmma.mma_async takes no A from
// registers, and its fence and wait do not keep LLVM from moving the accumulators' other uses.
#include "conversion/nvvm/wgmma.h"

#include "analysis/distribution.h"
#include "analysis/freshness.h"
#include "conversion/nvvm/llvm.h"

enum { ROWS = TIRX_WGMMA_ROWS, MATRIX = 8, A_WORDS = 4 };

// Passes values through an instruction, so that nothing that uses them can move across it.
static tirx_values tie(tirx_builder *b, const char *text, tirx_values values) {
  return tirx_inline_ptx(b, (tirx_assembly){text, .updated = values});
}

static tirx_spread require_fragments(tirx_kernel *k, MlirOperation op, MlirValue tile) {
  tirx_spread spread = tirx_spread_of(k, op, tile);
  tirx_require_fragments(k->run, op, tile);
  return spread;
}

intptr_t tirx_fragment_register(const tirx_spread *spread, int64_t row, int64_t column,
                                intptr_t number) {
  return tirx_register_at(spread, (tirx_offset){{row + number / 2 % 2 * MATRIX,
                                                 column + number / 4 * MATRIX + number % 2}});
}

// All of A as words, in the order of the instructions: by block of rows, then by depth.
static tirx_values pack_a(const tirx_wgmma *self, tirx_builder *b, tirx_values elements,
                          int64_t rows) {
  tirx_values words = {0};
  for (int64_t row = 0; row < rows; row += ROWS)
    for (intptr_t i = 0; i < self->depth / 2; i += 2) {
      MlirValue pair[] = {elements.items[tirx_fragment_register(&self->a_spread, row, 0, i)],
                          elements.items[tirx_fragment_register(&self->a_spread, row, 0, i + 1)]};
      MlirValue word = tirx_pack(b, 2, pair).items[0];
      TIRX_PUSH(b->run->arena, &words, word);
    }
  return words;
}

// ptxas 13.0 may give the registers of an A that stays the same around a loop to a later product's
// A, though the next iteration needs them. It drops a mov, so the copy is a permutation.
static void copy_a(tirx_wgmma *self, tirx_builder *b) {
  TIRX_EACH (word, self->a_words) {
    tirx_assembly copy = {"prmt.b32 $0, $1, 0, 0x3210;", 1, tirx_type(*word),
                          .inputs = TIRX_LISTED(*word)};
    *word = tirx_inline_ptx(b, copy).items[0];
  }
}

static MlirValue *sum_at(const tirx_wgmma *self, tirx_offset corner, intptr_t number) {
  return &self->sums
              .items[tirx_fragment_register(&self->spread, corner.at[0], corner.at[1], number)];
}

// A's words or descriptor, and B's descriptor.
static tirx_values inputs_at(const tirx_wgmma *self, tirx_builder *b, tirx_offset corner,
                             int64_t depth) {
  tirx_kernel *k = self->k;
  tirx_values inputs = tirx_new_values(k, self->a_is_in_registers ? A_WORDS + 1 : 2);
  for (intptr_t i = 0; self->a_is_in_registers && i < A_WORDS; ++i)
    inputs.items[i] =
        self->a_words.items[(corner.at[0] / ROWS * self->depth + depth) / self->step * A_WORDS + i];
  if (!self->a_is_in_registers) {
    MlirValue row = tirx_add_by(b, self->first_row, corner.at[0]);
    MlirValue low_word = tirx_add(b, tirx_descriptor_at(k, b, &self->a, row), self->a_anchor);
    inputs.items[0] = tirx_descriptor_deeper(b, &self->a, low_word, depth);
  }
  inputs.items[inputs.count - 1] = tirx_descriptor_deeper(
      b, &self->b, tirx_descriptor_at(k, b, &self->b, tirx_i32(b, corner.at[1])), depth);
  return inputs;
}

// What follows scale-d: the signs of float operands, and whether they are transposed.
static const char *immediates(const tirx_wgmma *self) {
  if (!self->kind->transposes)
    return self->kind->is_integer ? "" : ", 1, 1";
  const char *transpose_a = self->a_is_in_registers     ? ""
                            : self->a.matrix.is_k_major ? " 0,"
                                                        : " 1,";
  return tirx_arena_format(self->k->run->arena, ", 1, 1,%s %d", transpose_a,
                           !self->b.matrix.is_k_major);
}

// One statement holds all the instructions, because LLVM's time grows with the tied operands.
tirx_values tirx_wgmma_issue(const tirx_wgmma *self, tirx_builder *b, tirx_offset corner,
                             int64_t start, int64_t end, tirx_values sums, bool accumulates) {
  tirx_arena *arena = b->run->arena;
  intptr_t count = self->columns / 2;
  const char *text = self->before ? self->before : "",
             *accumulator = tirx_operand_list(arena, 0, count);
  tirx_values inputs = {0};
  for (int64_t depth = start; depth < end; depth += self->step) {
    intptr_t first = count + inputs.count;
    tirx_values own = inputs_at(self, b, corner, depth);
    TIRX_EACH (input, own)
      TIRX_PUSH(arena, &inputs, *input);
    const char *a = self->a_is_in_registers ? tirx_operand_list(arena, first, A_WORDS)
                                            : tirx_arena_format(arena, "$%d", (int)first);
    text = tirx_arena_format(
        arena, "%s%swgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s %s, %s, $%d, %d%s;", text,
        *text ? "\n\t" : "", (int)self->columns, (int)self->step,
        self->kind->is_integer ? "s32" : "f32",
        tirx_format_facts_of(tirx_operand_format(self->op, 0)).name,
        tirx_format_facts_of(tirx_operand_format(self->op, 1)).name, accumulator, a,
        (int)(count + inputs.count - 1), accumulates || depth > start, immediates(self));
  }
  if (self->after)
    text = tirx_arena_format(arena, "%s\n\t%s", text, self->after);
  TIRX_EXPECT_ITEMS(self->sums);
  MlirType *types = TIRX_NEW(arena, MlirType, count);
  for (intptr_t i = 0; i < count; ++i)
    types[i] = tirx_type(self->sums.items[0]);
  return tirx_inline_ptx(b, (tirx_assembly){text, count - sums.count, .updated = sums,
                                            .inputs = inputs, .output_types = types});
}

// The fence orders earlier writes to the registers that the products are about to read.
static void fence(tirx_wgmma *self, tirx_builder *b, bool reads_sums) {
  tirx_values tied = {0}, a_words = self->a_words;
  TIRX_EACH (word, a_words)
    TIRX_PUSH(b->run->arena, &tied, *word);
  for (intptr_t i = 0; i < self->sums.count && reads_sums; ++i)
    TIRX_PUSH(b->run->arena, &tied, self->sums.items[i]);
  tied = tie(b, "wgmma.fence.sync.aligned;", tied);
  TIRX_EACH (word, a_words)
    *word = *tied.items++;
  for (intptr_t i = 0; i < self->sums.count && reads_sums; ++i)
    self->sums.items[i] = tied.items[i];
}

tirx_values tirx_wgmma_wait(tirx_builder *b, int64_t pending, tirx_values sums) {
  return tie(b, tirx_arena_format(b->run->arena, "wgmma.wait_group.sync.aligned %d;", (int)pending),
             sums);
}

static void issue_all(tirx_wgmma *self, tirx_builder *b, int64_t rows) {
  bool starts_from_zero = tirx_is_zero(tirx_operand(self->op, 2));
  // Several blocks take turns, a step at a time.
  bool is_one_block = rows == ROWS && self->columns == self->spread.shape.extents[1];
  // ptxas makes worse code of the other products if their operands come before the fence.
  bool is_one_statement = is_one_block && !starts_from_zero && !self->a_is_in_registers;
  bool waits = !tirx_has(self->op, "async");
  if (is_one_statement) {
    self->before = "wgmma.fence.sync.aligned;";
    self->after = waits ? "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 0;"
                        : "wgmma.commit_group.sync.aligned;";
  } else {
    fence(self, b, !starts_from_zero);
  }
  int64_t stretch = is_one_block ? self->depth : self->step;
  for (int64_t depth = 0; depth < self->depth; depth += stretch)
    for (int64_t row = 0; row < rows; row += ROWS)
      for (int64_t column = 0; column < self->spread.shape.extents[1]; column += self->columns) {
        tirx_offset corner = {{row, column}};
        tirx_values sums = {0};
        for (intptr_t i = 0; i < self->columns / 2 && (depth || !starts_from_zero); ++i)
          TIRX_PUSH(b->run->arena, &sums, *sum_at(self, corner, i));
        sums = tirx_wgmma_issue(self, b, corner, depth, depth + stretch, sums, sums.count > 0);
        for (intptr_t i = 0; i < sums.count; ++i)
          *sum_at(self, corner, i) = sums.items[i];
      }
  if (is_one_statement)
    return;
  tirx_op(b, "nvvm.wgmma.commit.group.sync.aligned", TIRX_NONE);
  if (waits)
    self->sums = tirx_wgmma_wait(b, 0, self->sums);
}

// If A stays the same around a loop, ptxas keeps all its descriptors. With many it runs out of
// uniform registers, and then uses none at all. So they are made to depend on a bit of B's
// descriptor that is always zero.
static MlirValue anchor_for_a(const tirx_wgmma *self, tirx_builder *b) {
  enum { FEW_DESCRIPTORS = 8, UNUSED_BIT = 1 << 14 };
  if (self->a_is_in_registers || self->depth / self->step <= FEW_DESCRIPTORS)
    return tirx_i32(b, 0);
  MlirValue low_word = tirx_descriptor_at(self->k, b, &self->b, tirx_i32(b, 0));
  tirx_assembly mask = {"and.b32 $0, $1, $2;", 1, tirx_type(low_word),
                        .inputs = TIRX_LISTED(low_word, tirx_i32(b, UNUSED_BIT))};
  return tirx_inline_ptx(b, mask).items[0];
}

void tirx_lower_wgmma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue a = tirx_operand(op, 0), result = tirx_result(op, 0);
  tirx_require_tensor_cores(k->run, op);
  if (tirx_element_bytes(tirx_type(result)) != TIRX_WORD_BYTES)
    tirx_fail(k->run, op, "wgmma needs an f32 accumulator");
  if (tirx_is_tile(a) && tirx_element_bytes(tirx_type(a)) != 2)
    tirx_fail(k->run, op, "only an operand of f16 or bf16 can stay in registers");
  tirx_wgmma self = {.k = k,
                     .spread = require_fragments(k, op, result),
                     .op = op,
                     .kind = tirx_mma_kind_of(k->run->target, op),
                     .depth = tirx_shape_of(tirx_type(a)).extents[1],
                     .step = tirx_instruction_depth(op),
                     .a_is_in_registers = tirx_is_tile(a)};
  bool is_promoted = tirx_is_promoted(k->run->target, op);
  int64_t rows = self.spread.shape.extents[0] / (k->team.warps / TIRX_WARPGROUP_WARPS);
  int64_t columns = self.spread.shape.extents[1];
  self.columns = is_promoted ? tirx_piece_columns(k, op) : tirx_min(columns, TIRX_MMA_MAX_COLUMNS);
  if (self.a_is_in_registers) {
    self.a_spread = require_fragments(k, op, a);
    self.a_words = pack_a(&self, b, tirx_lowered(k, a), rows);
    if (tirx_may_outlast_iteration(k->run->arena, a, op))
      copy_a(&self, b);
  } else {
    self.a = tirx_operand_matrix_of(k, op, 0, ROWS);
  }
  self.b = tirx_operand_matrix_of(k, op, 1, self.columns);
  self.a_anchor = anchor_for_a(&self, b);
  self.first_row = tirx_mul_by(b, tirx_div_by(b, k->team.warp, TIRX_WARPGROUP_WARPS), rows);
  tirx_values initial = tirx_lowered(k, tirx_operand(op, 2));
  TIRX_EACH (sum, initial)
    TIRX_PUSH(k->run->arena, &self.sums, *sum);
  if (is_promoted)
    tirx_promote(&self, b);
  else
    issue_all(&self, b, rows);
  tirx_bind(k, result, self.sums);
}

void tirx_lower_wait_mma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (k->run->target->mma != TIRX_MMA_WGMMA)
    tirx_fail(k->run, op, "%s has no wgmma to wait for", k->run->target->name);
  if (tirx_finish_promotion(k, b, op))
    return;
  tirx_values sums = {0};
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (tirx_element_bytes(tirx_type(tirx_operand(op, i))) != TIRX_WORD_BYTES)
      tirx_fail(k->run, op, "operand %d is not an f32 or i32 accumulator", (int)i);
    tirx_values tile = tirx_lowered(k, tirx_operand(op, i));
    TIRX_EACH (sum, tile)
      TIRX_PUSH(k->run->arena, &sums, *sum);
  }
  MlirValue *settled = tirx_wgmma_wait(b, tirx_integer(op, "pending", 0), sums).items;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    intptr_t count = tirx_lowered(k, tirx_operand(op, i)).count;
    tirx_bind(k, tirx_result(op, i), (tirx_values){settled, count, count});
    settled += count;
  }
}
