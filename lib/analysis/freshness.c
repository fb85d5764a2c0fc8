#include "analysis/freshness.h"

#include "analysis/access.h"
#include "ir/builder.h"

typedef struct {
  tirx_arena *arena;
  MlirOperation loop;
  // From values to themselves if they are fresh, and otherwise to the loop; by `is_reduced`.
  tirx_map answers[2];
  bool is_reduced; // Then one fresh element is enough.
  int depth;
} search;

enum { MAX_DEPTH = 256 };

static bool is_fresh(search *self, MlirValue tile);

static bool is_made_fresh(search *self, MlirValue tile) {
  MlirOperation op = tirx_definition(tile);
  if (!op.ptr) {
    for (intptr_t i = 0; tirx_is(self->loop, "scf.for") && i < tirx_result_count(self->loop); ++i)
      if (tirx_same(tirx_for_carried(self->loop, i), tile))
        return is_fresh(self, tirx_operand(tirx_terminator(self->loop, 0), i));
    return false;
  }
  if (tirx_is(op, "tile.mma"))
    return true;
  if (mlirOperationGetNumRegions(op)) {
    intptr_t position = mlirOpResultGetResultNumber(tile);
    bool is_fresh_in_all = tirx_is(op, "scf.if") || tirx_is(op, "scf.for");
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op) && is_fresh_in_all; ++i)
      is_fresh_in_all = is_fresh(self, tirx_operand(tirx_terminator(op, i), position));
    return is_fresh_in_all;
  }
  // LLVM may settle a condition, or make a copy of the loop for each outcome.
  if (tirx_is(op, "arith.select") && !self->is_reduced)
    return is_fresh(self, tirx_operand(op, 0)) ||
           (is_fresh(self, tirx_operand(op, 1)) && is_fresh(self, tirx_operand(op, 2)));
  bool reads = tirx_is_access(op) || tirx_is(op, "tile.read");
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue operand = tirx_operand(op, i);
    if (reads ? tirx_is_defined_in(operand, self->loop) : is_fresh(self, operand))
      return true;
  }
  return false;
}

static bool is_fresh(search *self, MlirValue tile) {
  if (!tirx_is_tile(tile) || !tirx_is_defined_in(tile, self->loop) || self->depth == MAX_DEPTH)
    return false;
  tirx_map *answers = &self->answers[self->is_reduced];
  if (!tirx_map_get(answers, tile.ptr)) {
    tirx_map_set(self->arena, answers, tile.ptr, self->loop.ptr); // It may reach itself.
    bool was_reduced = self->is_reduced;
    self->is_reduced |= tirx_is(tirx_definition(tile), "tile.reduce");
    ++self->depth;
    if (is_made_fresh(self, tile))
      tirx_map_set(self->arena, answers, tile.ptr, tile.ptr);
    --self->depth;
    self->is_reduced = was_reduced;
  }
  return tirx_map_get(answers, tile.ptr) == tile.ptr;
}

bool tirx_may_outlast_iteration(tirx_arena *arena, MlirValue tile, MlirOperation user) {
  for (MlirOperation op = user; op.ptr && !tirx_is(op, "tile.launch"); op = tirx_parent(op))
    if (tirx_is(op, "scf.for") || tirx_is(op, "scf.while"))
      return !is_fresh(&(search){arena, op}, tile);
  return false;
}
