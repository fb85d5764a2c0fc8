// The layout dialect: one attribute, which holds a tirx_layout as it was written.
#ifndef TIRX_DIALECTS_LAYOUT_LAYOUT_H
#define TIRX_DIALECTS_LAYOUT_LAYOUT_H

#include "bridge/dialect.h"
#include "layout/layout.h"

extern const tirx_dialect_def tirx_layout_dialect;

MlirAttribute tirx_layout_attr_get(MlirContext context, const tirx_layout *layout);
bool tirx_attr_is_layout(MlirAttribute attribute); // false for null
tirx_layout tirx_layout_attr_value(MlirAttribute attribute);

// What a layout's axes belong to.
typedef enum {
  TIRX_STORAGE_REGISTERS,
  TIRX_STORAGE_SHARED,
  TIRX_STORAGE_TENSOR,
} tirx_layout_storage;

// Whether the layout places a tile of this shape in this storage. If not, says why.
bool tirx_layout_attr_suits(MlirAttribute attribute, tirx_layout_storage storage,
                            const tirx_shape *shape, tirx_short_text *out_reason);

#endif
