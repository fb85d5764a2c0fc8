// Integer and bit operations, all computed on values extended to 64 bits.
#include "sim/decode.h"
#include "sim/registers.h"

#define OPCODES                                                                                    \
  "add|sub|mul|mad|and|or|xor|not|shl|shr|min|max|abs|neg|lop3|div|rem|mul24|mad24|sad|cnot|popc|" \
  "clz|bfind|brev|bfe|bfi|szext|bmsk|shf|prmt|dp4a|dp2a|addc|subc|madc"
// clang-format off
enum {
  ADD, SUB, MUL, MAD, AND, OR, XOR, NOT, SHL, SHR, MIN, MAX, ABS, NEG, LOP3, DIV, REM, MUL24, MAD24,
  SAD, CNOT, POPC, CLZ, BFIND, BREV, BFE, BFI, SZEXT, BMSK, SHF, PRMT, DP4A, DP2A, ADDC, SUBC, MADC,
};
// clang-format on
enum { LOW, HIGH, WIDE };
enum { WRAP, CLAMP };

static uint64_t product(const sim_instruction *instruction, uint64_t a, uint64_t b) {
  unsigned bits = sim_bits(instruction->type);
  if (instruction->mode != HIGH)
    return a * b;
  if (sim_is_signed(instruction->type))
    return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> bits);
  return (uint64_t)((unsigned __int128)a * b >> bits);
}

static uint64_t extract_field(uint64_t a, unsigned start, unsigned length, unsigned bits,
                              bool is_signed) {
  if (!length)
    return 0;
  if (start >= bits)
    return is_signed ? (uint64_t)((int64_t)a >> 63) : 0;
  return sim_extend(a >> start, SIM_MIN(length, bits - start), is_signed);
}

