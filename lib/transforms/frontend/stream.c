// Finds the ops that make up a stream, and the axes of its tiles.
#include "transforms/frontend/stream.h"

#include "transforms/frontend/constant_masks.h"

#include <stdlib.h>

enum { MAX_DEPENDENTS = 256, MAX_GRID_AXES = 7 };

// Scores reach few ops and few products. A residual connection reaches those of all later layers.
enum { MAX_CANDIDATES = 2 };

static bool is_in(const tirx_map *ops, MlirOperation op) { return tirx_map_get(ops, op.ptr); }

static int by_position(const void *left, const void *right) {
  MlirOperation a = *(const MlirOperation *)left, b = *(const MlirOperation *)right;
  return a.ptr == b.ptr ? 0 : mlirOperationIsBeforeInBlock(a, b) ? -1 : 1;
}

static void sort_ops(tirx_ops ops) {
  if (ops.count > 1)
    qsort(ops.items, ops.count, sizeof(MlirOperation), by_position);
}

// The ops that a dot's result reaches, in program order. It passes through no product but
// `product`; the others that it reaches are listed too.
static tirx_ops find_dependents(tirx_arena *arena, MlirOperation dot, MlirOperation product) {
  tirx_ops found = {0};
  tirx_map seen = {0};
  TIRX_PUSH(arena, &found, dot);
  for (intptr_t next = 0; next < found.count && found.count < MAX_DEPENDENTS; ++next) {
    MlirOperation op = found.items[next];
    if (next > 0 && op.ptr != product.ptr && tirx_is_product(op))
      continue;
    for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
      tirx_ops users = tirx_users(arena, tirx_result(op, i));
      TIRX_EACH (user, users)
        if (!is_in(&seen, *user) && tirx_parent(*user).ptr == tirx_parent(dot).ptr &&
            tirx_can_trace(*user)) {
          tirx_map_set(arena, &seen, user->ptr, user->ptr);
          TIRX_PUSH(arena, &found, *user);
        }
    }
  }
  sort_ops(found);
  return found;
}

//===-- Axes --------------------------------------------------------------------------------===//

static bool is_dynamic(const tirx_stream *s, int axis) {
  return mlirShapedTypeIsDynamicSize(s->pool.extents[axis]);
}

static bool is_head_size(const tirx_stream *s, int axis) {
  return s->pool.extents[axis] > 0 && s->pool.extents[axis] <= TIRX_MAX_HEAD_SIZE;
}

// The longest candidate; but first of all one that a mask compares.
static int choose_rows(const tirx_stream *s, unsigned candidates) {
  unsigned compared = 0;
  TIRX_EACH (formula, s->pool.all)
    if (tirx_formula_is(*formula, "arith.cmpi") && tirx_formula_varies(*formula, TIRX_KEY_AXIS))
      compared |= (*formula)->axes;
  if (candidates & compared)
    candidates &= compared;
  int best = TIRX_NO_AXIS;
  for (int axis = 0; axis < s->pool.axis_count; ++axis)
    if ((candidates >> axis & 1) && (best == TIRX_NO_AXIS || (uint64_t)s->pool.extents[axis] >=
                                                                 (uint64_t)s->pool.extents[best]))
      best = axis;
  return best;
}

const tirx_formula *tirx_stream_measure(const tirx_stream *stream, int axis, int *out_dimension) {
  TIRX_EACH (known, stream->pool.all) {
    const tirx_formula *element = *known;
    bool is_read = false;
    TIRX_EACH (tensor, stream->tracer.read)
      is_read |= element->kind == TIRX_FORMULA_ELEMENT && tirx_same(*tensor, element->source);
    for (int d = 0; is_read && d < element->count; ++d)
      if (tirx_formula_outer_axis(element->operands[d]) == axis) {
        *out_dimension = d;
        return element;
      }
  }
  return NULL;
}

