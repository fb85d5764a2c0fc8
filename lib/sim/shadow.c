// The shadow of a region: for each granule, the last write, and the reads and atomics since then.
// A page starts with granules of 16 bytes, and splits them when a finer access comes.
#include "sim/machine.h"

enum {
  PAGE_SHIFT = 9,
  PAGE_BYTES = 1 << PAGE_SHIFT,
  COARSEST_SHIFT = 4,
  LANE_BITS = 5,
  MAX_RECORDS = 1 << 26,
  MIN_COMPACTED_RECORDS = 1 << 14,
  // Memory that every cluster reads would otherwise cost time in the square of the grid.
  MAX_FOREIGN_SHARERS = 4,
};
#define LIST (UINT32_C(1) << 31)

// A word is a record's index and a lane. `sharers` is 0, a word, or LIST and a sim_sharer's index.
typedef struct {
  uint32_t writer, sharers;
} cell;

struct sim_page {
  uint32_t shift;
  cell cells[];
};

static uint32_t lanes_of(uint32_t word) { return 1u << (word & (SIM_LANES - 1)); }

static uint32_t list_of(const cell *granule) {
  return granule->sharers & LIST ? granule->sharers & ~LIST : 0;
}

static uint32_t intern(sim_heap *heap, sim_ledger *ledger, const sim_record *record) {
  uint32_t hash = (record->instruction * 31 + record->agent * 7 + record->flags) * 2654435761u;
  uint32_t *recent = &ledger->recent[(hash >> 16) % SIM_COUNT(ledger->recent)];
  if (*recent && !memcmp(&ledger->records[*recent], record, sizeof *record))
    return *recent;
  if (ledger->record_count == MAX_RECORDS)
    sim_fail(heap, TIRX_SIM_LIMIT, "the checker can remember %d distinct accesses", MAX_RECORDS);
  ledger->record_count += !ledger->record_count;
  *recent = ledger->record_count;
  *SIM_APPEND(heap, ledger->records, ledger->record_count) = *record;
  return *recent;
}

static uint32_t new_sharer(sim_heap *heap, sim_ledger *ledger, sim_sharer sharer) {
  uint32_t index = ledger->spare_sharer;
  if (index) {
    ledger->spare_sharer = ledger->sharers[index].next;
    ledger->sharers[index] = sharer;
    return index;
  }
  if (ledger->sharer_count == LIST - 1)
    sim_fail(heap, TIRX_SIM_LIMIT, "the checker can remember 2^31 readers");
  ledger->sharer_count += !ledger->sharer_count;
  *SIM_APPEND(heap, ledger->sharers, ledger->sharer_count) = sharer;
  return ledger->sharer_count - 1;
}

// Returns the next one.
static uint32_t drop_sharer(sim_ledger *ledger, uint32_t index) {
  uint32_t next = ledger->sharers[index].next;
  ledger->sharers[index].next = ledger->spare_sharer;
  ledger->spare_sharer = index;
  return next;
}

static cell copy_cell(sim_heap *heap, sim_ledger *ledger, cell original) {
  if (!(original.sharers & LIST))
    return original;
  uint32_t head = 0;
  for (uint32_t at = original.sharers & ~LIST; at; at = ledger->sharers[at].next)
    head = new_sharer(heap, ledger,
                      (sim_sharer){ledger->sharers[at].record, ledger->sharers[at].lanes, head});
  return (cell){original.writer, LIST | head};
}

static size_t page_count(const sim_region *region) { return (region->size >> PAGE_SHIFT) + 1; }

static sim_page *refine_page(sim_heap *heap, sim_region *region, size_t index, uint32_t shift) {
  if (!region->pages)
    region->pages = sim_allocate(heap, page_count(region) * sizeof *region->pages);
  sim_page *old = region->pages[index];
  sim_page *page = sim_allocate(heap, sizeof *page + (PAGE_BYTES >> shift) * sizeof(cell));
  page->shift = shift;
  for (uint32_t i = 0; old && i < (uint32_t)PAGE_BYTES >> shift; ++i) {
    uint32_t parts = old->shift - shift;
    cell original = old->cells[i >> parts];
    page->cells[i] = i & sim_low_bits(parts) ? copy_cell(heap, region->ledger, original) : original;
  }
  sim_free(heap, old);
  return region->pages[index] = page;
}

