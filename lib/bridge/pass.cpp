// Passes from C tables, and the two ways to run a pipeline on a source buffer.
#include "bridge/tool.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/CAPI/Utils.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

#include <list>

using namespace mlir;

struct tirx_pass : OperationPass<ModuleOp> {
  const tirx_pass_def &def;
  const tirx_action *action; // runs in place of def.run
  llvm::StringMap<Option<bool>> bools;
  llvm::StringMap<Option<int64_t>> integers;
  llvm::StringMap<Option<std::string>> strings;
  // Timers know a pass by its address, so the nested ones stay until this one goes.
  std::list<OpPassManager> nested;

  explicit tirx_pass(const tirx_pass_def &def, const tirx_action *action = nullptr)
      : OperationPass(TypeID::getFromOpaquePointer(&def)), def(def), action(action) {
    for (const tirx_option_def &option : def.options) {
      auto add = [&](auto &map, auto initial) {
        map.try_emplace(option.name, *this, option.name, llvm::cl::desc(option.description),
                        llvm::cl::init(initial));
      };
      if (!option.name)
        break;
      if (option.kind == TIRX_OPTION_BOOL)
        add(bools, option.default_value != 0);
      else if (option.kind == TIRX_OPTION_INTEGER)
        add(integers, option.default_value);
      else
        add(strings, std::string(option.default_string ? option.default_string : ""));
    }
  }

  StringRef getName() const override { return action ? action->name : def.name; }
  StringRef getArgument() const override { return getName(); }
  StringRef getDescription() const override { return def.summary; }
  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<tirx_pass>(def, action);
  }
  LogicalResult initialize(MLIRContext *context) override {
    context->loadAllAvailableDialects();
    return success();
  }
  void runOnOperation() override {
    MlirOperation module = wrap(getOperation().getOperation());
    if (!(action ? action->run(this, module, action->user_data) : def.run(this, module)))
      signalPassFailure();
  }
  using Pass::runPipeline;
};

void tirx_pass_register(const tirx_pass_def *def) {
  registerPass([def] { return std::make_unique<tirx_pass>(*def); });
}

bool tirx_pass_is_registered(const char *name) { return PassInfo::lookup(name); }

const tirx_pass_def *tirx_pass_definition(const tirx_pass *pass) { return &pass->def; }

int64_t tirx_pass_integer_option(const tirx_pass *pass, const char *name) {
  auto integer = pass->integers.find(name);
  if (integer != pass->integers.end())
    return integer->second.getValue();
  auto flag = pass->bools.find(name);
  return flag != pass->bools.end() && flag->second.getValue();
}

const char *tirx_pass_string_option(const tirx_pass *pass, const char *name) {
  auto found = pass->strings.find(name);
  return found == pass->strings.end() ? "" : found->second.getValue().c_str();
}

bool tirx_pass_run_pipeline(tirx_pass *pass, MlirOperation op, const char *pipeline) {
  auto &manager =
      pass->nested.emplace_back(unwrap(op)->getName(), OpPassManager::Nesting::Implicit);
  std::string problem;
  llvm::raw_string_ostream problems(problem);
  if (failed(parsePassPipeline(pipeline, manager, problems)))
    return tirx_emit_error(mlirOperationGetLocation(op), "bad pipeline: %s", problem.c_str());
  return succeeded(pass->runPipeline(manager, unwrap(op)));
}

bool tirx_pass_run_nested(tirx_pass *pass, MlirOperation op, const tirx_pass_def *def) {
  OpPassManager &manager = pass->nested.emplace_back(ModuleOp::getOperationName());
  manager.addPass(std::make_unique<tirx_pass>(*def));
  return succeeded(pass->runPipeline(manager, unwrap(op)));
}

static void addAction(PassManager &manager, const tirx_action *action) {
  static const tirx_pass_def def = {"", ""};
  action->prepare(wrap(manager.getContext()), action->user_data);
  if (!action->run)
    return;
  manager.getContext()->printOpOnDiagnostic(false);
  manager.addPass(std::make_unique<tirx_pass>(def, action));
}

bool tirx_source_process(MlirContext context, const char *name, MlirStringRef source,
                         const tirx_action *action, MlirStringCallback on_diagnostic,
                         void *diagnostic_data) {
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), name), {});
  detail::CallbackOstream diagnostics(on_diagnostic, diagnostic_data);
  SourceMgrDiagnosticHandler handler(*sources, unwrap(context), diagnostics);
  PassManager manager(unwrap(context), ModuleOp::getOperationName());
  addAction(manager, action);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, unwrap(context));
  return module && succeeded(manager.run(*module));
}

tirx_opt_arguments tirx_opt_parse_flags(int argc, char **argv, const char *overview,
                                        MlirDialectRegistry registry, intptr_t flag_count,
                                        tirx_flag *flags) {
  namespace cl = llvm::cl;
  static cl::OptionCategory category("Compiler options");
  static std::list<cl::opt<std::string>> options;
  static std::pair<std::string, std::string> paths;
  for (tirx_flag &flag : MutableArrayRef(flags, flag_count))
    options.emplace_back(StringRef(flag.name), cl::desc(flag.description), cl::cat(category),
                         cl::value_desc(flag.value_name ? flag.value_name : ""),
                         flag.value_name ? cl::ValueRequired : cl::ValueDisallowed);
  paths = registerAndParseCLIOptions(argc, argv, overview, *unwrap(registry));
  for (cl::opt<std::string> &option : options)
    flags++->value = option.getNumOccurrences() ? option.c_str() : nullptr;
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  return {paths.first.c_str(), paths.second.c_str(),
          !config.shouldShowDialects() && !config.shouldListPasses()};
}

bool tirx_opt_run(MlirDialectRegistry registry, const char *name, MlirStringRef source,
                  const tirx_action *action, MlirStringCallback on_output, void *output_data) {
  const MlirOptMainConfig flags = MlirOptMainConfig::createFromCLOptions();
  MlirOptMainConfig config = flags;
  config.setPassPipelineSetupFn([&](PassManager &manager) {
    LogicalResult result = flags.setupPassPipeline(manager);
    addAction(manager, action);
    return result;
  });
  detail::CallbackOstream output(on_output, output_data);
  return succeeded(MlirOptMain(output, llvm::MemoryBuffer::getMemBufferCopy(unwrap(source), name),
                               *unwrap(registry), config));
}

bool tirx_llvm_set_option(const char *name, const char *value) {
  llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(name);
  return option && !option->addOccurrence(0, name, value);
}