static bool choose_axes(tirx_stream *s) {
  unsigned columns = s->value->axes & ~s->factor->axes;
  if (__builtin_popcount(columns) != 1 || s->pool.extents[TIRX_KEY_AXIS] == 0 ||
      s->pool.axis_count - TIRX_FIRST_PARALLEL_AXIS > MAX_GRID_AXES)
    return false;
  s->column = __builtin_ctz(columns);
  bool is_sound = is_head_size(s, s->column) && is_head_size(s, TIRX_DEPTH_AXIS) &&
                  tirx_formula_varies(s->value, TIRX_KEY_AXIS);
  TIRX_EACH (sum, s->sums)
    is_sound &= !tirx_formula_varies(*sum, s->column);
  for (int axis = 0, dimension; axis < s->pool.axis_count; ++axis)
    is_sound &= !is_dynamic(s, axis) || tirx_stream_measure(s, axis, &dimension);
  if (!is_sound)
    return false;
  unsigned rows = s->query->axes & ~s->key->axes & ~s->value->axes & ~(1U << TIRX_DEPTH_AXIS);
  s->row = rows ? choose_rows(s, rows) : tirx_formulas_add_axis(&s->pool, 1);
  s->group = choose_rows(s, rows & ~(1U << s->row));
  if (s->group != TIRX_NO_AXIS && (is_dynamic(s, s->row) || is_dynamic(s, s->group) ||
                                   s->pool.extents[s->row] >= TIRX_STREAM_ROWS))
    s->group = TIRX_NO_AXIS;
  return true;
}

// Whether each element of the result is written by one program, once.
static bool is_storable(const tirx_stream *s, const tirx_traced *result) {
  unsigned axes = 0;
  for (int d = 0; d < tirx_rank(result->tensor); ++d) {
    unsigned own = result->subscripts[d]->axes;
    if ((axes & own) || (!own && mlirShapedTypeGetDimSize(tirx_type(result->tensor), d) != 1))
      return false;
    axes |= own;
  }
  for (int axis = 0; axis < s->pool.axis_count; ++axis)
    if ((axes >> axis & 1) != (axis >= TIRX_FIRST_PARALLEL_AXIS) && axis != s->column &&
        s->pool.extents[axis] != 1)
      return false;
  return axes && !(result->formula->axes & ~axes);
}

//===-- Members -----------------------------------------------------------------------------===//

// The kernel stands where its last member does, so all other users must come after that.
static bool find_results(tirx_stream *s, const tirx_map *members) {
  tirx_arena *arena = s->pool.run->arena;
  MlirOperation last = s->members.items[s->members.count - 1];
  s->results.count = 0;
  TIRX_EACH (member, s->members)
    for (intptr_t i = 0; is_in(&s->tracer.dependents, *member) && i < tirx_result_count(*member);
         ++i) {
      tirx_ops users = tirx_users(arena, tirx_result(*member, i));
      const tirx_traced *place = tirx_traced_at(&s->tracer, tirx_result(*member, i));
      bool is_result = false;
      TIRX_EACH (user, users) {
        MlirOperation outermost = tirx_ancestor_in(*user, mlirOperationGetBlock(last));
        if (is_in(members, outermost))
          continue;
        if (!place || !mlirOperationIsBeforeInBlock(last, outermost))
          return false;
        is_result = true;
      }
      if (is_result)
        TIRX_PUSH(arena, &s->results, *place);
    }
  return true;
}

// Makes a stream of all that has been traced.
static bool settle(tirx_stream *s) {
  tirx_arena *arena = s->pool.run->arena;
  tirx_map members = {0};
  s->members.count = 0;
  TIRX_EACH (place, s->tracer.followed) {
    MlirOperation op = tirx_definition((*place)->tensor);
    if (!is_in(&members, op))
      TIRX_PUSH(arena, &s->members, op);
    tirx_map_set(arena, &members, op.ptr, op.ptr);
  }
  sort_ops(s->members);
  TIRX_EACH (tensor, s->tracer.read)
    if (tirx_definition(*tensor).ptr && is_in(&members, tirx_definition(*tensor)))
      return false;
  int axis_count = s->pool.axis_count;
  bool is_stream = find_results(s, &members) && tirx_stream_rewrite(s) && choose_axes(s);
  TIRX_EACH (result, s->results)
    is_stream = is_stream && is_storable(s, result);
  if (!is_stream)
    s->pool.axis_count = axis_count;
  return is_stream;
}

