// Where TMA, ldmatrix, stmatrix and tcgen05.ld put each element, and cluster launch control.
#include "harness.h"

enum { UINT16 = 1, UINT32 = 2, FLOAT32 = 7, ELEMENTS = BUFFER_BYTES / 4 };

static const char WAIT[] =
    "{ .reg .pred w; W: mbarrier.try_wait.parity.shared.b64 w, [smem], 0; @!w bra W; }";
static const char DRAIN[] = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";

static uint32_t *counting(void) {
  uint32_t *values = allocate(BUFFER_BYTES);
  for (uint32_t i = 0; i < ELEMENTS; ++i)
    values[i] = i + 1;
  return values;
}

// Loads a box to `offset` bytes past a multiple of 1024, and returns 4096 bytes from there.
static const uint32_t *load_box(const tirx_sim_tensor_map *map, const char *form,
                                const char *coordinates, uint32_t bytes, uint32_t offset) {
  trial trial = {.in = counting(), .in_bytes = BUFFER_BYTES, .map = map, .launch.block = {1}};
  EXPECT(run_body(&trial,
                  format("mbarrier.init.shared.b64 [smem], 1; add.u32 r0, smem, %u;"
                         "st.bulk.shared::cta [r0], 4096, 0; fence.proxy.async;"
                         "mbarrier.arrive.expect_tx.shared.b64 _, [smem], %u;"
                         "cp.async.bulk.tensor.%s.shared::cta.global.mbarrier::complete_tx::bytes"
                         " [r0], [map, {%s}], [smem]; %s"
                         "cp.async.bulk.global.shared::cta.bulk_group [out], [r0], 4096; %s",
                         1024 + offset, bytes, form, coordinates, WAIT, DRAIN)),
         "%s", trial.report.text);
  return trial.out;
}

static void check_swizzles(void) {
  // Rows of the tables in PTX ISA 5.5.7: which chunk each place of line 3 holds.
  static const char *const patterns[] = {"01234567", "10325476", "32107654", "32107654",
                                         "67452301"};
  static const char *const line_5[] = {"01234567", "10325476", "10325476", "54761032", "23016745"};
  for (uint32_t swizzle = 0; swizzle < COUNT(patterns); ++swizzle) {
    uint32_t width = swizzle == 1 ? 8 : swizzle == 2 ? 16 : 32, rows = 256 / width;
    tirx_sim_tensor_map map = {UINT32,        2,      IN_ADDRESS,        {width, 64}, {4 * width},
                               {width, rows}, {1, 1}, .swizzle = swizzle};
    const uint32_t *box = load_box(&map, "2d", "0, 0", 1024, 0);
    const uint32_t *shifted = load_box(&map, "2d", "0, 0", 1024, 5 * 128);
    for (uint32_t place = 0; place < 8; ++place) {
      EXPECT(box[96 + 4 * place] == 97 + 4 * (uint32_t)(patterns[swizzle][place] - '0'),
             "swizzle %u, place %u", swizzle, place);
      EXPECT(shifted[4 * place] == 1 + 4 * (uint32_t)(line_5[swizzle][place] - '0'),
             "swizzle %u must follow the address, place %u", swizzle, place);
    }
  }
}

static void check_boxes(void) {
  tirx_sim_tensor_map map = {UINT32, 3, IN_ADDRESS, {6, 5, 4}, {32, 256}, {12, 4, 2}, {1, 2, 1}};
  const uint32_t *box = load_box(&map, "3d", "-4, 1, 3", 12 * 2 * 2 * 4, 0);
  for (int at = 0; at < 48; ++at) {
    int x = at % 12 - 4, y = 1 + at / 12 % 2 * 2, z = 3 + at / 24;
    int expected = x >= 0 && x < 6 && z < 4 ? 1 + x + 8 * y + 64 * z : 0;
    EXPECT(box[at] == (uint32_t)expected, "element %d of a ragged box is %u", at, box[at]);
  }
  tirx_sim_tensor_map matrix = {FLOAT32, 2, IN_ADDRESS, {8, 9}, {32}, {4, 1}, {1, 1}, .fill = 1};
  box = load_box(&matrix, "2d.tile::gather4", "4, 7, 0, 9, 2", 64, 0);
  EXPECT(box[0] == 61 && box[5] == 6 && box[15] == 24, "gathered rows are wrong");
  EXPECT((box[8] & 0x7fffffff) > 0x7f800000, "a row out of bounds must be NaN");
}

