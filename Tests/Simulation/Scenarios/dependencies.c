// A dependency's end against what happens to its dependents, and edges against each other.
#include "stage.h"

static void need_and_add(void) {
  add_edge(other, op, true);
  add_other();
}

SCENARIO(edge_against_finish, 1, 500) {
  begin(ALWAYS, 2);
  op = make_running((Plan){.failures = (uint8_t)variant(2)});
  other = make(PLAIN);
  race(need_and_add, finish);
}

// `other` needs `op`, which is running.
static void begin_with_edge(void) {
  begin(ALWAYS, 2);
  op = make_running((Plan){.bare = true, .failures = (uint8_t)variant(2)});
  other = make(PLAIN);
  add_edge(other, op, true);
}

SCENARIO(turn_against_dependency, 1, 500) {
  begin_with_edge();
  stale_loads_allowed = true;
  race(add_other, finish);
}

SCENARIO(delay_against_dependency, 1, 500) {
  begin_with_edge();
  driver_allow_timers(true);
  set_delay(other, 1);
  race(add_other, finish);
}

static void add_other_while_suspended(void) {
  set_suspended(queue, true);
  add_other();
}

SCENARIO(cancel_against_dependency, 1, 500) {
  begin_with_edge();
  add_other_while_suspended();
  if (variant(2)) listen_to(other, NULL, true);
  race(cancel_other, finish);
}

// The queue is suspended, so only the dependency's end can tell the observer.
static void observe_until_unblocked(void) {
  Listener *observer = &this_round.listeners[this_round.listener_count];
  listen_to(other, NULL, true);
  await_op();
  driver_settle();
  REQUIRE(observer->events & (1 << OPRUN_READY | 1 << OPRUN_FINISHED), "O10: an event is missing");
}

SCENARIO(observer_against_dependency, 1, 500) {
  begin_with_edge();
  add_other_while_suspended();
  race(observe_until_unblocked, finish);
}

static oprun_code codes[2];

static void need_other(void) { codes[0] = add_edge(op, other, true); }
static void need_op(void) { codes[1] = add_edge(other, op, true); }

SCENARIO(edge_against_edge, 1, 500) {
  begin(TANGLES, OPRUN_SERIAL);
  op = make(PLAIN);
  other = make(PLAIN);
  race(need_other, need_op);
  REQUIRE(codes[0] + codes[1] == OPRUN_E_CYCLE, "D4: not exactly one edge was refused");
}

// Dependents of `op`, all added.
static void begin_with_dependents(uint32_t width) {
  begin(ALWAYS, width);
  op = create_op((Plan){.kind = PROMISE, .finishes_later = true});
  for (int i = 0; i < 3; i++) {
    other = create_op((Plan){.bare = true});
    add_edge(other, op, true);
    add_other();
  }
  driver_settle();
}

static void cancel_dependents(void) {
  for (Op *dependent = other; dependent > op; dependent--) cancel_op(dependent, NULL);
}

SCENARIO(dependents_against_cancels, 1, 500) {
  begin_with_dependents(1 + variant(2));
  race(finish, cancel_dependents);
}

static void cancel_one_and_add_another(void) {
  cancel_op(other - variant(3), NULL);
  other = create_op((Plan){.bare = true});
  add_edge(other, op, true);
  add_other();
}

// The oldest, a middle or the newest edge leaves the list, and then another joins it.
SCENARIO(list_of_dependents_against_finish, NOT_EXPLORED, 500) {
  begin_with_dependents(OPRUN_SERIAL);
  race(cancel_one_and_add_another, finish);
}

// A runner keeps the last ready dependent locked until it vacates its own seat. These are joins,
// whose completions need no extras, so that a cancel leaves their seats to the runner too.
SCENARIO(kept_dependent_against_cancel, 1, 1000) {
  begin(ALWAYS, 1 + variant(2));
  set_suspended(queue, true);
  op = create_op((Plan){.bare = true});
  add();
  for (int i = 0; i < 2; i++) {
    other = make(JOIN);
    add_edge(other, op, true);
    add_other();
  }
  other -= variant(2);
  race(resume_queue, cancel_other);
}

static oprun_op *dependent;