// A reshape that ends the kernel would only be a view of its result, unless that is returned.
static bool is_worth_adding(const tirx_stream *s, MlirOperation op) {
  if (tirx_is_generic(op) || s->tracer.group.ptr)
    return true;
  tirx_ops users = tirx_users(s->pool.run->arena, tirx_result(op, 0));
  TIRX_EACH (user, users)
    if (tirx_is(*user, "func.return") || is_in(&s->tracer.dependents, *user))
      return true;
  return false;
}

// How much has been traced.
typedef struct {
  intptr_t followed, read;
} progress;

static progress progress_of(const tirx_tracer *t) {
  return (progress){t->followed.count, t->read.count};
}

static void go_back(tirx_tracer *t, progress to) {
  t->followed.count = to.followed;
  t->read.count = to.read;
}

// The stream through the two products with as many of the ops after them as it can hold.
static tirx_stream *describe(tirx_run *run, MlirOperation dot, MlirOperation product,
                             MlirOperation group) {
  tirx_stream *s = TIRX_NEW(run->arena, tirx_stream, 1);
  s->pool.run = run;
  s->tracer = (tirx_tracer){.pool = &s->pool, .dot = dot, .group = group};
  tirx_ops dependents = find_dependents(run->arena, dot, product);
  TIRX_EACH (op, dependents)
    if (op->ptr == dot.ptr || op->ptr == product.ptr || !tirx_is_product(*op))
      tirx_map_set(run->arena, &s->tracer.dependents, op->ptr, op->ptr);
  const tirx_formula *total = tirx_trace_product(&s->tracer, product);
  TIRX_PUSH(run->arena, &s->results, (tirx_traced){.formula = total});
  if (!total || !tirx_stream_rewrite(s))
    return NULL;
  TIRX_LIST(progress) steps = {0};
  TIRX_PUSH(run->arena, &steps, progress_of(&s->tracer));
  TIRX_EACH (op, dependents) {
    if (tirx_traced_at(&s->tracer, tirx_result(*op, 0)) || !is_worth_adding(s, *op))
      continue;
    if (tirx_trace_user(&s->tracer, *op))
      TIRX_PUSH(run->arena, &steps, progress_of(&s->tracer));
    go_back(&s->tracer, steps.items[steps.count - 1]);
  }
  for (intptr_t i = steps.count - 1; i >= 0; --i) {
    go_back(&s->tracer, steps.items[i]);
    if (settle(s))
      return s;
  }
  return NULL;
}

static bool has_exponential(tirx_arena *arena, MlirOperation op) {
  return tirx_collect(arena, op, "math.exp").count || tirx_collect(arena, op, "math.exp2").count;
}

static tirx_stream *find_stream(tirx_run *run, MlirOperation dot, MlirOperation group) {
  if (!tirx_is_product(dot) || !tirx_can_trace(dot))
    return NULL;
  tirx_ops dependents = find_dependents(run->arena, dot, (MlirOperation){0});
  if (dependents.count >= MAX_DEPENDENTS)
    return NULL;
  bool is_exponential = false;
  int products = 0;
  TIRX_EACH (op, dependents) {
    is_exponential |= has_exponential(run->arena, *op);
    if (op->ptr == dot.ptr || !tirx_is_product(*op))
      continue;
    if (++products > MAX_CANDIDATES)
      break;
    tirx_stream *stream = is_exponential ? describe(run, dot, *op, group) : NULL;
    if (stream)
      return stream;
  }
  return NULL;
}

tirx_stream *tirx_stream_of(tirx_run *run, MlirOperation group) {
  if (!tirx_is(group, "scf.execute_region"))
    return NULL;
  TIRX_EACH_OP (op, tirx_body(group, 0))
    if (!tirx_can_trace(op) && !tirx_op_is_effect_free(op))
      return NULL;
  TIRX_EACH_OP (op, tirx_body(group, 0)) {
    tirx_stream *stream = find_stream(run, op, group);
    if (stream)
      return stream;
  }
  return NULL;
}

