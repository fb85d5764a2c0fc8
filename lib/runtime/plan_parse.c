#include "runtime/element.h"
#include "runtime/error.h"
#include "runtime/plan.h"
#include "runtime/plan_reader.h"

#include <stdlib.h>
#include <string.h>

typedef struct plan_parser {
  tirx_plan_reader *reader;
  tirx_plan *plan;
  uint32_t open_branches[TIRX_PLAN_MAX_NESTING]; ///< each an `if` or `else` statement
  int depth;
  int version;
} plan_parser;

static void *with_room(tirx_plan_reader *reader, void *items, uint32_t count, uint32_t *capacity,
                       size_t item_size) {
  if (reader->error || count < *capacity)
    return items;
  uint32_t grown_capacity = *capacity ? 2 * *capacity : 8;
  void *grown = realloc(items, grown_capacity * item_size);
  if (!grown) {
    tirx_plan_reader_fail(reader, "out of memory");
    return items;
  }
  *capacity = grown_capacity;
  return grown;
}

/// Does nothing once there is an error.
#define APPEND(parser, list, item)                                                                 \
  do {                                                                                             \
    (list).items = with_room((parser)->reader, (list).items, (list).count, &(list).capacity,       \
                             sizeof *(list).items);                                                \
    if (!(parser)->reader->error)                                                                  \
      (list).items[(list).count++] = (item);                                                       \
  } while (0)

static tirx_slot add_slot(plan_parser *parser, tirx_plan_value value) {
  tirx_slot slot = parser->plan->slots.count;
  APPEND(parser, parser->plan->slots, value);
  return slot;
}

static void add_statement(plan_parser *parser, tirx_plan_statement statement) {
  statement.line = parser->reader->line;
  APPEND(parser, parser->plan->statements, statement);
}

//===-- Operands ----------------------------------------------------------------------------===//

static const char *parse_new_name(tirx_plan_reader *reader) {
  const char *name = tirx_plan_reader_word(reader, "a name");
  if (name[0] != '%' || !name[1] || strchr(name, '.')) {
    tirx_plan_reader_fail(reader, "expected '%%' and a name without a dot, found '%.80s'", name);
    return "%";
  }
  return name;
}

static uint32_t parse_reference(tirx_plan_reader *reader, tirx_plan_name_kind kind,
                                const char *what) {
  const char *word = tirx_plan_reader_word(reader, what);
  const tirx_plan_name *name = tirx_plan_reader_find(reader, word, strlen(word));
  if (name && name->kind == kind)
    return name->index;
  tirx_plan_reader_fail(reader, "'%.80s' is not %s", word, what);
  return 0;
}

static uint32_t parse_kernel_reference(tirx_plan_reader *reader) {
  return parse_reference(reader, TIRX_PLAN_NAME_KERNEL, "a kernel");
}

/// The N of a field "PREFIXN", or -1.
static int field_dimension(const char *field, const char *prefix, int rank) {
  size_t length = strlen(prefix);
  if (strncmp(field, prefix, length) != 0 || field[length] < '0' || field[length] > '9')
    return -1;
  char *end = NULL;
  long dimension = strtol(field + length, &end, 10);
  return !*end && dimension < rank ? (int)dimension : -1;
}

static tirx_slot parse_operand(plan_parser *parser) {
  tirx_plan_reader *reader = parser->reader;
  if (reader->word[0] != '%') {
    int64_t literal = tirx_plan_reader_integer(reader, INT64_MIN, INT64_MAX);
    return add_slot(parser, (tirx_plan_value){literal, true});
  }
  const char *word = tirx_plan_reader_word(reader, "an operand");
  const char *field = word + strcspn(word, ".");
  const tirx_plan_name *name = tirx_plan_reader_find(reader, word, (size_t)(field - word));
  if (!name)
    return 0;
  if (name->kind == TIRX_PLAN_NAME_VALUE && !*field)
    return name->index;
  if (name->kind != TIRX_PLAN_NAME_BUFFER) {
    tirx_plan_reader_fail(reader, "'%.80s' is not an integer", word);
    return 0;
  }

  int rank = name->rank;
  int size = field_dimension(field, ".size", rank);
  int stride = field_dimension(field, ".stride", rank);
  if (size >= 0)
    return name->index + 1 + (tirx_slot)size;
  if (stride >= 0)
    return name->index + 1 + (tirx_slot)(rank + stride);
  if (strcmp(field, ".address") != 0)
    tirx_plan_reader_fail(reader, "'%.80s' is no .address, .sizeN or .strideN of a rank-%d buffer",
                          word, rank);
  return name->index;
}

