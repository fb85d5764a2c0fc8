#include "report/code.h"

void tirx_code_open(tirx_code *code, MlirStringRef ptx) {
  tirx_error *error = tirx_program_create(ptx.data, ptx.length, &code->program);
  if (error)
    tirx_error_destroy(error);
  else
    code->module = tirx_sim_module_parse(code->program->image, code->program->image_size, "PTX",
                                         &code->refusal);
}

void tirx_code_close(tirx_code *code) {
  if (code->module)
    tirx_sim_module_destroy(code->module);
  tirx_sim_report_clear(&code->refusal);
  tirx_program_destroy(code->program);
}

const tirx_sim_kernel *tirx_code_kernel(const tirx_code *code, const char *name) {
  for (size_t i = 0; code->module && i < tirx_sim_module_kernel_count(code->module); ++i)
    if (!strcmp(tirx_sim_module_kernel(code->module, i)->name, name))
      return tirx_sim_module_kernel(code->module, i);
  return NULL;
}

tirx_sim_launch tirx_code_launch(tirx_arena *arena, const tirx_code *code, uint32_t kernel) {
  const tirx_plan_kernel *planned = &code->program->plan->kernels.items[kernel];
  size_t bytes = tirx_code_kernel(code, planned->name)->parameter_bytes;
  tirx_sim_launch launch = {.kernel = planned->name,
                            .dynamic_shared_bytes = planned->shared_bytes,
                            .parameters = TIRX_NEW(arena, char, bytes + 1),
                            .parameter_bytes = bytes};
  for (int axis = 0; axis < 3; ++axis) {
    launch.block[axis] = planned->block[axis];
    launch.grid[axis] = launch.cluster[axis] = planned->cluster[axis];
  }
  return launch;
}