static void look_at_dependent(void *result) {
  REQUIRE(oprun_op_state(dependent) != OPRUN_WAITING, "O3: a dependent was not released");
}

static void leave_result(oprun_op *input, void *destroy) {
  MUST(oprun_op_set_result(input, input, destroy));
}

static oprun_op *make_input(oprun_destroy_fn destroy) {
  oprun_op *input = oprun_op_create(leave_result, destroy);
  MUST(oprun_op_start(input));
  return input;
}

static void cancel_dependent(void) { (void)oprun_op_cancel(dependent); }

// The ending drops the last hold on its input, whose `destroy` must find no lock held (H1).
SCENARIO(kept_dependent_against_destroy, 1, 300) {
  begin(ALWAYS, 1 + variant(2));
  set_suspended(queue, true);
  oprun_op *input = make_input(look_at_dependent);
  oprun_op *middle = oprun_queue_spawn(queue->handle, NULL, NULL, &input, 1);
  dependent = oprun_queue_spawn(queue->handle, NULL, NULL, &middle, 1);
  MUST(oprun_op_release(input));
  race_only(resume_queue, cancel_dependent);
  await_queue();
}

static oprun_op *failing;

static void await_dependent(void *result) {
  REQUIRE(oprun_op_wait(dependent, OPRUN_FOREVER) == OPRUN_E_FAILED, "O11: wrong code");
}

static void cancel_failing(void) { MUST(oprun_op_cancel(failing)); }

// The dependent's ending may be left to the thread that runs the `destroy`, or to the other.
SCENARIO(waiting_destroy_against_cancel, 1, 300) {
  begin(ALWAYS, 2);
  set_suspended(queue, true);
  oprun_op *input = make_input(await_dependent);
  failing = oprun_queue_spawn(queue->handle, NULL, NULL, &input, 1);
  dependent = oprun_queue_spawn(queue->handle, NULL, NULL, &failing, 1);
  MUST(oprun_op_release(input));
  race_only(cancel_failing, cancel_dependent);
  MUST(oprun_queue_wait(queue->handle, 0));
}

// Two dependencies end while a third is added, so the count of those unmet passes through 1 and 2
// both with the dependent's lock and without.
static oprun_op *inputs[3];
static int outputs[3];  // plain memory

static void finish_input(int number) {
  witness_write(&outputs[number]);
  MUST(oprun_op_finish(inputs[number], NULL));
}

static void read_outputs(oprun_op *reader, void *unused) {
  for (int i = 0; i < 3; i++) {
    witness_read(&outputs[i]);
    REQUIRE(outputs[i], "D1: it ran before a dependency had ended");
  }
}

static void finish_first_input(void) { finish_input(0); }

static void need_third_input(void) {
  MUST(oprun_op_needs(dependent, inputs[2]));
  MUST(oprun_queue_add(queue->handle, dependent));
  finish_input(1);
  finish_input(2);
  MUST(oprun_loop_run(queue->handle, OPRUN_FOREVER));
}

SCENARIO(edge_against_count_of_unmet, 2, 500) {
  begin(LOOP, OPRUN_SERIAL);
  dependent = oprun_op_create(read_outputs, NULL);
  for (int i = 0; i < 3; i++) inputs[i] = oprun_op_create_promise();
  for (int i = 0; i < 2; i++) MUST(oprun_op_needs(dependent, inputs[i]));
  stale_loads_allowed = true;
  race_only(need_third_input, finish_first_input);
  MUST(oprun_op_wait(dependent, 0));
}

static void give_edge(void) { add_edge(op, other, true); }

static void offer_namesake(void) {
  MUST(oprun_op_release(oprun_queue_add_unique(queue->handle, op->handle, OPRUN_KEEP_EXISTING)));
}

SCENARIO(edge_against_unique, 1, 500) {
  begin(ALWAYS, OPRUN_SERIAL);
  set_suspended(queue, true);
  op = make(PLAIN);
  other = make(PLAIN);
  MUST(oprun_op_set_name(op->handle, "namesake"));
  add_unique(queue, other, "namesake", OPRUN_KEEP_EXISTING);
  race_only(give_edge, offer_namesake);
  race(add, NULL);
  REQUIRE(op->attempts, "D1: it did not run after its dependency");
}
