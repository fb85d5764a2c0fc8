// A channel becomes two arrays of mbarriers, one that says a slot is full and one that says it is
// empty, and a cursor for each side. Counts and fences follow from who signals and who reads.
#include "analysis/access.h"
#include "analysis/budget.h"
#include "analysis/channels.h"
#include "analysis/cluster.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "dialects/async_barrier/async_barrier.h"
#include "transforms/passes.h"
#include "transforms/synchronize/synchronize.h"

#include <string.h>

typedef struct {
  tirx_ops takes, gives; // Acquires and commits, or waits and releases.
  tirx_ops skips;        // If there are any, each round has one of this side's roles.
  const char *signal;
  const char *destination; // The `to` of its arrivals; NULL if they stay in the CTA.
  int64_t senders;         // The CTAs whose arrivals one mbarrier gets.
  MlirValue signalled;     // The mbarriers that this side arrives on.
  MlirValue cursor;
} side;

typedef struct {
  tirx_run *run;
  MlirOperation op;
  side producer, consumer;
  bool holds_tensor_memory, has_async_reader, has_generic_reader;
} channel;

static MlirOperation role_around(MlirOperation op) {
  return tirx_enclosing(op, "async_barrier.role");
}

static side find_side(const channel *self, const char *take, const char *give) {
  tirx_arena *arena = self->run->arena;
  MlirOperation launch = tirx_parent(self->op);
  side found = {tirx_channel_ops(arena, launch, tirx_result(self->op, 0), take),
                tirx_channel_ops(arena, launch, tirx_result(self->op, 0), give),
                .signal = "threads", .senders = 1};
  TIRX_EACH (op, found.gives) {
    if (op != found.gives.items && !tirx_text_is(*op, "by", found.signal))
      tirx_fail(self->run, *op, "every %s of a channel must be by the same agent", give);
    found.signal = tirx_text(*op, "by");
  }
  return found;
}

// A role that signals arrives once, once for each warp, or once for each thread.
static int64_t arrivals_of(const side *signaller, MlirOperation give) {
  if (!strcmp(signaller->signal, "threads"))
    return tirx_warps_at(give);
  return strcmp(signaller->signal, "cp_async") ? 1 : (int64_t)tirx_warps_at(give) * TIRX_WARP_LANES;
}

static int64_t count_arrivals(const channel *self, const side *signaller) {
  tirx_map counted = {0};
  int64_t arrivals = 0;
  TIRX_EACH (op, signaller->gives) {
    const void *role = role_around(*op).ptr ? role_around(*op).ptr : self->op.ptr;
    if (tirx_map_get(&counted, role))
      continue;
    tirx_map_set(self->run->arena, &counted, role, role);
    if (!signaller->skips.count || !arrivals)
      arrivals += arrivals_of(signaller, *op);
    else if (arrivals != arrivals_of(signaller, *op))
      tirx_fail(self->run, *op, "roles that skip each other's slots must have as many warps");
  }
  return tirx_max(arrivals, 1) * signaller->senders;
}

static void declare_side(const channel *self, side *signaller, const char *suffix) {
  tirx_builder b = tirx_before(self->run, self->op);
  int64_t depth = tirx_integer(self->op, "depth", 1);
  signaller->signalled =
      tirx_value(&b, "async_barrier.mbarriers", tirx_mbarriers_type_get(b.run->context), TIRX_NONE);
  MlirOperation mbarriers = tirx_definition(signaller->signalled);
  tirx_set_text(mbarriers, "name",
                tirx_arena_format(b.run->arena, "%s.%s", tirx_text(self->op, "name"), suffix));
  tirx_set_integer(mbarriers, "size", depth);
  tirx_set_integer(mbarriers, "arrivals", count_arrivals(self, signaller));
  signaller->cursor =
      tirx_value(&b, "async_barrier.cursor", tirx_cursor_type_get(b.run->context), TIRX_NONE);
  tirx_set_integer(tirx_definition(signaller->cursor), "depth", depth);
}

// One thread signals for these agents. Other warps must not wait either: nothing would keep them
// from falling two phases behind.
static bool is_driven_by_one_thread(const side *driver) {
  return !strcmp(driver->signal, "tma") || !strcmp(driver->signal, "mma");
}

