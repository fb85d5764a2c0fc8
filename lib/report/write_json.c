#include "report/report.h"

#include <math.h>
#include <string.h>

typedef struct {
  FILE *out;
  int depth;
  bool is_first;
} writer;

// The length of the UTF-8 character that starts here, or 0 if none does.
static int character_length(const unsigned char *at) {
  int length = *at < 0x80   ? 1
               : *at < 0xc2 ? 0
               : *at < 0xe0 ? 2
               : *at < 0xf0 ? 3
               : *at < 0xf5 ? 4
                            : 0;
  for (int i = 1; i < length; ++i)
    if ((at[i] & 0xc0) != 0x80)
      return 0;
  bool is_outside = (*at == 0xe0 && at[1] < 0xa0) || (*at == 0xed && at[1] >= 0xa0) ||
                    (*at == 0xf0 && at[1] < 0x90) || (*at == 0xf4 && at[1] >= 0x90);
  return is_outside ? 0 : length;
}

void tirx_json_quote(FILE *out, const char *text, const char *also_escaped) {
  (void)fputc('"', out);
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    int length = character_length(at);
    if (!length || *at < ' ' || *at == '"' || *at == '\\' || strchr(also_escaped, *at))
      (void)fprintf(out, "\\u%04x", length ? *at : 0xfffd);
    else
      (void)fwrite(at, 1, length, out);
    at += length ? length : 1;
  }
  (void)fputc('"', out);
}

// The key is NULL in a list.
static void start_value(writer *self, const char *key) {
  (void)fprintf(self->out, "%s\n%*s", self->is_first ? "" : ",", 2 * self->depth, "");
  if (key)
    (void)fprintf(self->out, "\"%s\": ", key);
  self->is_first = false;
}

static void begin(writer *self, const char *key, char bracket) {
  start_value(self, key);
  (void)fputc(bracket, self->out);
  ++self->depth;
  self->is_first = true;
}

static void end(writer *self, char bracket) {
  --self->depth;
  if (!self->is_first)
    (void)fprintf(self->out, "\n%*s", 2 * self->depth, "");
  (void)fputc(bracket, self->out);
  self->is_first = false;
}

static void text(writer *self, const char *key, const char *value) {
  start_value(self, key);
  if (value)
    tirx_json_quote(self->out, value, "");
  else
    (void)fputs("null", self->out);
}

// The host program's locale may have a decimal comma, so the digits are printed as integers.
static void number(writer *self, const char *key, double value) {
  start_value(self, key);
  double thousandths = round(1000 * value), fraction = fmod(thousandths, 1000);
  if (!isfinite(value))
    (void)fputs("null", self->out);
  else if (fraction == 0 || value > 1e9)
    (void)fprintf(self->out, "%.0f", value);
  else
    (void)fprintf(self->out, "%.0f.%03.0f", floor(thousandths / 1000), fraction);
}

static void flag(writer *self, const char *key, bool value) {
  start_value(self, key);
  (void)fputs(value ? "true" : "false", self->out);
}

static void source(writer *self, tirx_source_line line) {
  text(self, "file", line.file);
  number(self, "line", line.line);
}

static void write_schedule(writer *self, const tirx_kernel_report *kernel) {
  begin(self, "schedule", '{');
  TIRX_EACH (choice, kernel->schedule) {
    begin(self, choice->name, '{');
    text(self, "value", choice->value);
    flag(self, "asked", choice->is_asked);
    end(self, '}');
  }
  end(self, '}');
  begin(self, "reasons", '[');
  TIRX_EACH (reason, kernel->reasons) {
    begin(self, NULL, '{');
    source(self, reason->source);
    text(self, "text", reason->text);
    end(self, '}');
  }
  end(self, ']');
}

static void write_roles(writer *self, const tirx_kernel_report *kernel) {
  begin(self, "roles", '[');
  TIRX_EACH (role, kernel->roles) {
    begin(self, NULL, '{');
    text(self, "name", role->name);
    number(self, "first_warp", role->first_warp);
    number(self, "warps", role->warps);
    number(self, "registers", role->registers);
    number(self, "register_budget", role->register_budget);
    number(self, "instructions", role->instructions);
    number(self, "spill_stores", role->spill_stores);
    number(self, "spill_loads", role->spill_loads);
    end(self, '}');
  }
  end(self, ']');
}

static void write_map(writer *self, const char *key, tirx_reported_buffers buffers) {
  begin(self, key, '[');
  TIRX_EACH (buffer, buffers) {
    begin(self, NULL, '{');
    text(self, "name", buffer->name);
    number(self, "offset", (double)buffer->offset);
    number(self, "size", (double)buffer->size);
    number(self, "slots", (double)buffer->slots);
    end(self, '}');
  }
  end(self, ']');
}

