// Registers dialects, ops, attributes and types from C tables. The address of a table row serves as
// its TypeID, which leads from any op, attribute or type back to the row.
#include "bridge/internal.h"

#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/TensorEncoding.h>
#include <mlir/Interfaces/FoldInterfaces.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>
#include <mlir/Transforms/InliningUtils.h>

using namespace mlir;

namespace tirx {

static TypeID idOf(const void *row) { return TypeID::getFromOpaquePointer(row); }
template <typename Row> static const Row &rowOf(TypeID id) {
  return *static_cast<const Row *>(id.getAsOpaquePointer());
}

//===-- Ops --------------------------------------------------------------------------------===//

template <typename> struct FromTable {};

// A view of any op that came from a table, to carry the interfaces.
struct TableOp : Op<TableOp, MemoryEffectOpInterface::Trait, ConditionallySpeculatable::Trait,
                    OpAsmOpInterface::Trait, SymbolOpInterface::Trait> {
  using Op::Op;
  using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;
  static bool classof(Operation *op) { return op->hasTrait<FromTable>(); }
  const tirx_op_def &def() { return rowOf<tirx_op_def>((*this)->getName().getTypeID()); }

  void addEffect(Effects &effects, MemoryEffects::Effect *effect, Value value) {
    for (OpOperand &operand : (*this)->getOpOperands())
      if (operand.get() == value)
        return (void)effects.emplace_back(effect, &operand);
    if (auto result = dyn_cast_if_present<OpResult>(value))
      return (void)effects.emplace_back(effect, result);
    effects.emplace_back(effect);
  }

  void getEffects(Effects &effects) {
    auto add = [&](unsigned kinds, Value value) {
      if (kinds & TIRX_EFFECT_ALLOCATE)
        addEffect(effects, MemoryEffects::Allocate::get(), value);
      if (kinds & TIRX_EFFECT_READ)
        addEffect(effects, MemoryEffects::Read::get(), value);
      if (kinds & TIRX_EFFECT_WRITE)
        addEffect(effects, MemoryEffects::Write::get(), value);
      if (kinds & TIRX_EFFECT_FREE)
        addEffect(effects, MemoryEffects::Free::get(), value);
    };
    auto forward = [](unsigned kinds, MlirValue value, void *data) {
      (*static_cast<decltype(add) *>(data))(kinds, unwrap(value));
    };
    tirx_op_report_effects(&def(), wrap(getOperation()), forward, &add);
  }

  Speculation::Speculatability getSpeculatability() {
    return def().traits & TIRX_TRAIT_PURE ? Speculation::RecursivelySpeculatable
                                          : Speculation::NotSpeculatable;
  }

  void getAsmResultNames(OpAsmSetValueNameFn setName) {
    if (def().result_name && (*this)->getNumResults() == 1)
      setName((*this)->getResult(0), def().result_name);
  }
};

// Attributes live in the op's dictionary, so the hooks for properties have nothing to do.
struct TableOpModel final : OperationName::Impl {
  using ErrorFn = function_ref<InFlightDiagnostic()>;
  const tirx_op_def &def;

  TableOpModel(Dialect *dialect, const tirx_op_def &def)
      : Impl(def.name, dialect, idOf(&def), {}), def(def) {
    interfaceMap.insertModels<MemoryEffectOpInterface::Model<TableOp>,
                              ConditionallySpeculatable::Model<TableOp>,
                              OpAsmOpInterface::Model<TableOp>>();
    if (def.traits & TIRX_TRAIT_SYMBOL)
      interfaceMap.insertModels<SymbolOpInterface::Model<TableOp>>();
  }

