// The tcgen05 instructions that one thread issues: mma, cp and commit.
#include "sim/coverage.h"
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/matrix.h"
#include "sim/registers.h"
#include "sim/tensor_memory.h"

#include <math.h>

enum { KIND_F16, KIND_TF32, KIND_F8F6F4, KIND_I8, KIND_MXF8F6F4, KIND_MXF4, KIND_MXF4NVF4 };
enum { A_COLUMNS = SIM_K_BYTES / 4 };

// In an MMA, `operation` is the kind, `mode` the scale factors per row, and `count` the operand
// that enables D.

typedef struct {
  sim_warp *warp;
  unsigned lane;
  uint32_t descriptor;
  uint32_t ctas, rows, n, k; // rows in each CTA
  sim_type d_type, scale_type;
  sim_shared_matrix a, b;
  uint32_t d_address;
} mma;

static _Noreturn void refuse(const mma *op, const char *problem) {
  sim_stop(op->warp, 1u << op->lane, TIRX_SIM_OPERAND, "in instruction descriptor 0x%08x, %s",
           op->descriptor, problem);
}

static sim_shared_matrix read_descriptor(sim_warp *warp, unsigned lane,
                                         const sim_operand *operand) {
  static const int swizzles[] = {SIM_SWIZZLE_NONE, SIM_SWIZZLE_128B_ATOM_32B,
                                 SIM_SWIZZLE_128B, -1,
                                 SIM_SWIZZLE_64B,  -1,
                                 SIM_SWIZZLE_32B,  -1};
  uint64_t descriptor = sim_value(warp, operand, lane);
  const char *problem = sim_field(descriptor, 46, 3) != 1 ? "bits 46-48 must be 1"
                        : sim_field(descriptor, 52, 9)    ? "bits 52-60 must be 0 on sm_100a"
                        : swizzles[descriptor >> 61] < 0  ? "the swizzle is invalid"
                                                          : NULL;
  if (problem)
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "in shared memory descriptor 0x%016llx, %s",
             (unsigned long long)descriptor, problem);
  return sim_decode_descriptor(descriptor, (sim_swizzle)swizzles[descriptor >> 61]);
}

// PTX ISA tables 42 to 44, 52 and 54. `side` is 0 for A and 1 for B.
static void decode_operand(const mma *op, unsigned side, sim_shared_matrix *matrix) {
  static const uint8_t types[][8] = {
      [KIND_F16] = {SIM_F16, SIM_BF16},
      [KIND_TF32] = {[2] = SIM_TF32},
      [KIND_F8F6F4] = {SIM_E4M3, SIM_E5M2, 0, SIM_E2M3, SIM_E3M2, SIM_E2M1},
      [KIND_I8] = {SIM_U8, SIM_S8},
      [KIND_MXF8F6F4] = {SIM_E4M3, SIM_E5M2, 0, SIM_E2M3, SIM_E3M2, SIM_E2M1},
      [KIND_MXF4] = {[1] = SIM_E2M1},
      [KIND_MXF4NVF4] = {[1] = SIM_E2M1}};
  unsigned kind = op->warp->instruction->operation;
  matrix->type = types[kind][sim_field(op->descriptor, 7 + 3 * side, 3)];
  matrix->container_bits = kind >= KIND_MXF4 ? 4 : SIM_MAX(sim_bits(matrix->type), 8);
  matrix->negated = sim_field(op->descriptor, 13 + side, 1);
  matrix->transposed = sim_field(op->descriptor, 15 + side, 1);
  if (!matrix->type)
    refuse(op, "the type of A or B does not belong to the instruction's kind");
  if (matrix->negated && kind == KIND_I8)
    refuse(op, "integers cannot be negated");
  if (matrix->transposed && matrix->type >= SIM_E2M3)
    refuse(op, "types of fewer than 8 bits cannot be transposed");
  if ((matrix->transposed && kind == KIND_TF32) != (matrix->swizzle == SIM_SWIZZLE_128B_ATOM_32B))
    refuse(op, "transposed tf32, and only that, takes the swizzle with 32-byte atoms");
}

