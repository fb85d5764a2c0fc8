#include "dialects/dialects.h"

#include "dialects/async_barrier/async_barrier.h"
#include "dialects/layout/layout.h"
#include "dialects/tile/tile.h"
#include "dialects/tm_tensor/tm_tensor.h"

const tirx_dialect_def *const tirx_dialects[] = {&tirx_tile_dialect, &tirx_layout_dialect,
                                                 &tirx_async_barrier_dialect,
                                                 &tirx_tm_tensor_dialect, NULL};

MlirDialectRegistry tirx_dialect_registry_create(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  tirx_upstream_register_dialects(registry);
  for (const tirx_dialect_def *const *dialect = tirx_dialects; *dialect; dialect++)
    tirx_dialect_register(registry, *dialect);
  return registry;
}
