// Makes up the call that a report is about, from --assume, and runs the launch plan on it.
#include "report/model.h"
#include "runtime/binding.h"
#include "runtime/element.h"
#include "runtime/evaluate.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
  GUESSED_ELEMENTS = 1 << 24, // at most, in any argument
  MIN_GUESSED_SIZE = 16,
  MAX_SMS = 1024,
  MAX_GIGABYTES = 1000000,
};

// Reads numbers joined by 'x', and returns how many, or -1.
static int read_numbers(const char *text, int64_t *out_numbers) {
  for (int count = 0; count < TIRX_MAX_BUFFER_RANK && isdigit((unsigned char)*text);) {
    char *end;
    errno = 0;
    out_numbers[count++] = strtoll(text, &end, 10);
    if (errno || *end != 'x')
      return errno || *end ? -1 : count;
    text = end + 1;
  }
  return -1;
}

static int64_t guess_size(const tirx_plan *plan) {
  int64_t size = GUESSED_ELEMENTS;
  for (uint32_t i = 0; i < plan->arguments.count; ++i) {
    const tirx_parameter *parameter = &plan->arguments.items[i].parameter;
    double fixed = 1, dynamic = 0;
    for (int d = 0; d < parameter->rank; ++d)
      if (parameter->sizes[d] == TIRX_DYNAMIC_EXTENT)
        ++dynamic;
      else
        fixed *= (double)parameter->sizes[d];
    while (dynamic && size > MIN_GUESSED_SIZE &&
           fixed * pow((double)size, dynamic) > GUESSED_ELEMENTS)
      size /= 2;
  }
  return size;
}

static void *add_buffer(tirx_arena *arena, tirx_assumed_call *call, double bytes) {
  TIRX_PUSH(arena, &call->buffers, (tirx_assumed_buffer){bytes});
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is ever read there.
  return (void *)((uintptr_t)call->buffers.count << TIRX_BUFFER_SHIFT);
}

// Free strides are as dense as the fixed ones allow.
static const char *place_buffer(tirx_arena *arena, const tirx_parameter *parameter,
                                const int64_t *sizes, tirx_assumed_call *call,
                                tirx_view *out_view) {
  int64_t *strides = TIRX_NEW(arena, int64_t, TIRX_MAX_BUFFER_RANK);
  double span = 1, elements = 1, element = (double)tirx_element_size(parameter->element);
  for (int d = 0; d < parameter->rank; ++d) {
    strides[d] = parameter->strides ? parameter->strides[d] : TIRX_DYNAMIC_EXTENT;
    if (strides[d] != TIRX_DYNAMIC_EXTENT)
      span = fmax(span, (double)strides[d] * (double)sizes[d]);
    elements *= (double)sizes[d];
  }
  double limit = ldexp(1, TIRX_BUFFER_SHIFT) / element;
  for (int d = parameter->rank; d-- && span < limit;)
    if (strides[d] == TIRX_DYNAMIC_EXTENT) {
      strides[d] = (int64_t)span;
      span *= fmax((double)sizes[d], 1);
    }
  *out_view = (tirx_view){add_buffer(arena, call, elements * element), parameter->element,
                          parameter->rank, sizes, strides};
  return span < limit ? NULL
                      : tirx_arena_format(arena, "'%s' would take 2^%d bytes or more",
                                          parameter->name, TIRX_BUFFER_SHIFT);
}

// As in MLIR, a signless integer also takes the unsigned values of its width.
static bool fits(tirx_element_type element, int64_t number) {
  size_t bits = element == TIRX_ELEMENT_I1 ? 1 : 8 * tirx_element_size(element);
  return bits == 64 || !(number >> bits);
}

static const char *assume_argument(tirx_arena *arena, const tirx_parameter *parameter,
                                   int64_t guess, tirx_reported_argument *argument,
                                   tirx_assumed_call *call, tirx_view *out_view) {
  int64_t *numbers = TIRX_NEW(arena, int64_t, TIRX_MAX_BUFFER_RANK);
  bool is_float = parameter->is_scalar && tirx_element_is_float(parameter->element);
  int count = parameter->is_scalar ? 1 : parameter->rank;
  if (argument->value && is_float)
    return tirx_arena_format(arena, "'%s' is a float, which costs do not depend on",
                             argument->name);
  if (argument->value && read_numbers(argument->value, numbers) != count)
    return parameter->is_scalar
               ? tirx_arena_format(arena, "'%s' needs a number from 0 up", argument->name)
               : tirx_arena_format(arena, "'%s' needs a shape like %s", argument->name,
                                   tirx_shape_format(count, parameter->sizes).text);
  if (argument->value && parameter->is_scalar && !fits(parameter->element, *numbers))
    return tirx_arena_format(arena, "for '%s', %" PRId64 " is not a value of %s", argument->name,
                             *numbers, tirx_element_name(parameter->element));
  for (int d = 0; d < count && !argument->value && !is_float; ++d) {
    bool is_free = parameter->is_scalar || parameter->sizes[d] == TIRX_DYNAMIC_EXTENT;
    bool is_narrow = parameter->is_scalar && tirx_element_size(parameter->element) < sizeof(int);
    numbers[d] = is_narrow ? 1 : is_free ? guess : parameter->sizes[d];
    argument->is_guessed |= is_free;
  }
  argument->value = is_float || !count
                        ? "any"
                        : tirx_arena_format(arena, "%s", tirx_shape_format(count, numbers).text);
  if (!parameter->is_scalar)
    return place_buffer(arena, parameter, numbers, call, out_view);
  add_buffer(arena, call, 0);
  *out_view = (tirx_view){numbers, parameter->element};
  return NULL;
}

