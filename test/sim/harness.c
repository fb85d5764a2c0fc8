#include "harness.h"

#include <stdarg.h>

static int failures;
static void **blocks;
static size_t block_count;

void fail(const char *file, int line, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  fprintf(stderr, "%s:%d: ", file, line);
  vfprintf(stderr, pattern, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  if (++failures == 40)
    exit(1);
}

int finish(void) {
  while (block_count)
    free(blocks[--block_count]);
  free(blocks);
  return failures != 0;
}

void *allocate(size_t size) {
  bool full = !(block_count & (block_count + 1));
  void **grown = full ? realloc(blocks, 2 * (block_count + 1) * sizeof *blocks) : blocks;
  void *block = calloc(1, size + 1);
  if (!grown || !block)
    abort();
  blocks = grown;
  return blocks[block_count++] = block;
}

char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
  va_end(arguments);
  char *text = allocate(size);
  va_start(arguments, pattern);
  vsnprintf(text, size, pattern, arguments);
  va_end(arguments);
  return text;
}

char *read_file(const char *path) {
  enum { LIMIT = 1 << 20 };
  FILE *file = fopen(path, "rb");
  char *text = allocate(LIMIT);
  EXPECT(file && fread(text, 1, LIMIT, file) < LIMIT, "cannot read %s", path);
  if (file)
    fclose(file);
  return text;
}

char *replace(const char *text, const char *from, const char *to) {
  const char *at = strstr(text, from);
  EXPECT(at && !strstr(at + 1, from), "'%s' does not occur exactly once", from);
  return at ? format("%.*s%s%s", (int)(at - text), text, to, at + strlen(from))
            : format("%s", text);
}

char *registers(const char *prefix, int first, int count) {
  return format("%s%d%s", prefix, first,
                repeat(format(", %s#(1,%d)", prefix, first + 1), count - 1));
}

char *repeat(const char *pattern, int count) {
  char *text = allocate(2 * strlen(pattern) * (size_t)count), *end = text;
  for (int i = 0; i < count; ++i)
    for (const char *at = pattern; *at; ++at) {
      if (*at != '#') {
        *end++ = *at;
        continue;
      }
      char *rest;
      long step = strtol(at + 2, &rest, 10), start = strtol(rest + 1, &rest, 10);
      end += sprintf(end, "%ld", step * i + start);
      at = rest;
    }
  return text;
}

uint32_t next_random(uint64_t *state) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)(*state >> 33);
}

uint16_t bf16_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16);
}

float bf16_value(uint16_t bits) {
  uint32_t wide = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

char *kernel_around(const char *target, const char *body) {
  return format(
      ".version 8.8\n.target %s\n.address_size 64\n"
      ".extern .shared .align 1024 .b8 memory[];\n"
      ".visible .entry test(.param .u64 in_, .param .u64 out_, "
      ".param .align 64 .b8 map_[128]) {\n"
      ".reg .b32 r<64>, tid, lane, warp, rank, cta, smem; .reg .b64 x<16>, in, out, map;\n"
      ".reg .b16 h<8>; .reg .b128 q; .reg .pred p<8>, first;\n"
      "ld.param.u64 in, [in_]; ld.param.u64 out, [out_]; mov.b64 map, map_;\n"
      "cvta.param.u64 map, map; mov.u32 tid, %%tid.x; mov.u32 lane, %%laneid;\n"
      "shr.u32 warp, tid, 5; mov.u32 rank, %%cluster_ctarank; mov.u32 cta, %%ctaid.x;\n"
      "mov.u32 smem, memory; setp.eq.u32 first, tid, 0;\n%s\n}\n",
      target, body);
}

bool run_text(const char *text, const tirx_sim_launch *launch, tirx_sim_report *out_report) {
  *out_report = (tirx_sim_report){0};
  tirx_sim_module *module = tirx_sim_module_parse(text, strlen(text), "test.ptx", out_report);
  bool clean = module && tirx_sim_run(module, launch, out_report);
  tirx_sim_module_destroy(module);
  // The harness keeps the texts, so that a test need not clear each report.
  tirx_sim_report kept = *out_report;
  kept.text = format("%s", kept.text ? kept.text : "");
  kept.tolerated = format("%s", kept.tolerated ? kept.tolerated : "");
  tirx_sim_report_clear(out_report);
  *out_report = kept;
  return clean;
}

bool run_body(trial *trial, const char *body) {
  struct {
    uint64_t in, out;
    _Alignas(64) uint8_t map[TIRX_SIM_TENSOR_MAP_BYTES];
  } parameters = {IN_ADDRESS, OUT_ADDRESS};
  trial->report = (tirx_sim_report){0};
  if (trial->map)
    EXPECT(tirx_sim_tensor_map_encode(trial->map, parameters.map, &trial->report), "%s",
           trial->report.text);
  trial->out = allocate(BUFFER_BYTES);
  size_t in_bytes = trial->in ? trial->in_bytes : BUFFER_BYTES;
  tirx_sim_buffer buffers[] = {
      {"in", IN_ADDRESS, trial->in ? (void *)trial->in : allocate(in_bytes), in_bytes, NULL, true},
      {"out", OUT_ADDRESS, trial->out, BUFFER_BYTES, trial->out_states}};
  tirx_sim_launch launch = trial->launch;
  launch.block[0] = launch.block[0] ? launch.block[0] : 32;
  launch.grid[0] = launch.grid[0] ? launch.grid[0] : launch.cluster[0];
  launch.dynamic_shared_bytes = 1 << 16;
  launch.parameters = &parameters;
  launch.parameter_bytes = sizeof parameters;
  launch.buffers = buffers;
  launch.buffer_count = COUNT(buffers);
  return run_text(kernel_around(trial->target ? trial->target : "sm_100a", body), &launch,
                  &trial->report);
}

void expect_finding(const char *name, const tirx_sim_report *report, tirx_sim_kind kind,
                    const char *words) {
  EXPECT(report->kind == kind, "%s: expected %s, got %s\n%s", name, tirx_sim_kind_name(kind),
         tirx_sim_kind_name(report->kind), report->text);
  for (const char *at = words; report->kind == kind && at && *at; at += *at == '|') {
    const char *phrase = format("%.*s", (int)strcspn(at, "|"), at);
    EXPECT(strstr(report->text, phrase), "%s: '%s' is missing from\n%s", name, phrase,
           report->text);
    at += strlen(phrase);
  }
}
