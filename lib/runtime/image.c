#include "runtime/image.h"

#include "runtime/attachment.h"
#include "runtime/error.h"
#include "runtime/plan.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static tirx_error *copy_bytes(const void *bytes, size_t size, char **out_text, size_t *out_size) {
  char *text = calloc(size + 1, 1);
  if (!text)
    return tirx_error_out_of_memory();
  memcpy(text, bytes, size);
  *out_text = text;
  *out_size = size;
  return NULL;
}

//===-- Cubins ------------------------------------------------------------------------------===//

bool tirx_image_is_cubin(const void *image, size_t size) {
  return size >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0;
}

static bool lies_within(uint64_t offset, uint64_t length, uint64_t size) {
  return offset <= size && length <= size - offset;
}

static Elf64_Ehdr header_of(const char *image) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  return header;
}

static Elf64_Shdr section_of(const char *image, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, image + header_of(image).e_shoff + index * sizeof section, sizeof section);
  return section;
}

/// NVIDIA's own section types include some, such as shared memory, that take no room in the file.
static bool is_stored(Elf64_Shdr section) {
  return section.sh_type == SHT_PROGBITS || section.sh_type == SHT_SYMTAB ||
         section.sh_type == SHT_STRTAB;
}

static tirx_error *damaged_cubin(void) {
  return tirx_error_format("the cubin is truncated or damaged; compile it again");
}

tirx_error *tirx_image_check_cubin(const void *image, size_t size) {
  if (size < sizeof(Elf64_Ehdr))
    return damaged_cubin();
  Elf64_Ehdr header = header_of(image);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA)
    return tirx_error_format("this ELF file is not a 64-bit cubin");
  if (header.e_shentsize != sizeof(Elf64_Shdr) ||
      !lies_within(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size) ||
      !lies_within(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, size))
    return damaged_cubin();
  for (size_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section = section_of(image, index);
    if (is_stored(section) && !lies_within(section.sh_offset, section.sh_size, size))
      return damaged_cubin();
  }
  return NULL;
}

/// The bytes at `offset` of a section, or NULL if the file does not hold them.
static const char *section_bytes(const char *image, size_t index, uint64_t offset,
                                 uint64_t length) {
  if (index >= header_of(image).e_shnum)
    return NULL;
  Elf64_Shdr section = section_of(image, index);
  if (!is_stored(section) || !lies_within(offset, length, section.sh_size))
    return NULL;
  return image + section.sh_offset + offset;
}

static tirx_error *find_cubin_array(const char *image, const char *wanted, char **out_text,
                                    size_t *out_size) {
  for (size_t index = 0; index < header_of(image).e_shnum; ++index) {
    Elf64_Shdr table = section_of(image, index);
    if (table.sh_type != SHT_SYMTAB)
      continue;
    for (size_t entry = 0; entry < table.sh_size / sizeof(Elf64_Sym); ++entry) {
      Elf64_Sym symbol;
      memcpy(&symbol, image + table.sh_offset + entry * sizeof symbol, sizeof symbol);
      const char *name = section_bytes(image, table.sh_link, symbol.st_name, strlen(wanted) + 1);
      if (!name || memcmp(name, wanted, strlen(wanted) + 1) != 0)
        continue;
      const char *bytes = section_bytes(image, symbol.st_shndx, symbol.st_value, symbol.st_size);
      return bytes ? copy_bytes(bytes, symbol.st_size, out_text, out_size) : damaged_cubin();
    }
    break; // an ELF file has one symbol table
  }
  return NULL;
}

/// A record is a format, a kind and 16 bits: its value, or in the sized format its payload's size.
static size_t count_parameter_records(const unsigned char *records, size_t size) {
  enum { HEADER = 4, SIZED_FORMAT = 4, PARAMETER_KIND = 0x17 };
  size_t count = 0;
  for (size_t at = 0; at + HEADER <= size; at += HEADER) {
    count += records[at + 1] == PARAMETER_KIND;
    if (records[at] == SIZED_FORMAT)
      at += records[at + 2] | records[at + 3] << 8;
  }
  return count;
}

size_t tirx_image_count_cubin_parameters(const void *image, size_t size, const char *kernel) {
  static const char prefix[] = ".nv.info.";
  Elf64_Ehdr header = header_of(image);
  size_t length = strlen(prefix) + strlen(kernel) + 1;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section = section_of(image, index);
    const char *name = section_bytes(image, header.e_shstrndx, section.sh_name, length);
    if (name && memcmp(name, prefix, strlen(prefix)) == 0 &&
        memcmp(name + strlen(prefix), kernel, strlen(kernel) + 1) == 0 &&
        lies_within(section.sh_offset, section.sh_size, size))
      return count_parameter_records((const unsigned char *)image + section.sh_offset,
                                     section.sh_size);
  }
  return 0;
}

//===-- PTX ---------------------------------------------------------------------------------===//

/// Yields words and single punctuation marks, and passes over comments and strings.
typedef struct ptx_scanner {
  const char *token;
  const char *cursor; ///< the token's end
  const char *end;
} ptx_scanner;

static bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$' || c == '%';
}

static bool skip_span(ptx_scanner *scanner, const char *opening, const char *closing) {
  size_t length = strlen(opening);
  if ((size_t)(scanner->end - scanner->cursor) < length ||
      memcmp(scanner->cursor, opening, length) != 0)
    return false;
  scanner->cursor += length;
  length = strlen(closing);
  while ((size_t)(scanner->end - scanner->cursor) >= length) {
    if (memcmp(scanner->cursor, closing, length) == 0) {
      scanner->cursor += length;
      return true;
    }
    ++scanner->cursor;
  }
  scanner->cursor = scanner->end;
  return true;
}

