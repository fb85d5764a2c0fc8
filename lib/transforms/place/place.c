#include "transforms/place/place.h"
#include "analysis/choices.h"

#include "analysis/launch.h"
#include "transforms/passes.h"

#include <string.h>

static void place_variant(tirx_placement placement) {
  tirx_place_choose_units(&placement);
  tirx_place_completions(&placement);
  tirx_place_stores(&placement);
  tirx_place_held_rows(&placement);
  tirx_place_operands(&placement);
  tirx_place_joined_products(&placement);
  tirx_place_accumulators(&placement);
  tirx_place_sharing(&placement);
  tirx_place_layouts(&placement);
  tirx_place_exchanges(&placement);
  tirx_prune(placement.run, placement.launch);
}

static tirx_copy_choice read_copy_option(tirx_run *run, MlirOperation launch) {
  const char *copy = tirx_text_choice(run, launch, "copy");
  if (!*copy)
    return TIRX_COPY_ANY;
  if (!strcmp(copy, "sync"))
    return TIRX_COPY_SYNC;
  if (!strcmp(copy, "tma"))
    return TIRX_COPY_TMA;
  tirx_fail(run, run->module, "unknown copy '%s'; use sync or tma", copy);
}

static void place_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_PLACED);
  TIRX_EACH (launch, launches) {
    tirx_placement placement = {.run = run,
                                .copy = read_copy_option(run, *launch),
                                .consumers =
                                    tirx_max(tirx_integer_choice(run, *launch, "consumers"), 0),
                                .cta_group = tirx_integer_choice(run, *launch, "cta-group")};
    tirx_place_prepare(run, *launch);
    tirx_place_roles(run, *launch);
    tirx_place_protocols(run, *launch);
    tirx_place_buffers(run, *launch);
    placement.specialize = tirx_integer_choice(run, *launch, "warp-specialize") != 0 &&
                           !tirx_is_hand_written(run->arena, *launch);
    MlirOperation variants[] = {*launch, tirx_place_guard_alignment(run, *launch)};
    for (int i = 0; i < 2 && variants[i].ptr; ++i) {
      placement.launch = variants[i];
      placement.is_fallback = i;
      place_variant(placement);
    }
  }
  if (launches.count)
    tirx_run_upstream(run, "cse");
}

static bool run_place(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, place_module);
}

const tirx_pass_def tirx_place_pass = {
    .name = "tirx-place",
    .summary = "Choose a memory space, a layout and a dispatch for everything",
    .description =
        "Operands of products go to shared memory, by TMA, cp.async or plain copies. Accumulators "
        "go to registers (wgmma) or tensor memory (tcgen05). Their stores are cut into chunks and "
        "staged. Every tile gets a register layout. A kernel that relies on alignment is guarded "
        "by `tile.is_aligned`, beside a variant that relies on nothing. The result is still "
        "sequential: each op completes before the next begins. Layouts, dispatches, roles and "
        "channels that the input states are kept, and what they leave out is filled in.\n\n"
        "```mlir\n"
        "%x = tile.load %a[%i, %p]\n"
        "%next = tile.mma %x, %y, %sum\n"
        "// becomes, on sm_100a\n"
        "%x = tile.alloc \"arg0\"\n"
        "tile.copy_in tma %a[%i, %p] to %x\n"
        "tile.mma_into %x, %y, %accumulator accumulate %written\n"
        "```",
    .options = {TIRX_ARCH_OPTION,
                {"copy", TIRX_OPTION_STRING,
                 "sync: threads copy every operand. tma: TMA must. Default: the best that can."},
                {"consumers", TIRX_OPTION_INTEGER,
                 "Warpgroups that share the rows of a product. Default: by the tile's size."},
                {"cta-group", TIRX_OPTION_INTEGER,
                 "2: pairs of CTAs share their products. Default: wherever they can."},
                {"warp-specialize", TIRX_OPTION_INTEGER,
                 "0 if the compute role is to do its own copies.", -1}},
    .run = run_place,
};
