#include "gemm_kernels.h"

#include <math.h>

// Dynamic shared memory.
enum { A = 0, B = 49152, C = 147456, FULL = 212992, EMPTY = FULL + 24, SHARED_BYTES = FULL + 128 };

static const char PROLOGUE[] =
    ".version 8.8\n.target %s\n.address_size 64\n.file 1 \"gemm.mlir\"\n"
    ".extern .shared .align 1024 .b8 memory[];\n"
    ".visible .entry gemm(.param .align 64 .b8 a_[128], .param .align 64 .b8 b_[128],\n"
    "  .param .align 64 .b8 c_[128], .param .u32 tiles_, .param .u32 across_, .param .u32 steps_)\n"
    "  .reqntid 384 .minnctapersm 1 {\n"
    ".reg .b32 r<16>, f<128>, tid, lane, warp, rank, smem, full, empty, done, drained, tmem;\n"
    ".reg .b32 tile, tiles, across, stride, step, steps, slot, parity, round, row, column, last;\n"
    ".reg .b64 a, b, c, x<4>; .reg .b16 both; .reg .pred p, elected, more;\n"
    "mov.b64 a, a_; cvta.param.u64 a, a; mov.b64 b, b_; cvta.param.u64 b, b;\n"
    "mov.b64 c, c_; cvta.param.u64 c, c; mov.b16 both, 3;\n"
    "ld.param.u32 tiles, [tiles_]; ld.param.u32 across, [across_]; ld.param.u32 steps, [steps_];\n"
    "mov.u32 tid, %%tid.x; and.b32 lane, tid, 31; shr.u32 warp, tid, 5;\n"
    "mov.u32 rank, %%cluster_ctarank; mov.u32 tile, %%clusterid.x; mov.u32 stride, "
    "%%nclusterid.x;\n"
    "mov.u32 smem, memory; add.u32 full, smem, 212992; add.u32 empty, full, 24;\n"
    "add.u32 done, full, 48; add.u32 drained, full, 56;\n"
    "mov.u32 slot, 0; mov.u32 parity, 0; mov.u32 round, 0; elect.sync _|elected, -1;\n"
    "setp.eq.u32 p, tid, 0;\n"
    "@p mbarrier.init.shared.b64 [full], 1; @p mbarrier.init.shared.b64 [full+8], 1;\n"
    "@p mbarrier.init.shared.b64 [full+16], 1; mov.u32 r0, %d; // readers\n"
    "@p mbarrier.init.shared.b64 [empty], r0; @p mbarrier.init.shared.b64 [empty+8], r0;\n"
    "@p mbarrier.init.shared.b64 [empty+16], r0; @p mbarrier.init.shared.b64 [done], 1;\n"
    "@p mbarrier.init.shared.b64 [drained], %d;\n"
    "@p fence.mbarrier_init.release.cluster;\n";

static const char START[] =
    "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;\n";
static const char END[] = "END:\nbarrier.cluster.arrive; barrier.cluster.wait; // end\n";
static const char NEXT_SLOT[] = "add.u32 slot, slot, 1; setp.eq.u32 p, slot, 3;\n"
                                "@p mov.u32 slot, 0; @p xor.b32 parity, parity, 1;\n";

static char *wait_on(const char *address, const char *parity) {
  return format(
      "{ .reg .pred ready; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 ready, [%s], %s;"
      " @!ready bra AGAIN; }",
      address, parity);
}

static char *tile_loop(const char *name, const char *body) {
  return format("%s_TILE: setp.ge.u32 p, tile, tiles; @p bra %s_DONE;\n"
                "div.u32 row, tile, across; mov.u32 r0, %%cluster_nctarank;\n"
                "mad.lo.u32 row, row, r0, rank; shl.b32 row, row, 7;\n"
                "rem.u32 column, tile, across; shl.b32 column, column, 8;\n%s"
                "add.u32 tile, tile, stride; xor.b32 round, round, 1; bra %s_TILE;\n%s_DONE:\n",
                name, name, body, name, name);
}

static char *step_loop(const char *name, const char *body) {
  return format("mov.u32 step, 0;\n%s_STEP: mad.lo.u32 r1, slot, 8, full; add.u32 r2, r1, 24;\n"
                "mad.lo.u32 r3, slot, 16384, smem; mad.lo.u32 r4, slot, 32768, smem;\n"
                "add.u32 r4, r4, 49152;\n%s%s"
                "add.u32 step, step, 1; setp.lt.u32 p, step, steps; @p bra %s_STEP;\n",
                name, body, NEXT_SLOT, name);
}