static MlirOperation advance(tirx_builder *b, const side *taker) {
  return tirx_create(b, "async_barrier.next", 1, &taker->cursor,
                     TIRX_TYPES(tirx_index_type(b), tirx_integer_type(b, 1)), 0);
}

static MlirValue wait_for_slot(const channel *self, tirx_builder *b, const side *taker) {
  bool produces = taker == &self->producer;
  MlirOperation next = advance(b, taker);
  MlirValue slot = tirx_result(next, 0), parity = tirx_result(next, 1);
  // A fresh mbarrier counts as having completed parity 1, so every slot starts empty.
  if (produces)
    parity = tirx_binary(b, "arith.xori", parity, tirx_bool(b, true));
  MlirValue mbarriers = produces ? self->consumer.signalled : self->producer.signalled;
  MlirOperation wait =
      tirx_op(b, "async_barrier.wait_parity", TIRX_VALUES(mbarriers, slot, parity));
  if (is_driven_by_one_thread(taker))
    tirx_set_flag(wait, "leader");
  return slot;
}

static MlirOperation arrive(tirx_builder *b, const side *signaller, MlirValue slot) {
  MlirOperation op = tirx_op(b, "async_barrier.arrive", TIRX_VALUES(signaller->signalled, slot));
  tirx_set_text(op, "by", signaller->signal);
  if (signaller->destination)
    tirx_set_text(op, "to", signaller->destination);
  return op;
}

static int64_t bytes_copied(const channel *self, MlirOperation acquire) {
  tirx_ops round = tirx_round_of(self->run->arena, acquire);
  int64_t bytes = 0;
  TIRX_EACH (op, round) {
    bytes += tirx_is(*op, "async_barrier.try_cancel") ? TIRX_CANCEL_ANSWER_BYTES : 0;
    if (!tirx_is(*op, "tile.copy_in") || !tirx_text_is(*op, "dispatch", "tma"))
      continue;
    if (mlirOperationGetBlock(*op).ptr != mlirOperationGetBlock(acquire).ptr)
      tirx_fail(self->run, *op, "a TMA copy must be in the same block as the acquire of its slot");
    tirx_access access = tirx_access_of(*op);
    bytes += tirx_shape_size(&access.shape) * access.element_bytes;
  }
  return bytes;
}

static void lower_take(const channel *self, const side *taker, MlirOperation op) {
  tirx_builder b = tirx_before(self->run, op);
  MlirValue slot = wait_for_slot(self, &b, taker);
  if (!strcmp(taker->signal, "tma"))
    tirx_set_integer(
        arrive(&b, taker, slot), "bytes",
        bytes_copied(self, op) *
            (taker->destination && !strcmp(taker->destination, "top") ? TIRX_PAIR : 1));
  // cp.async writes in the generic proxy, and its issuers are gone by the time that it lands.
  if (taker == &self->consumer && self->has_async_reader &&
      !strcmp(self->producer.signal, "cp_async"))
    tirx_build_fence(&b, "proxy_async");
  if (self->holds_tensor_memory || !strcmp(taker->signal, "mma"))
    tirx_build_fence(&b, "tensor_after");
  tirx_replace(op, slot);
}

static bool follows_proxy_fence(MlirOperation op) {
  MlirOperation previous = tirx_op_previous(op);
  return tirx_is(previous, "async_barrier.fence") && tirx_text_is(previous, "kind", "proxy_async");
}

static void lower_give(const channel *self, const side *giver, MlirOperation op) {
  tirx_builder b = tirx_before(self->run, op);
  bool by_threads = !strcmp(giver->signal, "threads");
  if (by_threads && self->holds_tensor_memory)
    tirx_build_fence(&b, "tensor_before");
  // The threads' own writes are fenced where they are made; these are a plain copy's.
  if (by_threads && giver == &self->producer && self->has_async_reader && !follows_proxy_fence(op))
    tirx_build_fence(&b, "proxy_async");
  // What the threads have read, TMA will overwrite from the other proxy.
  if (giver == &self->consumer && self->has_generic_reader && !strcmp(self->producer.signal, "tma"))
    tirx_build_fence(&b, "proxy_async");
  // TMA's one arrival came with the byte count, ahead of the copies.
  if (strcmp(giver->signal, "tma") != 0)
    arrive(&b, giver, tirx_operand(op, 1));
  mlirOperationDestroy(op);
}

