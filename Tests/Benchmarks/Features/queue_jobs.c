// Jobs that vary who adds, and to which queue.
#include "jobs.h"
#include <pthread.h>

enum { CAPACITY = 1000, PRODUCERS = 8, SERIAL_QUEUES = 1000 };

static oprun_code submit(oprun_queue *queue, long i) {
  return oprun_queue_submit(queue, body, NULL, succeeded, (void *)i);
}

static void capacity(long n) {
  oprun_queue *queue = wide_queue();
  must(oprun_queue_set_capacity(queue, CAPACITY));
  for (long i = 0; i < n; i++)
    while (submit(queue, i) == OPRUN_E_FULL) must(oprun_queue_wait_for_room(queue, OPRUN_FOREVER));
  drain(queue);
}

struct producer {
  pthread_t thread;
  oprun_queue *queue;
  long first, end;
};

static void *produce(void *context) {
  struct producer *producer = context;
  for (long i = producer->first; i < producer->end; i++) must(submit(producer->queue, i));
  return NULL;
}
static void producers(long n) {
  oprun_queue *queue = wide_queue();
  struct producer all[PRODUCERS];
  for (int p = 0; p < PRODUCERS; p++) {
    all[p] = (struct producer){
        .queue = queue, .first = n * p / PRODUCERS, .end = n * (p + 1) / PRODUCERS};
    pthread_create(&all[p].thread, NULL, produce, &all[p]);
  }
  for (int p = 0; p < PRODUCERS; p++) pthread_join(all[p].thread, NULL);
  drain(queue);
}

static void serial_queues(long n) {
  oprun_queue *queues[SERIAL_QUEUES];
  for (int q = 0; q < SERIAL_QUEUES; q++) queues[q] = oprun_queue_create(NULL, OPRUN_SERIAL);
  for (long i = 0; i < n; i++) must(submit(queues[i % SERIAL_QUEUES], i));
  for (int q = 0; q < SERIAL_QUEUES; q++) drain(queues[q]);
}

static long tree_size;

static void spawning_body(oprun_op *op, void *i) {
  body(op, i);
  for (long next = 2 * (long)i + 1; next <= 2 * (long)i + 2 && next < tree_size; next++)
    must(oprun_queue_submit(oprun_queue_current(), spawning_body, NULL, succeeded, (void *)next));
}
static void spawning(long n) {
  oprun_queue *queue = wide_queue();
  tree_size = n;
  must(oprun_queue_submit(queue, spawning_body, NULL, succeeded, (void *)0));
  drain(queue);
}

const struct job queue_jobs[] = {
    {"capacity", "the producer waits for room, at a capacity of 1,000", capacity, false},
    {"producers", "eight threads add to one queue", producers, false},
    {"serial-queues", "1,000 serial queues, in turn", serial_queues, false},
    {"spawning", "each body submits two more", spawning, false},
    {0},
};
