// The standard protocols are silent and right, and each fault in them has its diagnosis on every
// seed. `gemm_test SIZE` times one checked product of that size instead.
#include "gemm_kernels.h"

#include <time.h>

enum { H = 1 << HOPPER, HM = 1 << HOPPER_MULTICAST, B = 1 << BLACKWELL, BP = 1 << BLACKWELL_PAIR };
enum { ALL = H | HM | B | BP, ANY = TIRX_SIM_KIND_COUNT };

static const struct {
  unsigned variants;
  const char *from, *to;
  int kind; // or ANY, where the first symptom depends on the schedule
  const char *words;
} mutants[] = {
    {ALL, "fence.proxy.async.shared::cta;", "", TIRX_SIM_PROXY_FENCE, "staging|gemm.mlir:12:3"},
    {ALL, "fence.proxy.async.shared::cta;", "fence.proxy.async.global;", TIRX_SIM_PROXY_FENCE},
    {B | BP, "bar.warp.sync -1; // staged", "", TIRX_SIM_RACE, "staging|epilogue (warp"},
    {H | HM, "bar.warp.sync -1; // reuse", "", TIRX_SIM_RACE, "cp.async.bulk.commit_group"},
    {ALL, "@elected cp.async.bulk.wait_group.read 0; // reuse", "", TIRX_SIM_RACE, "staging"},
    {ALL, "@elected cp.async.bulk.commit_group;", "", TIRX_SIM_RACE, "cp.async.bulk.commit_group"},
    {ALL, "@elected cp.async.bulk.wait_group.read 0; // drain", "", TIRX_SIM_LIFETIME, "exits"},
    {H | HM | BP, "@p fence.mbarrier_init.release.cluster;", "", TIRX_SIM_RACE, "initialization"},
    {ALL, "xor.b32 r5, parity, 1;", "mov.b32 r5, parity;", TIRX_SIM_DEADLOCK,
     "producer (warp 0)|phase 0 (parity 0) of mbarrier empty[0]|gemm.mlir:7:5"},
    {ALL, "[r2], r5; @!ready bra AGAIN;", "[r2], r5;", ANY},
    {ALL, "[r1], parity; @!ready bra AGAIN;", "[r1], parity;", ANY},
    {ALL, "[r1], parity;", "[r1], 0;", ANY},
    {H | HM | B, "[r1], 49152;", "[r1], 49168;", TIRX_SIM_DEADLOCK,
     "full[0]|expects 16 more bytes"},
    {H | HM | B, "[r1], 49152;", "[r1], 16384;", ANY},
    {H, "mov.u32 r0, 2; // readers", "mov.u32 r0, 1;", ANY},
    {H, "mov.u32 r0, 2; // readers", "mov.u32 r0, 3;", TIRX_SIM_DEADLOCK,
     "2 of 3 arrivals|arrived in this phase: consumer (warps 4, 8)"},
    {HM, "mov.u32 r0, 4; // readers", "mov.u32 r0, 2;", ANY},
    {HM, "barrier.cluster.arrive; barrier.cluster.wait; // end", "", TIRX_SIM_LIFETIME},
    {H | HM, "wgmma.fence.sync.aligned;", "", TIRX_SIM_IN_FLIGHT, "missing wgmma.fence"},
    {H | HM, "wgmma.wait_group.sync.aligned 0;", "", ANY},
    {H | HM, "wgmma.wait_group.sync.aligned 1;", "wgmma.wait_group.sync.aligned 2;", ANY},
    {H | HM, "wgmma.commit_group.sync.aligned;", "", TIRX_SIM_RACE,
     "consumer (warp|producer (warp 0, lane 0)|phase 1 of mbarrier full[0]|gemm.mlir:9:5"},
    {H, "aligned.u32 232", "aligned.u32 240", TIRX_SIM_REGISTERS, "launched with 168"},
    {H, "setmaxnreg.dec.sync.aligned.u32 40;", "", TIRX_SIM_REGISTERS},
    {B | BP, "tcgen05.fence::after_thread_sync; // done", "", TIRX_SIM_TCGEN05_FENCE,
     "accumulator|after_thread_sync"},
    {B | BP, "tcgen05.fence::after_thread_sync; // drained", "", TIRX_SIM_TCGEN05_FENCE, "issuer"},
    {B | BP, "tcgen05.fence::before_thread_sync;", "", TIRX_SIM_TCGEN05_FENCE,
     "before_thread_sync"},
    {B | BP, "tcgen05.wait::ld.sync.aligned;", "", TIRX_SIM_RACE, "tcgen05.wait::ld"},
    {B | BP, "[drained], r5; @!ready bra AGAIN;", "[drained], 1;", ANY},
    {B, "[drained], 4;", "[drained], 3;", ANY},
    {B, "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [r2];",
     "mbarrier.arrive.shared.b64 _, [r2];", TIRX_SIM_RACE, "tcgen05.commit by the same thread"},
    {B, "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [done];", "",
     TIRX_SIM_DEADLOCK, "epilogue (warps 8-11)|mbarrier done"},
    {B, "@p tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 256;", "", TIRX_SIM_LIFETIME,
     "256 columns"},
    {B | BP, "barrier.cluster.arrive; barrier.cluster.wait; // end", "", ANY},
    {B | BP, "bar.sync 0;", "", ANY},
    {B | BP, "setp.ne.u32 more, step, 0;", "mov.pred more, 1;", TIRX_SIM_UNINITIALIZED,
     "accumulator"},
    {B | BP, "0x40004040", "0x40000040", TIRX_SIM_OPERAND, "bits 46-48"},
    {B | BP, "[full+64], 256;", "[full+64], 128;", TIRX_SIM_OUT_OF_BOUNDS, "column 128"},
};

