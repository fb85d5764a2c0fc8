#include "sim/finding.h"

#include <inttypes.h>

const char *tirx_sim_kind_name(tirx_sim_kind kind) {
  static const char *const names[TIRX_SIM_KIND_COUNT] = {
      [TIRX_SIM_OK] = "ok",
      [TIRX_SIM_SYNTAX] = "syntax",
      [TIRX_SIM_UNSUPPORTED] = "unsupported",
      [TIRX_SIM_LAUNCH] = "launch",
      [TIRX_SIM_LIMIT] = "limit",
      [TIRX_SIM_RACE] = "race",
      [TIRX_SIM_PROXY_FENCE] = "proxy-fence",
      [TIRX_SIM_TCGEN05_FENCE] = "tcgen05-fence",
      [TIRX_SIM_IN_FLIGHT] = "in-flight",
      [TIRX_SIM_DEADLOCK] = "deadlock",
      [TIRX_SIM_BARRIER] = "barrier",
      [TIRX_SIM_OUT_OF_BOUNDS] = "out-of-bounds",
      [TIRX_SIM_MISALIGNED] = "misaligned",
      [TIRX_SIM_UNINITIALIZED] = "uninitialized",
      [TIRX_SIM_DIVERGENCE] = "divergence",
      [TIRX_SIM_LIFETIME] = "lifetime",
      [TIRX_SIM_REGISTERS] = "registers",
      [TIRX_SIM_OPERAND] = "operand",
      [TIRX_SIM_TRAP] = "trap",
  };
  return (unsigned)kind < TIRX_SIM_KIND_COUNT ? names[kind] : "unknown";
}

// "lanes 0-3, 8"
static const char *name_members(sim_run *run, const char *noun, uint32_t members) {
  const char *text = sim_format(&run->heap, "%s%s", noun, sim_lane_count(members) > 1 ? "s" : "");
  for (const char *separator = " "; members; separator = ", ") {
    unsigned first = sim_first_lane(members), last = first;
    while (last < 31 && members >> (last + 1) & 1)
      ++last;
    text = first == last ? sim_format(&run->heap, "%s%s%u", text, separator, first)
                         : sim_format(&run->heap, "%s%s%u-%u", text, separator, first, last);
    members &= (uint32_t)~sim_low_bits(last + 1);
  }
  return text;
}

const char *sim_name_lanes(sim_run *run, uint32_t lanes) {
  return name_members(run, "lane", lanes);
}

static bool covers(const tirx_sim_label *label, tirx_sim_label_kind kind, uint64_t at) {
  return label->kind == kind && label->name && at >= label->begin &&
         at - label->begin < label->size;
}

// Buffers may share storage, so every label that covers the spot is named.
static const char *name_labels(sim_run *run, tirx_sim_label_kind kind, uint64_t at,
                               const char *unit) {
  const char *text = NULL;
  for (size_t i = 0; i < run->launch->label_count; ++i) {
    const tirx_sim_label *label = &run->launch->labels[i];
    if (!covers(label, kind, at))
      continue;
    uint64_t within = at - label->begin;
    const char *name = label->name;
    if (label->slot_size) {
      name = sim_format(&run->heap, "%s[%" PRIu64 "]", name, within / label->slot_size);
      within %= label->slot_size;
    }
    if (unit && within)
      name = sim_format(&run->heap, "%s + %" PRIu64 " %s", name, within, unit);
    text = text ? sim_format(&run->heap, "%s or %s", text, name) : name;
  }
  return text;
}

static const char *name_cta(sim_run *run, uint32_t cluster, uint32_t rank) {
  uint32_t position[3];
  sim_cluster_position(run, cluster, position);
  for (int axis = 0; axis < 3; rank /= run->cluster_shape[axis++])
    position[axis] = position[axis] * run->cluster_shape[axis] + rank % run->cluster_shape[axis];
  return sim_format(&run->heap, "CTA (%u, %u, %u)", position[0], position[1], position[2]);
}

const char *sim_name_cta(const sim_cta *cta) {
  return name_cta(cta->cluster->run, cta->cluster->index, cta->rank);
}

static const char *with_role(sim_run *run, uint32_t warp, const char *members) {
  const char *role = name_labels(run, TIRX_SIM_LABEL_WARPS, warp, NULL);
  return role ? sim_format(&run->heap, "%s (%s)", role, members) : members;
}

const char *sim_name_warp(sim_run *run, uint32_t cluster, uint32_t warp, uint32_t lanes) {
  const char *members = sim_format(&run->heap, "warp %u", warp % run->cta_warps);
  if (lanes && lanes != SIM_ALL_LANES)
    members = sim_format(&run->heap, "%s, %s", members, sim_name_lanes(run, lanes));
  return sim_format(&run->heap, "%s of %s", with_role(run, warp % run->cta_warps, members),
                    name_cta(run, cluster, warp / run->cta_warps));
}

