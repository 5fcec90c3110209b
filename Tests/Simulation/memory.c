// The core's memory, and the way back to a fresh process. Copying the globals back is many times
// faster than a fork for each schedule.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "platform.h"
#include "simulator.h"

extern char __data_start[], _end[];

// Fixed addresses, never reused within a schedule: so a run repeats exactly, and a use after
// free is always seen.
#define HEAP ((char *)0x100000000000)
#define MAPPINGS ((char *)0x200000000000)
enum { HEAP_SIZE = 1 << 30, PAGE = 4096, WATCHED_BYTES = 512 };

static size_t heap_used, mappings_used;
static char *snapshot;

static void *map(void *address, size_t size, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void *memory = mmap(address, size, protection, flags, -1, 0);
  if (memory == MAP_FAILED) fail("the simulator is out of memory");
  return memory;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

void *allocate_lasting(size_t size) {
  char *guard = map(NULL, PAGE + size, PROT_READ | PROT_WRITE);
  return (char *)map(guard, PAGE, PROT_NONE) + PAGE;
}

void prepare_memory(void) {
  map(HEAP, HEAP_SIZE, PROT_READ | PROT_WRITE);
  snapshot = allocate_lasting((size_t)(_end - __data_start));
  memcpy(snapshot, __data_start, (size_t)(_end - __data_start));
}

void reset_memory(void) {
  if (mappings_used) map(MAPPINGS, mappings_used, PROT_NONE);
  memcpy(__data_start, snapshot, (size_t)(_end - __data_start));
}

void *platform_map_aligned(size_t size) {
  char *start = MAPPINGS + round_up(mappings_used, size);
  mappings_used = (size_t)(start - MAPPINGS) + size + PAGE;
  return map(start, size, PROT_READ | PROT_WRITE);
}

void platform_discard(void *start, size_t size) { madvise(start, size, MADV_DONTNEED); }

static size_t *size_of(void *block) { return (size_t *)block - 1; }

static size_t watched(size_t size) { return size < WATCHED_BYTES ? size : WATCHED_BYTES; }

void *platform_allocate(size_t size) {
  if (size > HEAP_SIZE / 2 || heap_used > HEAP_SIZE / 4) fail("the core's heap is too large");
  void *block = HEAP + heap_used + sizeof(max_align_t);
  heap_used += sizeof(max_align_t) + round_up(size, sizeof(max_align_t));
  *size_of(block) = size;
  return memset(block, 0xa5, watched(size));
}

void platform_free(void *block) {
  check_access(block, watched(*size_of(block)), FREE, __builtin_return_address(0));
  memset(block, FREED_BYTE, watched(*size_of(block)));
}

void *platform_resize(void *block, size_t size) {
  void *moved = platform_allocate(size);
  memcpy(moved, block, *size_of(block) < size ? *size_of(block) : size);
  platform_free(block);
  return moved;
}

// ---- Tables ----

typedef struct {
  uint64_t key;
  uint32_t era, index;  // an entry of an earlier era is empty
} Entry;

struct Table {
  unsigned bits;
  uint32_t era, count;
  size_t record_size;
  Entry *entries;
  char *records;
};

Table *make_table(unsigned capacity_bits, size_t record_size) {
  Table *table = allocate_lasting(sizeof *table);
  *table = (Table){.bits = capacity_bits + 1, .era = 1, .record_size = record_size};
  table->entries = allocate_lasting(sizeof(Entry) << table->bits);
  table->records = allocate_lasting(record_size << capacity_bits);
  return table;
}

bool table_is_full(Table *table) { return table->count == 1u << (table->bits - 1); }

void *table_record(Table *table, uint64_t key) {
  // Neighbouring keys stay neighbours, which the cache likes.
  size_t mask = ((size_t)1 << table->bits) - 1;
  size_t at = ((key >> 3) * 0x9e3779b97f4a7c15 >> (64 - table->bits)) + (key & 7);
  for (;; at++) {
    Entry *entry = &table->entries[at & mask];
    if (entry->era != table->era) {
      if (table_is_full(table)) fail("one of the simulator's tables is full");
      *entry = (Entry){key, table->era, table->count++};
      return memset(table->records + entry->index * table->record_size, 0, table->record_size);
    }
    if (entry->key == key) return table->records + entry->index * table->record_size;
  }
}

void clear_table(Table *table) {
  table->era++;
  table->count = 0;
}
