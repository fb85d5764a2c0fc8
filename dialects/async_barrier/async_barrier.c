#include "dialects/async_barrier/async_barrier.h"

#include "dialects/tile/types.h"

#include <inttypes.h>

enum {
  MAX_WARPS = 32,                     // 1024 threads in a CTA
  MAX_MBARRIER_COUNT = (1 << 20) - 1, // arrivals and transaction bytes: PTX ISA 9.7.13.15.2
  MIN_REGISTERS = 24,                 // setmaxnreg takes these, in steps of 8
  MAX_REGISTERS = 256,
  REGISTER_STEP = 8,
  ORDERED = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE, // keeps its place among all memory accesses
};

//===-- Types ------------------------------------------------------------------------------===//

static MlirAttribute parse_nothing(tirx_parser *parser) {
  return mlirUnitAttrGet(tirx_parser_context(parser));
}

static void print_nothing(tirx_printer *printer, MlirAttribute payload) {
  (void)printer;
  (void)payload;
}

static const tirx_payload_def channel_def = {
    "async_barrier.channel", "A ring of slots that producers fill and consumers drain",
    .parse = parse_nothing, .print = print_nothing};
static const tirx_payload_def cursor_def = {"async_barrier.cursor",
                                            "A thread's position in a ring: a slot and a parity",
                                            .parse = parse_nothing, .print = print_nothing};
static const tirx_payload_def mbarriers_def = {"async_barrier.mbarriers",
                                               "An array of mbarriers in shared memory",
                                               .parse = parse_nothing, .print = print_nothing};

MlirType tirx_channel_type_get(MlirContext context) {
  return tirx_type_get(&channel_def, mlirUnitAttrGet(context));
}

MlirType tirx_cursor_type_get(MlirContext context) {
  return tirx_type_get(&cursor_def, mlirUnitAttrGet(context));
}

MlirType tirx_mbarriers_type_get(MlirContext context) {
  return tirx_type_get(&mbarriers_def, mlirUnitAttrGet(context));
}

static bool is_channel(MlirType type) { return tirx_type_payload(&channel_def, type).ptr; }
static bool is_cursor(MlirType type) { return tirx_type_payload(&cursor_def, type).ptr; }
static bool is_mbarriers(MlirType type) { return tirx_type_payload(&mbarriers_def, type).ptr; }

static bool is_signal(MlirType type) { return is_channel(type) || is_mbarriers(type); }

const tirx_type_kind tirx_kind_signal = {"a channel or mbarriers", is_signal,
                                         tirx_channel_type_get};
static const tirx_type_kind channel = {"a channel", is_channel, tirx_channel_type_get};
static const tirx_type_kind cursor = {"a cursor", is_cursor, tirx_cursor_type_get};
static const tirx_type_kind mbarriers = {"mbarriers", is_mbarriers, tirx_mbarriers_type_get};

//===-- Verifiers --------------------------------------------------------------------------===//

static int64_t first_warp(MlirOperation role) {
  return integer_attribute_or(role, "first_warp", 0);
}

static int64_t end_warp(MlirOperation role) {
  return first_warp(role) + integer_attribute_or(role, "warps", 0);
}

static bool verify_role(MlirOperation op) {
  int64_t registers = integer_attribute_or(op, "registers", MAX_REGISTERS);
  if (registers < MIN_REGISTERS || registers > MAX_REGISTERS || registers % REGISTER_STEP)
    return tirx_emit_op_error(op, "needs 'registers' to be a multiple of %d from %d to %d",
                              REGISTER_STEP, MIN_REGISTERS, MAX_REGISTERS);
  if (end_warp(op) > MAX_WARPS)
    return tirx_emit_op_error(op, "reaches past the %d warps that a CTA can have", MAX_WARPS);
  for (MlirOperation other = tirx_op_previous(op); other.ptr; other = tirx_op_previous(other))
    if (op_is_named(other, "async_barrier.role") && has_attribute(op, "first_warp") &&
        has_attribute(other, "first_warp") && first_warp(other) < end_warp(op) &&
        first_warp(op) < end_warp(other))
      return tirx_emit_op_error(op, "shares warps with the role %s",
                                tirx_attribute_text(attribute_named(other, "name")).text);
  return tirx_verify_no_arguments(op);
}

