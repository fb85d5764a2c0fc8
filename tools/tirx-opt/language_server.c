#include "language_server.h"

#include "bridge/tool.h"
#include "emit/guard.h"
#include "tools/common/signals.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char name[] = "tirx-lsp-server";

typedef struct {
  int argc;
  char **argv;
  MlirDialectRegistry registry;
  bool succeeded;
} session;

// A distribution may add a version to the name.
bool was_started_as_language_server(void) {
  return strncmp(program_invocation_short_name, name, sizeof name - 1) == 0;
}

static void serve(void *user_data) {
  session *server = user_data;
  tame_signals();
  server->succeeded = tirx_lsp_serve(server->argc, server->argv, server->registry);
}

bool run_language_server(int argc, char **argv, MlirDialectRegistry registry) {
  session server = {argc, argv, registry};
  tirx_short_text reason;
  // MLIR's parser recurses as deep as the open document nests.
  if (!tirx_guard_on_large_stack(serve, &server, &reason))
    (void)fprintf(stderr, "%s: error: %s\n", name, reason.text);
  return server.succeeded;
}
