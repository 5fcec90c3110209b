/* O12: finishing with another operation. */
#include "container.h"

static oprun_queue *home;
static oprun_op *other;

static void produces(oprun_op *op, void *word) {
  OK(oprun_op_set_result(op, value(word), destroy));
}

RULE_ON_ALL(O12_the_outcome_is_the_others) {
  oprun_queue *q = queue(1);
  ENDS(add(q, finishing_with(empty())), "OK");
  ENDS(add(q, finishing_with(failing("e"))), "e");
  ENDS(add(q, finishing_with(around(failing("e")))), "CHILD_FAILED(e)");
  ENDS(add(q, finishing_with(compound(0, OPRUN_RUN_ALL))), "OK");
  ENDS(add(q, finishing_with(cancel(plain("cancelled")))), "CANCELLED");
  ENDS(add(q, finishing_with(needing(plain("no"), fail(promise(), "e")))), "DEPENDENCY_FAILED(e)");
  ENDS(add(q, finishing_with(finishing_with(finishing_with(failing("e"))))), "e");
  EXPECT("e e e");
}

RULE_ON_ALL(O12_the_other_may_have_ended_or_be_on_another_queue) {
  oprun_queue *q = queue(1), *elsewhere = suspended(1);
  ENDS(add(q, finishing_with(finish(promise()))), "OK");
  ENDS(add(q, finishing_with(fail(promise(), "e"))), "e");
  oprun_op *op = add(q, finishing_with(add(elsewhere, failing("far"))));
  add(q, plain("next"));
  EXPECT("");
  IS(op, RUNNING);
  OK(oprun_queue_resume(elsewhere));
  EXPECT("far next");
  HAS_ENDED(op, "far");
}

RULE_ON_ALL(O12_a_result_is_shared_and_destroyed_by_its_last_holder) {
  other = plain_with(produces, "destroyed");
  oprun_op *first = add(queue(1), finishing_with(other));
  ENDS(first, "OK");
  oprun_op *second = add(queue(1), finishing_with(first));
  ENDS(second, "OK");
  CHECK(oprun_op_result(other) && oprun_op_result(second) == oprun_op_result(other));
  CHECK(oprun_op_result(first) == oprun_op_result(other));
  OK(oprun_op_release(other));
  OK(oprun_op_release(first));
  EXPECT("");
  OK(oprun_op_release(second));
  EXPECT("destroyed");
}

RULE_ON_ALL(O12_the_own_result_stays_only_if_the_other_has_none) {
  oprun_queue *q = queue(1);
  oprun_op *op = running_on(q);
  OK(oprun_op_set_result(op, "own", NULL));
  ENDS(finish_with(op, empty()), "OK");
  CHECK_TEXT(oprun_op_result(op), "own");
  op = running_on(q);
  produces(op, "replaced");
  other = promise();
  OK(oprun_op_set_result(other, "theirs", NULL));
  ENDS(finish_with(op, fail(other, "e")), "e");
  CHECK_TEXT(oprun_op_result(op), "theirs");
  OK(oprun_op_release(op));
  EXPECT("replaced");
}

RULE_ON_THREADS(O12_the_end_comes_after_the_others_completions_without_on) {
  other = then(then_on(empty(), loop_queue(1), notes, "elsewhere"), blocks, "completion");
  oprun_op *op = add(queue(0), then(finishing_with(other), notes, "done"));
  EXPECT("completion");
  IS(op, RUNNING);
  unblock("completion");
  EXPECT("done");
}

static void finishes_with_other_and_blocks(oprun_op *op, void *word) {
  finish_with(op, other);
  block(word);
}

RULE_ON_THREADS(O12_the_other_starts_once_the_body_has_returned) {
  other = plain("other");
  oprun_op *op = add(queue(0), plain_with(finishes_with_other_and_blocks, "body"));
  EXPECT("body");
  GIVES(oprun_queue_add(queue(1), other), ALREADY_ADDED);
  unblock("body");
  EXPECT("other");
  ENDS(op, "OK");
}

RULE_ON_THREADS(O12_the_end_waits_for_the_body_too) {
  other = promise();
  oprun_op *op = add(queue(0), plain_with(finishes_with_other_and_blocks, "body"));
  EXPECT("body");
  ENDS(fail(other, "e"), "e");
  STAYS(op, RUNNING);
  unblock("body");
  ENDS(op, "e");
}