static bool verify_channel(MlirOperation op) {
  int64_t depth = integer_attribute_or(op, "depth", 0);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    tirx_shape shape = tirx_verified_shape(operand_type(op, i));
    if (shape.rank == 0 || shape.extents[0] != depth)
      return tirx_emit_op_error(op, "needs each buffer's first extent to be its depth, %" PRId64,
                                depth);
  }
  return tirx_verify_layouts(op);
}

static bool verify_mbarrier_count(MlirOperation op, const char *name) {
  return integer_attribute_or(op, name, 0) <= MAX_MBARRIER_COUNT ||
         tirx_emit_op_error(op, "needs '%s' to be below 2^20, as an mbarrier's counts are", name);
}

static bool verify_mbarriers(MlirOperation op) { return verify_mbarrier_count(op, "arrivals"); }

static bool verify_arrive(MlirOperation op) {
  if (has_keyword(op, "by", "tma") != has_attribute(op, "bytes"))
    return tirx_emit_op_error(op, "takes 'bytes' when it is by tma, and only then");
  if (has_attribute(op, "to") && has_keyword(op, "by", "cp_async"))
    return tirx_emit_op_error(op, "cannot reach another CTA by cp_async");
  return verify_mbarrier_count(op, "bytes");
}

static bool verify_sync(MlirOperation op) {
  if (has_attribute(op, "relaxed") && !has_keyword(op, "scope", "cluster"))
    return tirx_emit_op_error(op, "can be relaxed only across the cluster");
  if ((has_keyword(op, "scope", "cta") || has_keyword(op, "scope", "cluster")) &&
      is_inside(op, "async_barrier.role"))
    return tirx_emit_op_error(op,
                              "of the %s would hang inside a role, which only some of its "
                              "warps run: use the scope role",
                              has_keyword(op, "scope", "cta") ? "cta" : "cluster");
  return true;
}

static bool verify_attribute(MlirOperation op, MlirNamedAttribute attribute) {
  return tirx_verify_annotation(op, attribute, "async_barrier.role", &tirx_kind_string) &&
         tirx_verify_annotation(op, attribute, "async_barrier.stage", &tirx_kind_count);
}

//===-- Ops --------------------------------------------------------------------------------===//

