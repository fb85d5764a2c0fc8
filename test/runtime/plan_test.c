// The plan's syntax and meaning, without a device.

#include "check.h"
#include "runtime/evaluate.h"

#define HEADER "tirx-plan 1\ntarget sm_90a\nentry main\n"
#define KERNEL "kernel k block [32 1 1] cluster [1 1 1] shared 0\n"
#define SIZES(...) ((const int64_t[]){__VA_ARGS__})

static char *const address = (char *)0x10000;

typedef struct outcome {
  int64_t workspace_size;
  char effects[256]; ///< such as "k 4, zero 16, "
} outcome;

static tirx_error *evaluate(const char *text, tirx_call call, bool is_query, outcome *out_outcome) {
  *out_outcome = (outcome){0};
  tirx_plan *plan = NULL;
  tirx_error *error = tirx_plan_parse(text, strlen(text), &plan);
  if (error)
    return error;
  tirx_device_facts facts = {.sm_count = 132, .resident_clusters = (int64_t[]){66, 33}};
  tirx_evaluation evaluation;
  error = is_query ? tirx_evaluation_query(&evaluation, plan, &facts, &call)
                   : tirx_evaluation_run(&evaluation, plan, &facts, &call);
  out_outcome->workspace_size = evaluation.workspace_size;
  uint32_t position = 0;
  const tirx_plan_statement *effect = NULL;
  while (!error && !is_query && (effect = tirx_evaluation_next_effect(&evaluation, &position))) {
    bool is_launch = effect->opcode == TIRX_PLAN_LAUNCH;
    size_t length = strlen(out_outcome->effects);
    snprintf(out_outcome->effects + length, sizeof out_outcome->effects - length, "%s %lld, ",
             is_launch ? plan->kernels.items[effect->subject].name : "zero",
             (long long)evaluation.slots[effect->operands[!is_launch]].value);
  }
  tirx_evaluation_release(&evaluation);
  tirx_plan_destroy(plan);
  return error;
}

static tirx_error *run(const char *text, const tirx_view *argument) {
  outcome unused;
  return evaluate(text, (tirx_call){argument, argument != NULL}, false, &unused);
}