static int parse_operand_list(plan_parser *parser, int minimum, int maximum, tirx_slot *out_slots) {
  int count = 0;
  tirx_plan_reader_expect(parser->reader, "[");
  while (tirx_plan_reader_list_continues(parser->reader)) {
    if (count == maximum)
      tirx_plan_reader_fail(parser->reader, "this list takes at most %d entries", maximum);
    else
      out_slots[count++] = parse_operand(parser);
  }
  if (count < minimum)
    tirx_plan_reader_fail(parser->reader, "this list takes at least %d entries", minimum);
  return count;
}

static int parse_extents(tirx_plan_reader *reader, int64_t *out_extents) {
  int count = 0;
  tirx_plan_reader_expect(reader, "[");
  while (tirx_plan_reader_list_continues(reader)) {
    if (count == TIRX_MAX_BUFFER_RANK)
      tirx_plan_reader_fail(reader, "a buffer has at most %d dimensions", TIRX_MAX_BUFFER_RANK);
    else if (tirx_plan_reader_accept(reader, "?"))
      out_extents[count++] = TIRX_DYNAMIC_EXTENT;
    else
      out_extents[count++] = tirx_plan_reader_integer(reader, 0, INT64_MAX);
  }
  return count;
}

static tirx_element_type parse_element(tirx_plan_reader *reader) {
  const char *word = tirx_plan_reader_word(reader, "an element type");
  tirx_element_type element = TIRX_ELEMENT_I8;
  if (!tirx_element_parse(word, &element))
    tirx_plan_reader_fail(reader, "'%.80s' is not an element type", word);
  return element;
}

//===-- Declarations ------------------------------------------------------------------------===//

static void parse_dimensions(tirx_plan_reader *reader, const char *keyword, int64_t maximum,
                             uint32_t *out_dimensions) {
  tirx_plan_reader_expect(reader, keyword);
  tirx_plan_reader_expect(reader, "[");
  for (int axis = 0; axis < 3; ++axis)
    out_dimensions[axis] = (uint32_t)tirx_plan_reader_integer(reader, 1, maximum);
  tirx_plan_reader_expect(reader, "]");
}

static void parse_kernel(plan_parser *parser) {
  enum { MAX_BLOCK_THREADS = 1024, MAX_CLUSTER_BLOCKS = 16 };
  tirx_plan_reader *reader = parser->reader;
  tirx_plan_kernel kernel = {.name = tirx_plan_reader_word(reader, "a kernel's name")};
  parse_dimensions(reader, "block", MAX_BLOCK_THREADS, kernel.block);
  parse_dimensions(reader, "cluster", MAX_CLUSTER_BLOCKS, kernel.cluster);
  if (kernel.block[0] * kernel.block[1] * kernel.block[2] > MAX_BLOCK_THREADS)
    tirx_plan_reader_fail(reader, "a block has at most %d threads", MAX_BLOCK_THREADS);
  if (kernel.cluster[0] * kernel.cluster[1] * kernel.cluster[2] > MAX_CLUSTER_BLOCKS)
    tirx_plan_reader_fail(reader, "a cluster has at most %d blocks", MAX_CLUSTER_BLOCKS);
  tirx_plan_reader_expect(reader, "shared");
  kernel.shared_bytes = (uint32_t)tirx_plan_reader_integer(reader, 0, INT32_MAX);
  kernel.waits = tirx_plan_reader_accept(reader, "waits");
  if (kernel.waits && parser->version < 3)
    tirx_plan_reader_fail(reader, "'waits' needs a plan of version 3");
  tirx_plan_reader_define(
      reader, (tirx_plan_name){kernel.name, TIRX_PLAN_NAME_KERNEL, parser->plan->kernels.count});
  APPEND(parser, parser->plan->kernels, kernel);
}

static void parse_annotation(plan_parser *parser, tirx_plan_annotation_kind kind) {
  tirx_plan_annotation annotation = {.kind = kind};
  annotation.kernel = parse_kernel_reference(parser->reader);
  annotation.name = tirx_plan_reader_word(parser->reader, "a name");
  annotation.first = (uint32_t)tirx_plan_reader_integer(parser->reader, 0, INT32_MAX);
  annotation.count = (uint32_t)tirx_plan_reader_integer(parser->reader, 0, INT32_MAX);
  if (tirx_plan_reader_accept(parser->reader, "slot"))
    annotation.slot_size = (uint32_t)tirx_plan_reader_integer(parser->reader, 0, INT32_MAX);
  APPEND(parser, parser->plan->annotations, annotation);
}