static char *producer(gemm_variant variant) {
  const char *load = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes";
  const char *expect = "mbarrier.arrive.expect_tx.shared.b64 _, [r1], 49152;\n";
  const char *half = "mad.lo.u32 r7, rank, 128, column;\n";
  const char *copies =
      variant == HOPPER_MULTICAST
          ? format("%s%s [r3], [a, {r6, row}], [r1];\n%smad.lo.u32 r4, rank, 16384, r4;\n"
                   "%s.multicast::cluster [r4], [b, {r6, r7}], [r1], both;\n",
                   expect, load, half, load)
      : variant == BLACKWELL_PAIR
          ? format(
                "setp.eq.u32 p, rank, 0; @p mbarrier.arrive.expect_tx.shared.b64 _, [r1], 65536;\n"
                "and.b32 r1, r1, 0xfeffffff; %s%s.cta_group::2 [r3], [a, {r6, row}], [r1];\n"
                "%s.cta_group::2 [r4], [b, {r6, r7}], [r1];\n",
                half, load, load)
          : format("%s%s [r3], [a, {r6, row}], [r1];\n%s [r4], [b, {r6, column}], [r1];\n", expect,
                   load, load);
  const char *step = format(".loc 1 7 5\nxor.b32 r5, parity, 1; %s\nshl.b32 r6, step, 6;\n%s",
                            wait_on("r2", "r5"), copies);
  return format("@!elected bra END;\nprefetch.tensormap [a];\n%sbra END;\n",
                tile_loop("LOAD", step_loop("LOAD", step)));
}

// Descriptors of K-major operands with the 128-byte swizzle, from the addresses in r3 and r4.
static char *descriptors(const char *high) {
  return format("bfe.u32 r3, r3, 4, 14; bfe.u32 r4, r4, 4, 14; mov.b32 r5, %s;\n"
                "mov.b64 x0, {r3, r5}; mov.b64 x1, {r4, r5}; setp.ne.u32 more, step, 0;\n",
                high);
}

static const char NEXT_SLICE[] = "add.u64 x0, x0, 2; add.u64 x1, x1, 2; mov.pred more, 1;\n";

// Each warp stages its own rows, from r8 on, and stores them to row r9 of the tile.
static char *epilogue(const char *staging) {
  return format(
      ".loc 1 12 3\n@elected cp.async.bulk.wait_group.read 0; // reuse\n"
      "bar.warp.sync -1; // reuse\n%sfence.proxy.async.shared::cta;\n"
      "bar.warp.sync -1; // staged\nadd.u32 r9, r9, row;\n"
      "@elected cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [c, {column, r9}], [r8];\n"
      "@elected cp.async.bulk.commit_group;\n",
      staging);
}

static const char DRAIN[] = "@elected cp.async.bulk.wait_group.read 0; // drain\n";

static char *hopper_consumer(gemm_variant variant) {
  // One thread of the warpgroup releases a slot, to each CTA that fills it.
  const char *release = variant == HOPPER
                            ? "and.b32 r0, tid, 127; setp.eq.and.u32 p, r0, 0, more;\n"
                              "@p mbarrier.arrive.shared.b64 _, [last];\n"
                            : "and.b32 r0, tid, 127; setp.lt.and.u32 p, r0, 2, more;\n"
                              "mapa.shared::cluster.u32 r0, last, r0;\n"
                              "@p mbarrier.arrive.shared::cluster.b64 _, [r0];\n";
  const char *product =
      format("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {%s}, x0, x1, "
             "more, 1, 1, 0, 0;\n%s",
             registers("f", 0, 128), NEXT_SLICE);
  const char *step =
      format(".loc 1 9 5\n%s\nshr.u32 r0, warp, 3; mad.lo.u32 r3, r0, 8192, r3;\n%s"
             "wgmma.fence.sync.aligned;\n%swgmma.commit_group.sync.aligned;\n"
             "wgmma.wait_group.sync.aligned 1;\nsetp.ne.u32 more, step, 0;\n%smov.u32 last, r2;\n",
             wait_on("r1", "parity"), descriptors("0x40000040"), repeat(product, 4), release);
  const char *staging = format(
      "sub.u32 r9, warp, 4; shl.b32 r9, r9, 4; mad.lo.u32 r8, r9, 512, smem; add.u32 r8, r8, "
      "147456;\n"
      "and.b32 r0, lane, 15; mad.lo.u32 r10, r0, 512, r8; and.b32 r0, lane, 16; add.u32 r10, r10, "
      "r0;\n%s",
      repeat("cvt.rn.bf16x2.f32 r0, f#(8,1), f#(8,0); cvt.rn.bf16x2.f32 r1, f#(8,3), f#(8,2);\n"
             "cvt.rn.bf16x2.f32 r2, f#(8,5), f#(8,4); cvt.rn.bf16x2.f32 r3, f#(8,7), f#(8,6);\n"
             "stmatrix.sync.aligned.m8n8.x4.shared.b16 [r10+#(32,0)], {r0, r1, r2, r3};\n",
             16));
  return tile_loop("MMA", format("%swgmma.wait_group.sync.aligned 0;\nmov.pred more, 1;\n%s%s",
                                 step_loop("MMA", step), release, epilogue(staging)));
}

