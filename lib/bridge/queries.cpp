#include "bridge/bridge.h"

#include <mlir/CAPI/IR.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

using namespace mlir;

void tirx_diagnostic_emit(MlirDiagnosticSeverity severity, MlirLocation location,
                          const char *message, intptr_t note_count, const tirx_note *notes) {
  InFlightDiagnostic diagnostic = severity == MlirDiagnosticError ? emitError(unwrap(location))
                                  : severity == MlirDiagnosticWarning
                                      ? emitWarning(unwrap(location))
                                      : emitRemark(unwrap(location));
  diagnostic << Twine(message);
  for (const tirx_note &note : ArrayRef(notes, note_count))
    diagnostic.attachNote(unwrap(note.location)) << Twine(note.message);
}

bool tirx_op_visit_effects(MlirOperation op, tirx_effect_callback callback, void *user_data) {
  auto effects = getEffectsRecursively(unwrap(op));
  if (!effects)
    return false;
  for (const MemoryEffects::EffectInstance &instance : *effects) {
    MemoryEffects::Effect *effect = instance.getEffect();
    callback(isa<MemoryEffects::Read>(effect)       ? TIRX_EFFECT_READ
             : isa<MemoryEffects::Write>(effect)    ? TIRX_EFFECT_WRITE
             : isa<MemoryEffects::Allocate>(effect) ? TIRX_EFFECT_ALLOCATE
                                                    : TIRX_EFFECT_FREE,
             wrap(instance.getValue()), user_data);
  }
  return true;
}

bool tirx_op_is_effect_free(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }

bool tirx_op_is_pure(MlirOperation op) { return isPure(unwrap(op)); }

bool tirx_op_is_trivially_dead(MlirOperation op) { return isOpTriviallyDead(unwrap(op)); }

bool tirx_op_is_terminator(MlirOperation op) {
  return unwrap(op)->hasTrait<OpTrait::IsTerminator>();
}

bool tirx_op_is_elementwise(MlirOperation op) {
  if (const tirx_op_def *def = tirx_op_definition(op))
    return def->traits & TIRX_TRAIT_ELEMENTWISE;
  return OpTrait::hasElementwiseMappableTraits(unwrap(op));
}

MlirAttribute tirx_value_constant(MlirValue value) {
  Attribute constant;
  return wrap(matchPattern(unwrap(value), m_Constant(&constant)) ? constant : Attribute());
}

MlirStringRef tirx_resource_bytes(MlirAttribute attribute) {
  ArrayRef<char> bytes = cast<DenseResourceElementsAttr>(unwrap(attribute)).getData();
  return {bytes.data(), bytes.size()};
}

void tirx_value_replace_uses_inside(MlirValue from, MlirValue to, MlirOperation ancestor) {
  unwrap(from).replaceUsesWithIf(
      unwrap(to), [&](OpOperand &use) { return unwrap(ancestor)->isAncestor(use.getOwner()); });
}

MlirOperation tirx_op_previous(MlirOperation op) { return wrap(unwrap(op)->getPrevNode()); }

MlirOperation tirx_block_last_op(MlirBlock block) {
  return wrap(unwrap(block)->empty() ? nullptr : &unwrap(block)->back());
}

MlirOperation tirx_symbol_lookup(MlirOperation from, MlirAttribute reference) {
  auto symbol = dyn_cast_if_present<SymbolRefAttr>(unwrap(reference));
  return wrap(symbol ? SymbolTable::lookupNearestSymbolFrom(unwrap(from), symbol) : nullptr);
}