/// Parses "%name TYPE", which every argument and result starts with.
static tirx_plan_binding start_binding(plan_parser *parser, const char **out_name) {
  if (parser->depth)
    tirx_plan_reader_fail(parser->reader, "arguments and results cannot be inside an 'if'");
  *out_name = parse_new_name(parser->reader);
  return (tirx_plan_binding){
      .parameter = {.name = *out_name + 1, .element = parse_element(parser->reader)}};
}

static void finish_binding(plan_parser *parser, const char *name, tirx_plan_binding *binding) {
  int rank = binding->parameter.rank;
  binding->is_strided =
      !binding->parameter.is_scalar && tirx_plan_reader_accept(parser->reader, "strides");
  if (binding->is_strided && parse_extents(parser->reader, binding->strides) != rank)
    tirx_plan_reader_fail(parser->reader, "expected %d strides", rank);
  binding->first_slot = parser->plan->slots.count;
  for (int slot = 0; slot < 1 + 2 * rank; ++slot)
    add_slot(parser, (tirx_plan_value){0});
  tirx_plan_name_kind kind =
      binding->parameter.is_scalar ? TIRX_PLAN_NAME_VALUE : TIRX_PLAN_NAME_BUFFER;
  tirx_plan_reader_define(parser->reader, (tirx_plan_name){name, kind, binding->first_slot, rank});
}

static void parse_scalar(plan_parser *parser) {
  const char *name = NULL;
  tirx_plan_binding binding = start_binding(parser, &name);
  binding.parameter.is_scalar = true;
  finish_binding(parser, name, &binding);
  APPEND(parser, parser->plan->arguments, binding);
}

static void parse_buffer(plan_parser *parser) {
  const char *name = NULL;
  tirx_plan_binding binding = start_binding(parser, &name);
  binding.parameter.rank = parse_extents(parser->reader, binding.sizes);
  finish_binding(parser, name, &binding);
  binding.parameter.is_written = tirx_plan_reader_accept(parser->reader, "written");
  APPEND(parser, parser->plan->arguments, binding);
}

static void parse_result(plan_parser *parser) {
  tirx_plan *plan = parser->plan;
  const char *name = NULL;
  tirx_plan_binding binding = start_binding(parser, &name);
  tirx_plan_statement statement = {.opcode = TIRX_PLAN_RESULT, .subject = plan->results.count};
  binding.parameter.is_written = true;
  binding.parameter.rank = parse_operand_list(parser, 0, TIRX_MAX_BUFFER_RANK, statement.operands);
  for (int axis = 0; axis < binding.parameter.rank && !parser->reader->error; ++axis) {
    tirx_plan_value size = plan->slots.items[statement.operands[axis]];
    if (size.value < 0)
      tirx_plan_reader_fail(parser->reader, "a size cannot be negative");
    binding.sizes[axis] = size.is_known ? size.value : TIRX_DYNAMIC_EXTENT;
  }
  finish_binding(parser, name, &binding);
  APPEND(parser, plan->results, binding);
  add_statement(parser, statement);
}

//===-- Statements --------------------------------------------------------------------------===//

static void parse_tensor_map(plan_parser *parser, const char *name) {
  tirx_plan_reader *reader = parser->reader;
  tirx_plan_tensor_map map = {.name = name, .element = parse_element(reader)};
  map.address = parse_operand(parser);
  tirx_plan_reader_expect(reader, "sizes");
  map.rank = parse_operand_list(parser, 1, TIRX_TENSOR_MAP_MAX_RANK, map.sizes);
  tirx_plan_reader_expect(reader, "strides");
  parse_operand_list(parser, map.rank, map.rank, map.strides);
  tirx_plan_reader_expect(reader, "box");
  parse_operand_list(parser, map.rank, map.rank, map.box);
  tirx_plan_reader_expect(reader, "swizzle");
  map.swizzle_bytes = (int)tirx_plan_reader_integer(reader, 0, 128);
  if (map.swizzle_bytes % 32 || map.swizzle_bytes == 96)
    tirx_plan_reader_fail(reader, "a swizzle is 0, 32, 64 or 128 bytes");
  tirx_plan_reader_define(
      reader, (tirx_plan_name){name, TIRX_PLAN_NAME_TENSOR_MAP, parser->plan->tensor_maps.count});
  APPEND(parser, parser->plan->tensor_maps, map);
}

