#include "report/layout_picture.h"

#include "report/coalescing.h"
#include "target/rates.h"

#include <inttypes.h>
#include <string.h>

enum { TENSOR_COLUMN_BYTES = 4, MATRIX_ROWS = 8, LABEL_CAPACITY = 96 };

// Outermost first, as an address is read.
static const tirx_axis axis_order[TIRX_AXIS_COUNT] = {
    TIRX_AXIS_CTA,    TIRX_AXIS_WARP,        TIRX_AXIS_LANE,         TIRX_AXIS_REGISTER,
    TIRX_AXIS_MEMORY, TIRX_AXIS_TENSOR_LANE, TIRX_AXIS_TENSOR_COLUMN};

bool tirx_layout_uses_axis(const tirx_layout *layout, tirx_axis axis) {
  return tirx_layout_span(layout, axis) > 1;
}

int64_t tirx_layout_copy_count(const tirx_layout *layout) {
  int64_t count = 1;
  for (int i = 0; i < layout->replica_count; ++i)
    count *= layout->replicas[i].extent;
  return count;
}

tirx_point tirx_layout_place_of_copy(const tirx_layout *layout, int64_t index, int64_t copy) {
  tirx_layout moved = *layout;
  for (int i = layout->replica_count - 1; i >= 0; --i) {
    tirx_digit replica = layout->replicas[i];
    moved.offset.along[replica.axis] += copy % replica.extent * replica.stride;
    copy /= replica.extent;
  }
  return tirx_layout_apply(&moved, index);
}

static int64_t byte_of(const tirx_layout_picture *picture, tirx_point place) {
  return place.along[TIRX_AXIS_MEMORY] * picture->element_bytes;
}

static int64_t bank_of(const tirx_layout_picture *picture, tirx_point place) {
  return byte_of(picture, place) / TIRX_BANK_BYTES % TIRX_BANKS;
}

// Beside lanes or warps, `mem` is a thread's own storage, which has no banks.
static bool has_banks(const tirx_layout_picture *picture) {
  for (int axis = 0; axis < TIRX_AXIS_COUNT; ++axis)
    if (axis != TIRX_AXIS_CTA &&
        tirx_layout_uses_axis(&picture->layout, (tirx_axis)axis) != (axis == TIRX_AXIS_MEMORY))
      return false;
  return true;
}

void tirx_picture_write_element(const tirx_layout_picture *picture, int64_t index, FILE *out) {
  int64_t weight = tirx_shape_size(&picture->shape);
  for (int d = 0; d < picture->shape.rank; ++d) {
    weight /= picture->shape.extents[d];
    fprintf(out, "%s%" PRId64, d ? ", " : "(", index / weight % picture->shape.extents[d]);
  }
  fputc(')', out);
}

void tirx_picture_write_place(const tirx_layout_picture *picture, tirx_point place, FILE *out) {
  int count = 0;
  for (int i = 0; i < TIRX_AXIS_COUNT; ++i)
    if (tirx_layout_uses_axis(&picture->layout, axis_order[i]))
      fprintf(out, "%s%s %" PRId64, count++ ? ", " : "", tirx_axis_name(axis_order[i]),
              place.along[axis_order[i]]);
  int64_t column_byte = place.along[TIRX_AXIS_TENSOR_COLUMN] * picture->element_bytes;
  if (!count)
    fputs("the origin", out);
  else if (has_banks(picture))
    fprintf(out, " (byte %" PRId64 ", bank %" PRId64 ")", byte_of(picture, place),
            bank_of(picture, place));
  else if (tirx_layout_uses_axis(&picture->layout, TIRX_AXIS_TENSOR_COLUMN) &&
           picture->element_bytes != TENSOR_COLUMN_BYTES)
    fprintf(out, " (column %" PRId64 ", byte %" PRId64 ")", column_byte / TENSOR_COLUMN_BYTES,
            column_byte % TENSOR_COLUMN_BYTES);
}

//===-- The grid ----------------------------------------------------------------------------===//

typedef struct {
  const tirx_layout_picture *picture;
  bool shows_banks;
  int64_t all_rows, all_columns, rows, columns;
  int label_width;
} grid;

