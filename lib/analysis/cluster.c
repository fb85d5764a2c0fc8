#include "analysis/cluster.h"

#include <math.h>
#include <string.h>

tirx_cluster tirx_cluster_of(MlirOperation op) {
  MlirOperation launch = tirx_is(op, "tile.launch") ? op : tirx_enclosing(op, "tile.launch");
  tirx_cluster cluster = {{1, 1}, 1, tirx_has(launch, "paired")};
  for (int axis = 0; axis < TIRX_CLUSTER_AXES && tirx_has(launch, "cluster"); ++axis) {
    cluster.extents[axis] = mlirDenseI64ArrayGetElement(tirx_attr(launch, "cluster"), axis);
    cluster.size *= cluster.extents[axis];
  }
  return cluster;
}

MlirValue tirx_cluster_rank(tirx_builder *b, int axis) {
  MlirValue rank = tirx_value(b, "tile.cluster_rank", tirx_index_type(b), TIRX_NONE);
  tirx_set_integer(tirx_definition(rank), "axis", axis);
  return rank;
}

typedef struct {
  tirx_arena *arena;
  tirx_map reached;
  tirx_values pending;
} search;

static void reach(search *state, MlirValue value) {
  if (tirx_map_get(&state->reached, value.ptr))
    return;
  tirx_map_set(state->arena, &state->reached, value.ptr, value.ptr);
  TIRX_PUSH(state->arena, &state->pending, value);
}

static void reach_all(search *state, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    reach(state, tirx_result(op, i));
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(op); ++region) {
    MlirBlock block = tirx_body(op, region);
    for (intptr_t i = 0; block.ptr && i < mlirBlockGetNumArguments(block); ++i)
      reach(state, tirx_argument(block, i));
  }
}

static void reach_through(search *state, MlirOpOperand use) {
  MlirOperation op = mlirOpOperandGetOwner(use);
  intptr_t position = mlirOpOperandGetOperandNumber(use);
  if (tirx_op_is_terminator(op))
    op = tirx_parent(op);
  else
    position -= TIRX_FOR_FIRST_CARRIED;
  if (tirx_is(op, "scf.for") && position >= 0) {
    reach(state, tirx_result(op, position));
    reach(state, tirx_for_carried(op, position));
  } else {
    reach_all(state, op);
  }
}

tirx_map tirx_dependents(tirx_arena *arena, tirx_values sources) {
  search state = {arena};
  TIRX_EACH (source, sources)
    reach(&state, *source);
  while (state.pending.count) {
    MlirValue value = state.pending.items[--state.pending.count];
    for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
         use = mlirOpOperandGetNextUse(use))
      reach_through(&state, use);
  }
  return state.reached;
}

tirx_map tirx_varying_along(tirx_arena *arena, MlirOperation launch, int axis) {
  tirx_ops ranks = tirx_collect(arena, launch, "tile.cluster_rank");
  tirx_values sources = {0};
  TIRX_EACH (rank, ranks)
    if (tirx_integer(*rank, "axis", 0) == axis)
      TIRX_PUSH(arena, &sources, tirx_result(*rank, 0));
  return tirx_dependents(arena, sources);
}

bool tirx_control_varies(const tirx_map *varying, MlirOperation op) {
  for (op = tirx_parent(op); !tirx_is(op, "tile.launch"); op = tirx_parent(op)) {
    MlirOperation decider = tirx_is(op, "scf.while") ? tirx_terminator(op, 0) : op;
    intptr_t count =
        tirx_is(op, "scf.for") ? TIRX_FOR_FIRST_CARRIED : tirx_min(tirx_operand_count(decider), 1);
    for (intptr_t i = 0; i < count; ++i)
      if (tirx_map_get(varying, tirx_operand(decider, i).ptr))
        return true;
  }
  return false;
}

// A set of CTAs is the union of lines and planes through one, each given by the axes that it spans.
static const struct {
  const char *name;
  unsigned spans;
} destinations[] = {{"column", 1U << TIRX_ALONG_COLUMN},
                    {"row", 1U << TIRX_ALONG_ROW},
                    {"cross", 1U << TIRX_ALONG_COLUMN | 1U << TIRX_ALONG_ROW},
                    {"cluster", 1U << TIRX_ALONG_BOTH}};

unsigned tirx_multicast_axes(MlirOperation copy) {
  MlirAttribute listed = tirx_attr(copy, "multicast");
  unsigned axes = 0;
  for (intptr_t i = 0; listed.ptr && i < mlirDenseArrayGetNumElements(listed); ++i)
    axes |= 1U << mlirDenseI64ArrayGetElement(listed, i);
  return axes;
}

const char *tirx_destination_name(unsigned spans) {
  for (intptr_t i = 0; i < TIRX_COUNT(destinations); ++i)
    if (destinations[i].spans == spans)
      return destinations[i].name;
  return "cluster";
}

unsigned tirx_destination_spans(const char *name) {
  for (intptr_t i = 0; i < TIRX_COUNT(destinations); ++i)
    if (!strcmp(destinations[i].name, name))
      return destinations[i].spans;
  return 0;
}

int64_t tirx_destination_size(const tirx_cluster *cluster, const char *name) {
  unsigned spans = tirx_destination_spans(name);
  if (spans >> TIRX_ALONG_BOTH & 1)
    return cluster->size;
  return 1 + (spans >> TIRX_ALONG_COLUMN & 1) * (cluster->extents[0] - 1) +
         (spans >> TIRX_ALONG_ROW & 1) * (cluster->extents[1] - 1);
}

// It saves power and L2's bandwidth, but takes about a microsecond to start and to end.
bool tirx_multicast_pays(const tirx_target *target, double rows, double others, bool straddles) {
  double waves = ceil(rows * others / target->sm_count);
  double paired_rows = TIRX_PAIR * ceil(rows / TIRX_PAIR);
  if (straddles && rows >= TIRX_MANY_TILES)
    return true;
  return waves > 1 && rows > 1 && paired_rows * others <= waves * target->sm_count;
}
