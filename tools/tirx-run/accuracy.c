#include "accuracy.h"

#include "emit/reference.h"
#include "files.h"
#include "load.h"
#include "number.h"
#include "runtime/element.h"
#include "runtime/error.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t sign_extended(const tirx_array *array, size_t index) {
  size_t size = tirx_element_size(array->element);
  uint64_t bits = 0;
  memcpy(&bits, tirx_array_at(array, index), size);
  if (array->element == TIRX_ELEMENT_I1)
    return bits ? -1 : 0;
  return (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

static tirx_error *widen(const tirx_guarded_buffer *buffer, tirx_array *out_array) {
  const tirx_array *narrow = &buffer->array;
  bool is_float = tirx_element_is_float(narrow->element);
  TIRX_RETURN_IF_ERROR(tirx_array_create(is_float ? TIRX_ELEMENT_F64 : TIRX_ELEMENT_I64,
                                         narrow->rank, narrow->sizes, out_array));
  tirx_cell *cells = (tirx_cell *)out_array->data;
  for (size_t index = 0; index < narrow->count; ++index) {
    if (buffer->is_poisoned)
      cells[index].integer = -1; // as a float, a NaN
    else if (is_float)
      cells[index].real = tirx_array_number(narrow, index);
    else
      cells[index].integer = sign_extended(narrow, index);
  }
  return NULL;
}

static tirx_error *evaluate_source(const tirx_reference *reference, const char *path,
                                   MlirStringRef source, const tirx_program *program) {
  tirx_cell_array *arrays = calloc(reference->count + 1, sizeof *arrays);
  if (!arrays)
    return tirx_error_out_of_memory();
  for (size_t index = 0; index < reference->count; ++index) {
    const tirx_array *array = &reference->arrays[index];
    arrays[index] = (tirx_cell_array){array->rank, array->sizes, (tirx_cell *)array->data};
  }
  tirx_evaluation evaluation = {tirx_program_entry(program), reference->count, arrays};
  tirx_bytes diagnostics = {0};
  bool succeeded =
      tirx_evaluate_source(path, source, tirx_program_arch(program), &evaluation, &diagnostics);
  if (!succeeded)
    fputs(tirx_bytes_text(&diagnostics), stderr);
  tirx_bytes_release(&diagnostics);
  free(arrays);
  return succeeded ? NULL : tirx_error_format("cannot evaluate '%s'", path);
}

static tirx_error *evaluate(tirx_reference *reference, const char *path,
                            const tirx_run_operands *given) {
  reference->arrays = calloc(given->count + 1, sizeof *reference->arrays);
  if (!reference->arrays)
    return tirx_error_out_of_memory();
  reference->count = given->count;
  for (size_t index = 0; index < given->count; ++index)
    TIRX_RETURN_IF_ERROR(widen(&given->buffers[index], &reference->arrays[index]));

  char *text = NULL;
  size_t size = 0;
  TIRX_RETURN_IF_ERROR(tirx_file_read(path, &text, &size));
  tirx_error *error =
      size && !tirx_run_is_device_code(path, text, size)
          ? evaluate_source(reference, path, mlirStringRefCreate(text, size), given->program)
          : tirx_error_format("it needs the MLIR source in a file, which '%s' is not", path);
  free(text);
  return error;
}

tirx_error *tirx_reference_evaluate(tirx_reference *reference, const tirx_run_options *options,
                                    const tirx_run_operands *given) {
  return tirx_error_within(evaluate(reference, options->path, given), "--accuracy, in float64");
}

void tirx_reference_clear(tirx_reference *reference) {
  for (size_t index = 0; index < reference->count; ++index)
    tirx_array_clear(&reference->arrays[index]);
  free(reference->arrays);
}

static void print_element(const tirx_array *actual, const tirx_array *exact, size_t index) {
  // An integer's low bytes come first, and read as the output's own type they have its sign.
  double wanted = tirx_element_is_float(actual->element)
                      ? tirx_array_number(exact, index)
                      : tirx_number_load(actual->element, tirx_array_at(exact, index));
  printf(" at [%s]: %.9g instead of %.9g", tirx_array_position(actual, index).text,
         tirx_array_number(actual, index), wanted);
}

static void print_integer_errors(const tirx_array *actual, const tirx_array *exact) {
  size_t differing = 0, first = 0;
  for (size_t index = actual->count; index--;)
    if (sign_extended(actual, index) != sign_extended(exact, index)) {
      ++differing;
      first = index;
    }
  if (!differing) {
    fputs("exact", stdout);
    return;
  }
  printf("%zu of %zu elements differ; the first", differing, actual->count);
  print_element(actual, exact, first);
}

static void print_float_errors(const tirx_array *actual, const tirx_array *exact) {
  long double error_squares = 0, exact_squares = 0; // whose range holds any double's square
  double worst_ulps = 0, largest_error = 0;
  size_t worst = 0, largest = 0, non_finite = 0, first_non_finite = 0;
  for (size_t index = 0; index < actual->count; ++index) {
    double got = tirx_array_number(actual, index), wanted = tirx_array_number(exact, index);
    if (!isfinite(got) || !isfinite(wanted)) {
      if (got != wanted && !(isnan(got) && isnan(wanted)) && !non_finite++)
        first_non_finite = index;
      continue;
    }
    double error = fabs(got - wanted), ulps = error / tirx_number_ulp(actual->element, wanted);
    error_squares += (long double)error * error;
    exact_squares += (long double)wanted * wanted;
    if (ulps > worst_ulps) {
      worst_ulps = ulps;
      worst = index;
    }
    if (error > largest_error) {
      largest_error = error;
      largest = index;
    }
  }
  printf("relative error %.3g", error_squares ? (double)sqrtl(error_squares / exact_squares) : 0);
  if (error_squares) {
    printf("\n  worst: %.3g ULP", worst_ulps);
    print_element(actual, exact, worst);
    printf("\n  largest: %.3g", largest_error);
    print_element(actual, exact, largest);
  }
  if (non_finite) {
    printf("\n  left out: %zu with a NaN or an infinity in only one of the two; the first",
           non_finite);
    print_element(actual, exact, first_non_finite);
  }
}

void tirx_print_accuracy(const tirx_run_operands *actual, const tirx_reference *reference) {
  for (size_t index = 0; index < actual->output_count; ++index) {
    const tirx_guarded_buffer *output = actual->outputs[index];
    const tirx_array *exact = &reference->arrays[output - actual->buffers];
    printf("%s (%s) against float64: ", output->name, tirx_element_name(output->array.element));
    if (tirx_element_is_float(output->array.element))
      print_float_errors(&output->array, exact);
    else
      print_integer_errors(&output->array, exact);
    putchar('\n');
  }
}
