// The upstream extensions and passes that the C API cannot register.
#include "bridge/internal.h"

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
#include <mlir/Dialect/Linalg/TransformOps/DialectExtension.h>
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
#include <mlir/Dialect/Transform/DebugExtension/DebugExtension.h>
#include <mlir/Dialect/Transform/Transforms/Passes.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h>

using namespace mlir;

void tirx_upstream_register_extensions(MlirDialectRegistry registry) {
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

void tirx_upstream_register_transform_ops(MlirDialectRegistry registry) {
  linalg::registerTransformDialectExtension(*unwrap(registry));
  transform::registerDebugExtension(*unwrap(registry));
}

void tirx_upstream_register_dialect_passes(void) {
  arith::registerArithPasses();
  math::registerMathPasses();
  memref::registerMemRefPasses();
  registerSCFPasses();
  tensor::registerTensorPasses();
  transform::registerTransformPasses();
}
