// Reading whole files, and writing a set of them so that a failure changes none.

#ifndef TIRX_RUN_FILES_H
#define TIRX_RUN_FILES_H

#include "array.h"

/// "-" is standard input. The caller frees the bytes, which a zero byte follows.
tirx_error *tirx_file_read(const char *path, char **out_bytes, size_t *out_size);

tirx_error *tirx_file_read_array(const char *path, tirx_element_type opaque_element,
                                 tirx_array *out_array);

tirx_error *tirx_file_write_arrays(const char *const *paths, const tirx_array *const *arrays,
                                   size_t count);

#endif