static void test_malformed_plans_are_refused_with_their_line(void) {
  static const char *const cases[][2] = {
      {"", "expected 'tirx-plan'"},
      {"tirx-plan 4\n", "the plan has version 4"},
      {HEADER "kernel k block [32 1 1] cluster [1 1 1] shared 0 waits", "a plan of version 3"},
      {HEADER "jump 3", "line 4: 'jump' is not a statement"},
      {HEADER "\n# note\n%a = add 1", "line 6: expected an integer"},
      {HEADER "%a = add 1 2 3", "expected the end of the line, found '3'"},
      {HEADER "%a = add %a 1", "'%a' is not defined"},
      {HEADER "%a = add 1 1\n%a = add 1 1", "'%a' is defined twice"},
      {HEADER "%a = pow 1 1", "'pow' is not an operation"},
      {HEADER "%a = add 9223372036854775808 1", "is not between"},
      {HEADER "buffer %x f31 [1]", "'f31' is not an element type"},
      {HEADER "buffer %x f32 [1", "lacks its closing ']'"},
      {HEADER "buffer %x f32 [1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1]", "at most 16 dimensions"},
      {HEADER "buffer %x f32 [1 2] strides [1]", "expected 2 strides"},
      {HEADER "buffer %x f32 [1]\n%a = add %x.size1 1", "of a rank-1 buffer"},
      {HEADER "check 1 \"open", "lacks its closing quote"},
      {HEADER "if 1\n", "lacks its 'end'"},
      {HEADER "end", "has no 'if'"},
      {HEADER "if 1\nelse\nelse\nend", "has no 'if'"},
      {HEADER "if 1\nresult %y f32 []\nend", "cannot be inside an 'if'"},
      {HEADER "kernel k block [64 32 1] cluster [1 1 1] shared 0", "at most 1024 threads"},
      {HEADER "launch k grid [1 1 1] parameters []", "'k' is not defined"},
      {HEADER KERNEL "launch k grid [1 1] parameters []", "at least 3 entries"},
      {HEADER KERNEL "%a = add 1 1\nlaunch k grid [1 1 1] parameters [map %a]", "not a tensor map"},
      {HEADER "%m = tensor_map f32 0 sizes [1] strides [1] box [4] swizzle 96", "a swizzle is"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index)
    CHECK_FAILS(run(cases[index][0], NULL), cases[index][1]);
  CHECK_OK(run("\xEF\xBB\xBFtirx-plan 1\r\ntarget sm_90a\r\n\r\nentry \"a b\" # note\r\n", NULL));
}

static void test_arithmetic(void) {
  static const char *const cases[][2] = {
      {"add 2 3", "5"},      {"sub 2 3", "-1"},       {"mul -2 3", "-6"},
      {"div -7 2", "-3"},    {"floordiv -7 2", "-4"}, {"floordiv 7 2", "3"},
      {"ceildiv 7 2", "4"},  {"ceildiv -7 2", "-3"},  {"ceildiv -7 -2", "4"},
      {"ceildiv 0 2", "0"},  {"rem -7 2", "-1"},      {"min -1 1", "-1"},
      {"max -1 1", "1"},     {"and 6 3", "2"},        {"or 6 3", "7"},
      {"xor 6 3", "5"},      {"shl 3 4", "48"},       {"shr -16 2", "-4"},
      {"eq 2 2", "1"},       {"ne 2 2", "0"},         {"lt 2 2", "0"},
      {"le 2 2", "1"},       {"gt 2 2", "0"},         {"ge 2 2", "1"},
      {"lt -1 0", "1"},      {"gt 1 0", "1"},         {"select 0 5 6", "6"},
      {"select 2 5 6", "5"}, {"sm_count", "132"},     {"resident_clusters k", "66"},
  };
  char text[512];
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    snprintf(text, sizeof text,
             HEADER KERNEL
             "%%value = %s\n%%wrong = xor %%value %s\nif %%wrong\ncheck 0 \"%s\"\nend",
             cases[index][0], cases[index][1], cases[index][0]);
    CHECK_OK(run(text, NULL));
  }

  static const char *const undefined[] = {"div 1 0", "rem -9223372036854775808 -1", "shl 1 64",
                                          "mul 4294967296 4294967296"};
  for (size_t index = 0; index < sizeof undefined / sizeof *undefined; ++index) {
    snprintf(text, sizeof text, HEADER "%%bad = %s\n%%good = select 1 0 %%bad\nif %%good\nend",
             undefined[index]);
    CHECK_OK(run(text, NULL));
    snprintf(text, sizeof text, HEADER "%%bad = %s\nif %%bad\nend", undefined[index]);
    CHECK_FAILS(run(text, NULL), "line 5: a value that this needs is undefined");
  }
}

static void test_branches_and_empty_grids(void) {
  const char *text = HEADER KERNEL "scalar %n i8\n"
                                   "%big = gt %n 10\n"
                                   "%huge = gt %n 100\n"
                                   "if %big\n"
                                   "  if %huge\n    launch k grid [1 1 1] parameters []\n  end\n"
                                   "  launch k grid [2 1 1] parameters []\n"
                                   "else\n"
                                   "  zero 256 %n\n"
                                   "end\n"
                                   "launch k grid [%n 1 1] parameters []\n";
  static const struct {
    int8_t n;
    const char *effects;
  } cases[] = {
      {101, "k 1, k 2, k 101, "}, {11, "k 2, k 11, "}, {3, "zero 3, k 3, "}, {0, ""}, {-1, ""}};
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    int8_t n = cases[index].n;
    outcome result;
    CHECK_OK(evaluate(text, (tirx_call){&(tirx_view){&n, TIRX_ELEMENT_I8}, 1}, false, &result));
    CHECK(strcmp(result.effects, cases[index].effects) == 0);
  }
}

static void test_workspace_allows_for_any_address(void) {
  const char *text = HEADER "buffer %x i8 [?]\n"
                            "%first = workspace 1\n"
                            "%odd = and %x.address 1\n"
                            "if %odd\n  %copy = workspace %x.size0\n"
                            "else\n  %small = workspace 256\nend\n";
  tirx_view x = {address, TIRX_ELEMENT_I8, 1, SIZES(1000)};
  tirx_call call = {&x, 1, .workspace = address, .workspace_size = 512};
  outcome result;
  CHECK_OK(evaluate(text, call, true, &result));
  CHECK(result.workspace_size == 256 + 1024);
  CHECK_OK(evaluate(text, call, false, &result));
  x.data = address + 1;
  CHECK_FAILS(evaluate(text, call, false, &result), "has 512 bytes, but this call needs 1280");
  call.workspace_size = 1280;
  CHECK_OK(evaluate(text, call, false, &result));
  call.workspace = address + 128;
  CHECK_FAILS(evaluate(text, call, false, &result), "not aligned to 256 bytes");
}