static void check_stores(void) {
  tirx_sim_tensor_map map = {UINT32, 2, OUT_ADDRESS, {6, 3}, {64}, {16, 2}, {1, 1}};
  const char *fill = "mad.lo.u32 r1, lane, 4, smem; add.u32 r2, lane, 1; st.shared.u32 [r1], r2;"
                     "fence.proxy.async; bar.sync 0; @!first exit;";
  trial trial = {.map = &map, .launch.grid = {3}};
  EXPECT(run_body(&trial, format("%s cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile"
                                 ".bulk_group [map, {0, 2}], [smem]; %s",
                                 fill, DRAIN)),
         "%s", trial.report.text);
  EXPECT(trial.out[32 + 5] == 18 && !trial.out[48], "three CTAs must each add one row");
  EXPECT(trial.out[32 + 7] == 24 && !trial.out[32 + 8], "a row is clipped at 16 bytes");
  const char *store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group";
  run_body(&trial, format("%s %s [map, {0, 0}], [smem]; %s", fill, store, DRAIN));
  expect_finding("three CTAs store one box", &trial.report, TIRX_SIM_RACE, NULL);
  run_body(&trial, format("%s %s [map, {2, 0}], [smem]; %s", fill, store, DRAIN));
  expect_finding("unaligned corner", &trial.report, TIRX_SIM_MISALIGNED, "element 2");
  run_body(&trial, format("%s %s [map, {0, -1}], [smem]; %s", fill, store, DRAIN));
  expect_finding("negative corner", &trial.report, TIRX_SIM_OUT_OF_BOUNDS, "negative");
}

static void check_driver_limits(void) {
  const tirx_sim_tensor_map good = {UINT16, 2, 256, {64, 64}, {128}, {64, 8}, {1, 1}, .swizzle = 3};
  tirx_sim_tensor_map maps[10];
  for (size_t i = 0; i < COUNT(maps); ++i)
    maps[i] = good;
  maps[1].address = 258;
  maps[2].strides[0] = 1022;
  maps[3].sizes[1] = 0;
  maps[4].box[1] = 257;
  maps[5].box[0] = 4;
  maps[6].swizzle = 2;
  maps[7].rank = 6;
  maps[8].element_strides[1] = 9;
  maps[9].fill = 1;
  for (size_t i = 0; i < COUNT(maps); ++i) {
    uint8_t bytes[TIRX_SIM_TENSOR_MAP_BYTES];
    tirx_sim_report report = {0};
    EXPECT(tirx_sim_tensor_map_encode(&maps[i], bytes, &report) == !i, "tensor map %zu", i);
    tirx_sim_report_clear(&report);
  }
}

static void check_map_built_on_device(void) {
  const char *fields[] = {"global_address.shared::cta.b1024.b64 [r1], in",
                          "global_dim.shared::cta.b1024.b32 [r1], 0, 6",
                          "box_dim.shared::cta.b1024.b32 [r1], 0, 8",
                          "elemtype.shared::cta.b1024.b32 [r1], 2"};
  const char *body = "add.u32 r1, smem, 128; @first st.bulk.shared::cta [r1], 128, 0;";
  for (size_t i = 0; i < COUNT(fields); ++i)
    body = format("%s @first tensormap.replace.tile.%s;", body, fields[i]);
  trial trial = {.in = counting(), .in_bytes = BUFFER_BYTES};
  EXPECT(run_body(&trial,
                  format("%s add.u64 x1, out, 128; tensormap.cp_fenceproxy.global.shared::cta"
                         ".tensormap::generic.release.gpu.sync.aligned [x1], [r1], 128;"
                         "fence.proxy.tensormap::generic.acquire.gpu [x1], 128; @!first exit;"
                         "mbarrier.init.shared.b64 [smem], 1;"
                         "mbarrier.arrive.expect_tx.shared.b64 _, [smem], 32;"
                         "cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes"
                         " [smem+256], [x1, {0}], [smem]; %s ld.shared.u64 x2, [smem+272];"
                         "st.u64 [out], x2;",
                         body, WAIT)),
         "%s", trial.report.text);
  EXPECT(trial.out[0] == 5 && trial.out[1] == 6, "a map built on the device loads %u",
         trial.out[0]);
}

