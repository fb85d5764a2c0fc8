// Dialects as C tables. An op is one row:
//
//   {.name = "demo.get",
//    .summary = "Reads one element",
//    .syntax = "$buffer `[` $indices `]` attr-dict `:` type($buffer)",
//    .operands = {{"buffer", &any_memref, .effects = TIRX_EFFECT_READ},
//                 {"indices", &index, TIRX_VARIADIC}},
//    .results = {{"result", .type_of = "buffer", .derive = mlirShapedTypeGetElementType}},
//    .verify = verify_get}
//
// Counts, kinds, parents and traits are checked against the row before any callback sees the op.
//
// The syntax string drives both the parser and the printer:
//   `token`          punctuation or a keyword; ` ` keeps a bracket from clinging to the word before
//   $name            an operand group (comma-separated), an attribute or a region
//   type($name)      the types of an operand or result group
//   attr-dict        the attributes that the syntax does not name; `attr-dict-with-keyword` puts
//                    `attributes` first, as is needed before a region
//   ( ... $name^ )?  printed if the group marked ^ is present, and parsed if its first element is;
//                    types count as present unless they are what their kind builds
#ifndef TIRX_BRIDGE_DIALECT_H
#define TIRX_BRIDGE_DIALECT_H

#include "bridge/bridge.h"
#include "bridge/syntax.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *summary; // completes "must be ...": "a ranked tensor"
  bool (*accepts)(MlirType type);
  MlirType (*build)(MlirContext context); // the type that is meant where syntax gives none
} tirx_type_kind;

typedef struct {
  const char *summary;
  bool (*accepts)(MlirAttribute attribute);
  // A string attribute with one of these values (NULL ends the list), written as a bare keyword.
  const char *const *keywords;
  // Short syntax in place of the attribute's own. A null result means that none was there.
  MlirAttribute (*parse)(tirx_parser *parser);
  void (*print)(tirx_printer *printer, MlirAttribute attribute);
} tirx_attribute_kind;

// What the kind accepts, for a message.
tirx_short_text tirx_attribute_kind_text(const tirx_attribute_kind *kind);

typedef enum { TIRX_ONE, TIRX_OPTIONAL, TIRX_VARIADIC } tirx_arity;

// A group of operands or results. An op with more than one operand group that is not TIRX_ONE keeps
// the size of every group in the array<i32> attribute `operandSegmentSizes`, unless it has
// `operand_sizes`.
typedef struct {
  const char *name;
  const tirx_type_kind *kind; // NULL: any type
  tirx_arity arity;
  unsigned effects;    // TIRX_EFFECT_* on each value, an operand's only if it is not a tensor
  const char *type_of; // the group whose type this one has, so that syntax may omit it
  MlirType (*derive)(MlirType type); // applied to that type; null if it has no answer
} tirx_value_slot;

typedef struct {
  const char *name;
  const tirx_attribute_kind *kind; // NULL: any attribute
  tirx_arity arity;                // TIRX_ONE or TIRX_OPTIONAL
} tirx_attribute_slot;

enum {
  TIRX_TRAIT_PURE = 1 << 0,              // no effects, and safe to speculate
  TIRX_TRAIT_RECURSIVE_EFFECTS = 1 << 1, // also has the effects of the ops in its regions
  TIRX_TRAIT_TERMINATOR = 1 << 2,
  TIRX_TRAIT_NO_TERMINATOR = 1 << 3,   // its regions' blocks need none
  TIRX_TRAIT_ISOLATED = 1 << 4,        // its regions use no value from outside
  TIRX_TRAIT_SYMBOL = 1 << 5,          // named by its attribute `sym_name`
  TIRX_TRAIT_KEEPS_CONSTANTS = 1 << 6, // folding does not hoist constants out of its regions
  TIRX_TRAIT_ELEMENTWISE = 1 << 7,     // for tirx_op_is_elementwise
};

enum { TIRX_MAX_GROUPS = 10, TIRX_MAX_ATTRIBUTES = 16, TIRX_MAX_REGIONS = 2 };

