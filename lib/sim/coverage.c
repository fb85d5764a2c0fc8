#include "sim/coverage.h"

#include <string.h>

static const char *const swizzle_names[] = {
    "none", "32B", "64B", "128B", "128B-atom-32B", "128B-atom-32B-flip-8B", "128B-atom-64B"};

void sim_cover_mode(sim_warp *warp, const char *format, ...) {
  sim_run *run = warp->run;
  if (!run->coverage)
    return;
  va_list arguments;
  va_start(arguments, format);
  char *mode = sim_format_list(&run->heap, format, arguments);
  va_end(arguments);
  sim_coverage *coverage = &run->coverage[sim_instruction_index(warp)];
  for (uint32_t i = 0; i < coverage->mode_count; ++i)
    if (strcmp(coverage->modes[i], mode) == 0) {
      sim_free(&run->heap, mode);
      return;
    }
  *SIM_APPEND(&run->heap, coverage->modes, coverage->mode_count) = mode;
}

void sim_cover_matrix(sim_warp *warp, const char *operand, const sim_shared_matrix *matrix) {
  sim_cover_mode(warp, "%s %u-bit %s-major swizzle=%s", operand, matrix->container_bits,
                 matrix->transposed ? "MN" : "K", swizzle_names[matrix->swizzle]);
}

void sim_cover_tensor_map(sim_warp *warp, const tirx_sim_tensor_map *map) {
  sim_cover_mode(warp, "swizzle=%s", swizzle_names[map->swizzle]);
}

void sim_report_coverage(const sim_run *run) {
  for (uint32_t index = 0; run->coverage && index < run->kernel->code_size; ++index) {
    const sim_instruction *instruction = &run->kernel->code[index];
    const sim_coverage *coverage = &run->coverage[index];
    if (coverage->executed && instruction->mnemonic)
      run->launch->on_executed(instruction->line, instruction->mnemonic, NULL);
    for (uint32_t i = 0; i < coverage->mode_count; ++i)
      run->launch->on_executed(instruction->line, instruction->mnemonic, coverage->modes[i]);
  }
}