static const tirx_op_def channel_ops[] = {
    {.name = "async_barrier.role",
     .summary = "Code that only some of a kernel's warps run",
     .description = "A role stands directly in a launch and shares no warp with another. "
                    "`registers` is each thread's budget, a multiple of 8 from 24 to 256. "
                    "`--tirx-place` fills in a missing `first_warp`.",
     .example = "async_barrier.role \"load\" first_warp 8 warps 4 registers 40 {\n}",
     .syntax = "$name (`first_warp` $first_warp^)? `warps` $warps (`registers` $registers^)? "
               "attr-dict-with-keyword $body",
     .attributes = {{"name", &tirx_kind_string},
                    {"first_warp", &tirx_kind_count, TIRX_OPTIONAL},
                    {"warps", &tirx_kind_positive},
                    {"registers", &tirx_kind_positive, TIRX_OPTIONAL}},
     .regions = {"body"},
     .parent = "tile.launch",
     .traits = TIRX_TRAIT_NO_TERMINATOR | TIRX_TRAIT_RECURSIVE_EFFECTS,
     .effects = ORDERED,
     .verify = verify_role},

    {.name = "async_barrier.channel",
     .summary = "A ring of `depth` slots",
     .description = "A slot is one entry along the first dimension of each buffer. Producers "
                    "`acquire` and `commit` slots, and consumers `wait` for and `release` them, "
                    "each in order.",
     .example = "%tiles = async_barrier.channel \"a\" depth 4 [%ring] : memref<4x128x64xbf16, "
                "#ring, #tile.space<shared>>",
     .syntax = "($name^)? `depth` $depth ` ` (`[` $buffers^ `]`)? attr-dict (`:` type($buffers)^)?",
     .operands = {{"buffers", &tirx_kind_buffer, TIRX_VARIADIC}},
     .results = {{"result", &channel, .effects = TIRX_EFFECT_ALLOCATE}},
     .attributes = {{"name", &tirx_kind_string, TIRX_OPTIONAL}, {"depth", &tirx_kind_positive}},
     .result_name = "channel",
     .verify = verify_channel},

    {.name = "async_barrier.acquire",
     .summary = "The producer's next slot, once it is free",
     .example = "%free = async_barrier.acquire %channel",
     .syntax = "$channel attr-dict",
     .operands = {{"channel", &channel}},
     .results = {{"slot", &tirx_kind_index}},
     .effects = ORDERED,
     .result_name = "slot"},

    {.name = "async_barrier.commit",
     .summary = "Hands a slot to the consumers once the work of `by` is complete",
     .example = "async_barrier.commit %channel[%slot] by tma",
     .syntax = "$channel `[` $slot `]` `by` $by attr-dict",
     .operands = {{"channel", &channel}, {"slot", &tirx_kind_index}},
     .attributes = {{"by", TIRX_KEYWORDS("threads", "tma", "cp_async", "mma")}},
     .effects = ORDERED},

    {.name = "async_barrier.wait",
     .summary = "The consumer's next slot, once it is filled",
     .example = "%filled = async_barrier.wait %channel",
     .syntax = "$channel attr-dict",
     .operands = {{"channel", &channel}},
     .results = {{"slot", &tirx_kind_index}},
     .effects = ORDERED,
     .result_name = "slot"},

    {.name = "async_barrier.skip",
     .summary = "Passes over the consumer's next slot, which another role takes",
     .description =
         "On a channel with a `skip`, each slot has one consumer, and all consumers have "
         "as many warps. A role may wait for a slot only once it knows that the rounds "
         "which it has skipped are filled.",
     .example = "async_barrier.skip %channel",
     .syntax = "$channel attr-dict",
     .operands = {{"channel", &channel}},
     .effects = ORDERED},

    {.name = "async_barrier.release",
     .summary = "Hands a slot back to the producers once the work of `by` is complete",
     .example = "async_barrier.release %channel[%slot] by mma",
     .syntax = "$channel `[` $slot `]` `by` $by attr-dict",
     .operands = {{"channel", &channel}, {"slot", &tirx_kind_index}},
     .attributes = {{"by", TIRX_KEYWORDS("threads", "mma")}},
     .effects = ORDERED},
    {0},
};

