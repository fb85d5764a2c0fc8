// What a kernel holds of an SM: warps, registers, shared memory and tensor memory.
#include "ir/ir.h"
#include "report/model.h"

#include <ctype.h>
#include <stdlib.h>

intptr_t tirx_role_position(const tirx_kernel_report *kernel, const char *name) {
  for (intptr_t i = 1; name && i < kernel->roles.count; ++i)
    if (!strcmp(kernel->roles.items[i].name, name))
      return i;
  return 0;
}

// The number before `words` in ptxas's paragraph on the kernel.
static int logged_number(tirx_arena *arena, const char *log, const char *kernel,
                         const char *words) {
  const char *start = strstr(log, tirx_arena_format(arena, "entry function '%s'", kernel));
  const char *at = start ? strstr(start, words) : NULL;
  while (at && isdigit((unsigned char)at[-1]))
    --at;
  return at ? (int)strtol(at, NULL, 10) : 0;
}

static void add_buffer(tirx_arena *arena, tirx_reported_buffers *buffers,
                       const tirx_plan_annotation *range) {
  tirx_reported_buffer buffer = {range->name, range->first, range->count,
                                 range->slot_size ? range->count / range->slot_size : 1};
  TIRX_PUSH(arena, buffers, buffer);
  intptr_t at = buffers->count - 1;
  for (; at && buffers->items[at - 1].offset > buffer.offset; --at)
    buffers->items[at] = buffers->items[at - 1];
  buffers->items[at] = buffer;
}

static void read_annotations(tirx_arena *arena, const tirx_plan *plan, tirx_kernel_report *kernel) {
  const tirx_kernel_report outline = *kernel;
  int budget = tirx_launch_registers(kernel->warps);
  memset(&kernel->roles, 0, sizeof kernel->roles);
  TIRX_PUSH(arena, &kernel->roles,
            (tirx_reported_role){TIRX_COMMON_ROLE, 0, kernel->warps, budget});
  TIRX_EACH (range, plan->annotations) {
    if (range->kernel != kernel->index)
      continue;
    if (range->kind != TIRX_PLAN_ROLE) {
      add_buffer(arena, range->kind == TIRX_PLAN_SHARED_RANGE ? &kernel->shared : &kernel->tensor,
                 range);
      continue;
    }
    tirx_reported_role role = {range->name, (int)range->first, (int)range->count, budget};
    TIRX_EACH (stated, outline.roles)
      if (stated->first_warp == role.first_warp && stated->register_budget)
        role.register_budget = stated->register_budget;
    TIRX_PUSH(arena, &kernel->roles, role);
  }
}

static int registers_named(const char *text) {
  int64_t count = 0;
  for (const char *at = text; (at = strchr(at + 1, 'R'));)
    if (!isalnum((unsigned char)at[-1]) && at[-1] != '.' && isdigit((unsigned char)at[1]))
      count = tirx_max(count, strtol(at + 1, NULL, 10) + 1);
  return (int)count;
}

static void read_instructions(const tirx_listing *listing, tirx_kernel_report *kernel) {
  TIRX_EACH (line, listing->lines) {
    if (!line->opcode || !line->kernel || strcmp(line->kernel, kernel->name) != 0)
      continue;
    tirx_reported_role *role = &kernel->roles.items[tirx_role_position(kernel, line->role)];
    role->instructions += strcmp(line->opcode, "NOP") != 0;
    role->registers = (int)tirx_max(role->registers, registers_named(line->text));
    role->spill_stores += !strcmp(line->opcode, "STL");
    role->spill_loads += !strcmp(line->opcode, "LDL");
  }
}

static void find_occupancy(const tirx_target *target, tirx_kernel_report *kernel) {
  int64_t warp_registers =
      tirx_round_up(tirx_max(kernel->registers, 1), TIRX_REGISTER_UNIT) * TIRX_WARP_LANES;
  const struct {
    const char *name;
    int64_t ctas;
  } limits[] = {
      {"CTAs", TIRX_SM_CTAS},
      {"warps", TIRX_SM_WARPS / kernel->warps},
      {"shared memory", (target->shared_bytes + TIRX_RESERVED_SHARED_BYTES) /
                            (kernel->shared_bytes + TIRX_RESERVED_SHARED_BYTES)},
      {"registers", TIRX_SM_REGISTERS / TIRX_SM_PARTITIONS / warp_registers * TIRX_SM_PARTITIONS /
                        kernel->warps},
      {"tensor memory",
       kernel->tensor_columns ? target->tensor_columns / kernel->tensor_columns : TIRX_SM_CTAS},
  };
  intptr_t least = 0;
  for (intptr_t i = 1; i < TIRX_COUNT(limits); ++i)
    least = limits[i].ctas < limits[least].ctas ? i : least;
  kernel->resident_ctas = (int)tirx_max(limits[least].ctas, 1);
  kernel->occupancy_limit = limits[least].name;
}

void tirx_find_resources(tirx_arena *arena, const tirx_report_inputs *inputs,
                         const tirx_target *target, tirx_kernel_report *kernel) {
  const tirx_plan *plan = inputs->code->program->plan;
  const tirx_plan_kernel *planned = &plan->kernels.items[kernel->index];
  const uint32_t *block = planned->block, *cluster = planned->cluster;
  kernel->name = planned->name;
  kernel->warps = (int)(block[0] * block[1] * block[2] + TIRX_WARP_LANES - 1) / TIRX_WARP_LANES;
  kernel->cluster = (int)(cluster[0] * cluster[1] * cluster[2]);
  kernel->shared_bytes = planned->shared_bytes;
  kernel->registers = logged_number(arena, inputs->assembler_log, kernel->name, " registers");
  kernel->spilled_bytes =
      logged_number(arena, inputs->assembler_log, kernel->name, " bytes spill stores");
  read_annotations(arena, plan, kernel);
  read_instructions(inputs->listing, kernel);
  find_occupancy(target, kernel);
}
