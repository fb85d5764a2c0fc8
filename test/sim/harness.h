// What the simulator's tests share: building PTX text, launching it, and stating expectations.
#ifndef TIRX_TEST_SIM_HARNESS_H
#define TIRX_TEST_SIM_HARNESS_H

#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EXPECT(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))

enum { SEEDS = 4 };

void fail(const char *file, int line, const char *pattern, ...)
    __attribute__((format(printf, 3, 4)));
// The exit status of a test program.
int finish(void);

// Strings and arrays from these live until finish().
void *allocate(size_t size);
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
char *read_file(const char *path);
// Replaces the one occurrence of `from`.
char *replace(const char *text, const char *from, const char *to);
// "prefix0, prefix1, ..."
char *registers(const char *prefix, int first, int count);
// Repeats `pattern`, with each "#(a,b)" replaced by a * i + b.
char *repeat(const char *pattern, int count);

uint32_t next_random(uint64_t *state);
uint16_t bf16_bits(float value); // of a value that bf16 holds exactly
float bf16_value(uint16_t bits);

// Wraps `body` in a kernel with the parameters `in`, `out` and `map`. The body finds
//   tid, lane, warp, rank, cta: its position       in, out, map: generic addresses
//   smem: the shared address of 64 KiB             first: true in thread 0
// and has the registers r<64>, x<16> (64 bits), h<8> (16 bits), q (128 bits) and p<8>.
char *kernel_around(const char *target, const char *body);

enum { BUFFER_BYTES = 1 << 17, IN_ADDRESS = 0x10000000, OUT_ADDRESS = 0x20000000 };

// A launch of such a kernel. `in` is read-only; `out` starts as zeros.
typedef struct {
  const char *target; // default sm_100a
  tirx_sim_launch launch;
  const void *in;
  size_t in_bytes;
  const tirx_sim_tensor_map *map;
  uint8_t *out_states;
  uint32_t *out;
  tirx_sim_report report;
} trial;

bool run_text(const char *text, const tirx_sim_launch *launch, tirx_sim_report *out_report);
bool run_body(trial *trial, const char *body);
// `words` are phrases that the finding must contain, separated by '|'.
void expect_finding(const char *name, const tirx_sim_report *report, tirx_sim_kind kind,
                    const char *words);

#endif
