#include "emit/legality.h"

#include "ir/ir.h"

#include <string.h>

static const struct {
  const char *prefix, *arch;
} exclusive_ops[] = {
    {"nvvm.wgmma.", "sm_90a"},
    {"nvvm.tcgen05.", "sm_100a"},
    {"nvvm.clusterlaunchcontrol.", "sm_100a"},
};

// Operand groups, counted from the last.
enum { PREDICATE = 1, READ_WRITE_ARGUMENTS = 2 };

static bool has_group(MlirOperation op, int from_last) {
  MlirAttribute sizes = tirx_attr(op, "operandSegmentSizes");
  return mlirDenseI32ArrayGetElement(sizes, mlirDenseArrayGetNumElements(sizes) - from_last) > 0;
}

static bool has_several_statements(const char *ptx) {
  const char *end = strchr(ptx, ';');
  return end && strchr(end + 1, ';');
}

static bool check_op(MlirOperation op, const char *arch) {
  const char *name = tirx_op_name(op);
  for (size_t i = 0; i < sizeof exclusive_ops / sizeof *exclusive_ops; i++)
    if (strncmp(name, exclusive_ops[i].prefix, strlen(exclusive_ops[i].prefix)) == 0 &&
        strcmp(arch, exclusive_ops[i].arch) != 0)
      return tirx_emit_op_error(op, "needs --arch=%s, not %s", exclusive_ops[i].arch, arch);
  if (tirx_is(op, "nvvm.cp.async.bulk.tensor.shared.cluster.global") && has_group(op, PREDICATE) &&
      tirx_has(op, "group"))
    return tirx_emit_op_error(op, "would lose its CTA group under a predicate: branch around it");
  if (!tirx_is(op, "nvvm.inline_ptx"))
    return true;
  if (has_group(op, READ_WRITE_ARGUMENTS))
    return tirx_emit_op_error(op, "would lose its read-write results: use llvm.inline_asm");
  if (has_group(op, PREDICATE) && has_several_statements(tirx_text(op, "ptxCode")))
    return tirx_emit_op_error(op, "would predicate only its first statement: use llvm.inline_asm");
  return true;
}

static MlirWalkResult visit(MlirOperation op, void *user_data) {
  const char **arch = user_data;
  if (check_op(op, *arch))
    return MlirWalkResultAdvance;
  *arch = NULL;
  return MlirWalkResultInterrupt;
}

bool tirx_check_nvvm(MlirOperation module, const char *arch) {
  mlirOperationWalk(module, visit, (void *)&arch, MlirWalkPreOrder);
  return arch != NULL;
}