typedef struct {
  sim_access *access;
  sim_ledger *ledger;
  sim_place whole;
  uint64_t size, offset; // of the access, and of the granule
  uint32_t word;
} visitor;

static bool check(const visitor *v, uint32_t record, uint32_t lanes) {
  const sim_record *earlier = &v->ledger->records[record];
  if (!((earlier->flags | v->access->record.flags) & SIM_WRITES))
    return true;
  // A store is compared by value as a whole; anything else is reported at its first bad granule.
  sim_place place = {v->whole.region, v->access->stored ? v->whole.offset : v->offset};
  return sim_check_order(v->access, earlier, lanes, place, v->size);
}

SIM_INLINE void check_word(const visitor *v, uint32_t word, uint32_t *cleared) {
  if (word != *cleared && check(v, word >> LANE_BITS, lanes_of(word)))
    *cleared = word;
}

// A later access by the same agent stands for an earlier one of the same kind.
static bool is_same_source(const sim_record *a, const sim_record *b) {
  return a->agent == b->agent && a->cluster == b->cluster && a->flags == b->flags;
}

static void add_to_list(const visitor *v, cell *granule) {
  sim_ledger *ledger = v->ledger;
  sim_heap *heap = &v->access->warp->run->heap;
  const sim_record *own = &v->access->record;
  uint32_t record = v->word >> LANE_BITS, lanes = lanes_of(v->word);
  uint32_t head = granule->sharers & ~LIST;
  if (!(granule->sharers & LIST))
    head = new_sharer(heap, ledger, (sim_sharer){head >> LANE_BITS, lanes_of(head)});
  // The head has been checked against the rest, and nothing has come since.
  if (ledger->sharers[head].record != record) {
    unsigned foreign = 0;
    for (uint32_t *link = &head; *link;) {
      sim_sharer *sharer = &ledger->sharers[*link];
      const sim_record *earlier = &ledger->records[sharer->record];
      check(v, sharer->record, sharer->lanes);
      if (sharer->record == record)
        lanes |= sharer->lanes;
      if (is_same_source(earlier, own))
        sharer->lanes &= own->flags & SIM_PER_LANE ? ~lanes : 0;
      if (!sharer->lanes || (earlier->cluster != own->cluster && ++foreign > MAX_FOREIGN_SHARERS))
        *link = drop_sharer(ledger, *link);
      else
        link = &sharer->next;
    }
    head = new_sharer(heap, ledger, (sim_sharer){record, 0, head});
  }
  ledger->sharers[head].lanes |= lanes;
  granule->sharers = LIST | head;
}

SIM_INLINE void add_sharer(const visitor *v, cell *granule) {
  uint32_t old = granule->sharers;
  const sim_record *own = &v->access->record;
  if (!old || old == v->word ||
      (!(old & LIST) && lanes_of(old) == lanes_of(v->word) &&
       is_same_source(&v->ledger->records[old >> LANE_BITS], own)))
    granule->sharers = v->word;
  else
    add_to_list(v, granule);
}

SIM_INLINE void check_sharers(const visitor *v, const cell *granule) {
  if (granule->sharers && !(granule->sharers & LIST))
    check_word(v, granule->sharers, &v->access->cleared[1]);
  for (uint32_t at = list_of(granule); at; at = v->ledger->sharers[at].next)
    check(v, v->ledger->sharers[at].record, v->ledger->sharers[at].lanes);
}

SIM_INLINE void visit(const visitor *v, cell *granule) {
  sim_access *access = v->access;
  unsigned flags = access->record.flags;
  bool undefined = !granule->writer && v->whole.region->cta;
  if (granule->writer)
    check_word(v, granule->writer, &access->cleared[0]);
  else if (undefined && flags & SIM_READS)
    sim_report_uninitialized(access, (sim_place){v->whole.region, v->offset});
  if (access->only_checks) {
    check_sharers(v, granule);
    return;
  }
  if (!(flags & SIM_WRITES) || (flags & SIM_ATOMIC && !undefined)) {
    add_sharer(v, granule);
    return;
  }
  check_sharers(v, granule);
  for (uint32_t at = list_of(granule); at;)
    at = drop_sharer(v->ledger, at);
  *granule = (cell){v->word};
}

