#include "emit/header.h"

#include "tirx/runtime.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_NAME = 200 };

// A float that C lacks is `void` in a buffer, and its bits in a scalar.
static const struct {
  const char *constant, *type;
  bool is_bits;
} elements[] = {
#define ELEMENT(name, ...) [TIRX_ELEMENT_##name] = {"TIRX_ELEMENT_" #name, __VA_ARGS__}
    ELEMENT(I1, "bool"),
    ELEMENT(I8, "int8_t"),
    ELEMENT(I16, "int16_t"),
    ELEMENT(I32, "int32_t"),
    ELEMENT(I64, "int64_t"),
    ELEMENT(U8, "uint8_t"),
    ELEMENT(U16, "uint16_t"),
    ELEMENT(U32, "uint32_t"),
    ELEMENT(U64, "uint64_t"),
    ELEMENT(F16, "uint16_t", true),
    ELEMENT(BF16, "uint16_t", true),
    ELEMENT(F32, "float"),
    ELEMENT(F64, "double"),
    ELEMENT(F8E4M3FN, "uint8_t", true),
    ELEMENT(F8E5M2, "uint8_t", true),
    ELEMENT(F8E8M0FNU, "uint8_t", true),
#undef ELEMENT
};

typedef struct {
  char text[MAX_NAME + 1];
} identifier;

typedef struct {
  const tirx_program *program;
  identifier name;
  size_t argument_count, operand_count; // the results follow the arguments
  tirx_bytes text;
} writer;

static identifier identifier_of(const char *name) {
  identifier result;
  (void)snprintf(result.text, sizeof result.text, "%s%s",
                 isalpha((unsigned char)*name) ? "" : "entry_", name);
  for (char *letter = result.text; *letter; letter++)
    if (!isascii(*letter) || !isalnum(*letter))
      *letter = '_';
  return result;
}

static void print(writer *out, const char *format, ...) TIRX_PRINTF(2);
static void print(writer *out, const char *format, ...) {
  char piece[8 * MAX_NAME];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(piece, sizeof piece, format, arguments);
  va_end(arguments);
  tirx_bytes_append_text(&out->text, piece);
}

static const tirx_parameter *operand_at(const writer *out, size_t index) {
  return index < out->argument_count
             ? tirx_program_argument(out->program, index)
             : tirx_program_result(out->program, index - out->argument_count);
}

static void print_member(writer *out, const tirx_parameter *operand, bool is_result) {
  const char *type = elements[operand->element].type;
  bool is_bits = elements[operand->element].is_bits;
  if (operand->is_scalar) {
    print(out, "  %s", type);
  } else {
    print(out, "  struct {\n    %s%s *data;\n", is_result || operand->is_written ? "" : "const ",
          is_bits ? "void" : type);
    for (int axis = 0; axis < operand->rank; axis++)
      if (operand->sizes[axis] == TIRX_DYNAMIC_EXTENT)
        print(out, "    int64_t size%d;\n", axis);
    print(out, "%s  }", operand->rank ? "    const int64_t *strides;\n" : "");
  }
  print(out, " %s; // %s", identifier_of(operand->name).text,
        operand->is_scalar && is_bits ? "the bits of " : "");
  for (int axis = 0; axis < operand->rank; axis++) {
    if (operand->sizes[axis] == TIRX_DYNAMIC_EXTENT)
      print(out, "?x");
    else
      print(out, "%" PRId64 "x", operand->sizes[axis]);
  }
  print(out, "%s\n", tirx_element_name(operand->element));
}

static void print_sizes(writer *out, const tirx_parameter *operand) {
  identifier name = identifier_of(operand->name);
  print(out, "  int64_t %s_sizes[] = {", name.text);
  for (int axis = 0; axis < operand->rank; axis++) {
    if (operand->sizes[axis] == TIRX_DYNAMIC_EXTENT)
      print(out, "%scall->%s.size%d", axis ? ", " : "", name.text, axis);
    else
      print(out, "%s%" PRId64, axis ? ", " : "", operand->sizes[axis]);
  }
  print(out, "};\n");
}

