// A plugin that is right until a macro makes it wrong.
#include <tirx/plugin.h>

#ifndef VERSION
#define VERSION TIRX_PLUGIN_VERSION
#endif
#ifndef NAME
#define NAME "test-pass"
#endif

void function_that_nobody_defines(void);

static bool run(MlirOperation module) {
#ifdef CALLS_THE_UNDEFINED
  function_that_nobody_defines();
#endif
#ifdef BREAKS_THE_MODULE
  MlirOperationState state = mlirOperationStateGet(mlirStringRefCreateFromCString("tile.load"),
                                                   mlirOperationGetLocation(module));
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(mlirModuleFromOperation(module)),
                                mlirOperationCreate(&state));
#endif
  return !mlirOperationIsNull(module);
}

const tirx_plugin tirx_this_plugin = {VERSION, 1, &(const tirx_plugin_pass){NAME, "A test", run}};
