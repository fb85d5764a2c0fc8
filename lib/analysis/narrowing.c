#include "analysis/narrowing.h"

static bool passes_on(MlirOperation op) {
  static const char *const names[] = {"arith.addf",   "arith.subf",          "arith.mulf",
                                      "arith.truncf", "tile.convert_layout", "tile.transpose"};
  for (intptr_t i = 0; i < TIRX_COUNT(names); ++i)
    if (tirx_is(op, names[i]))
      return true;
  return false;
}

static bool ends_narrow(MlirValue value, int *budget) {
  if (tirx_element_bytes(tirx_type(value)) < (int64_t)sizeof(float))
    return true;
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (--*budget < 0 || !passes_on(user) || !ends_narrow(tirx_result(user, 0), budget))
      return false;
  }
  return true;
}

bool tirx_ends_narrow(MlirValue value, int max_uses) { return ends_narrow(value, &max_uses); }
