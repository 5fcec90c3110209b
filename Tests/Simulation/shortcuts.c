// Races against the short cuts of a queue whose operations have been quick: convoys of cancels,
// seats that a runner keeps or offers together, owed READY events, and timeouts that are set late.
#include "model.h"
#include "simulator.h"

enum { OPS = 5 };

static oprun_queue *queue;
static oprun_op *ops[OPS];
// Plain memory: each belongs to one operation's callbacks.
static int bodies[OPS], completions[OPS], events[OPS];
static bool was_cancelled[OPS];

static void body(oprun_op *op, void *number) { witness_write(&bodies[(intptr_t)number]); }

static void completion(oprun_op *op, oprun_error *error, void *number) {
  witness_write(&completions[(intptr_t)number]);
}

// The queue is left suspended, with none of `ops` added.
static void prepare_with(uint32_t width, oprun_fn run, oprun_completion_fn complete) {
  queue = oprun_queue_create(NULL, width);
  warm_up(queue);
  MUST(oprun_queue_suspend(queue));
  for (intptr_t i = 0; i < OPS; i++) {
    bodies[i] = completions[i] = events[i] = was_cancelled[i] = 0;
    ops[i] = oprun_op_create(run, (void *)i);
    MUST(oprun_op_on_complete(ops[i], NULL, complete, (void *)i));
  }
  driver_settle();
}

static void prepare(uint32_t width) { prepare_with(width, body, completion); }

static void add_from(int first) {
  for (int i = first; i < OPS; i++) MUST(oprun_queue_add(queue, ops[i]));
}

static void resume(void) { MUST(oprun_queue_resume(queue)); }
static void cancel(int i) { was_cancelled[i] |= oprun_op_cancel(ops[i]) == OPRUN_OK; }

// `other` may be null.
static void race(void (*action)(void), void (*other)(void)) {
  pthread_t rival = other ? start_rival(other) : 0;
  exploring = true;
  action();
  if (other) pthread_join(rival, NULL);
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
  exploring = false;
  oprun_stats stats = {.size = sizeof stats};
  MUST(oprun_queue_stats(queue, &stats));
  REQUIRE(stats.succeeded + stats.failed + stats.cancelled == WARM_UP_OPS + OPS, "Q5: a miscount");
  for (int i = 0; i < OPS; i++) {
    witness_read(&completions[i]);
    REQUIRE(completions[i] == 1, "O4: not completed exactly once");
    int64_t code = oprun_error_code(oprun_op_error(ops[i]));
    REQUIRE(!was_cancelled[i] || code == OPRUN_E_CANCELLED, "C1: a cancel did not win");
    REQUIRE(code || bodies[i] == 1, "O2: it succeeded without running once");
    MUST(oprun_op_release(ops[i]));
  }
  MUST(oprun_queue_release(queue));
  driver_settle();
  for (int i = 0; i < OPS; i++) REQUIRE(!oprun_op_state(ops[i]), "H6: it was not freed");
  REQUIRE(!oprun_queue_retain(queue), "the queue was not freed");
}

// ---- Convoys ----

static void cancel_in_order(void) {
  for (int i = 0; i < OPS; i++) {
    cancel(i);
    REQUIRE(oprun_queue_count(queue) <= (size_t)(OPS - 1 - i), "Q5: a cancel was not counted");
  }
}

static void convoy_against_its_runner(void) {
  prepare(variant(2) ? OPRUN_SERIAL : OPRUN_UNLIMITED);
  add_from(0);
  race(cancel_in_order, NULL);
}

static void cancel_only(void) {
  for (int i = 0; i < OPS; i++) cancel(i);
}

static void convoy_against_resume(void) {
  prepare(OPRUN_UNLIMITED);
  add_from(0);
  race(cancel_only, resume);
}

static void cancel_all_there_is(void) { MUST(oprun_queue_cancel_all(queue)); }

static void convoy_against_cancel_all(void) {
  prepare(OPRUN_UNLIMITED);
  add_from(0);
  race(cancel_only, cancel_all_there_is);
}