typedef struct {
  char text[LABEL_CAPACITY];
} label;

static tirx_point place_at(const grid *self, int64_t row, int64_t column) {
  return tirx_layout_apply(&self->picture->layout, row * self->all_columns + column);
}

static label label_at(const grid *self, int64_t row, int64_t column) {
  tirx_point place = place_at(self, row, column);
  label result = {"0"};
  int length = 0;
  if (self->shows_banks)
    snprintf(result.text, sizeof result.text, "%" PRId64, bank_of(self->picture, place));
  for (int i = 0; i < TIRX_AXIS_COUNT && !self->shows_banks && length < LABEL_CAPACITY; ++i)
    if (tirx_layout_uses_axis(&self->picture->layout, axis_order[i]))
      length += snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                         length ? "." : "", place.along[axis_order[i]]);
  return result;
}

static grid grid_of(const tirx_layout_picture *picture, bool shows_banks) {
  grid self = {picture, shows_banks,
               .all_columns = picture->shape.extents[picture->shape.rank - 1]};
  self.all_rows = tirx_shape_size(&picture->shape) / self.all_columns;
  self.rows = self.all_rows < picture->max_rows ? self.all_rows : picture->max_rows;
  self.columns = self.all_columns < picture->max_columns ? self.all_columns : picture->max_columns;
  self.label_width = snprintf(NULL, 0, "%" PRId64, self.columns - 1);
  for (int64_t row = 0; row < self.rows; ++row)
    for (int64_t column = 0; column < self.columns; ++column) {
      label cell = label_at(&self, row, column);
      if ((int)strlen(cell.text) > self.label_width)
        self.label_width = (int)strlen(cell.text);
    }
  return self;
}

static void write_caption(const grid *self, FILE *out) {
  int count = 0;
  for (int i = 0; i < TIRX_AXIS_COUNT && !self->shows_banks; ++i)
    if (tirx_layout_uses_axis(&self->picture->layout, axis_order[i]))
      fprintf(out, "%s%s", count++ ? "." : "", tirx_axis_name(axis_order[i]));
  fprintf(out, "%s of each element", self->shows_banks ? "bank" : count ? "" : "place");
  if (tirx_layout_copy_count(&self->picture->layout) > 1)
    fprintf(out, "'s first of %" PRId64 " copies", tirx_layout_copy_count(&self->picture->layout));
  if (self->rows < self->all_rows || self->columns < self->all_columns)
    fprintf(out, ", top left %" PRId64 "x%" PRId64 " of %" PRId64 "x%" PRId64, self->rows,
            self->columns, self->all_rows, self->all_columns);
}

//===-- Text --------------------------------------------------------------------------------===//

static void write_table(const grid *self, FILE *out) {
  int margin = snprintf(NULL, 0, "%" PRId64, self->rows - 1);
  write_caption(self, out);
  fprintf(out, "\n%*s  ", margin, "");
  for (int64_t column = 0; column < self->columns; ++column)
    fprintf(out, " %*" PRId64, self->label_width, column);
  for (int64_t row = 0; row < self->rows; ++row) {
    fprintf(out, "\n%*" PRId64 " |", margin, row);
    for (int64_t column = 0; column < self->columns; ++column)
      fprintf(out, " %*s", self->label_width, label_at(self, row, column).text);
  }
  fputc('\n', out);
}

// Lanes read at the first elements of a row, or of a column.
static void write_conflicts(const grid *self, bool is_column, int64_t lanes, int64_t bytes,
                            FILE *out) {
  int64_t extent = is_column ? self->all_rows : self->all_columns;
  lanes = extent < lanes ? extent : lanes;
  uint64_t addresses[TIRX_WARP_LANES] = {0};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    addresses[lane] = byte_of(self->picture, place_at(self, is_column * lane, !is_column * lane));
    if (addresses[lane] % bytes)
      return;
  }
  tirx_warp_access access = {addresses, (uint32_t)((UINT64_C(1) << lanes) - 1), (uint32_t)bytes};
  tirx_access_cost cost = tirx_shared_cost(access, false);
  fprintf(out, "%" PRId64 " lanes read %" PRId64 " byte%s each %s: ", lanes, bytes,
          bytes == 1 ? "" : "s", is_column ? "down column 0" : "along row 0");
  if (cost.actual == cost.ideal)
    fputs("no bank conflict\n", out);
  else
    fprintf(out, "%d wavefronts instead of %d\n", cost.actual, cost.ideal);
}