static void decode_shape(mma *op) {
  const sim_instruction *instruction = op->warp->instruction;
  unsigned kind = instruction->operation;
  bool scaled = kind >= KIND_MXF8F6F4;
  uint32_t reserved = scaled ? 0x8700004b : kind == KIND_I8 ? 0xe0800040 : 0xe0800048;
  if (op->descriptor & 4)
    refuse(op, "the sparsity bit is set, but the instruction is dense");
  if (op->descriptor & reserved)
    refuse(op, "a reserved bit is set");
  uint32_t m =
      scaled ? sim_field(op->descriptor, 27, 2) << 7 : sim_field(op->descriptor, 24, 5) << 4;
  op->rows = m / op->ctas;
  op->n = sim_field(op->descriptor, 17, 6) << 3;
  op->k = 8 * SIM_K_BYTES / op->b.container_bits;
  bool coarse = (kind == KIND_I8 && (op->n > 32 || op->ctas == 2)) ||
                (op->b.transposed && op->b.container_bits == 8);
  if ((op->rows != 64 && op->rows != 128) || !op->n || op->n > SIM_MAX_N ||
      op->n % (8 * op->ctas * (coarse ? 2 : 1)))
    refuse(op, sim_format(&op->warp->run->heap,
                          "M = %u and N = %u are no shape of this instruction", m, op->n));
  static const sim_type results[] = {SIM_F16, SIM_F32, SIM_S32, SIM_NO_TYPE};
  op->d_type = scaled ? SIM_F32 : results[sim_field(op->descriptor, 4, 2)];
  bool half_allowed = kind == KIND_F8F6F4 || op->a.type == SIM_F16;
  if (kind == KIND_I8 ? op->d_type != SIM_S32
                      : op->d_type != SIM_F32 && !(op->d_type == SIM_F16 && half_allowed))
    refuse(op, "the type of D does not go with those of A and B");
  if (kind == KIND_F16 && op->a.type != op->b.type)
    refuse(op, "A and B must both be f16 or both bf16");
  op->scale_type = sim_field(op->descriptor, 23, 1) ? SIM_UE8M0 : SIM_UE4M3;
  if (scaled && op->scale_type == SIM_UE4M3 && instruction->mode != 4)
    refuse(op, "ue4m3 scale factors take blocks of 16");
}

// A run of rows of A or D in consecutive lanes of tensor memory. PTX ISA 9.7.16.10.5.
typedef struct {
  uint32_t row, lane, count;
  uint32_t first_n; // of D
} band;

static unsigned bands_of(const mma *op, uint32_t address, band out_bands[4]) {
  uint32_t lane = address >> 16;
  bool sparse_lanes = op->rows == 64 && op->ctas == 1;
  if (lane && !(sparse_lanes && lane == 16))
    sim_stop(op->warp, 1u << op->lane, TIRX_SIM_OPERAND,
             "a matrix of this shape cannot start at lane %u of tensor memory", lane);
  unsigned count = op->rows == 128 ? 1 : sparse_lanes ? 4 : 2;
  for (uint32_t i = 0; i < count; ++i)
    out_bands[i] = sparse_lanes ? (band){16 * i, 32 * i + lane, 16}
                                : (band){0, 64 * i, op->rows, i * op->n / 2};
  return count;
}

static sim_access issue(sim_warp *warp, unsigned lane, sim_completion completion) {
  if (!warp->mma_agents[lane])
    warp->mma_agents[lane] = sim_new_agents(warp->cluster, 1);
  return sim_agent_access(warp, lane, 0, completion, warp->mma_agents[lane],
                          warp->mma_time = sim_tick(warp->cluster));
}

static sim_access with_flags(sim_access access, unsigned flags) {
  access.record.flags = (uint8_t)flags;
  return access;
}

static sim_cta *member_of_group(sim_warp *warp, unsigned lane, uint32_t member) {
  if (!(warp->instruction->flags & SIM_PAIRED))
    return warp->cta;
  sim_place start = {&warp->cta->shared, SIM_SHARED_BASE};
  return sim_in_rank(warp, lane, start, (warp->cta->rank & ~1u) | member).region->cta;
}