static void second_waits_for_last(oprun_op *op, oprun_error *error, void *number) {
  if ((intptr_t)number == 1) (void)oprun_op_wait(ops[OPS - 1], OPRUN_FOREVER);
  completion(op, error, number);
}

static void convoy_against_blocked_completion(void) {
  prepare_with(OPRUN_UNLIMITED, body, second_waits_for_last);
  driver_allow_timers(true);
  add_from(0);
  race(cancel_only, NULL);
}

static oprun_op *entered, *gate;

static void wait_at_gate(void) {
  MUST(oprun_op_finish(entered, NULL));
  MUST(oprun_op_wait(gate, OPRUN_FOREVER));
}

static void open_gate(void) { MUST(oprun_op_finish(gate, NULL)); }

static void prepare_gate(void) {
  entered = oprun_op_create_promise(), gate = oprun_op_create_promise();
  driver_allow_timers(true);
}

static void race_at_gate(void (*action)(void), void (*other)(void)) {
  MUST(oprun_op_wait(entered, OPRUN_FOREVER));
  race(action, other);
  MUST(oprun_op_release(gate));
  MUST(oprun_op_release(entered));
}

static void second_ends_at_gate(oprun_op *op, oprun_error *error, void *number) {
  if ((intptr_t)number == 1) wait_at_gate();
  completion(op, error, number);
}

static void add_and_cancel_rest(void) {
  add_from(3);
  for (int i = 2; i < OPS; i++) cancel(i);
}

// A second convoy begins on the page while a runner is still in the first.
static void convoy_against_convoy(void) {
  prepare_with(OPRUN_UNLIMITED, body, second_ends_at_gate);
  prepare_gate();
  for (int i = 0; i < 3; i++) MUST(oprun_queue_add(queue, ops[i]));
  cancel(0), cancel(1);
  race_at_gate(add_and_cancel_rest, open_gate);
}

static void first_runs_at_gate(oprun_op *op, void *number) {
  body(op, number);
  if (!number) wait_at_gate();
}

static void cancel_fourth(void) { cancel(3); }

static void limit_and_wait_for_room(void) {
  MUST(oprun_queue_set_capacity(queue, 3));
  MUST(oprun_queue_wait_for_room(queue, OPRUN_FOREVER));
  open_gate();
}

static void convoy_against_capacity(void) {
  prepare_with(1, first_runs_at_gate, completion);
  prepare_gate();
  add_from(0);
  resume();
  MUST(oprun_op_wait(entered, OPRUN_FOREVER));
  cancel(1), cancel(2);
  race_at_gate(cancel_fourth, limit_and_wait_for_room);
}

// ---- Dependents that are parked ----

static void kept_seat_against_cancel(void) {
  prepare(1 + variant(2));
  for (int i = 1; i < OPS; i++) MUST(oprun_op_follows(ops[i - 1], ops[i]));
  add_from(0);
  race(resume, cancel_fourth);
}

static void cancel_dependents(void) {
  for (int i = OPS - 1; i > 0; i--) cancel(i);
}

static void finish_first(void) { MUST(oprun_op_start(ops[0])); }

// The dependents' page would be freed while their seats are still to be offered.
static void offers_against_cancel(void) {
  prepare(2);
  MUST(oprun_queue_submit(queue, NULL, NULL, NULL, NULL));  // in place of the first, for the count
  for (int i = 1; i < OPS; i++) MUST(oprun_op_needs(ops[i], ops[0]));
  resume();
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
  add_from(1);
  race(finish_first, cancel_dependents);
}

static void comes_after_last(oprun_op *op, void *was_ready) {
  REQUIRE(!was_ready || bodies[OPS - 1], "Q2: it overtook one that was ready before its add");
}

static void second_adds_newcomer(oprun_op *op, void *number) {
  body(op, number);
  if ((intptr_t)number != 1) return;
  intptr_t was_ready = oprun_op_state(ops[OPS - 1]) == OPRUN_READY;
  oprun_op *newcomer = oprun_op_create(comes_after_last, (void *)was_ready);
  MUST(oprun_op_set_priority(newcomer, 1));
  MUST(oprun_queue_add(queue, newcomer));
  MUST(oprun_op_release(newcomer));
}

