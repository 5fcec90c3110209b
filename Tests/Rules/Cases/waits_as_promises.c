/* Q11: a queue's waits, as promises. */
#include "fixture.h"

static oprun_op *when_idle(oprun_queue *q) { return own_op(oprun_queue_when_idle(q)); }
static oprun_op *when_room(oprun_queue *q) { return own_op(oprun_queue_when_room(q)); }

static oprun_op *filling(oprun_queue *q) {
  OK(oprun_queue_suspend(q));
  OK(oprun_queue_set_capacity(q, 1));
  return add(q, empty());
}

RULE_ON_ALL(Q11_they_end_at_once_if_the_wait_would_return) {
  oprun_queue *q = queue(1);
  ENDS(when_idle(q), "OK");
  ENDS(when_room(q), "OK");
  OK(oprun_queue_close(q));
  ENDS(when_idle(q), "OK");
  ENDS(when_room(q), "CLOSED");
}

RULE_ON_ALL(Q11_a_timeout_may_be_set_after_they_have_ended) {
  oprun_queue *q = queue(1);
  oprun_op *waits[] = {own_op(oprun_queue_when_idle(q)), own_op(oprun_queue_when_room(q))};
  for (int index = 0; index < LENGTH(waits); index++) {
    ENDS(waits[index], "OK");
    OK(oprun_op_set_timeout(waits[index], 0));
    settle();
    HAS_ENDED(waits[index], "OK");
  }
}

RULE_ON_ALL(Q11_when_idle_waits_for_all_operations_and_due_callbacks) {
  oprun_queue *q = queue(0);
  oprun_op *first = running_on(q), *gate = then_on(promise(), q, notes, "due");
  oprun_op *idle = when_idle(q), *another = when_idle(q), *second = running_on(q);
  finish(first);
  OK(oprun_queue_close(q));
  finish(second);
  STAYS(idle, RUNNING);
  CHECK_EQ(oprun_queue_count(q), 0);
  finish(gate);
  ENDS(idle, "OK");
  EXPECT_ALREADY("due");
  ENDS(another, "OK");
}

RULE_ON_ALL(Q11_when_room_ends_for_whatever_makes_room) {
  for (int way = 0; way < 4; way++) {
    oprun_queue *q = queue(1);
    oprun_op *op = filling(q), *room = when_room(q), *another = when_room(q);
    STAYS(room, RUNNING);
    if (way == 0) OK(oprun_queue_resume(q));
    if (way == 1) cancel(op);
    if (way == 2) OK(oprun_queue_set_capacity(q, 2));
    if (way == 3) OK(oprun_queue_set_capacity(q, 0));
    ENDS(room, "OK");
    ENDS(another, "OK");
  }
}

RULE_ON_ALL(Q11_when_room_fails_when_the_queue_is_closed) {
  oprun_queue *q = queue(1);
  filling(q);
  oprun_op *room = when_room(q), *idle = when_idle(q);
  OK(oprun_queue_close(q));
  ENDS(room, "CLOSED");
  STAYS(idle, RUNNING);
}

RULE_ON_ALL(Q11_a_release_does_not_abandon_one_and_a_finish_is_refused) {
  oprun_queue *q = queue(1);
  filling(q);
  oprun_op *waits[] = {reporting(when_idle(q)), reporting(when_room(q))};
  for (int index = 0; index < LENGTH(waits); index++) {
    GIVES(oprun_op_finish(waits[index], NULL), BAD_ARGUMENT);
    GIVES(oprun_op_fail(waits[index], "test", 1, NULL), BAD_ARGUMENT);
    GIVES(oprun_queue_add(queue(1), waits[index]), BAD_ARGUMENT);
    OK(oprun_op_release(waits[index]));
  }
  EXPECT("");
  OK(oprun_queue_resume(q));
  EXPECT("OK OK");
}

