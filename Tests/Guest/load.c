#include "load.h"

#include <fcntl.h>
#include <unistd.h>

#include "process.h"

static pid_t owner;
static atomic_bool stopping;
static atomic_long submitted, completed, steps_begun;

static void owners_body(oprun_op *op, void *unused) { CHECK_EQ(getpid(), owner); }
static void empty_hook(void *unused) {}

static void submit_a_batch(void) {
  oprun_queue *queue = oprun_queue_create("batch", OPRUN_UNLIMITED);
  for (int i = 0; i < 2000; i++, submitted++) {
    CHECK_OK(oprun_queue_submit(queue, owners_body, NULL, count_completion, &completed));
  }
  finish_queue(queue);
}

/* Both ends of the last edge have edges already, which calls for a search of the graph. */
static void search_a_graph(void) {
  oprun_op *ops[4];
  for (size_t i = 0; i < COUNT_OF(ops); i++) ops[i] = oprun_op_create(NULL, NULL);
  CHECK_OK(oprun_op_needs(ops[1], ops[0]));
  CHECK_OK(oprun_op_needs(ops[3], ops[2]));
  CHECK_OK(oprun_op_needs(ops[2], ops[1]));
  for (int i = 0; i < 100; i++) CHECK_EQ(oprun_op_needs(ops[0], ops[3]), OPRUN_E_CYCLE);
  for (size_t i = 0; i < COUNT_OF(ops); i++) CHECK_OK(oprun_op_release(ops[i]));
}

static void use_what_is_global(void) {
  int nowhere = open("/dev/null", O_WRONLY);
  CHECK_OK(oprun_trace_start());
  CHECK_OK(oprun_pool_add_hooks(empty_hook, empty_hook, NULL));
  search_a_graph();
  CHECK_OK(oprun_dump(nowhere));
  CHECK_OK(oprun_pool_remove_hooks(empty_hook, empty_hook, NULL));
  CHECK_OK(oprun_trace_stop(nowhere));
  close(nowhere);
}

static void (*steps[])(void) = {submit_a_batch, use_the_runtime, use_what_is_global};
static pthread_t threads[COUNT_OF(steps)];

static void *repeat(void *index) {
  steps[(size_t)index]();
  steps_begun++;
  while (!stopping) steps[(size_t)index]();
  return NULL;
}

void start_load(void) {
  owner = getpid();
  for (size_t i = 0; i < COUNT_OF(steps); i++) threads[i] = start_thread(repeat, (void *)i, 0);
  AWAIT(steps_begun == COUNT_OF(steps));
}

void stop_load(void) {
  stopping = true;
  for (size_t i = 0; i < COUNT_OF(steps); i++) join_thread(threads[i]);
  CHECK_EQ(completed, submitted);
}
