// Bulk copies and reductions, of tensors (TMA) and of plain bytes.
#include "sim/coverage.h"
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"
#include "sim/tensor_map.h"

enum { CHUNK = 16, BOX_ALIGNMENT = 128, MAX_ROW_BYTES = 256 * 8, NAN_FILL = 0x7ff7 };
enum { TILE, FOUR_ROWS };

// SIM_VARIANT is a reduction, which `operation` names. `count` is a tensor's rank.

typedef struct {
  tirx_sim_tensor_map map;
  sim_tensor_element element;
  int64_t corner[5];
  bool four_rows; // corner[1] to corner[4] are rows of a matrix
  uint32_t extents[5], rows;
  uint32_t row_bytes, pitch; // in shared memory
} tensor_box;

static tensor_box read_box(sim_warp *warp, unsigned lane, const sim_operand *operand) {
  const sim_instruction *instruction = warp->instruction;
  tensor_box box = {sim_load_tensor_map(warp, lane, sim_address(warp, operand, lane)),
                    .four_rows = instruction->mode == FOUR_ROWS, .rows = 1};
  box.element = sim_tensor_element_of(&box.map);
  sim_cover_tensor_map(warp, &box.map);
  if (box.map.rank != instruction->count || (box.four_rows && box.map.box[1] != 1))
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
             "the tensor map, of rank %u and %u rows, does not fit this instruction", box.map.rank,
             box.map.box[1]);
  const sim_operand *coordinates = &operand->items[1];
  for (uint32_t axis = 0; axis < coordinates->count; ++axis)
    box.corner[axis] = (int32_t)sim_word(warp, &coordinates->items[axis], lane);
  uint64_t rows = box.four_rows ? 4 : 1;
  for (uint32_t axis = 1; axis < box.map.rank; ++axis) {
    uint32_t step = box.map.element_strides[axis];
    rows *= box.extents[axis] = (box.map.box[axis] + step - 1) / step;
  }
  box.row_bytes = box.map.box[0] * box.element.shared_bits / 8;
  box.pitch = box.map.swizzle ? sim_swizzle_span(box.map.swizzle) : box.row_bytes;
  if (rows * box.pitch > SIM_SHARED_BYTES)
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS, "the box is larger than shared memory");
  box.rows = (uint32_t)rows;
  if (box.corner[0] * box.element.global_bits % (8 * CHUNK))
    sim_stop(warp, 1u << lane, TIRX_SIM_MISALIGNED,
             "a box must start at a multiple of 16 bytes within its row, not at element %lld",
             (long long)box.corner[0]);
  return box;
}

// Whether the row is inside the tensor, and where its element 0 is.
static bool row_address(const tensor_box *box, uint32_t row, uint64_t *out_address) {
  *out_address = box->map.address;
  for (uint32_t axis = 1; axis < box->map.rank; ++axis) {
    int64_t at = box->four_rows ? box->corner[1 + row]
                                : box->corner[axis] +
                                      row % box->extents[axis] * box->map.element_strides[axis];
    if (at < 0 || (uint64_t)at >= box->map.sizes[axis])
      return false;
    *out_address += (uint64_t)at * box->map.strides[axis - 1];
    row /= box->extents[axis];
  }
  return true;
}

// The bytes of a row of the box that lie in the tensor, as offsets in the tensor's row.
typedef struct {
  int64_t start, first, end;
} row_span;

static row_span span_of(const tensor_box *box, uint32_t granule) {
  int64_t bits = box->element.global_bits, start = box->corner[0] * bits / 8;
  int64_t limit = (int64_t)sim_round_up(box->map.sizes[0] * (uint64_t)bits / 8, granule);
  return (row_span){start, SIM_MAX(start, 0), SIM_MIN(start + box->map.box[0] * bits / 8, limit)};
}

static void fetch_row(sim_access *read, const tensor_box *box, uint32_t row, uint8_t *out_bytes) {
  row_span span = span_of(box, 1);
  uint64_t address;
  bool inside = row_address(box, row, &address) && span.first < span.end;
  uint64_t size = inside ? (uint64_t)(span.end - span.first) : 0;
  uint16_t fill = box->map.fill ? NAN_FILL : 0;
  for (uint32_t at = 0; size < box->row_bytes && at < box->row_bytes; at += sizeof fill)
    memcpy(out_bytes + at, &fill, sizeof fill);
  if (inside) {
    sim_place source =
        sim_locate(read->warp, read->lane, SIM_GLOBAL, address + (uint64_t)span.first, size, 1);
    memcpy(out_bytes + (span.first - span.start), sim_touch(read, source, size), size);
  }
  if (box->element.global_bits != box->element.shared_bits) {
    size_t packed = 2 * (size_t)box->element.global_bits;
    for (size_t chunk = box->row_bytes / CHUNK; chunk--;) {
      memmove(out_bytes + chunk * CHUNK, out_bytes + chunk * packed, packed);
      memset(out_bytes + chunk * CHUNK + packed, SIM_POISON, CHUNK - packed);
    }
  }
  for (uint32_t at = 0; box->element.type == SIM_TF32 && at < box->row_bytes; at += 4) {
    uint32_t bits;
    memcpy(&bits, out_bytes + at, 4);
    bits = (uint32_t)sim_float_bits(SIM_TF32, sim_f32(bits), SIM_NEAREST, false);
    memcpy(out_bytes + at, &bits, 4);
  }
}