static void check_variant(gemm_variant variant) {
  // Ragged in every dimension; several tiles for each CTA, of steps that do not fill the ring.
  gemm problem = gemm_create(variant, 300, 264, 200, 2);
  const char *text = gemm_text(variant);
  tirx_sim_report report;
  for (uint64_t seed = 0; seed < 2 * SEEDS; ++seed) {
    EXPECT(gemm_run(&problem, text, seed, &report), "variant %d: %s", variant, report.text);
    EXPECT(gemm_is_right(&problem, seed ? 97 : 1), "variant %d gives a wrong product", variant);
  }
  for (size_t i = 0; i < COUNT(mutants); ++i) {
    if (!(mutants[i].variants >> variant & 1))
      continue;
    const char *mutant = replace(text, mutants[i].from, mutants[i].to);
    for (uint64_t seed = 0; seed < SEEDS; ++seed) {
      const char *name =
          format("variant %d without '%s', seed %d", variant, mutants[i].from, (int)seed);
      EXPECT(!gemm_run(&problem, mutant, seed, &report), "%s survives", name);
      EXPECT(report.kind > TIRX_SIM_LIMIT || !report.kind, "%s: %s", name, report.text);
      if (mutants[i].kind != ANY)
        expect_finding(name, &report, (tirx_sim_kind)mutants[i].kind, mutants[i].words);
    }
  }
}

static void time_variant(gemm_variant variant, uint32_t size) {
  gemm problem = gemm_create(variant, size, size, size, 132);
  const char *text = gemm_text(variant);
  tirx_sim_report report;
  clock_t start = clock();
  EXPECT(gemm_run(&problem, text, 0, &report), "%s", report.text);
  printf("variant %d: %.2f s of CPU, %llu warp instructions\n", variant,
         (double)(clock() - start) / CLOCKS_PER_SEC, (unsigned long long)report.steps);
  EXPECT(gemm_is_right(&problem, 1009), "variant %d gives a wrong product", variant);
}

int main(int argc, char **argv) {
  for (gemm_variant variant = HOPPER; variant <= BLACKWELL_PAIR; ++variant) {
    if (argc > 1)
      time_variant(variant, (uint32_t)strtoul(argv[1], NULL, 10));
    else
      check_variant(variant);
  }
  return finish();
}
