/* Very many operations, dependents, children, listeners, timers, names and queues. */
#include <stdio.h>
#include <stdlib.h>

#include "proportion.h"

static atomic_long calls;

SIZE_TEST(wide_backlog_of_ten_million, 10 * MILLION, 72) {
  oprun_queue *queue = suspended_queue(OPRUN_UNLIMITED);
  for (long i = 0; i < size; i++) CHECK_OK(oprun_queue_submit(queue, count_body, 0, 0, &calls));
  CHECK_EQ(oprun_queue_count(queue), size);
  resume_and_finish(queue);
  CHECK_EQ(calls, size);
}

SIZE_TEST(wide_backlog_is_cancelled, MILLION, 100) {
  oprun_queue *queue = suspended_queue(OPRUN_SERIAL);
  for (long i = 0; i < size; i++) {
    CHECK_OK(oprun_queue_submit(queue, NULL, NULL, count_completion, &calls));
  }
  CHECK_OK(oprun_queue_cancel_all(queue));
  finish_queue(queue);
  CHECK_EQ(calls, size);
}

static void body_in_reverse(oprun_op *op, void *index) { CHECK_EQ(index, --calls); }

SIZE_TEST(wide_backlog_of_distinct_priorities, MILLION, 400) {
  oprun_queue *queue = suspended_queue(OPRUN_SERIAL);
  oprun_op **ops = create_ops(size, body_in_reverse);
  for (long i = 0; i < size; i++) CHECK_OK(oprun_queue_add(queue, ops[i]));
  for (long i = 0; i < size; i++) CHECK_OK(oprun_op_set_priority(ops[i], (int32_t)i));
  calls = size;
  resume_and_finish(queue);
  CHECK_EQ(calls, 0);
}

SIZE_TEST(wide_backlog_of_barriers, MILLION / 5, 400) {
  oprun_queue *queue = suspended_queue(OPRUN_UNLIMITED);
  oprun_op **ops = create_ops(size, body_in_reverse);
  for (long i = size - 1; i >= 0; i--) {
    CHECK_OK((i % 2 ? oprun_queue_add : oprun_queue_add_barrier)(queue, ops[i]));
  }
  calls = size;
  resume_and_finish(queue);
  CHECK_EQ(calls, 0);
}

static void fan_out(long size, oprun_error *outcome) {
  oprun_queue *queue = oprun_queue_create("dependents", OPRUN_UNLIMITED);
  oprun_op *promise = oprun_op_create_promise();
  for (long i = 0; i < size; i++) {
    CHECK_OK(oprun_op_release(oprun_queue_spawn(queue, count_body, &calls, &promise, 1)));
  }
  CHECK_EQ(oprun_queue_count(queue), size);
  CHECK_OK(oprun_op_finish(promise, outcome));
  finish_queue(queue);
  CHECK_EQ(calls, outcome ? 0 : size);
}

SIZE_TEST(wide_dependents_run, MILLION, 300) { fan_out(size, NULL); }
SIZE_TEST(wide_dependents_fail, MILLION, 600) { fan_out(size, oprun_error_create("test", 1, "")); }

static void read_every_input(oprun_op *op, void *inputs) {
  for (oprun_op *input; (input = oprun_op_dependency(op, calls)); calls++) {
    CHECK(input == ((oprun_op **)inputs)[calls]);
    CHECK_EQ(oprun_op_state(input), OPRUN_FINISHED);
  }
}

SIZE_TEST(wide_dependencies_are_read_in_order, MILLION, 300) {
  oprun_queue *queue = oprun_queue_create("dependencies", OPRUN_UNLIMITED);
  oprun_op **inputs = create_ops(size, NULL);
  CHECK(oprun_queue_spawn(queue, read_every_input, inputs, inputs, size));
  for (long i = 0; i < size; i++) add_and_release(queue, inputs[i]);
  finish_queue(queue);
  CHECK_EQ(calls, size);
}

/* Each second child needs the one before it, so its own error is left out (G5). */
SIZE_TEST(wide_compound_gathers_errors, MILLION, 800) {
  oprun_op *compound = oprun_compound_create(OPRUN_SERIAL, OPRUN_RUN_ALL);
  oprun_op **children = create_ops(size, fail_body);
  for (long i = 0; i < size; i++) {
    if (i % 2) CHECK_OK(oprun_op_needs(children[i], children[i - 1]));
    CHECK_OK(oprun_compound_add(compound, children[i], NULL));
  }
  CHECK_OK(oprun_queue_add(oprun_queue_create(NULL, OPRUN_SERIAL), compound));
  CHECK_EQ(ending_of(compound), OPRUN_E_CHILD_FAILED);
  oprun_error *error = oprun_op_error(compound);
  CHECK_EQ(oprun_error_underlying_count(error), size / 2);
  for (long i = 0; i < size / 2; i++) {
    CHECK_EQ(oprun_error_code(oprun_error_underlying(error, i)), 2 * i);
  }
}