static void resume_and_finish_first(void) {
  resume();
  finish_first();
}

// The newcomer takes the first's place in the count.
static void offers_against_newcomer(void) {
  prepare_with(1, second_adds_newcomer, completion);
  for (int i = 2; i < OPS; i++) MUST(oprun_op_needs(ops[i], ops[0]));
  MUST(oprun_op_set_priority(ops[OPS - 1], 2));
  add_from(1);
  race(resume_and_finish_first, NULL);
}

static void give_edge(void) { MUST(oprun_op_needs(ops[1], ops[2])); }

static void offer_namesake_and_add(void) {
  pthread_t rival = start_rival(give_edge);
  MUST(oprun_op_release(oprun_queue_add_unique(queue, ops[1], OPRUN_KEEP_EXISTING)));
  pthread_join(rival, NULL);
  REQUIRE(oprun_op_dependency(ops[1], 0) == ops[2], "D1: an edge was lost");
  add_from(1);
  resume();
}

static void sole_edge_against_unique(void) {
  prepare(1);
  for (int i = 0; i < 2; i++) MUST(oprun_op_set_name(ops[i], "namesake"));
  MUST(oprun_queue_add(queue, ops[0]));
  race(offer_namesake_and_add, NULL);
}

// ---- Observers ----

static oprun_op *heard;

static void observer(oprun_op *op, int32_t event, void *unused) {
  static const int32_t expected[] = {OPRUN_READY, OPRUN_RUNNING, OPRUN_FINISHED};
  REQUIRE(event == expected[events[0]++], "O10: an event was out of order");
  if (event == OPRUN_READY) MUST(oprun_op_finish(heard, NULL));
}

static void suspend_until_heard(void) {
  MUST(oprun_queue_suspend(queue));
  MUST(oprun_op_wait(heard, OPRUN_FOREVER));
  resume();
}

static void add_all(void) { add_from(0); }

static void readiness_against_suspend(void) {
  prepare(1 + variant(2));
  heard = oprun_op_create_promise();
  MUST(oprun_op_observe(ops[OPS - 1], NULL, observer, NULL));
  resume();
  race(add_all, suspend_until_heard);
  MUST(oprun_op_release(heard));
}

// ---- Timeouts ----

enum { TIMEOUT_MS = 100 };

static void tell(oprun_op *op, void *unused) { MUST(oprun_op_finish(heard, NULL)); }

static int64_t resumed_at;

static void third_waits_until_told(oprun_op *op, void *number) {
  body(op, number);
  if ((intptr_t)number != 2) return;
  MUST(oprun_op_on_cancel(op, tell, NULL));
  MUST(oprun_op_wait(heard, OPRUN_FOREVER));
  REQUIRE(now - resumed_at >= TIMEOUT_MS * MILLISECOND, "T2: the timeout came early");
}

static void resume_and_note_when(void) {
  resumed_at = now;
  resume();
}

static void late_timeout_against_watcher(void) {
  prepare_with(1, third_waits_until_told, completion);
  driver_allow_timers(true);
  heard = oprun_op_create_promise();
  for (int i = 0; i < OPS; i++) MUST(oprun_op_set_timeout(ops[i], TIMEOUT_MS));
  add_from(0);
  race(resume_and_note_when, NULL);
  MUST(oprun_op_release(heard));
}

const Scenario shortcut_scenarios[] = {
    SCENARIO(convoy_against_its_runner),
    SCENARIO(convoy_against_resume),
    SCENARIO(convoy_against_cancel_all),
    SCENARIO(convoy_against_blocked_completion),
    SCENARIO(convoy_against_convoy),
    SCENARIO(convoy_against_capacity),
    SCENARIO(kept_seat_against_cancel),
    SCENARIO(offers_against_cancel),
    SCENARIO(offers_against_newcomer),
    SCENARIO(sole_edge_against_unique),
    SCENARIO(readiness_against_suspend),
    SCENARIO(late_timeout_against_watcher),
    {0},
};
