// Each case is a small kernel in which «right¦wrong» marks one fault. With the right text it must
// run clean, and with the wrong text give its diagnosis, on every seed.
#include "harness.h"

#define WAIT(address, parity)                                                                      \
  "{ .reg .pred w; W: mbarrier.try_wait.parity.shared.b64 w, [" address "], " parity               \
  "; @!w bra W; }"
#define INIT(count) "@first mbarrier.init.shared.b64 [smem], " count "; bar.sync 0;"
#define CLUSTER_SYNC "barrier.cluster.arrive; barrier.cluster.wait;"
#define OWN_WORD "mad.lo.u32 r1, tid, 4, smem; add.u32 r1, r1, 1024;"
#define OTHER_WORD(bit) "xor.b32 r2, r1, " bit "*4;"
#define BULK_LOAD "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
#define ALLOCATE                                                                                   \
  "setp.eq.u32 p7, warp, 0; @p7 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 "          \
  "[smem+8], 64;"                                                                                  \
  "bar.sync 0; ld.shared.u32 r9, [smem+8];"
#define FREE "bar.sync 0; @p7 tcgen05.dealloc.cta_group::1.sync.aligned.b32 r9, 64;"
#define ZEROED_OPERANDS                                                                            \
  "@first st.bulk.shared::cta [smem+1024], 16384, 0; fence.proxy.async; bar.sync 0;"               \
  "mov.b64 x0, 0x4000404000000080;"
#define TENSOR_MMA "@first tcgen05.mma.cta_group::1.kind::f16 "
#define COMMIT_AND_WAIT                                                                            \
  "@first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [smem];" WAIT(     \
      "smem", "0")
#define WGMMA_START                                                                                \
  OWN_WORD "st.shared.u32 [r1], 0; st.shared.u32 [r1+512], 0; fence.proxy.async; bar.sync 0;"      \
           "mov.b64 x0, 0x4000004000000080; wgmma.fence.sync.aligned;"
#define WGMMA                                                                                      \
  "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r4, r5, r6, r7}, {r8, r9, r10, r11}, x0, "   \
  "0, "                                                                                            \
  "1, 1, 0; wgmma.commit_group.sync.aligned;"
#define WGMMA_WAIT "wgmma.wait_group.sync.aligned 0;"

typedef struct {
  const char *name;
  tirx_sim_kind kind;
  const char *words, *body;
  uint32_t threads, ctas, cluster;
  const char *target;
} fault;

