#include "conversion/host_plan.h"

#include "analysis/cluster.h"
#include "conversion/host_lifetimes.h"
#include "conversion/host_writer.h"

#include <inttypes.h>
#include <mlir-c/AffineMap.h>
#include <string.h>

// The plan's own limits.
enum { MAX_BUFFER_RANK = 16, MAX_NESTING = 256, MAX_PARAMETERS = 1024, MAX_TENSOR_MAPS = 64 };

typedef struct host_function {
  tirx_host_writer writer;
  tirx_map kernels;    ///< of each launch
  tirx_map sharers;    ///< of each workspace buffer's memory
  tirx_values results; ///< the returned allocations
  intptr_t declared_result_count;
} host_function;

static bool is_allocation(MlirOperation op) {
  return tirx_is(op, "memref.alloc") || tirx_is(op, "tile.result");
}

//===-- The signature -----------------------------------------------------------------------===//

static const char *element_name(tirx_host_writer *writer, MlirOperation op, MlirType type) {
  static const char *const names[] = {"i1",   "i8",       "i16",    "i32",      "i64",  "ui8",
                                      "ui16", "ui32",     "ui64",   "f16",      "bf16", "f32",
                                      "f64",  "f8E4M3FN", "f8E5M2", "f8E8M0FNU"};
  MlirType element = mlirTypeIsAMemRef(type) ? tirx_element(type) : type;
  if (mlirTypeIsAIndex(element))
    return "i64";
  tirx_short_text name = tirx_type_text(element);
  const char *signless = name.text + (strncmp(name.text, "si", 2) == 0);
  for (intptr_t index = 0; index < TIRX_COUNT(names); ++index)
    if (strcmp(names[index], signless) == 0)
      return names[index];
  tirx_fail(writer->run, op,
            "%s cannot be passed to a kernel; use a scalar or a ranked memref of integers of 1, 8, "
            "16, 32 or 64 bits, or of floats of 8 to 64 bits",
            tirx_type_text(type).text);
}

/// Kernels work on signless integers; the signature says which buffers the caller sees as unsigned.
static const char *sign_prefix(const tirx_host_writer *writer, const char *list, intptr_t position,
                               const char *element) {
  MlirAttribute all = tirx_attr(writer->function, list);
  bool is_marked =
      all.ptr && mlirDictionaryAttrGetElementByName(mlirArrayAttrGetElement(all, position),
                                                    tirx_string("tile.unsigned"))
                     .ptr;
  return is_marked && element[0] == 'i' && strcmp(element, "i1") != 0 ? "u" : "";
}

static void print_extents(tirx_host_writer *writer, intptr_t rank, const int64_t *extents) {
  tirx_host_print(writer, " [");
  for (intptr_t axis = 0; axis < rank; ++axis) {
    if (extents[axis] == mlirShapedTypeGetDynamicSize())
      tirx_host_print(writer, "%s?", axis ? " " : "");
    else
      tirx_host_print(writer, "%s%" PRId64, axis ? " " : "", extents[axis]);
  }
  tirx_host_print(writer, "]");
}

static void print_terms(tirx_host_writer *writer, intptr_t count, const tirx_term *terms) {
  tirx_host_print(writer, " [");
  for (intptr_t index = 0; index < count; ++index)
    tirx_host_print(writer, "%s%s", index ? " " : "", tirx_term_text(writer, terms[index]));
  tirx_host_print(writer, "]");
}

static void print_layout(tirx_host_writer *writer, MlirOperation op, MlirValue memref) {
  MlirType type = tirx_type(memref);
  intptr_t rank = mlirShapedTypeGetRank(type);
  if (rank > MAX_BUFFER_RANK)
    tirx_fail(writer->run, op, "a buffer has at most %d dimensions", MAX_BUFFER_RANK);
  MlirAttribute layout = mlirMemRefTypeGetLayout(type);
  if (mlirAttributeIsAAffineMap(layout) &&
      mlirAffineMapIsIdentity(mlirAffineMapAttrGetValue(layout)))
    return;
  const int64_t *strides = tirx_host_static_strides(writer, memref);
  for (intptr_t axis = 0; axis < rank; ++axis)
    if (strides[axis] < 0 && strides[axis] != mlirShapedTypeGetDynamicSize())
      tirx_fail(writer->run, op, "%s has a negative stride; pass the buffer in ascending order",
                tirx_type_text(type).text);
  tirx_host_print(writer, " strides");
  print_extents(writer, rank, strides);
}