const char *sim_name_warps(const sim_cta *cta, uint32_t warps) {
  sim_run *run = cta->cluster->run;
  const char *text = NULL;
  while (warps) {
    unsigned first = sim_first_lane(warps);
    const char *role = with_role(run, first, "");
    uint32_t group = 0;
    SIM_EACH_LANE (warp, warps)
      group |= (uint32_t)!strcmp(role, with_role(run, warp, "")) << warp;
    const char *name = with_role(run, first, name_members(run, "warp", group));
    text = text ? sim_format(&run->heap, "%s and %s", text, name) : name;
    warps &= ~group;
  }
  return sim_format(&run->heap, "%s of %s", text ? text : "no warp", sim_name_cta(cta));
}

const char *sim_name_instruction(sim_run *run, uint32_t index) {
  const sim_instruction *instruction = &run->kernel->code[index];
  const tirx_sim_module *module = run->module;
  for (uint32_t i = 0; instruction->source_line && i < module->file_count; ++i)
    if (module->files[i].number == instruction->source_file)
      return sim_format(&run->heap, "'%s' at %s:%u:%u (%s:%u)", instruction->mnemonic,
                        module->files[i].name, instruction->source_line, instruction->source_column,
                        module->name, instruction->line);
  return sim_format(&run->heap, "'%s' at %s:%u", instruction->mnemonic, module->name,
                    instruction->line);
}

const char *sim_name_record(sim_run *run, const sim_record *record, uint32_t lanes) {
  return sim_format(&run->heap, "%s: %s", sim_name_warp(run, record->cluster, record->warp, lanes),
                    sim_name_instruction(run, record->instruction));
}

static const char *name_shared(sim_run *run, uint64_t offset) {
  for (uint32_t i = 0; i < run->kernel->shared_variable_count; ++i) {
    const sim_shared_variable *variable = &run->kernel->shared_variables[i];
    if (offset - variable->offset < variable->size)
      return sim_format(&run->heap, "%s + %" PRIu64 " bytes", variable->name,
                        offset - variable->offset);
  }
  int64_t dynamic = (int64_t)offset - run->dynamic_shared_base;
  const char *name = name_labels(run, TIRX_SIM_LABEL_SHARED, (uint64_t)dynamic, "bytes");
  return name ? name : sim_format(&run->heap, "dynamic shared byte %" PRId64, dynamic);
}

const char *sim_name_place(sim_run *run, sim_place place) {
  const sim_region *region = place.region;
  if (region->space == SIM_SHARED)
    return sim_format(&run->heap, "%s in the shared memory of %s", name_shared(run, place.offset),
                      sim_name_cta(region->cta));
  if (region->space != SIM_TENSOR)
    return sim_format(&run->heap, "byte %" PRIu64 " of %s", place.offset, region->name);
  unsigned column = place.offset % SIM_TENSOR_COLUMNS;
  unsigned lane = (unsigned)(place.offset / SIM_TENSOR_COLUMNS * SIM_TENSOR_BAND);
  const char *name = name_labels(run, TIRX_SIM_LABEL_TMEM, column, "columns");
  return sim_format(&run->heap, "%s%scolumn %u, lanes %u-%u in the tensor memory of %s",
                    name ? name : "", name ? " at " : "", column, lane, lane + SIM_TENSOR_BAND - 1,
                    sim_name_cta(region->cta));
}

const char *sim_name_mbarrier(const sim_mbarrier *mbarrier) {
  sim_run *run = mbarrier->cta->cluster->run;
  return sim_format(&run->heap, "mbarrier %s of %s", name_shared(run, mbarrier->offset),
                    sim_name_cta(mbarrier->cta));
}

void sim_stop(sim_warp *warp, uint32_t lanes, tirx_sim_kind kind, const char *format, ...) {
  sim_run *run = warp->run;
  va_list arguments;
  va_start(arguments, format);
  const char *text = sim_format_list(&run->heap, format, arguments);
  va_end(arguments);
  sim_fail(&run->heap, kind, "%s\n  in %s: %s", text,
           sim_name_warp(run, warp->cluster->index, warp->cluster_index, lanes),
           sim_name_instruction(run, sim_instruction_index(warp)));
}

void sim_object(sim_run *run, uint32_t instruction, tirx_sim_kind kind, const char *format, ...) {
  if (sim_is_recorded(run, instruction, kind))
    return;
  va_list arguments;
  va_start(arguments, format);
  const char *text = sim_format_list(&run->heap, format, arguments);
  va_end(arguments);
  if (!(run->launch->tolerated_kinds >> kind & 1))
    sim_fail(&run->heap, kind, "%s", text);
  run->tolerated[instruction] |= 1u << kind;
  char *before = run->tolerated_text;
  run->tolerated_text = sim_format(&run->heap, "%s%s%s: %s", before ? before : "",
                                   before ? "\n" : "", tirx_sim_kind_name(kind), text);
  sim_free(&run->heap, before);
}
