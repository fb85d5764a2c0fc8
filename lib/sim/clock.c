#include "sim/machine.h"

// Room for agents that appear later, so that a new one seldom makes every clock move.
enum { GROWTH = 32 };

void sim_clock_drop(sim_heap *heap, sim_clock **clock) {
  sim_clock *dropped = *clock;
  *clock = NULL;
  if (!dropped || --dropped->references)
    return;
  for (size_t i = 0; i < dropped->foreign_count; ++i)
    sim_clock_drop(heap, &dropped->foreign[i].clock);
  sim_free(heap, dropped->foreign);
  sim_free(heap, dropped);
}

static sim_clock *copy_times(sim_heap *heap, const sim_clock *source, uint32_t count) {
  uint32_t kept = source ? source->count : 0;
  count = SIM_MAX(count, kept);
  sim_clock *clock = sim_allocate_raw(heap, sizeof *clock + count * sizeof *clock->times);
  *clock = (sim_clock){.references = 1, .count = count};
  if (kept)
    memcpy(clock->times, source->times, kept * sizeof *clock->times);
  memset(clock->times + kept, 0, (count - kept) * sizeof *clock->times);
  return clock;
}

SIM_VECTORIZED static void join_times(sim_clock *target, const sim_clock *source, bool relaxed) {
  typedef uint32_t entries __attribute__((vector_size(16 * SIM_SENSES), aligned(4)));
  entries mask;
  for (int i = 0; i < 4 * SIM_SENSES; ++i)
    mask[i] = relaxed && i % SIM_SENSES == SIM_VISIBLE ? 0 : UINT32_MAX;
  entries *to = (entries *)target->times;
  const entries *from = (const entries *)source->times;
  for (size_t i = 0, count = SIM_MIN(source->count, target->count) / 4; i < count; ++i)
    to[i] = __builtin_elementwise_max(to[i], from[i] & mask);
}

static size_t foreign_position(const sim_clock *clock, uint64_t cluster) {
  size_t low = 0, high = clock->foreign_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (clock->foreign[middle].cluster < cluster)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

const sim_clock *sim_clock_of_cluster(const sim_clock *clock, uint64_t cluster) {
  if (!clock)
    return NULL;
  size_t at = foreign_position(clock, cluster);
  bool found = at < clock->foreign_count && clock->foreign[at].cluster == cluster;
  return found ? clock->foreign[at].clock : NULL;
}

static void join_foreign(sim_heap *heap, sim_clock *target, sim_foreign_clock source) {
  size_t at = foreign_position(target, source.cluster);
  if (at >= target->foreign_count || !target->foreign ||
      target->foreign[at].cluster != source.cluster) {
    (void)SIM_APPEND(heap, target->foreign, target->foreign_count);
    memmove(target->foreign + at + 1, target->foreign + at,
            (target->foreign_count - 1 - at) * sizeof *target->foreign);
    target->foreign[at] = (sim_foreign_clock){source.cluster, sim_clock_share(source.clock)};
  } else if (target->foreign[at].clock != source.clock) {
    sim_clock *joined = copy_times(heap, target->foreign[at].clock, source.clock->count);
    join_times(joined, source.clock, false);
    sim_clock_drop(heap, &target->foreign[at].clock);
    target->foreign[at].clock = joined;
  }
}

sim_clock *sim_clock_edit(sim_cluster *cluster, sim_clock **clock) {
  sim_heap *heap = &cluster->run->heap;
  sim_clock *old = *clock;
  if (!old || old->references > 1 || old->count < cluster->agent_count) {
    sim_clock *copy = copy_times(heap, old, (uint32_t)sim_round_up(cluster->agent_count, GROWTH));
    for (size_t i = 0; old && i < old->foreign_count; ++i)
      join_foreign(heap, copy, old->foreign[i]);
    sim_clock_drop(heap, clock);
    *clock = copy;
  }
  (*clock)->version = ++cluster->run->clock_versions;
  return *clock;
}

void sim_clock_join(sim_cluster *cluster, sim_clock *target, const sim_clock *source,
                    bool relaxed) {
  if (!source || source->version == target->last_joined)
    return;
  join_times(target, source, relaxed);
  if (relaxed)
    return;
  target->last_joined = source->version;
  for (size_t i = 0; i < source->foreign_count; ++i) {
    if (source->foreign[i].cluster == cluster->index)
      join_times(target, source->foreign[i].clock, false);
    else
      join_foreign(&cluster->run->heap, target, source->foreign[i]);
  }
}

SIM_VECTORIZED static void meet_times(sim_clock *target, const sim_clock *other, uint32_t count) {
  for (size_t agent = 0; agent < count; ++agent)
    for (size_t sense = 0; sense < SIM_SENSES; ++sense)
      target->times[agent][sense] =
          SIM_MIN(target->times[agent][sense], other->times[agent][sense]);
}

void sim_clock_meet(sim_cluster *cluster, sim_clock **target, const sim_clock *other) {
  sim_clock *clock = sim_clock_edit(cluster, target);
  uint32_t common = other ? SIM_MIN(clock->count, other->count) : 0;
  meet_times(clock, other, common);
  memset(clock->times + common, 0, (clock->count - common) * sizeof *clock->times);
}

void sim_clock_export(sim_cluster *cluster, sim_clock **target, const sim_clock *source) {
  sim_heap *heap = &cluster->run->heap;
  if (!*target)
    *target = copy_times(heap, NULL, 0);
  (*target)->version = ++cluster->run->clock_versions;
  sim_foreign_clock own = {cluster->index, copy_times(heap, source, 0)};
  join_foreign(heap, *target, own);
  sim_clock_drop(heap, &own.clock);
  for (size_t i = 0; i < source->foreign_count; ++i)
    join_foreign(heap, *target, source->foreign[i]);
}
