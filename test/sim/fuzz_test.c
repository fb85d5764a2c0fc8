// Mutates whole kernels, and parses and runs the results. Nothing may crash, hang or leak, and each
// refusal must say where. `fuzz_test ROUNDS SEED` runs longer, best with TIRX_SANITIZE.
#include "gemm_kernels.h"

#include <ctype.h>

enum { CAPACITY = 1 << 16, DEFAULT_ROUNDS = 1500 };

static const char ASSORTED[] =
    ".global .align 4 .b32 table[4] = {1, 2, -3, 0x4}; .local .b8 stack[16]; .shared .b64 cell;\n"
    "ld.global.v2.u32 {r0, r1}, [table+8]; st.local.u32 [stack+4], r0; cvt.rn.f32.s32 r2, r1;\n"
    "T: .branchtargets A, B; and.b32 r3, lane, 1; brx.idx r3, T;\n"
    "A: fma.rn.ftz.f32 r2, r2, 0f3F800000, 1.5e0; B: shfl.sync.bfly.b32 r4|p0, r2, 1, 31, -1;\n"
    "cvt.rn.satfinite.e4m3x2.f32 h0, r2, r4; mov.b32 r5, {h0, h0}; mov.b32 {h1, _}, r5;\n"
    "mul.wide.u32 x0, tid, 16; add.s64 x1, out, x0; st.v4.u32 [x1], {r0, r1, r2, r4};\n"
    "atom.acq_rel.gpu.global.cas.b64 x2, [out+4096], 0, x0; red.global.max.s32 [out+4104], r1;\n"
    "mad.lo.u32 r6, tid, 16, smem; cp.async.cg.shared.global [r6], [in], 16, 8; "
    "cp.async.wait_all;\n"
    "bar.red.popc.u32 r7, 0, !p0; ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {r0, r1, r2, r3}, "
    "[r6];\n"
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {r0, r1, r2, r3}, {r0, r1, r2, r3}, {r4, "
    "r5},"
    " {r0, r1, r2, r3};\nld.shared.b128 q, [r6]; mov.b128 {x3, x4}, q; bfe.s64 x3, x3, 60, 9;\n"
    "prmt.b32 r0, r1, r2, 0x7531; setp.ltu.and.f64 p1|p2, x3, 0d3FF0000000000000, p0; /* note */\n"
    "redux.sync.min.s32 r0, r1, -1; lop3.b32 r0, r0, r1, r2, (1 << 3) | 2; fence.sc.gpu; div.s32 "
    "r0, r1, r7;\n";

static const char *const SPLICES[] = {"0",
                                      "1",
                                      "-1",
                                      "255",
                                      "4096",
                                      "0x7fffffff",
                                      "0xffffffffffffffff",
                                      "99999999999999999999",
                                      "1e999",
                                      "{",
                                      "}",
                                      "[",
                                      "]",
                                      "(",
                                      ")",
                                      ";",
                                      ",",
                                      "_",
                                      "|",
                                      "!",
                                      "@",
                                      "\"",
                                      "/*",
                                      "::",
                                      ".",
                                      "<",
                                      "\n",
                                      "{}",
                                      "b8",
                                      "b128",
                                      "pred",
                                      "f64",
                                      "f16x2",
                                      "s16",
                                      "v4",
                                      "v8",
                                      "x4",
                                      "x128",
                                      "shared",
                                      "local",
                                      "param",
                                      "5d",
                                      "pack::16b",
                                      "16x256b",
                                      "16x32bx2",
                                      "kind::i8",
                                      "kind::tf32",
                                      "q",
                                      "x0",
                                      "p",
                                      "%tid.y",
                                      ".func",
                                      "call",
                                      "exit;",
                                      "bar.sync 1;"};

static bool is_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

static size_t word_at(const char *text, size_t size, uint64_t *seed, size_t *out_length) {
  size_t start = next_random(seed) % size, end = start + 1;
  while (is_word(text[start]) && start && is_word(text[start - 1]))
    --start;
  while (is_word(text[start]) && end < size && is_word(text[end]))
    ++end;
  *out_length = end - start;
  return start;
}

static size_t mutate(char *text, size_t size, uint64_t *seed) {
  size_t length, start = word_at(text, size, seed, &length), added = 0;
  char piece[64];
  unsigned choice = next_random(seed) % 8;
  // Most mutants should get past the parser, so half of them change a number.
  for (int tries = 0; choice < 4 && tries < 99 && !isdigit((unsigned char)text[start]); ++tries)
    start = word_at(text, size, seed, &length);
  if (choice < 4) {
    unsigned long long flipped =
        strtoull(text + start, NULL, 0) ^ 1ull << next_random(seed) % (4u << choice);
    added = (size_t)snprintf(piece, sizeof piece, "%llu", flipped);
  } else if (choice == 4) {
    added =
        (size_t)snprintf(piece, sizeof piece, "%s", SPLICES[next_random(seed) % COUNT(SPLICES)]);
  } else if (choice == 5) {
    size_t from = word_at(text, size, seed, &added);
    memcpy(piece, text + from, added = added < sizeof piece ? added : sizeof piece);
  } else if (choice == 6) {
    piece[added++] = (char)next_random(seed);
  } else if (next_random(seed) % 8) {
    length = strcspn(text + start, ";");
  } else {
    length = size - start;
  }
  memmove(text + start + added, text + start + length, size - start - length + 1);
  memcpy(text + start, piece, added);
  return size - length + added;
}

static void run_mutant(const tirx_sim_module *module, uint64_t seed, tirx_sim_report *out_report) {
  static uint8_t memory[BUFFER_BYTES];
  bool is_gemm = !strcmp(tirx_sim_module_kernel(module, 0)->name, "gemm");
  uint8_t parameters[512] = {0};
  for (size_t i = 0; is_gemm && i < 3; ++i) {
    tirx_sim_tensor_map map = {9,
                               2,
                               OUT_ADDRESS + 32768 * i,
                               {64, 128},
                               {128},
                               {i < 2 ? 64 : 256, i == 0   ? 128
                                                  : i == 1 ? 256
                                                           : 16},
                               {1, 1},
                               .swizzle = i < 2 ? 3 : 0};
    tirx_sim_tensor_map_encode(&map, parameters + TIRX_SIM_TENSOR_MAP_BYTES * i, out_report);
  }
  if (is_gemm)
    memcpy(parameters + 384, (uint32_t[]){1, 1, 2}, 12);
  else
    memcpy(parameters, (uint64_t[]){OUT_ADDRESS + 8192, OUT_ADDRESS}, 16);
  tirx_sim_buffer buffer = {"memory", OUT_ADDRESS, memory, sizeof memory};
  tirx_sim_launch launch = {NULL,
                            {1},
                            {is_gemm ? 384 : 48 + 16 * (seed & 1)},
                            {1},
                            213120,
                            parameters,
                            sizeof parameters,
                            &buffer,
                            1,
                            .seed = seed,
                            .step_limit = 40000,
                            .tolerated_kinds = seed & 2 ? UINT32_MAX : 0};
  tirx_sim_run(module, &launch, out_report);
}

static void check_limits(void) {
  const char *bodies[] = {repeat("{", 100000), format("mov.u32 r0, %s;", repeat("(", 100000)),
                          format("mov.u32 r0, %s;", repeat("-", 100000)),
                          ".local .b8 a[4000000000];"};
  for (size_t i = 0; i < COUNT(bodies); ++i) {
    trial trial = {0};
    run_body(&trial, i ? bodies[i] : format("%s%s", bodies[0], repeat("}", 100000)));
    expect_finding("limit", &trial.report, TIRX_SIM_LIMIT, "test.ptx:12:");
  }
  tirx_sim_report report;
  run_text(".version 8.8 .target sm_90a .func f() { call f; } .entry e() { call f; }",
           &(tirx_sim_launch){0}, &report);
  expect_finding("recursion", &report, TIRX_SIM_LIMIT, "nest");
}

int main(int argc, char **argv) {
  unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : DEFAULT_ROUNDS, ran = 0;
  uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
  const char *assorted = kernel_around("sm_100a", ASSORTED);
  const char *corpus[] = {gemm_text(HOPPER), gemm_text(BLACKWELL), assorted, assorted};
  char *text = allocate(CAPACITY);
  tirx_sim_report report = {0};
  for (unsigned long round = 0; round < rounds; ++round) {
    size_t size = (size_t)snprintf(text, CAPACITY, "%s", corpus[round % COUNT(corpus)]);
    for (unsigned count = 1 + next_random(&seed) % 3; count && size; --count)
      size = mutate(text, size, &seed);
    // An exact copy, so that a sanitizer sees a read past the end.
    char *exact = memcpy(malloc(size + !size), text, size);
    tirx_sim_module *module = tirx_sim_module_parse(exact, size, "fuzz.ptx", &report);
    free(exact);
    if (!module) {
      EXPECT(report.kind && !strncmp(report.text, "fuzz.ptx:", 9), "round %lu: %s", round,
             report.text);
    } else if (tirx_sim_module_kernel_count(module)) {
      run_mutant(module, next_random(&seed), &report);
      EXPECT(!report.kind == !report.text, "round %lu: a kind without a text", round);
      ran += report.steps > 0;
    }
    tirx_sim_module_destroy(module);
  }
  tirx_sim_report_clear(&report);
  EXPECT(ran > rounds / 10, "only %lu of %lu mutants ran", ran, rounds);
  check_limits();
  return finish();
}
