#include "trace/sites.h"

#include "analysis/access.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "conversion/stamps.h"
#include "dialects/tile/tile.h"
#include "target/rates.h"

typedef struct {
  tirx_sites *sites;
  tirx_arena *arena;
  const tirx_rates *rates;
  tirx_map barriers; // from their ops
  int64_t slots;
  bool has_products;
} marker;

static const char *kept(const marker *self, const char *text) {
  return tirx_arena_format(self->arena, "%s", text);
}

static bool is_product(MlirOperation op) {
  return tirx_is(op, "tile.mma") || tirx_is(op, "tile.mma_into");
}

static bool is_loop(MlirOperation op) { return tirx_is(op, "scf.for") || tirx_is(op, "scf.while"); }

static tirx_site site_at(const marker *self, MlirOperation op) {
  MlirOperation role = tirx_enclosing(op, "async_barrier.role");
  tirx_site site = {.source = tirx_line_of(mlirOperationGetLocation(op)),
                    .team.warps = tirx_warps_at(op),
                    .cluster = tirx_cluster_of(op),
                    .to = ""};
  site.source.file = site.source.file ? kept(self, site.source.file) : NULL;
  if (role.ptr) {
    site.team.name = kept(self, tirx_text(role, "name"));
    site.team.first_warp = (int)tirx_integer(role, "first_warp", 0);
  }
  return site;
}

static bool describe(const marker *self, tirx_site *site, tirx_site_kind kind, const char *category,
                     const char *subject) {
  site->kind = kind;
  site->category = category;
  site->name = subject ? tirx_arena_format(self->arena, "%s %s", category, subject) : category;
  return true;
}

static const char *buffer_name(const marker *self, MlirValue memref) {
  MlirValue root = tirx_root(memref);
  MlirOperation op = tirx_definition(root);
  if (!op.ptr)
    return tirx_arena_format(self->arena, "arg%d", (int)mlirBlockArgumentGetArgNumber(root));
  if (*tirx_text(op, "name"))
    return kept(self, tirx_text(op, "name"));
  return tirx_is(op, "tile.result")    ? "result"
         : tirx_is(op, "memref.alloc") ? "workspace"
                                       : "buffer";
}

static const char *name_barrier(marker *self, MlirOperation op, intptr_t operand, tirx_site *site) {
  MlirOperation declaration = tirx_definition(tirx_operand(op, operand));
  if (!tirx_is(declaration, "async_barrier.mbarriers"))
    return NULL;
  tirx_site_barrier *barrier = tirx_map_get(&self->barriers, declaration.ptr);
  if (!barrier) {
    barrier = TIRX_NEW(self->arena, tirx_site_barrier, 1);
    *barrier = (tirx_site_barrier){kept(self, tirx_text(declaration, "name")), self->slots,
                                   tirx_integer(declaration, "size", 1),
                                   tirx_integer(declaration, "arrivals", 1)};
    self->slots += barrier->slots;
    tirx_map_set(self->arena, &self->barriers, declaration.ptr, barrier);
  }
  tirx_set_integer(op, TIRX_STAMP_BARRIER, operand);
  site->barrier = barrier;
  return barrier->name;
}

static bool describe_signal(marker *self, MlirOperation op, tirx_site *site) {
  site->by = tirx_text_is(op, "by", "tma")        ? TIRX_BY_TMA
             : tirx_text_is(op, "by", "mma")      ? TIRX_BY_MMA
             : tirx_text_is(op, "by", "cp_async") ? TIRX_BY_CP_ASYNC
                                                  : TIRX_BY_THREADS;
  site->is_first_warps = site->by == TIRX_BY_TMA || site->by == TIRX_BY_MMA;
  site->to = kept(self, tirx_text(op, "to"));
  site->bytes = tirx_integer(op, "bytes", 0);
  return describe(self, site, TIRX_SITE_SIGNAL, "signal", name_barrier(self, op, 0, site));
}

static bool describe_access(marker *self, MlirOperation op, tirx_site *site) {
  tirx_access access = tirx_access_of(op);
  bool is_tma = tirx_text_is(op, "dispatch", "tma");
  site->buffer = buffer_name(self, tirx_is_copy(op) ? access.tile : access.global);
  site->bytes = tirx_shape_size(&access.shape) * access.element_bytes;
  site->is_first_warps = is_tma && !tirx_text_is(op, "scope", "warp");
  site->is_awaited = tirx_is_copy(op);
  tirx_site_kind kind = tirx_text_is(op, "dispatch", "cp_async") ? TIRX_SITE_ASYNC_LOAD
                        : is_tma                                 ? TIRX_SITE_TMA_LOAD
                                                                 : TIRX_SITE_LOAD;
  if (access.writes)
    kind = is_tma ? TIRX_SITE_TMA_STORE : TIRX_SITE_STORE;
  intptr_t signal = access.first_index + access.rank;
  if (kind == TIRX_SITE_TMA_LOAD && signal < tirx_operand_count(op))
    name_barrier(self, op, signal, site);
  site->to = tirx_has(op, "paired") ? "top" : "";
  describe(self, site, kind, access.writes ? "store" : "load", site->buffer);
  site->category = "copy";
  return true;
}

