#include "accuracy.h"

#include "load.h"
#include "number.h"
#include "runtime/element.h"
#include "runtime/error.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static tirx_error *evaluate(tirx_reference *reference, const tirx_run_options *options,
                            const tirx_run_operands *given) {
  tirx_device *device = given->device;
  TIRX_RETURN_IF_ERROR(tirx_run_load_float64(options, given->program, &reference->program));
  TIRX_RETURN_IF_ERROR(tirx_executable_create(reference->program, device, &reference->executable));
  TIRX_RETURN_IF_ERROR(tirx_run_operands_upload_like(&reference->operands, given,
                                                     reference->program, reference->executable));
  TIRX_RETURN_IF_ERROR(tirx_executable_launch(reference->executable, &reference->operands.call));
  TIRX_RETURN_IF_ERROR(tirx_device_synchronize(device, NULL));
  return tirx_run_operands_download(&reference->operands);
}

tirx_error *tirx_reference_evaluate(tirx_reference *reference, const tirx_run_options *options,
                                    const tirx_run_operands *given) {
  return tirx_error_within(evaluate(reference, options, given), "--accuracy, in float64");
}

void tirx_reference_clear(tirx_reference *reference) {
  tirx_run_operands_clear(&reference->operands);
  tirx_executable_destroy(reference->executable);
  tirx_program_destroy(reference->program);
}

static void print_element(const tirx_array *actual, const tirx_array *exact, size_t index) {
  printf(" at [%s]: %.9g instead of %.9g", tirx_array_position(actual, index).text,
         tirx_array_number(actual, index), tirx_array_number(exact, index));
}

static void print_integer_errors(const tirx_array *actual, const tirx_array *exact) {
  size_t differing = 0, first = 0;
  for (size_t index = actual->count; index--;)
    if (memcmp(tirx_array_at(actual, index), tirx_array_at(exact, index),
               tirx_element_size(actual->element)) != 0) {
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
    const tirx_array *exact = &reference->operands.buffers[output - actual->buffers].array;
    printf("%s (%s) against float64: ", output->name, tirx_element_name(output->array.element));
    if (tirx_element_is_float(output->array.element))
      print_float_errors(&output->array, exact);
    else
      print_integer_errors(&output->array, exact);
    putchar('\n');
  }
}
