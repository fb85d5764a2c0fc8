// Products on Hopper's tensor cores. They are inline PTX: nvvm.wgmma.mma_async takes no A from
// registers, and its fence and wait do not keep LLVM from moving the accumulators' other uses.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { ROWS = 64, MATRIX = 8, A_WORDS = 4 };

typedef struct {
  tirx_kernel *k;
  tirx_spread spread; // Of the accumulator.
  tirx_values sums;
  bool starts_from_zero;
  const char *type;
  int64_t columns, depth;
  bool a_is_in_registers;
  tirx_spread a_spread;
  tirx_operand_matrix a, b;
} product;

// Passes values through an instruction, so that nothing that uses them can move across it.
static tirx_values tie(tirx_builder *b, const char *text, tirx_values values) {
  return tirx_inline_ptx(b, (tirx_assembly){text, .updated = values});
}

static tirx_spread require_fragments(tirx_kernel *k, MlirOperation op, MlirValue tile) {
  tirx_spread spread = tirx_spread_of(k, op, tile);
  int warps = k->team.warps;
  bool fits = warps % TIRX_WARPGROUP_WARPS == 0 && k->team.first_warp % TIRX_WARPGROUP_WARPS == 0 &&
              spread.shape.extents[0] % ((int64_t)warps / TIRX_WARPGROUP_WARPS * ROWS) == 0;
  tirx_layout wanted = fits ? tirx_wgmma_layout(&spread.shape, warps) : spread.layout;
  if (!fits || !tirx_same_threads(&wanted, &spread.layout))
    tirx_fail(k->run, op, "%s is not laid out as wgmma on %d warps from warp %d needs it",
              tirx_type_text(tirx_type(tile)).text, warps, k->team.first_warp);
  return spread;
}

// The instruction's order: for each 8 columns, a pair in the upper rows and one in the lower.
static intptr_t fragment_register(const tirx_spread *spread, int64_t row, int64_t column,
                                  intptr_t number) {
  return tirx_register_at(spread, (tirx_offset){{row + number / 2 % 2 * MATRIX,
                                                 column + number / 4 * MATRIX + number % 2}});
}

// All of A as words, in the order of the instructions: by block of rows, then by depth.
static tirx_values pack_a(const product *self, tirx_builder *b, tirx_values elements,
                          int64_t rows) {
  tirx_values words = {0};
  for (int64_t row = 0; row < rows; row += ROWS)
    for (intptr_t i = 0; i < self->depth / 2; i += 2) {
      MlirValue pair[] = {elements.items[fragment_register(&self->a_spread, row, 0, i)],
                          elements.items[fragment_register(&self->a_spread, row, 0, i + 1)]};
      MlirValue word = tirx_pack(b, 2, pair).items[0];
      TIRX_PUSH(b->run->arena, &words, word);
    }
  return words;
}

// `inputs` is A's words or descriptor, and B's descriptor.
static void issue(product *self, tirx_builder *b, tirx_offset corner, tirx_values inputs,
                  bool accumulates) {
  tirx_arena *arena = b->run->arena;
  intptr_t count = self->columns / 2;
  const char *a = self->a_is_in_registers ? tirx_operand_list(arena, count, A_WORDS)
                                          : tirx_arena_format(arena, "$%d", (int)count);
  const char *transpose_a = self->a_is_in_registers     ? ""
                            : self->a.matrix.is_k_major ? " 0,"
                                                        : " 1,";
  tirx_assembly assembly = {
      tirx_arena_format(
          arena, "wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s %s, %s, $%d, %d, 1, 1,%s %d;",
          (int)self->columns, self->type, self->type, tirx_operand_list(arena, 0, count), a,
          (int)(count + inputs.count - 1), accumulates, transpose_a, !self->b.matrix.is_k_major),
      .output_count = accumulates ? 0 : count, .output_type = mlirF32TypeGet(b->run->context),
      .inputs = inputs};
  for (intptr_t i = 0; i < count && accumulates; ++i)
    TIRX_PUSH(arena, &assembly.updated,
              self->sums.items[fragment_register(&self->spread, corner.at[0], corner.at[1], i)]);
  tirx_values results = tirx_inline_ptx(b, assembly);
  for (intptr_t i = 0; i < count; ++i)
    self->sums.items[fragment_register(&self->spread, corner.at[0], corner.at[1], i)] =
        results.items[i];
}

// The fence orders earlier writes to the registers that the products are about to read.
static void fence(product *self, tirx_builder *b, tirx_values a_words) {
  tirx_values tied = {0};
  TIRX_EACH (word, a_words)
    TIRX_PUSH(b->run->arena, &tied, *word);
  for (intptr_t i = 0; i < self->sums.count && !self->starts_from_zero; ++i)
    TIRX_PUSH(b->run->arena, &tied, self->sums.items[i]);
  tied = tie(b, "wgmma.fence.sync.aligned;", tied);
  for (intptr_t i = 0; i < tied.count; ++i)
    *(i < a_words.count ? &a_words.items[i] : &self->sums.items[i - a_words.count]) = tied.items[i];
}

