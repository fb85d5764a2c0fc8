// The top level of a PTX module. Bodies are parsed last, when every function is known.
#include "sim/parser.h"

#include <stdlib.h>

enum { MAX_TEXT_BYTES = 1 << 28, MAX_PARAMETER_BYTES = 32764 };

static void skip_block(sim_parser *parser) {
  sim_expect(parser, "{");
  for (size_t depth = 1; depth; ++parser->token) {
    if (parser->token->kind == SIM_END)
      sim_expected(parser, "'}'");
    depth += sim_token_is(parser->token, "{");
    depth -= sim_token_is(parser->token, "}");
  }
}

// Skips to the end of a kernel or function, and returns its body, if it has one.
static const sim_token *skip_definition(sim_parser *parser) {
  while (!sim_token_is(parser->token, "{")) {
    if (sim_accept(parser, ".pragma"))
      sim_skip_past(parser, ";");
    else if (sim_accept(parser, ";"))
      return NULL;
    else if (parser->token->kind == SIM_END)
      sim_expected(parser, "'{'");
    else
      ++parser->token;
  }
  const sim_token *body = parser->token;
  skip_block(parser);
  return body;
}

static void parse_function(sim_parser *parser) {
  const sim_token *signature = parser->token;
  if (sim_accept(parser, "("))
    sim_skip_past(parser, ")");
  const sim_token *name = sim_expect_kind(parser, SIM_WORD, "a function's name");
  sim_symbol *symbol = sim_declare(parser, 0, name, SIM_FUNCTION_SYMBOL);
  symbol->signature = signature;
  symbol->body = skip_definition(parser);
}

static void parse_target(sim_parser *parser) {
  const sim_token *token = sim_expect_kind(parser, SIM_WORD, "a target");
  const char *target = sim_token_text(parser, token);
  unsigned long number = strncmp(target, "sm_", 3) ? 0 : strtoul(target + 3, NULL, 10);
  if (number < 50 || number > 103)
    sim_parse_error(parser, token, TIRX_SIM_UNSUPPORTED,
                    "target '%s' is not modelled; use sm_90a or sm_100a", target);
  parser->module->target = target;
  parser->module->architecture = (uint32_t)number;
  while (sim_accept(parser, ","))
    sim_expect_kind(parser, SIM_WORD, "a target option");
}

static void parse_file(sim_parser *parser) {
  sim_source_file file = {sim_parse_count(parser, UINT32_MAX), ""};
  do {
    const sim_token *part = sim_expect_kind(parser, SIM_STRING, "a file name");
    file.name = sim_format(parser->heap, "%.4096s%s%.*s", file.name, *file.name ? "/" : "",
                           (int)part->length - 2, part->text + 1);
  } while (parser->token->kind == SIM_STRING);
  while (sim_accept(parser, ","))
    sim_expect_kind(parser, SIM_NUMBER, "a number");
  *SIM_APPEND(parser->heap, parser->module->files, parser->module->file_count) = file;
}

static void parse_parameters(sim_parser *parser) {
  tirx_sim_kernel *interface = &parser->kernel->interface;
  tirx_sim_parameter *parameters = NULL;
  if (!sim_accept(parser, "(") || sim_accept(parser, ")"))
    return;
  do {
    sim_expect(parser, ".param");
    sim_declarator declarator = sim_parse_declarator(parser);
    uint64_t offset = sim_round_up(interface->parameter_bytes, declarator.alignment);
    if ((interface->parameter_bytes = offset + declarator.size) > MAX_PARAMETER_BYTES)
      sim_parse_error(parser, declarator.name, TIRX_SIM_SYNTAX,
                      "a kernel's parameters are limited to %d bytes", MAX_PARAMETER_BYTES);
    *SIM_APPEND(parser->heap, parameters, interface->parameter_count) =
        (tirx_sim_parameter){sim_token_text(parser, declarator.name), (uint32_t)offset,
                             declarator.size, declarator.alignment};
    sim_declare(parser, parser->scope, declarator.name, SIM_VALUE_SYMBOL)->operand =
        (sim_operand){.kind = SIM_IMMEDIATE, .value = offset};
  } while (sim_accept(parser, ","));
  sim_expect(parser, ")");
  interface->parameters = parameters;
}

static void parse_shape(sim_parser *parser, uint32_t out_shape[3]) {
  for (int axis = 0; axis < 3; ++axis)
    out_shape[axis] = !axis || sim_accept(parser, ",") ? sim_parse_count(parser, 1024) : 1;
}

