#include "load.h"

#include "emit/driver.h"
#include "files.h"
#include "foreign.h"
#include "runtime/error.h"
#include "runtime/image.h"
#include "runtime/program.h"
#include "runtime/simulated_device.h"
#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct text {
  char *bytes;
  size_t size;
} text;

bool tirx_run_is_device_code(const char *path, const char *bytes, size_t size) {
  char target[32];
  const char *extension = strrchr(path, '.');
  if (extension && (strcmp(extension, ".ptx") == 0 || strcmp(extension, ".cubin") == 0))
    return true;
  // MLIR's bytecode stores "tile.target" and "sm_90a" side by side, which reads as PTX's directive.
  if (size >= 4 && memcmp(bytes, "ML\xefR", 4) == 0)
    return false;
  return tirx_image_is_cubin(bytes, size) ||
         (tirx_image_find_ptx_target(bytes, size, sizeof target, target) &&
          strncmp(target, "sm_", 3) == 0);
}

//===-- Compiling ---------------------------------------------------------------------------===//

enum { MAX_FLAGS = 6 };

typedef struct compiler_flags {
  char *items[MAX_FLAGS];
  size_t count;
  bool lacks_memory;
} compiler_flags;

static void add_flag(compiler_flags *flags, const char *name, const char *value) {
  if (!value)
    return;
  if (asprintf(&flags->items[flags->count], "%s%s", name, value) < 0)
    flags->lacks_memory = true;
  else
    ++flags->count;
}

static tirx_error *take_output(const tirx_compilation *compilation, const char *path,
                               text *out_image) {
  fputs(tirx_compilation_diagnostics(compilation), stderr);
  const void *output = tirx_compilation_output(compilation, &out_image->size);
  if (!output)
    return tirx_error_format("cannot compile '%s'", path);
  out_image->bytes = malloc(out_image->size + 1);
  if (!out_image->bytes)
    return tirx_error_out_of_memory();
  memcpy(out_image->bytes, output, out_image->size + 1);
  return NULL;
}

static tirx_error *compile(const tirx_run_options *options, text source, const char *default_arch,
                           const char *stage, tirx_sites *sites, text *out_image) {
  compiler_flags flags = {0};
  add_flag(&flags, "--emit=", stage);
  add_flag(&flags, "--arch=", options->arch);
  add_flag(&flags, "--default-arch=", default_arch);
  add_flag(&flags, "--schedule=", options->schedule);
  add_flag(&flags, "--entry=", options->entry);
  add_flag(&flags, "--remarks", options->remarks ? "" : NULL);
  tirx_compilation *compilation =
      flags.lacks_memory
          ? NULL
          : tirx_compile_traced(options->path, source.bytes, source.size, flags.count,
                                (const char *const *)flags.items, sites);
  tirx_error *error = take_output(compilation, options->path, out_image);
  tirx_compilation_destroy(compilation);
  for (size_t index = 0; index < flags.count; ++index)
    free(flags.items[index]);
  return error;
}

static bool is_compiled_for(text image, const char *arch) {
  tirx_program *program = NULL;
  tirx_error_destroy(tirx_program_create(image.bytes, image.size, &program));
  bool is_match = program && strcmp(tirx_program_arch(program), arch) == 0;
  tirx_program_destroy(program);
  return is_match;
}

/// Gives a cubin if the source can be compiled for `gpu_arch`, and else PTX.
static tirx_error *compile_for(const tirx_run_options *options, text source, const char *gpu_arch,
                               tirx_sites *sites, text *out_image) {
  bool is_target =
      gpu_arch && (strcmp(gpu_arch, "sm_90a") == 0 || strcmp(gpu_arch, "sm_100a") == 0);
  if (is_target && (!options->arch || strcmp(options->arch, gpu_arch) == 0)) {
    TIRX_RETURN_IF_ERROR(compile(options, source, gpu_arch, "cubin", sites, out_image));
    if (is_compiled_for(*out_image, gpu_arch))
      return NULL;
    free(out_image->bytes); // an earlier stage had settled on another architecture
    *out_image = (text){0};
  }
  return compile(options, source, NULL, "ptx", sites, out_image);
}