static sim_place locate_box(sim_warp *warp, unsigned lane, const tensor_box *box, sim_space space,
                            const sim_operand *address) {
  return sim_locate_shared(warp, lane, space, sim_address(warp, address, lane),
                           (uint64_t)box->rows * box->pitch, BOX_ALIGNMENT);
}

// Moves one row between `bytes` and the box in shared memory, as the access says.
static void move_row(sim_access *access, const tensor_box *box, sim_place base, uint32_t row,
                     uint8_t *bytes) {
  uint32_t start = (uint32_t)base.offset + row * box->pitch;
  bool whole = box->row_bytes == box->pitch;
  if (whole)
    sim_touch(access, (sim_place){base.region, start}, box->row_bytes);
  for (uint32_t at = 0; at < box->row_bytes; at += CHUNK) {
    sim_place chunk = {base.region, sim_swizzled(box->map.swizzle, start + at, 0)};
    uint8_t *shared = whole ? base.region->data + chunk.offset : sim_touch(access, chunk, CHUNK);
    if (access->record.flags & SIM_WRITES)
      memcpy(shared, bytes + at, CHUNK);
    else
      memcpy(bytes + at, shared, CHUNK);
  }
}

// The ranks that a copy into shared memory writes to.
static uint32_t destinations(sim_warp *warp, unsigned lane, sim_place target,
                             const sim_operand *mask) {
  if (!(warp->instruction->flags & SIM_MULTICAST))
    return 1u << target.region->cta->rank;
  uint32_t ranks = sim_word(warp, mask, lane) & 0xffff;
  if (!ranks)
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "the multicast mask is empty");
  return ranks;
}

static sim_mbarrier *mbarrier_for(sim_warp *warp, unsigned lane, const sim_operand *operand,
                                  uint32_t rank) {
  uint32_t flags = warp->instruction->flags;
  sim_place place =
      sim_locate(warp, lane, SIM_CLUSTER_SHARED, sim_address(warp, operand, lane), 8, 8);
  uint32_t named = place.region->cta->rank;
  uint32_t signalled = flags & SIM_PAIRED ? (rank & ~1u) | (named & 1) : rank;
  if (!(flags & SIM_MULTICAST) && named != signalled)
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
             "the copy goes to rank %u, so it cannot signal an mbarrier of rank %u", rank, named);
  return sim_find_mbarrier(warp, lane, sim_in_rank(warp, lane, place, signalled));
}

static sim_access as_read(sim_access access) {
  access.record.flags = SIM_READS | SIM_ASYNC_PROXY;
  return access;
}

static void load_tensor(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *operands = instruction->operands;
  SIM_EACH_LANE (lane, lanes) {
    tensor_box box = read_box(warp, lane, &operands[1]);
    sim_place named = locate_box(warp, lane, &box, instruction->space, &operands[0]);
    SIM_EACH_LANE (rank, destinations(warp, lane, named, &operands[3])) {
      sim_place target = sim_in_rank(warp, lane, named, rank);
      sim_access write = sim_start_copy(warp, lane, mbarrier_for(warp, lane, &operands[2], rank),
                                        box.rows * box.map.box[0] * box.element.global_bits / 8,
                                        SIM_WRITES | SIM_ASYNC_PROXY);
      sim_access read = as_read(write);
      for (uint32_t row = 0; row < box.rows; ++row) {
        uint8_t bytes[MAX_ROW_BYTES];
        fetch_row(&read, &box, row, bytes);
        move_row(&write, &box, target, row, bytes);
      }
    }
  }
}

static void start_store(sim_warp *warp, unsigned lane, sim_access *out_read,
                        sim_access *out_write) {
  if (!warp->bulk_agents[lane])
    warp->bulk_agents[lane] = sim_new_agents(warp->cluster, 2);
  uint32_t agent = warp->bulk_agents[lane], time = warp->bulk_time = sim_tick(warp->cluster);
  unsigned reduces = warp->instruction->flags & SIM_VARIANT ? SIM_READS | SIM_ATOMIC : 0;
  *out_read =
      sim_agent_access(warp, lane, SIM_READS | SIM_ASYNC_PROXY, SIM_BY_BULK_GROUP, agent, time);
  *out_write = sim_agent_access(warp, lane, SIM_WRITES | SIM_ASYNC_PROXY | reduces,
                                SIM_BY_BULK_GROUP, agent + 1, time);
}