// An arrival by the tensor core comes late, and must not find the CTA gone.
static void drain(const channel *self) {
  if (strcmp(self->consumer.signal, "mma") != 0 || !self->producer.takes.count)
    return;
  MlirOperation role = role_around(self->producer.takes.items[0]);
  tirx_builder b = tirx_before(self->run, self->op);
  b = tirx_at_end(&b, tirx_body(role.ptr ? role : tirx_parent(self->op), 0));
  MlirValue lower = tirx_index(&b, 0), step = tirx_index(&b, 1);
  MlirValue depth = tirx_index(&b, tirx_integer(self->op, "depth", 1));
  b = tirx_at_end(&b, tirx_body(tirx_for(&b, lower, depth, step, TIRX_NONE), 0));
  wait_for_slot(self, &b, &self->producer);
}

// A paired product waits in the first CTA for the other side of both, and signals both.
static void route_through_pair(const channel *self, side *product, side *other) {
  if (!strcmp(other->signal, "cp_async"))
    tirx_fail(self->run, self->op, "cp.async cannot signal the CTA that issues a paired product");
  product->destination = "column";
  other->destination = "top";
  other->senders = strcmp(other->signal, "tma") != 0 ? TIRX_PAIR : 1;
}

// Decides which CTAs each side signals.
static void route(channel *self) {
  tirx_cluster cluster = tirx_cluster_of(self->op);
  bool consumes_as_pair = cluster.is_paired && !strcmp(self->consumer.signal, "mma");
  if (consumes_as_pair)
    route_through_pair(self, &self->consumer, &self->producer);
  else if (cluster.is_paired && !strcmp(self->producer.signal, "mma"))
    route_through_pair(self, &self->producer, &self->consumer);
  unsigned spans = 0;
  tirx_ops users = tirx_users(self->run->arena, tirx_result(self->op, 0));
  TIRX_EACH (user, users) {
    if (consumes_as_pair && tirx_is(*user, "tile.copy_in") &&
        tirx_text_is(*user, "dispatch", "tma"))
      tirx_set_flag(*user, "paired");
    if (tirx_multicast_axes(*user))
      spans |= 1U << tirx_multicast_axes(*user);
    // The first CTA asks for all, so it alone must know that a slot is free.
    if (cluster.size > 1 && tirx_is(*user, "async_barrier.try_cancel")) {
      self->producer.destination = "cluster";
      self->consumer.destination = "first";
      self->consumer.senders = cluster.size;
    }
  }
  // A release goes to exactly the CTAs that fill the slot. Any other might get the next one too
  // early, since nothing that it does holds the consumer back.
  if (spans) {
    self->consumer.destination = consumes_as_pair ? "cluster" : tirx_destination_name(spans);
    self->consumer.senders = tirx_destination_size(&cluster, self->consumer.destination) /
                             (consumes_as_pair ? TIRX_PAIR : 1);
  }
}

// Returns whether the channel reaches other CTAs.
static bool lower_channel(tirx_run *run, MlirOperation op) {
  channel self = {.run = run, .op = op};
  self.producer = find_side(&self, "async_barrier.acquire", "async_barrier.commit");
  self.consumer = find_side(&self, "async_barrier.wait", "async_barrier.release");
  self.consumer.skips =
      tirx_channel_ops(run->arena, tirx_parent(op), tirx_result(op, 0), "async_barrier.skip");
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    self.holds_tensor_memory |= tirx_space_of(tirx_operand(op, i)) == TIRX_SPACE_TENSOR;
    MlirValue root = tirx_root(tirx_operand(op, i));
    self.has_async_reader |= tirx_has_async_reader(run->arena, root);
    self.has_generic_reader |= tirx_has_generic_reader(run->arena, root);
  }
  route(&self);
  declare_side(&self, &self.producer, "full");
  declare_side(&self, &self.consumer, "empty");
  drain(&self);
  const side *sides[] = {&self.producer, &self.consumer};
  for (int i = 0; i < 2; ++i) {
    TIRX_EACH (take, sides[i]->takes)
      lower_take(&self, sides[i], *take);
    TIRX_EACH (give, sides[i]->gives)
      lower_give(&self, sides[i], *give);
  }
  TIRX_EACH (skip, self.consumer.skips) {
    tirx_builder b = tirx_before(run, *skip);
    advance(&b, &self.consumer);
    mlirOperationDestroy(*skip);
  }
  tirx_ops users = tirx_users(run->arena, tirx_result(op, 0));
  TIRX_EACH (user, users)
    if (tirx_agent_of(*user) != TIRX_AGENT_LOADER)
      tirx_fail(run, *user, "a channel must be used directly, not passed around");
  tirx_replace(op, self.producer.signalled);
  return self.consumer.destination;
}

