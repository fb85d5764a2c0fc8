#include "transforms/frontend/launches.h"

#include "analysis/host.h"
#include "analysis/memory.h"
#include "transforms/frontend/buffers.h"

#include <stdlib.h>

enum { MAX_NAME_STEM = 64 };

typedef struct {
  intptr_t position; // In program order.
  MlirOperation op;
} device_op;

typedef struct {
  tirx_run *run;
  tirx_map device_ops; // A device_op for each op outside the launches that the host cannot run.
  bool has_work;
} former;

MlirOperation tirx_launch_create(tirx_builder *b) {
  MlirOperation launch = tirx_create(b, "tile.launch", TIRX_NONE, TIRX_NONE, 1);
  tirx_add_block(launch, 0, TIRX_NONE);
  return launch;
}

MlirOperation tirx_forall_create(tirx_builder *b, int rank, const MlirValue *sizes,
                                 const int64_t *steps) {
  int64_t zeros[TIRX_MAX_LOOPS] = {0}, dynamic[TIRX_MAX_LOOPS];
  MlirType types[TIRX_MAX_LOOPS];
  for (int d = 0; d < rank; ++d) {
    dynamic[d] = mlirShapedTypeGetDynamicSize();
    types[d] = tirx_index_type(b);
  }
  MlirOperation forall = tirx_create(b, "scf.forall", rank, sizes, TIRX_NONE, 1);
  tirx_set_array(forall, "staticLowerBound", rank, zeros);
  tirx_set_array(forall, "staticUpperBound", rank, dynamic);
  tirx_set_array(forall, "staticStep", rank, steps);
  tirx_set_segments(forall, 4, (int32_t[]){0, rank, 0, 0});
  tirx_builder inside = tirx_at_end(b, tirx_add_block(forall, 0, rank, types));
  tirx_add_block(tirx_create(&inside, "scf.forall.in_parallel", TIRX_NONE, TIRX_NONE, 1), 0,
                 TIRX_NONE);
  return forall;
}

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

void tirx_name_launches(tirx_run *run, MlirOperation function) {
  const char *name = tirx_text(function, "sym_name");
  char *stem =
      tirx_arena_format(run->arena, "%s%.*s", is_letter(*name) ? "" : "k", MAX_NAME_STEM, name);
  for (char *c = stem; *c; ++c)
    if (!is_letter(*c) && !(*c >= '0' && *c <= '9'))
      *c = '_';
  tirx_ops launches = tirx_collect(run->arena, function, "tile.launch");
  tirx_map taken = {0};
  TIRX_EACH (launch, launches)
    if (tirx_has(*launch, "name"))
      tirx_map_set(run->arena, &taken, tirx_attr(*launch, "name").ptr, launch->ptr);
  long number = 0;
  TIRX_EACH (launch, launches)
    while (!tirx_has(*launch, "name")) {
      const char *candidate = tirx_arena_format(run->arena, "%s_%ld", stem, number++);
      if (!tirx_map_get(&taken, mlirStringAttrGet(run->context, tirx_string(candidate)).ptr))
        tirx_set_text(*launch, "name", candidate);
    }
}

static const device_op *device_source(const former *f, MlirValue value) {
  MlirOperation op = tirx_definition(value);
  return op.ptr ? tirx_map_get(&f->device_ops, op.ptr) : NULL;
}

static bool has_device_operand(const former *f, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (device_source(f, tirx_operand(op, i)))
      return true;
  return false;
}

static bool contains(const former *f, MlirOperation op, const char *name) {
  return tirx_collect(f->run->arena, op, name).count > 0;
}

static bool is_host_branch(const former *f, MlirOperation op) {
  return tirx_is(op, "scf.if") && !has_device_operand(f, op) &&
         (contains(f, op, "scf.forall") || contains(f, op, "tile.launch") ||
          contains(f, op, "cf.assert"));
}

static bool is_grid(const former *f, MlirOperation op) {
  return tirx_is(op, "scf.forall") && !has_device_operand(f, op);
}

static bool must_stay_on_host(MlirOperation op) {
  return tirx_is(op, "tile.launch") || tirx_is(op, "tile.result") || tirx_is(op, "tile.sm_count") ||
         tirx_is(op, "tile.is_aligned") || tirx_is(op, "memref.alloc") ||
         tirx_is(op, "memref.dealloc") || tirx_is(op, "cf.assert") || tirx_op_is_terminator(op);
}

static bool needs_device(const former *f, MlirOperation op) {
  return !tirx_host_can_compute(op) || has_device_operand(f, op);
}

typedef struct {
  unsigned effect;
  MlirValue root; // Null for any buffer.
  bool found;
} effect_search;

static void match_effect(unsigned effect, MlirValue value, void *user_data) {
  effect_search *search = user_data;
  search->found |= effect == search->effect && (!search->root.ptr || !value.ptr ||
                                                tirx_may_overlap(tirx_root(value), search->root));
}

