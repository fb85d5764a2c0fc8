// Replaces math.tanh on tiles of f32 with the GPU's approximate instruction.
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Diagnostics.h>
#include <tirx/plugin.h>

static MlirStringRef text(const char *string) { return mlirStringRefCreateFromCString(string); }

static bool is_named(MlirOperation op, const char *name) {
  return mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)), text(name));
}

static bool is_in_kernel(MlirOperation op) {
  while (!mlirOperationIsNull(op) && !is_named(op, "tile.launch"))
    op = mlirOperationGetParentOperation(op);
  return !mlirOperationIsNull(op);
}

static void replace_with_instruction(MlirOperation op) {
  MlirContext context = mlirOperationGetContext(op);
  MlirValue operand = mlirOperationGetOperand(op, 0);
  MlirType type = mlirValueGetType(operand);
  MlirNamedAttribute attributes[] = {
      {mlirIdentifierGet(context, text("text")),
       mlirStringAttrGet(context, text("tanh.approx.f32 $0, $1;"))},
      {mlirIdentifierGet(context, text("pure")), mlirUnitAttrGet(context)},
  };
  MlirOperationState state =
      mlirOperationStateGet(text("tile.inline_ptx"), mlirOperationGetLocation(op));
  mlirOperationStateAddOperands(&state, 1, &operand);
  mlirOperationStateAddResults(&state, 1, &type);
  mlirOperationStateAddAttributes(&state, 2, attributes);
  MlirOperation instruction = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, instruction);
  mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0),
                                mlirOperationGetResult(instruction, 0));
  mlirOperationDestroy(op);
}

static MlirWalkResult visit(MlirOperation op, void *succeeded) {
  if (!is_named(op, "math.tanh"))
    return MlirWalkResultAdvance;
  if (!is_in_kernel(op)) {
    mlirEmitError(mlirOperationGetLocation(op),
                  "this op is in no kernel yet; run --tirx-tile first");
    *(bool *)succeeded = false;
    return MlirWalkResultInterrupt;
  }
  MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
  if (mlirTypeIsARankedTensor(type) && mlirTypeIsAF32(mlirShapedTypeGetElementType(type)))
    replace_with_instruction(op);
  return MlirWalkResultAdvance;
}

static bool run(MlirOperation module) {
  bool succeeded = true;
  // Only a walk in post-order may erase the op that it visits.
  mlirOperationWalk(module, visit, &succeeded, MlirWalkPostOrder);
  return succeeded;
}

static const tirx_plugin_pass passes[] = {
    {"example-fast-tanh", "Compute tanh of f32 tiles with tanh.approx", run},
};

const tirx_plugin tirx_this_plugin = {TIRX_PLUGIN_VERSION, sizeof passes / sizeof *passes, passes};
