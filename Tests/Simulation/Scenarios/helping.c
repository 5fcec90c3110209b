// Waits that help (Q10), and the last wait that could never end (Q8). No timer may be needed.
#include "stage.h"

static oprun_queue *work;
static oprun_op *children[2];
static int inputs[2], outputs[2];  // plain memory
static oprun_code codes[2];

static Thread *ran_on[2];
static bool was_second_done;  // when the first began

static void run_child(oprun_op *child, void *number) {
  ran_on[(intptr_t)number] = current;
  if (!number) was_second_done = ran_on[1];
  witness_read(&inputs[(intptr_t)number]);
  witness_write(&outputs[(intptr_t)number]);
}

static void complete_child(oprun_op *child, oprun_error *error, void *number) {
  witness_write(&outputs[(intptr_t)number]);
}

static void join_child(oprun_op *parent, void *number) {
  intptr_t i = (intptr_t)number;
  witness_write(&inputs[i]);
  MUST(oprun_queue_add(work, children[i]));
  codes[i] = oprun_op_wait(children[i], OPRUN_FOREVER);
  if (codes[i] == OPRUN_E_WOULD_DEADLOCK) return;
  witness_read(&outputs[i]);
  REQUIRE(outputs[i] == 2 || (codes[i] == OPRUN_E_FAILED && outputs[i] == 1),
          "O3: a wait returned before the work and its completion");
}

static void prepare(uint32_t width, uint32_t max_threads) {
  MUST(oprun_pool_set_max_threads(max_threads));
  work = oprun_queue_create(NULL, width);
  for (intptr_t i = 0; i < 2; i++) {
    children[i] = oprun_op_create(run_child, (void *)i);
    MUST(oprun_op_on_complete(children[i], NULL, complete_child, (void *)i));
  }
  driver_settle();
}

static void run_parent(oprun_queue *on, oprun_fn body, intptr_t number) {
  oprun_op *parent = oprun_queue_spawn(on, body, (void *)number, NULL, 0);
  MUST(oprun_op_wait(parent, OPRUN_FOREVER));
}

static void run_first_parent(void) { run_parent(work, join_child, 0); }

SCENARIO(helper_against_worker, 1, 1000) {
  prepare(variant(2) ? OPRUN_UNLIMITED : 2, 1 + variant(2));
  race_only(run_first_parent, NULL);
  MUST(codes[0]);
}

static void cancel_child(void) { codes[1] = oprun_op_cancel(children[0]); }

// The only worker is the waiter, so it must also run the completion of a cancel.
SCENARIO(helper_against_cancel, 1, 1000) {
  prepare(OPRUN_UNLIMITED, 1);
  race_only(run_first_parent, cancel_child);
  REQUIRE(codes[0] == (codes[1] ? OPRUN_OK : OPRUN_E_FAILED), "C1: the cancel's answer was wrong");
}

static oprun_op *gate;

static void open_gate(void) { MUST(oprun_op_finish(gate, NULL)); }
static void resume_work(void) { MUST(oprun_queue_resume(work)); }
static void run_outside_parent(void) { run_parent(oprun_queue_create(NULL, 1), join_child, 0); }

// What the only worker waits for becomes ready while that goes to sleep.
SCENARIO(helper_against_readiness, 1, 1000) {
  prepare(variant(2) ? OPRUN_UNLIMITED : OPRUN_SERIAL, 1);
  bool is_suspended = variant(2);
  gate = oprun_op_create_promise();
  MUST(is_suspended ? oprun_queue_suspend(work) : oprun_op_needs(children[0], gate));
  stale_loads_allowed = true;
  race_only(run_outside_parent, is_suspended ? resume_work : open_gate);
  MUST(codes[0]);
}