static char *hopper(gemm_variant variant) {
  return format("%s%ssetp.ge.u32 p, warp, 4; @p bra CONSUMER;\n"
                "setmaxnreg.dec.sync.aligned.u32 40;\nsetp.ne.u32 p, warp, 0; @p bra END;\n%s"
                "CONSUMER: setmaxnreg.inc.sync.aligned.u32 232;\n%s%s%s}\n",
                format(PROLOGUE, "sm_90a", variant == HOPPER ? 2 : 4, 1), START, producer(variant),
                hopper_consumer(variant), DRAIN, END);
}

static char *blackwell_issuer(int group) {
  const char *commit =
      group == 1 ? "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%s];\n"
                 : "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster"
                   ".multicast::cluster.b64 [%s], both;\n";
  const char *product = format("tcgen05.mma.cta_group::%d.kind::f16 [tmem], x0, x1, %s, more;\n%s",
                               group, group == 1 ? "0x08400490" : "0x10400490", NEXT_SLICE);
  const char *step =
      format(".loc 1 9 5\n%s\n%s%s%s", wait_on("r1", "parity"), descriptors("0x40004040"),
             repeat(product, 4), replace(commit, "%s", "r2"));
  return format("setp.eq.and.u32 p, rank, 0, elected; @!p bra END;\n%sbra END;\n",
                tile_loop("MMA", format("xor.b32 r5, round, 1; %s\n"
                                        "tcgen05.fence::after_thread_sync; // drained\n%s%s",
                                        wait_on("drained", "r5"), step_loop("MMA", step),
                                        replace(commit, "%s", "done"))));
}

static char *blackwell_epilogue(void) {
  const char *part = format("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%s}, [r11+#(8,0)];\n"
                            "cvt.rn.bf16x2.f32 r0, f1, f0; cvt.rn.bf16x2.f32 r1, f3, f2;\n"
                            "cvt.rn.bf16x2.f32 r2, f5, f4; cvt.rn.bf16x2.f32 r3, f7, f6;\n"
                            "st.shared.v4.b32 [r10+#(16,0)], {r0, r1, r2, r3};\n",
                            registers("f", 0, 8));
  const char *staging = format(
      "and.b32 r9, tid, 96; mad.lo.u32 r8, r9, 512, smem; add.u32 r8, r8, 147456;\n"
      "mad.lo.u32 r10, lane, 512, r8; mad.lo.u32 r11, r9, 65536, tmem;\n%s"
      "tcgen05.wait::ld.sync.aligned;\ntcgen05.fence::before_thread_sync;\n"
      "and.b32 r0, drained, 0xfeffffff; @elected mbarrier.arrive.shared::cluster.b64 _, [r0];\n",
      repeat(part, 32));
  return tile_loop("STORE", format(".loc 1 11 3\n%s\ntcgen05.fence::after_thread_sync; // done\n%s",
                                   wait_on("done", "round"), epilogue(staging)));
}

static char *blackwell(gemm_variant variant) {
  int group = variant == BLACKWELL ? 1 : 2;
  return format("%ssetp.eq.u32 p, warp, 1;\n"
                "@p tcgen05.alloc.cta_group::%d.sync.aligned.shared::cta.b32 [full+64], 256;\n"
                "bar.sync 0;\n%sld.shared.u32 tmem, [full+64];\n"
                "setp.ge.u32 p, warp, 8; @p bra EPILOGUE; setp.eq.u32 p, warp, 1; @p bra ISSUER;\n"
                "setp.ne.u32 p, warp, 0; @p bra END;\n%sISSUER:\n%sEPILOGUE:\n%s%s%s"
                "setp.eq.u32 p, warp, 1;\n"
                "@p tcgen05.dealloc.cta_group::%d.sync.aligned.b32 tmem, 256;\n}\n",
                format(PROLOGUE, "sm_100a", 1, 4 * group), group, START, producer(variant),
                blackwell_issuer(group), blackwell_epilogue(), DRAIN, END, group);
}

