#include "emit/toolkit_search.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const tirx_toolkit_facts tirx_toolkit_parts[] = {
    [TIRX_PTXAS] = {"ptxas", "TIRX_PTXAS", "bin/ptxas", TIRX_CONFIGURED_PTXAS, "nvidia-cuda-nvcc"},
    [TIRX_NVDISASM] = {"nvdisasm", "TIRX_NVDISASM", "bin/nvdisasm", TIRX_CONFIGURED_NVDISASM,
                       "nvidia-cuda-nvdisasm"},
    [TIRX_LIBDEVICE] = {"libdevice", "TIRX_LIBDEVICE", "nvvm/libdevice/libdevice.10.bc",
                        TIRX_CONFIGURED_LIBDEVICE, "nvidia-nvvm"},
};

// Empty, and so no file's name, if it would be too long.
static tirx_path join(const char *folder, size_t folder_length, const char *name) {
  tirx_path path;
  int length = snprintf(path.text, sizeof path.text, "%.*s/%s", (int)folder_length, folder, name);
  if (length < 0 || (size_t)length >= sizeof path.text)
    path.text[0] = '\0';
  return path;
}

tirx_path tirx_path_inside(const char *folder, const char *name) {
  return join(folder, strlen(folder), name);
}

// Links are kept, because a wrapper may go by the name that it is called under.
static bool try_path(tirx_toolkit_part part, const char *path, tirx_path *out_path) {
  struct stat status;
  tirx_path folder = {""};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
      access(path, part == TIRX_LIBDEVICE ? R_OK : X_OK) != 0 ||
      (*path != '/' && !getcwd(folder.text, sizeof folder.text)))
    return false;
  *out_path = tirx_path_inside(folder.text, path + (*path == '/'));
  return true;
}

static bool try_toolkit(tirx_toolkit_part part, const char *root, tirx_path *out_path) {
  return root && *root &&
         try_path(part, tirx_path_inside(root, tirx_toolkit_parts[part].in_toolkit).text, out_path);
}

static bool try_search_path(tirx_toolkit_part part, tirx_path *out_path) {
  for (const char *folder = getenv("PATH"); folder;) {
    const char *colon = strchr(folder, ':');
    size_t length = colon ? (size_t)(colon - folder) : strlen(folder);
    if (length &&
        try_path(part, join(folder, length, tirx_toolkit_parts[part].name).text, out_path))
      return true;
    folder = colon ? colon + 1 : NULL;
  }
  return false;
}

// pip puts NVIDIA's wheels in nvidia/cu13, beside the folder tirx that holds this code or its lib.
static bool try_wheels(tirx_toolkit_part part, tirx_path *out_path) {
  Dl_info self;
  tirx_path file;
  if (!dladdr(tirx_toolkit_parts, &self) || !realpath(self.dli_fname, file.text))
    return false;
  size_t length = (size_t)(strrchr(file.text, '/') - file.text);
  return try_toolkit(part, join(file.text, length, "../nvidia/cu13").text, out_path) ||
         try_toolkit(part, join(file.text, length, "../../nvidia/cu13").text, out_path);
}

static bool search(tirx_toolkit_part part, tirx_path *out_path) {
  return try_wheels(part, out_path) ||
         (part != TIRX_LIBDEVICE && try_search_path(part, out_path)) ||
         try_toolkit(part, getenv("CUDA_HOME"), out_path) ||
         try_toolkit(part, getenv("CUDA_PATH"), out_path) ||
         try_toolkit(part, "/usr/local/cuda", out_path) ||
         try_path(part, tirx_toolkit_parts[part].configured, out_path);
}

static bool try_beside_ptxas(tirx_toolkit_part part, tirx_path *out_path) {
  const char *chosen = getenv(tirx_toolkit_parts[TIRX_PTXAS].variable);
  tirx_path ptxas, resolved;
  if (!(chosen && try_path(TIRX_PTXAS, chosen, &ptxas)) && !search(TIRX_PTXAS, &ptxas))
    return false;
  if (!realpath(ptxas.text, resolved.text))
    return false;
  size_t folder_length = (size_t)(strrchr(resolved.text, '/') - resolved.text);
  return try_toolkit(part, join(resolved.text, folder_length, "..").text, out_path);
}

bool tirx_toolkit_search(tirx_toolkit_part part, tirx_path *out_path) {
  const char *chosen = getenv(tirx_toolkit_parts[part].variable);
  if (chosen && *chosen)
    return try_path(part, chosen, out_path);
  return search(part, out_path) || try_beside_ptxas(part, out_path);
}
