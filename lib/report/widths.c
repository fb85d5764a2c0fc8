// ptxas joins neighbouring accesses to shared memory into wider ones, which changes their
// conflicts. So the SASS says which of the PTX's loads and stores are left, and how wide they are.
#include "report/model.h"

#include <math.h>

typedef struct {
  uint32_t count, bytes; // of the SASS instructions that have its line
} survivors;

static uint32_t bytes_of(const char *text) {
  return strstr(text, ".128 ")                          ? 16
         : strstr(text, ".64 ")                         ? 8
         : strstr(text, ".U16") || strstr(text, ".S16") ? 2
         : strstr(text, ".U8") || strstr(text, ".S8")   ? 1
                                                        : 4;
}

// Within code that has no branch. Unrolling repeats all of it, and so multiplies the bytes moved.
static void match_run(tirx_instruction_cost *run, intptr_t count, const char *mnemonic,
                      const survivors *by_line) {
  double ptx_bytes = 0, sass_bytes = 0;
  for (tirx_instruction_cost *cost = run; cost < run + count; ++cost)
    if (tirx_starts_with(cost->instruction.mnemonic, mnemonic)) {
      survivors left = by_line[cost->instruction.line];
      ptx_bytes += cost->instruction.bytes;
      sass_bytes += left.count * left.bytes;
    }
  for (tirx_instruction_cost *cost = run; sass_bytes > 0 && cost < run + count; ++cost)
    if (tirx_starts_with(cost->instruction.mnemonic, mnemonic)) {
      survivors left = by_line[cost->instruction.line];
      cost->survival = fmin(left.count / fmax(round(sass_bytes / ptx_bytes), 1), 1);
      if (left.bytes > cost->instruction.bytes)
        cost->instruction.bytes = left.bytes;
    }
}

void tirx_match_shared_accesses(tirx_model *model) {
  const tirx_listing *listing = model->inputs->listing;
  survivors *by_line = TIRX_NEW(model->arena, survivors, listing->ptx_line_count + 1);
  TIRX_EACH (line, listing->lines)
    if (line->opcode && (!strcmp(line->opcode, "LDS") || !strcmp(line->opcode, "STS")))
      by_line[line->ptx_line] =
          (survivors){by_line[line->ptx_line].count + 1, bytes_of(line->text)};
  tirx_instruction_cost *costs = model->costs.items;
  for (intptr_t first = 0, end = 1; end <= model->costs.count; ++end) {
    if (end < model->costs.count && !tirx_starts_with(costs[end].instruction.mnemonic, "bra"))
      continue;
    match_run(costs + first, end - first, "ld.shared.", by_line);
    match_run(costs + first, end - first, "st.shared.", by_line);
    first = end;
  }
}
