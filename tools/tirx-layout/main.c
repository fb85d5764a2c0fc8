#include "dialects/layout/layout.h"
#include "named.h"
#include "queries.h"
#include "runtime/element.h"
#include "tools/common/signals.h"
#include "tools/library/tools.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Searches visit every place, and a comparison every pair of an element's copies.
enum { MAX_PLACES = 1 << 22, MAX_COPIES = 1 << 10, MAX_COMPARED_PAIRS = 1 << 24 };

static const char usage[] =
    "usage: tirx-layout LAYOUT [FLAGS]    draw a layout\n"
    "       tirx-layout LAYOUT LAYOUT     compare two\n\n"
    "A LAYOUT is written as in the IR, with or without #layout.tile<...> around it, or is an "
    "atom.\n\n"
    "  --shape=16x8       the tile's shape; default: the atom's, or the squarest matrix\n"
    "  --element=f16      the type that decides swizzles, banks and columns; default: f16\n"
    "  --at=9,3           say where this element lives\n"
    "  --who=5@lane,...   list the elements that live there\n"
    "  --show=32x64       draw at most this many rows and columns; default: 32x64\n"
    "  --svg              draw in SVG instead of text\n"
    "  --help, --version\n\n"
    "Atoms:\n";

typedef struct {
  const char *layouts[2], *at, *who;
  int layout_count;
  bool is_svg;
  tirx_layout_picture picture;
} request;

// Reads the number at the start of `text`, and gives what follows it, or NULL.
static const char *read_number(const char *text, int64_t *out_number) {
  char *end = NULL;
  *out_number = strtoll(text, &end, 10);
  return isdigit((unsigned char)*text) && *out_number <= INT32_MAX ? end : NULL;
}

static bool read_list(const char *text, char separator, tirx_shape *out_list) {
  for (out_list->rank = 0; out_list->rank < TIRX_MAX_RANK; ++text) {
    text = read_number(text + strspn(text, " "), &out_list->extents[out_list->rank++]);
    if (!text || *text != separator)
      return text && !*text;
  }
  return false;
}

static bool read_shape(const char *flag, const char *text, tirx_shape *out_shape) {
  bool is_valid = read_list(text, 'x', out_shape);
  int64_t size = 1;
  for (int d = 0; is_valid && d < out_shape->rank; ++d) {
    size *= out_shape->extents[d];
    is_valid = size > 0 && size <= MAX_PLACES;
  }
  return is_valid || refuse("%s needs extents such as 16x8, with 1 to %d elements in all, not '%s'",
                            flag, MAX_PLACES, text);
}

static const char *value_of(const char *argument, const char *flag) {
  size_t length = strlen(flag);
  return !strncmp(argument, flag, length) && argument[length] == '=' ? argument + length + 1 : NULL;
}

static bool read_argument(const char *argument, request *self) {
  const char *shape = value_of(argument, "--shape"), *element = value_of(argument, "--element");
  const char *show = value_of(argument, "--show");
  if (shape)
    return read_shape("--shape", shape, &self->picture.shape);
  if (element) {
    tirx_element_type type;
    if (!tirx_element_parse(element, &type))
      return refuse("there is no element type '%s'", element);
    self->picture.element_bytes = (int64_t)tirx_element_size(type);
  } else if (show) {
    tirx_shape corner;
    if (!read_shape("--show", show, &corner))
      return false;
    if (corner.rank != 2)
      return refuse("--show needs rows and columns, such as 32x64");
    self->picture.max_rows = corner.extents[0];
    self->picture.max_columns = corner.extents[1];
  } else if (value_of(argument, "--at")) {
    self->at = value_of(argument, "--at");
  } else if (value_of(argument, "--who")) {
    self->who = value_of(argument, "--who");
  } else if (!strcmp(argument, "--svg")) {
    self->is_svg = true;
  } else if (*argument == '-') {
    return refuse("unknown flag '%s'; see --help", argument);
  } else if (self->layout_count == 2) {
    return refuse("expected one layout or two; quote a layout that has spaces");
  } else {
    self->layouts[self->layout_count++] = argument;
  }
  return true;
}