static void parse_tuning(sim_parser *parser) {
  sim_kernel *kernel = parser->kernel;
  while (parser->token->kind == SIM_DIRECTIVE) {
    uint32_t shape[3];
    if (sim_accept(parser, ".reqntid")) {
      parse_shape(parser, kernel->interface.required_block);
    } else if (sim_accept(parser, ".reqnctapercluster")) {
      parse_shape(parser, kernel->interface.required_cluster);
    } else if (sim_accept(parser, ".maxntid")) {
      parse_shape(parser, shape);
      kernel->max_threads = shape[0] * shape[1] * shape[2];
    } else if (sim_accept(parser, ".maxnreg")) {
      kernel->max_registers = sim_parse_count(parser, 1024);
    } else if (sim_accept(parser, ".minnctapersm")) {
      kernel->min_ctas = sim_parse_count(parser, 1024);
    } else if (sim_accept(parser, ".maxclusterrank")) {
      sim_parse_count(parser, 1024);
    } else if (sim_accept(parser, ".pragma")) {
      sim_skip_past(parser, ";");
    } else if (!sim_accept(parser, ".explicitcluster")) {
      sim_parse_error(parser, parser->token, TIRX_SIM_UNSUPPORTED, "'%s' is not modelled",
                      sim_token_text(parser, parser->token));
    }
  }
}

static void parse_kernel(sim_parser *parser, sim_kernel *kernel) {
  *kernel = (sim_kernel){.predicate_count = 1, .dynamic_shared_alignment = 16};
  parser->kernel = kernel;
  parser->source_line = 0;
  kernel->interface.name = sim_token_text(parser, sim_expect_kind(parser, SIM_WORD, "a name"));
  sim_open_scope(parser, 0);
  parser->kernel_scope = parser->scope;
  parse_parameters(parser);
  parse_tuning(parser);
  sim_parse_kernel_body(parser);
  sim_watch_registers(parser->heap, kernel);
}

// Returns where a kernel starts, if the statement defines one.
static const sim_token *parse_top_level(sim_parser *parser) {
  bool external = sim_accept(parser, ".extern");
  (void)(sim_accept(parser, ".visible") || sim_accept(parser, ".weak") ||
         sim_accept(parser, ".common"));
  if (sim_accept(parser, ".entry")) {
    const sim_token *start = parser->token;
    return skip_definition(parser) ? start : NULL;
  }
  if (sim_accept(parser, ".func")) {
    parse_function(parser);
  } else if (sim_accept(parser, ".address_size")) {
    if (sim_parse_count(parser, 64) != 64)
      sim_parse_error(parser, parser->token - 1, TIRX_SIM_UNSUPPORTED,
                      "only 64-bit addresses are modelled");
  } else if (sim_accept(parser, ".file")) {
    parse_file(parser);
  } else if (sim_accept(parser, ".section")) {
    sim_expect_kind(parser, SIM_DIRECTIVE, "a section's name");
    skip_block(parser);
  } else if (sim_accept(parser, ".pragma")) {
    sim_skip_past(parser, ";");
  } else if (!sim_parse_declaration(parser, external)) {
    sim_expected(parser, "a kernel, a function or a variable");
  }
  return NULL;
}

static void parse_module(tirx_sim_module *module, const char *text, size_t size, const char *name) {
  sim_heap *heap = &module->heap;
  module->name = sim_format(heap, "%s", name ? name : "<ptx>");
  if (size > MAX_TEXT_BYTES)
    sim_fail(heap, TIRX_SIM_LIMIT, "%s: PTX is limited to %d bytes", module->name, MAX_TEXT_BYTES);
  sim_token *tokens = sim_tokenize(heap, module->name, size ? text : "", size);
  sim_parser parser = {heap, module, .token = tokens, .bucket_count = (uint32_t)size / 32 + 61};
  parser.buckets = sim_allocate(heap, parser.bucket_count * sizeof *parser.buckets);
  sim_open_scope(&parser, 0);
  sim_expect(&parser, ".version");
  sim_expect_kind(&parser, SIM_NUMBER, "a version");
  sim_expect(&parser, ".target");
  parse_target(&parser);

  const sim_token **entries = NULL;
  while (parser.token->kind != SIM_END) {
    const sim_token *entry = parse_top_level(&parser);
    if (entry)
      *SIM_APPEND(heap, entries, module->kernel_count) = entry;
  }
  module->kernels = sim_allocate(heap, module->kernel_count * sizeof *module->kernels);
  for (uint32_t i = 0; entries && i < module->kernel_count; ++i) {
    parser.token = entries[i];
    parse_kernel(&parser, &module->kernels[i]);
  }
}

tirx_sim_module *tirx_sim_module_parse(const char *text, size_t size, const char *name,
                                       tirx_sim_report *out_report) {
  tirx_sim_report_clear(out_report);
  tirx_sim_module *volatile module = calloc(1, sizeof *module);
  if (!module) {
    sim_report_set(out_report, TIRX_SIM_LIMIT, "out of memory");
    return NULL;
  }
  module->heap.report = out_report;
  if (setjmp(module->heap.escape)) {
    tirx_sim_module_destroy(module);
    return NULL;
  }
  parse_module(module, text, size, name);
  module->heap.report = NULL;
  return module;
}

void tirx_sim_module_destroy(tirx_sim_module *module) {
  if (module)
    sim_heap_destroy(&module->heap);
  free(module);
}

size_t tirx_sim_module_kernel_count(const tirx_sim_module *module) { return module->kernel_count; }

const tirx_sim_kernel *tirx_sim_module_kernel(const tirx_sim_module *module, size_t index) {
  return index < module->kernel_count ? &module->kernels[index].interface : NULL;
}