static const fault faults[] = {
    {"unknown instruction", TIRX_SIM_UNSUPPORTED, "test.ptx:12:1|'vadd.u32.u32.u32'",
     "«add.u32¦vadd.u32.u32.u32» r0, lane, lane;"},
    {"unknown modifier", TIRX_SIM_UNSUPPORTED, "'.rs'", "cvt.«rn¦rs».f16x2.f32 r0, r1, r2;"},
    {"undeclared register", TIRX_SIM_SYNTAX, "test.ptx:12:13|'r64'", "mov.u32 r0, «r63¦r64»;"},
    {"narrow register", TIRX_SIM_SYNTAX, "64 bits", "add.u64 «x0¦r0», in, 1;"},
    {"wrong target", TIRX_SIM_SYNTAX, "sm_100a", "«¦wgmma.fence.sync.aligned;»"},
    {"trap", TIRX_SIM_TRAP, "lane 0", "«¦@first trap;»"},
    {"endless loop", TIRX_SIM_LIMIT, "running", "L: add.u32 r0, r0, 1; «¦bra L;»"},

    {"global bounds", TIRX_SIM_OUT_OF_BOUNDS, "byte 131072 of buffer 'in'",
     "ld.global.u32 r0, [in+«131068¦131072»];"},
    {"read-only buffer", TIRX_SIM_OUT_OF_BOUNDS, "read-only", "@first st.u8 [«out¦in»], 1;"},
    {"shared bounds", TIRX_SIM_OUT_OF_BOUNDS, "shared", "st.shared.u8 [smem+«65535¦65536»], 1;"},
    {"alignment", TIRX_SIM_MISALIGNED, "multiple of 16", "ld.global.v2.u64 {x0, x1}, [in+«16¦8»];"},
    {"half-written word", TIRX_SIM_UNINITIALIZED, "dynamic shared byte 2",
     "st.shared.«u32¦u16» [smem], 1; bar.sync 0; ld.shared.u32 r0, [smem];"},

    {"missing barrier", TIRX_SIM_RACE, "warp 0|warp 1|no barrier",
     OWN_WORD OTHER_WORD("32") "st.shared.u32 [r1], 0; bar.sync 0; ld.shared.u32 r0, [r2];"
                               "«bar.sync 0;¦» st.shared.u32 [r1], 1;",
     64},
    {"missing warp barrier", TIRX_SIM_RACE, "lane 0|lane 1",
     OWN_WORD OTHER_WORD(
         "1") "st.shared.u32 [r1], 0; «bar.warp.sync -1;¦» ld.shared.u32 r0, [r2];"},
    {"warp barriers in two branches", TIRX_SIM_RACE, "",
     OWN_WORD OTHER_WORD("1") "st.shared.u32 [r1], 0; @first bra A; «bar.warp.sync -1;¦» bra B;"
                              "A: «bar.warp.sync -1;¦» B: ld.shared.u32 r0, [r2];"},
    {"one of many readers", TIRX_SIM_RACE, "warp 2",
     "@first st.shared.u32 [smem], 0; bar.sync 0; ld.shared.u32 r0, [smem];"
     "setp.lt.u32 p0, warp, «3¦2»; @p0 bar.sync 1, «96¦64»; @first st.shared.u32 [smem], 1;",
     96},
    {"reader long ago", TIRX_SIM_RACE, "ld.shared.u32|st.shared.s32",
     "@first st.shared.b64 [smem], 0; bar.sync 0; ld.shared.u32 r0, [smem]; «bar.sync 0;¦» @!first "
     "exit;"
     "L: st.shared.u32 [smem+4], r0; bar.warp.sync 1; add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 30000;"
     "@p0 bra L; st.shared.s32 [smem], 1;",
     33},
    {"replicas that differ", TIRX_SIM_RACE, "", "st.global.u32 [out], «7¦warp»;", 64},
    {"two CTAs", TIRX_SIM_RACE, "buffer 'out'|CTA (0, 0, 0)|CTA (1, 0, 0)",
     "@first «red.global.add¦st.global».u32 [out], cta;", 32, 2},
    {"narrow atomics", TIRX_SIM_RACE, "", "red.«gpu¦cta».global.add.u32 [out], 1;", 32, 2},
    {"non-coherent load", TIRX_SIM_RACE, "ld.global.nc",
     "@first st.u32 [out], 1; bar.sync 0; ld.global«¦.nc».u32 r0, [out];"},
    {"flag without release", TIRX_SIM_RACE, "byte 64",
     "setp.eq.u32 p0, cta, 0; @p0 bra GET; setp.eq.u32 p0, tid, 33; @p0 st.u32 [out+64], 1;"
     "bar.sync 0; @first st.«release¦relaxed».gpu.u32 [out], 1; exit;"
     "GET: ld.acquire.gpu.u32 r0, [out]; setp.eq.u32 p0, r0, 0; @p0 bra GET; st.u32 [out+64], 2;",
     64, 2},
    {"last CTA without a fence", TIRX_SIM_RACE, "",
     "@!first exit; mad.wide.u32 x1, cta, 4, out; st.u32 [x1+64], cta; fence.acq_rel.gpu;"
     "atom.relaxed.gpu.add.u32 r0, [out], 1; setp.ne.u32 p0, r0, 3; @p0 exit;"
     "«fence.acq_rel.gpu;¦» ld.v4.u32 {r0, r1, r2, r3}, [out+64];",
     32, 4},
    {"lock never released", TIRX_SIM_DEADLOCK, "polls",
     "L: atom.acquire.gpu.cas.b32 r0, [out], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra L;"
     "ld.u32 r1, [out+4]; add.u32 r1, r1, 1; st.u32 [out+4], r1; «st.release.gpu.u32 [out], 0;¦»",
     4, 3},

    {"cp.async not waited for", TIRX_SIM_RACE, "cp.async.commit_group",
     OWN_WORD "cp.async.ca.shared.global [r1], [in], 4; cp.async.commit_group;"
              "cp.async.ca.shared.global [r1+512], [in], 4, 0; cp.async.commit_group;"
              "cp.async.wait_group «1¦2»; ld.shared.u32 r0, [r1];"},
    {"cp.async of another lane", TIRX_SIM_RACE, "",
     OWN_WORD OTHER_WORD("1") "cp.async.ca.shared.global [r1], [in], 4; cp.async.wait_all;"
                              "«bar.warp.sync -1;¦» ld.shared.u32 r0, [r2];"},
    {"cp.async into the async proxy", TIRX_SIM_PROXY_FENCE, "cp.async.ca",
     INIT("32") OWN_WORD
     "setp.eq.u32 p0, warp, 1; @p0 bra USE; cp.async.ca.shared.global [r1], [in], 4;"
     "cp.async.mbarrier.arrive.noinc.shared.b64 [smem]; exit; USE:" WAIT(
         "smem", "0") "«fence.proxy.async;¦» elect.sync _|p0, -1;"
                      "@p0 cp.async.bulk.global.shared::cta.bulk_group [out], [smem+1024], 128;"
                      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
     64},
    {"read, then a bulk write", TIRX_SIM_PROXY_FENCE, "read by",
     INIT("1") OWN_WORD
     "st.shared.u32 [r1], 0; fence.proxy.async; ld.shared.u32 r0, [r1];"
     "«fence.proxy.async;¦» bar.sync 0; @first mbarrier.arrive.expect_tx.shared.b64 _, [smem], 128;"
     "@first " BULK_LOAD "[smem+1024], [in], 128, [smem];" WAIT("smem", "0")},
    {"only the reads of a store", TIRX_SIM_RACE, "buffer 'out'",
     "@!first exit; st.bulk.shared::cta [smem], 16, 0; fence.proxy.async;"
     "cp.async.bulk.global.shared::cta.bulk_group [out], [smem], 16; cp.async.bulk.commit_group;"
     "cp.async.bulk.wait_group«¦.read» 0; ld.u32 r0, [out];"},

    {"no initialization", TIRX_SIM_UNINITIALIZED, "mbarrier.init",
     "setp.eq.u32 p0, tid, «32¦0»; setp.eq.and.u32 p0, warp, 1, p0;"
     "@p0 mbarrier.init.shared.b64 [smem], 64; bar.sync 0; mbarrier.arrive.shared.b64 _, [smem];",
     64},
    {"too few arrivals", TIRX_SIM_DEADLOCK, "1 of 128 arrivals|warps 0-3",
     INIT("128") "«¦@first» mbarrier.arrive.shared.b64 _, [smem];" WAIT("smem", "0"), 128},
    {"too many arrivals", TIRX_SIM_BARRIER, "arrival count (1)",
     INIT("1") "«@first¦» tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 "
               "[smem];"},
    {"arrival above the count", TIRX_SIM_BARRIER, "3 arrivals",
     INIT("2") "@first mbarrier.arrive.shared.b64 _, [smem], «2¦3»;"},
    {"store over an mbarrier", TIRX_SIM_BARRIER, "mbarrier.inval",
     INIT("1") "@!first exit; «mbarrier.inval.shared.b64 [smem];¦» st.shared.u32 [smem], 0;"},
    {"lanes that skip a branch keep up", TIRX_SIM_DEADLOCK, "",
     INIT("1") "mov.u32 r0, 0; L: xor.b32 r1, r0, 1; and.b32 r1, r1, 1;" WAIT(
         "smem",
         "r1") "add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 9; bar.warp.sync -1; @!first bra SKIP;"
               "«mbarrier.arrive.shared.b64 _, [smem];¦» @p0 bra L; exit; SKIP: @p0 bra L;"},
    {"block barrier in a role", TIRX_SIM_DEADLOCK, "barrier 0|not there: warp 1",
     INIT("1") "setp.eq.u32 p0, warp, 0; @p0 bar.sync «1, 32¦0»;"
               "@first mbarrier.arrive.shared.b64 _, [smem];" WAIT("smem", "0"),
     64},
    {"counts that disagree", TIRX_SIM_BARRIER, "barrier 1",
     "setp.eq.u32 p0, warp, 0; @p0 bar.sync 1, 64; @!p0 bar.arrive 1, «64¦96»;", 64},
    {"one barrier for two groups", TIRX_SIM_BARRIER, "previous use",
     "shr.u32 r0, warp, 1; bar.sync «r0¦1», 64;", 128},

    {"peer not started", TIRX_SIM_LIFETIME, "CTA",
     "«" CLUSTER_SYNC "¦» xor.b32 r0, rank, 1; mapa.shared::cluster.u32 r1, smem, r0;"
     "@first st.shared::cluster.u32 [r1], 1;" CLUSTER_SYNC,
     32, 2, 2},
    {"peer has exited", TIRX_SIM_LIFETIME, "exit",
     "@first st.shared.u32 [smem], 1;" CLUSTER_SYNC "mapa.shared::cluster.u32 r1, smem, 0;"
     "ld.shared::cluster.u32 r0, [r1]; «" CLUSTER_SYNC "¦»",
     32, 2, 2},
    {"remote arrival of narrow scope", TIRX_SIM_RACE, "scope",
     INIT("1") CLUSTER_SYNC
     "xor.b32 r0, rank, 1; mapa.shared::cluster.u32 r1, smem, r0;"
     "@first st.shared::cluster.u32 [r1+64], 1;"
     "@first mbarrier.arrive.release.«cluster¦cta».shared::cluster.b64 _, [r1];" WAIT(
         "smem", "0") "ld.shared.u32 r0, [smem+64];",
     32, 2, 2},
    {"st.async with too many bytes expected", TIRX_SIM_DEADLOCK, "4 more bytes",
     INIT("1") CLUSTER_SYNC OWN_WORD
     "xor.b32 r0, rank, 1; mapa.shared::cluster.u32 r2, r1, r0;"
     "mapa.shared::cluster.u32 r3, smem, r0; @first mbarrier.arrive.expect_tx.shared.b64 _, "
     "[smem], «128¦132»;"
     "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [r2], tid, [r3];" WAIT(
         "smem", "0") "ld.shared.u32 r0, [r1];",
     32, 2, 2},

    {"shuffle in a branch", TIRX_SIM_DIVERGENCE, "lane 0",
     "@first bra SKIP; shfl.sync.idx.b32 r0, lane, 1, 31, «0xfffffffe¦-1»; SKIP: bar.sync 0;"},
    {"allocation by one lane", TIRX_SIM_DIVERGENCE, "lanes 1-31",
     "«¦@first» tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], 32;"
     "ld.shared.u32 r0, [smem]; tcgen05.dealloc.cta_group::1.sync.aligned.b32 r0, 32;"},
    {"half a warpgroup", TIRX_SIM_DIVERGENCE, "warpgroup",
     WGMMA_START "setp.gt.u32 p0, warp, «3¦1»; @p0 exit;" WGMMA WGMMA_WAIT, 128,
     .target = "sm_90a"},
    {"budget of one warp", TIRX_SIM_DIVERGENCE, "setmaxnreg",
     "setp.lt.u32 p0, warp, «4¦1»; @p0 setmaxnreg.dec.sync.aligned.u32 40;", 128},
    {"budget that grows by decreasing", TIRX_SIM_REGISTERS, "cannot decrease",
     "setmaxnreg.dec.sync.aligned.u32 «56¦72»;", 1024},

    {"accumulator in flight", TIRX_SIM_IN_FLIGHT, "accumulator|add.f32",
     WGMMA_START WGMMA "mov.b32 r20, r4; «" WGMMA_WAIT "¦» add.f32 r0, r20, r20;" WGMMA_WAIT, 128,
     .target = "sm_90a"},
    {"A in flight", TIRX_SIM_IN_FLIGHT, "write to a register",
     WGMMA_START WGMMA "«" WGMMA_WAIT "¦» add.u32 r8, lane, 1;" WGMMA_WAIT, 128,
     .target = "sm_90a"},
    {"accumulator touched after the fence", TIRX_SIM_IN_FLIGHT, "missing wgmma.fence|mul.f32",
     WGMMA_START "mul.f32 r4, r4, r4; «wgmma.fence.sync.aligned;¦»" WGMMA WGMMA_WAIT, 128,
     .target = "sm_90a"},

    {"leaked tensor memory", TIRX_SIM_LIFETIME, "64 columns", ALLOCATE "«" FREE "¦»"},
    {"allocation that never fits", TIRX_SIM_DEADLOCK, "512 free columns",
     "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], 512;"
     "«tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 512;¦»"
     "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], 512;"
     "tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 512;"},
    {"another warp's lanes", TIRX_SIM_OPERAND, "lanes 0-31",
     ALLOCATE "tcgen05.st.sync.aligned.32x32b.x1.b32 [r9+«0¦0x200000»], {r0};"
              "tcgen05.wait::st.sync.aligned;" FREE},
    {"store, then load", TIRX_SIM_IN_FLIGHT, "tcgen05.wait::st",
     ALLOCATE
     "tcgen05.st.sync.aligned.32x32b.x1.b32 [r9], {r0}; «tcgen05.wait::st.sync.aligned;¦»"
     "tcgen05.ld.sync.aligned.32x32b.x1.b32 {r0}, [r9]; tcgen05.wait::ld.sync.aligned;" FREE},
    {"freed while in use", TIRX_SIM_RACE, "tcgen05.dealloc",
     ALLOCATE "mad.lo.u32 r1, warp, 0x200000, r9; tcgen05.st.sync.aligned.32x32b.x1.b32 [r1], {r0};"
              "«tcgen05.wait::st.sync.aligned;¦»" FREE,
     64},
    {"freed while the peer uses it", TIRX_SIM_RACE, "tcgen05.dealloc|tcgen05.st",
     "tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [smem], 32; ld.shared.u32 r9, [smem];"
     "tcgen05.st.sync.aligned.32x32b.x1.b32 [r9], {r0}; tcgen05.wait::st.sync.aligned;"
     "«" CLUSTER_SYNC "¦» tcgen05.dealloc.cta_group::2.sync.aligned.b32 r9, 32;",
     32, 2, 2},
    {"MMAs that are not pipelined", TIRX_SIM_IN_FLIGHT, "pipelined",
     INIT("1") ALLOCATE ZEROED_OPERANDS TENSOR_MMA
     "[r9], x0, x0, 0x08020490, 0;"
     "«tcgen05.fence::after_thread_sync;¦»" TENSOR_MMA
     "[r9+32], [r9], x0, 0x08020490, 0;" COMMIT_AND_WAIT FREE},
    {"shape that does not exist", TIRX_SIM_OPERAND, "M = 32",
     INIT("1") ALLOCATE ZEROED_OPERANDS TENSOR_MMA
     "[r9], x0, x0, «0x04020490¦0x02020490», 0;" COMMIT_AND_WAIT FREE},
};