static bool scan(ptx_scanner *scanner) {
  while (scanner->cursor < scanner->end) {
    if ((unsigned char)*scanner->cursor <= ' ')
      ++scanner->cursor;
    else if (!skip_span(scanner, "//", "\n") && !skip_span(scanner, "/*", "*/") &&
             !skip_span(scanner, "\"", "\""))
      break;
  }
  scanner->token = scanner->cursor;
  if (scanner->cursor == scanner->end)
    return false;
  char first = *scanner->cursor++;
  if (first == '.' || is_word_character(first))
    while (scanner->cursor < scanner->end && is_word_character(*scanner->cursor))
      ++scanner->cursor;
  return true;
}

static bool token_is(const ptx_scanner *scanner, const char *text) {
  size_t length = (size_t)(scanner->cursor - scanner->token);
  return length == strlen(text) && memcmp(scanner->token, text, length) == 0;
}

static bool copy_token(const ptx_scanner *scanner, size_t capacity, char *out_text) {
  size_t length = (size_t)(scanner->cursor - scanner->token);
  if (length == 0 || length >= capacity)
    return false;
  memcpy(out_text, scanner->token, length);
  out_text[length] = '\0';
  return true;
}

/// Reads "[N] = {1, 2, ...}" into `out_bytes`.
static bool scan_initializer(ptx_scanner *scanner, char *out_bytes, size_t *out_size) {
  while (scan(scanner) && !token_is(scanner, "{"))
    if (token_is(scanner, ";"))
      return false;
  size_t size = 0;
  do {
    char digits[8];
    char *end = NULL;
    if (!scan(scanner) || !copy_token(scanner, sizeof digits, digits))
      return false;
    long byte = strtol(digits, &end, 0);
    if (*end || byte > UINT8_MAX)
      return false;
    out_bytes[size++] = (char)byte;
  } while (scan(scanner) && token_is(scanner, ","));
  *out_size = size;
  return token_is(scanner, "}");
}

static tirx_error *find_ptx_array(const char *text, size_t size, const char *wanted,
                                  char **out_text, size_t *out_size) {
  ptx_scanner scanner = {text, text, text + size};
  bool follows_byte_type = false;
  while (scan(&scanner)) {
    if (!follows_byte_type || !token_is(&scanner, wanted)) {
      follows_byte_type = token_is(&scanner, ".b8") || token_is(&scanner, ".u8");
      continue;
    }
    char *bytes = malloc(size);
    if (!bytes)
      return tirx_error_out_of_memory();
    size_t count = 0;
    tirx_error *error = scan_initializer(&scanner, bytes, &count)
                            ? copy_bytes(bytes, count, out_text, out_size)
                            : tirx_error_format("'%s' is not a list of bytes", wanted);
    free(bytes);
    return error;
  }
  return NULL;
}

bool tirx_image_find_ptx_target(const char *text, size_t size, size_t capacity, char *out_target) {
  ptx_scanner scanner = {text, text, text + size};
  while (scan(&scanner))
    if (token_is(&scanner, ".target"))
      return scan(&scanner) && copy_token(&scanner, capacity, out_target);
  return false;
}

//===-- Either ------------------------------------------------------------------------------===//

tirx_error *tirx_image_code_size(const void *image, size_t size, size_t *out_size) {
  tirx_attachment_footer footer = {0};
  if (size > sizeof footer)
    memcpy(&footer, (const char *)image + size - sizeof footer, sizeof footer);
  if (memcmp(footer.magic, TIRX_ATTACHMENT_MAGIC, sizeof footer.magic) != 0) {
    *out_size = size;
    return NULL;
  }
  if (footer.version != TIRX_ATTACHMENT_VERSION)
    return tirx_error_format("the constants have version %" PRIu64
                             ", and this runtime reads version "
                             "%d; update the runtime, or compile the program again",
                             footer.version, TIRX_ATTACHMENT_VERSION);
  size -= sizeof footer;
  if (footer.data_size >= size || ((const char *)image)[size - footer.data_size - 1] != '\0')
    return tirx_error_format("the constants after the code are damaged; compile the program again");
  *out_size = size - footer.data_size - 1;
  return NULL;
}

static tirx_error *find_array(const void *code, size_t size, const char *wanted, char **out_bytes,
                              size_t *out_size) {
  *out_bytes = NULL;
  if (!tirx_image_is_cubin(code, size))
    return find_ptx_array(code, size, wanted, out_bytes, out_size);
  TIRX_RETURN_IF_ERROR(tirx_image_check_cubin(code, size));
  return find_cubin_array(code, wanted, out_bytes, out_size);
}

tirx_error *tirx_image_find_plan(const void *image, size_t size, char **out_text,
                                 size_t *out_size) {
  *out_text = NULL;
  TIRX_RETURN_IF_ERROR(tirx_image_code_size(image, size, &size));
  TIRX_RETURN_IF_ERROR(find_array(image, size, TIRX_PLAN_SYMBOL, out_text, out_size));
  if (*out_text)
    *out_size = strlen(*out_text);
  return NULL;
}

tirx_error *tirx_image_find_data(const void *image, size_t size, char **out_data,
                                 size_t *out_size) {
  size_t code_size = 0;
  TIRX_RETURN_IF_ERROR(tirx_image_code_size(image, size, &code_size));
  if (code_size == size)
    return find_array(image, size, TIRX_DATA_SYMBOL, out_data, out_size);
  return copy_bytes((const char *)image + code_size + 1,
                    size - code_size - 1 - sizeof(tirx_attachment_footer), out_data, out_size);
}