void tirx_picture_write_text(const tirx_layout_picture *picture, FILE *out) {
  grid places = grid_of(picture, false);
  write_table(&places, out);
  if (!has_banks(picture))
    return;
  grid banks = grid_of(picture, true);
  fputc('\n', out);
  write_table(&banks, out);
  fputc('\n', out);
  write_conflicts(&banks, false, TIRX_WARP_LANES, picture->element_bytes, out);
  write_conflicts(&banks, true, TIRX_WARP_LANES, picture->element_bytes, out);
  write_conflicts(&banks, true, MATRIX_ROWS, TIRX_VECTOR_BYTES, out); // As ldmatrix does.
}

//===-- SVG ---------------------------------------------------------------------------------===//

// Cells of one thread, one group of four banks or one lane of tensor memory share a hue.
static int64_t hue_of(const grid *self, tirx_point place) {
  enum { GOLDEN_ANGLE = 137, DEGREES = 360, BANKS_OF_A_VECTOR = 4 };
  int64_t owner = self->shows_banks
                      ? bank_of(self->picture, place) / BANKS_OF_A_VECTOR
                      : place.along[TIRX_AXIS_WARP] * TIRX_WARP_LANES +
                            place.along[TIRX_AXIS_LANE] + place.along[TIRX_AXIS_TENSOR_LANE];
  return owner % DEGREES * GOLDEN_ANGLE % DEGREES;
}

void tirx_picture_write_svg(const tirx_layout_picture *picture, FILE *out) {
  enum { HEIGHT = 18, BASELINE = 13, CHARACTER = 7, LEFT = 32, TOP = 2 * HEIGHT, CAPTION = 520 };
  grid self = grid_of(picture, has_banks(picture));
  int64_t width = (int64_t)CHARACTER * (self.label_width + 1), right = LEFT + width * self.columns;
  int64_t all_width = (right > CAPTION ? right : CAPTION) + 4;
  int64_t all_height = TOP + HEIGHT * self.rows + 4;
  fprintf(out,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%" PRId64 "\" height=\"%" PRId64
          "\" font-family=\"monospace\" font-size=\"11\" text-anchor=\"middle\">\n"
          "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
          "<text x=\"4\" y=\"%d\" text-anchor=\"start\">",
          all_width, all_height, BASELINE);
  write_caption(&self, out);
  fputs("</text>\n", out);
  const char *heading =
      "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\" fill=\"gray\">%" PRId64 "</text>\n";
  for (int64_t column = 0; column < self.columns; ++column)
    fprintf(out, heading, LEFT + width * column + width / 2, (int64_t)HEIGHT + BASELINE, column);
  for (int64_t row = 0; row < self.rows; ++row) {
    int64_t y = TOP + HEIGHT * row;
    fprintf(out, heading, (int64_t)LEFT / 2, y + BASELINE, row);
    for (int64_t column = 0; column < self.columns; ++column) {
      int64_t x = LEFT + width * column;
      tirx_point place = place_at(&self, row, column);
      fputs("<g><title>", out);
      tirx_picture_write_element(picture, row * self.all_columns + column, out);
      fputs(": ", out);
      tirx_picture_write_place(picture, place, out);
      fprintf(out,
              "</title><rect x=\"%" PRId64 "\" y=\"%" PRId64 "\" width=\"%" PRId64
              "\" height=\"%d\" fill=\"hsl(%" PRId64 ",65%%,82%%)\" stroke=\"white\"/>"
              "<text x=\"%" PRId64 "\" y=\"%" PRId64 "\">%s</text></g>\n",
              x, y, width, HEIGHT, hue_of(&self, place), x + width / 2, y + BASELINE,
              label_at(&self, row, column).text);
    }
  }
  fputs("</svg>\n", out);
}
