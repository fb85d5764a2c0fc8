// Cluster launch control. A cluster can be cancelled while it is not yet resident.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

enum { RESPONSE_BYTES = 16, FAILURE_ODDS = 16 };
enum { X, Y, Z, ALL_AXES, IS_CANCELED };

// The response is opaque; this is the hardware's: x, y | z << 16, success, 0.
static void try_cancel(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_run *run = warp->run;
  SIM_EACH_LANE (lane, lanes) {
    if (warp->cta->cancel_failed)
      sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
               "the CTA tries to cancel a cluster after it has seen an attempt fail");
    uint32_t response[4] = {0}, position[3];
    // An attempt may fail although clusters remain, which then start as usual.
    if (run->next_cluster < run->cluster_count && sim_random(run, FAILURE_ODDS)) {
      sim_cluster_position(run, run->next_cluster++, position);
      response[0] = position[0] * run->cluster_shape[0];
      response[1] = position[1] * run->cluster_shape[1] | position[2] * run->cluster_shape[2] << 16;
      response[2] = 1;
    }
    sim_place target = sim_locate_shared(warp, lane, instruction->space,
                                         sim_address(warp, &instruction->operands[0], lane),
                                         RESPONSE_BYTES, RESPONSE_BYTES);
    sim_place signal = sim_locate_shared(warp, lane, instruction->space,
                                         sim_address(warp, &instruction->operands[1], lane), 8, 8);
    uint32_t ranks = instruction->flags & SIM_MULTICAST ? (uint32_t)sim_low_bits(run->cluster_size)
                                                        : 1u << warp->cta->rank;
    SIM_EACH_LANE (rank, ranks) {
      sim_mbarrier *mbarrier = sim_find_mbarrier(warp, lane, sim_in_rank(warp, lane, signal, rank));
      sim_access write =
          sim_start_copy(warp, lane, mbarrier, RESPONSE_BYTES, SIM_WRITES | SIM_ASYNC_PROXY);
      memcpy(sim_touch(&write, sim_in_rank(warp, lane, target, rank), RESPONSE_BYTES), response,
             RESPONSE_BYTES);
    }
  }
}

static void query_cancel(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *results = &instruction->operands[0];
  SIM_EACH_LANE (lane, lanes) {
    uint32_t response[4] = {0};
    sim_gather_bytes(warp, results + 1, RESPONSE_BYTES, lane, (uint8_t *)response);
    bool canceled = response[2] & 1;
    uint32_t fields[] = {response[0], response[1] & 0xffff, response[1] >> 16, 0, canceled};
    if (!canceled)
      fields[X] = fields[Y] = fields[Z] = UINT32_MAX;
    if (!canceled && instruction->operation == IS_CANCELED)
      warp->cta->cancel_failed = true;
    for (uint32_t i = 0; i < results->count; ++i)
      sim_set_value(warp, &results->items[i], lane,
                    fields[instruction->operation == ALL_AXES ? i : instruction->operation]);
  }
}

sim_handler *sim_decode_launch_control(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "clusterlaunchcontrol") < 0)
    return NULL;
  sim_need_architecture(decoder, 100, UINT32_MAX);
  sim_need_choice(decoder, "b128");
  if (sim_need_choice(decoder, "query_cancel|try_cancel")) {
    decoder->parser->kernel->communicates = true;
    sim_need_choice(decoder, "async");
    sim_need_choice(decoder, "mbarrier::complete_tx::bytes");
    sim_take_flag(decoder, "multicast::cluster::all", SIM_MULTICAST);
    instruction->space = sim_take_space(decoder);
    sim_need_operands(decoder, "aa");
    return try_cancel;
  }
  instruction->operation = (uint8_t)sim_need_choice(
      decoder,
      "get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z|get_first_ctaid|is_canceled");
  if (instruction->operation == ALL_AXES)
    sim_need_choice(decoder, "v4");
  sim_need_type(decoder, instruction->operation == IS_CANCELED ? "pred" : "b32");
  sim_need_operands(decoder, "DS");
  sim_need_items(decoder, 0, instruction->operation == ALL_AXES ? 4 : 1);
  sim_need_items(decoder, 1, 1);
  sim_need_width(decoder, &instruction->operands[1], 128);
  return query_cancel;
}
