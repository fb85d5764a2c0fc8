// What a CTA knows of its cluster, and does with the other CTAs in it.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

MlirValue tirx_rank_along(tirx_kernel *k, tirx_builder *b, int axis) {
  if (k->cluster.extents[axis] == 1)
    return tirx_i32(b, 0);
  MlirValue rank = tirx_special_register(b, "cluster.ctarank");
  return axis ? tirx_div_by(b, rank, k->cluster.extents[0])
              : tirx_rem_by(b, rank, k->cluster.extents[0]);
}

MlirValue tirx_mask_along(tirx_kernel *k, tirx_builder *b, unsigned axes) {
  const int64_t *extents = k->cluster.extents;
  int64_t pattern = 0;
  for (int64_t column = 0; column < (axes & TIRX_ALONG_ROW ? extents[1] : 1); ++column)
    for (int64_t row = 0; row < (axes & TIRX_ALONG_COLUMN ? extents[0] : 1); ++row)
      pattern |= INT64_C(1) << (column * extents[0] + row);
  MlirValue first = axes & TIRX_ALONG_COLUMN ? tirx_i32(b, 0) : tirx_rank_along(k, b, 0);
  if (!(axes & TIRX_ALONG_ROW))
    first = tirx_add(b, first, tirx_mul_by(b, tirx_rank_along(k, b, 1), extents[0]));
  MlirValue mask = tirx_i32(b, pattern);
  return tirx_cast(b, tirx_is_zero(first) ? mask : tirx_binary(b, "arith.shli", mask, first),
                   tirx_integer_type(b, 16));
}

MlirValue tirx_remote_pointer(tirx_builder *b, MlirValue pointer, MlirValue rank) {
  return tirx_value(b, "nvvm.mapa", tirx_pointer_type(b, TIRX_CLUSTER_POINTER),
                    TIRX_VALUES(pointer, rank));
}

MlirValue tirx_top_rank(tirx_kernel *k, tirx_builder *b) {
  return tirx_mul_by(b, tirx_rank_along(k, b, 1), k->cluster.extents[0]);
}

void tirx_sync_cluster(tirx_builder *b, bool is_relaxed) {
  tirx_set_flag(
      tirx_op(b, is_relaxed ? "nvvm.cluster.arrive.relaxed" : "nvvm.cluster.arrive", TIRX_NONE),
      "aligned");
  tirx_set_flag(tirx_op(b, "nvvm.cluster.wait", TIRX_NONE), "aligned");
}

static MlirValue as_index(tirx_builder *b, MlirValue number) {
  return tirx_value(b, "arith.index_castui", tirx_index_type(b), 1, &number);
}

// Told the size of a static grid, LLVM drops the bounds checks that no program can fail.
static MlirValue cta_number(tirx_kernel *k, tirx_builder *b) {
  MlirValue number = tirx_special_register(b, "ctaid.x");
  int64_t programs;
  if (tirx_operand_count(k->launch) == 1 && !tirx_has(k->launch, "persistent") &&
      tirx_is_integer_constant(tirx_operand(k->launch, 0), &programs) && programs > 0 &&
      programs <= INT32_MAX / k->cluster.size)
    tirx_set_parsed(tirx_definition(number), "range",
                    tirx_arena_format(k->run->arena, "#llvm.constant_range<i32, 0, %d>",
                                      (int)(programs * k->cluster.size)));
  return number;
}

// A program is a whole cluster.
void tirx_lower_program_query(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue number;
  if (tirx_is(op, "tile.cluster_rank"))
    number = tirx_rank_along(k, b, (int)tirx_integer(op, "axis", 0));
  else if (tirx_is(op, "tile.program_id"))
    number = tirx_div_by(b, cta_number(k, b), k->cluster.size);
  else
    number = tirx_div_by(b, tirx_special_register(b, "nctaid.x"), k->cluster.size);
  tirx_bind_scalar(k, tirx_result(op, 0), as_index(b, number));
}

static MlirValue answer_pointer(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer answer = tirx_buffer_of(k, tirx_operand(op, 0));
  int64_t count = tirx_shape_size(&answer.shape);
  if (!k->run->target->has_launch_control)
    tirx_fail(k->run, op, "%s has no cluster launch control", k->run->target->name);
  if (count * answer.element_bytes != TIRX_CANCEL_ANSWER_BYTES ||
      tirx_buffer_run(&answer, answer.shape.rank - 1, count) != count)
    tirx_fail(k->run, op, "the answer needs %d consecutive bytes, aligned to their size",
              TIRX_CANCEL_ANSWER_BYTES);
  return tirx_shared_pointer(k, b,
                             tirx_buffer_address(b, &answer, tirx_origin(b, answer.shape.rank)));
}

void tirx_lower_try_cancel(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_builder leader = tirx_in_leader(k, b);
  MlirValue answer = answer_pointer(k, &leader, op);
  MlirValue mbarrier = tirx_mbarrier_pointer(k, &leader, tirx_operand(op, 1), tirx_operand(op, 2));
  MlirOperation request =
      tirx_op(&leader, "nvvm.clusterlaunchcontrol.try.cancel", TIRX_VALUES(answer, mbarrier));
  if (k->cluster.size > 1)
    tirx_set_flag(request, "multicast");
}

void tirx_lower_cancelled(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  // The number of a program that was not cancelled is undefined, so it is not asked for.
  const char *text =
      "{\n\t.reg .b128 answer;\n\t.reg .pred cancelled;\n"
      "\tld.shared.b128 answer, [$1];\n"
      "\tclusterlaunchcontrol.query_cancel.is_canceled.pred.b128 cancelled, answer;\n"
      "\t@cancelled clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 $0, answer;\n\t}";
  MlirValue pointer = answer_pointer(k, b, op), none = tirx_i32(b, -1);
  MlirValue first = tirx_inline_ptx(b, (tirx_assembly){text, .updated = TIRX_LISTED(none),
                                                       .inputs = TIRX_LISTED(pointer)})
                        .items[0];
  // The shuffle tells ptxas that the answer is the same in every lane.
  if (!k->team.is_solo)
    first = tirx_shuffle(b, "idx", first, 0);
  tirx_bind_scalar(k, tirx_result(op, 0), tirx_compare(b, TIRX_NE, first, none));
  tirx_bind_scalar(k, tirx_result(op, 1), as_index(b, tirx_div_by(b, first, k->cluster.size)));
}