static void declare_argument(tirx_host_writer *writer, MlirValue argument, intptr_t position) {
  tirx_arena *arena = writer->run->arena;
  MlirType type = tirx_type(argument);
  const char *name = tirx_arena_format(arena, "%%arg%d", (int)position);
  const char *element = element_name(writer, writer->function, type);
  tirx_map_set(arena, &writer->names, argument.ptr, name);
  if (!tirx_is_memref(argument)) {
    tirx_host_print(writer, "scalar %s %s\n", name, element);
    return;
  }
  intptr_t rank = mlirShapedTypeGetRank(type);
  int64_t *sizes = TIRX_NEW(arena, int64_t, rank + 1);
  for (intptr_t axis = 0; axis < rank; ++axis)
    sizes[axis] = mlirShapedTypeGetDimSize(type, axis);
  tirx_host_print(writer, "buffer %s %s%s", name,
                  sign_prefix(writer, "arg_attrs", position, element), element);
  print_extents(writer, rank, sizes);
  print_layout(writer, writer->function, argument);
  tirx_host_print(writer, "%s\n", tirx_host_is_written(arena, argument) ? " written" : "");
}

static void name_results(host_function *host) {
  tirx_host_writer *writer = &host->writer;
  tirx_arena *arena = writer->run->arena;
  MlirBlock body = tirx_body(writer->function, 0);
  MlirOperation terminator = mlirBlockGetTerminator(body);
  if (!tirx_is(terminator, "func.return"))
    tirx_host_refuse(writer, terminator);
  for (intptr_t position = 0; position < tirx_operand_count(terminator); ++position) {
    MlirValue result = tirx_operand(terminator, position);
    while (tirx_is(tirx_definition(result), "memref.cast"))
      result = tirx_operand(tirx_definition(result), 0);
    if (!is_allocation(tirx_definition(result)) || tirx_map_get(&writer->names, result.ptr))
      tirx_fail(writer->run, terminator,
                "result %d is not a buffer of its own; return a tile.result or a memref.alloc, "
                "each once",
                (int)position);
    tirx_map_set(arena, &writer->names, result.ptr,
                 tirx_arena_format(arena, "%%result%d", (int)position));
    TIRX_PUSH(arena, &host->results, result);
  }
}

static void name_workspaces(host_function *host) {
  tirx_host_writer *writer = &host->writer;
  tirx_arena *arena = writer->run->arena;
  tirx_ops ops = tirx_collect(arena, writer->function, NULL);
  tirx_values buffers = {0};
  TIRX_EACH (op, ops)
    if (is_allocation(*op) && !tirx_map_get(&writer->names, tirx_result(*op, 0).ptr) &&
        !tirx_is_unused(tirx_result(*op, 0)))
      TIRX_PUSH(arena, &buffers, tirx_result(*op, 0));
  host->sharers = tirx_host_share_workspace(arena, writer->function, buffers);
  TIRX_EACH (buffer, buffers) {
    const tirx_values *sharers = tirx_map_get(&host->sharers, buffer->ptr);
    const char *name = tirx_map_get(&writer->workspaces, sharers->items[0].ptr);
    tirx_map_set(arena, &writer->workspaces, buffer->ptr,
                 name ? name : tirx_host_new_name(writer, "workspace"));
  }
}

static void declare_constants(tirx_host_writer *writer, const tirx_host_constants *constants) {
  tirx_arena *arena = writer->run->arena;
  tirx_ops uses = tirx_collect(arena, writer->function, "memref.get_global");
  TIRX_EACH (use, uses) {
    MlirValue memref = tirx_result(*use, 0);
    element_name(writer, *use, tirx_type(memref)); // refuses odd widths
    if (tirx_host_is_written(arena, memref))
      tirx_fail(writer->run, *use, "this constant is written; copy it into a memref.alloc first");
    const tirx_host_constant *place = tirx_map_get(&constants->places, memref.ptr);
    const char *name = tirx_host_new_name(writer, "constant");
    tirx_host_print(writer, "%s = constant %" PRId64 " %" PRId64 "\n", name, place->offset,
                    place->bytes);
    tirx_map_set(arena, &writer->workspaces, memref.ptr, name);
  }
}

