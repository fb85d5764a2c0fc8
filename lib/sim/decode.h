// Turns a mnemonic and its operands into a handler and its settings. Each family of instructions
// takes the modifiers that it models; one that is left over is an error that names it.
#ifndef TIRX_SIM_DECODE_H
#define TIRX_SIM_DECODE_H

#include "sim/parser.h"

enum { SIM_MAX_MODIFIERS = 24 };

typedef struct {
  sim_parser *parser;
  const sim_token *token;
  sim_instruction *instruction;
  sim_token opcode, modifiers[SIM_MAX_MODIFIERS];
  uint32_t modifier_count;
} sim_decoder;

void sim_decode(sim_parser *parser, const sim_token *token, sim_instruction *instruction);

// `choices` is a list such as "lo|hi|wide". These return a position in it, or -1.
int sim_opcode_among(const sim_decoder *decoder, const char *choices);
int sim_take_choice(sim_decoder *decoder, const char *choices);
int sim_need_choice(sim_decoder *decoder, const char *choices);

bool sim_take(sim_decoder *decoder, const char *choices);
bool sim_take_flag(sim_decoder *decoder, const char *choices, uint32_t flag);
// Takes the first modifier that is a type. It must be one of `allowed`, such as "u32|s32".
sim_type sim_need_type(sim_decoder *decoder, const char *allowed);
sim_type sim_peek_type(const sim_decoder *decoder);
sim_space sim_take_space(sim_decoder *decoder);
void sim_take_scope(sim_decoder *decoder, sim_scope fallback);
void sim_take_cache_hints(sim_decoder *decoder);
// Takes a modifier like "m64n256k16".
void sim_need_shape(sim_decoder *decoder, uint32_t out_shape[3]);
// For a family whose operands would make no sense with a modifier that it has not taken.
void sim_need_no_modifiers(sim_decoder *decoder);
void sim_need_architecture(sim_decoder *decoder, uint32_t lowest, uint32_t highest);

// Checks the operands against one letter each, and brings them into one form:
//   d a result      D one or more results, as a vector      a an address    i an immediate
//   s a value       S one or more values, as a vector       t a tensor map with coordinates
//   l a label       L a table of labels                     ? the rest may be left out
void sim_need_operands(sim_decoder *decoder, const char *signature);
void sim_need_items(sim_decoder *decoder, unsigned operand, uint32_t count);
// The operand of a wait_group, which goes to `count`.
void sim_need_group_count(sim_decoder *decoder);
// The .cta_group modifier, on which all of a kernel must agree. Sets SIM_PAIRED.
void sim_need_cta_group(sim_decoder *decoder);
// Refuses a register that is narrower than `bits`.
void sim_need_width(sim_decoder *decoder, const sim_operand *operand, unsigned bits);

_Noreturn void sim_refuse(sim_decoder *decoder, const char *format, ...) SIM_PRINTF(2);
_Noreturn void sim_unsupported(sim_decoder *decoder, const char *what);

// Each returns NULL if the instruction is not of its family.
typedef sim_handler *sim_family(sim_decoder *decoder);
sim_family sim_decode_move, sim_decode_integer, sim_decode_float, sim_decode_compare,
    sim_decode_convert, sim_decode_control, sim_decode_collective, sim_decode_load_store,
    sim_decode_atomic, sim_decode_barrier, sim_decode_mbarrier, sim_decode_fence, sim_decode_copy,
    sim_decode_bulk, sim_decode_tensor_map, sim_decode_warp_matrix, sim_decode_wgmma,
    sim_decode_tensor_memory, sim_decode_tcgen05_mma, sim_decode_launch_control;

sim_handler sim_call_external, sim_do_nothing, sim_store_asynchronously;

#endif