RULE_ON_ALL(Q11_a_cancel_or_a_timeout_ends_one_and_lets_it_go) {
  oprun_queue *q = queue(1);
  filling(q);
  oprun_op *(*makers[])(oprun_queue *) = {when_idle, when_room};
  for (int index = 0; index < LENGTH(makers); index++) {
    oprun_op *cancelled = makers[index](q), *late = with_timeout(makers[index](q), HOUR);
    HAS_ENDED(cancel(cancelled), "CANCELLED");
    advance(HOUR);
    ENDS(late, "TIMED_OUT");
    OK(oprun_op_release(cancelled));
    OK(oprun_op_release(late));
    IS_FREED(cancelled);
    IS_FREED(late);
  }
}

RULE_ON_ALL(Q11_its_callbacks_are_not_due_on_the_queue_that_it_waits_for) {
  oprun_queue *q = queue(1);
  oprun_op *op = running_on(q), *idle = then_on(when_idle(q), q, notes, "idle");
  then_on(when_idle(q), q, notes, "idle");
  OK(oprun_op_observe(idle, q, notes_event, NULL));
  EXPECT("running");
  finish(op);
  EXPECT_IN_ANY_ORDER("idle idle finished");
}

RULE(Q11_once_it_has_ended_they_are) {
  oprun_queue *q = queue(1);
  oprun_op *op = running_on(q);
  then_on(when_idle(q), q, blocks, "idle");
  finish(op);
  EXPECT("idle");
  GIVES(oprun_queue_wait(q, 0), NOT_FINISHED);
}

RULE_ON_ALL(Q11_one_can_be_a_dependency_a_child_or_finished_with) {
  oprun_queue *q = queue(1), *other = queue(0);
  oprun_op *op = running_on(q);
  add(other, needing(plain("x"), when_idle(q)));
  add(other, then(around(when_idle(q)), notes, "x"));
  add(other, then(finishing_with(when_idle(q)), notes, "x"));
  EXPECT("");
  finish(op);
  EXPECT("x x x");
}

static void asks_from_inside(oprun_op *op, void *word) {
  then(when_idle(oprun_queue_current()), notes, word);
}

RULE_ON_ALL(Q11_the_queues_own_work_may_ask) {
  oprun_queue *q = suspended(1);
  add(q, plain_with(asks_from_inside, "idle"));
  add(q, plain("last"));
  OK(oprun_queue_resume(q));
  EXPECT("last idle");
}

RULE_ON_THREADS(Q11_they_outlive_the_last_release_of_the_queue) {
  oprun_queue *q = queue(1);
  oprun_op *op = running_on(q), *idle = when_idle(q);
  OK(oprun_queue_release(q));
  STAYS(idle, RUNNING);
  finish(op);
  ENDS(idle, "OK");
}

RULE(Q11_a_loops_run_includes_such_a_callback) {
  oprun_queue *loop = loop_queue(1);
  add(loop, plain("body"));
  then_on(when_idle(loop), loop, notes, "idle");
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  EXPECT_ALREADY("body idle");
  OK(oprun_queue_release(loop));
}

static void waits_for_its_queue(oprun_op *op, void *word) {
  oprun_op *idle = when_idle(oprun_queue_current());
  GIVES(oprun_op_wait(idle, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_op_wait(idle, 0), NOT_FINISHED);
  note(word);
}

RULE_ON_ALL(Q11_the_queues_own_work_cannot_wait_for_one) {
  add(queue(0), plain_with(waits_for_its_queue, "x"));
  add(queue(0), around(plain_with(waits_for_its_queue, "x")));
  EXPECT("x x");
}

static oprun_op *idleness;

static void gives_up_on_idleness(oprun_op *op, void *word) { note(word), cancel(idleness); }

static void waits_for_idleness(oprun_op *op, void *word) {
  GIVES(oprun_op_wait(idleness, OPRUN_FOREVER), FAILED);
  note(word);
}

RULE(Q11_a_wait_for_one_stops_helping_its_queue_once_it_has_ended) {
  OK(oprun_pool_set_max_threads(1));
  oprun_queue *own = queue(0), *awaited = queue(0);
  add(own, blocking("held"));
  EXPECT("held");
  add(own, plain_with(waits_for_idleness, "returned"));
  OK(oprun_queue_set_priority(awaited, -1));
  add(awaited, plain_with(gives_up_on_idleness, "first"));
  add(awaited, plain("second"));
  idleness = when_idle(awaited);
  unblock("held");
  EXPECT("first returned second");
}
