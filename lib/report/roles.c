// Which role each line of PTX and SASS belongs to.
#include "report/code.h"

static uint32_t warps_of(const tirx_plan_annotation *role) {
  return role->first + role->count > 32
             ? 0
             : (uint32_t)(((UINT64_C(1) << role->count) - 1) << role->first);
}

// Single warps set up mbarriers for all, up to a barrier of the whole CTA.
static uint32_t end_of_setup(const tirx_sim_kernel *kernel, const uint32_t *warps) {
  bool has_initialized = false;
  for (uint32_t i = 0; i < tirx_sim_instruction_count(kernel); ++i) {
    const char *mnemonic = tirx_sim_instruction_at(kernel, i).mnemonic;
    has_initialized |= tirx_starts_with(mnemonic, "mbarrier.init");
    if (has_initialized &&
        (tirx_starts_with(mnemonic, "bar.sync") || tirx_starts_with(mnemonic, "barrier.")))
      return warps[i] == warps[0] ? i : 0;
  }
  return 0;
}

static void assign_ptx_roles(tirx_arena *arena, const tirx_code *code, uint32_t index,
                             tirx_listing *listing) {
  const tirx_plan *plan = code->program->plan;
  const tirx_sim_kernel *kernel = tirx_code_kernel(code, plan->kernels.items[index].name);
  if (!kernel)
    return;
  uint32_t count = tirx_sim_instruction_count(kernel), *warps = TIRX_NEW(arena, uint32_t, count);
  tirx_sim_launch launch = tirx_code_launch(arena, code, index);
  launch.dry_run = &(tirx_sim_dry_run){.out_warps = warps};
  tirx_sim_report refusal = {0};
  bool succeeded = tirx_sim_run(code->module, &launch, &refusal);
  tirx_sim_report_clear(&refusal);
  for (uint32_t a = 0; succeeded && a < plan->annotations.count; ++a) {
    const tirx_plan_annotation *role = &plan->annotations.items[a];
    if (role->kind != TIRX_PLAN_ROLE || role->kernel != index)
      continue;
    for (uint32_t i = end_of_setup(kernel, warps); i < count; ++i)
      if (warps[i] && !(warps[i] & ~warps_of(role)))
        listing->ptx_roles[tirx_sim_instruction_at(kernel, i).line] = role->name;
  }
}

// Jumps and padding may have the line of any role's code nearby.
static bool is_glue(const tirx_sass_line *line) {
  return !strcmp(line->opcode, "BRA") || !strcmp(line->opcode, "BSYNC") ||
         !strcmp(line->opcode, "NOP");
}

// The role that most of a block's instructions come from, by Boyer and Moore's vote; or NULL.
static const char *role_of_block(const tirx_listing *listing, intptr_t first, intptr_t end) {
  const char *leader = NULL;
  for (intptr_t i = first, lead = 0; i < end; ++i) {
    const tirx_sass_line *line = &listing->lines.items[i];
    const char *role = listing->ptx_roles[line->ptx_line];
    if (!role || is_glue(line))
      continue;
    leader = lead ? leader : role;
    lead += role == leader ? 1 : -1;
  }
  return leader;
}

void tirx_assign_roles(tirx_arena *arena, const tirx_code *code, tirx_listing *listing) {
  for (uint32_t i = 0; code->module && i < code->program->plan->kernels.count; ++i)
    assign_ptx_roles(arena, code, i, listing);
  // ptxas recomputes common values inside roles, so such a block stays with the one that enters it.
  const tirx_sass_line *before = NULL;
  for (intptr_t first = 0, end; first < listing->lines.count; first = end) {
    tirx_sass_line *lines = listing->lines.items;
    end = lines[first].opcode ? tirx_listing_block_end(listing, first) : first + 1;
    if (!lines[first].opcode)
      continue;
    const char *role = role_of_block(listing, first, end);
    if (!role && before && (!before->leaves || is_glue(&lines[first])) &&
        before->kernel == lines[first].kernel)
      role = before->role;
    for (intptr_t i = first; role && i < end; ++i)
      lines[i].role = role;
    before = &lines[end - 1];
  }
}
