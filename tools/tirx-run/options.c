#include "options.h"

#include "runtime/error.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char tirx_run_usage[] =
    "usage: tirx-run IN [flags]\n"
    "\n"
    "Runs IN, which is MLIR at any stage, PTX or a cubin, on a GPU or in the simulator.\n"
    "\n"
    "  --input FILE       the next argument: a .npy file, 'random', or a scalar's value;\n"
    "                     with no --input, all are random\n"
    "  --output FILE      where the next output goes; outputs are the results, and then the\n"
    "                     arguments that the program writes\n"
    "  --expect FILE      what the next output should be\n"
    "  --tolerance X      the relative error that --expect allows (default: by element type)\n"
    "  --shape NAME=MxN   the shape of a random argument (default: 128 where it is dynamic)\n"
    "  --view NAME=HOW    where a buffer lies: offset=N, pitch=N, transposed or strides=AxB,\n"
    "                     in elements and separated by commas\n"
    "  --seed N           for random arguments and the simulator's order of events\n"
    "\n"
    "  --arch ARCH        sm_100a or sm_90a (default: the GPU's, else sm_100a)\n"
    "  --schedule LIST    as for tirx-opt\n"
    "  --entry NAME       the function to run, if there are several\n"
    "  --remarks          show the optimizations that the compiler passed over\n"
    "  --device DEVICE    cuda or sim (default: cuda if the GPU matches the architecture)\n"
    "  --sms N            the simulator's number of SMs\n"
    "  --coverage         list the PTX instructions that the simulator executed\n"
    "  --accuracy         print each output's error against the source in float64\n"
    "  --bench            time the program on the GPU\n"
    "  --trace FILE       write a timeline of each role for Perfetto; modelled in the simulator\n"
    "  --verbose          show every buffer and launch\n"
    "  --print-plan       print the launch plan, and run nothing\n"
    "  --plan FILE        use this launch plan instead of the program's\n"
    "  --help, --version\n"
    "\n"
    "For PTX from other compilers, which has no launch plan:\n"
    "  --kernel NAME  --grid XxYxZ  --block XxYxZ  [--cluster XxYxZ]  [--shared BYTES]\n"
    "  --buffer NAME=TYPE:MxN[:out|:inout]   a buffer, such as a=bf16:128x64\n"
    "  --arg TYPE:VALUE                      the next parameter: a scalar, such as i32:64,\n"
    "  --arg ptr:NAME                        a buffer's address,\n"
    "  --arg map:NAME:box=MxN[:swizzle=N]    or a tensor map of it\n"
    "  --tolerate KIND,...                   findings that the simulator reports and runs past\n";

typedef enum flag_kind { SWITCH, VALUE, LIST } flag_kind;

typedef struct flag {
  const char *name;
  flag_kind kind;
  size_t field;
} flag;

