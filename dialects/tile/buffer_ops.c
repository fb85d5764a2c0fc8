// Buffers in shared and tensor memory.
#include "dialects/tile/types.h"

static bool verify_alloc(MlirOperation op) {
  return tirx_verify_in_launch(op) && tirx_verify_layouts(op);
}

static bool verify_view(MlirOperation op) {
  MlirType source = operand_type(op, 0), result = result_type(op);
  tirx_shape whole = tirx_verified_shape(source), part = tirx_verified_shape(result);
  if (tirx_op_operand_group(op, "offsets").count != whole.rank)
    return tirx_emit_op_error(op, "needs one offset for each of the source's %d dimensions",
                              whole.rank);
  if (tirx_memref_space(source) != tirx_memref_space(result))
    return tirx_emit_op_error(op, "cannot change the memory space");
  for (int back = 1; back <= part.rank; back++)
    if (back > whole.rank || part.extents[part.rank - back] > whole.extents[whole.rank - back])
      return tirx_emit_op_error(op, "must fit inside the source's last dimensions");
  return tirx_verify_same_element(op, source, result) && tirx_verify_layouts(op);
}

static bool verify_reuse(MlirOperation op) {
  MlirValue storage = mlirOperationGetOperand(op, 0);
  if (tirx_memref_space(operand_type(op, 0)) != tirx_memref_space(result_type(op)))
    return tirx_emit_op_error(op, "cannot change the memory space");
  if (tirx_memref_space(result_type(op)) == TIRX_SPACE_TENSOR)
    return tirx_verify_layouts(op);
  if (!mlirValueIsAOpResult(storage) || !op_is_named(mlirOpResultGetOwner(storage), "tile.alloc"))
    return tirx_emit_op_error(op, "must take the result of a tile.alloc");
  if (!tirx_attr_is_layout(mlirMemRefTypeGetLayout(operand_type(op, 0))) ||
      !tirx_attr_is_layout(mlirMemRefTypeGetLayout(result_type(op))))
    return tirx_emit_op_error(op, "needs both buffers to state their layouts");
  return tirx_verify_layouts(op);
}

static bool verify_read(MlirOperation op) {
  return tirx_verify_same_tile(op, operand_type(op, 0), result_type(op));
}

static bool verify_write(MlirOperation op) {
  return tirx_verify_same_tile(op, operand_type(op, 0), operand_type(op, 1));
}

const tirx_op_def tirx_tile_buffer_ops[] = {
    {.name = "tile.alloc",
     .summary = "An uninitialized buffer, inside a launch",
     .description = "Without a layout, it gets the one that its users need from `--tirx-place`. "
                    "`--tirx-allocate` assigns the `offset`: in bytes of shared memory, or in "
                    "columns of tensor memory.",
     .example = "%staging = tile.alloc \"a\" offset 1024 : memref<128x64xbf16, #shared, "
                "#tile.space<shared>>",
     .syntax = "($name^)? (`offset` $offset^)? attr-dict `:` type($result)",
     .results = {{"result", &tirx_kind_buffer, .effects = TIRX_EFFECT_ALLOCATE}},
     .attributes = {{"name", &tirx_kind_string, TIRX_OPTIONAL},
                    {"offset", &tirx_kind_count, TIRX_OPTIONAL}},
     .result_name = "buffer",
     .verify = verify_alloc},

    {.name = "tile.view",
     .summary = "A part of a buffer",
     .description =
         "The part begins at the offsets and spans the source's last dimensions. Without a layout, "
         "it gets that of the part. Where a dimension is laid out in blocks, an offset that is not "
         "a constant must keep the part inside a block or at the start of one.",
     .example = "%stage = tile.view %ring[%slot, %c0, %c0] : memref<4x128x64xbf16, #ring, "
                "#tile.space<shared>> -> memref<128x64xbf16, #shared, #tile.space<shared>>",
     .syntax = "$source `[` $offsets `]` attr-dict `:` type($source) `->` type($result)",
     .operands = {{"source", &tirx_kind_buffer}, {"offsets", &tirx_kind_index, TIRX_VARIADIC}},
     .results = {{"result", &tirx_kind_buffer}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "view",
     .verify = verify_view},

    {.name = "tile.reuse",
     .summary = "Another buffer in the same storage",
     .description = "It starts where `storage` does and must not be larger. Writing either "
                    "leaves the contents of the other undefined where they overlap. In shared "
                    "memory, `storage` is a whole allocation and both state their layouts. In "
                    "tensor memory it may be any view without gaps, and layouts may be left out.",
     .example = "%storage = tile.alloc : memref<128x64xbf16, #shared, #tile.space<shared>>\n"
                "%scratch = tile.reuse %storage : memref<128x64xbf16, #shared, "
                "#tile.space<shared>> -> memref<128x64xf16, #shared, #tile.space<shared>>",
     .syntax = "$storage attr-dict `:` type($storage) `->` type($result)",
     .operands = {{"storage", &tirx_kind_buffer}},
     .results = {{"result", &tirx_kind_buffer}},
     .traits = TIRX_TRAIT_PURE,
     .result_name = "buffer",
     .verify = verify_reuse},

    {.name = "tile.read",
     .summary = "Reads a whole buffer into a tile",
     .description = "When `valid` is false, the buffer is not read and the tile is zero.",
     .example = "%held = tile.read %buffer if %flag : memref<128x64xbf16, #shared, "
                "#tile.space<shared>> -> tensor<128x64xbf16>",
     .syntax = "$buffer (`if` $valid^)? attr-dict `:` type($buffer) `->` type($result)",
     .operands = {{"buffer", &tirx_kind_buffer, .effects = TIRX_EFFECT_READ},
                  {"valid", &tirx_kind_bool, TIRX_OPTIONAL}},
     .results = {{"result", &tirx_kind_tile}},
     .verify = verify_read},

    {.name = "tile.write",
     .summary = "Writes a tile over a whole buffer",
     .example = "tile.write %x, %buffer : tensor<128x64xbf16>, memref<128x64xbf16, #shared, "
                "#tile.space<shared>>",
     .syntax = "$value `,` $buffer attr-dict `:` type($value) `,` type($buffer)",
     .operands = {{"value", &tirx_kind_tile},
                  {"buffer", &tirx_kind_buffer, .effects = TIRX_EFFECT_WRITE}},
     .verify = verify_write},
    {0},
};
