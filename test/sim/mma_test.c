// One MMA of each type, layout and shape against a product computed here. The operands are laid out
// by the CuTe layouts that the PTX ISA gives, so this file and the simulator read them apart.
#include "harness.h"

#include <math.h>

enum { N = 64, A_AT = 1024, B_AT = 17408, SCALES_AT = 33792, IMAGE_BYTES = 36864 };

// Every type holds these exactly; integers hold twice these.
static const float VALUES[] = {0, 0.5f, 1, -1.5f, 2, -3};

typedef struct {
  const char *name;
  unsigned bits, container_bits;
  uint32_t codes[COUNT(VALUES)];
} element;

static const element F16 = {"f16", 16, 16, {0, 0x3800, 0x3c00, 0xbe00, 0x4000, 0xc200}};
static const element BF16 = {"bf16", 16, 16, {0, 0x3f00, 0x3f80, 0xbfc0, 0x4000, 0xc040}};
static const element TF32 = {
    "tf32", 32, 32, {0, 0x3f001fff, 0x3f800000, 0xbfc00000, 0x40000000, 0xc0400000}};
static const element E4M3 = {"e4m3", 8, 8, {0, 0x30, 0x38, 0xbc, 0x40, 0xc4}};
static const element E5M2 = {"e5m2", 8, 8, {0, 0x38, 0x3c, 0xbe, 0x40, 0xc2}};
static const element E3M2 = {"e3m2", 6, 8, {0, 0x08, 0x0c, 0x2e, 0x10, 0x32}};
static const element E2M1_PADDED = {"e2m1", 4, 8, {0, 1, 2, 11, 4, 13}};
static const element E2M1 = {"e2m1", 4, 4, {0, 1, 2, 11, 4, 13}};
static const element S8 = {"s8", 8, 8, {0, 1, 2, 0xfd, 4, 0xfa}};

typedef struct {
  const element *type;
  unsigned swizzle_bits; // 0 to 3: none, 32, 64 and 128 bytes
  bool transposed;
} layout;

static unsigned pick(unsigned side, unsigned row, unsigned k) {
  uint64_t seed = side << 20 | row << 8 | k;
  next_random(&seed);
  return next_random(&seed) % COUNT(VALUES);
}

static unsigned depth(const element *type) { return 256 / type->container_bits; }

// Returns the descriptor's fields below bit 46.
static uint64_t lay_out(uint8_t *image, unsigned side, unsigned rows, layout layout) {
  unsigned t = 128 / layout.type->container_bits, w = 1u << layout.swizzle_bits;
  unsigned start = 1024 + (side ? B_AT : A_AT), atom = 128 * w;
  unsigned near = atom, far = 4 * atom; // between atoms along k, and along the rows
  bool leading_along_k = !layout.transposed || !layout.swizzle_bits;
  if (!layout.transposed && layout.swizzle_bits)
    far = atom;
  for (unsigned row = 0; row < rows; ++row)
    for (unsigned k = 0; k < depth(layout.type); ++k) {
      unsigned chunk = layout.transposed
                           ? row / t % w * 16 + row / t / w * far + k % 8 * w * 16 + k / 8 * near
                           : row % 8 * w * 16 + row / 8 * far + k / t * (w > 1 ? 16 : near);
      chunk += start;
      chunk ^= (chunk >> 7 & (w - 1)) << 4;
      unsigned bit = (layout.transposed ? row : k) % t * layout.type->bits;
      uint64_t code = (uint64_t)layout.type->codes[pick(side, row, k)] << bit % 8;
      for (uint8_t *at = image + chunk - 1024 + bit / 8; code; code >>= 8)
        *at++ |= (uint8_t)code;
    }
  uint64_t leading = leading_along_k ? near : far, stride = leading_along_k ? far : near;
  return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32;
}

static unsigned scale_exponent(unsigned side, unsigned row, unsigned block) {
  return pick(2 + side, row, block) % 3;
}

static float expected(const element *type, unsigned row, unsigned column, unsigned factors) {
  float sum = 0;
  for (unsigned k = 0; k < depth(type); ++k) {
    unsigned block = k * factors / depth(type);
    int exponent =
        factors ? (int)(scale_exponent(0, row, block) + scale_exponent(1, column, block)) : 0;
    sum += ldexpf(VALUES[pick(0, row, k)] * VALUES[pick(1, column, k)], exponent);
  }
  return type == &S8 ? 4 * sum : sum;
}

static void compare(const char *name, const element *type, uint32_t bits, unsigned row,
                    unsigned column, unsigned factors) {
  float value = (float)(int32_t)bits;
  if (type != &S8)
    memcpy(&value, &bits, sizeof value);
  EXPECT(value == expected(type, row, column, factors), "%s of %s: (%u, %u) is %g, not %g", name,
         type->name, row, column, value, expected(type, row, column, factors));
}