// Members are copied, because a mask or a broadcast may have other users as well.
static void enclose(tirx_run *run, const tirx_stream *s) {
  MlirType *types = TIRX_NEW(run->arena, MlirType, s->results.count);
  MlirValue *yielded = TIRX_NEW(run->arena, MlirValue, s->results.count);
  for (intptr_t i = 0; i < s->results.count; ++i)
    types[i] = tirx_type(s->results.items[i].tensor);
  tirx_builder b = tirx_after(run, s->members.items[s->members.count - 1]);
  MlirOperation group =
      tirx_create(&b, "scf.execute_region", TIRX_NONE, s->results.count, types, 1);
  tirx_set_flag(group, "no_inline");
  tirx_builder inside = tirx_at_end(&b, tirx_add_block(group, 0, TIRX_NONE));
  tirx_map copies = {0};
  TIRX_EACH (member, s->members)
    tirx_clone(&inside, *member, &copies);
  for (intptr_t i = 0; i < s->results.count; ++i) {
    yielded[i] = tirx_mapped(&copies, s->results.items[i].tensor);
    mlirValueReplaceAllUsesOfWith(s->results.items[i].tensor, tirx_result(group, i));
  }
  tirx_op(&inside, "scf.yield", s->results.count, yielded);
}

typedef struct {
  tirx_arena *arena;
  tirx_map taken;
  MlirOperation dot;
} stream_search;

// A search may take megabytes, and a model has thousands of products.
static void enclose_stream_from(tirx_run *scratch, void *user_data) {
  stream_search *search = user_data;
  const tirx_stream *stream = find_stream(scratch, search->dot, (MlirOperation){0});
  if (!stream)
    return;
  TIRX_EACH (member, stream->members)
    tirx_map_set(search->arena, &search->taken, member->ptr, member->ptr);
  enclose(scratch, stream);
}

// A constant, and the generic that stands for it while streams are found.
typedef struct {
  MlirValue stored, computed;
} stand_in;

void tirx_fuse_streams(tirx_run *run, MlirOperation function) {
  tirx_ops products = {0};
  TIRX_EACH_OP (op, tirx_body(function, 0))
    if (tirx_is_product(op))
      TIRX_PUSH(run->arena, &products, op);
  if (products.count < 2 || !has_exponential(run->arena, function))
    return;
  TIRX_LIST(stand_in) constants = {0};
  // Backwards, so that a slice still sees its constant.
  for (MlirOperation op = tirx_block_last_op(tirx_body(function, 0)); op.ptr;
       op = tirx_op_previous(op)) {
    MlirValue computed = tirx_result_count(op) == 1 ? tirx_compute_constant(run, tirx_result(op, 0))
                                                    : (MlirValue){0};
    if (!computed.ptr)
      continue;
    mlirValueReplaceAllUsesOfWith(tirx_result(op, 0), computed);
    TIRX_PUSH(run->arena, &constants, (stand_in){tirx_result(op, 0), computed});
  }
  stream_search search = {run->arena};
  TIRX_EACH (product, products) {
    search.dot = *product;
    if (!is_in(&search.taken, *product))
      tirx_with_scratch(run, enclose_stream_from, &search);
  }
  TIRX_EACH (constant, constants)
    mlirValueReplaceAllUsesOfWith(constant->computed, constant->stored);
  tirx_erase_dead(run->arena, function);
}

void tirx_mend_streams(tirx_run *run, MlirOperation function) {
  tirx_ops groups = tirx_collect(run->arena, function, "scf.execute_region");
  TIRX_EACH (group, groups) {
    if (tirx_stream_of(run, *group))
      continue;
    tirx_builder b = tirx_before(run, *group);
    tirx_ops ops = tirx_collect(run->arena, *group, NULL);
    TIRX_EACH (op, ops)
      if (tirx_is_reshape(*op) && tirx_parent(*op).ptr == group->ptr &&
          tirx_operand_count(*op) == 1 && !tirx_is_defined_in(tirx_operand(*op, 0), *group))
        tirx_move(&b, *op);
  }
}