char *gemm_text(gemm_variant variant) {
  return variant <= HOPPER_MULTICAST ? hopper(variant) : blackwell(variant);
}

static uint16_t *small_integers(size_t count, uint64_t seed) {
  uint16_t *values = allocate(2 * count);
  for (size_t i = 0; i < count; ++i)
    values[i] = bf16_bits((float)(next_random(&seed) % 5) - 2);
  return values;
}

gemm gemm_create(gemm_variant variant, uint32_t m, uint32_t n, uint32_t k, uint32_t ctas) {
  return (gemm){variant,
                m,
                n,
                k,
                ctas,
                small_integers((size_t)m * k, 1),
                small_integers((size_t)n * k, 2),
                allocate(2 * (size_t)m * n)};
}

static tirx_sim_buffer bind(const char *name, uint16_t *data, uint32_t rows, uint32_t columns,
                            uint32_t box_rows, uint8_t *out_map) {
  enum { BFLOAT16 = 9, SWIZZLE_128B = 3 };
  bool input = *name != 'c';
  tirx_sim_tensor_map map = {BFLOAT16,
                             2,
                             (uintptr_t)data,
                             {columns, rows},
                             {2 * (uint64_t)columns},
                             {input ? 64 : 256, box_rows},
                             {1, 1},
                             .swizzle = input ? SWIZZLE_128B : 0};
  tirx_sim_report report = {0};
  EXPECT(tirx_sim_tensor_map_encode(&map, out_map, &report), "%s", report.text);
  return (tirx_sim_buffer){name, map.address, data, 2 * (size_t)rows * columns, NULL, input};
}

bool gemm_run(const gemm *problem, const char *text, uint64_t seed, tirx_sim_report *out_report) {
  bool hopper = problem->variant <= HOPPER_MULTICAST;
  uint32_t cluster =
      problem->variant == HOPPER_MULTICAST || problem->variant == BLACKWELL_PAIR ? 2 : 1;
  uint32_t across = (problem->n + 255) / 256,
           down = (problem->m + 128 * cluster - 1) / (128 * cluster);
  struct {
    uint8_t maps[3][TIRX_SIM_TENSOR_MAP_BYTES];
    uint32_t tiles, across, steps;
  } parameters = {.tiles = down * across, across, (problem->k + 63) / 64};
  tirx_sim_buffer buffers[] = {
      bind("a", problem->a, problem->m, problem->k, 128, parameters.maps[0]),
      bind("b", problem->b, problem->n, problem->k, 256 / cluster, parameters.maps[1]),
      bind("c", problem->c, problem->m, problem->n, hopper ? 16 : 32, parameters.maps[2])};
  memset(problem->c, 0xff, buffers[2].size);
  const tirx_sim_label labels[] = {
      {TIRX_SIM_LABEL_WARPS, "producer", 0, 1},
      {TIRX_SIM_LABEL_WARPS, hopper ? "consumer" : "epilogue", hopper ? 4 : 8, 8},
      {TIRX_SIM_LABEL_WARPS, "issuer", 1, !hopper},
      {TIRX_SIM_LABEL_SHARED, "a", A, B - A, 16384},
      {TIRX_SIM_LABEL_SHARED, "b", B, C - B, 32768},
      {TIRX_SIM_LABEL_SHARED, "staging", C, FULL - C},
      {TIRX_SIM_LABEL_SHARED, "full", FULL, 24, 8},
      {TIRX_SIM_LABEL_SHARED, "empty", EMPTY, 24, 8},
      {TIRX_SIM_LABEL_SHARED, "done", FULL + 48, 8},
      {TIRX_SIM_LABEL_SHARED, "drained", FULL + 56, 8},
      {TIRX_SIM_LABEL_TMEM, "accumulator", 0, 256}};
  tirx_sim_launch launch = {NULL,          {problem->ctas},   {384},   {cluster},      SHARED_BYTES,
                            &parameters,   sizeof parameters, buffers, COUNT(buffers), labels,
                            COUNT(labels), .seed = seed};
  return run_text(text, &launch, out_report);
}

bool gemm_is_right(const gemm *problem, size_t stride) {
  for (size_t at = 0; at < (size_t)problem->m * problem->n; at += stride) {
    const uint16_t *a = problem->a + at / problem->n * problem->k;
    const uint16_t *b = problem->b + at % problem->n * problem->k;
    float sum = 0;
    for (uint32_t k = 0; k < problem->k; ++k)
      sum += bf16_value(a[k]) * bf16_value(b[k]);
    if (!(fabsf(bf16_value(problem->c[at]) - sum) <= fabsf(sum) / 256))
      return false;
  }
  return true;
}