static const struct {
  const char *word;
  tirx_plan_opcode opcode;
  int operand_count;
} operations[] = {
    {"add", TIRX_PLAN_ADD, 2},
    {"sub", TIRX_PLAN_SUB, 2},
    {"mul", TIRX_PLAN_MUL, 2},
    {"div", TIRX_PLAN_DIV, 2},
    {"floordiv", TIRX_PLAN_FLOORDIV, 2},
    {"ceildiv", TIRX_PLAN_CEILDIV, 2},
    {"rem", TIRX_PLAN_REM, 2},
    {"min", TIRX_PLAN_MIN, 2},
    {"max", TIRX_PLAN_MAX, 2},
    {"and", TIRX_PLAN_AND, 2},
    {"or", TIRX_PLAN_OR, 2},
    {"xor", TIRX_PLAN_XOR, 2},
    {"shl", TIRX_PLAN_SHL, 2},
    {"shr", TIRX_PLAN_SHR, 2},
    {"eq", TIRX_PLAN_EQ, 2},
    {"ne", TIRX_PLAN_NE, 2},
    {"lt", TIRX_PLAN_LT, 2},
    {"le", TIRX_PLAN_LE, 2},
    {"gt", TIRX_PLAN_GT, 2},
    {"ge", TIRX_PLAN_GE, 2},
    {"select", TIRX_PLAN_SELECT, 3},
    {"sm_count", TIRX_PLAN_SM_COUNT, 0},
    {"resident_clusters", TIRX_PLAN_RESIDENT_CLUSTERS, 0},
    {"workspace", TIRX_PLAN_WORKSPACE, 1},
    {"fadd", TIRX_PLAN_FADD, 2},
    {"fsub", TIRX_PLAN_FSUB, 2},
    {"fmul", TIRX_PLAN_FMUL, 2},
    {"fdiv", TIRX_PLAN_FDIV, 2},
    {"flt", TIRX_PLAN_FLT, 2},
    {"feq", TIRX_PLAN_FEQ, 2},
    {"floor", TIRX_PLAN_FLOOR, 1},
    {"ceil", TIRX_PLAN_CEIL, 1},
    {"itof", TIRX_PLAN_ITOF, 1},
    {"ftoi", TIRX_PLAN_FTOI, 1},
};

static void parse_constant(plan_parser *parser, const char *name) {
  tirx_plan_reader *reader = parser->reader;
  int64_t offset = tirx_plan_reader_integer(reader, 0, INT64_MAX / 2);
  int64_t end = offset + tirx_plan_reader_integer(reader, 0, INT64_MAX / 2);
  if (end > parser->plan->data_size)
    parser->plan->data_size = end;
  tirx_plan_statement statement = {.opcode = TIRX_PLAN_CONSTANT};
  statement.operands[0] = add_slot(parser, (tirx_plan_value){offset, true});
  statement.result = add_slot(parser, (tirx_plan_value){0});
  tirx_plan_reader_define(reader, (tirx_plan_name){name, TIRX_PLAN_NAME_VALUE, statement.result});
  add_statement(parser, statement);
}

static void parse_definition(plan_parser *parser) {
  tirx_plan_reader *reader = parser->reader;
  const char *name = parse_new_name(reader);
  tirx_plan_reader_expect(reader, "=");
  if (tirx_plan_reader_accept(reader, "tensor_map")) {
    parse_tensor_map(parser, name);
    return;
  }
  if (tirx_plan_reader_accept(reader, "constant")) {
    parse_constant(parser, name);
    return;
  }
  for (size_t index = 0; index < sizeof operations / sizeof *operations; ++index) {
    if (!tirx_plan_reader_accept(reader, operations[index].word))
      continue;
    tirx_plan_statement statement = {.opcode = operations[index].opcode};
    if (statement.opcode == TIRX_PLAN_RESIDENT_CLUSTERS)
      statement.subject = parse_kernel_reference(reader);
    for (int operand = 0; operand < operations[index].operand_count; ++operand)
      statement.operands[operand] = parse_operand(parser);
    statement.result = add_slot(parser, (tirx_plan_value){0});
    tirx_plan_reader_define(reader, (tirx_plan_name){name, TIRX_PLAN_NAME_VALUE, statement.result});
    add_statement(parser, statement);
    return;
  }
  tirx_plan_reader_fail(reader, "'%.80s' is not an operation", reader->word);
}

