#include "npy.h"

#include "runtime/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, VERSION_SIZE = 2, HEADER_ALIGNMENT = 64 };

/// NumPy's kind and width of each type that it has.
static const char *const type_codes[] = {
    [TIRX_ELEMENT_I1] = "b1",  [TIRX_ELEMENT_I8] = "i1",  [TIRX_ELEMENT_I16] = "i2",
    [TIRX_ELEMENT_I32] = "i4", [TIRX_ELEMENT_I64] = "i8", [TIRX_ELEMENT_U8] = "u1",
    [TIRX_ELEMENT_U16] = "u2", [TIRX_ELEMENT_U32] = "u4", [TIRX_ELEMENT_U64] = "u8",
    [TIRX_ELEMENT_F16] = "f2", [TIRX_ELEMENT_F32] = "f4", [TIRX_ELEMENT_F64] = "f8",
};
enum { TYPE_CODE_COUNT = sizeof type_codes / sizeof *type_codes };

static const char *type_code_of(tirx_element_type element) {
  return (size_t)element < TYPE_CODE_COUNT ? type_codes[element] : NULL;
}

//===-- The header: a Python dictionary -----------------------------------------------------===//

typedef struct npy_header {
  char type[32];
  bool is_fortran_order;
  int rank;
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
} npy_header;

typedef struct header_reader {
  const char *cursor;
  const char *end;
} header_reader;

static bool accept(header_reader *reader, const char *text) {
  while (reader->cursor < reader->end && isspace((unsigned char)*reader->cursor))
    ++reader->cursor;
  size_t length = strlen(text);
  if ((size_t)(reader->end - reader->cursor) < length || memcmp(reader->cursor, text, length) != 0)
    return false;
  reader->cursor += length;
  return true;
}

static bool read_string(header_reader *reader, size_t capacity, char *out_text) {
  if (!accept(reader, "'") && !accept(reader, "\""))
    return false;
  const char *close =
      memchr(reader->cursor, reader->cursor[-1], (size_t)(reader->end - reader->cursor));
  if (!close || (size_t)(close - reader->cursor) >= capacity)
    return false;
  snprintf(out_text, capacity, "%.*s", (int)(close - reader->cursor), reader->cursor);
  reader->cursor = close + 1;
  return true;
}

static tirx_error *malformed_header(void) {
  return tirx_error_format("its .npy header is malformed");
}

static tirx_error *read_shape(header_reader *reader, npy_header *header) {
  if (!accept(reader, "("))
    return malformed_header();
  for (header->rank = 0; !accept(reader, ")"); ++header->rank) {
    if (header->rank == TIRX_MAX_BUFFER_RANK)
      return tirx_error_format("it has more than %d dimensions", TIRX_MAX_BUFFER_RANK);
    const char *first_digit = reader->cursor;
    int64_t size = 0;
    for (; reader->cursor < reader->end && isdigit((unsigned char)*reader->cursor);
         ++reader->cursor)
      if (__builtin_mul_overflow(size, 10, &size) ||
          __builtin_add_overflow(size, *reader->cursor - '0', &size))
        return malformed_header();
    if (reader->cursor == first_digit)
      return malformed_header();
    header->sizes[header->rank] = size;
    accept(reader, "L"); // Python 2's long integers
    accept(reader, ",");
  }
  return NULL;
}

static tirx_error *read_entry(header_reader *reader, npy_header *header) {
  char key[32];
  if (!read_string(reader, sizeof key, key) || !accept(reader, ":"))
    return malformed_header();
  if (strcmp(key, "shape") == 0)
    return read_shape(reader, header);
  if (strcmp(key, "fortran_order") == 0) {
    header->is_fortran_order = accept(reader, "True");
    return header->is_fortran_order || accept(reader, "False") ? NULL : malformed_header();
  }
  if (strcmp(key, "descr") != 0)
    return malformed_header();
  if (accept(reader, "["))
    return tirx_error_format("it holds a structured array; save one field of it");
  return read_string(reader, sizeof header->type, header->type) ? NULL : malformed_header();
}

static tirx_error *read_header(header_reader reader, npy_header *out_header) {
  *out_header = (npy_header){.rank = -1};
  if (!accept(&reader, "{"))
    return malformed_header();
  while (!accept(&reader, "}")) {
    TIRX_RETURN_IF_ERROR(read_entry(&reader, out_header));
    accept(&reader, ",");
  }
  return out_header->rank >= 0 && *out_header->type ? NULL : malformed_header();
}

