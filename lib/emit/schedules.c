#include "emit/schedules.h"

#include "transforms/frontend/alternatives.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SCHEDULES = 36, FUSE_PASSES = 2 };

// Keys to try, and with how many of the best tiles. Tiles are taken in turn, each with all its
// variations, until there are enough schedules. What a target or a program refuses, or what changes
// nothing in it, takes no place in the list.
typedef struct {
  const char *keys;
  int tiles;
  int depth_factor; // Multiplies the tile's K.
} variation;

// clang-format off
static const variation with_products[] = {
    {"cluster=1x1", 4},
    {"cluster=2x1", 4},
    {"cluster=1x2", 4},
    {"cluster=2x2", 1},
    {"cluster=4x1", 1},
    {"cluster=1x4", 1},
    {"cta-group=1", 2},
    {"", 3, .depth_factor = 2},
    {"alternate=0", 2},
    {"consumers=1", 1},
    {"consumers=2", 2},
    {"consumers=4", 1},
    {"stages=2", 1},
    {"stages=3", 1},
    {"stages=4", 2},
    {"stages=6", 1},
    {"scheduler=grid", 2},
    {"scheduler=clc", 2},
    {"lazy-rescale=0", 1},
    {"lazy-rescale=1", 1},
    {"polynomial-exp=0", 1},
    {"polynomial-exp=1", 1},
};
// clang-format on

static const variation without_products[] = {
    {"split-k=1", 1},
    {"scheduler=persistent", 1},
};

// For `vector`.
enum { FEWEST_WARPS = 4, FEWEST_ELEMENTS = 8, MOST_ELEMENTS = 64 };
// So many tiles go first without variations.
enum { PLAIN_TILES = 10 };

typedef struct {
  tirx_pass_def pass; // First, so that the running pass leads back to the rest.
  tirx_driver *driver;
  tirx_run *run;
  TIRX_LIST(uint64_t) hashes; // Of the code of each listed schedule.
} lister;

static void hash_text(MlirStringRef piece, void *state) {
  const uint64_t fnv_prime = 0x100000001b3;
  for (size_t i = 0; i < piece.length; ++i)
    *(uint64_t *)state = (*(uint64_t *)state ^ (unsigned char)piece.data[i]) * fnv_prime;
}

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *user_data) {
  (void)diagnostic, (void)user_data;
  return mlirLogicalResultSuccess();
}

// Compiles a copy of the program as far as the explicit level. False if the schedule is refused.
static bool hash_code(const lister *self, const char *schedule, uint64_t *out_hash) {
  tirx_request_flags flags = self->driver->request.flags;
  flags.schedule = schedule;
  flags.emit = tirx_emit_stage_names[TIRX_EMIT_EXPLICIT];
  tirx_request request;
  tirx_short_text problem;
  tirx_request_initialize(&request);
  if (!tirx_request_apply(&request, &flags, &problem))
    return false;
  // A pass may run pipelines only on what is inside its own module.
  MlirOperation copy = mlirOperationClone(self->run->module);
  mlirBlockAppendOwnedOperation(tirx_body(self->run->module, 0), copy);
  bool succeeded = true;
  for (int i = FUSE_PASSES; succeeded && request.pass_stages[i] <= request.stage; ++i)
    succeeded = tirx_driver_run_pass(self->run->pass, copy, &request.passes[i]);
  if (succeeded)
    mlirOperationPrint(copy, hash_text, out_hash);
  mlirOperationDestroy(copy);
  return succeeded;
}

static bool list_if_new(lister *self, const char *schedule) {
  uint64_t hash = 0;
  if (!hash_code(self, schedule, &hash))
    return false;
  TIRX_EACH (listed, self->hashes)
    if (*listed == hash)
      return true;
  TIRX_PUSH(self->run->arena, &self->hashes, hash);
  tirx_bytes_append_text(&self->driver->output, schedule);
  tirx_bytes_append_text(&self->driver->output, "\n");
  return true;
}

static const char *joined(tirx_arena *arena, const char *left, const char *right) {
  return tirx_arena_format(arena, "%s%s%s", left, *left && *right ? "," : "", right);
}

