// Writes the records of conversion/stamps.h. The stores are predicated, because a branch between
// two wgmma instructions would make ptxas serialize them.
#include "conversion/stamps.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static MlirValue read_timer(tirx_builder *b, const char *name) {
  const char *text = tirx_arena_format(b->run->arena, "mov.u32 $0, %%%s;", name);
  return tirx_inline_ptx(b, (tirx_assembly){text, 1, tirx_integer_type(b, 32)}).items[0];
}

static MlirValue load_count(tirx_kernel *k, tirx_builder *b) {
  return tirx_load(b, k->stamps.count, tirx_integer_type(b, 32), TIRX_WORD_BYTES);
}

// One lane writes four words at `offset` of its warp's log, if `index` is within the log's room.
static void write_words(tirx_kernel *k, tirx_builder *b, MlirValue index, MlirValue offset,
                        const MlirValue words[4]) {
  MlirValue address = tirx_add(b, k->stamps.log, tirx_cast(b, offset, tirx_integer_type(b, 64)));
  MlirValue room = k->team.is_solo ? k->stamps.warp_room : k->stamps.lane_room;
  tirx_inline_ptx(b, (tirx_assembly){"{\n\t.reg .pred fits;\n\tsetp.lt.u32 fits, $0, $1;\n"
                                     "\t@fits st.global.v4.b32 [$2], {$3, $4, $5, $6};\n\t}",
                                     .inputs = TIRX_LISTED(index, room, address, words[0], words[1],
                                                           words[2], words[3])});
}

static void write_moment(tirx_kernel *k, tirx_builder *b, size_t offset) {
  MlirValue nanoseconds = read_timer(b, "globaltimer_lo"), clock = read_timer(b, "clock");
  MlirValue words[] = {nanoseconds, clock, load_count(k, b), tirx_i32(b, 1)};
  MlirValue zero = tirx_i32(b, 0);
  write_words(k, b, zero, tirx_i32(b, (int64_t)offset), words);
}

void tirx_open_stamps(tirx_kernel *k, tirx_builder *b) {
  if (!tirx_has(k->launch, TIRX_STAMP_START))
    return;
  if (k->must_wait) // The log is in global memory.
    tirx_await_earlier_kernels(k, b);
  tirx_builder host = tirx_before(k->run, k->launch);
  MlirValue logs = tirx_parameter(k, (tirx_host_parameter){TIRX_HOST_SCALAR, tirx_i64(&host, 0)});
  MlirValue cta = tirx_special_register(b, "ctaid.x");
  MlirValue is_traced = tirx_compare_to(b, TIRX_ULT, cta, tirx_stamped_ctas(k->cluster.size));
  is_traced = tirx_and(b, is_traced, tirx_compare_to(b, TIRX_NE, logs, 0));
  MlirValue warp = tirx_add(b, tirx_mul_by(b, cta, k->team.warps), k->warp);
  MlirValue offset = tirx_mul_by(b, tirx_cast(b, warp, tirx_type(logs)), sizeof(tirx_stamp_log));
  k->stamps.log = tirx_add(b, logs, offset);
  MlirValue none = tirx_i32(b, 0);
  k->stamps.warp_room = tirx_select(b, is_traced, tirx_i32(b, TIRX_STAMPS_PER_WARP), none);
  k->stamps.lane_room =
      tirx_select(b, tirx_compare_to(b, TIRX_EQ, k->lane, 0), k->stamps.warp_room, none);
  k->stamps.count = tirx_variable(k, b, none);
  write_moment(k, b, offsetof(tirx_stamp_log, entry));
}

void tirx_close_stamps(tirx_kernel *k, tirx_builder *b) {
  if (k->stamps.log.ptr)
    write_moment(k, b, offsetof(tirx_stamp_log, exit));
}

void tirx_share_stamp_count(tirx_kernel *k, tirx_builder *b) {
  if (!k->stamps.log.ptr)
    return;
  MlirValue count = load_count(k, b);
  for (int distance = 1; distance < TIRX_WARP_LANES; distance *= 2)
    count = tirx_binary(b, "arith.maxui", count, tirx_shuffle(b, "bfly", count, distance));
  tirx_store(b, count, k->stamps.count, TIRX_WORD_BYTES);
}

void tirx_stamp_before(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (k->stamps.log.ptr && tirx_has(op, TIRX_STAMP_START))
    k->stamps.begin = read_timer(b, "clock");
}

static MlirValue slot_and_parity(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  int64_t barrier = tirx_integer(op, TIRX_STAMP_BARRIER, -1);
  if (barrier < 0)
    return tirx_i32(b, 0);
  MlirType word = tirx_integer_type(b, 32);
  MlirValue slot = tirx_cast(b, tirx_scalar(k, tirx_operand(op, barrier + 1)), word);
  MlirValue packed = tirx_mul_by(b, slot, 2);
  if (!tirx_is(op, "async_barrier.wait_parity"))
    return packed;
  return tirx_add(b, packed, tirx_cast(b, tirx_scalar(k, tirx_operand(op, barrier + 2)), word));
}

void tirx_stamp_after(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (!k->stamps.begin.ptr || !tirx_has(op, TIRX_STAMP_SITE))
    return;
  MlirValue end = read_timer(b, "clock"), count = load_count(k, b);
  MlirValue site = tirx_i32(b, tirx_integer(op, TIRX_STAMP_SITE, 0));
  MlirValue words[] = {site, slot_and_parity(k, b, op), k->stamps.begin, end};
  MlirValue offset =
      tirx_add_by(b, tirx_mul_by(b, count, sizeof(tirx_stamp)), offsetof(tirx_stamp_log, stamps));
  write_words(k, b, count, offset, words);
  tirx_store(b, tirx_add_by(b, count, 1), k->stamps.count, TIRX_WORD_BYTES);
}
