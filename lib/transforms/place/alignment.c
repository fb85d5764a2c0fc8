// Speculates that arguments are as aligned as dense ones of their shape would be.
#include "transforms/place/place.h"

// Rows of an odd length have no alignment to guess at, but a stride of one saves the arithmetic for
// each element's address. Beside sums, that decides whether the threads keep up with memory.
static bool is_long_run(const tirx_access *access) {
  enum { LEAST_ELEMENTS = 1024 };
  int64_t strides[TIRX_MAX_RANK], offset;
  return tirx_access_runs_along_rows(access) &&
         access->shape.extents[access->shape.rank - 1] >= LEAST_ELEMENTS &&
         mlirLogicalResultIsSuccess(
             mlirMemRefTypeGetStridesAndOffset(tirx_type(access->global), strides, &offset)) &&
         (strides[access->rank - 1] == 1 ||
          mlirShapedTypeIsDynamicStrideOrOffset(strides[access->rank - 1]));
}

typedef struct {
  MlirValue global;
  int64_t bytes;
} requirement;

// A stated cp.async has no variant for other arguments, so the host insists on its alignment.
static void insist(tirx_run *run, MlirOperation launch, const tirx_access *access, int64_t bytes) {
  tirx_builder host = tirx_before(run, launch);
  MlirValue holds = tirx_test_alignment(&host, access->global, bytes);
  for (int d = 0; d < access->rank; ++d)
    holds = tirx_or(&host, holds,
                    tirx_compare_to(&host, TIRX_EQ, tirx_size(&host, access->global, d), 0));
  tirx_set_text(tirx_op(&host, "cf.assert", 1, &holds), "msg",
                tirx_arena_format(run->arena,
                                  "cp.async needs the rows of %s to be aligned to %lld bytes",
                                  tirx_place_name(run, access->global), (long long)bytes));
  tirx_set_integer(access->op, "align", bytes);
}

MlirOperation tirx_place_guard_alignment(tirx_run *run, MlirOperation launch) {
  bool has_products = tirx_collect(run->arena, launch, "tile.mma").count ||
                      tirx_collect(run->arena, launch, "tile.mma_into").count;
  bool is_on_rows = !has_products && tirx_collect(run->arena, launch, "tile.reduce").count;
  TIRX_LIST(requirement) requirements = {0};
  tirx_ops ops = tirx_collect(run->arena, launch, NULL), aligned = {0};
  TIRX_EACH (op, ops) {
    // The runtime checks the tensor map of a stated TMA access, in either variant.
    if (!tirx_is_access(*op) || tirx_has(*op, "align") || tirx_text_is(*op, "dispatch", "tma"))
      continue;
    tirx_access access = tirx_access_of(*op);
    int64_t bytes = tirx_access_expected_alignment(&access);
    if (tirx_text_is(*op, "dispatch", "cp_async") && bytes > access.element_bytes &&
        access.element_bytes < TIRX_MIN_ASYNC_COPY_BYTES) {
      insist(run, launch, &access, bytes);
      continue;
    }
    // An odd length of a bias or index vector must not cost a product its TMA. A static length is
    // no guess, and a thread that reads tensor memory loads too much of a bias to do so singly.
    bool is_worth_it = !has_products || access.shape.rank >= 2 ||
                       (run->target->tensor_columns && access.rank == 1 &&
                        mlirShapedTypeHasStaticShape(tirx_type(access.global)));
    if (!is_worth_it || (bytes <= access.element_bytes && !(is_on_rows && is_long_run(&access))))
      continue;
    TIRX_PUSH(run->arena, &aligned, *op);
    requirement *found = NULL;
    TIRX_EACH (other, requirements)
      found = tirx_same(other->global, access.global) ? other : found;
    if (found)
      found->bytes = tirx_max(found->bytes, bytes);
    else
      TIRX_PUSH(run->arena, &requirements, ((requirement){access.global, bytes}));
  }
  if (!requirements.count)
    return (MlirOperation){0};

  tirx_builder host = tirx_before(run, launch);
  MlirValue all_aligned = tirx_bool(&host, true);
  TIRX_EACH (each, requirements)
    all_aligned =
        tirx_and(&host, all_aligned, tirx_test_alignment(&host, each->global, each->bytes));
  MlirOperation guard = tirx_if(&host, all_aligned, TIRX_NONE, true);
  tirx_builder otherwise = tirx_at_end(&host, tirx_body(guard, 1));
  MlirOperation fallback = tirx_clone(&otherwise, launch, NULL);
  tirx_set_text(
      fallback, "name",
      tirx_arena_format(run->arena, "%s" TIRX_FALLBACK_SUFFIX, tirx_text(launch, "name")));
  tirx_builder then = tirx_at_end(&host, tirx_body(guard, 0));
  tirx_move(&then, launch);
  TIRX_EACH (op, aligned) {
    tirx_access access = tirx_access_of(*op);
    int64_t bytes = tirx_access_expected_alignment(&access);
    tirx_set_integer(*op, "align", bytes);
    if (bytes <= access.element_bytes)
      tirx_set_flag(*op, TIRX_UNIT_STRIDE_ATTRIBUTE);
  }
  return fallback;
}
