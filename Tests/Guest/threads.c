/* The program's threads come and go, and leave nothing behind in the runtime. */
#include "process.h"

enum { OPS_EACH = 300, AT_ONCE = 4 };

static oprun_queue *queue;
static atomic_long submitted, completed;

/* Frees records of several kinds on this thread, so that it ends with its cache full. */
static void work(void *unused) {
  oprun_op *ops[OPS_EACH];
  for (int i = 0; i < OPS_EACH; i++) {
    ops[i] = oprun_op_create(NULL, NULL);
    CHECK_OK(oprun_op_set_name(ops[i], "passing through"));
    CHECK_OK(oprun_error_release(oprun_error_create("test", i, "passing through")));
  }
  for (int i = 0; i < OPS_EACH; i++) CHECK_OK(oprun_op_release(ops[i]));
  CHECK_OK(oprun_queue_submit(queue, empty_body, NULL, count_completion, &completed));
  submitted++;
}

static void *work_and_end(void *unused) {
  work(NULL);
  return NULL;
}

static pthread_key_t last_rites;

static void *work_only_while_ending(void *unused) {
  pthread_setspecific(last_rites, &last_rites);
  return NULL;
}

static void *work_also_while_ending(void *unused) {
  work(NULL);
  return work_only_while_ending(NULL);
}

static void come_and_go(void *(*life)(void *), int count) {
  for (; count > 0; count -= AT_ONCE) {
    pthread_t threads[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) threads[i] = start_thread(life, NULL, 64 * KIB);
    for (int i = 0; i < AT_ONCE; i++) join_thread(threads[i]);
  }
  CHECK_OK(oprun_queue_wait(queue, OPRUN_FOREVER));
  CHECK_EQ(completed, submitted);
}

static void check_memory_stays_flat(void *(*life)(void *)) {
  queue = oprun_queue_create("shared", OPRUN_UNLIMITED);
  /* Made after the runtime's own key, so its destructor runs after the runtime's. */
  CHECK_EQ(pthread_key_create(&last_rites, work), 0);
  come_and_go(life, 100);
  long before = resident_bytes();
  come_and_go(life, 2000);
  CHECK_AT_MOST(resident_bytes() - before, 3 * MIB);
}

TEST(threads_come_and_go) { check_memory_stays_flat(work_and_end); }
TEST(threads_work_only_in_a_destructor) { check_memory_stays_flat(work_only_while_ending); }
TEST(threads_work_also_in_a_destructor) { check_memory_stays_flat(work_also_while_ending); }

static void *make_a_loop(void *unused) {
  queue = oprun_loop_create("orphan", OPRUN_SERIAL);
  CHECK_OK(oprun_queue_submit(queue, empty_body, NULL, count_completion, &completed));
  return NULL;
}

static void *drain_as_a_stranger(void *unused) {
  CHECK_EQ(oprun_loop_drain(queue, OPRUN_FOREVER), OPRUN_E_WRONG_THREAD);
  return NULL;
}

/* The second thread inherits the first one's stack, and so its pthread_t and its thread-locals. */
TEST(threads_do_not_inherit_a_dead_threads_loop) {
  join_thread(start_thread(make_a_loop, NULL, 0));
  join_thread(start_thread(drain_as_a_stranger, NULL, 0));
  CHECK_OK(oprun_loop_adopt(queue));
  CHECK_OK(oprun_loop_run(queue, OPRUN_FOREVER));
  CHECK_EQ(completed, 1);
}
