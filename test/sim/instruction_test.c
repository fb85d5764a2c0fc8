// Each case leaves a value in r0 or x0 of lane 5. The values are worked out from the PTX ISA.
#include "harness.h"

typedef struct {
  const char *body;
  uint64_t value;
} example;

static const example words[] = {
    // Integers.
    {"mul.hi.s32 r0, -2, 0x40000000;", 0xffffffff},
    {"mul.hi.u32 r0, -2, 0x40000000;", 0x3fffffff},
    {"mad.lo.s32 r0, lane, -3, 100;", 85},
    {"add.sat.s32 r0, 0x7fffffff, lane;", 0x7fffffff},
    {"div.s32 r0, -7, 2;", (uint32_t)-3},
    {"rem.s32 r0, -7, 2;", (uint32_t)-1},
    {"div.u32 r0, lane, 0;", 0xffffffff},
    {"mul24.hi.u32 r0, 0xff800000, 0x800000;", 0x40000000},
    {"sad.s32 r0, -3, lane, 10;", 18},
    {"min.s32 r0, -1, lane;", 0xffffffff},
    {"min.u32 r0, -1, lane;", 5},
    {"max.relu.s32 r0, -4, -9;", 0},
    {"add.u16x2 r0, 0x0001ffff, 0x00010001;", 0x00020000},
    {"mov.b16 h0, -2; shr.s16 h0, h0, 1; cvt.u32.u16 r0, h0;", 0xffff},
    {"shr.s32 r0, -8, 40;", 0xffffffff},
    {"shl.b32 r0, 1, 32;", 0},
    {"popc.b32 r0, -1;", 32},
    {"clz.b32 r0, lane;", 29},
    {"bfind.s32 r0, -6;", 2},
    {"bfind.shiftamt.u32 r0, 6;", 29},
    {"brev.b32 r0, lane;", 0xa0000000},
    {"bfe.s32 r0, 0x0f00, 8, 4;", 0xffffffff},
    {"bfe.u32 r0, 0x80000000, 28, 16;", 8},
    {"bfi.b32 r0, 0xf, 0x1000, 4, 2;", 0x1030},
    {"szext.wrap.s32 r0, 0x1c, 35;", (uint32_t)-4},
    {"bmsk.clamp.b32 r0, 28, 40;", 0xf0000000},
    {"shf.l.wrap.b32 r0, 0x80000000, 1, 33;", 3},
    {"shf.r.clamp.b32 r0, 1, 7, 40;", 7},
    {"prmt.b32 r0, 0x03028100, 0x07060504, 0x7914;", 0x07ff8104},
    {"prmt.b32.b4e r0, 0x03020100, 0x07060504, 1;", 0x06070001},
    {"lop3.b32 r0, 0xf0, 0xcc, 0xaa, (0xf0 & 0xcc) ^ 0xaa;", 0x6a},
    {"mov.b32 r0, 0x8000000000000000 >> 60;", 8},
    {"mov.b32 r0, ~0 / 0x1000000000000000;", 15},
    {"mov.b32 r0, (-8 + 0U) >> 60;", 15},
    {"mov.b32 r0, -8 >> 60U;", 0xffffffff},
    {"dp4a.s32.u32 r0, 0xff020304, 0xff010101, 1000;", 754},
    {"add.cc.u32 r1, -1, lane; addc.u32 r0, 1, 1;", 3},
    {"sub.cc.u32 r1, 0, lane; subc.u32 r0, 9, 1;", 7},
    // Floats.
    {"fma.rn.f32 r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
    {"add.rz.f32 r0, 1.0, 0fB3000000;", 0x3f7fffff},
    {"add.rp.f32 r0, 1.0, 0f00000001;", 0x3f800001},
    {"add.ftz.f32 r0, 0f00000001, 0f00000001;", 0},
    {"mul.sat.f32 r0, 3.0, 2.5e-1;", 0x3f400000},
    {"mul.f32 r0, 0f7F800000, 0.0;", 0x7fffffff},
    {"min.f32 r0, 0.0, -0.0;", 0x80000000},
    {"max.f32 r0, 0f7FC00000, 1.0;", 0x3f800000},
    {"max.NaN.f32 r0, 0f7FC00000, 1.0;", 0x7fffffff},
    {"max.f32 r0, 1.0, -8.0, 2.0;", 0x40000000},
    {"min.xorsign.abs.f32 r0, 1.0, -2.0;", 0xbf800000},
    {"ex2.approx.ftz.f32 r0, 3.0;", 0x41000000},
    {"rsqrt.approx.f32 r0, 4.0;", 0x3f000000},
    {"div.full.f32 r0, 1.0, 3.0;", 0x3eaaaaab},
    {"copysign.f32 r0, -1.0, 2.0;", 0xc0000000},
    {"mov.b32 r1, 0x3c004000; fma.rn.f16x2 r0, r1, r1, r1;", 0x40004600},
    {"mov.b32 r1, 0x3f81bf80; mul.rn.bf16x2 r0, r1, r1;", 0x3f823f80},
    {"mov.b32 r1, 0x3f80bf80; neg.bf16x2 r0, r1;", 0xbf803f80},
    {"mov.b16 h0, 0x4000; fma.rn.f32.bf16 r0, h0, h0, 1.0;", 0x40a00000},
    // Comparisons.
    {"setp.ltu.f32 p0|p1, 0f7FC00000, 1.0; selp.u32 r0, 2, 0, p0; @p1 add.u32 r0, r0, 1;", 2},
    {"setp.ne.f32 p0, 0f7FC00000, 1.0; selp.u32 r0, 1, 0, p0;", 0},
    {"setp.lt.or.s32 p0, lane, -1, !first; selp.u32 r0, 1, 0, p0;", 1},
    {"mov.b32 r1, 0x3c004000; mov.b32 r2, 0x40003c00; set.gt.f16x2.f16x2 r0, r1, r2;", 0x3c00},
    {"testp.subnormal.f32 p0, 0f00000001; selp.u32 r0, 1, 0, p0;", 1},
    // Conversions.
    {"cvt.rn.bf16x2.f32 r0, 0f3F808000, 0f3F818000;", 0x3f803f82},
    {"cvt.rn.f16x2.f32 r0, 65520.0, 0f33800000;", 0x7c000001},
    {"cvt.rn.relu.satfinite.f16x2.f32 r0, 1e9, -1.0;", 0x7bff0000},
    {"cvt.rz.f16x2.f32 r0, 1e9, 0f3F801FFF;", 0x7bff3c00},
    {"cvt.rna.tf32.f32 r0, 0f3F801000;", 0x3f802000},
    {"cvt.rn.satfinite.e4m3x2.f32 h0, 1000.0, -0.001953125; cvt.u32.u16 r0, h0;", 0x7e81},
    {"cvt.rn.satfinite.e5m2x2.f32 h0, 1e9, 1.125; cvt.u32.u16 r0, h0;", 0x7b3c},
    {"{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, -100.0, 2.5; cvt.rn.f16x2.e2m1x2 r0, b; }",
     0xc6004000},
    {"mov.b16 h0, 0x7f38; cvt.rn.f16x2.e4m3x2 r0, h0;", 0x7fff3c00},
    {"cvt.rp.satfinite.ue8m0x2.f32 h0, 3.0, 0.5; cvt.rn.bf16x2.ue8m0x2 r0, h0;", 0x40803f00},
    {"cvt.rni.s32.f32 r0, 2.5;", 2},
    {"cvt.rmi.f32.f32 r0, -0.5;", 0xbf800000},
    {"cvt.rzi.s32.f32 r0, -1e20;", 0x80000000},
    {"cvt.rzi.u32.f32 r0, 0f7FC00000;", 0},
    {"cvt.sat.u8.s32 r0, 300;", 255},
    {"cvt.s32.s8 r0, 0x180;", (uint32_t)-128},
    {"cvt.rn.f32.u64 r0, 0x8000008000000001;", 0x5f000001},
    {"cvt.pack.sat.s8.s32.b32 r0, 300, -300, 0x1234;", 0x12347f80},
    // Warps.
    {"shfl.sync.bfly.b32 r0, lane, 3, 31, -1;", 6},
    {"shfl.sync.up.b32 r0|p0, lane, 2, 0x1c00, -1; @!p0 add.u32 r0, r0, 100;", 105},
    {"shfl.sync.idx.b32 r0, lane, 2, 0x1c1f, -1;", 6},
    {"setp.lt.u32 p0, lane, 3; vote.sync.ballot.b32 r0, !p0, -1;", 0xfffffff8},
    {"and.b32 r1, lane, 15; match.any.sync.b32 r0, r1, -1;", 0x00200020},
    {"redux.sync.add.s32 r0, lane, -1;", 496},
    {"cvt.rn.f32.u32 r1, lane; redux.sync.max.f32 r0, r1, -1;", 0x41f80000},
    {"setp.lt.u32 p0, lane, 4; @p0 bra SKIP; elect.sync r0|p1, 0xfffffff0; SKIP:", 4},
    {"setp.lt.u32 p0, lane, 7; bar.red.popc.u32 r0, 0, p0;", 7},
    {"mov.u32 r0, %lanemask_le;", 63},
    // Control flow.
    {"mov.u32 r0, 0; L: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, lane; @p0 bra L;"
     "shfl.sync.down.b32 r0, r0, 9, 31, -1;",
     14},
    {"rem.u32 r1, lane, 3; T: .branchtargets A, B, C; brx.idx r1, T;"
     "A: mov.u32 r0, 1; bra E; B: mov.u32 r0, 2; bra E; C: mov.u32 r0, 3; E:",
     3},
    {"mov.u32 r0, 1; { .reg .b32 r0; bra L; mov.u32 r1, 0; L: mov.u32 r0, 2; } { L: }", 1},
    // Memory.
    {".local .align 4 .b8 stack[8]; mov.u64 x1, stack; cvta.local.u64 x1, x1;"
     "st.u32 [x1+4], lane; ld.local.u32 r0, [stack+4];",
     5},
    {".const .b16 table[] = {1, -2, 3}; ld.const.s16 r0, [table+2];", (uint32_t)-2},
    {".shared .align 4 .b8 cells[128]; mov.u32 r1, cells; mad.lo.u32 r1, lane, 4, r1;"
     "st.shared.u32 [r1], lane; bar.warp.sync -1; cvta.shared.u64 x1, cells; ld.u32 r0, [x1+36];",
     9},
    {"atom.global.add.u32 r1, [out+1024], lane; bar.sync 0; ld.u32 r0, [out+1024];", 496},
    {"red.global.add.noftz.bf16x2 [out+1024], 0x3f804000; bar.sync 0; ld.u32 r0, [out+1024];",
     0x42004280},
    {"@first mbarrier.init.shared.b64 [smem], 32; st.shared.u32 [smem+8], 4; bar.sync 0;"
     "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [smem+8], "
     "lane, [smem];"
     "mbarrier.arrive.expect_tx.shared.b64 x1, [smem], 4;"
     "W: mbarrier.test_wait.shared.b64 p0, [smem], x1; @!p0 bra W; ld.shared.u32 r0, [smem+8];",
     500},
    {"atom.global.inc.u32 r1, [out+1024], 9; bar.sync 0; ld.u32 r0, [out+1024];", 2},
    {"atom.global.cas.b32 r1, [out+1024], 0, 7; bar.sync 0; ld.u32 r0, [out+1024];", 7},
};

static const example double_words[] = {
    {"mul.wide.s32 x0, -3, 0x7fffffff;", UINT64_C(0xfffffffe80000003)},
    {"mad.wide.u32 x0, -1, 2, 0x100000000;", UINT64_C(0x2fffffffe)},
    {"mul.hi.u64 x0, -1, -1;", UINT64_C(0xfffffffffffffffe)},
    {"div.s64 x0, 0x8000000000000000, -1;", UINT64_C(0x8000000000000000)},
    {"cvt.s64.s32 x0, -5;", (uint64_t)-5},
    {"mov.b64 x0, {lane, 7};", UINT64_C(0x700000005)},
    {"mov.b64 x1, 3; mov.b64 x2, 4; mov.b128 q, {x1, x2}; mov.b128 {_, x0}, q;", 4},
    {"mov.b64 x1, 0x400000003f800000; add.rn.f32x2 x0, x1, x1;", UINT64_C(0x4080000040000000)},
    {"sqrt.rn.f64 x0, 2.0;", UINT64_C(0x3ff6a09e667f3bcd)},
    {"cvt.f64.f32 x0, 0.1;", UINT64_C(0x3fb99999a0000000)},
    {"cvt.rzi.s64.f64 x0, 1e30;", INT64_MAX},
};

static void check(const example *examples, size_t count, bool wide) {
  for (size_t i = 0; i < count; ++i) {
    trial trial = {0};
    const char *body = format("%s\nmad.wide.u32 x9, lane, 8, out; st.global.%s;", examples[i].body,
                              wide ? "b64 [x9], x0" : "b32 [x9], r0");
    EXPECT(run_body(&trial, body), "%s: %s", examples[i].body, trial.report.text);
    uint64_t value = trial.out[10] | (uint64_t)trial.out[11] << 32;
    EXPECT(value == examples[i].value, "%s gives 0x%llx", examples[i].body,
           (unsigned long long)value);
  }
}

// The quick conversions to 16 bits agree with the general one, which .satfinite selects.
static void check_conversions_agree(void) {
  enum { VALUES = BUFFER_BYTES / 8 };
  uint32_t *values = allocate(VALUES * sizeof *values);
  uint64_t seed = 1;
  for (size_t i = 0; i < VALUES; ++i)
    values[i] = (next_random(&seed) % 0x16000000 + 0x31000000) >> i % 17 << i % 17 | (uint32_t)i
                                                                                         << 31;
  for (int type = 0; type < 2; ++type) {
    const char *name = type ? "bf16" : "f16";
    trial trial = {.in = values, .in_bytes = VALUES * sizeof *values, .launch.grid = {VALUES / 32}};
    EXPECT(run_body(&trial, format("mad.lo.u32 r1, cta, 32, tid; mad.wide.u32 x1, r1, 4, in;"
                                   "ld.global.f32 r2, [x1]; mad.wide.u32 x1, r1, 4, out;"
                                   "cvt.rn.%s.f32 h0, r2; cvt.rn.satfinite.%s.f32 h1, r2;"
                                   "st.global.v2.b16 [x1], {h0, h1};",
                                   name, name)),
           "%s", trial.report.text);
    for (size_t i = 0; i < VALUES; ++i)
      EXPECT(trial.out[i] >> 16 == (trial.out[i] & 0xffff), "%s of 0x%x", name, values[i]);
  }
}

static void check_calls(void) {
  const char *text = replace(
      kernel_around("sm_90a",
                    "setp.lt.u32 p0, lane, 9; mov.u32 r0, 77; { .param .b32 a; .param .b32 b;"
                    "st.param.b32 [a], lane; st.param.b32 [b], r0; @p0 call (b), clamp, (a);"
                    "ld.param.b32 r0, [b]; } mad.wide.u32 x1, lane, 4, out; st.u32 [x1], r0;"),
      ".visible",
      ".func (.param .b32 result) clamp(.param .b32 value) { .reg .b32 r0; .reg .pred p;\r\n"
      "ld.param.b32 r0, [value]; st.param.b32 [result], r0; setp.lt.u32 p, r0, 4; @p ret;\r\n"
      "st.param.b32 [result], 4; ret; }\r\n.visible");
  uint32_t out[32];
  uint64_t parameters[24] = {0, OUT_ADDRESS};
  tirx_sim_buffer buffer = {"out", OUT_ADDRESS, out, sizeof out};
  tirx_sim_launch launch = {.block = {32},
                            .parameters = parameters,
                            .parameter_bytes = sizeof parameters,
                            .buffers = &buffer,
                            .buffer_count = 1};
  tirx_sim_report report;
  EXPECT(run_text(format("\xef\xbb\xbf%s", text), &launch, &report), "%s", report.text);
  EXPECT(out[3] == 3 && out[8] == 4 && out[9] == 77, "a call gives %u, %u, %u", out[3], out[8],
         out[9]);
}

int main(void) {
  check(words, COUNT(words), false);
  check(double_words, COUNT(double_words), true);
  check_conversions_agree();
  check_calls();
  return finish();
}