//===-- Programs ----------------------------------------------------------------------------===//

static tirx_error *read_image(const tirx_run_options *options, const char *gpu_arch,
                              tirx_sites *sites, text *out_image, bool *out_was_compiled) {
  text file = {0};
  TIRX_RETURN_IF_ERROR(tirx_file_read(options->path, &file.bytes, &file.size));
  if (!file.size) {
    free(file.bytes);
    return tirx_error_format("'%s' is empty", options->path);
  }
  *out_was_compiled = !tirx_run_is_device_code(options->path, file.bytes, file.size);
  if (!*out_was_compiled) {
    *out_image = file;
    return options->schedule || options->trace
               ? tirx_error_format("%s needs MLIR, and '%s' is compiled",
                                   options->trace ? "--trace" : "--schedule", options->path)
               : NULL;
  }
  tirx_error *error = compile_for(options, file, gpu_arch, sites, out_image);
  free(file.bytes);
  return error;
}

static tirx_error *read_plan(const tirx_run_options *options, text image, text *out_plan) {
  if (options->plan && tirx_foreign_is_requested(options))
    return tirx_error_format("give either --plan or --kernel and its flags, not both");
  if (options->trace && tirx_foreign_is_requested(options))
    return tirx_error_format("--trace does not go with --kernel and its flags");
  if (options->plan)
    return tirx_file_read(options->plan, &out_plan->bytes, &out_plan->size);
  if (tirx_foreign_is_requested(options)) {
    char target[32];
    if (tirx_image_is_cubin(image.bytes, image.size) ||
        !tirx_image_find_ptx_target(image.bytes, image.size, sizeof target, target))
      snprintf(target, sizeof target, "%s", options->arch ? options->arch : "unknown");
    return tirx_foreign_plan(options, target, &out_plan->bytes, &out_plan->size);
  }
  tirx_error *error =
      tirx_image_find_plan(image.bytes, image.size, &out_plan->bytes, &out_plan->size);
  if (!error && !out_plan->bytes)
    error = tirx_error_format("it has no launch plan; for another compiler's code, give --kernel, "
                              "--grid, --block and --arg (see --help)");
  return tirx_error_within(error, "'%s'", options->path);
}

static tirx_error *check_program(const tirx_run_options *options, const tirx_program *program) {
  if (options->arch && strcmp(options->arch, tirx_program_arch(program)) != 0)
    return tirx_error_format("'%s' is compiled for %s, not for --arch=%s", options->path,
                             tirx_program_arch(program), options->arch);
  if (options->entry && strcmp(options->entry, tirx_program_entry(program)) != 0)
    return tirx_error_format("'%s' is compiled from the function '%s', not from --entry=%s",
                             options->path, tirx_program_entry(program), options->entry);
  return NULL;
}

/// The user has not seen this plan, whose lines its errors name.
static tirx_error *check_foreign_plan(text plan) {
  tirx_plan *parsed = NULL;
  tirx_error *error = tirx_plan_parse(plan.bytes, plan.size, &parsed);
  tirx_plan_destroy(parsed);
  return tirx_error_within(error, "--kernel and its flags (--print-plan shows their plan)");
}

static tirx_error *load_program(const tirx_run_options *options, const char *gpu_arch,
                                tirx_sites *sites, tirx_program **out_program) {
  text image = {0};
  text plan = {0};
  bool was_compiled = false;
  tirx_error *error = read_image(options, gpu_arch, sites, &image, &was_compiled);
  if (!error)
    error = read_plan(options, image, &plan);
  if (!error && tirx_foreign_is_requested(options))
    error = check_foreign_plan(plan);
  if (!error)
    error =
        tirx_program_create_with_plan(image.bytes, image.size, plan.bytes, plan.size, out_program);
  // Findings give lines of the PTX, which is the user's file only if it was not compiled here.
  if (!error && !was_compiled)
    (*out_program)->name = options->path;
  free(image.bytes);
  free(plan.bytes);
  return error;
}