  bool hasTrait(TypeID id) override {
    auto is = [&](unsigned trait, TypeID traitId) { return (def.traits & trait) && id == traitId; };
    return id == TypeID::get<FromTable>() ||
           (def.regions[0] && id == TypeID::get<OpTrait::SingleBlock>()) ||
           is(TIRX_TRAIT_RECURSIVE_EFFECTS, TypeID::get<OpTrait::HasRecursiveMemoryEffects>()) ||
           is(TIRX_TRAIT_TERMINATOR, TypeID::get<OpTrait::IsTerminator>()) ||
           is(TIRX_TRAIT_NO_TERMINATOR, TypeID::get<OpTrait::NoTerminator>()) ||
           is(TIRX_TRAIT_ISOLATED, TypeID::get<OpTrait::IsIsolatedFromAbove>());
  }

  LogicalResult verifyInvariants(Operation *op) override {
    if (!tirx_op_verify_signature(&def, wrap(op)))
      return failure();
    return def.traits & TIRX_TRAIT_SYMBOL ? detail::verifySymbol(op) : success();
  }

  LogicalResult verifyRegionInvariants(Operation *op) override {
    if ((def.traits & TIRX_TRAIT_ISOLATED) && failed(OpTrait::impl::verifyIsIsolatedFromAbove(op)))
      return failure();
    return success(!def.verify || def.verify(wrap(op)));
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> operands,
                         SmallVectorImpl<OpFoldResult> &results) override {
    if (!def.fold || op->getNumResults() != 1)
      return failure();
    SmallVector<MlirAttribute> constants;
    for (Attribute operand : operands)
      constants.push_back(wrap(operand));
    tirx_fold_result folded = def.fold(wrap(op), constants.data());
    if (folded.constant.ptr)
      results.push_back(unwrap(folded.constant));
    else if (folded.value.ptr && unwrap(folded.value) != op->getResult(0))
      results.push_back(unwrap(folded.value));
    return success(folded.constant.ptr || folded.value.ptr);
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() override {
    return [this](OpAsmParser &base, OperationState &state) -> ParseResult {
      tirx_parser parser{base, &state, &def};
      tirx_op_parse_syntax(&def, &parser);
      return success(parser.ok);
    };
  }

  void printAssembly(Operation *op, OpAsmPrinter &base, StringRef) override {
    tirx_printer printer{base, &def};
    base << def.name;
    tirx_op_print_syntax(&def, &printer, wrap(op));
  }

  std::optional<Attribute> getInherentAttr(Operation *op, StringRef name) override {
    return op->getDiscardableAttr(name);
  }
  void setInherentAttr(Operation *op, StringAttr name, Attribute value) override {
    op->setDiscardableAttr(name, value);
  }
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                                      ErrorFn emitError) override {
    return emitError() << "this op has no properties: write its attributes in { }, not <{ }>";
  }
  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &, ErrorFn) override {
    return success();
  }
  void getCanonicalizationPatterns(RewritePatternSet &, MLIRContext *) override {}
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) override {}
  void populateInherentAttrs(Operation *, NamedAttrList &) override {}
  int getOpPropertyByteSize() override { return 0; }
  void initProperties(OperationName, OpaqueProperties, OpaqueProperties) override {}
  void deleteProperties(OpaqueProperties) override {}
  void populateDefaultProperties(OperationName, OpaqueProperties) override {}
  Attribute getPropertiesAsAttr(Operation *) override { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) override {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) override { return true; }
  llvm::hash_code hashProperties(OpaqueProperties) override { return {}; }
};

//===-- Attributes and types ---------------------------------------------------------------===//

template <typename Base> struct PayloadStorage : Base {
  using KeyTy = Attribute;
  Attribute payload;
  explicit PayloadStorage(Attribute payload) : payload(payload) {}
  bool operator==(Attribute key) const { return key == payload; }
  static PayloadStorage *construct(StorageUniquer::StorageAllocator &allocator, Attribute key) {
    return new (allocator.allocate<PayloadStorage>()) PayloadStorage(key);
  }
};

