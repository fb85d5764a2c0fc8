// Charges each SASS instruction to the unit that executes it, as often as its PTX runs.
#include "layout/layout.h"
#include "report/model.h"

#include <stdlib.h>

typedef struct {
  const char *opcodes;
  tirx_unit unit;
  int passes;     // through that unit
  int operations; // on floats, in each lane
} pipe_entry;

// What is not here, such as branches and the uniform unit's work, takes only its issue slot.
static const pipe_entry pipes[] = {
    {" FFMA ", TIRX_UNIT_FMA, 1, 2},
    {" FADD FMUL ", TIRX_UNIT_FMA, 1, 1},
    {" FFMA2 ", TIRX_UNIT_FMA, 2, 4},
    {" FADD2 FMUL2 ", TIRX_UNIT_FMA, 2, 2},
    {" HADD2 HMUL2 HFMA2 ", TIRX_UNIT_FMA, 1, 2},
    {" IMAD ", TIRX_UNIT_FMA, 2},
    {" IADD3 LOP3 SHF LEA ISETP FSETP FMNMX FMNMX3 HMNMX2 IMNMX VIMNMX SEL FSEL PRMT MOV F2FP I2FP "
     "IABS PLOP3 SGXT BMSK ",
     TIRX_UNIT_INTEGER, 1},
    {" MUFU F2F F2I I2F FRND POPC FLO BREV ", TIRX_UNIT_SPECIAL, 1},
    {" DFMA ", TIRX_UNIT_F64, 1, 2},
    {" DADD DMUL ", TIRX_UNIT_F64, 1, 1},
    {" SHFL LDL STL ", TIRX_UNIT_L1, 1},
};

// Each of these is the only one that its PTX instruction makes, so more of them are unrolled
// copies.
static const char landmarks[] = " LDG STG LDS STS LDSM STSM LDGSTS HGMMA QGMMA IGMMA UTMALDG "
                                "UTMASTG UTCHMMA UTCQMMA UTCOMMA UTCIMMA ";

static bool is_among(const char *opcode, const char *list) {
  size_t length = strlen(opcode);
  for (const char *at = list; length && (at = strstr(at + 1, opcode));)
    if (at[-1] == ' ' && at[length] == ' ')
      return true;
  return false;
}

static int compare_numbers(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

typedef struct {
  tirx_instruction_cost *cost; // NULL for another kernel's line
  int copies;
} ptx_line;

// ptxas moves instructions between blocks, so a block runs as often as most of its PTX does.
static double visits_of_block(const tirx_sass_line *block, intptr_t count, const ptx_line *ptx,
                              double *scratch) {
  bool has_landmark = false;
  for (intptr_t i = 0; i < count; ++i)
    has_landmark |= is_among(block[i].opcode, landmarks);
  size_t found = 0;
  for (intptr_t i = 0; i < count; ++i) {
    ptx_line line = ptx[block[i].ptx_line];
    if (line.cost && (!has_landmark || is_among(block[i].opcode, landmarks)))
      scratch[found++] = line.cost->visits / (has_landmark ? line.copies : 1);
  }
  qsort(scratch, found, sizeof *scratch, compare_numbers);
  return found ? scratch[found / 2] : 0;
}

static void charge(tirx_model *model, const char *opcode, double visits,
                   tirx_instruction_cost *cost) {
  const tirx_rates *rates = &model->report->rates;
  const double lanes[] = {[TIRX_UNIT_FMA] = rates->fma_lanes,
                          [TIRX_UNIT_INTEGER] = rates->integer_lanes,
                          [TIRX_UNIT_SPECIAL] = rates->special_lanes,
                          [TIRX_UNIT_F64] = rates->f64_lanes,
                          [TIRX_UNIT_L1] = TIRX_BANKS};
  model->kernel->instructions += visits;
  cost->cycles[TIRX_UNIT_ISSUE] += visits / TIRX_SM_PARTITIONS;
  for (const pipe_entry *pipe = pipes; pipe < pipes + TIRX_COUNT(pipes); ++pipe)
    if (is_among(opcode, pipe->opcodes)) {
      cost->cycles[pipe->unit] += visits * pipe->passes * TIRX_WARP_LANES / lanes[pipe->unit];
      model->kernel->vector_operations += visits * pipe->operations * TIRX_WARP_LANES;
    }
}

// The code of a kernel ends with padding.
static bool is_padding(const tirx_sass_line *block, intptr_t count) {
  return !strcmp(block->opcode, "NOP") && count > 1 && !strcmp(block[count - 1].opcode, "NOP");
}

void tirx_count_pipes(tirx_model *model) {
  const tirx_listing *listing = model->inputs->listing;
  ptx_line *ptx = TIRX_NEW(model->arena, ptx_line, listing->ptx_line_count + 1);
  TIRX_EACH (cost, model->costs)
    ptx[cost->instruction.line].cost = cost;
  TIRX_EACH (line, listing->lines)
    if (line->opcode && ptx[line->ptx_line].cost)
      ptx[line->ptx_line].copies += is_among(line->opcode, landmarks);
  double *scratch = TIRX_NEW(model->arena, double, listing->lines.count);
  for (intptr_t first = 0, end; first < listing->lines.count; first = end) {
    const tirx_sass_line *block = &listing->lines.items[first];
    end = block->opcode ? tirx_listing_block_end(listing, first) : first + 1;
    if (!block->opcode || !block->kernel || strcmp(block->kernel, model->kernel->name) != 0 ||
        is_padding(block, end - first))
      continue;
    double visits = visits_of_block(block, end - first, ptx, scratch);
    // The block's work goes to its most visited PTX, which is in the same loop and role.
    tirx_instruction_cost *owner = NULL;
    for (intptr_t i = 0; i < end - first; ++i) {
      tirx_instruction_cost *cost = ptx[block[i].ptx_line].cost;
      owner = cost && (!owner || cost->visits > owner->visits) ? cost : owner;
    }
    for (intptr_t i = 0; owner && i < end - first; ++i)
      charge(model, block[i].opcode, visits, owner);
  }
}