tirx_error *tirx_run_print_plan(const tirx_run_options *options) {
  text image = {0};
  text plan = {0};
  bool was_compiled = false;
  tirx_error *error = read_image(options, NULL, NULL, &image, &was_compiled);
  if (!error)
    error = read_plan(options, image, &plan);
  if (!error)
    fwrite(plan.bytes, 1, plan.size, stdout);
  free(image.bytes);
  free(plan.bytes);
  return error;
}

//===-- Devices -----------------------------------------------------------------------------===//

static tirx_error *parse_tolerated_kinds(const char *list, uint32_t *out_kinds) {
  for (const char *cursor = list; cursor && *cursor; cursor += *cursor == ',') {
    size_t length = strcspn(cursor, ",");
    int kind = TIRX_SIM_OK + 1;
    for (; kind < TIRX_SIM_KIND_COUNT; ++kind) {
      const char *name = tirx_sim_kind_name((tirx_sim_kind)kind);
      if (strlen(name) == length && strncmp(name, cursor, length) == 0)
        break;
    }
    if (kind == TIRX_SIM_KIND_COUNT)
      return tirx_error_format("--tolerate: '%.*s' is not a kind of finding", (int)length, cursor);
    *out_kinds |= 1U << kind;
    cursor += length;
  }
  return NULL;
}

static void print_executed(uint32_t line, const char *mnemonic, const char *mode) {
  printf("executed %u: %s%s%s\n", line, mnemonic, mode ? " " : "", mode ? mode : "");
}

static tirx_error *open_simulator(const tirx_run_options *options, uint64_t seed,
                                  tirx_device **out_device) {
  uint64_t sm_count = 0;
  uint32_t tolerated_kinds = 0;
  TIRX_RETURN_IF_ERROR(tirx_run_parse_count("--sms", options->sms, INT32_MAX, &sm_count));
  TIRX_RETURN_IF_ERROR(parse_tolerated_kinds(options->tolerate, &tolerated_kinds));
  TIRX_RETURN_IF_ERROR(tirx_device_create_simulator(seed, (int)sm_count, out_device));
  tirx_simulator_tolerate(*out_device, tolerated_kinds);
  tirx_simulator_report_coverage(*out_device, options->coverage ? print_executed : NULL);
  return NULL;
}

tirx_error *tirx_run_load(const tirx_run_options *options, uint64_t seed, tirx_loaded *out_loaded) {
  const char *device = options->device ? options->device : "";
  bool needs_gpu = strcmp(device, "cuda") == 0 || options->bench;
  bool needs_simulator =
      strcmp(device, "sim") == 0 || options->sms || options->coverage || options->tolerate;
  if (options->device && strcmp(device, "cuda") != 0 && strcmp(device, "sim") != 0)
    return tirx_error_format("--device is cuda or sim, not '%s'", device);
  if (needs_gpu && needs_simulator)
    return tirx_error_format(
        "--device=cuda and --bench need a GPU, while --device=sim, --sms, --coverage and "
        "--tolerate need the simulator");
  if (options->tolerate && !options->plan && !tirx_foreign_is_requested(options))
    return tirx_error_format("--tolerate is only for another compiler's code, run with --kernel");

  if (!needs_simulator) {
    tirx_error *error = tirx_device_create_cuda(0, &out_loaded->device);
    if (error && needs_gpu)
      return tirx_error_within(error, "%s needs a GPU", options->bench ? "--bench" : "this run");
    tirx_error_destroy(error);
  }
  const char *gpu_arch = out_loaded->device ? tirx_device_arch(out_loaded->device) : NULL;
  TIRX_RETURN_IF_ERROR(
      load_program(options, gpu_arch, out_loaded->traced_sites, &out_loaded->program));
  TIRX_RETURN_IF_ERROR(check_program(options, out_loaded->program));

  bool is_cubin = out_loaded->program->is_cubin;
  if (needs_gpu ||
      (gpu_arch && (is_cubin || strcmp(gpu_arch, tirx_program_arch(out_loaded->program)) == 0)))
    return NULL;
  tirx_device_destroy(out_loaded->device);
  out_loaded->device = NULL;
  return open_simulator(options, seed, &out_loaded->device);
}