static tirx_plan_launch_parameter parse_launch_parameter(plan_parser *parser) {
  static const char *const widths[] = {"b8", "b16", "b32", "b64"};
  tirx_plan_reader *reader = parser->reader;
  for (uint32_t index = 0; index < sizeof widths / sizeof *widths; ++index)
    if (tirx_plan_reader_accept(reader, widths[index]))
      return (tirx_plan_launch_parameter){1U << index, parse_operand(parser)};
  if (!tirx_plan_reader_accept(reader, "map"))
    tirx_plan_reader_fail(reader, "expected b8, b16, b32, b64 or map, found '%.80s'", reader->word);
  return (tirx_plan_launch_parameter){
      TIRX_TENSOR_MAP_BYTES, parse_reference(reader, TIRX_PLAN_NAME_TENSOR_MAP, "a tensor map")};
}

static void parse_launch(plan_parser *parser) {
  tirx_plan_reader *reader = parser->reader;
  tirx_plan_statement statement = {.opcode = TIRX_PLAN_LAUNCH,
                                   .subject = parse_kernel_reference(reader),
                                   .first_parameter = parser->plan->parameters.count};
  tirx_plan_reader_expect(reader, "grid");
  parse_operand_list(parser, 3, 3, statement.operands);
  tirx_plan_reader_expect(reader, "parameters");
  tirx_plan_reader_expect(reader, "[");
  int map_count = 0;
  while (tirx_plan_reader_list_continues(reader)) {
    tirx_plan_launch_parameter parameter = parse_launch_parameter(parser);
    map_count += parameter.bytes == TIRX_TENSOR_MAP_BYTES;
    if (++statement.parameter_count > TIRX_PLAN_MAX_LAUNCH_PARAMETERS ||
        map_count > TIRX_PLAN_MAX_LAUNCH_TENSOR_MAPS)
      tirx_plan_reader_fail(reader, "a launch takes at most %d parameters, %d of them tensor maps",
                            TIRX_PLAN_MAX_LAUNCH_PARAMETERS, TIRX_PLAN_MAX_LAUNCH_TENSOR_MAPS);
    APPEND(parser, parser->plan->parameters, parameter);
  }
  add_statement(parser, statement);
}

static void parse_check(plan_parser *parser) {
  tirx_plan_statement statement = {.opcode = TIRX_PLAN_CHECK, .operands = {parse_operand(parser)}};
  statement.message = tirx_plan_reader_word(parser->reader, "a message");
  add_statement(parser, statement);
}

static void parse_zero(plan_parser *parser) {
  tirx_plan_statement statement = {.opcode = TIRX_PLAN_ZERO, .operands = {parse_operand(parser)}};
  statement.operands[1] = parse_operand(parser);
  add_statement(parser, statement);
}

static void parse_if(plan_parser *parser) {
  if (parser->depth == TIRX_PLAN_MAX_NESTING) {
    tirx_plan_reader_fail(parser->reader, "'if' nests at most %d deep", TIRX_PLAN_MAX_NESTING);
    return;
  }
  parser->open_branches[parser->depth++] = parser->plan->statements.count;
  add_statement(parser,
                (tirx_plan_statement){.opcode = TIRX_PLAN_IF, .operands = {parse_operand(parser)}});
}

static tirx_plan_statement *innermost_branch(plan_parser *parser) {
  if (!parser->depth || parser->reader->error)
    return NULL;
  return &parser->plan->statements.items[parser->open_branches[parser->depth - 1]];
}

static void parse_else(plan_parser *parser) {
  tirx_plan_statement *branch = innermost_branch(parser);
  if (!branch || branch->opcode != TIRX_PLAN_IF) {
    tirx_plan_reader_fail(parser->reader, "this 'else' has no 'if'");
    return;
  }
  branch->subject = parser->plan->statements.count;
  parser->open_branches[parser->depth - 1] = branch->subject;
  add_statement(parser, (tirx_plan_statement){.opcode = TIRX_PLAN_ELSE});
}

static void parse_end(plan_parser *parser) {
  tirx_plan_statement *branch = innermost_branch(parser);
  if (branch && branch->opcode == TIRX_PLAN_IF) {
    parse_else(parser);
    branch = innermost_branch(parser);
  }
  if (!branch) {
    tirx_plan_reader_fail(parser->reader, "this 'end' has no 'if'");
    return;
  }
  branch->subject = parser->plan->statements.count;
  --parser->depth;
}