static const tirx_op_def barrier_ops[] = {
    {.name = "async_barrier.cursor",
     .summary = "Each thread's position in a ring, from slot 0 and parity 0",
     .example = "%position = async_barrier.cursor depth 4",
     .syntax = "`depth` $depth attr-dict",
     .results = {{"result", &cursor, .effects = TIRX_EFFECT_ALLOCATE}},
     .attributes = {{"depth", &tirx_kind_positive}},
     .result_name = "cursor"},

    {.name = "async_barrier.next",
     .summary = "A cursor's slot and parity; the cursor then advances",
     .example = "%index, %parity = async_barrier.next %cursor",
     .syntax = "$cursor attr-dict",
     .operands = {{"cursor", &cursor}},
     .results = {{"slot", &tirx_kind_index}, {"parity", &tirx_kind_bool}},
     .effects = ORDERED},

    {.name = "async_barrier.mbarriers",
     .summary = "`size` initialized mbarriers",
     .description = "A phase of each ends after `arrivals` arrivals. `--tirx-allocate` assigns the "
                    "`offset`, in bytes of shared memory.",
     .example = "%empty = async_barrier.mbarriers \"a.empty\" size 4 arrivals 1 offset 0",
     .syntax = "($name^)? `size` $size `arrivals` $arrivals (`offset` $offset^)? attr-dict",
     .results = {{"result", &mbarriers, .effects = TIRX_EFFECT_ALLOCATE}},
     .attributes = {{"name", &tirx_kind_string, TIRX_OPTIONAL},
                    {"size", &tirx_kind_positive},
                    {"arrivals", &tirx_kind_positive},
                    {"offset", &tirx_kind_count, TIRX_OPTIONAL}},
     .result_name = "barriers",
     .verify = verify_mbarriers},

    {.name = "async_barrier.arrive",
     .summary = "Arrives on an mbarrier",
     .description =
         "By `threads`, once for each warp. By `cp_async`, once for each thread, when its "
         "copies have landed. By `tma`, once, and the phase also awaits `bytes` bytes. By "
         "`mma`, once, when the earlier products are complete.\n\n"
         "`to` moves the arrival to the same mbarrier in other CTAs of the cluster: the `top` one "
         "of this "
         "CTA's column, the `first` of all, or each in its `column`, its `row`, both (`cross`) or "
         "the "
         "whole `cluster`. By `tma` to the `top`, only the top CTA arrives, for the bytes of a "
         "pair.",
     .example = "async_barrier.arrive %full[%slot] by tma bytes 16384",
     .syntax = "$mbarriers `[` $slot `]` `by` $by (`bytes` $bytes^)? (`to` $to^)? attr-dict",
     .operands = {{"mbarriers", &mbarriers}, {"slot", &tirx_kind_index}},
     .attributes = {{"by", TIRX_KEYWORDS("threads", "tma", "cp_async", "mma")},
                    {"bytes", &tirx_kind_count, TIRX_OPTIONAL},
                    {"to", TIRX_KEYWORDS("top", "first", "column", "row", "cross", "cluster"),
                     TIRX_OPTIONAL}},
     .effects = ORDERED,
     .verify = verify_arrive},

    {.name = "async_barrier.wait_parity",
     .summary = "Waits until an mbarrier's phase of the given parity has ended",
     .description = "With `leader`, only the role's first warp waits.",
     .example = "async_barrier.wait_parity %full[%slot], %flag leader",
     .syntax = "$mbarriers `[` $slot `]` `,` $parity (`leader` $leader^)? attr-dict",
     .operands = {{"mbarriers", &mbarriers},
                  {"slot", &tirx_kind_index},
                  {"parity", &tirx_kind_bool}},
     .attributes = {{"leader", &tirx_kind_unit, TIRX_OPTIONAL}},
     .effects = ORDERED},

    {.name = "async_barrier.sync",
     .summary = "Waits for every thread of the warp, the role, the CTA or the cluster",
     .description = "The scopes `cta` and `cluster` cannot be used inside a role. A `relaxed` wait "
                    "publishes no writes, except mbarriers after the fence `mbarrier_init`.",
     .example = "async_barrier.sync role",
     .syntax = "$scope (`relaxed` $relaxed^)? attr-dict",
     .attributes = {{"scope", TIRX_KEYWORDS("warp", "role", "cta", "cluster")},
                    {"relaxed", &tirx_kind_unit, TIRX_OPTIONAL}},
     .effects = ORDERED,
     .verify = verify_sync},

    {.name = "async_barrier.turn",
     .summary = "Makes a role's warpgroups run a stretch of code one after the other",
     .description =
         "`take` waits until the warpgroup before this one has passed the turn on, and `pass` "
         "gives it to the next. The first warpgroup starts with it. Each `take` needs one `pass` "
         "after it, and nothing between them may wait for another warpgroup of the role.",
     .example = "async_barrier.turn take",
     .syntax = "$step attr-dict",
     .attributes = {{"step", TIRX_KEYWORDS("take", "pass")}},
     .effects = ORDERED},

    {.name = "async_barrier.fence",
     .summary = "Orders memory accesses across agents",
     .description =
         "`proxy_async` orders a thread's accesses with those of TMA and the tensor core. "
         "`tensor_before` and `tensor_after` order tcgen05 operations around a thread "
         "synchronization. `mbarrier_init` publishes new mbarriers.",
     .example = "async_barrier.fence proxy_async",
     .syntax = "$kind attr-dict",
     .attributes = {{"kind", TIRX_KEYWORDS("proxy_async", "tensor_before", "tensor_after",
                                           "mbarrier_init")}},
     .effects = ORDERED},

    {.name = "async_barrier.wait_mma",
     .summary = "Waits until at most `pending` async products are in flight",
     .description = "The results are the tiles, tied to the wait so that no use moves above it.",
     .example = "%done = async_barrier.wait_mma pending 0 [%sum] : tensor<128x256xf32>",
     .syntax = "`pending` $pending ` ` (`[` $tiles^ `]`)? attr-dict (`:` type($tiles)^)?",
     .operands = {{"tiles", &tirx_kind_tile, TIRX_VARIADIC}},
     .results = {{"results", &tirx_kind_tile, TIRX_VARIADIC, .type_of = "tiles"}},
     .attributes = {{"pending", &tirx_kind_count}},
     .effects = ORDERED,
     .verify = tirx_verify_layouts},

    {.name = "async_barrier.wait_stores",
     .summary = "Waits until at most `pending` TMA stores are still reading shared memory",
     .example = "async_barrier.wait_stores pending 1 scope warp",
     .syntax = "`pending` $pending `scope` $scope attr-dict",
     .attributes = {{"pending", &tirx_kind_count}, {"scope", TIRX_KEYWORDS("warp", "role")}},
     .effects = ORDERED},
    {0},
};

