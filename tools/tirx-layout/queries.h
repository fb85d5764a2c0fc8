// The questions that tirx-layout answers about one layout or two.
#ifndef TIRX_TOOLS_LAYOUT_QUERIES_H
#define TIRX_TOOLS_LAYOUT_QUERIES_H

#include "report/layout_picture.h"

// Prints each place of an element.
void print_places(const tirx_layout_picture *picture, int64_t index);
// Prints the elements at a place. A negative coordinate stands for any.
void print_residents(const tirx_layout_picture *picture, tirx_point wanted);
// Prints whether the two agree, and otherwise where not and what a conversion would take.
void print_comparison(const tirx_layout_picture *left, const tirx_layout_picture *right);

#endif
