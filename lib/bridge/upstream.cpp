// The upstream dialects and passes that tirx links. Their own headers are slow to compile, so the C
// API's entry points stand in wherever there is one.
#include "bridge/bridge.h"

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
#include <mlir/CAPI/IR.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h>
#include <mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h>
#include <mlir/Conversion/IndexToLLVM/IndexToLLVM.h>
#include <mlir/Conversion/MathToLLVM/MathToLLVM.h>
#include <mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h>
#include <mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h>
#include <mlir/Conversion/UBToLLVM/UBToLLVM.h>
#include <mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h>
#include <mlir/Dialect/Affine/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/Dialect/LLVMIR/Transforms/InlinerInterfaceImpl.h>
#include <mlir/Dialect/Linalg/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/Linalg/Transforms/TilingInterfaceImpl.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/MemRef/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/MemRef/Transforms/Passes.h>
#include <mlir/Dialect/SCF/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/SCF/Transforms/Passes.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/IR/TensorTilingInterfaceImpl.h>
#include <mlir/Dialect/Tensor/IR/ValueBoundsOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/Passes.h>
#include <mlir/Dialect/Transform/Transforms/Passes.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

using namespace mlir;

void tirx_upstream_register_dialects(MlirDialectRegistry registry) {
  for (auto handle :
       {mlirGetDialectHandle__affine__, mlirGetDialectHandle__arith__,
        mlirGetDialectHandle__bufferization__, mlirGetDialectHandle__cf__,
        mlirGetDialectHandle__func__, mlirGetDialectHandle__index__, mlirGetDialectHandle__linalg__,
        mlirGetDialectHandle__llvm__, mlirGetDialectHandle__math__, mlirGetDialectHandle__memref__,
        mlirGetDialectHandle__ml_program__, mlirGetDialectHandle__nvvm__,
        mlirGetDialectHandle__scf__, mlirGetDialectHandle__tensor__,
        mlirGetDialectHandle__transform__, mlirGetDialectHandle__ub__,
        mlirGetDialectHandle__vector__})
    mlirDialectHandleInsertDialect(handle(), registry);

  using Extend = void (*)(DialectRegistry &);
  for (Extend extend :
       std::initializer_list<Extend>{func::registerInlinerExtension,
                                     LLVM::registerInlinerInterface,
                                     NVVM::registerInlinerInterface,
                                     affine::registerValueBoundsOpInterfaceExternalModels,
                                     arith::registerValueBoundsOpInterfaceExternalModels,
                                     linalg::registerValueBoundsOpInterfaceExternalModels,
                                     memref::registerValueBoundsOpInterfaceExternalModels,
                                     scf::registerValueBoundsOpInterfaceExternalModels,
                                     tensor::registerValueBoundsOpInterfaceExternalModels,
                                     tensor::registerInferTypeOpInterfaceExternalModels,
                                     tensor::registerTilingInterfaceExternalModels,
                                     linalg::registerTilingInterfaceExternalModels,
                                     arith::registerConvertArithToLLVMInterface,
                                     cf::registerConvertControlFlowToLLVMInterface,
                                     mlir::index::registerConvertIndexToLLVMInterface,
                                     ub::registerConvertUBToLLVMInterface,
                                     vector::registerConvertVectorToLLVMInterface,
                                     registerConvertFuncToLLVMInterface,
                                     registerConvertMathToLLVMInterface,
                                     registerConvertMemRefToLLVMInterface,
                                     registerConvertNVVMToLLVMInterface,
                                     registerBuiltinDialectTranslation,
                                     registerLLVMDialectTranslation,
                                     registerNVVMDialectTranslation})
    extend(*unwrap(registry));
}

void tirx_upstream_register_passes(void) {
  mlirRegisterTransformsPasses();
  mlirRegisterLinalgPasses();
  mlirRegisterLLVMPasses();
  arith::registerArithPasses();
  math::registerMathPasses();
  memref::registerMemRefPasses();
  registerSCFPasses();
  tensor::registerTensorPasses();
  transform::registerTransformPasses();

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