static void write_handoffs(writer *self, const tirx_kernel_report *kernel) {
  begin(self, "handoffs", '[');
  TIRX_EACH (handoff, kernel->handoffs) {
    begin(self, NULL, '{');
    text(self, "barrier", handoff->barrier);
    text(self, "producer", handoff->producer);
    text(self, "consumer", handoff->consumer);
    number(self, "slots", (double)handoff->slots);
    number(self, "arrivals", (double)handoff->arrivals);
    number(self, "rounds", kernel->sampled_ctas ? handoff->rounds : NAN);
    end(self, '}');
  }
  end(self, ']');
}

static void write_accesses(writer *self, const tirx_kernel_report *kernel) {
  begin(self, "accesses", '[');
  TIRX_EACH (access, kernel->accesses) {
    begin(self, NULL, '{');
    source(self, access->source);
    text(self, "space", access->is_shared ? "shared" : "global");
    text(self, "kind", access->kind);
    number(self, "requests", round(access->requests));
    number(self, access->is_shared ? "wavefronts" : "sectors", round(access->cost));
    number(self, "ideal", round(access->ideal));
    flag(self, "depends_on_data", access->depends_on_data);
    end(self, '}');
  }
  end(self, ']');
}

static void write_costs(writer *self, const tirx_kernel_report *kernel) {
  begin(self, "costs", '{');
  number(self, "microseconds", 1e6 * kernel->seconds);
  text(self, "limit", kernel->limit);
  text(self, "loop_limit", kernel->loop_limit);
  number(self, "roofline_microseconds", 1e6 * kernel->roofline_seconds);
  text(self, "roofline_limit", kernel->roofline_limit);
  number(self, "tensor_operations", round(kernel->tensor_operations));
  number(self, "vector_operations", round(kernel->vector_operations));
  number(self, "instructions", round(kernel->instructions));
  number(self, "memory_bytes", round(kernel->memory_bytes));
  number(self, "l2_bytes", round(kernel->l2_bytes));
  number(self, "sampled_ctas", (double)kernel->sampled_ctas);
  flag(self, "branches_on_data", kernel->branches_on_data);
  begin(self, "unit_microseconds", '{');
  for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
    number(self, tirx_unit_names[unit], 1e6 * kernel->unit_seconds[unit]);
  end(self, '}');
  write_accesses(self, kernel);
  end(self, '}');
}

static void write_kernel(writer *self, const tirx_kernel_report *kernel) {
  begin(self, NULL, '{');
  text(self, "name", kernel->name);
  source(self, kernel->source);
  number(self, "warps", kernel->warps);
  number(self, "registers", kernel->registers);
  number(self, "spilled_bytes", kernel->spilled_bytes);
  number(self, "shared_bytes", (double)kernel->shared_bytes);
  number(self, "tensor_columns", (double)kernel->tensor_columns);
  number(self, "resident_ctas", kernel->resident_ctas);
  text(self, "occupancy_limit", kernel->occupancy_limit);
  number(self, "ctas", (double)kernel->ctas);
  number(self, "waves", kernel->waves);
  write_schedule(self, kernel);
  write_roles(self, kernel);
  write_map(self, "shared_memory", kernel->shared);
  write_map(self, "tensor_memory", kernel->tensor);
  write_handoffs(self, kernel);
  text(self, "obstacle", kernel->obstacle);
  if (kernel->sampled_ctas)
    write_costs(self, kernel);
  else
    text(self, "costs", NULL);
  end(self, '}');
}

void tirx_report_write_json(const tirx_report *report, FILE *out) {
  writer self = {out, 1, true};
  (void)fputc('{', out);
  number(&self, "version", TIRX_REPORT_VERSION);
  text(&self, "entry", report->entry);
  text(&self, "arch", report->target->name);
  text(&self, "card", report->rates.card);
  number(&self, "sms", report->sm_count);
  number(&self, "gigabytes_per_second", report->rates.memory_bytes_per_second / 1e9);
  begin(&self, "arguments", '[');
  TIRX_EACH (argument, report->arguments) {
    begin(&self, NULL, '{');
    text(&self, "name", argument->name);
    text(&self, "value", argument->value);
    flag(&self, "guessed", argument->is_guessed);
    end(&self, '}');
  }
  end(&self, ']');
  text(&self, "obstacle", report->obstacle);
  number(&self, "microseconds", 1e6 * report->seconds);
  begin(&self, "kernels", '[');
  TIRX_EACH (kernel, report->kernels)
    write_kernel(&self, kernel);
  end(&self, ']');
  end(&self, '}');
  (void)fputc('\n', out);
}