static bool has_effect(MlirOperation op, unsigned effect, MlirValue root) {
  if (tirx_is(op, "tile.launch") || tirx_is(op, "scf.if")) {
    for (intptr_t region = 0; region < mlirOperationGetNumRegions(op); ++region)
      if (tirx_body(op, region).ptr)
        TIRX_EACH_OP (inner, tirx_body(op, region))
          if (has_effect(inner, effect, root))
            return true;
    return false;
  }
  effect_search search = {effect, root, false};
  return !tirx_is(op, "cf.assert") &&
         (!tirx_op_visit_effects(op, match_effect, &search) || search.found);
}

static bool writes_memory(MlirOperation op) {
  return has_effect(op, TIRX_EFFECT_WRITE, (MlirValue){0});
}

// The ops in `root`, and `root` itself.
static tirx_ops ops_of(const former *f, MlirOperation root) {
  tirx_ops ops = tirx_collect(f->run->arena, root, NULL);
  TIRX_PUSH(f->run->arena, &ops, root);
  return ops;
}

static bool captures_device_value(const former *f, MlirOperation launch) {
  tirx_ops ops = ops_of(f, launch);
  TIRX_EACH (op, ops)
    if (has_device_operand(f, *op))
      return true;
  return false;
}

static void classify(former *f, MlirBlock block) {
  TIRX_EACH_OP (op, block) {
    if (must_stay_on_host(op)) {
      if (has_device_operand(f, op))
        tirx_fail(
            f->run, op,
            "'%s' runs on the host, so its operands cannot depend on tiles, narrow floats, loops "
            "or the contents of memory",
            tirx_op_name(op));
      f->has_work |=
          tirx_is(op, "tile.launch") && !tirx_has(op, "stage") && captures_device_value(f, op);
    } else if (is_host_branch(f, op)) {
      for (intptr_t region = 0; region < 2 && tirx_body(op, region).ptr; ++region)
        classify(f, tirx_body(op, region));
    } else if (is_grid(f, op)) {
      f->has_work = true;
    } else if (needs_device(f, op)) {
      if (contains(f, op, "tile.launch"))
        tirx_fail(f->run, op,
                  "a launch cannot stand in this '%s'; the host only branches, on sizes and "
                  "integer arguments",
                  tirx_op_name(op));
      device_op *entry = TIRX_NEW(f->run->arena, device_op, 1);
      *entry = (device_op){(intptr_t)f->device_ops.count, op};
      tirx_map_set(f->run->arena, &f->device_ops, op.ptr, entry);
      f->has_work |= writes_memory(op);
    }
  }
}

// A launch repeats the ops whose values it needs, which is only right if they give the same again.
static void check_repeatable(const former *f, MlirOperation op, MlirOperation launch) {
  if (tirx_op_is_effect_free(op))
    return;
  bool is_stale = writes_memory(op);
  MlirOperation last = tirx_ancestor_in(launch, mlirOperationGetBlock(op));
  tirx_ops readers = ops_of(f, op);
  TIRX_EACH (reader, readers)
    for (intptr_t i = 0; i < tirx_operand_count(*reader); ++i) {
      if (!tirx_is_memref(tirx_operand(*reader, i)) || tirx_op_is_effect_free(*reader))
        continue;
      MlirValue root = tirx_root(tirx_operand(*reader, i));
      for (MlirOperation later = op; later.ptr != last.ptr;) {
        later = tirx_next(later);
        is_stale |= has_effect(later, TIRX_EFFECT_WRITE, root);
      }
    }
  if (is_stale)
    tirx_fail(f->run, op,
              "a later kernel uses the result of '%s', and cannot repeat it because its memory is "
              "written meanwhile; store the value in a memref.alloc and load it there",
              tirx_op_name(op));
}

static int by_position(const void *left, const void *right) {
  intptr_t a = ((const device_op *)left)->position, b = ((const device_op *)right)->position;
  return (a > b) - (a < b);
}

static void sink_into(former *f, MlirOperation launch) {
  tirx_arena *arena = f->run->arena;
  TIRX_LIST(device_op) needed = {0};
  tirx_map seen = {0};
  for (intptr_t next = -1; next < needed.count; ++next) {
    tirx_ops users = ops_of(f, next < 0 ? launch : needed.items[next].op);
    TIRX_EACH (user, users)
      for (intptr_t i = 0; i < tirx_operand_count(*user); ++i) {
        const device_op *source = device_source(f, tirx_operand(*user, i));
        if (source && !tirx_map_get(&seen, source) && !tirx_is_within(source->op, launch)) {
          tirx_map_set(arena, &seen, source, source);
          TIRX_PUSH(arena, &needed, *source);
        }
      }
  }
  if (needed.count == 0)
    return;
  qsort(needed.items, needed.count, sizeof(device_op), by_position);

  MlirBlock block = tirx_body(launch, 0);
  MlirOperation first = mlirBlockGetFirstOperation(block);
  if (is_grid(f, first) && !tirx_next(first).ptr)
    block = tirx_body(first, 0);
  tirx_builder outside = tirx_before(f->run, launch), b = tirx_at_start(&outside, block);
  tirx_map copies = {0};
  TIRX_EACH (source, needed)
    check_repeatable(f, source->op, launch);
  TIRX_EACH (source, needed) {
    MlirOperation copy = tirx_clone(&b, source->op, &copies);
    for (intptr_t i = 0; i < tirx_result_count(copy); ++i)
      tirx_value_replace_uses_inside(tirx_result(source->op, i), tirx_result(copy, i), launch);
  }
}