static char *choose(const char *body, bool wrong) {
  char *text = allocate(strlen(body)), *end = text;
  for (bool keep = true; *body; ++body) {
    if (*body == "«"[0]) {
      ++body;
      keep = *body == "»"[1] || (*body == "¦"[1]) == wrong;
    } else if (keep) {
      *end++ = *body;
    }
  }
  return text;
}

static trial prepare(const fault *fault, uint64_t seed) {
  return (trial){fault->target,
                 {.block = {fault->threads},
                  .grid = {fault->ctas},
                  .cluster = {fault->cluster},
                  .seed = seed,
                  .step_limit = 1 << 18}};
}

static void check_fault(const fault *fault) {
  for (uint64_t seed = 0; seed < 4 * SEEDS; ++seed) {
    trial right = prepare(fault, seed), wrong = right;
    EXPECT(run_body(&right, choose(fault->body, false)), "%s: %s", fault->name, right.report.text);
    run_body(&wrong, choose(fault->body, true));
    expect_finding(fault->name, &wrong.report, fault->kind, fault->words);
    if (right.report.kind || wrong.report.kind != fault->kind)
      break;
  }
}

static void check_byte_states(void) {
  trial trial = {.out_states = allocate(BUFFER_BYTES)};
  trial.out_states[11] = TIRX_SIM_BYTE_FORBIDDEN;
  EXPECT(run_body(&trial, "@first st.u32 [out+4], 1;"), "%s", trial.report.text);
  EXPECT(!memcmp(trial.out_states, "\0\0\0\0\1\1\1\1\0", 9), "a store must define just its bytes");
  run_body(&trial, "ld.u64 x0, [out];");
  expect_finding("undefined", &trial.report, TIRX_SIM_UNINITIALIZED, "byte 0 of buffer 'out'");
  run_body(&trial, "st.u32 [out+8], 1;");
  expect_finding("gap", &trial.report, TIRX_SIM_OUT_OF_BOUNDS, "byte 11 of buffer 'out'|gap");
}

