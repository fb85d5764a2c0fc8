// What the bridge's C and C++ halves share.
#ifndef TIRX_BRIDGE_INTERNAL_H
#define TIRX_BRIDGE_INTERNAL_H

#include "bridge/dialect.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TIRX_SEGMENT_SIZES "operandSegmentSizes"

// The index of the slot called `name` (of `length` bytes), or -1.
int tirx_slots_find(const tirx_value_slot *slots, const char *name, size_t length);
bool tirx_op_def_has_segments(const tirx_op_def *def);
tirx_range tirx_op_operand_range(const tirx_op_def *def, MlirOperation op, int group);
tirx_range tirx_op_result_range(const tirx_op_def *def, MlirOperation op, int group);

bool tirx_op_verify_signature(const tirx_op_def *def, MlirOperation op);
void tirx_op_report_effects(const tirx_op_def *def, MlirOperation op, tirx_effect_callback callback,
                            void *user_data);

// Interpret `def->syntax`.
void tirx_op_parse_syntax(const tirx_op_def *def, tirx_parser *parser);
void tirx_op_print_syntax(const tirx_op_def *def, tirx_printer *printer, MlirOperation op);

// The parts of tirx_upstream_register_dialects and tirx_upstream_register_passes that need C++.
void tirx_upstream_register_extensions(MlirDialectRegistry registry);
void tirx_upstream_register_dialect_passes(void);

#ifdef __cplusplus
}

#include <mlir/IR/OpImplementation.h>

struct tirx_parser {
  mlir::AsmParser &base;
  mlir::OperationState *state = nullptr; // these two are null in an attribute or a type
  const tirx_op_def *def = nullptr;
  bool ok = true;
  llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand> operands = {};

  mlir::OpAsmParser &ops() { return static_cast<mlir::OpAsmParser &>(base); }
  bool check(mlir::ParseResult result) { return ok = ok && succeeded(result); }
  bool check(mlir::OptionalParseResult result) { return result.has_value() && check(*result); }
};

struct tirx_printer {
  mlir::AsmPrinter &base;
  const tirx_op_def *def = nullptr;

  mlir::OpAsmPrinter &ops() { return static_cast<mlir::OpAsmPrinter &>(base); }
};
#endif

#endif
