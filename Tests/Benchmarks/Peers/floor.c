// The workloads' bodies and completions with no runtime at all. A second thread takes part only
// where the workload demands one.
#include "bench.h"
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

static void spawn(long n) {
  for (long i = 0; i < n; i++) bench_body(i), bench_done(i);
}
static void serial(long n) {
  for (long i = 0; i < n; i++) bench_body_ordered(i), bench_done(i);
}
static void chain(long n) {
  for (long i = 0; i < n; i++) bench_body_ordered(i);
}
static void dag(long n) {
  for (long i = 0; i < n; i++) bench_body_cell(i);
}
static void compound(long n) {
  for (long g = 0; g < n / BENCH_CHILDREN; g++) {
    for (long c = 0; c < BENCH_CHILDREN; c++) bench_body(g * BENCH_CHILDREN + c);
    bench_done_group(g);
  }
}
static void cancel(long n) {
  for (long i = 0; i < n; i++) bench_done_cancelled(i, true);
}

// How many operations one thread has passed to the other.
static _Alignas(64) atomic_long passed;

static void pass(long count) { atomic_store_explicit(&passed, count, memory_order_release); }
static void await_passed(long count) {
  for (int turns = 1; atomic_load_explicit(&passed, memory_order_acquire) < count; turns++)
    if (turns % 1024 == 0) sched_yield();
}

static void finish(void *token) { bench_done((long)token - 1), pass((long)token); }
static void async(long n) {
  pass(0);
  bench_set_finish(finish);
  for (long i = 0; i < n; i++) {
    await_passed(i + 1 - BENCH_IN_FLIGHT);
    bench_body(i), bench_hand_off((void *)(i + 1));
  }
  await_passed(n);
}

static void side_by_side(long n, void (*here)(long), void *(*there)(void *)) {
  pthread_t thread;
  pass(0);
  pthread_create(&thread, NULL, there, (void *)n);
  here(n);
  pthread_join(thread, NULL);
}

static void *run_bodies(void *n) {
  for (long i = 0; i < (long)n; i++) bench_body_pooled(i);
  pass((long)n);
  return NULL;
}
static void run_completions(long n) {
  await_passed(n);
  for (long i = 0; i < n; i++) bench_done_on_main(i);
}
static void loop(long n) { side_by_side(n, run_completions, run_bodies); }

static void *answer_spinning(void *n) {
  for (long i = 0; i < (long)n; i++) await_passed(2 * i + 1), bench_body_pooled(i), pass(2 * i + 2);
  return NULL;
}
static void ask_spinning(long n) {
  for (long i = 0; i < n; i++) pass(2 * i + 1), await_passed(2 * i + 2);
}
static void roundtrip_spin(long n) { side_by_side(n, ask_spinning, answer_spinning); }

static sem_t asked, answered;

static void *answer_sleeping(void *n) {
  for (long i = 0; i < (long)n; i++) sem_wait(&asked), bench_body_pooled(i), sem_post(&answered);
  return NULL;
}
static void ask_sleeping(long n) {
  for (long i = 0; i < n; i++) sem_post(&asked), sem_wait(&answered);
}
static void roundtrip_sleep(long n) { side_by_side(n, ask_sleeping, answer_sleeping); }

// The least that must be remembered of an operation that can be cancelled.
struct record {
  void (*body)(long), (*completion)(long);
  long context;
  bool cancelled;
};

static void memory(long n) {
  bench_rss_begin();
  struct record *records = malloc(n * sizeof *records);
  for (long i = 0; i < n; i++) records[i] = (struct record){bench_body, bench_done, i, false};
  bench_rss_end();
  for (struct record *r = records; r < records + n; r++)
    r->body(r->context), r->completion(r->context);
  free(records);
}

int main(int argc, char **argv) {
  sem_init(&asked, 0, 0), sem_init(&answered, 0, 0);
  bench_add("spawn", spawn);
  bench_add("serial", serial);
  bench_add("async", async);
  bench_add("chain", chain);
  bench_add("dag", dag);
  bench_add("compound", compound);
  bench_add("cancel", cancel);
  bench_add("loop", loop);
  bench_add("roundtrip:spin", roundtrip_spin);
  bench_add("roundtrip:sleep", roundtrip_sleep);
  bench_add("memory", memory);
  return bench_main(argc, argv);
}
