// The entry points through which stock mlir-opt loads tirx's dialects and passes. The structures
// are those of mlir/Tools/Plugins/DialectPlugin.h and PassPlugin.h, which C cannot include.
#include "dialects/dialects.h"
#include "emit/request.h"

enum { MLIR_PLUGIN_API_VERSION = 1 };

typedef struct {
  uint32_t api_version;
  const char *name, *version;
  void (*register_dialects)(void *registry);
} dialect_plugin;

typedef struct {
  uint32_t api_version;
  const char *name, *version;
  void (*register_passes)(void);
} pass_plugin;

static void register_passes(void) {
  static tirx_request request;
  tirx_request_initialize(&request);
  for (int i = 0; i < TIRX_PASS_COUNT; i++)
    tirx_pass_register(&request.passes[i]);
}

// The passes cannot run without the dialects, so the one flag brings both.
static void register_dialects(void *registry) {
  for (const tirx_dialect_def *const *dialect = tirx_dialects; *dialect; dialect++)
    tirx_dialect_register((MlirDialectRegistry){registry}, *dialect);
  register_passes();
}

dialect_plugin mlirGetDialectPluginInfo(void) {
  return (dialect_plugin){MLIR_PLUGIN_API_VERSION, "tirx", TIRX_VERSION, register_dialects};
}

pass_plugin mlirGetPassPluginInfo(void) {
  return (pass_plugin){MLIR_PLUGIN_API_VERSION, "tirx", TIRX_VERSION, register_passes};
}