static const char *read_item(tirx_arena *arena, char *item, tirx_report *report) {
  const char *key = strsep(&item, "=");
  int64_t numbers[TIRX_MAX_BUFFER_RANK];
  bool is_sms = !strcmp(key, "sms");
  if (item && (is_sms || !strcmp(key, "gb-per-s"))) {
    int most = is_sms ? MAX_SMS : MAX_GIGABYTES;
    if (read_numbers(item, numbers) != 1 || *numbers < 1 || *numbers > most)
      return tirx_arena_format(arena, "'%s' needs a number from 1 to %d", key, most);
    if (is_sms)
      report->sm_count = (int)*numbers;
    else
      report->rates.memory_bytes_per_second = 1e9 * (double)*numbers;
    return NULL;
  }
  TIRX_EACH (argument, report->arguments)
    if (item && !strcmp(key, argument->name)) {
      argument->value = item;
      return NULL;
    }
  return tirx_arena_format(arena,
                           "cannot use '%.60s'; write argN=SHAPE or argN=INTEGER for one of the "
                           "%d arguments, gb-per-s=N or sms=N",
                           key, (int)report->arguments.count);
}

const char *tirx_assume(tirx_arena *arena, const tirx_program *program, const char *text,
                        tirx_report *report, tirx_assumed_call *out_call) {
  const tirx_plan *plan = program->plan;
  for (uint32_t i = 0; i < plan->arguments.count; ++i)
    TIRX_PUSH(arena, &report->arguments,
              (tirx_reported_argument){plan->arguments.items[i].parameter.name});
  const char *problem = NULL;
  for (char *rest = text && *text ? tirx_arena_format(arena, "%s", text) : NULL; rest && !problem;)
    problem = read_item(arena, strsep(&rest, ","), report);
  tirx_view *views = TIRX_NEW(arena, tirx_view, plan->arguments.count);
  int64_t guess = guess_size(plan);
  for (uint32_t i = 0; i < plan->arguments.count && !problem; ++i)
    problem = assume_argument(arena, &plan->arguments.items[i].parameter, guess,
                              &report->arguments.items[i], out_call, &views[i]);
  out_call->call = (tirx_call){views, plan->arguments.count};
  return problem;
}

static const char *problem_of(tirx_arena *arena, tirx_error *error) {
  if (!error)
    return NULL;
  const char *problem = tirx_arena_format(arena, "%s", tirx_error_message(error));
  tirx_error_destroy(error);
  return problem;
}

static const char *add_results(tirx_arena *arena, const tirx_program *program,
                               tirx_assumed_call *assumed) {
  tirx_call *call = &assumed->call;
  tirx_view *results = TIRX_NEW(arena, tirx_view, program->plan->results.count);
  call->results = results;
  call->result_count = program->plan->results.count;
  const char *problem = NULL;
  for (size_t i = 0; i < call->result_count && !problem; ++i) {
    int64_t *sizes = TIRX_NEW(arena, int64_t, TIRX_MAX_BUFFER_RANK);
    problem = problem_of(
        arena, tirx_program_result_sizes(program, call->arguments, call->argument_count, i, sizes));
    if (!problem)
      problem = place_buffer(arena, &program->plan->results.items[i].parameter, sizes, assumed,
                             &results[i]);
  }
  return problem;
}

const char *tirx_run_plan(tirx_arena *arena, const tirx_program *program, const tirx_report *report,
                          tirx_kernel_reports kernels, tirx_assumed_call *call) {
  const tirx_plan *plan = program->plan;
  const char *problem = add_results(arena, program, call);
  if (problem)
    return problem;
  tirx_device_facts facts = {report->sm_count, TIRX_NEW(arena, int64_t, kernels.count)};
  TIRX_EACH (kernel, kernels) {
    int64_t clusters = (int64_t)report->sm_count / kernel->cluster * kernel->resident_ctas;
    facts.resident_clusters[kernel->index] = clusters ? clusters : 1;
  }
  tirx_plan_value *slots = TIRX_NEW(arena, tirx_plan_value, plan->slots.count);
  call->slots = slots;
  tirx_evaluation evaluation;
  tirx_error *error = tirx_evaluation_query(&evaluation, plan, &facts, &call->call);
  call->call.workspace_size = (size_t)evaluation.workspace_size;
  tirx_evaluation_release(&evaluation);
  if (error)
    return problem_of(arena, error);
  call->call.workspace = add_buffer(arena, call, (double)call->call.workspace_size);
  facts.data = add_buffer(arena, call, (double)plan->data_size);
  error = tirx_evaluation_run(&evaluation, plan, &facts, &call->call);
  const tirx_plan_statement *effect;
  for (uint32_t at = 0; !error && (effect = tirx_evaluation_next_effect(&evaluation, &at));)
    if (effect->opcode == TIRX_PLAN_LAUNCH)
      TIRX_PUSH(arena, &call->launches, effect);
  if (!error)
    memcpy(slots, evaluation.slots, plan->slots.count * sizeof *slots);
  tirx_evaluation_release(&evaluation);
  return problem_of(arena, error);
}