// No other thread can be had, so it runs the dependency, or the work ahead.
SCENARIO(helper_against_work_ahead, 1, 500) {
  prepare(OPRUN_SERIAL, 1);
  MUST(oprun_queue_suspend(work));
  bool is_dependency = variant(2);
  if (is_dependency) MUST(oprun_op_needs(children[0], children[1]));
  oprun_queue *ahead = is_dependency ? oprun_queue_create(NULL, 1) : work;
  gate = oprun_op_create_promise();
  if (is_dependency) MUST(oprun_op_needs(children[1], gate));
  MUST(oprun_queue_add(ahead, children[1]));
  if (is_dependency) resume_work();
  race_only(run_outside_parent, is_dependency ? open_gate : resume_work);
  MUST(codes[0]);
  REQUIRE(was_second_done, "Q10: a wait took an operation out of turn");
}

static void join_past_dependency(oprun_op *parent, void *unused) {
  MUST(oprun_queue_add(oprun_queue_create(NULL, 1), children[1]));
  join_child(parent, unused);
  REQUIRE(ran_on[1] != current, "Q10: a wait ran a dependency though a thread could be had");
}

static void run_parent_past_dependency(void) { run_parent(work, join_past_dependency, 0); }

SCENARIO(helper_against_dependencys_worker, NOT_EXPLORED, 300) {
  prepare(OPRUN_UNLIMITED, OPRUN_MAX_THREADS);
  MUST(oprun_op_needs(children[0], children[1]));
  race_only(run_parent_past_dependency, NULL);
  MUST(codes[0]);
}

static void occupy_runner(oprun_op *promise, oprun_error *error, void *unused) {
  witness_write(&outputs[0]);
  driver_interleave();
  witness_write(&outputs[0]);
}

static void open_gate_and_join(oprun_op *parent, void *unused) {
  open_gate();
  MUST(oprun_queue_add(work, children[0]));
  MUST(oprun_op_wait(children[0], OPRUN_FOREVER));
}

static void run_gates_parent(void) {
  run_parent(oprun_queue_create(NULL, 1), open_gate_and_join, 0);
}

// The serial queue's slot is free, but a callback that needs none may be running there (Q1).
SCENARIO(helper_against_message, NOT_EXPLORED, 1000) {
  prepare(OPRUN_SERIAL, 2);
  gate = oprun_op_create_promise();
  MUST(oprun_op_on_complete(gate, work, occupy_runner, NULL));
  race_only(run_gates_parent, NULL);
  MUST(oprun_queue_wait(work, OPRUN_FOREVER));
  REQUIRE(outputs[0] == 4, "O4: a callback was lost");
}

static void join_own_range(oprun_op *range, size_t begin, size_t end, void *unused) {
  REQUIRE(oprun_op_wait(range, OPRUN_FOREVER) == OPRUN_E_WOULD_DEADLOCK, "Q8: it was not refused");
}

static void run_range(void) {
  gate = oprun_op_create_range(3, 1, 0, join_own_range, NULL);
  MUST(oprun_queue_add(work, gate));
  MUST(oprun_op_wait(gate, OPRUN_FOREVER));
}

// The wait has pieces to help with, and must be refused all the same.
SCENARIO(helper_against_its_own_range, NOT_EXPLORED, 300) {
  prepare(OPRUN_SERIAL, 1 + variant(2));
  race_only(run_range, NULL);
}

static void cancel_when_asleep(void) {
  driver_sleep(100 * MICROSECOND);
  (void)oprun_op_cancel(children[0]);
}

// The only CPU's worker is the waiter. It is told of the completion, without the watcher's help.
SCENARIO(sleeping_helper_against_cancel, NOT_EXPLORED, 300) {
  cpu_count = 1;
  prepare(OPRUN_UNLIMITED, OPRUN_MAX_THREADS);
  MUST(oprun_op_needs(children[0], oprun_op_create_promise()));
  race_only(run_first_parent, cancel_when_asleep);
  REQUIRE(codes[0] == OPRUN_E_FAILED, "O11: wrong code");
}

