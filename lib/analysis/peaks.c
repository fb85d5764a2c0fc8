#include "analysis/peaks.h"

#include "analysis/drift.h"
#include "ir/builder.h"

typedef struct {
  tirx_drifts drifts;
  tirx_map is_peak, is_affected;
  bool hopes_for_totals; // What is assumed of the vectors that control flow carries.
} prover;

static bool is_loop(MlirOperation op) { return tirx_is(op, "scf.for"); }

// The value that this operand becomes in a loop's body, and after the loop or branch.
static void find_successors(MlirOperation op, intptr_t position, MlirValue *out_successors) {
  if (is_loop(op))
    position -= TIRX_FOR_FIRST_CARRIED;
  else if (tirx_is(op, "scf.yield"))
    op = tirx_parent(op);
  if (position < 0 || !(is_loop(op) || tirx_is(op, "scf.if")) || !tirx_result_count(op))
    return;
  out_successors[0] = tirx_result(op, position);
  if (is_loop(op))
    out_successors[1] = tirx_for_carried(op, position);
}

bool tirx_is_running_maximum(MlirOperation op) {
  MlirOperation loop = tirx_parent(op);
  if (!tirx_is_maximum(op) || !is_loop(loop) || !tirx_is_tile(tirx_result(op, 0)))
    return false;
  MlirType type = tirx_type(tirx_result(op, 0));
  if (mlirShapedTypeGetRank(type) != 1 || !mlirTypeIsAF32(tirx_element(type)))
    return false;
  for (intptr_t i = 0; i < tirx_result_count(loop); ++i)
    if (tirx_same(tirx_operand(tirx_terminator(loop, 0), i), tirx_result(op, 0)) &&
        (tirx_same(tirx_operand(op, 0), tirx_for_carried(loop, i)) ||
         tirx_same(tirx_operand(op, 1), tirx_for_carried(loop, i))))
      return true;
  return false;
}

// The values that `start` reaches through control flow, and through maxima or through any op.
static tirx_map reach(tirx_arena *arena, MlirValue start, bool through_any) {
  tirx_map reached = {0};
  tirx_values pending = {0};
  for (TIRX_PUSH(arena, &pending, start); pending.count;) {
    MlirValue value = pending.items[--pending.count];
    if (!value.ptr || tirx_map_get(&reached, value.ptr))
      continue;
    tirx_map_set(arena, &reached, value.ptr, value.ptr);
    for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
         use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      MlirValue successors[2] = {0};
      if (mlirOperationGetNumRegions(user) || tirx_op_is_terminator(user))
        find_successors(user, mlirOpOperandGetOperandNumber(use), successors);
      else if (through_any ? tirx_result_count(user) == 1 && tirx_is_tile(tirx_result(user, 0))
                           : tirx_is_maximum(user))
        successors[0] = tirx_result(user, 0);
      TIRX_PUSH(arena, &pending, successors[0]);
      TIRX_PUSH(arena, &pending, successors[1]);
    }
  }
  return reached;
}

static bool is_in(const tirx_map *set, MlirValue value) { return tirx_map_get(set, value.ptr); }

// Control flow carries one peak, and beside it sums that are scaled by that peak. Gives the peak's
// position, or -1.
static intptr_t peak_position(const prover *self, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    if (is_in(&self->is_peak, tirx_result(op, i)))
      return i;
  return -1;
}

static bool is_total(const prover *self, MlirValue sum) {
  return self->hopes_for_totals && mlirShapedTypeGetRank(tirx_type(sum)) == 1;
}

// Whether the operands of `op` from `first` on are what `assume` takes them for.
static bool hands_on(prover *self, MlirOperation op, intptr_t first, MlirOperation carrier) {
  intptr_t position = peak_position(self, carrier);
  MlirValue peak = position < 0 ? (MlirValue){0} : tirx_operand(op, first + position);
  if (peak.ptr && !tirx_drift_of(&self->drifts, peak))
    peak.ptr = NULL;
  else if (peak.ptr && !tirx_is_peak(&self->drifts, peak))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue value = tirx_operand(op, i);
    bool is_sum =
        position >= 0 && i >= first && is_in(&self->is_affected, tirx_result(carrier, i - first));
    if (is_sum && i == first + position)
      continue;
    if (is_sum ? !tirx_is_sum_under(&self->drifts, value, peak, is_total(self, value))
               : tirx_drift_of(&self->drifts, value) != NULL)
      return false;
  }
  return true;
}

static void assume(prover *self, MlirOperation carrier,
                   MlirValue (*value_at)(MlirOperation op, intptr_t position)) {
  intptr_t position = peak_position(self, carrier);
  for (intptr_t i = 0; position >= 0 && i < tirx_result_count(carrier); ++i) {
    MlirValue value = value_at(carrier, i);
    if (i == position)
      tirx_assume_peak(&self->drifts, value);
    else if (is_in(&self->is_affected, value))
      tirx_assume_sum(&self->drifts, value, value_at(carrier, position), is_total(self, value));
  }
}

static bool follow(prover *self, MlirOperation op) {
  MlirOperation parent = tirx_parent(op);
  if (tirx_is(op, "scf.yield") && (is_loop(parent) || tirx_is(parent, "scf.if")))
    return hands_on(self, op, 0, parent);
  if (!is_loop(op) && !tirx_is(op, "scf.if"))
    return tirx_follow_drift(&self->drifts, op);
  if (is_loop(op) && !hands_on(self, op, TIRX_FOR_FIRST_CARRIED, op))
    return false;
  if (is_loop(op))
    assume(self, op, tirx_for_carried);
  assume(self, op, tirx_result);
  return true;
}

static tirx_lag_proof attempt(prover self, tirx_ops ops) {
  TIRX_EACH (op, ops)
    if (!follow(&self, *op))
      return (tirx_lag_proof){.obstacle = *op};
  return self.drifts.proof;
}

tirx_lag_proof tirx_prove_lag(tirx_run *run, MlirOperation maximum) {
  MlirValue peak = tirx_result(maximum, 0);
  tirx_ops ops = tirx_collect(run->arena, tirx_enclosing(maximum, "tile.launch"), NULL);
  prover self = {{run->arena}, reach(run->arena, peak, false), reach(run->arena, peak, true)};
  tirx_lag_proof proof = attempt(self, ops);
  self.hopes_for_totals = true;
  return proof.obstacle.ptr ? attempt(self, ops) : proof;
}