static void read_a_from_tensor_memory(const mma *op, sim_access *read, sim_cta *cta) {
  sim_matrix_scratch *scratch = op->warp->run->scratch;
  uint32_t address = (uint32_t)sim_address(op->warp, &op->warp->instruction->operands[1], op->lane);
  if (op->a.transposed)
    refuse(op, "A in tensor memory cannot be transposed");
  if (op->rows == 64 && op->ctas == 1 && address >> 16 != op->d_address >> 16)
    refuse(op, "A and D must start at the same lane");
  // In an 8-bit container, a 6-bit value is in the low bits and a 4-bit value starts at bit 2.
  bool boxed = op->a.container_bits == 8 && op->a.type >= SIM_E2M3;
  band bands[4];
  for (unsigned i = 0, count = bands_of(op, address, bands); i < count; ++i) {
    sim_touch_tensor(read, cta, bands[i].lane, bands[i].count, address & 0xffff, A_COLUMNS);
    for (uint32_t k = 0, per_word = op->k / A_COLUMNS; k < op->k; ++k) {
      const uint32_t *words =
          sim_tensor_column(cta, (address & 0xffff) + k / per_word) + bands[i].lane;
      float *values = &scratch->a[k][bands[i].row];
      unsigned shift =
          k % per_word * op->a.container_bits + (boxed && op->a.type == SIM_E2M1 ? 2 : 0);
      for (uint32_t row = 0; row < bands[i].count; ++row) {
        uint32_t bits = words[row] >> shift;
        float value = op->a.type == SIM_BF16  ? sim_f32(bits << 16)
                      : op->a.type == SIM_F16 ? sim_f16_value(bits)
                                              : sim_packed_element(scratch, op->a.type, &bits, 0);
        values[row] = op->a.negated ? -value : value;
      }
    }
  }
}

// Row r has its factors in lane r % 32 of column r / 32, in each quarter of the lanes. Rows of A
// are read from the quarter that computes them; all quarters need the same factors of B.
static void apply_scales(const mma *op, sim_access *read, sim_cta *cta, unsigned side,
                         sim_panel panel) {
  const sim_instruction *instruction = op->warp->instruction;
  uint32_t address = (uint32_t)sim_address(op->warp, &instruction->operands[4 + side], op->lane);
  uint32_t factors = instruction->mode, first_byte = sim_field(op->descriptor, side ? 4 : 29, 2);
  uint32_t rows = side ? op->n : op->rows, column = address & 0xffff;
  if (first_byte % factors)
    refuse(op, "a scale factor ID is no multiple of the factors in a row");
  sim_touch_tensor(read, cta, sim_field(address, 16, 14), SIM_TENSOR_LANES, column,
                   (rows + 31) / 32);
  const float *values = op->warp->run->scratch->tables[op->scale_type];
  for (uint32_t row = 0; row < rows; ++row) {
    const uint32_t *words = sim_tensor_column(cta, column + row / 32);
    uint32_t word = words[side ? row % 32 : row];
    uint32_t used = (uint32_t)sim_low_bits(8 * factors) << 8 * first_byte;
    for (uint32_t lane = row % 32; side && lane < SIM_TENSOR_LANES; lane += 32)
      if ((words[lane] ^ word) & used)
        sim_stop(op->warp, 1u << op->lane, TIRX_SIM_OPERAND,
                 "the scale factors of B differ between lanes %u and %u of column %u", row % 32,
                 lane, column + row / 32);
    for (uint32_t k = 0; k < op->k; ++k)
      panel[k][row] *= values[word >> 8 * (first_byte + k * factors / op->k) & 0xff];
  }
}

SIM_VECTORIZED static void add_columns(uint32_t *cells, const float (*product)[SIM_PITCH],
                                       uint32_t rows, uint32_t columns, float kept) {
  for (size_t column = 0; column < columns; ++column, cells += SIM_TENSOR_LANES)
    for (size_t row = 0; row < rows; ++row)
      cells[row] = sim_f32_bits(product[column][row] + (kept ? kept * sim_f32(cells[row]) : 0));
}

