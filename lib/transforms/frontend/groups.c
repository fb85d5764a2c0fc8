// A group grows from its last op, to producers and to other readers of its inputs.
#include "transforms/frontend/groups.h"

#include "ir/schedule_marks.h"
#include "transforms/frontend/rows.h"

// More products in one kernel would leave each too small an accumulator.
enum { MAX_MEMBERS = 16, MAX_PRODUCTS = 2 };

// How many ops may lie between a sum over a row and the op that uses it all along the row.
enum { MAX_ROW_CHAIN = 4 };

// These keep the search linear in the size of the function.
enum { MAX_DEFERRED = 32, MAX_SIBLINGS = 8 };

bool tirx_maps_elementwise(MlirOperation op, MlirValue input) {
  if (!tirx_is_generic(op) || tirx_generic_reductions(op))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (tirx_same(tirx_operand(op, i), input) && !tirx_generic_is_one_to_one(op, i))
      return false;
  return true;
}

static bool is_member(tirx_ops members, MlirOperation op) {
  TIRX_EACH (member, members)
    if (member->ptr == op.ptr)
      return true;
  return false;
}

static MlirOperation last_of(tirx_ops members) { return members.items[members.count - 1]; }

// Keeps them in program order.
static tirx_ops with_member(tirx_arena *arena, tirx_ops members, MlirOperation op) {
  tirx_ops joined = {0};
  TIRX_EACH (member, members)
    if (mlirOperationIsBeforeInBlock(*member, op))
      TIRX_PUSH(arena, &joined, *member);
  TIRX_PUSH(arena, &joined, op);
  for (intptr_t i = joined.count - 1; i < members.count; ++i)
    TIRX_PUSH(arena, &joined, members.items[i]);
  return joined;
}

// The group stands where its last member does, so the ops before that which depend on `op` must
// move behind it. False if they cannot.
static bool defer_users(tirx_run *run, MlirOperation op, tirx_ops members, tirx_ops *deferred) {
  MlirOperation last = last_of(members);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    for (MlirOpOperand use = mlirValueGetFirstUse(tirx_result(op, i)); use.ptr;
         use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user =
          tirx_ancestor_in(mlirOpOperandGetOwner(use), mlirOperationGetBlock(last));
      if (is_member(members, user) && !is_member(members, op))
        return false;
      if (is_member(members, user) || is_member(*deferred, user) ||
          mlirOperationIsBeforeInBlock(last, user))
        continue;
      if (deferred->count == MAX_DEFERRED || !tirx_op_is_effect_free(user))
        return false;
      *deferred = with_member(run->arena, *deferred, user);
      if (!defer_users(run, user, members, deferred))
        return false;
    }
  return true;
}

static bool find_deferred(tirx_run *run, tirx_ops members, tirx_ops *out_deferred) {
  TIRX_EACH (member, members)
    if (!defer_users(run, *member, members, out_deferred))
      return false;
  return true;
}

// Whether the op is the epilogue of a product that is no member.
static bool follows_product(tirx_run *run, MlirOperation op, tirx_ops members) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirOperation producer = tirx_definition(tirx_operand(op, i));
    if (tirx_is_generic(producer) && tirx_generic_reductions(producer) &&
        !is_member(members, producer) && tirx_maps_elementwise(op, tirx_operand(op, i)) &&
        tirx_users(run->arena, tirx_operand(op, i)).count == 1 &&
        tirx_kernel_kind_of(run->arena, producer) == TIRX_KERNEL_CONTRACTION)
      return true;
  }
  return false;
}

// Adds the op, and the elementwise work on its results that comes before the group's end.
static tirx_ops with_epilogues(tirx_run *run, tirx_ops members, MlirOperation op) {
  MlirOperation last = last_of(members);
  members = with_member(run->arena, members, op);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    tirx_ops users = tirx_users(run->arena, tirx_result(op, i));
    TIRX_EACH (user, users)
      if (members.count < MAX_MEMBERS && tirx_parent(*user).ptr == tirx_parent(last).ptr &&
          mlirOperationIsBeforeInBlock(*user, last) && tirx_result_count(*user) > 0 &&
          !is_member(members, *user) && tirx_maps_elementwise(*user, tirx_result(op, i)) &&
          !follows_product(run, *user, members))
        members = with_epilogues(run, members, *user);
  }
  return members;
}

static bool is_worth_a_kernel(tirx_run *run, const tirx_kernel *kernel, tirx_ops members,
                              MlirOperation newcomer) {
  if (kernel->kind == TIRX_KERNEL_ROWS)
    return !follows_product(run, newcomer, members) && tirx_rows_suit_device(run->target, kernel);
  return kernel->kind != TIRX_KERNEL_CONTRACTION || kernel->sums.count <= MAX_PRODUCTS;
}

