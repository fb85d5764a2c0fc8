#include "analysis/budget.h"

static int64_t capacity(const tirx_run *run, tirx_space space) {
  return space == TIRX_SPACE_SHARED ? run->target->shared_bytes : run->target->tensor_columns;
}

static int64_t total(tirx_claims claims, int64_t reserved) {
  TIRX_EACH (claim, claims)
    reserved += claim->size;
  return reserved;
}

int64_t tirx_mbarrier_count(MlirOperation op) {
  if (tirx_is(op, "async_barrier.channel"))
    return 2 * tirx_integer(op, "depth", 0);
  return tirx_is(op, "async_barrier.mbarriers") ? tirx_integer(op, "size", 0) : 0;
}

bool tirx_claims_fit(tirx_run *run, tirx_space space, tirx_claims claims, int64_t reserved) {
  return total(claims, reserved) <= capacity(run, space);
}

void tirx_require_fit(tirx_run *run, MlirOperation launch, tirx_space space, tirx_claims claims,
                      int64_t reserved) {
  if (tirx_claims_fit(run, space, claims, reserved))
    return;
  bool is_shared = space == TIRX_SPACE_SHARED;
  const char *unit = is_shared ? "bytes" : "columns";
  tirx_note *notes = TIRX_NEW(run->arena, tirx_note, claims.count);
  for (intptr_t i = 0; i < claims.count; ++i) {
    const tirx_claim *claim = &claims.items[i];
    notes[i] = (tirx_note){mlirOperationGetLocation(claim->owner),
                           tirx_arena_format(run->arena, "'%s' takes %lld %s",
                                             tirx_text(claim->owner, "name"),
                                             (long long)claim->size, unit)};
  }
  const char *message = tirx_arena_format(
      run->arena, "this kernel needs %lld %s of %s memory, and %s has %lld; use smaller tiles%s",
      (long long)total(claims, reserved), unit, is_shared ? "shared" : "tensor", run->target->name,
      (long long)capacity(run, space), is_shared ? " or fewer stages" : "");
  tirx_diagnostic_emit(MlirDiagnosticError, mlirOperationGetLocation(launch), message, claims.count,
                       notes);
  tirx_abandon(run);
}