static void write_d(const mma *op, sim_access base, sim_cta *cta, uint32_t member) {
  const sim_instruction *instruction = op->warp->instruction;
  const sim_operand *enable = &instruction->operands[instruction->count], *masks = enable - 1;
  bool keeps = sim_word(op->warp, enable, op->lane);
  float kept =
      instruction->count + 1 < instruction->operand_count ? ldexpf(1, -(int)enable[1].value) : 1;
  uint32_t disabled[4] = {0}, column = op->d_address & 0xffff;
  for (uint32_t i = 0; masks->kind == SIM_VECTOR && i < 4; ++i)
    disabled[i] = sim_word(op->warp, &masks->items[4 * member + i], op->lane);
  bool plain = op->d_type == SIM_F32 && !(disabled[0] | disabled[1] | disabled[2] | disabled[3]);
  sim_access write = with_flags(base, SIM_WRITES | (keeps ? SIM_READS : 0));
  band bands[4];
  unsigned count = bands_of(op, op->d_address, bands);
  uint32_t width = count == 2 ? op->n / 2 : op->n;
  for (const band *part = bands; part < bands + count; ++part) {
    sim_touch_tensor(&write, cta, part->lane, part->count, column, width);
    const float (*product)[SIM_PITCH] =
        (const float (*)[SIM_PITCH]) & op->warp->run->scratch->product[part->first_n][part->row];
    if (plain)
      add_columns(sim_tensor_column(cta, column) + part->lane, product, part->count, width,
                  keeps ? kept : 0);
    for (uint32_t n = 0; !plain && n < width; ++n)
      for (uint32_t row = 0, lane = part->lane; row < part->count; ++row, ++lane) {
        uint32_t *cell = sim_tensor_column(cta, column + n) + lane, addend = keeps ? *cell : 0;
        if (kept != 1)
          addend = (uint32_t)sim_float_bits(op->d_type, kept * sim_float_value(op->d_type, addend),
                                            SIM_NEAREST, false);
        if (!(disabled[lane / 32] >> lane % 32 & 1))
          *cell = sim_add_product(op->d_type, op->descriptor & 8, addend, product[n][row]);
      }
  }
}

static void cover(const mma *op, bool a_is_shared) {
  sim_cover_mode(op->warp, "M=%u", op->rows * op->ctas);
  sim_cover_mode(op->warp, "N=%u", op->n);
  sim_cover_mode(op->warp, "%s x %s -> %s", sim_types[op->a.type].name, sim_types[op->b.type].name,
                 sim_types[op->d_type].name);
  if (a_is_shared)
    sim_cover_matrix(op->warp, "A", &op->a);
  else
    sim_cover_mode(op->warp, "A in tensor memory");
  sim_cover_matrix(op->warp, "B", &op->b);
}

static void multiply_once(sim_warp *warp, const sim_instruction *instruction, unsigned lane) {
  const sim_operand *operands = instruction->operands;
  bool a_is_shared = operands[1].kind != SIM_ADDRESS,
       scaled = instruction->operation >= KIND_MXF8F6F4;
  mma op = {warp,
            lane,
            sim_word(warp, &operands[3], lane),
            instruction->flags & SIM_PAIRED ? 2 : 1,
            .b = read_descriptor(warp, lane, &operands[2]),
            .d_address = (uint32_t)sim_address(warp, &operands[0], lane)};
  if (a_is_shared)
    op.a = read_descriptor(warp, lane, &operands[1]);
  decode_operand(&op, 0, &op.a);
  decode_operand(&op, 1, &op.b);
  decode_shape(&op);
  cover(&op, a_is_shared);
  if (scaled && op.rows != 128)
    sim_stop(warp, 1u << lane, TIRX_SIM_UNSUPPORTED,
             "the simulator does not model block scaling with 64 rows in each CTA");
  sim_matrix_scratch *scratch = sim_scratch(warp->run);
  sim_access base = issue(warp, lane, SIM_BY_TENSOR_MMA);
  base.record.detail = (op.d_address & 0x1001ff) | op.n << 22 | (op.rows & 64) << 4;
  sim_access shared = with_flags(base, SIM_READS | SIM_ASYNC_PROXY);
  sim_access read = with_flags(base, SIM_READS);
  uint32_t share = op.n / op.ctas;
  for (uint32_t member = 0; member < op.ctas; ++member) {
    sim_cta *cta = member_of_group(warp, lane, member);
    for (uint32_t holder = 0; (!member || scaled) && holder < op.ctas; ++holder)
      sim_read_matrix(&shared, member_of_group(warp, lane, holder), &op.b, 0, share, scratch->b,
                      holder * share);
    if (a_is_shared)
      sim_read_matrix(&shared, cta, &op.a, 0, op.rows, scratch->a, 0);
    else
      read_a_from_tensor_memory(&op, &read, cta);
    if (scaled) {
      apply_scales(&op, &read, cta, 0, scratch->a);
      apply_scales(&op, &read, cta, 1, scratch->b);
    }
    sim_multiply(scratch, scratch->b, op.n, scratch->a, op.rows, op.k);
    write_d(&op, base, cta, member);
  }
}

