// A small dialect and a pass that use what the bridge offers and tirx's own tables do not.
#include "bridge/dialect.h"
#include "bridge/tool.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const tirx_type_kind index_kind = {"an index", mlirTypeIsAIndex, mlirIndexTypeGet};
static const tirx_type_kind memref_kind = {"a memref", mlirTypeIsAMemRef};

static MlirAttribute parse_box(tirx_parser *parser) {
  tirx_expect_token(parser, "<");
  MlirType content = tirx_parse_type(parser);
  tirx_expect_token(parser, ">");
  return tirx_parser_ok(parser) ? mlirTypeAttrGet(content) : (MlirAttribute){NULL};
}

static void print_box(tirx_printer *printer, MlirAttribute payload) {
  tirx_print_text(printer, "<");
  tirx_print_type(printer, mlirTypeAttrGetValue(payload));
  tirx_print_text(printer, ">");
}

static const char *alias_box(MlirAttribute payload) {
  return mlirTypeIsAIndex(mlirTypeAttrGetValue(payload)) ? "counter" : NULL;
}

static const tirx_payload_def box = {"demo.box", .parse = parse_box, .print = print_box,
                                     .alias = alias_box};

static const tirx_op_def ops[] = {
    {.name = "demo.get",
     .syntax = "$buffer `[` $indices `]` attr-dict `:` type($buffer)",
     .operands = {{"buffer", &memref_kind, .effects = TIRX_EFFECT_READ},
                  {"indices", &index_kind, TIRX_VARIADIC}},
     .results = {{"result", .type_of = "buffer", .derive = mlirShapedTypeGetElementType}}},
    {.name = "demo.zip",
     .syntax = "`(` $left `)` `(` $right `)` attr-dict (`->` type($results)^)?",
     .operands = {{"left", &index_kind, TIRX_VARIADIC}, {"right", &index_kind, TIRX_VARIADIC}},
     .results = {{"results", NULL, TIRX_VARIADIC}}},
    {.name = "demo.task",
     .syntax = "`(` $sym_name `)` attr-dict-with-keyword $body",
     .attributes = {{"sym_name"}},
     .regions = {"body"},
     .terminator = "demo.end",
     .traits = TIRX_TRAIT_ISOLATED | TIRX_TRAIT_SYMBOL},
    {.name = "demo.end",
     .syntax = "(`(` $value^ `)`)? attr-dict",
     .operands = {{"value", &index_kind, TIRX_OPTIONAL}},
     .parent = "demo.task",
     .traits = TIRX_TRAIT_TERMINATOR | TIRX_TRAIT_PURE},
    {0},
};

static const tirx_dialect_def dialect = {"demo",
                                         .op_tables = (const tirx_op_def *const[]){ops, NULL},
                                         .types = (const tirx_payload_def *const[]){&box, NULL}};

static bool report_options(tirx_pass *pass, MlirOperation module) {
  tirx_emit_warning(mlirOperationGetLocation(module), "loud=%d count=%d word=%s",
                    (int)tirx_pass_integer_option(pass, "loud"),
                    (int)tirx_pass_integer_option(pass, "count"),
                    tirx_pass_string_option(pass, "word"));
  return true;
}

static const tirx_pass_def pass = {"demo-report", "Reports its options",
                                   .options = {{"loud", TIRX_OPTION_BOOL, ""},
                                               {"count", TIRX_OPTION_INTEGER, "", 3},
                                               {"word", TIRX_OPTION_STRING, "", 0, "none"}},
                                   .run = report_options};

typedef struct {
  const char *source, *pipeline;
  const char *expected; // in the diagnostics or the printed module; NULL if it is the source
} example;

static const example examples[] = {
    {"func.func @f(%arg0: memref<4xf16>, %arg1: index) -> f16 {\n"
     "    %0 = demo.get %arg0[%arg1] : memref<4xf16>\n"
     "    return %0 : f16\n"},
    {"func.func @f(%i: index) { %0 = demo.get %i[] : index", "", "'buffer' must be a memref"},
    {"func.func @f(%arg0: index) {\n"
     "    demo.zip()(%arg0)\n"
     "    %0:2 = demo.zip(%arg0, %arg0)() -> i1, !demo.box<f32>\n"
     "    return\n"},
    {"func.func @f() { \"demo.zip\"() : () -> () return", "", "needs 'operandSegmentSizes'"},
    {"func.func @f() { \"demo.zip\"() {operandSegmentSizes = array<i32: 1, -1>} : () -> () return",
     "", "cannot have -1 operands for 'right'"},
    {"func.func @f(%b: !demo.box<index>) { return", "", "!counter = !demo.box<index>"},
    {"demo.task(\"a\") {\n"},
    {"demo.task(\"a\") {\n    %c0 = arith.constant 0 : index\n    demo.end(%c0)\n"},
    {"demo.task(\"a\") {", "", "demo.task(\"a\") {\n  }"},
    {"demo.task(\"a\") {} demo.task(\"a\") {", "", "redefinition of symbol named 'a'"},
    {"demo.task(\"a\") attributes {sym_visibility = \"private\"} {", "symbol-dce", "module {\n}"},
    {"demo.task(\"a\") { demo.end demo.end", "", "must be the last op of its block"},
    {"demo.task(\"a\") { llvm.unreachable", "", "must end with 'demo.end'"},
    {"%c = arith.constant 0 : index demo.task(\"a\") { demo.end(%c)", "", "defined outside"},
    {"module {", "demo-report", "loud=0 count=3 word=none"},
    {"module {", "demo-report{loud count=-7 word=yes}", "loud=1 count=-7 word=yes"},
    {"module {", "demo-report{count=many}", "bad pipeline"},
};

typedef struct {
  const char *pipeline;
  char text[4096];
} trial;

static void append(MlirStringRef piece, void *user_data) {
  trial *run = user_data;
  size_t used = strlen(run->text);
  snprintf(run->text + used, sizeof run->text - used, "%.*s", (int)piece.length, piece.data);
}

static void prepare(MlirContext context, void *user_data) {
  (void)context;
  (void)user_data;
}

static bool transform_and_print(tirx_pass *running, MlirOperation module, void *user_data) {
  const trial *run = user_data;
  if (run->pipeline && *run->pipeline && !tirx_pass_run_pipeline(running, module, run->pipeline))
    return false;
  mlirOperationPrint(module, append, user_data);
  return true;
}

int main(void) {
  tirx_upstream_register_passes();
  tirx_pass_register(&pass);
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  tirx_upstream_register_dialects(registry);
  tirx_dialect_register(registry, &dialect);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  int failures = 0;
  for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
    char source[512];
    snprintf(source, sizeof source, "%s }", examples[i].source);
    trial run = {examples[i].pipeline};
    tirx_action action = {"print", prepare, transform_and_print, &run};
    bool succeeded = tirx_source_process(context, "demo", mlirStringRefCreateFromCString(source),
                                         &action, append, &run);
    const char *expected = examples[i].expected;
    if (expected ? !strstr(run.text, expected)
                 : !succeeded || !strstr(run.text, examples[i].source)) {
      fprintf(stderr, "from:\n%s\nexpected: %s\ngot:\n%s\n", source,
              expected ? expected : "the same", run.text);
      failures++;
    }
  }
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
