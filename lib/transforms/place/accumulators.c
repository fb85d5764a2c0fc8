// tcgen05 accumulates in tensor memory, in place. An accumulator stays there from product to
// product and around loops, and comes to registers only for the ops that need it.
//
// While this step runs, a tile that is in tensor memory is a tile.read right where it was defined.
// A read may carry a flag that is false while the buffer is unwritten and stands for zeros; a
// product takes that flag as `accumulate`, so zeros are never written.
#include "analysis/products.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

// Few enough that a role with a small register budget can have two chunks on their way.
enum { UPDATE_COLUMNS = 16 };

typedef struct {
  tirx_run *run;
  tirx_map assigned; // From the first value of a loop-carried chain to the loop's buffer.
  tirx_map resident; // The reads that this step made.
  tirx_map taken;    // Those of them whose buffer has its next value, or is promised to it.
  tirx_ops updates;  // The writes of a function of what their buffer holds.
} promoter;

typedef struct {
  MlirValue buffer, written;
} residence;

static bool is_tcgen05(MlirOperation op) {
  return tirx_is(op, "tile.mma") && tirx_text_is(op, "dispatch", "tcgen05");
}

// Whether `op` may overwrite `tile`: it uses it once, and every other use comes before it.
static bool is_last_use(tirx_run *run, MlirValue tile, MlirOperation op) {
  MlirBlock block = mlirOperationGetBlock(op);
  if (tirx_defining_block(tile).ptr != block.ptr)
    return false;
  int uses = 0;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    uses += tirx_same(tirx_operand(op, i), tile);
  tirx_ops users = tirx_users(run->arena, tile);
  TIRX_EACH (user, users)
    if (user->ptr != op.ptr && !mlirOperationIsBeforeInBlock(tirx_ancestor_in(*user, block), op))
      return false;
  return uses <= 1;
}

static MlirValue chain_start(tirx_run *run, MlirOperation loop, intptr_t position);

// What `tile` was accumulated onto, if tensor cores made it; else null.
static MlirValue accumulated_from(tirx_run *run, MlirValue tile) {
  MlirOperation op = tirx_definition(tile);
  if (is_tcgen05(op))
    return tirx_operand(op, 2);
  if (tirx_is(op, "scf.for") && chain_start(run, op, mlirOpResultGetResultNumber(tile)).ptr)
    return tirx_operand(op, TIRX_FOR_FIRST_CARRIED + mlirOpResultGetResultNumber(tile));
  return (MlirValue){0};
}

// If a loop-carried tile can stay in one buffer, the first value that each iteration puts there.
static MlirValue chain_start(tirx_run *run, MlirOperation loop, intptr_t position) {
  MlirOperation user = tirx_terminator(loop, 0);
  MlirValue tile = tirx_operand(user, position), start = {0};
  while (is_last_use(run, tile, user)) {
    MlirValue previous = accumulated_from(run, tile);
    if (!previous.ptr)
      break;
    start = tile;
    user = tirx_definition(tile);
    tile = previous;
  }
  MlirValue carried = tirx_for_carried(loop, position);
  if (!start.ptr || !is_last_use(run, carried, user))
    return (MlirValue){0};
  // The op that overwrites the buffer may use its old contents only by accumulating onto them.
  for (intptr_t i = 0; i < tirx_operand_count(user) && !tirx_same(tile, carried); ++i)
    if (tirx_same(tirx_operand(user, i), carried))
      return (MlirValue){0};
  return start;
}

static bool is_true(MlirValue flag) {
  int64_t constant;
  return tirx_is_integer_constant(flag, &constant) && constant;
}

static MlirValue replace_by_read(promoter *state, tirx_builder *b, MlirValue tile,
                                 residence place) {
  MlirValue operands[] = {place.buffer, place.written};
  MlirValue read =
      tirx_value(b, "tile.read", tirx_type(tile), is_true(place.written) ? 1 : 2, operands);
  tirx_map_set(b->run->arena, &state->resident, read.ptr, read.ptr);
  mlirValueReplaceAllUsesOfWith(tile, read);
  return read;
}

static residence residence_of(tirx_builder *b, MlirValue read) {
  MlirOperation op = tirx_definition(read);
  return (residence){tirx_operand(op, 0),
                     tirx_operand_count(op) > 1 ? tirx_operand(op, 1) : tirx_bool(b, true)};
}

// The read whose buffer `op` may take for `tile`: one that the tile is, or is an elementwise
// function of, and that nothing needs afterwards.
static MlirValue find_predecessor(promoter *state, MlirValue tile, MlirOperation op,
                                  MlirValue assigned) {
  tirx_values sources = tirx_elementwise_sources(state->run->arena, tile);
  TIRX_EACH (read, sources)
    if (tirx_map_get(&state->resident, read->ptr) &&
        mlirTypeEqual(tirx_type(*read), tirx_type(tile)) && is_last_use(state->run, *read, op) &&
        (assigned.ptr ? tirx_same(assigned, tirx_operand(tirx_definition(*read), 0))
                      : !tirx_map_get(&state->taken, read->ptr)))
      return *read;
  return (MlirValue){0};
}