static void sync_cluster(tirx_builder *b) {
  MlirOperation sync = tirx_op(b, "async_barrier.sync", TIRX_NONE);
  tirx_set_text(sync, "scope", "cluster");
  tirx_set_flag(sync, "relaxed");
}

static bool declares_mbarriers(MlirOperation op) { return tirx_mbarrier_count(op); }

// Every warp waits until the mbarriers are initialized: once for each run of declarations.
static void publish(tirx_run *run, MlirOperation declaration) {
  MlirOperation next = tirx_next(declaration);
  while (tirx_is_declaration(next) && !declares_mbarriers(next))
    next = tirx_next(next);
  MlirOperation first_effect = next;
  while (first_effect.ptr && !declares_mbarriers(first_effect) &&
         (tirx_is_declaration(first_effect) || tirx_op_is_effect_free(first_effect)))
    first_effect = tirx_next(first_effect);
  // An author who fences also waits.
  if (declares_mbarriers(first_effect) || (tirx_is(first_effect, "async_barrier.fence") &&
                                           tirx_text_is(first_effect, "kind", "mbarrier_init")))
    return;
  tirx_builder b = tirx_after(run, declaration);
  b.before = next;
  tirx_build_fence(&b, "mbarrier_init");
  if (tirx_cluster_of(declaration).size > 1)
    sync_cluster(&b);
  else
    tirx_build_sync(&b, "cta");
}

// Whether raw mbarriers may be signalled by another CTA, with no barrier at the launch's end.
static bool leaves_signals_open(tirx_run *run, MlirOperation launch) {
  return tirx_cluster_of(launch).size > 1 &&
         tirx_collect(run->arena, launch, "async_barrier.mbarriers").count &&
         !tirx_text_is(tirx_block_last_op(tirx_body(launch, 0)), "scope", "cluster");
}

static void lower_launch(tirx_run *run, MlirOperation launch) {
  tirx_ops channels = tirx_collect(run->arena, launch, "async_barrier.channel");
  tirx_require_barriers_outermost(run, launch);
  tirx_order_threads(run, launch);
  TIRX_EACH_OP (op, tirx_body(launch, 0))
    if (declares_mbarriers(op))
      publish(run, op);
  bool crosses_ctas = leaves_signals_open(run, launch);
  TIRX_EACH (op, channels)
    crosses_ctas |= lower_channel(run, *op);
  // No CTA may leave while another can still signal it.
  if (crosses_ctas) {
    tirx_builder b = tirx_before(run, launch);
    b = tirx_at_end(&b, tirx_body(launch, 0));
    sync_cluster(&b);
  }
}

static void lower_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_SYNCHRONIZED);
  TIRX_EACH (launch, launches)
    lower_launch(run, *launch);
}

static bool run_lower_channels(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, lower_module);
}

const tirx_pass_def tirx_lower_channels_pass = {
    .name = "tirx-lower-channels",
    .summary = "Replace channels by mbarriers, parities and fences",
    .description =
        "Each channel becomes a `full` and an `empty` mbarrier for each slot. Arrival counts "
        "follow "
        "from the roles and agents that signal, and byte counts from the copies. Proxy and tcgen05 "
        "fences are added where the readers need them. Accesses by one role's threads to the same "
        "shared or global memory get a barrier between them.\n\n"
        "```mlir\n"
        "%slot = async_barrier.wait %channel\n"
        "async_barrier.release %channel[%slot] by threads\n"
        "// becomes\n"
        "%slot, %parity = async_barrier.next %cursor\n"
        "async_barrier.wait_parity %full[%slot], %parity\n"
        "async_barrier.arrive %empty[%slot] by threads\n"
        "```",
    .options = {TIRX_ARCH_OPTION},
    .run = run_lower_channels,
};