static bool describe_product(const marker *self, MlirOperation op, tirx_site *site) {
  MlirType a = tirx_type(tirx_operand(op, 0));
  tirx_shape sum = tirx_shape_of(tirx_type(tirx_operand(op, 2)));
  int64_t depth = tirx_shape_of(a).extents[1];
  double terms = (double)tirx_shape_size(&sum) * (double)depth;
  bool is_plain = tirx_text_is(op, "dispatch", "plain"), is_into = tirx_is(op, "tile.mma_into");
  // Tensor cores take as long for a byte of any format.
  site->cycles = is_plain ? terms / self->rates->fma_lanes
                          : terms * (double)tirx_element_bytes(a) / self->rates->tensor_operations;
  if (!is_into)
    site->cycles *= (double)TIRX_SM_PARTITIONS / site->team.warps;
  site->is_first_warps = is_into;
  site->pending = tirx_has(op, "async");
  MlirValue named = tirx_operand(op, is_into ? 2 : 1);
  site->buffer = tirx_is_memref(named) ? buffer_name(self, named) : NULL;
  return describe(self, site,
                  is_plain  ? TIRX_SITE_WORK
                  : is_into ? TIRX_SITE_TCGEN05
                            : TIRX_SITE_WGMMA,
                  "mma",
                  tirx_arena_format(self->arena, "%dx%dx%d", (int)sum.extents[0],
                                    (int)sum.extents[1], (int)depth));
}

// False if the op is no event of its own.
static bool describe_event(marker *self, MlirOperation op, tirx_site *site) {
  site->pending = tirx_integer(op, "pending", 0);
  if (tirx_is_access(op))
    return describe_access(self, op, site);
  if (is_product(op))
    return describe_product(self, op, site);
  if (tirx_is(op, "async_barrier.arrive"))
    return describe_signal(self, op, site);
  if (tirx_is(op, "async_barrier.wait_parity")) {
    site->is_first_warps = tirx_has(op, "leader");
    return describe(self, site, TIRX_SITE_WAIT, "wait", name_barrier(self, op, 0, site));
  }
  if (tirx_is(op, "async_barrier.try_cancel")) {
    site->is_first_warps = true;
    site->to = "cluster";
    name_barrier(self, op, 1, site);
    return describe(self, site, TIRX_SITE_NEXT_TILE, "copy", "the next tile's number");
  }
  if (tirx_is(op, "async_barrier.wait_mma"))
    return describe(self, site, TIRX_SITE_WAIT_MMA, "wait", "for MMAs");
  if (tirx_is(op, "async_barrier.wait_stores"))
    return describe(self, site, TIRX_SITE_WAIT_STORES, "wait", "for stores");
  if (tirx_is(op, "async_barrier.turn"))
    return tirx_text_is(op, "step", "take")
               ? describe(self, site, TIRX_SITE_TAKE_TURN, "wait", "for the turn")
               : describe(self, site, TIRX_SITE_PASS_TURN, "signal", "the turn");
  if (!tirx_is(op, "async_barrier.sync") || tirx_text_is(op, "scope", "warp"))
    return false;
  site->to = tirx_text_is(op, "scope", "cluster") ? "cluster" : "";
  return describe(self, site, TIRX_SITE_SYNC, "wait",
                  *site->to ? "for the cluster" : "for the other warps");
}

// How long the op keeps one warp busy, roughly; 0 for scalars and for renamed registers.
static double cycles_of_work(const marker *self, MlirOperation op) {
  if (tirx_is(op, "tile.per_thread"))
    return (double)tirx_collect(self->arena, op, NULL).count;
  bool moves = tirx_is(op, "tile.read") || tirx_is(op, "tile.write");
  bool computes = tirx_in_dialect(op, "math") || tirx_is(op, "tile.reduce") ||
                  (tirx_in_dialect(op, "arith") && tirx_operand_count(op));
  if (!moves && !computes)
    return 0;
  MlirValue tile = tirx_is(op, "tile.write") || tirx_is(op, "tile.reduce") ? tirx_operand(op, 0)
                                                                           : tirx_result(op, 0);
  if (!tirx_is_tile(tile))
    return 0;
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  double lanes = self->rates->fma_lanes;
  if (moves && tirx_space_of(tirx_operand(op, tirx_is(op, "tile.write"))) == TIRX_SPACE_SHARED)
    lanes = (double)(TIRX_BANKS * TIRX_BANK_BYTES) / (double)tirx_element_bytes(tirx_type(tile));
  else if (tirx_is(op, "arith.divf") ||
           (tirx_in_dialect(op, "math") && !tirx_is(op, "math.fma") && !tirx_is(op, "math.absf") &&
            !tirx_has(op, TIRX_POLYNOMIAL_ATTRIBUTE)))
    lanes = self->rates->special_lanes;
  else if (mlirTypeIsAF64(tirx_element(tirx_type(tile))))
    lanes = self->rates->f64_lanes;
  return (double)tirx_shape_size(&shape) / tirx_warps_at(op) * TIRX_SM_PARTITIONS / lanes;
}

