// A deterministic simulation of the real core.
//
// The core is compiled for ThreadSanitizer, which turns each of its memory accesses into a call,
// but it is linked with these files instead of that runtime, and with libc wrapped. Its threads
// are coroutines, which may switch before any atomic access, and its clock is a variable.
#pragma once

#include <oprun.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "program.h"

enum { MAX_THREADS = 16, MAX_THREAD_LOCALS = 512 };
#define NEVER INT64_MAX
#define MILLISECOND INT64_C(1000000)

// For each thread, the latest of its moments that happens before this one.
typedef struct {
  uint32_t moments[MAX_THREADS];
} VectorClock;

typedef enum { RUNNABLE, YIELDED, BLOCKED, EXITED } ThreadState;

typedef struct {
  int number;
  ThreadState state;
  bool in_runtime, is_watcher, timed_out, only_pausing;
  bool is_hurrying;  // its steps take no time, are not checked, and are not preempted
  uint64_t swaps;    // how many atomic read-modify-writes it has made
  const void *waits_on;
  int64_t deadline, cpu_time;
  uint64_t stalled_until;
  unsigned outranked_in;  // after this many steps it stands still until all the others block
  uint64_t history;  // a hash of all that it has seen
  VectorClock clock, at_release_fence, for_acquire_fence;
  void *(*main)(void *), *argument;
  void *key_value;
  jmp_buf resume;
  int saved_errno;
  char thread_locals[MAX_THREAD_LOCALS];
} Thread;

// ---- scheduler.c ----

extern Thread threads[MAX_THREADS], *current;
extern int thread_count;
extern int64_t now;

void prepare_scheduler(void);
// Runs `main` as the first thread, until it returns or the schedule is cut short.
void run_schedule(void *(*main)(void *));
_Noreturn void end_schedule(void);
// Null if there are too many.
Thread *spawn_thread(void *(*main)(void *), void *argument);
// Another thread may run first.
void switch_point(void);
void spend_time(int64_t time);
// Gives way until another thread writes, or none can run.
void yield_thread(void);
void wake_yielded_threads(void);
// Until `wake` names the object, or (giving false) the deadline.
bool block_on(const void *object, int64_t deadline);
int wake(const void *object, int most);
bool is_thread_local(const void *address);
uint64_t state_hash(void);

// ---- search.c ----

typedef enum {
  NEXT_THREAD,  // after one blocks
  VARIANT,      // of a scenario
  PREEMPTION,
  EARLY_TIMER,  // the clock jumps while threads could run
  STALE_LOAD,
  // A search leaves the rest at 0.
  AFTER_YIELD,
  STALL,
  SPURIOUS_WAKE,
  DECISION_KINDS
} Decision;

// A number below `count`, where 0 is the uneventful choice.
unsigned decide(Decision kind, unsigned count);
// While this is off, every decision of an exhaustive search is 0.
extern bool exploring;
extern bool stale_loads_allowed;
// How far the clock moves at each step, and at each turn of a spin.
extern int64_t step_time, spin_time;

void prepare_search(void);
void run_random(void *(*main)(void *), uint64_t seed);
// Returns how many schedules there were.
uint64_t run_exhaustively(void *(*main)(void *), unsigned bound);
void run_path(void *(*main)(void *), const char *path);
// The latest schedule's seed or path.
void print_schedule(void);

// ---- memory.c ----

// Memory that outlives schedules.
void *allocate_lasting(size_t size);
void prepare_memory(void);
// Puts every global variable and all of the core's memory back as they were after `prepare`.
void reset_memory(void);

// A map from non-zero keys to zeroed records.
typedef struct Table Table;
Table *make_table(unsigned capacity_bits, size_t record_size);
void *table_record(Table *table, uint64_t key);
bool table_is_full(Table *table);
void clear_table(Table *table);

static inline uint64_t mix(uint64_t first, uint64_t second) {
  uint64_t mixed = (first ^ first >> 29) * 0xbf58476d1ce4e5b9 + second;
  return (mixed ^ mixed >> 32) * 0x94d049bb133111eb;
}

// ---- races.c and atomics.c ----

typedef enum { READ = 0, WRITE = 1, ATOMIC = 2, FREE = 4 | WRITE } Access;

void prepare_race_check(void);
void clear_race_check(void);
void check_access(const volatile void *address, size_t size, Access access, void *code);
void prepare_atomics(void);
void clear_atomics(void);
// What each thread has done so far comes before what any does next.
void fence_all_threads(void);
// A step that does not commute with others on the same object.
void touch(const void *object);
// The kernel's look at a futex word: a switch point, then the latest value.
uint32_t read_futex(uint32_t *word);

static inline void join_clock(VectorClock *restrict clock, const VectorClock *restrict other) {
  for (int i = 0; i < MAX_THREADS; i++)
    clock->moments[i] =
        clock->moments[i] > other->moments[i] ? clock->moments[i] : other->moments[i];
}

// ---- libc.c ----

extern int cpu_count;
void run_key_destructor(void);

// ---- tenants.c ----

// Whether each new thread, also the runtime's, calls `become_tenant` first.
extern bool threads_start_as_tenants;
// Makes operations, as one step, until one passes the test.
void stream_until(bool (*test)(oprun_op *));
// The thread's next operations are leased, and it has their block's lease.
void become_tenant(void);

// ---- The scenarios ----

typedef struct {
  const char *name;
  void (*run)(void);
} Scenario;

#define SCENARIO(name) {#name, name}
extern const Scenario small_scenarios[], nest_scenarios[], plan_scenarios[], lease_scenarios[],
    shortcut_scenarios[], large_scenarios[];
static inline unsigned variant(unsigned count) { return decide(VARIANT, count); }
pthread_t start_rival(void (*action)(void));
// Seeds the calling thread, and picks how many CPUs there are.
void choose_a_machine(void);
void stream(void);
void long_claim_against_priority(void);
void long_claim_against_second_runner(void);