static void check_tolerance(void) {
  trial trial = {.launch.tolerated_kinds = 1 << TIRX_SIM_UNINITIALIZED};
  EXPECT(run_body(&trial, "ld.shared.u32 r0, [smem]; st.u32 [out], r0;"), "%s", trial.report.text);
  const char *noted = strstr(trial.report.tolerated, "uninitialized: ");
  EXPECT(noted && !strstr(noted + 1, "uninitialized: "), "noted: %s", trial.report.tolerated);
  EXPECT(trial.out[0] == 0xffffffff, "uninitialized memory must be poison");
}

static void check_launches(void) {
  trial trials[] = {{.launch.block = {1025}},
                    {.launch = {.grid = {3}, .cluster = {2}}},
                    {.launch.cluster = {32}},
                    {.launch.grid = {1, 65536}},
                    {.launch.kernel = "other"}};
  for (size_t i = 0; i < COUNT(trials); ++i) {
    run_body(&trials[i], "");
    expect_finding("launch", &trials[i].report, TIRX_SIM_LAUNCH, NULL);
  }
  // A grid-wide barrier needs every CTA to be resident.
  for (uint32_t sms = 3; sms <= 4; ++sms) {
    trial trial = {.launch = {.grid = {4}, .sm_count = sms}};
    run_body(&trial, "@first red.release.gpu.add.u32 [out], 1; L: ld.acquire.gpu.u32 r0, [out];"
                     "setp.lt.u32 p0, r0, 4; @p0 bra L;");
    expect_finding("grid barrier", &trial.report, sms == 4 ? TIRX_SIM_OK : TIRX_SIM_DEADLOCK, NULL);
  }
}