static void issue_all(product *self, tirx_builder *b, MlirOperation op) {
  tirx_kernel *k = self->k;
  int64_t rows = self->spread.shape.extents[0] / (k->team.warps / TIRX_WARPGROUP_WARPS);
  tirx_values a_words = {0};
  if (self->a_is_in_registers)
    a_words = pack_a(self, b, tirx_lowered(k, tirx_operand(op, 0)), rows);
  MlirValue first_row = tirx_mul_by(b, tirx_div_by(b, k->team.warp, TIRX_WARPGROUP_WARPS), rows);
  fence(self, b, a_words);
  for (int64_t depth = 0; depth < self->depth; depth += TIRX_MMA_DEPTH)
    for (int64_t row = 0; row < rows; row += ROWS)
      for (int64_t column = 0; column < self->spread.shape.extents[1]; column += self->columns) {
        MlirValue inputs[A_WORDS + 1];
        intptr_t count = 0;
        for (; self->a_is_in_registers && count < A_WORDS; ++count)
          inputs[count] =
              a_words.items[(row / ROWS * self->depth + depth) / TIRX_MMA_DEPTH * A_WORDS + count];
        if (!self->a_is_in_registers)
          inputs[count++] = tirx_descriptor_deeper(
              b, &self->a, tirx_descriptor_at(k, b, &self->a, tirx_add_by(b, first_row, row)),
              depth);
        inputs[count++] = tirx_descriptor_deeper(
            b, &self->b, tirx_descriptor_at(k, b, &self->b, tirx_i32(b, column)), depth);
        issue(self, b, (tirx_offset){{row, column}}, (tirx_values){inputs, count, count},
              depth || !self->starts_from_zero);
      }
  tirx_op(b, "nvvm.wgmma.commit.group.sync.aligned", TIRX_NONE);
}

static tirx_values wait(tirx_builder *b, int64_t pending, tirx_values sums) {
  return tie(b, tirx_arena_format(b->run->arena, "wgmma.wait_group.sync.aligned %d;", (int)pending),
             sums);
}

void tirx_lower_wgmma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  const char *reason;
  MlirValue a = tirx_operand(op, 0), result = tirx_result(op, 0);
  if (!tirx_suits_tensor_cores(k->run, op, &reason))
    tirx_fail(k->run, op, "this product cannot use wgmma: %s", reason);
  if (!mlirTypeIsAF32(tirx_element(tirx_type(result))))
    tirx_fail(k->run, op, "wgmma needs an f32 accumulator");
  product self = {.k = k,
                  .spread = require_fragments(k, op, result),
                  .starts_from_zero = tirx_is_zero(tirx_operand(op, 2)),
                  .type = mlirTypeIsABF16(tirx_element(tirx_type(a))) ? "bf16" : "f16",
                  .depth = tirx_shape_of(tirx_type(a)).extents[1],
                  .a_is_in_registers = tirx_is_tile(a)};
  self.columns = tirx_min(self.spread.shape.extents[1], TIRX_MMA_MAX_COLUMNS);
  if (self.a_is_in_registers)
    self.a_spread = require_fragments(k, op, a);
  else
    self.a = tirx_operand_matrix_of(k, op, 0, ROWS);
  self.b = tirx_operand_matrix_of(k, op, 1, self.columns);
  tirx_values initial = tirx_lowered(k, tirx_operand(op, 2));
  TIRX_EACH (sum, initial)
    TIRX_PUSH(k->run->arena, &self.sums, *sum);
  issue_all(&self, b, op);
  tirx_bind(k, result, tirx_has(op, "async") ? self.sums : wait(b, 0, self.sums));
}

void tirx_lower_wait_mma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (k->run->target->mma != TIRX_MMA_WGMMA)
    tirx_fail(k->run, op, "%s has no wgmma to wait for", k->run->target->name);
  tirx_values sums = {0};
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (!mlirTypeIsAF32(tirx_element(tirx_type(tirx_operand(op, i)))))
      tirx_fail(k->run, op, "operand %d is not an f32 accumulator", (int)i);
    tirx_values tile = tirx_lowered(k, tirx_operand(op, i));
    TIRX_EACH (sum, tile)
      TIRX_PUSH(k->run->arena, &sums, *sum);
  }
  MlirValue *settled = wait(b, tirx_integer(op, "pending", 0), sums).items;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    intptr_t count = tirx_lowered(k, tirx_operand(op, i)).count;
    tirx_bind(k, tirx_result(op, i), (tirx_values){settled, count, count});
    settled += count;
  }
}
