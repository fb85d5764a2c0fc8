// The part of a report that is read off the IR: schedules, register budgets and hand-offs.
#include "analysis/cluster.h"
#include "analysis/launch.h"
#include "dialects/tile/choices.h"
#include "ir/schedule_marks.h"
#include "report/report.h"

#include <inttypes.h>

typedef struct {
  tirx_arena *arena;
  MlirOperation launch;
  tirx_ops ops;
  tirx_choices asked[2]; // by the flag, and by the launch's attribute
  tirx_kernel_report kernel;
} outliner;

// `list` and `item` joined by a comma, unless it is there already.
static const char *with_item(tirx_arena *arena, const char *list, const char *item) {
  if (!list)
    return item;
  return strstr(tirx_arena_format(arena, ", %s, ", list), tirx_arena_format(arena, ", %s, ", item))
             ? list
             : tirx_arena_format(arena, "%s, %s", list, item);
}

static const char *role_name(MlirOperation op) {
  MlirOperation role = tirx_enclosing(op, "async_barrier.role");
  return role.ptr ? tirx_text(role, "name") : TIRX_COMMON_ROLE;
}

static void add_handoff(outliner *self, MlirOperation barriers) {
  tirx_reported_handoff handoff = {tirx_text(barriers, "name"),
                                   .offset = tirx_integer(barriers, "offset", 0),
                                   .slots = tirx_integer(barriers, "size", 1),
                                   .arrivals = tirx_integer(barriers, "arrivals", 1)};
  TIRX_EACH (op, self->ops) {
    bool waits = tirx_is(*op, "async_barrier.wait_parity");
    if ((!waits && !tirx_is(*op, "async_barrier.arrive")) ||
        !tirx_same(tirx_operand(*op, 0), tirx_result(barriers, 0)))
      continue;
    const char *by = tirx_text(*op, "by");
    if (waits)
      handoff.consumer = with_item(self->arena, handoff.consumer, role_name(*op));
    else
      handoff.producer = with_item(self->arena, handoff.producer,
                                   tirx_arena_format(self->arena, "%s (%s)", role_name(*op), by));
    handoff.carries_loads |= !strcmp(by, "tma") || !strcmp(by, "cp_async");
  }
  handoff.producer = handoff.producer ? handoff.producer : "nobody";
  handoff.consumer = handoff.consumer ? handoff.consumer : "nobody";
  TIRX_PUSH(self->arena, &self->kernel.handoffs, handoff);
}

static void add_choice(outliner *self, const char *name, const char *value) {
  tirx_reported_choice choice = {name, value};
  for (int i = 0; i < TIRX_CHOICE_COUNT; ++i)
    if (!strcmp(tirx_choice_keys[i].name, name))
      choice.is_asked = *self->asked[0].values[i] || *self->asked[1].values[i];
  if (value)
    TIRX_PUSH(self->arena, &self->kernel.schedule, choice);
}

static const char *number_text(outliner *self, int64_t number) {
  return tirx_arena_format(self->arena, "%" PRId64, number);
}

static const char *describe_product(outliner *self, MlirOperation op) {
  tirx_shape a = tirx_shape_of(tirx_type(tirx_operand(op, 0)));
  tirx_shape sum = tirx_shape_of(tirx_type(tirx_operand(op, 2)));
  const char *dispatch = tirx_is(op, "tile.mma") ? tirx_text(op, "dispatch") : "tcgen05";
  return tirx_arena_format(self->arena, "%" PRId64 "x%" PRId64 "x%" PRId64 " %s", sum.extents[0],
                           sum.extents[1], a.extents[1], dispatch);
}

static void add_schedule(outliner *self) {
  const char *products = NULL, *copies = NULL, *stages = NULL;
  const char *scheduler = tirx_has(self->launch, "persistent") ? "persistent" : "grid";
  TIRX_EACH (op, self->ops)
    if (tirx_is(*op, "tile.mma") || tirx_is(*op, "tile.mma_into"))
      products = with_item(self->arena, products, describe_product(self, *op));
    else if (tirx_is(*op, "tile.copy_in"))
      copies = with_item(self->arena, copies, tirx_text(*op, "dispatch"));
    else if (tirx_is(*op, "async_barrier.try_cancel"))
      scheduler = "clc";
  TIRX_EACH (handoff, self->kernel.handoffs)
    if (handoff->carries_loads)
      stages = with_item(self->arena, stages, number_text(self, handoff->slots));
  tirx_cluster cluster = tirx_cluster_of(self->launch);
  add_choice(self, "tile", products);
  add_choice(self, "stages", stages);
  add_choice(self, "copy", copies);
  add_choice(self, "warp-specialize", number_text(self, self->kernel.roles.count > 0));
  add_choice(self, "scheduler", scheduler);
  add_choice(
      self, "cluster",
      tirx_arena_format(self->arena, "%dx%d", (int)cluster.extents[0], (int)cluster.extents[1]));
  add_choice(self, "cta-group", tirx_has(self->launch, "paired") ? "2" : NULL);
}

static bool has_code_from(const outliner *self, tirx_source_line line) {
  MlirLocation last = {0};
  TIRX_EACH (op, self->ops) {
    MlirLocation location = mlirOperationGetLocation(*op);
    if (location.ptr != last.ptr && tirx_same_line(tirx_line_of(location), line))
      return true;
    last = location;
  }
  return tirx_same_line(self->kernel.source, line);
}

static void add_reason(outliner *self, tirx_reason remark) {
  TIRX_EACH (reason, self->kernel.reasons)
    if (tirx_same_line(reason->source, remark.source) && !strcmp(reason->text, remark.text))
      return;
  if ((!remark.launch || !strcmp(remark.launch, self->kernel.name)) &&
      has_code_from(self, remark.source))
    TIRX_PUSH(self->arena, &self->kernel.reasons, remark);
}

tirx_kernel_reports tirx_outline_kernels(tirx_arena *arena, MlirOperation module,
                                         const char *schedule, tirx_reasons remarks) {
  tirx_kernel_reports kernels = {0};
  tirx_ops launches = tirx_collect(arena, module, "tile.launch");
  TIRX_EACH (launch, launches) {
    outliner self = {arena, *launch, tirx_collect(arena, *launch, NULL)};
    self.kernel.name = tirx_text(*launch, "name");
    self.kernel.source = tirx_line_of(mlirOperationGetLocation(*launch));
    self.kernel.tensor_columns = tirx_integer(*launch, "tensor_columns", 0);
    tirx_short_text unused; // both have been checked
    tirx_choices_read(schedule ? schedule : "", "", &self.asked[0], &unused);
    tirx_choices_read(tirx_text(*launch, TIRX_SCHEDULE_ATTRIBUTE), "", &self.asked[1], &unused);
    TIRX_EACH (op, self.ops)
      if (tirx_is(*op, "async_barrier.mbarriers"))
        add_handoff(&self, *op);
      else if (tirx_is(*op, "async_barrier.role"))
        TIRX_PUSH(arena, &self.kernel.roles,
                  (tirx_reported_role){tirx_text(*op, "name"),
                                       (int)tirx_integer(*op, "first_warp", 0),
                                       .register_budget = (int)tirx_integer(*op, "registers", 0)});
    add_schedule(&self);
    TIRX_EACH (remark, remarks)
      add_reason(&self, *remark);
    TIRX_PUSH(arena, &kernels, self.kernel);
  }
  return kernels;
}