static const tirx_op_def launch_control_ops[] = {
    {.name = "async_barrier.try_cancel",
     .summary = "Tries to cancel a program that has not started, on sm_100a",
     .description =
         "The 16 bytes of the answer arrive in every CTA of the cluster, as a `tma` copy's do. "
         "One of them runs the op. After a refusal, a program must not ask again.",
     .example = "async_barrier.try_cancel %answer signal %channel[%slot] : memref<4xi32, #answer, "
                "#tile.space<shared>>",
     .syntax =
         "$answer `signal` $signal `[` $slot `]` attr-dict `:` type($answer) (`,` type($signal)^)?",
     .operands = {{"answer", &tirx_kind_shared_buffer},
                  {"signal", &tirx_kind_signal},
                  {"slot", &tirx_kind_index}},
     .effects = ORDERED,
     .verify = tirx_verify_layouts},

    {.name = "async_barrier.cancelled",
     .summary = "Whether a `try_cancel` succeeded, and if so the number of the program",
     .example = "%taken, %next_program = async_barrier.cancelled %answer : memref<4xi32, #answer, "
                "#tile.space<shared>>",
     .syntax = "$answer attr-dict `:` type($answer)",
     .operands = {{"answer", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_READ}},
     .results = {{"succeeded", &tirx_kind_bool}, {"program", &tirx_kind_index}},
     .verify = tirx_verify_layouts},
    {0},
};

const tirx_dialect_def tirx_async_barrier_dialect = {
    .name = "async_barrier",
    .description =
        "Roles own some of a kernel's warps. Channels join them, with no phases to get wrong. "
        "`--tirx-lower-channels` turns channels into the mbarriers, cursors and fences beneath "
        "them. Between `--tirx-pipeline` and `--tirx-warp-specialize`, the attributes "
        "`async_barrier.role` and `async_barrier.stage` say where and when an op is to run.",
    .op_tables = (const tirx_op_def *const[]){channel_ops, barrier_ops, launch_control_ops, NULL},
    .types = (const tirx_payload_def *const[]){&channel_def, &cursor_def, &mbarriers_def, NULL},
    .verify_attribute = verify_attribute,
};