// What one result folds to: a value or a constant.
typedef struct {
  MlirValue value;
  MlirAttribute constant;
} tirx_fold_result;

typedef struct {
  const char *name; // "tile.load"
  const char *summary;
  const char *description; // Markdown
  const char *example;     // IR, for the reference
  const char *syntax;
  tirx_value_slot operands[TIRX_MAX_GROUPS];
  tirx_value_slot results[TIRX_MAX_GROUPS];
  tirx_attribute_slot attributes[TIRX_MAX_ATTRIBUTES];
  const char *regions[TIRX_MAX_REGIONS]; // names; each region has exactly one block
  const char *terminator;                // of every region; implicit when it has no operands
  const char *parent;                    // the op that must directly hold this one
  unsigned traits;
  unsigned effects;        // TIRX_EFFECT_* on memory that the op does not name
  const char *result_name; // printed in place of a number: "%slot"
  // Runs once the op and everything nested in it fit their rows. Returns false after an error.
  bool (*verify)(MlirOperation op);
  // Folds an op with one result. `constants` has an entry per operand, null where it is unknown.
  // Returning the op's own result says that the op was changed in place.
  tirx_fold_result (*fold)(MlirOperation op, const MlirAttribute *constants);
  // Effects beyond those of the row, for when they depend on attributes.
  void (*more_effects)(MlirOperation op, tirx_effect_callback callback, void *user_data);
  // The size of each operand group, where the operands tell it. Must cope with a malformed op.
  void (*operand_sizes)(MlirOperation op, int32_t *out_sizes);
} tirx_op_def;

// An attribute or a type. Each instance is uniqued on one builtin attribute, its payload.
typedef struct {
  const char *name; // "dialect.mnemonic"
  const char *summary;
  const char *description;
  const char *example;
  MlirAttribute (*parse)(tirx_parser *parser); // reads what follows the mnemonic; gives the payload
  void (*print)(tirx_printer *printer, MlirAttribute payload);
  const char *(*alias)(MlirAttribute payload); // a name to print it under, or NULL
  // Lets an attribute be a tensor's encoding and a memref's layout. Returns false, with the reason,
  // if it does not suit the shape.
  bool (*verify_shape)(MlirAttribute payload, bool is_encoding, intptr_t rank, const int64_t *shape,
                       tirx_short_text *out_reason);
} tirx_payload_def;

typedef struct {
  const char *name;
  const char *description;
  // Each list ends with NULL. Each entry of `op_tables` is an array that ends with a nameless row.
  const tirx_op_def *const *op_tables;
  const tirx_payload_def *const *attributes;
  const tirx_payload_def *const *types;
  // Checks an attribute named "dialect.something" on any op.
  bool (*verify_attribute)(MlirOperation op, MlirNamedAttribute attribute);
} tirx_dialect_def;

void tirx_dialect_register(MlirDialectRegistry registry, const tirx_dialect_def *def);

// `def`'s dialect must be registered with the context; it is loaded if need be.
MlirAttribute tirx_attribute_get(const tirx_payload_def *def, MlirAttribute payload);
MlirType tirx_type_get(const tirx_payload_def *def, MlirAttribute payload);

// The payload, or null if the attribute or type is null or not an instance of `def`.
MlirAttribute tirx_attribute_payload(const tirx_payload_def *def, MlirAttribute attribute);
MlirAttribute tirx_type_payload(const tirx_payload_def *def, MlirType type);

// The row of an op that came from a table, or NULL.
const tirx_op_def *tirx_op_definition(MlirOperation op);

typedef struct {
  intptr_t start, count;
} tirx_range;

// Where the operands of the group `name` lie in a valid op. Empty if the op has no such group.
tirx_range tirx_op_operand_group(MlirOperation op, const char *name);

// The first operand of that group, or null if it is empty.
MlirValue tirx_op_named_operand(MlirOperation op, const char *name);

#ifdef __cplusplus
}
#endif

#endif