// 0 if the schedule leaves the key open.
static int64_t number_in(const char *schedule, const char *key) {
  tirx_choices choices;
  tirx_short_text problem;
  tirx_choices_read(schedule, "", &choices, &problem);
  for (int i = 0; i < TIRX_CHOICE_COUNT; ++i)
    if (!strcmp(tirx_choice_keys[i].name, key))
      return strtoll(choices.values[i], NULL, 10);
  return 0;
}

static const char *fixed_keys(const lister *self) {
  const char *schedule = self->driver->request.flags.schedule;
  return schedule ? schedule : "";
}

// A key that the user has fixed already makes the schedule one that is refused.
static void propose(lister *self, tirx_alternative tile, const char *keys) {
  tirx_arena *arena = self->run->arena;
  const char *schedule = joined(arena, fixed_keys(self), keys);
  int64_t consumers = tirx_max(number_in(schedule, "consumers"), 1);
  if (self->hashes.count == MAX_SCHEDULES || tile.m % consumers)
    return;
  if (tile.parts > 1)
    schedule =
        joined(arena, tirx_arena_format(arena, "split-k=%lld", (long long)tile.parts), schedule);
  if (tile.m)
    schedule =
        joined(arena,
               tirx_arena_format(arena, "tile=%lldx%lldx%lld", (long long)(tile.m / consumers),
                                 (long long)tile.n, (long long)tile.k),
               schedule);
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(self->run->context, ignore, NULL, NULL);
  list_if_new(self, schedule);
  mlirContextDetachDiagnosticHandler(self->run->context, handler);
}

static void vary(lister *self, tirx_alternative_list tiles, const variation *variations,
                 intptr_t count) {
  for (intptr_t rank = 0; rank < tirx_max(tiles.count, 1); ++rank)
    for (const variation *each = variations; each < variations + count; ++each) {
      // Without a tile in the schedule, each kernel of the program keeps its own.
      bool names_tile = tiles.items && (rank || each->depth_factor);
      tirx_alternative tile = names_tile ? tiles.items[rank] : (tirx_alternative){0};
      tile.k *= tirx_max(each->depth_factor, 1);
      if (rank < each->tiles)
        propose(self, tile, each->keys);
    }
}

static void list(tirx_run *run) {
  lister *self = (lister *)tirx_pass_definition(run->pass);
  self->run = run;
  if (!list_if_new(self, fixed_keys(self)))
    tirx_abandon(run);
  tirx_alternative_list tiles = tirx_find_alternatives(run, number_in(fixed_keys(self), "tf32"));
  for (intptr_t rank = 1; rank < tirx_min(tiles.count, PLAIN_TILES); ++rank)
    propose(self, tiles.items[rank], "");
  if (tiles.count || tirx_collect(run->arena, run->module, "tile.mma").count ||
      tirx_collect(run->arena, run->module, "tile.mma_into").count) {
    vary(self, tiles, with_products, TIRX_COUNT(with_products));
    for (intptr_t rank = PLAIN_TILES; rank < tiles.count; ++rank)
      propose(self, tiles.items[rank], "");
    return;
  }
  vary(self, tiles, without_products, TIRX_COUNT(without_products));
  for (int warps = FEWEST_WARPS; warps <= TIRX_MAX_WARPS; warps *= 2)
    for (int elements = FEWEST_ELEMENTS; elements <= MOST_ELEMENTS; elements *= 2)
      propose(self, (tirx_alternative){0},
              tirx_arena_format(run->arena, "vector=%dx%d", warps, elements));
}

static bool run_list(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, list);
}

bool tirx_list_schedules(tirx_pass *pass, MlirOperation module, tirx_driver *driver) {
  for (int i = 0; i < FUSE_PASSES; ++i)
    if (!tirx_driver_run_pass(pass, module, &driver->request.passes[i]))
      return false;
  lister self = {{"tirx-list-schedules", "", .run = run_list}, driver};
  return tirx_pass_run_nested(pass, module, &self.pass);
}
