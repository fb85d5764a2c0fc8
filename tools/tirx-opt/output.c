#include "output.h"

#include "tools/common/staged_file.h"

#include <string.h>

bool write_output(const char *path, const tirx_bytes *bytes) {
  if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
    return fwrite(tirx_bytes_text(bytes), 1, bytes->size, stdout) == bytes->size &&
           fflush(stdout) == 0;
  staged_file file;
  bool is_written = tirx_bytes_write_and_close(bytes, staged_file_open(path, &file));
  return staged_file_finish(&file, is_written);
}