/// The plan declares results in their order, so earlier ones may have to come along.
static void declare_results_through(host_function *host, MlirValue last) {
  tirx_host_writer *writer = &host->writer;
  intptr_t end = host->results.count;
  while (!tirx_same(host->results.items[end - 1], last))
    --end;
  for (; host->declared_result_count < end; ++host->declared_result_count) {
    MlirValue result = host->results.items[host->declared_result_count];
    MlirOperation op = tirx_definition(result);
    const char *element = element_name(writer, op, tirx_type(result));
    int64_t offset =
        tirx_host_static_strides(writer, result)[mlirShapedTypeGetRank(tirx_type(result))];
    if (offset && offset != mlirShapedTypeGetDynamicSize())
      tirx_fail(writer->run, op, "a result's offset must be 0 or dynamic");
    const tirx_host_view *view = tirx_host_view_of(writer, result);
    tirx_host_print(
        writer, "result %s %s%s", (const char *)tirx_map_get(&writer->names, result.ptr),
        sign_prefix(writer, "res_attrs", host->declared_result_count, element), element);
    print_terms(writer, view->rank, view->sizes);
    print_layout(writer, op, result);
    tirx_host_print(writer, "\n");
  }
}

//===-- Kernels -----------------------------------------------------------------------------===//

static void declare_kernel(tirx_host_writer *writer, const tirx_host_kernel *kernel) {
  static const char *const keywords[] = {
      [TIRX_HOST_ROLE] = "role", [TIRX_HOST_SHARED] = "shared", [TIRX_HOST_TMEM] = "tmem"};
  int name_length = (int)kernel->name.length;
  tirx_host_print(
      writer,
      "kernel %.*s block [%" PRId64 " 1 1] cluster [%" PRId64 " 1 1] shared %" PRId64 "%s\n",
      name_length, kernel->name.data, kernel->threads, tirx_cluster_of(kernel->launch).size,
      kernel->shared_bytes, kernel->waits ? " waits" : "");
  for (size_t index = 0; index < kernel->label_count; ++index) {
    const tirx_host_label *label = &kernel->labels[index];
    tirx_host_print(writer, "%s %.*s %s %" PRId64 " %" PRId64, keywords[label->kind], name_length,
                    kernel->name.data, tirx_host_quote(writer, label->name), label->first,
                    label->count);
    if (label->slot_size)
      tirx_host_print(writer, " slot %" PRId64, label->slot_size);
    tirx_host_print(writer, "\n");
  }
}

static tirx_term write_tensor_map(tirx_host_writer *writer, MlirOperation launch,
                                  const tirx_host_parameter *parameter) {
  const tirx_host_view *view = tirx_host_view_of(writer, parameter->value);
  if (view->rank < 1 || view->rank > TIRX_TMA_MAX_RANK)
    tirx_fail(writer->run, launch, "TMA takes memrefs of rank 1 to %d, not %s", TIRX_TMA_MAX_RANK,
              tirx_type_text(tirx_type(parameter->value)).text);
  const char *address = tirx_term_text(writer, tirx_host_address(writer, view));
  const char *name = tirx_host_new_name(writer, "map");
  tirx_host_print(writer, "%s = tensor_map %s %s sizes", name,
                  element_name(writer, launch, tirx_type(parameter->value)), address);
  print_terms(writer, view->rank, view->sizes);
  tirx_host_print(writer, " strides");
  print_terms(writer, view->rank, view->strides);
  tirx_host_print(writer, " box");
  print_extents(writer, view->rank, parameter->box);
  tirx_host_print(writer, " swizzle %d\n", parameter->swizzle_bytes);
  return (tirx_term){name};
}

