// An iteration issues its products and then waits only for those of the iteration before, whose
// slots it releases. The tensor core always has work queued.
//
// A promoted product needs the registers of the one before, so it waits for that first. What runs
// beside the tensor core is then the loop's own upkeep, with the waits for the next operands.
#include "analysis/channels.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "transforms/specialize/specialize.h"

static bool is_wgmma(MlirOperation op) {
  return tirx_is(op, "tile.mma") && tirx_text_is(op, "dispatch", "wgmma");
}

static MlirOpOperand only_use(MlirValue value) {
  MlirOpOperand use = mlirValueGetFirstUse(value);
  return use.ptr && !mlirOpOperandGetNextUse(use).ptr ? use : (MlirOpOperand){0};
}

// The number of products through which a carried tile goes around the loop, seen by nothing else.
static intptr_t chain_length(MlirOperation loop, intptr_t position) {
  MlirValue tile = tirx_for_carried(loop, position);
  for (intptr_t length = 0; only_use(tile).ptr; ++length) {
    MlirOperation user = mlirOpOperandGetOwner(only_use(tile));
    intptr_t operand = mlirOpOperandGetOperandNumber(only_use(tile));
    if (user.ptr == tirx_terminator(loop, 0).ptr)
      return operand == position ? length : 0;
    if (!is_wgmma(user) || operand != 2 || tirx_parent(user).ptr != loop.ptr)
      break;
    tile = tirx_result(user, 0);
  }
  return 0;
}

// Finds the releases that must wait for the product. False if its operand cannot outlast an
// iteration: it is in registers, or in a buffer that the next iteration overwrites.
static bool find_releases(tirx_run *run, MlirOperation loop, MlirValue operand,
                          tirx_ops *releases) {
  if (tirx_is_tile(operand) || tirx_is_manual(tirx_root(operand)))
    return false;
  MlirValue channel = tirx_channel_of(run->arena, tirx_root(operand));
  if (!channel.ptr)
    return !tirx_is_written_in(run->arena, loop, tirx_root(operand));
  tirx_ops inside = tirx_channel_ops(run->arena, loop, channel, "async_barrier.release");
  if (!inside.count)
    return true;
  if (inside.count > 1 || tirx_parent(inside.items[0]).ptr != loop.ptr ||
      tirx_integer(tirx_definition(channel), "depth", 1) < 2)
    return false;
  // An author's own acquire in this loop may need the very slot whose release would be delayed.
  tirx_ops acquires = tirx_channel_ops(run->arena, loop, channel, "async_barrier.acquire");
  TIRX_EACH (acquire, acquires)
    if (tirx_role_of(*acquire) == TIRX_ROLE_COMPUTE && !tirx_has(*acquire, TIRX_AHEAD_ATTRIBUTE))
      return false;
  TIRX_EACH (known, *releases)
    if (known->ptr == inside.items[0].ptr)
      return true;
  TIRX_PUSH(run->arena, releases, inside.items[0]);
  return true;
}

MlirOperation tirx_wait_for_products(tirx_builder *b, tirx_values tiles, int64_t pending) {
  MlirType *types = TIRX_NEW(b->run->arena, MlirType, tiles.count);
  for (intptr_t i = 0; i < tiles.count; ++i)
    types[i] = tirx_type(tiles.items[i]);
  MlirOperation wait =
      tirx_create(b, "async_barrier.wait_mma", tiles.count, tiles.items, tiles.count, types, 0);
  tirx_set_integer(wait, "pending", pending);
  for (intptr_t i = 0; i < tiles.count; ++i)
    for (MlirOpOperand use = mlirValueGetFirstUse(tiles.items[i]), next; use.ptr; use = next) {
      next = mlirOpOperandGetNextUse(use);
      MlirOperation user = mlirOpOperandGetOwner(use), outer = tirx_ancestor_in(user, b->block);
      if (outer.ptr && mlirOperationIsBeforeInBlock(wait, outer))
        mlirOperationSetOperand(user, mlirOpOperandGetOperandNumber(use), tirx_result(wait, i));
    }
  return wait;
}

static void delay_releases(tirx_run *run, MlirOperation loop, MlirOperation wait, tirx_ops releases,
                           intptr_t first_slot, tirx_builder *after) {
  MlirValue lower = tirx_operand(loop, TIRX_FOR_LOWER);
  tirx_builder b = tirx_after(run, wait);
  tirx_builder later = tirx_when(&b, tirx_compare(&b, TIRX_NE, tirx_for_variable(loop), lower));
  tirx_builder last =
      tirx_when(after, tirx_compare(after, tirx_has(loop, "unsignedCmp") ? TIRX_ULT : TIRX_SLT,
                                    lower, tirx_operand(loop, TIRX_FOR_UPPER)));
  for (intptr_t i = 0; i < releases.count; ++i) {
    MlirOperation release = releases.items[i];
    mlirOperationSetOperand(tirx_terminator(loop, 0), first_slot + i, tirx_operand(release, 1));
    mlirOperationSetOperand(tirx_clone(&last, release, NULL), 1, tirx_result(loop, first_slot + i));
    mlirOperationSetOperand(release, 1, tirx_for_carried(loop, first_slot + i));
    tirx_move(&later, release);
  }
}

void tirx_overlap_products(tirx_run *run, MlirOperation loop) {
  tirx_ops products = {0}, releases = {0}, all = tirx_collect(run->arena, loop, "tile.mma");
  TIRX_EACH (mma, all)
    if (is_wgmma(*mma))
      TIRX_PUSH(run->arena, &products, *mma);
  intptr_t carried = tirx_result_count(loop), chained = 0;
  intptr_t *lengths = TIRX_NEW(run->arena, intptr_t, carried);
  for (intptr_t i = 0; i < carried; ++i)
    chained += lengths[i] = chain_length(loop, i);
  if (!chained || chained != products.count)
    return;
  bool is_promoted = products.count == 1 && tirx_is_promoted(run->target, products.items[0]);
  TIRX_EACH (mma, products)
    if (tirx_has(*mma, "async") || tirx_is_promoted(run->target, *mma) != is_promoted ||
        !find_releases(run, loop, tirx_operand(*mma, 0), &releases) ||
        !find_releases(run, loop, tirx_operand(*mma, 1), &releases))
      return;

  TIRX_EACH (mma, products)
    tirx_set_flag(*mma, "async");
  tirx_builder b = tirx_before(run, loop);
  tirx_values no_slots = {0}, results = {0};
  for (intptr_t i = 0; i < releases.count; ++i)
    TIRX_PUSH(run->arena, &no_slots, tirx_index(&b, 0));
  loop = tirx_for_extend(run, loop, no_slots.count, no_slots.items);
  for (intptr_t i = 0; i < carried; ++i)
    if (lengths[i])
      TIRX_PUSH(run->arena, &results, tirx_result(loop, i));
  tirx_builder after = tirx_after(run, loop);
  tirx_wait_for_products(&after, results, 0);
  MlirOperation last = products.items[products.count - 1];
  MlirValue sums = tirx_operand(last, 2);
  if (is_promoted)
    tirx_set_flag(last, "promoted");
  b = is_promoted ? tirx_before(run, last) : tirx_after(run, last);
  MlirOperation wait = is_promoted ? tirx_wait_for_products(&b, (tirx_values){&sums, 1, 1}, 0)
                                   : tirx_wait_for_products(&b, (tirx_values){0}, products.count);
  if (releases.count)
    delay_releases(run, loop, wait, releases, carried, &after);
}