static tirx_error *find_header(const char *bytes, size_t size, header_reader *out_reader) {
  if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
    return tirx_error_format("it is a zip archive, as numpy.savez and torch.save write; save one "
                             "array with numpy.save");
  if (size < MAGIC_SIZE + VERSION_SIZE || memcmp(bytes, magic, MAGIC_SIZE) != 0)
    return tirx_error_format("it is not a .npy file; write it with numpy.save");
  int version = (unsigned char)bytes[MAGIC_SIZE];
  if (version < 1 || version > 3)
    return tirx_error_format("it has .npy version %d; versions 1 to 3 can be read", version);
  size_t length_size = version == 1 ? 2 : 4;
  size_t start = MAGIC_SIZE + VERSION_SIZE + length_size;
  uint32_t length = 0;
  if (size >= start)
    memcpy(&length, bytes + start - length_size, length_size);
  if (size < start || size - start < length)
    return tirx_error_format("it ends inside its .npy header");
  *out_reader = (header_reader){bytes + start, bytes + start + length};
  return NULL;
}

//===-- The data ----------------------------------------------------------------------------===//

static tirx_error *find_element(const char *type, tirx_element_type opaque_element,
                                tirx_element_type *out_element) {
  const char *code = type + (strchr("<>|=", *type) != NULL);
  for (size_t index = 0; index < TYPE_CODE_COUNT; ++index) {
    if (type_codes[index] && strcmp(code, type_codes[index]) == 0) {
      *out_element = (tirx_element_type)index;
      return NULL;
    }
  }
  // ml_dtypes saves float8_e5m2 as "f1", and its other types as void.
  char opaque_code[] = {'V', (char)('0' + tirx_element_size(opaque_element)), '\0'};
  if (opaque_element == TIRX_ELEMENT_F8E5M2)
    opaque_code[0] = 'f';
  if (type_code_of(opaque_element) || strcmp(code, opaque_code) != 0)
    return tirx_error_format("its dtype '%s' is not supported; save it as a bool, integer or float "
                             "type of at most 64 bits",
                             type);
  *out_element = opaque_element;
  return NULL;
}

static void swap_bytes(tirx_array *array) {
  size_t size = tirx_element_size(array->element);
  for (size_t index = 0; index < array->count; ++index) {
    char *element = tirx_array_at(array, index);
    for (size_t low = 0; low < size / 2; ++low) {
      char byte = element[low];
      element[low] = element[size - 1 - low];
      element[size - 1 - low] = byte;
    }
  }
}

tirx_error *tirx_npy_parse(const char *bytes, size_t size, tirx_element_type opaque_element,
                           tirx_array *out_array) {
  header_reader reader = {0};
  npy_header header;
  tirx_element_type element = opaque_element;
  TIRX_RETURN_IF_ERROR(find_header(bytes, size, &reader));
  TIRX_RETURN_IF_ERROR(read_header(reader, &header));
  TIRX_RETURN_IF_ERROR(find_element(header.type, opaque_element, &element));

  int64_t strides[TIRX_MAX_BUFFER_RANK];
  int64_t count = 1;
  size_t available = (size_t)(bytes + size - reader.end);
  for (int step = 0; step < header.rank; ++step) {
    int axis = header.is_fortran_order ? step : header.rank - 1 - step;
    strides[axis] = count;
    if (__builtin_mul_overflow(count, header.sizes[axis], &count))
      count = INT64_MAX;
  }
  if ((uint64_t)count > available / tirx_element_size(element))
    return tirx_error_format("it is truncated: its %zu bytes of data are too few for %s %s",
                             available, tirx_shape_format(header.rank, header.sizes).text,
                             tirx_element_name(element));

  TIRX_RETURN_IF_ERROR(tirx_array_create(element, header.rank, header.sizes, out_array));
  tirx_array_gather(out_array, reader.end, strides);
  if (header.type[0] == '>')
    swap_bytes(out_array);
  for (size_t index = 0; element == TIRX_ELEMENT_I1 && index < out_array->count; ++index)
    out_array->data[index] = (char)(out_array->data[index] != 0);
  return NULL;
}

void tirx_npy_write(const tirx_array *array, FILE *file) {
  const char *code = type_code_of(array->element);
  char header[128 + TIRX_MAX_BUFFER_RANK * 24];
  int length =
      snprintf(header, sizeof header, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
               code ? code : type_codes[TIRX_ELEMENT_F32]);
  for (int axis = 0; axis < array->rank; ++axis)
    length += snprintf(header + length, sizeof header - (size_t)length, "%" PRId64 ",",
                       array->sizes[axis]);
  int unpadded = MAGIC_SIZE + VERSION_SIZE + 2 + length + (int)strlen(")}\n");
  int padding = -unpadded & (HEADER_ALIGNMENT - 1);
  length += (int)strlen(")}\n") + padding;
  fprintf(file, "%s%c%c%c%c%s)}%*s\n", magic, 1, 0, length & 0xFF, length >> 8, header, padding,
          "");

  if (code) {
    fwrite(array->data, 1, tirx_array_bytes(array), file);
    return;
  }
  enum { CHUNK = 4096 };
  float widened[CHUNK];
  for (size_t first = 0; first < array->count; first += CHUNK) {
    size_t count = array->count - first < CHUNK ? array->count - first : CHUNK;
    for (size_t index = 0; index < count; ++index)
      widened[index] = (float)tirx_array_number(array, first + index);
    fwrite(widened, sizeof *widened, count, file);
  }
}