static const char *write_parameter(tirx_host_writer *writer, MlirOperation launch,
                                   const tirx_host_parameter *parameter) {
  const char *form = "b64";
  tirx_term term = {0};
  switch (parameter->kind) {
  case TIRX_HOST_SCALAR:
    term = tirx_host_scalar(writer, parameter->value);
    element_name(writer, launch, tirx_type(parameter->value)); // refuses odd widths
    form = tirx_arena_format(writer->run->arena, "b%d",
                             8 * (int)tirx_element_bytes(tirx_type(parameter->value)));
    break;
  case TIRX_HOST_ADDRESS:
    term = tirx_host_address(writer, tirx_host_view_of(writer, parameter->value));
    break;
  case TIRX_HOST_SIZE:
    term = tirx_host_view_of(writer, parameter->value)->sizes[parameter->dimension];
    break;
  case TIRX_HOST_STRIDE:
    term = tirx_host_view_of(writer, parameter->value)->strides[parameter->dimension];
    break;
  case TIRX_HOST_TENSOR_MAP:
    term = write_tensor_map(writer, launch, parameter);
    form = "map";
    break;
  }
  return tirx_arena_format(writer->run->arena, "%s %s", form, tirx_term_text(writer, term));
}

static void write_launch(host_function *host, MlirOperation launch) {
  tirx_host_writer *writer = &host->writer;
  const tirx_host_kernel *kernel = tirx_map_get(&host->kernels, launch.ptr);
  if (!kernel)
    tirx_fail(writer->run, launch, "this launch has not been turned into a kernel");

  tirx_term grid = tirx_operand_count(launch) ? tirx_host_scalar(writer, tirx_operand(launch, 0))
                                              : tirx_term_constant(1);
  if (tirx_has(launch, "persistent")) {
    tirx_term resident = {tirx_host_new_name(writer, "resident")};
    tirx_host_print(writer, "%s = resident_clusters %.*s\n", resident.name,
                    (int)kernel->name.length, kernel->name.data);
    grid = tirx_term_apply(writer, "min", grid, resident);
  }
  grid = tirx_term_apply(writer, "mul", grid, tirx_term_constant(tirx_cluster_of(launch).size));
  const char **parameters = TIRX_NEW(writer->run->arena, const char *, kernel->parameter_count + 1);
  int map_count = 0;
  for (size_t index = 0; index < kernel->parameter_count; ++index) {
    map_count += kernel->parameters[index].kind == TIRX_HOST_TENSOR_MAP;
    parameters[index] = write_parameter(writer, launch, &kernel->parameters[index]);
  }
  if (kernel->parameter_count > MAX_PARAMETERS || map_count > MAX_TENSOR_MAPS)
    tirx_fail(writer->run, launch,
              "a kernel takes at most %d parameters, %d of them tensor maps; split this launch",
              MAX_PARAMETERS, MAX_TENSOR_MAPS);

  tirx_host_print(writer, "launch %.*s grid [%s 1 1] parameters [", (int)kernel->name.length,
                  kernel->name.data, tirx_term_text(writer, grid));
  for (size_t index = 0; index < kernel->parameter_count; ++index)
    tirx_host_print(writer, "%s%s", index ? " " : "", parameters[index]);
  tirx_host_print(writer, "]\n");
}

//===-- Statements --------------------------------------------------------------------------===//

static tirx_term workspace_bytes(tirx_host_writer *writer, MlirValue memref) {
  element_name(writer, tirx_definition(memref), tirx_type(memref)); // refuses odd widths
  const tirx_host_view *view = tirx_host_view_of(writer, memref);
  tirx_term bytes = tirx_term_constant(view->element_bytes);
  for (intptr_t axis = 0; axis < view->rank; ++axis)
    bytes = tirx_term_apply(writer, "mul", bytes, view->sizes[axis]);
  return bytes;
}