static const uint32_t *run_on_image(const char *target, const uint8_t *image, const char *body) {
  trial trial = {target, {.block = {128}}, image, IMAGE_BYTES};
  EXPECT(
      run_body(&trial, format("@first mbarrier.init.shared.b64 [smem], 1; bar.sync 0;"
                              "@first mbarrier.arrive.expect_tx.shared.b64 _, [smem], 35840;"
                              "@first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
                              " [smem+1024], [in+1024], 35840, [smem];"
                              "W: mbarrier.try_wait.parity.shared.b64 p0, [smem], 0; @!p0 bra W;"
                              "mad.wide.u32 x9, tid, 256, out; bar.sync 0;\n%s",
                              body)),
      "%s", trial.report.text);
  return trial.out;
}

// Loads the fragments of a K-major operand without swizzle: A to r0-r3, or B to r4 and r5.
static const char LOAD_A[] =
    "and.b32 r8, tid, 7; mad.lo.u32 r8, r8, 16, smem; bfe.u32 r9, tid, 3, 1;"
    "mad.lo.u32 r9, warp, 2, r9; mad.lo.u32 r8, r9, 512, r8;"
    "bfe.u32 r9, tid, 4, 1; mad.lo.u32 r8, r9, 128, r8;"
    "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r0, r1, r2, r3}, [r8+1024];";
static const char LOAD_B[] = "and.b32 r8, tid, 15; mad.lo.u32 r8, r8, 16, smem;"
                             "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r4, r5}, [r8+17408];";

static void compare_fragments(const char *name, const element *type, const uint32_t *out,
                              unsigned count) {
  for (unsigned thread = 0; thread < 128; ++thread)
    for (unsigned i = 0; i < count; ++i)
      compare(name, type, out[thread * 64 + i], thread / 32 * 16 + thread % 32 / 4 + (i & 2) * 4,
              i / 4 * 8 + thread % 4 * 2 + i % 2, 0);
}

static void check_wgmma(layout layout, bool a_in_registers) {
  uint8_t *image = allocate(IMAGE_BYTES);
  const element *type = layout.type;
  uint64_t mode = (uint64_t)(-layout.swizzle_bits & 3) << 62;
  uint64_t a = lay_out(image, 0, 64, layout) | mode, b = lay_out(image, 1, N, layout) | mode;
  const char *tail = type == &S8         ? ""
                     : type->bits != 16  ? ", -1, -1"
                     : a_in_registers    ? ", -1, -1, 0"
                     : layout.transposed ? ", 1, 1, 1, 1"
                                         : ", 1, 1, 0, 0";
  const char *body = format(
      "%s wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n64k%u.%s.%s.%s {%s}, %s, "
      "%llu, 0%s; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; %s",
      LOAD_A, depth(type), type == &S8 ? "s32" : "f32", type->name, type->name,
      registers("r", 32, 32),
      a_in_registers ? "{r0, r1, r2, r3}" : format("%llu", (unsigned long long)a),
      (unsigned long long)b, tail, repeat("st.u32 [x9+#(4,0)], r#(1,32);", 32));
  compare_fragments("wgmma", type, run_on_image("sm_90a", image, body), 32);
}

static void check_warp_mma(const element *type) {
  uint8_t *image = allocate(IMAGE_BYTES);
  lay_out(image, 0, 64, (layout){type});
  lay_out(image, 1, 8, (layout){type});
  const char *sum = type == &S8 ? "s32" : "f32";
  const char *body =
      format("%s %s mma.sync.aligned.m16n8k%u.row.col.%s.%s.%s.%s {r0, r1, r2, r3}, "
             "{r0, r1, r2, r3}, {r4, r5}, {0, 0, 0, 0}; st.v4.u32 [x9], {r0, r1, r2, r3};",
             LOAD_A, LOAD_B, depth(type), sum, type->name, type->name, sum);
  compare_fragments("mma", type, run_on_image("sm_90a", image, body), 4);
}

typedef struct {
  const char *kind;
  const element *type;
  uint32_t descriptor; // without the shape
  unsigned factors, first_factor;
} tensor_kind;

// Returns the instructions that copy them to columns 96 and 100, as 32 rows of 16 bytes.
static const char *lay_out_scales(uint8_t *image, const tensor_kind *kind) {
  bool is_ue8m0 = kind->descriptor >> 23 & 1;
  for (unsigned side = 0; side < 2; ++side)
    for (unsigned row = 0; row < 128; ++row)
      for (unsigned block = 0; block < kind->factors; ++block) {
        unsigned exponent = scale_exponent(side, row, block);
        image[SCALES_AT + 512 * side + row % 32 * 16 + row / 32 * 4 + kind->first_factor + block] =
            (uint8_t)(is_ue8m0 ? 127 + exponent : (7 + exponent) << 3);
      }
  return repeat("mov.b64 x2, 0x400800000000 + #(32,2176);"
                "@first tcgen05.cp.cta_group::1.32x128b.warpx4 [r9+#(4,96)], x2;",
                2);
}

