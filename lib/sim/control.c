// Branches, exits, register budgets, and hints that change nothing.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

void sim_do_nothing(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)warp, (void)instruction, (void)lanes;
}

void sim_call_external(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!strcmp(instruction->mnemonic, "__assertfail"))
    sim_stop(warp, lanes, TIRX_SIM_TRAP, "an assertion failed");
  sim_stop(warp, lanes, TIRX_SIM_UNSUPPORTED,
           "the simulator does not model the external function '%s'", instruction->mnemonic);
}

static void branch(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_branch(warp, lanes, (uint32_t)instruction->operands[0].value);
}

static void branch_by_index(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *index = &instruction->operands[0], *targets = index + 1;
  while (lanes) {
    uint32_t chosen = sim_word(warp, index, sim_first_lane(lanes)), group = 0;
    SIM_EACH_LANE (lane, lanes)
      group |= (uint32_t)(sim_word(warp, index, lane) == chosen) << lane;
    if (chosen >= targets->count)
      sim_stop(warp, group, TIRX_SIM_OPERAND, "index %u is outside a table of %u branch targets",
               chosen, targets->count);
    sim_branch(warp, group, (uint32_t)targets->items[chosen].value);
    lanes &= ~group;
  }
}

static void exit_threads(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  sim_exit_lanes(warp, lanes);
}

static void trap(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  sim_stop(warp, lanes, TIRX_SIM_TRAP, "the kernel trapped");
}

static void create_policy(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_write(warp, &instruction->operands[0], (sim_values){0}, lanes);
}

// SIM_VARIANT is .inc.
static void set_register_budget(sim_warp *warp, const sim_instruction *instruction,
                                uint32_t lanes) {
  if (!sim_converge(warp, lanes, SIM_ALL_LANES))
    return;
  uint64_t wanted = instruction->operands[0].value;
  uint32_t held = warp->register_budget;
  if (wanted < 24 || wanted > 256 || wanted % 8)
    sim_stop(warp, 0, TIRX_SIM_REGISTERS, "a register budget is a multiple of 8 from 24 to 256");
  if (instruction->flags & SIM_VARIANT ? wanted < held : wanted > held)
    sim_stop(warp, 0, TIRX_SIM_REGISTERS, "the warp holds %u registers, so it cannot %s to %u",
             held, wanted < held ? "increase" : "decrease", (uint32_t)wanted);
  if (wanted > held + warp->cta->spare_registers) {
    sim_retry(warp, SIM_AT_REGISTER_POOL, (uint32_t)wanted - held);
    return;
  }
  warp->cta->spare_registers += held - (uint32_t)wanted;
  warp->register_budget = (uint32_t)wanted;
  warp->budget_changes = warp->budget_changes * 257 + (uint32_t)wanted;
  warp->cluster->changed = true;
}

static sim_handler *decode_register_budget(sim_decoder *decoder) {
  sim_need_architecture(decoder, 90, UINT32_MAX);
  decoder->instruction->flags |= sim_need_choice(decoder, "dec|inc") ? SIM_VARIANT : 0;
  sim_need_choice(decoder, "sync");
  sim_need_choice(decoder, "aligned");
  sim_need_type(decoder, "u32");
  sim_need_operands(decoder, "i");
  return set_register_budget;
}

sim_handler *sim_decode_control(sim_decoder *decoder) {
  enum { BRA, BRX, RET, EXIT, TRAP, BRKPT, SETMAXNREG, CREATEPOLICY, NANOSLEEP, GRIDDEPCONTROL };
  switch (sim_opcode_among(decoder, "bra|brx|ret|exit|trap|brkpt|setmaxnreg|createpolicy|nanosleep|"
                                    "griddepcontrol|prefetch|prefetchu|pmevent|applypriority")) {
  case -1:
    return NULL;
  case BRA:
    sim_take(decoder, "uni");
    sim_need_operands(decoder, "l");
    return branch;
  case BRX:
    sim_need_choice(decoder, "idx");
    sim_take(decoder, "uni");
    sim_need_operands(decoder, "sL");
    return branch_by_index;
  case RET:
  case EXIT:
    sim_take(decoder, "uni");
    sim_need_operands(decoder, "");
    return exit_threads;
  case TRAP:
  case BRKPT:
    sim_need_operands(decoder, "");
    return trap;
  case SETMAXNREG:
    return decode_register_budget(decoder);
  case CREATEPOLICY:
    sim_take_cache_hints(decoder);
    sim_need_choice(decoder, "fractional");
    sim_need_type(decoder, "b64");
    sim_need_operands(decoder, "d?s");
    return create_policy;
  case NANOSLEEP:
    sim_need_type(decoder, "u32");
    sim_need_operands(decoder, "s");
    return sim_do_nothing;
  case GRIDDEPCONTROL: // a dependent launch is checked as if it started with the one before
    return sim_need_choice(decoder, "launch_dependents|wait") ? sim_await_earlier_grid
                                                              : sim_do_nothing;
  default:
    sim_take_space(decoder);
    sim_take_cache_hints(decoder);
    sim_take(decoder, "L1|L2|tensormap|mask");
    return sim_do_nothing;
  }
}