// Overwrites a buffer with a function of its own contents, a few columns at a time.
static void update_in_chunks(tirx_run *run, MlirOperation write) {
  MlirValue tile = tirx_operand(write, 0), buffer = tirx_operand(write, 1);
  int64_t columns = tirx_shape_of(tirx_type(tile)).extents[1];
  int64_t width = tirx_power_of_two_in(columns, UPDATE_COLUMNS);
  if (width == columns || tirx_has_layout(tirx_type(tile)))
    return;
  tirx_map private = tirx_place_private_ops(run, write);
  tirx_builder b = tirx_before(run, write);
  for (int64_t column = 0; column < columns; column += width) {
    MlirValue chunk = tirx_place_chunk(&b, (MlirOperation){0}, &private, tile, 1, column, width);
    tirx_shape shape = tirx_shape_of(tirx_type(chunk));
    MlirValue part = tirx_view_part(&b, buffer, (int64_t[TIRX_MAX_RANK]){0, column}, &shape);
    tirx_op(&b, "tile.write", TIRX_VALUES(chunk, part));
  }
  mlirOperationDestroy(write);
}

// Puts `initial` where `op` can accumulate onto it. `assigned` is the buffer that it must be, if
// any.
static residence start_from(promoter *state, MlirOperation op, MlirValue initial,
                            MlirValue assigned) {
  tirx_builder b = tirx_before(state->run, op);
  MlirValue predecessor = find_predecessor(state, initial, op, assigned);
  if (predecessor.ptr) {
    tirx_map_set(state->run->arena, &state->taken, predecessor.ptr, predecessor.ptr);
    residence place = residence_of(&b, predecessor);
    if (tirx_same(predecessor, initial))
      return place;
    TIRX_PUSH(state->run->arena, &state->updates,
              tirx_op(&b, "tile.write", TIRX_VALUES(initial, place.buffer)));
    return (residence){place.buffer, tirx_bool(&b, true)};
  }
  tirx_shape shape = tirx_shape_of(tirx_type(initial));
  tirx_layout layout = tirx_tensor_memory_layout(&shape);
  MlirValue buffer = assigned.ptr ? assigned
                                  : tirx_allocate(&b, tirx_type(initial), &layout,
                                                  TIRX_SPACE_TENSOR, "accumulator");
  bool is_zero = tirx_is_zero(initial);
  if (!is_zero)
    tirx_op(&b, "tile.write", TIRX_VALUES(initial, buffer));
  return (residence){buffer, tirx_bool(&b, !is_zero)};
}

// Entries are removed as they are used, because the values that they name are then erased.
static MlirValue take_assigned(promoter *state, MlirValue tile) {
  MlirValue buffer = {tirx_map_get(&state->assigned, tile.ptr)};
  tirx_map_set(state->run->arena, &state->assigned, tile.ptr, NULL);
  return buffer;
}

static void promote_product(promoter *state, MlirOperation mma) {
  MlirValue result = tirx_result(mma, 0);
  residence place = start_from(state, mma, tirx_operand(mma, 2), take_assigned(state, result));
  tirx_builder b = tirx_before(state->run, mma);
  MlirValue operands[] = {
      tirx_operand(mma, 0),   tirx_operand(mma, 1),   place.buffer, place.written,
      tirx_scales_of(mma, 0), tirx_scales_of(mma, 1), {0}};
  intptr_t count = TIRX_COUNT(operands);
  if (tirx_scales_of(mma, 0).ptr) {
    tirx_shape shape = tirx_scale_staging_shape(mma);
    tirx_layout layout = tirx_tensor_memory_layout(&shape);
    operands[count - 1] = tirx_allocate(&b, tirx_tile_type(&shape, tirx_integer_type(&b, 32)),
                                        &layout, TIRX_SPACE_TENSOR, "scales");
  }
  while (!operands[count - 1].ptr)
    --count;
  MlirOperation into = tirx_op(&b, "tile.mma_into", count, operands);
  if (tirx_has(mma, "format"))
    tirx_set(into, "format", tirx_attr(mma, "format"));
  replace_by_read(state, &b, result, (residence){place.buffer, tirx_bool(&b, true)});
  mlirOperationDestroy(mma);
}

static void promote_block(promoter *state, MlirBlock block);

typedef struct {
  intptr_t position;
  residence entry;
} carried_tile;

