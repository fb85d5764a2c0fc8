// What each thread knows of the others. A lane's own past is not in its view, which lets lanes
// share one; it enters a clock when the lane releases.
#include "sim/machine.h"

uint32_t sim_new_agents(sim_cluster *cluster, uint32_t count) {
  cluster->agent_count += count;
  return cluster->agent_count - count;
}

uint32_t sim_tick(sim_cluster *cluster) {
  if (cluster->now == INT32_MAX)
    sim_fail(&cluster->run->heap, TIRX_SIM_LIMIT, "a cluster may synchronize 2^31 times");
  return ++cluster->now;
}

uint32_t sim_next_group(const sim_views views, uint32_t *lanes) {
  const sim_clock *first = views[sim_first_lane(*lanes)];
  uint32_t group = 0;
  SIM_ALL (lane)
    group |= (uint32_t)(views[lane] == first) << lane;
  group &= *lanes;
  *lanes &= ~group;
  return group;
}

void sim_set_views(sim_warp *warp, sim_views views, uint32_t lanes, sim_clock *clock) {
  if (clock)
    clock->references += sim_lane_count(lanes);
  while (lanes) {
    uint32_t group = sim_next_group(views, &lanes);
    sim_clock *old = views[sim_first_lane(group)];
    if (old == clock && !old)
      continue;
    if (old)
      old->references -= sim_lane_count(group) - 1;
    sim_clock_drop(&warp->run->heap, &old);
    SIM_EACH_LANE (lane, group)
      views[lane] = clock;
  }
}

sim_clock *sim_edit_group(sim_warp *warp, sim_views views, uint32_t group) {
  sim_clock *old = views[sim_first_lane(group)], *clock = old;
  uint32_t others = sim_lane_count(group) - 1;
  if (old)
    old->references -= others;
  sim_clock_edit(warp->cluster, &clock)->references += others;
  if (clock != old)
    SIM_EACH_LANE (lane, group)
      views[lane] = clock;
  return clock;
}

void sim_learn(sim_warp *warp, uint32_t lanes, uint32_t agent, sim_sense sense, uint32_t time) {
  while (lanes) {
    uint32_t group = sim_next_group(warp->views, &lanes);
    if (sim_clock_time(warp->views[sim_first_lane(group)], agent, sense) < time)
      sim_edit_group(warp, warp->views, group)->times[agent][sense] = time;
  }
}

static void join_views(sim_warp *warp, sim_clock *target, const sim_views views, uint32_t lanes,
                       bool relaxed) {
  while (lanes)
    sim_clock_join(warp->cluster, target, views[sim_first_lane(sim_next_group(views, &lanes))],
                   relaxed);
}

void sim_release(sim_warp *warp, uint32_t lanes, sim_clock **target, bool relaxed) {
  sim_clock *clock = sim_clock_edit(warp->cluster, target);
  join_views(warp, clock, warp->views, lanes, relaxed);
  if (relaxed)
    join_views(warp, clock, warp->released, lanes, false);
  for (sim_sense sense = SIM_ORDERED; sense <= (relaxed ? SIM_ORDERED : SIM_VISIBLE); ++sense) {
    SIM_EACH_LANE (lane, lanes)
      clock->times[warp->agent + lane][sense] = warp->time;
    clock->times[warp->agent + SIM_LANES][sense] = warp->time;
    SIM_EACH_LANE (lane, warp->copy_agent ? lanes : 0)
      sim_clock_raise(clock, warp->copy_agent + lane, sense, warp->copies_done[lane]);
  }
  warp->time = sim_tick(warp->cluster);
  warp->cluster->idle_rounds = 0;
}

static void join_into(sim_warp *warp, sim_views views, uint32_t lanes, const sim_clock *source,
                      bool relaxed) {
  while (lanes) {
    uint32_t group = sim_next_group(views, &lanes);
    const sim_clock *view = views[sim_first_lane(group)];
    if (view != source && (!view || view->last_joined != source->version))
      sim_clock_join(warp->cluster, sim_edit_group(warp, views, group), source, relaxed);
  }
}

void sim_acquire(sim_warp *warp, uint32_t lanes, const sim_clock *source, bool relaxed) {
  if (!source)
    return;
  join_into(warp, warp->views, lanes, source, relaxed);
  if (relaxed && warp->run->kernel->has_acquire_fence)
    join_into(warp, warp->observed, lanes, source, false);
}

void sim_synchronize(sim_warp *warp, uint32_t lanes) {
  sim_clock *clock = NULL;
  uint32_t idle_rounds = warp->cluster->idle_rounds;
  sim_release(warp, lanes, &clock, false);
  warp->cluster->idle_rounds = idle_rounds; // a polling loop may hold a bar.warp.sync
  sim_set_views(warp, warp->views, lanes, clock);
  sim_clock_drop(&warp->run->heap, &clock);
}

void sim_pool_views(sim_warp *warp) {
  uint32_t rest = SIM_ALL_LANES;
  sim_next_group(warp->views, &rest);
  if (!rest)
    return;
  sim_clock *clock = sim_clock_share(warp->views[0]);
  join_views(warp, sim_clock_edit(warp->cluster, &clock), warp->views, rest, false);
  sim_set_views(warp, warp->views, SIM_ALL_LANES, clock);
  sim_clock_drop(&warp->run->heap, &clock);
}

void sim_commit_group(sim_warp *warp, sim_groups **groups, uint32_t lanes, uint32_t time) {
  if (!*groups)
    *groups = sim_allocate(&warp->run->heap, sizeof **groups);
  SIM_EACH_LANE (lane, lanes)
    (*groups)->times[lane][(*groups)->counts[lane]++ % SIM_GROUP_HISTORY] = time;
}

uint32_t sim_group_time(const sim_groups *groups, unsigned lane, uint32_t pending) {
  if (!groups || groups->counts[lane] <= pending)
    return 0;
  return groups->times[lane][(groups->counts[lane] - pending - 1) % SIM_GROUP_HISTORY];
}