static uint32_t permute(unsigned mode, uint64_t bytes, uint32_t selector) {
  static const uint16_t selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  if (mode)
    selector = selectors[mode - 1][selector & 3];
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selector >>= 4) {
    uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static uint64_t dot_product(const sim_instruction *instruction, uint64_t a, uint64_t b) {
  unsigned terms = instruction->operation == DP4A ? 4 : 2, bits = 32 / terms;
  uint64_t sum = 0;
  b >>= instruction->mode == HIGH ? 16 : 0;
  for (unsigned i = 0; i < terms; ++i)
    sum += sim_extend(a >> i * bits, bits, sim_is_signed(instruction->type)) *
           sim_extend(b >> i * 8, 8, sim_is_signed(instruction->second_type));
  return sum;
}

static uint64_t compute_one(const sim_instruction *instruction, uint64_t a, uint64_t b, uint64_t c,
                            uint64_t d) {
  unsigned bits = sim_bits(instruction->type), mode = instruction->mode;
  bool is_signed = sim_is_signed(instruction->type), variant = instruction->flags & SIM_VARIANT;
  switch (instruction->operation) {
  case MUL:
  case MAD:
    return product(instruction, a, b) + c;
  case DIV:
    if (!b || (is_signed && b == UINT64_MAX))
      return b ? -a : UINT64_MAX;
    return is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
  case REM:
    if (!b || (is_signed && b == UINT64_MAX))
      return b ? 0 : UINT64_MAX;
    return is_signed ? (uint64_t)((int64_t)a % (int64_t)b) : a % b;
  case MUL24:
  case MAD24:
    return (sim_extend(a, 24, is_signed) * sim_extend(b, 24, is_signed) >>
            (mode == HIGH ? 16 : 0)) +
           c;
  case SAD:
    return c + ((is_signed ? (int64_t)a < (int64_t)b : a < b) ? b - a : a - b);
  case CNOT:
    return !a;
  case POPC:
    return (uint64_t)__builtin_popcountll(a);
  case CLZ:
    return a ? (uint64_t)__builtin_clzll(a) - (64 - bits) : bits;
  case BFIND:
    a = is_signed && (int64_t)a < 0 ? ~a : a;
    if (!a)
      return UINT32_MAX;
    return variant ? (uint64_t)__builtin_clzll(a) - (64 - bits) : 63 - (uint64_t)__builtin_clzll(a);
  case BREV:
    return __builtin_bitreverse64(a) >> (64 - bits);
  case BFE:
    return extract_field(a, b & 0xff, c & 0xff, bits, is_signed);
  case BFI:
    if ((c &= 0xff) >= bits)
      return b;
    return (b & ~(sim_low_bits(d & 0xff) << c)) | (a & sim_low_bits(d & 0xff)) << c;
  case SZEXT:
    return mode == CLAMP && (uint32_t)b >= 32 ? a : extract_field(a, 0, b & 31, bits, is_signed);
  case BMSK:
    if (mode == CLAMP)
      return a >= 32 ? 0 : sim_low_bits(SIM_MIN(b, 32)) << a;
    return sim_low_bits(b & 31) << (a & 31);
  case SHF:
    c = mode == CLAMP ? SIM_MIN(c, 32) : c & 31;
    return variant ? (b << 32 | a) << c >> 32 : (b << 32 | a) >> c;
  case PRMT:
    return permute(mode, b << 32 | a, (uint32_t)c);
  default:
    return dot_product(instruction, a, b) + c;
  }
}

#define EACH(expression)                                                                           \
  SIM_ALL (i)                                                                                      \
    a[i] = (expression);                                                                           \
  return

// Leaves the result in in[0].
SIM_INLINE void compute_all(const sim_instruction *instruction, sim_values *in, uint32_t lanes) {
  uint64_t *a = in[0], *b = in[1], *c = in[2];
  bool is_signed = sim_is_signed(instruction->type);
  uint64_t flip = (uint64_t)is_signed << 63;
  switch (instruction->operation) {
  case ADD:
    EACH(a[i] + b[i]);
  case SUB:
    EACH(a[i] - b[i]);
  case AND:
    EACH(a[i] & b[i]);
  case OR:
    EACH(a[i] | b[i]);
  case XOR:
    EACH(a[i] ^ b[i]);
  case NOT:
    EACH(~a[i]);
  case NEG:
    EACH(-a[i]);
  case ABS:
    EACH((int64_t)a[i] < 0 ? -a[i] : a[i]);
  case MIN:
    EACH((a[i] ^ flip) < (b[i] ^ flip) ? a[i] : b[i]);
  case MAX:
    EACH((a[i] ^ flip) > (b[i] ^ flip) ? a[i] : b[i]);
  case SHL:
    EACH(b[i] < 64 ? a[i] << b[i] : 0);
  case SHR:
    if (is_signed) {
      EACH((uint64_t)((int64_t)a[i] >> SIM_MIN(b[i], 63)));
    }
    EACH(b[i] < 64 ? a[i] >> b[i] : 0);
  case LOP3:
    SIM_ALL (i) {
      uint64_t result = 0;
      for (unsigned row = 0; row < 8; ++row)
        result |= -(in[3][0] >> row & 1) & (row & 4 ? a[i] : ~a[i]) & (row & 2 ? b[i] : ~b[i]) &
                  (row & 1 ? c[i] : ~c[i]);
      a[i] = result;
    }
    return;
  case MUL:
    if (instruction->mode != HIGH) {
      EACH(a[i] * b[i]);
    }
    break;
  case MAD:
    if (instruction->mode != HIGH) {
      EACH(a[i] * b[i] + c[i]);
    }
    break;
  default:
    break;
  }
  unsigned count = instruction->operand_count;
  SIM_EACH_LANE (i, lanes)
    a[i] = compute_one(instruction, a[i], count > 2 ? b[i] : 0, count > 3 ? c[i] : 0,
                       count > 4 ? in[3][i] : 0);
}

static sim_type operand_type(const sim_instruction *instruction, unsigned operand) {
  if (operand == 2 && (instruction->operation == SHL || instruction->operation == SHR))
    return SIM_U32;
  bool wide = operand == 3 && instruction->operation == MAD && instruction->mode == WIDE;
  return wide ? SIM_B64 : instruction->type;
}

SIM_INLINE void limit(const sim_instruction *instruction, uint64_t *values) {
  if (instruction->flags & SIM_SATURATE)
    SIM_ALL (i)
      values[i] = (uint64_t)SIM_MAX(SIM_MIN((int64_t)values[i], INT32_MAX), INT32_MIN);
  if (instruction->flags & SIM_RELU)
    SIM_ALL (i)
      values[i] = (int64_t)values[i] < 0 ? 0 : values[i];
}

SIM_VECTORIZED static void run_integer(sim_warp *warp, const sim_instruction *instruction,
                                       uint32_t lanes) {
  sim_values in[4];
  for (unsigned i = 1; i < instruction->operand_count; ++i)
    sim_read_extended(warp, &instruction->operands[i], operand_type(instruction, i), in[i - 1]);
  compute_all(instruction, in, lanes);
  limit(instruction, in[0]);
  sim_write(warp, &instruction->operands[0], in[0], lanes);
}

static void run_pair(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_values in[4], result = {0};
  for (unsigned shift = 0; shift < 32; shift += 16) {
    for (unsigned i = 0; i < 2; ++i)
      SIM_ALL (lane)
        in[i][lane] = sim_extend(sim_value(warp, &instruction->operands[i + 1], lane) >> shift, 16,
                                 sim_is_signed(instruction->type));
    compute_all(instruction, in, lanes);
    limit(instruction, in[0]);
    SIM_ALL (lane)
      result[lane] |= (in[0][lane] & 0xffff) << shift;
  }
  sim_write(warp, &instruction->operands[0], result, lanes);
}

static void run_predicate(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t a = sim_read_mask(warp, &instruction->operands[1]);
  unsigned operation = instruction->operation;
  uint32_t b = operation == NOT ? SIM_ALL_LANES : sim_read_mask(warp, &instruction->operands[2]);
  sim_write_mask(warp, &instruction->operands[0],
                 operation == AND  ? a & b
                 : operation == OR ? a | b
                                   : a ^ b,
                 lanes);
}

// SIM_VARIANT is .cc.
static void run_with_carry(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  unsigned operation = instruction->operation, bits = sim_bits(instruction->type);
  bool is_signed = sim_is_signed(instruction->type);
  SIM_EACH_LANE (lane, lanes) {
    uint64_t a = sim_extend(sim_value(warp, &instruction->operands[1], lane), bits, is_signed);
    uint64_t b = sim_extend(sim_value(warp, &instruction->operands[2], lane), bits, is_signed);
    if (operation == MAD || operation == MADC) {
      a = product(instruction, a, b);
      b = sim_value(warp, &instruction->operands[3], lane);
    }
    unsigned __int128 left = a & sim_low_bits(bits), right = b & sim_low_bits(bits);
    right += operation >= ADDC ? warp->carry >> lane & 1 : 0;
    unsigned __int128 result = operation == SUB || operation == SUBC ? left - right : left + right;
    if (instruction->flags & SIM_VARIANT)
      warp->carry = (warp->carry & ~(1u << lane)) | (uint32_t)(result >> bits & 1) << lane;
    sim_set_value(warp, &instruction->operands[0], lane, (uint64_t)result);
  }
}

#define NUMBERS "u16|u32|u64|s16|s32|s64"
#define BITS "b16|b32|b64"
static const struct {
  const char *types, *operands, *modes;
} forms[] = {
    [ADD] = {NUMBERS "|u16x2|s16x2", "dss"},
    [SUB] = {NUMBERS, "dss"},
    [MUL] = {NUMBERS, "dss", "lo|hi|wide"},
    [MAD] = {NUMBERS, "dsss", "lo|hi|wide"},
    [AND] = {BITS "|pred", "dss"},
    [OR] = {BITS "|pred", "dss"},
    [XOR] = {BITS "|pred", "dss"},
    [NOT] = {BITS "|pred", "ds"},
    [SHL] = {BITS, "dss"},
    [SHR] = {BITS "|" NUMBERS, "dss"},
    [MIN] = {NUMBERS "|u16x2|s16x2", "dss"},
    [MAX] = {NUMBERS "|u16x2|s16x2", "dss"},
    [ABS] = {"s16|s32|s64", "ds"},
    [NEG] = {"s16|s32|s64", "ds"},
    [LOP3] = {"b32", "dsssi"},
    [DIV] = {NUMBERS, "dss"},
    [REM] = {NUMBERS, "dss"},
    [MUL24] = {"u32|s32", "dss", "lo|hi"},
    [MAD24] = {"u32|s32", "dsss", "lo|hi"},
    [SAD] = {NUMBERS, "dsss"},
    [CNOT] = {BITS, "ds"},
    [POPC] = {"b32|b64", "ds"},
    [CLZ] = {"b32|b64", "ds"},
    [BFIND] = {"u32|u64|s32|s64", "ds"},
    [BREV] = {"b32|b64", "ds"},
    [BFE] = {"u32|u64|s32|s64", "dsss"},
    [BFI] = {"b32|b64", "dssss"},
    [SZEXT] = {"u32|s32", "dss", "wrap|clamp"},
    [BMSK] = {"b32", "dss", "wrap|clamp"},
    [SHF] = {"b32", "dsss", "wrap|clamp"},
    [PRMT] = {"b32", "dsss"},
    [DP4A] = {"u32|s32", "dsss"},
    [DP2A] = {"u32|s32", "dsss", "lo|hi"},
    [ADDC] = {"u32|u64|s32|s64", "dss"},
    [SUBC] = {"u32|u64|s32|s64", "dss"},
    [MADC] = {"u32|u64|s32|s64", "dsss", "lo|hi"},
};

sim_handler *sim_decode_integer(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int operation = sim_opcode_among(decoder, OPCODES);
  if (operation < 0 || sim_is_float(sim_peek_type(decoder)))
    return NULL;
  instruction->operation = (uint8_t)operation;
  sim_type type = instruction->type = sim_need_type(decoder, forms[operation].types);
  if (forms[operation].modes)
    instruction->mode = (uint8_t)sim_need_choice(decoder, forms[operation].modes);
  sim_need_operands(decoder, forms[operation].operands);
  bool counts = operation == POPC || operation == CLZ || operation == BFIND;
  sim_need_width(decoder, &instruction->operands[0],
                 counts ? 32 : sim_bits(type) * (instruction->mode == WIDE ? 2 : 1));
  sim_need_width(decoder, &instruction->operands[1], sim_bits(type));

  if (operation == PRMT)
    instruction->mode = (uint8_t)(1 + sim_take_choice(decoder, "f4e|b4e|rc8|ecl|ecr|rc16"));
  if (operation == SHF && sim_need_choice(decoder, "r|l"))
    instruction->flags |= SIM_VARIANT;
  if (operation == BFIND)
    sim_take_flag(decoder, "shiftamt", SIM_VARIANT);
  if (operation == DP4A || operation == DP2A)
    instruction->second_type = sim_need_type(decoder, "u32|s32");
  if (operation == MIN || operation == MAX)
    sim_take_flag(decoder, "relu", SIM_RELU);
  if (operation <= MAD && type == SIM_S32)
    sim_take_flag(decoder, "sat", SIM_SATURATE);
  bool may_carry = operation == ADD || operation == SUB || operation == MAD || operation >= ADDC;
  if ((may_carry && sim_take_flag(decoder, "cc", SIM_VARIANT)) || operation >= ADDC)
    return run_with_carry;
  return type == SIM_PRED ? run_predicate : sim_is_pair(type) ? run_pair : run_integer;
}