static void parse_role(plan_parser *parser) { parse_annotation(parser, TIRX_PLAN_ROLE); }
static void parse_shared(plan_parser *parser) { parse_annotation(parser, TIRX_PLAN_SHARED_RANGE); }
static void parse_tmem(plan_parser *parser) { parse_annotation(parser, TIRX_PLAN_TMEM_RANGE); }

static void parse_line(plan_parser *parser) {
  static const struct {
    const char *word;
    void (*parse)(plan_parser *);
  } keywords[] = {
      {"kernel", parse_kernel}, {"role", parse_role},     {"shared", parse_shared},
      {"tmem", parse_tmem},     {"scalar", parse_scalar}, {"buffer", parse_buffer},
      {"result", parse_result}, {"check", parse_check},   {"if", parse_if},
      {"else", parse_else},     {"end", parse_end},       {"zero", parse_zero},
      {"launch", parse_launch},
  };
  if (parser->reader->word[0] == '%') {
    parse_definition(parser);
    return;
  }
  for (size_t index = 0; index < sizeof keywords / sizeof *keywords; ++index) {
    if (tirx_plan_reader_accept(parser->reader, keywords[index].word)) {
      keywords[index].parse(parser);
      return;
    }
  }
  tirx_plan_reader_fail(parser->reader, "'%.80s' is not a statement", parser->reader->word);
}

static void parse_header(plan_parser *parser) {
  tirx_plan_reader *reader = parser->reader;
  tirx_plan *plan = parser->plan;
  tirx_plan_reader_next_line(reader);
  tirx_plan_reader_expect(reader, "tirx-plan");
  parser->version = (int)tirx_plan_reader_integer(reader, 1, INT32_MAX);
  if (parser->version > TIRX_PLAN_VERSION)
    tirx_plan_reader_fail(reader,
                          "the plan has version %d, and this runtime reads up to version %d; "
                          "update the runtime, or compile the program again",
                          parser->version, TIRX_PLAN_VERSION);
  tirx_plan_reader_next_line(reader);
  tirx_plan_reader_expect(reader, "target");
  plan->target = tirx_plan_reader_word(reader, "an architecture");
  tirx_plan_reader_next_line(reader);
  tirx_plan_reader_expect(reader, "entry");
  plan->entry = tirx_plan_reader_word(reader, "a function's name");
}

/// Done last, since the lists move while they grow.
static void publish_extents(tirx_plan_binding *bindings, uint32_t count) {
  for (uint32_t index = 0; index < count; ++index) {
    tirx_plan_binding *binding = &bindings[index];
    binding->parameter.sizes = binding->sizes;
    binding->parameter.strides = binding->is_strided ? binding->strides : NULL;
  }
}

tirx_error *tirx_plan_parse(const char *text, size_t size, tirx_plan **out_plan) {
  if (size > TIRX_PLAN_MAX_BYTES)
    return tirx_error_format("the launch plan is larger than %d bytes", TIRX_PLAN_MAX_BYTES);
  tirx_plan *plan = calloc(1, sizeof *plan);
  if (!plan || !(plan->words = malloc(2 * size + 1))) {
    free(plan);
    return tirx_error_out_of_memory();
  }

  tirx_plan_reader reader = tirx_plan_reader_start(text, size, plan->words);
  plan_parser parser = {.reader = &reader, .plan = plan};
  parse_header(&parser);
  while (tirx_plan_reader_next_line(&reader))
    parse_line(&parser);
  if (parser.depth)
    tirx_plan_reader_fail(&reader, "an 'if' lacks its 'end'");
  tirx_error *error = tirx_plan_reader_finish(&reader);
  if (error) {
    tirx_plan_destroy(plan);
    return error;
  }
  publish_extents(plan->arguments.items, plan->arguments.count);
  publish_extents(plan->results.items, plan->results.count);
  *out_plan = plan;
  return NULL;
}

void tirx_plan_destroy(tirx_plan *plan) {
  if (!plan)
    return;
  free(plan->words);
  free(plan->arguments.items);
  free(plan->results.items);
  free(plan->kernels.items);
  free(plan->annotations.items);
  free(plan->tensor_maps.items);
  free(plan->parameters.items);
  free(plan->statements.items);
  free(plan->slots.items);
  free(plan);
}