static void put(sim_access *write, sim_place target, const uint8_t *bytes, uint64_t size,
                sim_tensor_element element) {
  const sim_instruction *instruction = write->warp->instruction;
  uint8_t *memory = sim_touch(write, target, size);
  if (instruction->flags & SIM_VARIANT)
    sim_reduce(instruction->operation, element.type == SIM_TF32 ? SIM_F32 : element.type,
               element.flushes, memory, bytes, size);
  else
    memmove(memory, bytes, size);
}

static void check_store(sim_warp *warp, unsigned lane, const tensor_box *box) {
  const sim_instruction *instruction = warp->instruction;
  for (uint32_t axis = 0; axis < (box->four_rows ? 5 : box->map.rank); ++axis)
    if (box->corner[axis] < 0)
      sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
               "a tensor store cannot start at the negative coordinate %lld",
               (long long)box->corner[axis]);
  if (box->element.global_bits != box->element.shared_bits)
    sim_stop(warp, 1u << lane, TIRX_SIM_UNSUPPORTED,
             "the simulator does not model stores of padded sub-byte types");
  enum { LAST_FLOAT_REDUCTION = 2 };
  sim_type type = box->element.type;
  if (instruction->flags & SIM_VARIANT &&
      (box->element.global_bits < 16 || type == SIM_U16 ||
       (sim_is_float(type) &&
        instruction->operation > (sim_bits(type) == 16 ? LAST_FLOAT_REDUCTION : 0))))
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
             "this reduction does not exist for the tensor map's type");
}

static void store_tensor(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    tensor_box box = read_box(warp, lane, &instruction->operands[0]);
    check_store(warp, lane, &box);
    sim_place source = locate_box(warp, lane, &box, SIM_SHARED, &instruction->operands[1]);
    sim_access read, write;
    start_store(warp, lane, &read, &write);
    // The hardware clips a row only at the next multiple of 16 bytes.
    row_span span = span_of(&box, CHUNK);
    tensor_box clipped = box;
    clipped.row_bytes = (uint32_t)SIM_MAX(span.end - span.first, 0);
    for (uint32_t row = 0; clipped.row_bytes && row < box.rows; ++row) {
      uint64_t address;
      if (!row_address(&box, row, &address))
        continue;
      uint8_t bytes[MAX_ROW_BYTES];
      move_row(&read, &clipped, source, row, bytes);
      put(&write,
          sim_locate(warp, lane, SIM_GLOBAL, address + (uint64_t)span.first, clipped.row_bytes, 1),
          bytes, clipped.row_bytes, box.element);
    }
  }
}

static uint32_t byte_count(sim_warp *warp, unsigned lane) {
  uint32_t size = sim_word(warp, &warp->instruction->operands[2], lane);
  if (size % CHUNK)
    sim_stop(warp, 1u << lane, TIRX_SIM_MISALIGNED, "a bulk copy of %u bytes is no multiple of 16",
             size);
  return size;
}

static void load_bytes(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *operands = instruction->operands;
  SIM_EACH_LANE (lane, lanes) {
    uint32_t size = byte_count(warp, lane);
    sim_place named = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, &operands[0], lane), size, CHUNK);
    sim_place source = sim_locate(warp, lane, instruction->source_space,
                                  sim_address(warp, &operands[1], lane), size, CHUNK);
    SIM_EACH_LANE (rank, destinations(warp, lane, named, &operands[4])) {
      sim_place target = sim_in_rank(warp, lane, named, rank);
      unsigned reduces = instruction->flags & SIM_VARIANT ? SIM_READS | SIM_ATOMIC : 0;
      sim_access write = sim_start_copy(warp, lane, mbarrier_for(warp, lane, &operands[3], rank),
                                        size, SIM_WRITES | SIM_ASYNC_PROXY | reduces);
      sim_access read = as_read(write);
      put(&write, target, sim_touch(&read, source, size), size,
          (sim_tensor_element){instruction->type});
    }
  }
}

static void store_bytes(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *operands = instruction->operands;
  SIM_EACH_LANE (lane, lanes) {
    uint32_t size = byte_count(warp, lane);
    sim_place target =
        sim_locate(warp, lane, SIM_GLOBAL, sim_address(warp, &operands[0], lane), size, CHUNK);
    sim_place source =
        sim_locate(warp, lane, SIM_SHARED, sim_address(warp, &operands[1], lane), size, CHUNK);
    sim_access read, write;
    start_store(warp, lane, &read, &write);
    put(&write, target, sim_touch(&read, source, size), size,
        (sim_tensor_element){instruction->type});
  }
}