// An op with one value for each row can join only together with a sum that tells what a row is.
static bool try_to_join(tirx_run *run, MlirOperation op, int chained, tirx_ops *members) {
  if (!tirx_is_generic(op) || is_member(*members, op) || tirx_is_uniform(tirx_result(op, 0)))
    return false;
  tirx_ops joined = with_epilogues(run, *members, op);
  int64_t weight = 0;
  TIRX_EACH (member, joined)
    weight += tirx_generic_weight(*member);
  if (weight > TIRX_MAX_FUSED_WEIGHT || !find_deferred(run, joined, &(tirx_ops){0}))
    return false;
  tirx_kernel kernel;
  bool is_kernel = !tirx_kernel_describe(run->arena, joined, &kernel);
  bool has_joined = is_kernel && is_worth_a_kernel(run, &kernel, joined, op);
  bool may_chain = !is_kernel && chained < MAX_ROW_CHAIN && !tirx_generic_reductions(op) &&
                   !follows_product(run, op, joined);
  for (intptr_t i = 0; may_chain && !has_joined && i < tirx_generic_input_count(op); ++i)
    has_joined = try_to_join(run, tirx_definition(tirx_operand(op, i)), chained + 1, &joined);
  if (has_joined)
    *members = joined;
  return has_joined;
}

static bool add_producer(tirx_run *run, tirx_ops *members) {
  for (intptr_t i = members->count - 1; i >= 0; --i)
    for (intptr_t j = 0; j < tirx_operand_count(members->items[i]); ++j)
      if (try_to_join(run, tirx_definition(tirx_operand(members->items[i], j)), 0, members))
        return true;
  return false;
}

// An op with a schedule of its own gets the kernel that it asks for.
static bool may_have_siblings(MlirOperation op) {
  return tirx_is_generic(op) && tirx_result_count(op) > 0 && tirx_generic_reductions(op) &&
         !tirx_schedule_of(op).ptr;
}

// Adds a reduction that reads the same tensor as one of the group's does.
static bool add_sibling(tirx_run *run, tirx_ops *members) {
  MlirOperation last = last_of(*members);
  TIRX_EACH (member, *members)
    for (intptr_t i = 0; may_have_siblings(*member) && i < tirx_generic_input_count(*member); ++i) {
      if (tirx_is_uniform(tirx_operand(*member, i)))
        continue;
      MlirOpOperand use = mlirValueGetFirstUse(tirx_operand(*member, i));
      for (int seen = 0; use.ptr && seen < MAX_SIBLINGS;
           ++seen, use = mlirOpOperandGetNextUse(use)) {
        MlirOperation other = mlirOpOperandGetOwner(use);
        if (tirx_parent(other).ptr == tirx_parent(last).ptr && may_have_siblings(other) &&
            mlirOperationIsBeforeInBlock(other, last) && try_to_join(run, other, 0, members))
          return true;
      }
    }
  return false;
}

static bool is_used_outside(tirx_run *run, MlirValue value, tirx_ops members) {
  tirx_ops users = tirx_users(run->arena, value);
  TIRX_EACH (user, users)
    if (!is_member(members, *user))
      return true;
  return false;
}

static void enclose(tirx_run *run, tirx_ops members) {
  tirx_values results = {0};
  TIRX_LIST(MlirType) types = {0};
  TIRX_EACH (member, members)
    for (intptr_t i = 0; i < tirx_result_count(*member); ++i)
      if (is_used_outside(run, tirx_result(*member, i), members)) {
        TIRX_PUSH(run->arena, &results, tirx_result(*member, i));
        TIRX_PUSH(run->arena, &types, tirx_type(tirx_result(*member, i)));
      }
  tirx_ops deferred = {0};
  find_deferred(run, members, &deferred);
  tirx_builder b = tirx_after(run, last_of(members));
  MlirOperation group =
      tirx_create(&b, "scf.execute_region", TIRX_NONE, types.count, types.items, 1);
  tirx_set_flag(group, "no_inline");
  TIRX_EACH (op, deferred)
    tirx_move(&b, *op);
  tirx_builder inside = tirx_at_end(&b, tirx_add_block(group, 0, TIRX_NONE));
  TIRX_EACH (member, members)
    tirx_move(&inside, *member);
  for (intptr_t i = 0; i < results.count; ++i) {
    mlirValueReplaceAllUsesOfWith(results.items[i], tirx_result(group, i));
    tirx_value_replace_uses_inside(tirx_result(group, i), results.items[i], group);
  }
  tirx_op(&inside, "scf.yield", results.count, results.items);
}

void tirx_form_groups(tirx_run *run, MlirOperation function, tirx_ops generics) {
  for (intptr_t i = generics.count - 1; i >= 0; --i) {
    if (tirx_parent(generics.items[i]).ptr != function.ptr)
      continue;
    tirx_ops members = {0};
    TIRX_PUSH(run->arena, &members, generics.items[i]);
    while (members.count < MAX_MEMBERS &&
           (add_producer(run, &members) || add_sibling(run, &members))) {
    }
    if (members.count > 1)
      enclose(run, members);
  }
}