static void check_warp_matrices(void) {
  // Element (row, column) of matrix m holds 64 m + 8 row + column.
  trial trial = {0};
  EXPECT(run_body(&trial, "mad.lo.u32 r0, lane, 0x20002, 0x10000; add.u32 r1, r0, 0x400040;"
                          "mad.lo.u32 r2, lane, 16, smem;"
                          "stmatrix.sync.aligned.m8n8.x2.shared.b16 [r2], {r0, r1};"
                          "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {r3, r4}, [r2];"
                          "movmatrix.sync.aligned.m8n8.trans.b16 r5, r1; bar.warp.sync -1;"
                          "mad.lo.u32 r2, lane, 4, smem; ld.shared.u32 r6, [r2+128];"
                          "mad.wide.u32 x1, lane, 16, out; st.v4.u32 [x1], {r3, r4, r5, r6};"),
         "%s", trial.report.text);
  for (uint32_t lane = 0; lane < 32; ++lane) {
    const uint32_t *got = trial.out + 4 * (size_t)lane;
    uint32_t transposed = (lane % 4 * 16 + lane / 4) * 0x10001 + 0x80000;
    EXPECT(got[0] == transposed && got[1] == transposed + 0x400040 && got[2] == got[1],
           "transposed lane %u", lane);
    EXPECT(got[3] == (64 + 2 * lane) * 0x10001 + 0x10000, "stored lane %u", lane);
  }
}

// Cell (lane, column) holds 256 lane + column; these are the cells of thread 13's four registers.
static void check_tensor_memory_shapes(void) {
  static const struct {
    const char *shape, *suffix;
    uint32_t cells[4];
  } shapes[] = {{"16x64b.x4", "", {0x1b00, 0x1b02, 0x1b04, 0x1b06}},
                {"16x128b.x2", "", {0x1301, 0x1b01, 0x1305, 0x1b05}},
                {"16x256b.x1", "", {0x1302, 0x1303, 0x1b02, 0x1b03}},
                {"16x32bx2.x4", ", 8", {0x1d00, 0x1d01, 0x1d02, 0x1d03}},
                {"16x256b.x1.pack::16b", "", {0x13051304, 0x13071306, 0x1b051b04, 0x1b071b06}}};
  for (size_t i = 0; i < COUNT(shapes); ++i) {
    trial trial = {0};
    EXPECT(
        run_body(
            &trial,
            format("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], 32;"
                   "ld.shared.u32 r9, [smem]; %s tcgen05.st.sync.aligned.32x32b.x16.b32 [r9], {%s};"
                   "tcgen05.wait::st.sync.aligned;"
                   "tcgen05.ld.sync.aligned.%s.b32 {r0, r1, r2, r3}, [r9+0x100000]%s;"
                   "tcgen05.wait::ld.sync.aligned; mad.wide.u32 x1, lane, 16, out;"
                   "st.v4.u32 [x1], {r0, r1, r2, r3};"
                   "tcgen05.dealloc.cta_group::1.sync.aligned.b32 r9, 32;",
                   repeat("mad.lo.u32 r#(1,16), lane, 256, #(1,0);", 16), registers("r", 16, 16),
                   shapes[i].shape, shapes[i].suffix)),
        "%s", trial.report.text);
    EXPECT(!memcmp(trial.out + 52, shapes[i].cells, sizeof shapes[i].cells), "shape %s",
           shapes[i].shape);
  }
}

static void check_launch_control(void) {
  enum { CTAS = 40 };
  const char *body =
      "mbarrier.init.shared.b64 [smem], 1; mov.u32 r0, cta; mov.u32 r5, 0;"
      "NEXT: mbarrier.arrive.expect_tx.shared.b64 _, [smem], 16; fence.proxy.async;"
      "barrier.cluster.arrive; barrier.cluster.wait; setp.eq.u32 p0, rank, 0;"
      "@p0 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
      ".multicast::cluster::all.b128 [smem+16], [smem];"
      "mad.wide.u32 x1, r0, 8, out; red.add.u32 [x1], 1; st.u32 [x1+4], cta;"
      "W: mbarrier.try_wait.parity.shared.b64 p1, [smem], r5; @!p1 bra W; xor.b32 r5, r5, 1;"
      "ld.shared.b128 q, [smem+16]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p1, q;"
      "@!p1 exit; clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 r0, q;"
      "add.u32 r0, r0, rank; bra NEXT;";
  for (uint64_t seed = 0; seed < SEEDS; ++seed) {
    trial trial = {
        .launch = {.grid = {CTAS}, .block = {1}, .cluster = {2}, .sm_count = 4, .seed = seed}};
    EXPECT(run_body(&trial, body), "%s", trial.report.text);
    int stolen = 0;
    for (size_t tile = 0; tile < CTAS; ++tile) {
      EXPECT(trial.out[2 * tile] == 1, "tile %zu runs %u times", tile, trial.out[2 * tile]);
      stolen += trial.out[2 * tile + 1] != tile;
    }
    EXPECT(stolen > CTAS / 2, "only %d tiles were taken over", stolen);
  }
}

int main(void) {
  check_swizzles();
  check_boxes();
  check_stores();
  check_driver_limits();
  check_map_built_on_device();
  check_warp_matrices();
  check_tensor_memory_shapes();
  check_launch_control();
  return finish();
}