static bool answer_at(const tirx_layout_picture *picture, const char *text) {
  tirx_shape element;
  if (!read_list(text, ',', &element) || element.rank != picture->shape.rank)
    return refuse("--at needs %d coordinates with commas between them, not '%s'",
                  picture->shape.rank, text);
  int64_t index = 0;
  for (int d = 0; d < element.rank; ++d) {
    if (element.extents[d] >= picture->shape.extents[d])
      return refuse("coordinate %d of --at must be below %" PRId64, d, picture->shape.extents[d]);
    index = index * picture->shape.extents[d] + element.extents[d];
  }
  print_places(picture, index);
  return true;
}

static bool answer_who(const tirx_layout_picture *picture, const char *text) {
  tirx_point wanted;
  memset(&wanted, -1, sizeof wanted);
  for (const char *rest = text;; ++rest) {
    int64_t position;
    rest = read_number(rest + strspn(rest, " "), &position);
    size_t length = rest && *rest == '@' ? strcspn(++rest, ",") : 0;
    int axis = 0;
    while (
        length && axis < TIRX_AXIS_COUNT &&
        !(strlen(tirx_axis_name(axis)) == length && !strncmp(rest, tirx_axis_name(axis), length)))
      ++axis;
    if (!length || axis == TIRX_AXIS_COUNT)
      return refuse("--who needs positions on axes, such as 1@warp,5@lane, not '%s'", text);
    wanted.along[axis] = position;
    rest += length;
    if (!*rest)
      break;
  }
  print_residents(picture, wanted);
  return true;
}

static bool read_within_limits(MlirContext context, const char *text,
                               tirx_layout_picture *picture) {
  if (!read_layout(context, text, picture))
    return false;
  int64_t copies = tirx_layout_copy_count(&picture->layout);
  return (copies <= MAX_COPIES && copies * tirx_layout_size(&picture->layout) <= MAX_PLACES) ||
         refuse("a layout may have %d places, and an element %d copies", MAX_PLACES, MAX_COPIES);
}

static bool compare(MlirContext context, const tirx_layout_picture *first, const char *text) {
  tirx_layout_picture second = *first;
  if (!read_within_limits(context, text, &second))
    return false;
  if (tirx_layout_size(&first->layout) * tirx_layout_copy_count(&first->layout) *
          tirx_layout_copy_count(&second.layout) >
      MAX_COMPARED_PAIRS)
    return refuse("a comparison may have %d pairs of places", MAX_COMPARED_PAIRS);
  print_comparison(first, &second);
  return true;
}

static void write_stdout(MlirStringRef text, void *unused) {
  (void)unused;
  fwrite(text.data, 1, text.length, stdout);
}

static bool answer(MlirContext context, request *self) {
  tirx_layout_picture *picture = &self->picture;
  if (!self->layout_count)
    return refuse("expected a layout; see --help");
  if ((self->layout_count == 2) + !!self->at + !!self->who + self->is_svg > 1)
    return refuse("give only one of a second layout, --at, --who and --svg");
  if (!read_within_limits(context, self->layouts[0], picture))
    return false;
  if (self->layout_count == 2)
    return compare(context, picture, self->layouts[1]);
  if (self->at || self->who)
    return self->at ? answer_at(picture, self->at) : answer_who(picture, self->who);
  if (self->is_svg) {
    tirx_picture_write_svg(picture, stdout);
    return true;
  }
  mlirAttributePrint(tirx_layout_attr_get(context, &picture->layout), write_stdout, NULL);
  fputs("\n\n", stdout);
  tirx_picture_write_text(picture, stdout);
  return true;
}

int tirx_layout_main(int count, char **arguments) {
  tame_signals();
  request self = {.picture = {.element_bytes = 2, .max_rows = 32, .max_columns = 64}};
  for (int i = 1; i < count; ++i) {
    if (!strcmp(arguments[i], "--help") || !strcmp(arguments[i], "-h")) {
      fputs(usage, stdout);
      list_atoms(stdout);
      return 0;
    }
    if (!strcmp(arguments[i], "--version"))
      return puts("tirx-layout " TIRX_VERSION) < 0;
    if (!read_argument(arguments[i], &self))
      return 1;
  }
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  tirx_dialect_register(registry, &tirx_layout_dialect);
  MlirContext context = mlirContextCreateWithRegistry(registry, /*threadingEnabled=*/false);
  mlirDialectRegistryDestroy(registry);
  bool succeeded = answer(context, &self);
  mlirContextDestroy(context);
  return !(succeeded &&
           ((!fflush(stdout) && !ferror(stdout)) || refuse("cannot write the output")));
}