// Declares `views`, of the first `count` operands.
static void print_views(writer *out, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (operand_at(out, i)->rank)
      print_sizes(out, operand_at(out, i));
  print(out, count ? "  const tirx_view views[] = {\n" : "  const tirx_view *views = NULL;\n");
  for (size_t i = 0; i < count; i++) {
    const tirx_parameter *operand = operand_at(out, i);
    identifier name = identifier_of(operand->name);
    print(out, "      {(void *)%scall->%s%s, %s, %d, ", operand->is_scalar ? "&" : "", name.text,
          operand->is_scalar ? "" : ".data", elements[operand->element].constant, operand->rank);
    if (operand->rank)
      print(out, "%s_sizes, call->%s.strides},\n", name.text, name.text);
    else
      print(out, "NULL, NULL},\n");
  }
  print(out, "%s", count ? "  };\n" : "");
}

static void print_measure(writer *out) {
  print(out,
        "/// Sets the results' sizes and `workspace_size`. No buffer needs its `data` yet.\n"
        "static inline tirx_error *\n"
        "%s_measure(const tirx_program *program, const tirx_executable *executable, %s_call *call) "
        "{\n",
        out->name.text, out->name.text);
  print_views(out, out->argument_count);
  print(out,
        "  (void)program;\n"
        "  tirx_error *error =\n"
        "      tirx_executable_workspace_size(executable, views, %zu, &call->workspace_size);\n",
        out->argument_count);
  for (size_t i = out->argument_count; i < out->operand_count; i++) {
    const tirx_parameter *result = operand_at(out, i);
    identifier name = identifier_of(result->name);
    bool is_asked = false;
    for (int axis = 0; axis < result->rank; axis++) {
      if (result->sizes[axis] != TIRX_DYNAMIC_EXTENT)
        continue;
      if (!is_asked)
        print(out,
              "  int64_t %s_sizes[TIRX_MAX_BUFFER_RANK] = {0};\n"
              "  if (!error)\n"
              "    error = tirx_program_result_sizes(program, views, %zu, %zu, %s_sizes);\n",
              name.text, out->argument_count, i - out->argument_count, name.text);
      is_asked = true;
      print(out, "  call->%s.size%d = %s_sizes[%d];\n", name.text, axis, name.text, axis);
    }
  }
  print(out, "  return error;\n}\n\n");
}

static void print_launch(writer *out) {
  print(out,
        "/// As tirx_executable_launch.\n"
        "static inline tirx_error *\n"
        "%s_launch(const tirx_executable *executable, const %s_call *call) {\n",
        out->name.text, out->name.text);
  print_views(out, out->operand_count);
  print(out,
        "  const tirx_call untyped = {\n"
        "      views, %zu, %s%zu, %zu, call->workspace, call->workspace_size, call->stream};\n"
        "  return tirx_executable_launch(executable, &untyped);\n}\n\n",
        out->argument_count, out->operand_count ? "views + " : "", out->argument_count,
        out->operand_count - out->argument_count);
}

static void print_header(writer *out) {
  const char *name = out->name.text;
  print(out,
        "// Written by tirx-opt --emit=header. It serves this function's cubin or PTX for any\n"
        "// architecture and schedule, once tirx_executable_create has loaded that.\n\n"
        "#ifndef TIRX_ENTRY_%s\n#define TIRX_ENTRY_%s\n\n#include <tirx/runtime.h>\n\n"
        "/// Buffers are in device memory. Strides are in elements, or NULL for dense row-major.\n"
        "typedef struct %s_call {\n",
        name, name, name);
  for (size_t i = 0; i < out->operand_count; i++)
    print_member(out, operand_at(out, i), i >= out->argument_count);
  print(out,
        "  void *workspace; // aligned to 256 bytes\n  size_t workspace_size;\n"
        "  void *stream; // a CUstream, or NULL for the default one\n} %s_call;\n\n",
        name);
  print_measure(out);
  print_launch(out);
  print(out, "#endif\n");
}

bool tirx_replace_by_header(tirx_bytes *code, MlirLocation location) {
  tirx_program *program = NULL;
  tirx_error *error = tirx_program_create(code->data, code->size, &program);
  if (error) {
    tirx_emit_error(location, "cannot write a header: %s", tirx_error_message(error));
    tirx_error_destroy(error);
    return false;
  }
  writer out = {program, identifier_of(tirx_program_entry(program)),
                tirx_program_argument_count(program)};
  out.operand_count = out.argument_count + tirx_program_result_count(program);
  print_header(&out);
  tirx_program_destroy(program);
  tirx_bytes_release(code);
  *code = out.text;
  return true;
}