static void notes_at_home(oprun_op *op, void *word) {
  CHECK(oprun_queue_current() == home && oprun_op_current() == op);
  CHECK(on_a_queues_thread());
  note(word);
}

RULE_ON_ALL(O12_the_other_runs_on_the_callers_queue_but_is_not_counted_there) {
  home = queue(1);
  other = then(async_with(notes_at_home, "other"), notes_at_home, "done");
  add(home, finishing_with(other));
  add(home, finishing_with(around(plain_with(notes_at_home, "member"))));
  EXPECT("other");
  CHECK_EQ(oprun_queue_count(home), 2);
  finish(other);
  EXPECT("done member");
  oprun_stats stats = {.size = sizeof stats};
  OK(oprun_queue_stats(home, &stats));
  CHECK_EQ(stats.succeeded, 2);
}

RULE_IN_BOTH(O12_the_other_has_the_callers_slot_through_its_dependencies_and_delay) {
  make_container(OPRUN_SERIAL);
  oprun_op *gate = promise();
  put(finishing_with(with_delay(needing(plain("other"), gate), HOUR)));
  start_container();
  EXPECT("");
  put(with_priority(plain("next"), 1));
  advance(2 * HOUR);
  finish(gate);
  advance(HOUR - MINUTE);
  EXPECT("");
  advance(MINUTE);
  EXPECT("other next");
}

RULE_ON_ALL(O12_suspension_barriers_rates_capacity_and_closing_do_not_hold_the_other) {
  oprun_queue *q = queue(0);
  OK(oprun_queue_set_rate(q, 1, HOUR, 1));
  oprun_op *op = running_on(q);
  add_barrier(q, plain("barrier"));
  OK(oprun_queue_set_capacity(q, 1));
  OK(oprun_queue_suspend(q));
  OK(oprun_queue_close(q));
  ENDS(finish_with(op, with_retry(failing("e"), 2, 0)), "e");
  EXPECT("e e");
}

RULE_ON_THREADS(O12_on_a_serial_queue_the_others_callbacks_exclude_the_queues) {
  oprun_queue *q = queue(OPRUN_SERIAL);
  add(q, finishing_with(blocking("other")));
  EXPECT("other");
  finish(then_on(promise(), q, notes, "completion"));
  EXPECT("");
  unblock("other");
  EXPECT("completion");
}

RULE_ON_ALL(O12_a_release_does_not_abandon_the_other) {
  oprun_op *op = running_on(queue(1)), *reply = promise();
  finish_with(op, reply);
  OK(oprun_op_release(reply));
  STAYS(op, RUNNING);
  finish(reply);
  ENDS(op, "OK");
  op = running_on(queue(1));
  oprun_op *step = with_delay(plain("step"), HOUR);
  finish_with(op, step);
  OK(oprun_op_release(step));
  advance(HOUR);
  EXPECT("step");
  ENDS(op, "OK");
}

RULE_ON_ALL(O12_a_cancel_reaches_the_other_and_waits_for_it) {
  oprun_op *leaf = async("leaf");
  oprun_op *op = add(queue(1), finishing_with(finishing_with(around(leaf))));
  EXPECT("leaf");
  OK(oprun_op_on_cancel(leaf, notes, "handler"));
  cancel(op);
  EXPECT("handler");
  IS(op, RUNNING);
  ENDS(finish(leaf), "CANCELLED");
  ENDS_AS(op, CANCELLED);
}

RULE_ON_ALL(O12_a_cancel_reaches_an_other_of_any_kind_also_if_it_came_first) {
  for (int is_first = 0; is_first < 2; is_first++) {
    oprun_op *others[] = {promise(), with_delay(plain("no"), HOUR), add(suspended(1), plain("no"))};
    for (int index = 0; index < LENGTH(others); index++) {
      oprun_op *op = running_on(queue(1));
      if (is_first) cancel(op);
      finish_with(op, others[index]);
      if (!is_first) cancel(op);
      ENDS_AS(op, CANCELLED);
      HAS_ENDED(others[index], "CANCELLED");
    }
  }
}