static bool is_store(MlirOperation op) { return tirx_is_access(op) && tirx_access_of(op).writes; }

static bool holds(const marker *self, MlirOperation root, bool (*test)(MlirOperation op)) {
  tirx_ops ops = tirx_collect(self->arena, root, NULL);
  TIRX_EACH (op, ops)
    if (test(*op))
      return true;
  return test(root);
}

static bool is_step(MlirOperation op) {
  return is_product(op) || tirx_is(op, "async_barrier.wait_parity");
}

// Unlike a loop over the chunks of a tile.
static bool is_main_loop(const marker *self, MlirOperation op) {
  return is_loop(op) && holds(self, op, is_step);
}

// Whether a store follows in this turn of the main loop, with no product or other such loop
// between.
static bool leads_to_store(const marker *self, MlirOperation op) {
  for (MlirOperation at = op; !is_main_loop(self, at) && at.ptr != tirx_team_of(op).ptr;
       at = tirx_parent(at))
    for (MlirOperation later = tirx_next(at); later.ptr; later = tirx_next(later)) {
      if (is_main_loop(self, later) || holds(self, later, is_product))
        return false;
      if (holds(self, later, is_store))
        return true;
    }
  return false;
}

static void add_site(marker *self, MlirOperation first, MlirOperation last, tirx_site site) {
  tirx_set_flag(first, TIRX_STAMP_START);
  tirx_set_integer(last, TIRX_STAMP_SITE, self->sites->list.count);
  TIRX_PUSH(self->arena, &self->sites->list, site);
}

// The threads' work between two other events. It is named after its costliest op's line.
typedef struct {
  MlirOperation first, last, costliest;
  double cycles, most_cycles;
} stretch;

static void end_stretch(marker *self, stretch *work) {
  if (work->first.ptr) {
    tirx_site site = site_at(self, work->costliest);
    site.cycles = work->cycles;
    bool is_epilogue = self->has_products && leads_to_store(self, work->last);
    describe(self, &site, TIRX_SITE_WORK, is_epilogue ? "epilogue" : "compute", NULL);
    add_site(self, work->first, work->last, site);
  }
  *work = (stretch){0};
}

static void extend_stretch(stretch *work, MlirOperation op, double cycles) {
  if (cycles <= 0)
    return;
  work->first = work->first.ptr ? work->first : op;
  work->last = op;
  work->cycles += cycles;
  if (cycles > work->most_cycles) {
    work->most_cycles = cycles;
    work->costliest = op;
  }
}

static void mark_regions(marker *self, MlirOperation parent) {
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(parent); ++region) {
    if (!tirx_body(parent, region).ptr)
      continue;
    stretch work = {0};
    TIRX_EACH_OP (op, tirx_body(parent, region)) {
      tirx_site site = site_at(self, op);
      if (mlirOperationGetNumRegions(op) && !tirx_is(op, "tile.per_thread")) {
        end_stretch(self, &work);
        mark_regions(self, op);
      } else if (describe_event(self, op, &site)) {
        end_stretch(self, &work);
        add_site(self, op, op, site);
      } else {
        extend_stretch(&work, op, cycles_of_work(self, op));
      }
    }
    end_stretch(self, &work);
  }
}

static void mark_launches(tirx_sites *sites, MlirOperation module) {
  tirx_ops launches = tirx_collect(&sites->arena, module, "tile.launch");
  TIRX_EACH (launch, launches) {
    marker self = {sites, &sites->arena, tirx_rates_of(sites->target)};
    self.has_products = holds(&self, *launch, is_product);
    tirx_set_flag(*launch, TIRX_STAMP_START);
    mark_regions(&self, *launch);
  }
}

bool tirx_sites_mark(tirx_sites *sites, MlirOperation module) {
  jmp_buf exhausted;
  if (setjmp(exhausted))
    return false;
  sites->arena.exhausted = &exhausted;
  sites->target = tirx_target_find(tirx_text(module, "tile.target"));
  mark_launches(sites, module);
  sites->arena.exhausted = NULL;
  return true;
}