template <typename Base, typename Uniquer> struct Payloaded : Base {
  using Base::Base;
  using ImplType = PayloadStorage<typename Base::ImplType>;
  static Base get(TypeID id, Attribute payload) {
    return Uniquer::template getWithTypeID<Payloaded>(payload.getContext(), id, payload);
  }
  static const tirx_payload_def &def(Base self) {
    return rowOf<tirx_payload_def>(self.getTypeID());
  }
  static MlirAttribute payload(Base self) {
    return wrap(static_cast<const ImplType *>(self.getImpl())->payload);
  }
  static void walk(Base self, function_ref<void(Attribute)> visit, function_ref<void(Type)>) {
    visit(unwrap(payload(self)));
  }
  static Base replace(Base self, ArrayRef<Attribute> attributes, ArrayRef<Type>) {
    return get(self.getTypeID(), attributes[0]);
  }

  static Base parse(DialectAsmParser &base, const tirx_payload_def *const *defs,
                    StringRef dialect) {
    for (; defs && *defs; ++defs) {
      if (failed(base.parseOptionalKeyword(StringRef((*defs)->name).split('.').second)))
        continue;
      tirx_parser parser{base};
      MlirAttribute parsed = (*defs)->parse(&parser);
      return parser.ok && parsed.ptr ? get(idOf(*defs), unwrap(parsed)) : Base();
    }
    base.emitError(base.getNameLoc(), "no such name in the dialect ") << dialect;
    return Base();
  }
  static void print(Base self, DialectAsmPrinter &base) {
    tirx_printer printer{base};
    base << StringRef(def(self).name).split('.').second;
    def(self).print(&printer, payload(self));
  }
  static OpAsmAliasResult alias(Base self, Dialect *dialect, raw_ostream &stream) {
    bool has = &self.getDialect() == dialect && def(self).alias;
    const char *name = has ? def(self).alias(payload(self)) : nullptr;
    return name ? (stream << name, OpAsmAliasResult::FinalAlias) : OpAsmAliasResult::NoAlias;
  }
};
using TableAttr = Payloaded<Attribute, detail::AttributeUniquer>;
using TableType = Payloaded<Type, detail::TypeUniquer>;

static LogicalResult verifyShape(Attribute self, bool isEncoding, ArrayRef<int64_t> shape,
                                 TableOpModel::ErrorFn emitError) {
  tirx_short_text reason = {};
  if (TableAttr::def(self).verify_shape(TableAttr::payload(self), isEncoding,
                                        (intptr_t)shape.size(), shape.data(), &reason))
    return success();
  return emitError() << std::string(reason.text);
}

struct EncodingModel : VerifiableTensorEncoding::FallbackModel<EncodingModel> {
  LogicalResult verifyEncoding(Attribute self, ArrayRef<int64_t> shape, Type,
                               TableOpModel::ErrorFn emitError) const {
    return verifyShape(self, true, shape, emitError);
  }
};

// To upstream code such a layout is opaque: neither the identity nor strided.
struct LayoutModel : MemRefLayoutAttrInterface::FallbackModel<LayoutModel> {
  AffineMap getAffineMap(Attribute self) const { return AffineMap::get(self.getContext()); }
  bool isIdentity(Attribute) const { return false; }
  LogicalResult verifyLayout(Attribute self, ArrayRef<int64_t> shape,
                             TableOpModel::ErrorFn emitError) const {
    return verifyShape(self, false, shape, emitError);
  }
  LogicalResult getStridesAndOffset(Attribute, ArrayRef<int64_t>, SmallVectorImpl<int64_t> &,
                                    int64_t &) const {
    return failure();
  }
};

//===-- Dialects ---------------------------------------------------------------------------===//

struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const override {
    return TableAttr::alias(attribute, getDialect(), stream);
  }
  AliasResult getAlias(Type type, raw_ostream &stream) const override {
    return TableType::alias(type, getDialect(), stream);
  }
};

struct AlwaysInline : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};

struct ConstantHomes : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;
  bool shouldMaterializeInto(Region *region) const override {
    return TableOp(region->getParentOp()).def().traits & TIRX_TRAIT_KEEPS_CONSTANTS;
  }
};

struct TableDialect : Dialect {
  const tirx_dialect_def &def;

