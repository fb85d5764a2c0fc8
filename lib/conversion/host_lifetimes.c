#include "conversion/host_lifetimes.h"

// A dynamic size counts as this when buffers are compared. Memory is reserved by the true sizes.
enum { TYPICAL_SIZE = 128 };
// A buffer leaves a place this many times its size to larger buffers.
enum { MAX_WASTE = 4 };

typedef void use_visitor(MlirOperation user, MlirValue alias, void *user_data);

static void add_memref(tirx_arena *arena, tirx_values *aliases, tirx_map *seen, MlirValue value) {
  if (!tirx_is_memref(value) || tirx_map_get(seen, value.ptr))
    return;
  tirx_map_set(arena, seen, value.ptr, value.ptr);
  TIRX_PUSH(arena, aliases, value);
}

/// Any memref that an op makes from an alias, or yields it as, counts as one too.
static void visit_uses(tirx_arena *arena, MlirValue memref, use_visitor *visit, void *user_data) {
  tirx_values aliases = {0};
  tirx_map seen = {0};
  add_memref(arena, &aliases, &seen, memref);
  for (intptr_t index = 0; index < aliases.count; ++index) {
    tirx_ops users = tirx_users(arena, aliases.items[index]);
    TIRX_EACH (user, users) {
      visit(*user, aliases.items[index], user_data);
      MlirOperation maker = tirx_op_is_terminator(*user) ? tirx_parent(*user) : *user;
      for (intptr_t result = 0; result < tirx_result_count(maker); ++result)
        add_memref(arena, &aliases, &seen, tirx_result(maker, result));
      if (tirx_is(maker, "scf.for"))
        for (intptr_t carried = 0; carried < tirx_result_count(maker); ++carried)
          add_memref(arena, &aliases, &seen, tirx_argument(tirx_body(maker, 0), 1 + carried));
    }
  }
}

typedef struct write_search {
  MlirValue memref;
  bool is_found;
} write_search;

static void note_write(unsigned effect, MlirValue value, void *user_data) {
  write_search *search = user_data;
  search->is_found |= (effect & TIRX_EFFECT_WRITE) && tirx_same(value, search->memref);
}

static void search_for_write(MlirOperation user, MlirValue alias, void *user_data) {
  write_search *search = user_data;
  search->memref = alias;
  search->is_found |= tirx_is(user, "tile.copy_out");
  if (!mlirOperationGetNumRegions(user))
    tirx_op_visit_effects(user, note_write, search);
}

bool tirx_host_is_written(tirx_arena *arena, MlirValue memref) {
  write_search search = {0};
  visit_uses(arena, memref, search_for_write, &search);
  return search.is_found;
}

typedef struct place {
  tirx_values tenants;
  double bytes;
  MlirOperation last_user; ///< in the function's own block
} place;

/// Reading a buffer's sizes, or making a view of it, does not need its contents.
static void extend_lifetime(MlirOperation user, MlirValue alias, void *user_data) {
  (void)alias;
  place *home = user_data;
  MlirOperation outermost = tirx_ancestor_in(user, mlirOperationGetBlock(home->last_user));
  if (!tirx_op_is_effect_free(user) && mlirOperationIsBeforeInBlock(home->last_user, outermost))
    home->last_user = outermost;
}

static double typical_bytes(MlirType type) {
  double bytes = (double)tirx_element_bytes(type);
  for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); ++axis)
    bytes *= mlirShapedTypeIsDynamicDim(type, axis) ? TYPICAL_SIZE
                                                    : (double)mlirShapedTypeGetDimSize(type, axis);
  return bytes;
}

/// The smallest place that is large enough, or else the one that has to grow least.
static bool fits_better(const place *candidate, const place *best, double bytes) {
  if (candidate->bytes > MAX_WASTE * bytes)
    return false;
  if (!best)
    return true;
  return best->bytes >= bytes ? candidate->bytes >= bytes && candidate->bytes < best->bytes
                              : candidate->bytes > best->bytes;
}

tirx_map tirx_host_share_workspace(tirx_arena *arena, MlirOperation function, tirx_values buffers) {
  // Long-lived buffers must not make the search quadratic, so it sees only the latest places.
  enum { MAX_SEARCHED = 256 };
  tirx_map sharers = {0};
  TIRX_LIST(place *) places = {0};
  TIRX_EACH (buffer, buffers) {
    MlirOperation allocation = tirx_definition(*buffer);
    bool is_in_branch = tirx_parent(allocation).ptr != function.ptr;
    double bytes = typical_bytes(tirx_type(*buffer));
    place *home = NULL;
    for (intptr_t index = tirx_max(places.count - MAX_SEARCHED, 0);
         index < places.count && !is_in_branch; ++index)
      if (mlirOperationIsBeforeInBlock(places.items[index]->last_user, allocation) &&
          fits_better(places.items[index], home, bytes))
        home = places.items[index];
    if (!home) {
      home = TIRX_NEW(arena, place, 1);
      if (!is_in_branch)
        TIRX_PUSH(arena, &places, home);
    }
    TIRX_PUSH(arena, &home->tenants, *buffer);
    tirx_map_set(arena, &sharers, buffer->ptr, &home->tenants);
    home->bytes = bytes > home->bytes ? bytes : home->bytes;
    home->last_user = allocation;
    if (!is_in_branch)
      visit_uses(arena, *buffer, extend_lifetime, home);
  }
  return sharers;
}