/// The first buffer of those that share memory reserves enough for each of them.
static void write_allocation(host_function *host, MlirValue memref) {
  tirx_host_writer *writer = &host->writer;
  if (tirx_map_get(&writer->names, memref.ptr)) {
    declare_results_through(host, memref);
    return;
  }
  const tirx_values *sharers = tirx_map_get(&host->sharers, memref.ptr);
  if (!sharers || !tirx_same(sharers->items[0], memref))
    return;
  tirx_term bytes = workspace_bytes(writer, memref);
  tirx_map counted = {0};
  TIRX_EACH (sharer, *sharers) {
    tirx_term own = workspace_bytes(writer, *sharer);
    if (own.name && tirx_map_get(&counted, own.name))
      continue;
    if (own.name)
      tirx_map_set(writer->run->arena, &counted, own.name, own.name);
    if (sharer != sharers->items)
      bytes = tirx_term_apply(writer, "max", bytes, own);
  }
  tirx_host_print(writer, "%s = workspace %s\n",
                  (const char *)tirx_map_get(&writer->workspaces, memref.ptr),
                  tirx_term_text(writer, bytes));
}

static void write_block(host_function *host, MlirBlock block);

static void write_branch(host_function *host, MlirBlock block) {
  tirx_host_begin_scope(&host->writer);
  write_block(host, block);
  tirx_host_end_scope(&host->writer);
}

static void write_if(host_function *host, MlirOperation op) {
  tirx_host_writer *writer = &host->writer;
  tirx_term condition = tirx_host_scalar(writer, tirx_operand(op, 0));
  if (writer->indentation == MAX_NESTING)
    tirx_fail(writer->run, op, "branches on the host nest at most %d deep", MAX_NESTING);
  tirx_host_print(writer, "if %s\n", tirx_term_text(writer, condition));
  write_branch(host, tirx_body(op, 0));
  if (tirx_body(op, 1).ptr) {
    tirx_host_print(writer, "else\n");
    write_branch(host, tirx_body(op, 1));
  }
  tirx_host_print(writer, "end\n");
}

static void note_change(unsigned effect, MlirValue value, void *user_data) {
  (void)value;
  *(bool *)user_data |= effect & TIRX_EFFECT_WRITE;
}

static bool changes_memory(MlirOperation op) {
  bool writes = false;
  return !tirx_op_visit_effects(op, note_change, &writes) || writes;
}

static void write_block(host_function *host, MlirBlock block) {
  tirx_host_writer *writer = &host->writer;
  TIRX_EACH_OP (op, block) {
    if (tirx_is(op, "tile.launch"))
      write_launch(host, op);
    else if (is_allocation(op))
      write_allocation(host, tirx_result(op, 0));
    else if (tirx_is(op, "cf.assert"))
      tirx_host_check(writer, tirx_host_scalar(writer, tirx_operand(op, 0)),
                      tirx_string(tirx_text(op, "msg")));
    else if (tirx_is(op, "scf.if") && !tirx_op_is_pure(op))
      write_if(host, op);
    else if (!tirx_op_is_terminator(op) && changes_memory(op))
      tirx_host_refuse(writer, op);
    else
      tirx_host_check_view(writer, op);
  }
}

MlirAttribute tirx_host_plan(tirx_run *run, MlirOperation function, const tirx_host_kernel *kernels,
                             size_t kernel_count, const tirx_host_constants *constants) {
  host_function host = {.writer = {run, function}};
  tirx_host_writer *writer = &host.writer;
  tirx_host_print(writer, "tirx-plan 1\ntarget %s\nentry %s\n", run->target->name,
                  tirx_host_quote(writer, tirx_string(tirx_text(function, "sym_name"))));
  for (size_t index = 0; index < kernel_count; ++index) {
    tirx_map_set(run->arena, &host.kernels, kernels[index].launch.ptr, &kernels[index]);
    if (!kernels[index].is_repeat)
      declare_kernel(writer, &kernels[index]);
  }
  MlirBlock body = tirx_body(function, 0);
  for (intptr_t position = 0; position < mlirBlockGetNumArguments(body); ++position)
    declare_argument(writer, tirx_argument(body, position), position);
  declare_constants(writer, constants);
  name_results(&host);
  name_workspaces(&host);
  write_block(&host, body);
  char *version = &writer->text.items[strlen("tirx-plan ")]; // The earliest that can say it all.
  if (constants->data.ptr || writer->has_floats)
    *version = '2';
  for (size_t index = 0; index < kernel_count; ++index)
    if (kernels[index].waits)
      *version = '3';
  return mlirStringAttrGet(run->context,
                           mlirStringRefCreate(writer->text.items, (size_t)writer->text.count));
}
