/* A queue's rate limit. */
#include "fixture.h"

static oprun_queue *limited(uint32_t width, uint32_t starts, uint32_t burst) {
  oprun_queue *q = queue(width);
  OK(oprun_queue_set_rate(q, starts, HOUR, burst));
  return q;
}

static void submit_many(oprun_queue *q, int count) {
  while (count--) OK(oprun_queue_submit(q, notes, NULL, NULL, "x"));
}

RULE_ON_ALL(rate_spaces_starts_evenly) {
  submit_many(limited(0, 4, 1), 5);
  EXPECT("x");
  for (int step = 0; step < 4; step++) {
    advance(14 * MINUTE);
    EXPECT("");
    advance(MINUTE);
    EXPECT("x");
  }
}

RULE_ON_ALL(rate_lets_a_burst_go_after_a_lull_and_no_more) {
  oprun_queue *q = limited(0, 1, 3);
  submit_many(q, 4);
  EXPECT("x x x");
  advance(HOUR);
  EXPECT("x");
  advance(100 * HOUR);
  submit_many(q, 9);
  EXPECT("x x x");
  advance(2 * HOUR);
  EXPECT("x x");
}

RULE_ON_ALL(rate_keeps_order_and_priority) {
  oprun_queue *q = limited(1, 1, 1);
  add(q, plain("a"));
  oprun_op *b = add(q, plain("b"));
  EXPECT("a");
  IS(b, READY);
  add(q, with_priority(plain("urgent"), 1));
  advance(HOUR);
  EXPECT("urgent");
  advance(HOUR);
  EXPECT("b");
}

RULE_ON_ALL(rate_is_not_spent_on_blocked_or_cancelled_operations_of_a_wide_queue) {
  oprun_queue *q = limited(4, 1, 1);
  OK(oprun_queue_suspend(q));
  oprun_op *gate = promise(), *doomed[5];
  for (int i = 0; i < LENGTH(doomed); i++) add(q, needing(plain("waiting"), gate));
  for (int i = 0; i < LENGTH(doomed); i++) doomed[i] = add(q, then(empty(), notes, "done"));
  add(q, plain("first"));
  for (int i = 0; i < LENGTH(doomed); i++) cancel(doomed[i]);
  EXPECT("done done done done done");
  OK(oprun_queue_resume(q));
  EXPECT("first");
}

RULE_ON_ALL(rate_is_not_spent_on_what_does_not_start) {
  oprun_queue *q = limited(1, 1, 1);
  OK(oprun_queue_suspend(q));
  cancel(add(q, then(plain("cancelled"), notes, "done")));
  add(q, needing(plain("waiting"), promise()));
  EXPECT("done");
  add(q, plain("first"));
  OK(oprun_queue_resume(q));
  EXPECT("first");
}

RULE_ON_ALL(rate_saves_up_no_more_than_a_burst_while_the_queue_is_full) {
  oprun_queue *q = limited(1, 1, 2);
  oprun_op *slow = running_on(q);
  submit_many(q, 5);
  advance(100 * HOUR);
  EXPECT("");
  finish(slow);
  EXPECT("x x");
}

RULE_ON_ALL(rate_counts_a_compound_once_and_each_child_with_on) {
  oprun_queue *on = limited(0, 1, 1);
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  for (int count = 0; count < 2; count++) {
    child(group, plain("own"));
    child_on(group, plain("on"), on);
  }
  add(limited(1, 1, 1), group);
  EXPECT_IN_ANY_ORDER("own own on");
  advance(HOUR);
  EXPECT("on");
}

RULE_ON_ALL(rate_counts_each_attempt) {
  for (uint32_t width = 1; width <= 2; width++) {
    add(limited(width, 1, 1), with_retry(failing("attempt"), 2, 0));
    EXPECT("attempt");
    advance(HOUR);
    EXPECT("attempt");
  }
}

RULE_ON_ALL(rate_can_be_raised_or_removed_while_work_waits) {
  oprun_queue *q = limited(0, 1, 1);
  submit_many(q, 4);
  EXPECT("x");
  OK(oprun_queue_set_rate(q, 0, 0, 0));
  EXPECT("x x x");
  q = limited(0, 1, 1);
  submit_many(q, 4);
  EXPECT("x");
  OK(oprun_queue_set_rate(q, UINT32_MAX, 1, UINT32_MAX));
  EXPECT("x x x");
}

RULE(rate_holds_for_a_released_queue) {
  oprun_queue *q = limited(0, 1, 1);
  submit_many(q, 2);
  OK(oprun_queue_release(q));
  EXPECT("x");
  advance(HOUR);
  EXPECT("x");
}

RULE_ON_ALL(rate_refuses_an_interval_or_burst_below_1) {
  oprun_queue *q = queue(0);
  GIVES(oprun_queue_set_rate(q, 1, 0, 1), BAD_ARGUMENT);
  GIVES(oprun_queue_set_rate(q, 1, OPRUN_FOREVER, 1), BAD_ARGUMENT);
  GIVES(oprun_queue_set_rate(q, 1, HOUR, 0), BAD_ARGUMENT);
  submit_many(q, 2);
  EXPECT("x x");
  OK(oprun_queue_set_rate(q, 1, INT64_MAX, UINT32_MAX));
  submit_many(q, 1);
  EXPECT("x");
}

static void ignores(oprun_op *op, oprun_error *error, void *unused) {}

/* With so many completions due, the queue looks at its backlog before they have all run. */
RULE_ON_ALL(rate_is_not_spent_on_cancelled_operations_whose_completions_are_still_due) {
  oprun_queue *q = limited(1, 1, 2);
  oprun_op *first = add(q, blocking("first")), *doomed[200];
  for (int i = 0; i < LENGTH(doomed); i++) {
    OK(oprun_op_on_complete(doomed[i] = plain_with(must_not_run, NULL), NULL, ignores, NULL));
    add(q, doomed[i]);
  }
  add(q, plain("last"));
  if (!on_loops) BECOMES(first, RUNNING);
  for (int i = 0; i < LENGTH(doomed); i++) cancel(doomed[i]);
  unblock_for_good();
  EXPECT("first last");
}
