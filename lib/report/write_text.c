#include "report/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

enum { BAR_WIDTH = 30 };

static void print(FILE *out, const char *format, ...) TIRX_PRINTF(2);
static void print(FILE *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(out, format, arguments);
  va_end(arguments);
}

typedef struct {
  char text[32];
} quantity;

// "1.37 G", for a unit to follow.
static quantity scaled(double number) {
  static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
  int power = 0;
  for (; number >= 999.5 && power + 1 < TIRX_COUNT(prefixes); ++power)
    number /= 1000;
  quantity result;
  (void)snprintf(result.text, sizeof result.text, "%.3g %s", number, prefixes[power]);
  return result;
}

static void write_schedule(const tirx_kernel_report *kernel, FILE *out) {
  if (kernel->schedule.count)
    print(out, "\n  Schedule\n");
  TIRX_EACH (choice, kernel->schedule)
    print(out, "    %-16s %s%s\n", choice->name, choice->value, choice->is_asked ? " (asked)" : "");
  TIRX_EACH (reason, kernel->reasons)
    print(out, "    line %d: %s\n", reason->source.line, reason->text);
}

static void write_roles(const tirx_kernel_report *kernel, FILE *out) {
  print(out, "\n  %-16s  warps  registers  instructions  spill stores  spill loads\n", "Role");
  TIRX_EACH (role, kernel->roles)
    print(out, "    %-14s  %2d-%-2d %3d of %3d  %12d  %12d  %11d\n", role->name, role->first_warp,
          role->first_warp + role->warps - 1, role->registers, role->register_budget,
          role->instructions, role->spill_stores, role->spill_loads);
}

static void write_map(const char *title, const char *unit, tirx_reported_buffers buffers,
                      int64_t total, FILE *out) {
  if (buffers.count)
    print(out, "\n  %-28s  offset %8s  slots\n", title, unit);
  TIRX_EACH (buffer, buffers) {
    print(out, "    %-26s %7" PRId64 " %8" PRId64 " %6" PRId64 "  ",
          *buffer->name ? buffer->name : "(unnamed)", buffer->offset, buffer->size, buffer->slots);
    for (int64_t i = 0; i < BAR_WIDTH; ++i) {
      bool covers = buffer->offset * BAR_WIDTH < (i + 1) * total &&
                    (buffer->offset + buffer->size) * BAR_WIDTH > i * total;
      print(out, "%c", covers ? '#' : '.');
    }
    print(out, "\n");
  }
}

static void write_handoffs(const tirx_kernel_report *kernel, FILE *out) {
  if (kernel->handoffs.count)
    print(out, "\n  %-28s %-22s %-12s slots  arrivals    rounds\n", "Hand-off", "producer",
          "consumer");
  TIRX_EACH (handoff, kernel->handoffs) {
    print(out, "    %-26s %-22s %-12s %5" PRId64 " %9" PRId64,
          *handoff->barrier ? handoff->barrier : "(unnamed)", handoff->producer, handoff->consumer,
          handoff->slots, handoff->arrivals);
    print(out, kernel->sampled_ctas ? " %9.6g\n" : "\n", round(10 * handoff->rounds) / 10);
  }
}

static void write_accesses(const tirx_kernel_report *kernel, bool of_shared, tirx_sources *sources,
                           FILE *out) {
  bool has_heading = false;
  TIRX_EACH (access, kernel->accesses) {
    if (access->is_shared != of_shared)
      continue;
    if (!has_heading)
      print(out, "\n  %s accesses  requests %11s       ideal\n", of_shared ? "Shared" : "Global",
            of_shared ? "wavefronts" : "sectors");
    has_heading = true;
    print(out, "    %-11s %11.0f %11.0f %11.0f  ", access->kind, access->requests, access->cost,
          access->ideal);
    if (access->cost > access->ideal)
      print(out, "%s, %.2fx  ", of_shared ? "BANK CONFLICTS" : "UNCOALESCED",
            access->cost / access->ideal);
    print(out, "%s%s\n", access->depends_on_data ? "(on made-up data)  " : "",
          tirx_quote_source(sources, access->source));
  }
}