static void finish_carried(promoter *state, MlirOperation loop, const carried_tile *tile,
                           intptr_t flag_position) {
  MlirOperation yield = tirx_terminator(loop, 0);
  tirx_builder end = tirx_before(state->run, yield), after = tirx_after(state->run, loop);
  MlirValue written = residence_of(&end, tirx_operand(yield, tile->position)).written;
  mlirOperationSetOperand(yield, flag_position, written);
  mlirOperationSetOperand(yield, tile->position, tirx_for_carried(loop, tile->position));
  MlirValue at_exit = tirx_result(loop, flag_position);
  // Spares the role that reads the result a copy of the loop.
  if (is_true(written)) {
    MlirValue has_run =
        tirx_compare(&after, tirx_has(loop, "unsignedCmp") ? TIRX_ULT : TIRX_SLT,
                     tirx_operand(loop, TIRX_FOR_LOWER), tirx_operand(loop, TIRX_FOR_UPPER));
    at_exit = tirx_or(&after, tile->entry.written, has_run);
  }
  replace_by_read(state, &after, tirx_result(loop, tile->position),
                  (residence){tile->entry.buffer, at_exit});
}

static void promote_loop(promoter *state, MlirOperation loop) {
  tirx_run *run = state->run;
  TIRX_LIST(carried_tile) tiles = {0};
  tirx_values flags = {0};
  intptr_t count = tirx_result_count(loop);
  for (intptr_t i = 0; i < count; ++i) {
    MlirValue start = chain_start(run, loop, i);
    if (!start.ptr)
      continue;
    residence entry = start_from(state, loop, tirx_operand(loop, TIRX_FOR_FIRST_CARRIED + i),
                                 take_assigned(state, tirx_result(loop, i)));
    tirx_map_set(run->arena, &state->assigned, start.ptr, entry.buffer.ptr);
    TIRX_PUSH(run->arena, &tiles, ((carried_tile){i, entry}));
    TIRX_PUSH(run->arena, &flags, entry.written);
  }
  if (tiles.count)
    loop = tirx_for_extend(run, loop, flags.count, flags.items);
  MlirBlock body = tirx_body(loop, 0);
  tirx_builder top = tirx_before(run, mlirBlockGetFirstOperation(body));
  for (intptr_t i = 0; i < tiles.count; ++i) {
    MlirValue read = replace_by_read(
        state, &top, tirx_for_carried(loop, tiles.items[i].position),
        (residence){tiles.items[i].entry.buffer, tirx_for_carried(loop, count + i)});
    tirx_map_set(run->arena, &state->taken, read.ptr, read.ptr);
  }
  promote_block(state, body);
  for (intptr_t i = 0; i < tiles.count; ++i)
    finish_carried(state, loop, &tiles.items[i], count + i);
}

static void promote_block(promoter *state, MlirBlock block) {
  for (MlirOperation op = mlirBlockGetFirstOperation(block), next; op.ptr; op = next) {
    next = tirx_next(op);
    if (is_tcgen05(op))
      promote_product(state, op);
    else if (tirx_is(op, "scf.for"))
      promote_loop(state, op);
    else
      for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
        if (tirx_body(op, i).ptr)
          promote_block(state, tirx_body(op, i));
  }
}

// Slices read only their own columns. What is left of the read waits for its first user.
static void sink_read(tirx_run *run, MlirOperation read) {
  MlirBlock block = mlirOperationGetBlock(read);
  MlirOperation first = {0};
  tirx_shape whole = tirx_shape_of(tirx_type(tirx_result(read, 0)));
  tirx_ops users = tirx_users(run->arena, tirx_result(read, 0));
  TIRX_EACH (user, users) {
    if (tirx_is(*user, "tile.slice") &&
        tirx_shape_of(tirx_type(tirx_result(*user, 0))).extents[0] == whole.extents[0]) {
      tirx_builder b = tirx_before(run, *user);
      tirx_values operands = tirx_operands(run->arena, read, 0);
      operands.items[0] = tirx_view_slice(&b, operands.items[0], *user);
      tirx_replace(*user, tirx_value(&b, "tile.read", tirx_type(tirx_result(*user, 0)),
                                     operands.count, operands.items));
      continue;
    }
    MlirOperation ancestor = tirx_ancestor_in(*user, block);
    if (!first.ptr || mlirOperationIsBeforeInBlock(ancestor, first))
      first = ancestor;
  }
  if (first.ptr)
    mlirOperationMoveBefore(read, first);
}

void tirx_place_accumulators(tirx_placement *placement) {
  tirx_run *run = placement->run;
  promoter state = {.run = run};
  promote_block(&state, tirx_body(placement->launch, 0));
  if (!state.resident.count)
    return;
  TIRX_EACH (write, state.updates)
    update_in_chunks(run, *write);
  tirx_prune(run, placement->launch);
  tirx_ops reads = tirx_collect(run->arena, placement->launch, "tile.read");
  TIRX_EACH (read, reads)
    if (tirx_map_get(&state.resident, tirx_result(*read, 0).ptr))
      sink_read(run, *read);
  tirx_prune(run, placement->launch);
}
