// A deterministic simulation of the real core.
//
// The core is compiled for ThreadSanitizer, which turns each of its memory accesses into a call,
// but it is linked with these files instead of that runtime, and of the platform's. Its threads
// are coroutines, which may switch before any atomic access, and its clock is a variable.
#pragma once

#include <oprun.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "program.h"

enum { MAX_THREADS = 96, MAX_THREAD_LOCALS = 512, STACK_SIZE = 512 << 10 };
#define NEVER INT64_MAX

// For each thread, the latest of its moments that happens before this one.
typedef struct {
  uint32_t moments[MAX_THREADS];
} VectorClock;

typedef enum { RUNNABLE, YIELDED, BLOCKED, EXITED } ThreadState;

typedef struct {
  int number;
  ThreadState state;
  bool in_runtime, is_watcher, is_detached, is_computing, timed_out, only_pausing;
  const void *waits_on;
  int64_t deadline, cpu_time;
  uint64_t stalled_until;
  uint64_t read_clock_at;  // the step at which it last did
  uint64_t history;        // a hash of all that it has seen
  VectorClock clock, at_release_fence, for_acquire_fence;
  void *(*main)(void *), *argument;
  void (*at_exit)(void);
  jmp_buf resume;
  void *frame;  // where it last gave way
  int saved_errno;
  char thread_locals[MAX_THREAD_LOCALS];
} Thread;

// ---- scheduler.c ----

extern Thread threads[MAX_THREADS], *current;
extern int thread_count;
extern int64_t now;
extern bool timers_allowed;

void prepare_scheduler(void);
// Runs `main` as the first thread, until it returns or the schedule is cut short.
void run_schedule(void *(*main)(void *));
_Noreturn void end_schedule(void);
Thread *start_thread(void *(*main)(void *), void *argument);
void join_thread(Thread *thread);
uintptr_t middle_of_stack(Thread *thread);
// Another thread may run first.
void switch_point(void);
void spend_time(int64_t time);
int64_t read_clock(void);
// Gives way until another thread writes, or none can run.
void yield_thread(void);
void wake_yielded_threads(void);
// Until `wake` names the object, or (giving false) the deadline.
bool block_on(const void *object, int64_t deadline);
// False if no thread was blocked on it.
bool wake(const void *object);
bool is_thread_local(const void *address);
uint64_t state_hash(void);

// ---- hangs.c ----

// From then on the current thread runs alone, and unchecked.
extern bool has_hung;
_Noreturn void report_hang(const char *reason);

// ---- search.c ----

typedef enum {
  NEXT_THREAD,  // after one blocks
  VARIANT,      // of a scenario
  PREEMPTION,
  EARLY_TIMER,  // the clock jumps while threads could run; a search needs `timers_allowed`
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

// What the start of a freed heap block is filled with.
enum { FREED_BYTE = 0x5a };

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
// A step that does not commute with others on the same object.
void touch(const void *object);
// The kernel's look at a futex word: a switch point, then the latest value.
uint32_t read_futex(uint32_t *word);

static inline void join_clock(VectorClock *restrict clock, const VectorClock *restrict other) {
  for (int i = 0; i < thread_count; i++)
    clock->moments[i] =
        clock->moments[i] > other->moments[i] ? clock->moments[i] : other->moments[i];
}

// ---- platform.c ----

extern int cpu_count;
// Whether a loop's descriptor is readable by the deadline.
bool poll_beacon(int descriptor, int64_t deadline);

// ---- The scenarios, which the linker gathers ----

enum { NOT_EXPLORED = -1 };

typedef struct {
  const char *name;
  void (*run)(void);
  int preemptions, samples;  // how far the suite explores it, and how often it samples it
} Scenario;

#define SCENARIO(name, preemptions, samples)                                   \
  static void name(void);                                                      \
  __attribute__((used, section("scenarios"))) static const Scenario name##_entry = { \
      #name, name, preemptions, samples};                                      \
  static void name(void)