static void multiply(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes)
    multiply_once(warp, instruction, lane);
}

enum { COPY_128X256, COPY_128X128, COPY_64X128, COPY_32X128 };
enum { PAIRS_02_13, PAIRS_01_23 };

// `operation` is the shape, and `mode` the pairing of warps.
static void copy_to_tensor_memory(sim_warp *warp, const sim_instruction *instruction,
                                  uint32_t lanes) {
  unsigned shape = instruction->operation, chunks = shape == COPY_128X256 ? 2 : 1;
  SIM_EACH_LANE (lane, lanes) {
    sim_shared_matrix source = read_descriptor(warp, lane, &instruction->operands[1]);
    uint32_t address = (uint32_t)sim_address(warp, instruction->operands, lane);
    sim_access base = issue(warp, lane, SIM_BY_TENSOR_COPY);
    sim_access read = with_flags(base, SIM_READS | SIM_ASYNC_PROXY),
               write = with_flags(base, SIM_WRITES);
    for (uint32_t member = 0; member < (instruction->flags & SIM_PAIRED ? 2 : 1); ++member) {
      sim_cta *cta = member_of_group(warp, lane, member);
      sim_touch_tensor(&write, cta, address >> 16, SIM_TENSOR_LANES, address & 0xffff, 4 * chunks);
      for (uint32_t to = 0; to < SIM_TENSOR_LANES; ++to) {
        uint32_t row = shape == COPY_32X128               ? to % 32
                       : shape != COPY_64X128             ? to
                       : instruction->mode == PAIRS_02_13 ? to % 64
                                                          : to / 64 * 32 + to % 32;
        for (uint32_t chunk = 0; chunk < chunks; ++chunk) {
          const uint8_t *bytes = sim_read_chunk(&read, cta, &source, row, chunk);
          for (uint32_t word = 0; word < 4; ++word, bytes += 4)
            memcpy(sim_tensor_column(cta, (address & 0xffff) + 4 * chunk + word) + to, bytes, 4);
        }
      }
    }
  }
}

static void commit(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    sim_place named = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, instruction->operands, lane), 8, 8);
    uint32_t ranks = instruction->flags & SIM_MULTICAST
                         ? sim_word(warp, &instruction->operands[1], lane) & 0xffff
                         : 1u << named.region->cta->rank;
    sim_record origin =
        sim_agent_access(warp, lane, 0, SIM_BY_THREAD, warp->agent + SIM_LANES, warp->time).record;
    sim_clock *clock = NULL;
    sim_release(warp, 1u << lane, &clock, false);
    if (warp->mma_agents[lane]) {
      sim_clock_raise(clock, warp->mma_agents[lane], SIM_ORDERED, warp->mma_time);
      sim_clock_raise(clock, warp->mma_agents[lane], SIM_TENSOR_FENCED, warp->mma_time);
    }
    SIM_EACH_LANE (rank, ranks) {
      sim_mbarrier *mbarrier = sim_find_mbarrier(warp, lane, sim_in_rank(warp, lane, named, rank));
      if (mbarrier->cta != warp->cta)
        sim_note_visit(mbarrier->cta, &origin);
      sim_arrive_later(warp, mbarrier, 1, sim_clock_share(clock));
    }
    sim_clock_drop(&warp->run->heap, &clock);
  }
}