static void join_queue(oprun_op *parent, void *unused) {
  for (int i = 0; i < 2; i++) MUST(oprun_queue_add(work, children[i]));
  MUST(oprun_queue_wait(work, OPRUN_FOREVER));
  for (int i = 0; i < 2; i++) witness_read(&outputs[i]);
  REQUIRE(outputs[0] == 2 && outputs[1] == 2, "Q6: a wait returned before the work");
}

static void run_queues_parent(void) { run_parent(oprun_queue_create(NULL, 1), join_queue, 0); }

SCENARIO(helper_against_queues_runner, 1, 1000) {
  prepare(1 + variant(2), 1 + variant(2));
  race_only(run_queues_parent, NULL);
}

static void join_compound(oprun_op *parent, void *compound) {
  MUST(oprun_queue_add(work, compound));
  MUST(oprun_op_wait(compound, OPRUN_FOREVER));
  for (int i = 0; i < 2; i++) witness_read(&outputs[i]);
}

static void run_compounds_parent(void) { run_parent(work, join_compound, (intptr_t)gate); }

SCENARIO(helper_against_compounds_runner, 1, 1000) {
  prepare(OPRUN_UNLIMITED, 1 + variant(2));
  gate = oprun_compound_create(1 + variant(2), OPRUN_RUN_ALL);
  for (int i = 0; i < 2; i++) MUST(oprun_compound_add(gate, children[i], NULL));
  race_only(run_compounds_parent, NULL);
}

static _Atomic uint32_t arrivals;

static void meet(void) {
  if (++arrivals == 2) driver_wake(&arrivals);
  while (arrivals < 2) driver_wait(&arrivals, 1);
}

static void meet_and_join_child(oprun_op *parent, void *number) {
  meet();
  join_child(parent, number);
}

static void run_two_parents(void) {
  for (intptr_t i = 0; i < 2; i++)
    MUST(oprun_queue_submit(work, meet_and_join_child, NULL, NULL, (void *)i));
  MUST(oprun_queue_wait(work, OPRUN_FOREVER));
}

// Both slots are held by bodies that wait for work which needs one.
SCENARIO(last_wait_against_last_wait, 1, 2000) {
  prepare(2, 2);
  race_only(run_two_parents, NULL);
  REQUIRE(codes[0] + codes[1] == OPRUN_E_WOULD_DEADLOCK, "Q8: not exactly one wait was refused");
}

static void join_running(oprun_op *parent, void *unused) {
  meet();
  codes[1] = oprun_op_wait(gate, OPRUN_FOREVER);
}

static void run_chain_of_parents(void) {
  gate = oprun_queue_spawn(work, meet_and_join_child, NULL, NULL, 0);
  run_parent(work, join_running, 0);
}

// One of them waits for the other, which is running. Only the wait for unstarted work may be
// refused, whichever comes last: its caller can take that work back.
SCENARIO(last_wait_against_wait_for_waiter, 1, 1000) {
  prepare(2, 2);
  race_only(run_chain_of_parents, NULL);
  REQUIRE(codes[0] == OPRUN_E_WOULD_DEADLOCK && !codes[1], "Q8: the wrong wait was refused");
}

static void cancel_inner(void) { (void)oprun_op_cancel(oprun_op_parent(children[1])); }

// The inner compound ends without starting, and its child's completion is still to be run.
SCENARIO(helper_against_cancel_of_inner_compound, 1, 500) {
  prepare(OPRUN_UNLIMITED, 1);
  gate = oprun_compound_create(OPRUN_SERIAL, OPRUN_CANCEL_ON_SUCCESS);
  oprun_op *inner = oprun_compound_create(OPRUN_SERIAL, OPRUN_RUN_ALL);
  MUST(oprun_compound_add(gate, children[0], NULL));
  MUST(oprun_compound_add(gate, inner, NULL));
  MUST(oprun_compound_add(inner, children[1], NULL));
  race_only(run_compounds_parent, cancel_inner);
}