  TableDialect(MLIRContext *context, const tirx_dialect_def &def)
      : Dialect(def.name, context, idOf(&def)), def(def) {
    context->getOrLoadDialect("arith");
    addInterfaces<Aliases, AlwaysInline, ConstantHomes>();
    for (auto *table = def.op_tables; table && *table; ++table)
      for (const tirx_op_def *op = *table; op->name; ++op)
        RegisteredOperationName::insert(std::make_unique<TableOpModel>(this, *op), {});
    auto noTraits = [](TypeID) { return false; };
    for (auto *row = def.attributes; row && *row; ++row) {
      detail::InterfaceMap interfaces;
      if ((*row)->verify_shape)
        interfaces.insertModels<EncodingModel, LayoutModel>();
      addAttribute(idOf(*row),
                   AbstractAttribute::get(*this, std::move(interfaces), noTraits, TableAttr::walk,
                                          TableAttr::replace, idOf(*row), (*row)->name));
      detail::AttributeUniquer::registerAttribute<TableAttr>(context, idOf(*row));
    }
    for (auto *row = def.types; row && *row; ++row) {
      addType(idOf(*row), AbstractType::get(*this, {}, noTraits, TableType::walk,
                                            TableType::replace, idOf(*row), (*row)->name));
      detail::TypeUniquer::registerType<TableType>(context, idOf(*row));
    }
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return TableAttr::parse(parser, def.attributes, def.name);
  }
  Type parseType(DialectAsmParser &parser) const override {
    return TableType::parse(parser, def.types, def.name);
  }
  void printAttribute(Attribute attribute, DialectAsmPrinter &printer) const override {
    TableAttr::print(attribute, printer);
  }
  void printType(Type type, DialectAsmPrinter &printer) const override {
    TableType::print(type, printer);
  }
  LogicalResult verifyOperationAttribute(Operation *op, NamedAttribute attribute) override {
    MlirNamedAttribute named{wrap(attribute.getName()), wrap(attribute.getValue())};
    return success(!def.verify_attribute || def.verify_attribute(wrap(op), named));
  }
  Operation *materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                 Location location) override {
    Dialect *arith = getContext()->getLoadedDialect("arith");
    return arith ? arith->materializeConstant(builder, value, type, location) : nullptr;
  }
};

static TypeID loadedId(const tirx_payload_def *def, MlirAttribute payload) {
  unwrap(payload).getContext()->getOrLoadDialect(StringRef(def->name).split('.').first);
  return idOf(def);
}

} // namespace tirx

using namespace tirx;

void tirx_dialect_register(MlirDialectRegistry registry, const tirx_dialect_def *def) {
  unwrap(registry)->insert(idOf(def), def->name, [def](MLIRContext *context) {
    return context->getOrLoadDialect(def->name, idOf(def),
                                     [&] { return std::make_unique<TableDialect>(context, *def); });
  });
}

MlirAttribute tirx_attribute_get(const tirx_payload_def *def, MlirAttribute payload) {
  return wrap(TableAttr::get(loadedId(def, payload), unwrap(payload)));
}

MlirType tirx_type_get(const tirx_payload_def *def, MlirAttribute payload) {
  return wrap(TableType::get(loadedId(def, payload), unwrap(payload)));
}

MlirAttribute tirx_attribute_payload(const tirx_payload_def *def, MlirAttribute attribute) {
  bool matches = attribute.ptr && unwrap(attribute).getTypeID() == idOf(def);
  return matches ? TableAttr::payload(unwrap(attribute)) : MlirAttribute{};
}

MlirAttribute tirx_type_payload(const tirx_payload_def *def, MlirType type) {
  bool matches = type.ptr && unwrap(type).getTypeID() == idOf(def);
  return matches ? TableType::payload(unwrap(type)) : MlirAttribute{};
}

const tirx_op_def *tirx_op_definition(MlirOperation op) {
  return op.ptr && TableOp::classof(unwrap(op)) ? &TableOp(unwrap(op)).def() : nullptr;
}