static void write_costs(const tirx_kernel_report *kernel, FILE *out) {
  print(out, "  time       %.1f us, limited by %s\n", 1e6 * kernel->seconds, kernel->limit);
  print(out, "  roofline   %.1f us, by %s\n", 1e6 * kernel->roofline_seconds,
        kernel->roofline_limit);
  if (kernel->loop_limit)
    print(out, "  loop       limited by %s\n", kernel->loop_limit);
  print(out, "  work       %sFLOP on tensor cores, %sFLOP in threads, %.0f warp instructions\n",
        scaled(kernel->tensor_operations).text, scaled(kernel->vector_operations).text,
        kernel->instructions);
  print(out, "  bytes      %sB of device memory, %sB through L2\n",
        scaled(kernel->memory_bytes).text, scaled(kernel->l2_bytes).text);
  if (kernel->sampled_ctas < kernel->ctas)
    print(out, "  counts are scaled up from %" PRId64 " CTAs\n", kernel->sampled_ctas);
  if (kernel->branches_on_data)
    print(out, "  its control flow depends on data, which was made up\n");
  print(out, "\n  Unit         busy us\n");
  for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit) {
    double share = kernel->unit_seconds[unit] / kernel->seconds;
    if (share > 0)
      print(out, "    %-8s %9.1f %4.0f%%%s%.*s\n", tirx_unit_names[unit],
            1e6 * kernel->unit_seconds[unit], 100 * share, share * BAR_WIDTH < 1 ? "" : "  ",
            (int)(share * BAR_WIDTH), "##############################");
  }
}

static void write_kernel(const tirx_report *report, const tirx_kernel_report *kernel,
                         tirx_sources *sources, FILE *out) {
  print(out, "\nKernel %s", kernel->name);
  if (!kernel->ctas && !report->obstacle) {
    print(out, " is not launched for these arguments.\n");
    return;
  }
  print(out, "  %s\n", tirx_quote_source(sources, kernel->source));
  print(out, "  CTA        %d warps, %d registers a thread, %" PRId64 " bytes of shared memory",
        kernel->warps, kernel->registers, kernel->shared_bytes);
  print(out, kernel->spilled_bytes ? "; SPILLS %d bytes\n" : "\n", kernel->spilled_bytes);
  print(out, "  occupancy  %d CTA%s on an SM, %d of %d warps, limited by %s\n",
        kernel->resident_ctas, kernel->resident_ctas == 1 ? "" : "s",
        kernel->resident_ctas * kernel->warps, TIRX_SM_WARPS, kernel->occupancy_limit);
  if (kernel->ctas)
    print(out, "  grid       %" PRId64 " CTA%s, %.2f waves\n", kernel->ctas,
          kernel->ctas == 1 ? "" : "s", kernel->waves);
  if (kernel->obstacle)
    print(out, "  no costs: %s\n", kernel->obstacle);
  if (kernel->sampled_ctas)
    write_costs(kernel, out);
  write_schedule(kernel, out);
  write_roles(kernel, out);
  write_map("Shared memory", "bytes", kernel->shared, report->target->shared_bytes, out);
  write_map("Tensor memory", "columns", kernel->tensor, report->target->tensor_columns, out);
  write_handoffs(kernel, out);
  write_accesses(kernel, false, sources, out);
  write_accesses(kernel, true, sources, out);
}

void tirx_report_write_text(const tirx_report *report, tirx_sources *sources, FILE *out) {
  print(out, "Program %s for %s, modelled as %s with %d SMs and %.0f GB/s\n", report->entry,
        report->target->name, report->rates.card, report->sm_count,
        report->rates.memory_bytes_per_second / 1e9);
  TIRX_EACH (argument, report->arguments)
    print(out, "  %-10s %s%s\n", argument->name, argument->value,
          argument->is_guessed ? " (a guess; set it with --assume)" : "");
  if (report->obstacle)
    print(out, "  no costs: %s\n", report->obstacle);
  if (!isnan(report->seconds))
    print(out, "  time       %.1f us\n", 1e6 * report->seconds);
  TIRX_EACH (kernel, report->kernels)
    write_kernel(report, kernel, sources, out);
}
