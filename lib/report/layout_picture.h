// Draws where the elements of a tile live, as text or as SVG.
#ifndef TIRX_REPORT_LAYOUT_PICTURE_H
#define TIRX_REPORT_LAYOUT_PICTURE_H

#include "layout/layout.h"

#include <stdio.h>

// The last dimension of the shape gives the columns, and all others the rows.
typedef struct {
  tirx_layout layout;
  tirx_shape shape;
  int64_t element_bytes;
  int64_t max_rows, max_columns; // Of the top left corner, which is all that is drawn.
} tirx_layout_picture;

bool tirx_layout_uses_axis(const tirx_layout *layout, tirx_axis axis);
int64_t tirx_layout_copy_count(const tirx_layout *layout);
tirx_point tirx_layout_place_of_copy(const tirx_layout *layout, int64_t index, int64_t copy);

// As "(9, 3)".
void tirx_picture_write_element(const tirx_layout_picture *picture, int64_t index, FILE *out);
// As "lane 5, reg 3", with the bank or the hardware's column where there is one.
void tirx_picture_write_place(const tirx_layout_picture *picture, tirx_point place, FILE *out);

void tirx_picture_write_text(const tirx_layout_picture *picture, FILE *out);
// One <svg> element, which may stand alone or inside HTML.
void tirx_picture_write_svg(const tirx_layout_picture *picture, FILE *out);

#endif