static void commit_stores(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  sim_commit_group(warp, &warp->bulk_groups, lanes, warp->bulk_time);
}

// SIM_VARIANT is .read.
static void wait_for_stores(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    uint32_t agent = warp->bulk_agents[lane];
    uint32_t time = sim_group_time(warp->bulk_groups, lane, instruction->count);
    if (!agent)
      continue;
    sim_learn(warp, 1u << lane, agent, SIM_ORDERED, time);
    if (instruction->flags & SIM_VARIANT)
      continue;
    sim_learn(warp, 1u << lane, agent + 1, SIM_ORDERED, time);
    sim_learn(warp, 1u << lane, agent + 1, SIM_VISIBLE, time);
  }
}

static sim_handler *decode_tensor(sim_decoder *decoder, bool loads) {
  sim_instruction *instruction = decoder->instruction;
  instruction->count = (uint16_t)(1 + sim_need_choice(decoder, "1d|2d|3d|4d|5d"));
  sim_take(decoder, "tile");
  if (instruction->count == 2 && sim_take(decoder, loads ? "tile::gather4" : "tile::scatter4")) {
    sim_need_architecture(decoder, 100, UINT32_MAX);
    instruction->mode = FOUR_ROWS;
  }
  if (loads && sim_take_choice(decoder, "cta_group::1|cta_group::2") == 1) {
    sim_need_architecture(decoder, 100, UINT32_MAX);
    instruction->flags |= SIM_PAIRED;
  }
  sim_need_no_modifiers(decoder);
  sim_need_operands(decoder, !loads                               ? "ta?s"
                             : instruction->flags & SIM_MULTICAST ? "atas?s"
                                                                  : "ata?s");
  uint32_t coordinates = instruction->mode == FOUR_ROWS ? 5 : instruction->count;
  if (instruction->operands[loads].items[1].count != coordinates)
    sim_refuse(decoder, "needs %u coordinates", coordinates);
  return loads ? load_tensor : store_tensor;
}

sim_handler *sim_decode_bulk(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "cp") < 0 || !sim_take(decoder, "bulk"))
    return NULL;
  sim_need_architecture(decoder, 90, UINT32_MAX);
  sim_need_choice(decoder, "async");
  sim_take_cache_hints(decoder);
  if (sim_take(decoder, "commit_group")) {
    sim_need_operands(decoder, "");
    return commit_stores;
  }
  if (sim_take(decoder, "wait_group")) {
    sim_take_flag(decoder, "read", SIM_VARIANT);
    sim_need_group_count(decoder);
    return wait_for_stores;
  }
  if (sim_take(decoder, "prefetch")) {
    while (sim_take(decoder, "tensor|1d|2d|3d|4d|5d|L2|global|tile|tile::gather4"))
      continue;
    return sim_do_nothing;
  }
  if (sim_take_flag(decoder, "reduce", SIM_VARIANT)) {
    instruction->operation = (uint8_t)sim_need_choice(decoder, SIM_REDUCTIONS);
    instruction->scope = SIM_GPU_SCOPE;
  }
  instruction->space = sim_take_space(decoder);
  sim_space source = instruction->source_space = sim_take_space(decoder);
  bool loads = instruction->space == SIM_SHARED || instruction->space == SIM_CLUSTER_SHARED;
  bool tensor = sim_take(decoder, "tensor");
  if (loads ? source != SIM_GLOBAL && (tensor || source != SIM_SHARED)
            : instruction->space != SIM_GLOBAL || source != SIM_SHARED)
    sim_refuse(decoder, "cannot copy between these state spaces");
  if (loads && source == SIM_GLOBAL && instruction->flags & SIM_VARIANT)
    sim_refuse(decoder, "cannot reduce from global memory");
  sim_need_choice(decoder, loads ? "mbarrier::complete_tx::bytes" : "bulk_group");
  if (loads)
    sim_take_flag(decoder, "multicast::cluster", SIM_MULTICAST);
  if (tensor)
    return decode_tensor(decoder, loads);
  if (instruction->flags & SIM_VARIANT) {
    sim_take(decoder, "noftz");
    instruction->type = sim_need_type(decoder, "f16|bf16|b32|u32|s32|b64|u64|s64|f32|f64");
  }
  sim_need_operands(decoder, !loads                               ? "aas?ss"
                             : instruction->flags & SIM_MULTICAST ? "aasas?s"
                                                                  : "aasa?s");
  return loads ? load_bytes : store_bytes;
}
