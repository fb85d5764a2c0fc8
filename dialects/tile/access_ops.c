// Ops that move tiles to and from global memory.
#include "dialects/async_barrier/async_barrier.h"
#include "dialects/tile/types.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_ALIGNMENT = 16 };

static bool is_index_or_index_tile(MlirType type) {
  if (!tirx_kind_tile.accepts(type))
    return mlirTypeIsAIndex(type);
  MlirType element = tirx_verified_element(type);
  return !mlirTypeIsAFloat(element) && !tirx_kind_bool.accepts(element);
}

static bool is_scalar_constant(MlirAttribute attribute) {
  return mlirAttributeIsAInteger(attribute) || mlirAttributeIsAFloat(attribute);
}

static const tirx_type_kind any_index = {"an index, or a tile of indices or integers",
                                         is_index_or_index_tile, mlirIndexTypeGet};
static const tirx_attribute_kind scalar = {"an integer or a float", is_scalar_constant};
static const tirx_attribute_kind layout = {"a #layout.tile", tirx_attr_is_layout};

static MlirType type_of(MlirOperation op, const char *operand) {
  return mlirValueGetType(tirx_op_named_operand(op, operand));
}

// The type of the first index that is a tile, or null.
static MlirType first_index_tile(MlirOperation op) {
  tirx_range indices = tirx_op_operand_group(op, "indices");
  for (intptr_t i = indices.start; i < indices.start + indices.count; i++)
    if (!mlirTypeIsAIndex(operand_type(op, i)))
      return operand_type(op, i);
  return (MlirType){NULL};
}

// The moved tile's leading dimensions are those of the index tiles, and the rest are a window.
static bool verify_indices(MlirOperation op, MlirType global, MlirType moved) {
  tirx_range indices = tirx_op_operand_group(op, "indices");
  int64_t rank = mlirShapedTypeGetRank(global);
  if (indices.count != rank)
    return tirx_emit_op_error(op, "needs one index for each of the global's %" PRId64 " dimensions",
                              rank);
  MlirType first = first_index_tile(op);
  tirx_shape shape = tirx_verified_shape(moved), leading = shape;
  int gathered = first.ptr ? (int)mlirShapedTypeGetRank(first) : 0;
  leading.rank = gathered < shape.rank ? gathered : shape.rank;
  for (intptr_t i = indices.start; i < indices.start + indices.count; i++) {
    MlirType type = operand_type(op, i);
    tirx_shape index_shape = tirx_verified_shape(type);
    if (!mlirTypeIsAIndex(type) && !tirx_shapes_agree(&index_shape, &leading))
      return tirx_emit_op_error(op, "needs index tiles of one shape, with which %s begins, not %s",
                                tirx_type_text(moved).text, tirx_type_text(type).text);
  }
  int64_t dims[TIRX_MAX_RANK];
  if (!tirx_verify_dims(op, shape.rank - gathered, rank, dims))
    return false;
  for (int d = 0; d < shape.rank - gathered; d++)
    if (!mlirTypeIsAIndex(operand_type(op, indices.start + dims[d])))
      return tirx_emit_op_error(
          op, "needs a scalar index in dimension %" PRId64 ", which the window spans", dims[d]);
  return true;
}

static bool verify_access(MlirOperation op, MlirType moved) {
  MlirType global = type_of(op, "global");
  if (!tirx_verify_same_element(op, global, moved) || !verify_indices(op, global, moved))
    return false;
  int64_t align = integer_attribute_or(op, "align", 1);
  if (align > MAX_ALIGNMENT || (align & (align - 1)))
    return tirx_emit_op_error(op, "needs 'align' to be a power of two up to %d", MAX_ALIGNMENT);
  return tirx_verify_layouts(op);
}

static bool verify_pad(MlirOperation op) {
  MlirType element = tirx_verified_element(type_of(op, "global"));
  MlirAttribute pad = attribute_named(op, "pad");
  return !pad.ptr || mlirTypeEqual(mlirAttributeGetType(pad), element) ||
         tirx_emit_op_error(op, "needs 'pad' to be of type %s", tirx_type_text(element).text);
}

static bool verify_has_index_tile(MlirOperation op, const char *instead) {
  return first_index_tile(op).ptr ||
         tirx_emit_op_error(op, "needs an index that is a tile: otherwise use '%s'", instead);
}

static bool verify_load(MlirOperation op) {
  return verify_access(op, result_type(op)) && verify_pad(op);
}

static bool verify_gather(MlirOperation op) {
  return verify_has_index_tile(op, "tile.load") && verify_load(op);
}

static bool verify_store(MlirOperation op) { return verify_access(op, type_of(op, "value")); }

static bool verify_scatter(MlirOperation op) {
  return verify_has_index_tile(op, "tile.store") && verify_store(op);
}

static bool verify_copy(MlirOperation op) {
  MlirType buffer = type_of(op, "buffer");
  MlirAttribute threads = attribute_named(op, "threads");
  tirx_shape shape = tirx_verified_shape(buffer);
  tirx_short_text reason;
  if (threads.ptr && !tirx_layout_attr_suits(threads, TIRX_STORAGE_REGISTERS, &shape, &reason))
    return tirx_emit_op_error(op,
                              "needs 'threads' to be a layout for a tensor of the buffer's "
                              "shape: %s",
                              reason.text);
  return verify_access(op, buffer);
}