static void check_dependent_launches(void) {
#define AWAIT "griddepcontrol.wait;"
  static const char *const cases[][2] = {
      {INIT("1") AWAIT "ld.global.u32 r0, [in]; @first st.u32 [out], r0;", NULL},
      {"@first " AWAIT "bar.sync 0; ld.global.u32 r0, [out];", NULL},
      {"ld.global.u32 r0, [out];" AWAIT, "buffer 'out'|read by|griddepcontrol.wait"},
      {"@first st.u32 [out], 1;" AWAIT, "write by|griddepcontrol.wait"},
      {"@first " AWAIT "ld.global.u32 r0, [out];", "griddepcontrol.wait"},
      {INIT("1") "@first " BULK_LOAD "[smem+1024], [in], 16, [smem];" AWAIT, "cp.async.bulk"},
      {"griddepcontrol.launch_dependents;", "none of its threads"},
  };
  for (size_t i = 0; i < COUNT(cases); ++i) {
    trial trial = {.launch = {.block = {64}, .is_dependent = true}};
    run_body(&trial, cases[i][0]);
    expect_finding(cases[i][0], &trial.report, cases[i][1] ? TIRX_SIM_RACE : TIRX_SIM_OK,
                   cases[i][1]);
  }
}

int main(void) {
  for (size_t i = 0; i < COUNT(faults); ++i)
    check_fault(&faults[i]);
  check_byte_states();
  check_tolerance();
  check_launches();
  check_dependent_launches();
  return finish();
}
