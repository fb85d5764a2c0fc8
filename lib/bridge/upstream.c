// The upstream dialects and passes that tirx links.
#include "bridge/internal.h"

#include <mlir-c/Conversion.h>
#include <mlir-c/Dialect/Affine.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Bufferization.h>
#include <mlir-c/Dialect/ControlFlow.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/Index.h>
#include <mlir-c/Dialect/LLVM.h>
#include <mlir-c/Dialect/Linalg.h>
#include <mlir-c/Dialect/MLProgram.h>
#include <mlir-c/Dialect/Math.h>
#include <mlir-c/Dialect/MemRef.h>
#include <mlir-c/Dialect/NVVM.h>
#include <mlir-c/Dialect/SCF.h>
#include <mlir-c/Dialect/Tensor.h>
#include <mlir-c/Dialect/Transform.h>
#include <mlir-c/Dialect/UB.h>
#include <mlir-c/Dialect/Vector.h>
#include <mlir-c/Transforms.h>

void tirx_upstream_register_dialects(MlirDialectRegistry registry) {
  const MlirDialectHandle handles[] = {
      mlirGetDialectHandle__affine__(),        mlirGetDialectHandle__arith__(),
      mlirGetDialectHandle__bufferization__(), mlirGetDialectHandle__cf__(),
      mlirGetDialectHandle__func__(),          mlirGetDialectHandle__index__(),
      mlirGetDialectHandle__linalg__(),        mlirGetDialectHandle__llvm__(),
      mlirGetDialectHandle__math__(),          mlirGetDialectHandle__memref__(),
      mlirGetDialectHandle__ml_program__(),    mlirGetDialectHandle__nvvm__(),
      mlirGetDialectHandle__scf__(),           mlirGetDialectHandle__tensor__(),
      mlirGetDialectHandle__transform__(),     mlirGetDialectHandle__ub__(),
      mlirGetDialectHandle__vector__()};
  for (size_t i = 0; i < sizeof handles / sizeof *handles; i++)
    mlirDialectHandleInsertDialect(handles[i], registry);
  tirx_upstream_register_extensions(registry);
}

void tirx_upstream_register_passes(void) {
  mlirRegisterTransformsPasses();
  mlirRegisterLinalgPasses();
  mlirRegisterLLVMPasses();
  tirx_upstream_register_dialect_passes();

  mlirRegisterConversionArithToLLVMConversionPass();
  mlirRegisterConversionConvertControlFlowToLLVMPass();
  mlirRegisterConversionConvertFuncToLLVMPass();
  mlirRegisterConversionConvertIndexToLLVMPass();
  mlirRegisterConversionConvertMathToLLVMPass();
  mlirRegisterConversionConvertNVVMToLLVMPass();
  mlirRegisterConversionConvertTensorToLinalgPass();
  mlirRegisterConversionConvertToLLVMPass();
  mlirRegisterConversionFinalizeMemRefToLLVMConversionPass();
  mlirRegisterConversionLowerAffinePass();
  mlirRegisterConversionReconcileUnrealizedCastsPass();
  mlirRegisterConversionSCFToControlFlowPass();
  mlirRegisterConversionUBToLLVMConversionPass();
}
