// Prints one figure a line, as a label, a tab and a number.
#define _GNU_SOURCE
#include "host.h"
#include "../timing.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { US = 1000, MS = 1000 * US, COUNTERS = 64 };

static void (*submit)(long);
static double duration_ns, steps_per_ns;

// The batch that is running.
static long batch_size, steps_per_body;
static double *latencies;  // null unless they are wanted; each holds its add's time at first
// One counter for all threads would add a cache miss to each body, and so limit the speed-up.
static struct { _Alignas(128) atomic_long bodies; } counters[COUNTERS];
static long bodies_due;
static atomic_long ending_at;  // `bodies_due` once the batch's last body has run, or else 0
static sem_t batch_ended;

// A fixed amount of work, not of time, so that a body which shares a CPU takes longer.
__attribute__((noinline)) static void compute(long steps) {
  for (unsigned long state = 1; steps > 0; steps--) {
    state = state * state + 1;
    __asm__ volatile("" : "+r"(state));
  }
}

static double time_compute(long steps) {
  double began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  compute(steps);
  return clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
}

static bool ends_batch(long i) {
  static atomic_int threads;
  static _Thread_local int own = -1;
  if (own < 0) own = threads++ % COUNTERS;
  if (i == batch_size - 1) ending_at = bodies_due;
  counters[own].bodies++;
  if (!ending_at) return false;
  long bodies = 0;
  for (int c = 0; c < COUNTERS; c++) bodies += counters[c].bodies;
  return atomic_compare_exchange_strong(&ending_at, &bodies, 0);
}

void host_body(long i) {
  if (latencies) latencies[i] = now_ns() - latencies[i];
  compute(steps_per_body);
  if (ends_batch(i)) sem_post(&batch_ended);
}

static void sleep_until(long ns) {
  struct timespec time = {ns / (1000 * MS), ns % (1000 * MS)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

// Adds `count` bodies, one in each `gap_ns` or else all at once, and waits for them.
static void run_batch(void (*add)(long), long count, long body_ns, long gap_ns) {
  steps_per_body = body_ns * steps_per_ns;
  batch_size = count, bodies_due += count;
  long began = now_ns();
  for (long i = 0; i < count; i++) {
    if (gap_ns) sleep_until(began + (i + 1) * gap_ns);
    if (latencies) latencies[i] = now_ns();
    add(i);
  }
  while (sem_wait(&batch_ended)) {
  }
}

static double time_batch(void (*add)(long), long count, long body_ns) {
  double began = now_ns();
  run_batch(add, count, body_ns, 0);
  return now_ns() - began;
}

static void print_speed_up(long body_ns) {
  long count = (long)(duration_ns / 8 / body_ns + 1) * 2;
  double speed_up = time_batch(host_body, count, body_ns) / time_batch(submit, count, body_ns);
  printf("speed-up on bodies of %ld us\t%f\n", body_ns / US, speed_up);
}

static double cpu_percent_paced(void (*add)(long)) {
  double began = now_ns(), used = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  run_batch(add, duration_ns / MS, 0, MS);
  return 100 * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used) / (now_ns() - began);
}

// The least that any runtime could do: wake one thread.
static sem_t posted;
static void post(long i) { sem_post(&posted); }
static void *serve_posts(void *unused) {
  for (long i = 0;;)
    if (!sem_wait(&posted)) host_body(i++);
  return NULL;
}

static void print_paced(void) {
  printf("%% of a CPU at 1,000 a second\t%f\n", cpu_percent_paced(submit));
  pthread_t thread;
  sem_init(&posted, 0, 0);
  pthread_create(&thread, NULL, serve_posts, NULL);
  printf("  with a thread and a semaphore\t%f\n", cpu_percent_paced(post));
  printf("  with only the pacing\t%f\n", cpu_percent_paced(host_body));
}

static long sleeps_of(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return usage.ru_nvcsw;
}
static long sleeps_elsewhere(void) { return sleeps_of(RUSAGE_SELF) - sleeps_of(RUSAGE_THREAD); }
static double cpu_ns_elsewhere(void) {
  double here = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - here;
}

static void print_idle(void) {
  usleep(200000);  // lets the pool settle
  long sleeps = sleeps_elsewhere();
  double used = cpu_ns_elsewhere();
  sleep_until(now_ns() + duration_ns);
  used = cpu_ns_elsewhere() - used;
  printf("%% of a CPU when idle\t%f\n", used > 0 ? 100 * used / duration_ns : 0);
  printf("wake-ups a second when idle\t%f\n", (sleeps_elsewhere() - sleeps) * 1e9 / duration_ns);
}

static void print_latency(const char *when, long body_ns, long gap_ns) {
  long count = duration_ns / gap_ns;
  latencies = malloc(count * sizeof *latencies);
  run_batch(submit, count, body_ns, gap_ns);
  printf("us to start %s, median\t%f\n", when, percentile(latencies, count, 50) / US);
  printf("us to start %s, 99th\t%f\n", when, percentile(latencies, count, 99) / US);
  free(latencies);
  latencies = NULL;
}

int host_main(int argc, char **argv, void (*submit_to_runtime)(long)) {
  duration_ns = argc == 2 ? atof(argv[1]) * 1e9 : 0;
  if (!(duration_ns >= 10 * MS))
    return fputs("give the seconds for a figure, 0.01 or more\n", stderr), 2;
  submit = submit_to_runtime;
  sem_init(&batch_ended, 0, 0);
  steps_per_ns = 2e7 / time_compute(2e7);
  run_batch(submit, 100, 100 * US, 0);  // starts the pool

  const long bodies_ns[] = {2 * US, 10 * US, 100 * US, MS, 10 * MS};
  for (size_t i = 0; i < sizeof bodies_ns / sizeof *bodies_ns; i++) print_speed_up(bodies_ns[i]);
  print_paced();
  print_idle();
  print_latency("when idle", 0, 2 * MS);
  print_latency("under load", 100 * US, 100 * US);  // keeps one CPU busy
  return 0;
}
