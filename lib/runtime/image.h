// Finds the launch plan and the constants inside PTX text or a cubin, without a driver.

#ifndef TIRX_RUNTIME_IMAGE_H
#define TIRX_RUNTIME_IMAGE_H

#include "tirx/runtime.h"

bool tirx_image_is_cubin(const void *image, size_t size);

/// Checks that a cubin's tables and sections lie within it. The driver takes no size, so it would
/// read past the end of a truncated file.
tirx_error *tirx_image_check_cubin(const void *image, size_t size);

/// How many parameters a checked cubin records for a kernel, or 0 if it does not say.
size_t tirx_image_count_cubin_parameters(const void *image, size_t size, const char *kernel);

/// Gives the plan's text, which the caller frees, or NULL if the image holds none.
tirx_error *tirx_image_find_plan(const void *image, size_t size, char **out_text, size_t *out_size);

/// Likewise for the bytes of the constants.
tirx_error *tirx_image_find_data(const void *image, size_t size, char **out_data, size_t *out_size);

/// The size of the PTX or cubin itself, without any constants that are attached to it.
tirx_error *tirx_image_code_size(const void *image, size_t size, size_t *out_size);

/// Copies the first name after the `.target` directive of PTX text; false if there is none.
bool tirx_image_find_ptx_target(const char *text, size_t size, size_t capacity, char *out_target);

#endif