// The lower bounds, then the upper bounds, then the steps.
static tirx_values forall_bounds(tirx_builder *b, MlirOperation forall) {
  static const char *const lists[] = {"staticLowerBound", "staticUpperBound", "staticStep"};
  tirx_values bounds = {0};
  intptr_t operand = 0;
  for (intptr_t i = 0; i < TIRX_COUNT(lists); ++i) {
    MlirAttribute list = tirx_attr(forall, lists[i]);
    for (intptr_t d = 0; d < mlirDenseArrayGetNumElements(list); ++d) {
      int64_t bound = mlirDenseI64ArrayGetElement(list, d);
      TIRX_PUSH(b->run->arena, &bounds,
                mlirShapedTypeIsDynamicSize(bound) ? tirx_operand(forall, operand++)
                                                   : tirx_index(b, bound));
    }
  }
  return bounds;
}

static void serialize(tirx_run *run, MlirOperation forall) {
  tirx_builder b = tirx_before(run, forall);
  tirx_emit_remark(b.location, "this scf.forall runs in order in one program: only an outermost "
                               "one, with bounds that the host knows, is spread over the device");
  MlirBlock body = tirx_body(forall, 0);
  tirx_values bounds = forall_bounds(&b, forall);
  for (intptr_t d = 0, rank = mlirBlockGetNumArguments(body); d < rank; ++d) {
    TIRX_EXPECT_ITEMS(bounds);
    MlirOperation loop = tirx_for(&b, bounds.items[d], bounds.items[rank + d],
                                  bounds.items[2 * rank + d], TIRX_NONE);
    mlirValueReplaceAllUsesOfWith(tirx_argument(body, d), tirx_for_variable(loop));
    b = tirx_at_end(&b, tirx_body(loop, 0));
  }
  while (!tirx_op_is_terminator(mlirBlockGetFirstOperation(body)))
    tirx_move(&b, mlirBlockGetFirstOperation(body));
  mlirOperationDestroy(forall);
}

static MlirOperation launch_after(former *f, MlirOperation op) {
  tirx_builder b = tirx_after(f->run, op);
  return tirx_launch_create(&b);
}

static void move_to_start(former *f, MlirOperation op, MlirOperation launch) {
  tirx_builder outside = tirx_before(f->run, launch);
  tirx_builder b = tirx_at_start(&outside, tirx_body(launch, 0));
  tirx_move(&b, op);
}

// Goes backwards, so that later launches have made their copies before an op moves or dies.
static void form_in(former *f, MlirBlock block) {
  MlirOperation program = {0}; // The launch that gathers the current run of device ops.
  for (MlirOperation op = tirx_block_last_op(block), previous; op.ptr; op = previous) {
    previous = tirx_op_previous(op);
    if (tirx_map_get(&f->device_ops, op.ptr)) {
      if (tirx_op_is_trivially_dead(op)) {
        tirx_map_set(f->run->arena, &f->device_ops, op.ptr, NULL);
        mlirOperationDestroy(op);
        continue;
      }
      if (!program.ptr && writes_memory(op))
        program = launch_after(f, op);
      if (program.ptr)
        move_to_start(f, op, program);
      continue;
    }
    if (mlirOperationGetNumRegions(op) == 0)
      continue;
    if (program.ptr)
      sink_into(f, program);
    program.ptr = NULL;
    if (tirx_is(op, "scf.forall")) {
      MlirOperation launch = launch_after(f, op);
      move_to_start(f, op, launch);
      sink_into(f, launch);
    } else if (tirx_is(op, "scf.if")) {
      for (intptr_t region = 0; region < 2 && tirx_body(op, region).ptr; ++region)
        form_in(f, tirx_body(op, region));
    } else if (!tirx_has(op, "stage")) {
      sink_into(f, op);
    }
  }
  if (program.ptr)
    sink_into(f, program);
}

void tirx_form_launches(tirx_run *run, MlirOperation function) {
  former f = {.run = run};
  tirx_ops foralls = tirx_collect(run->arena, function, "scf.forall");
  TIRX_EACH (forall, foralls)
    if (tirx_result_count(*forall) > 0)
      tirx_fail(run, *forall, "'scf.forall' with shared_outs is not supported; use tile.store");
  classify(&f, tirx_body(function, 0));
  if (!f.has_work)
    return;
  form_in(&f, tirx_body(function, 0));
  foralls = tirx_collect(run->arena, function, "scf.forall");
  TIRX_EACH (forall, foralls) {
    MlirOperation launch = tirx_enclosing(*forall, "tile.launch");
    bool is_alone = tirx_parent(*forall).ptr == launch.ptr && !tirx_next(*forall).ptr &&
                    !tirx_op_previous(*forall).ptr;
    if (!is_alone && !tirx_has(launch, "name"))
      serialize(run, *forall);
  }
  tirx_name_launches(run, function);
}
