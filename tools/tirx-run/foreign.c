#include "foreign.h"

#include "number.h"
#include "runtime/element.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD = 64 };

typedef struct foreign_buffer {
  char name[MAX_WORD];
  tirx_element_type element;
  int rank;
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  bool is_result;
  bool is_written;
} foreign_buffer;

bool tirx_foreign_is_requested(const tirx_run_options *options) {
  return options->kernel || options->grid || options->block || options->cluster ||
         options->shared || options->buffers.count || options->kernel_arguments.count;
}

static bool scan_word(const char **cursor, char out_word[MAX_WORD]) {
  size_t length =
      strspn(*cursor, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  snprintf(out_word, MAX_WORD, "%.*s", (int)length, *cursor);
  *cursor += length;
  return length > 0 && length < MAX_WORD;
}

static bool scan_element(const char **cursor, tirx_element_type *out_element) {
  char word[MAX_WORD];
  return scan_word(cursor, word) && tirx_element_parse(word, out_element) &&
         tirx_run_scan(cursor, ":");
}

static bool parse_buffer(const char *cursor, foreign_buffer *out_buffer) {
  if (!scan_word(&cursor, out_buffer->name) || !tirx_run_scan(&cursor, "=") ||
      !scan_element(&cursor, &out_buffer->element))
    return false;
  out_buffer->rank = tirx_run_scan_extents(&cursor, TIRX_MAX_BUFFER_RANK, out_buffer->sizes);
  out_buffer->is_result = tirx_run_scan(&cursor, ":out");
  out_buffer->is_written = !out_buffer->is_result && tirx_run_scan(&cursor, ":inout");
  return out_buffer->rank > 0 && !*cursor;
}

static bool scan_buffer_name(const tirx_run_options *options, const char **cursor,
                             foreign_buffer *out_buffer) {
  char name[MAX_WORD];
  if (!scan_word(cursor, name))
    return false;
  for (size_t index = 0; index < options->buffers.count; ++index)
    if (parse_buffer(options->buffers.items[index], out_buffer) &&
        strcmp(out_buffer->name, name) == 0)
      return true;
  return false;
}

static void write_list(FILE *plan, const char *keyword, int count, const int64_t *numbers) {
  fprintf(plan, " %s [", keyword);
  for (int index = 0; index < count; ++index)
    fprintf(plan, "%s%" PRId64, index ? " " : "", numbers[index]);
  fputs("]", plan);
}

static tirx_error *write_dimensions(FILE *plan, const char *keyword, const char *text) {
  int64_t extents[3] = {1, 1, 1};
  const char *cursor = text;
  if (text && (tirx_run_scan_extents(&cursor, 3, extents) < 0 || *cursor))
    return tirx_error_format("--%s takes X, XxY or XxYxZ, not '%s'", keyword, text);
  write_list(plan, keyword, 3, extents);
  return NULL;
}

static tirx_error *write_buffer(FILE *plan, const char *text) {
  foreign_buffer buffer;
  if (!parse_buffer(text, &buffer))
    return tirx_error_format("--buffer takes NAME=TYPE:MxN, then :out or :inout if it is written, "
                             "as in c=f32:128x64:out; got '%s'",
                             text);
  fprintf(plan, "%s %%%s", buffer.is_result ? "result" : "buffer", buffer.name);
  write_list(plan, tirx_element_name(buffer.element), buffer.rank, buffer.sizes);
  fputs(" strides [", plan);
  for (int axis = 0; axis < buffer.rank; ++axis)
    fputs(axis ? " ?" : "?", plan);
  fputs(buffer.is_written ? "] written\n" : "]\n", plan);
  return NULL;
}

static tirx_error *write_tensor_map(FILE *plan, const tirx_run_options *options, size_t index) {
  const char *cursor = options->kernel_arguments.items[index];
  if (!tirx_run_scan(&cursor, "map:"))
    return NULL;
  foreign_buffer buffer;
  int64_t box[TIRX_MAX_BUFFER_RANK];
  int64_t swizzle = 0;
  if (!scan_buffer_name(options, &cursor, &buffer) || !tirx_run_scan(&cursor, ":box=") ||
      tirx_run_scan_extents(&cursor, buffer.rank, box) != buffer.rank ||
      (tirx_run_scan(&cursor, ":swizzle=") && tirx_run_scan_extents(&cursor, 1, &swizzle) < 0) ||
      *cursor)
    return tirx_error_format("expected map:NAME:box=MxN[:swizzle=BYTES], with the name of a "
                             "--buffer and a box of its rank; got '%s'",
                             options->kernel_arguments.items[index]);
  fprintf(plan, "%%map-%zu = tensor_map %s %%%s.address", index, tirx_element_name(buffer.element),
          buffer.name);
  write_list(plan, "sizes", buffer.rank, buffer.sizes);
  fputs(" strides [", plan);
  for (int axis = 0; axis < buffer.rank; ++axis)
    fprintf(plan, "%s%%%s.stride%d", axis ? " " : "", buffer.name, axis);
  fputs("]", plan);
  write_list(plan, "box", buffer.rank, box);
  fprintf(plan, " swizzle %" PRId64 "\n", swizzle);
  return NULL;
}

static tirx_error *write_parameter(FILE *plan, const tirx_run_options *options, size_t index) {
  const char *cursor = options->kernel_arguments.items[index];
  foreign_buffer buffer;
  tirx_element_type element = TIRX_ELEMENT_I64;
  char value[sizeof(int64_t)];
  fputs(index ? " " : "", plan);
  if (tirx_run_scan(&cursor, "map:")) {
    fprintf(plan, "map %%map-%zu", index);
  } else if (tirx_run_scan(&cursor, "ptr:")) {
    if (!scan_buffer_name(options, &cursor, &buffer) || *cursor)
      return tirx_error_format("--arg %s names no --buffer",
                               options->kernel_arguments.items[index]);
    fprintf(plan, "b64 %%%s.address", buffer.name);
  } else if (scan_element(&cursor, &element) && tirx_number_parse(cursor, element, value)) {
    fprintf(plan, "b%zu %" PRId64, 8 * tirx_element_size(element),
            tirx_element_load_bits(element, value));
  } else {
    return tirx_error_format("--arg takes TYPE:VALUE, ptr:NAME or map:NAME:box=MxN, not '%s'",
                             options->kernel_arguments.items[index]);
  }
  return NULL;
}

static tirx_error *write_plan(FILE *plan, const tirx_run_options *options, const char *target) {
  uint64_t shared_bytes = 0;
  TIRX_RETURN_IF_ERROR(tirx_run_parse_count("--shared", options->shared, INT32_MAX, &shared_bytes));
  fprintf(plan, "tirx-plan 1\ntarget %s\nentry %s\nkernel %s", target, options->kernel,
          options->kernel);
  TIRX_RETURN_IF_ERROR(write_dimensions(plan, "block", options->block));
  TIRX_RETURN_IF_ERROR(write_dimensions(plan, "cluster", options->cluster));
  fprintf(plan, " shared %" PRIu64 "\n", shared_bytes);
  for (size_t index = 0; index < options->buffers.count; ++index)
    TIRX_RETURN_IF_ERROR(write_buffer(plan, options->buffers.items[index]));
  for (size_t index = 0; index < options->kernel_arguments.count; ++index)
    TIRX_RETURN_IF_ERROR(write_tensor_map(plan, options, index));
  fprintf(plan, "launch %s", options->kernel);
  TIRX_RETURN_IF_ERROR(write_dimensions(plan, "grid", options->grid));
  fputs(" parameters [", plan);
  for (size_t index = 0; index < options->kernel_arguments.count; ++index)
    TIRX_RETURN_IF_ERROR(write_parameter(plan, options, index));
  fputs("]\n", plan);
  return NULL;
}

tirx_error *tirx_foreign_plan(const tirx_run_options *options, const char *target, char **out_text,
                              size_t *out_size) {
  if (!options->kernel || !options->grid || !options->block)
    return tirx_error_format("a launch from the command line needs --kernel, --grid and --block");
  FILE *plan = open_memstream(out_text, out_size);
  if (!plan)
    return tirx_error_out_of_memory();
  tirx_error *error = write_plan(plan, options, target);
  return fclose(plan) != 0 && !error ? tirx_error_out_of_memory() : error;
}
