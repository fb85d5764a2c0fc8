// Kernels, and the ops of the host function around them.
#include "dialects/tile/types.h"

static bool verify_on_host(MlirOperation op) {
  return !is_inside(op, "tile.launch") ||
         tirx_emit_op_error(op, "runs on the host: move it out of the 'tile.launch'");
}

static bool verify_cluster(MlirOperation op) {
  enum { MAX_CLUSTER = 8 };
  MlirAttribute cluster = attribute_named(op, "cluster");
  int64_t rows = 1, columns = 1;
  if (cluster.ptr && mlirDenseArrayGetNumElements(cluster) != 2)
    return tirx_emit_op_error(op, "needs 'cluster' to give rows and columns");
  if (cluster.ptr) {
    rows = mlirDenseI64ArrayGetElement(cluster, 0);
    columns = mlirDenseI64ArrayGetElement(cluster, 1);
  }
  if (rows < 1 || columns < 1 || rows > MAX_CLUSTER / columns)
    return tirx_emit_op_error(op, "needs a cluster of 1 to %d CTAs", MAX_CLUSTER);
  return rows == 2 || !has_attribute(op, "paired") ||
         tirx_emit_op_error(op, "can be paired only in a cluster of two rows");
}

static bool verify_cluster_rank(MlirOperation op) {
  if (integer_attribute_or(op, "axis", 0) > 1)
    return tirx_emit_op_error(op, "needs the axis 0, for the row, or 1, for the column");
  return tirx_verify_in_launch(op);
}

static bool verify_launch(MlirOperation op) {
  return verify_on_host(op) && verify_cluster(op) && tirx_verify_no_arguments(op);
}

static bool verify_is_aligned(MlirOperation op) {
  int64_t bytes = integer_attribute_or(op, "bytes", 0);
  if (bytes & (bytes - 1))
    return tirx_emit_op_error(op, "needs 'bytes' to be a power of two");
  return verify_on_host(op);
}

static bool verify_result(MlirOperation op) {
  MlirType type = result_type(op);
  intptr_t dynamic = 0;
  for (intptr_t d = 0; d < mlirShapedTypeGetRank(type); d++)
    dynamic += mlirShapedTypeIsDynamicDim(type, d);
  if (dynamic != mlirOperationGetNumOperands(op))
    return tirx_emit_op_error(op, "needs one size for each of its %td dynamic dimensions", dynamic);
  return verify_on_host(op);
}

const tirx_op_def tirx_tile_launch_ops[] = {
    {.name = "tile.launch",
     .summary = "Runs a kernel",
     .description =
         "The body runs once in each of `grid` programs, and uses the host's values directly. "
         "Without a grid it is one program, or one `scf.forall` that `--tirx-distribute` maps onto "
         "a grid. `stage` records how far the kernel has been compiled; the passes also fill in "
         "`warps`, `shared_bytes` and `tensor_columns`. Launches do not nest.\n\n"
         "With `cluster`, a program is that many rows and columns of CTAs, each of which runs the "
         "body. "
         "In a `paired` launch the two CTAs of a column share their products. A `persistent` "
         "launch "
         "may get a smaller grid than it asks for: as many programs as the device runs at once.",
     .example = "tile.launch \"main\" grid %n stage placed warps 8 {\n}",
     .syntax = "$name (`grid` $grid^)? (`persistent` $persistent^)? (`cluster` $cluster^)? "
               "(`paired` $paired^)? (`stage` $stage^)? (`warps` $warps^)? "
               "(`shared_bytes` $shared_bytes^)? (`tensor_columns` $tensor_columns^)? "
               "attr-dict-with-keyword $body",
     .operands = {{"grid", &tirx_kind_index, TIRX_OPTIONAL}},
     .attributes = {{"name", &tirx_kind_string},
                    {"stage",
                     TIRX_KEYWORDS("distributed", "placed", "pipelined", "specialized",
                                   "synchronized", "allocated"),
                     TIRX_OPTIONAL},
                    {"persistent", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"cluster", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"paired", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"warps", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"shared_bytes", &tirx_kind_count, TIRX_OPTIONAL},
                    {"tensor_columns", &tirx_kind_count, TIRX_OPTIONAL}},
     .regions = {"body"},
     .traits = TIRX_TRAIT_NO_TERMINATOR | TIRX_TRAIT_RECURSIVE_EFFECTS | TIRX_TRAIT_KEEPS_CONSTANTS,
     .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE,
     .verify = verify_launch},

    {.name = "tile.program_id",
     .summary = "This program's number in its launch's grid",
     .example = "%id = tile.program_id",
     .syntax = "attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "program",
     .verify = tirx_verify_in_launch},

    {.name = "tile.program_count",
     .summary = "The size of the launch's grid",
     .example = "%count = tile.program_count",
     .syntax = "attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "programs",
     .verify = tirx_verify_in_launch},

    {.name = "tile.cluster_rank",
     .summary = "This CTA's row (axis 0) or column (axis 1) in its cluster",
     .example = "%row = tile.cluster_rank axis 0",
     .syntax = "`axis` $axis attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .attributes = {{"axis", &tirx_kind_count}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "rank",
     .verify = verify_cluster_rank},

    {.name = "tile.sm_count",
     .summary = "The number of the device's multiprocessors, on the host",
     .example = "%sms = tile.sm_count",
     .syntax = "attr-dict",
     .results = {{"result", &tirx_kind_index}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "sms",
     .verify = verify_on_host},

    {.name = "tile.is_aligned",
     .summary = "Whether a global suits vector accesses and tensor maps, on the host",
     .description =
         "True when the memref is not empty, every size is below 2^31, the innermost stride is 1, "
         "and the base address, the innermost extent and the other strides are multiples of "
         "`bytes` bytes. Those strides must also be positive and below 2^40 bytes. The stride of a "
         "dimension of extent 1 does not count.",
     .example = "%aligned = tile.is_aligned %a, 16 : memref<?x?xbf16>",
     .syntax = "$global `,` $bytes attr-dict `:` type($global)",
     .operands = {{"global", &tirx_kind_global}},
     .results = {{"result", &tirx_kind_bool}},
     .attributes = {{"bytes", &tirx_kind_positive}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "aligned",
     .verify = verify_is_aligned},

    {.name = "tile.result",
     .summary = "A result buffer that the caller provides, on the host",
     .description = "The operands are its dynamic sizes. The entry function returns it.",
     .example = "%out = tile.result(%n) : memref<?x64xbf16, strided<[?, ?], offset: ?>>",
     .syntax = "`(` $sizes `)` attr-dict `:` type($result)",
     .operands = {{"sizes", &tirx_kind_index, TIRX_VARIADIC}},
     .results = {{"result", &tirx_kind_global, .effects = TIRX_EFFECT_ALLOCATE}},
     .result_name = "result",
     .verify = verify_result},
    {0},
};