#define FIELD(name) offsetof(tirx_run_options, name)
static const flag flags[] = {
    {"--input", LIST, FIELD(inputs)},
    {"--output", LIST, FIELD(outputs)},
    {"--expect", LIST, FIELD(expectations)},
    {"--tolerance", VALUE, FIELD(tolerance)},
    {"--shape", LIST, FIELD(shapes)},
    {"--view", LIST, FIELD(views)},
    {"--seed", VALUE, FIELD(seed)},
    {"--arch", VALUE, FIELD(arch)},
    {"--schedule", VALUE, FIELD(schedule)},
    {"--entry", VALUE, FIELD(entry)},
    {"--remarks", SWITCH, FIELD(remarks)},
    {"--device", VALUE, FIELD(device)},
    {"--sms", VALUE, FIELD(sms)},
    {"--coverage", SWITCH, FIELD(coverage)},
    {"--accuracy", SWITCH, FIELD(accuracy)},
    {"--bench", SWITCH, FIELD(bench)},
    {"--trace", VALUE, FIELD(trace)},
    {"--verbose", SWITCH, FIELD(verbose)},
    {"--print-plan", SWITCH, FIELD(print_plan)},
    {"--plan", VALUE, FIELD(plan)},
    {"--help", SWITCH, FIELD(help)},
    {"-h", SWITCH, FIELD(help)},
    {"--version", SWITCH, FIELD(version)},
    {"--kernel", VALUE, FIELD(kernel)},
    {"--grid", VALUE, FIELD(grid)},
    {"--block", VALUE, FIELD(block)},
    {"--cluster", VALUE, FIELD(cluster)},
    {"--shared", VALUE, FIELD(shared)},
    {"--buffer", LIST, FIELD(buffers)},
    {"--arg", LIST, FIELD(kernel_arguments)},
    {"--tolerate", VALUE, FIELD(tolerate)},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static void *field_of(tirx_run_options *options, const flag *flag) {
  return (char *)options + flag->field;
}

static const flag *find_flag(const char *argument) {
  size_t length = strcspn(argument, "=");
  for (size_t index = 0; index < FLAG_COUNT; ++index)
    if (strncmp(flags[index].name, argument, length) == 0 && !flags[index].name[length])
      return &flags[index];
  return NULL;
}

static tirx_error *set_flag(tirx_run_options *options, const flag *flag, const char *value) {
  if (flag->kind == SWITCH) {
    *(bool *)field_of(options, flag) = true;
    return value ? tirx_error_format("%s takes no value", flag->name) : NULL;
  }
  if (!value)
    return tirx_error_format("%s needs a value", flag->name);
  if (flag->kind == VALUE) {
    *(const char **)field_of(options, flag) = value;
    return NULL;
  }
  tirx_run_list *list = field_of(options, flag);
  void *items = realloc((void *)list->items, (list->count + 1) * sizeof *list->items);
  if (!items)
    return tirx_error_out_of_memory();
  list->items = (const char **)items;
  list->items[list->count++] = value;
  return NULL;
}

tirx_error *tirx_run_options_parse(int count, char **arguments, tirx_run_options *out_options) {
  *out_options = (tirx_run_options){0};
  for (int index = 1; index < count; ++index) {
    const char *argument = arguments[index];
    if (argument[0] != '-' || !argument[1]) {
      if (out_options->path)
        return tirx_error_format("got two programs, '%s' and '%s'; put --input before each input",
                                 out_options->path, argument);
      out_options->path = argument;
      continue;
    }
    const flag *flag = find_flag(argument);
    if (!flag)
      return tirx_error_format("unknown flag '%s'; see tirx-run --help", argument);
    const char *value = strchr(argument, '=');
    if (value)
      ++value;
    else if (flag->kind != SWITCH && index + 1 < count &&
             strncmp(arguments[index + 1], "--", 2) != 0)
      value = arguments[++index];
    TIRX_RETURN_IF_ERROR(set_flag(out_options, flag, value));
  }
  if (!out_options->path && !out_options->help && !out_options->version)
    return tirx_error_format("no program to run; see tirx-run --help");
  if (out_options->trace && (out_options->bench || out_options->plan || out_options->print_plan))
    return tirx_error_format(
        "--trace changes the kernels, so it does not go with --bench, --plan or --print-plan");
  return NULL;
}

void tirx_run_options_clear(tirx_run_options *options) {
  for (size_t index = 0; index < FLAG_COUNT; ++index)
    if (flags[index].kind == LIST)
      free((void *)((tirx_run_list *)field_of(options, &flags[index]))->items);
}

static bool scan_count(const char **cursor, uint64_t maximum, uint64_t *out_value) {
  if (!isdigit((unsigned char)**cursor))
    return false;
  char *end = NULL;
  errno = 0;
  *out_value = strtoull(*cursor, &end, 10);
  *cursor = end;
  return !errno && *out_value <= maximum;
}

tirx_error *tirx_run_parse_count(const char *flag, const char *text, uint64_t maximum,
                                 uint64_t *out_value) {
  const char *cursor = text;
  if (!text || (scan_count(&cursor, maximum, out_value) && !*cursor))
    return NULL;
  return tirx_error_format("%s takes a whole number from 0 to %" PRIu64 ", not '%s'", flag, maximum,
                           text);
}

int tirx_run_scan_extents(const char **cursor, int capacity, int64_t *out_extents) {
  int count = 0;
  do {
    uint64_t extent = 0;
    if (count == capacity || !scan_count(cursor, INT64_MAX, &extent))
      return -1;
    out_extents[count++] = (int64_t)extent;
  } while (tirx_run_scan(cursor, "x"));
  return count;
}

bool tirx_run_scan(const char **cursor, const char *text) {
  if (strncmp(*cursor, text, strlen(text)) != 0)
    return false;
  *cursor += strlen(text);
  return true;
}