static void test_wrong_arguments_are_named(void) {
  const char *dense = HEADER "buffer %x f32 [? 4]\n";
  const char *strided = HEADER "buffer %x f32 [? ?] strides [? 1] written\n";
  const tirx_element_type f32 = TIRX_ELEMENT_F32;
  const struct {
    const char *plan;
    tirx_view view;
    const char *error;
  } cases[] = {
      {dense, {address, f32, 2, SIZES(3, 4)}, NULL},
      {dense, {address, f32, 2, SIZES(1, 4), SIZES(77, 1)}, NULL},
      {dense, {NULL, f32, 2, SIZES(0, 4), SIZES(0, 0)}, NULL},
      {strided, {address, f32, 2, SIZES(3, 4), SIZES(INT64_C(1) << 33, 1)}, NULL},
      {dense, {address, TIRX_ELEMENT_F16, 2, SIZES(3, 4)}, "expected element type f32, got f16"},
      {dense, {address, f32, 1, SIZES(4)}, "argument 0 ('x'): expected rank 2"},
      {dense, {address, f32, 2, SIZES(3, 5)}, "expected shape ?x4, got 3x5"},
      {dense, {address, f32, 2, SIZES(-1, 4)}, "negative size"},
      {dense, {address, f32, 2, NULL}, "sizes are a null pointer"},
      {dense, {address, f32, 2, SIZES(3, 4), SIZES(8, 1)}, "stride 8, but the program was"},
      {dense, {NULL, f32, 2, SIZES(3, 4)}, "data is a null pointer"},
      {dense, {address + 2, f32, 2, SIZES(3, 4)}, "not a multiple of the element's 4 bytes"},
      {dense, {address, f32, 2, SIZES(INT64_MAX / 8, 4)}, "more bytes than an address can reach"},
      {strided, {address, f32, 2, SIZES(3, 4), SIZES(1, 3)}, "dimension 1 has stride 3"},
      {strided, {address, f32, 2, SIZES(3, 4), SIZES(-4, 1)}, "negative stride"},
      {strided, {address, f32, 2, SIZES(3, 4), SIZES(0, 1)}, "cannot have stride 0"},
      {HEADER, {address, f32}, "'main' takes 0 arguments, got 1"},
      {HEADER "scalar %s f32", {NULL, f32}, "pointer to its value is null"},
      {HEADER "buffer %x f32 []\nresult %y f32 []", {address, f32}, "got buffers for 0"},
      {HEADER "buffer %x f32 [?]\ncheck 0 \"a \\\"b\\\"\"",
       {address, f32, 1, SIZES(7)},
       "a \"b\"; 'x' is 7"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index)
    CHECK_FAILS(run(cases[index].plan, &cases[index].view), cases[index].error);
}

static void test_written_buffers_must_not_overlap(void) {
  const char *text = HEADER "buffer %x i8 [4 4] strides [? 1]\nresult %y i8 [4 4] strides [? 1]";
  const char *overlap = "'y' is written, so it must not overlap 'x'";
  const struct {
    int64_t x_pitch, y_pitch, y_offset;
    const char *error;
  } cases[] = {
      {4, 4, 16, NULL},     {4, 4, -16, NULL},  {8, 8, 4, NULL},
      {0, 4, 4, NULL},      {8, 8, 0, overlap}, {4, 8, 15, overlap},
      {8, 4, -15, overlap}, {0, 4, 3, overlap}, {4, 3, 64, "elements share an address"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    tirx_view x = {address, TIRX_ELEMENT_I8, 2, SIZES(4, 4), SIZES(cases[index].x_pitch, 1)};
    tirx_view y = {address + cases[index].y_offset, TIRX_ELEMENT_I8, 2, SIZES(4, 4),
                   SIZES(cases[index].y_pitch, 1)};
    outcome unused;
    CHECK_FAILS(evaluate(text, (tirx_call){&x, 1, &y, 1}, false, &unused), cases[index].error);
  }
}

static void test_buffers_that_are_only_read_may_be_the_same(void) {
  const char *text = HEADER "buffer %a i8 [4]\nbuffer %b i8 [4]\nresult %y i8 [4]";
  tirx_view same[] = {{address, TIRX_ELEMENT_I8, 1, SIZES(4)},
                      {address, TIRX_ELEMENT_I8, 1, SIZES(4)}};
  tirx_view y = {address + 16, TIRX_ELEMENT_I8, 1, SIZES(4)};
  outcome unused;
  CHECK_FAILS(evaluate(text, (tirx_call){same, 2, &y, 1}, false, &unused), NULL);
}

static void test_launches_are_held_to_the_driver_limits(void) {
#define LAUNCH(parameters) HEADER KERNEL "launch k grid [1 1 1] parameters [" parameters "]"
#define MAP(rest)                                                                                  \
  HEADER KERNEL "%m = tensor_map bf16 " rest "\nlaunch k grid [1 1 1] parameters [map %m]"
  static const char *const cases[][2] = {
      {LAUNCH("b32 4294967295 b32 -2147483648 b8 255"), NULL},
      {LAUNCH("b64 0 b32 4294967296"), "parameter 1: 4294967296 does not fit in 32 bits"},
      {HEADER KERNEL "launch k grid [1 65536 1] parameters []", "65536 blocks along y"},
      {HEADER "kernel k block [1 1 1] cluster [2 1 1] shared 0\n"
              "launch k grid [3 1 1] parameters []",
       "a multiple of the cluster's 2"},
      {MAP("256 sizes [9 64] strides [64 1] box [8 64] swizzle 128"), NULL},
      {MAP("256 sizes [1 64] strides [511 1] box [8 64] swizzle 128"), NULL},
      {MAP("256 sizes [9 64] strides [511 1] box [8 64] swizzle 128"), "stride of 511 elements"},
      {MAP("258 sizes [9 64] strides [64 1] box [8 64] swizzle 128"), "not aligned to 16 bytes"},
      {MAP("256 sizes [0 64] strides [64 1] box [8 64] swizzle 128"), "size 0 is not between"},
      {MAP("256 sizes [9 64] strides [64 2] box [8 64] swizzle 128"), "innermost stride is 2"},
      {MAP("256 sizes [9 64] strides [64 1] box [257 64] swizzle 0"), "box size 257"},
      {MAP("256 sizes [9 64] strides [64 1] box [8 64] swizzle 64"), "box row of 128 bytes"},
      {MAP("256 sizes [9 64] strides [64 1] box [8 4] swizzle 0"), "box row of 8 bytes"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index)
    CHECK_FAILS(run(cases[index][0], NULL), cases[index][1]);
}

static void test_large_plans(void) {
  enum { VALUE_COUNT = 100000 };
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  CHECK(stream);
  fputs(HEADER KERNEL "%v0 = add 0 0\n", stream);
  for (int index = 1; index <= VALUE_COUNT; ++index)
    fprintf(stream, "%%v%d = add %%v%d 1\n", index, index - 1);
  fprintf(stream, "launch k grid [%%v%d 1 1] parameters []\n", VALUE_COUNT);
  fflush(stream);
  outcome result;
  CHECK_OK(evaluate(text, (tirx_call){0}, false, &result));
  CHECK(strcmp(result.effects, "k 100000, ") == 0);

  for (int depth = 0; depth <= TIRX_PLAN_MAX_NESTING; ++depth)
    fputs("if 1\n", stream);
  fclose(stream);
  CHECK_FAILS(run(text, NULL), "nests at most 256 deep");
  free(text);
}

int main(void) {
  test_malformed_plans_are_refused_with_their_line();
  test_arithmetic();
  test_branches_and_empty_grids();
  test_workspace_allows_for_any_address();
  test_wrong_arguments_are_named();
  test_written_buffers_must_not_overlap();
  test_buffers_that_are_only_read_may_be_the_same();
  test_launches_are_held_to_the_driver_limits();
  test_large_plans();
  return 0;
}
