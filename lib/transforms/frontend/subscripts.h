// Carries an element's subscripts across a reshape.
//
// Subscripts stay sums of axes: where a dimension is cut in two, so is the axis that counts along
// it. A head h of 8, in keys that were repeated from 2 heads, becomes 4 * h + g, and the keys' is
// h.
#ifndef TIRX_TRANSFORMS_FRONTEND_SUBSCRIPTS_H
#define TIRX_TRANSFORMS_FRONTEND_SUBSCRIPTS_H

#include "transforms/frontend/formula.h"

// Of a collapse, an expansion or a cast: from its operand's if `is_forward`, and else to those.
// False if they are not sums of axes.
bool tirx_cross_reshape(tirx_formulas *pool, MlirOperation op, bool is_forward,
                        const tirx_formula *const *from, const tirx_formula **out);

#endif