static void decode_block_scale(sim_decoder *decoder, bool a_is_shared) {
  sim_instruction *instruction = decoder->instruction;
  unsigned kind = instruction->operation;
  sim_need_choice(decoder, "block_scale");
  if (kind == KIND_MXF4NVF4) {
    instruction->mode =
        sim_need_choice(decoder, "scale_vec::2X|block32|scale_vec::4X|block16") < 2 ? 2 : 4;
  } else {
    sim_take(decoder, kind == KIND_MXF4 ? "scale_vec::2X|block32" : "scale_vec::1X|block32");
    instruction->mode = kind == KIND_MXF4 ? 2 : 1;
  }
  sim_need_operands(decoder, a_is_shared ? "asssaas" : "aassaas");
  instruction->count = 6;
}

static sim_handler *decode_multiply(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int variant = sim_take_choice(decoder, "sp|ws");
  if (variant >= 0)
    sim_unsupported(decoder, variant ? "'.ws'" : "'.sp'");
  instruction->operation = (uint8_t)sim_need_choice(
      decoder,
      "kind::f16|kind::tf32|kind::f8f6f4|kind::i8|kind::mxf8f6f4|kind::mxf4|kind::mxf4nvf4");
  sim_take(decoder,
           "collector::a::fill|collector::a::use|collector::a::lastuse|collector::a::discard");
  bool a_is_shared = instruction->operand_count < 2 || instruction->operands[1].kind != SIM_ADDRESS;
  if (instruction->operation >= KIND_MXF8F6F4) {
    decode_block_scale(decoder, a_is_shared);
    return multiply;
  }
  bool masked = instruction->operand_count > 4 && instruction->operands[4].kind == SIM_VECTOR;
  sim_need_operands(decoder, masked ? (a_is_shared ? "asssSs?i" : "aassSs?i")
                                    : (a_is_shared ? "assss?i" : "aasss?i"));
  if (masked)
    sim_need_items(decoder, 4, instruction->flags & SIM_PAIRED ? 8 : 4);
  instruction->count = 4 + masked;
  if (instruction->count + 1 < instruction->operand_count &&
      (instruction->operation > KIND_TF32 ||
       instruction->operands[instruction->count + 1].value > 15))
    sim_refuse(decoder, "takes a scale of D from 0 to 15, and only for kinds f16 and tf32");
  return multiply;
}

sim_handler *sim_decode_tcgen05_mma(sim_decoder *decoder) {
  enum { MMA, CP, COMMIT };
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "tcgen05") < 0)
    return NULL;
  sim_need_architecture(decoder, 100, UINT32_MAX);
  int operation = sim_take_choice(decoder, "mma|cp|commit");
  if (operation < 0)
    return NULL;
  sim_need_cta_group(decoder);
  if (operation == MMA)
    return decode_multiply(decoder);
  if (operation == COMMIT) {
    sim_need_choice(decoder, "mbarrier::arrive::one");
    instruction->space = sim_take_space(decoder);
    sim_need_type(decoder, "b64");
    sim_need_operands(decoder,
                      sim_take_flag(decoder, "multicast::cluster", SIM_MULTICAST) ? "as" : "a");
    return commit;
  }
  instruction->operation = (uint8_t)sim_need_choice(decoder, "128x256b|128x128b|64x128b|32x128b");
  if (instruction->operation == COPY_64X128)
    instruction->mode = (uint8_t)sim_need_choice(decoder, "warpx2::02_13|warpx2::01_23");
  if (instruction->operation == COPY_32X128)
    sim_need_choice(decoder, "warpx4");
  sim_need_operands(decoder, "as");
  return copy_to_tensor_memory;
}