RULE(O12_a_cancel_ends_an_other_whose_own_compound_has_not_been_added) {
  oprun_op *inner = compound(0, OPRUN_RUN_ALL);
  around(inner);
  cancel(finish_with(running_on(queue(1)), inner));
  GIVES(oprun_compound_add(inner, empty(), NULL), ALREADY_FINISHED);
}

RULE_ON_ALL(O12_a_compounds_policy_and_cancel_all_reach_the_other) {
  oprun_queue *q = queue(0);
  oprun_op *reply = promise(), *group = compound(0, OPRUN_CANCEL_ON_SUCCESS);
  oprun_op *loser = child(group, finishing_with(reply)), *winner = child(group, promise());
  add(q, group);
  BECOMES(loser, RUNNING);
  settle();
  finish(winner);
  ENDS(group, "OK");
  HAS_ENDED(reply, "CANCELLED");
  oprun_op *op = finish_with(running_on(q), reply = promise());
  OK(oprun_queue_cancel_all(q));
  ENDS_AS(op, CANCELLED);
  HAS_ENDED(reply, "CANCELLED");
}

static oprun_op *replies[4];

static void asks(oprun_op *op, void *word) {
  finish_with(op, replies[oprun_op_attempts(op)] = promise());
  note(word);
}

RULE_ON_ALL(O12_a_timeout_is_retried_and_a_late_reply_misses_the_next_attempt) {
  oprun_op *op = add(queue(1), with_retry(with_timeout(plain_with(asks, "ask"), HOUR), 3, 0));
  EXPECT("ask");
  advance(HOUR);
  EXPECT("ask");
  GIVES(oprun_op_finish(replies[1], NULL), ALREADY_FINISHED);
  STAYS(op, RUNNING);
  CHECK(!oprun_op_is_cancelled(op));
  fail(replies[2], "refused");
  EXPECT("ask");
  advance(HOUR);
  ENDS_AS(op, TIMED_OUT);
  CHECK_EQ(oprun_op_attempts(op), 3);
}

static void builds_steps(oprun_op *op, void *unused) {
  oprun_op *steps = compound(OPRUN_SERIAL, OPRUN_STOP_ON_ERROR);
  child(steps, plain("first"));
  child(steps, oprun_op_attempts(op) < 3 ? failing("e") : plain("second"));
  child(steps, plain("third"));
  finish_with(op, steps);
  OK(oprun_op_release(steps));
}

RULE_ON_ALL(O12_a_compound_is_retried_and_repeated_as_a_whole) {
  oprun_op *op = add(queue(1), repeating(with_retry(plain_with(builds_steps, NULL), 3, 0), HOUR));
  for (int run = 0; run < 2; run++) {
    if (run) advance(HOUR);
    EXPECT("first e first e first second third");
  }
  ENDS(repeating(op, OPRUN_FOREVER), "OK");
}

RULE(O12_an_operation_that_was_started_by_hand_can_finish_with_another) {
  oprun_op *op = finishing_with(other = promise());
  OK(oprun_op_start(op));
  IS(op, RUNNING);
  fail(other, "e");
  ENDS(op, "e");
  OK(oprun_op_start(op = finishing_with(around(failing("e")))));
  ENDS(op, "CHILD_FAILED(e)");
}

RULE_ON_ALL(O12_observers_of_both_hear_one_end) {
  oprun_op *op = observed(running_on(queue(1)));
  EXPECT("running");
  finish_with(op, observed(other = promise()));
  EXPECT("running");
  finish(other);
  EXPECT("finished finished");
}

RULE_ON_ALL(O12_meanwhile_the_progress_is_the_others) {
  oprun_op *op = finishing_with(finishing_with(other = promise())), *group = around(op);
  OK(oprun_op_set_progress(other, 0.25));
  child(group, promise());
  add(queue(1), group);
  EVENTUALLY(oprun_op_progress(op) == 0.25);
  settle();
  observed(op);
  EXPECT("running");
  OK(oprun_op_set_progress(other, 0.5));
  EXPECT("progressed");
  CHECK(oprun_op_progress(op) == 0.5 && oprun_op_progress(group) == 0.25);
}
