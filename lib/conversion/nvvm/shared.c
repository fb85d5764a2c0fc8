// Moves tiles between registers and shared memory.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { FRAGMENT = 16, MATRIX = 8, MATRICES = 4 };

// Where one thread's registers are in a buffer.
typedef struct {
  tirx_kernel *k;
  tirx_buffer buffer;
  tirx_position position;
  MlirValue address; // Null unless each register is a constant distance from it.
} thread_view;

// Whether every coordinate's distance is that of its thread part plus that of its register part.
static bool distances_add(const tirx_buffer *buffer, const tirx_spread *spread) {
  for (int d = 0; d < spread->shape.rank; ++d)
    for (int64_t coordinate = 0; coordinate < spread->shape.extents[d]; ++coordinate) {
      tirx_offset whole = {0}, thread = {0};
      whole.at[d] = coordinate;
      tirx_offset in_registers = spread->offsets[tirx_register_at(spread, whole)];
      thread.at[d] = coordinate - in_registers.at[d];
      if (tirx_buffer_distance(buffer, whole) !=
          tirx_buffer_distance(buffer, thread) + tirx_buffer_distance(buffer, in_registers))
        return false;
    }
  return true;
}

static thread_view view_from(tirx_kernel *k, tirx_builder *b, const tirx_buffer *buffer,
                             const tirx_spread *spread, tirx_position position) {
  thread_view view = {k, *buffer, position};
  if (distances_add(buffer, spread))
    view.address = tirx_buffer_address(b, buffer, position);
  return view;
}

static MlirValue pointer_at(const thread_view *view, tirx_builder *b, tirx_offset offset) {
  const tirx_buffer *buffer = &view->buffer;
  if (view->address.ptr)
    return tirx_element_pointer(view->k, b, buffer, view->address,
                                tirx_buffer_distance(buffer, offset));
  tirx_position position = tirx_moved(b, view->position, buffer->shape.rank, offset);
  return tirx_element_pointer(view->k, b, buffer, tirx_buffer_address(b, buffer, position), 0);
}

static int64_t common_run(const tirx_buffer *buffer, const tirx_spread *spread) {
  return tirx_buffer_run(buffer, spread->shape.rank - 1,
                         tirx_spread_run(spread, TIRX_VECTOR_BYTES));
}

void tirx_lower_shared_read(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer buffer = tirx_buffer_of(k, tirx_operand(op, 0));
  tirx_spread spread = tirx_spread_of(k, op, tirx_result(op, 0));
  thread_view view = view_from(k, b, &buffer, &spread, tirx_thread_position(k, b, &spread));
  tirx_values registers = tirx_new_values(k, spread.count);
  int64_t run = common_run(&buffer, &spread);
  for (intptr_t r = 0; r < spread.count; r += run)
    tirx_load_elements(b, pointer_at(&view, b, spread.offsets[r]), buffer.element, run,
                       &registers.items[r]);
  tirx_bind(k, tirx_result(op, 0), registers);
}

// One stmatrix stores a 16x16 block, as four matrices that go down first. Each eight lanes give the
// addresses of one matrix's lines: its rows, or its columns if those are contiguous (`along` 0).
static void write_fragments(tirx_kernel *k, tirx_builder *b, const tirx_buffer *buffer,
                            const tirx_spread *spread, tirx_values registers, int along) {
  tirx_position position = tirx_warp_position(k, b, spread);
  MlirValue line = tirx_rem_by(b, k->lane, MATRIX), row = tirx_rem_by(b, k->lane, FRAGMENT);
  MlirValue column = tirx_mul_by(b, tirx_div_by(b, k->lane, FRAGMENT), MATRIX);
  position.at[0] = tirx_add(b, position.at[0], along ? row : tirx_sub(b, row, line));
  position.at[1] = tirx_add(b, position.at[1], along ? column : tirx_add(b, column, line));
  thread_view view = view_from(k, b, buffer, spread, position);
  for (intptr_t r = 0; r < spread->count; ++r) {
    tirx_offset block = spread->offsets[r];
    if (block.at[0] % FRAGMENT || block.at[1] % FRAGMENT)
      continue;
    MlirValue operands[1 + MATRICES] = {pointer_at(&view, b, block)};
    for (int matrix = 0; matrix < MATRICES; ++matrix) {
      tirx_offset corner = {{block.at[0] + (int64_t)(matrix % 2) * MATRIX,
                             block.at[1] + (int64_t)(matrix / 2) * MATRIX}};
      operands[1 + matrix] =
          tirx_pack(b, 2, &registers.items[tirx_register_at(spread, corner)]).items[0];
    }
    MlirOperation store = tirx_op(b, "nvvm.stmatrix", 1 + MATRICES, operands);
    tirx_set_parsed(store, "layout", along ? "#nvvm.mma_layout<row>" : "#nvvm.mma_layout<col>");
    tirx_set_parsed(store, "shape", "#nvvm.ld_st_matrix_shape<m = 8, n = 8>");
    tirx_set_parsed(store, "eltType", "#nvvm.ld_st_matrix_elt_type<b16>");
  }
}

void tirx_lower_shared_write(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer buffer = tirx_buffer_of(k, tirx_operand(op, 1));
  tirx_spread spread = tirx_spread_of(k, op, tirx_operand(op, 0));
  tirx_values registers = tirx_lowered(k, tirx_operand(op, 0));
  tirx_builder owner = tirx_when(b, tirx_is_owner(k, b, &spread.layout));
  int64_t run = common_run(&buffer, &spread);
  int along = run == 2;
  if (buffer.element_bytes == 2 && run <= 2 && tirx_buffer_run(&buffer, along, MATRIX) == MATRIX &&
      tirx_spread_run(&spread, 2) == 2 &&
      tirx_holds_matrix_fragments(&spread.layout, &spread.shape)) {
    write_fragments(k, &owner, &buffer, &spread, registers, along);
    return;
  }
  thread_view view =
      view_from(k, &owner, &buffer, &spread, tirx_thread_position(k, &owner, &spread));
  for (intptr_t r = 0; r < spread.count; r += run)
    tirx_store_elements(&owner, pointer_at(&view, &owner, spread.offsets[r]), run,
                        &registers.items[r]);
}