static bool pads_with_zero(MlirOperation op) {
  MlirAttribute pad = attribute_named(op, "pad");
  if (!pad.ptr || mlirAttributeIsAInteger(pad))
    return !pad.ptr || mlirIntegerAttrGetValueInt(pad) == 0;
  double value = mlirFloatAttrGetValueDouble(pad);
  return value == 0 && !signbit(value);
}

static bool verify_copy_in(MlirOperation op) {
  if (!verify_copy(op) || !verify_pad(op))
    return false;
  if (has_keyword(op, "dispatch", "tma") && first_index_tile(op).ptr)
    return tirx_emit_op_error(op, "cannot gather by tma: use cp_async or plain");
  MlirAttribute axes = attribute_named(op, "multicast");
  if ((axes.ptr || has_attribute(op, "paired")) && !has_keyword(op, "dispatch", "tma"))
    return tirx_emit_op_error(op, "can reach other CTAs only by tma");
  for (intptr_t i = 0, count = axes.ptr ? mlirDenseArrayGetNumElements(axes) : 0; i < count; i++)
    if (mlirDenseI64ArrayGetElement(axes, i) < i ||
        mlirDenseI64ArrayGetElement(axes, i) > i + 2 - count)
      return tirx_emit_op_error(op, "needs 'multicast' to be [0], [1] or [0, 1]");
  if (has_attribute(op, "dispatch") && !has_keyword(op, "dispatch", "plain") && !pads_with_zero(op))
    return tirx_emit_op_error(op, "can pad only with zero by tma or cp_async: use plain");
  return true;
}

// A signal and its slot, if there are any, are the last two operands.
static void copy_in_sizes(MlirOperation op, int32_t *out_sizes) {
  int32_t rest = (int32_t)mlirOperationGetNumOperands(op) - 2;
  int32_t signals = rest >= 2 && tirx_kind_signal.accepts(operand_type(op, rest));
  out_sizes[0] = out_sizes[1] = 1;
  out_sizes[2] = rest > 0 ? rest - 2 * signals : 0;
  out_sizes[3] = out_sizes[4] = signals;
}

#define WINDOW "$global `[` $indices `]` "
#define DIMS "(`dims` $dims^)? "
#define PAD "(`pad` `(` $pad^ `)`)? "
#define ALIGN "(`align` $align^)? "
#define THREADS "(`threads` `(` $threads^ `)`)? "

