// Products whose sums Hopper's tensor core keeps in too few bits. They run in pieces: a block of
// the result over a stretch of K is summed from zero, and then added in f32. While one warpgroup
// adds, the tensor core works for another.
//
// An async product leaves its last piece in flight, and the wait for it adds that piece. It passes
// from one iteration to the next in variables, which LLVM turns into registers.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "conversion/nvvm/llvm.h"
#include "conversion/nvvm/wgmma.h"

// What a thread needs beside its sums and a piece, and what more for its scales.
enum { WORKING_REGISTERS = 16, SCALING_REGISTERS = 16, NARROWEST_PIECE = 32 };

typedef struct {
  tirx_offset corner;
  tirx_values partial, factors; // In the instruction's order. There may be no factors.
} piece;

static int64_t warpgroup_rows(const tirx_kernel *k, MlirOperation mma) {
  return tirx_shape_of(tirx_type(tirx_result(mma, 0))).extents[0] /
         (k->team.warps / TIRX_WARPGROUP_WARPS);
}

// Wider pieces read A less often, and give the other warpgroups longer to add theirs.
int64_t tirx_piece_columns(tirx_kernel *k, MlirOperation mma) {
  const tirx_mma_kind *kind = tirx_mma_kind_of(k->run->target, mma);
  int64_t columns = tirx_shape_of(tirx_type(tirx_result(mma, 0))).extents[1];
  // Only a marked product is known to have its loop's registers to itself.
  if (!tirx_has(mma, "promoted"))
    return tirx_promoted_columns(kind, columns, k->team.warps);
  int64_t at_launch = tirx_launch_registers((int)tirx_integer(k->launch, "warps", 0));
  int64_t spare = tirx_integer(tirx_team_of(mma), "registers", at_launch) - WORKING_REGISTERS -
                  (tirx_factors_of(mma).ptr ? SCALING_REGISTERS : 0) -
                  warpgroup_rows(k, mma) / TIRX_WGMMA_ROWS * columns / 2;
  int64_t width = tirx_min(tirx_max(2 * spare, NARROWEST_PIECE), TIRX_MMA_MAX_COLUMNS);
  for (width -= width % kind->column_unit; width > kind->column_unit && columns % width;)
    width -= kind->column_unit;
  return width;
}

static intptr_t register_of(const tirx_spread *spread, const piece *part, intptr_t number) {
  return tirx_fragment_register(spread, part->corner.at[0], part->corner.at[1], number);
}

static void add_piece(tirx_builder *b, const tirx_spread *spread, piece *part, tirx_values sums) {
  part->partial = tirx_wgmma_wait(b, 0, part->partial);
  for (intptr_t i = 0; i < part->partial.count; ++i) {
    MlirValue *sum = &sums.items[register_of(spread, part, i)], term = part->partial.items[i];
    *sum = part->factors.count ? tirx_value(b, "math.fma", tirx_type(term),
                                            TIRX_VALUES(term, part->factors.items[i], *sum))
                               : tirx_binary(b, "arith.addf", *sum, term);
  }
}

static tirx_values load_all(tirx_kernel *k, tirx_builder *b, tirx_values variables) {
  tirx_values values = tirx_new_values(k, variables.count);
  for (intptr_t i = 0; i < variables.count; ++i)
    values.items[i] =
        tirx_load(b, variables.items[i], mlirF32TypeGet(k->run->context), TIRX_WORD_BYTES);
  return values;
}

static void store_all(tirx_builder *b, tirx_values values, tirx_values variables) {
  for (intptr_t i = 0; i < values.count; ++i)
    tirx_store(b, values.items[i], variables.items[i], TIRX_WORD_BYTES);
}

static tirx_values zeroed_variables(tirx_kernel *k, tirx_builder *b, intptr_t count) {
  tirx_values variables = tirx_new_values(k, count);
  MlirValue zero = tirx_number(b, mlirF32TypeGet(k->run->context), 0);
  TIRX_EACH (variable, variables)
    *variable = tirx_variable(k, b, zero);
  return variables;
}

// The async promoted product that a loop carries at this position, or null.
static MlirOperation carried_product(MlirOperation loop, intptr_t position) {
  MlirOperation mma = tirx_definition(tirx_operand(tirx_terminator(loop, 0), position));
  return tirx_is(mma, "tile.mma") && tirx_has(mma, "async") && tirx_has(mma, "promoted") &&
                 tirx_parent(mma).ptr == loop.ptr
             ? mma
             : (MlirOperation){0};
}

static bool is_only_awaited(tirx_run *run, MlirValue tile) {
  tirx_ops users = tirx_users(run->arena, tile);
  TIRX_EACH (user, users)
    if (!tirx_is(*user, "async_barrier.wait_mma") || tirx_operand_count(*user) != 1 ||
        tirx_integer(*user, "pending", 0))
      return false;
  return users.count <= 1;
}

static _Noreturn void fail_misplaced(tirx_run *run, MlirOperation mma) {
  tirx_fail(run, mma,
            "an async promoted product must go around an scf.for, and meet a wait_mma of its own, "
            "with nothing pending, on its way back to itself and after the loop");
}

