#include "plugins.h"

#include "bridge/tool.h"
#include "tirx/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct loaded_pass {
  tirx_pass_def def;
  const tirx_plugin_pass *pass;
  struct loaded_pass *earlier;
} loaded_pass;

static loaded_pass *latest; // MLIR's registry points into these until the process ends

static bool refuse(const char *path, const char *format, ...) TIRX_PRINTF(2);
static bool refuse(const char *path, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fprintf(stderr, "tirx-opt: error: cannot load the plugin '%s': ", path);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
  va_end(arguments);
  return false;
}

static bool run_loaded_pass(tirx_pass *pass, MlirOperation module) {
  return ((const loaded_pass *)tirx_pass_definition(pass))->pass->run(module);
}

static bool is_pass_name(const char *name) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
  return name && *name && *name != '-' && !name[strspn(name, allowed)];
}

static bool register_pass(const char *path, const tirx_plugin_pass *pass) {
  if (!is_pass_name(pass->name) || !pass->summary || !pass->run)
    return refuse(path,
                  "each pass needs a name of letters, digits and '-', a summary and a function");
  for (const loaded_pass *other = latest; other; other = other->earlier)
    if (other->pass == pass)
      return true; // the plugin was named twice
  if (tirx_pass_is_registered(pass->name))
    return refuse(path, "there is a pass named '%s' already", pass->name);
  loaded_pass *loaded = malloc(sizeof *loaded);
  if (!loaded)
    return refuse(path, "out of memory");
  *loaded = (loaded_pass){{pass->name, pass->summary, .run = run_loaded_pass}, pass, latest};
  latest = loaded;
  tirx_pass_register(&loaded->def);
  return true;
}

static bool load_plugin(const char *path) {
  char file[PATH_MAX]; // dlopen would look for a bare name among the system's libraries
  if (snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path) >= PATH_MAX)
    return refuse(path, "its name is too long");
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return refuse(path, "%s", dlerror());
  const tirx_plugin *plugin = dlsym(library, "tirx_this_plugin");
  if (!plugin)
    return refuse(path, "it does not define tirx_this_plugin; see tirx/plugin.h");
  if (plugin->version != TIRX_PLUGIN_VERSION)
    return refuse(path, "it has version %d, and this tirx-opt loads version %d", plugin->version,
                  TIRX_PLUGIN_VERSION);
  if (plugin->pass_count && !plugin->passes)
    return refuse(path, "its list of passes is null");
  for (size_t i = 0; i < plugin->pass_count; i++)
    if (!register_pass(path, &plugin->passes[i]))
      return false;
  return true;
}

// If argument `*position` is the flag `name`, in any of LLVM's spellings, steps to the argument
// that holds its value and returns that value.
static const char *take_value(const char *name, char **argv, int *position) {
  const char *word = argv[*position];
  size_t dashes = strspn(word, "-"), length = strlen(name);
  if (dashes < 1 || dashes > 2 || strncmp(word + dashes, name, length) != 0)
    return NULL;
  const char *rest = word + dashes + length;
  if (*rest == '=')
    return rest + 1;
  return !*rest && argv[*position + 1] ? argv[++*position] : NULL;
}

bool load_plugins(int *argc, char **argv) {
  int kept = 1;
  for (int i = 1; i < *argc; i++) {
    const char *path = take_value("load-dialect-plugin", argv, &i);
    if (path)
      return refuse(path, "tirx-opt loads only passes; load tirx into mlir-opt instead");
    path = take_value("load-pass-plugin", argv, &i);
    if (!path)
      argv[kept++] = argv[i];
    else if (!load_plugin(path))
      return false;
  }
  argv[kept] = NULL;
  *argc = kept;
  return true;
}