const tirx_op_def tirx_tile_access_ops[] = {
    {.name = "tile.load",
     .summary = "Reads a tile from a global",
     .description =
         "The indices name the tile's first element. Tile dimension `d` spans the global's "
         "dimension `dims[d]`; by default the tile spans the last ones. An element out of bounds, "
         "on "
         "either side, is `pad`, by default zero. `align` is the number of bytes to which the "
         "access is known to be aligned. A `dispatch` fixes how the tile is fetched. `in_vectors` "
         "is a hint to move a tile of one dimension in aligned vectors, wherever it starts. "
         "`prefetch` "
         "is a hint to start moving a later tile into L2: the one that many bytes further on, "
         "in whole rows of a dense global. `evict_first` hints that L2 need not keep this tile.",
     .example = "%x = tile.load %a[%i, %j] : memref<?x?xbf16> -> tensor<128x64xbf16>",
     .syntax = "($dispatch^)? " WINDOW DIMS PAD ALIGN "attr-dict `:` type($global) `->` "
               "type($result)",
     .operands = {{"global", &tirx_kind_global, .effects = TIRX_EFFECT_READ},
                  {"indices", &tirx_kind_index, TIRX_VARIADIC}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "cp_async", "tma"), TIRX_OPTIONAL},
                    {"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"pad", &scalar, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"in_vectors", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"prefetch", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"evict_first", &tirx_kind_unit, TIRX_OPTIONAL}},
     .verify = verify_load},

    {.name = "tile.gather",
     .summary = "Reads windows of a global at the positions in index tiles",
     .description =
         "At least one index is a tile of signed integers, and all such tiles have one shape. The "
         "result has that shape, followed by the dimensions of a window. `dims` lists the global's "
         "dimensions that the window spans, by default the last ones; their indices are scalars. "
         "The rest is as for `tile.load`.",
     .example = "%x = tile.gather %a[%rows, %j] : memref<?x?xbf16>, tensor<128xi32>, index -> "
                "tensor<128x64xbf16>",
     .syntax = "($dispatch^)? " WINDOW DIMS PAD ALIGN "attr-dict `:` type($global) "
               "(`,` type($indices)^)? `->` type($result)",
     .operands = {{"global", &tirx_kind_global, .effects = TIRX_EFFECT_READ},
                  {"indices", &any_index, TIRX_VARIADIC}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "cp_async"), TIRX_OPTIONAL},
                    {"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"pad", &scalar, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL}},
     .verify = verify_gather},

    {.name = "tile.store",
     .summary = "Writes a tile to a global",
     .description = "Elements out of bounds are dropped. The rest is as for `tile.load`.",
     .example = "tile.store %x, %a[%i, %j] : tensor<128x64xbf16>, memref<?x?xbf16>",
     .syntax = "($dispatch^)? $value `,` " WINDOW DIMS ALIGN "attr-dict `:` type($value) `,` "
               "type($global)",
     .operands = {{"value", &tirx_kind_tile},
                  {"global", &tirx_kind_global, .effects = TIRX_EFFECT_WRITE},
                  {"indices", &tirx_kind_index, TIRX_VARIADIC}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "tma"), TIRX_OPTIONAL},
                    {"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"in_vectors", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"evict_first", &tirx_kind_unit, TIRX_OPTIONAL}},
     .verify = verify_store},

    {.name = "tile.scatter",
     .summary = "Writes windows of a global at the positions in index tiles",
     .description = "Elements out of bounds are dropped. The rest is as for `tile.gather`.",
     .example = "tile.scatter %x, %a[%rows, %j] : tensor<128x64xbf16>, memref<?x?xbf16>, "
                "tensor<128xi32>, index",
     .syntax = "$value `,` " WINDOW DIMS ALIGN "attr-dict `:` type($value) `,` type($global) "
               "(`,` type($indices)^)?",
     .operands = {{"value", &tirx_kind_tile},
                  {"global", &tirx_kind_global, .effects = TIRX_EFFECT_WRITE},
                  {"indices", &any_index, TIRX_VARIADIC}},
     .attributes = {{"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL}},
     .verify = verify_scatter},

    {.name = "tile.copy_in",
     .summary = "Copies from a global to shared memory",
     .description =
         "The indices are those of `tile.load`, or of `tile.gather` unless the copy is by `tma`. "
         "Only a `plain` copy pads with anything but zero. `threads` says which thread moves which "
         "element. `signal` names the slot of a channel, or the mbarrier, that the copy completes "
         "on. The types of the indices follow the global's if one is a tile, and that of the "
         "signal follows the buffer's if it is not a channel. `--tirx-place` fills in a missing "
         "dispatch, `threads`, and the signal of a copy into an acquired slot.\n\n"
         "`multicast` lists the axes of the cluster along which every CTA makes this same copy; "
         "each then "
         "fetches a part for all. A `paired` copy signals the mbarrier in the first CTA of its "
         "pair.",
     .example = "tile.copy_in tma %a[%i, %j] to %buffer signal %channel[%slot] : memref<?x?xbf16> "
                "-> memref<128x64xbf16, #shared, #tile.space<shared>>",
     .syntax = "($dispatch^)? " WINDOW
               "`to` $buffer (`signal` $signal^ `[` $slot `]`)? (`paired` $paired^)? "
               "(`multicast` $multicast^)? " DIMS PAD ALIGN THREADS
               "attr-dict `:` type($global) (`,` type($indices)^)? `->` type($buffer) "
               "(`,` type($signal)^)?",
     .operands = {{"global", &tirx_kind_global, .effects = TIRX_EFFECT_READ},
                  {"buffer", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_WRITE},
                  {"indices", &any_index, TIRX_VARIADIC},
                  {"signal", &tirx_kind_signal, TIRX_OPTIONAL, .effects = TIRX_EFFECT_WRITE},
                  {"slot", &tirx_kind_index, TIRX_OPTIONAL}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "cp_async", "tma"), TIRX_OPTIONAL},
                    {"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"pad", &scalar, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"evict_first", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"threads", &layout, TIRX_OPTIONAL},
                    {"paired", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"multicast", &tirx_kind_integer_list, TIRX_OPTIONAL}},
     .operand_sizes = copy_in_sizes,
     .verify = verify_copy_in},

    {.name = "tile.copy_out",
     .summary = "Copies from shared memory to a global",
     .description = "Elements out of bounds are dropped. `scope` says whether each warp copies for "
                    "itself or the role copies as one. The rest is as for `tile.copy_in`.",
     .example = "tile.copy_out tma %buffer to %a[%i, %j] : memref<128x64xbf16, #shared, "
                "#tile.space<shared>> -> memref<?x?xbf16>",
     .syntax =
         "($dispatch^)? $buffer `to` " WINDOW DIMS ALIGN THREADS "(`scope` $scope^)? attr-dict "
         "`:` type($buffer) `->` type($global)",
     .operands = {{"global", &tirx_kind_global, .effects = TIRX_EFFECT_WRITE},
                  {"buffer", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_READ},
                  {"indices", &tirx_kind_index, TIRX_VARIADIC}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "tma"), TIRX_OPTIONAL},
                    {"dims", &tirx_kind_integer_list, TIRX_OPTIONAL},
                    {"align", &tirx_kind_positive, TIRX_OPTIONAL},
                    {"evict_first", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"threads", &layout, TIRX_OPTIONAL},
                    {"scope", TIRX_KEYWORDS("warp", "role"), TIRX_OPTIONAL}},
     .verify = verify_copy},
    {0},
};