static void completion_in_line(oprun_op *op, oprun_error *error, void *index) {
  CHECK_EQ(index, calls++);
}

SIZE_TEST(wide_completions_of_one_operation, MILLION, 150) {
  oprun_op *promise = oprun_op_create_promise();
  for (long i = 0; i < size; i++) {
    CHECK_OK(oprun_op_on_complete(promise, NULL, completion_in_line, (void *)i));
  }
  CHECK_OK(oprun_op_finish(promise, NULL));
  CHECK_EQ(ending_of(promise), 0);
  CHECK_EQ(calls, size);
}

SIZE_TEST(wide_timers_are_set_and_cancelled, MILLION, 500) {
  oprun_queue *queue = oprun_queue_create("timers", OPRUN_UNLIMITED);
  oprun_op **ops = create_ops(size, NULL);
  for (long i = 0; i < size; i++) {
    CHECK_OK(oprun_op_set_delay(ops[i], 1000L * MILLION + chance(MILLION)));
    CHECK_OK(oprun_queue_add(queue, ops[i]));
  }
  for (long i = 0; i < size; i++) CHECK_OK(oprun_op_cancel(ops[i]));
  finish_queue(queue);
}

static const char *name_of(long index) {
  static char name[32];
  snprintf(name, sizeof name, "key %ld", index);
  return name;
}

SIZE_TEST(wide_names_are_looked_up, MILLION / 4, 600) {
  oprun_queue *queue = suspended_queue(OPRUN_SERIAL);
  oprun_op **ops = create_ops(size, NULL);
  for (long i = 0; i < size; i++) {
    CHECK_OK(oprun_op_set_name(ops[i], name_of(i)));
    CHECK(oprun_queue_add_unique(queue, ops[i], OPRUN_KEEP_EXISTING) == ops[i]);
  }
  for (long i = 0; i < size; i++) {
    CHECK(oprun_queue_find(queue, name_of(i)) == ops[i]);
    CHECK_OK(oprun_queue_cancel_named(queue, name_of(i)));
  }
  finish_queue(queue);
}

SIZE_TEST(wide_hundred_thousand_queues, 100000, 4 * KIB) {
  oprun_queue **queues = calloc(size, sizeof *queues);
  for (long i = 0; i < size; i++) {
    queues[i] = suspended_queue(OPRUN_SERIAL);
    CHECK_OK(oprun_queue_submit(queues[i], count_body, NULL, count_completion, &calls));
  }
  for (long i = 0; i < size; i++) CHECK_OK(oprun_queue_resume(queues[i]));
  for (long i = 0; i < size; i++) finish_queue(queues[i]);
  CHECK_EQ(calls, 2 * size);
}

/* Lets completions keep up, as an operation cannot be freed before its own has run. */
static void cancel_in_batches(oprun_queue *queue, long size, void (*prepare)(oprun_op *)) {
  for (long i = 1; i <= size; i++) {
    oprun_op *op = oprun_op_create(NULL, NULL);
    prepare(op);
    CHECK_OK(oprun_queue_add(queue, op));
    CHECK_OK(oprun_op_cancel(op));
    if (i % 1000 == 0) CHECK_EQ(ending_of(op), OPRUN_E_CANCELLED);
    CHECK_OK(oprun_op_release(op));
  }
}

static void check_nothing_piles_up(long size, void (*prepare)(oprun_op *)) {
  oprun_queue *queue = suspended_queue(OPRUN_SERIAL);
  /* One live operation at the head must not pin what is behind it. */
  CHECK_OK(oprun_queue_submit(queue, count_body, NULL, NULL, &calls));
  cancel_in_batches(queue, size / 10, prepare);
  long before = resident_bytes();
  cancel_in_batches(queue, size, prepare);
  CHECK_AT_MOST(resident_bytes() - before, 2 * MIB);
  resume_and_finish(queue);
  CHECK_EQ(calls, 1);
}

static void leave_plain(oprun_op *op) {}

static void decorate(oprun_op *op) {
  static oprun_op *never;
  static int32_t count;
  if (!never) never = oprun_op_create_promise();
  CHECK_OK(oprun_op_set_name(op, "decorated"));
  CHECK_OK(oprun_op_set_priority(op, ++count % 7));
  if (count % 3 == 0) CHECK_OK(oprun_op_needs(op, never));
  if (count % 3 == 1) CHECK_OK(oprun_op_set_delay(op, 1000L * MILLION));
}

SIZE_TEST(wide_cancelled_operations_do_not_pile_up, 2 * MILLION, 0) {
  check_nothing_piles_up(size, leave_plain);
}

SIZE_TEST(wide_cancelled_edges_timers_and_priorities_do_not_pile_up, MILLION, 0) {
  check_nothing_piles_up(size, decorate);
}