void sim_shadow_touch(sim_access *access, sim_place place, uint64_t size) {
  sim_region *region = place.region;
  sim_heap *heap = &access->warp->run->heap;
  bool global = !region->cta;
  if (access->visited != region) {
    access->cleared[0] = access->cleared[1] = 0;
    access->visited = region;
    if (!access->identifiers[global])
      access->identifiers[global] = intern(heap, region->ledger, &access->record);
    if (region->space == SIM_SHARED &&
        (access->record.flags & SIM_ASYNC_PROXY || region->cta != access->warp->cta))
      sim_note_visit(region->cta, &access->record);
  }
  visitor v = {access, region->ledger, place,
               size,   place.offset,   access->identifiers[global] << LANE_BITS | access->lane};
  access->warp->cluster->granules += size / (region->space == SIM_TENSOR ? 1 : 16);
  uint32_t shift = (uint32_t)__builtin_ctzll(place.offset | size | 1 << COARSEST_SHIFT);
  for (uint64_t end = place.offset + size; v.offset < end;) {
    size_t index = v.offset >> PAGE_SHIFT;
    sim_page *page = region->pages ? region->pages[index] : NULL;
    if (!page || page->shift > shift)
      page = refine_page(heap, region, index, shift);
    cell *granule = &page->cells[v.offset % PAGE_BYTES >> page->shift];
    uint64_t stop = SIM_MIN(end, (index + 1) << PAGE_SHIFT), step = UINT64_C(1) << page->shift;
    for (; v.offset < stop; v.offset += step)
      visit(&v, granule++);
  }
}

// Makes memory undefined again. The range must have been touched as a whole.
void sim_shadow_clear(sim_region *region, uint64_t offset, uint64_t size) {
  for (uint64_t at = offset; at < offset + size; ++at) {
    sim_page *page = region->pages[at >> PAGE_SHIFT];
    page->cells[at % PAGE_BYTES >> page->shift] = (cell){0};
  }
}

void sim_shadow_destroy(sim_heap *heap, sim_region *region) {
  for (size_t i = 0; region->pages && i < page_count(region); ++i)
    sim_free(heap, region->pages[i]);
  sim_free(heap, region->pages);
}

typedef struct {
  sim_heap *heap;
  sim_ledger *ledger;
  const sim_record *old;
  uint32_t *moved; // each old record's new index, once it has one
} compaction;

static uint32_t keep_record(compaction *c, uint32_t index) {
  if (index && !c->moved[index]) {
    c->moved[index] = c->ledger->record_count;
    *SIM_APPEND(c->heap, c->ledger->records, c->ledger->record_count) = c->old[index];
  }
  return c->moved[index];
}

static uint32_t keep_word(compaction *c, uint32_t word) {
  return keep_record(c, word >> LANE_BITS) << LANE_BITS | (word & (SIM_LANES - 1));
}

static size_t keep_page(compaction *c, sim_page *page) {
  size_t count = page ? PAGE_BYTES >> page->shift : 0;
  for (size_t i = 0; i < count; ++i) {
    cell *granule = &page->cells[i];
    granule->writer = keep_word(c, granule->writer);
    if (!(granule->sharers & LIST))
      granule->sharers = keep_word(c, granule->sharers);
    for (uint32_t at = list_of(granule); at; at = c->ledger->sharers[at].next)
      c->ledger->sharers[at].record = keep_record(c, c->ledger->sharers[at].record);
  }
  return count + 1;
}

void sim_ledger_compact(sim_heap *heap, sim_ledger *ledger, const sim_region *regions,
                        size_t count) {
  if (ledger->record_count < MIN_COMPACTED_RECORDS + 2 * ledger->kept)
    return;
  sim_record *old = ledger->records;
  compaction c = {heap, ledger, old, sim_allocate(heap, ledger->record_count * sizeof *c.moved)};
  ledger->records = NULL;
  ledger->record_count = 1;
  size_t cells = 0;
  for (const sim_region *region = regions; region < regions + count; ++region)
    for (size_t i = 0; region->pages && i < page_count(region); ++i)
      cells += keep_page(&c, region->pages[i]);
  ledger->kept = ledger->record_count + cells / 16;
  memset(ledger->recent, 0, sizeof ledger->recent);
  sim_free(heap, c.moved);
  sim_free(heap, old);
}
