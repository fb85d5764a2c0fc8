// A phase of an mbarrier ends when exactly its arrivals and its expected bytes have come.
#include "analysis/access.h"
#include "transforms/verify/verify.h"

typedef struct {
  tirx_run *run;
  MlirOperation op;
  const char *name;
  tirx_ops arrivals, waits, copies;
} mbarriers;

// The arrivals that one run of the op makes; 0 while its warps are open.
static int64_t weight_of(MlirOperation arrive) {
  if (tirx_text_is(arrive, "by", "threads"))
    return tirx_warps_at(arrive);
  return tirx_text_is(arrive, "by", "cp_async") ? (int64_t)tirx_warps_at(arrive) * TIRX_WARP_LANES
                                                : 1;
}

static const char *const counting_rule =
    "arrives once for each warp by threads, for each thread by cp_async, and else once";

static void verify_multiple(const mbarriers *self) {
  int64_t unit = 0, expected = tirx_integer(self->op, "arrivals", 1);
  TIRX_EACH (arrive, self->arrivals)
    for (int64_t rest = weight_of(*arrive); rest;) {
      int64_t remainder = unit % rest;
      unit = rest;
      rest = remainder;
    }
  if (unit && expected % unit)
    tirx_reject(self->run, self->op, self->arrivals, counting_rule,
                "a phase of %s takes %lld arrivals, but they come %lld at a time", self->name,
                (long long)expected, (long long)unit);
}

// Whether the wait is for the first phase, the first time that it runs.
static bool starts_at_first_phase(const mbarriers *self, MlirOperation wait) {
  MlirValue parity = tirx_operand(wait, 2);
  if (tirx_is_zero(parity))
    return true;
  for (MlirOperation outer = tirx_parent(wait); outer.ptr != tirx_team_of(wait).ptr;
       outer = tirx_parent(outer))
    if (!tirx_is(outer, "scf.for"))
      return false;
  MlirOperation source = tirx_definition(parity), loop = tirx_parent(wait);
  if (tirx_is(source, "async_barrier.next"))
    return tirx_parent(source).ptr == loop.ptr &&
           tirx_users(self->run->arena, tirx_operand(source, 0)).count == 1;
  for (intptr_t i = 0; tirx_is(loop, "scf.for") && i < tirx_result_count(loop); ++i)
    if (tirx_same(parity, tirx_for_carried(loop, i)))
      return tirx_is_zero(tirx_operand(loop, TIRX_FOR_FIRST_CARRIED + i));
  return false;
}

static bool may_share_slot(MlirOperation left, MlirOperation right) {
  int64_t first, second;
  return !tirx_is_integer_constant(tirx_operand(left, 1), &first) ||
         !tirx_is_integer_constant(tirx_operand(right, 1), &second) || first == second;
}

// The most runs of `arrive` that the first run of `wait` can see the end of.
static int64_t runs_before(MlirOperation arrive, MlirOperation wait) {
  MlirOperation launch = tirx_enclosing(wait, "tile.launch"), loop = tirx_parent(wait);
  // A role that waits in every trip of its outermost loop is stuck in the first.
  bool is_held_up = tirx_is(loop, "scf.for") && tirx_parent(loop).ptr == tirx_team_of(wait).ptr &&
                    tirx_is_within(arrive, loop) && !tirx_has(wait, "leader");
  return tirx_times_run(arrive, is_held_up ? loop : launch).most;
}

static void verify_enough(const mbarriers *self, MlirOperation wait) {
  if (!starts_at_first_phase(self, wait) || !tirx_times_run(wait, tirx_parent(self->op)).most)
    return;
  int64_t most = 0, expected = tirx_integer(self->op, "arrivals", 1);
  TIRX_EACH (arrive, self->arrivals)
    if (may_share_slot(*arrive, wait))
      most += weight_of(*arrive) * runs_before(*arrive, wait);
  if (most < expected)
    tirx_reject(self->run, wait, self->arrivals, counting_rule,
                "this wait cannot end: a phase of %s takes %lld arrivals, and at most %lld come",
                self->name, (long long)expected, (long long)most);
}

static int64_t bytes_in(tirx_ops ops, MlirBlock block) {
  int64_t bytes = 0;
  TIRX_EACH (op, ops) {
    if (mlirOperationGetBlock(*op).ptr != block.ptr)
      continue;
    tirx_access access = tirx_access_of(*op);
    bytes += tirx_is_copy(*op) ? tirx_shape_size(&access.shape) * access.element_bytes
                               : tirx_integer(*op, "bytes", 0);
  }
  return bytes;
}

// One block's surplus may be another's shortfall. If all err the same way, nothing makes up for it.
static void verify_bytes(const mbarriers *self) {
  MlirOperation surplus = {0}, shortfall = {0};
  const tirx_ops *lists[] = {&self->copies, &self->arrivals};
  for (int i = 0; i < 2; ++i)
    TIRX_EACH (op, *lists[i]) {
      MlirBlock block = mlirOperationGetBlock(*op);
      int64_t difference = bytes_in(self->arrivals, block) - bytes_in(self->copies, block);
      if (difference && (tirx_is_copy(*op) || tirx_has(*op, "bytes")))
        *(difference > 0 ? &surplus : &shortfall) = *op;
    }
  if (!surplus.ptr == !shortfall.ptr)
    return;
  MlirOperation witness = surplus.ptr ? surplus : shortfall;
  MlirBlock block = mlirOperationGetBlock(witness);
  tirx_ops copies = {0};
  TIRX_EACH (copy, self->copies)
    if (mlirOperationGetBlock(*copy).ptr == block.ptr && copy->ptr != witness.ptr)
      TIRX_PUSH(self->run->arena, &copies, *copy);
  tirx_reject(self->run, witness, copies, "copied here",
              "%lld bytes are expected on %s, and the copies bring %lld",
              (long long)bytes_in(self->arrivals, block), self->name,
              (long long)bytes_in(self->copies, block));
}

void tirx_verify_mbarriers(tirx_run *run, MlirOperation op) {
  mbarriers self = {run, op, tirx_declaration_text(run, op, "mbarrier")};
  bool is_countable = true;
  tirx_ops ops = tirx_collect(run->arena, tirx_parent(op), NULL);
  TIRX_EACH (user, ops)
    for (intptr_t i = 0; i < tirx_operand_count(*user); ++i) {
      if (!tirx_same(tirx_operand(*user, i), tirx_result(op, 0)))
        continue;
      tirx_ops *list = tirx_is(*user, "async_barrier.arrive")        ? &self.arrivals
                       : tirx_is(*user, "async_barrier.wait_parity") ? &self.waits
                       : tirx_is(*user, "tile.copy_in")              ? &self.copies
                                                                     : NULL;
      // What crosses CTAs depends on their ranks.
      is_countable &= list && !tirx_has(*user, "to") && !tirx_has(*user, "paired") &&
                      (list != &self.arrivals || weight_of(*user));
      if (!list)
        continue;
      TIRX_PUSH(run->arena, list, *user);
      int64_t slot, size = tirx_integer(op, "size", 1);
      if (tirx_is_integer_constant(tirx_operand(*user, i + 1), &slot) && (slot < 0 || slot >= size))
        tirx_fail(run, *user, "%s has slots 0 to %lld, not %lld", self.name, (long long)size - 1,
                  (long long)slot);
    }
  if (!is_countable)
    return;
  verify_bytes(&self);
  verify_multiple(&self);
  TIRX_EACH (wait, self.waits)
    verify_enough(&self, *wait);
}
