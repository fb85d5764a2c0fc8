// A dependent launch may overlap the launch before it. That one has in fact run to its end, so its
// accesses are not on record: the rule is that no global access may come before its completion.
#include "sim/finding.h"

void sim_await_earlier_grid(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  if (!warp->run->launch->is_dependent || !lanes)
    return;
  sim_learn(warp, lanes, warp->cluster->earlier_grid_agent, SIM_ORDERED, 1);
  warp->run->has_awaited_earlier_grid = true;
}

void sim_check_after_earlier_grid(const sim_access *access, sim_place place) {
  sim_run *run = access->warp->run;
  if (sim_clock_time(access->view, access->warp->cluster->earlier_grid_agent, SIM_ORDERED) ||
      sim_is_recorded(run, access->record.instruction, TIRX_SIM_RACE))
    return;
  sim_object(run, access->record.instruction, TIRX_SIM_RACE,
             "race at %s\n  first: the kernel before, which a dependent launch may overlap\n"
             "  then: %s by %s\n  no griddepcontrol.wait lies between them",
             sim_name_place(run, place), access->record.flags & SIM_WRITES ? "write" : "read",
             sim_name_record(run, &access->record, 1u << access->lane));
}

void sim_check_earlier_grid_awaited(sim_run *run) {
  if (run->launch->is_dependent && !run->has_awaited_earlier_grid)
    sim_object(run, 0, TIRX_SIM_RACE,
               "kernel '%s' is a dependent launch, but none of its threads executes "
               "griddepcontrol.wait\n  so what follows it may overlap the kernel before it",
               run->kernel->interface.name);
}
