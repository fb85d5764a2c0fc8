// Copies by the tensor memory accelerator: one instruction for each box of the buffer.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"
#include "dialects/layout/layout.h"

// Past any tile, and short of wrapping around when a box's corner is added.
enum { FAR_OUTSIDE = INT32_MAX / 1024 * 1024 - (1 << 18) };

typedef struct {
  tirx_kernel *k;
  tirx_access access;
  tirx_buffer buffer;
  tirx_box box;
  MlirValue map, mbarrier;
  MlirValue receivers; // The mask of a multicast.
  MlirValue policy;    // Of L2; null for the usual one.
} transfer;

// Coordinates have 32 bits. A larger one is out of bounds, and must stay so.
static MlirValue coordinate_of(tirx_builder *b, MlirValue index) {
  MlirValue narrow = tirx_cast(b, index, tirx_integer_type(b, 32));
  MlirValue fits = tirx_compare(b, TIRX_EQ, tirx_cast(b, narrow, tirx_type(index)), index);
  return tirx_select(b, fits, narrow, tirx_i32(b, FAR_OUTSIDE));
}

// nvvm's op cannot name another CTA's mbarrier, which a paired copy signals.
static void load_for_pair(const transfer *self, tirx_builder *b, const MlirValue *operands,
                          int count) {
  int rank = self->access.rank;
  const char *extras = "";
  for (int i = rank + 3; i < count; ++i)
    extras = tirx_arena_format(b->run->arena, "%s, $%d", extras, i);
  const char *text = tirx_arena_format(
      b->run->arena,
      "cp.async.bulk.tensor.%dd.shared::cluster.global.tile.mbarrier::complete_tx::bytes%s.cta_"
      "group::2%s [$0], [$1, %s], [$%d]%s;",
      rank, self->receivers.ptr ? ".multicast::cluster" : "",
      self->policy.ptr ? ".L2::cache_hint" : "", tirx_operand_list(b->run->arena, 2, rank),
      rank + 2, extras);
  tirx_inline_ptx(b, (tirx_assembly){text, .inputs = {(MlirValue *)operands, count}});
}

static void move_box(const transfer *self, tirx_builder *b, tirx_position corner) {
  const tirx_access *access = &self->access;
  MlirValue pointer =
      tirx_shared_pointer(self->k, b, tirx_buffer_address(b, &self->buffer, corner));
  MlirValue operands[TIRX_TMA_MAX_RANK + 5] = {access->writes ? self->map : pointer,
                                               access->writes ? pointer : self->map};
  int count = 2;
  for (int d = access->rank - 1; d >= 0; --d) {
    MlirValue coordinate = coordinate_of(b, tirx_scalar(self->k, access->indices[d]));
    int along = access->spanned_by[d];
    operands[count++] = along < 0 ? coordinate : tirx_add(b, coordinate, corner.at[along]);
  }
  bool has_policy = self->policy.ptr;
  if (access->writes) {
    if (has_policy)
      operands[count++] = self->policy;
    MlirOperation op = tirx_op(b, "nvvm.cp.async.bulk.tensor.global.shared.cta", count, operands);
    tirx_set_segments(op, 5, (int32_t[]){1, 1, access->rank, has_policy, 0});
    return;
  }
  operands[count++] = self->mbarrier;
  bool is_multicast = self->receivers.ptr;
  if (is_multicast)
    operands[count++] = self->receivers;
  if (has_policy)
    operands[count++] = self->policy;
  if (tirx_has(access->op, "paired")) {
    load_for_pair(self, b, operands, count);
    return;
  }
  if (is_multicast)
    operands[0] = tirx_value(b, "llvm.addrspacecast", tirx_pointer_type(b, TIRX_CLUSTER_POINTER), 1,
                             &pointer);
  MlirOperation op = tirx_op(b, "nvvm.cp.async.bulk.tensor.shared.cluster.global", count, operands);
  tirx_set_segments(op, 8, (int32_t[]){1, 1, access->rank, 1, 0, is_multicast, has_policy, 0});
  tirx_set(op, "isCTAOnly", mlirBoolAttrGet(b->run->context, !is_multicast));
}

// The boxes of `part`, a sub-tile at `start`.
static void move_boxes(const transfer *self, tirx_builder *b, tirx_position start,
                       const tirx_shape *part) {
  int64_t boxes = tirx_shape_size(part) / tirx_shape_size(&self->box.shape);
  for (int64_t number = 0; number < boxes; ++number) {
    tirx_offset offset = {0};
    int64_t rest = number;
    for (int d = part->rank - 1; d >= 0; --d) {
      int64_t extent = self->box.shape.extents[d], along = part->extents[d] / extent;
      offset.at[d] = rest % along * extent;
      rest /= along;
    }
    move_box(self, b, tirx_moved(b, start, part->rank, offset));
  }
}