static void check_tcgen05(const tensor_kind *kind, layout layout, unsigned m,
                          bool a_in_tensor_memory) {
  uint8_t *image = allocate(IMAGE_BYTES);
  uint64_t mode = (uint64_t)(-layout.swizzle_bits & 3) << 62 | UINT64_C(1) << 46;
  uint64_t a = lay_out(image, 0, m, layout) | mode, b = lay_out(image, 1, N, layout) | mode;
  uint32_t descriptor = kind->descriptor | N >> 3 << 17 | m >> 4 << 24 |
                        layout.transposed * 3u << 15 | kind->first_factor << 4 |
                        kind->first_factor << 29;
  const char *body = format(
      "setp.eq.u32 p7, warp, 0; @p7 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 "
      "[smem+8], 128;"
      "bar.sync 0; ld.shared.u32 r9, [smem+8]; mov.b64 x0, %llu; mov.b64 x1, %llu; %s %s"
      "@first tcgen05.mma.cta_group::1.kind::%s [r9], %s, x1, %u, %s 0;"
      "@first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [smem];"
      "D: mbarrier.try_wait.parity.shared.b64 p0, [smem], 1; @!p0 bra D;"
      "tcgen05.fence::after_thread_sync; mad.lo.u32 r8, warp, 0x200000, r9; %s"
      "tcgen05.wait::ld.sync.aligned; bar.sync 0; @p7 "
      "tcgen05.dealloc.cta_group::1.sync.aligned.b32 r9, 128;",
      (unsigned long long)a, (unsigned long long)b,
      kind->factors ? lay_out_scales(image, kind) : "",
      a_in_tensor_memory ? "@first tcgen05.cp.cta_group::1.128x256b [r9+64], x0;" : "", kind->kind,
      a_in_tensor_memory ? "[r9+64]" : "x0", descriptor, kind->factors ? "[r9+96], [r9+100]," : "",
      repeat(format("tcgen05.ld.sync.aligned.%s; st.u32 [x9+#(4,0)], r0;",
                    m == 128 ? "32x32b.x1.b32 {r0}, [r8+#(1,0)]"
                             : "16x32bx2.x1.b32 {r0}, [r8+#(1,0)], 0"),
             N));
  const uint32_t *out = run_on_image("sm_100a", image, body);
  for (unsigned row = 0; row < m; ++row)
    for (unsigned column = 0; column < N; ++column)
      compare(kind->kind, kind->type,
              out[(m == 128 ? row : row / 16 * 32 + row % 16) * 64 + column], row, column,
              kind->factors);
}

int main(void) {
  const element *hopper_types[] = {&F16, &BF16, &TF32, &E4M3, &E5M2, &S8};
  for (size_t i = 0; i < COUNT(hopper_types); ++i) {
    const element *type = hopper_types[i];
    check_warp_mma(type);
    check_wgmma((layout){type}, true);
    for (unsigned form = 0; form < (type->bits == 16 ? 8 : 4); ++form)
      check_wgmma((layout){type, form % 4, form / 4}, false);
  }
  const tensor_kind kinds[] = {
      {"f16", &F16, 0x010},
      {"f16", &BF16, 0x490},
      {"tf32", &TF32, 0x910},
      {"f8f6f4", &E4M3, 0x010},
      {"f8f6f4", &E3M2, 0x1210},
      {"f8f6f4", &E2M1_PADDED, 0x1690},
      {"i8", &S8, 0x4a0},
      {"mxf8f6f4.block_scale", &E5M2, 0x800480, 1, 3},
      {"mxf4.block_scale.block32", &E2M1, 0x800480, 2, 2},
      {"mxf4nvf4.block_scale.scale_vec::4X", &E2M1, 0x480, 4},
  };
  for (const tensor_kind *kind = kinds; kind < kinds + COUNT(kinds); ++kind) {
    const element *type = kind->type;
    for (unsigned form = 0; form < (type->bits == 16 || type->bits == 8 ? 8 : 4); ++form)
      check_tcgen05(kind, (layout){type, form % 4, form / 4}, 128, false);
    if (!kind->factors)
      check_tcgen05(kind, (layout){type, 3}, 64, false);
    if (type->bits == type->container_bits)
      check_tcgen05(kind, (layout){type, 3}, 128, true);
  }
  return finish();
}