void tirx_start_promotions(tirx_kernel *k, tirx_builder *b, MlirOperation loop) {
  for (intptr_t i = 0; i < tirx_result_count(loop); ++i) {
    MlirOperation mma = carried_product(loop, i);
    if (!mma.ptr)
      continue;
    MlirOperation wait = tirx_definition(tirx_operand(mma, 2));
    if (!is_only_awaited(k->run, tirx_for_carried(loop, i)) ||
        !is_only_awaited(k->run, tirx_result(loop, i)) ||
        tirx_users(k->run->arena, tirx_result(mma, 0)).count != 1 ||
        !tirx_is(wait, "async_barrier.wait_mma") ||
        !tirx_same(tirx_operand(wait, 0), tirx_for_carried(loop, i)))
      fail_misplaced(k->run, mma);
    tirx_require_tensor_cores(k->run, mma);
    int64_t width = tirx_piece_columns(k, mma);
    piece *last = TIRX_NEW(k->run->arena, piece, 1);
    *last = (piece){{{warpgroup_rows(k, mma) - TIRX_WGMMA_ROWS,
                      tirx_shape_of(tirx_type(tirx_result(mma, 0))).extents[1] - width}},
                    zeroed_variables(k, b, width / 2),
                    zeroed_variables(k, b, tirx_factors_of(mma).ptr ? width / 2 : 0)};
    tirx_map_set(k->run->arena, &k->last_pieces, tirx_for_carried(loop, i).ptr, last);
    tirx_map_set(k->run->arena, &k->last_pieces, tirx_result(loop, i).ptr, last);
    tirx_map_set(k->run->arena, &k->last_pieces, tirx_result(mma, 0).ptr, last);
  }
}

bool tirx_finish_promotion(tirx_kernel *k, tirx_builder *b, MlirOperation wait) {
  const piece *last =
      tirx_operand_count(wait) ? tirx_map_get(&k->last_pieces, tirx_operand(wait, 0).ptr) : NULL;
  if (!last)
    return false;
  tirx_spread spread = tirx_spread_of(k, wait, tirx_operand(wait, 0));
  tirx_require_fragments(k->run, wait, tirx_operand(wait, 0));
  tirx_values sums = {0}, before = tirx_lowered(k, tirx_operand(wait, 0));
  TIRX_EACH (sum, before)
    TIRX_PUSH(k->run->arena, &sums, *sum);
  piece part = {last->corner, load_all(k, b, last->partial), load_all(k, b, last->factors)};
  add_piece(b, &spread, &part, sums);
  store_all(b, part.partial, last->partial);
  tirx_bind(k, tirx_result(wait, 0), sums);
  return true;
}

// The next piece takes the registers of the last, after the additions that read them. Otherwise
// ptxas puts those off, and spills for it.
static void reclaim_registers(tirx_wgmma *self, tirx_builder *b, piece *part) {
  tirx_values tied = {0};
  for (intptr_t i = 0; i < part->partial.count; ++i) {
    TIRX_PUSH(b->run->arena, &tied, part->partial.items[i]);
    TIRX_PUSH(b->run->arena, &tied, self->sums.items[register_of(&self->spread, part, i)]);
  }
  tied = tirx_inline_ptx(b, (tirx_assembly){"wgmma.fence.sync.aligned;", .updated = tied});
  for (intptr_t i = 0; i < part->partial.count; ++i) {
    part->partial.items[i] = *tied.items++;
    self->sums.items[register_of(&self->spread, part, i)] = *tied.items++;
  }
}

// LLVM would move the making of the factors down to their use, past the loads of the next ones.
// Those would then need a copy, and the products would wait for it.
static tirx_values pinned_factors(tirx_kernel *k, MlirOperation mma) {
  tirx_values pinned = {0};
  if (!tirx_factors_of(mma).ptr)
    return pinned;
  tirx_values factors = tirx_lowered(k, tirx_factors_of(mma));
  tirx_map pins = {0};
  TIRX_EACH (factor, factors) {
    if (tirx_definition(*factor).ptr && !tirx_map_get(&pins, factor->ptr)) {
      tirx_builder b = tirx_after(k->run, tirx_definition(*factor));
      tirx_values pin = tirx_inline_ptx(&b, (tirx_assembly){"", .updated = TIRX_LISTED(*factor)});
      tirx_map_set(k->run->arena, &pins, factor->ptr, pin.items[0].ptr);
    }
    TIRX_PUSH(k->run->arena, &pinned, tirx_mapped(&pins, *factor));
  }
  return pinned;
}

static void issue_piece(tirx_wgmma *self, tirx_builder *b, piece *part, tirx_offset corner,
                        int64_t start, tirx_values factors) {
  reclaim_registers(self, b, part);
  int64_t end = tirx_min(start + self->kind->promotion_depth, self->depth);
  *part = (piece){corner, tirx_wgmma_issue(self, b, corner, start, end, part->partial, false)};
  tirx_op(b, "nvvm.wgmma.commit.group.sync.aligned", TIRX_NONE);
  for (intptr_t i = 0; factors.count && i < part->partial.count; ++i)
    TIRX_PUSH(b->run->arena, &part->factors, factors.items[register_of(&self->spread, part, i)]);
}

void tirx_promote(tirx_wgmma *self, tirx_builder *b) {
  tirx_kernel *k = self->k;
  const piece *last = tirx_map_get(&k->last_pieces, tirx_result(self->op, 0).ptr);
  if (tirx_has(self->op, "async") && !last)
    fail_misplaced(k->run, self->op);
  tirx_values factors = pinned_factors(k, self->op);
  piece part = last ? (piece){last->corner, load_all(k, b, last->partial)} : (piece){0};
  for (int64_t row = 0; row < warpgroup_rows(k, self->op); row += TIRX_WGMMA_ROWS)
    for (int64_t column = 0; column < self->spread.shape.extents[1]; column += self->columns)
      for (int64_t start = 0; start < self->depth; start += self->kind->promotion_depth) {
        if (row || column || start)
          add_piece(b, &self->spread, &part, self->sums);
        issue_piece(self, b, &part, (tirx_offset){{row, column}}, start, factors);
      }
  if (last) {
    store_all(b, part.partial, last->partial);
    store_all(b, part.factors, last->factors);
  } else {
    add_piece(b, &self->spread, &part, self->sums);
  }
}