static transfer prepare(tirx_kernel *k, MlirOperation op, int64_t max_rows) {
  transfer self = {k, tirx_access_of(op), tirx_buffer_of(k, tirx_operand(op, 1))};
  tirx_layout layout = tirx_layout_of(tirx_type(self.access.tile));
  self.box = tirx_require_box(k->run, op, max_rows);
  tirx_require_aligned(k, op, &self.buffer, tirx_shared_alignment(&layout));
  tirx_host_parameter map = {TIRX_HOST_TENSOR_MAP, self.access.global,
                             .swizzle_bytes = (int)self.box.swizzle_bytes};
  for (int d = 0; d < self.access.rank; ++d)
    map.box[d] =
        self.access.spanned_by[d] < 0 ? 1 : self.box.shape.extents[self.access.spanned_by[d]];
  self.map = tirx_parameter(k, map);
  if (tirx_has(op, "evict_first"))
    self.policy =
        tirx_inline_ptx(&k->prologue,
                        (tirx_assembly){"createpolicy.fractional.L2::evict_first.b64 $0;", 1,
                                        tirx_integer_type(&k->prologue, 64), .is_pure = true})
            .items[0];
  return self;
}

// Each warp stores the runs of rows that it holds in the `threads` layout.
static void store_by_warps(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_shape shape = tirx_shape_of(tirx_type(tirx_operand(op, 1))), part = shape;
  tirx_layout threads = {0};
  if (tirx_has(op, "threads"))
    threads = tirx_layout_attr_value(tirx_attr(op, "threads"));
  part.extents[0] = tirx_rows_per_warp(&threads, &shape);
  if (!part.extents[0])
    tirx_fail(k->run, op,
              "a store by warps needs a threads layout that gives each row to one warp");
  tirx_spread spread = tirx_spread_from(k, op, &threads, &shape);
  transfer self = prepare(k, op, part.extents[0]);
  if (part.extents[0] % self.box.shape.extents[0])
    tirx_fail(k->run, op, "the rows of a warp make no whole number of boxes");
  int64_t warps = tirx_layout_span(&threads, TIRX_AXIS_WARP);
  tirx_builder holder =
      warps < k->team.warps ? tirx_when(b, tirx_compare_to(b, TIRX_ULT, k->team.warp, warps)) : *b;
  tirx_builder lane = tirx_in_elected_lane(k, &holder);
  tirx_position first = tirx_warp_position(k, &lane, &spread);
  for (int64_t row = 0; row < shape.extents[0]; row += part.extents[0]) {
    tirx_offset offset = {{row}};
    if (spread.offsets[tirx_register_at(&spread, offset)].at[0] == row)
      move_boxes(&self, &lane, tirx_moved(&lane, first, shape.rank, offset), &part);
  }
  tirx_op(&lane, "nvvm.cp.async.bulk.commit.group", TIRX_NONE);
}

// The CTAs that a load is multicast among, and this one's place among them.
typedef struct {
  unsigned axes;
  int64_t count;
  MlirValue number;
} sharers;

static sharers sharers_of(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  sharers found = {tirx_multicast_axes(op), 1, tirx_i32(b, 0)};
  for (int axis = 0; axis < TIRX_CLUSTER_AXES; ++axis) {
    if (!(found.axes >> axis & 1))
      continue;
    found.number =
        tirx_add(b, found.number, tirx_mul_by(b, tirx_rank_along(k, b, axis), found.count));
    found.count *= k->cluster.extents[axis];
  }
  return found;
}

static void load(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_access access = tirx_access_of(op);
  intptr_t signal = access.first_index + access.rank;
  if (signal == tirx_operand_count(op))
    tirx_fail(k->run, op, "a TMA load needs an mbarrier to signal; run --tirx-pipeline first");
  if (tirx_has(op, "paired") && !k->cluster.is_paired)
    tirx_fail(k->run, op, "a copy can be paired only in a paired launch");
  sharers group = sharers_of(k, b, op);
  tirx_share share = {access.shape, 0, {.shape = access.shape}};
  tirx_layout layout = tirx_layout_of(tirx_type(access.tile));
  if (group.count > 1 &&
      !tirx_match_share(&layout, &access.shape, access.element_bytes, group.count, &share))
    tirx_fail(k->run, op, "this buffer does not split into boxes for %lld CTAs to multicast",
              (long long)group.count);
  transfer self = prepare(k, op, share.box.shape.extents[0]);
  self.mbarrier =
      tirx_mbarrier_pointer(k, b, tirx_operand(op, signal), tirx_operand(op, signal + 1));
  if (tirx_has(op, "paired"))
    self.mbarrier = tirx_remote_pointer(b, self.mbarrier, tirx_top_rank(k, b));
  if (group.count > 1)
    self.receivers = tirx_mask_along(k, b, group.axes);
  tirx_position start = tirx_origin(b, access.shape.rank);
  start.at[share.dimension] = tirx_mul_by(b, group.number, share.part.extents[share.dimension]);
  tirx_builder leader = tirx_in_leader(k, b);
  move_boxes(&self, &leader, start, &share.part);
}

void tirx_lower_tma_copy(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (tirx_is(op, "tile.copy_in")) {
    load(k, b, op);
  } else if (tirx_text_is(op, "scope", "warp")) {
    store_by_warps(k, b, op);
  } else {
    transfer self = prepare(k, op, INT64_MAX);
    tirx_builder leader = tirx_in_leader(k, b);
    move_boxes(&self, &leader, tirx_origin(&leader, self.access.shape.rank), &self.access.shape);
    tirx_op(&leader, "nvvm.cp.async.bulk.commit.group", TIRX_NONE);
  }
}
